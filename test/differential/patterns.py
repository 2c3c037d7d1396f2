"""Random MATCH_RECOGNIZE clauses, and a backtracking matcher that says what they should find.

The matcher tries one way after another in the order of preference, and shares nothing between them.
If its input has not ended, it gives up on an attempt as soon as that asks for a row that is not
there, which is when a stream must still be silent.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

VARIABLES = "abc"
SUBSET = {"u": "ab"}

Row = tuple[object, ...]


class Event(NamedTuple):
    id: int
    second: int
    k: int
    x: int | None


class Taken(NamedTuple):
    row: int
    variable: str
    is_excluded: bool


@dataclass(frozen=True)
class Part:
    kind: str
    parts: tuple["Part", ...] = ()
    variable: str = ""
    least: int = 0
    most: int | None = None
    is_reluctant: bool = False
    # Of the end of a round: how many rows had been taken when it began.
    begun: int = 0

    def __str__(self) -> str:
        inner = [str(part) for part in self.parts]
        if self.kind == "repeat":
            bounds = {(0, None): "*", (1, None): "+", (0, 1): "?"}.get(
                (self.least, self.most),
                f"{{{self.least},{'' if self.most is None else self.most}}}")
            operand = f"({inner[0]})" if self.parts[0].kind == "repeat" else inner[0]
            return operand + bounds + "?" * self.is_reluctant
        return {"row": self.variable, "absent": f"NOT {self.variable}", "top": " ".join(inner),
                "sequence": f"({' '.join(inner)})", "or": f"({' | '.join(inner)})",
                "permute": f"PERMUTE({', '.join(inner)})",
                "exclude": "{- " + "".join(inner) + " -}"}.get(self.kind, self.kind)


class Undecided(Exception):
    pass


class TooSlow(Exception):
    pass


@dataclass
class Scope:
    """What an expression sees: a partition, and a match up to the row in hand."""

    rows: list[Event]
    has_ended: bool
    taken: tuple[Taken, ...]

    def places(self, name: str) -> list[int]:
        members = SUBSET.get(name, name or VARIABLES)
        return [each.row for each in self.taken if each.variable in members]

    def at(self, name: str = "", index: int = -1, move: int = 0) -> Event | None:
        places = self.places(name)
        if not -len(places) <= index < len(places):
            return None
        place = places[index] + move
        if place >= len(self.rows) and not self.has_ended:
            raise Undecided
        return self.rows[place] if 0 <= place < len(self.rows) else None

    def x(self, name: str = "", index: int = -1, move: int = 0) -> int | None:
        row = self.at(name, index, move)
        return row and row.x

    def xs(self, name: str) -> list[int]:
        return [x for place in self.places(name) if (x := self.rows[place].x) is not None]

    def variable(self, index: int = -1) -> str | None:
        return self.taken[index].variable if len(self.taken) >= -index else None


def _below(left: int | None, right: int | None) -> bool:
    return left is not None and right is not None and left < right


CONDITIONS: dict[str, Callable[[Scope], bool]] = {
    "x < 2": lambda s: _below(s.x(), 2),
    "x IN (1, 2, 3)": lambda s: s.x() in (1, 2, 3),
    "x % 2 = 0": lambda s: s.x() in (0, 2, 4),
    "x IS NULL OR x > 2": lambda s: not _below(s.x(), 3),
    "x > PREV(x)": lambda s: _below(s.x(move=-1), s.x()),
    "x < PREV(x, 2)": lambda s: _below(s.x(), s.x(move=-2)),
    "x > a.x": lambda s: _below(s.x("a"), s.x()),
    "(x < LAST(u.x, 1)) IS NOT FALSE": lambda s: None in (s.x(), s.x("u", -2)) or _below(
        s.x(), s.x("u", -2)),
    "x IS DISTINCT FROM FIRST(b.x, 1)": lambda s: s.x() != s.x("b", 1),
    "x > PREV(FIRST(x))": lambda s: _below(s.x("", 0, -1), s.x()),
    "coalesce(sum(u.x), 0) < 6": lambda s: sum(s.xs("u")) < 6,
    "count(*) < 4 AND count(c.*) < 3": lambda s: len(s.taken) < 4 and len(s.places("c")) < 3,
    "LAST(CLASSIFIER(), 1) IS DISTINCT FROM 'b'": lambda s: s.variable(-2) != "b",
    "x < NEXT(x)": lambda s: _below(s.x(), s.x(move=1)),
}

# Each takes the match up to the row in hand, and the whole of it.
MEASURES: dict[str, Callable[[Scope, Scope], object]] = {
    "FIRST(id)": lambda s, _: (row := s.at("", 0)) and row.id,
    "b.x": lambda s, _: s.x("b"),
    "FINAL LAST(u.x, 1) + 1": lambda _, s: None if (x := s.x("u", -2)) is None else x + 1,
    "PREV(FIRST(c.x), 2)": lambda s, _: s.x("c", 0, -2),
    "CLASSIFIER()": lambda s, _: s.variable(),
    "RUNNING sum(x)": lambda s, _: sum(s.xs("")) if s.xs("") else None,
    "FINAL count(a.*)": lambda _, s: len(s.places("a")),
    "count(DISTINCT u.x)": lambda s, _: len(set(s.xs("u"))),
    "max(x) FILTER (WHERE x < 3)": lambda s, _: max((x for x in s.xs("") if x < 3), default=None),
    "FINAL string_agg(CLASSIFIER(), '')":
        lambda _, s: "".join(each.variable for each in s.taken) or None,
    "NEXT(x)": lambda s, _: s.x(move=1),
}

_ONE, _UNMATCHED = "ONE ROW PER MATCH", "ALL ROWS PER MATCH WITH UNMATCHED ROWS"
_OMITTING = "ALL ROWS PER MATCH OMIT EMPTY MATCHES"


class _Option(NamedTuple):
    part: Part | None  # a row or an absence; None accepts
    rest: tuple[Part, ...] = ()
    is_after_arrow: bool = False
    is_excluded: bool = False


@dataclass
class Clause:
    pattern: Part
    conditions: dict[str, str]
    measures: list[str]
    rows: str
    skip: str
    within: int | None
    is_numbered: bool
    _steps: int = field(default=0, repr=False)

    def select(self, source: str) -> str:
        measures = [*self.measures, "MATCH_NUMBER()" if self.is_numbered else "0"]
        names = [f"m{i}" for i in range(len(measures))]
        return f"""
            SELECT k, {"" if self.rows == _ONE else "id, "}{", ".join(names)}
            FROM {source} MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts
              MEASURES {", ".join(f"{sql} AS {name}" for sql, name in zip(measures, names))}
              {self.rows} AFTER MATCH SKIP {self.skip} PATTERN ({self.pattern})
              {"" if self.within is None else f"WITHIN '{self.within} s'"} SUBSET u = (a, b)
              DEFINE {", ".join(f"{name} AS {sql}" for name, sql in self.conditions.items())})"""

    def find(self, events: list[Event], watermark: int | None) -> tuple[list[Row], int]:
        """The rows, and how often SKIP TO failed. Without a watermark, the input has ended."""
        found: list[Row] = []
        errors = self._steps = 0
        for k in {event.k for event in events}:
            rows = sorted((each for each in events if each.k == k), key=lambda each: each.second)
            errors += self._search(rows, watermark, found)
        return found, errors

    def _search(self, rows: list[Event], watermark: int | None, found: list[Row]) -> int:
        start = covered = number = errors = 0
        while start < len(rows):
            try:
                match = next(self._ways(rows, watermark, start, start, (self.pattern,), ()), None)
                whole = Scope(rows, watermark is None, match or ())
                shown = [] if match is None else list(self._rows_of(whole, start, number + 1))
            except Undecided:
                if self.skip != "TO NEXT ROW" or self.is_numbered or self.rows == _UNMATCHED:
                    break
                start += 1
                continue
            following = self._next_start(whole, start)
            if following is None:
                errors += 1
            elif match is not None:
                found += shown
                number += 1
                covered = max(covered, match[-1].row + 1 if match else 0)
            elif self.rows == _UNMATCHED and start >= covered:
                found.append((rows[start].k, rows[start].id, *[None] * len(self.measures),
                              None if self.is_numbered else 0))
            start = following or start + 1
        return errors

    def _next_start(self, match: Scope, start: int) -> int | None:
        if not match.taken or self.skip == "TO NEXT ROW":
            return start + 1
        if self.skip == "PAST LAST ROW":
            return match.taken[-1].row + 1
        places = match.places(self.skip[-1])
        place = places[0 if "FIRST" in self.skip else -1] if places else start
        return None if place == start else place

    def _rows_of(self, whole: Scope, start: int, number: int) -> Iterator[Row]:
        def values(count: int) -> list[object]:
            running = Scope(whole.rows, whole.has_ended, whole.taken[:count])
            return [*(MEASURES[sql](running, whole) for sql in self.measures),
                    number * self.is_numbered]

        first = whole.rows[start]
        last = values(len(whole.taken))
        if self.rows == _ONE:
            yield first.k, *last
            return
        if not whole.taken and self.rows != _OMITTING:
            yield first.k, first.id, *last
        for count, each in enumerate(whole.taken, 1):
            if not each.is_excluded:
                yield first.k, whole.rows[each.row].id, *values(count)

    def _options(self, todo: tuple[Part, ...], count: int, anchors: str,
                 state: _Option = _Option(None)) -> Iterator[_Option]:
        """What can come next, the preferred first."""
        self._steps += 1
        if self._steps > 150_000:
            raise TooSlow
        if not todo:
            yield state
            return
        part, rest = todo[0], todo[1:]
        ways: list[tuple[Part, ...]] = [rest]
        if part.kind in ("row", "absent"):
            depth = sum(each.kind == "end of exclusion" for each in rest)
            yield _Option(part, rest, state.is_after_arrow, depth > 0)
            return
        if part.kind == "->":
            state = state._replace(is_after_arrow=True)
            if rest[0].kind == "repeat":
                body = Part("sequence", (part, Part("sequence", rest[0].parts)))
                ways = [(Part("repeat", (body,), "", rest[0].least, rest[0].most,
                              rest[0].is_reluctant), *rest[1:])]
        elif part.kind in ("^", "$"):
            ways = [rest] * (part.kind in anchors)
        elif part.kind in ("sequence", "top"):
            ways = [part.parts + rest]
        elif part.kind == "exclude":
            ways = [(*part.parts, Part("end of exclusion"), *rest)]
        elif part.kind == "or":
            ways = [(each, *rest) for each in part.parts]
        elif part.kind == "permute":
            ways = [order + rest for order in itertools.permutations(part.parts)]
        elif part.kind == "end of round":
            ways = [rest if part.begun == count else part.parts + rest]
        elif part.kind == "repeat" and part.most != 0:
            fewer = Part("repeat", part.parts, "", max(part.least - 1, 0),
                         part.most and part.most - 1, part.is_reluctant)
            if part.least > 0:
                ways = [(*part.parts, fewer, *rest)]
            else:
                ways = [(*part.parts, Part("end of round", (fewer,), begun=count), *rest), rest]
                ways = ways[::-1] if part.is_reluctant else ways
        for way in ways:
            yield from self._options(way, count, anchors, state)

    def _ways(self, rows: list[Event], watermark: int | None, start: int, place: int,
              todo: tuple[Part, ...], taken: tuple[Taken, ...]) -> Iterator[tuple[Taken, ...]]:
        def exists(row: int) -> bool:
            deadline = None if self.within is None else rows[start].second + self.within
            if row < len(rows):
                return deadline is None or rows[row].second <= deadline
            if watermark is not None and (deadline is None or watermark <= deadline):
                raise Undecided
            return False

        def longer(option: _Option, row: int) -> tuple[Taken, ...]:
            assert option.part
            return (*taken, Taken(row, option.part.variable, option.is_excluded))

        def fits(option: _Option, row: int) -> bool:
            scope = Scope(rows, watermark is None, longer(option, row))
            return CONDITIONS[self.conditions[scope.taken[-1].variable]](scope)

        anchors = "^" * (place == 0) + "$" * (place == len(rows))
        options = list(self._options(todo, len(taken), anchors))

        def next_row(option: _Option) -> int:
            row = place
            while (option.is_after_arrow and taken and exists(row) and not any(
                    fits(each, row) for each in options
                    if each.part and (each.is_after_arrow or row == place))):
                row += 1
            return row

        for option in options:
            if option.part is None:
                yield taken
            elif option.part.kind == "absent":
                if not any(fits(option, row)
                           for row in itertools.takewhile(exists, itertools.count(place))):
                    yield taken
            elif exists(row := next_row(option)) and fits(option, row):
                yield from self._ways(rows, watermark, start, row + 1, option.rest,
                                      longer(option, row))


def _part(random: Random, depth: int, kinds: list[str]) -> Part:
    kind = random.choice(kinds) if depth > 0 else "row"
    if kind == "row":
        return Part("row", variable=random.choice(VARIABLES))
    if kind in ("^", "$"):
        return Part(kind)
    if kind == "repeat":
        least, most = random.choice([(0, None), (1, None), (1, None), (0, 1), (2, None), (1, 3),
                                     (2, 2), (0, 2)])
        return Part("repeat", (_part(random, depth - 1, kinds),), "", least, most,
                    random.random() < 0.3)
    count = 1 if kind == "exclude" else random.choice([0, 2, 2, 2]) if kind == "sequence" else 2
    return Part(kind, tuple(_part(random, depth - 1, kinds) for _ in range(count)))


def random_clause(random: Random, is_on_stream: bool) -> Clause:
    rows = random.choice([_ONE, _ONE, "ALL ROWS PER MATCH", _OMITTING, _UNMATCHED])
    has_arrows = rows != _UNMATCHED and random.random() < 0.4
    within = random.choice([None, None, 0, 4, 15])
    kinds = ["row"] * 3 + ["repeat"] * 8 + ["sequence", "or"] * 3 + ["permute"]
    kinds += ["exclude"] * (rows != _UNMATCHED) + ["^" if is_on_stream else "$"] * (not has_arrows)
    parts = [_part(random, random.choice([0, 1, 1, 2, 3]), kinds)]
    for _ in range(random.choice([0, 1, 2])):
        parts += [Part("->")] * (has_arrows and random.random() < 0.7)
        parts.append(_part(random, random.choice([0, 1, 1, 2]), kinds))
    # Each variable is named, if only where it can take no row.
    parts[:0] = [Part("repeat", (Part("row", variable=name),), most=0) for name in VARIABLES]
    if has_arrows and within is not None and random.random() < 0.5:
        parts[:0] = [Part("row", variable="a")]
        parts += [Part("->"), Part("absent", variable=random.choice(VARIABLES))]
    # Time does not end a wait for NEXT in a match that is less preferred.
    conditions = [sql for sql in CONDITIONS
                  if "NEXT" not in sql or (within is None and not has_arrows)]
    plain = conditions[:6] if random.random() < 0.5 else conditions
    skip = random.choice(["PAST LAST ROW"] * 3 + ["TO NEXT ROW"] * 3
                         + ["TO FIRST b", "TO LAST u", "TO c"])
    return Clause(Part("top", tuple(parts)), {name: random.choice(plain) for name in VARIABLES},
                  random.sample(list(MEASURES), 3), rows, skip, within, random.random() < 0.4)


def random_events(random: Random, count: int) -> list[Event]:
    """In time order, with ties."""
    seconds = itertools.accumulate(random.choice([0, 1, 1, 2, 5]) for _ in range(count))
    return [Event(id, second, random.choice([0, 0, 1]), random.choice([0, 1, 2, 3, 4] * 3 + [None]))
            for id, second in enumerate(seconds)]

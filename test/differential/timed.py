"""Random queries over windows. The model is the same text, with a relation for each window."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace

from differential.expressions import Expressions, Value
from differential.grids import random_alignment, random_step
from differential.over import random_over
from differential.queries import (Query, grouped, random_aggregate, random_keys, representative,
                                  ungrouped)
from differential.sources import Source, join_and_filter, nest
from differential.timeline import Length, Timeline
from differential.windows import Input, Window, Windows, by, columns_of

# Aggregates that have no partial state, so that weir.combine() refuses them inside one query.
_UNMERGEABLE = re.compile(r"\(DISTINCT|ORDER BY|^total|^nulls_in")


def random_timed_query(make: Expressions, timeline: Timeline) -> Query:
    shape, may_be_final = make.random.choices(*zip(*_SHAPES.items()))[0]
    return _Builder(make, timeline, may_be_final and make.chance(0.4)).build(shape)


class _Builder:
    def __init__(self, make: Expressions, timeline: Timeline, final: bool) -> None:
        self.make = make
        self.random = make.random
        self.timeline = timeline
        self.final = final
        self.windows = Windows(make, timeline, final)
        self._options = ["weir.emit = 'final'"] if final else []
        self._stand_ins: dict[str, str] = {}
        self._admitted: dict[str, str] = {}
        self._relations: dict[str, str] = {}
        self._late: list[str] = []
        self._limits = contextlib.ExitStack()

    def build(self, shape: Callable[["_Builder"], Query]) -> Query:
        with self._limits:
            query = shape(self)
        late = " UNION ".join(f"SELECT DISTINCT * FROM ({each}) late" for each in self._late)
        return replace(query, model=replaced(query.model or query.sql, self._stand_ins),
                       options=self._options, relations=self._relations, late=late or None)

    def windowed(self) -> Query:
        return self._select(self._source(self.random.choice(self.windows.kinds())))

    def raising(self) -> Query:
        """An event that raises an error is left out, but it moves the clock."""
        kinds = [self.windows.hop, self.windows.tilt, self.windows.sliding, self.windows.sliding]
        source = self._source(self.windows.tumble if self.final else self.random.choice(kinds))
        divisor = f"({source.event_id} % 17 - 7)"
        targets = [*source.keys, Value(f"sum(100 / {divisor})", "int8"), *self._aggregates(source)]
        grouping = _group_by(source.keys)
        sql = source.select(targets) + grouping
        source.conditions.append(f"{divisor} <> 0")
        return Query(sql, targets, has_unforeseen_errors=True,
                     model=source.select(targets) + grouping)

    def over(self) -> Query:
        def kind(events: Input) -> Window:
            return random_over(self.windows, events)

        source = self._source(kind)
        added = [value for value in source.scope if ".o" in value.sql]
        if self.make.chance(0.25):
            source.keys = [representative(value) for value in added[:1] if value.kind]
            return grouped(self.make, source)
        targets = [Value(source.event_id, "int4"), *added]
        return Query(source.select(targets), targets)

    def expiring_keys(self) -> Query:
        """The ttl column is a window's bound, an expression of a key, or a plain row's time."""
        if self.final or self.make.chance(0.6):
            source = self._source(self.random.choice([self.windows.tumble, self.windows.hop]), 1)
        else:
            source = self._source(None)
            time = source.event_id.replace(".id", ".ts")
            step = self.timeline.length(1, 5).elapsed
            source.keys = [Value(self.random.choice([
                time, f"date_bin({step}, {time}, '1900-01-01')",
                f"CASE WHEN {source.event_id} % 7 > 0 THEN {time} END"]), self.timeline.type)]
        column = source.keys[0]
        query = self._select(source)
        # A HAVING with no aggregate may be run as a WHERE, and then spares some events a letter.
        query = replace(query, sql=query.sql.replace("\nHAVING", "\nHAVING count(*) < 0 OR"))
        if self.make.chance(0.3):
            target = f"{column.sql} AS v0"
            column = Value(f"({column.sql} + {self.timeline.length(-2, 3).elapsed})", column.kind)
            query = replace(query, sql=query.sql.replace(target, f"{column.sql} AS v0"))
        ttl = self._expire()
        rows = replaced(source.select([Value(source.event_id, "int4"), column]), self._admitted)
        self._late.append(f"SELECT id FROM ({rows}) r JOIN timeline ON id = v0"
                          f" WHERE v1 < clock - {ttl.elapsed}")
        return _unexpired(query, ttl)

    def expiring_groups(self) -> Query:
        """The ttl column is max(ts), so a group that falls silent is forgotten."""
        events, ctes = self._input()
        alias, ttl = self.make.alias(), self._expire()
        source = Source(f"{events.name} {alias}", self.make.columns_of(alias), f"{alias}.id",
                        ctes=ctes)
        if self.make.chance(0.4):
            source.conditions.append(self.make.condition(source.scope))
        keys = [*random_keys(self.make, source), Value(f"({alias}.id % {ttl.seconds % 11 + 1})",
                                                       "int4")]
        names = [f"key{i}" for i in range(len(keys))]
        marked = f"""(
            SELECT *, coalesce(max(ts) OVER (w ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)
                               < clock - {ttl.elapsed}, true) AS is_fresh,
                   max(ts) OVER w < clock - {ttl.elapsed} AS is_late
            FROM (SELECT id, ts, {', '.join(key.sql for key in keys)} FROM {events.model} {alias}
                  WHERE {' AND '.join(source.conditions) or 'true'}) e (id, ts, {', '.join(names)})
              JOIN timeline USING (id)
            WINDOW w AS ({by(names)} ORDER BY id)) marked"""
        self._stand_in(Window(events.name, f"""
            SELECT e.* FROM {events.model} e
              JOIN (SELECT id, max(id) FILTER (WHERE is_fresh) OVER ({by(names)}) AS since
                    FROM {marked}) lives USING (id)
            WHERE id >= since""", f"SELECT id FROM {marked} WHERE is_late"), alias)
        targets = [Value(f"max({alias}.ts)", self.timeline.type), *keys,
                   *self._aggregates(source)]
        return _unexpired(Query(source.select(targets) + _group_by(keys), targets), ttl)

    def regrouped(self) -> Query:
        """An aggregate or DISTINCT above an aggregate."""
        window = None if self.make.chance(0.4) else self.random.choice(self.windows.kinds())
        below = self._source(window)
        below.keys.insert(0, Value(f"({below.event_id} % {self.random.choice([3, 40])})", "int4"))
        with self.make.without_subqueries():
            inner = grouped(self.make, below)
            source = self._above(nest(self.make, inner.sql, inner.targets))
            return (grouped if self.make.chance(0.7) else ungrouped)(self.make, source)

    def stacked(self) -> Query:
        """A window over the groups of a window, or over the rows of a moving one."""
        size = random_step(self.random, self.timeline)
        alignment = random_alignment(self.random, self.timeline)
        if self.final or self.make.chance(0.6):
            below = self._source(lambda events: self.windows.grid(events, size, size, alignment), 1)
            first = grouped
        else:
            below = self._source(self.random.choice([self.windows.sliding, self.windows.last_rows]))
            below.keys = [Value(below.event_id.replace(".id", ".ts"), self.timeline.type)]
            first = self.random.choice([grouped, ungrouped])
        slide = size * self.random.randint(1, 4)
        with self.make.without_subqueries():
            inner = first(self.make, below)
            name, alias = self.make.alias(), self.make.alias()
            window = self.windows.grid(Input(name, f"({inner.sql})"), slide,
                                       slide * self.random.choice([1, 1, 2, 3]), alignment, "v0")
            scope = [Value(f"{alias}.v{i}", value.kind, value.loose)
                     for i, value in enumerate(inner.targets)]
            keys = [Value(f"{alias}.{key}", self.timeline.type) for key in window.keys]
            source = Source(self._stand_in(window, alias), scope + columns_of(window, alias), "1",
                            ctes=[f"{name} AS ({inner.sql})"], keys=keys)
            return self._select(self._above(source))

    def combined(self) -> Query:
        """weir.combine() over small windows gives what its aggregate gives over their events."""
        size = random_step(self.random, self.timeline)
        alignment = random_alignment(self.random, self.timeline)
        slide = size * self.random.randint(1, 4)
        whole = slide * self.random.choice([1, 1, 2, 3])
        below = self._source(lambda events: self.windows.grid(events, size, size, alignment), 1)
        time, keys = below.keys[0], random_keys(self.make, below)
        aggregates = [each for each in self._aggregates(below) + self._aggregates(below)
                      if not _UNMERGEABLE.search(each.sql)] or [Value("count(*)", "int8")]
        inner = below.select([time, *aggregates, *keys]) + _group_by([time, *keys])
        kept = keys[:self.random.randint(0, len(keys))]

        start = Value("w.window_start", self.timeline.type)
        call = self.windows.grid(Input("small_windows", ""), slide, whole, alignment, "v0").call
        columns = [f"w.v{i + 1}" for i in range(len(aggregates) + len(kept))]
        results = [Value(f"weir.combine({name})", None) for name in columns[:len(aggregates)]]
        outer_keys = [start, *(Value(name, None) for name in columns[len(aggregates):])]
        outer = Source(f"{call} w", [], "", ctes=[f"small_windows AS ({inner})"])
        sql = outer.select([*results, *outer_keys]) + _group_by(outer_keys)

        below.items += f", LATERAL {alignment.windows(time.sql, slide, whole)} w"
        if self.final:
            below.conditions.append("w.window_end <= (SELECT watermark FROM present)")
        targets = [*aggregates, start, *kept]
        return Query(sql, targets,
                     model=below.select(targets) + _group_by([start, *kept]))

    def _input(self) -> tuple[Input, list[str]]:
        name = self.random.choice(["events", "events", "some_events"])
        if self.make.chance(0.75):
            return Input(name, name), []
        cte, alias = self.make.alias(), self.make.alias()
        condition = self.make.condition(self.make.columns_of(alias))
        query = f"(SELECT * FROM {name} {alias} WHERE {condition} OR {alias}.id % 4 = 1)"
        return Input(cte, query), [f"{cte} AS {query}"]

    def _source(self, kind: Callable[[Input], Window] | None, keyed: float = 0.75) -> Source:
        """`keyed` is the chance that the window's own columns are among the keys."""
        events, ctes = self._input()
        alias = self.make.alias()
        source = Source(f"{events.name} {alias}", self.make.columns_of(alias), f"{alias}.id",
                        ctes=ctes)
        if kind is not None:
            window = kind(events)
            source.items = self._stand_in(window, alias)
            added = columns_of(window, alias)
            if self.final or self.make.chance(keyed):
                known = {value.sql: value for value in source.scope + added}
                source.keys = [representative(known[f"{alias}.{key}"]) for key in window.keys]
            if not window.has_growing_bounds:
                source.scope += added
            elif self.make.chance(0.5):
                source.scope += added
                self._limits.enter_context(self.make.without_subqueries())
                return self._above(source)
        join_and_filter(self.make, source, [0, 0, 0, 0, 1, 1, 2])
        return source

    def _above(self, source: Source) -> Source:
        source.scope = [value for value in source.scope if value.kind]
        if self.make.chance(0.3):
            source.conditions.append(self.make.condition(source.scope))
        return source

    def _select(self, source: Source) -> Query:
        return (grouped if self.make.chance(0.75) else ungrouped)(self.make, source)

    def _aggregates(self, source: Source) -> list[Value]:
        return [random_aggregate(self.make, source.scope) for _ in range(self.random.randint(1, 3))]

    def _expire(self) -> Length:
        ttl = self.timeline.length(1, 3, 8, 25)
        self._options += [f"weir.ttl = {ttl}", "weir.ttl_column = 'v0'"]
        return ttl

    def _stand_in(self, window: Window, alias: str) -> str:
        """Notes the window's model, and returns its item for FROM."""
        item, relation = f"{window.call} {alias}", f"window_{alias}"
        self._relations[relation] = replaced(window.rows, self._stand_ins)
        self._stand_ins[item] = f"{relation} {alias}"
        self._admitted[item] = f"({window.admitted or window.rows} OFFSET 0) {alias}"
        if window.late:
            self._late.append(window.late)
        return item


def replaced(sql: str, items: dict[str, str]) -> str:
    for item, stand_in in items.items():
        sql = sql.replace(item, stand_in)
    return sql


def _group_by(keys: list[Value]) -> str:
    return f"\nGROUP BY {', '.join(key.sql for key in keys) or '()'}"


def _unexpired(query: Query, ttl: Length) -> Query:
    return replace(query, model=f"SELECT whole.* FROM ({query.sql} OFFSET 0) whole, present"
                                f" WHERE (v0 < clock - {ttl.elapsed}) IS NOT TRUE")


# Each shape, whether it can be final, and its weight.
_SHAPES = {(_Builder.windowed, True): 12, (_Builder.over, False): 3,
           (_Builder.expiring_keys, True): 2, (_Builder.expiring_groups, False): 1,
           (_Builder.regrouped, False): 2, (_Builder.stacked, True): 2,
           (_Builder.combined, True): 1, (_Builder.raising, True): 1}

"""Random windows, each with a naive model: the rows that it yields now, and its late events.

In a model `e` is a row of the input, `t` the stream's time just after it, and `p` the present.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from differential.expressions import Expressions, Value
from differential.grids import Alignment, random_alignment, random_step
from differential.timeline import Length, Timeline


@dataclass
class Window:
    call: str
    rows: str
    late: str | None = None  # a query for ids
    columns: dict[str, str | None] = field(default_factory=dict)  # those that it adds, with kinds
    keys: list[str] = field(default_factory=list)  # columns that tell one window from another
    admitted: str | None = None  # the rows with those of open windows, if these are withheld
    has_growing_bounds: bool = False  # which no join or subquery may read


@dataclass(frozen=True)
class Input:
    name: str
    model: str  # an item for FROM


class Windows:
    def __init__(self, make: Expressions, timeline: Timeline, final: bool) -> None:
        self.make = make
        self.random = make.random
        self.timeline = timeline
        self.final = final
        self._bounds: dict[str, str | None] = dict.fromkeys(["window_start", "window_end"],
                                                            timeline.type)

    def kinds(self) -> Sequence[Callable[[Input], Window]]:
        closing = [self.tumble, self.hop, self.hop, self.tilt, self.session, self.session,
                   self.batch_rows]
        moving = [self.sliding, self.sliding, self.sliding, self.last_rows, self.last_rows]
        return closing if self.final else [*closing, *moving, self.first_rows]

    def tumble(self, source: Input) -> Window:
        size = random_step(self.random, self.timeline)
        return self.grid(source, size, size, random_alignment(self.random, self.timeline))

    def hop(self, source: Input) -> Window:
        slide = random_step(self.random, self.timeline)
        size = random_step(self.random, self.timeline)
        if size.roughly > 6 * slide.roughly or self.make.chance(0.5):
            size = slide * self.random.randint(2, 5)
        return self.grid(source, slide, size, random_alignment(self.random, self.timeline))

    def grid(self, source: Input, slide: Length, size: Length, alignment: Alignment,
             time: str | None = None) -> Window:
        """With `time`, the input is the result of a query, whose rows are never late."""
        arguments = f"{source.name}, {f'{time}, ' if time else self._time()}"
        call = (f"tumble({arguments}{size}" if slide == size and self.make.chance(0.9)
                else f"hop({arguments}{slide}, {size}") + f"{alignment.arguments})"
        windows = f"LATERAL {alignment.windows('e.' + (time or 'ts'), slide, size)} w"
        events = f"{source.model} e, present p" if time else timed(source)
        window = Window(call, f"SELECT e.*, w.* FROM {events}, {windows}", None, self._bounds,
                        self._some_bounds())
        if self.final:
            is_open = "true" if time else "window_end > t.watermark"
            window.admitted = f"{window.rows} WHERE {is_open}"
            window.rows = f"{window.admitted} AND window_end <= p.watermark"
            if not time:
                window.late = f"SELECT id FROM {events}, {windows} WHERE window_end <= t.watermark"
        return window

    def tilt(self, source: Input) -> Window:
        alignment = random_alignment(self.random, self.timeline)
        levels = [self.timeline.length(1, 2)]
        for _ in range(self.random.randint(0, 3)):
            levels.append(levels[-1] * self.random.randint(2, 4))

        def kept(level: int) -> str:
            if level + 1 == len(levels):
                return "true"
            current = alignment.floor("(SELECT clock FROM present)", levels[level + 1])
            previous = alignment.floor("c.start - interval '1 us'", levels[level + 1])
            return f"window_start >= (SELECT {previous} FROM (SELECT {current} OFFSET 0) c (start))"

        rows, late = [], []
        for level, size in enumerate(levels):
            events = f"{timed(source)}, LATERAL {alignment.windows('e.ts', size, size)} w"
            rows.append(f"SELECT e.*, w.*, interval {size} AS granularity FROM {events}"
                        f" WHERE {kept(level)}")
            if self.final:
                rows[-1] += " AND window_end > t.watermark AND window_end <= p.watermark"
                late.append(f"SELECT id FROM {events} WHERE window_end <= t.watermark")
        return Window(f"tilt({source.name}, {self._time()}levels => "
                      f"ARRAY[{', '.join(map(str, levels))}]{alignment.arguments})",
                      " UNION ALL ".join(rows), " UNION ".join(late) or None,
                      {**self._bounds, "granularity": "interval"},
                      ["granularity", *self._some_bounds()])

    def session(self, source: Input) -> Window:
        gap = self.timeline.length(1, 1, 2, 3, 6)
        partition = self.partition()
        rows = f"""
            WITH marked AS (
                   SELECT e.*, (ts < lag(ts) OVER ({by(partition)} ORDER BY ts, id) + {gap.elapsed})
                               IS NOT TRUE AS is_first
                   FROM {in_order(source)} e),
                 numbered AS (
                   SELECT *, sum(is_first::int) OVER ({by(partition)} ORDER BY ts, id) AS number
                   FROM marked),
                 bounded AS (
                   SELECT id, min(ts) OVER whole AS window_start,
                          max(ts) OVER whole + {gap.elapsed} AS window_end
                   FROM numbered WINDOW whole AS ({by([*partition, 'number'])}))
            SELECT e.*, window_start, window_end
            FROM {source.model} e JOIN bounded USING (id), present p
            WHERE {'window_end <= p.watermark' if self.final else 'true'}"""
        keys = self._some_bounds()
        if "window_end" not in keys or self.make.chance(0.6):
            keys += partition
        return Window(f"session({source.name}, {self._time()}{gap}{_argument(partition)})", rows,
                      out_of_order(source), self._bounds, keys, has_growing_bounds=True)

    def sliding(self, source: Input) -> Window:
        size = self.timeline.length(1, 2, 5, 12, 40)
        call = f"sliding({source.name}, {self._time()}{size}"
        if self.make.chance(0.5):
            return Window(f"{call})", f"SELECT e.* FROM {source.model} e, present"
                                      f" WHERE clock - {size.elapsed} < ts AND ts <= clock")
        slide = self.timeline.length(1, 2, 3, 5)
        edge = Alignment(self.timeline.type == "timestamp").floor("clock", slide)
        return Window(f"{call}, slide => {slide})",
                      f"SELECT e.* FROM {source.model} e, (SELECT {edge} FROM present OFFSET 0)"
                      f" p (edge) WHERE edge - {size.elapsed} <= ts AND ts < edge")

    def last_rows(self, source: Input) -> Window:
        return self._counted("last_rows", source, "", "place > total - {n}")[0]

    def first_rows(self, source: Input) -> Window:
        return self._counted("first_rows", source, "", "place <= {n}")[0]

    def batch_rows(self, source: Input) -> Window:
        window, partition = self._counted(
            "batch_rows", source, ", (place - 1) / {n} + 1 AS batch_number",
            "place <= total - total % {n}" if self.final else "true")
        window.columns, window.keys = {"batch_number": "int8"}, ["batch_number", *partition]
        return window

    def partition(self) -> list[str]:
        names = [name for name in self.make.schema.columns if name != "id"]
        return self.random.choice([[], [], ["k"], ["k"], self.random.sample(names, 1),
                                   self.random.sample(names, 2)])

    def _counted(self, name: str, source: Input, added: str,
                 condition: str) -> tuple[Window, list[str]]:
        n, partition = self.random.choice([1, 2, 3, 10, 70]), self.partition()
        rows = f"""
            SELECT e.*{added.format(n=n)}
            FROM {source.model} e
              JOIN (SELECT id, row_number() OVER ({by(partition)} ORDER BY id) AS place,
                           count(*) OVER ({by(partition)}) AS total
                    FROM {source.model} e) places USING (id)
            WHERE {condition.format(n=n)}"""
        return Window(f"{name}({source.name}, {n}{_argument(partition)})", rows), partition

    def _time(self) -> str:
        return self.random.choice(["", "ts, "])

    def _some_bounds(self) -> list[str]:
        return self.random.sample(list(self._bounds), self.random.randint(1, 2))


def columns_of(window: Window, alias: str) -> list[Value]:
    return [Value(f"{alias}.{name}", kind) for name, kind in window.columns.items()]


def timed(source: Input) -> str:
    return f"{source.model} e JOIN timeline t USING (id), present p"


def in_order(source: Input) -> str:
    """The events that were not late, and that the watermark has reached."""
    return f"(SELECT e.* FROM {timed(source)} WHERE ts BETWEEN t.watermark AND p.watermark)"


def out_of_order(source: Input) -> str:
    return f"SELECT id FROM {timed(source)} WHERE ts < t.watermark"


def by(partition: list[str]) -> str:
    return f"PARTITION BY {', '.join(partition)}" if partition else ""


def _argument(partition: list[str]) -> str:
    if len(partition) > 1:
        return f", partition_by => ({', '.join(partition)})"
    return "".join(f", partition_by => {name}" for name in partition)

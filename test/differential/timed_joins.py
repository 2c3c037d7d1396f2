"""Joins whose meaning depends on time or on the order of events, each with a naive model.

They join the stream with itself, so that one timeline serves both sides.
"""

from dataclasses import replace

from differential.expressions import Expressions, Value
from differential.grids import random_alignment, random_step
from differential.queries import Query, grouped, ungrouped
from differential.sources import nest
from differential.timeline import Timeline
from differential.windows import Input, Windows, out_of_order, timed

_EVENTS = Input("events", "events")
_JOINS = ["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]


class TimedJoins:
    def __init__(self, make: Expressions, timeline: Timeline) -> None:
        self.make = make
        self.random = make.random
        self.timeline = timeline
        self.key = self.random.choice(["a.k = b.k", "a.id % 7 = b.k", "a.id % 9 = b.id % 9"])
        self.residual = self.random.choice(["", "", " AND (a.id + b.id) % 3 > 0"])
        self.targets = [Value("a.id", "int4"), Value("b.id", "int4"),
                        *self.random.sample(make.columns_of("a") + make.columns_of("b"), 3)]
        self.select = f"SELECT {', '.join(f'{v.sql} AS v{i}' for i, v in enumerate(self.targets))}"

    def random_query(self) -> Query:
        query = self.random.choice([self._interval, self._one_sided, self._closed_windows])()
        if query.options or self.make.chance(0.6):
            return query
        assert query.model is not None
        above = self.random.choice([grouped, ungrouped])(
            self.make, nest(self.make, query.sql, query.targets))
        return replace(above, model=above.sql.replace(query.sql, query.model), late=query.late)

    def _interval(self) -> Query:
        """A pair appears when the watermark reaches both; a lone row, when it passes the bound."""
        low = self.timeline.length(-3, -1, 0, 0, 1)
        high = replace(low, seconds=low.seconds + self.timeline.length(0, 1, 4).seconds)
        on = (f"ON {self.key} AND b.ts BETWEEN a.ts + {low.elapsed} AND a.ts + {high.elapsed}"
              + self.residual)
        how = self.random.choice(_JOINS)
        in_time = f"(SELECT e.* FROM {timed(_EVENTS)} WHERE ts >= t.watermark)"
        model = f"""
            {self.select} FROM {in_time} a {how} {in_time} b {on}, present
            WHERE greatest(a.ts, b.ts) <= watermark
              AND (b.id IS NOT NULL OR a.ts + {high.elapsed} < watermark)
              AND (a.id IS NOT NULL OR b.ts - {low.elapsed} < watermark)"""
        return Query(f"{self.select} FROM events a {how} events b {on}", self.targets, model=model,
                     late=out_of_order(_EVENTS))

    def _one_sided(self) -> Query:
        """An event is in the window by the time that it meets the window."""
        size, n = self.timeline.length(1, 3, 12), self.random.choice([1, 3, 20])
        since = "SELECT count(*) FROM events c WHERE c.id > b.id AND c.id <= a.id"
        call, is_in = self.random.choice([
            (f"sliding(events, {size})", f"b.ts > t.clock - {size.elapsed} AND b.ts <= t.clock"),
            (f"last_rows(events, {n})", f"({since}) < {n}"),
            (f"last_rows(events, {n}, partition_by => k)",
             f"({since} AND c.k IS NOT DISTINCT FROM b.k) < {n}")])
        how, on = self.random.choice(["JOIN", "LEFT JOIN"]), self.key + self.residual
        return Query(f"{self.select} FROM events a {how} {call} b ON {on}", self.targets,
                     model=f"{self.select} FROM events a JOIN timeline t USING (id)"
                           f" {how} events b ON {on} AND b.id <= a.id AND {is_in}")

    def _closed_windows(self) -> Query:
        size = random_step(self.random, self.timeline)
        window = Windows(self.make, self.timeline, True).grid(
            _EVENTS, size, size * self.random.choice([1, 1, 2]),
            random_alignment(self.random, self.timeline))
        how = self.random.choice(_JOINS)
        text = (f"{self.select} FROM {{0}} a {how} {{0}} b"
                f" ON a.window_end = b.window_end AND {self.key}{self.residual}")
        return Query(text.format(window.call), self.targets, model=text.format(f"({window.rows})"),
                     options=["weir.emit = 'final'"],
                     late=f"SELECT DISTINCT id FROM ({window.late}) late")

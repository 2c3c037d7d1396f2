"""Compares continuous views over a window with the same SELECTs over a naive model of it."""

import random
from collections import Counter

from harness.database import Database

SCHEMA = """
    CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
    CREATE TABLE log (seq int, ts timestamptz, k text, j int, n int, m mood);
    CREATE STREAM s (seq int, ts timestamptz, k text, j int, n int, m mood)
      WITH (event_time = 'ts', lateness = '20 seconds');
    CREATE FUNCTION t(seconds float8) RETURNS timestamptz LANGUAGE sql IMMUTABLE
      RETURN to_timestamp(1700000000 + seconds);
    CREATE TABLE tags (j int, tag text);
    INSERT INTO tags VALUES (0, 'x'), (0, 'y'), (1, 'x')"""


class WindowCheck:
    """The stream `s`, and the table `log` of all its events. In a query, {w} is the window."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.models: dict[str, tuple[str, str]] = {}
        self.events = 0
        self.clock = 0
        self.random = random.Random(1)
        db.execute(SCHEMA)

    def add(self, query: str, window: str, model: str, emit: str = "updates") -> str:
        name = f"v{len(self.models)}"
        self.db.execute(f"CREATE CONTINUOUS VIEW {name} WITH (emit = '{emit}') AS "
                        + query.format(w=window))
        self.models[name] = query.format(w=f"({model})"), query.format(w=window)
        return name

    def write(self, events: list[tuple]) -> None:
        """Each is (seconds, k, j, n)."""
        self.db.execute(
            "WITH e AS (INSERT INTO log SELECT %s + seq, t(seconds), k, j, n,"
            "             (enum_range(NULL::mood))[n %% 4]"
            "           FROM unnest(%s::int[], %s::text[], %s::int[], %s::int[])"
            "             WITH ORDINALITY u (seconds, k, j, n, seq) RETURNING *)"
            " INSERT INTO s SELECT * FROM e ORDER BY seq",
            [self.events, *map(list, zip(*events))])
        self.events += len(events)

    def write_random(self, count: int, keys: int = 4) -> None:
        """With nulls and ties, and out of order, but never late."""
        pick = self.random.choice
        events = []
        for _ in range(count):
            if self.random.randrange(keys) < 3:
                self.clock += pick([0, 1, 1, 2, 9])
            key = self.random.randrange(keys)
            events.append((self.clock - pick([0, 0, 3, 10, 20]), f"k{key}" if key else None,
                           pick([0, 1, 2, None]), pick([None, *range(1, 20)])))
        self.write(events)

    def compare(self) -> None:
        self.db.sync()
        for name, (model, query) in self.models.items():
            shown, expected = (Counter(self.db.rows(f"SELECT ROW(r.*)::text FROM ({each}) r"))
                               for each in (f"TABLE {name}", model))
            assert (shown - expected, expected - shown) == ({}, {}), query

    def stored(self, view: str, purpose: str) -> int:
        return self.db.value(f'SELECT count(*) FROM weir_data."{view}${purpose}"')

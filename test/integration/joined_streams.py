"""Compares continuous views that join the streams a, b and c with the same SELECTs over tables."""

import random
import re
from collections import Counter

from harness.database import Database

STREAMS = "abc"
COLUMNS = "id int, ts timestamptz, k int, big bigint, v int, word text, n numeric, f float8, m mood"
# Times are out of order by less than the lateness, and some are equal.
EVENTS = """
    SELECT id, to_timestamp(id / 2 - (random() * 2)::int), nullif((12 * random() ^ 2)::int, 3),
           nullif((random() * 12)::int, 5), nullif((random() * 9)::int, 0),
           repeat(chr(65 + (random() * 5)::int + 32 * (id %% 2)),
                  CASE WHEN id %% 61 = 0 THEN 9000 ELSE 40 END),
           round((random() * 12)::int, (random() * 2)::int),
           (ARRAY['0', '-0', 'NaN', '1', '2.5', '7', '8'])[id %% 8]::float8,
           (enum_range(NULL::mood))[id %% 4]
    FROM generate_series(%s::int, %s::int) id"""


def model_of(query: str) -> str:
    """Streams become tables, and moving windows subqueries."""
    query = re.sub(r"last_rows\((\w), (\d+)\)", r"(TABLE {\1} ORDER BY id DESC LIMIT \2)", query)
    query = re.sub(r"sliding\((\w), ('.*?')\)",
                   r"(SELECT * FROM {\1} WHERE ts > (SELECT max(ts) FROM {\1}) - interval \2)",
                   query)
    query = re.sub(r"tumble\((\w), ('.*?')\)",
                   r"(SELECT * FROM {\1} t, weir.tumble(t.ts, interval \2))", query)
    return re.sub(r"\{(\w)\}", r"\1_log", query)


def state_tables(db: Database) -> list[str]:
    return [name for name, in db.rows(
        "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r'"
        " AND relnamespace = 'weir_data'::regnamespace AND relname ~ 'state\\d+$'")]


class JoinedStreams:
    """In a query, {a} is the stream a; its model reads the table a_log."""

    def __init__(self, db: Database, seed: int = 0) -> None:
        self.db = db
        self.random = random.Random(seed)
        self.models: dict[str, str] = {}
        self.events = 0
        db.execute("CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad')")
        db.execute("SELECT setseed(%s)", [self.random.random()])
        for name in STREAMS:
            db.execute(f"CREATE TABLE {name}_log ({COLUMNS})")
            db.execute(f"CREATE STREAM {name} ({COLUMNS})"
                       " WITH (event_time = 'ts', lateness = '3 s')")

    def add(self, query: str, model: str | None = None, options: str = "start = 'earliest'") -> str:
        name = f"v{len(self.models)}"
        self.db.execute(f"CREATE CONTINUOUS VIEW {name} WITH ({options}) AS "
                        + re.sub(r"\{(\w)\}", r"\1", query))
        self.models[name] = model_of(model or query)
        return name

    def write(self, count: int, streams: str = STREAMS) -> None:
        """One transaction, in which the streams take turns at random."""
        statements = []
        for end in sorted(self.random.randint(0, count) for _ in range(8)) + [count]:
            first = statements[-1][1] if statements else 0
            statements.append((first, end, self.random.choice(streams)))
        self.db.execute("; ".join(
            f"WITH e AS (INSERT INTO {name}_log"
            f" {EVENTS % (self.events + first, self.events + end - 1)}"
            f" RETURNING *) INSERT INTO {name} SELECT * FROM e ORDER BY id"
            for first, end, name in statements))
        self.events += count

    def end_time(self) -> None:
        for name in STREAMS:
            self.db.execute("SELECT weir.advance(%s, to_timestamp(%s))", [name, self.events + 1000])

    def compare(self, names: list[str] | None = None) -> None:
        self.db.sync()
        for name in names or self.models:
            model = self.models[name]
            shown, expected = (
                Counter(self.db.rows(f"SELECT left(r::text, 40), md5(r::text) FROM ({each}) r"))
                for each in (f"TABLE {name}", model))
            assert (shown - expected, expected - shown) == ({}, {}), model

    def follow(self, counts: tuple[int, ...] = (1, 2, 30, 300, 1, 3, 100)) -> None:
        for count in counts:
            self.write(count)
            self.compare()

    def errors(self) -> list[tuple]:
        return self.db.rows("SELECT query::text, reason, message FROM weir.dead_letters")

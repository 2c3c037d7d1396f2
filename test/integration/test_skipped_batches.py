"""A query that catches up skips the batches outside its filter's bounds, and loses nothing."""

from datetime import datetime, timedelta
from random import Random

import pytest

from harness.database import Database
from harness.seeds import seeds

START = "timestamptz '2024-01-01 00:00+00'"
EVENTS = 30_000


@pytest.mark.parametrize("seed", seeds("0"))
def test_filters_equal_plain_sql(db: Database, seed: int) -> None:
    random = Random(seed)
    columns = "rising int, falling bigint, ts timestamptz, sparse smallint, day date"
    db.execute(f"CREATE STREAM s ({columns}); CREATE TABLE t ({columns})")
    # Small transactions are read as one batch, and a large one as several.
    ends = [*sorted(random.sample(range(1, 9000), 8)), 20_000, EVENTS]
    for begin, end in zip([0, *ends], ends):
        if begin == 20_000:
            for relation in ("STREAM s", "TABLE t"):
                db.execute(f"ALTER {relation} ADD added int DEFAULT 7")
        db.execute(f"""
            WITH new AS (
              INSERT INTO t SELECT i, -i * 3000000000, {START} + (i + i * 7 % 5) * interval '1 s',
                                   CASE WHEN i % 5000 < 3 THEN i END,
                                   date '2024-01-01' + i::int / 2000
                                   {', 1000' if begin == 20_000 else ''}
              FROM generate_series({begin}::bigint, {end} - 1) i RETURNING *)
            INSERT INTO s SELECT * FROM new""")

    conditions = ["added = 7", "added > 7", "sparse >= 10001", "sparse IS NULL", "rising < 0"]
    for n in [ends[3], 20_000 + 4095, 20_000 + 4096, EVENTS - 1, random.randrange(EVENTS)]:
        conditions += random.sample([
            f"rising >= {n}", f"rising <= {n}", f"rising IN (3, {n})",
            f"falling = -{n * 3 * 10**9}",
            f"ts > '{datetime(2024, 1, 1) + timedelta(seconds=n)}+00'",
            f"day = date '2024-01-01' + {n // 2000}", f"rising = {n} OR sparse = 1"], 4)
    for condition in conditions:
        select = f"SELECT count(*), sum(rising) FROM {{}} WHERE {condition}"
        db.execute(f"CREATE CONTINUOUS VIEW v AS {select.format('s')}")
        db.sync()
        assert db.rows("TABLE v") == db.rows(select.format("t")), condition
        db.execute("DROP CONTINUOUS VIEW v")


def test_skipped_events_still_move_the_time(db: Database) -> None:
    db.execute("CREATE STREAM s (ts timestamptz, n int) WITH (event_time = 'ts')")
    db.execute("""CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS
                  SELECT window_start, count(*) FROM tumble(s, '1 minute')
                  WHERE n < 10 GROUP BY 1""")
    db.execute("ALTER CONTINUOUS VIEW v PAUSE")
    # Only events that are out of bounds close the window, and so make the last one late.
    for first, last, time in [(0, 4999, "0 s"), (5000, 9999, "1 hour"), (0, 0, "0 s")]:
        db.execute(f"INSERT INTO s SELECT {START} + '{time}', generate_series({first}, {last})")
    db.execute("ALTER CONTINUOUS VIEW v RESUME")
    db.sync()
    assert db.rows("SELECT count FROM v") == [(10,)]

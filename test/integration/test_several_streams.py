"""A query over several streams gets their events and their times in the database's order."""

import os
import random

import pytest

import stream_load
from harness.cluster import wait_until
from harness.database import Database

SEEDS = range(int(os.environ.get("WEIR_MERGE_SEEDS", "2")))
STREAMS = "abc"
ALL = "WITH u AS (TABLE a UNION ALL TABLE b UNION ALL TABLE c)"
# `place` is the number of events that came before, so it should equal n.
NUMBERED = f"{ALL} SELECT n, batch_number - 1 AS place FROM batch_rows(u, 1)"
CLOSED = f"{ALL} SELECT array_agg(n ORDER BY n) FROM tumble(u, ts, '5 s') GROUP BY window_start"


def create_streams(db: Database, options: str = "event_time = 'ts', lateness = '2 s'") -> None:
    for name in STREAMS:
        db.execute(f"CREATE STREAM {name} (n int, ts timestamptz DEFAULT to_timestamp(0))"
                   f" WITH ({options})")


def interleave(first: int, count: int, run: int = 1) -> str:
    """One transaction, which goes on to the next stream after `run` events."""
    cases = " ".join(f"WHEN {i} THEN INSERT INTO {name} VALUES (i);"
                     for i, name in enumerate(STREAMS))
    return (f"DO $$ BEGIN FOR i IN {first}..{first + count - 1} LOOP"
            f" CASE i / {run} % 3 {cases} END CASE; END LOOP; END $$")


def check_numbered(db: Database, view: str, count: int) -> None:
    db.sync()
    assert db.rows(f"SELECT count(*), count(*) FILTER (WHERE n <> place) FROM {view}") == [
        (count, 0)]


def test_the_order_does_not_depend_on_batches(db: Database) -> None:
    create_streams(db)
    db.execute(f"CREATE CONTINUOUS VIEW live AS {NUMBERED}")
    written = 0
    for count, run in [(1, 1)] * 7 + [(50, 1), (13000, 2), (3, 1), (15000, 5000), (40, 7)]:
        db.execute(interleave(written, count, run))
        written += count
    db.execute(f"CREATE CONTINUOUS VIEW behind AS {NUMBERED}")
    check_numbered(db, "live", written)
    check_numbered(db, "behind", written)
    assert db.rows("SELECT events_in, lag_events FROM weir.queries") == [(written, 0)] * 2


def test_a_transaction_that_commits_late_comes_late(db: Database) -> None:
    create_streams(db)
    db.execute("BEGIN; INSERT INTO a VALUES (2); INSERT INTO b VALUES (3); PREPARE TRANSACTION 'p'")
    db.execute("INSERT INTO b VALUES (0); INSERT INTO a VALUES (1)")
    db.sync()
    db.execute("COMMIT PREPARED 'p'")
    db.execute(f"CREATE CONTINUOUS VIEW v AS {NUMBERED}")
    check_numbered(db, "v", 4)


def test_a_transaction_reaches_the_view_at_once(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE FUNCTION slow(n int) RETURNS int LANGUAGE plpgsql AS"
               " 'BEGIN IF n % 2000 = 0 THEN PERFORM pg_sleep(0.1); END IF; RETURN 1; END'")
    for _ in range(3):
        db.execute("INSERT INTO a SELECT generate_series(1, 4500);"
                   " INSERT INTO b SELECT generate_series(1, 4500)")
    db.execute(f"CREATE CONTINUOUS VIEW v AS {ALL} SELECT coalesce(sum(slow(n)), 0) FROM u")
    seen = set()

    def is_complete() -> bool:
        seen.add(db.value("TABLE v"))
        return 27000 in seen
    wait_until(is_complete, "the view has read all")
    assert seen <= {0, 9000, 18000, 27000} and seen & {9000, 18000}


@pytest.mark.parametrize("seed", SEEDS)
def test_lateness_follows_the_least_watermark_event_by_event(db: Database, seed: int) -> None:
    create_streams(db)
    db.execute(f"CREATE CONTINUOUS VIEW live WITH (emit = 'final') AS {CLOSED}")
    pick = random.Random(seed)
    watermarks = dict.fromkeys(STREAMS, -1000)
    windows: dict[int, list[int]] = {}
    late, statements = [], []
    for n in range(900):
        name, second = pick.choice(STREAMS), n // 3 + pick.randint(-9, 3)
        if pick.random() < 0.3:
            statements.append(f"SELECT weir.advance('{name}', to_timestamp({second}))")
            watermarks[name] = max(watermarks[name], second)
        else:
            statements.append(f"INSERT INTO {name} VALUES ({n}, to_timestamp({second}))")
            watermarks[name] = max(watermarks[name], second - 2)
            is_late = second // 5 * 5 + 5 <= min(watermarks.values())
            (late if is_late else windows.setdefault(second // 5, [])).append(n)
        if pick.random() < (0.6 if n < 450 else 0.1):
            db.execute(";".join(statements))
            statements = []
    db.execute(";".join(statements + [f"SELECT weir.advance('{name}', to_timestamp(1000))"
                                      for name in STREAMS]))
    db.execute(f"CREATE CONTINUOUS VIEW behind WITH (emit = 'final') AS {CLOSED}")
    db.sync()
    assert late
    for view in ("live", "behind"):
        assert sorted(row for (row,) in db.rows(f"TABLE {view}")) == sorted(windows.values())
        assert db.value("SELECT array_agg((event->>'n')::int ORDER BY (event->>'n')::int)"
                        f" FROM weir.dead_letters WHERE query = '{view}'::regclass") == late


@pytest.mark.parametrize("speaks_again", [False, True])
def test_a_view_that_is_behind_knows_how_long_a_stream_was_idle(db: Database,
                                                                speaks_again: bool) -> None:
    create_streams(db, "event_time = 'ts', lateness = '0 s', idle_timeout = '1 ms'")
    db.execute("SELECT weir.advance('a', to_timestamp(100)), weir.advance('b', to_timestamp(100));"
               " INSERT INTO c VALUES (0, to_timestamp(2.5)); INSERT INTO a VALUES (1)")
    wait_until(lambda: db.value("SELECT min(watermark) > to_timestamp(5) FROM weir.streams"),
               "the clock of c has run on")
    db.execute("INSERT INTO a VALUES (2)")
    if speaks_again:
        db.execute("INSERT INTO c VALUES (3, to_timestamp(200))")
    db.execute(f"CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS {CLOSED}")
    db.sync()
    assert db.rows("TABLE v") == [([0, 1],)]
    assert db.rows("SELECT stream::text, event->>'n' FROM weir.dead_letters") == [("a", "2")]


def test_latest_and_truncate_cut_all_streams_at_one_point(db: Database) -> None:
    create_streams(db)
    writer = db.connect()
    writer.pgconn.send_query(
        b"DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_class WHERE relname = 'enough') LOOP"
        b" INSERT INTO a VALUES (1); INSERT INTO b VALUES (-1); COMMIT; END LOOP; END $$")
    wait_until(lambda: db.value("SELECT max(events) FROM weir.streams"), "the writer has begun")
    db.execute(f"CREATE CONTINUOUS VIEW v WITH (start = 'latest') AS {ALL} SELECT sum(n) FROM u")
    for _ in range(5):
        wait_until(lambda: db.value("TABLE v") is not None, "the view has read on")
        assert db.value("TABLE v") == 0
        db.execute("TRUNCATE v")
    db.execute("CREATE TABLE enough ()")
    while writer.pgconn.get_result():
        pass


def test_an_error_pauses_before_its_transaction_in_every_stream(db: Database) -> None:
    create_streams(db)
    db.execute("INSERT INTO a VALUES (1)")
    db.execute("INSERT INTO c VALUES (2)")
    db.execute("INSERT INTO a VALUES (3); INSERT INTO b VALUES (0); INSERT INTO c VALUES (4)")
    db.execute("INSERT INTO a VALUES (6)")
    db.execute("CREATE CONTINUOUS VIEW v WITH (on_error = 'pause') AS"
               f" {ALL} SELECT array_agg(12 / n) FROM u")
    db.sync()
    assert db.value("TABLE v") == [12, 6]
    assert db.rows("SELECT state, events_in, lag_events, lag > '0' FROM weir.queries") == [
        ("paused", 2, 4, True)]
    db.execute("ALTER CONTINUOUS VIEW v RESET (on_error); ALTER CONTINUOUS VIEW v RESUME")
    db.sync()
    assert db.value("TABLE v") == [12, 6, 4, 3, 2]


def test_dead_letters_of_several_streams_are_retried_in_order(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE TABLE divisor AS SELECT 0 AS d")
    db.execute(f"CREATE CONTINUOUS VIEW v AS {ALL} SELECT array_agg(n / d) FROM u, divisor")
    db.execute(interleave(0, 8, run=2))
    db.sync()
    assert db.value("SELECT string_agg(stream::text, '' ORDER BY event->>'n')"
                    " FROM weir.dead_letters") == "aabbccaa"
    db.execute("UPDATE divisor SET d = 1; SELECT weir.retry('v')")
    db.sync()
    assert db.value("TABLE v") == list(range(8))
    assert db.rows("TABLE weir.dead_letters") == []


@pytest.mark.parametrize("options, kept", [([], 30), (["--schema-only"], 0)])
def test_dump(db: Database, options: list[str], kept: int) -> None:
    create_streams(db)
    db.execute(f"CREATE CONTINUOUS VIEW v AS {NUMBERED}")
    db.execute(interleave(0, 10))
    db.sync()
    db.execute("ALTER CONTINUOUS VIEW v PAUSE")
    db.execute("SELECT weir.advance('b', now())")
    db.execute(interleave(10, 20))
    target = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    target.psql(db.cluster.run("pg_dump", *options, database=db.name))
    target.execute("ALTER CONTINUOUS VIEW v RESUME")
    target.execute(interleave(kept, 10))
    check_numbered(target, "v", kept + 10)
    target.drop()


def test_a_crash_keeps_the_positions_together(own_db: Database) -> None:
    db = own_db
    create_streams(db)
    for first in range(0, 6000, 500):
        db.execute(interleave(first, 500, run=7))
    db.execute("CREATE FUNCTION slow(n int) RETURNS int LANGUAGE plpgsql AS"
               " 'BEGIN IF n % 500 = 0 THEN PERFORM pg_sleep(0.1); END IF; RETURN n; END'")
    db.execute(f"CREATE CONTINUOUS VIEW v AS {NUMBERED} WHERE slow(n) >= 0")
    wait_until(lambda: db.value("SELECT count(*) FROM v"), "the first step")
    db.execute("CHECKPOINT")
    db.cluster.kill_process(stream_load.worker(db))
    db.disconnect()
    check_numbered(db, "v", 6000)

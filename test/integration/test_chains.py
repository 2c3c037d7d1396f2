"""Queries that feed each other: weir.sync(), the order of steps, and max_backlog."""

import psycopg
import pytest

from harness.cluster import wait_until
from harness.database import Database


def forward(db: Database, source: str, target: str, value: str = "n", where: str = "true") -> None:
    """A view whose function writes to a stream, as a trigger would: no plan shows it."""
    name = f"{source}_to_{target}"
    db.execute(f"CREATE FUNCTION {name}(n int) RETURNS int LANGUAGE sql AS"
               f" 'INSERT INTO public.{target} VALUES (n) RETURNING 1'")
    db.execute(f"CREATE CONTINUOUS VIEW {name} AS"
               f" SELECT sum({name}({value})) FROM {source} WHERE {where}")


@pytest.fixture
def chain(db: Database) -> Database:
    """From s0 to s3 and `total`. Each query is older than the one that feeds it."""
    for i in range(4):
        db.execute(f"CREATE STREAM s{i} (n int)")
    db.execute("CREATE CONTINUOUS VIEW total AS SELECT count(*), max(n) FROM s3")
    for i in (2, 1, 0):
        forward(db, f"s{i}", f"s{i + 1}")
    return db


def test_sync_follows_a_chain_to_its_end(chain: Database) -> None:
    chain.execute("ALTER CONTINUOUS VIEW s1_to_s2 SET (every = '1 hour')")
    for n in range(1, 6):
        chain.execute(f"INSERT INTO s0 VALUES ({n})")
        chain.sync()
        assert chain.rows("TABLE total") == [(n, n)]


def test_a_paused_query_cuts_the_chain(chain: Database) -> None:
    chain.execute("INSERT INTO s0 VALUES (1)")
    chain.sync()
    chain.execute("ALTER CONTINUOUS VIEW s1_to_s2 PAUSE")
    chain.execute("INSERT INTO s0 VALUES (2); INSERT INTO s2 VALUES (0)")
    chain.sync()
    assert chain.rows("TABLE total") == [(2, 1)]


def test_sync_ends_under_load(chain: Database) -> None:
    writer = chain.connect()
    writer.pgconn.send_query(
        b"DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_class WHERE relname = 'enough') LOOP"
        b" INSERT INTO s0 VALUES (0); COMMIT; PERFORM pg_sleep(0.001); END LOOP; END $$")
    for n in range(1, 11):
        chain.execute(f"INSERT INTO s0 VALUES ({n})")
        chain.sync()
        assert chain.value("SELECT max FROM total") == n
    chain.execute("CREATE TABLE enough ()")
    while writer.pgconn.get_result():
        pass


def test_sync_follows_a_loop_but_not_for_ever(db: Database) -> None:
    db.execute("CREATE STREAM s (n int)")
    forward(db, "s", "s", "n - 1", "n <> 0")
    db.execute("INSERT INTO s VALUES (90)")
    db.sync()
    assert db.value("TABLE s_to_s") == 90
    db.execute("INSERT INTO s VALUES (-1)")
    db.sync()
    assert db.value("TABLE s_to_s") >= 190


def test_a_lookup_sees_a_view_with_all_that_came_before(db: Database) -> None:
    db.execute("CREATE STREAM prices (n int); CREATE STREAM orders (n int)")
    db.execute("CREATE FUNCTION slow(n int) RETURNS int LANGUAGE plpgsql AS"
               " 'BEGIN IF n % 4000 = 0 THEN PERFORM pg_sleep(0.3); END IF; RETURN n; END'")
    for n in (4000, 8000, 12000):
        db.execute(f"INSERT INTO orders VALUES ({n});"
                   f" INSERT INTO prices SELECT generate_series({n - 3999}, {n})")
    db.execute("CREATE CONTINUOUS VIEW latest AS SELECT max(slow(n)) FROM prices;"
               " CREATE CONTINUOUS VIEW priced AS SELECT n, max FROM orders, latest")
    db.sync()
    assert db.rows("SELECT n, max >= n FROM priced ORDER BY n") == [
        (4000, True), (8000, True), (12000, True)]


def test_max_backlog_puts_the_writing_query_off(chain: Database) -> None:
    chain.execute("ALTER STREAM s3 SET (max_backlog = 2)")
    chain.execute("ALTER CONTINUOUS VIEW total SET (every = '1 hour')")
    state = "SELECT state, lag_events FROM weir.queries WHERE name = 's2_to_s3'::regclass"
    chain.execute("INSERT INTO s2 VALUES (1), (2)")
    wait_until(lambda: chain.rows(state) == [("running", 0)], "s3 is full")
    chain.execute("INSERT INTO s1 VALUES (3)")
    wait_until(lambda: chain.value("TABLE s1_to_s2") == 1, "the event is in s2")
    chain.execute("INSERT INTO s0 VALUES (4)")
    wait_until(lambda: chain.value("TABLE s1_to_s2") == 2, "a later round")
    assert chain.rows(state) == [("running", 2)]
    chain.sync()
    assert chain.rows("TABLE total") == [(4, 4)]


def test_max_backlog_fails_the_writing_query_if_the_reader_is_paused(chain: Database) -> None:
    chain.execute("ALTER STREAM s3 SET (max_backlog = 2); ALTER CONTINUOUS VIEW total PAUSE")
    chain.execute("INSERT INTO s0 VALUES (1), (2)")
    chain.sync()
    chain.execute("INSERT INTO s0 VALUES (3)")
    with pytest.raises(psycopg.errors.ConfigurationLimitExceeded, match="s2_to_s3 has failed"):
        chain.sync()
    chain.execute("ALTER CONTINUOUS VIEW total RESUME")
    chain.sync()
    assert chain.rows("TABLE total") == [(3, 3)]

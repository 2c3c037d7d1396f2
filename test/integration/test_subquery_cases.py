"""What subqueries do about time, nulls, errors, cost and restarts."""

import pytest

import stream_load
from harness.database import Database
from test_set_operations import QUERIES as SET_OPERATIONS
from test_subqueries import QUERIES
from two_streams import TwoStreams


def shown(db: Database, relation: str = "v") -> list[tuple]:
    db.sync()
    return db.rows(f"SELECT * FROM {relation} r ORDER BY r")


def create_timed(db: Database) -> None:
    for name in ("orders", "payments"):
        db.execute(f"CREATE STREAM {name} (id int, ts timestamptz)"
                   " WITH (event_time = 'ts', lateness = '0 s')")


def write(db: Database, stream: str, *events: tuple[int | None, int]) -> None:
    for event in events:
        db.execute(f"INSERT INTO {stream} VALUES (%s, to_timestamp(%s))", event)


def advance(db: Database, second: int) -> None:
    db.execute(f"SELECT weir.advance('orders', to_timestamp({second})),"
               f" weir.advance('payments', to_timestamp({second}))")


def test_null_under_not_in(db: Database) -> None:
    db.execute("CREATE STREAM a (x int); CREATE STREAM b (x int)")
    db.execute("CREATE CONTINUOUS VIEW v AS"
               " SELECT x FROM last_rows(a, 9) WHERE x NOT IN (SELECT x FROM last_rows(b, 2))")
    db.execute("INSERT INTO a VALUES (1), (2), (NULL)")
    assert shown(db) == [(1,), (2,), (None,)]
    for value, rows in [(1, [(2,)]), (None, []), (3, []), (2, [(1,)])]:
        db.execute("INSERT INTO b VALUES (%s)", [value])
        assert shown(db) == rows


@pytest.mark.parametrize("condition", ["a.x NOT IN (SELECT x FROM b)",
                                       "(a.x, a.x) NOT IN (SELECT x, x FROM b)"])
def test_not_in_compares_no_pairs(db: Database, condition: str) -> None:
    """As a cross join it would take thousands of millions of comparisons."""
    db.execute("CREATE STREAM a (x int); CREATE STREAM b (x int)")
    db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM a WHERE {condition}")
    db.execute("INSERT INTO a SELECT generate_series(1, 60000);"
               " INSERT INTO b SELECT generate_series(8, 60000)")
    assert shown(db) == [(7,)]


@pytest.mark.parametrize("condition, early, late", [
    ("NOT EXISTS (SELECT FROM payments p WHERE p.id = o.id AND {})", [(2,)], [(2,), (None,)]),
    ("id NOT IN (SELECT id FROM payments p WHERE {})", [], [(2,)]),
    ("id = 2 OR EXISTS (SELECT FROM payments p WHERE p.id = o.id AND {})",
     [(1,), (2,)], [(1,), (2,)]),
])
def test_a_time_bound_lets_rows_stay(db: Database, condition: str, early: list, late: list) -> None:
    create_timed(db)
    db.execute("CREATE TABLE t (id int)")
    db.execute("CREATE CONTINUOUS TRANSFORM x AS INSERT INTO t SELECT id FROM orders o WHERE "
               + condition.format("p.ts BETWEEN o.ts AND o.ts + '10 s'"))
    write(db, "orders", (1, 0), (2, 1), (None, 12))
    assert shown(db, "t") == []
    write(db, "payments", (1, 5), (2, 13))
    assert shown(db, "t") == early
    advance(db, 100)
    assert shown(db, "t") == late


def test_an_event_meets_a_moving_window_as_it_stands(db: Database) -> None:
    db.execute("CREATE STREAM a (x int); CREATE STREAM b (x int)")
    recent = "FROM last_rows(b, 2) b"
    db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT x, x IN (SELECT x {recent}) AS is_in,"
               f" (SELECT max(x) {recent}), (SELECT count(*) {recent} WHERE b.x < a.x) FROM a")
    db.execute("INSERT INTO a VALUES (0); INSERT INTO b VALUES (1), (2); INSERT INTO a VALUES (2);"
               " INSERT INTO b VALUES (NULL); INSERT INTO a VALUES (3); INSERT INTO b VALUES (9)")
    assert shown(db) == [(0, False, None, 0), (2, True, 2, 1), (3, None, 2, 1)]


def test_a_moving_window_meets_all_of_a_stream(db: Database) -> None:
    db.execute("CREATE STREAM a (x int); CREATE STREAM b (x int)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT x, (SELECT count(*) FROM b WHERE b.x <= a.x)"
               " FROM last_rows(a, 2) a WHERE EXISTS (SELECT FROM b WHERE b.x = a.x)")
    db.execute("INSERT INTO b VALUES (1), (2); INSERT INTO a VALUES (1), (2), (3)")
    assert shown(db) == [(2, 2)]


def test_an_event_looks_a_view_up(db: Database) -> None:
    db.execute("CREATE STREAM a (x int); CREATE STREAM b (x int)")
    db.execute("CREATE CONTINUOUS VIEW seen AS SELECT DISTINCT x FROM b")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT x FROM a WHERE x NOT IN (TABLE seen)")
    for statement in ("a VALUES (1)", "b VALUES (1), (2)", "a VALUES (2), (3)"):
        db.execute(f"INSERT INTO {statement}")
        db.sync()
    assert shown(db) == [(1,), (3,)]


@pytest.mark.parametrize("query, rows", [
    ("SELECT id FROM {orders} UNION SELECT id FROM {payments}", [1, 2, 3]),
    ("SELECT id FROM (SELECT window_end, id FROM {orders} w EXCEPT ALL"
     " SELECT window_end, id FROM {payments} w) u", [1, 1, 2]),
    ("SELECT id FROM {orders} o GROUP BY id, window_start HAVING count(*) >= ALL (SELECT count(*)"
     " FROM {orders} p WHERE p.window_start = o.window_start GROUP BY id)", [1]),
    ("SELECT id FROM {orders} o WHERE NOT EXISTS"
     " (SELECT FROM {payments} p WHERE (p.id, p.window_end) = (o.id, o.window_end))", [2]),
    ("SELECT id FROM {orders} o"
     " WHERE (id, window_end) IN (SELECT id, window_end FROM {payments} p)", [1, 1, 1]),
])
def test_rows_that_stay_can_fill_a_table(db: Database, query: str, rows: list[int]) -> None:
    create_timed(db)
    is_final = "window" in query
    source = "tumble({}, '10 s')" if is_final else "{}"
    db.execute("CREATE TABLE t (id int)")
    db.execute(f"CREATE CONTINUOUS TRANSFORM x WITH (emit = '{'final' if is_final else 'updates'}')"
               " AS INSERT INTO t "
               + query.format(orders=source.format("orders"), payments=source.format("payments")))
    write(db, "orders", (1, 0), (2, 1), (1, 2))
    db.sync()
    write(db, "orders", (1, 3))
    write(db, "payments", (1, 4), (3, 5))
    assert not is_final or shown(db, "t") == []
    advance(db, 10)
    assert shown(db, "t") == [(each,) for each in rows]


def test_more_than_one_row(db: Database) -> None:
    db.execute("CREATE STREAM a (k int); CREATE STREAM b (k int, word text)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT k, (SELECT word FROM last_rows(b, 4) b"
               " WHERE b.k = a.k) FROM first_rows(a, 9) a")
    db.execute("INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1, 'x'), (7, 'y'), (7, 'y')")
    assert shown(db) == [(1, "x"), (2, None)]
    db.execute("INSERT INTO b VALUES (1, 'z')")
    assert shown(db) == [(2, None)]
    db.execute("INSERT INTO b VALUES (2, 'w')")
    assert shown(db) == [(1, "z"), (2, "w")]
    assert db.rows("SELECT message FROM weir.dead_letters") == [
        ("more than one row returned by a subquery used as an expression",)]


def test_a_count_that_includes_the_row_is_never_zero(db: Database) -> None:
    db.execute("CREATE STREAM a (k int)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT 6 / (SELECT count(*) FROM a b WHERE b.k = a.k)"
               " AS one, 6 / (SELECT count(*) FROM a) AS other FROM a")
    for count in range(1, 4):
        db.execute("INSERT INTO a VALUES (1)")
        assert shown(db) == [(6 // count, 6 // count)] * count
    assert db.rows("SELECT message FROM weir.dead_letters") == []


def test_an_aggregate_of_a_users_over_no_rows(db: Database) -> None:
    streams = TwoStreams(db, "windows")
    db.execute("CREATE AGGREGATE product(int) (sfunc = int84mul, stype = bigint, initcond = 1)")
    streams.add("SELECT id, (SELECT product(x) FROM {b} b WHERE b.k = a.k) FROM {a} a")
    streams.follow()


def test_crash_and_dump(own_db: Database) -> None:
    streams = TwoStreams(own_db, "windows")
    streams.add(*SET_OPERATIONS[::3], *QUERIES["values"][::3], *QUERIES["places"][::2],
                *QUERIES["truth"][5::4], *QUERIES["lateral"][::3])
    for step in range(3):
        streams.write("a", 7)
        streams.write("b", 7)
        streams.compare()
        if step == 0:
            own_db.cluster.kill_process(stream_load.worker(own_db))
            own_db.disconnect()
        if step == 1:
            streams.db = Database.create(own_db.cluster, "restored", extension=False)
            streams.db.psql(own_db.cluster.run("pg_dump", database=own_db.name))
    streams.db.disconnect()

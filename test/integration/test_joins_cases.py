"""Joins one case at a time: when rows appear, what fails, what survives, and what is large."""

from collections.abc import Callable

import psycopg
import pytest

from harness.cluster import Cluster, process_status, wait_until
from harness.database import Database
from joined_streams import JoinedStreams, state_tables
from test_joins import SIDES, add_every_kind, add_interval_joins

BOUND = "b.ts BETWEEN a.ts AND a.ts + interval '10 s'"


def create_streams(db: Database) -> None:
    for name in "ab":
        db.execute(f"CREATE STREAM {name} (k int, v int, ts timestamptz DEFAULT to_timestamp(0))"
                   " WITH (event_time = 'ts', lateness = '0', idle_timeout = '1 day')")


def shown(db: Database, query: str = "TABLE v") -> list[tuple]:
    db.sync()
    return sorted(db.rows(query), key=repr)


def letters(db: Database) -> list[tuple]:
    return db.rows("SELECT reason, event - 'ts' - 'ts_2' FROM weir.dead_letters")


def test_a_null_row_gives_way_to_the_match_and_comes_back(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT a.v, b.v AS w"
               " FROM last_rows(a, 9) a LEFT JOIN last_rows(b, 2) b USING (k)")
    for statement, rows in [("a VALUES (1, 10), (NULL, 11)", [(10, None), (11, None)]),
                            ("b VALUES (1, 20), (1, 21)", [(10, 20), (10, 21), (11, None)]),
                            ("b VALUES (NULL, 22)", [(10, 21), (11, None)]),
                            ("b VALUES (2, 23)", [(10, None), (11, None)])]:
        db.execute(f"INSERT INTO {statement}")
        assert shown(db) == rows


def test_both_sides_change_in_one_transaction(db: Database) -> None:
    """Each pair of new rows counts once, and no reader of the changes sees half a transaction."""
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT a.v, b.v AS w"
               " FROM last_rows(a, 2) a FULL JOIN last_rows(b, 2) b USING (k)")
    db.execute("CREATE CONTINUOUS VIEW told AS SELECT * FROM changes(v)")
    db.execute("INSERT INTO a VALUES (1, 10); INSERT INTO b VALUES (1, 20), (1, 21);"
               "INSERT INTO a VALUES (1, 11)")
    pairs = [(10, 20), (10, 21), (11, 20), (11, 21)]
    assert shown(db) == pairs
    assert shown(db, "TABLE told") == [(*pair, 1) for pair in pairs]
    db.execute("INSERT INTO b VALUES (2, 22); INSERT INTO a VALUES (2, 12)")
    assert shown(db) == [(11, 21), (12, 22)]
    assert shown(db, "SELECT v, w FROM told WHERE weir_diff < 0") == [(10, 20), (10, 21), (11, 20)]


def test_nothing_above_sees_a_null_row_of_a_moment(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT sum(a.v / coalesce(n, 0)) FROM a"
               " LEFT JOIN (SELECT k, count(*) AS n FROM a GROUP BY k) g USING (k)")
    for _ in range(3):
        db.execute("INSERT INTO a VALUES (1, 12)")
        assert shown(db) == [(12,)]
    assert letters(db) == []


def test_an_interval_join_waits_for_the_least_watermark(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT a.v, b.v AS w"
               f" FROM a LEFT JOIN b ON a.k = b.k AND {BOUND}")
    db.execute("INSERT INTO a VALUES (1, 10), (2, 11), (NULL, 12)")
    db.execute("SELECT weir.advance('a', to_timestamp(99)), weir.advance('b', to_timestamp(10))")
    assert shown(db) == []
    db.execute("INSERT INTO b VALUES (1, 20, to_timestamp(10)), (2, 21, to_timestamp(9))")
    assert shown(db) == [(10, 20)]
    assert letters(db) == [("late", {"k": 2, "v": 21})]
    db.execute("SELECT weir.advance('b', to_timestamp(10.000001))")
    assert shown(db) == [(10, 20), (11, None), (12, None)]


def test_the_wall_clock_ends_the_wait(db: Database) -> None:
    db.execute("CREATE STREAM s (k int); CREATE STREAM t (k int)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT a.k, b.k AS match"
               " FROM (SELECT k, weir.arrival_time() AS ts FROM s) a"
               " LEFT JOIN (SELECT k, weir.arrival_time() AS ts FROM t) b"
               " ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + interval '0.2 s'")
    db.execute("INSERT INTO s VALUES (1), (2); INSERT INTO t VALUES (1)")
    wait_until(lambda: db.rows("TABLE v ORDER BY 1") == [(1, 1), (2, None)], "the null row")


@pytest.mark.parametrize("query", ["SELECT a.v, b.v AS w FROM {} ON 10 / (a.v - b.v) <> 99",
                                   "SELECT a.v, b.v + 0 / (a.v - b.v) AS w FROM {} ON true",
                                   "SELECT a.v, min(b.v + 0 / (a.v - b.v)) FROM {} ON true"
                                   " GROUP BY a.v, b.v"])
def test_a_pair_that_fails_is_left_out_alone(db: Database, query: str) -> None:
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v AS "
               + query.format("last_rows(a, 2) a JOIN last_rows(b, 2) b"))
    db.execute("INSERT INTO a VALUES (0, 1), (0, 2)")
    db.execute("INSERT INTO b VALUES (0, 2), (0, 3)")
    assert shown(db) == [(1, 2), (1, 3), (2, 3)]
    db.execute("INSERT INTO a VALUES (0, 4), (0, 5)")
    assert shown(db) == [(4, 2), (4, 3), (5, 2), (5, 3)]
    assert letters(db) == [("error", {"v": 2, "v_2": 2})]


def test_a_null_row_that_fails_does_not_keep_the_match(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT a.v / coalesce(b.v, 0)"
               " FROM last_rows(a, 1) a LEFT JOIN last_rows(b, 1) b USING (k)")
    for statement, rows in [("a VALUES (1, 12)", []), ("b VALUES (1, 2)", [(6,)]),
                            ("b VALUES (2, 3)", []), ("a VALUES (2, 15)", [(5,)])]:
        db.execute(f"INSERT INTO {statement}")
        assert shown(db) == rows


def test_a_one_sided_join_blames_the_event(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT a.v, 6 / (b.v - a.v) AS w"
               " FROM a JOIN last_rows(b, 2) b USING (k)")
    db.execute("INSERT INTO b VALUES (1, 9), (1, 2), (1, 3);"
               " INSERT INTO a VALUES (1, 0), (1, 3), (1, 1)")
    assert shown(db) == [(0, 2), (0, 3), (1, 3), (1, 6)]
    assert letters(db) == [("error", {"k": 1, "v": 3})]
    db.execute("INSERT INTO b VALUES (1, 4), (2, 0)")
    db.sync()
    db.execute("SELECT weir.retry('v')")
    assert shown(db, "SELECT * FROM v WHERE v = 3") == [(3, 6)]


def test_a_pair_can_pause_the_view(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v WITH (on_error = 'pause') AS"
               " SELECT a.v / b.v FROM a JOIN b USING (k)")
    db.execute("INSERT INTO a VALUES (1, 6); INSERT INTO b VALUES (1, 0), (1, 2)")
    wait_until(lambda: db.value("SELECT state FROM weir.queries") == "paused", "the pause")
    db.execute("ALTER CONTINUOUS VIEW v SET (on_error = 'dead_letter')")
    db.execute("ALTER CONTINUOUS VIEW v RESUME")
    assert shown(db) == [(3,)]
    assert len(letters(db)) == 1


def test_an_event_meets_a_window_whose_clock_it_moves(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE STREAM c (k int, v int, ts timestamptz) WITH (event_time = 'ts')")
    db.execute("CREATE CONTINUOUS VIEW v AS WITH u AS (TABLE b UNION ALL TABLE c)"
               " SELECT a.v FROM a JOIN sliding(u, ts, '10 s') USING (k)")
    db.execute("INSERT INTO b VALUES (1, 0)")
    db.execute("INSERT INTO a SELECT 1, t, to_timestamp(t) FROM generate_series(8, 12) t")
    assert shown(db) == [(8,), (9,)]


def test_truncate_forgets_and_a_rewrite_does_not(db: Database) -> None:
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT a.v, b.v AS w FROM a JOIN b USING (k)")
    db.execute("INSERT INTO a VALUES (1, 1)")
    db.sync()
    db.execute("TRUNCATE v")
    for value in (2, 3, 4):
        db.execute("INSERT INTO a VALUES (1, %s)", [value])
        db.sync()
        for table in state_tables(db):
            db.execute(f"VACUUM FULL {table}")
    db.execute("INSERT INTO b VALUES (1, 9)")
    assert shown(db) == [(2, 9), (3, 9), (4, 9)]


@pytest.mark.parametrize("item, what, state, grows", [
    ("a JOIN b USING (k)", "join on 1 key", "all rows of both sides, without limit", True),
    (f"a LEFT JOIN b ON {BOUND}", "interval left join without a key", "the watermark", False),
    ("a JOIN sliding(b, '1 s') b USING (k, v)", "one-sided join on 2 keys", "the window", False),
    ("last_rows(a, 1) a FULL JOIN sliding(b, '1 s') b USING (k)", "full join on 1 key",
     "the present rows of both sides", False),
    (f"a JOIN a a2 USING (k) JOIN b ON {BOUND}", "join without a key", "without limit", True)])
def test_what_bounds_the_state_is_said(db: Database, item: str, what: str, state: str,
                                       grows: bool) -> None:
    create_streams(db)
    notices: list[str] = []
    db.session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT a.ts FROM {item}")
    assert notices == ["the state of this query's join grows without limit"] * grows
    assert any(what in line and state in line
               for line, in db.rows("SELECT e::text FROM weir.explain('v') e"))


@pytest.mark.parametrize("item", ["last_rows(a, 1) a LEFT JOIN b USING (k)",
                                  "a LEFT JOIN b ON a.k = b.k AND random() < 0.5"])
def test_refusals(db: Database, item: str) -> None:
    create_streams(db)
    with pytest.raises(psycopg.errors.FeatureNotSupported) as error:
        db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT a.v FROM {item}")
    assert error.value.diag.message_hint


def test_state_survives_a_crash_and_a_dump(own_db: Database) -> None:
    streams = JoinedStreams(own_db, 2)
    for sides in ("streams", "windows"):
        add_every_kind(streams, *SIDES[sides])
    for key in ("m", "n", "word"):
        streams.add(f"SELECT x.m, count(y.id) FROM last_rows(a, 30) x"
                    f" LEFT JOIN last_rows(b, 30) y USING ({key}) GROUP BY 1")
    moving = list(streams.models)
    add_interval_joins(streams)
    streams.write(200)
    own_db.sync()
    streams.write(50)
    own_db.cluster.restart("immediate")
    own_db.disconnect()
    streams.write(50)
    own_db.sync()
    streams.db = Database.create(own_db.cluster, "restored", extension=False)
    streams.db.psql(own_db.cluster.run("pg_dump", database=own_db.name))
    streams.write(100)
    streams.compare(moving)
    streams.end_time()
    streams.compare([name for name in streams.models if name not in moving])
    assert streams.errors() == []


def worker_megabytes(db: Database) -> float:
    pid = db.value("SELECT pid FROM pg_stat_activity"
                   " WHERE datname = current_database() AND backend_type LIKE 'pg\\_weir%'")
    return int(process_status(pid)["RssAnon"].split()[0]) / 1024


def peak_growth(db: Database, statement: str) -> float:
    """In megabytes, of the worker's private memory, until it has dealt with the statement."""
    db.sync()
    before = peak = worker_megabytes(db)

    def has_caught_up() -> bool:
        nonlocal peak
        peak = max(peak, worker_megabytes(db))
        return db.value("SELECT sum(lag_events) FROM weir.queries") == 0

    db.execute(statement)
    wait_until(has_caught_up, "the worker", timeout=300)
    return peak - before


def test_one_key_with_a_million_matches(make_cluster: Callable[..., Cluster]) -> None:
    db = Database.create(make_cluster({"weir.state_memory": "4MB"}), "test")
    create_streams(db)
    db.execute("CREATE CONTINUOUS VIEW v AS"
               " SELECT count(*), sum(a.v), sum(b.v) AS w FROM a LEFT JOIN b USING (k)")
    assert peak_growth(db, "INSERT INTO a SELECT 1, generate_series(1, 1000000);"
                           " INSERT INTO b VALUES (1, 1), (2, 5), (1, 2)") < 12
    assert shown(db) == [(2_000_000, 1_000_001_000_000, 3_000_000)]


def test_state_ten_times_the_memory(make_cluster: Callable[..., Cluster]) -> None:
    db = Database.create(make_cluster({"weir.state_memory": "16MB"}), "test")
    db.execute("CREATE STREAM a (k int, note text); CREATE STREAM b (k int, note text)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*),"
               " count(*) FILTER (WHERE a.note = b.note) AS alike FROM a JOIN b USING (k)")
    rows = "SELECT i * 7919 % 50000, repeat(md5(i::text), 28) FROM generate_series(1, 100000) i"
    assert peak_growth(db, f"INSERT INTO a {rows}; INSERT INTO b {rows}") < 32
    assert shown(db) == [(200_000, 100_000)]
    assert db.value("SELECT state_bytes FROM weir.queries") > 160 << 20

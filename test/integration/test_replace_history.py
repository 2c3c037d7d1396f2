"""CREATE OR REPLACE CONTINUOUS VIEW once events are gone. The table `t` has all that `s` had."""

import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.database import Database

PARTIAL = "allow_partial = true"
KEPT = ("count(*) AS n, avg(x), count(DISTINCT w) AS words, string_agg(w, '' ORDER BY id),"
        " percentile_disc(0.5) WITHIN GROUP (ORDER BY x), mode() WITHIN GROUP (ORDER BY x)")


@pytest.fixture(autouse=True)
def stream(db: Database) -> None:
    columns = "(id int, ts timestamptz, k int, x int, w text)"
    db.execute(f"CREATE STREAM s {columns} WITH (event_time = 'ts', lateness = '0');"
               f" CREATE TABLE t {columns}")


def feed(db: Database, first: int, last: int, keys: int = 3) -> None:
    """An event a second. Some words are too long for a btree."""
    db.execute(f"""
        WITH new AS (
          INSERT INTO t SELECT i, to_timestamp(i), i % {keys}, i * i % 11,
                               repeat((i % 7)::text, CASE WHEN i % 5 = 0 THEN 3000 ELSE 1 END)
          FROM generate_series({first}, {last}) i RETURNING *)
        INSERT INTO s TABLE new""")
    db.sync()


def replace(db: Database, query: str, options: str = "") -> None:
    db.execute(f"CREATE OR REPLACE CONTINUOUS VIEW v {f'WITH ({options})' if options else ''}"
               f" AS {query}")


def with_history(db: Database, query: str, options: str = "", keys: int = 4) -> None:
    """Events 1 to 25 are gone, and 26 to 44 are retained. Only the former have key 3."""
    replace(db, query, options)
    feed(db, 1, 25, keys)
    db.execute("TRUNCATE s")
    feed(db, 26, 44)


def holds(db: Database, query: str) -> None:
    expected = db.rows(query.replace("FROM s", "FROM t"))
    assert expected and sorted(db.rows("TABLE v"), key=repr) == sorted(expected, key=repr)


def refused(db: Database, query: str, options: str = "") -> None:
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="retains 25 of") as caught:
        replace(db, query, options)
    assert "allow_partial" in (caught.value.diag.message_hint or "")


def test_other_rows_need_allow_partial(db: Database) -> None:
    with_history(db, "SELECT k, count(*) FROM s GROUP BY k")
    query = "SELECT k, count(*) FROM s WHERE x > 1 GROUP BY k"
    refused(db, query)
    replace(db, query, PARTIAL)
    holds(db, query.replace("WHERE", "WHERE id > 25 AND"))
    assert "partial" not in db.value(
        "SELECT reloptions::text FROM pg_class WHERE oid = 'v'::regclass")
    replace(db, "SELECT id FROM s")
    holds(db, "SELECT id FROM s WHERE id > 25")


def test_the_same_definition_keeps_its_storage(db: Database) -> None:
    with_history(db, "SELECT id, random() FROM s")
    rows = db.rows("SELECT xmin::text, * FROM weir_data.v")
    db.execute("SET TimeZone = 'UTC'; SET search_path = pg_catalog, public")
    db.execute("CREATE OR REPLACE VIEW public.v WITH (weir.continuous, weir.every = '1 s') AS"
               " SELECT e.id, random() FROM s e")
    assert db.rows("SELECT xmin::text, * FROM weir_data.v") == rows
    feed(db, 45, 45)
    assert db.value("SELECT count(*) FROM v") == 45


def test_every_operand_of_a_set_operation_counts(db: Database) -> None:
    union = "SELECT k AS n FROM s UNION ALL SELECT {} FROM s"
    replace(db, union.format("k"))
    feed(db, 1, 9)
    replace(db, union.format("x"))
    holds(db, union.format("x"))
    with_history(db, f"SELECT sum(n) FROM ({union.format('k')}) u")
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        replace(db, f"SELECT sum(n) FROM ({union.format('x')}) u")


def test_a_renamed_column_is_no_change(db: Database) -> None:
    with_history(db, "SELECT id FROM s")
    db.execute("ALTER VIEW v RENAME id TO number")
    replace(db, "SELECT id AS number FROM s")
    assert db.value("SELECT count(number) FROM v") == 44


def test_another_time_zone_is_another_definition(db: Database) -> None:
    query = "SELECT ts::date, count(*) FROM s GROUP BY 1"
    with_history(db, query)
    db.execute("SET TimeZone = 'America/Lima'")
    refused(db, query)


@pytest.mark.parametrize("grouping", ["k", "ROLLUP (k, x > 4)", "()", "w"])
def test_aggregates_that_stay_keep_their_state(db: Database, grouping: str) -> None:
    with_history(db, f"SELECT sum(id), {KEPT} FROM s GROUP BY {grouping}")
    db.execute("ALTER STREAM s ADD COLUMN y int; ALTER TABLE t ADD COLUMN y int")
    new = "count(DISTINCT x) {0} AS a, array_agg(id ORDER BY id) {0}, max(y) {0}"
    query = f"SELECT {new}, {KEPT} FROM s GROUP BY {grouping}"
    refused(db, query.format(""))
    replace(db, query.format(""), PARTIAL)
    holds(db, query.format("FILTER (WHERE id > 25)"))
    feed(db, 45, 60, 4)
    holds(db, query.format("FILTER (WHERE id > 25)"))


@pytest.mark.parametrize("query", [
    "SELECT sum(e.x) + 1 AS a, k, count(*) FROM s e GROUP BY x > 4, k HAVING count(*) < 7",
    "SELECT k, sum(x) FROM s GROUP BY k, x > 4 HAVING k <> 1",
    "SELECT k, sum(x) FROM s GROUP BY k, x > 4 ORDER BY 2 DESC, 1 LIMIT 2",
    "SELECT max(sum) FROM (SELECT sum(x) FROM s GROUP BY k, x > 4) sums",
])
def test_nothing_is_missing_if_all_aggregates_stay(db: Database, query: str) -> None:
    first = "SELECT k, count(*), sum(x) FROM s GROUP BY k, x > 4 HAVING count(*) > 6"
    with_history(db, first)
    replace(db, query)
    holds(db, query)
    feed(db, 45, 60, 4)
    holds(db, query)


def test_inherited_states_can_be_combined(db: Database) -> None:
    with_history(db, "SELECT k, avg(x), count(DISTINCT w) FROM s GROUP BY k")
    replace(db, "SELECT count(DISTINCT w), avg(x) FROM s GROUP BY k")
    assert db.rows("SELECT weir.combine(avg), weir.combine(count) FROM v") == db.rows(
        "SELECT avg(x), count(DISTINCT w) FROM t")


def test_a_join_of_streams_keeps_its_rows(db: Database) -> None:
    query = ("SELECT a.k, sum(b.x) + {} AS total"
             " FROM s a JOIN (SELECT * FROM s) b USING (k) GROUP BY 1")
    with_history(db, query.format(0))
    replace(db, query.format(1))
    feed(db, 45, 50, 4)
    holds(db, query.format(1))


def test_groups_that_having_kept_from_the_old_query_are_missing(db: Database) -> None:
    query = "SELECT k, count(*) FROM s GROUP BY k"
    with_history(db, f"{query} HAVING k > 1")
    refused(db, query)
    replace(db, query, PARTIAL)
    holds(db, "SELECT k, count(*) FROM s WHERE k > 1 OR id > 25 GROUP BY k")


@pytest.mark.parametrize("window", ["tumble(s, '30 s')", "hop(s, '10 s', '30 s')"])
def test_open_windows_keep_their_state(db: Database, window: str) -> None:
    final = "emit = 'final'"
    old = f"SELECT window_end, k, sum(x), max(id) FROM {window} GROUP BY 1, 2"
    db.execute(f"CREATE CONTINUOUS VIEW twin WITH ({final}) AS {old}")
    replace(db, old, final)
    feed(db, 1, 35)
    db.execute("TRUNCATE s")
    feed(db, 36, 44)
    db.execute("ALTER STREAM s ADD COLUMN y int")
    replace(db, old.replace(" FROM", ", count(DISTINCT id) AS n FROM"), f"{final}, {PARTIAL}")
    for first, last in ((45, 45), (46, 95)):
        feed(db, first, last)
        assert db.rows("SELECT window_end, k, sum, max FROM v ORDER BY 1, 2") == db.rows(
            "TABLE twin ORDER BY 1, 2")
    assert db.value("SELECT sum(n) FROM v WHERE window_end = to_timestamp(60)") == 24


@pytest.mark.parametrize("source, key, options", [
    ("sliding(s, '30 s')", "k", ""),
    ("sliding(s, '30 s', slide => '5 s')", "k", ""),
    ("last_rows(s, 9, partition_by => k)", "k", ""),
    ("session(s, '5 s', partition_by => k)", "k, window_start, window_end", ""),
    ("session(s, '5 s', partition_by => k)", "k, window_start, window_end", "emit = 'final'"),
    ("(SELECT k, id / 10, sum(x) AS x FROM s GROUP BY 1, 2) tens", "k", ""),
])
def test_the_state_below_the_aggregates_is_kept_too(db, source, key, options) -> None:
    query = f"SELECT {key}, sum(x) + {{}} AS a, max(x + 1) FROM {source} GROUP BY {key}"
    db.execute(f"CREATE CONTINUOUS VIEW twin {f'WITH ({options})' if options else ''}"
               f" AS {query.format(2)}")
    with_history(db, query.format(1), options)
    replace(db, query.format(2), options)
    holds(db, "TABLE twin")
    feed(db, 45, 52)
    feed(db, 65, 70)
    holds(db, "TABLE twin")


def test_state_that_cannot_be_kept_goes_only_on_request(db: Database) -> None:
    with_history(db, "SELECT sum(x) FROM sliding(s, '30 s')", "start = 'earliest'")
    query = "SELECT sum(x), sum(id) AS ids FROM sliding(s, '30 s')"
    refused(db, query, PARTIAL)
    replace(db, query, f"{PARTIAL}, start = 'earliest'")
    feed(db, 45, 50)
    holds(db, "SELECT sum(x), sum(id) FROM s WHERE id > 25")


@pytest.mark.parametrize("query, options, enough, expected", [
    ("SELECT sum(id) FROM sliding(s, '{} s')", "", 19, "SELECT sum(id) FROM s WHERE id > 25"),
    ("SELECT sum(id) FROM last_rows(s, {})", "", 19, "SELECT sum(id) FROM s WHERE id > 25"),
    ("SELECT ts FROM s", "ttl = '{} s', ttl_column = 'ts'", 18, "SELECT ts FROM s WHERE id > 25"),
    ("SELECT window_end, count(*) FROM tumble(s, '10 s') GROUP BY 1",
     "ttl = '{} s', ttl_column = 'window_end'", 13,
     "VALUES (to_timestamp(40), 10), (to_timestamp(50), 5)"),
])
def test_a_window_may_need_only_what_is_retained(db, query, options, enough, expected) -> None:
    with_history(db, "SELECT count(*) FROM s")
    refused(db, query.format(enough + 1), options.format(enough + 1))
    replace(db, query.format(enough), options.format(enough))
    holds(db, expected)
    refused(db, "SELECT count(*) FROM s")


def test_a_ttl_forgets_nothing_of_a_group_that_lives_on(db: Database) -> None:
    with_history(db, "SELECT count(*) FROM s")
    ttl = "ttl = '10 s', ttl_column = 'max'"
    refused(db, "SELECT max(ts), count(*) FROM s GROUP BY k", ttl)
    refused(db, "SELECT max(ts), count(*) FROM tumble(s, '40 s') GROUP BY window_end",
            f"{ttl}, emit = 'final'")


def test_inherited_groups_expire(db: Database) -> None:
    query = "SELECT k, max(ts), count(*) + {} AS n FROM s GROUP BY k"
    with_history(db, query.format(0), "ttl = '1 min', ttl_column = 'max'")
    refused(db, query.format(1), "ttl = '2 min', ttl_column = 'max'")
    replace(db, query.format(1), "ttl = '30 s', ttl_column = 'max'")
    holds(db, query.format(1))
    feed(db, 45, 60)
    holds(db, f"{query.format(1)} HAVING k < 3")


def test_repeated_calls_inherit_a_tree_each(db: Database) -> None:
    db.execute("CREATE FUNCTION f(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN $1; END'")
    query = "SELECT sum(f(id)::float8), sum(f(id)::float8) + {} AS b FROM {}"
    with_history(db, query.format(0, "sliding(s, '1000 s')"))
    feed(db, 45, 900)
    replace(db, query.format(1, "sliding(s, '1000 s')"))
    feed(db, 901, 1500)
    holds(db, query.format(1, "t WHERE id > 500"))


def test_a_window_on_arrival_time_forgets_by_the_wall_clock(db: Database) -> None:
    db.execute("CREATE STREAM a (n int) WITH (retention = '0');"
               " CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM a; INSERT INTO a VALUES (1)")
    wait_until(lambda: db.sync() or db.value("SELECT count(*) = 0 FROM a"), "the event is gone")
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        replace(db, "SELECT count(*) FROM sliding(a, '1 hour')")
    replace(db, "SELECT count(*) FROM sliding(a, '1 us')")
    assert db.value("TABLE v") == 0


def letters(db: Database) -> list[int]:
    return [n for (n,) in db.rows("SELECT (event ->> 'id')::int FROM weir.dead_letters ORDER BY 1")]


def test_a_retry_counts_each_event_once_beside_inherited_state(db: Database) -> None:
    with_history(db, "SELECT count(*), sum(1 / (id - 5) / (id - 30)) FROM s")
    replace(db, "SELECT count(*), sum(id + 0 / (id - 31)) FROM s", PARTIAL)
    assert letters(db) == [5, 30, 31]
    db.execute("SELECT weir.retry('v')")
    db.sync()
    assert db.rows("TABLE v") == [(44, sum(range(26, 45)) - 31 + 5)]


def test_a_letter_whose_event_is_gone_stays(db: Database) -> None:
    with_history(db, "SELECT id, 1 / (id - 5) / (id - 30) AS a FROM s")
    replace(db, "SELECT id, 1 / (id - 31) AS a FROM s", PARTIAL)
    assert letters(db) == [5, 31]
    db.execute("SELECT weir.retry('v')")
    db.sync()
    holds(db, "SELECT id, 1 / (id - 31) FROM s WHERE id = 5 OR id > 25 AND id <> 31")


def test_many_groups_are_inherited(db: Database) -> None:
    query = "SELECT k, count(DISTINCT x) {} FROM s GROUP BY k"
    replace(db, query.format(""))
    feed(db, 1, 9000, 4500)
    db.execute("TRUNCATE s")
    replace(db, query.format("+ 1"))
    feed(db, 9001, 14000, 4500)
    holds(db, query.format("+ 1"))

"""Tables and volatile functions above rows that can leave: a row takes back what it added."""

from collections.abc import Callable

import psycopg
import pytest

from changing_rows import ChangingRows
from harness.cluster import Cluster
from harness.database import Database
from test_aggregates import restart_workers

TABLES = """
    CREATE TABLE tags (g int, tag text, feeling mood);
    INSERT INTO tags VALUES (0, 'x', 'sad'), (0, 'y', NULL), (1, 'x', 'glad'), (3, NULL, 'fine');
    CREATE FUNCTION tag_of(int) RETURNS text STABLE LANGUAGE plpgsql
      AS 'BEGIN RETURN (SELECT max(tag) FROM public.tags WHERE g = $1); END'"""
RECENT = "WHERE ts >= (SELECT max(ts) FROM log) - interval '40 s'"

QUERIES = [
    "SELECT id, n, tag, feeling FROM {r} r JOIN tags USING (g)",
    "SELECT tag FROM {r} r LEFT JOIN tags t ON t.g = r.g AND i > 20",
    "SELECT a.tag, b.tag AS b, count(*), max(word), sum(f) FROM {r} r JOIN tags a USING (g)"
    " LEFT JOIN tags b ON b.g = i % 4 WHERE id % 3 > 0 GROUP BY 1, 2",
    "SELECT id FROM {r} r WHERE g IN (SELECT g FROM tags)",
    "SELECT g, min(i) FROM {r} r WHERE NOT EXISTS (SELECT FROM tags WHERE g = r.g) GROUP BY g",
    "SELECT id, (SELECT count(*) FROM tags WHERE g <= r.g), m::text, tag_of(g) FROM {r} r",
    "SELECT tag_of(g), max(m::text) FILTER (WHERE tag_of(i) IS NULL) FROM {r} r GROUP BY 1",
    "SELECT tag, c FROM (SELECT g, count(*) AS c FROM {r} r GROUP BY g) x JOIN tags USING (g)",
    "SELECT tag_of(g) FROM {r} r UNION ALL SELECT word FROM {r} r WHERE i = 3",
    "SELECT id, to_jsonb(x) FROM {r} r JOIN (SELECT g, tag FROM tags) x USING (g)",
    "SELECT tag, x FROM (SELECT g, i % 3 AS x FROM {r} r EXCEPT ALL SELECT 0, 1) e"
    " JOIN tags USING (g)",
    "SELECT i, x.* FROM {r} r, LATERAL (SELECT tag FROM tags WHERE g >= r.g ORDER BY 1 LIMIT 2) x",
]


@pytest.mark.parametrize("source", ["groups", "union", "join"])
def test_as_plain_sql(db: Database, source: str) -> None:
    check = ChangingRows(db, source)
    db.execute(TABLES)
    for query in QUERIES:
        check.add(query)
    check.follow()
    restart_workers(db)
    check.follow((3, 200))
    assert check.errors() == []


def create_visits(db: Database) -> None:
    """`visits` is the last two events of each of two streams."""
    db.execute("""
        CREATE TABLE cities (city int, region text); INSERT INTO cities VALUES (1, 'east');
        CREATE STREAM a (city int); CREATE STREAM b (city int);
        CREATE CONTINUOUS VIEW v AS
          WITH visits AS (SELECT * FROM last_rows(a, 2) UNION ALL SELECT * FROM last_rows(b, 2))
          SELECT region, count(*) FROM visits JOIN cities USING (city) GROUP BY region""")


def visit(db: Database, city: int) -> list[tuple]:
    db.execute("INSERT INTO a VALUES (%s)", [city])
    db.sync()
    return db.rows("TABLE v ORDER BY 1")


def test_the_oldest_of_equal_rows_leaves_first(db: Database) -> None:
    create_visits(db)
    assert visit(db, 1) == [("east", 1)]
    db.execute("DELETE FROM cities")
    assert visit(db, 1) == [("east", 1)]
    db.execute("INSERT INTO cities VALUES (1, 'west'), (1, 'north')")
    assert visit(db, 1) == [("north", 1), ("west", 1)]
    db.execute("TRUNCATE cities")
    assert visit(db, 2) == [("north", 1), ("west", 1)]
    assert visit(db, 2) == []
    db.execute("INSERT INTO cities VALUES (1, 'east'); TRUNCATE v")
    assert db.rows('TABLE weir_data."v$state0"') == []
    assert visit(db, 1) == [("east", 1)]


def test_a_crash_and_a_dump(own_db: Database, make_cluster: Callable[..., Cluster]) -> None:
    check = ChangingRows(own_db)
    own_db.execute(TABLES)
    for query in [*QUERIES[:3], "SELECT m, ARRAY[m] AS ms, f * 'inf' AS f FROM {r} r",
                  "SELECT max(f * 'inf') FROM {r} r"]:
        check.add(query)
    check.follow((300,))
    own_db.disconnect()
    own_db.cluster.restart("immediate")
    check.follow((20,))
    check.db = Database.create(make_cluster(), "test", extension=False)
    check.db.psql(own_db.cluster.run("pg_dump", database="test"))
    check.follow((1, 300))
    check.db.disconnect()


@pytest.mark.parametrize("source", ["groups", "union"])
def test_a_volatile_value_is_taken_once(db: Database, source: str) -> None:
    check = ChangingRows(db, source)
    drawn = "(SELECT id, (random() * 1000)::int AS x FROM {r} r) d"
    check.add(f"SELECT count(*), sum(x) - sum(x + 1) AS zero, max(x) + min(-x) AS too FROM {drawn}",
              "SELECT count(*), -count(*), 0 FROM {r} r")
    view = check.add(f"SELECT id, x FROM {drawn}")
    del check.models[view]
    check.follow()
    assert db.rows(f"SELECT id FROM {view} ORDER BY 1") == db.rows(
        f"SELECT id FROM ({check.source[1]}) r ORDER BY 1")


def test_functions_that_follow_the_settings_are_not_remembered(db: Database) -> None:
    check = ChangingRows(db)
    cheap = check.add("SELECT to_char(ts, 'SS'), date_trunc('minute', ts), ts::text,"
                      " id || word AS w, to_jsonb(n) FROM {r} r")
    others = [check.add(f"SELECT {value} FROM {{r}} r")
              for value in ["to_json(m)::text", "concat(m)", "ts::text::timestamptz",
                            "current_setting('TimeZone') || id", "(id - id)::regclass::text"]]
    check.follow((200, 30))
    remembers = "SELECT count(*) FROM weir.explain(%s) e WHERE e::text LIKE '%%remember%%'"
    assert [db.value(remembers, [view]) for view in [cheap, *others]] == [0, 1, 1, 1, 1, 1]


def test_a_label_that_rows_are_found_by_cannot_be_renamed(db: Database) -> None:
    db.execute("""
        CREATE TYPE mood AS ENUM ('sad'); CREATE STREAM s (m mood);
        CREATE CONTINUOUS VIEW v AS
          SELECT m, count(*) FROM s GROUP BY m UNION ALL SELECT m, 0 FROM s GROUP BY m""")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="stored values"):
        db.execute("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")


@pytest.mark.parametrize("value", ["10 / (c - 2)", "(SELECT 10 / (c - d) FROM divisors)",
                                   "10 / (c - (SELECT d FROM divisors))"])
@pytest.mark.parametrize("counts", ["", "UNION ALL SELECT k, 0 FROM s WHERE k < 0 GROUP BY k"])
def test_a_row_that_fails_is_left_out_until_it_changes(db: Database, value: str,
                                                       counts: str) -> None:
    rows = f"(SELECT k, count(*) AS c FROM s GROUP BY k {counts}) r"
    db.execute(f"""
        CREATE TABLE divisors AS SELECT 2 AS d; CREATE STREAM s (k int);
        CREATE CONTINUOUS VIEW total AS SELECT count(*), sum({value}), min({value}) FROM {rows};
        CREATE CONTINUOUS VIEW each AS SELECT k, {value} AS x FROM {rows}, divisors""")
    for keys, shown in [([1, 2], [(1, -10), (2, -10)]), ([1], [(2, -10)]),
                        ([1, 3], [(1, 10), (2, -10), (3, -10)])]:
        db.execute("INSERT INTO s SELECT unnest(%s::int[])", [keys])
        db.sync()
        values = [x for _, x in shown]
        assert db.rows("TABLE each ORDER BY k") == shown
        assert db.rows("TABLE total") == [(len(values), sum(values), min(values))]
    assert db.rows("SELECT query::text, message FROM weir.dead_letters ORDER BY 1") == [
        ("each", "division by zero"), ("total", "division by zero")]


def test_many_equal_rows_and_a_huge_answer(make_cluster: Callable[..., Cluster]) -> None:
    db = Database.create(make_cluster({"weir.state_memory": "1MB"}), "test")
    db.execute("""
        CREATE TABLE many AS SELECT 1 AS city, md5(i::text) AS name FROM generate_series(1, 60000) i
          UNION ALL SELECT 2, 'one';
        CREATE STREAM s (city int);
        CREATE CONTINUOUS VIEW v AS
          WITH visits AS (SELECT * FROM last_rows(s, 50000) UNION ALL SELECT * FROM last_rows(s, 1))
          SELECT city, name FROM visits JOIN many USING (city)""")
    for city, count, expected in [(1, 1, [(1, 120000)]), (2, 49999, [(1, 60000), (2, 50000)]),
                                  (3, 20000, [(2, 30000)]), (3, 30000, [])]:
        db.execute("INSERT INTO s SELECT %s FROM generate_series(1, %s)", [city, count])
        db.sync()
        assert db.rows("SELECT city, count(*) FROM v GROUP BY 1 ORDER BY 1") == expected
    db.disconnect()


@pytest.mark.parametrize("source", ["groups", "union"])
def test_windows_and_a_ttl(db: Database, source: str) -> None:
    check = ChangingRows(db, source)
    db.execute(TABLES)
    for window in ["tumble({}, '7 s')", "hop({}, '5 s', '20 s')"]:
        select = "WITH r AS {r} SELECT window_end, count(*), max(i) FROM "
        check.add(f"{select} {window.format('r, ts')} GROUP BY 1",
                  f"{select} r, weir.{window.format('r.ts')} GROUP BY 1")
    for query in ["SELECT id, ts FROM {r} r",
                  "SELECT ts::timestamp AS ts, tag FROM {r} r JOIN tags USING (g)",
                  "SELECT date_bin('3 s', ts, 'epoch') AS ts, sum(f), count(DISTINCT i) FROM {r} r"
                  " GROUP BY 1",
                  "SELECT i, max(ts) AS ts, count(*) FROM {r} r GROUP BY i"]:
        check.add(query, f"SELECT * FROM ({query}) q {RECENT}", "ttl = '40 s', ttl_column = 'ts'")
    check.follow((1, 30, 30, 7, 5000, 1, 25))
    assert check.errors() == []


def test_a_ttl_frees_the_groups_below_a_lookup(db: Database) -> None:
    check = ChangingRows(db)
    db.execute(TABLES)
    query = "SELECT * FROM (SELECT ts, g, count(*) FROM {s} GROUP BY 1, 2) x JOIN tags USING (g)"
    view = check.add(query.format(s="s"), query.format(s="log") + f" {RECENT}",
                     "ttl = '40 s', ttl_column = 'ts'")
    distinct = "SELECT * FROM (SELECT DISTINCT ts, g FROM {s}) x JOIN tags USING (g)"
    check.add(distinct.format(s="s"), distinct.format(s="log") + f" {RECENT}",
              "ttl = '40 s', ttl_column = 'ts'")
    check.follow((30, 30, 500, 9))
    assert db.value(f'SELECT count(*) FROM weir_data."{view}$groups0"') == 41
    assert db.value(f'SELECT count(*) FROM weir_data."{view}$state0"') == 41


@pytest.mark.parametrize("fan_out, value", [
    ("generate_series(1, 3000) x", "x"),
    ("weir.hop(r.ts, '1 s', '3000 s') w", "extract(epoch FROM window_start)::int + 2999"),
])
def test_a_row_of_which_only_some_outputs_fail(db: Database, fan_out: str, value: str) -> None:
    db.execute(f"""
        CREATE STREAM s (k int, ts timestamptz DEFAULT 'epoch');
        CREATE CONTINUOUS VIEW v AS
          SELECT count(DISTINCT (k, {value})), sum(0 / ({value} - 2000 - 2000 * abs(k * c - 2)))
          FROM (SELECT k, count(*) AS c, max(ts) AS ts FROM s GROUP BY k) r, {fan_out}""")
    for expected in [3000, 3000, 6000]:
        db.execute("INSERT INTO s VALUES (1), (2)")
        db.sync()
        assert db.rows("TABLE v") == [(expected, 0)]
    assert db.rows("SELECT event -> 'k', event -> 'count' FROM weir.dead_letters"
                   " ORDER BY recorded_at") == [(2, 1), (1, 2)]


def test_above_a_continuous_view(db: Database) -> None:
    check = ChangingRows(db, "groups")
    db.execute(f"{TABLES}; CREATE CONTINUOUS VIEW below AS {check.source[0]}")
    check.source = "TABLE below", check.source[1]
    check.follow((40,))
    for query in [*QUERIES, "SELECT g, generate_series(1, g) FROM {r} r"]:
        check.add(query)
    check.add("SELECT window_end, max(i) FROM hop(below, ts, '5 s', '20 s') GROUP BY 1",
              "SELECT window_end, max(i) FROM {r} r, weir.hop(ts, '5 s', '20 s') GROUP BY 1")
    check.follow((1, 100, 7))
    assert check.errors() == []
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="reads only continuous views"):
        check.add("TABLE below", options="ttl = '1 hour', ttl_column = 'ts'")

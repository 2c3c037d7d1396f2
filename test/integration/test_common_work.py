"""What several queries would compute alike is computed once, and nothing else is shared."""

import pytest

from harness.database import Database

EVENTS = 3000


def start(db: Database, *views: str) -> None:
    """counted() says that it is immutable, and counts its calls."""
    db.execute("""
        CREATE SEQUENCE calls; GRANT ALL ON calls TO PUBLIC;
        CREATE FUNCTION counted(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE
          AS $$BEGIN PERFORM nextval('public.calls'); RETURN 100 / n * 0 + n; END$$;
        CREATE STREAM s (a int, b int, ts timestamptz); CREATE TABLE copy (LIKE s);
        CREATE TABLE t AS SELECT n, n % 7 AS label FROM generate_series(1, 50) n; ANALYZE t""")
    for i, view in enumerate(views):
        db.execute(f"CREATE CONTINUOUS VIEW v{i} AS {view.format('s')}")


def write(db: Database) -> int:
    """Returns how many calls that has caused."""
    before = db.value("SELECT nextval('calls')")
    rows = ("SELECT 1 + n % 50, 1 + n % 13, to_timestamp(n * 60)"
            f" FROM generate_series(1, {EVENTS}) n")
    db.execute(f"INSERT INTO s {rows}; INSERT INTO copy {rows}")
    db.sync()
    return int(db.value("SELECT nextval('calls')") - before - 1)


def check(db: Database, *views: str) -> None:
    for i, view in enumerate(views):
        assert sorted(db.rows(f"TABLE v{i}")) == sorted(db.rows(view.format("copy"))), view


def calls_alone(db: Database, view: str) -> int:
    other = Database.create(db.cluster, f"{db.name}_alone")
    start(other, view)
    calls = write(other)
    other.drop()
    return calls


@pytest.mark.parametrize("views", [
    ["SELECT count(*) FROM {} WHERE counted(a) > 9",
     "SELECT b, max(ts) FROM {}   WHERE counted(a) > 9 GROUP BY b"],
    ["SELECT counted(a) AS k, count(*) FROM {} GROUP BY 1",
     "SELECT max(b), sum(counted(a)) FROM {}"],
    [f"SELECT {total} FROM {{}} JOIN (SELECT n, counted(label + 1) AS x FROM t) t ON n = a"
     for total in ("max(x)", "sum(x * b)")],
    [f"SELECT counted(1 + extract(hour FROM window_start)::int), {total} FROM {{}} s,"
     " LATERAL weir.tumble(ts, '1 hour') GROUP BY 1" for total in ("sum(a)", "max(b)")],
], ids=["filter", "value", "join", "window"])
def test_two_queries_cost_the_calls_of_one(db: Database, views: list[str]) -> None:
    start(db, *views)
    assert 0 < write(db) == calls_alone(db, views[0])
    check(db, *views)


def test_the_same_text_over_other_columns_rows_or_settings_is_not_shared(db: Database) -> None:
    views = ["SELECT sum(counted(a)) FROM {}", "SELECT sum(counted(b)) FROM {}",
             "SELECT sum(counted(a)) FROM {} WHERE b % 2 = 0",
             "SELECT sum(counted(a)) FROM {} WHERE b % 2 = 1",
             "SELECT sum(a - b) FROM {}", "SELECT sum(b - a) FROM {}"]
    start(db, *views)
    for name, zone in [("utc", "UTC"), ("tokyo", "Asia/Tokyo")]:
        db.execute(f"SET TimeZone = '{zone}';"
                   f"CREATE CONTINUOUS VIEW {name} AS SELECT min(ts::text) FROM s")
    write(db)
    check(db, *views)
    assert db.rows("TABLE utc UNION ALL TABLE tokyo") == [("1970-01-01 00:01:00+00",),
                                                          ("1970-01-01 09:01:00+09",)]


def test_each_query_has_its_own_dead_letter(db: Database) -> None:
    start(db, "SELECT sum(counted(a)) FROM {}", "SELECT max(counted(a)) FROM {}")
    db.execute("INSERT INTO s (a) VALUES (1), (0), (2)")
    db.sync()
    assert db.rows("TABLE v0 UNION ALL TABLE v1") == [(3,), (2,)]
    assert db.rows("SELECT query::text FROM weir.dead_letters ORDER BY 1") == [("v0",), ("v1",)]


@pytest.mark.parametrize("change", ["UPDATE t SET label = 1", "TRUNCATE t"])
def test_a_table_that_another_query_holds_is_not_taken_stale(db: Database, change: str) -> None:
    view = "SELECT sum(label) FROM {} JOIN t ON n = a"
    start(db, view)
    write(db)
    db.execute(f"ALTER CONTINUOUS VIEW v0 PAUSE; {change}")
    db.execute(f"CREATE CONTINUOUS VIEW later AS {view.format('s')}")
    db.sync()
    assert db.rows("TABLE later") == db.rows(view.format("copy"))


def test_a_table_is_not_shared_past_row_security(db: Database) -> None:
    role = f"{db.name}_limited"
    start(db, "SELECT count(label) FROM {} JOIN t ON n = a")
    db.execute(f"""
        CREATE ROLE {role}; GRANT SELECT ON s, t TO {role};
        ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (n <= 5);
        CREATE CONTINUOUS VIEW owned AS SELECT count(label) FROM s JOIN t ON n = a;
        CREATE VIEW as_role AS TABLE t; ALTER VIEW as_role OWNER TO {role};
        CREATE CONTINUOUS VIEW through AS SELECT count(label) FROM s JOIN as_role ON n = a;
        ALTER VIEW owned OWNER TO {role}""")
    write(db)
    assert db.rows("TABLE v0 UNION ALL TABLE owned UNION ALL TABLE through") == [
        (EVENTS,), (EVENTS // 10,), (EVENTS // 10,)]


def test_the_same_values_with_other_nulls_are_not_shared(db: Database) -> None:
    views = [f"SELECT {total} FROM {{}} JOIN t ON n = {key}"
             for total in ("count(*)", "sum(label)") for key in ("a", "nullif(a, 3)")]
    start(db, *views)
    for _ in range(3):
        write(db)
    check(db, *views)

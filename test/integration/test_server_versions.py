"""What differs between major versions: the form of analyzed queries, and newer SQL."""

import psycopg
import pytest

from harness.database import Database
from two_streams import TwoStreams


def needs(db: Database, version: int) -> None:
    if db.session.info.server_version < version * 10000:
        pytest.skip(f"needs PostgreSQL {version}")


def follow(db: Database, *queries: str, source: str = "streams") -> None:
    streams = TwoStreams(db, source)
    db.execute("CREATE TABLE sizes (k int PRIMARY KEY, size int NOT NULL);"
               " INSERT INTO sizes VALUES (1, 10), (2, 10), (6, 30)")
    streams.add(*queries)
    streams.follow()


def test_outer_joins_that_the_server_runs(db: Database) -> None:
    """From 17 it drops a null test of a NOT NULL column, unless told that a join pads that."""
    follow(
        db,
        "SELECT id, name FROM {a} a JOIN (names LEFT JOIN sizes USING (k)) USING (k)"
        " WHERE size IS NULL",
        "SELECT id, name, size IS NULL AS lacks, coalesce(size, 0) AS size"
        " FROM {a} a LEFT JOIN (names FULL JOIN sizes USING (k)) USING (k)",
        "SELECT id, j::text FROM {a} a JOIN (sizes RIGHT JOIN names USING (k)) j USING (k)",
        "SELECT id, j::text FROM {a} a"
        " LEFT JOIN (SELECT * FROM sizes RIGHT JOIN names USING (k)) j USING (k)",
        "SELECT id, (SELECT count(*) FROM names n LEFT JOIN sizes z USING (k)"
        "            WHERE z.size IS NULL AND n.k < s.size / 3)"
        " FROM {a} a LEFT JOIN sizes s USING (k)",
        "SELECT id, l.* FROM {a} a LEFT JOIN (names n LEFT JOIN sizes z USING (k)"
        " CROSS JOIN LATERAL (SELECT z.size IS NULL AS lacks, 1 AS one) l) ON n.k = a.k",
        "SELECT a.id, b.id AS other, size FROM {a} a LEFT JOIN {b} b ON b.x = a.x"
        " LEFT JOIN sizes s ON s.k = b.k",
        "SELECT a.id FROM {a} a LEFT JOIN sizes s USING (k)"
        " WHERE EXISTS (SELECT FROM {b} b LEFT JOIN names n USING (k)"
        "               WHERE b.x > coalesce(s.size, 11) AND n.name IS NULL)")


@pytest.mark.parametrize("query", [
    "SELECT j::text FROM s LEFT JOIN (t JOIN t u USING (k)) j USING (k)",
    "SELECT (SELECT j::text) FROM (s JOIN t USING (k)) j FULL JOIN t USING (k)",
    "SELECT (SELECT j::text FROM (t JOIN t u USING (k)) j RIGHT JOIN s i USING (k)"
    " WHERE i.k = s.k LIMIT 1) FROM s",
])
def test_the_whole_row_of_a_padded_join_is_refused(db: Database, query: str) -> None:
    db.execute("CREATE STREAM s (k int); CREATE TABLE t (k int)")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="whole row of a join"):
        db.execute(f"CREATE CONTINUOUS VIEW v AS {query}")


def test_grouping_sets_that_the_server_runs(db: Database) -> None:
    """From 18, HAVING goes below the grouping unless it names the keys in a form of their own."""
    follow(
        db,
        "SELECT id, t.* FROM {a} a JOIN (SELECT size, count(*) FROM sizes GROUP BY ROLLUP (size)"
        " HAVING size IS NULL OR size > 10) t ON t.count = a.k",
        "SELECT id, t.* FROM {a} a, LATERAL (SELECT size + a.k AS moved, grouping(size + a.k)"
        " FROM sizes GROUP BY CUBE (size + a.k) HAVING size + a.k IS NULL OR a.k = 1) t",
        "SELECT id, (SELECT max((SELECT size)) FROM sizes WHERE k > a.k"
        " GROUP BY GROUPING SETS ((size), ()) HAVING (SELECT size) IS NULL) FROM {a} a")


@pytest.mark.parametrize("source", ["streams", "windows"])
def test_grouping_keys(db: Database, source: str) -> None:
    follow(
        db,
        "SELECT k + 1 AS k, (SELECT name FROM names WHERE k = 1) || (k + 1) AS label, count(*)"
        " FROM {a} a GROUP BY k + 1 HAVING k + 1 > 2",
        "SELECT (SELECT name FROM names n WHERE n.k = a.k), count(*) FROM {a} a GROUP BY 1",
        "SELECT k, (SELECT count(*) + a.k FROM {b} b WHERE b.k = a.k GROUP BY b.k) AS total"
        " FROM {a} a GROUP BY k",
        "SELECT k, word, grouping(k, word), sum(x) FROM {a} a GROUP BY ROLLUP (k, word)"
        " HAVING word IS NULL",
        source=source)


def test_sql_of_version_16(db: Database) -> None:
    needs(db, 16)
    follow(
        db,
        "SELECT k, any_value(k * 2), json_arrayagg(x ORDER BY id NULL ON NULL RETURNING text),"
        " json_objectagg(id: word RETURNING jsonb) FROM {a} GROUP BY k",
        "SELECT json_object('id': id, 'w': word ABSENT ON NULL RETURNING text), word IS JSON AS is,"
        " json_array(x, n, json_object('k': k) RETURNING jsonb) FROM (SELECT * FROM {a})",
        "SELECT k, string_agg(word, ',' ORDER BY id), array_agg(x ORDER BY id) FROM {a} GROUP BY k")


def test_sql_of_version_17(db: Database) -> None:
    needs(db, 17)
    document = "jsonb_build_object('w', word, 'all', ARRAY[k, x])"
    follow(
        db,
        f"SELECT json_value({document}, '$.w' RETURNING int DEFAULT -1 ON ERROR),"
        f" json_exists({document}, '$.all[*] ? (@ > $k)' PASSING k AS k),"
        f" json_query({document}, '$.all'), json_serialize(json_scalar(n)) FROM {{a}}",
        f"SELECT place, sum(value) FROM {{a}}, json_table({document}, '$.all[*]'"
        " COLUMNS (place FOR ORDINALITY, value int PATH '$')) GROUP BY 1",
        "SELECT k, sum(i), avg(i), max(i) FROM (SELECT k, CASE x WHEN 1 THEN interval 'infinity'"
        " ELSE x * interval '1 day' END AS i FROM {a}) GROUP BY k")


def test_sql_of_version_18(db: Database) -> None:
    needs(db, 18)
    db.execute("CREATE TYPE pair AS (x int, word text)")
    follow(db, "SELECT k, min(word::bytea), max((x, word)::pair)::text"
               " FROM {a} a GROUP BY k", source="windows")


@pytest.mark.parametrize("statement", [
    "CREATE STREAM t (n int, twice int GENERATED ALWAYS AS (n * 2))",
    "ALTER STREAM s ADD twice int GENERATED ALWAYS AS (n * 2) VIRTUAL",
    "ALTER TABLE parent ADD twice int GENERATED ALWAYS AS (n * 2)",
])
def test_a_stream_has_no_virtual_column(db: Database, statement: str) -> None:
    needs(db, 18)
    db.execute("CREATE STREAM s (n int); CREATE STREAM part (n int);"
               " CREATE TABLE parent (n int) PARTITION BY LIST (n);"
               " ALTER TABLE parent ATTACH PARTITION part DEFAULT")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="virtual generated column"):
        db.execute(statement)


def test_virtual_columns_of_tables(db: Database) -> None:
    needs(db, 18)
    db.execute("""
        CREATE STREAM s (k int, n int);
        CREATE TABLE totals (k int PRIMARY KEY, n int,
                             twice int GENERATED ALWAYS AS (n * 2) NOT NULL CHECK (twice < 100));
        CREATE TABLE copies (LIKE totals INCLUDING GENERATED INCLUDING CONSTRAINTS);
        CREATE TABLE rates (k int, twice int GENERATED ALWAYS AS (k * 2));
        INSERT INTO rates VALUES (1), (2);
        CREATE CONTINUOUS VIEW rated AS
          SELECT twice, count(*) FROM s JOIN rates USING (k) GROUP BY 1;
        CREATE CONTINUOUS VIEW changed AS SELECT k FROM changes(rates);
        CREATE CONTINUOUS TRANSFORM copy AS INSERT INTO copies SELECT * FROM s;
        CREATE CONTINUOUS TRANSFORM add AS INSERT INTO totals SELECT * FROM s
          ON CONFLICT (k) DO UPDATE SET n = totals.twice + excluded.twice""")
    db.execute("INSERT INTO s VALUES (1, 1), (1, 2), (1, 3), (1, 60), (2, NULL), (2, 4);"
               " INSERT INTO rates VALUES (3)")
    db.sync()
    assert db.rows("TABLE rated ORDER BY 1") == [(2, 4), (4, 2)]
    assert (3,) in db.rows("TABLE changed")
    assert db.rows("TABLE totals ORDER BY 1") == [(1, 18, 36), (2, 4, 8)]
    assert db.value("SELECT array_agg(twice ORDER BY twice) FROM copies") == [2, 4, 6, 8]
    assert db.value("SELECT count(*) FROM weir.dead_letters") == 4
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="changes are not recorded"):
        db.execute("CREATE CONTINUOUS VIEW v AS SELECT twice FROM changes(rates)")


def test_constraints_that_do_not_hold_yet(db: Database) -> None:
    needs(db, 18)
    db.execute("CREATE STREAM s (n int); INSERT INTO s VALUES (NULL), (-1)")
    db.execute("ALTER STREAM s ADD CONSTRAINT known NOT NULL n NOT VALID,"
               " ADD CHECK (n > 0) NOT ENFORCED")
    db.execute("INSERT INTO s VALUES (-2)")
    for statement in ("INSERT INTO s VALUES (NULL)", "ALTER STREAM s VALIDATE CONSTRAINT known",
                      "ALTER STREAM s ALTER n SET NOT NULL"):
        with pytest.raises(psycopg.errors.NotNullViolation):
            db.execute(statement)
    assert db.rows("SELECT count(*) FROM s WHERE n IS NULL") == [(1,)]


def test_returning_old_and_new(db: Database) -> None:
    needs(db, 18)
    db.execute("CREATE STREAM s (n int)")
    assert db.rows("INSERT INTO s VALUES (1) RETURNING old.n, new.n") == [(None, 1)]


def test_maintain_is_not_ownership(db: Database) -> None:
    needs(db, 17)
    db.execute(f"CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM s;"
               f" CREATE ROLE {db.name} IN ROLE pg_maintain; SET ROLE {db.name}")
    for statement in ("REFRESH MATERIALIZED VIEW weir_data._ready WITH NO DATA", "TRUNCATE v",
                      "CREATE INDEX ON v (sum)", "ALTER CONTINUOUS VIEW v PAUSE"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute(statement)
    db.execute(f"RESET ROLE; DROP ROLE {db.name}")

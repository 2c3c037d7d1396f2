"""A view keeps the meaning that it had at CREATE, whatever changes around it."""

import psycopg
import pytest


@pytest.fixture(autouse=True)
def stream(db):
    db.execute("CREATE STREAM s (k int, n int)")


def feed(db, values):
    db.execute(f"INSERT INTO s VALUES {values}")
    db.sync()


def test_truncate_ignores_a_stream_that_an_unused_cte_names(db):
    db.execute("""
        CREATE STREAM words (w text);
        CREATE CONTINUOUS VIEW v AS
          WITH unused AS (TABLE s) SELECT w, count(*) FROM words GROUP BY w;
        TRUNCATE v; INSERT INTO words VALUES ('a')""")
    feed(db, "(1, 1)")
    assert db.rows("TABLE v") == [("a", 1)]


@pytest.mark.parametrize("before, after", [("VOLATILE", "IMMUTABLE"), ("IMMUTABLE", "VOLATILE")])
def test_a_change_of_volatility_leaves_the_state_readable(db, before, after):
    db.execute(f"""
        CREATE FUNCTION f(int) RETURNS int {before} LANGUAGE plpgsql AS 'BEGIN RETURN 10 * $1; END';
        CREATE CONTINUOUS VIEW v AS
          SELECT k, sum(n) AS plain, sum(f(n)), 2 * sum(f(n)) AS twice FROM s GROUP BY k""")
    feed(db, "(1, 1)")
    db.execute(f"ALTER FUNCTION f {after}")
    feed(db, "(1, 2)")
    assert db.rows("TABLE v") == [(1, 3, 30, 60)]


def test_altering_a_joined_table_runs_none_of_the_views_functions(db):
    db.execute("""
        CREATE TABLE t (k int);
        CREATE FUNCTION f() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
        CREATE CONTINUOUS VIEW v AS SELECT sum(n * f()) FROM s JOIN t USING (k);
        CREATE OR REPLACE FUNCTION f() RETURNS int IMMUTABLE LANGUAGE plpgsql
          AS $$BEGIN RAISE 'called'; END$$;
        ALTER TABLE t ADD COLUMN z int""")
    assert db.rows("SELECT count(z) FROM t") == [(0,)]


def test_nulls_in_a_domain_that_refuses_them_survive_a_dump(db):
    db.execute("""
        CREATE DOMAIN code AS varchar(5) NOT NULL;
        CREATE CONTINUOUS VIEW v AS SELECT k::code, count(*) FROM s GROUP BY ROLLUP (k::code)""")
    feed(db, "(1, 1)")
    # What a restore does with the rows, and with the view's text.
    db.execute("CREATE TABLE copy (LIKE weir_data.v)")
    cursor = db.connect().cursor()
    with cursor.copy("COPY weir_data.v TO STDOUT") as rows:
        text = b"".join(rows)
    with cursor.copy("COPY copy FROM STDIN") as rows:
        rows.write(text)
    [(select,)] = db.rows("SELECT pg_get_viewdef('v')")
    db.execute(f"CREATE VIEW again AS {select.replace('weir_data.v', 'copy v')}")
    assert db.rows("SELECT k, count, pg_typeof(k)::text FROM again ORDER BY 1") == [
        ("1", 1, "code"), (None, 1, "code")]


def test_custom_settings_are_fixed_at_create(db):
    db.execute("""
        CREATE EXTENSION pg_trgm;
        SELECT similarity('', '');
        SET app.tenant = 2; SET pg_trgm.similarity_threshold = 0.9;
        CREATE CONTINUOUS VIEW v AS SELECT n, 'word' % ('word' || n) AS alike FROM s
          WHERE k = current_setting('app.tenant')::int;
        RESET ALL""")
    feed(db, "(1, 1), (2, 2)")
    assert db.rows("TABLE v") == [(2, False)]
    assert db.rows("SELECT 'word' OPERATOR(public.%%) 'word2' AND %s", [True]) == [(True,)]


def test_a_view_is_dropped_together_with_the_plain_view_that_it_reads(db):
    db.execute("CREATE VIEW p AS TABLE s; CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM p")
    db.execute("DROP VIEW p, v")
    assert db.rows("SELECT to_regclass('p'), to_regclass('v')") == [(None, None)]


@pytest.mark.parametrize("select", [
    "SELECT (SELECT gen_random_uuid()) AS id FROM s", "SELECT id FROM s, gen_random_uuid() id"])
def test_a_volatile_subquery_is_evaluated_for_each_event(db, select):
    db.execute(f"CREATE CONTINUOUS VIEW v AS {select}")
    feed(db, "(1, 1), (2, 2), (3, 3)")
    assert db.rows("SELECT count(DISTINCT id) FROM v") == [(3,)]


def test_a_materialized_cte_guards_what_reads_it(db):
    db.execute("""
        CREATE TABLE t AS SELECT 1 AS k, name FROM unnest('{7,seven}'::text[]) name;
        CREATE FUNCTION is_number(text) RETURNS bool IMMUTABLE LANGUAGE plpgsql
          AS $$BEGIN RETURN $1 ~ '^[0-9]+$'; END$$;
        CREATE CONTINUOUS VIEW v AS WITH c AS MATERIALIZED (SELECT * FROM t WHERE is_number(name))
          SELECT count(*) FROM s JOIN c USING (k) WHERE c.name::int > 5""")
    feed(db, "(1, 1)")
    assert db.rows("TABLE v") == [(1,)]


def test_an_index_that_fails_on_a_group_costs_no_event(db):
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT k, sum(n) FROM s GROUP BY k;"
               "CREATE INDEX ON v ((1 / sum))")
    for values in ["(1, 5)", "(1, -5)", "(1, 3)"]:
        feed(db, values)
    assert db.rows("TABLE v") == [(1, 3)]


def test_a_label_that_a_dead_letter_holds_cannot_be_renamed(db):
    db.execute("""
        CREATE TYPE mood AS ENUM ('calm'); ALTER STREAM s ADD COLUMN m mood;
        CREATE CONTINUOUS VIEW v AS SELECT sum(1 / n) FROM s""")
    feed(db, "(1, 0, 'calm')")
    db.execute("TRUNCATE s")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="stored values"):
        db.execute("ALTER TYPE mood RENAME VALUE 'calm' TO 'still'")

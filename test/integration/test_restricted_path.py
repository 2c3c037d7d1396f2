"""From PostgreSQL 17, REFRESH, CREATE INDEX and the other maintenance commands run with a search
path of pg_catalog alone. Nothing that pg_weir does inside them may need the user's."""

import pytest

# Each of these is out of sight there, and the domain's check fails if it is run.
OBJECTS = """
    CREATE EXTENSION citext;
    CREATE TYPE mood AS ENUM ('sad', 'fine');
    CREATE TABLE allowed AS SELECT unnest(enum_range(NULL::mood)) AS mood;
    CREATE FUNCTION is_allowed(mood) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
      AS 'BEGIN RETURN EXISTS (SELECT FROM public.allowed WHERE mood = $1::mood); END';
    CREATE DOMAIN known AS mood CHECK (is_allowed(VALUE));
    CREATE FUNCTION twice(bigint) RETURNS bigint IMMUTABLE RETURN $1 * 2;
    CREATE COLLATION bytewise FROM "C";
    CREATE AGGREGATE total(int) (sfunc = int4pl, combinefunc = int4pl, stype = int);
    CREATE STREAM s (word citext, moods known[], source regclass, n int);
    CREATE CONTINUOUS VIEW v AS
      SELECT word, count(*), avg(n), total(n), count(DISTINCT moods) AS kinds FROM s GROUP BY word
"""
EVENTS = "INSERT INTO s VALUES ('a', '{sad}', 'allowed', 1), ('A', '{fine}', 'allowed', 2)," \
         " ('b', '{sad}', 's', 6)"


@pytest.fixture
def filled(db):
    db.execute(OBJECTS)
    db.execute(EVENTS)
    db.sync()
    return db


@pytest.mark.parametrize("how", ["", "CONCURRENTLY"])
def test_a_materialized_view_of_streams_and_views(filled, how):
    db = filled
    db.execute("""
        CREATE MATERIALIZED VIEW m AS
          SELECT current_setting('search_path') AS path,
                 (SELECT count(*) FROM s WHERE word = 'a' AND source = 'allowed'::regclass) AS a,
                 (SELECT count(*) FROM s WHERE moods[1]::mood = 'sad') AS sad,
                 weir.combine(avg) AS average, weir.combine(total) AS total,
                 weir.combine(kinds) AS kinds
          FROM v;
        CREATE UNIQUE INDEX ON m (path)""")
    assert db.rows("SELECT a, sad, average, total, kinds FROM m") == [(2, 2, 3, 9, 2)]
    db.execute(EVENTS)
    db.sync()
    # A new session has nothing cached from a time when its path was whole.
    db.connect().execute(f"REFRESH MATERIALIZED VIEW {how} m")
    is_restricted = db.session.info.server_version >= 170000
    path = "pg_catalog, pg_temp" if is_restricted else db.value("SHOW search_path")
    assert db.rows("TABLE m") == [(path, 4, 4, 3, 18, 2)]


def test_indexes_and_statistics(filled):
    db = filled
    db.execute("CREATE INDEX doubled ON v (twice(count)) WHERE word <> 'c';"
               " CREATE INDEX patterns ON v (word COLLATE bytewise citext_pattern_ops)")
    tables = db.value("SELECT string_agg(oid::regclass::text, ', ') FROM pg_class"
                      " WHERE relnamespace = 'weir_data'::regnamespace AND relkind = 'r'")
    for done, command in enumerate([
            "ANALYZE s", "REINDEX SCHEMA weir_data", f"VACUUM (FULL, ANALYZE) {tables}",
            "CREATE OR REPLACE CONTINUOUS VIEW v AS SELECT word, count(*) FROM s GROUP BY word"]):
        db.connect().execute(command)
        db.execute(EVENTS)
        db.sync()
        db.execute("SET enable_seqscan = off")
        query = f"SELECT word::text FROM v WHERE twice(count) = {2 * done + 4} AND word <> 'c'"
        assert "doubled" in str(db.rows(f"EXPLAIN {query}"))
        assert db.rows(query) == [("b",)]
    assert db.value("SELECT count(*) FROM pg_indexes WHERE indexname = 'patterns'"
                    " AND indexdef LIKE '%COLLATE bytewise citext_pattern_ops%'") == 1

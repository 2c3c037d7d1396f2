"""Damaged stored bytes give an error: no crash, and no wrong answer.

Every bytea column of the internal tables takes its turn, so a new format needs only a query in
features.py that stores it. WEIR_SEEDS=1-50 gives other damage.
"""

import contextlib
import random
import re
from collections import defaultdict

import pytest
from psycopg import errors

import features
from harness.cluster import wait_until
from harness.database import Database
from harness.seeds import seeds

SEEDS = seeds("1")


def damaged(value, rng):
    place = rng.randrange(len(value))
    before, byte, after = value[:place], value[place], value[place + 1:]
    return rng.choice([before + bytes([byte ^ 1 << rng.randrange(8)]) + after] * 4 + [
        before, before + after, value + rng.randbytes(3),
        before + bytes([byte ^ 0xFF]) + rng.randbytes(len(after))])


def damage(db, table, column, rng):
    """Changes every value, and returns whether there was one."""
    stored = db.rows(f"SELECT ctid::text, {column} FROM {table} WHERE {column} <> ''")
    db.execute(f"""UPDATE {table} SET {column} = bad
                   FROM unnest(%s::tid[], %s::bytea[]) u (place, bad) WHERE ctid = place""",
               [[place for place, _ in stored], [damaged(value, rng) for _, value in stored]])
    return bool(stored)


def stored_columns(db):
    """The tables and columns that have bytes, by the query or the stream that they belong to."""
    found = defaultdict(list)
    for owner, table, column in db.rows("""
            SELECT objid::regclass::text, attrelid::regclass::text, attname
            FROM pg_depend JOIN pg_attribute ON attrelid = refobjid
              JOIN pg_class c ON c.oid = attrelid
            WHERE classid = 'pg_class'::regclass AND relnamespace = 'weir_data'::regnamespace
              AND relkind = 'r' AND atttypid = 'bytea'::regtype ORDER BY 1, 2, 3"""):
        if db.rows(f"SELECT FROM {table} WHERE {column} IS NOT NULL LIMIT 1"):
            found[owner].append((table, column))
    return found


def kind_of(table, column):
    return re.sub(r"^[^$]*|\d+|\"", "", table), column


@contextlib.contextmanager
def copy_of(db):
    """With all its queries paused, and a worker that has nothing in its caches."""
    db.disconnect()
    copy = Database.create(db.cluster, "damaged", extension=False, template=db.name)
    yield copy
    copy.drop()


def set_paused(db, paused):
    db.execute(";".join(f"ALTER VIEW {name} SET (weir.paused = {paused})"
                        for name in ["base", *features.QUERIES]))


def run(db):
    """Lets the queries go on, and returns the errors of those that fail."""
    set_paused(db, False)
    failed = {}

    def is_done():
        with contextlib.suppress(errors.DataCorrupted):
            db.sync()
            return True
        for name, error in db.rows("SELECT name::text, last_error FROM weir.queries"
                                   " WHERE state = 'failed'"):
            failed[name] = error
            db.execute(f"ALTER VIEW {name} SET (weir.paused)")
        return False

    wait_until(is_done, "each query to fail or to catch up")
    return failed


@pytest.fixture
def filled(own_db):
    """Each query has state, and events that it has yet to read."""
    own_db.execute(features.SOURCES + "CREATE FUNCTION seen(n int) RETURNS int RETURN n")
    features.create_queries(own_db.session)
    features.write_events(own_db.session, 0)
    own_db.sync()
    set_paused(own_db, True)
    features.write_events(own_db.session, 1)
    own_db.sync()
    return own_db


def test_state(filled):
    with copy_of(filled) as db:
        assert run(db) == {}
        expected = features.results(db.session)
    columns = {query: found for query, found in stored_columns(filled).items()
               if query in features.QUERIES}
    noticed = set()
    for seed in SEEDS:
        rng = random.Random(seed)
        for turn in range(max(map(len, columns.values()))):
            chosen = {query: found[turn] for query, found in columns.items() if turn < len(found)}
            with copy_of(filled) as db:
                for table, column in chosen.values():
                    damage(db, table, column, rng)
                failed = run(db)
                assert all("cannot be read" in error for error in failed.values()), failed
                for query, rows in features.results(db.session).items():
                    assert query in failed or rows == expected[query], (seed, chosen.get(query))
                noticed |= {kind_of(*chosen[query]) for query in failed}
    assert noticed == {kind_of(*each) for found in columns.values() for each in found}


def test_states_that_a_session_reads(filled):
    # With no events to rebuild from, OR REPLACE takes over the old states.
    filled.execute("ALTER STREAM s SET (retention = '0')")
    wait_until(lambda: filled.value("SELECT count(*) FROM s") == 300, "retention")
    replace = """CREATE OR REPLACE CONTINUOUS VIEW grouped WITH (allow_partial = true) AS
                   SELECT k, sum(seen(n)), min(n) FROM s GROUP BY k"""
    for rng in map(random.Random, SEEDS):
        for table, column, statement in (
            ("grouped", "weir_state", replace),
            ("grouped", "weir_state", "SELECT weir.combine(avg) FROM grouped"),
            ('"counted$values1"', "count", "SELECT weir.combine(percentile_disc) FROM counted"),
            ('"ordered$inputs"', "batch", "SELECT weir.combine(jsonb_agg) FROM ordered"),
            ('"moving$nodes"', "node", "SELECT weir.combine(array_agg) FROM moving"),
        ):
            with pytest.raises(errors.DataCorrupted), filled.session.transaction():
                assert damage(filled, f"weir_data.{table}", column, rng)
                filled.execute(statement)
                pytest.fail(statement)
    with pytest.raises(errors.DataCorrupted):
        filled.execute(f"UPDATE weir_data.grouped SET weir_state = NULL; {replace}")


@pytest.mark.parametrize("rows, column", [("kind = 'c'", "data"), ("kind = 's'", "data"),
                                          ("kind = 'e'", "data"), ("kind = 'm'", "data"),
                                          ("kind = 'c'", "punctuations")])
def test_a_log(db, rows, column):
    db.execute("""
        CREATE STREAM s (ts timestamptz, doc jsonb) WITH (event_time = 'ts');
        CREATE CONTINUOUS VIEW v WITH (paused = true) AS
          SELECT count(doc) FROM sliding(s, '1 day')""")
    for count in (5000, 0, 3):
        db.execute(f"""INSERT INTO s SELECT now(), to_jsonb(i) FROM generate_series(1, {count}) i;
                       SELECT weir.advance('s', now())""")
        db.sync()
    db.execute(f'CREATE VIEW part AS SELECT ctid, * FROM weir_data."s$log0" WHERE {rows}')
    assert damage(db, "part", column, random.Random(SEEDS[0]))
    db.execute("ALTER CONTINUOUS VIEW v RESUME")
    with pytest.raises(errors.DataCorrupted):
        db.sync()


@pytest.mark.parametrize("column", ["batch", "output"])
def test_a_dead_letter(db, column):
    db.execute("""
        CREATE STREAM s (n int, doc jsonb);
        CREATE TABLE t (n int CHECK (n < 6), docs jsonb);
        CREATE CONTINUOUS TRANSFORM fill WITH (emit = 'final') AS INSERT INTO t
          SELECT sum(6 / n), jsonb_agg(doc) FROM tumble(s, '1 day') GROUP BY window_end;
        CREATE CONTINUOUS VIEW v AS SELECT 6 / n, doc FROM s;
        INSERT INTO s VALUES (0, '[0]'), (1, '[1]');
        SELECT weir.advance('s', now() + '2 days')""")
    db.sync()
    assert damage(db, "weir_data._dead_letters", column, random.Random(SEEDS[0]))
    db.execute("SELECT weir.retry('fill'), weir.retry('v')")
    with pytest.raises(errors.DataCorrupted):
        db.sync()

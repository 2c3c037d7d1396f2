"""A query that sheds gives its SELECT over the events that it has kept, and counts the others.

With a max_lag of a millisecond, a query that is resumed is sure to be behind. kept() records the
events that get to it, in the step's own transaction.
"""

import random

import pytest

from fail_points import FAIL_AT
from harness.cluster import wait_until
from harness.database import Database
from harness.seeds import seeds
from refusals import assert_refused
from roles import DENIED, SPY, has_trespassed
from stream_load import assert_same

EVENTS = 6000
RANDOM = "max_lag = '1 ms', shed = 'random'"
COLUMNS = "(id int, k int, worth int, note text, ts timestamptz)"


def start(db):
    db.execute(f"""
        CREATE STREAM s {COLUMNS} WITH (event_time = 'ts', lateness = '0');
        CREATE STREAM t {COLUMNS} WITH (event_time = 'ts', lateness = '0');
        CREATE TABLE copy {COLUMNS};
        CREATE TABLE kept (query text, id int, weight float8);
        CREATE FUNCTION kept(query text, id int, weight float8 = 1) RETURNS bool LANGUAGE sql AS
          'INSERT INTO public.kept VALUES (query, id, weight) RETURNING true';
        CREATE TABLE names AS SELECT k, 'name ' || k % 3 AS name FROM generate_series(0, 5) k""")
    return db


def write(db, first=1, events=EVENTS, transactions=3, stream="s"):
    size = events // transactions
    for low in range(first, first + events, size):
        db.execute(f"""
            WITH fresh AS (INSERT INTO copy
                           SELECT i, i % 8, i * 37 % 100, 'n' || i, to_timestamp(i)
                           FROM generate_series({low}, {low + size - 1}) i RETURNING *)
            INSERT INTO {stream} TABLE fresh""")
    db.sync()


def resume(db, *queries):
    db.execute("; ".join(f"ALTER VIEW {name} RESET (weir.paused)" for name in queries))
    db.sync()


def counts(db, query):
    return db.rows("SELECT events_in, shed_events FROM weir.queries"
                   f" WHERE name = '{query}'::regclass")[0]


def check_counts(db, query, events=EVENTS):
    kept = db.value(f"SELECT count(*) FROM kept WHERE query = '{query}'")
    assert 0 < kept < events
    assert counts(db, query) == (events, events - kept)


def source(query, stream="s"):
    return (f"(SELECT *, weir.sample_weight() AS w FROM {stream}"
            f" WHERE kept('{query}', id, weir.sample_weight()))")


def model_source(query):
    return f"(SELECT copy.*, weight AS w FROM copy JOIN kept USING (id) WHERE query = '{query}')"


# A SELECT over `e`, and its model if that differs. Time goes by all events, kept or not.
END = "(SELECT max(ts) FROM copy)"
SHAPES = {
    "grouped": ("SELECT k, count(*), round(sum(w * worth)::numeric, 3) FROM e GROUP BY k", None),
    "looked_up": ("SELECT name, max(w) FROM e LEFT JOIN names USING (k) GROUP BY 1", None),
    "ranked": ("SELECT id, w FROM e ORDER BY worth DESC, id LIMIT 20", None),
    "framed": ("SELECT id, w, lag(id) OVER (PARTITION BY k) FROM e",
               "SELECT id, w, lag(id) OVER (PARTITION BY k ORDER BY id) FROM e"),
    "moving": ("SELECT k, count(*), max(w) FROM sliding(e, ts, '95 min') GROUP BY k",
               f"SELECT k, count(*), max(w) FROM e WHERE ts + '95 min' > {END} GROUP BY k"),
    "latest": ("SELECT id, w FROM last_rows(e, 5)", "SELECT id, w FROM e ORDER BY id DESC LIMIT 5"),
}


@pytest.mark.parametrize("seed", seeds("1"))
def test_results_are_those_of_the_kept_events(db, seed):
    start(db)
    for name, (select, _) in SHAPES.items():
        db.execute(f"CREATE CONTINUOUS VIEW {name} WITH (paused, {RANDOM}) AS"
                   f" WITH e AS {source(name)} {select}")
    db.execute(f"""
        CREATE TABLE target (id int, w float8);
        CREATE CONTINUOUS TRANSFORM copied WITH (paused, {RANDOM}) AS
          INSERT INTO target SELECT id, w FROM {source("copied")} e;
        CREATE CONTINUOUS VIEW stacked AS SELECT sum(count) FROM grouped;
        CREATE CONTINUOUS VIEW exact WITH (paused, max_lag = '1 ms') AS
          SELECT count(*), sum(worth), sum(weir.sample_weight()) AS w FROM s""")
    write(db, transactions=random.Random(seed).choice([1, 3, 40]))
    resume(db, *SHAPES, "copied", "exact")
    for name, (select, model) in SHAPES.items():
        check_counts(db, name)
        assert_same(db, f"TABLE {name}", f"WITH e AS {model_source(name)} {model or select}")
    check_counts(db, "copied")
    assert_same(db, "TABLE target", f"SELECT id, w FROM {model_source('copied')} e")
    assert_same(db, "TABLE stacked", "SELECT sum(count) FROM grouped")
    assert_same(db, "TABLE exact", "SELECT count(*), sum(worth), count(*)::float8 FROM copy")
    assert counts(db, "exact") == (EVENTS, 0)


def test_weights_make_up_for_what_is_shed(db):
    start(db).execute(f"CREATE CONTINUOUS VIEW v WITH (paused, {RANDOM}) AS"
                      f" SELECT sum(w), max(w) FROM {source('v')} e")
    db.execute("INSERT INTO s (id, ts) SELECT i, 'epoch' FROM generate_series(1, 400000) i")
    db.sync()
    resume(db, "v")
    estimate, heaviest = db.rows("TABLE v")[0]
    assert heaviest == 1000
    # Each of about 100 batches is within one event of its due, so this is over 6 deviations.
    assert estimate == pytest.approx(400_000, rel=0.1)


def test_shed_events_close_windows_and_joins_meet_only_kept_ones(db):
    start(db).execute(f"""
        CREATE CONTINUOUS VIEW closed WITH (paused, emit = 'final', {RANDOM}) AS
          WITH e AS {source("closed")}
          SELECT window_end, count(*) FROM tumble(e, ts, '1 s') GROUP BY 1;
        CREATE CONTINUOUS VIEW paired WITH (paused, {RANDOM}) AS
          SELECT a.id, b.id AS other, a.w * b.w AS w
          FROM {source("paired")} a JOIN {source("paired", "t")} b USING (k);
        CREATE CONTINUOUS VIEW probing WITH (paused, {RANDOM}) AS
          WITH e AS {source("probing")}
          SELECT a.id, b.id AS other FROM s a JOIN last_rows(e, 1) b ON true""")
    write(db, events=EVENTS - 300)
    write(db, EVENTS - 299, 300, 1, "t")
    resume(db, "closed", "paired", "probing")
    assert_same(db, "TABLE closed", f"""SELECT ts + '1 s', 1::bigint FROM {model_source("closed")} e
                                        WHERE id < {EVENTS - 300}""")
    check_counts(db, "paired")
    assert_same(db, "TABLE paired", f"""
        WITH e AS {model_source("paired")} SELECT a.id, b.id, a.w * b.w FROM e a JOIN e b USING (k)
        WHERE a.id <= {EVENTS - 300} AND b.id > {EVENTS - 300}""")
    check_counts(db, "probing", EVENTS - 300)
    assert_same(db, "TABLE probing", "SELECT id, id FROM kept WHERE query = 'probing'")


@pytest.mark.parametrize("shed_by, valued", [
    ("worth", "worth = 99"), ("-s.worth::numeric", "worth = 0"),
    ("note LIKE ''%00''", "id % 100 = 0"), ("nullif(worth, 99)::float4", "worth = 98"),
    ("1 / (worth - 7)", "worth IN (7, 8)")])  # an event for which it fails is kept
def test_semantic_shedding_keeps_the_most_valued(db, shed_by, valued):
    # A kept event takes all of max_lag, so no machine has time for more than the valued 1%.
    start(db).execute("CREATE CONTINUOUS VIEW v WITH (paused, max_lag = '1 ms', shed = 'semantic',"
                      f" shed_by = '{shed_by}') AS SELECT id FROM s"
                      " WHERE kept('v', id) AND pg_sleep(0.001) IS NOT NULL")
    write(db, events=30_000)
    resume(db, "v")
    check_counts(db, "v", 30_000)
    # It takes some events to learn what they cost, and what they are worth. Near the end of the
    # backlog there is time for others too. Of those between, it keeps about 25.
    late = db.rows(f"SELECT DISTINCT {valued} FROM v JOIN copy USING (id)"
                   " WHERE id BETWEEN 1000 AND 26000")
    assert late == [(True,)]
    assert db.rows("TABLE weir.dead_letters") == []


def test_nothing_is_shed_within_max_lag_or_once_shedding_is_off(db):
    start(db).execute(f"CREATE CONTINUOUS VIEW v WITH (paused, {RANDOM}) AS"
                      f" SELECT count(*) FROM {source('v')} e WHERE k >= 0")
    write(db)
    resume(db, "v")
    check_counts(db, "v")
    shed = counts(db, "v")[1]
    for number, change in enumerate(["max_lag = '1 hour'", "max_lag = '1 ms', shed = 'none'"], 2):
        db.execute(f"ALTER CONTINUOUS VIEW v SET ({change}, paused = true)")
        write(db, number * EVENTS)
        resume(db, "v")
        assert counts(db, "v") == (number * EVENTS, shed)
        assert db.value("TABLE v") == number * EVENTS - shed


def test_the_count_follows_the_state_through_replace_and_truncate(db):
    def define(select, options=""):
        db.execute(f"CREATE OR REPLACE CONTINUOUS VIEW v WITH ({RANDOM}{options}) AS"
                   f" SELECT {select} FROM s")
        db.sync()
    start(db)
    define("count(md5(repeat(note, 500)))", ", paused")
    write(db)
    resume(db, "v")
    assert counts(db, "v")[1] > 0
    define("count(md5(repeat(note, 500))), max(k)")
    assert (db.rows("TABLE v"), counts(db, "v")) == ([(EVENTS, 7)], (EVENTS, 0))
    db.execute("TRUNCATE s; ALTER CONTINUOUS VIEW v PAUSE")
    write(db)
    resume(db, "v")
    before = counts(db, "v")
    define("count(md5(repeat(note, 500))), max(k), min(k)", ", allow_partial")
    assert counts(db, "v") == before
    assert db.value("SELECT count FROM v") == 2 * EVENTS - before[1] < 2 * EVENTS
    db.execute("TRUNCATE v")
    assert counts(db, "v") == (0, 0)


def test_counts_survive_errors_a_crash_and_a_dump(own_db):
    db = start(own_db)
    db.execute(FAIL_AT)
    db.execute("CREATE CONTINUOUS VIEW v WITH (paused, max_lag = '1 ms', shed = 'semantic',"
               " shed_by = 'worth') AS SELECT id FROM s WHERE kept('v', id)")
    for part, action in enumerate(["error", "exit"]):
        db.execute("ALTER CONTINUOUS VIEW v PAUSE")
        write(db, 1 + part * EVENTS)
        db.execute(f"SELECT fail_at('step_flushed', '{action}', 0)")
        db.execute("ALTER CONTINUOUS VIEW v RESUME")
        wait_until(lambda: counts(db, "v")[0] == (part + 1) * EVENTS, "the query to catch up")
    db.execute("ALTER CONTINUOUS VIEW v PAUSE")
    db.cluster.restart("immediate")
    db.disconnect()
    restored = Database.create(db.cluster, "restored", extension=False)
    restored.psql(db.cluster.run("pg_dump", database=db.name))
    before = counts(restored, "v")
    assert before == counts(db, "v")
    write(restored, 1 + 2 * EVENTS)
    resume(restored, "v")
    check_counts(restored, "v", 3 * EVENTS)
    assert counts(restored, "v")[1] > before[1]
    assert_same(restored, "TABLE v", "SELECT id FROM kept")


def test_what_cannot_shed_is_refused(db):
    start(db).execute("CREATE CONTINUOUS VIEW base AS SELECT k, count(*) FROM s GROUP BY k")
    for select, words in {
        "SELECT * FROM base": "only continuous views",
        "SELECT * FROM changes(copy)": "only continuous views",
        "SELECT s.id FROM s LEFT JOIN t USING (id)": "outer join",
        "SELECT k FROM last_rows(s, 5) s FULL JOIN base USING (k)": "outer join",
        "SELECT id FROM s WHERE NOT EXISTS (SELECT FROM t WHERE t.id = s.id)": "outer join",
        "SELECT k FROM base EXCEPT ALL (SELECT k FROM s UNION SELECT k FROM t)": "EXCEPT",
        "SELECT * FROM s MATCH_RECOGNIZE (ORDER BY ts MEASURES a.id AS id PATTERN (a b)"
        " DEFINE b AS k = 1)": "MATCH_RECOGNIZE",
    }.items():
        assert_refused(db, f"CREATE CONTINUOUS VIEW v WITH ({RANDOM}) AS {select}", "0A000", words)
        db.execute(f"CREATE CONTINUOUS VIEW v AS {select}")
        assert_refused(db, f"ALTER CONTINUOUS VIEW v SET ({RANDOM})", "0A000", words)
        assert_refused(db, f"CREATE OR REPLACE CONTINUOUS VIEW v WITH ({RANDOM}) AS {select}",
                       "0A000", words)
        db.execute("DROP CONTINUOUS VIEW v")
    db.execute(f"CREATE CONTINUOUS VIEW v WITH ({RANDOM}) AS"
               " SELECT k FROM s LEFT JOIN base USING (k) EXCEPT SELECT k FROM base")


def test_bad_options_are_refused(db):
    start(db).execute("CREATE CONTINUOUS VIEW v AS SELECT sum(k) FROM s")
    by = "max_lag = '1 s', shed = 'semantic', shed_by ="
    for options, sqlstate, words in [
        ("priority = 'high'", "22023", "priority"), ("priority = 3000000000", "22023", "priority"),
        ("max_lag = '-1 s'", "22023", "max_lag"), ("shed = 'random'", "22023", "max_lag"),
        ("max_lag = '1 s', every = '1 s'", "22023", "every"),
        ("max_lag = '1 s', shed = 'some'", "22023", "shed"),
        ("max_lag = '1 s', shed = 'semantic'", "22023", "shed_by"),
        (f"{RANDOM}, shed_by = 'k'", "22023", "semantic"),
        (f"{by} 'k +'", "42601", "syntax"), (f"{by} 'k; DROP TABLE copy'", "42601", "syntax"),
        (f"{by} 'missing'", "42703", "missing"), (f"{by} 'note'", "42804", "text"),
        *((f"{by} '{text}'", "22023", "shed_by") for text in [
            "", "k, id", "k FROM copy", "k AS j", "*", "s", "sum(k)", "(SELECT 1)", "random()",
            "generate_series(1, k)", "weir.arrival_time()", "kept(note, id)"]),
    ]:
        assert_refused(db, f"ALTER CONTINUOUS VIEW v SET ({options})", sqlstate, words)
    assert_refused(db, f"CREATE CONTINUOUS VIEW w WITH ({by} 'k') AS"
                   " SELECT sum(weir.sample_weight()) FROM s", "0A000", "semantic")
    assert_refused(db, "CREATE CONTINUOUS VIEW w AS SELECT count(*) * weir.sample_weight() FROM s",
                   "0A000", "sample_weight")
    assert_refused(db, "SELECT weir.sample_weight()", "0A000", "sample_weight")

    db.execute(f"ALTER CONTINUOUS VIEW v SET ({by} 'worth * 2')")
    assert_refused(db, "ALTER STREAM s DROP COLUMN worth", "2BP01", "shed_by")
    assert_refused(db, "ALTER STREAM s RENAME worth TO value", "2BP01", "shed_by")
    db.execute("ALTER STREAM t DROP COLUMN worth; ALTER STREAM s RENAME note TO remark")


def test_shed_by_runs_as_the_owner_and_needs_its_rights(team):
    db = start(team.db)
    db.execute(SPY.format(owner="analyst") + "GRANT SELECT (k, note) ON s TO analyst")
    create = ("CREATE CONTINUOUS VIEW v WITH (paused, max_lag = '1 ms', shed = 'semantic',"
              " shed_by = 'public.seen(worth)') AS SELECT count(md5(repeat(note, 500))) FROM s")
    with pytest.raises(DENIED):
        team.analyst.execute(create)
    db.execute("GRANT SELECT (worth) ON s TO analyst")
    team.analyst.execute(create)
    write(db)
    resume(db, "v")
    assert counts(db, "v")[1] > 0 and not has_trespassed(db)
    db.execute("REVOKE SELECT (worth) ON s FROM analyst")
    with pytest.raises(DENIED):
        write(db)

"""A query that assistants compute for gives what it gives on one worker, whatever befalls them.

Functions that tell which process they ran in are labelled as if they could not.
"""

import os
import re
from collections.abc import Iterator

import pytest

from conftest import watched
from harness.cluster import Cluster, temporary_cluster, wait_until
from harness.database import Database
from harness.installation import Installation
from test_differential import NEW_VIEWS, run_seed, seeds

SETTINGS = {"weir.split_always": "on", "weir.workers_per_database": "3",
            "max_worker_processes": "16"}
SETUP = """
    CREATE FUNCTION in_assistant() RETURNS bool STABLE PARALLEL SAFE SECURITY DEFINER
      RETURN (SELECT query LIKE 'computing%' FROM pg_stat_get_activity(pg_backend_pid()));
    CREATE STREAM s (n int);
"""
EVENTS = "INSERT INTO s SELECT generate_series(1, %s)"


def function(body, returns="int", labels="STABLE PARALLEL SAFE", name="f"):
    return (f"CREATE OR REPLACE FUNCTION {name}(n int) RETURNS {returns} {labels} LANGUAGE plpgsql"
            f" AS $$BEGIN {body} END$$;")


WHERE = function("RETURN public.in_assistant();", "bool", name="assisted")


@pytest.fixture(scope="module")
def split_cluster(installation: Installation) -> Iterator[Cluster]:
    with temporary_cluster(installation, SETTINGS) as cluster:
        yield cluster


@pytest.fixture
def split(split_cluster: Cluster) -> Iterator[Database]:
    """Every batch is given to an assistant."""
    with watched(split_cluster):
        database = Database.create(split_cluster, f"split_{os.urandom(4).hex()}")
        database.execute(SETUP + WHERE)
        yield database
        database.drop()


def answers_used(cluster):
    return sum(map(int, re.findall(r"a step has used (\d+) answers", cluster.log())))


def assistants(db, state="true"):
    return [pid for (pid,) in db.rows(
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
        f" AND query LIKE 'computing%' AND {state}")]


def await_sleeper(db):
    found = []
    wait_until(lambda: found.extend(assistants(db, "wait_event = 'PgSleep'")) or found,
               "an assistant to be in the function")
    return found[0]


def feed(db, events):
    db.execute(EVENTS, [events])
    db.sync()


@pytest.mark.parametrize("seed", seeds() if "WEIR_SEEDS" in os.environ else range(2))
@pytest.mark.parametrize("family", NEW_VIEWS)
def test_split_views_match_tables(split_cluster, seed, family):
    before = answers_used(split_cluster)
    with watched(split_cluster):
        db = Database.create(split_cluster, f"seed_{seed}")
        try:
            run_seed(db, seed, family)
        finally:
            db.drop()
    assert answers_used(split_cluster) > before


@pytest.mark.parametrize("query", [
    "SELECT count(*) FROM s WHERE assisted(n)",
    "SELECT count(*) FILTER (WHERE assisted(n)) FROM s",
    "SELECT sum(assisted(n)::int) FROM s",
    "SELECT count(*) FROM s GROUP BY assisted(n) HAVING assisted(n)",
    "SELECT sum(assisted(n)::int) FROM tumble(s, '1000 years') GROUP BY window_start",
    "SELECT sum(assisted(n)::int) / 2 FROM hop(s, '100 days', '200 days')",
    "SELECT sum(assisted(n)::int) FROM sliding(s, '1 day')",
    "SELECT sum(assisted(n + length(name))::int) FROM s JOIN t ON id = n",
    "SELECT sum(assisted(n)::int) FROM s LEFT JOIN t ON id = 2 * n",
    "SELECT sum(assisted(n)::int) FROM s WHERE n IN (SELECT id FROM t)",
    "SELECT sum((SELECT assisted(id)::int FROM t WHERE id = n)) FROM s",
    "SELECT sum(a) FROM (SELECT assisted(n)::int a FROM s UNION ALL SELECT 0 FROM s) u",
])
def test_what_is_given_away(split, query):
    split.execute("CREATE TABLE t (id int PRIMARY KEY, name text);"
                  "INSERT INTO t SELECT i, i FROM generate_series(1, 50) i;"
                  f"CREATE CONTINUOUS VIEW v AS {query}")
    feed(split, 50)
    assert split.value("TABLE v") == 50


@pytest.mark.parametrize("labels", ["VOLATILE PARALLEL SAFE", "STABLE PARALLEL RESTRICTED",
                                    "IMMUTABLE PARALLEL UNSAFE"])
@pytest.mark.parametrize("source", ["s WHERE f(n)", "s JOIN hidden ON id = n"])
def test_what_stays_with_the_worker(split, labels, source):
    split.execute(function("RETURN NOT public.in_assistant();", "bool", labels) +
                  "CREATE VIEW hidden AS SELECT id FROM generate_series(1, 50) id WHERE f(id);"
                  f"CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM {source}")
    feed(split, 50)
    assert split.value("TABLE v") == 50


def test_events_with_several_matches_or_wide_values(split):
    split.execute("""
        CREATE TABLE t AS SELECT i / 2 AS id, i FROM generate_series(2, 10001) i;
        CREATE CONTINUOUS VIEW joined AS SELECT sum(i + n) FROM s JOIN t ON id = n;
        CREATE CONTINUOUS VIEW wide AS SELECT max(repeat(lpad(n::text, 4, '0'), 200)) FROM s""")
    feed(split, 5000)
    assert split.value("TABLE joined") == split.value("SELECT sum(i + id) FROM t")
    assert split.value("TABLE wide") == "5000" * 200


def test_answers_agree_with_gates_saved_up_events_and_common_work(split):
    wheres = [f"k = {k}" for k in range(6)] + ["k < 30", "n % 3 = 0"]
    views = [f"SELECT sum(n % 97 * label), count(n + 1) FROM {{}} JOIN t ON id = n % 50 AND {where}"
             for where in wheres]
    views += [f"SELECT sum(n % 97) FROM {{}} WHERE {where}" for where in wheres]
    split.execute("ALTER STREAM s ADD k int; CREATE TABLE copy (LIKE s);"
                  "CREATE TABLE t AS SELECT id, id % 7 AS label FROM generate_series(1, 40) id")
    for i, view in enumerate(views):
        split.execute(f"CREATE CONTINUOUS VIEW v{i} AS {view.format('s')}")
    before = answers_used(split.cluster)
    # Here and there one key has so much of a batch that what was saved up for it is given first.
    rows = ("SELECT n, CASE WHEN n % 9000 < 500 THEN n / 9000 ELSE n % 61 END"
            " FROM generate_series(1, 40000) n")
    for _ in range(2):
        split.execute(f"INSERT INTO s {rows}; INSERT INTO copy {rows}")
        split.sync()
    assert answers_used(split.cluster) > before
    for i, view in enumerate(views):
        assert split.rows(f"TABLE v{i}") == split.rows(view.format("copy")), view


def test_errors_and_messages_happen_once_and_in_the_worker(split):
    split.execute(function("IF n = 7 THEN RAISE WARNING 'seven in %', public.in_assistant();"
                           " END IF; RETURN n;") + """
        CREATE CONTINUOUS VIEW warns AS SELECT sum(f(n)) FROM s;
        CREATE CONTINUOUS VIEW fails AS SELECT count(1 / (n % 20)) FROM s;
        CREATE CONTINUOUS VIEW fine AS SELECT count(*) FROM s WHERE assisted(n)""")
    feed(split, 50)
    assert split.rows("SELECT * FROM warns, fails, fine") == [(1275, 48, 50)]
    assert split.rows("SELECT event ->> 'n' FROM weir.dead_letters ORDER BY 1") == [
        ("20",), ("40",)]
    assert re.findall(r"WARNING:  seven in (.)", split.cluster.log()) == ["f"]


def test_an_assistant_runs_as_the_owner_under_the_views_settings(split):
    split.execute(function("RETURN concat_ws(' ', public.in_assistant(), current_user,"
                           " session_user, current_setting('TimeZone'));", "text") + """
        CREATE ROLE split_owner; GRANT CREATE ON SCHEMA public TO split_owner;
        CREATE TABLE t AS SELECT generate_series(1, 50) id;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id <= 10);
        GRANT SELECT ON s, t TO split_owner; SET ROLE split_owner; SET TimeZone = 'Asia/Tokyo';
        CREATE CONTINUOUS VIEW v AS SELECT f(n), count(*) FROM s JOIN t ON id = n GROUP BY 1;
        RESET ROLE""")
    feed(split, 50)
    expected = "t split_owner split_owner Asia/Tokyo"
    assert split.rows("TABLE v") == [(expected, 10)]

    split.execute("REVOKE EXECUTE ON FUNCTION f FROM PUBLIC")
    split.execute(EVENTS, [50])
    wait_until(lambda: "permission denied" in (
        split.value("SELECT last_error FROM weir.queries") or ""), "the query to fail")
    assert split.rows("TABLE v") == [(expected, 10)]
    split.execute("GRANT EXECUTE ON FUNCTION f TO PUBLIC")
    split.sync()
    assert split.value("SELECT sum(count) FROM v") == 20


def test_an_assistant_has_the_steps_snapshot_and_its_time(split):
    split.execute("CREATE TABLE t AS SELECT 1 AS x;" + function("""
        WHILE n = 1 AND EXISTS (SELECT FROM pg_lock_status() WHERE locktype = 'advisory') LOOP
          PERFORM pg_sleep(0.01);
        END LOOP;
        RETURN concat_ws(' ', x, public.in_assistant(), now()) FROM public.t;""", "text"))
    split.execute("CREATE CONTINUOUS VIEW v AS SELECT f(n), count(*) FROM s GROUP BY 1;"
                  "SELECT pg_advisory_lock(1)")
    split.execute(EVENTS, [10000])
    await_sleeper(split)
    split.execute("UPDATE t SET x = 2")
    split.execute("SELECT pg_advisory_unlock(1)")
    split.sync()
    assert split.rows("SELECT left(f, 3), count FROM v") == [("1 t", 10000)]


def test_an_assistant_that_meets_a_lock_gives_no_answer(split):
    split.execute("CREATE TABLE t ();" + function("""
        BEGIN
          IF n = 1 AND public.in_assistant() THEN PERFORM FROM public.t; END IF;
          RETURN n;
        EXCEPTION WHEN lock_not_available THEN RETURN 0;
        END;""") + "CREATE CONTINUOUS VIEW v AS SELECT sum(f(n)) FROM s")
    split.connect(autocommit=False).execute("LOCK t")
    feed(split, 50)
    assert split.value("TABLE v") == 1275


HANGS = function("IF n = 5000 AND public.in_assistant() THEN PERFORM pg_sleep(600); END IF;"
                 " RETURN n;") + "CREATE CONTINUOUS VIEW v AS SELECT count(*), sum(f(n)) FROM s"


@pytest.mark.parametrize("signal", ["pg_terminate_backend", "pg_cancel_backend"])
def test_stopping_an_assistant_loses_nothing_and_shows_no_part(split, signal):
    split.execute(HANGS)
    split.sync()
    split.execute(EVENTS, [10000])
    pid = await_sleeper(split)
    assert split.rows("TABLE v") == [(0, None)]
    split.execute(f"SELECT {signal}({pid})")
    split.sync()
    assert split.rows("TABLE v") == [(10000, 50005000)]


@pytest.mark.parametrize("signal", ["pg_terminate_backend", "pg_cancel_backend"])
def test_a_stuck_assistant_goes_with_its_step(split, signal):
    split.execute(HANGS)
    split.execute(EVENTS, [10000])
    pid = await_sleeper(split)
    split.execute(function("RETURN n;"))
    split.execute(f"SELECT {signal}(pid) FROM weir.workers WHERE pid <> ALL(%s) AND pid IN"
                  " (SELECT pid FROM pg_stat_activity WHERE datname = current_database())",
                  [assistants(split)])
    wait_until(lambda: pid not in assistants(split), "the assistant to leave")
    split.sync()
    assert split.rows("TABLE v") == [(10000, 50005000)]


# No assistant answers for the first batch, and so the worker is caught in it as well.
ALL_HANG = function("IF n = 1 AND public.in_assistant() THEN RAISE division_by_zero; END IF;"
                    " IF n IN (1, 5000) THEN PERFORM pg_sleep(600); END IF; RETURN n;") + """
    CREATE CONTINUOUS VIEW v AS SELECT count(*), sum(f(n)) FROM s;
    CREATE CONTINUOUS VIEW other AS SELECT count(*), sum(n % 7) FROM s"""


def hang_all(db):
    """Returns the assistant that is stuck."""
    db.execute(ALL_HANG)
    db.sync()
    db.execute(EVENTS, [10000])
    return await_sleeper(db)


@pytest.mark.parametrize("command", ["DROP CONTINUOUS VIEW v", "ALTER CONTINUOUS VIEW v PAUSE"])
def test_a_command_gets_past_a_stuck_step_and_its_assistant(split, command):
    pid = hang_all(split)
    split.execute(f"SET statement_timeout = '1min'; {command}")
    wait_until(lambda: pid not in assistants(split), "the assistant to leave")
    split.sync()
    assert split.rows("TABLE other") == split.rows("SELECT count(*), sum(n % 7) FROM s")


def test_batch_timeout_ends_a_step_that_has_assistants(make_cluster):
    db = Database.create(make_cluster({**SETTINGS, "weir.batch_timeout": "1s"}), "test")
    db.execute(SETUP)
    pid = hang_all(db)
    wait_until(lambda: db.rows("SELECT name::text, last_error FROM weir.queries"
                               " WHERE state = 'failed'") ==
               [("v", "one batch has taken longer than weir.batch_timeout")], "the failure")
    assert db.rows("TABLE v") == [(0, None)]
    db.execute(function("RETURN n;"))
    wait_until(lambda: pid not in assistants(db), "the assistant to leave")
    db.sync()
    assert db.rows("SELECT * FROM v, other") == [(10000, 50005000, 10000, 29998)]
    db.disconnect()


def test_a_view_is_dropped_while_an_assistant_works_for_it(split):
    split.execute(function("""
        WHILE n = 5000 AND NOT EXISTS (SELECT FROM pg_lock_status() WHERE NOT granted) LOOP
          PERFORM pg_sleep(0.01);
        END LOOP;
        RETURN n;""") + """
        CREATE CONTINUOUS VIEW v AS SELECT sum(f(n)) FROM s;
        CREATE CONTINUOUS VIEW other AS SELECT sum(n + 1) FROM s""")
    split.sync()
    split.execute(EVENTS, [10000])
    await_sleeper(split)
    split.execute("SET statement_timeout = '1min'; DROP CONTINUOUS VIEW v;"
                  "CREATE CONTINUOUS VIEW v AS SELECT sum(-n) FROM s")
    before = answers_used(split.cluster)
    feed(split, 50)
    assert split.rows("SELECT * FROM v, other") == [(-50006275, 50016325)]
    assert answers_used(split.cluster) > before


def test_a_database_can_be_dropped_under_a_stuck_assistant(split_cluster):
    db = Database.create(split_cluster, "doomed")
    db.execute(SETUP + HANGS)
    db.execute(EVENTS, [10000])
    await_sleeper(db)
    db.disconnect()
    with split_cluster.connect() as session:
        session.execute("DROP DATABASE doomed")
    assert split_cluster.crashes() == []


def load_while_paused(db, transactions, events):
    db.execute("ALTER CONTINUOUS VIEW v PAUSE")
    for _ in range(transactions):
        db.execute(EVENTS, [events])
    db.execute("ALTER CONTINUOUS VIEW v RESUME")


def test_a_heavy_query_that_is_behind_gets_an_assistant_for_a_while(own_db):
    db = own_db
    db.execute(SETUP + function("PERFORM pg_sleep(0.03); RETURN public.in_assistant();", "bool") +
               "CREATE CONTINUOUS VIEW v AS SELECT count(*) AS events, count(*) FILTER"
               " (WHERE CASE WHEN n % 4096 = 1 THEN f(n) END) AS assisted FROM s")
    for _ in range(5):
        feed(db, 2000)
    assert db.value("SELECT assisted FROM v") == 0
    assert assistants(db) == []

    size, total = 3 * 4096, 10000
    while db.value("SELECT assisted FROM v") == 0:
        assert total < 200 * size
        load_while_paused(db, 20, size)
        total += 20 * size
        while (seen := db.value("SELECT events FROM v")) < total:
            assert (total - seen) % size == 0
    wait_until(lambda: not assistants(db), "the assistant to leave")


def test_a_light_query_gets_none(own_db):
    db = own_db
    db.cluster.configure({"log_min_messages": "debug1"})
    db.cluster.restart()
    db.disconnect()
    db.execute("CREATE STREAM s (n int);"
               "CREATE CONTINUOUS VIEW v AS SELECT n, count(*) FROM s GROUP BY n")
    load_while_paused(db, 5, 50000)
    db.sync()
    assert db.value("SELECT sum(count) FROM v") == 250000
    assert 'starting background worker process "pg_weir extra worker"' not in db.cluster.log()
    assert 'starting background worker process "pg_weir worker' in db.cluster.log()

"""Filtered queries: each gets only the events that concern it, and otherwise lies dormant."""

import random

import psycopg
import pytest

from harness.cluster import wait_until
from harness.database import Database
from harness.seeds import seeds

# The values that events have and that conditions name.
VALUES = {
    "int2": ["-32768", "-1", "0", "1", "2", "32767"],
    "int4": ["-2147483648", "-1", "0", "1", "2", "3", "70000"],
    "int8": ["-9223372036854775808", "-1", "0", "1", "70000", "9223372036854775807"],
    "float4": ["-Infinity", "-1.1", "-0", "0", "1.1", "1.5", "Infinity", "NaN"],
    "float8": ["-Infinity", "-1.1", "-0", "0", "1.1", "1.5", "1e300", "NaN"],
    "numeric": ["-Infinity", "-1.00000000000000002", "-1.00000000000000001", "0", "0.00", "1e-30",
                "1", "1.0", "1.00000000000000001", "9999", "10000", "1e80", "Infinity", "NaN"],
    "date": ["-infinity", "0044-03-15 BC", "2024-02-28", "2024-02-29", "infinity"],
    "timestamp": ["-infinity", "2024-02-29", "2024-02-29 00:00:00.000001", "infinity"],
    "timestamptz": ["-infinity", "2024-02-29 01:00+01", "2024-02-29 00:00+00", "2025-01-01"],
    "text": ["", "a", "a ", "A", "é", "b" * 300],
    "varchar": ["", "a", "a ", "b"],
    "bpchar": ["a", "a ", "b"],
    "uuid": [f"{n:032x}" for n in range(4)],
    "bool": ["t", "f"],
    "interval": ["1 day", "24 hours", "1 hour"],
    "mood": ["low", "fine", "high"],
    "positive": ["1", "2", "3"],
}
COMPARABLE = [["int2", "int4", "int8", "float4", "float8", "numeric", "positive"],
              ["date", "timestamp", "timestamptz"], ["text", "varchar", "bpchar"]]


def constant(rng, kind):
    return "NULL::" + kind if rng.random() < 0.04 else f"'{rng.choice(VALUES[kind])}'::{kind}"


def comparison(rng, kind):
    column = f"c_{kind}"
    other = rng.choice(next((kinds for kinds in COMPARABLE if kind in kinds), [kind]))
    other = other if rng.random() < 0.3 else kind
    one, two = constant(rng, other), constant(rng, other)
    operator = rng.choice(["=", "=", "<", "<=", ">", ">=", "<>"])
    return rng.choice([f"{column} {operator} {one}", f"{one} {operator} {column}",
                       f"{column} BETWEEN {one} AND {two}", f"{column} IN ({one}, {two})",
                       f"{column} {operator} {rng.choice(['ANY', 'ALL'])} (ARRAY[{one}, {two}])"])


def condition(rng):
    def term():
        kind = rng.choice(list(VALUES))
        return rng.choices(
            [comparison(rng, kind), f"({comparison(rng, kind)} OR {comparison(rng, kind)})",
             f"({comparison(rng, kind)} OR n % 7 = 0)", f"NOT {comparison(rng, kind)}",
             "n % 2 = 0"], [10, 2, 1, 1, 1])[0]
    return " AND ".join(term() for _ in range(rng.randint(1, 3)))


def dormant(db):
    rows = db.rows("SELECT query::text FROM weir_data._positions WHERE dormant")
    return {name for (name,) in rows}


def end_worker(db):
    db.execute("SELECT pg_terminate_backend(pid, 10000) FROM weir.workers"
               " WHERE database = current_database()")


@pytest.mark.parametrize("seed", seeds("0-2"))
def test_filtered_queries_equal_plain_sql(db, seed):
    rng = random.Random(seed)
    columns = ", ".join(f"c_{kind} {kind}" for kind in VALUES)
    db.execute(f"""
        CREATE TYPE mood AS ENUM ('low', 'fine', 'high');
        CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE STREAM s (n int, {columns}); CREATE TABLE copy (n int, {columns});
        CREATE TABLE passed (query int, n int)""")
    selects, paused = {}, set()

    def define(i):
        where = condition(rng)
        source = rng.choice(["{0}", "{0}", f"(SELECT * FROM {{0}} WHERE {condition(rng)}) s"])
        selects[i] = f"SELECT count(*), sum(n) FROM {source} WHERE {where}"
        db.execute(f"CREATE OR REPLACE CONTINUOUS VIEW v{i} AS {selects[i].format('s')}")

    for i in range(80):
        define(i)
    passing = [f"SELECT {i}, n FROM {{}} WHERE {condition(rng)}" for i in range(8)]
    for i, select in enumerate(passing):
        db.execute(f"CREATE CONTINUOUS TRANSFORM t{i} AS INSERT INTO passed {select.format('s')}")

    events = 0
    for _ in range(40):
        rows = [", ".join([str(events := events + 1), *(constant(rng, kind) for kind in VALUES)])
                for _ in range(rng.choice([1, 1, 1, 2, 10]))]
        values = ", ".join(f"({row})" for row in rows)
        db.execute(f"INSERT INTO s VALUES {values}; INSERT INTO copy VALUES {values}")
        i = rng.randrange(len(selects))
        match rng.randrange(8):
            case 0:
                db.execute(f"ALTER CONTINUOUS VIEW v{i} PAUSE")
                paused.add(i)
            case 1:
                define(rng.choice([i, len(selects)]))
            case 2:
                end_worker(db)
            case 3 | 4:
                db.sync()
    for i in paused:
        db.execute(f"ALTER CONTINUOUS VIEW v{i} RESUME")
    db.sync()

    assert len(dormant(db)) > 20
    for i, select in selects.items():
        assert db.rows(f"TABLE v{i}") == db.rows(select.format("copy")), select
    expected = " UNION ALL ".join(select.format("copy") for select in passing)
    assert db.rows("TABLE passed ORDER BY 1, 2") == db.rows(f"{expected} ORDER BY 1, 2")
    assert db.rows("SELECT DISTINCT events_in, lag_events FROM weir.queries") == [(events, 0)]


BY_WINDOW = "AS SELECT window_end, sum(n) FROM {} WHERE {{}} GROUP BY 1"
TUMBLE, HOP = BY_WINDOW.format("tumble(s, '3 s')"), BY_WINDOW.format("hop(s, '2 s', '20 s')")
WINDOWED = [
    TUMBLE,
    f"WITH (emit = 'final') {TUMBLE}",
    f"WITH (emit = 'final') {HOP}",
    f"WITH (ttl = '15 s', ttl_column = 'window_end') {HOP}",
    f"WITH (ttl = '2 s', ttl_column = 'window_end') {TUMBLE}",
    "AS SELECT count(*), sum(n) FROM sliding(s, '12 s') WHERE {}",
    "AS SELECT window_start, sum(n) FROM session(s, '4 s') WHERE {} GROUP BY 1",
    "AS SELECT n, sum(n) OVER (ORDER BY ts ROWS 2 PRECEDING) FROM s WHERE {}",
]


@pytest.mark.parametrize("seed", seeds("0-1"))
def test_windowed_queries_are_the_same_with_a_gate_and_without(db, seed):
    rng = random.Random(seed)
    db.execute("CREATE STREAM s (k int, n int, ts timestamptz)"
               " WITH (event_time = 'ts', lateness = '5 s')")
    pairs = [(f"gated_{i}_{k}", f"plain_{i}_{k}") for i in range(len(WINDOWED)) for k in range(2)]
    for gated, plain in pairs:
        _, i, k = gated.split("_")
        db.execute(f"CREATE CONTINUOUS VIEW {gated} " + WINDOWED[int(i)].format(f"k = {k}"))
        db.execute(f"CREATE CONTINUOUS VIEW {plain} " + WINDOWED[int(i)].format(f"k + 0 = {k}"))
    db.sync()
    # A session depends on all events.
    assert dormant(db) == {gated for gated, _ in pairs} - {"gated_6_0", "gated_6_1"}
    clock = 0
    for n in range(120):
        clock += rng.choice([0, 1, 1, 2, 2, 25])
        time = rng.choices([clock, clock - 4, clock - 30, "'-infinity'"], [20, 4, 2, 1])[0]
        db.execute(f"INSERT INTO s VALUES ({rng.randrange(8)}, {n}, to_timestamp({time}))")
        if rng.random() < 0.05:
            db.execute(f"SELECT weir.advance('s', to_timestamp({clock}))")
        if rng.random() < 0.3:
            db.sync()
            for gated, plain in rng.sample(pairs, 4):
                assert sorted(db.rows(f"TABLE {gated}")) == sorted(db.rows(f"TABLE {plain}"))
    db.sync()
    letters = "SELECT event, reason FROM weir.dead_letters WHERE query = %s::regclass ORDER BY 1"
    for gated, plain in pairs:
        assert sorted(db.rows(f"TABLE {gated}")) == sorted(db.rows(f"TABLE {plain}"))
        assert db.rows(letters, [gated]) == db.rows(letters, [plain])


@pytest.mark.parametrize("memory", ["1MB", "128MB"])
def test_scattered_events_keep_their_order_times_and_dead_letters(make_cluster, memory):
    db = Database.create(make_cluster({"weir.state_memory": memory}), "test")
    db.execute("CREATE STREAM s (k int, n int, label text, ts timestamptz)"
               " WITH (event_time = 'ts', lateness = '1 min')")
    kinds = ["AS SELECT md5(string_agg(label, '')), sum(1000 / (n % 997)) FROM s WHERE {}",
             "WITH (emit = 'final') AS SELECT window_end, count(label), max(weir.arrival_time())"
             " FROM tumble(s, '1 hour') WHERE {} GROUP BY 1",
             "WITH (ttl = '30 s', ttl_column = 'ts') AS"
             " SELECT ts, count(*) FROM s WHERE {} GROUP BY 1"]
    for i in range(12):
        db.execute(f"CREATE CONTINUOUS VIEW gated{i} " + kinds[i % 3].format(f"k = {i}"))
        db.execute(f"CREATE CONTINUOUS VIEW plain{i} " + kinds[i % 3].format(f"k + 0 = {i}"))
    # Here and there one key has most of a batch, or an event is late.
    db.execute("""
        INSERT INTO s SELECT CASE WHEN n % 20000 < 900 THEN n / 20000 ELSE n % 41 END, n,
                             nullif(n % 50, 7),
                             to_timestamp(n - n * 7 % 50 - (n % 30011 = 0)::int * 9000)
        FROM generate_series(1, 100000) n""")
    db.sync()
    letters = "SELECT event, reason FROM weir.dead_letters WHERE query = %s::regclass ORDER BY 1"
    for i in range(12):
        assert sorted(db.rows(f"TABLE gated{i}")) == sorted(db.rows(f"TABLE plain{i}"))
        assert db.rows(letters, [f"gated{i}"]) == db.rows(letters, [f"plain{i}"]) != []


def start(db, options=""):
    db.execute(f"CREATE STREAM s (k int, n int) {options}")
    for k in range(5):
        db.execute(f"CREATE CONTINUOUS VIEW v{k} AS SELECT sum(n) FROM s WHERE k = {k}")
    db.sync()
    assert len(dormant(db)) == 5
    return db


def test_each_type_that_the_manual_names_has_a_gate(db):
    values = {kind: each for kind, each in VALUES.items() if kind not in ("bpchar", "interval")}
    values |= {"bytea": ["a", "b"], "time": ["10:00", "11:00"]}
    db.execute("CREATE TYPE mood AS ENUM ('low', 'fine', 'high'); CREATE DOMAIN positive AS int;"
               f"CREATE STREAM s ({', '.join(f'c_{kind} {kind}' for kind in values)})")
    for kind, each in values.items():
        db.execute(f"CREATE CONTINUOUS VIEW v_{kind} AS"
                   f" SELECT count(*) FROM s WHERE c_{kind} = '{each[0]}'")
    db.sync()
    assert dormant(db) == {f"v_{kind}" for kind in values}
    for i in (-1, 0, -1):
        db.execute(f"INSERT INTO s VALUES ({', '.join(repr(each[i]) for each in values.values())})")
        db.sync()
    assert {kind: db.value(f"TABLE v_{kind}") for kind in values} == dict.fromkeys(values, 1)


def versions(db):
    return dict(db.rows("SELECT query::text, xmin::text FROM weir_data._positions"))


def test_only_the_query_that_an_event_concerns_takes_a_step(db):
    before = versions(start(db))
    # A step would have to wait for this.
    db.connect(autocommit=False).execute("LOCK weir_data.v1")
    end_worker(db)
    db.execute("INSERT INTO s VALUES (3, 30), (9, 90), (NULL, 1)")
    db.sync()
    assert [view for view, version in versions(db).items() if version != before[view]] == ["v3"]
    assert db.value("TABLE v3") == 30
    assert db.rows("SELECT DISTINCT events_in, lag_events FROM weir.queries") == [(3, 0)]


def test_dormant_queries_hold_back_neither_writers_nor_retention(db):
    start(db, "WITH (retention = '1 ms', max_backlog = 5)")
    for _ in range(10):
        db.execute("INSERT INTO s SELECT 9, generate_series(1, 5)")
    wait_until(lambda: db.value("SELECT events FROM weir.streams") == 0, "retention")
    end_worker(db)
    db.execute("INSERT INTO s VALUES (0, 7)")
    db.sync()
    assert db.value("TABLE v0") == 7


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("command", ["ALTER CONTINUOUS VIEW v1 PAUSE", "LOCK weir_data.v1",
                                     "SELECT weir.retry('v1')"])
def test_an_open_command_loses_no_event(db, command, ending):
    start(db, "WITH (retention = '1 ms')")
    other = db.connect(autocommit=False)
    other.execute(command)
    for k, n in [(9, 1), (1, 10), (2, 20), (9, 1), (2, 20)]:
        db.execute(f"INSERT INTO s VALUES ({k}, {n})")
    wait_until(lambda: db.value("TABLE v2") == 40, "the others to go on")
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.sync("0.2 s")
    end_worker(db)
    other.execute(ending)
    db.sync()
    db.execute("ALTER CONTINUOUS VIEW v1 RESUME")
    db.sync()
    assert db.rows("TABLE v1 UNION ALL TABLE v2") == [(10,), (40,)]


def test_a_query_that_fails_as_it_wakes_is_reported_and_left_behind(db):
    start(db)
    db.execute("""
        CREATE TABLE t (n int);
        CREATE CONTINUOUS TRANSFORM f AS INSERT INTO t SELECT n FROM s WHERE k = 7;
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER fail BEFORE INSERT ON t EXECUTE FUNCTION fail()""")
    db.sync()
    assert "f" in dormant(db)
    db.execute("INSERT INTO s VALUES (7, 70), (0, 1)")
    with pytest.raises(psycopg.errors.DiskFull):
        db.sync()
    wait_until(lambda: db.rows("SELECT name::text FROM weir.queries WHERE lag_events > 0")
               == [("f",)], "the others to move on")
    db.execute("DROP TRIGGER fail ON t")
    db.sync()
    assert db.rows("TABLE t") == [(70,)]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("source", "grant"), [
    ("s", "SELECT ON s"), ("s", "SELECT (k) ON s"), ("plain", "SELECT ON plain"),
    ("s", "pg_read_all_data")])
def test_a_revoke_stops_a_dormant_query_before_it_passes_any_event(db, source, grant, restart):
    role = f"{db.name}_owner"
    start(db).execute(f"""
        CREATE VIEW plain AS TABLE s; CREATE ROLE {role}; GRANT {grant} TO {role};
        CREATE CONTINUOUS VIEW theirs AS SELECT count(*) FROM {source} WHERE k = 7;
        ALTER VIEW theirs OWNER TO {role}; INSERT INTO s VALUES (9, 9)""")
    db.sync()
    assert "theirs" in dormant(db)
    db.execute(f"REVOKE {grant} FROM {role}")
    if restart:
        end_worker(db)
    db.execute("INSERT INTO s VALUES (9, 9)")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.sync()
    wait_until(lambda: db.rows("SELECT name::text, events_in FROM weir.queries WHERE events_in < 2")
               == [("theirs", 1)], "the others to move on")


def test_a_replaced_transform_starts_after_what_it_has_passed_over(db):
    start(db)
    define = "CREATE OR REPLACE CONTINUOUS TRANSFORM f AS INSERT INTO t SELECT n FROM s WHERE k={}"
    db.execute(f"CREATE TABLE t (n int); {define.format(7)}")
    db.sync()
    db.execute("INSERT INTO s VALUES (8, 1)")
    db.sync()
    db.execute(define.format(8))
    db.execute("INSERT INTO s VALUES (7, 2), (8, 3)")
    db.sync()
    assert db.rows("TABLE t") == [(3,)]


def test_the_column_of_a_former_gate_can_be_dropped(db):
    start(db).execute("""ALTER STREAM s ADD COLUMN label text;
        CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM s WHERE label = 'a'""")
    db.sync()
    db.execute("CREATE OR REPLACE CONTINUOUS VIEW v AS SELECT sum(n) FROM s")
    db.execute("ALTER STREAM s DROP COLUMN label")
    before = versions(db)
    db.execute("INSERT INTO s VALUES (3, 30)")
    db.sync()
    assert {view for view, version in versions(db).items() if version != before[view]} == {
        "v", "v3"}
    assert db.rows("TABLE v UNION ALL TABLE v3") == [(30,), (30,)]


# A query that calls stuck() keeps the worker's round from ending.
STUCK = """
    CREATE TABLE released ();
    CREATE FUNCTION stuck() RETURNS int LANGUAGE plpgsql AS $$BEGIN
      WHILE NOT EXISTS (TABLE public.released) LOOP PERFORM pg_sleep(0.01); END LOOP;
      RETURN 1;
    END$$;"""


def test_a_query_that_has_just_gone_to_sleep_is_not_taken_to_be_behind(db):
    db.execute(STUCK + """
        CREATE STREAM s (k int) WITH (max_backlog = 5); INSERT INTO s SELECT generate_series(1, 9);
        CREATE STREAM other (n int); INSERT INTO other VALUES (1)""")
    db.sync()
    # The second keeps the round, at whose end the floor is stored, from ending.
    db.execute("""
        CREATE CONTINUOUS VIEW v WITH (start = 'latest') AS SELECT count(*) FROM s WHERE k = 1;
        CREATE CONTINUOUS VIEW slow AS SELECT sum(stuck()) FROM other""")
    try:
        wait_until(lambda: dormant(db) == {"v"}, "the view to go to sleep")
        db.execute("TRUNCATE s")
        assert db.value("SELECT count(*) FROM s") == 0
        db.execute("SET weir.backlog_timeout = 0; INSERT INTO s VALUES (1)")
    finally:
        db.execute("INSERT INTO released DEFAULT VALUES")
    db.sync()
    assert db.value("TABLE v") == 1


def test_a_query_does_not_go_to_sleep_on_a_retry_that_came_within_the_round(db):
    db.execute(STUCK + """
        CREATE STREAM other (n int); CREATE STREAM s (k int, n int);
        CREATE TABLE divisor AS SELECT 0 AS d;
        CREATE CONTINUOUS VIEW slow AS SELECT sum(stuck()) FROM other;
        CREATE CONTINUOUS VIEW v AS SELECT sum(n / (TABLE divisor)) FROM s WHERE k = 1;
        INSERT INTO s VALUES (1, 10)""")
    db.sync()
    assert dormant(db) == {"v"} and len(db.rows("TABLE weir.dead_letters")) == 1
    db.execute("UPDATE divisor SET d = 1; INSERT INTO other VALUES (1);"
               "INSERT INTO s VALUES (1, 5)")
    try:
        wait_until(lambda: db.rows("SELECT FROM weir.workers WHERE query = 'slow'::regclass"),
                   "the step that comes before that of v")
        assert db.value("SELECT weir.retry('v')") == 1 and db.value("TABLE v") is None
    finally:
        db.execute("INSERT INTO released DEFAULT VALUES")
    db.sync("10 s")
    assert db.value("TABLE v") == 15


def test_a_dormant_transform_passes_a_punctuation_on(db):
    db.execute("""
        CREATE STREAM s (k int, ts timestamptz) WITH (event_time = 'ts');
        CREATE STREAM ones (ts timestamptz) WITH (event_time = 'ts');
        CREATE CONTINUOUS TRANSFORM f AS INSERT INTO ones SELECT ts FROM s WHERE k = 1""")
    db.sync()
    assert dormant(db) == {"f"}
    db.execute("SELECT weir.advance('s', '2024-01-01')")
    db.sync()
    assert db.value("SELECT watermark = '2024-01-01' FROM weir.streams WHERE name::text = 'ones'")


@pytest.mark.parametrize(("first", "second", "letters"),
                         [("1 / n > 0", "k = 1", 1), ("k = 1", "1 / n > 0", 0)])
def test_an_error_before_the_comparison_is_still_met(db, first, second, letters):
    start(db).execute(f"""
        CREATE VIEW inner_view WITH (security_barrier) AS SELECT * FROM s WHERE {first};
        CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM inner_view WHERE {second}""")
    db.sync()
    db.execute("INSERT INTO s VALUES (2, 0)")
    db.sync()
    assert db.value("SELECT count(*) FROM weir.dead_letters") == letters


def test_a_function_that_is_replaced_is_no_constant(db):
    define = "CREATE OR REPLACE FUNCTION chosen() RETURNS int IMMUTABLE RETURN {}"
    start(db).execute(f"""{define.format(1)};
        CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM s WHERE k = chosen()""")
    db.sync()
    db.execute(define.format(2))
    db.execute("INSERT INTO s VALUES (2, 5)")
    db.sync()
    assert db.value("TABLE v") == 5


def test_a_dump_keeps_the_place_of_dormant_queries(db):
    start(db).execute("INSERT INTO s VALUES (0, 1), (9, 1)")
    db.sync()
    db.execute("INSERT INTO s VALUES (9, 1)")
    db.sync()
    db.execute("TRUNCATE s")
    restored = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    restored.psql(db.cluster.run("pg_dump", database=db.name))
    restored.execute("INSERT INTO s VALUES (0, 2), (1, 4)")
    restored.sync()
    assert restored.rows("TABLE v0 UNION ALL TABLE v1") == [(3,), (4,)]
    assert restored.rows("SELECT DISTINCT events_in FROM weir.queries") == [(5,)]
    restored.drop()


def test_more_queries_than_there_is_room_for_locks_or_programs(make_cluster):
    db = Database.create(make_cluster({
        "max_locks_per_transaction": 10, "max_connections": 10, "max_wal_senders": 0,
        "max_prepared_transactions": 0, "weir.state_memory": "256kB"}), "test")
    db.execute("CREATE STREAM s (k int)")
    for k in range(300):
        db.execute(f"CREATE CONTINUOUS VIEW v{k} AS"
                   f" SELECT k, count(*) FROM s WHERE k >= {k} GROUP BY k")
    for _ in range(2):
        db.execute("INSERT INTO s VALUES (100), (1000)")
        db.sync()
    for k in range(300):
        assert db.rows(f"TABLE v{k} ORDER BY k") == [(100, 2), (1000, 2)][k > 100:]

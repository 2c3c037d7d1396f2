"""Window functions on a stream give what the server's own give on a table of the same events."""

import datetime
import random
import re

import psycopg
import pytest

from harness.cluster import wait_until
from harness.database import Database

COLUMNS = "(seq int, ts timestamptz, k int, tag text, n int, x float8, d numeric, m mood)"
START = datetime.datetime(2024, 3, 1, tzinfo=datetime.timezone.utc)

# Sums of the floats are exact, so that any order of adding them gives the same.
FUNCTIONS = """
    count(*) OVER w a, sum(n) OVER w b, avg(n) FILTER (WHERE 10 / nullif(n, 0) > 1) OVER w c,
    min(n) OVER w d, max(tag) OVER w e, sum(x) OVER w f, sum(d) OVER w g, min(d) OVER w h,
    stddev(n) OVER w i, bool_or(n > 8) OVER w j, max(m) OVER w l, first_value(tag) OVER w o,
    last_value(m) OVER w p, nth_value(d, 3) OVER w q, md5(string_agg(tag, ',') OVER w) r,
    sum(100 / n) FILTER (WHERE n <> 0) OVER w t, digits(n) OVER w u"""

# {stream} and {time} are an ORDER BY, to which the table needs its ties added. {lead} leaves out
# of the table's answer the rows that still wait for the second after them.
QUERIES = [
    *(f"SELECT seq, {FUNCTIONS} FROM s WINDOW w AS ({window})" for window in [
        "PARTITION BY k {stream} ROWS 3 PRECEDING",
        "{stream} ROWS BETWEEN 70 PRECEDING AND 2 PRECEDING",
        "PARTITION BY (tag, m) {stream} ROWS UNBOUNDED PRECEDING",
        "PARTITION BY k {time} ROWS BETWEEN 45 PRECEDING AND CURRENT ROW",
        "PARTITION BY k {time} ROWS BETWEEN UNBOUNDED PRECEDING AND 40 PRECEDING",
        "{time} ROWS BETWEEN 1 PRECEDING AND 3 PRECEDING",
        "PARTITION BY k ORDER BY ts",
        "PARTITION BY tag ORDER BY ts RANGE '3 seconds' PRECEDING",
        "ORDER BY ts RANGE BETWEEN '1 minute' PRECEDING AND '2 seconds' PRECEDING",
        "PARTITION BY k ORDER BY ts RANGE BETWEEN UNBOUNDED PRECEDING AND '5 seconds' PRECEDING",
        "PARTITION BY k, m ORDER BY ts RANGE CURRENT ROW"]),
    """SELECT seq, row_number() OVER w a, lag(tag) OVER w b, lag(n, 40, -seq) OVER w c,
              lag(m, 0) OVER w d FROM s WINDOW w AS (PARTITION BY k {stream})""",
    """SELECT seq, rank() OVER w a, dense_rank() OVER w b, row_number() OVER ({time}) c
       FROM s WINDOW w AS (PARTITION BY k ORDER BY ts)""",
    """SELECT seq, tag, lead(d) OVER w a, lag(m, -2) OVER w b, lag(n) OVER w c
       FROM s WINDOW w AS (PARTITION BY k {stream}) {lead}""",
    """SELECT seq, m, lead(tag, 2, 'none') OVER w a, sum(n) OVER ({stream} ROWS 5 PRECEDING) b,
              max(n) OVER (PARTITION BY tag ORDER BY ts RANGE '9 seconds' PRECEDING) c,
              count(*) OVER (PARTITION BY m ORDER BY ts) d, lag(seq) OVER ({time}) e
       FROM s WINDOW w AS (PARTITION BY k {time}) {lead}""",
    """WITH positive AS (SELECT * FROM s WHERE n > 0)
       SELECT seq, name, sum(n * k) OVER (PARTITION BY name {time} ROWS 2 PRECEDING)
       FROM positive LEFT JOIN names USING (k)""",
    """SELECT seq, k, sum(is_new::int) OVER (PARTITION BY k {time} ROWS UNBOUNDED PRECEDING)
       FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY k {time}) > '3 seconds' AS is_new FROM s) x
       WHERE n <> 4""",
    """SELECT k, count(*), max(recent) FROM (
         SELECT k, sum(n) OVER (PARTITION BY k ORDER BY ts RANGE '8 seconds' PRECEDING) recent
         FROM s) x WHERE recent > 5 GROUP BY k""",
    "SELECT DISTINCT n - lag(n) OVER ({stream}) AS change FROM s",
]


def create_stream(db, options="event_time = 'ts', lateness = '10 seconds'"):
    db.execute(f"""CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
                   CREATE STREAM s {COLUMNS} WITH ({options})""")


def at(seconds):
    return START + datetime.timedelta(seconds=seconds)


def send(db, *events):
    """Each is (seconds, k, n)."""
    for seconds, k, n in events:
        db.execute("INSERT INTO s (ts, k, n) VALUES (%s, %s, %s)", [at(seconds), k, n])
    db.sync()


def advance(db, time):
    db.execute("SELECT weir.advance('s', %s)", [time])
    db.sync()


def random_events(rng, count):
    """Out of order, but never late."""
    clock = 0
    for seq in range(count):
        clock += rng.choices([0, 1, 2, 90], [40, 50, 9, 1])[0]
        yield (seq, at(clock - rng.choice([0, 0, 0, 1, 4, 10])), rng.choice([1, 1, 1, 2, 3, None]),
               rng.choice(["a", "b", "", "long " * 40, None]), rng.choice([*range(-2, 11), None]),
               rng.choice([0.5, -2, 1024, None]), rng.choice(["1", "1.00", "-0.125", None]),
               rng.choice(["sad", "fine", "glad", None]))


def on_table(query):
    query = query.format(stream="ORDER BY seq", time="ORDER BY ts, seq", lead="{lead}")
    # A RANGE window cannot name its ties, but keeps the order of input that is sorted already.
    query = re.sub(r"FROM s (WINDOW w AS \((?:PARTITION BY (.*) )?ORDER BY ts\b(?!,))",
                   lambda m: f"FROM (TABLE s ORDER BY {m[2] or 'ts'}, ts, seq) s {m[1]}", query)
    if not query.endswith("{lead}"):
        return query
    query = query.removesuffix("{lead}")
    complete = "SELECT seq, lead(seq, 2) OVER w later FROM s" + query[query.index(" WINDOW"):]
    return (f"SELECT * FROM ({query}) x"
            f" WHERE seq IN (SELECT seq FROM ({complete}) y WHERE later IS NOT NULL)")


def assert_same(db, view, query):
    ours = db.rows(f"SELECT v::text FROM {view} v ORDER BY 1")
    db.execute("SET search_path = plain, public")
    theirs = db.rows(f"SELECT v::text FROM ({query}) v ORDER BY 1")
    db.execute("RESET search_path")
    assert ours == theirs, query
    assert ours


@pytest.mark.parametrize("seed, memory", [(1, "128MB"), (2, "64kB")])
def test_against_the_server(make_cluster, seed, memory):
    rng = random.Random(seed)
    db = Database.create(make_cluster({"weir.state_memory": memory}), "test")
    create_stream(db)
    db.execute(f"""
        CREATE SCHEMA plain;
        CREATE TABLE plain.s {COLUMNS};
        CREATE TABLE names (k, name) AS VALUES (1, 'one'), (2, 'two'), (3, 'two');
        CREATE FUNCTION add_digit(int, int) RETURNS int STRICT RETURN ($1 * 10 + $2) % 9973;
        CREATE AGGREGATE digits(int) (sfunc = add_digit, stype = int)""")
    for number, query in enumerate(QUERIES):
        live = query.format(stream="", time="ORDER BY ts", lead="")
        db.execute(f"CREATE CONTINUOUS VIEW v{number} AS {live}")

    events = list(random_events(rng, 700))
    restarts = [200, 450]
    while events:
        size = rng.choice([1, 2, 10, 35, 120])
        with db.session.transaction():
            for table in "public.s", "plain.s":
                with db.session.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    for event in events[:size]:
                        copy.write_row(event)
        del events[:size]
        if rng.random() < 0.7:
            db.sync()
        if restarts and len(events) < restarts[-1]:
            restarts.pop()
            db.cluster.restart("immediate")
            db.disconnect()
    advance(db, at(10 ** 6))
    assert db.rows("SELECT message FROM weir.dead_letters") == []
    for number, query in enumerate(QUERIES):
        assert_same(db, f"v{number}", on_table(query))
    db.disconnect()


def test_frames_and_ties_longer_than_a_batch(own_db):
    db = own_db
    create_stream(db)
    db.execute(f"CREATE SCHEMA plain; CREATE TABLE plain.s {COLUMNS}")
    query = """SELECT seq, sum(n) OVER w a, lead(n, 2) OVER w b,
                      sum(d) OVER (ORDER BY ts RANGE '1 second' PRECEDING) c
               FROM s WINDOW w AS ({time} ROWS 5000 PRECEDING) {lead}"""
    db.execute("CREATE CONTINUOUS VIEW v AS " + query.format(time="ORDER BY ts", lead=""))
    for first in range(0, 18000, 6000):
        for table in "public.s", "plain.s":
            db.execute(f"""INSERT INTO {table} (seq, ts, n, d)
                           SELECT i, %s + i / 4500 * interval '1 second', i %% 7, i
                           FROM generate_series({first}, {first + 5999}) i""", [START])
        advance(db, at((first + 5999) // 4500))
        db.cluster.restart()
        db.disconnect()
    advance(db, at(100))
    assert_same(db, "v", on_table(query))


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp"])
def test_days_and_months_follow_the_views_time_zone(db, kind):
    db.execute(f"""SET TimeZone = 'Europe/Paris';
                   CREATE STREAM s (ts {kind}) WITH (event_time = 'ts', lateness = '1 day');
                   CREATE SCHEMA plain;
                   CREATE TABLE plain.s AS SELECT ts::{kind} FROM generate_series(
                     timestamptz '2023-10-20', '2024-04-05', '50 minutes') ts""")
    query = """SELECT ts, count(*) OVER (ORDER BY ts RANGE '1 day' PRECEDING) a,
                      count(*) OVER (ORDER BY ts
                                     RANGE BETWEEN '1 month' PRECEDING AND '2 days' PRECEDING) b
               FROM s"""
    db.execute(f"CREATE CONTINUOUS VIEW v AS {query}; INSERT INTO s TABLE plain.s")
    advance(db, "2025-01-01")
    assert_same(db, "v", query)


def test_a_value_that_has_left_leaves_no_trace(db):
    db.execute("""
        CREATE STREAM s (seq int, x float8, d numeric);
        CREATE CONTINUOUS VIEW v AS SELECT seq, sum(x) OVER w x, sum(d) OVER w d
          FROM s WINDOW w AS (ROWS 1 PRECEDING);
        INSERT INTO s SELECT seq, x::float8, x::numeric
          FROM unnest('{1e300,1,2,Infinity,1,2,NaN,1,2,0.001,1,2}'::text[])
               WITH ORDINALITY u(x, seq)""")
    db.sync()
    assert db.rows("SELECT x, d::text FROM v WHERE seq % 3 = 0") == [(3, "3")] * 4


def test_when_rows_appear(db):
    create_stream(db)
    views = {"at_once": "sum(n) OVER (ROWS 1 PRECEDING)",
             "by_rows": "sum(n) OVER (ORDER BY ts ROWS 1 PRECEDING)",
             "by_range": "sum(n) OVER (ORDER BY ts)",
             "ahead": "lead(n) OVER (ORDER BY ts)"}
    for name, call in views.items():
        db.execute(f"CREATE CONTINUOUS VIEW {name} AS SELECT n, {call} AS value FROM s")

    def shown():
        return [dict(db.rows(f"TABLE {name}")) for name in views]

    send(db, (5, 1, 2), (0, 1, 1))
    assert shown() == [{2: 2, 1: 3}, {}, {}, {}]
    advance(db, at(0))
    assert shown()[1:] == [{1: 1}, {}, {}]
    send(db, (0, 1, 4))
    assert shown()[1:] == [{1: 1, 4: 5}, {}, {1: 4}]
    advance(db, at(0.000001))
    assert shown()[1:] == [{1: 1, 4: 5}, {1: 5, 4: 5}, {1: 4}]

    send(db, (0, 1, 8))
    advance(db, at(6))
    assert shown() == [{2: 2, 1: 3, 4: 5, 8: 12}, {1: 1, 4: 5, 2: 6}, {1: 5, 4: 5, 2: 7},
                       {1: 4, 4: 2}]
    assert db.rows("SELECT reason, event->>'n' FROM weir.dead_letters") == [("late", "8")] * 3


def stored(db, purpose):
    return db.value("SELECT count(*) FROM " + db.value(
        "SELECT oid::regclass::text FROM pg_class WHERE relname = %s", [f"v${purpose}"]))


def test_arrival_time_needs_no_further_event(db):
    db.execute("""
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v AS
          SELECT sum(n) OVER (ORDER BY weir.arrival_time() RANGE '0.2 seconds' PRECEDING) FROM s;
        INSERT INTO s VALUES (1), (2)""")
    wait_until(lambda: db.rows("TABLE v") == [(3,), (3,)], "the rows")
    wait_until(lambda: stored(db, "partitions0") == 0, "the partition to go")


def test_a_partition_goes_with_its_frame(db):
    create_stream(db)
    db.execute("""CREATE CONTINUOUS VIEW v AS
                  SELECT n, count(*) OVER (PARTITION BY k ORDER BY ts RANGE '1 minute' PRECEDING)
                  FROM s""")
    db.execute("INSERT INTO s (ts, k) SELECT %s, greatest(i, 0) FROM generate_series(-99, 99) i",
               [START])
    advance(db, at(60))
    assert stored(db, "partitions0") == 100
    send(db, (60, 0, 1))
    advance(db, at(61))
    assert stored(db, "partitions0") == 1
    advance(db, at(121))
    assert (stored(db, "partitions0"), stored(db, "queues")) == (0, 0)
    send(db, (121, 0, 2))
    advance(db, at(122))
    assert db.rows("SELECT * FROM v WHERE n > 0 ORDER BY n") == [(1, 101), (2, 1)]


def test_a_step_writes_no_more_for_a_long_frame(own_db):
    db = own_db
    db.execute("""CREATE STREAM s (x float8);
                  CREATE CONTINUOUS VIEW v AS SELECT max(x) OVER (ROWS 20000 PRECEDING) FROM s;
                  INSERT INTO s SELECT random() FROM generate_series(1, 21000)""")
    db.sync()
    written = []
    for _ in range(9):
        before = db.wal_position()
        db.execute("INSERT INTO s VALUES (random())")
        db.sync()
        written.append(db.wal_position() - before)
    assert sorted(written)[4] < 4000


@pytest.mark.parametrize("window", ["ROWS 2 PRECEDING", "ORDER BY ts ROWS 2 PRECEDING",
                                    "ORDER BY ts RANGE '1 hour' PRECEDING"])
@pytest.mark.parametrize("call", [
    "sum(4 / n)",
    "sum(CASE n WHEN 2 THEN -1e308 ELSE 1e308 END::float8)",
    "array_agg(array_fill(n, ARRAY[sign(n)::int]))"])
def test_an_event_that_fails_is_set_aside_alone(db, window, call):
    create_stream(db)
    query = f"SELECT n, {call} OVER ({window}) FROM s"
    db.execute(f"CREATE CONTINUOUS VIEW v AS {query}")
    db.execute("""INSERT INTO s (ts, n) SELECT %s + i * interval '1 second', n
                  FROM unnest(ARRAY[4, 0, 2]) WITH ORDINALITY u(n, i)""", [START])
    db.execute("CREATE SCHEMA plain; CREATE TABLE plain.s AS SELECT * FROM s WHERE n <> 0")
    advance(db, at(100))
    assert_same(db, "v", query)
    assert db.rows("SELECT reason, event->>'n' FROM weir.dead_letters") == [("error", "0")]


@pytest.mark.parametrize("call", ["lead(n) OVER ()", "sum(n) OVER (ORDER BY ts)"])
def test_a_row_that_fails_after_waiting_holds_up_no_other(db, call):
    create_stream(db)
    db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT 12 / n AS part, {call} FROM s")
    send(db, (0, 1, 1), (1, 1, 0), (2, 1, 2), (3, 1, 3), (200, 1, 4))
    assert db.rows("SELECT part FROM v ORDER BY 1") == [(4,), (6,), (12,)]
    assert db.rows("SELECT event->>'n' FROM weir.dead_letters") == [("0",)]


def test_a_value_that_fails_leaves_only_its_row_out(db):
    create_stream(db)
    db.execute("""
        CREATE FUNCTION share(total int) RETURNS int RETURN 12 / total;
        CREATE AGGREGATE share_of(int) (sfunc = int4pl, combinefunc = int4pl, stype = int,
                                        finalfunc = share);
        CREATE CONTINUOUS VIEW v AS
          SELECT n, share_of(n) OVER (ORDER BY ts RANGE '1 second' PRECEDING) FROM s""")
    send(db, (0, 1, 1), (1, 1, 2), (2, 1, -2), (3, 1, 8), (200, 1, 0))
    assert db.rows("TABLE v ORDER BY n") == [(1, 12), (2, 4), (8, 2)]
    assert db.rows("SELECT event->>'n' FROM weir.dead_letters") == [("-2",)]


def test_a_retried_event_cannot_come_out_of_order(db):
    create_stream(db)
    db.execute("""CREATE TABLE divisors AS SELECT 1 AS k, 0 AS by UNION SELECT 2, 1;
                  CREATE CONTINUOUS VIEW v AS
                    SELECT n, sum(n / by) OVER (ORDER BY ts) FROM s JOIN divisors USING (k)""")
    send(db, (0, 1, 1), (1, 2, 2), (100, 1, 4))
    db.execute("UPDATE divisors SET by = 1")
    db.execute("SELECT weir.retry('v')")
    db.sync()
    advance(db, at(200))
    assert db.rows("TABLE v ORDER BY n") == [(2, 2), (4, 6)]
    assert db.rows("SELECT reason, event->>'n' FROM weir.dead_letters") == [("late", "1")]


def test_the_types_that_a_frame_stores_cannot_change(db):
    db.execute("""CREATE TYPE pair AS (a int, b int);
                  CREATE STREAM s (n int);
                  CREATE CONTINUOUS VIEW v AS SELECT (lag((n, n)::pair) OVER ()).a FROM s""")
    with pytest.raises(psycopg.Error, match="has stored values"):
        db.execute("ALTER TYPE pair DROP ATTRIBUTE b")


def test_a_window_above(db):
    create_stream(db)
    db.execute("""
        CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS
          WITH recent AS (SELECT ts, sum(n) OVER (ORDER BY ts RANGE '30 seconds' PRECEDING) FROM s)
          SELECT window_start, max(sum) FROM tumble(recent, ts, '1 minute') GROUP BY 1""")
    send(db, (0, 1, 1), (59.999999, 1, 2), (40, 1, 0), (55, 1, 4), (60, 1, 8))
    advance(db, at(60))
    assert db.rows("TABLE v") == [(at(0), 6)]


def test_truncate_forgets_the_frames(db):
    create_stream(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT sum(n) OVER (ORDER BY ts) FROM s")
    send(db, (0, 1, 1), (1, 1, 2))
    advance(db, at(1))
    db.execute("TRUNCATE v")
    send(db, (1, 1, 4))
    advance(db, at(2))
    assert db.rows("TABLE v") == [(4,)]

"""session()."""

import pytest
from psycopg import errors
from window_check import WindowCheck

from harness.cluster import wait_until
from harness.database import Database

# Each group is in one session, or its sessions close together.
FINAL_QUERIES = [
    "SELECT k, window_start, window_end, count(*), array_agg(seq ORDER BY ts, seq), max(m)"
    " FROM {w} w GROUP BY 1, 2, 3",
    "SELECT k, window_start, sum(n) FROM {w} w GROUP BY 1, 2 HAVING count(*) > 1",
    "SELECT k, window_start, window_end, count(*), min(n) FROM {w} w WHERE n > 9 GROUP BY 1, 2, 3",
    "SELECT k, window_start, tag, max(window_end - ts), count(DISTINCT n)"
    " FROM {w} w JOIN tags USING (j) GROUP BY 1, 2, ROLLUP (3)",
    "SELECT window_end, count(*), sum(n) FROM {w} w GROUP BY 1",
    "SELECT seq, window_start, window_end, m FROM {w} w",
    "SELECT seq, window_start FROM {w} w WHERE n < 5",
    "SELECT seq, n + 1 AS more FROM {w} w WHERE window_end - window_start > '12 seconds'",
]
QUERIES = [
    *FINAL_QUERIES,
    "SELECT k, count(DISTINCT window_start), max(window_end), min(n) FROM {w} w GROUP BY 1",
    "SELECT k, count(*), max(length) FROM (SELECT k, window_end - window_start AS length"
    " FROM {w} w GROUP BY k, window_start, window_end) g GROUP BY k",
]
BY_KEY = "session(s, ts, '10 seconds', partition_by => k)"


def model(emit, partition="k", source="log", gap=10):
    return f"""
        SELECT * FROM (
          SELECT *, min(ts) OVER whole AS window_start,
                 max(ts) OVER whole + '{gap} seconds' AS window_end
          FROM (SELECT *, count(*) FILTER (WHERE pause >= '{gap} seconds')
                            OVER (PARTITION BY {partition} ORDER BY ts, seq) AS number
                FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY {partition} ORDER BY ts, seq)
                                  AS pause
                      FROM (SELECT * FROM {source}) e WHERE ts <= (TABLE watermark)) e) e
          WINDOW whole AS (PARTITION BY {partition}, number)) e
        WHERE {"window_end <= (TABLE watermark)" if emit == "final" else "true"}"""


class SessionCheck(WindowCheck):
    def __init__(self, db):
        super().__init__(db)
        db.execute("CREATE TABLE advances (ts timestamptz);"
                   "CREATE VIEW watermark AS SELECT greatest(max(ts) - interval '20 seconds',"
                   "  (SELECT max(ts) FROM advances)) FROM log")

    def add_all(self, emit):
        for query in FINAL_QUERIES if emit == "final" else QUERIES:
            self.add(query, BY_KEY, model(emit), emit)

    def advance(self, seconds):
        self.db.execute(f"INSERT INTO advances VALUES (t({seconds}));"
                        f"SELECT weir.advance('s', t({seconds}))")

    def close_all(self):
        self.advance(self.clock + 1000)
        self.compare()
        for view in self.models:
            assert (self.stored(view, "partitions0"), self.stored(view, "queues")) == (0, 0)


@pytest.fixture
def check(db):
    return SessionCheck(db)


@pytest.fixture(params=["updates", "final"])
def emit(request):
    return request.param


def test_sessions_agree_with_plain_sql(check, emit):
    check.add_all(emit)
    check.add("SELECT window_start, window_end, count(*) FROM {w} w GROUP BY 1, 2",
              "session(s, '4 seconds')", model(emit, "1", gap=4), emit)
    check.add("WITH odd AS (SELECT * FROM s WHERE n % 2 = 1) SELECT upper(k), j, window_start,"
              " window_end, sum(n) FROM {w} w GROUP BY 1, 2, 3, 4",
              "session(odd, ts, '1 minute', partition_by => (upper(k), j))",
              model(emit, "k, j", "log WHERE n % 2 = 1", 60), emit)
    for count in [1, 20, 3, 1, 1, 40, 2, 5, 600, 4, 5000, 1, 7]:
        check.write_random(count)
        check.compare()
    check.close_all()


def test_sessions_survive_restarts_with_little_memory(make_cluster, emit):
    db = Database.create(make_cluster({"weir.state_memory": "64kB"}), "test")
    check = SessionCheck(db)
    check.add_all(emit)
    for mode in ["fast", "immediate"]:
        check.write_random(6000, keys=1000)
        check.compare()
        check.write_random(500, keys=1000)
        db.disconnect()
        db.cluster.restart(mode)
    check.compare()
    check.close_all()
    db.disconnect()


def test_an_event_out_of_order_bridges_two_sessions(check, emit):
    check.add_all(emit)
    for event in [(0, "a"), (16, "a"), (0, "b"), (10, "b"), (8, "a")]:
        check.write([(*event, 0, 10)])
        check.compare()
    for seconds in [0, 9, 10, 16, 25, 26]:
        check.advance(seconds)
        check.compare()
    assert check.db.rows("SELECT k, extract(epoch FROM window_start - t(0)),"
                         " extract(epoch FROM window_end - t(0)), count FROM v0 ORDER BY 1, 2") == [
        ("a", 0, 26, 3), ("b", 0, 10, 1), ("b", 10, 20, 1)]
    check.close_all()


def test_ties_keep_the_order_of_the_stream(check):
    check.db.execute("CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS SELECT window_start,"
                     " array_agg(seq) FROM session(s, '1 minute') GROUP BY 1")
    for count in [700, 1, 5000, 300, 2]:
        check.write([(check.random.randrange(4), "a", 0, 0) for _ in range(count)])
        check.db.sync()
    check.advance(100)
    check.db.sync()
    assert check.db.value("SELECT array_agg FROM v") == check.db.value(
        "SELECT array_agg(seq ORDER BY ts, seq) FROM log")


def test_a_late_event_joins_no_session(check, emit):
    view = check.add(QUERIES[0], BY_KEY, model(emit, source="log WHERE n > 0"), emit)
    check.write([(0, "a", 0, 1), (25, "b", 0, 1), (4, "a", 0, 0), (5, "a", 0, 1)])
    check.close_all()
    assert check.db.rows("SELECT query::text, reason, event->>'seq' FROM weir.dead_letters") == [
        (view, "late", "3")]


def test_an_event_that_raises_bridges_nothing(check, emit):
    for query in ["SELECT k, window_start, window_end, sum(60 / n) FROM {w} w GROUP BY 1, 2, 3",
                  "SELECT seq, window_start, window_end, 60 / n AS part FROM {w} w"]:
        check.add(query, BY_KEY, model(emit, source="log WHERE n <> 0"), emit)
    check.write([(0, "a", 0, 1), (8, "a", 0, 0), (16, "a", 0, 2), (17, "a", 0, 3), (8, "b", 0, 4)])
    check.advance(16)
    check.compare()
    check.close_all()
    assert check.db.rows("SELECT message, event->>'n' FROM weir.dead_letters") == [
        ("division by zero", "0")] * 2


def test_a_session_on_arrival_time_closes_by_itself(db):
    db.execute("CREATE STREAM pings (n int)")
    db.execute("CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS SELECT window_start, sum(n)"
               " FROM session(pings, '200 milliseconds') WHERE n > 1 GROUP BY 1")
    db.execute("INSERT INTO pings VALUES (1), (2), (3)")
    wait_until(lambda: db.rows("SELECT sum FROM v") == [(5,)], "the session to close")


def test_closed_sessions_can_be_counted_in_windows(check):
    check.db.execute(f"""
        CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS
        WITH visits AS (SELECT k, window_end AS ended, count(*) AS n FROM {BY_KEY}
                        GROUP BY k, window_start, window_end)
        SELECT window_start, count(*), max(n) FROM tumble(visits, ended, '1 minute') GROUP BY 1""")
    for _ in range(5):
        check.write_random(40)
        check.db.sync()
        assert check.db.rows("TABLE v ORDER BY 1") == check.db.rows(f"""
            SELECT date_trunc('minute', window_end), count(*), max(n)
            FROM (SELECT window_end, count(*) AS n FROM ({model("final")}) w GROUP BY k, 1) g
            WHERE date_trunc('minute', window_end) + '1 minute' <= (TABLE watermark)
            GROUP BY 1 ORDER BY 1""")


@pytest.mark.parametrize("query", [QUERIES[0], QUERIES[2], QUERIES[5]])
def test_closed_sessions_go_with_their_ttl(check, query):
    check.db.execute("CREATE CONTINUOUS VIEW v WITH (emit = 'final', ttl = '1 minute',"
                     f" ttl_column = 'window_end') AS {query.format(w=BY_KEY)}")
    check.models["v"] = query.format(
        w=f"({model('final')} AND window_end >= (SELECT max(ts) FROM log) - interval '1 minute')"
    ), query
    for count in [30, 100, 7, 30]:
        check.write_random(count)
        check.compare()


def test_whole_sessions_are_aggregated_without_keeping_their_rows(check, emit):
    whole, filtered = (check.add(query, BY_KEY, model(emit), emit) for query in QUERIES[:3:2])
    check.write([(0, "a", 0, 10), (5, "a", 0, 10)])
    check.advance(6)
    check.compare()
    assert (check.stored(whole, "queues"), check.stored(filtered, "queues")) == (0, 1)


def test_a_million_events_in_any_order_come_out_in_order(make_cluster):
    db = Database.create(make_cluster({"weir.state_memory": "64kB"}), "test")
    db.execute("CREATE STREAM s (ts timestamptz) WITH (event_time = 'ts', lateness = '1000 days')")
    db.execute("CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS SELECT window_start,"
               " window_end - window_start AS length, count(*) FROM session(s, '2 seconds')"
               " GROUP BY window_start, window_end")
    db.execute("INSERT INTO s SELECT to_timestamp(i + i / 1000 * 5)"
               " FROM (SELECT i * 7919 % 1000000 FROM generate_series(1::int8, 1000000) i) e (i)")
    db.sync()
    db.execute("SELECT weir.advance('s', to_timestamp(2000000))")
    db.sync()
    assert db.rows("SELECT extract(epoch FROM length), count, count(*) FROM v GROUP BY 1, 2") == [
        (1001, 1000, 1000)]
    assert db.value('SELECT count(*) FROM weir_data."v$queues"') == 0
    db.disconnect()


@pytest.mark.parametrize("query", [
    f"SELECT window_start, count(*) FROM {BY_KEY} GROUP BY 1",
    f"SELECT k, count(*) FROM {BY_KEY} GROUP BY 1",
    f"SELECT k, window_start, count(*) FROM {BY_KEY} GROUP BY ROLLUP (1, 2)",
])
def test_a_group_of_several_sessions_is_never_final(check, query):
    with pytest.raises(errors.FeatureNotSupported, match="not in just one window"):
        check.db.execute(f"CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS {query}")

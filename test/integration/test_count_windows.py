"""first_rows(), last_rows() and batch_rows()."""

import pytest
from psycopg import errors
from window_check import WindowCheck

from harness.database import Database

QUERIES = [
    "SELECT seq, k, n * 2 AS twice, m FROM {w} w",
    "SELECT count(*), sum(n), min(n), max(m), count(DISTINCT n) AS kinds FROM {w} w",
    "SELECT k, array_agg(n ORDER BY seq), percentile_disc(0.5) WITHIN GROUP (ORDER BY n)"
    " FROM {w} w GROUP BY k",
    "SELECT j, avg(n), sum(60 / (n - 7)) FILTER (WHERE n <> 7) FROM {w} w WHERE n > 5"
    " GROUP BY ROLLUP (j)",
    "SELECT tag, count(*), max(n) FROM {w} w JOIN tags USING (j) GROUP BY tag",
    "SELECT seq, tag FROM {w} w JOIN tags USING (j)",
    "SELECT c, count(*) FROM (SELECT j, count(*) AS c FROM {w} w GROUP BY j) g GROUP BY c",
]
FINAL_QUERIES = [
    "SELECT seq, batch_number, m FROM {w} w WHERE n > 10",
    "SELECT k, j, batch_number, array_agg(seq), max(n) FROM {w} w GROUP BY 1, 2, 3",
    "SELECT k, j, batch_number, tag, sum(n) FROM {w} w JOIN tags USING (j) WHERE n < 15"
    " GROUP BY 1, 2, 3, ROLLUP (tag)",
]
CONDITIONS = {"first_rows": "i < {0}", "last_rows": "i >= total - {0}", "batch_rows": "true"}


def model(condition, size, partition="1", source="log"):
    return (f"SELECT *, i / {size} + 1 AS batch_number FROM (SELECT *,"
            f" row_number() OVER (PARTITION BY {partition} ORDER BY seq) - 1 AS i,"
            f" count(*) OVER (PARTITION BY {partition}) AS total FROM {source}) e"
            f" WHERE {condition.format(size)}")


def add_views(check, name, size):
    for query in QUERIES:
        check.add(query, f"{name}(s, {size}, partition_by => k)",
                  model(CONDITIONS[name], size, "k"))


def add_final_views(check, size):
    for query in FINAL_QUERIES:
        check.add(query, f"batch_rows(s, {size}, partition_by => (k, j))",
                  model("i < total - total % {0}", size, "k, j"), "final")


@pytest.fixture
def check(db):
    return WindowCheck(db)


@pytest.mark.parametrize("name", CONDITIONS)
def test_count_windows_agree_with_plain_sql(check, name):
    add_views(check, name, 5)
    check.add(QUERIES[1], f"{name}(s, 700)", model(CONDITIONS[name], 700))
    check.db.execute("CREATE VIEW odd AS SELECT * FROM s WHERE n % 2 = 1")
    check.add(QUERIES[0], f"{name}(odd, 3, partition_by => (upper(k), m))",
              model(CONDITIONS[name], 3, "k, m", "log WHERE n % 2 = 1"))
    for count in [1, 3, 10, 1, 40, 2, 600, 5, 300, 5000, 1, 7]:
        check.write_random(count)
        check.compare()


def test_full_batches_agree_with_plain_sql(check):
    add_final_views(check, 4)
    check.add("SELECT batch_number, count(*), sum(n) FROM {w} w GROUP BY 1", "batch_rows(s, 900)",
              model("i < total - total % {0}", 900), "final")
    check.add(QUERIES[0], "first_rows(s, 20)", model("i < {0}", 20), "final")
    for count in [1, 3, 30, 1, 40, 2, 600, 5, 300, 5000, 1, 7]:
        check.write_random(count)
        check.compare()


def test_count_windows_and_tumbling_windows_stack(check):
    query = "SELECT window_start, count(*), max(n) FROM {w} w GROUP BY 1"
    minutes = "SELECT *, date_trunc('minute', ts) AS window_start FROM ({}) e"
    check.add(query, "(WITH latest AS (SELECT * FROM last_rows(s, 30, partition_by => k))"
              " SELECT * FROM tumble(latest, ts, '1 minute'))",
              minutes.format(model(CONDITIONS["last_rows"], 30, "k")))
    check.add(query, "(WITH minutes AS (SELECT * FROM tumble(s, '1 minute'))"
              " SELECT * FROM last_rows(minutes, 3, partition_by => window_start))",
              minutes.format(model(CONDITIONS["last_rows"], 3, "date_trunc('minute', ts)")))
    for count in [1, 100, 7, 300]:
        check.write_random(count)
        check.compare()


def test_count_windows_survive_restarts_with_little_memory(make_cluster):
    db = Database.create(make_cluster({"weir.state_memory": "64kB"}), "test")
    check = WindowCheck(db)
    add_views(check, "last_rows", 3)
    add_final_views(check, 2)
    check.add(QUERIES[1], "first_rows(s, 2, partition_by => k)", model("i < {0}", 2, "k"))
    for mode in ["fast", "immediate", "fast"]:
        check.write_random(6000, keys=2000)
        check.compare()
        check.write_random(50, keys=2000)
        db.disconnect()
        db.cluster.restart(mode)
    check.compare()
    db.disconnect()


def test_an_event_that_is_filtered_out_fills_its_batch(check):
    view = check.add("SELECT batch_number, sum(n) FROM {w} w WHERE n > 0 GROUP BY 1",
                     "batch_rows(s, 2)", model("i < total - total % {0}", 2), "final")
    check.write([(0, "a", 0, 5)])
    check.compare()
    assert check.stored(view, "queues") == 1
    check.write([(0, "a", 0, -1)])
    check.compare()
    assert check.db.rows(f"TABLE {view}") == [(1, 5)]
    assert check.stored(view, "queues") == 0


def test_a_row_takes_back_what_it_added(check):
    db = check.db
    db.execute("CREATE CONTINUOUS VIEW v AS"
               " SELECT tag, sum(n) FROM last_rows(s, 2) JOIN tags USING (j) GROUP BY tag")
    check.write([(0, "a", 1, 1), (0, "a", 1, 2)])
    db.sync()
    db.execute("UPDATE tags SET tag = 'z' WHERE j = 1")
    check.write([(0, "a", 1, 4)])
    db.sync()
    assert db.rows("TABLE v ORDER BY 1") == [("x", 2), ("z", 4)]
    check.write([(0, "a", 9, 0), (0, "a", 9, 0)])
    db.sync()
    assert db.rows("TABLE v") == []
    assert check.stored("v", "queues") == 0


@pytest.mark.parametrize("name, emit", [("first_rows", "updates"), ("last_rows", "updates"),
                                        ("batch_rows", "updates"), ("batch_rows", "final")])
def test_an_event_that_raises_does_not_count(check, name, emit):
    condition = "i < total - total % {0}" if emit == "final" else CONDITIONS[name]
    naive = model(condition, 3, "k", "log WHERE n <> 0")
    window = f"{name}(s, 3, partition_by => k)"
    number = "batch_number" if name == "batch_rows" else "j"
    check.add(f"SELECT k, {number}, sum(60 / n) FROM {{w}} w GROUP BY 1, 2", window, naive, emit)
    check.add(f"SELECT seq, {number}, 60 / n AS part FROM {{w}} w", window, naive, emit)
    for values in [[1, 0], [0, 2, 3, 4], [5, 6, 10]]:
        check.write([(0, key, 0, n) for n in values for key in "ab"])
        check.compare()
    assert check.db.rows("SELECT message, event->>'n', count(*) FROM weir.dead_letters"
                         " GROUP BY 1, 2") == [("division by zero", "0", 8)]


def test_truncate_starts_the_count_again(check):
    add_views(check, "last_rows", 5)
    add_final_views(check, 3)
    check.write_random(100)
    check.compare()
    for table in ["log", *check.models]:
        check.db.execute(f"TRUNCATE {table}")
    check.write_random(30)
    check.compare()


def test_wide_rows_wait_and_leave(db):
    db.execute("CREATE STREAM s (n int, body text)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(DISTINCT body), min(n)"
               " FROM last_rows(s, 40)")
    for first in range(0, 120, 30):
        db.execute("INSERT INTO s SELECT i, (SELECT string_agg(md5((i * j)::text), '')"
                   " FROM generate_series(1, 1 + i %% 3 * 2000) j)"
                   " FROM generate_series(%s::int + 1, %s::int + 30) i", [first, first])
        db.sync()
    assert db.rows("TABLE v") == [(40, 81)]


def test_a_million_rows_leave_their_queue_at_once(make_cluster):
    db = Database.create(make_cluster({"weir.state_memory": "4MB"}), "test")
    db.execute("CREATE STREAM s (n int)")
    db.execute("CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS"
               " SELECT batch_number, count(*), sum(n) FROM batch_rows(s, 1000000) GROUP BY 1")
    db.execute("INSERT INTO s SELECT generate_series(1, 999999)")
    db.sync()
    assert db.rows("TABLE v") == []
    db.execute("INSERT INTO s VALUES (1000000)")
    db.sync()
    assert db.rows("TABLE v") == [(1, 1000000, 500000500000)]
    assert db.value('SELECT count(*) FROM weir_data."v$queues"') == 0
    db.disconnect()


@pytest.mark.parametrize("query, message", [
    ("SELECT n FROM last_rows(s, 2)", "with last_rows"),
    ("SELECT count(*) FROM first_rows(s, 2)", "not in just one window"),
    ("SELECT batch_number, count(*) FROM batch_rows(s, 2, partition_by => k) GROUP BY 1",
     "not in just one window"),
    ("SELECT batch_number, count(*) FROM batch_rows(s, 2) GROUP BY ROLLUP (1)",
     "not in just one window"),
])
def test_what_never_becomes_final_is_refused(check, query, message):
    with pytest.raises(errors.FeatureNotSupported, match=message):
        check.db.execute(f"CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS {query}")

"""LIMIT, DISTINCT ON and the ranking functions give what plain SQL gives."""

import re

import psycopg
import pytest

from changing_rows import ChangingRows
from harness.database import Database

# Whichever of some peers are taken, these give the same rows.
LIMITS = [
    "SELECT id, word FROM {r} r ORDER BY word DESC, id LIMIT 5",
    "SELECT i, f FROM {r} r ORDER BY i DESC NULLS LAST, f LIMIT 70 OFFSET 30",
    "SELECT id, m FROM {r} r ORDER BY m NULLS FIRST, id % 7 USING >, id, i OFFSET 20",
    "SELECT id, n FROM {r} r ORDER BY n DESC FETCH FIRST 3 ROWS WITH TIES",
    "SELECT i FROM {r} r ORDER BY i OFFSET 4 FETCH FIRST 9 ROWS WITH TIES",
    "SELECT count(*) FROM (SELECT FROM {r} r LIMIT 130) x",
    "SELECT count(*) FROM (SELECT FROM {r} r ORDER BY f LIMIT 0) x",
    "SELECT id FROM {r} r WHERE g = 1 ORDER BY f LIMIT ALL OFFSET NULL",
    "SELECT DISTINCT ON (g, m) g, m, id, ts FROM {r} r ORDER BY m, g, ts DESC, id",
    "SELECT DISTINCT ON (word) word, f FROM {r} r ORDER BY word USING ~>~, f LIMIT 4",
    "SELECT DISTINCT ON (g) g, generate_series(1, g) FROM {r} r ORDER BY g, f",
    "SELECT DISTINCT i / 2 FROM {r} r ORDER BY 1 LIMIT 3",
    "(SELECT f FROM {r} r ORDER BY f LIMIT 9) UNION ALL (SELECT i FROM {r} r ORDER BY i LIMIT 9)"
    " ORDER BY 1 DESC LIMIT 12",
    "SELECT g, sum(i), max(word) FROM (SELECT * FROM {r} r ORDER BY id DESC, i, g, word LIMIT 40) x"
    " GROUP BY g ORDER BY 2, 1 LIMIT 2",
]
RANKED = "SELECT {} FROM (SELECT *, {}() OVER ({}) AS place FROM {{r}} r) x WHERE {}"
RANKS = [RANKED.format(*parts) for parts in [
    ("g, f, place", "row_number", "PARTITION BY g ORDER BY f DESC", "place <= 10"),
    ("g, ts", "row_number", "PARTITION BY g ORDER BY ts DESC", "place = 1"),
    ("i, word", "row_number", "PARTITION BY i ORDER BY word", "3 > place"),
    ("f, place", "row_number", "ORDER BY f", "place IN (2, 3, 90)"),
    ("id, place", "rank", "PARTITION BY m ORDER BY i, n DESC", "place BETWEEN 3 AND 80"),
    ("id", "rank", "ORDER BY ARRAY[g, i]", "100 >= place"),
    ("id, n, place", "dense_rank", "PARTITION BY g % 2 ORDER BY n", "place = 2"),
    ("id, word", "dense_rank", 'ORDER BY word COLLATE "C" DESC', "place < 3 OR place = 4"),
    ("id, place", "rank", "PARTITION BY n ORDER BY f", "place % 2 = 0"),
]] + [
    "SELECT f, row_number() OVER w, rank() OVER w, dense_rank() OVER w FROM {r} r"
    " WINDOW w AS (PARTITION BY g ORDER BY f)",
    "SELECT * FROM (SELECT id, rank() OVER (ORDER BY i) a, dense_rank() OVER (ORDER BY f) + g AS b"
    " FROM {r} r) x WHERE a < 20",
    "SELECT * FROM (SELECT i, count(*), rank() OVER (ORDER BY count(*) DESC) FROM {r} r"
    " GROUP BY i) x WHERE rank <= 3",
]


def set_state_memory(db: Database, size: str) -> None:
    db.execute(f"ALTER SYSTEM SET weir.state_memory = '{size}'")
    restart(db)


def restart(db: Database) -> None:
    db.cluster.restart()
    db.disconnect()


def stored_rows(db: Database, view: str, purpose: str) -> int:
    storage = re.findall(r"weir_data\.(\w+)", db.value(f"SELECT pg_get_viewdef('{view}')"))[0]
    return int(db.value(f'SELECT count(*) FROM weir_data."{storage}${purpose}"'))


@pytest.mark.parametrize("source", ["events", "window", "groups", "union"])
def test_random_rows(db: Database, source: str) -> None:
    rows = ChangingRows(db, source)
    for query in LIMITS + RANKS:
        rows.add(query)
    rows.follow((1, 100, 7, 1500, 1, 60))
    assert rows.errors() == []


def test_large_partitions_with_little_memory_and_restarts(own_db: Database) -> None:
    set_state_memory(own_db, "64kB")
    rows = ChangingRows(own_db, "events")
    rows.source = ("SELECT id, ts, g, i, f, n, word, m FROM sliding(s, '3000 s')",
                   "SELECT * FROM log WHERE id > (SELECT max(id) FROM log) - 3000")
    for query in LIMITS[:4] + RANKS[4:8]:
        rows.add(query)
    rows.add("SELECT DISTINCT ON (id % 2500) id FROM s ORDER BY id % 2500, f, id",
             "SELECT DISTINCT ON (id % 2500) id FROM log ORDER BY id % 2500, f, id")
    rows.follow((3000, 500))
    restart(own_db)
    rows.follow((1, 2900))
    own_db.execute("SELECT weir.advance('s', '2000-01-01')")
    own_db.sync()
    for view in list(rows.models)[:-1]:
        assert own_db.rows(f"TABLE {view}") == []
        assert stored_rows(own_db, view, "partitions0") == stored_rows(own_db, view, "state0") == 0


def test_the_leader_is_retracted(db: Database) -> None:
    db.execute("CREATE STREAM s (shop text, amount int)")
    db.execute("CREATE CONTINUOUS VIEW best AS SELECT shop, sum(amount) FROM s GROUP BY shop"
               " HAVING sum(amount) > 0 ORDER BY 2 DESC LIMIT 1")
    for events, expected in [("('a', 5), ('b', 9), ('c', 7)", [("b", 9)]),
                             ("('b', -8)", [("c", 7)]), ("('c', -7)", [("a", 5)]),
                             ("('a', -5), ('b', -1)", []), ("('c', 2)", [("c", 2)])]:
        db.execute(f"INSERT INTO s VALUES {events}")
        db.sync()
        assert db.rows("TABLE best") == expected


@pytest.mark.parametrize("source", ["events", "window"])
def test_ties_go_to_the_earlier_row(db: Database, source: str) -> None:
    rows = ChangingRows(db, source)
    for query in ["SELECT id FROM {r} r ORDER BY g{} LIMIT 100 OFFSET 5",
                  "SELECT DISTINCT ON (i) id FROM {r} r ORDER BY i{}",
                  "SELECT id, row_number() OVER (PARTITION BY m ORDER BY n{}) FROM {r} r"]:
        rows.add(query.replace("{}", ""), query.replace("{}", ", id"))
    rows.follow((3, 200, 1, 700))


def test_ties_of_groups_do_not_depend_on_steps(db: Database) -> None:
    rows = ChangingRows(db)
    query = "SELECT id % 50 FROM s GROUP BY 1 ORDER BY count(*) DESC LIMIT 7"
    db.execute(f"CREATE CONTINUOUS VIEW live AS {query}")
    rows.follow((30, 45, 9, 16))
    db.execute(f"CREATE CONTINUOUS VIEW behind AS {query}")
    db.sync()
    assert sorted(db.rows("TABLE live")) == sorted(db.rows("TABLE behind"))


def test_only_rows_that_move_are_written(db: Database) -> None:
    db.execute("CREATE STREAM s (n int)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT n FROM (SELECT n, row_number() OVER (ORDER BY n)"
               " FROM s) x WHERE row_number <= 20000")
    db.execute("INSERT INTO s SELECT generate_series(1, 30000)")
    db.sync()
    before = db.wal_position()
    db.execute("INSERT INTO s VALUES (0)")
    db.sync()
    assert db.wal_position() - before < 100_000
    assert db.rows("SELECT count(*), min(n), max(n) FROM v") == [(20000, 0, 19999)]


def test_windows_that_close(db: Database) -> None:
    rows = ChangingRows(db, "events")
    closed = "window_end <= (SELECT max(ts) FROM log)"
    for window, query in [
        ("tumble({}ts, '700 s')", "SELECT id, window_end, rank() OVER (PARTITION BY window_start"
         " ORDER BY g) AS place FROM {w}"),
        ("hop({}ts, '20 s', '60 s')", "SELECT i, window_end, row_number() OVER (PARTITION BY"
         " window_end ORDER BY count(*) DESC, i) AS place FROM {w} GROUP BY i, window_end"),
        ("tumble({}ts, '50 s')", "SELECT DISTINCT ON (g, window_end) id, window_end, 1 AS place"
         " FROM {w} ORDER BY g, window_end, f, id"),
    ]:
        own = query.format(w=window.format("s, "))
        model = query.format(w="log, weir." + window.format(""))
        for shape in ["SELECT * FROM ({}) x WHERE place <= 3 AND {}",
                      "SELECT window_end, sum(place) FROM ({}) x WHERE {} GROUP BY 1"]:
            rows.add(shape.format(own, "true"), shape.format(model, closed), "emit = 'final'")
    rows.follow((1, 100, 500, 7, 1500))
    db.execute("SELECT weir.advance('s', '2000-01-01')")
    db.sync()
    for view in rows.models:
        assert stored_rows(db, view, "partitions0") == stored_rows(db, view, "state0") == 0


def test_an_event_that_fails_takes_no_place(db: Database) -> None:
    db.execute("CREATE STREAM s (n int, parts json[])")
    db.execute("CREATE CONTINUOUS VIEW below AS SELECT 12 / n FROM s ORDER BY n LIMIT 2")
    db.execute("CREATE CONTINUOUS VIEW above AS SELECT 12 / n FROM"
               " (SELECT n FROM s ORDER BY n LIMIT 2) x")
    db.execute("INSERT INTO s VALUES (4), (0), (3), (6)")
    db.sync()
    assert (db.rows("TABLE below"), db.rows("TABLE above")) == ([(4,), (3,)], [(4,)])
    db.execute("INSERT INTO s VALUES (-1), (-2)")
    db.sync()
    assert db.rows("TABLE below") == sorted(db.rows("TABLE above"), reverse=True) == [(-6,), (-12,)]
    assert db.value("SELECT count(*) FROM weir.dead_letters") == 2


def test_a_failure_in_the_midst_of_a_batch(db: Database) -> None:
    db.execute("""
        CREATE FUNCTION picky(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE
          RETURN btint4cmp(a, b) + 0 * (1 / (a - 13)) * (1 / (b - 13));
        CREATE OPERATOR <<< (FUNCTION = int4lt, LEFTARG = int, RIGHTARG = int);
        CREATE OPERATOR CLASS picky FOR TYPE int USING btree
          AS OPERATOR 1 <<<, OPERATOR 3 =, FUNCTION 1 picky(int, int);
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v AS SELECT n FROM s ORDER BY n USING <<< LIMIT 300""")
    db.execute("INSERT INTO s SELECT generate_series(400, 1, -1)")
    db.sync()
    assert db.rows("SELECT count(*), count(DISTINCT n), max(n) FROM v") == [(300, 300, 301)]
    assert db.rows("SELECT event->>'n' FROM weir.dead_letters") == [("13",)]


def test_dump_restore_and_truncate(db: Database) -> None:
    rows = ChangingRows(db, "union")
    for query in LIMITS[:4] + RANKS[4:8]:
        rows.add(query)
    latest = rows.add("SELECT id FROM s ORDER BY m, id DESC LIMIT 200",
                      "SELECT id FROM log ORDER BY m, id DESC LIMIT 200")
    rows.follow((700,))
    rows.db = Database.create(db.cluster, f"{db.name}_copy", extension=False)
    try:
        rows.db.psql(db.cluster.run("pg_dump", database=db.name))
        rows.follow((1, 100))
        rows.db.execute(f"TRUNCATE {latest}")
        rows.models[latest] = "SELECT id FROM log WHERE id > 801"
        rows.follow((150,))
    finally:
        rows.db.drop()


@pytest.mark.parametrize("query, state", [
    ("SELECT * FROM s ORDER BY f LIMIT 3 OFFSET 2", "the first 5 rows"),
    ("SELECT * FROM s ORDER BY f FETCH FIRST ROW WITH TIES", "the first row, with any ties"),
    (RANKS[3].format(r="s"), "the first 90 rows"),
    (RANKS[6].format(r="s"), "the rows with the first 2 values of each partition"),
    (RANKS[8].format(r="s"), "every row of each partition"),
    ("SELECT g FROM s GROUP BY g ORDER BY sum(i) LIMIT 1", "every row"),
])
def test_explain_gives_the_bound(db: Database, query: str, state: str) -> None:
    view = ChangingRows(db).add(query)
    lines = db.rows(f"SELECT weir.explain('{view}')")
    assert any(line.endswith(f"state: {state}") for (line,) in lines), lines


@pytest.mark.parametrize("options, query, message", [
    ("start = latest", "SELECT id FROM s LIMIT (SELECT 1)", "not a constant"),
    ("start = latest", "SELECT id FROM (SELECT * FROM s ORDER BY f) x LIMIT 1", "of its own"),
    ("start = latest",
     "SELECT array_agg(id) FROM (SELECT id FROM (TABLE s ORDER BY f LIMIT 3) x) y", "ORDER BY in"),
    ("start = latest", "SELECT lag(id) OVER () FROM (TABLE s LIMIT 3) x", "a top-N"),
    ("emit = final", "SELECT id FROM tumble(s, '1 s') ORDER BY f LIMIT 1", "within one window"),
])
def test_refusals(db: Database, options: str, query: str, message: str) -> None:
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=message):
        ChangingRows(db).add(query, options=options)

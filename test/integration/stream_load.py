"""A stream with a view of each kind of state, checked against a table with the same rows."""

from harness.database import Database

VIEWS = {
    "grouped": "SELECT k, count(*), sum(n), max(label) FROM {} GROUP BY k",
    "distincts": "SELECT k % 3 AS k, count(DISTINCT n % 1000) FROM {} GROUP BY 1",
    "counted": "SELECT k, percentile_disc(0.5) WITHIN GROUP (ORDER BY n) FROM {} GROUP BY k",
    "replayed": "SELECT k, md5(array_agg(n ORDER BY n)::text) FROM {} GROUP BY k",
    "appended": "SELECT n, label FROM {} WHERE n % 5 = 0",
}

# Concurrent writers decide the order, so these are checked against the stream as it turned out.
_PLACED = """
    placed AS (SELECT *, max(ts) OVER (ORDER BY place) AS clock
               FROM (SELECT k, n, ts, row_number() OVER () AS place FROM s) numbered),
    present AS (SELECT max(ts) AS now FROM s),
    in_order AS (SELECT placed.* FROM placed, present
                 WHERE ts BETWEEN clock - interval '5 s' AND now - interval '5 s')"""

# The rest of the CREATE, and the model.
WINDOWED_VIEWS = {
    "closed": (
        """WITH (emit = 'final') AS SELECT window_end, count(DISTINCT k), sum(n)
           FROM tumble(s, '7 min') GROUP BY 1""",
        """SELECT edge, count(DISTINCT k), sum(n)
           FROM placed, present, date_bin('7 min', ts + '7 min', 'epoch') edge
           WHERE edge > clock - interval '5 s' AND edge <= now - interval '5 s' GROUP BY 1"""),
    "hopping": (
        """AS SELECT window_start, k % 3 AS k, avg(n), max(n)
           FROM hop(s, '5 min', '15 min') GROUP BY 1, 2""",
        """SELECT date_bin('5 min', ts, 'epoch') - back * interval '5 min', k % 3, avg(n), max(n)
           FROM placed, generate_series(0, 2) back GROUP BY 1, 2"""),
    "recent": (
        "AS SELECT k, sum(n), min(n) FROM sliding(s, '20 min') GROUP BY k",
        """SELECT k, sum(n), min(n) FROM placed, present
           WHERE ts > now - interval '20 min' GROUP BY k"""),
    "visits": (
        """AS SELECT k, window_start, window_end, sum(n)
           FROM session(s, '1 min', partition_by => k) GROUP BY 1, 2, 3""",
        """SELECT k, min(ts), max(ts) + '1 min', sum(n)
           FROM (SELECT *, count(*) FILTER (WHERE ts >= previous + '1 min')
                             OVER (PARTITION BY k ORDER BY ts) AS visit
                 FROM (SELECT *, lag(ts) OVER (PARTITION BY k ORDER BY ts) AS previous
                       FROM in_order) lagged) numbered
           GROUP BY k, visit"""),
    "latest": (
        "AS SELECT k, sum(n), min(n) FROM last_rows(s, 30, partition_by => k) GROUP BY k",
        """SELECT k, sum(n), min(n)
           FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY place DESC) FROM placed) aged
           WHERE row_number <= 30 GROUP BY k"""),
    "running": (
        "AS SELECT n, sum(n) OVER (PARTITION BY k ORDER BY ts ROWS 9 PRECEDING) FROM s",
        "SELECT n, sum(n) OVER (PARTITION BY k ORDER BY ts, place ROWS 9 PRECEDING) FROM in_order"),
}


def create(db: Database) -> None:
    db.execute("CREATE STREAM s (k int, spare text, n bigint, label text, ts timestamptz)"
               " WITH (event_time = 'ts', lateness = '5 s')")
    db.execute("CREATE TABLE copy (k int, n bigint, label text); CREATE SEQUENCE numbers")
    for name, query in VIEWS.items():
        db.execute(f"CREATE CONTINUOUS VIEW {name} AS {query.format('s')}")
    for name, (definition, _) in WINDOWED_VIEWS.items():
        db.execute(f"CREATE CONTINUOUS VIEW {name} {definition}")


def write(events: int) -> str:
    """A statement that gives the stream and the table the same new rows. A few are late."""
    return f"""
        WITH fresh AS (SELECT nextval('numbers') AS n FROM generate_series(1, {events})),
             kept AS (INSERT INTO copy SELECT n % 50, n, 'e' || n FROM fresh RETURNING *)
        INSERT INTO s (k, n, label, ts)
          SELECT *, to_timestamp(n - CASE WHEN n % 97 = 0 THEN 40 ELSE n % 4 END) FROM kept"""


def assert_same(db: Database, left: str, right: str) -> None:
    assert db.rows(f"(({left}) EXCEPT ALL ({right})) UNION ALL (({right}) EXCEPT ALL ({left}))"
                   " LIMIT 5") == [], left


def check(db: Database) -> None:
    db.sync()
    assert_same(db, "SELECT k, n, label FROM s", "TABLE copy")
    for name, query in VIEWS.items():
        assert_same(db, f"TABLE {name}", query.format("copy"))
    for name, (_, model) in WINDOWED_VIEWS.items():
        assert_same(db, f"TABLE {name}", f"WITH {_PLACED} {model}")
    assert_same(db, "SELECT (event ->> 'n')::bigint FROM weir.dead_letters"
                    " WHERE query = 'running'::regclass",
                f"WITH {_PLACED} SELECT n FROM placed WHERE ts < clock - interval '5 s'")
    events = db.value("SELECT count(*) FROM copy")
    assert db.rows("SELECT DISTINCT state, events_in FROM weir.queries") == [("running", events)]


def worker(db: Database) -> int | None:
    found = db.rows("SELECT pid FROM weir.workers WHERE database = current_database()")
    return int(found[0][0]) if found else None

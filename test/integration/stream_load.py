"""A stream with a view of each kind of state, checked against a table with the same rows."""

from harness.database import Database

VIEWS = {
    "grouped": "SELECT k, count(*), sum(n), max(label) FROM {} GROUP BY k",
    "distincts": "SELECT k % 3 AS k, count(DISTINCT n % 1000) FROM {} GROUP BY 1",
    "counted": "SELECT k, percentile_disc(0.5) WITHIN GROUP (ORDER BY n) FROM {} GROUP BY k",
    "replayed": "SELECT k, md5(array_agg(n ORDER BY n)::text) FROM {} GROUP BY k",
    "appended": "SELECT n, label FROM {} WHERE n % 5 = 0",
}


def create(db: Database) -> None:
    db.execute("CREATE STREAM s (k int, spare text, n bigint, label text)")
    db.execute("CREATE TABLE copy (k int, n bigint, label text); CREATE SEQUENCE numbers")
    for name, query in VIEWS.items():
        db.execute(f"CREATE CONTINUOUS VIEW {name} AS {query.format('s')}")


def write(events: int) -> str:
    """A statement that gives the stream and the table the same new rows."""
    return f"""
        WITH fresh AS (SELECT nextval('numbers') AS n FROM generate_series(1, {events})),
             kept AS (INSERT INTO copy SELECT n % 50, n, 'e' || n FROM fresh RETURNING *)
        INSERT INTO s (k, n, label) SELECT * FROM kept"""


def assert_same(db: Database, left: str, right: str) -> None:
    assert db.rows(f"(({left}) EXCEPT ALL ({right})) UNION ALL (({right}) EXCEPT ALL ({left}))"
                   " LIMIT 5") == [], left


def check(db: Database) -> None:
    db.sync()
    assert_same(db, "SELECT k, n, label FROM s", "TABLE copy")
    for name, query in VIEWS.items():
        assert_same(db, f"TABLE {name}", query.format("copy"))
    events = db.value("SELECT count(*) FROM copy")
    assert db.rows("SELECT DISTINCT state, events_in FROM weir.queries") == [("running", events)]


def worker(db: Database) -> int | None:
    found = db.rows("SELECT pid FROM weir.workers WHERE database = current_database()")
    return int(found[0][0]) if found else None

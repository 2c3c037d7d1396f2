"""A dead letter that is retried meets the windows as they are by then, and counts once."""

import pytest

from harness.database import Database

QUERY = "SELECT sum(share(n)) FROM {} GROUP BY {}"


def write(db: Database, *events: tuple[int, int]) -> None:
    for event in events:
        db.execute("INSERT INTO s VALUES (to_timestamp(%s), %s)", event)
    db.sync()


def sums(db: Database) -> list[int]:
    return sorted(value for (value,) in db.rows("TABLE v"))


def reasons(db: Database) -> list[str]:
    return sorted(reason for (reason,) in db.rows("SELECT reason FROM weir.dead_letters"))


@pytest.mark.parametrize(("window", "key", "emit", "retried", "later", "letters"), [
    ("tumble(s, '10 s')", "window_start", "updates", [101, 102], [4, 101, 102], []),
    ("tumble(s, '10 s')", "window_start", "final", [1], [1, 102], ["late"]),
    ("hop(s, '10 s', '20 s')", "window_start", "final", [1], [1, 203], ["late"]),
    ("sliding(s, '10 s')", "()", "updates", [102], [4], []),
    ("sliding(s, '20 s', slide => '10 s')", "()", "updates", [101], [203], []),
    ("last_rows(s, 3)", "()", "updates", [202], [204], []),
])
def test_retried_events(db: Database, window: str, key: str, emit: str, retried: list[int],
                        later: list[int], letters: list[str]) -> None:
    db.execute(f"""
        CREATE FUNCTION share(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN n * n / n;
        CREATE STREAM s (ts timestamptz, n int) WITH (event_time = ts, lateness = '0');
        CREATE CONTINUOUS VIEW v WITH (emit = '{emit}') AS {QUERY.format(window, key)}""")
    write(db, (1, 1), (2, 0), (14, 0), (15, 2))
    assert reasons(db) == ["error", "error"]

    db.execute("CREATE OR REPLACE FUNCTION share(n int) RETURNS int LANGUAGE sql IMMUTABLE"
               " RETURN coalesce(nullif(n, 0), 100)")
    assert db.value("SELECT weir.retry('v')") == 2
    db.sync()
    assert (sums(db), reasons(db)) == (retried, letters)
    write(db, (25, 4))
    assert (sums(db), reasons(db)) == (later, letters)

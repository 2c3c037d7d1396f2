"""Compares a continuous view in `live` with the plain view of the same name in `plain`."""

from collections.abc import Iterable

import psycopg

from differential.kinds import spelling
from differential.queries import Query
from harness.database import Database

_COLUMNS = """SELECT attname, format_type(atttypid, atttypmod), attcollation::regcollation::text
              FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum"""


def differences(db: Database, view: str, query: Query) -> list[str]:
    """What is wrong with the view, given the events in `written`."""
    found = []
    _refresh(db, query.relations)
    columns = [db.rows(_COLUMNS, [f"{schema}.{view}"]) for schema in ("live", "plain")]
    if columns[0] != columns[1]:
        found.append(f"the columns are {columns[0]}, not {columns[1]}")

    ids = [number for (number,) in db.rows("SELECT id FROM written ORDER BY id")]
    raising = _raising_events(db, view, ids) if query.raises else []
    letters = db.rows("SELECT (event ->> 'id')::int, message FROM weir.dead_letters"
                      " WHERE query = %s::regclass AND reason <> 'late' ORDER BY 1",
                      [f"live.{view}"])
    # Which groups failed on the way depends on how the events fell into steps.
    if not query.has_unforeseen_errors and [number for number, _ in letters] != raising:
        found.append(f"the dead letters are {letters[:10]}, not those of {raising[:10]}")
    found += _late_differences(db, view, query)

    values = ", ".join(f"v{i}" if value.loose else spelling(f"v{i}")
                       for i, value in enumerate(query.targets))
    with db.session.transaction(force_rollback=True):
        if raising:
            db.execute("DELETE FROM plain.events WHERE id = ANY (%s)", [raising])
        rows = db.rows(f"""
            WITH actual AS (SELECT {values} FROM live.{view}),
                 expected AS (SELECT {values} FROM (TABLE plain.{view} OFFSET 0) whole)
            (SELECT 'extra', d::text FROM (TABLE actual EXCEPT ALL TABLE expected) d LIMIT 5)
            UNION ALL
            (SELECT 'missing', d::text FROM (TABLE expected EXCEPT ALL TABLE actual) d LIMIT 5)""")
    return found + [f"{side} row {row[:300]}" for side, row in rows]


def catch_up(db: Database, relations: Iterable[str]) -> None:
    """`relations` are materialized views that the models share."""
    db.execute("TRUNCATE plain.events; INSERT INTO plain.events TABLE written;"
               "ANALYZE plain.events")
    _refresh(db, relations)
    db.sync()


def _refresh(db: Database, relations: Iterable[str]) -> None:
    for name in relations:
        db.execute(f"REFRESH MATERIALIZED VIEW public.{name}; ANALYZE public.{name}")


def _late_differences(db: Database, view: str, query: Query) -> list[str]:
    expected = f"TABLE plain.{view}_late" if query.late else "SELECT 0 WHERE false"
    rows = db.rows(f"""
        WITH actual AS (SELECT (event ->> 'id')::int FROM weir.dead_letters
                        WHERE query = 'live.{view}'::regclass AND reason = 'late'),
             expected AS ({expected})
        (SELECT 'extra', * FROM (TABLE actual EXCEPT ALL TABLE expected) d ORDER BY 2 LIMIT 5)
        UNION ALL
        (SELECT 'missing', * FROM (TABLE expected EXCEPT ALL TABLE actual) d ORDER BY 2 LIMIT 5)""")
    return [f"{side} late letter for event {number}" for side, number in rows]


def _raising_events(db: Database, view: str, ids: list[int]) -> list[int]:
    try:
        with db.session.transaction(force_rollback=True):
            db.execute("DELETE FROM plain.events WHERE id <> ALL (%s::int[])", [ids])
            db.execute(f"SELECT count(whole::text) FROM (TABLE plain.{view} OFFSET 0) whole")
        return []
    except (psycopg.DataError, psycopg.IntegrityError):
        if len(ids) <= 1:
            return ids
    middle = len(ids) // 2
    return _raising_events(db, view, ids[:middle]) + _raising_events(db, view, ids[middle:])

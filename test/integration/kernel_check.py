"""Compares expressions in continuous views with the same over a table: values and errors."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.database import Database

ROW_BY_ROW = """
CREATE FUNCTION row_by_row(source regclass, expression text, condition text)
RETURNS TABLE (id int, value text, error text) LANGUAGE plpgsql AS $$
DECLARE
  kept bool;
BEGIN
  FOR id IN EXECUTE format('SELECT id FROM %s', source) LOOP
    BEGIN
      EXECUTE format('SELECT true, (%s)::text FROM (SELECT * FROM %s WHERE id = $1 OFFSET 0) t '
                     'WHERE %s', expression, source, condition) INTO kept, value USING id;
      error := NULL;
    EXCEPTION WHEN OTHERS THEN
      kept := true; value := NULL; error := SQLERRM;
    END;
    IF kept THEN RETURN NEXT; END IF;
  END LOOP;
END $$;
"""

_numbers = itertools.count(1)

Outcomes = set[tuple[object, ...]]  # each an event's id, value and error


@dataclass(frozen=True)
class Case:
    expression: str
    fallback: str | None = None  # a name that weir.explain must give; else it must give none
    condition: str = "true"


def where(condition: str) -> Case:
    return Case("id", condition=condition)


def make_table(db: Database, columns: str, rows: Iterable[Sequence[object]]) -> str:
    """It also has a column id, which numbers the rows."""
    table = f"events_{next(_numbers)}"
    db.execute(f"CREATE TABLE {table} (id int, {columns})")
    with db.session.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for number, row in enumerate(rows):
            copy.write_row((number, *row))
    return table


def make_stream(db: Database, table: str) -> str:
    stream = f"stream_{next(_numbers)}"
    columns = db.value(f"""SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ','
                                             ORDER BY attnum)
                           FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0""")
    db.execute(f"CREATE FOREIGN TABLE {stream} ({columns}) SERVER weir")
    return stream


def plan_of(db: Database, view: str) -> str:
    return str(db.value(f"SELECT string_agg(line, E'\\n') FROM weir.explain('{view}') line"))


def run_views(db: Database, table: str, cases: list[Case]) -> list[tuple[Outcomes, str]]:
    """Feeds the table's rows to a view for each case, and returns its outcomes and its plan."""
    stream = make_stream(db, table)
    views = [f"{stream}_view_{number}" for number in range(len(cases))]
    for view, case in zip(views, cases):
        db.execute(f"CREATE VIEW {view} WITH (weir.continuous) AS SELECT id, {case.expression} "
                   f"AS value FROM {stream} WHERE {case.condition}")
    db.execute(f"INSERT INTO {stream} SELECT * FROM {table}")
    db.sync()
    results: list[tuple[Outcomes, str]] = []
    for view in views:
        rows = db.rows(f"SELECT id, value::text, NULL FROM {view} UNION ALL "
                       f"SELECT (event->>'id')::int, NULL, message FROM weir.dead_letters "
                       f"WHERE query = '{view}'::regclass")
        assert len(rows) == len(set(rows))
        results.append((set(rows), plan_of(db, view)))
    return results


def compare_singly(db: Database, table: str, cases: list[Case]) -> None:
    """A view for each case, which may raise errors. The database must have ROW_BY_ROW."""
    for case, (outcomes, plan) in zip(cases, run_views(db, table, cases)):
        expected = db.rows("SELECT * FROM row_by_row(%s, %s, %s)",
                           [table, case.expression, case.condition])
        assert outcomes == set(expected), case
        fallbacks = " ".join(re.findall(r"fallback: (.*)", plan))
        if case.fallback:
            assert case.fallback in fallbacks, (case, plan)
        else:
            assert "vectorized" in plan and not fallbacks, (case, plan)


def compare_at_once(db: Database, table: str, expressions: list[str]) -> str:
    """One view of expressions that raise no error. Bytes must be the same. Returns its plan."""
    stream = make_stream(db, table)
    outputs = ", ".join(f"{sql} AS value_{number}" for number, sql in enumerate(expressions))
    db.execute(f"CREATE VIEW {stream}_view WITH (weir.continuous) AS "
               f"SELECT id, {outputs} FROM {stream}")
    db.execute(f"INSERT INTO {stream} SELECT * FROM {table}")
    db.sync()
    assert db.value(f"SELECT count(*) FROM {stream}_view") == db.value(
        f"SELECT count(*) FROM {table}")
    for number, sql in enumerate(expressions):
        assert db.rows(f"""
            SELECT t::text, value_{number}::text, ({sql})::text
            FROM {table} t JOIN {stream}_view USING (id)
            WHERE NOT record_image_eq(ROW(value_{number}), ROW({sql})) LIMIT 5""") == [], sql
    return plan_of(db, f"{stream}_view")

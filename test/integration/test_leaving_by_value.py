"""Rows without IDs, as above a union or a join, leave results and aggregates by their bytes."""

import pytest

from changing_rows import ChangingRows
from harness.database import Database
from test_aggregates import restart_workers

CALLS = [
    "count(*)", "count(i)", "sum(i)", "avg(i)", "min(i)", "max(word)", "max(m)", "bit_or(i)",
    "bool_and(i > 0)", "sum(f)", "avg(f)", "round(stddev(f)::numeric, 6)", "sum(n)", "avg(n)",
    "var_pop(n)", "sum(i * interval '1 hour')", "max(ts) FILTER (WHERE f > 3)",
    "count(DISTINCT i)", "sum(DISTINCT i)", "max(DISTINCT word)", "count(DISTINCT (i / 5, m))",
    "array_agg(DISTINCT i)", "md5(string_agg(word, ',' ORDER BY id, word))",
    "array_agg(n::text ORDER BY n::text)", "percentile_disc(0.9) WITHIN GROUP (ORDER BY i DESC)",
    "percentile_cont(0.5) WITHIN GROUP (ORDER BY f)", "mode() WITHIN GROUP (ORDER BY word)",
    "rank(10) WITHIN GROUP (ORDER BY i)", "range_agg(int4range(i, i + 1))", "total(i)",
    "merged_total(i)", "json_array_length(json_agg(point(i, f)))",
]


def test_rows_of_any_type(db: Database) -> None:
    check = ChangingRows(db)
    check.add("SELECT * FROM {r} r")
    check.add("SELECT n FROM {r} r")
    check.add("SELECT 1 AS one FROM {r} r")
    check.add("SELECT json_object(ARRAY['w', word]), point(g, i), ARRAY[m], f * 'inf' AS f,"
              " -f AS z FROM {r} r WHERE i > 3")
    check.follow()
    restart_workers(db)
    check.follow((3, 200))
    assert check.errors() == []


@pytest.mark.parametrize("source", ["union", "join"])
def test_aggregates(db: Database, source: str) -> None:
    check = ChangingRows(db, source)
    db.execute("CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);"
               " CREATE AGGREGATE merged_total(int)"
               "   (sfunc = int4pl, stype = int, combinefunc = int4pl)")
    calls = ", ".join(f"{call} AS a{i}" for i, call in enumerate(CALLS))
    check.add(f"SELECT g, {calls} FROM {{r}} r GROUP BY ROLLUP (g)")
    check.add("SELECT DISTINCT i, m FROM {r} r")
    check.add("SELECT g, avg(top) FROM (SELECT g, i, max(id) AS top FROM {r} r GROUP BY g, i) x"
              " GROUP BY g")
    check.add("WITH c AS (SELECT i, count(*) AS n FROM {r} r GROUP BY i)"
              " SELECT i, n FROM c JOIN (SELECT max(n) AS n FROM c) top USING (n)")
    check.follow()
    restart_workers(db)
    check.follow((3, 200))
    assert check.errors() == []


def test_a_row_that_an_index_refuses(db: Database) -> None:
    check = ChangingRows(db, "groups twice")
    view = check.add("SELECT id, i FROM {r} r WHERE i IS NOT NULL",
                     "SELECT id, i FROM {r} r WHERE i <> 0")
    db.execute(f"CREATE INDEX ON {view} ((1 / i))")
    check.follow((40, 40, 40, 40, 40, 40))
    assert set(check.errors()) == {(view, "division by zero")}


def test_equal_rows_that_replace_each_other_are_not_written(db: Database) -> None:
    check = ChangingRows(db)
    view = check.add("SELECT 1 AS one FROM {r} r")
    check.follow((200,))
    places = f"SELECT array_agg(ctid::text ORDER BY ctid) FROM weir_data.{view}"
    before = db.value(places)
    check.follow((20000,))
    assert db.value(places) == before

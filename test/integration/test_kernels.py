"""Expressions in a continuous view against PostgreSQL, row by row: values and error messages."""

import itertools
import re
from pathlib import Path

import pytest

from harness.collations import create_collations, has_icu
from harness.database import Database
from kernel_check import ROW_BY_ROW, Case, compare_singly, make_table, run_views, where

CATALOG = (Path(__file__).parents[2] / "src/pg/kernel_catalog.cpp").read_text()
KERNELS = {operation: re.findall(r"F_(\w+)", names) for names, operation
           in re.findall(r"among\(\{(.*?)\}\)\)[\s{]*return k(\w+);", CATALOG, re.DOTALL)}


def signed(*values: object) -> list[str]:
    return [f"{sign}{value}" for value in values for sign in ("", "-")]


def integers(bits: int) -> list[str]:
    top = 2 ** (bits - 1)
    return [str(n) for n in (0, 7, bits - 1, bits, 2 ** (bits // 2), top - 1, 1 - top, -top, 1, -1)]


FLOATS = ["NaN", *signed(0, 1, "Infinity"), "0.1", "2.5", "32767.5", "-32768.5", "2147483648",
          "-9223372036854775808", "1e-45", "3.4028235e38"]
TIMESTAMPS = ["2000-01-01", "1999-12-31 23:59:59.999999", "4713-01-01 BC", *signed("infinity")]
EDGES = {
    "smallint": integers(16),
    "integer": integers(32),
    "bigint": integers(64),
    "real": FLOATS,
    "double precision": [*FLOATS, "5e-324", "-1.7976931348623157e308", "2147483647.5"],
    "numeric": ["NaN", "0", "0.00", "1.0", "1.00", "1.00001", "9999", "10000",
                *signed("Infinity", "0.0001", "1e300", "1e-300", "12.5")],
    "boolean": ["true", "false"],
    "date": ["2000-01-01", "1999-12-31", "5874897-12-31", *signed("infinity")],
    "time without time zone": ["00:00", "12:00:00.000001", "24:00"],
    "timestamp without time zone": TIMESTAMPS,
    "timestamp with time zone": TIMESTAMPS,
    "text": ["", "a", "A", "a ", "é", "12", "x" * 200],
    "bytea": ["", "\\x00", "\\x0000", "\\xff"],
    "varchar": ["", "a", "12"],
    "integer[]": ["{}", "{1,NULL}", "{0,7,100000}"],
}

# The function that an F_ name stands for, and its operator if it has one.
RESOLVE = """
SELECT proname, proargtypes::regtype[]::text[],
       (SELECT min(oprname::text) FROM pg_operator WHERE oprcode = p.oid)
FROM pg_proc p
WHERE pronamespace = 'pg_catalog'::regnamespace AND starts_with(%(name)s, proname)
  AND %(name)s IN (proname, proname || (SELECT string_agg('_' || typname, '' ORDER BY n)
                                        FROM unnest(proargtypes) WITH ORDINALITY a (oid, n)
                                        JOIN pg_type USING (oid)))
"""

SCHEMA = """
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE TYPE pair AS (x int, y int);
CREATE TABLE parent (x int);
CREATE TABLE child (y int) INHERITS (parent);
CREATE FUNCTION pair_of(x int, y int DEFAULT 5) RETURNS pair IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN (x, y); END';
CREATE FUNCTION twice(anyelement) RETURNS anyarray STRICT LANGUAGE plpgsql
  AS 'BEGIN RETURN ARRAY[$1, $1]; END';
CREATE FUNCTION halve(int) RETURNS int LANGUAGE sql AS 'SELECT 1; SELECT $1 / 2';
"""


def check(db: Database, types: tuple[str, ...], cases: list[Case]) -> None:
    """Columns a and b have the types, and every combination of their edge values."""
    columns = ", ".join(f"{name} {type_}" for name, type_ in zip("ab", types))
    table = make_table(db, columns, itertools.product(*([*EDGES[t], None] for t in types)))
    compare_singly(db, table, cases)


@pytest.fixture(autouse=True)
def schema(db: Database) -> None:
    db.execute(ROW_BY_ROW + SCHEMA)


def test_the_whole_catalog_is_read() -> None:
    assert sum(map(len, KERNELS.values())) == len(re.findall(r"\bF_\w", CATALOG)) > 0


@pytest.mark.parametrize("operation", KERNELS)
def test_kernels(db: Database, operation: str) -> None:
    cases: dict[tuple[str, ...], list[Case]] = {}
    for name in KERNELS[operation]:
        ((function, types, operator),) = db.session.execute(RESOLVE, {"name": name.lower()})
        if operator:
            expression = f"a {operator} b" if len(types) == 2 else f"{operator} a"
        else:
            expression = f"pg_catalog.{function}({', '.join('ab'[:len(types)])})"
        group = cases.setdefault(tuple(types), [])
        group.append(Case(expression))
        if re.match("(Not)?Equal|Less|Greater", operation):
            group.append(where(f"a {operator} '{EDGES[types[1]][1]}'::{types[1]}"))
    for types, group in cases.items():
        check(db, types, group)


INTEGER_CASES = [
    Case("CASE WHEN b <> 0 THEN 10 / b END"),
    Case("CASE WHEN a > 0 THEN a + b WHEN 10 / b > 1 THEN NULL ELSE -a END"),
    Case("CASE a / 2 WHEN 0 THEN 1 WHEN 10 / b THEN 2 WHEN CASE b WHEN 1 THEN 3 END THEN b END"),
    Case("CASE a WHEN 7::bigint THEN 'seven' WHEN 1.0::float8 THEN 'one' ELSE 'other' END"),
    Case("CASE a > b WHEN true THEN 1 WHEN false THEN 2 END"),
    Case("a > 0 AND 10 / b > 0"),
    Case("a > 0 OR 10 / b > 0 OR a IS NULL"),
    Case("CASE WHEN a > 0 AND 10 / b > 0 THEN 1 END"),
    Case("NOT coalesce(a > b, 10 / b > 0)"),
    Case("coalesce(a, 10 / b, 3)"),
    *(Case(f"a > b IS {negation} {test}")
      for negation in ("", "NOT") for test in ("TRUE", "FALSE", "UNKNOWN", "NULL")),
    Case("a IS DISTINCT FROM b"),
    Case("a IS NOT DISTINCT FROM 7"),
    Case("10 / nullif(a, b)"),
    Case("nullif(7, b)"),
    Case("greatest(a, NULL, b, 5)"),
    Case("least(a, 10 / b)"),
    Case("a IN (1, -1, 7, 5000000000)"),
    Case("a + b IN (1, NULL, 7)"),
    Case("a NOT IN (1, 7)"),
    Case("a NOT IN (1, NULL)"),
    Case("a < ALL ('{7,32}')"),
    Case("a > ANY ('{7,NULL}')"),
    Case("ROW(a, b) IS NULL"),
    where("a > 0 AND 10 / b > 0"),
    where("(a > 0 AND 10 / b > 0) OR a = -1"),
    where("a NOT IN (1, 7) AND b BETWEEN -1 AND 31"),
    Case("gcd(a, b)", "gcd"),
    Case("concat(a, 'x', b)", "concat"),
    Case("format('%s %s', VARIADIC ARRAY[a, b])", "format"),
    Case("jsonb_build_object('a', a, 'b', b)", "jsonb_build_object"),
    Case("make_interval(days => a, months => b)", "make_interval"),
    Case("pair_of(y => a, x => 10 / b)", "pair_of"),
    Case("twice(a)", "twice"),
    Case("halve(a) + b", "halve"),
    Case("textin(int4out(a))", "int4out"),
    Case("(pair_of(a)).y", "field selection"),
    Case("pair_of(a, b) IS NULL", "row null test"),
    Case("pair_of(a, b) IS NOT NULL", "row null test"),
    Case("ROW(a, 10 / b)::pair", "ROW"),
    Case("to_jsonb(ROW(a, b, 'x'))", "ROW"),
    Case("ROW(a, b)::child::parent", "row cast"),
    Case("(a, 10 / b) < (7, 3)", "row comparison"),
    Case("(a, CASE b WHEN 1 THEN a END) >= (b, 3)", "row comparison"),
    Case("ARRAY[[a, 1], [b, 10 / b]]", "ARRAY"),
    Case("a = ANY (ARRAY[b, 7])", "ANY"),
    Case("a <> ALL ('{}'::int[])", "ALL"),
    Case("a::positive + b", "domain check"),
    Case("CASE WHEN a > 0 THEN a::positive END", "domain check"),
    Case("a::text", "cast through text"),
    Case("concat(current_catalog, a)", "concat"),
    Case("xmlelement(name e, xmlattributes(a AS x), b)", "XML expression"),
]

TEXT_CASES = [
    Case("a IN ('a', 'é', '')"),
    Case("b NOT IN ('a', '12')"),
    Case("a = b COLLATE \"C\""),
    Case("CASE b WHEN 'a' THEN a WHEN a THEN 'same' END"),
    Case("nullif(a, 'a')"),
    Case("coalesce(a, b, 'neither')"),
    where("a IN ('a', NULL) OR b <> 'a'"),
    Case("a < b COLLATE \"C\"", "text_lt"),
    Case("upper(a) = 'A'", "upper"),
    Case("quote_nullable(a)", "quote_nullable"),
    Case("greatest(a, b)", "GREATEST"),
    Case("a LIKE ANY ('{a%,_2}')", "ANY"),
    Case("a::int"),
    Case("CASE WHEN a = '12' THEN a::real END", "cast through text"),
    Case("nullif(a::name, 'a')", "nameeq"),
    Case("a::char(3) IS DISTINCT FROM b::char(3)", "bpchareq"),
]

ARRAY_CASES = [
    Case("a[10 / b]", "subscript"),
    Case("a[b:2]", "subscript"),
    Case("a::smallint[]", "array cast"),
    Case("a::positive[]", "array cast"),
    Case("CASE a WHEN '{1,NULL}'::int[] THEN b END", "array_eq"),
    Case("b = ALL (a)", "ALL"),
    Case("a || b", "array_append"),
]

# Equal values that can be told apart show which of them is kept.
TIE_CASES = [Case("greatest(a, b)"), Case("least(a, b)"), Case("nullif(a, b)"),
             Case("a IN (0, 1, 'NaN')"), Case("a NOT IN (0, NULL)")]


@pytest.mark.parametrize(("types", "cases"), [
    pytest.param(("integer", "integer"), INTEGER_CASES, id="integer"),
    pytest.param(("text", "varchar"), TEXT_CASES, id="text"),
    pytest.param(("integer[]", "integer"), ARRAY_CASES, id="array"),
    pytest.param(("double precision", "double precision"), TIE_CASES, id="float"),
    pytest.param(("numeric", "numeric"), TIE_CASES, id="numeric"),
])
def test_nodes(db: Database, types: tuple[str, ...], cases: list[Case]) -> None:
    check(db, types, cases)


def test_a_nondeterministic_collation_is_left_to_the_server(db: Database) -> None:
    if not has_icu(db):
        pytest.skip("the server is built without ICU")
    create_collations(db)
    check(db, ("text", "text"), [Case("a = b COLLATE caseless", "texteq"),
                                 Case("a COLLATE caseless IN ('a', 'b')", "ANY")])


def test_a_volatile_function_is_called_once_for_each_row_that_reaches_it(db: Database) -> None:
    db.execute("""
        CREATE SEQUENCE calls;
        CREATE FUNCTION counted(text) RETURNS bigint LANGUAGE plpgsql
          AS $$ BEGIN RETURN nextval('public.calls'); END $$;
        CREATE TABLE t AS SELECT id, (id % 3)::text AS a FROM generate_series(1, 300) id""")
    ((outcomes, _),) = run_views(db, "t", [Case("CASE WHEN a <> '0' THEN counted(a) END")])
    assert {value for _, value, _ in outcomes} == {None, *map(str, range(1, 201))}
    assert db.value("SELECT last_value FROM calls") == 200

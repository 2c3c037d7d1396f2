"""Every aggregate gives in a continuous view what it gives on a table, to the last digit."""

import itertools
import random

import psycopg
import pytest

from harness.collations import create_collations
from harness.database import Database

# Column: its type, and the values that it takes besides NULL. No total of these overflows.
COLUMNS = {
    "i2": ("smallint", ["0", "1", "-1", "7", "32767", "-32768"]),
    "i4": ("integer", ["0", "1", "-1", "9999", "10000", "2147483647", "-2147483648"]),
    "i8": ("bigint", ["0", "3", "-1", "100000000", "9223372036854775807", "-9223372036854775808"]),
    "f4": ("real", ["0", "-0", "0.1", "-2.5", "1e-45", "16777216", "3e30"]),
    "f4_odd": ("real", ["1", "-0", "NaN", "Infinity", "-Infinity"]),
    "f8": ("double precision", ["0", "-0", "0.1", "-2.5", "1e-20", "1e16", "1e60"]),
    "f8_odd": ("double precision", ["1", "-0", "NaN", "Infinity", "-Infinity"]),
    "f8_zero": ("double precision", ["0", "-0"]),
    "n": ("numeric", ["0", "0.000", "1", "1.0", "1.00", "-0.5", "9999.9999", "1e4", "1e-20"]),
    "n_wide": ("numeric", ["9" * 36, "-" + "9" * 36, "9e37", "1e-38", "1e-39", "1e300", "-1e300",
                           "0." + "3" * 70, "1e-1100", "2.5"]),
    "n_odd": ("numeric", ["1.5", "NaN", "Infinity", "-Infinity"]),
    "cash": ("money", ["0", "1.25", "-1000000000"]),
    "flag": ("boolean", ["true", "false"]),
    "bits": ("bit(3)", ["000", "101", "110"]),
    "word": ("text", ["", "a", "B", "b", "é", '"\\', "long " * 1000]),
    "padded": ("character(3)", ["", "a", "ab "]),
    "bytes": ("bytea", ["", "\\x00", "\\xff01"]),
    "day": ("date", ["2000-01-01", "1999-12-31", "4713-01-01 BC", "infinity", "-infinity"]),
    "clock": ("time without time zone", ["00:00", "12:00:00.000001", "24:00"]),
    "clock_tz": ("time with time zone", ["12:00+00", "13:00+01", "00:00-15"]),
    "ts": ("timestamp without time zone", ["2000-01-01", "1970-01-01", "infinity", "-infinity"]),
    "ts_tz": ("timestamp with time zone", ["2024-03-31 01:00+00", "1900-01-01", "infinity"]),
    "span": ("interval", ["0", "1 day", "24 hours", "1 month", "-7 years 0.000001 seconds"]),
    "address": ("inet", ["10.0.0.1", "10.0.0.0/8", "::1"]),
    "object": ("oid", ["0", "1", "4294967295"]),
    "place": ("tid", ["(0,1)", "(4294967295,65535)"]),
    "lsn": ("pg_lsn", ["0/0", "FFFFFFFF/FFFFFFFF"]),
    "xact": ("xid8", ["3", "18446744073709551615"]),
    "document": ("xml", ["<a/>", "text", '<?xml version="1.1"?><b/>']),
    "mood": ("mood", ["sad", "fine", "glad"]),
    "moods": ("mood[]", ["{}", "{sad,glad}", "{NULL}"]),
    "list": ("integer[]", ["{}", "{1,2}", "{1,NULL}", "[0:0]={5}"]),
    "pair": ("pair", ["(1,a)", "(,)", "(1,b)"]),
    "stretch": ("numrange", ["empty", "[1,5)", "[2.0,9]", "(,3)"]),
    "stretches": ("int4multirange", ["{}", "{[1,3),[5,9)}", "{[2,6)}"]),
}
GROUPS = 40
TRANSACTIONS = 4

# What to pass for a parameter that no column's type matches.
POLYMORPHIC = {
    '"any"': ["i4", "word", "pair"],
    "anyelement": ["i4", "n", "word", "mood", "list", "pair"],
    "anynonarray": ["i2", "f4", "word", "span", "mood", "pair"],
    "anyarray": ["list", "moods"],
    "anyenum": ["mood"],
    "anyrange": ["stretch"],
    "anymultirange": ["stretches"],
    "record": ["pair"],
}
FRACTIONS = {"double precision": ["0", "0.37", "NULL::float8"],
             "double precision[]": ["'{1,NULL,0.5}'::float8[]"]}

# Comments mark what each aggregate is there to show.
USER_AGGREGATES = """
-- strict, with the first input as its state
CREATE AGGREGATE joined(text) (sfunc = textcat, stype = text);

-- sees nulls, and goes back to a null state
CREATE FUNCTION run_step(integer, boolean) RETURNS integer LANGUAGE sql
  AS 'SELECT CASE WHEN $2 THEN coalesce($1, 0) + 1 END';
CREATE AGGREGATE run(boolean) (sfunc = run_step, stype = integer, initcond = '100');

-- strict, so it stays null once it has become so
CREATE FUNCTION until_zero_step(bigint, smallint) RETURNS bigint STRICT LANGUAGE sql
  AS 'SELECT $1 + nullif($2, 0)';
CREATE AGGREGATE until_zero(smallint) (sfunc = until_zero_step, stype = bigint, initcond = '0');

-- no arguments
CREATE AGGREGATE tally(*) (sfunc = int8inc, stype = bigint, initcond = '5');

-- a polymorphic state that is an expanded object
CREATE AGGREGATE gathered(anycompatible)
  (sfunc = array_append, stype = anycompatiblearray, initcond = '{}');

-- PL/pgSQL, with a composite state
CREATE FUNCTION longest_step(best pair, word text) RETURNS pair LANGUAGE plpgsql AS $$
BEGIN
  IF length(word) >= best.number THEN best.number := length(word); best.label := word; END IF;
  RETURN best;
END $$;
CREATE FUNCTION label_of(pair) RETURNS text LANGUAGE sql AS 'SELECT $1.label';
CREATE AGGREGATE longest(text)
  (sfunc = longest_step, stype = pair, initcond = '(0,none)', finalfunc = label_of);

-- variadic
CREATE FUNCTION width_step(integer, VARIADIC anyarray) RETURNS integer LANGUAGE sql
  AS 'SELECT $1 + cardinality(array_remove($2, NULL))';
CREATE AGGREGATE width(VARIADIC anyarray) (sfunc = width_step, stype = integer, initcond = '0');

-- takes the type of its result from an extra argument
CREATE FUNCTION last_step(text, anyelement) RETURNS text LANGUAGE sql AS 'SELECT $2::text';
CREATE FUNCTION last_final(text, anyelement) RETURNS anyelement LANGUAGE plpgsql
  AS 'BEGIN RETURN $1; END';
CREATE AGGREGATE last_of(anyelement)
  (sfunc = last_step, stype = text, finalfunc = last_final, finalfunc_extra);

-- its final function counts one more row, in the state itself
CREATE FUNCTION scribble(bigint[], integer) RETURNS bigint[] LANGUAGE internal AS 'int4_avg_accum';
CREATE AGGREGATE scribbled(integer) (sfunc = int4_avg_accum, stype = bigint[], initcond = '{0,0}',
  finalfunc = scribble, finalfunc_extra, finalfunc_modify = read_write);

-- uses the collation
CREATE AGGREGATE greatest_text(text) (sfunc = text_larger, stype = text);

-- internal, with and without a serial form
CREATE AGGREGATE spread(numeric) (sfunc = numeric_accum, stype = internal,
  finalfunc = numeric_var_pop, combinefunc = numeric_combine, serialfunc = numeric_serialize,
  deserialfunc = numeric_deserialize);
CREATE AGGREGATE mean(numeric)
  (sfunc = numeric_avg_accum, stype = internal, finalfunc = numeric_avg);

-- ordered-set: one that asks for its Aggref and registers a callback, and one that does not sort
CREATE AGGREGATE quantile(float8 ORDER BY anyelement) (sfunc = ordered_set_transition,
  stype = internal, finalfunc = percentile_disc_final, finalfunc_extra);
CREATE AGGREGATE suffixed(text ORDER BY text)
  (sfunc = textcat, stype = text, initcond = '>', finalfunc = textcat);
"""


def make_rows() -> list[list[object]]:
    """Each group draws on a few of a column's values, so that no one value decides them all."""
    rng = random.Random(1)
    rows = []
    for group in range(GROUPS):
        menus = [rng.sample([*values, None], min(len(values) + 1, 1 + group % 7))
                 for _, values in COLUMNS.values()]
        if group == 0:
            menus = [[None]] * len(COLUMNS)
        size = rng.choice([1, 2, 3, 12, 40])
        rows += [[group, *map(rng.choice, menus)] for _ in range(size)]
    rng.shuffle(rows)
    return [[number, *row] for number, row in enumerate(rows)]


@pytest.fixture
def sample(db: Database) -> Database:
    """Has the rows in the table `plain`, in the order of their ids."""
    create_collations(db)
    db.execute("CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad')")
    db.execute("CREATE TYPE pair AS (number integer, label text)")
    columns = ", ".join(f"{name} {kind}" for name, (kind, _) in COLUMNS.items())
    db.execute(f"CREATE TABLE loaded (id integer, g integer, {columns})")
    with db.session.cursor().copy("COPY loaded FROM STDIN") as copy:
        for row in make_rows():
            copy.write_row(row)
    db.execute("CREATE VIEW plain AS SELECT * FROM loaded ORDER BY id")
    return db


def create_stream(db: Database) -> None:
    columns = db.value("""
        SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = 'plain'::regclass AND attnum > 0""")
    db.execute(f"CREATE FOREIGN TABLE events ({columns}) SERVER weir")


def restart_workers(db: Database) -> None:
    """Makes the next step load its states from their table."""
    ended = db.rows("""
        SELECT pg_terminate_backend(pid, 60000)
        FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'pg_weir worker'""")
    assert set(ended) == {(True,)}


def maintained(db: Database, calls: list[str]) -> dict[str, list[tuple]]:
    """The value of each call for each group, from views that were given `plain` in parts."""
    create_stream(db)
    views = {f"view_{start}": calls[start:start + 50] for start in range(0, len(calls), 50)}
    for view, some in views.items():
        outputs = ", ".join(f"{call} AS a{i}" for i, call in enumerate(some))
        db.execute(f"CREATE VIEW {view} WITH (weir.continuous) AS "
                   f"SELECT g, {outputs} FROM events GROUP BY g")
    count = db.value("SELECT count(*) FROM plain")
    for part in range(TRANSACTIONS):
        db.execute(f"INSERT INTO events SELECT * FROM plain "
                   f"WHERE id * {TRANSACTIONS} / {count} = {part} ORDER BY id")
        db.sync()
        if part % 2 == 0:
            restart_workers(db)
    assert db.rows("SELECT message FROM weir.dead_letters") == []
    return {call: db.rows(f"SELECT g, a{i}::text FROM {view} ORDER BY g")
            for view, some in views.items() for i, call in enumerate(some)}


def expected(db: Database, call: str) -> list[tuple]:
    """One group and one aggregate at a time, since a plan for several may reorder the rows."""
    return db.rows(f"SELECT k, (SELECT ({call})::text FROM plain WHERE g = k) "
                   "FROM (SELECT DISTINCT g FROM plain) keys (k) ORDER BY k")


def is_another_tie(db: Database, call: str, actual: str | None, wanted: str | None) -> bool:
    """The server's sort is not stable, so it may pick any of several equal inputs: 0 or -0."""
    if not call.startswith(("percentile_", "mode(")):
        return False
    kind = db.value(f"SELECT pg_typeof({call})::text FROM plain WHERE false")
    return bool(db.value(f"SELECT %s::text::{kind} = %s::text::{kind}", [actual, wanted]))


def assert_same(db: Database, calls: list[str]) -> None:
    for call, rows in maintained(db, calls).items():
        for actual, wanted in zip(rows, expected(db, call), strict=True):
            assert actual[0] == wanted[0], call
            assert actual == wanted or is_another_tie(db, call, actual[1], wanted[1]), call


def choices(parameter: str) -> list[str]:
    columns = [name for name, (kind, _) in COLUMNS.items() if kind.split("(")[0] == parameter]
    return columns or POLYMORPHIC[parameter]


def calls_of(name: str, kind: str, parameters: list[str]) -> list[str]:
    if kind == "h":
        return [f"{name}(1) WITHIN GROUP (ORDER BY i4)",
                f"{name}('b', NULL) WITHIN GROUP (ORDER BY word DESC, n NULLS FIRST)"]
    if kind == "o":
        direct = FRACTIONS[parameters[0]] if len(parameters) == 2 else [""]
        return [f"{name}({fraction}) WITHIN GROUP (ORDER BY {column})"
                for fraction in direct for column in choices(parameters[-1])
                if not (fraction.endswith("[]") and column == "list")]  # no arrays of arrays
    if "object_agg" in name:  # whose keys must not be null, and for some not repeat
        return [f"{name}(id, {column})" for column in choices(parameters[1])]
    if (name, parameters) == ("array_agg", ["anyarray"]):  # whose inputs must have one shape
        return ["array_agg(ARRAY[i4, id])", "array_agg(ARRAY[mood])"]
    return [f"{name}({', '.join(columns) or '*'})"
            for columns in itertools.product(*map(choices, parameters))]


def built_in_calls(db: Database) -> list[str]:
    aggregates = db.rows("""
        SELECT proname, aggkind::text, proargtypes::regtype[]::text[]
        FROM pg_aggregate JOIN pg_proc ON oid = aggfnoid
        WHERE pronamespace = 'pg_catalog'::regnamespace ORDER BY oid""")
    assert len(aggregates) >= 148
    # From 18, min() and max() take and return a record, which no view can have as a column.
    return [call for name, kind, parameters in aggregates if parameters != ["record"]
            for call in calls_of(name, kind, parameters)]


def test_every_built_in_aggregate(sample: Database) -> None:
    assert_same(sample, built_in_calls(sample))


def test_user_defined_aggregates(sample: Database) -> None:
    sample.execute(USER_AGGREGATES)
    assert_same(sample, [
        "joined(word)", "run(flag)", "until_zero(i2)", "tally(*)", "gathered(i4)",
        "gathered(word)", "gathered(mood)", "gathered(pair)", "longest(word)", "width(i4, id, 1)",
        "width(VARIADIC moods)", "last_of(n)", "last_of(mood)", "scribbled(i4)",
        'greatest_text(word COLLATE "C")', "greatest_text(word COLLATE linguistic)", "spread(n)",
        "spread(n_odd)", "mean(n_wide)", "quantile(0.5) WITHIN GROUP (ORDER BY word)",
        "suffixed('<') WITHIN GROUP (ORDER BY word)", "gathered(i4 ORDER BY word DESC, id)",
        "joined(DISTINCT word)", "spread(n ORDER BY id DESC)",
    ])


def test_order_by_and_distinct(sample: Database) -> None:
    assert_same(sample, [
        "array_agg(i4 ORDER BY i4 DESC NULLS LAST)", "array_agg(id ORDER BY mood, pair, id DESC)",
        "string_agg(word, padded ORDER BY word COLLATE linguistic, id)",
        "json_agg(pair ORDER BY id USING >)", "array_agg(DISTINCT word)",
        "array_agg(DISTINCT i8 ORDER BY i8 DESC)", "string_agg(DISTINCT word, ',')",
        "jsonb_agg(DISTINCT mood)", "count(DISTINCT n)", "sum(DISTINCT i4)", "max(DISTINCT word)",
        "stddev(DISTINCT i2)", "sum(i4 ORDER BY word)", "count(i4 ORDER BY word)",
        "stddev(n ORDER BY word)", "max(word ORDER BY i4)", "sum(f8 ORDER BY f8, id)",
        "avg(f4 ORDER BY id DESC)", "max(n ORDER BY id DESC)", "min(f8_zero ORDER BY id DESC)",
        "max(span ORDER BY id DESC)",
    ])


def test_untyped_literals_as_arguments(sample: Database) -> None:
    assert_same(sample, ["count('a')", "count(NULL)", "json_object_agg('key', i4)"])


def test_ties_keep_their_order_of_arrival(sample: Database) -> None:
    (rows,) = maintained(sample, ["array_agg(id ORDER BY flag)"]).values()
    assert rows == expected(sample, "array_agg(id ORDER BY flag, id)")


def test_averages_have_the_scale_and_rounding_of_numeric_division(db: Database) -> None:
    db.execute("SELECT setseed(0.5)")
    db.execute("""
        CREATE TABLE plain AS
        SELECT id, g, ((random() - 0.4) * 10 ^ mod(g, 19))::bigint AS whole,
               round((random() - 0.4)::numeric * 10::numeric ^ (mod(g, 53) - 25), mod(g, 41)) AS n
        FROM (SELECT id, (600 * random() ^ 8)::integer AS g FROM generate_series(0, 24999) id) t""")
    assert_same(db, ["sum(whole)", "avg(whole)", "sum(n)", "avg(n)"])


def test_a_numeric_sum_may_overflow_and_come_back(db: Database) -> None:
    db.execute("CREATE TABLE plain (id integer, g integer, n numeric)")
    db.execute("INSERT INTO plain VALUES (0, 0, 9e131071), (1, 0, 9e131071), (2, 0, -9e131071)")
    db.execute("INSERT INTO plain SELECT id, 0, 0.5 FROM generate_series(3, 11) id")
    assert_same(db, ["sum(n)"])


def test_infinite_intervals(db: Database) -> None:
    if db.session.info.server_version < 170000:
        pytest.skip("intervals are finite before PostgreSQL 17")
    db.execute("""
        CREATE TABLE plain AS
        SELECT id, mod(id, 3) AS g,
               (ARRAY['infinity', '-infinity', '1 day']::interval[])[least(id + 1, 3)] AS span
        FROM generate_series(0, 11) id""")
    assert_same(db, ["sum(span)", "avg(span)"])


@pytest.mark.parametrize(("call", "kind", "values", "bad"), [
    ("sum(x)", "real", ["3e38", "2e38", "-1e38"], 1),
    ("sum(x)", "float8", ["1e308", "9e307", "-1e307"], 1),
    ("avg(x)", "float8", ["1e150", "-1e200", "1"], 1),
    ("stddev(x)", "float8", ["1", "1e200", "2"], 1),
    ("sum(x)", "interval", ["2000000000 days", "1000000000 days", "1 day"], 1),
    ("sum(x)", "money", ["90000000000000000", "80000000000000000", "1"], 1),
    ("bit_and(x)", "varbit", ["101", "1", "110"], 1),
    ("array_agg(x)", "integer[]", ["{}", "{1}"], 0),
    ("array_agg(x)", "integer[]", ["{1}", None, "{2}"], 1),
    ("json_object_agg(x, 1)", "text", ["a", None, "b"], 1),
    ("jsonb_agg(x)", "json", ["1", '"\\u0000"', "2"], 1),
])
def test_an_input_that_raises_is_a_dead_letter(db: Database, call: str, kind: str,
                                               values: list[str | None], bad: int) -> None:
    db.execute(f"CREATE TABLE plain (id integer, x {kind})")
    for row in enumerate(values):
        db.execute("INSERT INTO plain VALUES (%s, %s)", row)
    with pytest.raises(psycopg.Error) as raised:
        db.execute(f"SELECT {call} FROM plain")

    create_stream(db)
    db.execute(f"CREATE VIEW total WITH (weir.continuous) AS SELECT {call} AS a FROM events")
    db.execute("INSERT INTO events SELECT * FROM plain")
    db.sync()
    assert db.value("SELECT message FROM weir.dead_letters") == raised.value.diag.message_primary
    assert db.value("SELECT a::text FROM total") == db.value(
        f"SELECT ({call})::text FROM plain WHERE id <> {bad}")

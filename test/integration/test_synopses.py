"""Synopses in each kind of query, their types, and their refusals.

On few rows every sketch is exact, so each is compared with an exact aggregate of the server's.
"""

import random
import re

import psycopg
import pytest

from harness.collations import create_collations, has_icu
from harness.database import Database
from harness.seeds import seeds
from kernel_check import plan_of
from refusals import assert_refused

# An aggregate, how its value {} is read, and the same from the server's aggregates.
CALLS = [
    ("approx_count_distinct(note)", "{}", "count(DISTINCT note)"),
    ("approx_count_distinct((n, note), 12)", "{}", "count(DISTINCT (n, note))"),
    ("approx_percentile(n, 0.25, 500)", "{}", "percentile_cont(0.25) WITHIN GROUP (ORDER BY n)"),
    ("approx_top_k(mood, 3)", "(SELECT sum((e ->> 'count')::int) FROM jsonb_array_elements({}) e"
     " WHERE e ->> 'value' = 'sad')", "sum(1) FILTER (WHERE mood = 'sad')"),
    ("decayed_avg(n, ts, '1 min')", "round({}::numeric, 6)",
     "round((sum(n * 2 ^ (id / 60.0::float8))"
     " / sum(2 ^ (id / 60.0::float8)) FILTER (WHERE n IS NOT NULL))::numeric, 6)"),
    ("first(note, ts)", "{}", "(array_agg(note ORDER BY ts))[1]"),
    ("last(mood, (n, id))", "{}", "(array_agg(mood ORDER BY n DESC, id DESC))[1]"),
    ("last(note, note)", "{}", "max(note)"),
    ("first(mood, mood)", "{}", "min(mood)"),
    ("first(note, (n, note))", "{}", "(array_agg(note ORDER BY n, note))[1]"),
    ("hll_agg(n)", "coalesce(weir.hll_count({}), 0)", "count(DISTINCT n)"),
    ("tdigest_agg(id, 500)", "weir.tdigest_percentile({}, 0.5)",
     "percentile_cont(0.5) WITHIN GROUP (ORDER BY id)"),
    ("count_min_agg(id % 3)", "weir.count_min_estimate({}, 1)", "sum((id % 3 = 1)::int)"),
    ("bloom_agg(note)", "weir.bloom_contains({}, 'note 3')", "bool_or(note = 'note 3')"),
    ("reservoir_agg(n, 500)", "(SELECT sum(v) FROM unnest(weir.reservoir_values({})::int[]) v)",
     "sum(n)"),
    ("histogram_agg(n, 4)", "(SELECT max(high) FROM weir.histogram_buckets({}))", "max(n)"),
    ("wavelet_agg(id % 50, n, 50)", "weir.wavelet_sum({}, 7, 31)",
     "sum(n * (id % 50 BETWEEN 7 AND 31)::int)"),
]
SKETCHED = ", ".join(f"weir.{call} AS c{i}" for i, (call, _, _) in enumerate(CALLS))
READ = ", ".join(read.format(f"c{i}") for i, (_, read, _) in enumerate(CALLS))
EXACT = ", ".join(exact for _, _, exact in CALLS)

COLUMNS = "id int, ts timestamptz, k int, n int, note text, mood mood"
LAST = "(SELECT max(id) FROM t)"

# The keys, the FROM item of the view, and the same rows from the table.
WINDOWS = {
    "all": ("k", "s", "t"),
    "tumble": ("window_start", "tumble(s, '1 min')", "t, weir.tumble(ts, '1 min')"),
    "hop": ("window_start", "hop(s, '30 s', '2 min')", "t, weir.hop(ts, '30 s', '2 min')"),
    "sliding": ("k", "sliding(s, '200 s')", f"t WHERE id > {LAST} - 200"),
    "stepped": ("k", "sliding(s, '200 s', slide => '10 s')",
                f"t WHERE id - {LAST} / 10 * 10 BETWEEN -200 AND -1"),
    "last_rows": ("k", "last_rows(s, 150)", f"t WHERE id > {LAST} - 150"),
    "first_rows": ("k", "first_rows(s, 100)", "t WHERE id < 100"),
    "tilt": ("window_start", "tilt(s, levels => '{1 min, 1 hour}') WHERE granularity = '1 min'",
             "t, weir.tumble(ts, '1 min')"),
    "session": ("k", "session(s, '1 hour', partition_by => k)", "t"),
    "batch_rows": ("batch_number", "batch_rows(s, 50)",
                   "(SELECT *, id / 50 + 1 AS batch_number FROM t) b"),
}


@pytest.fixture
def events(db):
    db.execute(f"""
        CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
        CREATE TABLE t ({COLUMNS});
        CREATE STREAM s ({COLUMNS}) WITH (event_time = 'ts', lateness = '0', max_ahead = 'off')""")
    return db


def write(db, rng, ids):
    rows = [(i, i, rng.randrange(3), rng.choice([None, *range(-9, 30)]),
             rng.choice([None, *(f"note {n}" for n in range(20))]),
             rng.choice([None, "sad", "fine", "glad"])) for i in ids]
    with db.session.transaction(), db.session.cursor() as cursor:
        for target in "st":
            cursor.executemany(
                f"INSERT INTO {target} VALUES (%s, to_timestamp(%s), %s, %s, %s, %s)", rows)
    db.sync()


@pytest.mark.parametrize("seed", seeds("1"))
def test_windows(events, seed):
    db, rng = events, random.Random(seed)
    for name, (key, item, _) in WINDOWS.items():
        db.execute(f"""CREATE CONTINUOUS VIEW in_{name} AS
                       SELECT {key}, {SKETCHED} FROM {item} GROUP BY {key}""")
    fallbacks = " ".join(re.findall(r"fallback: (.*)", plan_of(db, "in_all")))
    assert not any(call.split("(")[0] in fallbacks for call, _, _ in CALLS)
    combined = ", ".join(f"weir.combine(c{i}) AS c{i}" for i in range(len(CALLS)))
    db.execute(f"CREATE CONTINUOUS VIEW stacked AS SELECT {combined} FROM in_all")
    for ids in (range(0, 15), range(15, 290), range(290, 293), range(293, 420)):
        write(db, rng, ids)
        for name, (key, _, rows) in WINDOWS.items():
            assert db.rows(f"SELECT {key}, {READ} FROM in_{name} ORDER BY 1") == db.rows(
                f"SELECT {key}, {EXACT} FROM {rows} GROUP BY 1 ORDER BY 1"), name
        for name in ("all", "sliding"):
            assert db.rows(f"SELECT {READ} FROM (SELECT {combined} FROM in_{name}) c") == db.rows(
                f"SELECT {EXACT} FROM {WINDOWS[name][2]}"), name
        assert db.rows(f"SELECT {READ} FROM stacked") == db.rows(f"SELECT {EXACT} FROM t")
    assert db.rows("TABLE weir.dead_letters") == []
    assert_refused(db, "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "0A000", "mood")


@pytest.mark.parametrize("frame", ["6", "UNBOUNDED"])
def test_over(events, frame):
    db = events
    # OVER keeps its arguments, and so needs a name for the type of each.
    db.execute("CREATE TYPE noted AS (n int, note text); CREATE TYPE placed AS (n int, id int)")
    framed = (SKETCHED.replace(" AS c", " OVER w AS c").replace("(n, note)", "(n, note)::noted")
              .replace("(n, id)", "(n, id)::placed"))
    window = f"WINDOW w AS (PARTITION BY k ORDER BY ts ROWS {frame} PRECEDING)"
    db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT id, {framed} FROM s {window}")
    write(db, random.Random(1), range(40))
    write(db, random.Random(2), range(40, 70))
    expected = db.rows(f"""
        SELECT o.id, e.* FROM t o, LATERAL (
          SELECT {EXACT} FROM (SELECT * FROM t WHERE k = o.k AND id <= o.id
                               ORDER BY id DESC LIMIT {7 if frame == "6" else "ALL"}) f) e
        ORDER BY 1""")
    assert db.rows(f"SELECT id, {READ} FROM v ORDER BY 1") == expected
    assert db.rows(f"SELECT id, {READ} FROM (SELECT id, {framed} FROM t {window}) w"
                   " ORDER BY 1") == expected


def test_plain_sql(events):
    db = events
    sketched = f"SELECT {READ} FROM (SELECT {SKETCHED} FROM t {{}} OFFSET 0) g"
    assert db.rows(sketched.format("")) == db.rows(f"SELECT {EXACT} FROM t")
    write(db, random.Random(1), range(400))
    db.execute("""
        CREATE TABLE cut (LIKE t) PARTITION BY HASH (id);
        CREATE TABLE cut0 PARTITION OF cut FOR VALUES WITH (modulus 2, remainder 0);
        CREATE TABLE cut1 PARTITION OF cut FOR VALUES WITH (modulus 2, remainder 1);
        INSERT INTO cut TABLE t; DROP TABLE t; ALTER TABLE cut RENAME TO t; ANALYZE t;
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off""")
    for rest in ("", "GROUP BY k", "GROUP BY ROLLUP (k)"):
        plan = str(db.rows(f"EXPLAIN {sketched.format(rest)}"))
        assert "Partial" in plan and "Gather" in plan or "ROLLUP" in rest
        assert sorted(db.rows(sketched.format(rest))) == sorted(
            db.rows(f"SELECT {EXACT} FROM t {rest}"))


def test_a_sample_of_a_moving_window(db):
    db.execute("""
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v AS
          SELECT weir.reservoir_agg(n, 300) AS sample, weir.approx_count_distinct(n) AS count
          FROM last_rows(s, 10000)""")
    for start, end in ((0, 12_000), (12_000, 18_000), (18_000, 18_100)):
        db.execute(f"INSERT INTO s SELECT generate_series({start}, {end - 1})")
        db.sync()
        ((sample, count),) = db.rows("SELECT weir.reservoir_values(sample)::int[], count FROM v")
        ages = sorted(end - n for n in sample)
        assert len(set(ages)) == 300 and ages[-1] <= 10_000
        assert max(abs(age / 10_000 - place / 300) for place, age in enumerate(ages)) < 0.13
        assert count == db.value("SELECT weir.approx_count_distinct(n)"
                                 f" FROM generate_series({end - 10_000}, {end - 1}) n")


# Values of each type, some of them equal in other spellings.
VALUES = {
    "int2": "-3 | 0 | 7", "bool": "t | f", "money": "-1 | 2", "pg_lsn": "0/1 | FFFFFFFF/0",
    "float8": "NaN | -NaN | 0 | -0 | Infinity | -Infinity | -1.5 | -1e-320 | 2",
    "float4": "NaN | 0 | -0 | -2 | -1 | 3",
    "numeric": "NaN | Infinity | -Infinity | 0 | 0.00 | 1 | 1.0 | 1.0001 | -1 | -1.0001 | 10000 | "
               "0.5 | 0.50 | -0.00005 | 1e30 | -1e30 | 9223372036854775807 | 9223372036854775808",
    "date": "infinity | -infinity | 1999-01-01 | 2024-01-01",
    "timestamptz": "2024-01-01 00:00+00 | 2024-01-01 01:00+01 | 1970-01-01",
    "interval": "1 day | 24 hours | 1 mon | 30 days | -1 s | 178000000 years",
    "uuid": "00000000-0000-0000-0000-000000000001 | f0000000-0000-0000-0000-000000000000",
    "pair": "(1,1.0) | (1,1.00) | (1,) | (,1) | (-1,5) | (1,1.0001)",
    "mood": "sad | fine | glad", "citext": "a | A | b | B",
    "hstore": "a=>1,b=>2 | b=>2,a=>1 | a=>2", "oid": "1 | 4294967295",
    "ltree": "a.b | a | A.b | ab", "tsvector": "a b | b a | a:1 b | a:1A b",
    "text COLLATE linguistic": "a | B | b | é", "named": "(1,a) | (1,B) | (1,) | (0,b)",
    "text": "a | A | é | ", "bpchar": "a | a   | b", "name": "a | b", "bytea": r"\x00 | \x0000",
    "inet": "10.0.0.1 | 10.0.0.1/32 | 10.0.0.1/8", "varbit": "1 | 10", "timetz": "1:00+0 | 2:00+1",
    "jsonb": '1 | 1.0 | [1] | [1.00] | "1" | null | {"a": 1, "b": []} | {"b": [], "a": 1.0} | '
             '["a", "b"] | ["ab"] | {"a": "b"} | true | false',
    "numeric[]": "{1,2} | {1.0,2} | {{1,2}} | [0:1]={1,2} | {} | {NULL} | {NULL,NULL}",
    "text[]": '{a,b} | {ab,""} | {ab}',
    "numrange": "empty | [1,1) | [1,2) | [1.0,2.0) | [1,2] | (,2) | (2,)",
    "nummultirange": "{} | {[1,2)} | {[1,1.5),[1.5,2.0)} | {[1,2),[3,4)}",
}


def test_equality_and_order(db):
    create_collations(db)
    db.execute("""
        CREATE TYPE pair AS (a int, b numeric); CREATE TYPE named AS (a int, b text);
        CREATE TYPE mood AS ENUM ('sad', 'glad'); ALTER TYPE mood ADD VALUE 'fine' BEFORE 'glad';
        CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree""")
    for name, spellings in VALUES.items():
        values = [spellings.split(" | ")]
        rows = f"(SELECT i, v::{name} FROM unnest(%s::text[]) WITH ORDINALITY u (v, i))"
        pairs = f"WITH r AS {rows} SELECT a.v::text, b.v::text FROM r a, r b WHERE"
        both = "FROM (VALUES (1, a.v), (2, b.v)) p (place, v)"
        assert db.rows(f"""{pairs} (
            SELECT weir.approx_count_distinct(v) <> count(DISTINCT v) {both})""", values) == []
        for key in ["v", "(v, 1)", "(1, v, v)"][:3 if name in ("text", "numeric", "pair") else 1]:
            assert db.rows(f"""{pairs} (
                SELECT (weir.first(place, {key}), weir.last(place, {key}))
                  <> ((array_agg(place ORDER BY v, place))[1],
                      (array_agg(place ORDER BY v DESC, place DESC))[1]) {both})""", values) == []
    for group in (["-5::int2", "-5", "-5::int8", "-5.000"], ["0.5::float4", "0.5::float8"],
                  ["'é'::text", "'é'::varchar", "'é'::char(4)", "'é'::name"]):
        assert len({db.value(f"SELECT weir.hll_agg({each})::text") for each in group}) == 1


# What version 1 of each format holds. Later releases must agree, on any server.
STORED = {
    "hll_agg(n)":
        "01010000000000002c40076e756d65726963000399b6880402caacf301019baedd0301b8987cfe",
    "hll_agg(n * 1.5::float8)":
        "01010000000000002c4005666c6f61740003928dd60403eeb93003d9b3970c0125d68b69",
    "hll_agg((n * 0.25, 'é' || n, n * interval '1 day', to_jsonb(n), ARRAY[n], int4range(n, 9)))":
        "01010000000000002c4035286e756d657269632c746578742c696e74657276616c2c6a736f6e622c6e756d65"
        "7269635b5d2c6e756d657269632072616e6765290003c1f1580196bf9011018480cb0301f0603176",
    "tdigest_agg(n)":
        "01020000000000c0724000000000000000f03f000000000000084003000000000000f03f0100000000000000"
        "4001000000000000084001c039aa87",
    "count_min_agg(n, 0.5)":
        "0103000000000000e03f076e756d657269630c000101010101020200010701000200010301000101020201b0"
        "079f93",
    "bloom_agg(n::text, 3, 0.1)":
        "010400000000000008409a9999999999b93f04746578740204001014000900008100012000000002efd5b11e",
    "reservoir_agg(n, 2)":
        "010500000000000000400003e23757c8f5e13c6101310132a32bd02c",
    "histogram_agg(n)":
        "0106000000000000244000000000000000f03f000000000000084003000000000000f03f0100000000000000"
        "40010000000000000840012f695042",
    "wavelet_agg(n, n, 4, 2)":
        "01070000000000001040000000000000004000000000000000e03f0200000000000000184000000000000000"
        "10c041459944",
}


def test_stored_forms(db):
    latin = "latin_" + db.name
    db.execute(f"CREATE DATABASE {latin} TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    other = Database(db.cluster, latin)
    other.execute("CREATE EXTENSION pg_weir")
    for call, stored in STORED.items():
        made = f"(SELECT weir.{call} FROM generate_series(1, 3) n)"
        assert db.value(f"SELECT {made}::text") == other.value(f"SELECT {made}::text")
        assert db.value(f"SELECT {made}::text") == "\\x" + stored, call
    other.drop()


@pytest.mark.parametrize("call", {call.split("_agg")[0]: call for call in STORED}.values())
def test_input_and_output(db, call):
    name = "weir." + call.split("_agg")[0]
    db.execute(f"CREATE TABLE t AS SELECT weir.{call} AS sketch FROM generate_series(1, 3) n")
    text = db.value("SELECT sketch::text FROM t")
    whole = bytes.fromhex(text[2:])

    def receive(value):
        with db.session.cursor().copy("COPY t FROM STDIN (FORMAT binary)") as copy:
            copy.write_row([value])

    receive(whole)
    db.execute("INSERT INTO t VALUES (%s)", [text])
    with db.session.cursor().copy("COPY t TO STDOUT (FORMAT binary)") as copy:
        copy.set_types(["bytea"])
        assert list(copy.rows()) == [(whole,)] * 3
    for place in range(len(whole)):
        for bad in (whole[:place], whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1:]):
            assert_refused(db, f"SELECT '\\x{bad.hex()}'::{name}", "22P03", f"type {name}")
    with pytest.raises(psycopg.errors.InvalidBinaryRepresentation):
        receive(whole + b"\0")
    for bad in ("", "\\x0", "\\xzz", text[2:]):
        assert_refused(db, f"SELECT '{bad}'::{name}", "22P02", "hexadecimal")
    unlike = "weir.hll" if name != "weir.hll" else "weir.bloom"
    assert_refused(db, f"SELECT '{text}'::{unlike}", "22P03", "it is a")


def test_refusals(db):
    db.execute("CREATE STREAM s (n int)")
    create_collations(db)
    nondeterministic = [("hll_agg(n::text COLLATE caseless)", "0A000", "type text")]
    for call, sqlstate, words in [
        ("approx_count_distinct(n, 30)", "22023", "precision must be between 8 and 18, not 30"),
        ("approx_percentile(n, 1.5)", "22023", "fraction must be between 0 and 1, not 1.5"),
        ("approx_percentile(n, NULL)", "22023", "fraction must not be null"),
        ("approx_top_k(n, 0)", "22023", "k must be"),
        ("bloom_agg(n, 10, 'NaN')", "22023", "false positive rate must be"),
        ("decayed_avg(n, 'epoch', '-1 s')", "22023", "half-life"),
        ("approx_count_distinct(point(n, n))", "0A000", "type point"),
        ("hll_agg(ARRAY[to_json(n)])", "0A000", "type json"),
        *(nondeterministic if has_icu(db) else []),
        ("approx_top_k((n, n), 1)", "0A000", "type record"),
        ("hll_agg((n, (n, to_json(n))))", "0A000", "type json"),
        ("first(n, to_json(n))", "0A000", "order by type json"),
        ("last(n, (n, to_jsonb(n)))", "0A000", "a field of type jsonb"),
    ]:
        assert_refused(db, f"SELECT weir.{call} FROM generate_series(1, 2) n", sqlstate, words)
        for form in (call, f"{call} OVER (ROWS 3 PRECEDING)", f"{call[:-1]} ORDER BY n)"):
            view = f"CREATE CONTINUOUS VIEW v AS SELECT weir.{form} FROM s"
            assert_refused(db, view, sqlstate, words)
    for expression, sqlstate, words in [
        ("weir.hll_agg(n, 10 + n)", "22023", "has precision 11, not 12"),
        ("weir.tdigest_agg('NaN'::float8 + n)", "22003", "NaN"),
        ("weir.decayed_avg(n, 'infinity', '1 s')", "22003", "infinite time"),
        ("weir.wavelet_agg(n, 1, 2)", "22003", "position 2 is not between 0 and 1"),
        ("weir.wavelet_agg(n, 1e308, 4)", "22003", "out of range"),
        ("weir.tdigest_percentile(weir.tdigest_agg(n), 2)", "22023", "fraction"),
        ("weir.bloom_contains(weir.bloom_agg(n), '1')", "22023", "of type numeric, not text"),
        ("weir.count_min_estimate(weir.count_min_agg((n, n)), (1, 1::float8))", "22023",
         "(numeric,numeric), not (numeric,float)"),
    ]:
        assert_refused(db, f"SELECT {expression} FROM generate_series(1, 2) n", sqlstate, words)


def test_bad_events_are_dead_letters(db):
    db.execute("""
        CREATE STREAM s (x float8, sketch text);
        CREATE CONTINUOUS VIEW v AS
          SELECT weir.approx_percentile(x, 0.5) AS median,
                 weir.hll_count(weir.merge_sketches(sketch::weir.hll)) AS count FROM s;
        INSERT INTO s SELECT 1, weir.hll_agg(1)::text;
        INSERT INTO s SELECT 'NaN', weir.hll_agg(2)::text;
        INSERT INTO s SELECT 9, weir.hll_agg(3, 10)::text;
        INSERT INTO s SELECT 9, weir.hll_agg('4'::text)::text;
        INSERT INTO s SELECT 9, left(weir.hll_agg(5)::text, -2);
        INSERT INTO s SELECT 3, weir.hll_agg(6)::text""")
    db.sync()
    assert db.rows("TABLE v") == [(2, 2)]
    assert sorted(db.rows("SELECT message FROM weir.dead_letters")) == [
        ("cannot summarize NaN or an infinite value",),
        ("invalid value of type weir.hll: a checksum is wrong",),
        ("the HyperLogLog has precision 14, not 10",),
        ("the HyperLogLog has values of type numeric, not text",)]


def test_a_bad_event_in_a_moving_window(db):
    db.execute("""
        CREATE STREAM s (x float8);
        CREATE CONTINUOUS VIEW v AS SELECT weir.approx_percentile(x, 0.5) FROM last_rows(s, 2);
        INSERT INTO s VALUES (1), ('NaN')""")
    db.sync()
    assert db.rows("TABLE v") == []
    assert "NaN" in db.value("SELECT message FROM weir.dead_letters")
    db.execute("INSERT INTO s VALUES (3), (5)")
    db.sync()
    assert db.rows("TABLE v") == [(4,)]

"""The kernels of times, patterns, jsonb and casts against PostgreSQL, on edge and random values."""

import itertools
import json
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from random import Random

import pytest

from harness.cluster import Cluster
from harness.collations import create_collations, has_icu
from harness.database import Database
from harness.seeds import seeds
from kernel_check import ROW_BY_ROW, Case, compare_at_once, compare_singly, make_table

SEEDS = seeds("0")


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def assert_kernels(db: Database, table: str, expressions: list[str]) -> None:
    assert "fallback" not in compare_at_once(db, table, expressions)


# Each with instants at which its clock changed: by half an hour, by a day, at midnight, by seconds.
ZONES = {
    "UTC": [],
    "UTC+3": [],
    "America/New_York": ["2024-03-10 07:00", "2024-11-03 06:00", "2150-03-08 07:00"],
    "America/Sao_Paulo": ["2017-10-15 03:00", "2018-02-18 02:00"],
    "America/Havana": ["2023-11-05 05:00"],
    "Australia/Lord_Howe": ["2024-04-06 15:00", "2024-10-05 15:30"],
    "Pacific/Apia": ["2011-12-30 10:00"],
    "Africa/Monrovia": ["1972-01-07 00:44:30"],
}
TURNS = ["1900-01-01", "1970-01-01", "2000-01-01", "2021-01-04", "2024-02-29", "2100-03-01",
         "2200-01-01"]
FAR_TIMES = ["infinity", "-infinity", "4000-03-01 12:00 BC", "0001-01-01", "0001-12-31 23:59 BC",
             "290000-06-01 01:02:03.5", None]
UNITS = ["microseconds", "millisecond", "second", "Minute", "HOURS", "day", "week", "month",
         "quarter", "year"]
FIELDS = [*UNITS, "dow", "isodow", "doy", "isoyear", "epoch"]
INTERVALS = ["10 s", "-1 day", "1 day", "1 month", "-13 months 2 days -3 hours", "299 years"]
BINS = [("1 us", "2000-01-01"), ("15 min", "1970-01-01"), ("1 day 1 s", "2100-03-01"),
        ("7 days", "0001-01-01")]
FORMATS = ["YYYY-MM-DD", "HH24:MI", "Dy IW J", "HH12 a.m.", "SSSS", "SS.MS", "DD TZ", "OF", "FF1",
           ""]


def times(random: Random, changes: list[str]) -> list[tuple[str | None, str | None]]:
    """With and without a zone. A change is also approached from a day and a month away."""
    moments = []
    for text in changes + TURNS:
        turn = datetime.fromisoformat(text)
        moments += [turn + timedelta(microseconds=step) for step in (-1, 0, 1)]
        for days in (0, -1, 1, -29, -31) if text in changes else (0,):
            moments += [turn + timedelta(days, minutes=30 * random.randint(-30, 30))
                        for _ in range(12 if days else 25)]
    moments += [datetime(1890, 1, 1) + timedelta(random.uniform(0, 117_000)) for _ in range(100)]
    return [(str(each.replace(tzinfo=timezone.utc)), str(each)) for each in moments] + [
        (each, each) for each in FAR_TIMES]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("zone", ZONES)
def test_times(db: Database, zone: str, seed: int) -> None:
    db.execute(f"SET TimeZone = '{zone}'")
    table = make_table(db, "a timestamptz, b timestamp", times(Random(seed), ZONES[zone]))
    expressions = ["a::timestamp", "b::timestamptz"]
    for time in "ab" if zone in ("UTC", "America/New_York") else "a":
        expressions += [
            f"{time}::date",
            *(f"date_trunc('{unit}', {time})" for unit in UNITS),
            *(f"{function}('{field}', {time})" for field in FIELDS
              for function in ("date_part", "pg_catalog.extract")),
            *(f"{time} {sign} interval '{step}'" for step in INTERVALS for sign in "+-"),
            *(f"date_bin('{stride}', {time}, '{origin}')" for stride, origin in BINS)]
    for name in ("UTC", zone if "/" in zone else "Asia/Kathmandu"):
        expressions += [f"a AT TIME ZONE '{name}'", f"b AT TIME ZONE '{name}'",
                        f"date_trunc('day', a, '{name}')", f"date_trunc('hour', a, '{name}')"]
    assert_kernels(db, table, expressions)
    compare_at_once(db, table, [f"to_char({time}, '{form}')" for time in "ab" for form in FORMATS])


def test_times_that_fail_or_have_no_kernel(db: Database) -> None:
    db.execute(ROW_BY_ROW)
    values = ["2024-05-05 10:00", "294276-12-31 12:00", "4714-11-24 12:00 BC", "infinity", None]
    cases = [
        Case("a + interval '1 month'"), Case("a - interval '1 day'"), Case("date_trunc('year', a)"),
        Case("a + interval '290000 years'", "timestamptz_pl_interval"),
        Case("date_trunc('century', a)", "date_trunc"), Case("date_trunc('dow', a)", "date_trunc"),
        Case("extract(fortnight FROM a)", "extract"), Case("extract(timezone FROM a)", "extract"),
        Case("date_bin('1 month', a, 'epoch')", "date_bin"),
        Case("date_bin('0 s', a, 'epoch')", "date_bin"),
        Case("date_bin('1 s', a, 'infinity')", "date_bin"),
        Case("a AT TIME ZONE 'EST'", "timezone"), Case("a AT TIME ZONE 'No/Where'", "timezone"),
        Case("a AT TIME ZONE 'right/UTC'", "timezone")]
    compare_singly(db, make_table(db, "a timestamptz", [(each,) for each in values]), cases)


def texts(random: Random, alphabet: str) -> list[tuple[str | None, ...]]:
    """The longest needs a four-byte header, and is compressed in the table."""
    values = ["".join(random.choices(alphabet, k=random.randint(0, 6))) for _ in range(300)]
    return [(each, each and each[:4]) for each in [*values, "ab" * 70, "a" * 9000 + "b", None]]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("encoding", "letters"), [
    ("UTF8", "é日😀"), ("LATIN1", "é©"), ("EUC_JP", "日本")])
def test_like(cluster: Cluster, encoding: str, letters: str, seed: int) -> None:
    with cluster.connect() as connection:
        connection.execute(f"CREATE DATABASE encoded ENCODING {encoding} LOCALE 'C' "
                           "TEMPLATE template0")
    db, random = Database(cluster, "encoded"), Random(seed)
    try:
        db.execute("CREATE EXTENSION pg_weir; SET client_encoding = UTF8")
        table = make_table(db, "a text, b char(4)", texts(random, "aaabb %_\\" + letters))
        parts = [*"aab%%%%___ ", *letters, "\\%", "\\_", "\\\\", "\\a", "\\" + letters[0]]
        plan = compare_at_once(db, table, [
            f"{random.choice('aaab')} {random.choice(['LIKE', 'NOT LIKE'])} "
            + quoted("".join(random.choices(parts, k=random.randint(0, 5)))) for _ in range(150)
        ] + ["a LIKE '%!%%' ESCAPE '!'", "a::varchar COLLATE \"POSIX\" LIKE '_%b'"])
        assert ("fallback" in plan) == (encoding == "EUC_JP")
    finally:
        db.drop()


def regex(random: Random) -> str:
    atoms = [*"aabb1/=.", "[ab]", "[^a]", "[^/]", "[0-9a]", "[a-]", "[/-a]", "[a-b-]", "[.^]",
             "\\d", "\\w", "\\.", "\\_"]
    parts = [random.choice(atoms) + random.choice(["", "", "", "*", "+"])
             for _ in range(random.randint(0, 4))]
    if random.random() < 0.6:
        begin = random.randint(0, len(parts))
        parts.insert(random.randint(begin, len(parts)), ")")
        parts.insert(begin, "(")
    return random.choice(["", "", "^"]) + "".join(parts) + random.choice(["", "", "$"])


@pytest.mark.parametrize("seed", SEEDS)
def test_regular_expressions(db: Database, seed: int) -> None:
    random = Random(seed)
    table = make_table(db, "a text, b text", texts(random, "aaaabbb11//=._-^A\n" * 2 + "é"))
    forms = ["a ~ {}", "a !~ {}", "substring(a FROM {})"]
    known = ["[?/]a=([^/]*)", "^/a/\\d+$", "(a+)b", "", "()", "^\\w*$"]
    assert_kernels(db, table, [form.format(quoted(each)) for each in known for form in forms])
    others = ["a*a", "a|b", "a*?", "(a)(b)", "(a)*", "a{2}", "(?i)a", "[[:alpha:]]", "\\ma", "é",
              "***=.", "[]a]", "a?b"]
    patterns = others + [regex(random) for _ in range(150)]
    compare_at_once(db, table, [forms[2].format(quoted(each)) for each in patterns])


WORDS = [("",), ("a",), ("Ab",), ("ab",), (None,)]


def test_patterns_that_fail(db: Database) -> None:
    db.execute(ROW_BY_ROW)
    compare_singly(db, make_table(db, "a text", WORDS), [
        Case("a LIKE 'a\\'", "textlike"),
        *(Case(f"a ~ '{each}'", "textregexeq") for each in ("(a", "a)", "[b-a]", "*", "[a", "\\"))])


def test_patterns_under_collations(db: Database) -> None:
    if not has_icu(db):
        pytest.skip("the server is built without ICU")
    db.execute(ROW_BY_ROW)
    create_collations(db)
    compare_singly(db, make_table(db, "a text", WORDS), [
        Case("a COLLATE caseless LIKE 'a%'", "textlike"), Case("a COLLATE linguistic LIKE 'a_'"),
        Case("a COLLATE caseless ~ 'a'", "textregexeq"),
        Case("a COLLATE linguistic ~ '^[A-a]\\w'")])


NUMBERS = ["0", "0.000", "1", "-1", "0.5", "-0.5", "-0.4", "2.5", "1.50", "0.1", "10000", "1e-18",
           "1e-19", "32767.4", "9007199254740993", "0.3000000000000000444"]
LARGE_NUMBERS = ["32767.5", "-32768", "-32768.5", "2147483647.5", "-2147483648", "1e400", "1e-400",
                 "9223372036854775807", "9223372036854775807.5", "-9223372036854775808"]
KEYS = ["a", "b", "", "aa", "é", "0", "-1", " 1"]


def number(random: Random) -> str:
    return f"{random.randint(-10 ** 17, 10 ** 17) // 10 ** random.randint(0, 17)}" \
           f"e-{random.randint(0, 20)}"


def document(random: Random, depth: int) -> str:
    """Containers are sometimes long enough to store offsets among their lengths."""
    kind = random.random() if depth else 1
    size = random.choice([0, 2, 3, 4, 5, 70 if depth < 3 else 6])
    if kind < 0.45:
        keys = random.sample(KEYS + [f"k{n}" for n in range(size if size > 8 else 0)], size)
        return "{" + ",".join(f'"{key}": {document(random, depth - 1 if size < 9 else 0)}'
                              for key in keys) + "}"
    if kind < 0.7:
        return "[" + ",".join(document(random, depth - 1 if size < 9 else 0)
                              for _ in range(size)) + "]"
    return random.choice(["null", "true", "false", random.choice(NUMBERS + LARGE_NUMBERS),
                          number(random), json.dumps(random.choice([*KEYS, "x\n" * 100]))])


@pytest.mark.parametrize("seed", SEEDS)
def test_jsonb_paths(db: Database, seed: int) -> None:
    random = Random(seed)
    documents = [document(random, random.choice([2, 3])) for _ in range(300)]
    table = make_table(db, "a jsonb", [(each,) for each in [
        *documents, json.dumps({"a": "x" * 9000, "b": 1}), None]])
    steps = [*map(quoted, [*KEYS, "k40", "k69"]), "0", "1", "-1", "33", "-70", "(-2147483648)::int"]
    paths = [", ".join(map(quoted, random.choices(KEYS, k=random.randint(1, 3))))
             for _ in range(30)]
    assert_kernels(db, table, [
        *(f"a {arrow} {step}" for step in steps for arrow in ("->", "->>")),
        *(f"a -> {random.choice(steps)} ->> {random.choice(steps)}" for _ in range(30)),
        *(f"a {arrow} ARRAY[{path}]" for path in paths for arrow in ("#>", "#>>")),
        "jsonb_extract_path_text(a, 'a', 'b')"])
    compare_at_once(db, table, ["a #> '{}'", "a #>> '{}'", "a #> '{a,NULL}'"])


@pytest.mark.parametrize("seed", SEEDS)
def test_casts(db: Database, seed: int) -> None:
    random = Random(seed)
    values = NUMBERS + [number(random) for _ in range(500)]
    table = make_table(db, "a numeric, b jsonb", [(each, each) for each in values])
    assert_kernels(db, table, ["a::int8", "a::float8", "b::int8", "b::float8", "b::numeric"])
    table = make_table(db, "a text, b varchar", [
        (format(Decimal(each), "f"), int(Decimal(each))) for each in values])
    assert_kernels(db, table, ["a::float8", "a::numeric", "b::int8", "b::float8", "b::numeric"])


@pytest.mark.parametrize("seed", SEEDS)
def test_numeric_arithmetic(db: Database, seed: int) -> None:
    random = Random(seed)
    edges = [*NUMBERS, *LARGE_NUMBERS, "NaN", "Infinity", "9" * 36, "-" + "9" * 36, "9" * 38,
             "1e37", "-1e38", "1e-38", "18446744073709551616", None]
    table = make_table(db, "a numeric, b numeric", [
        *itertools.product(edges, edges), *((number(random), number(random)) for _ in range(2000))])
    assert_kernels(db, table, ["a + b", "a - b", "a * b", "0.908 * a", "a - 1e50", "a * b * a"])


def test_casts_of_odd_texts(db: Database) -> None:
    db.execute(ROW_BY_ROW)
    values = ["", "-", ".", "-0", "-0.0", "+1", " 1", "007", "1.", ".5", "-.5", "1.0", "1.2.3",
              "1e3", "1_0", "0x1", "--1", "NaN", "32768", "-32768", "2147483648", "9" * 19,
              "9223372036854775807", "9223372036854775808", "18446744073709551617", None]
    compare_singly(db, make_table(db, "a text", [(each,) for each in values]), [
        Case(f"a::{type_}") for type_ in ("int2", "int4", "int8", "float8", "numeric")])


def test_casts_that_fail(db: Database) -> None:
    db.execute(ROW_BY_ROW)
    rows = [(each, each) for each in NUMBERS + LARGE_NUMBERS] + [
        ("NaN", "null"), ("Infinity", "true"), ("-Infinity", "false"), (None, '"1"'), (1, "[1]")]
    types = ["int2", "int4", "int8", "float8"]
    compare_singly(db, make_table(db, "a numeric, b jsonb", rows), [
        *(Case(f"a::{type_}") for type_ in types),
        *(Case(f"b::{type_}") for type_ in [*types, "numeric", "bool"])])

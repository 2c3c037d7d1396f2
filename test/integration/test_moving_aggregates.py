"""Where rows leave, an aggregate gives what it gives on the rows that remain."""

import math
from collections.abc import Callable

import pytest

import test_aggregates
from harness.cluster import Cluster
from harness.database import Database

sample = test_aggregates.sample

CALLS = [
    "count(*)", "sum(i)", "min(i)", "max(word)", "bit_or(i)", "sum(f)", "avg(f)", "stddev(f)",
    "sum(n)", "avg(n)", "var_pop(n)", "sum(i * interval '1 hour')", "max(i) FILTER (WHERE f > 0.5)",
    "count(DISTINCT i)", "sum(DISTINCT i)", "max(DISTINCT word)", "count(DISTINCT (i / 50, word))",
    "md5(array_agg(DISTINCT i)::text)",
    "percentile_disc(0.9) WITHIN GROUP (ORDER BY i DESC)",
    "percentile_cont('{0,0.5,1}'::float8[]) WITHIN GROUP (ORDER BY id::float8)",
    "mode() WITHIN GROUP (ORDER BY i)", "mode() WITHIN GROUP (ORDER BY word DESC)",
    "md5(string_agg(word, ',' ORDER BY id))", "rank(100) WITHIN GROUP (ORDER BY i)",
    "md5(json_agg((i, n) ORDER BY id)::text)",
]
EVENTS = """
    SELECT id, to_timestamp(id) AS at, (4 * random() ^ 3)::integer AS g,
           nullif((random() * 900)::integer, 7) AS i, random() AS f,
           round(random()::numeric, CASE WHEN id %% 8000 = 9 THEN 6 ELSE 2 END) AS n,
           repeat(md5((random() * 300)::integer::text), CASE WHEN id %% 97 = 0 THEN 90 ELSE 1 END)
             AS word
    FROM generate_series(%s::integer, %s::integer) id"""

# Each source of rows, and the same in plain SQL.
SOURCES = {
    "last_rows": ("last_rows(events, 9000)", "(SELECT * FROM plain ORDER BY id DESC LIMIT 9000)"),
    "sliding": ("sliding(events, '9000 seconds')",
                "(SELECT * FROM plain WHERE id > (SELECT max(id) FROM plain) - 9000)"),
    "slide": ("sliding(events, '9000 seconds', slide => '10 seconds')",
              "(SELECT plain.* FROM plain, (SELECT max(id) / 10 * 10 FROM plain) e (e)"
              " WHERE id >= e - 9000 AND id < e)"),
    "aggregate": 2 * (
        "(SELECT id % 3000 AS k, max(id) AS id, count(*) % 3 AS g, sum(i)::integer % 500 AS i,"
        " count(*) / 10::float8 AS f, sum(n) AS n, max(word) AS word FROM {events} GROUP BY 1)",),
}


def create_view(db: Database, name: str, query: str) -> None:
    db.execute("SELECT weir.execute(%s)", [f"CREATE CONTINUOUS VIEW {name} AS {query}"])


def create_stream(db: Database, columns: str) -> None:
    db.execute(f"CREATE FOREIGN TABLE events (at timestamptz, {columns})"
               " SERVER weir OPTIONS (event_time 'at')")


def state_rows(db: Database, pattern: str = r"\$(nodes|values\d+)$") -> int:
    tables = db.rows("SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r'"
                     " AND relnamespace = 'weir_data'::regnamespace AND relname ~ %s", [pattern])
    assert tables
    return sum(db.value(f"SELECT count(*) FROM {table}") for (table,) in tables)


def assert_same_rows(db: Database, view: str, query: str, names: list[str]) -> None:
    """The rows have a key first. Floats may be rounded differently, but not numerics."""
    for actual, wanted in zip(db.rows(f"SELECT * FROM {view} ORDER BY 1"),
                              db.rows(f"{query} ORDER BY 1"), strict=True):
        for name, ours, theirs in zip(["key", *names], actual, wanted, strict=True):
            if isinstance(ours, float) and isinstance(theirs, float) and math.isfinite(theirs):
                assert ours == pytest.approx(theirs, rel=1e-9, abs=1e-9), name
            else:
                assert str(ours) == str(theirs), name


def assert_follows(db: Database, calls: list[str]) -> None:
    """Each group's last five rows of `plain`, which are too few for rounding to differ."""
    test_aggregates.create_stream(db)
    views = {f"view_{start}": calls[start:start + 50] for start in range(0, len(calls), 50)}
    for view, some in views.items():
        outputs = ", ".join(f"{call} AS a{i}" for i, call in enumerate(some))
        create_view(db, view, f"SELECT g, {outputs} FROM last_rows(events, 5, partition_by => g)"
                              " GROUP BY g")
    for part in range(4):
        db.execute(f"INSERT INTO events SELECT * FROM plain WHERE id * 4 /"
                   f" (SELECT count(*) FROM plain) = {part} ORDER BY id")
        db.sync()
        if part % 2 == 0:
            test_aggregates.restart_workers(db)
    assert db.rows("SELECT message FROM weir.dead_letters") == []

    db.execute("DELETE FROM loaded a WHERE"
               " (SELECT count(*) FROM loaded b WHERE b.g = a.g AND b.id > a.id) >= 5")
    for view, some in views.items():
        for i, call in enumerate(some):
            rows = db.rows(f"SELECT g, a{i}::text FROM {view} ORDER BY g")
            for actual, wanted in zip(rows, test_aggregates.expected(db, call), strict=True):
                assert (actual == wanted
                        or test_aggregates.is_another_tie(db, call, actual[1], wanted[1])), call


def test_every_built_in_aggregate(sample: Database) -> None:
    assert_follows(sample, test_aggregates.built_in_calls(sample))


def test_other_aggregates_and_forms_of_call(sample: Database) -> None:
    sample.execute(test_aggregates.USER_AGGREGATES)
    assert_follows(sample, [
        "joined(word)", "run(flag)", "tally(*)", "gathered(pair)", "last_of(mood)", "scribbled(i4)",
        "width(VARIADIC moods)", "spread(n_odd)", "mean(n_wide)", "joined(DISTINCT word)",
        "quantile(0.5) WITHIN GROUP (ORDER BY word)", "array_agg(id ORDER BY mood, pair, id DESC)",
        "jsonb_agg(DISTINCT mood)", "count(DISTINCT n)", "count(DISTINCT f8_zero)",
        "max(DISTINCT n) = 1", "stddev(DISTINCT i2)", "json_agg((i4, word))", "count('a')",
        "json_object_agg('key', i4)", "max(span) FILTER (WHERE flag)",
    ])


@pytest.mark.parametrize(("source", "memory"), [
    ("last_rows", "64MB"), ("sliding", "256kB"), ("slide", "64MB"), ("aggregate", "256kB"),
])
def test_large_windows(make_cluster: Callable[..., Cluster], source: str, memory: str) -> None:
    db = Database.create(make_cluster({"weir.state_memory": memory}), "test")
    create_stream(db, "id integer, g integer, i integer, f float8, n numeric, word text")
    db.execute("CREATE TABLE plain (LIKE events); SELECT setseed(0.25)")
    ours, theirs = SOURCES[source]
    ours, theirs = ours.format(events="events"), theirs.format(events="plain")
    # The second has only what a window with a slide can keep as partial states.
    views = {"every": CALLS, "mergeable": CALLS[:13]}
    queries = {view: "SELECT g, " + ", ".join(f"{call} AS a{i}" for i, call in enumerate(calls))
               + " FROM {} w GROUP BY g" for view, calls in views.items()}
    for view, query in queries.items():
        create_view(db, view, query.replace("FROM {}", f"FROM {ours}"))

    last = 0
    for step, count in enumerate([30, 8000, 1, 2500, 3, 700, 9500, 40]):
        db.execute(f"WITH e AS (INSERT INTO plain (id, at, g, i, f, n, word) {EVENTS} RETURNING *)"
                   " INSERT INTO events SELECT * FROM e", [last + 1, last := last + count])
        db.sync()
        for view, query in queries.items():
            assert_same_rows(db, view, query.replace("FROM {}", f"FROM {theirs}"), views[view])
        if step % 3 == 1:
            test_aggregates.restart_workers(db)
    assert db.rows("SELECT message FROM weir.dead_letters") == []

    if source.startswith("slid"):
        assert state_rows(db) > 0
        db.execute("SELECT weir.advance('events', to_timestamp(1e6))")
        db.sync()
        assert db.rows("SELECT g FROM every UNION SELECT g FROM mergeable") == []
        assert state_rows(db) == 0
    db.disconnect()


def add(db: Database, *values: str, times: int = 1) -> None:
    for value in values:
        db.execute(f"INSERT INTO events SELECT now(), '{value}' FROM generate_series(1, {times})")
    db.sync()


@pytest.mark.parametrize("size", [3, 6000])
@pytest.mark.parametrize(("kind", "odd"), [
    ("float8", "1e150"), ("float8", "Infinity"), ("float8", "NaN"), ("real", "1e30"),
    ("numeric", "0.00001"), ("numeric", "NaN"), ("numeric", "-Infinity"),
])
def test_a_value_leaves_no_trace(db: Database, size: int, kind: str, odd: str) -> None:
    create_stream(db, f"x {kind}")
    create_view(db, "totals", "SELECT sum(x)::text AS s, avg(x)::float8 AS a, min(x)::text AS l,"
                              f" var_pop(x)::float8 AS v FROM last_rows(events, {size})")
    add(db, odd)
    add(db, "2", times=size - 1)
    clean = [(str(2 * size), 2, "2", 0)]
    assert db.rows("SELECT * FROM totals") != clean
    add(db, "2")
    assert db.rows("SELECT * FROM totals") == clean


@pytest.mark.parametrize("size", [4, 6000])
@pytest.mark.parametrize(("call", "kind", "bad", "good"), [
    ("sum(x)", "float8", "1.5e308", "1"),
    ("bit_and(x)", "varbit", "10", "1"),
    ("cardinality(array_agg(x))", "int[]", "{1,2}", "{1}"),
])
def test_an_error_hides_the_group_until_its_cause_leaves(db: Database, size: int, call: str,
                                                         kind: str, bad: str, good: str) -> None:
    create_stream(db, f"x {kind}")
    create_view(db, "total", f"SELECT {call} AS a FROM last_rows(events, {size})")
    add(db, good, bad, bad)
    add(db, good, times=size - 2)
    assert db.rows("SELECT * FROM total") == []
    assert db.value("SELECT count(*) FROM weir.dead_letters") == 1
    test_aggregates.restart_workers(db)
    add(db, good, times=2)
    assert db.value("SELECT a FROM total") == db.value(
        f"SELECT {call} FROM (SELECT '{good}'::{kind} FROM generate_series(1, {size})) t (x)")


def test_a_part_may_overflow_where_the_whole_does_not(db: Database) -> None:
    create_stream(db, "x float8")
    create_view(db, "total", "SELECT sum(x) FROM last_rows(events, 10000)")
    add(db, "-1.5e308")
    add(db, "0", times=4000)
    add(db, "1.5e308", "1.5e308")
    assert db.value("SELECT sum FROM total") == 1.5e308


def test_the_rows_of_one_event_keep_their_order(db: Database) -> None:
    create_stream(db, "x integer")
    create_view(db, "listed", "SELECT array_agg(y) AS ys, max(y) AS most"
                              " FROM last_rows(events, 2), generate_series(x, 1, -1) y")
    add(db, "900", "700")
    add(db, "300")
    assert db.rows("SELECT * FROM listed") == [([*range(700, 0, -1), *range(300, 0, -1)], 700)]


def test_a_step_writes_little_of_a_large_window(db: Database) -> None:
    create_stream(db, "x integer")
    create_view(db, "most", "SELECT max(x), mode() WITHIN GROUP (ORDER BY x)"
                            " FROM last_rows(events, 50000)")
    db.execute("INSERT INTO events SELECT now(), -x FROM generate_series(1, 50000) x")
    db.sync()
    (nodes,) = db.rows(r"SELECT oid::regclass::text FROM pg_class WHERE relname ~ '\$nodes$'")[0]
    db.execute(f"CREATE TABLE before AS SELECT * FROM {nodes}")
    add(db, "-60000")
    assert db.rows("SELECT * FROM most") == [(-2, -60000)]
    assert 0 < db.value(f"SELECT count(*) FROM (TABLE {nodes} EXCEPT TABLE before) changed") <= 12


def test_a_removed_group_takes_its_values_with_it(db: Database) -> None:
    create_stream(db, "word text")
    db.execute("""SELECT weir.execute($$
        CREATE CONTINUOUS VIEW words WITH (ttl = '100 seconds', ttl_column = 'window_start') AS
        SELECT window_start, count(DISTINCT word), mode() WITHIN GROUP (ORDER BY word),
               percentile_disc(1) WITHIN GROUP (ORDER BY length(word)), array_agg(length(word))
        FROM tumble(events, '10 seconds') GROUP BY 1 $$)""")
    # Each step removes groups that are written, and the later ones also some that are not.
    for first, last in [(0, 49), (50, 499), (500, 1005)]:
        db.execute("INSERT INTO events SELECT to_timestamp(i), repeat('w', 1 + i %% 2 * 3000)"
                   " FROM generate_series(%s::integer, %s::integer) i", [first, last])
        db.sync()
    assert db.rows("SELECT count, mode, percentile_disc FROM words") == 10 * [(2, "w", 3001)]
    assert state_rows(db) == 10 * 3 * 2
    db.execute("SELECT weir.advance('events', to_timestamp(1e6))")
    db.sync()
    assert state_rows(db, r"\$(inputs|values\d+)$") == 0

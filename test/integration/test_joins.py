"""Joins of streams, windows and aggregates give what the same SELECTs give over tables."""

from collections.abc import Callable

import pytest

from harness.cluster import Cluster
from harness.collations import create_collations
from harness.database import Database
from joined_streams import JoinedStreams, state_tables

KINDS = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
BOTH = "x.id AS x, y.id AS y, left(x.word, 3) AS word, y.n"


def grouped(stream: str) -> str:
    return ("(SELECT max(id) AS id, count(*)::int % 5 AS k, sum(v)::int % 9 AS v,"
            f" max(word) AS word, sum(n) AS n FROM {{{stream}}} GROUP BY big)")


SIDES = {
    "streams": ("{a}", "{b}"),
    "self": ("{a}", "{a}"),
    "windows": ("sliding(a, '40 s')", "last_rows(b, 25)"),
    "one stream's windows": ("last_rows(a, 30)", "sliding(a, '20 s')"),
    "aggregates": (grouped("a"), grouped("b")),
    "stream and its aggregate": ("{a}", grouped("a")),
}


@pytest.fixture(params=["64MB", "64kB"])
def streams(request: pytest.FixtureRequest, make_cluster: Callable[..., Cluster]) -> JoinedStreams:
    if request.param == "64MB":
        return JoinedStreams(request.getfixturevalue("db"))
    return JoinedStreams(Database.create(make_cluster({"weir.state_memory": "64kB"}), "test"), 1)


def add_every_kind(streams: JoinedStreams, left: str, right: str) -> None:
    for kind in KINDS:
        streams.add(f"SELECT {BOTH} FROM {left} x {kind} {right} y ON x.k = y.k AND x.v < y.v")
        # With no more than the key, many rows are equal.
        streams.add(f"SELECT k, count(*) FROM {left} x {kind} {right} y USING (k) GROUP BY k")


def test_every_kind(streams: JoinedStreams) -> None:
    for left, right in SIDES.values():
        add_every_kind(streams, left, right)
    streams.follow()
    assert streams.errors() == []


def subqueries(left: str, right: str, condition: str) -> list[str]:
    """A semi, an anti and a mark join."""
    exists = f"EXISTS (SELECT FROM {right} y WHERE {condition})"
    return [f"SELECT x.v, x.k FROM {left} x WHERE {exists}",
            f"SELECT x.v, x.k FROM {left} x WHERE NOT {exists}",
            f"SELECT x.id, {exists} FROM {left} x"]


def test_whether_there_is_a_match(streams: JoinedStreams) -> None:
    for left, right in SIDES.values():
        for condition in ("x.k = y.k AND y.v = 1", "x.n = y.n AND x.v > y.v + 4"):
            for query in subqueries(left, right, condition):
                streams.add(query)
        streams.add(f"SELECT x.id FROM {left} x"
                    f" WHERE x.v NOT IN (SELECT y.k FROM {right} y WHERE y.v = 2)")
    streams.follow()
    assert streams.errors() == []


def test_what_is_null_on_the_nullable_side(db: Database) -> None:
    streams = JoinedStreams(db)
    side = "(SELECT k, 1 AS one, coalesce(v, -1) AS v, ROW(v, m)::text AS r, ARRAY[m] FROM {b}) y"
    for targets in ("y.*", "y::text", "y IS NULL", "y.one + x.v", "row_to_json(y)::text", "1"):
        streams.add(f"SELECT x.id, {targets} FROM {{a}} x LEFT JOIN {side} ON x.k = y.k")
    for condition in ("y.k IS NULL", "coalesce(y.v, 0) < 3", "x.v IS NULL"):
        streams.add(f"SELECT x.id, y.one FROM {{a}} x FULL JOIN {side} USING (k) WHERE {condition}")
    streams.add("SELECT x.id, to_jsonb(y) FROM {b} y RIGHT JOIN {a} x USING (k, v)")
    streams.follow((3, 20, 60))
    assert streams.errors() == []


def test_views_with_views_and_windows(db: Database) -> None:
    streams = JoinedStreams(db)
    streams.write(50)
    first, second = (streams.add(grouped(name)[1:-1]) for name in "ab")
    for other in (second, first, "last_rows(c, 9)"):
        add_every_kind(streams, first, other)
    streams.follow()
    assert streams.errors() == []


def test_keys_and_conditions(db: Database) -> None:
    streams = JoinedStreams(db)
    create_collations(db)
    for condition in [
            "x.k = y.big", "x.word = y.word::varchar", "x.word = y.word COLLATE caseless",
            "x.n = y.n", "x.n = y.k", "x.f = y.f", "x.f::float4 = y.f", "x.m = y.m",
            "ARRAY[x.m] = ARRAY[y.m]", "x.k::bit(4) = y.v::bit(4)", "x.ts = y.ts",
            "x.ts::date = y.ts AND x.k = y.k", "(x.k, x.word) = (y.v, y.word)",
            "x.k + 1 = y.k * 2", "x.k IS NOT DISTINCT FROM y.big AND x.v IS NOT DISTINCT FROM y.v",
            "x.k < y.v", "x.k = y.k OR x.v = y.v", "x.v = 1 AND y.v = 2", "true", "false"]:
        streams.add(f"SELECT x.k, count(*), count(y.id) AS matches, sum(x.id * y.id) FROM {{a}} x"
                    f" LEFT JOIN {{b}} y ON {condition} GROUP BY x.k")
    streams.add("SELECT count(*) FROM {a}, {b}")
    streams.add("SELECT * FROM (SELECT k, v FROM {a}) x NATURAL FULL JOIN (SELECT k, v FROM {b}) y")
    streams.follow((1, 30, 200, 5))
    assert streams.errors() == []


def test_several_inputs(streams: JoinedStreams) -> None:
    streams.db.execute("CREATE TABLE names AS"
                       " SELECT k, 'n' || k AS name FROM generate_series(0, 8) k")
    for query in [
            "{a} x JOIN {b} y ON x.k = y.k AND x.v = y.v JOIN {c} z ON z.big = y.big",
            "{a} x, {b} y, {c} z WHERE x.k = z.k AND x.v = z.v AND y.n = z.n AND x.big < y.big",
            "{a} x LEFT JOIN {b} y ON x.k = y.k AND x.v = y.v"
            " LEFT JOIN {c} z ON z.big = y.big AND z.v = 1",
            "{a} x LEFT JOIN ({b} y JOIN {c} z USING (k, v)) ON x.big = y.big AND x.v = z.big",
            "last_rows(a, 20) x FULL JOIN sliding(b, '30 s') y USING (k)"
            " FULL JOIN last_rows(c, 10) z USING (k)",
            "{a} x JOIN names z2 USING (k) JOIN {b} y ON y.word = x.word AND 'n' || y.v = name"
            " JOIN {a} z ON z.id = x.id",
            "{a} x JOIN {b} y USING (k, v) JOIN {c} z USING (k, v) LEFT JOIN names USING (k)"
            " WHERE name <> 'n1'"]:
        streams.add(f"SELECT x.id AS x, y.id AS y, z.id AS z FROM {query}")
    streams.follow()
    assert streams.errors() == []


BOUNDS = ["y.ts BETWEEN x.ts AND x.ts + interval '20 s' AND x.k = y.k",
          "y.ts > x.ts - interval '2 s' AND y.ts - x.ts < interval '1 s'",
          "x.ts BETWEEN y.ts + interval '5 s' AND y.ts + interval '30 s' AND x.word = y.word"]


def add_interval_joins(streams: JoinedStreams) -> None:
    for kind in KINDS:
        # The server has no full join without a key.
        for bound in BOUNDS[::2] if kind == "FULL JOIN" else BOUNDS:
            streams.add(f"SELECT {BOTH} FROM {{a}} x {kind} {{b}} y ON {bound}")
    streams.add(f"SELECT {BOTH} FROM {{a}} x LEFT JOIN {{a}} y ON {BOUNDS[2]}")
    for query in subqueries("{a}", "{b}", BOUNDS[0]):
        streams.add(query)
    for kind in KINDS[:2]:
        streams.add(f"SELECT {BOTH}, z.id FROM {{a}} x {kind} {{b}} y ON {BOUNDS[0]} {kind} {{c}} z"
                    " ON z.v = x.v AND z.ts BETWEEN x.ts - interval '9 s' AND x.ts")
    pairs = f"WITH j AS (SELECT x.ts, y.id FROM {{a}} x LEFT JOIN {{b}} y ON {BOUNDS[0]})"
    totals = f"{pairs} SELECT window_start, count(*), sum(id) FROM %s GROUP BY 1"
    streams.add(totals % "tumble(j, ts, '10 s')", totals % "j, weir.tumble(ts, '10 s')",
                "emit = 'final'")
    for kind in KINDS:
        streams.add(f"SELECT {BOTH} FROM tumble(a, '10 s') x {kind} tumble(b, '10 s') y"
                    " USING (k, window_end)", options="emit = 'final'")
    streams.add("SELECT x.window_start, count(y.id) FROM tumble(a, '10 s') x LEFT JOIN"
                " tumble(b, '10 s') y USING (k, window_start) GROUP BY 1", options="emit = 'final'")
    counts = "(SELECT window_start, k, count(*) AS %s FROM tumble(%s, '10 s') w GROUP BY 1, 2) %s"
    streams.add(f"SELECT * FROM {counts % ('x', 'a', 'x')} LEFT JOIN {counts % ('y', 'b', 'y')}"
                " USING (window_start, k)", options="emit = 'final'")


def stored_runs(db: Database) -> int:
    return sum(db.value(f"SELECT count(*) FROM {table}") for table in state_tables(db))


def test_rows_expire(streams: JoinedStreams) -> None:
    add_interval_joins(streams)
    for count in (1, 2, 30, 600, 1, 3, 100, 20, 20):
        streams.write(count)
        streams.db.sync()
    assert stored_runs(streams.db) > 0
    streams.end_time()
    streams.compare()
    assert streams.errors() == []
    assert stored_runs(streams.db) == 0


def test_an_event_meets_the_window_as_it_stands(streams: JoinedStreams) -> None:
    for stream in "ab":
        before = f"FROM {{{stream}}} WHERE id <= x.id"
        windows = {
            f"last_rows({stream}, 20)": f"SELECT * {before} ORDER BY id DESC LIMIT 20",
            f"sliding({stream}, '15 s')":
                f"SELECT * {before} AND ts > (SELECT max(ts) {before}) - interval '15 s'"}
        for window, contents in windows.items():
            condition = "x.k = y.k AND x.v < y.v"
            for query, model in zip(subqueries("{a}", window, condition),
                                    subqueries("{a}", f"({contents})", condition)):
                streams.add(query, model)
            totals = "(SELECT k, max(id) AS id, sum(n) AS n, max(v) AS v FROM %s w GROUP BY k)"
            for side, model in [(window, f"({contents})"),
                                (totals % window, totals % f"({contents})")]:
                for kind in KINDS[:2]:
                    query = f"SELECT {BOTH} FROM {{a}} x {kind} %s y ON x.k = y.k AND x.v <= y.v"
                    streams.add(query.replace("%s", side), query.replace("%s", f"LATERAL {model}"))
    streams.follow((1, 2, 30, 200, 3))
    assert streams.errors() == []

"""Joins of streams above and below windows, OVER, transforms and each other."""

import psycopg
import pytest

from harness.database import Database
from joined_streams import JoinedStreams, state_tables

FINAL = "emit = 'final'"


def soon_after(later: str, earlier: str) -> str:
    return (f"{later}.k = {earlier}.k"
            f" AND {later}.ts BETWEEN {earlier}.ts AND {earlier}.ts + interval '9 s'")


def funnel(how: str) -> str:
    return (f"{{a}} a {how} {{b}} b ON {soon_after('b', 'a')}"
            f" {how} {{c}} c ON {soon_after('c', 'b')}")


def add_stream(streams: JoinedStreams, query: str, model: str | None = None,
               options: str = FINAL) -> None:
    """A row that a view would revise is there twice in a stream."""
    name = streams.add(query, model, FINAL if FINAL in options else "start = 'earliest'")
    streams.db.execute(f"CREATE STREAM {name}_copy WITH ({options}) AS "
                       + query.format(a="a", b="b", c="c"))
    streams.models[f"{name}_copy"] = streams.models[name]


def run_to_the_end(streams: JoinedStreams) -> None:
    for _ in range(25):
        streams.write(16)
        streams.db.sync()
    streams.end_time()
    streams.compare()
    assert streams.errors() == []
    for name in streams.models:
        assert streams.db.value(f"SELECT count(*) FROM {name}") > 0


def test_rows_that_waited_by_one_time_are_in_time_by_the_others(db: Database) -> None:
    streams = JoinedStreams(db)
    for rows in (f"SELECT a.ts, 1 AS n FROM {funnel('JOIN')}",
                 "SELECT a.ts, count(*) OVER (ORDER BY b.ts) AS n"
                 f" FROM {{a}} a JOIN {{b}} b ON {soon_after('b', 'a')}"):
        windows = f"WITH j AS ({rows}) SELECT window_start, sum(n) FROM %s GROUP BY 1"
        add_stream(streams, windows % "tumble(j, ts, '5 s')",
                   windows % "j, weir.tumble(j.ts, interval '5 s')")
        streams.add(f"SELECT ts, sum(n) OVER (ORDER BY ts) FROM ({rows}) j")
    run_to_the_end(streams)


def test_a_punctuation_stays_behind_the_rows_that_a_chain_of_joins_holds(db: Database) -> None:
    for name in "abc":
        db.execute(f"CREATE STREAM {name} (k int, ts timestamptz) WITH (event_time = 'ts')")
    db.execute("CREATE STREAM done WITH (event_time = 'ts') AS SELECT a.ts FROM "
               + funnel("JOIN").format(a="a", b="b", c="c"))
    db.execute(f"CREATE CONTINUOUS VIEW v WITH ({FINAL}) AS"
               " SELECT count(*) FROM tumble(done, '1 s') GROUP BY window_end")
    for name, time in zip("abc", (0, 9, 18)):
        db.execute(f"INSERT INTO {name} VALUES (1, to_timestamp({time}))")
    for time in (26, 28):
        db.execute("SELECT weir.advance(s, to_timestamp(%s))"
                   " FROM unnest('{a,b,c}'::regclass[]) s", [time])
        db.sync()
    assert db.rows("TABLE v") == [(1,)]


def test_a_chain_of_outer_joins_has_time_bounds(db: Database) -> None:
    streams = JoinedStreams(db)
    from_the_start = ("{a} a %s {b} b ON " + soon_after("b", "a") + " LEFT JOIN {c} c"
                      " ON c.k = b.k AND c.ts > b.ts AND c.ts < a.ts + interval '20 s'")
    for items in (funnel("LEFT JOIN"), from_the_start % "JOIN", from_the_start % "LEFT JOIN",
                  funnel("LEFT JOIN") + f" LEFT JOIN {{a}} d ON {soon_after('d', 'c')}",
                  f"{{b}} b RIGHT JOIN {{a}} a ON {soon_after('a', 'b')}"
                  f" FULL JOIN {{c}} c ON {soon_after('b', 'c')}"):
        add_stream(streams, f"SELECT a.id AS a, b.id AS b, c.id AS c FROM {items}",
                   options="lateness = '0'")
    run_to_the_end(streams)
    assert {db.value(f"SELECT count(*) FROM {table}") for table in state_tables(db)} == {0}


def test_events_that_have_met_a_moving_window_go_into_final_windows(db: Database) -> None:
    streams = JoinedStreams(db)
    windows = "WITH j AS (SELECT a.ts, b.v FROM %s) SELECT window_end, sum(v) FROM %s GROUP BY 1"
    add_stream(streams,
               windows % ("{a} a JOIN last_rows(b, 1, partition_by => k) b USING (k)",
                          "tumble(j, '10 s')"),
               windows % ("{a} a, LATERAL (SELECT v FROM {b} b WHERE b.k = a.k AND b.id < a.id"
                          " ORDER BY id DESC LIMIT 1) b", "j, weir.tumble(j.ts, interval '10 s')"))
    run_to_the_end(streams)


def test_a_full_join_has_the_time_of_either_side(db: Database) -> None:
    streams = JoinedStreams(db)
    a, b, c = (f"(SELECT window_start, k, count(*) AS {name} FROM tumble({name}, '5 s') w"
               f" GROUP BY 1, 2) {name}" for name in "abc")
    add_stream(streams, f"SELECT * FROM {a} FULL JOIN {b} USING (window_start, k)"
                        f" FULL JOIN {c} USING (window_start, k)")
    add_stream(streams, "SELECT window_end, count(a.id) AS a, count(b.id) AS b"
                        " FROM tumble(a, '5 s') a FULL JOIN tumble(b, '5 s') b"
                        " USING (window_end, k) GROUP BY 1")
    either = ("WITH j AS (SELECT coalesce(b.ts, a.ts) AS ts, a.id, a.k"
              f" FROM {{a}} a FULL JOIN {{b}} b ON {soon_after('b', 'a')}) ")
    windows = either + "SELECT window_start, count(*), sum(id) FROM %s GROUP BY 1"
    add_stream(streams, windows % "tumble(j, ts, '5 s')",
               windows % "j, weir.tumble(j.ts, interval '5 s')")
    add_stream(streams, either + "SELECT j.id, c.id AS c FROM j LEFT JOIN {c} c ON "
               + soon_after("c", "j"))
    run_to_the_end(streams)


def test_a_transform_takes_the_first_row_of_each_window(db: Database) -> None:
    streams = JoinedStreams(db)
    add_stream(streams, "SELECT DISTINCT ON (window_end) window_end, id FROM tumble(a, '10 s') w"
                        " ORDER BY window_end, v DESC, id")
    run_to_the_end(streams)


@pytest.mark.parametrize("query, cause", [
    ("SELECT count(*) OVER (ORDER BY ts)"
     " FROM (SELECT ts FROM tumble(a, '3 s') UNION ALL SELECT ts FROM tumble(b, '5 s')) u",
     "wait for their windows to close"),
    ("WITH j AS (SELECT a.ts FROM tumble(a, '3 s') a JOIN tumble(b, '3 s') b USING (window_end))"
     " SELECT count(*) FROM tumble(j, ts, '2 s') GROUP BY window_end",
     "wait for their windows to close"),
    (f"WITH j AS (SELECT a.ts, b.ts AS later FROM a JOIN b ON {soon_after('b', 'a')})"
     " SELECT window_end, count(*) OVER (ORDER BY later) FROM tumble(j, ts, '2 s')",
     "above a window on another"),
    (f"SELECT count(*) FROM tumble(a, '3 s') a JOIN b ON {soon_after('b', 'a')}"
     " GROUP BY window_end", "a join that does not close with its windows")])
def test_rows_that_would_come_too_late_are_refused(db: Database, query: str, cause: str) -> None:
    streams = JoinedStreams(db)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=cause):
        streams.add(query, options=FINAL)

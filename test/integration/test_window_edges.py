"""The edges of windows: odd times and calendars, late and bad events, ttl, and mass expiry.

test_window_timers.py has the windows that move without an event. The regress tests
window_refusals and window_plans have what CREATE refuses, and weir.explain().
"""

import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import stream_load
from harness.cluster import Cluster, process_status
from harness.database import Database

FINAL = "emit = 'final'"
TUMBLING = "SELECT window_start, sum(n) FROM tumble(s, '10 s') GROUP BY 1"


def create_stream(db: Database, options: str = "lateness = '0'") -> None:
    db.execute("CREATE STREAM s (ts timestamptz, n int, k int DEFAULT 0)"
               f" WITH (event_time = 'ts', {options})")


def create(db: Database, select: str, options: str = "", name: str = "v") -> None:
    db.execute(f"CREATE CONTINUOUS VIEW {name} {options and f'WITH ({options})'} AS {select}")


def write(db: Database, *events: tuple[float, ...]) -> None:
    """Each is (seconds since 1970, n) or (seconds, n, k). They go in one transaction."""
    values = (f"(to_timestamp({second}), {n}, {k[0] if k else 0})" for second, n, *k in events)
    db.execute(f"INSERT INTO s VALUES {', '.join(values)}")


def advance(db: Database, second: float) -> None:
    db.execute(f"SELECT weir.advance('s', to_timestamp({second}))")


def shown(db: Database, view: str = "v") -> list[tuple[object, ...]]:
    """Its rows in order, with instants as seconds since 1970."""
    db.sync()
    return sorted(tuple(value.timestamp() if getattr(value, "tzinfo", None) else value
                        for value in row) for row in db.rows(f"TABLE {view}"))


def letters(db: Database, view: str = "v") -> list[tuple[object, ...]]:
    """The reason of each, and its event's n."""
    db.sync()
    return db.rows("SELECT reason, (event ->> 'n')::int FROM weir.dead_letters"
                   " WHERE query = %s::regclass ORDER BY 1, 2", [view])


# Closing and lateness


def test_a_punctuation_closes_the_last_window(db: Database) -> None:
    create_stream(db, "lateness = '5 s'")
    create(db, TUMBLING, FINAL)
    write(db, (1, 1), (9, 2))
    advance(db, 9.999999)
    assert shown(db) == []
    advance(db, 10)
    assert shown(db) == [(0, 3)]


def test_one_time_from_the_future_makes_no_other_event_late(db: Database) -> None:
    create_stream(db)
    create(db, TUMBLING, FINAL)
    create(db, "SELECT sum(n) FROM sliding(s, '10 s')", name="recent")
    future = 10 * int(time.time())
    write(db, (1, 1), (future, 100), (2, 2))
    assert (shown(db), shown(db, "recent")) == ([], [(3,)])
    write(db, (10, 4))
    assert shown(db) == [(0, 3)]
    advance(db, future)
    assert shown(db, "recent") == [(100,)]
    advance(db, future + 10)
    assert shown(db) == [(0, 3), (10, 4), (future, 100)]
    assert letters(db) == letters(db, "recent") == []


def test_a_late_event_is_a_correction_or_a_letter(db: Database) -> None:
    create_stream(db)
    create(db, TUMBLING, FINAL)
    create(db, TUMBLING, name="corrected")
    write(db, (1, 1), (10, 2), (9, 4))
    assert (shown(db), letters(db)) == ([(0, 1)], [("late", 4)])
    assert (shown(db, "corrected"), letters(db, "corrected")) == ([(0, 5), (10, 2)], [])


def test_retry_leaves_late_events_alone(db: Database) -> None:
    create_stream(db)
    create(db, TUMBLING, FINAL)
    write(db, (1, 1), (10, 2), (9, 4))
    db.sync()
    assert db.value("SELECT weir.retry('v')") == 0
    assert (shown(db), letters(db)) == ([(0, 1)], [("late", 4)])


def test_a_late_event_does_not_pause_a_view(db: Database) -> None:
    create_stream(db)
    create(db, TUMBLING, f"{FINAL}, on_error = 'pause'")
    write(db, (10, 2), (9, 4), (20, 8))
    assert (shown(db), letters(db)) == ([(10, 2)], [("late", 4)])


@pytest.mark.parametrize("total", ["sum(n)", "sum(DISTINCT n)"], ids=["panes", "no panes"])
def test_an_event_that_misses_some_hops_has_one_letter(db: Database, total: str) -> None:
    create_stream(db)
    create(db, f"SELECT window_start, {total} FROM hop(s, '10 s', '40 s') GROUP BY 1", FINAL)
    write(db, (50, 1), (35, 2))
    advance(db, 100)
    assert shown(db) == [(20, 3), (30, 3), (40, 1), (50, 1)]
    assert letters(db) == [("late", 2)]


def test_lateness_is_decided_before_a_where_above_the_window(db: Database) -> None:
    create_stream(db)
    create(db, "SELECT window_start, sum(n) FROM tumble(s, '10 s') WHERE n > 0 GROUP BY 1", FINAL)
    create(db, "WITH c AS (SELECT * FROM s WHERE n > 0)"
               " SELECT window_start, sum(n) FROM tumble(c, '10 s') GROUP BY 1", FINAL, "below")
    write(db, (10, -1), (9, -2))
    assert (letters(db), letters(db, "below")) == ([("late", -2)], [])


def test_an_event_too_old_for_a_sliding_window_is_not_in_it(db: Database) -> None:
    create_stream(db)
    create(db, "SELECT sum(n) FROM sliding(s, '10 s')")
    write(db, (20, 1), (10, 2), (10.000001, 4))
    assert (shown(db), letters(db)) == ([(5,)], [])


def test_results_do_not_depend_on_the_speed_of_loading(db: Database) -> None:
    views = [
        (TUMBLING.replace("(s,", "({},"), FINAL),
        ("SELECT window_end, k, max(n) FROM hop({}, '5 s', '20 s') GROUP BY 1, 2", FINAL),
        ("SELECT k, count(DISTINCT n), min(n) FROM sliding({}, '30 s') GROUP BY 1", ""),
        ("SELECT k, avg(n) FROM sliding({}, '30 s', slide => '4 s') GROUP BY 1", ""),
        ("SELECT granularity, window_start, sum(n)"
         " FROM tilt({}, levels => ARRAY['5 s', '20 s', '1 min']) GROUP BY 1, 2", ""),
        ("SELECT k, max(ts) AS seen, sum(n) FROM {} GROUP BY 1",
         "ttl = '8 s', ttl_column = 'seen'"),
        ("SELECT k, window_start, sum(n) FROM session({}, '3 s', partition_by => k) GROUP BY 1, 2",
         FINAL)]
    for stream in ("fast", "slow"):
        db.execute(f"CREATE STREAM {stream} (ts timestamptz, n int, k int)"
                   " WITH (event_time = 'ts')")
        for number, (select, options) in enumerate(views):
            create(db, select.format(stream), options, f"{stream}_{number}")
    dice = random.Random(1)
    events = [(time.strftime("%F %T+00", time.gmtime(n - dice.choice([0, 0, 0, 3, 20]))), n,
               dice.randrange(5)) for n in range(150)]
    with db.session.cursor().copy("COPY fast FROM STDIN") as copy:
        for event in events:
            copy.write_row(event)
    for event in events:
        db.execute("INSERT INTO slow VALUES (%s, %s, %s)", event)
        db.sync()
    for number, (_, options) in enumerate(views):
        assert shown(db, f"fast_{number}") == shown(db, f"slow_{number}") != []
        assert letters(db, f"fast_{number}") == letters(db, f"slow_{number}")
        assert bool(letters(db, f"fast_{number}")) == bool(options)


# Calendars


@pytest.mark.parametrize("options", ["", FINAL], ids=["updates", "final"])
@pytest.mark.parametrize("size, zone, first, last, hours", [
    ("1 day", "Europe/Paris", "2024-03-30", "2024-04-02", [24, 23, 24]),
    ("1 day", "Europe/Paris", "2024-10-26", "2024-10-29", [24, 25, 24]),
    ("1 day", "America/Sao_Paulo", "2018-11-03", "2018-11-06", [24, 23, 24]),
    ("1 month", "UTC", "2023-12-01", "2024-03-01", [31 * 24, 31 * 24, 29 * 24]),
    ("1 month", "Europe/Paris", "2023-02-01", "2023-04-01", [28 * 24, 31 * 24 - 1]),
    ("1 day", "UTC", "1969-12-30", "1970-01-02", [24, 24, 24]),
    ("1 month", "UTC", "1900-01-01", "1900-03-01", [31 * 24, 28 * 24]),
], ids=["23 hours", "25 hours", "no midnight", "months", "local months", "1969", "1900"])
def test_hours_fall_in_their_day_or_month(db: Database, options: str, size: str, zone: str,
                                          first: str, last: str, hours: list[int]) -> None:
    create_stream(db)
    create(db, "SELECT window_start, window_end, count(*), min(ts), max(ts)"
               f" FROM tumble(s, '{size}', timezone => '{zone}') GROUP BY 1, 2", options)
    begin, end = f"timestamptz '{first} {zone}'", f"timestamptz '{last} {zone}'"
    db.execute(f"INSERT INTO s SELECT generate_series({begin}, {end} - interval '1 h', '1 h')")
    db.execute(f"SELECT weir.advance('s', {end})")
    db.sync()
    assert db.rows("SELECT count, min = window_start, max + '1 h' = window_end FROM v"
                   " ORDER BY window_start") == [(count, True, True) for count in hours]


def test_times_before_1970_round_down(db: Database) -> None:
    create_stream(db)
    create(db, TUMBLING)
    create(db, "SELECT window_start, sum(n) FROM hop(s, '10 s', '20 s') GROUP BY 1", name="hops")
    create(db, "SELECT sum(n) FROM sliding(s, '10 s', slide => '10 s')", name="recent")
    write(db, (-10.5, 1), (-10, 2), (-0.000001, 4))
    assert shown(db) == [(-20, 1), (-10, 6)]
    assert shown(db, "hops") == [(-30, 1), (-20, 7), (-10, 6)]
    assert shown(db, "recent") == [(1,)]


def test_a_timestamp_stream_keeps_to_its_own_local_time(db: Database) -> None:
    db.execute("SET TimeZone = 'Asia/Kathmandu'")
    db.execute("CREATE STREAM s (ts timestamp, n int) WITH (event_time = 'ts', lateness = '0')")
    db.execute("SET TimeZone = 'America/Denver'")
    create(db, "SELECT window_start::text, sum(n) FROM tumble(s, '1 day') GROUP BY 1, window_start",
           FINAL)
    create(db, "SELECT sum(n) FROM sliding(s, '1 hour')", name="recent")
    create(db, "SELECT ts, n FROM s", "ttl = '1 hour', ttl_column = 'ts'", "kept")
    db.execute("INSERT INTO s VALUES ('2024-05-01 00:00', 1), ('2024-05-01 23:59', 2)")
    db.execute("SELECT weir.advance('s', '2024-05-01 23:59:59 Asia/Kathmandu')")
    assert shown(db) == []
    db.execute("SELECT weir.advance('s', '2024-05-02 00:00 Asia/Kathmandu')")
    assert shown(db) == [("2024-05-01 00:00:00", 3)]
    assert shown(db, "recent") == [(2,)]
    assert [n for _, n in shown(db, "kept")] == [2]


# Bad events


@pytest.mark.parametrize("window, options", [
    ("tumble(s, '10 s')", ""), ("tumble(s, '10 s')", FINAL), ("hop(s, '10 s', '10 s')", ""),
    ("sliding(s, '1 min')", ""), ("sliding(s, '1 min', slide => '1 s')", ""),
    ("tilt(s, levels => ARRAY['1 min'])", ""), ("session(s, '10 s')", "")])
def test_an_infinite_time_is_a_dead_letter(db: Database, window: str, options: str) -> None:
    create_stream(db, "lateness = '0', max_ahead = 'off'")
    create(db, f"SELECT n FROM {window}", options)
    db.execute("INSERT INTO s VALUES ('epoch', 1), ('infinity', 2), ('-infinity', 3), ('epoch', 4)")
    advance(db, 10)
    assert (shown(db), letters(db)) == ([(1,), (4,)], [("error", 2), ("error", 3)])


@pytest.mark.parametrize("window", ["tumble(s, ts, '10 s')", "hop(s, ts, '5 s', '10 s')"])
def test_a_null_time_is_a_dead_letter(db: Database, window: str) -> None:
    db.execute("CREATE STREAM s (ts timestamptz, n int)")
    create(db, f"SELECT window_start, sum(n) FROM {window} GROUP BY 1")
    db.execute("INSERT INTO s VALUES ('epoch', 1), (NULL, 2)")
    assert ({total for _, total in shown(db)}, letters(db)) == ({1}, [("error", 2)])


WINDOWS_OF_ONE_GROUP = pytest.mark.parametrize("item, options", [
    ("tumble(s, '10 s') GROUP BY window_start", FINAL),
    ("hop(s, '10 s', '20 s') GROUP BY window_start HAVING window_start < 'epoch'", ""),
    ("sliding(s, '1 min')", ""),
    ("sliding(s, '1 min', slide => '1 s')", ""),
], ids=["tumble", "hop", "sliding", "stepped"])


@WINDOWS_OF_ONE_GROUP
def test_an_event_that_raises_an_error_is_set_aside_alone(db: Database, item: str,
                                                          options: str) -> None:
    create_stream(db)
    create(db, f"SELECT count(*), sum(12 / n) FROM {item}", options)
    write(db, (1, 3), (2, 0), (3, 4))
    advance(db, 10)
    assert (shown(db), letters(db)) == ([(2, 7)], [("error", 0)])


@WINDOWS_OF_ONE_GROUP
def test_a_view_paused_by_an_error_loses_nothing(db: Database, item: str, options: str) -> None:
    create_stream(db)
    db.execute("CREATE FUNCTION share(n int) RETURNS int LANGUAGE sql RETURN 12 / n")
    create(db, f"SELECT count(*), sum(share(n)) FROM {item}",
           ", ".join(filter(None, [options, "on_error = 'pause'"])))
    write(db, (1, 3))
    write(db, (2, 0), (3, 4))
    advance(db, 10)
    db.sync()
    assert db.rows("SELECT state, lag_events FROM weir.queries") == [("paused", 2)]
    db.execute("CREATE OR REPLACE FUNCTION share(n int) RETURNS int LANGUAGE sql"
               " RETURN 12 / greatest(n, 1)")
    db.execute("ALTER CONTINUOUS VIEW v RESUME")
    assert (shown(db), letters(db)) == ([(3, 19)], [])


@pytest.mark.parametrize("select, counted", [
    ("SELECT sum(share(n)) FROM session(s, '5 s') GROUP BY window_start, window_end", [(19,)]),
    ("SELECT share(n) FROM session(s, '5 s')", [(3,), (4,), (12,)]),
], ids=["groups", "rows"])
def test_an_event_that_fails_in_a_session_can_be_retried(db: Database, select: str,
                                                         counted: list[tuple[int]]) -> None:
    create_stream(db, "lateness = '5 s'")
    db.execute("CREATE FUNCTION share(n int) RETURNS int LANGUAGE sql RETURN 12 / n")
    create(db, select)
    write(db, (1, 3), (2, 0, 7), (3, 4))
    db.sync()
    assert db.rows("SELECT event ->> 'k' FROM weir.dead_letters") == [("7",)]
    db.execute("CREATE OR REPLACE FUNCTION share(n int) RETURNS int LANGUAGE sql"
               " RETURN 12 / greatest(n, 1)")
    assert db.value("SELECT weir.retry('v')") == 1
    db.sync()
    advance(db, 10)
    assert (shown(db), letters(db)) == (counted, [])


def test_an_event_that_a_session_view_leaves_out_raises_no_error(db: Database) -> None:
    create_stream(db)
    create(db, "SELECT sum(12 / n) FROM session(s, '2 s') WHERE n <> 0 GROUP BY window_start")
    write(db, (1, 3), (2, 0), (3, 4))
    assert (shown(db), letters(db)) == ([(7,)], [])


@pytest.mark.parametrize("mended", [True, False], ids=["mended", "reset"])
@pytest.mark.parametrize("select, options", [
    ("SELECT sum(share(n)) FROM session(s, '5 s') WHERE k = 0 GROUP BY window_start", ""),
    ("SELECT sum(share(n)) FROM session(s, '5 s') WHERE window_end > ts GROUP BY window_end",
     f"{FINAL},"),
    ("SELECT sum(share(m)) FROM (SELECT sum(n) OVER (ORDER BY ts RANGE CURRENT ROW)::int AS m"
     " FROM s) x", ""),
], ids=["session", "closed session", "over"])
def test_a_row_that_fails_after_waiting_pauses_the_view(db: Database, select: str, options: str,
                                                        mended: bool) -> None:
    create_stream(db, "lateness = '5 s'")
    db.execute("CREATE FUNCTION share(n int) RETURNS int LANGUAGE sql RETURN 12 / n")
    create(db, select, f"{options} on_error = 'pause'")
    create(db, "SELECT count(*) FROM s", name="other")
    write(db, (1, 3), (2, 0), (3, 4))
    before = shown(db)
    advance(db, 10)
    for _ in range(2):
        assert (shown(db), letters(db), shown(db, "other")) == (before, [], [(3,)])
        assert db.rows("SELECT state, last_error FROM weir.queries WHERE name = 'v'::regclass") == [
            ("paused", "division by zero")]
        db.execute("ALTER CONTINUOUS VIEW v RESUME")
    db.sync()
    if mended:
        db.execute("CREATE OR REPLACE FUNCTION share(n int) RETURNS int LANGUAGE sql"
                   " RETURN 12 / greatest(n, 1)")
    db.execute(f"ALTER CONTINUOUS VIEW v {'' if mended else 'RESET (on_error),'} RESUME")
    assert (shown(db), len(letters(db))) == (([(19,)], 0) if mended else ([(7,)], 1))


@pytest.mark.parametrize("window", ["sliding(s, '1 min')", "last_rows(s, 3)"])
def test_an_event_that_an_aggregate_refuses_is_set_aside_alone(db: Database, window: str) -> None:
    create_stream(db)
    create(db, f"SELECT jsonb_object_agg(nullif(n, 0), k)::text FROM {window}")
    write(db, (1, 1), (2, 0), (3, 2))
    assert (shown(db), len(letters(db))) == ([('{"1": 0, "2": 0}',)], 1)
    write(db, (70, 3), (71, 4), (72, 5))
    assert (shown(db), len(letters(db))) == ([('{"3": 0, "4": 0, "5": 0}',)], 1)


def test_a_retried_event_meets_the_time_as_it_is_then(db: Database) -> None:
    create_stream(db)
    db.execute("CREATE FUNCTION share(n int) RETURNS int LANGUAGE sql RETURN 12 / (n / 10)")
    create(db, "SELECT window_start, sum(share(n)) FROM tumble(s, '10 s') GROUP BY 1", FINAL)
    write(db, (1, 1), (11, 2))
    db.sync()
    db.execute("CREATE OR REPLACE FUNCTION share(n int) RETURNS int LANGUAGE sql RETURN n")
    assert db.value("SELECT weir.retry('v')") == 2
    db.sync()
    advance(db, 20)
    assert (shown(db), letters(db)) == ([(10, 2)], [("late", 1)])


# ttl


@pytest.mark.parametrize("select", [
    "SELECT ts AS t, n FROM s",
    "SELECT ts AS t, sum(n) FROM s GROUP BY 1",
    "SELECT window_start AS t, sum(n) FROM tumble(s, '10 s') GROUP BY 1",
    "SELECT window_end - interval '10 s' AS t, sum(n) FROM tumble(s, '10 s') GROUP BY window_end",
    "SELECT max(ts) AS t, sum(n) FROM s GROUP BY k",
    "SELECT min(ts) AS t, sum(n) FROM s GROUP BY k",
], ids=["ungrouped", "key", "window", "of a key", "max", "min"])
def test_a_row_stays_for_its_ttl_and_an_event_for_it_is_then_late(db: Database,
                                                                  select: str) -> None:
    create_stream(db)
    create(db, select, "ttl = '30 s', ttl_column = 't'")
    write(db, (0, 1, 1), (10, 2, 2))
    advance(db, 30)
    assert shown(db) == [(0, 1), (10, 2)]
    advance(db, 30.000001)
    assert shown(db) == [(10, 2)]
    write(db, (0, 4, 1))
    assert (shown(db), letters(db)) == ([(10, 2)], [("late", 4)])


def test_a_group_lives_on_by_its_max_and_starts_afresh_once_removed(db: Database) -> None:
    create_stream(db)
    create(db, "SELECT k, max(ts) AS t, sum(n), count(DISTINCT n) FROM s GROUP BY k",
           "ttl = '30 s', ttl_column = 't'")
    write(db, (0, 1, 1), (0, 1, 2), (25, 2, 1), (50, 1, 1), (50, 1, 2))
    assert (shown(db), letters(db)) == ([(1, 50, 4, 2), (2, 50, 1, 1)], [])


def test_a_ttl_on_a_date_counts_from_midnight_in_the_views_zone(db: Database) -> None:
    create_stream(db)
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    create(db, "SELECT ts::date AS day, sum(n) FROM s GROUP BY 1",
           "ttl = '1 day', ttl_column = 'day'")
    write(db, (0, 1))
    advance(db, 15 * 3600)
    assert len(shown(db)) == 1
    advance(db, 15 * 3600 + 1)
    assert shown(db) == []


def test_a_ttl_removes_closed_windows(db: Database) -> None:
    create_stream(db)
    create(db, TUMBLING, f"{FINAL}, ttl = '30 s', ttl_column = 'window_start'")
    write(db, *((second, 1) for second in range(0, 101, 5)))
    assert shown(db) == [(70, 2), (80, 2), (90, 2)]


@pytest.mark.parametrize("select", ["SELECT ts, n FROM s", "SELECT ts, sum(n) FROM s GROUP BY 1"])
def test_a_time_of_minus_infinity_expires_once_the_clock_starts(db: Database, select: str) -> None:
    create_stream(db)
    create(db, select, "ttl = '30 s', ttl_column = 'ts'")
    db.execute("INSERT INTO s VALUES ('-infinity', 1)")
    db.sync("10 seconds")
    write(db, (1, 2))
    assert shown(db) == [(1, 2)]


@pytest.mark.parametrize("lateness", ["0", "1 min"])
@pytest.mark.parametrize("time, last", [("window_end", 20), ("max(ts)", 0)])
def test_a_session_lives_on_by_its_end(db: Database, lateness: str, time: str, last: int) -> None:
    create_stream(db, f"lateness = '{lateness}'")
    create(db, f"SELECT k, {time} AS t, sum(n) FROM session(s, '20 s', partition_by => k)"
           " GROUP BY k, window_start, window_end", "ttl = '5 s', ttl_column = 't'")
    for second in range(0, 101, 10):
        write(db, (second, 1))
        db.sync()
    advance(db, 119)
    assert (shown(db), letters(db)) == ([(0, 100 + last, 11)], [])
    advance(db, 126)
    assert shown(db) == []


@pytest.mark.parametrize("together", [True, False], ids=["together", "one by one"])
@pytest.mark.parametrize("select", [
    "SELECT window_start AS t, sum(n) FROM session(s, '50 s') GROUP BY 1",
    "SELECT window_start AS t, n FROM session(s, '50 s')",
    "SELECT first_value(ts) OVER (ORDER BY ts ROWS UNBOUNDED PRECEDING) AS t, n FROM s",
], ids=["groups", "rows", "over"])
def test_a_row_that_has_waited_is_late_by_its_own_clock(db: Database, select: str,
                                                        together: bool) -> None:
    create_stream(db, "lateness = '20 s'")
    create(db, select, "ttl = '1 min', ttl_column = 't'")
    events = [(1, 1), (50, 2), (80, 3), (110, 4)]
    for part in [events] if together else [[event] for event in events]:
        write(db, *part)
        db.sync()
    advance(db, 110)
    assert (shown(db), letters(db)) == ([], [("late", 3), ("late", 4)])


def test_a_shortened_ttl_applies_at_once(db: Database) -> None:
    create_stream(db)
    create(db, TUMBLING, "ttl = '30 s', ttl_column = 'window_start'")
    write(db, (0, 1), (10, 2), (20, 4))
    db.sync()
    db.execute("ALTER CONTINUOUS VIEW v SET (ttl = '10 s')")
    assert shown(db) == [(10, 2), (20, 4)]


# TRUNCATE, and memory


def test_truncate_forgets_the_windows_and_keeps_the_time(db: Database) -> None:
    create_stream(db)
    create(db, TUMBLING, FINAL)
    create(db, "SELECT count(*), max(n) FROM sliding(s, '20 s')", name="recent")
    write(db, (1, 8), (11, 16))
    db.sync()
    db.execute("TRUNCATE v, recent")
    assert (shown(db), shown(db, "recent")) == ([], [(0, None)])
    write(db, (2, 1), (12, 2))
    advance(db, 31)
    assert (shown(db), letters(db)) == ([(10, 2)], [("late", 1)])
    assert shown(db, "recent") == [(1, 2)]


def test_a_stream_keeps_its_columns_while_whole_rows_wait(db: Database) -> None:
    create_stream(db, "lateness = '5 s'")
    create(db, "SELECT to_jsonb(s) ->> 'n', sum(n) OVER (ORDER BY ts ROWS 2 PRECEDING) FROM s")
    write(db, (1, 1))
    db.sync()
    for change in ["ADD COLUMN z text", "DROP COLUMN k"]:
        with pytest.raises(psycopg.errors.DependentObjectsStillExist, match="v keeps whole rows"):
            db.execute(f"ALTER STREAM s {change}")
    advance(db, 1)
    assert shown(db) == [("1", 1)]
    db.execute("DROP CONTINUOUS VIEW v")
    create(db, "SELECT to_jsonb(s) ->> 'n' FROM sliding(s, '1 min')", name="computed")
    write(db, (2, 2))
    db.sync()
    db.execute("ALTER STREAM s ADD COLUMN z text")
    db.execute("INSERT INTO s VALUES (to_timestamp(3), 3)")
    assert shown(db, "computed")[-2:] == [("2",), ("3",)]


def test_a_computed_null_of_a_domain_is_stored_so_that_it_can_be_restored(db: Database) -> None:
    create_stream(db)
    db.execute("CREATE DOMAIN needed AS int NOT NULL; CREATE TABLE m (k int, d needed)")
    create(db, "SELECT (SELECT d FROM m WHERE m.k = s.k) FROM sliding(s, '1 min')")
    write(db, (1, 1))
    assert shown(db) == [(None,)]
    assert db.value("SELECT pg_typeof(d)::text FROM weir_data.v") == "integer"


@pytest.mark.parametrize("item", ["last_rows(s, 2)", "s, weir.last_rows(2)"])
def test_where_comes_after_a_count_window(db: Database, item: str) -> None:
    create_stream(db)
    db.execute("CREATE TABLE m AS SELECT 1 AS key")
    create(db, f"SELECT n FROM {item} WHERE k = 1")
    create(db, f"SELECT n FROM {item}, m WHERE k = key", name="joined")
    write(db, (1, 1, 1), (2, 2, 1), (3, 3, 2))
    assert shown(db) == shown(db, "joined") == [(2,)]


def test_long_sessions_can_be_joined_to_a_table(db: Database) -> None:
    create_stream(db)
    db.execute("CREATE TABLE m AS SELECT k, 'user ' || k AS name FROM generate_series(1, 2) k")
    create(db, "SELECT name, n FROM session(s, '5 s', partition_by => k) JOIN m USING (k)"
           " WHERE window_end - window_start > '6 s'")
    write(db, (1, 1, 1), (2, 2, 2))
    assert shown(db) == []
    write(db, (4, 3, 1))
    assert shown(db) == [("user 1", 1), ("user 1", 3)]


def private_megabytes(pid: int) -> float:
    return int(process_status(pid)["RssAnon"].split()[0]) / 1024


@pytest.mark.parametrize("select, options, before, after", [
    ("SELECT n FROM sliding(s, '1 min')", "", 1, 0),
    ("SELECT n, max(ts) AS t FROM s GROUP BY 1", "ttl = '1 min', ttl_column = 't'", 1, 0),
    ("SELECT window_start, n, count(*) FROM tumble(s, '1 min') GROUP BY 1, 2", FINAL, 0, 1),
], ids=["sliding", "ttl", "final"])
def test_rows_that_all_expire_at_once_take_little_memory(make_cluster: Callable[..., Cluster],
                                                         select: str, options: str, before: int,
                                                         after: int) -> None:
    rows = 1_000_000
    db = Database.create(make_cluster({"weir.state_memory": "4MB"}), "test")
    create_stream(db)
    create(db, select, options)
    db.execute(f"INSERT INTO s SELECT 'epoch', generate_series(1, {rows})")
    db.sync("10 minutes")
    assert db.value("SELECT count(*) FROM v") == before * rows
    worker = stream_load.worker(db)
    assert worker is not None
    start = peak = private_megabytes(worker)
    with ThreadPoolExecutor() as pool:
        advance(db, 120)
        synced = pool.submit(db.sync, "10 minutes")
        while not synced.done():
            peak = max(peak, private_megabytes(worker))
            time.sleep(0.01)
        synced.result()
    assert db.value("SELECT count(*) FROM v") == after * rows
    assert peak < 32, (start, peak)
    db.disconnect()

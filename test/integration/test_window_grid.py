"""weir.tumble() and weir.hop() against the server's own date_bin() and date_trunc()."""

import pytest

ZONES = ["UTC", "America/New_York", "Europe/London", "America/Sao_Paulo", "America/Havana",
         "America/St_Johns", "Asia/Kathmandu", "Asia/Beirut", "Australia/Lord_Howe", "Pacific/Apia",
         "Pacific/Kwajalein", "Africa/Casablanca", "Antarctica/Troll", "America/Juneau"]


@pytest.fixture(autouse=True)
def times(db):
    """Times from 1850 to 2150."""
    db.execute("""
        SET TimeZone = 'Asia/Tehran'; SELECT setseed(0.5);
        CREATE TABLE spread AS
          SELECT timestamptz '1850-01-01' + random() * interval '2630000 hours' AS t
          FROM generate_series(1, 1500);
        CREATE FUNCTION offset_at(t timestamptz, zone text) RETURNS interval
          RETURN (t AT TIME ZONE zone) - (t AT TIME ZONE 'UTC')""")


def make_near(db):
    """Times around the changes of each zone's offset, and some others."""
    db.execute("""
        CREATE TABLE near AS
          SELECT zone, day + step * interval '50 min' AS t
          FROM unnest(%s::text[]) zone,
               unnest('{1867, 1883, 1945, 1969, 1986, 1993, 2011, 2018, 2100}'::int[]) year,
               generate_series(0, 366) n,
               LATERAL (SELECT make_timestamptz(year, 1, 1, 0, 0, 0, 'UTC')
                               + n * interval '24 hours') d (day),
               generate_series(-4, 34) step
          WHERE offset_at(day, zone) <> offset_at(day + interval '24 hours', zone)""", [ZONES])
    db.execute("INSERT INTO near SELECT zone, t FROM unnest(%s::text[]) zone, "
               "(TABLE spread LIMIT 200) s", [ZONES])
    assert db.value("SELECT count(*) FROM near") > 6000


@pytest.mark.parametrize("type_name", ["timestamptz", "timestamp"])
def test_fixed_sizes_match_date_bin(db, type_name):
    assert db.rows(f"""
        SELECT count(*), count(*) FILTER (
          WHERE window_start <> date_bin(size, t::{type_name}, coalesce(origin, 'epoch'))
             OR window_end - window_start <> size)
        FROM spread,
             unnest('{{1 us, 7 ms, 1 s, 7 min, 1 hour, 25 hours, 7 days}}'::interval[]) size,
             unnest('{{NULL, 1700-02-03 04:05:06.7}}'::{type_name}[]) origin,
             weir.tumble(t::{type_name}, size, origin)""") == [(1500 * 14, 0)]


def test_calendar_sizes_match_date_trunc(db):
    db.execute("INSERT INTO spread VALUES ('4000-03-01 BC'), ('200000-12-31')")
    assert db.rows("""
        SELECT t::text, unit
        FROM spread, (VALUES ('day', interval '1 day'), ('month', '1 month'),
                             ('quarter', '3 months'), ('year', '1 year')) u (unit, size),
             weir.tumble(t, size) utc, weir.tumble(t AT TIME ZONE 'UTC', size) naive
        WHERE utc.window_start <> date_trunc(unit, t, 'UTC')
           OR naive.window_start <> date_trunc(unit, t AT TIME ZONE 'UTC')
           OR naive.window_end <> naive.window_start + size""") == []


def test_local_windows_match_date_trunc(db):
    make_near(db)
    # Where the clock is set back over a boundary, date_trunc() returns to the earlier window, and
    # of two midnights it takes the second. So compare local dates, for times that come only once.
    assert db.rows("""
        SELECT zone, t::text, unit
        FROM near, (VALUES ('day', interval '1 day'), ('month', '1 month'),
                           ('year', '1 year')) u (unit, size),
             weir.tumble(t, size, timezone => zone), date_trunc(unit, t AT TIME ZONE zone) local
        WHERE offset_at(t - interval '25 hours', zone) <= offset_at(t, zone)
          AND (date_trunc(unit, window_start AT TIME ZONE zone) <> local
               OR (window_start - interval '1 us') AT TIME ZONE zone >= local
               OR window_end AT TIME ZONE zone < local + size)""") == []
    assert db.rows("""
        SELECT zone, t::text FROM near, weir.tumble(t, '1 hour', timezone => zone)
        WHERE extract(epoch FROM offset_at(t + interval '2 hours', zone)
                                 - offset_at(t - interval '2 hours', zone)) % 3600 = 0
          AND window_start <> date_trunc('hour', t, zone)""") == []


def test_local_windows_tile_time(db):
    make_near(db)
    assert db.rows("""
        SELECT zone, t::text, size::text
        FROM near, unnest('{7 min, 1 hour, 90 min, 6 hours, 1 day, 1 month}'::interval[]) size,
             weir.tumble(t, size, timezone => zone) w,
             weir.tumble(w.window_start, size, timezone => zone) first,
             weir.tumble(w.window_end - interval '1 us', size, timezone => zone) last,
             weir.tumble(w.window_end, size, timezone => zone) next
        WHERE t < w.window_start OR t >= w.window_end OR first <> w OR last <> w
           OR next.window_start <> w.window_end""") == []


@pytest.mark.parametrize("slide, size", [("10 min", "25 min"), ("10 min", "3 min"),
                                         ("1 day", "7 days"), ("2 months", "7 months"),
                                         ("1 month", "45 days"), ("3 days", "1 month")])
def test_a_hop_has_every_window_that_holds_the_time(db, slide, size):
    db.execute("SET TimeZone = 'UTC'")
    expected = f"""
        SELECT t, start, start + interval '{size}'
        FROM spread, weir.tumble(t, '{slide}'), generate_series(0, 12) back,
             LATERAL (SELECT window_start - back * interval '{slide}') s (start)
        WHERE t < start + interval '{size}' ORDER BY 1, 2"""
    assert db.rows(f"SELECT * FROM spread, weir.hop(t, '{slide}', '{size}') ORDER BY 1, 2") \
        == db.rows(expected) != []


def test_a_local_hop_is_made_of_local_tumbling_windows(db):
    make_near(db)
    assert db.rows("""
        SELECT zone, t::text, slide::text
        FROM near, unnest('{20 min, 1 hour, 1 day}'::interval[]) slide,
             weir.tumble(t, slide, timezone => zone) w,
             LATERAL (SELECT count(*), max(window_start), min(window_end)
                      FROM weir.hop(t, slide, 3 * slide, timezone => zone)) h
        WHERE (count, max, min) IS DISTINCT FROM (3, window_start, window_end)""") == []

"""Queries whose state is bounded by time, and a writer that notes how long each event takes."""

import select
import time

from harness.database import Database
from harness.project import HarnessError

EVENTS_AT_ONCE = 20
_PATIENCE = 120

# {long} bounds what is kept, and {short} is a window. The visitors never repeat for long, so
# nothing that is keyed by them levels off unless it is removed.
_DEFINITIONS = """
    CREATE STREAM clicks (n bigint, page int, visitor bigint, ts timestamptz)
      WITH (event_time = 'ts', lateness = '0', retention = {long});
    CREATE SEQUENCE numbers;
    CREATE TABLE pages AS SELECT page, page % 7 AS site FROM generate_series(0, 99) page;
    CREATE TABLE totals (part int PRIMARY KEY, clicks bigint);

    CREATE CONTINUOUS VIEW by_site AS
      SELECT site, count(*), sum(1000 / (n % 1000)) FROM clicks JOIN pages USING (page) GROUP BY 1;
    CREATE CONTINUOUS VIEW recent AS
      SELECT page % 5 AS part, max(n), count(DISTINCT visitor) AS visitors
      FROM sliding(clicks, {short}) GROUP BY 1;
    CREATE CONTINUOUS VIEW busiest AS SELECT * FROM recent ORDER BY visitors DESC, part LIMIT 2;
    CREATE CONTINUOUS VIEW closed WITH (emit = 'final', ttl = {long}, ttl_column = 'window_end') AS
      SELECT window_end, page, count(*) FROM tumble(clicks, {short}) GROUP BY 1, 2;
    CREATE CONTINUOUS VIEW visits WITH (ttl = {long}, ttl_column = 'window_end') AS
      SELECT visitor, window_end, count(*)
      FROM session(clicks, {short}, partition_by => visitor) GROUP BY 1, 2;
    CREATE CONTINUOUS VIEW followed AS
      SELECT count(*) FROM clicks a JOIN clicks b
        ON b.n = a.n + 50 AND b.ts BETWEEN a.ts AND a.ts + interval {short};
    CREATE CONTINUOUS TRANSFORM totalling AS
      INSERT INTO totals AS old SELECT page % 5, 1 FROM clicks
      ON CONFLICT (part) DO UPDATE SET clicks = old.clicks + 1;

    CREATE STREAM relayed WITH (retention = {long}) AS SELECT n FROM clicks;
    CREATE CONTINUOUS VIEW last_in_line WITH (notify = 'arrived') AS SELECT count(*) FROM relayed;
    SELECT weir.subscribe('reader', 'relayed')"""

_WRITE = f"""
    INSERT INTO clicks SELECT n, n % 100, n / 30, clock_timestamp()
    FROM (SELECT nextval('numbers') AS n FROM generate_series(1, {EVENTS_AT_ONCE})) fresh"""


class Load:
    def __init__(self, db: Database, retention: float) -> None:
        self.db = db
        self.events = 0
        self.polled = 0
        db.execute(_DEFINITIONS.format(long=f"'{retention:.0f} s'",
                                       short=f"'{retention * 1000 / 6:.0f} ms'"))
        db.sync()
        self._listener = db.connect()
        self._listener.execute("LISTEN arrived")

    def write(self) -> float:
        """Commits some events, and returns the seconds until all queries have passed them on."""
        self.db.session.execute(_WRITE, prepare=True)
        committed = time.monotonic()
        self.events += EVENTS_AT_ONCE
        connection = self._listener.pgconn
        while connection.notifies() is None:
            if not select.select([connection.socket], [], [], _PATIENCE)[0]:
                raise HarnessError(f"events have not arrived in {_PATIENCE} s")
            connection.consume_input()
        return time.monotonic() - committed

    def poll(self) -> None:
        self.polled += self.db.value("SELECT count(*) FROM weir.poll('reader', 1000000)")

    def check(self) -> None:
        """A load that has lost events would level off all too easily."""
        self.db.sync()
        self.poll()
        counts = self.db.rows(f"""
            SELECT (SELECT sum(count) FROM by_site) + {self.events // 1000},
                   (SELECT sum(clicks) FROM totals), (TABLE last_in_line), {self.polled}""")[0]
        if set(counts) != {self.events}:
            raise HarnessError(f"{self.events} events were written, but the counts are {counts}")

"""The times of a stream's events, and its clock and watermark as plain SQL works them out.

An event's `id` is its place in the stream. `timeline` has the clock and watermark just after each
event, and `present` has them as they are now.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random

from harness.database import Database

HOUR, DAY = 3600, 86400

# The two epochs, a time before both, and days on which clocks changed.
_MIDPOINTS = ("1970-01-01", "2000-01-01", "1955-10-30", "2024-03-31", "2023-11-05")
_DAWN = datetime(1800, 1, 1)
_FAR_AHEAD = datetime(2100, 1, 1)
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class Length:
    seconds: int = 0
    months: int = 0

    def __mul__(self, factor: int) -> "Length":
        return Length(self.seconds * factor, self.months * factor)

    def __str__(self) -> str:
        if self.months:
            return f"'{self.months} months'"
        return f"'{self.seconds} s'" if self.seconds % DAY else f"'{self.seconds // DAY} days'"

    @property
    def elapsed(self) -> str:
        """An interval whose days have 24 hours in any zone."""
        return f"interval '{self.seconds} s'"

    @property
    def roughly(self) -> int:
        return self.seconds + self.months * 2629746


class Timeline:
    """Times and lengths are mostly whole units, so that ties and exact bounds are common."""

    def __init__(self, random: Random, events: int) -> None:
        self._random = random
        self.type = random.choice(["timestamptz", "timestamptz", "timestamp"])
        self.unit = random.choice([1, 60, 6 * HOUR, 6 * HOUR, 4 * DAY])
        self._lateness = random.choice([0, 1, 3, 10])
        self._limits_ahead = random.random() < 0.5
        self._midpoint = datetime.fromisoformat(random.choice(_MIDPOINTS))
        # Where the stream has got to at each event, in units. Now and then it falls silent.
        span = random.choice([30, 100])
        silences = [(random.randrange(events), random.randint(2, 12)) for _ in range(5)]
        self._fronts = [span * number // events - span // 2
                        + sum(units for at, units in silences if at <= number)
                        for number in range(events + 1)]

    @property
    def options(self) -> str:
        return (f"event_time 'ts', lateness {Length(self.unit * self._lateness)}"
                + ("" if self._limits_ahead else ", max_ahead 'off'"))

    def length(self, *units: int) -> Length:
        return Length(self.unit * self._random.choice(units))

    def event_time(self, number: int) -> str:
        if self._limits_ahead and self._random.random() < 0.01:
            return self._text(_FAR_AHEAD)
        delay = self._random.choices([0, self._lateness + 1, 30], [5, 4, 1])[0]
        return self._near(self._fronts[number] - self._random.randint(0, delay))

    def create(self, db: Database) -> None:
        counts = f"ts < '{self._text(_FAR_AHEAD)}'"
        dawn = f"{self.type} '{self._text(_DAWN)}'"
        lateness = Length(self.unit * self._lateness).elapsed
        db.execute(f"""
            CREATE TABLE advances (before_id int, ts {self.type});
            CREATE VIEW moves (id, is_event, clock, watermark) AS
              SELECT id, true, CASE WHEN {counts} THEN ts END,
                     CASE WHEN {counts} THEN ts - {lateness} END FROM written
              UNION ALL SELECT before_id, false, ts, ts FROM advances
              UNION ALL SELECT -1, false, {dawn}, {dawn};
            CREATE MATERIALIZED VIEW timeline AS
              SELECT id, clock, watermark
              FROM (SELECT id, is_event, max(clock) OVER so_far AS clock,
                           max(watermark) OVER so_far AS watermark
                    FROM moves WINDOW so_far AS (ORDER BY id, is_event)) running
              WHERE is_event;
            CREATE MATERIALIZED VIEW present AS
              SELECT max(clock) AS clock, max(watermark) AS watermark FROM moves""")

    def punctuate(self, db: Database, before_id: int) -> None:
        """Sometimes calls weir.advance(), with a time that may be behind the watermark."""
        if self._random.random() < 0.2:
            lead = self._random.randint(-self._lateness - 2, 3)
            time = self._near(self._fronts[before_id] + lead)
            db.execute(f"SELECT weir.advance('live.events', {self.type} '{time}');"
                       f"INSERT INTO advances VALUES ({before_id}, '{time}')")

    def _near(self, units: int) -> str:
        unit = timedelta(seconds=self.unit)
        offset = self._random.choices(
            [timedelta(), _TICK, -_TICK, unit * self._random.randrange(24) / 24], [12, 1, 1, 4])[0]
        return self._text(self._midpoint + units * unit + offset)

    def _text(self, time: datetime) -> str:
        return f"{time}{'+00' if self.type == 'timestamptz' else ''}"

"""The bounds of tumbling and hopping windows, found by trying every window near a time."""

from dataclasses import dataclass
from random import Random

from differential.timeline import DAY, HOUR, Length, Timeline

_EPOCH = "1970-01-01"


@dataclass(frozen=True)
class Alignment:
    naive: bool
    origin: str | None = None  # a local time
    zone: str | None = None

    @property
    def arguments(self) -> str:
        suffix = "" if self.naive else f" {self.zone or 'UTC'}"
        return ((f", origin => '{self.origin}{suffix}'" if self.origin else "")
                + (f", timezone => '{self.zone}'" if self.zone else ""))

    def windows(self, time: str, slide: Length, size: Length) -> str:
        """A subquery with the window_start and window_end of each window that holds the time."""
        origin = f"timestamp '{self.origin or _EPOCH}'"
        convert = "" if self.naive else f" AT TIME ZONE '{self.zone or 'UTC'}'"
        near = f"floor(extract(epoch FROM (({time}){convert}) - {origin}) / {slide.roughly})::int8"
        return f"""(
            SELECT window_start, window_end
            FROM generate_series({near} - {size.roughly // slide.roughly + 2}, {near} + 1) i,
                 LATERAL (SELECT {origin} + i * interval {slide}) l (start),
                 LATERAL (SELECT start{convert}, (start + interval {size}){convert})
                   b (window_start, window_end)
            WHERE window_start <= {time} AND {time} < window_end)"""

    def floor(self, time: str, size: Length) -> str:
        return f"(SELECT window_start FROM {self.windows(time, size, size)} holder)"


def random_alignment(random: Random, timeline: Timeline) -> Alignment:
    """No bound falls in an hour that a zone skips or repeats; test_window_grid.py has those."""
    naive = timeline.type == "timestamp"
    zones = ["Asia/Kathmandu"]
    if timeline.unit % (6 * HOUR) == 0:
        zones += ["America/New_York", "Europe/Berlin"] * 2
    origins = ["2001-05-01 00:00:07", "1931-02-15 06:00", "2031-12-01 12:30:00.25"]
    return Alignment(naive, random.choice(origins) if random.random() < 0.3 else None,
                     random.choice(zones) if not naive and random.random() < 0.4 else None)


def random_step(random: Random, timeline: Timeline) -> Length:
    """A size or a slide."""
    if timeline.unit > DAY and random.random() < 0.5:
        return Length(months=random.choice([1, 1, 2, 3]))
    return timeline.length(1, 2, 3, 4, 7, 12)

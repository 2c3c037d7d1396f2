"""The samples of a soak, and whether they level off."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import median

# Parts of the run, as fractions of it. The long transaction takes a sixth.
Period = tuple[float, float]
HOLD: Period = (0.4, 0.4 + 1 / 6)
_SETTLED: Period = (0.2, 0.3)
_BEFORE_HOLD: Period = (0.3, HOLD[0])
_END_OF_HOLD: Period = (HOLD[1] - 1 / 24, HOLD[1])
_AFTER_HOLD: Period = (0.65, 0.8)
_END: Period = (0.85, 1)


@dataclass(frozen=True)
class Sample:
    at: float
    memory: float  # the worker's own, in MB
    disk: float    # of streams, state and results, in MB
    delay: float   # the median since the last sample, in ms
    work: float    # the worker's processor time for each transaction, in ms


@dataclass(frozen=True)
class Level:
    what: str
    earlier: float
    later: float
    limit: float

    def holds(self) -> bool:
        return self.later <= self.limit


def levels(samples: list[Sample]) -> Iterator[Level]:
    def level(field: str, when: str, earlier: Period, later: Period,
              summary: Callable[[Iterable[float]], float], factor: float, slack: float) -> Level:
        first, second = (summary(getattr(each, field) for each in samples if begin <= each.at < end)
                         for begin, end in (earlier, later))
        return Level(f"{field} {when}", first, second, first * factor + slack)

    for when, period in (("late in the long transaction", _END_OF_HOLD), ("at the end", _END)):
        yield level("memory", when, _BEFORE_HOLD, period, max, 1.1, 1)
        yield level("delay", when, _BEFORE_HOLD, period, median, 2, 1)
        yield level("work", when, _BEFORE_HOLD, period, median, 1.5, 0.5)
    # While a snapshot may see them, no table can lose its old row versions.
    yield level("disk", "before the long transaction", _SETTLED, _BEFORE_HOLD, max, 1.1, 1)
    yield level("disk", "after it", _AFTER_HOLD, _END, max, 1.05, 1)

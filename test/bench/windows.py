"""The rate at which each kind of window catches up, and how that depends on the window's length.

All the views count the events of each region and find their largest amount. They are paused for
one load, over one connection so that the events come in time order, and then run one at a time.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median

from bench import events
from bench.results import RATE, Figure
from bench.session import Session, resume
from bench.workloads import W3, Workload

_CLOCK = "(SELECT max(ts) FROM plain)"
_WATERMARK = f"{_CLOCK} - interval '5 seconds'"


@dataclass(frozen=True)
class Case:
    what: str
    continuous: str
    # The same rows, from the table `plain`.
    plain: str


def _grouped(item: str, keys: str = "region_id") -> str:
    return f"SELECT {keys}, count(*) AS events, max(amount) FROM {item} GROUP BY {keys}"


def _stepped(size: str) -> Case:
    end = f"date_trunc('second', {_CLOCK})"
    return Case(f"Sliding {size} by 1 s",
                _grouped(f"sliding(events, '{size}', slide => '1 second')"),
                _grouped(f"plain WHERE ts >= {end} - interval '{size}' AND ts < {end}"))


def _sliding(size: str) -> Case:
    return Case(f"Sliding {size}", _grouped(f"sliding(events, '{size}')"),
                _grouped(f"plain WHERE ts > {_CLOCK} - interval '{size}'"))


def _hop(size: str) -> Case:
    keys = "window_start, region_id"
    bins = _grouped(f"{events.binned('plain', '10 s')} e", keys)
    return Case(f"Hop {size} by 10 s", _grouped(f"hop(events, '10 s', '{size}')", keys), f"""
        SELECT start, region_id, sum(events) AS events, max(max)
        FROM ({bins}) b,
             generate_series(window_start - interval '{size}' + '10 s', window_start, '10 s') start
        GROUP BY 1, 2""")


_TUMBLING = Case("Tumbling 1 min", W3.views[0].continuous_select(), W3.views[0].select("plain"))

# A region has an event each 100 ms on average, so a session has about 150.
_SESSION = Case(
    "Sessions by region",
    _grouped("session(events, '500 ms', partition_by => region_id)", "window_start, region_id"),
    _grouped(f"""
        (SELECT *, max(opens) OVER (PARTITION BY region_id ORDER BY ts) AS window_start
         FROM (SELECT *, CASE WHEN ts - lag(ts) OVER (PARTITION BY region_id ORDER BY ts) < '500 ms'
                              THEN NULL ELSE ts END AS opens
               FROM plain WHERE ts <= {_WATERMARK}) p) s""", "window_start, region_id"))

_LAST_ROWS = Case(
    "Last 1,000 rows of each region",
    _grouped("last_rows(events, 1000, partition_by => region_id)"),
    _grouped("(SELECT *, row_number() OVER (PARTITION BY region_id ORDER BY ts DESC) FROM plain) p"
             " WHERE row_number <= 1000"))


def _moving_sums(source: str, order: str) -> str:
    return _grouped(f"(SELECT region_id, sum(amount) OVER (PARTITION BY region_id {order}"
                    f" ROWS 99 PRECEDING) AS amount FROM {source}) o")


_OVER = Case("OVER 100 rows of each region", _moving_sums("events", ""),
             _moving_sums("plain", "ORDER BY ts"))

# In each pair, the second is to take less than so many times as long as the first.
_AIMS = [(_TUMBLING, _stepped("1 hour"), 2.0),
         (_stepped("6 min"), _stepped("1 hour"), 1.5),
         (_stepped("1 hour"), _stepped("10 hours"), 1.5),
         (_sliding("1 min"), _sliding("10 min"), 1.5)]
_OTHERS = [_hop("1 min"), _hop("10 min"), _SESSION, _LAST_ROWS, _OVER]

_ALL_EVENTS = Workload("windows", [], on_event_time=True)
_A_FIFTH = replace(_ALL_EVENTS, name="other_windows", input_divisor=5)


def rates(session: Session, workload: Workload, cases: list[Case]) -> dict[Case, float]:
    views = {f"view_{number}": case for number, case in enumerate(cases)}
    statements = workload.continuous()
    for name, case in views.items():
        statements += [f"CREATE CONTINUOUS VIEW {name} AS {case.continuous}",
                       f"ALTER CONTINUOUS VIEW {name} PAUSE"]
    files = session.input(workload)
    times: dict[Case, list[float]] = defaultdict(list)
    for _ in range(session.repeat):
        with session.database(workload, statements) as database:
            session.load(database, files, 1)
            for name, case in views.items():
                times[case].append(resume(database, name))
                print(f"{case.what}: {times[case][-1]:.2f} s", file=sys.stderr)
            session.compare(workload, database, {name: case.plain for name, case in views.items()})
    return {case: session.event_count(workload) / median(runs) for case, runs in times.items()}


def catch_up(session: Session) -> Iterator[Figure]:
    aimed = list(dict.fromkeys(case for first, second, _ in _AIMS for case in (first, second)))
    found = rates(session, _ALL_EVENTS, aimed)
    yield from (Figure(f"{case.what}, catch-up", rate, RATE) for case, rate in found.items())
    for first, second, aim in _AIMS:
        yield Figure(f"{second.what}, to {first.what.lower()}", found[first] / found[second],
                     "{:.2f}x the time", under=aim)
    for case, rate in rates(session, _A_FIFTH, _OTHERS).items():
        yield Figure(f"{case.what}, catch-up", rate, RATE)

"""How much sooner one heavy query catches up on two workers than on one.

The views are paused for the load, and then run one at a time.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from bench.results import RATE, Figure
from bench.session import Session, resume
from bench.workloads import COUNT, W2, Aggregate, View, Workload

_DIGEST = Aggregate("digest", "text", "max(md5(url || amount))",
                    "greatest(v.digest, excluded.digest)")
# Assistants can take most of the first one's work, some of the second's, and none of W2's.
_VIEWS = {"MD5 as the key of 256 groups": View("buckets", "left(md5(url || user_id), 2)"),
          "MD5 in 100,000 groups": View("digests", "user_id % 100000", "int",
                                        aggregates=(COUNT, _DIGEST)),
          "W2": W2.views[0]}
_WORKLOAD = Workload("cores", list(_VIEWS.values()))


def catch_up(session: Session) -> Iterator[Figure]:
    statements = [*_WORKLOAD.continuous(),
                  *(f"ALTER CONTINUOUS VIEW {view.name} PAUSE" for view in _WORKLOAD.views)]
    files = session.input(_WORKLOAD)
    times: dict[tuple[str, int], list[float]] = defaultdict(list)
    for count in (1, 2) * session.repeat:
        with session.workers(count), session.database(_WORKLOAD, statements) as database:
            session.load(database, files, max(session.connections))
            for what, view in _VIEWS.items():
                database.execute("CHECKPOINT")
                times[what, count].append(resume(database, view.name))
                print(f"{what} on {count}: {times[what, count][-1]:.2f} s", file=sys.stderr)
            session.check(_WORKLOAD, database)
    for what in _VIEWS:
        one, two = median(times[what, 1]), median(times[what, 2])
        yield Figure(f"{what}, catch-up on one worker", session.events / one, RATE)
        yield Figure(f"{what}, two workers to one", one / two, "{:.2f}x", at_least=1.6)

"""Loading by COPY: beside the baselines, with the engine alone, and the WAL that it writes.

    heap      the same COPY into a table with no index and no view
    trigger   that table, with a statement trigger that upserts its grouped transition table
    refresh   that table, and one REFRESH MATERIALIZED VIEW of each view at the end
"""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from bench.results import OURS, RATE, Figure, comparison
from bench.session import Session, best, resume, sync
from bench.workloads import W1, Workload


def _trials(session: Session, workload: Workload, connections: int) -> Iterator[tuple[str, float]]:
    """The seconds that each way takes. They take turns, so that all meet the same noise."""
    files = session.input(workload)
    with session.database(workload, workload.materialized()) as database:
        # A materialized view costs the load nothing, so one load serves two baselines.
        start = session.load(database, files, connections)
        loaded = time.perf_counter()
        for view in workload.views:
            database.execute(f"REFRESH MATERIALIZED VIEW {view.name}")
        yield "refresh", time.perf_counter() - start
        yield "heap", loaded - start
        session.check(workload, database)
    if session.with_trigger:
        with session.database(workload, workload.triggered()) as database:
            start = session.load(database, files, connections)
            yield "trigger", time.perf_counter() - start
            session.check(workload, database)
    yield OURS, session.trial(workload, connections)


def throughput(session: Session, workload: Workload) -> Iterator[Figure]:
    name = workload.name.upper()
    times: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(session.repeat):
        for connections in session.connections:
            trials = dict(_trials(session, workload, connections))
            for way, seconds in trials.items():
                times[way][connections].append(seconds)
            print(f"{name} over {connections}:",
                  ", ".join(f"{way} {seconds:.2f} s" for way, seconds in sorted(trials.items())),
                  file=sys.stderr)

    count = session.event_count(workload)
    rates = {way: count / best(runs) for way, runs in sorted(times.items())}
    ours = rates.pop(OURS)
    yield from comparison(name, ours, rates, workload.reach)


def catch_up(session: Session) -> Iterator[Figure]:
    files, times = session.input(W1), []
    for _ in range(session.repeat):
        with session.workers(1), session.database(W1, W1.continuous()) as database:
            database.execute("ALTER CONTINUOUS VIEW by_url PAUSE")
            session.load(database, files, max(session.connections))
            times.append(resume(database, "by_url"))
            session.check(W1, database)
    yield Figure("W1 catch-up on one worker", session.events / median(times), RATE, at_least=50e6)


def wal(session: Session) -> Iterator[Figure]:
    files, sizes = session.input(W1), []
    for _ in range(session.repeat):
        with session.database(W1, W1.continuous()) as database:
            before = database.wal_position()
            session.load(database, files, 1)
            sync(database)
            sizes.append(database.wal_position() - before)
            session.check(W1, database)
    yield Figure("W1 WAL", median(sizes) / session.events, "{:.1f} bytes/event", under=20)

"""Gives pg_weir and its peers turns at a workload, and checks what each one computed."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.peers import duckdb, flink
from bench.peers.trial import Task
from bench.results import OURS, Figure, comparison
from bench.session import Session, require_equal
from bench.workloads import AVERAGE, W1, W2, W3, W4, Workload
from harness.project import HarnessError

WORKLOADS = (W1, W2, W3, W4)

_FLINK, _DUCKDB = f"Flink {flink.VERSION}", f"DuckDB {duckdb.VERSION}"
# The least speed aimed at, as a multiple of a peer's.
_REACH = {W1.name: {_FLINK: 2.0, _DUCKDB: 0.5}, W2.name: {_FLINK: 2.0},
          W3.name: {_FLINK: 2.0, _DUCKDB: 0.5}, W4.name: {_FLINK: 2.0, _DUCKDB: 0.5}}


def _check(session: Session, workload: Workload, task: Task) -> None:
    """Loads a peer's result into a table named as the view, and checks it as pg_weir's is."""
    view = task.view
    with session.database(workload, [view.summary_table()]) as database:
        with database.session.cursor().copy(f"COPY {view.name} FROM STDIN CSV") as copy:
            copy.write(task.result.read_bytes())
        task.result.unlink()
        if AVERAGE in view.aggregates:
            # A peer's average is a float, so one that is right to its precision is made exact.
            exact = "total::numeric / events"
            require_equal(f"{view.name}'s wrong averages", database.value(
                f"SELECT count(*) FROM {view.name} "
                f"WHERE (abs(average - {exact}) < 1e-9) IS NOT TRUE"), 0)
            database.execute(f"UPDATE {view.name} SET average = {exact}")
        session.check(workload, database)


def _times(session: Session, workload: Workload, task: Task) -> Iterator[tuple[str, float]]:
    with flink.start(task) as flink_trial, duckdb.start(task) as duckdb_trial:
        for _ in range(session.repeat):
            for connections in session.connections:
                yield f"{OURS} over {connections}", session.trial(workload, connections)
            for peer, trial in ((_FLINK, flink_trial), (_DUCKDB, duckdb_trial)):
                yield peer, trial()
                try:
                    _check(session, workload, task)
                except HarnessError as error:
                    raise HarnessError(f"{peer}: {error}") from None


def throughput(session: Session, workload: Workload) -> Iterator[Figure]:
    name = workload.name.upper()
    (view,) = workload.views
    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=session.cluster.folder) as folder:
        task = Task(view, session.input(workload), Path(folder))
        if task.joins_users:
            with session.database(workload, []) as database:
                task.users.write_text(database.psql("COPY users TO STDOUT CSV"))
        for way, seconds in _times(session, workload, task):
            print(f"{name}: {way} {seconds:.2f} s", file=sys.stderr)
            times[way].append(seconds)

    rates = {way: session.event_count(workload) / median(runs) for way, runs in times.items()}
    theirs = {peer: rates.pop(peer) for peer in (_FLINK, _DUCKDB)}
    yield from comparison(name, max(rates.values()), theirs, _REACH[workload.name])

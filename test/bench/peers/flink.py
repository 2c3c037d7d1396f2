"""Apache Flink: a streaming SQL job over the files, in a cluster inside one Java process."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.peers.trial import Task, Trial, literal
from bench.workloads import AVERAGE, SUM, Aggregate
from harness import conda
from harness.project import BUILD, HarnessError

VERSION = "2.2.0"

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "execution.runtime-mode": "streaming",
    "parallelism.default": len(os.sched_getaffinity(0)),
    "pipeline.object-reuse": "true",
    "state.backend.type": "hashmap",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "5 s",
    "table.exec.mini-batch.size": 100_000,
    "table.optimizer.agg-phase-strategy": "TWO_PHASE",
    "table.local-time-zone": "UTC",
    "taskmanager.memory.managed.size": "512 mb",
    "taskmanager.memory.network.min": "256 mb",
    "taskmanager.memory.network.max": "256 mb",
    "web.submit.enable": "false",
    **dict.fromkeys(("jobmanager.bind-host", "jobmanager.rpc.address", "rest.address",
                     "rest.bind-address", "taskmanager.bind-host", "taskmanager.host"), _LOOPBACK),
}
# Where a mini-batch has few events of each key, a first phase has nothing to combine.
_VIEW_SETTINGS = {"by_user": {"table.optimizer.agg-phase-strategy": "ONE_PHASE"}}
_JAVA_OPTIONS = ["-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch",
                 "--add-opens=java.base/java.lang=ALL-UNNAMED",
                 "--add-opens=java.base/java.util=ALL-UNNAMED"]

# Flink's sum and average of integers are 32-bit integers.
_CALLS: dict[Aggregate, str] = {SUM: "sum(CAST(amount AS BIGINT))",
                                AVERAGE: "avg(CAST(amount AS DOUBLE))"}


def _table(task: Task) -> str:
    folder = task.folder / "events"
    folder.mkdir()
    for file in task.events:
        (folder / file.name).symlink_to(file)
    # The CSV format reads no zone offset, so "+00" is cut off. The connector takes files in no set
    # order, so the watermark stays behind them all, and the windows close when the input ends.
    event_time = """, ts AS CAST(SUBSTRING(stamp, 1, CHAR_LENGTH(stamp) - 3) AS TIMESTAMP(3)),
                    WATERMARK FOR ts AS ts - INTERVAL '99' DAY""" if task.view.tumble else ""
    return f"""
        CREATE TABLE events (stamp STRING, user_id INT, url STRING, region_id INT, amount INT
                             {event_time})
        WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = {literal(folder)})"""


def _query(task: Task) -> str:
    view = task.view
    calls = ", ".join(_CALLS.get(each, each.call) for each in view.aggregates)
    if view.tumble:
        count, unit = view.tumble.split()
        return (f"SELECT window_start, {view.key}, {calls} "
                f"FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '{count}' {unit}) "
                f"GROUP BY window_start, window_end, {view.key}")
    # A plain JOIN would keep every event in Flink's state, which pg_weir's lookup does not.
    rest = ", LATERAL TABLE(users(user_id)) AS u(country)" if task.joins_users else view.rest
    return f"SELECT {view.key}, {calls} FROM events {rest} GROUP BY {view.key}"


def fetch() -> Path:
    return conda.fetch(BUILD / "peers/flink", f"apache-flink-libraries={VERSION}", "openjdk=17")


def _java(folder: Path) -> list[str | Path]:
    """Compiles FlinkJob into the folder, and returns the command that runs it."""
    prefix = fetch()
    jars = next(prefix.glob("lib/python*/site-packages/pyflink/lib")) / "*"
    subprocess.run([prefix / "bin/javac", "-proc:none", "-cp", jars, "-d", folder,
                    Path(__file__).with_name("FlinkJob.java")], check=True)
    return [prefix / "bin/java", *_JAVA_OPTIONS, f"-Djava.io.tmpdir={folder}",
            "-cp", f"{jars}:{folder}", "FlinkJob"]


@contextlib.contextmanager
def start(task: Task) -> Iterator[Trial]:
    """The trials share one process, so that later ones find Flink's code compiled."""
    settings, log = task.folder / "flink.properties", task.folder / "flink.log"
    settings.write_text("".join(
        f"{name}={value}\n"
        for name, value in {**_SETTINGS, **_VIEW_SETTINGS.get(task.view.name, {})}.items()))
    command = [*_java(task.folder), settings, _table(task), _query(task),
               "2" if task.view.tumble else "1", task.users, task.result]
    with (log.open("w") as errors,
          subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           stderr=errors) as java):
        def trial() -> float:
            assert java.stdout is not None
            with contextlib.suppress(BrokenPipeError):
                print(file=java.stdin, flush=True)
            line = java.stdout.readline()
            try:
                return float(line)
            except ValueError:
                raise HarnessError(f"Flink failed:\n{line}{log.read_text()}") from None

        try:
            yield trial
        finally:
            java.kill()

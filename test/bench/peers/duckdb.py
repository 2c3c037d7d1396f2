"""DuckDB: one query over all the files, in memory."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench import events
from bench.peers.trial import Task, Trial, literal
from harness import conda
from harness.project import BUILD, HarnessError

VERSION = "1.5.1"


def fetch() -> Path:
    return conda.fetch(BUILD / "peers/duckdb", f"duckdb-cli={VERSION}")


def _read_csv(files: list[Path], columns: str) -> str:
    types = ", ".join(f"{name}: '{kind}'" for name, kind in map(str.split, columns.split(",")))
    return (f"read_csv([{', '.join(map(literal, files))}], columns = {{{types}}}, "
            "header = false, auto_detect = false)")


def _script(task: Task) -> str:
    view = task.view
    # The offsets are all zero, and a timestamp without a zone takes no calendar arithmetic.
    source = _read_csv(task.events, events.COLUMNS.replace("timestamptz", "timestamp"))
    window = f", time_bucket(INTERVAL '{view.tumble}', ts) AS window_start" if view.tumble else ""
    users = f"CREATE TABLE users AS FROM {_read_csv([task.users], 'id int, country text')};"
    return f"""
SET autoinstall_known_extensions = false;
SET threads = {len(os.sched_getaffinity(0))};
SET preserve_insertion_order = false;
{users if task.joins_users else ""}
.timer on
CREATE TABLE result AS {view.select_from(f"(SELECT *{window} FROM {source})")};
.timer off
COPY result TO {literal(task.result)} (HEADER false);
"""


@contextlib.contextmanager
def start(task: Task) -> Iterator[Trial]:
    command: list[str | Path] = [fetch() / "bin/duckdb", "-bail", "-init", os.devnull]

    def trial() -> float:
        run = subprocess.run(command, input=_script(task), cwd=task.folder, text=True,
                             capture_output=True)
        seconds = re.search(r"Run Time \(s\): real ([\d.]+)", run.stdout)
        if run.returncode != 0 or not seconds:
            raise HarnessError(f"DuckDB failed:\n{run.stdout}{run.stderr}")
        return float(seconds[1])

    yield trial

"""The input: CSV files of made-up clicks, one for each transaction, kept between runs."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path

from harness.cluster import Cluster
from harness.project import BUILD

COLUMNS = "ts timestamptz, user_id int, url text, region_id int, amount int"
TRANSACTIONS = 50
USERS = 1_000_000
REGIONS = 100

# Makes the SELECT of the events numbered from its first argument up to its second.
Source = Callable[[int, int], str]


def _uniform(seed: int, size: int) -> str:
    """From 1 to size, as a function of the event's number alone."""
    return f"(1 + (hashint8extended(i, {seed}) & 2147483647) % {size})::int"


def query(first: int, end: int) -> str:
    """The events numbered from first up to end."""
    return f"""
        SELECT timestamptz '2024-01-01 00:00+00' + i * interval '1 ms' AS ts,
               {_uniform(1, USERS)} AS user_id,
               '/page/' || {_uniform(2, 1000)} AS url,
               {_uniform(3, REGIONS)} AS region_id,
               {_uniform(4, 1000)} AS amount
        FROM generate_series({first}::bigint, {end} - 1) i"""


def binned(table: str, size: str) -> str:
    """A FROM item: the table's rows, each with the window_start of its tumbling window."""
    return f"(SELECT *, date_bin('{size}', ts, 'epoch') AS window_start FROM {table})"


def files(cluster: Cluster, count: int, source: Source) -> list[Path]:
    """The first `count` events."""
    folder = BUILD / "bench" / hashlib.sha256(source(0, count).encode()).hexdigest()[:12]
    paths = [folder / f"{number:02}.csv" for number in range(TRANSACTIONS)]
    complete = folder / "complete"
    if not complete.exists():
        print(f"Generating {count:,} events", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        for number, path in enumerate(paths):
            part = source(count * number // TRANSACTIONS, count * (number + 1) // TRANSACTIONS)
            cluster.run("psql", "-Xq", "--output", path, "-c", f"COPY ({part}) TO STDOUT CSV")
        complete.touch()
    return paths

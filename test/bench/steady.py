"""Whether a view's disk space and its worker's memory level off over many lengths of its window."""

from collections import defaultdict
from collections.abc import Iterator

from bench import events
from bench.footprint import worker_megabytes
from bench.results import Figure
from bench.session import Session, sync
from bench.workloads import Workload

_LENGTHS = 100
_TRANSACTIONS = 10 * _LENGTHS
_LENGTHS_IN_TTL = 5
_CLOCK = "(SELECT max(ts) FROM plain)"
_WORKLOAD = Workload("steady", [], input_divisor=5, on_event_time=True)


def _recent(item: str) -> str:
    # Eighths add up exactly, so the sum can be compared.
    return ("SELECT region_id, count(*) AS events, max(amount), sum(amount::float8 / 8), "
            f"count(DISTINCT user_id) AS users FROM {item} GROUP BY 1")


def _closed(item: str) -> str:
    return f"SELECT window_start, url, count(*) AS events, max(amount) FROM {item} GROUP BY 1, 2"


def growth(session: Session) -> Iterator[Figure]:
    count = session.event_count(_WORKLOAD)
    milliseconds = max(1, count // _LENGTHS)
    size, ttl = f"{milliseconds} ms", f"{_LENGTHS_IN_TTL * milliseconds} ms"
    statements = [
        *_WORKLOAD.continuous(), "ALTER STREAM events SET (lateness = '0')",
        "CREATE CONTINUOUS VIEW recent AS " + _recent(f"sliding(events, '{size}')"),
        "CREATE CONTINUOUS VIEW closed "
        f"WITH (emit = 'final', ttl = '{ttl}', ttl_column = 'window_start') AS "
        + _closed(f"tumble(events, '{size}')")]
    disk = "SELECT state_bytes / 2.0 ^ 20 FROM weir.queries WHERE name = %s::regclass"
    samples: dict[str, list[float]] = defaultdict(list)
    with session.database(_WORKLOAD, statements) as database:
        for number in range(_TRANSACTIONS):
            part = events.query(count * number // _TRANSACTIONS,
                                count * (number + 1) // _TRANSACTIONS)
            database.execute(f"INSERT INTO events {part}")
            sync(database)
            samples["sliding view's disk"].append(float(database.value(disk, ["recent"])))
            samples["final view's disk"].append(float(database.value(disk, ["closed"])))
            samples["worker's memory"].append(worker_megabytes(database))
        session.compare(_WORKLOAD, database, {
            "recent": _recent(f"plain WHERE ts > {_CLOCK} - interval '{size}'"),
            "closed": _closed(f"{events.binned('plain', size)} e WHERE window_start BETWEEN "
                              f"{_CLOCK} - interval '{ttl}' AND {_CLOCK} - interval '{size}'")})
    quarter = _TRANSACTIONS // 4
    for what, values in samples.items():
        second, last = max(values[quarter:2 * quarter]), max(values[-quarter:])
        yield Figure(f"Steady, {what}, {second:.1f} to {last:.1f} MB", last / second, "{:.2f}x",
                     under=1.25)

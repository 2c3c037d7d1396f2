"""Using the fail points of src/stream/fail_points.h."""

import contextlib
from collections.abc import Callable, Iterator

from harness.cluster import wait_until
from harness.database import Database

FAIL_AT = ("CREATE OR REPLACE FUNCTION fail_at(text, text, int) RETURNS void"
           " LANGUAGE c STRICT AS 'pg_weir', 'weir_fail_at'")


@contextlib.contextmanager
def stalled(db: Database, point: str, cause: Callable[[], object]) -> Iterator[None]:
    """Holds up the first process that passes a point, which `cause` must bring about."""
    logged = len(db.cluster.log())
    db.execute(f"{FAIL_AT}; SELECT fail_at('{point}', 'stall', 0)")
    try:
        cause()
        wait_until(lambda: f"fail point {point}: stall" in db.cluster.log()[logged:], point)
        yield
    finally:
        db.execute("SELECT fail_at('none', 'error', 0)")

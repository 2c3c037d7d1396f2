"""Keeps the mixed workload running while a test does something else to its database."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import stream_load
from harness.cluster import Connection, wait_until
from harness.database import Database


@contextlib.contextmanager
def writers(db: Database) -> Iterator[Callable[[], None]]:
    """Two write, at the pace of the queries, and none may fail. Yields a wait for more events."""
    done = threading.Event()
    commits: list[None] = []

    def write(session: Connection) -> None:
        with session:
            while not done.is_set():
                session.execute(stream_load.write(23))
                session.execute("SELECT weir.sync('1 min')")
                commits.append(None)

    with ThreadPoolExecutor() as pool:
        running = [pool.submit(write, db.connect()) for _ in range(2)]

        def wait_for_more() -> None:
            goal = len(commits) + len(running) + 1
            wait_until(lambda: len(commits) >= goal or any(each.done() for each in running),
                       "more events")

        try:
            wait_for_more()
            yield wait_for_more
            wait_for_more()
        finally:
            done.set()
            for each in running:
                each.result()


def check_goes_on(db: Database) -> None:
    """For a copy: its queries catch up unasked, and are exact before and after more events."""
    wait_until(lambda: db.value("SELECT sum(lag_events) FROM weir.queries") == 0,
               "the queries to catch up")
    stream_load.check(db)
    db.execute(stream_load.write(700))
    stream_load.check(db)

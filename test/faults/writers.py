"""Sessions that write the workload's events and read its subscription, whatever happens to them."""

import random
import threading

import psycopg

import stream_load
from harness.cluster import Connection
from harness.database import Database

_WRITERS = 3
_LONGEST_PAUSE = 0.1


class Writers:
    """They run within a `with` block. A lost session, a deadlock and a full disk are expected."""

    def __init__(self, db: Database, seed: int) -> None:
        self._db = db
        self._seeds = random.Random(seed)
        self._done = threading.Event()
        self._threads: list[threading.Thread] = []
        self._errors: list[Exception] = []
        self._orders: list[int] = []
        self.acknowledged: list[int] = []  # the size of each transaction that is known to count

    def __enter__(self) -> None:
        self._done.clear()
        self._threads = [
            threading.Thread(target=self._run, args=[f"writer {i}", self._seeds.random()])
            for i in range(_WRITERS)]
        for thread in self._threads:
            thread.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()
        if self._errors:
            raise self._errors[0]

    def order(self, events: int) -> None:
        """Has one of them write a transaction of this size. Their own are small."""
        self._orders.append(events)

    def _run(self, name: str, seed: float) -> None:
        chance = random.Random(seed)
        while not self._done.wait(0.02):
            try:
                with self._db.cluster.connect(self._db.name) as session:
                    session.execute(f"SET application_name = '{name}'")
                    prepared = "SELECT FROM pg_prepared_xacts WHERE gid = %s"
                    if session.execute(prepared, [name]).rowcount > 0:
                        session.execute(f"COMMIT PREPARED '{name}'")
                    while not self._done.wait(chance.uniform(0, _LONGEST_PAUSE)):
                        self._transact(session, name, chance)
            except Exception as error:
                # A poll passes on the error of a worker that cannot place its events.
                is_full = "File too large" in str(error)
                if not is_full and not isinstance(error, psycopg.OperationalError):
                    self._errors.append(error)
                    return

    def _transact(self, session: Connection, name: str, chance: random.Random) -> None:
        try:
            events = self._orders.pop()
        except IndexError:
            events = chance.choice([1, 1, 2, 3, 12])
        write, other = stream_load.write(events), stream_load.write(2)
        statements, counted = chance.choice([
            *[([write], events)] * 4,
            (["BEGIN", write, "SAVEPOINT p", other, "ROLLBACK TO p", other, "COMMIT"], events + 2),
            (["BEGIN", write, f"PREPARE TRANSACTION '{name}'", f"COMMIT PREPARED '{name}'"],
             events),
            (["BEGIN", other, stream_load.poll(5), "ROLLBACK", write], events),
            ([write, stream_load.poll(100)], events)])
        for statement in statements:
            session.execute(statement)
        self.acknowledged.append(counted)

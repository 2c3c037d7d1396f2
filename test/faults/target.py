"""What a fault acts on: a server with the workload, and a second database that needs a worker."""

import contextlib
import os
import random
import re
import time
from collections.abc import Callable

import psycopg

import stream_load
from fail_points import FAIL_AT
from faults.writers import Writers
from harness.cluster import Cluster, Settings, wait_until
from harness.database import Database

# Room for the workers of both databases, and for an extra one.
SETTINGS: Settings = {"max_worker_processes": 5, "max_logical_replication_workers": 0,
                      "weir.max_workers": 3, "deadlock_timeout": "100ms",
                      "log_min_error_statement": "panic"}

# Each row of `copy` also passes through a queue and a connector, to the stream `drained`.
_CONNECTOR = """
    CREATE TABLE outbox (n bigint);
    CREATE FUNCTION post() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO outbox SELECT n FROM fresh; RETURN NULL; END';
    CREATE TRIGGER post AFTER INSERT ON copy REFERENCING NEW TABLE fresh EXECUTE FUNCTION post();
    CREATE FUNCTION drain(bigint) RETURNS SETOF outbox LANGUAGE sql
      AS 'DELETE FROM outbox RETURNING n';
    CREATE SERVER polled FOREIGN DATA WRAPPER weir OPTIONS (connector 'function');
    CREATE STREAM drained (n bigint) SERVER polled
      WITH (function = drain, cursor = n, poll_interval = '20 ms')"""

_PATIENCE = 600
_BETWEEN_RELOADS = 5
_WARNING = re.compile(r"WARNING:  (.*)")
_EXPECTED_WARNING = re.compile(
    "at fail point|File too large|due to user request|worker was terminated|all slots are taken")


class Target:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster = cluster
        self.chance = random.Random(seed)
        self.db = Database.create(cluster, "faults")
        stream_load.create(self.db)
        self.db.execute(FAIL_AT)
        self.db.execute(_CONNECTOR)
        self.rival = Database.create(cluster, "rival")
        self.rival.execute("""
            CREATE STREAM naps (seconds float8);
            CREATE CONTINUOUS VIEW slept AS SELECT count(pg_sleep(seconds)::text) FROM naps""")
        self.writers = Writers(self.db, seed)
        self._expected_crashes: list[str] = []

    def wait(self, condition: Callable[[], object], what: str) -> None:
        """The server may be down meanwhile."""
        reload_at = time.monotonic() + _BETWEEN_RELOADS

        def holds() -> object:
            nonlocal reload_at
            with contextlib.suppress(psycopg.OperationalError):
                # A background worker that is just starting misses a reload.
                if time.monotonic() > reload_at:
                    reload_at = time.monotonic() + _BETWEEN_RELOADS
                    self.db.execute("SELECT pg_reload_conf()")
                return condition()
            return False
        wait_until(holds, what, _PATIENCE)

    def configure(self, settings: Settings) -> None:
        self.cluster.configure(settings)
        self.db.execute("SELECT pg_reload_conf()")

    def share_work(self, lend: bool, split: bool) -> None:
        """Has an extra worker take part in these ways, although there is little to do."""
        self.configure({"weir.lend_always": "on" if lend else "off",
                        "weir.split_always": "on" if split else "off"})

    def process(self, kind: str) -> int:
        """A worker, a connector, a launcher or a writer that is there just now; busy, if any is."""
        found: list[int] = []

        def look() -> list[int]:
            found.extend(pid for (pid,) in self.db.rows(
                """SELECT pid FROM pg_stat_activity
                   WHERE (backend_type = 'pg_weir ' || %s OR application_name ^@ %s)
                     AND coalesce(datname = current_database(), backend_type ~ 'launcher')
                   ORDER BY state""", [kind, kind]))
            return found
        self.wait(look, f"a {kind}")
        return found[0]

    def signal(self, kind: str, number: int) -> int:
        """Returns the process that got it."""
        while True:
            pid = self.process(kind)
            with contextlib.suppress(ProcessLookupError):
                if pid in self.cluster.processes():
                    os.kill(pid, number)
                    return pid

    def expect_crash(self, pid: int, number: int) -> None:
        self._expected_crashes.append(f"(PID {pid}) was terminated by signal {number:d}")

    def has_crashed(self, pid: int, logged: int) -> bool:
        """For a process that is gone. If it has, this waits for the recovery."""
        # The postmaster logs a child's death before it takes another connection.
        self.reconnect()
        self.wait(lambda: self.db.session, "a connection")
        return f"(PID {pid}) was terminated" in self.cluster.log()[logged:]

    def await_recovery(self, logged: int) -> None:
        """From a crash that came after so much of the log."""
        self.wait(lambda: "ready to accept" in self.cluster.log()[logged:], "recovery")
        self.reconnect()

    def reconnect(self) -> None:
        self.db.disconnect()
        self.rival.disconnect()

    def await_progress(self) -> None:
        read = "SELECT sum(events) FROM totals"
        before = self.db.value(read)
        self.wait(lambda: self.db.value(read) != before, "the queries to read on")

    def check_log(self) -> None:
        crashes = [crash for crash in self.cluster.crashes()
                   if not any(expected in crash for expected in self._expected_crashes)]
        assert crashes == [], crashes
        warnings = {warning for warning in _WARNING.findall(self.cluster.log())
                    if not _EXPECTED_WARNING.search(warning)}
        assert not warnings, warnings

    def check(self) -> int:
        """With the writers stopped. Returns the number of events."""
        for (name,) in self.db.rows("SELECT gid FROM pg_prepared_xacts"):
            self.db.execute(f"COMMIT PREPARED '{name}'")
        self.resume_all()
        # Nobody has to write or call weir.sync() for the work to go on.
        self.wait(lambda: self.db.value(
            "SELECT bool_and(state = 'running' AND lag_events = 0) FROM weir.queries"),
            "every query to catch up")
        self.wait(lambda: not self.db.rows("TABLE outbox LIMIT 1"), "the connector to catch up")
        stream_load.check(self.db)
        stream_load.assert_same(self.db, "TABLE drained", "SELECT n FROM copy")
        self.check_log()
        events: int = self.db.value("SELECT count(*) FROM s")
        assert events >= sum(self.writers.acknowledged), "a commit is lost"
        return events

    def resume_all(self) -> None:
        for (name,) in self.db.rows("SELECT name FROM weir.queries WHERE state = 'paused'"):
            self.db.execute(f"ALTER CONTINUOUS VIEW {name} RESUME")

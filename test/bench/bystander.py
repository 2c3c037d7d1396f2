"""What pg_weir costs statements that have nothing to do with it."""

import contextlib
from collections.abc import Iterator
from statistics import median

from bench import events
from bench.results import Figure
from bench.session import Session, pgbench, require_equal, sync
from bench.workloads import W1
from harness.cluster import Settings, temporary_cluster
from harness.database import Database

_DDL = """
CREATE TABLE t (k int, v text);
CREATE INDEX ON t (k);
ALTER TABLE t ADD n int;
ALTER TABLE t RENAME n TO m;
CREATE VIEW v AS SELECT k, count(*) FROM t GROUP BY k;
DROP VIEW v;
DROP TABLE t;
"""

# Each has pgbench's option, and the script that it reads.
_LOADS = {"Selects": ("--select-only", ""), "DDL loops": ("--file=-", _DDL)}

# Waiting for the disk would hide the time that the hooks take.
_SETTINGS: Settings = {"fsync": "off"}


@contextlib.contextmanager
def _server(session: Session, library: str) -> Iterator[Database]:
    """A new server, so that no earlier measurement sets it apart, with pgbench's tables."""
    settings: Settings = {**session.settings, **_SETTINGS, "shared_preload_libraries": library}
    with temporary_cluster(session.cluster.installation, settings,
                           session.cluster.folder.parent) as cluster:
        database = Database.create(cluster, "trial", extension=False)
        cluster.run("pgbench", "--initialize", database=database.name)
        require_equal("weir.native_syntax",
                      database.rows("SELECT setting FROM pg_settings WHERE name = %s",
                                    ["weir.native_syntax"]), [("on",)] if library else [])
        yield database
        database.disconnect()


def _rate(session: Session, database: Database, option: str, script: str) -> float:
    # The catalogs would otherwise keep the dead rows of the trials before.
    database.execute("VACUUM")
    database.execute("CHECKPOINT")
    count, seconds = pgbench(database, "--protocol=simple", f"--time={session.seconds}", option,
                             script=script)
    return count / seconds


def measure(session: Session) -> Iterator[Figure]:
    with (_server(session, "") as stock, _server(session, "pg_weir") as preloaded,
          _server(session, "pg_weir") as in_use):
        for statement in (*W1.continuous(), f"INSERT INTO events {events.query(0, 20_000)}"):
            in_use.execute(statement)
        sync(in_use)

        databases = [stock, preloaded, in_use]
        for what, load in _LOADS.items():
            rates: dict[Database, list[float]] = {database: [] for database in databases}
            for _ in range(session.repeat):
                for database in databases:
                    rates[database].append(_rate(session, database, *load))
                # Each gets its turn at going first.
                databases.append(databases.pop(0))
            baseline = median(rates[stock])
            yield Figure(f"{what} without pg_weir", baseline, "{:,.0f} a second")
            for how, database in (("with it preloaded", preloaded), ("beside a stream", in_use)):
                yield Figure(f"{what} {how}", median(rates[database]) / baseline, "{:.2f}x",
                             at_least=0.95)

"""Commands on whole databases whose workers are running, and many databases with few workers."""

import os

import psycopg
import pytest

from harness.cluster import wait_until
from harness.database import Database

TENANTS = int(os.environ.get("WEIR_DATABASES", 10))
SMALL = "CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM s"


def running(cluster, name):
    db = Database.create(cluster, name)
    db.execute(f"{SMALL}; INSERT INTO s VALUES (1)")
    db.sync()
    db.disconnect()
    return db


def test_two_databases_swap_names(cluster):
    blue, green = running(cluster, "blue"), running(cluster, "green")
    blue.psql("INSERT INTO s VALUES (10)")
    cluster.run("psql", "--no-psqlrc", "--command", """
        ALTER DATABASE blue RENAME TO spare; ALTER DATABASE green RENAME TO blue;
        ALTER DATABASE spare RENAME TO green""")
    for db, total in ((blue, 101), (green, 111)):
        db.execute("INSERT INTO s VALUES (100)")
        db.sync("20 s")
        assert db.value("TABLE v") == total
        db.drop()


def test_a_command_that_fails_holds_no_worker_back(db):
    db.execute(f"{SMALL}; INSERT INTO s VALUES (1)")
    with db.session.transaction():
        with pytest.raises(psycopg.errors.FeatureNotSupported), db.session.transaction():
            db.execute(f"ALTER DATABASE {db.name} RENAME TO other")
        db.sync("20 s")
    assert db.value("TABLE v") == 1


def test_an_owner_can_drop_with_force(cluster):
    db = running(cluster, "forced")
    with cluster.connect() as session:
        session.execute("CREATE ROLE forcer; ALTER DATABASE forced OWNER TO forcer")
        session.execute("SET ROLE forcer")
        session.execute(f"DROP DATABASE {db.name} WITH (FORCE)")
        session.execute("RESET ROLE; DROP ROLE forcer")


def test_a_closed_copy_catches_up_once_it_is_opened(db):
    db.execute("""CREATE STREAM s (n int);
                  CREATE CONTINUOUS VIEW v WITH (every = '1 s') AS SELECT sum(n) FROM s""")
    db.sync()
    db.execute("INSERT INTO s VALUES (1)")
    db.disconnect()
    copy = Database(db.cluster, f"{db.name}_copy")
    with db.cluster.connect() as session:
        session.execute(f"CREATE DATABASE {copy.name} TEMPLATE {db.name} ALLOW_CONNECTIONS false")
        wait_until(lambda: db.value("TABLE v") == 1, "the original")
        session.execute(f"ALTER DATABASE {copy.name} ALLOW_CONNECTIONS true")
    wait_until(lambda: copy.value("TABLE v") == 1, "the copy")
    copy.drop()


def test_many_databases_share_three_workers(make_cluster):
    cluster = make_cluster({"max_worker_processes": 6, "max_logical_replication_workers": 0})
    model = Database.create(cluster, "model")
    model.execute(f"{SMALL}; CREATE CONTINUOUS VIEW brief AS SELECT n FROM sliding(s, '1 s')")
    model.disconnect()
    tenants = [Database.create(cluster, f"tenant_{i}", False, model.name) for i in range(TENANTS)]
    bystander = Database(cluster, "postgres")
    workers = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_weir worker'"
    seen = set()

    def holds(db, query, expected):
        seen.add(bystander.value(workers))
        return db.rows(query) == expected

    for number, db in enumerate(tenants * 2):
        db.execute("INSERT INTO s VALUES (%s)", [number])
        seen.add(bystander.value(workers))
    for number, db in enumerate(tenants):
        wait_until(lambda: holds(db, "TABLE v", [(2 * number + TENANTS,)]), "its events")
        # Its worker has long made way for others when these rows are due to leave.
        wait_until(lambda: holds(db, "TABLE brief", []), "its alarm")
    assert 0 < max(seen) <= 3

    # After a crash nothing in memory says which of them have events to read.
    cluster.configure({"weir.max_workers": 0})
    bystander.execute("SELECT pg_reload_conf()")
    wait_until(lambda: bystander.value(workers) == 0, "the workers to leave")
    for db in tenants:
        db.execute("INSERT INTO s VALUES (1000)")
        db.disconnect()
    cluster.configure({"weir.max_workers": -1})
    cluster.restart("immediate")
    bystander.disconnect()
    for number, db in enumerate(tenants):
        wait_until(lambda: db.value("TABLE v") == 2 * number + TENANTS + 1000, "its recovery")
        db.disconnect()

    bystander.execute("""CREATE TABLE t WITH (parallel_workers = 2) AS SELECT 1 AS n;
                         SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0""")
    plan = bystander.value("EXPLAIN (ANALYZE, FORMAT JSON) TABLE t")[0]["Plan"]
    assert plan["Workers Launched"] == 2
    bystander.disconnect()

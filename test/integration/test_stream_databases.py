"""Workers come and go with their databases, and share the server's worker slots."""

from collections.abc import Callable

import stream_load
from harness.cluster import Cluster, wait_until
from harness.database import Database

DROP_ALL = f"DROP EXTENSION pg_weir CASCADE; DROP TABLE {stream_load.TABLES}; DROP SEQUENCE numbers"


def start(db: Database) -> None:
    stream_load.create(db)
    db.execute(stream_load.write(100))
    db.sync()


def test_drop_database_needs_no_force(cluster: Cluster) -> None:
    db = Database.create(cluster, "dropped_while_running")
    start(db)
    worker = stream_load.worker(db)
    assert worker is not None
    db.disconnect()
    with cluster.connect() as session:
        session.execute(f"DROP DATABASE {db.name}")
    wait_until(lambda: worker not in cluster.processes(), "the worker to leave")


def test_a_copy_of_a_database_goes_its_own_way(db: Database) -> None:
    start(db)
    db.execute(stream_load.write(5000))
    db.disconnect()
    copy = Database.create(db.cluster, f"{db.name}_copy", extension=False, template=db.name)
    for each, events in ((db, 1), (copy, 2)):
        each.execute(stream_load.write(events))
        stream_load.check(each)
        assert each.value("SELECT count(*) FROM s") == 5100 + events
    copy.drop()


def test_the_extension_can_be_dropped_and_created_again(db: Database) -> None:
    start(db)
    db.execute(stream_load.write(5000))
    db.execute(DROP_ALL)
    assert db.rows("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'weir%'") == []
    db.execute("CREATE EXTENSION pg_weir")
    start(db)
    stream_load.check(db)


def test_the_extension_can_be_replaced_in_one_transaction(db: Database) -> None:
    start(db)
    with db.session.transaction():
        db.execute(DROP_ALL)
        db.execute("CREATE EXTENSION pg_weir")
        stream_load.create(db)
        db.execute(stream_load.write(7))
    stream_load.check(db)


def test_databases_take_turns_at_one_worker_slot(make_cluster: Callable[..., Cluster]) -> None:
    # The launcher takes the other.
    cluster = make_cluster({"max_worker_processes": 2, "max_logical_replication_workers": 0})
    databases = [Database.create(cluster, f"tenant_{i}") for i in range(3)]
    for db in databases:
        stream_load.create(db)
    for db in databases * 3:
        db.execute(stream_load.write(100))
    for db in databases:
        wait_until(lambda: db.value("SELECT sum(count) FROM grouped") == 300, f"{db.name}'s turn")
        stream_load.check(db)
        db.disconnect()

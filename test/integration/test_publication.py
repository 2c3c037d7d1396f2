"""Logical replication carries tables. Streams and continuous views belong to one server."""

import pytest

import stream_load
from harness.cluster import wait_until
from harness.database import Database
from under_load import writers

TABLES = ("copy", "archive", "totals", "delivered")


@pytest.fixture
def publisher(make_cluster):
    db = Database.create(make_cluster({"wal_level": "logical"}), "publisher")
    stream_load.create(db)
    db.execute("CREATE STREAM brief (n int) WITH (retention = '0'); INSERT INTO brief VALUES (1)")
    yield db
    db.disconnect()


def subscribe(db, publisher, what):
    server = publisher.cluster.variables()
    publisher.execute(f"CREATE PUBLICATION feed FOR {what}")
    db.execute(f"CREATE SUBSCRIPTION feed CONNECTION 'host={server['PGHOST']} dbname=publisher"
               f" port={server['PGPORT']} user={server['PGUSER']}' PUBLICATION feed")


def wait_for_tables(db, publisher):
    for query in (f"SELECT t::text FROM {table} t ORDER BY 1" for table in TABLES):
        wait_until(lambda: db.rows(query) == publisher.rows(query), query)


def test_for_all_tables(publisher, make_cluster):
    db = Database.create(make_cluster({"wal_retrieve_retry_interval": "10ms"}), "subscriber", False)
    db.psql(publisher.cluster.run("pg_dump", "--schema-only", database=publisher.name))
    with writers(publisher) as wait_for_more:
        subscribe(db, publisher, "ALL TABLES")
        wait_for_more()
        db.execute("ALTER SUBSCRIPTION feed REFRESH PUBLICATION")
        # A table's first copy may fail, and be tried again, if any other is dropped as it starts.
        wait_until(lambda: db.value("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"),
                   "the first copies")
        publisher.execute("TRUNCATE appended; INSERT INTO brief VALUES (2)")
    publisher.execute("DROP VIEW appended; CREATE CONTINUOUS VIEW appended AS"
                      f" {stream_load.VIEWS['appended'].format(s='s')}")
    publisher.execute(stream_load.write(2100))
    stream_load.check(publisher)
    wait_for_tables(db, publisher)

    # The subscriber's own queries see what reaches its tables, and no event of the publisher's.
    db.sync()
    stream_load.assert_same(db, "TABLE followed", "SELECT k, sum(n) FROM copy GROUP BY k")
    assert db.rows("SELECT (SELECT count(*) FROM s), count(*) FROM grouped") == [(0, 0)]
    assert "ERROR" not in db.cluster.log()


def test_a_subscriber_without_the_extension(publisher, make_cluster):
    db = Database.create(make_cluster({"shared_preload_libraries": "",
                                       "wal_retrieve_retry_interval": "10ms"}), "subscriber", False)
    tables = stream_load.TABLES.split(", ")
    db.psql(publisher.cluster.run("pg_dump", "--section=pre-data", database=publisher.name,
                                  *(f"--table={table}" for table in tables)))
    db.execute("ALTER TABLE totals ADD PRIMARY KEY (k)")
    with writers(publisher):
        subscribe(db, publisher, "TABLES IN SCHEMA public")
    publisher.sync()
    wait_for_tables(db, publisher)

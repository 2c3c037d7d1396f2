"""Subscriptions to tables and continuous views."""

import collections
import random

import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.database import Database

POLL = "SELECT diff, data FROM weir.poll('feed')"
LOGS = ("SELECT count(*) FROM pg_class"
        " WHERE relkind = 'f' AND relnamespace = 'weir_data'::regnamespace")


def create(db):
    db.execute("CREATE TABLE t (k int PRIMARY KEY, v text); INSERT INTO t VALUES (0, 'old')")
    db.execute("SELECT weir.subscribe('feed', 't')")


@pytest.mark.parametrize("relation", ["t", "v"])
def test_the_diffs_add_up_to_the_relation(db, relation):
    db.execute("CREATE TABLE t (k int, n int); CREATE STREAM s (k int, n int)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT k, sum(n) FROM s GROUP BY k HAVING sum(n) > 0")
    db.execute("SELECT weir.subscribe('feed', %s)", [relation])
    rng = random.Random(1)
    copy = collections.Counter()
    for step in range(40):
        k, n = rng.randrange(5), rng.randint(-5, 6)
        db.execute(f"INSERT INTO s VALUES ({k}, {n}); INSERT INTO t VALUES ({k}, {n})")
        db.execute(rng.choice([f"UPDATE t SET n = n + 1 WHERE k = {k}",
                               f"DELETE FROM t WHERE n = {n + 1}"]))
        if step == 25:
            db.execute("TRUNCATE t, v")
        db.sync()
        while rows := db.rows("SELECT diff, data::text FROM weir.poll('feed', 3)"):
            for diff, data in rows:
                copy[data] += diff
                assert copy[data] >= 0
        expected = db.rows(f"SELECT to_jsonb(x)::text FROM {relation} x")
        assert +copy == collections.Counter(data for (data,) in expected)


def test_a_table_goes_on_while_a_poll_is_open(db):
    create(db)
    db.execute("UPDATE t SET v = 'new'")
    client = db.connect(autocommit=False)
    update = [(-1, {"k": 0, "v": "old"}), (1, {"k": 0, "v": "new"})]
    assert client.execute(POLL).fetchall() == update
    db.execute("SET lock_timeout = '20 s'; TRUNCATE t")
    db.sync()
    client.rollback()
    assert db.rows(POLL) == [*update, (-1, {"k": 0, "v": "new"})]


def test_columns_follow_the_table(db):
    create(db)
    db.execute("INSERT INTO t VALUES (1, 'a')")
    db.execute("ALTER TABLE t DROP v, ADD weir_diff int; ALTER TABLE t RENAME k TO j;"
               "ALTER TABLE t RENAME TO u")
    db.execute("INSERT INTO u VALUES (2, 7)")
    assert db.rows(POLL) == [(1, {"j": 1, "weir_diff": None}), (1, {"j": 2, "weir_diff": 7})]
    db.execute("DROP TABLE u")
    assert db.rows("TABLE weir.subscriptions") == []


def test_the_log_lasts_as_long_as_any_follower(db):
    create(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT sum(weir_diff) FROM changes(t)")
    db.execute("SELECT weir.subscribe('other', 't')")
    db.execute("DROP CONTINUOUS VIEW v; SELECT weir.unsubscribe('other')")
    db.execute("INSERT INTO t VALUES (1, 'a')")
    assert db.rows(POLL) == [(1, {"k": 1, "v": "a"})]
    db.execute("SELECT weir.unsubscribe('feed')")
    assert db.value(LOGS) == 0


def test_what_cannot_be_followed(db):
    db.execute("CREATE VIEW plain AS SELECT 1 AS n; CREATE TEMP TABLE temporary (n int)")
    for relation in ["plain", "temporary"]:
        with pytest.raises((errors.FeatureNotSupported, errors.WrongObjectType), match="HINT"):
            db.execute("SELECT weir.subscribe('feed', %s)", [relation])


def test_row_security_is_not_bypassed(db):
    role = f"{db.name}_reader"
    db.execute(f"CREATE ROLE {role} LOGIN; CREATE TABLE t (n int); GRANT SELECT ON t TO {role}")
    reader = db.connect(role)
    reader.execute("SELECT weir.subscribe('feed', 't')")
    db.execute("INSERT INTO t VALUES (1); ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    for query in [POLL, "SELECT weir.subscribe('other', 't')"]:
        with pytest.raises(errors.InsufficientPrivilege, match="row-level security"):
            reader.execute(query)
    db.execute("ALTER TABLE t DISABLE ROW LEVEL SECURITY")
    assert reader.execute(POLL).fetchall() == [(1, {"n": 1})]
    reader.execute("SELECT weir.unsubscribe('feed')")
    assert db.value(LOGS) == 0


def test_a_dump_keeps_unread_changes(db):
    create(db)
    db.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    db.execute("SELECT weir.poll('feed', 1)")
    restored = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    restored.psql(db.cluster.run("pg_dump", database=db.name))
    restored.execute("DELETE FROM t WHERE k = 0")
    assert restored.rows(POLL) == [(1, {"k": 2, "v": "b"}), (-1, {"k": 0, "v": "old"})]
    restored.drop()


def test_a_schema_only_dump_leaves_a_log_for_the_next_subscriber(db):
    create(db)
    restored = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    restored.psql(db.cluster.run("pg_dump", "--schema-only", database=db.name))
    restored.execute("INSERT INTO t VALUES (1, 'a')")
    restored.execute("SELECT weir.subscribe('feed', 't')")
    restored.execute("INSERT INTO t VALUES (2, 'b')")
    assert restored.rows(POLL) == [(1, {"k": 2, "v": "b"})]
    restored.execute("SELECT weir.unsubscribe('feed')")
    assert restored.value(LOGS) == 0
    restored.drop()


def test_a_subscriber_that_never_returns_is_lost(own_db):
    db = own_db
    create(db)
    db.execute("INSERT INTO t SELECT k, md5(k::text) FROM generate_series(1, 2000) k")
    db.sync()
    assert db.rows("SELECT relation::text, state, lag_events FROM weir.subscriptions") == [
        ("t", "active", 2000)]
    assert "WARNING" not in db.cluster.log()
    db.execute("ALTER SYSTEM SET weir.max_client_lag = '10kB'")
    db.execute("SELECT pg_reload_conf()")
    wait_until(lambda: db.value("SELECT state FROM weir.subscriptions") == "lost", "the loss")
    assert 'subscription "feed" is lost' in db.cluster.log()
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        db.execute(POLL)

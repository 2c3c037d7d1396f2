"""What a view does between sessions, and what the hooks do where there is no extension."""

import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.database import Database


def test_every_holds_events_back_until_its_time(db):
    db.execute("""
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW slow WITH (every = '1 hour') AS SELECT count(*) FROM s;
        CREATE CONTINUOUS VIEW quick WITH (every = '50 ms') AS SELECT count(*) FROM s""")
    db.sync()
    db.execute("INSERT INTO s VALUES (1)")
    wait_until(lambda: db.value("TABLE quick") == 1, "the quick view")
    assert db.value("TABLE slow") == 0
    db.execute("ALTER CONTINUOUS VIEW slow RESET (every)")
    wait_until(lambda: db.value("TABLE slow") == 1, "the slow view")


def test_notify_comes_after_each_change_and_only_then(db):
    db.execute("""
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v WITH (notify = 'It''s new') AS
          SELECT count(*) FROM s WHERE n > 0""")
    db.sync()
    heard = []
    db.session.add_notify_handler(lambda notice: heard.append((notice.channel, notice.payload)))
    db.execute("""LISTEN "It's new"; LISTEN done""")
    for command in ["INSERT INTO s VALUES (1)", "INSERT INTO s VALUES (0)", "TRUNCATE v",
                    "ALTER CONTINUOUS VIEW v RESET (notify)", "INSERT INTO s VALUES (1)"]:
        db.execute(command)
        db.sync()
    db.execute("NOTIFY done")
    wait_until(lambda: db.value("SELECT true") and ("done", "") in heard, "the last notification")
    assert heard == [("It's new", "public.v")] * 2 + [("done", "")]


def test_pause_does_not_wait_for_readers(db):
    db.execute("CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    db.connect(autocommit=False).execute("TABLE v")
    db.execute("SET lock_timeout = '10 s'; ALTER CONTINUOUS VIEW v PAUSE")
    assert db.value("SELECT state FROM weir.queries") == "paused"


def test_altering_a_table_does_not_wait_for_what_unrelated_views_read(db):
    db.execute("""
        CREATE STREAM s (n int);
        CREATE TABLE joined (n int);
        CREATE TABLE unrelated ();
        CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s JOIN joined USING (n)""")
    db.connect(autocommit=False).execute("LOCK joined")
    db.execute("SET lock_timeout = '10 s'; ALTER TABLE unrelated ADD x int")


def test_a_database_without_the_extension_behaves_as_before(db):
    db.execute("DROP EXTENSION pg_weir")
    db.execute("""
        CREATE SCHEMA weir_data;
        CREATE TYPE e AS ENUM ('a');
        CREATE TABLE weir_data.t (x e);
        CREATE INDEX i ON weir_data.t (x);
        CREATE OR REPLACE VIEW v AS TABLE weir_data.t;
        ALTER TYPE e RENAME VALUE 'a' TO 'b';
        ALTER TABLE weir_data.t ADD y int;
        ALTER VIEW v RENAME x TO z;
        INSERT INTO v VALUES ('b');
        TRUNCATE weir_data.t""")
    for error, statement in [
            (errors.UndefinedObject, "DROP INDEX i"),
            (errors.UndefinedTable, "DROP TABLE weir_data.nope"),
            (errors.InvalidParameterValue, "ALTER VIEW v SET (weir.paused)")]:
        with pytest.raises(error):
            db.execute(statement)
    for statement in ["CREATE STREAM s (n int)", "CREATE CONTINUOUS VIEW w AS TABLE v"]:
        with pytest.raises(errors.UndefinedObject) as caught:
            db.execute(statement)
        assert "CREATE EXTENSION pg_weir" in (caught.value.diag.message_hint or "")


def test_without_preloading_the_error_names_the_line_and_the_file(make_cluster):
    db = Database.create(make_cluster({"shared_preload_libraries": ""}), "test", extension=False)
    for _ in range(2):
        with pytest.raises(errors.ObjectNotInPrerequisiteState) as caught:
            db.execute("CREATE EXTENSION pg_weir")
        hint = caught.value.diag.message_hint or ""
        assert "shared_preload_libraries = 'pg_weir'" in hint
        assert db.value("SHOW config_file") in hint
    db.disconnect()

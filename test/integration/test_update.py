"""ALTER EXTENSION UPDATE, from each released version and from a made-up one; see updates/."""

import os
import re
import shutil
import subprocess

import psycopg
import pytest

import stream_load
from harness.cluster import wait_until
from harness.database import Database
from harness.installation import Installation
from harness.project import BUILD, ROOT, make_command
from under_load import check_goes_on

PRESENT = re.findall(r"default_version = '(.*)'", (ROOT / "pg_weir.control").read_text())[0]
RELEASED = [script.stem.split("--")[1] for script in sorted(ROOT.glob("updates/pg_weir--*.sql"))
            if script.stem.count("--") == 1]

# A version that lacks a grant and an index, with its update; and one that is yet to come.
MADE_UP = {
    "earlier": "{present} DROP INDEX weir_data._positions_stream;"
               " REVOKE SELECT ON weir.workers FROM PUBLIC;",
    f"earlier--{PRESENT}": "CREATE INDEX _positions_stream"
                           " ON weir_data._positions (stream, dormant, query);"
                           " GRANT SELECT ON weir.workers TO PUBLIC;",
    f"{PRESENT}--later": "CREATE TABLE weir_data._later ();",
}


@pytest.fixture(scope="module", autouse=True)
def made_up_versions(installation, tmp_path_factory):
    updates, staging = tmp_path_factory.mktemp("updates"), tmp_path_factory.mktemp("staging")
    present = (BUILD / f"pg_weir--{PRESENT}.sql").read_text()
    for version, script in MADE_UP.items():
        (updates / f"pg_weir--{version}.sql").write_text(script.replace("{present}", present))
    folder = os.path.relpath(updates, ROOT)
    subprocess.run(make_command("install", f"UPDATES={folder}", f"DESTDIR={staging}"), check=True)
    staged, installed = (each.folder("sharedir") / "extension"
                         for each in (Installation(staging), installation))
    for script in updates.iterdir():
        shutil.copy(staged / script.name, installed)
    yield
    for script in updates.iterdir():
        (installed / script.name).unlink()


@pytest.fixture(params=["earlier", *RELEASED])
def version(request):
    return request.param


@pytest.fixture
def old(db, version):
    database = Database.create(db.cluster, f"{db.name}_old", extension=False)
    database.execute(f"CREATE EXTENSION pg_weir VERSION '{version}'")
    yield database
    database.drop()


def objects(db):
    """Only this kind of dump spells out what is in an extension. Its OIDs and XIDs are left out."""
    script = db.cluster.run("pg_dump", "--schema-only", "--binary-upgrade", database=db.name)
    return [*(line for line in script.splitlines()
              if not re.search(r"binary_upgrade_|relfrozenxid|^WHERE oid = |^\\", line)),
            *db.rows("SELECT unnest(extconfig)::regclass::text, unnest(extcondition)"
                     " FROM pg_extension WHERE extname = 'pg_weir' ORDER BY 1")]


def dump_of(version, db):
    if version in RELEASED:
        return (ROOT / f"test/released/{version}.sql").read_text()
    stream_load.create(db)
    db.execute(stream_load.write(2100))
    db.sync()
    db.execute("ALTER CONTINUOUS VIEW grouped SET (every = '1 hour')")
    db.execute(stream_load.write(100))
    # So the dump has events that are unread, and due at once.
    return db.cluster.run("pg_dump", database=db.name).replace("1 hour", "1 ms")


def test_an_updated_extension_has_the_objects_of_a_new_one(db, old):
    fresh = objects(db)
    assert objects(old) != fresh
    old.execute("ALTER EXTENSION pg_weir UPDATE")
    assert objects(old) == fresh


def test_queries_wait_for_the_update_and_then_go_on(db, old, version):
    logged = len(db.cluster.log())
    old.psql(dump_of(version, db))
    warning = f"WARNING:  this database has version {version}"
    wait_until(lambda: warning in db.cluster.log()[logged:], "the worker's warning")
    wait_until(lambda: stream_load.worker(old) is None, "the worker to leave")
    assert 0 < old.value("SELECT sum(count) FROM grouped") <= old.value("SELECT count(*) FROM copy")
    old.cluster.run("pg_dump", database=old.name)

    old.execute("BEGIN; ALTER EXTENSION pg_weir UPDATE; TABLE weir.queries; ROLLBACK")
    for statement in ("INSERT INTO relayed VALUES (1, 1)", "DELETE FROM copy", "TABLE s",
                      "SELECT weir.sync()", "TABLE weir.queries", stream_load.poll(1),
                      "DROP STREAM relayed CASCADE", "DROP VIEW appended", "TRUNCATE grouped",
                      "CREATE CONTINUOUS VIEW other AS SELECT count(*) FROM s"):
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="pg_weir UPDATE"):
            old.execute(statement)
    old.execute("BEGIN; DROP EXTENSION pg_weir CASCADE; ROLLBACK")

    old.execute("ALTER EXTENSION pg_weir UPDATE")
    check_goes_on(old)


def test_an_update_past_the_loaded_library_is_refused(db):
    db.execute("CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM s")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="restart the server"):
        db.execute("ALTER EXTENSION pg_weir UPDATE TO later")
    db.execute("ALTER EXTENSION pg_weir UPDATE; INSERT INTO s VALUES (7)")
    db.sync()
    assert db.value("TABLE v") == 7

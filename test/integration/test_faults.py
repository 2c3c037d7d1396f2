"""Whatever dies in mid-load, no event is lost and none is counted twice; see also `make faults`."""

import itertools

import pytest
from psycopg import errors

from fail_points import FAIL_AT
from faults.campaign import deal, shuffled
from faults.kinds import FAULTS
from faults.target import SETTINGS, Target
from harness import account
from harness.cluster import temporary_cluster, wait_until


def test_a_short_campaign(installation):
    # The target itself tells its own crashes from others.
    with temporary_cluster(installation, SETTINGS) as cluster:
        try:
            target = Target(cluster, seed=1)
            deal(target, list(itertools.islice(shuffled(target, list(FAULTS)), len(FAULTS))), True)
            assert target.check() > 4500
        finally:
            print(cluster.log()[-20_000:])


def test_a_fail_point_strikes_once_and_only_for_a_superuser(db):
    db.execute(FAIL_AT + "; CREATE STREAM s (n int)")
    db.execute("SELECT fail_at('writer_stored', 'error', 1)")
    db.execute("INSERT INTO s VALUES (1)")
    with pytest.raises(errors.DiskFull, match="writer_stored"):
        db.execute("INSERT INTO s VALUES (2)")
    db.execute("INSERT INTO s VALUES (3)")
    assert db.rows("TABLE s") == [(1,), (3,)]
    with pytest.raises(errors.InvalidParameterValue, match="no fail point"):
        db.execute("SELECT fail_at('nowhere', 'error', 0)")
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute("SET LOCAL ROLE pg_monitor; SELECT fail_at('writer_stored', 'error', 0)")


def test_a_file_that_cannot_grow_is_no_events_fault(own_db):
    """The server reports that, like an exceeded quota, as an internal error."""
    db = own_db
    db.execute("CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT 1 / n FROM s;"
               "CREATE CONTINUOUS VIEW w AS SELECT 1 / (n - n) FROM s")
    db.sync()
    db.execute("ALTER CONTINUOUS VIEW v PAUSE; INSERT INTO s VALUES (1)")
    db.sync()  # The table of dead letters now has room for more.
    worker = db.value("SELECT pid FROM weir.workers WHERE database = current_database()")
    assert account.run("prlimit", f"--pid={worker}", "--fsize=0:").returncode == 0
    db.execute("ALTER CONTINUOUS VIEW v RESUME")
    with pytest.raises(errors.InternalError_, match="v has failed: could not extend file"):
        db.sync()
    assert account.run("prlimit", f"--pid={worker}", "--fsize=unlimited:").returncode == 0
    wait_until(lambda: db.rows("TABLE v") == [(1,)], "the view to go on")
    assert db.rows("SELECT query::text FROM weir.dead_letters") == [("w",)]

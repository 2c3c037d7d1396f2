"""The numbers that order transactions are the extension's own business."""


def test_writing_events_leaves_lastval_alone(db):
    db.execute("CREATE STREAM s (n int); CREATE SEQUENCE own START 70000")
    db.execute("SELECT nextval('own')")
    db.execute("INSERT INTO s SELECT generate_series(1, 10000)")
    assert db.value("SELECT lastval()") == 70000


def test_a_writer_may_turn_read_only_before_it_commits(db):
    db.execute("CREATE STREAM s (n int)")
    db.execute("BEGIN; INSERT INTO s VALUES (1); SET TRANSACTION READ ONLY; COMMIT")
    assert db.rows("TABLE s") == [(1,)]


def test_sync_waits_for_more_commits_than_one_tick_places(own_db):
    db = own_db
    db.execute("CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    db.sync()
    # As if a million transactions had drawn a number and then failed.
    db.execute("SELECT setval('weir_data._commit_numbers', 1000000)")
    db.execute("INSERT INTO s VALUES (1)")
    db.sync()
    assert db.value("TABLE v") == 1

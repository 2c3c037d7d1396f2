"""pg_dump carries definitions, retained events, results and read positions."""

from collections.abc import Iterator
from pathlib import Path

import pytest

import stream_load
from harness.database import Database


@pytest.fixture
def source(db: Database) -> Database:
    """With unread events, a paused view, and columns that were dropped and added."""
    stream_load.create(db)
    db.execute("CREATE TYPE mood AS ENUM ('sad', 'fine')")
    db.execute(stream_load.write(5000))
    db.execute("ALTER STREAM s DROP spare, ADD m mood DEFAULT 'sad'")
    db.execute("ALTER STREAM s ALTER m SET DEFAULT 'fine'")
    db.sync()
    db.execute("ALTER CONTINUOUS VIEW grouped PAUSE")
    db.execute(stream_load.write(4200))
    db.execute(stream_load.write(1))
    return db


@pytest.fixture
def target(db: Database) -> Iterator[Database]:
    database = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    yield database
    database.drop()


def check_restored(db: Database) -> None:
    db.sync()
    assert db.rows("SELECT name::text, events_in, lag_events FROM weir.queries"
                   " WHERE state = 'paused'") == [("grouped", 5000, 4201)]
    assert db.value("SELECT sum(count) FROM grouped") == 5000
    assert db.rows("SELECT m::text, count(*) FROM s GROUP BY m ORDER BY s.m") == [
        ("sad", 5000), ("fine", 4201)]
    db.execute("ALTER CONTINUOUS VIEW grouped RESUME")
    db.execute(stream_load.write(100))
    stream_load.check(db)
    assert db.value("SELECT array_agg(n) FROM s") == list(range(1, 9302))

    db.execute(f"DROP STREAM {stream_load.STREAMS} CASCADE; DROP TABLE copy CASCADE")
    assert db.rows("SELECT relname FROM pg_class WHERE relnamespace = 'weir_data'::regnamespace"
                   " AND relname !~ '^_'") == []


def dump(db: Database, *options: str | Path) -> str:
    return db.cluster.run("pg_dump", *options, database=db.name)


@pytest.mark.parametrize("options", [[], ["--inserts", "--rows-per-insert=1000"]])
def test_plain(source: Database, target: Database, options: list[str]) -> None:
    target.psql(dump(source, *options))
    check_restored(target)


@pytest.mark.parametrize("option", ["--jobs=3", "--single-transaction"])
def test_archive(source: Database, target: Database, tmp_path: Path, option: str) -> None:
    dump(source, "--format=custom", "--file", tmp_path / "dump")
    source.cluster.run("pg_restore", option, "--exit-on-error", "--dbname", target.name,
                       tmp_path / "dump")
    check_restored(target)


def test_clean_replaces_a_running_database(source: Database) -> None:
    script = dump(source, "--clean")
    source.execute(stream_load.write(77))
    source.psql(script)
    check_restored(source)


def test_a_restored_database_can_be_dumped_again(source: Database, target: Database) -> None:
    target.psql(dump(source))
    target.psql(dump(target, "--clean", "--if-exists"))
    check_restored(target)


def test_schema_only_gives_working_empty_objects(source: Database, target: Database) -> None:
    target.psql(dump(source, "--schema-only"))
    assert target.rows("SELECT (SELECT count(*) FROM s), count(*) FROM grouped") == [(0, 0)]
    target.execute(stream_load.write(100))
    stream_load.check(target)


def test_a_stream_that_is_a_partition(db: Database, target: Database) -> None:
    db.execute("CREATE TABLE parent (k int, label text NOT NULL) PARTITION BY LIST (k)")
    db.execute("CREATE STREAM part (label text NOT NULL, k int CHECK (k > 0))")
    db.execute("ALTER TABLE parent ATTACH PARTITION part FOR VALUES IN (1, 2)")
    db.execute("INSERT INTO parent VALUES (1, 'before'); ALTER TABLE parent ADD n int DEFAULT 7")
    target.psql(dump(db))
    target.execute("INSERT INTO parent VALUES (2, 'after', 8)")
    assert target.rows("TABLE parent") == [(1, "before", 7), (2, "after", 8)]

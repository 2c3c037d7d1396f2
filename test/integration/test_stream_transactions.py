"""Savepoints against a model, binary COPY, and two-phase commit."""

import random

import psycopg
import pytest

import stream_load
from harness.database import Database


@pytest.mark.parametrize("seed", range(4))
def test_savepoints_match_a_model(db: Database, seed: int) -> None:
    chance = random.Random(seed)
    streams = ("a", "b")
    for name in streams:
        db.execute(f"CREATE STREAM {name} (n int, pad text)")
        db.execute(f"CREATE CONTINUOUS VIEW {name}_total AS SELECT count(*), sum(n) FROM {name}")
    model: list[tuple[str, int]] = []

    def expected(stream: str) -> list[int]:
        return [n for name, n in model if name == stream]

    def check(stream: str) -> None:
        assert db.value(f"SELECT ARRAY(SELECT n FROM {stream})") == expected(stream)

    next_number = 0
    for _ in range(6):
        db.execute("BEGIN")
        marks = [len(model)]  # where the transaction and each open savepoint began
        for _ in range(40):
            action = chance.choice(["write"] * 5 + ["save"] * 3
                                   + ["release", "undo", "fail", "read", "reshape"])
            stream = chance.choice(streams)
            level = chance.randrange(len(marks))
            if action == "write":
                # The wide rows fill a batch by its bytes.
                count, width = chance.choice([(1, 0), (7, 1), (1500, 0), (4095, 0), (4096, 0),
                                              (4097, 1), (3, 500_000)])
                db.execute(f"INSERT INTO {stream} SELECT n, repeat('x', {width})"
                           f" FROM generate_series({next_number}, {next_number + count - 1}) n")
                model += [(stream, next_number + i) for i in range(count)]
                next_number += count
            elif action == "save":
                db.execute(f"SAVEPOINT p{len(marks)}")
                marks.append(len(model))
            elif action == "release" and level > 0:
                db.execute(f"RELEASE p{level}")
                del marks[level:]
            elif action == "undo" and level > 0:
                db.execute(f"ROLLBACK TO p{level}")
                del model[marks[level]:], marks[level + 1:]
            elif action == "fail":
                db.execute(f"""DO 'BEGIN
                    INSERT INTO {stream} SELECT 1 / n FROM generate_series(-5000, 0) n;
                    EXCEPTION WHEN division_by_zero THEN END'""")
            elif action == "reshape":
                db.execute(f"ALTER STREAM {stream} DROP IF EXISTS extra, ADD extra uuid")
            elif action == "read":
                check(stream)
        if chance.random() < 0.2:
            db.execute("ROLLBACK")
            del model[marks[0]:]
        else:
            db.execute("COMMIT")

    db.sync()
    for name in streams:
        check(name)
        numbers = expected(name)
        assert db.rows(f"TABLE {name}_total") == [(len(numbers), sum(numbers) if numbers else None)]


def test_binary_copy(db: Database) -> None:
    db.execute("CREATE STREAM s (n int, label text, parts float8[])")
    rows = [(n, None if n % 3 else f"é{n}", [n / 7]) for n in range(5000)]
    with db.session.cursor().copy("COPY s FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "text", "float8[]"])
        for row in rows:
            copy.write_row(row)
    assert db.rows("TABLE s") == rows


def test_prepared_transactions_outlive_a_crash(own_db: Database) -> None:
    db = own_db
    stream_load.create(db)
    for name, events in (("small", 3), ("spilled", 9000), ("undone", 5000)):
        db.execute(f"BEGIN; {stream_load.write(events)}; PREPARE TRANSACTION '{name}'")
        db.execute(stream_load.write(2))
    stream_load.check(db)

    db.cluster.restart("immediate")
    db.disconnect()
    for ending in ("COMMIT PREPARED 'spilled'", "ROLLBACK PREPARED 'undone'",
                   "COMMIT PREPARED 'small'"):
        db.execute(stream_load.write(1))
        stream_load.check(db)
        db.execute(ending)
    stream_load.check(db)
    assert db.value("SELECT count(*) FROM s") == 9012


def test_a_session_writes_to_the_stream_as_it_now_is(db: Database) -> None:
    db.execute("CREATE STREAM s (a int, b text, at timestamp)")
    writer = db.connect()
    writer.execute("INSERT INTO s VALUES (0, 'gone')")
    db.execute("TRUNCATE s")
    db.execute("ALTER STREAM s SET (event_time = at)")
    with pytest.raises(psycopg.errors.NotNullViolation):
        writer.execute("INSERT INTO s VALUES (1)")
    db.execute("ALTER STREAM s DROP b, ADD c int")
    writer.execute("INSERT INTO s VALUES (1, 'epoch', 10)")
    with writer.transaction():
        with writer.transaction(force_rollback=True):
            writer.execute("ALTER STREAM s DROP c, ADD d text")
            writer.execute("INSERT INTO s VALUES (2, 'epoch', 'x')")
        writer.execute("INSERT INTO s VALUES (3, 'epoch', 30)")
    assert db.rows("SELECT a, c FROM s") == [(1, 10), (3, 30)]

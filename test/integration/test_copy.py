"""COPY into a stream gives the rows, or the error, of the same COPY into a table."""

import re
from pathlib import Path
from random import Random

import psycopg
import pytest

from differential.copy_files import DEFINITIONS, Case, random_case
from harness.cluster import Connection, wait_until
from harness.database import Database
from harness.seeds import seeds

CASES_FOR_A_SEED = 60
SEND = """
    CREATE FUNCTION sent(type regtype, spelling text, OUT bytes bytea) LANGUAGE plpgsql AS $$ BEGIN
      EXECUTE format('SELECT %s(%L::%s)', (SELECT typsend FROM pg_type WHERE oid = type), spelling,
                     type) INTO bytes;
    EXCEPTION WHEN OTHERS THEN END $$"""


def copy(session: Connection, statement: str, data: bytes, piece: int = 8192) -> int:
    cursor = session.cursor()
    with cursor.copy(statement) as stream:
        for start in range(0, len(data), piece):
            stream.write(data[start:start + piece])
    return cursor.rowcount


def rows_read_by_us(session: Connection) -> list[int]:
    """Grows with each COPY that is taken over."""
    counts: list[int] = []
    session.execute("SET client_min_messages = debug1")
    session.add_notice_handler(lambda notice: counts.extend(
        map(int, re.findall(r"pg_weir read (\d+) rows", notice.message_primary or ""))))
    return counts


def outcome(session: Connection, kind: str, case: Case, piece: int) -> tuple[object, ...]:
    with session.transaction(force_rollback=True):
        session.execute(f"{case.settings}; CREATE SEQUENCE numbers")
        session.execute(f"CREATE {kind} t ({case.columns})")
        if "gone" in case.columns:
            session.execute(f"ALTER {kind} t DROP gone")
        try:
            count = copy(session, f"COPY t ({case.copied}) FROM STDIN ({case.options})", case.data,
                         piece)
        except psycopg.Error as error:
            said = error.diag
            return said.sqlstate, said.message_primary, said.message_detail, said.context
        order = " ORDER BY ctid" if kind == "TABLE" else ""
        return count, session.execute("SELECT t::text FROM t" + order).fetchall()


@pytest.mark.parametrize("seed", seeds("0-3"))
def test_random_input(db: Database, seed: int) -> None:
    def send(type_: str, spellings: list[str | None]) -> list[bytes | None]:
        return [each for (each,) in db.rows(
            "SELECT sent(%s::regtype, each) FROM unnest(%s::text[]) each", [type_, spellings])]

    db.execute(f"{DEFINITIONS}; {SEND}")
    ours = rows_read_by_us(db.session)
    random, loaded, errors = Random(seed), 0, 0
    for number in range(CASES_FOR_A_SEED):
        case = random_case(random, send)
        piece = random.choice((97, 8192, 8192, 200_000))
        expected = outcome(db.session, "TABLE", case, piece)
        assert outcome(db.session, "STREAM", case, piece) == expected, (
            number, case.columns, case.options, case.settings)
        loaded += expected[0] if isinstance(expected[0], int) else 0
        errors += isinstance(expected[0], str)
    assert errors > 5 and sum(ours) > loaded / 4 > 0


@pytest.mark.parametrize("form", ["text", "csv", "binary"])
def test_what_the_server_writes_is_read_by_us(db: Database, form: str) -> None:
    columns = "n int, at timestamptz, price numeric(9, 2), ratio float8, note text, doc jsonb"
    db.execute(f"""CREATE STREAM s ({columns}); CREATE TABLE t ({columns});
        INSERT INTO t SELECT n, now() + n * interval '7 ms', n / 7.0, nullif(n % 9, 0) / 7.0,
          E'a "b",\\t\\\\\\n' || n, jsonb_build_object('n', n) FROM generate_series(1, 9000) n;
        CREATE CONTINUOUS VIEW v AS SELECT count(*), sum(price), max(at) FROM s""")
    with db.session.cursor().copy(f"COPY t TO STDOUT (FORMAT {form})") as source:
        data = b"".join(source)
    ours = rows_read_by_us(db.session)
    assert copy(db.session, f"COPY s FROM STDIN (FORMAT {form})", data) == 9000
    assert 8500 < ours[0] < 9000
    assert db.rows("TABLE s") == db.rows("TABLE t ORDER BY n")
    db.sync()
    assert db.rows("TABLE v") == db.rows("SELECT count(*), sum(price), max(at) FROM t")


@pytest.mark.parametrize("source", ["'{}'", "PROGRAM 'cat {}'"])
def test_a_file_ends_at_its_marker(db: Database, source: str) -> None:
    path = Path(db.value("SHOW data_directory")) / f"{db.name}.txt"
    path.write_bytes(b"1\n" * 50_000 + b"\\.\n" + b"2\n\xff\n" * 20)
    db.execute("CREATE STREAM s (n int)")
    assert db.session.execute(f"COPY s FROM {source.format(path)}").rowcount == 50_000
    assert db.rows("SELECT n, count(*) FROM s GROUP BY n") == [(1, 50_000)]


@pytest.mark.parametrize("setup, rest, expected", [
    ("", "WHERE n % 2 = 0", [(2, None), (4, None)]),
    ("CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS"
     " 'BEGIN new.m := new.n * 2; RETURN new; END';"
     " CREATE TRIGGER f BEFORE INSERT ON s FOR EACH ROW EXECUTE FUNCTION f()", "",
     [(1, 2), (2, 4), (3, 6), (4, 8)]),
    ("CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT count(*) FROM s';"
     " ALTER STREAM s ALTER m SET DEFAULT f()", "", [(1, 0), (2, 1), (3, 2), (4, 3)]),
])
def test_what_only_the_server_can_do(db: Database, setup: str, rest: str, expected: object) -> None:
    db.execute(f"CREATE STREAM s (n int, m int); {setup}")
    ours = rows_read_by_us(db.session)
    copy(db.session, f"COPY s (n) FROM STDIN {rest}", b"1\n2\n3\n4\n")
    assert ours == [] and db.rows("TABLE s") == expected


def test_a_partition_and_an_event_time_are_checked(db: Database) -> None:
    db.execute("""CREATE TABLE parent (n int, at timestamp) PARTITION BY RANGE (n);
        CREATE STREAM s (n int, at timestamp) WITH (event_time = at);
        ALTER TABLE parent ATTACH PARTITION s FOR VALUES FROM (0) TO (10)""")
    good = b"1,2024-01-01\n" * 3
    for line, error in (("10,2024-01-01", psycopg.errors.CheckViolation),
                        ("1,", psycopg.errors.NotNullViolation)):
        with pytest.raises(error) as caught:
            copy(db.session, "COPY s FROM STDIN CSV", good + line.encode() + b"\n" + good)
        assert caught.value.diag.context == f'COPY s, line 4: "{line}"'
    assert copy(db.session, "COPY parent FROM STDIN CSV", good) == 3
    assert db.value("SELECT count(*) FROM s") == 3


def test_a_failed_copy_leaves_earlier_events(db: Database) -> None:
    db.execute("CREATE STREAM s (n int)")
    with db.session.transaction():
        copy(db.session, "COPY s FROM STDIN", b"1\n" * 5000)
        with pytest.raises(psycopg.errors.InvalidTextRepresentation), db.session.transaction():
            copy(db.session, "COPY s FROM STDIN", b"2\n" * 9000 + b"x\n")
        copy(db.session, "COPY s FROM STDIN", b"3\n" * 10)
    assert db.rows("SELECT n, count(*) FROM s GROUP BY n ORDER BY n") == [(1, 5000), (3, 10)]


def test_progress_counts_all_rows(db: Database) -> None:
    db.execute("CREATE STREAM s (n int)")
    writer = db.connect().pgconn
    writer.exec_(b"COPY s FROM STDIN")
    writer.put_copy_data(b"1\n" * 1000)
    writer.flush()
    wait_until(lambda: db.rows("SELECT tuples_processed FROM pg_stat_progress_copy"
                               " WHERE datname = current_database()") == [(1000,)],
               "the rows to be counted")

"""UNION, INTERSECT and EXCEPT give what the server gives."""

import pytest

import stream_load
from harness.database import Database
from two_streams import TwoStreams

OPERATIONS = [f"{name}{kind}" for name in ("UNION", "INTERSECT", "EXCEPT") for kind in ("", " ALL")]
QUERIES = [
    *(f"SELECT k, word FROM {{a}} a {each} SELECT k, word FROM {{b}} b" for each in OPERATIONS),
    *(f"SELECT count(*), max(k) FROM (SELECT k FROM {{a}} a {each} SELECT x / 2.0::float8"
      " FROM {b} b) u" for each in OPERATIONS),
    "SELECT k FROM {a} a UNION SELECT x FROM {a} a UNION ALL SELECT k::bigint FROM {b} b"
    " UNION ALL SELECT 1.5 FROM {b} b ORDER BY 1",
    "(SELECT k FROM {a} a UNION ALL SELECT k FROM {b} b) EXCEPT ALL"
    " (SELECT x FROM {a} a INTERSECT ALL SELECT x FROM {b} b) EXCEPT ALL SELECT 3",
    "SELECT k, count(*) FROM {a} a GROUP BY k EXCEPT SELECT k, count(*) FROM {b} b GROUP BY k",
    "SELECT k, word FROM {a} a EXCEPT SELECT k::bigint, nullif(chr(98 + k), 'c') FROM names",
    "SELECT nullif(k, 2) FROM names INTERSECT SELECT k FROM {a} a",
    "SELECT FROM {a} a EXCEPT SELECT FROM {b} b",
    "SELECT FROM {a} a INTERSECT ALL SELECT FROM {b} b",
    "SELECT k, word FROM {a} a UNION ALL VALUES (1, 'x'), (1, 'x'), (NULL, NULL)",
    "SELECT generate_series(0, 9) EXCEPT SELECT k FROM {b} b",
    "SELECT NULL AS k, 'none' UNION SELECT k, word FROM {b} b",
    "WITH u AS (SELECT k FROM {a} a UNION SELECT x FROM {b} b)"
    " TABLE u EXCEPT ALL SELECT k + 1 FROM u",
]


@pytest.mark.parametrize("source", ["streams", "windows"])
def test_against_plain_sql(db: Database, source: str) -> None:
    streams = TwoStreams(db, source)
    streams.add(*QUERIES)
    streams.follow()


def test_only_the_difference_in_copies_is_written(db: Database) -> None:
    streams = TwoStreams(db, "streams")
    streams.add("SELECT k FROM {a} a EXCEPT ALL SELECT k FROM {b} b")
    db.execute("INSERT INTO a (k) SELECT 1 FROM generate_series(1, 10000)")
    db.sync()
    db.execute("CREATE TABLE before (place, writer) AS SELECT ctid, xmin::text FROM weir_data.v0")
    db.execute("INSERT INTO b (k) VALUES (1), (1)")
    db.sync()
    assert db.rows("SELECT count(*), count(place) FROM weir_data.v0 LEFT JOIN before"
                   " ON (v0.ctid, v0.xmin::text) = (place, writer)") == [(9998, 9998)]


def test_constants_come_once(own_db: Database) -> None:
    db = own_db
    streams = TwoStreams(db, "streams")
    streams.add("SELECT k FROM {a} a UNION ALL VALUES (1), (1)")
    streams.write("a", 5)
    streams.compare()
    db.cluster.kill_process(stream_load.worker(db))
    db.disconnect()
    streams.write("a", 5)
    streams.compare()
    db.execute("TRUNCATE v0, a_log")
    streams.compare()

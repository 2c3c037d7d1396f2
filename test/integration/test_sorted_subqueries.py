"""An aggregate gets the rows of a sorted subquery in their order, as it does in PostgreSQL."""

import psycopg
import pytest

from harness.database import Database
from joined_streams import JoinedStreams

LATEST = "SELECT v FROM {b} b WHERE b.k = a.k ORDER BY id DESC LIMIT 3"


def test_the_order_moves_into_the_aggregate(db: Database) -> None:
    streams = JoinedStreams(db)
    for query in [
        "SELECT array_agg(k) FROM (SELECT k, count(*) FROM {a} GROUP BY k"
        " ORDER BY 2 DESC, 1 LIMIT 3) t",
        "SELECT jsonb_agg(t) FROM (SELECT k FROM {a} GROUP BY k ORDER BY count(*), k LIMIT 3) t",
        "WITH t AS (SELECT v FROM {a} ORDER BY word, id DESC)"
        " SELECT array_agg(v) FILTER (WHERE v > 2), count(*) FROM t",
        "SELECT array_agg(k) FROM (SELECT k FROM {a} UNION SELECT v FROM {b} ORDER BY 1 DESC) t",
        f"SELECT k, (SELECT jsonb_agg(t) FROM ({LATEST}) t) FROM {{a}} a GROUP BY k",
        f"SELECT id, l.* FROM {{a}} a, LATERAL (SELECT array_agg(v) FROM ({LATEST}) t) l",
        "SELECT k, (SELECT string_agg(v::text, ',')"
        " FROM (SELECT v FROM {b} b WHERE b.k < a.k ORDER BY id DESC) t) FROM {a} a GROUP BY k",
    ]:
        streams.add(query)
    streams.follow((3, 60, 1, 60))


@pytest.mark.parametrize("query", [
    f"SELECT id, array_agg(l.v) FROM {{a}} a, LATERAL ({LATEST}) l GROUP BY id",
    f"SELECT (SELECT array_agg(v) FROM (SELECT v FROM ({LATEST}) t WHERE v > 1) u) FROM {{a}} a",
    f"SELECT (SELECT v FROM ({LATEST}) t LIMIT 1) FROM {{a}} a",
    f"SELECT l.* FROM {{a}} a, LATERAL (SELECT v, row_number() OVER () FROM ({LATEST}) t) l",
    "SELECT array_agg(l.k) FROM ks x, LATERAL (SELECT k FROM ks WHERE k < x.k ORDER BY k) l"])
def test_an_order_that_cannot_be_moved_is_refused(db: Database, query: str) -> None:
    streams = JoinedStreams(db)
    db.execute("CREATE CONTINUOUS VIEW ks AS SELECT DISTINCT k FROM a")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="ORDER BY in a|no order of its"):
        streams.add(query)

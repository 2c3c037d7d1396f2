"""Each Nexmark query gives what plain PostgreSQL gives on the same events."""

import pytest

from harness.database import Database
from nexmark import events
from nexmark.queries import QUERIES, SETUP

EVENTS = 10_000


@pytest.fixture(scope="module")
def auctions(cluster):
    database = Database.create(cluster, "nexmark")
    events.generate(database, EVENTS)
    database.execute(SETUP)
    events.create_streams(database)
    for query in QUERIES:
        query.create(database)
    events.load(database, 5)
    database.sync()
    yield database
    database.drop()


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.name)
def test_query(auctions, query):
    rows, _ = answer = query.answer(auctions)
    assert rows > 0
    assert query.result(auctions) == answer


def test_no_event_is_set_aside(auctions):
    assert auctions.rows("SELECT query::text, message FROM weir.dead_letters") == []


def test_the_events_have_the_published_mix(auctions):
    sizes = [auctions.rows(f"SELECT count(*), avg(pg_column_size(t)) - 24 FROM plain.{name} t")[0]
             for name in ("person", "auction", "bid")]
    assert [count * 50 // EVENTS for count, _ in sizes] == [1, 3, 46]
    assert [round(size / 100) for _, size in sizes] == [2, 5, 1]
    hot = auctions.rows("SELECT avg((auction % 100 = 0)::int), avg((bidder % 100 = 1)::int) "
                        "FROM plain.bid")[0]
    assert list(map(float, hot)) == pytest.approx([0.5, 0.75], abs=0.03)

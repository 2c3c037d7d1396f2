"""Random continuous views hold what the same SELECT returns from a plain table.

WEIR_SEEDS=17 runs that seed, and WEIR_SEEDS=100-199 those, in place of the usual few.
"""

import os
from collections.abc import Iterator
from random import Random

import psycopg
import pytest

from differential.expressions import Expressions
from differential.oracle import catch_up, differences
from differential.queries import Query, random_query
from differential.schema import Schema
from differential.writer import restart_workers, write_events
from harness.cluster import Cluster, temporary_cluster
from harness.database import Database
from harness.installation import Installation

NEW_VIEWS = (10, 3, 1)  # in each round; the later ones start with a backlog


def seeds() -> range:
    first, _, last = os.environ.get("WEIR_SEEDS", "0-7").partition("-")
    return range(int(first), int(last or first) + 1)


@pytest.fixture(scope="module")
def cramped_cluster(installation: Installation) -> Iterator[Cluster]:
    """Has too little memory for the groups of most views, or for the large table."""
    with temporary_cluster(installation, {"weir.state_memory": "64kB"}) as cluster:
        yield cluster


def create_view(db: Database, name: str, query: Query) -> list[str]:
    db.execute("SET search_path = plain, public;"
               f"CREATE VIEW {name} AS {query.without_failing_groups or query.sql}")
    try:
        db.execute("SET search_path = live, public;"
                   f"CREATE VIEW {name} WITH (weir.continuous) AS {query.sql}")
    except psycopg.Error as error:
        return [f"refused: {error}"]
    return []


def run_seed(db: Database, seed: int) -> None:
    random = Random(seed)
    schema = Schema(random)
    make = Expressions(random, schema)
    db.execute("SET jit = off; SET TimeZone = 'Europe/Berlin'")
    schema.create(db)
    views: dict[str, Query] = {}

    def check(name: str, faults: list[str]) -> None:
        if faults:
            pytest.fail("\n".join([f"WEIR_SEEDS={seed}, view {name}:", views[name].sql, *faults]),
                        pytrace=False)

    for turn, new_views in enumerate(NEW_VIEWS):
        for _ in range(new_views):
            name = f"view_{len(views)}"
            views[name] = random_query(make)
            check(name, create_view(db, name, views[name]))
        write_events(db, random, range(schema.events * turn // len(NEW_VIEWS),
                                       schema.events * (turn + 1) // len(NEW_VIEWS)))
        if random.random() < 0.3:
            restart_workers(db)
        if turn != 1:
            catch_up(db)
            for name, query in views.items():
                check(name, differences(db, name, query))


@pytest.mark.parametrize("seed", seeds())
def test_views_match_tables(cluster: Cluster, cramped_cluster: Cluster, seed: int) -> None:
    chosen = cramped_cluster if seed % 2 else cluster
    crashes = chosen.crashes()
    db = Database.create(chosen, f"seed_{seed}")
    try:
        run_seed(db, seed)
    finally:
        assert chosen.crashes() == crashes
        db.drop()

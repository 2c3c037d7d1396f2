"""Random continuous views hold what the same SELECT returns from a plain table.

Where the SELECT has a window, it reads a naive model of that window in its place.
WEIR_SEEDS=17 runs that seed, and WEIR_SEEDS=100-199 those, in place of the usual few.
"""

from collections.abc import Iterator
from random import Random

import psycopg
import pytest

from differential.composed import random_composed_query
from differential.expressions import Expressions
from differential.oracle import catch_up, differences
from differential.queries import Query, random_query
from differential.schema import Schema
from differential.timed import random_timed_query
from differential.writer import paused, restart_workers, write_events
from harness.cluster import Cluster, temporary_cluster
from harness.database import Database
from harness.installation import Installation
from harness.seeds import seeds

# For each family of queries: the new views in each round, of which the later start with a backlog.
NEW_VIEWS = {"plain": (10, 3, 1), "timed": (12, 2, 2, 0), "composed": (10, 3, 2, 0)}


@pytest.fixture(scope="module")
def cramped_cluster(installation: Installation) -> Iterator[Cluster]:
    """Has too little memory for the groups of most views, or for the large table."""
    with temporary_cluster(installation, {"weir.state_memory": "64kB"}) as cluster:
        yield cluster


def create_view(db: Database, name: str, query: Query) -> list[str]:
    db.execute("SET search_path = plain, public")
    for relation, sql in query.relations.items():
        db.execute(f"CREATE MATERIALIZED VIEW public.{relation} AS {sql} WITH NO DATA")
    db.execute(f"CREATE VIEW {name} AS {query.model or query.sql}")
    if query.late:
        db.execute(f"CREATE VIEW {name}_late AS {query.late}")
    options = ", ".join(["weir.continuous", *query.options])
    try:
        db.execute("SET search_path = live, public;"
                   f"CREATE VIEW {name} WITH ({options}) AS {query.sql}")
    except psycopg.Error as error:
        return [f"refused: {error}"]
    return []


def run_seed(db: Database, seed: int, family: str) -> None:
    random, timed = Random(seed), family != "plain"
    schema = Schema(random, [30, 80, 200] if family == "composed" else [40, 300, 300, 900, 5000],
                    timed)
    timeline = schema.timeline
    make = Expressions(random, schema)
    db.execute("SET jit = off; SET TimeZone = 'Europe/Berlin'")
    schema.create(db)
    views: dict[str, Query] = {}

    def check(name: str, faults: list[str]) -> None:
        if faults:
            heading = f"WEIR_SEEDS={seed}, view {name} {' '.join(views[name].options)}"
            stream = [f"stream options: {timeline.options}"] if timeline else []
            pytest.fail("\n".join([heading, views[name].sql, *stream, *faults]), pytrace=False)

    def new_query() -> Query:
        if timeline is None:
            return random_query(make)
        if family == "timed" or len(views) < 2:
            return random_timed_query(make, timeline)
        return random_composed_query(make, timeline, views)

    rounds = NEW_VIEWS[family]
    for turn, new_views in enumerate(rounds):
        for _ in range(new_views):
            name = f"view_{len(views)}"
            views[name] = new_query()
            check(name, create_view(db, name, views[name]))
        with paused(db, random.sample(list(views), 2 if timed else 0)):
            write_events(db, random, range(schema.events * turn // len(rounds),
                                           schema.events * (turn + 1) // len(rounds)), timeline)
        if random.random() < 0.3:
            restart_workers(db)
        if timed or turn != 1:
            catch_up(db, ["timeline", "present"] if timed else [])
            for name, query in views.items():
                check(name, differences(db, name, query))


@pytest.mark.parametrize("seed", seeds("0-7"))
@pytest.mark.parametrize("family", NEW_VIEWS)
def test_views_match_tables(cluster: Cluster, cramped_cluster: Cluster, seed: int,
                            family: str) -> None:
    chosen = cramped_cluster if seed % 2 else cluster
    crashes = chosen.crashes()
    db = Database.create(chosen, f"seed_{seed}")
    try:
        run_seed(db, seed, family)
    finally:
        assert chosen.crashes() == crashes
        db.drop()

"""The rate at which each Nexmark query catches up, in events of all three kinds.

The queries are paused for the load, and then run one at a time on one worker.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from bench.events import TRANSACTIONS
from bench.results import RATE, Figure
from bench.session import Session, require_equal, resume
from harness.database import Database
from nexmark import events
from nexmark.queries import QUERIES, SETUP

# For each core, as the Nexmark project publishes them for Flink 1.13 on its own hardware.
_FLINK = {"q0": 155_000, "q4": 34_000, "q5": 22_000, "q7": 12_000, "q8": 146_000, "q9": 14_000,
          "q20": 19_000}
# The least speed aimed at, as a multiple of those.
_TO_FLINK = 3


def catch_up(session: Session) -> Iterator[Figure]:
    queries = [query for query in QUERIES if not session.queries or query.name in session.queries]
    count = session.events // 5
    template = Database.create(session.cluster, "nexmark", extension=False)
    events.generate(template, count)
    template.execute(SETUP)
    template.disconnect()

    answers: dict[str, object] = {}
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(session.repeat):
        database = Database.create(session.cluster, "trial", template=template.name)
        events.create_streams(database)
        for query in queries:
            query.create(database)
            database.execute(f"ALTER {query.kind} {query.name} PAUSE")
        events.load(database, TRANSACTIONS)
        for query in queries:
            with session.workers(1):
                database.execute("CHECKPOINT")
                times[query.name].append(resume(database, query.name, query.kind))
            print(f"{query.name}: {times[query.name][-1]:.2f} s", file=sys.stderr)
            if query.name not in answers:
                answers[query.name] = query.answer(database)
            require_equal(query.name, query.result(database), answers[query.name])
            database.execute(f"DROP {query.kind} {query.name}")
        database.drop()
    template.drop()
    for query in queries:
        yield Figure(f"Nexmark {query.name}, {query.what}", count / median(times[query.name]), RATE,
                     at_least=_TO_FLINK * _FLINK[query.name] if query.name in _FLINK else None)

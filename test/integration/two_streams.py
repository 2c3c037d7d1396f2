"""Compares continuous views over two streams with the same SELECTs over tables of their events."""

import re
from collections import Counter

from harness.database import Database

COLUMNS = "id int, k int, x int, n numeric, word text"
EVENTS = """
    SELECT id, nullif((random() * 7)::int, 7), nullif((random() * 12)::int, 0),
           round((random() * 3)::int, (random() * 2)::int),
           nullif(chr(97 + (random() * 5)::int), 'a')
    FROM generate_series(%s::int, %s::int) id"""

# What {a} stands for in a view, and in its model.
SOURCES = {
    "streams": ("{0}", "{0}_log"),
    "windows": ("(SELECT * FROM last_rows({0}, 9))",
                "(SELECT * FROM {0}_log ORDER BY id DESC LIMIT 9)"),
    "views": ("{0}_view", "(SELECT * FROM {0}_log ORDER BY id DESC LIMIT 9)"),
}


class TwoStreams:
    def __init__(self, db: Database, source: str) -> None:
        self.db = db
        self.source = SOURCES[source]
        self.models: dict[str, str] = {}
        self.events = 0
        db.execute("SELECT setseed(0.5); SET jit = off")
        db.execute("CREATE TABLE names AS SELECT k, 'n' || k AS name FROM generate_series(0, 4) k")
        for name in "ab":
            db.execute(f"CREATE STREAM {name} ({COLUMNS}); CREATE TABLE {name}_log ({COLUMNS})")
            if source == "views":
                db.execute(f"CREATE CONTINUOUS VIEW {name}_view AS"
                           f" SELECT * FROM last_rows({name}, 9)")

    def add(self, *queries: str) -> None:
        for query in queries:
            view, model = (re.sub(r"\{([ab])\}", each.format(r"\1"), query) for each in self.source)
            name = f"v{len(self.models)}"
            self.db.execute(f"CREATE CONTINUOUS VIEW {name} AS {view}")
            self.models[name] = model

    def write(self, name: str, count: int) -> None:
        self.db.execute(f"WITH e AS (INSERT INTO {name}_log {EVENTS} RETURNING *)"
                        f" INSERT INTO {name} SELECT * FROM e ORDER BY id",
                        [self.events + 1, self.events + count])
        self.events += count

    def compare(self) -> None:
        self.db.sync()
        for name, model in self.models.items():
            shown, expected = (Counter(self.db.rows(f"SELECT ROW(r.*)::text FROM ({each}) r"))
                               for each in (f"TABLE {name}", model))
            assert (shown - expected, expected - shown) == ({}, {}), model

    def follow(self) -> None:
        self.compare()
        for in_a, in_b in [(3, 0), (0, 1), (2, 2), (9, 3), (0, 5), (1, 0), (30, 40), (4, 6)]:
            with self.db.session.transaction():
                self.write("a", in_a)
                self.write("b", in_b)
            self.compare()
        assert self.db.rows("SELECT query::text, message FROM weir.dead_letters") == []

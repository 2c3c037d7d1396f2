"""A random row type, and the relations that have it.

`events` and `some_events` exist twice: in the schema `live` they are a stream and a plain view of
it, and in `plain` a table and a view of that. So the search path decides what a query's text reads.
`others` is a second stream, which gets some of the same events.
"""

from collections.abc import Sequence
from random import Random

from differential.kinds import DEFINITIONS, KINDS, LONG
from differential.timeline import Timeline
from harness.collations import create_collations
from harness.database import Database

SMALL_TABLES = ("small", "tiny", "parted", "small_view")
LARGE_TABLE = "large"
_LARGE_ROWS = 4000
OF_OTHERS = "id % 3 > 0"

_AGGREGATES = """
CREATE AGGREGATE total(numeric) (sfunc = numeric_add, stype = numeric, initcond = '0');
CREATE AGGREGATE gathered(anycompatible)
  (sfunc = array_append, stype = anycompatiblearray, initcond = '{}');
CREATE FUNCTION count_null(bigint, anyelement) RETURNS bigint LANGUAGE plpgsql
  AS 'BEGIN RETURN $1 + num_nulls($2); END';
CREATE AGGREGATE nulls_in(anyelement) (sfunc = count_null, stype = bigint, initcond = '0');
"""


class Schema:
    """In every relation `id` is unique, and `k` is a small integer that repeats or is null.

    A timed schema also has `ts`, which is the stream's event time.
    """

    def __init__(self, random: Random, sizes: Sequence[int], timed: bool) -> None:
        self._random = random
        kinds = random.sample(list(KINDS), random.randint(4, 9))
        self.columns = {"id": "int4", "k": "int4", **{f"c_{kind}": kind for kind in kinds}}
        self._null_share = {name: random.choice([0, 0.1, 0.1, 0.6]) for name in self.columns}
        self.events = random.choice(sizes)
        self.timeline = Timeline(random, self.events) if timed else None
        if self.timeline:
            self.columns["ts"] = self.timeline.type

    def create(self, db: Database) -> None:
        """Also fills `script` with the events that are to be written."""
        columns = ", ".join(f"{name} {KINDS[kind].declaration}"
                            for name, kind in self.columns.items())
        options = f"OPTIONS ({self.timeline.options})" if self.timeline else ""
        create_collations(db)
        db.execute(DEFINITIONS + _AGGREGATES + f"""
            CREATE SCHEMA live;
            CREATE SCHEMA plain;
            CREATE FOREIGN TABLE live.events ({columns}) SERVER weir {options};
            CREATE TABLE plain.events ({columns});
            CREATE FOREIGN TABLE live.others ({columns}) SERVER weir {options};
            CREATE VIEW plain.others AS SELECT * FROM plain.events WHERE {OF_OTHERS};
            CREATE VIEW live.some_events AS SELECT * FROM live.events WHERE id % 5 <> 0;
            CREATE VIEW plain.some_events AS SELECT * FROM plain.events WHERE id % 5 <> 0;
            CREATE TABLE script ({columns}, PRIMARY KEY (id));
            CREATE TABLE written ({columns});
            CREATE TABLE small ({columns});
            CREATE TABLE tiny ({columns});
            CREATE VIEW small_view AS SELECT * FROM small WHERE id > 2 UNION ALL TABLE tiny;
            CREATE TABLE parted ({columns}) PARTITION BY LIST (k);
            CREATE TABLE parted_low PARTITION OF parted FOR VALUES IN (0, 1, NULL);
            CREATE TABLE parted_rest PARTITION OF parted DEFAULT;
            CREATE TABLE large ({columns}, PRIMARY KEY (id));
            """)
        for table, rows in {"script": self.events, "small": 8, "tiny": self._random.randint(0, 3),
                            "parted": 6, LARGE_TABLE: _LARGE_ROWS}.items():
            with db.session.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for number in range(rows):
                    copy.write_row([number, *(self._value(name, number, rows)
                                              for name in list(self.columns)[1:])])
            db.execute(f"ANALYZE {table}")
        if self.timeline:
            self.timeline.create(db)

    def _value(self, column: str, number: int, rows: int) -> str | None:
        if self.timeline and column == "ts":
            return self.timeline.event_time(number % self.events)
        if self._random.random() < self._null_share[column]:
            return None
        if column == "k":
            return str(self._random.randrange(6))
        values = KINDS[self.columns[column]].values
        value = self._random.choice(values)
        # A few long values in a table are enough.
        return values[1] if len(value) >= len(LONG) and self._random.randrange(rows) > 20 else value

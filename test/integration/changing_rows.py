"""Compares continuous views over rows that come and leave with the same SELECTs over a table."""

from collections import Counter

from harness.database import Database

TYPED = "id int, ts timestamptz, g int, i int, f float8, n numeric, word text, m mood"
SCHEMA = f"""
    CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
    CREATE TABLE log ({TYPED});
    CREATE STREAM s ({TYPED}) WITH (event_time = 'ts', lateness = '0 s')"""
COLUMNS = "id, ts, g, i, f, n, word, m"
EVENTS = """
    SELECT id, to_timestamp(id), (4 * random() ^ 3)::int, nullif((random() * 40)::int, 7),
           (random() * 64)::int / 8::float8, round((random() * 3)::int, (random() * 2)::int),
           repeat(md5((random() * 30)::int::text), CASE WHEN id %% 47 = 0 THEN 400 ELSE 1 END),
           (enum_range(NULL::mood))[id %% 4]
    FROM generate_series(%s::int, %s::int) id"""

GROUPED = ("SELECT max(id) AS id, max(ts) AS ts, count(*)::int % 3 AS g, sum(i)::int % 40 AS i,"
           " max(f) AS f, sum(n) AS n, max(word) AS word, max(m) AS m FROM {s} GROUP BY id % 60")
LAST = (f"SELECT {COLUMNS} FROM last_rows(s, 150)",
        "(SELECT * FROM log ORDER BY id DESC LIMIT 150)")
SLIDING = (f"SELECT {COLUMNS} FROM sliding(s, '90 s')",
           "SELECT * FROM log WHERE id > (SELECT max(id) FROM log) - 90")
GROUPS = (GROUPED.format(s="s"), GROUPED.format(s="log"))
JOINED = ("SELECT a.id, b.ts, a.g, b.i, a.f, b.n, b.word, a.m"
          " FROM ({}) a LEFT JOIN ({}) b ON b.i = a.i")

# Each is a query and its model. Rows leave the last three by value.
SOURCES = {
    "events": ("TABLE s", "TABLE log"),
    "window": SLIDING,
    "long window": tuple(each.replace("90", "900") for each in SLIDING),
    "last": LAST,
    "groups": GROUPS,
    "groups twice": tuple(" UNION ALL ".join(parts) for parts in zip(GROUPS, GROUPS)),
    "union": tuple(" UNION ALL ".join(parts) for parts in zip(LAST, SLIDING, GROUPS)),
    "join": tuple(JOINED.format(*sides) for sides in zip(LAST, SLIDING)),
}


class ChangingRows:
    """The stream `s`, and the table `log` of all its events. In a query, {r} is the source."""

    def __init__(self, db: Database, source: str = "union") -> None:
        self.db = db
        self.source = SOURCES[source]
        self.models: dict[str, str] = {}
        self.events = 0
        db.execute(SCHEMA)
        db.execute("SELECT setseed(0.25)")

    def add(self, query: str, model: str | None = None, options: str = "start = 'earliest'") -> str:
        name = f"v{len(self.models)}"
        self.db.execute(f"CREATE CONTINUOUS VIEW {name} WITH ({options}) AS "
                        + query.replace("{r}", f"({self.source[0]})"))
        self.models[name] = (model or query).replace("{r}", f"({self.source[1]})")
        return name

    def write(self, count: int) -> None:
        self.db.execute(f"WITH e AS (INSERT INTO log {EVENTS} RETURNING *)"
                        " INSERT INTO s SELECT * FROM e ORDER BY id",
                        [self.events + 1, self.events + count])
        self.events += count

    def compare(self) -> None:
        self.db.sync()
        for name, model in self.models.items():
            shown, expected = (Counter(self.db.rows(f"SELECT ROW(r.*)::text FROM ({each}) r"))
                               for each in (f"TABLE {name}", model))
            assert (shown - expected, expected - shown) == ({}, {}), model

    def follow(self, counts: tuple[int, ...] = (1, 100, 7, 5000, 1, 60)) -> None:
        for count in counts:
            self.write(count)
            self.compare()

    def errors(self) -> list[tuple]:
        return self.db.rows("SELECT query::text, message FROM weir.dead_letters")

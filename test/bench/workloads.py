"""The views that are measured, and each one's SQL as a continuous view and as its baselines."""

from dataclasses import dataclass, field

from bench import events


@dataclass(frozen=True)
class Aggregate:
    name: str
    type: str
    call: str
    # Its value in an upsert, from the old row `v` and the new one.
    merged: str


COUNT = Aggregate("events", "bigint", "count(*)", "v.events + excluded.events")
SUM = Aggregate("total", "bigint", "sum(amount)", "v.total + excluded.total")
AVERAGE = Aggregate("average", "numeric", "avg(amount)",
                    f"({SUM.merged})::numeric / ({COUNT.merged})")
MAX = Aggregate("largest", "int", "max(amount)", "greatest(v.largest, excluded.largest)")


@dataclass(frozen=True)
class View:
    """Aggregates for each value of a key, and perhaps for each tumbling window."""

    name: str
    key: str
    key_type: str = "text"
    # What follows the events in FROM: a join or a WHERE.
    rest: str = ""
    aggregates: tuple[Aggregate, ...] = (COUNT, SUM)
    tumble: str | None = None

    @property
    def _keys(self) -> str:
        return f"window_start, {self.key}" if self.tumble else self.key

    def select_from(self, item: str) -> str:
        calls = ", ".join(f"{each.call} AS {each.name}" for each in self.aggregates)
        return f"SELECT {self._keys}, {calls} FROM {item} e {self.rest} GROUP BY {self._keys}"

    def continuous_select(self) -> str:
        return self.select_from(f"tumble(events, '{self.tumble}')" if self.tumble else "events")

    def select(self, table: str = "events") -> str:
        return self.select_from(events.binned(table, self.tumble) if self.tumble else table)

    def summary_table(self) -> str:
        columns = ["window_start timestamptz"] if self.tumble else []
        columns += [f"{self.key} {self.key_type}",
                    *(f"{each.name} {each.type}" for each in self.aggregates)]
        return f"CREATE TABLE {self.name} ({', '.join(columns)}, PRIMARY KEY ({self._keys}))"

    def upsert(self, source: str) -> str:
        merges = ", ".join(f"{each.name} = {each.merged}" for each in self.aggregates)
        # In key order, or two connections would deadlock.
        return (f"INSERT INTO {self.name} AS v {self.select(source)} ORDER BY {self._keys} "
                f"ON CONFLICT ({self._keys}) DO UPDATE SET {merges}")


@dataclass(frozen=True)
class Workload:
    name: str
    views: list[View]
    # Statements that make the stored tables.
    tables: list[str] = field(default_factory=list)
    # It takes the first of this many parts of the input.
    input_divisor: int = 1
    on_event_time: bool = False
    source: events.Source = events.query
    columns: str = events.COLUMNS
    # The least speed aimed at, as a multiple of a baseline's.
    reach: dict[str, float] = field(default_factory=dict)

    def continuous(self) -> list[str]:
        options = " WITH (event_time = 'ts')" if self.on_event_time else ""
        return ["CREATE EXTENSION pg_weir", f"CREATE STREAM events ({self.columns}){options}",
                *(f"CREATE CONTINUOUS VIEW {v.name} AS {v.continuous_select()}"
                  for v in self.views),
                # The worker is up before the clock starts.
                "SELECT weir.sync()"]

    def materialized(self) -> list[str]:
        return [f"CREATE TABLE events ({self.columns})",
                *(f"CREATE MATERIALIZED VIEW {v.name} AS {v.select()}" for v in self.views)]

    def triggered(self) -> list[str]:
        upserts = "".join(f"{view.upsert('arrived')};\n" for view in self.views)
        return [f"CREATE TABLE events ({self.columns})",
                *(view.summary_table() for view in self.views),
                "CREATE FUNCTION summarize() RETURNS trigger LANGUAGE plpgsql "
                f"AS $$ BEGIN {upserts} RETURN NULL; END $$",
                "CREATE TRIGGER summarize AFTER INSERT ON events REFERENCING NEW TABLE AS arrived "
                "FOR EACH STATEMENT EXECUTE FUNCTION summarize()"]


W1 = Workload("w1", [View("by_url", "url", aggregates=(COUNT, SUM, AVERAGE))], reach={"heap": 3.0})

W2 = Workload("w2", [View("by_user", "user_id", "int")], reach={"heap": 0.6, "trigger": 5.0})

W3 = Workload(
    "w3", [View("by_minute", "region_id", "int", aggregates=(COUNT, MAX), tumble="1 minute")],
    on_event_time=True, reach={"heap": 3.0})

W4 = Workload(
    "w4", [View("by_country", "country", rest="JOIN users u ON u.id = e.user_id")],
    tables=["CREATE TABLE users (id int PRIMARY KEY, country text)",
            "INSERT INTO users SELECT i, 'country ' || i % 200 "
            f"FROM generate_series(1, {events.USERS}) i",
            "VACUUM ANALYZE users"],
    reach={"heap": 1.5})

W5 = Workload(
    "w5", [View(f"region_{i}", "url", rest=f"WHERE region_id = {i}")
           for i in range(1, events.REGIONS + 1)],
    input_divisor=5, reach={"heap": 0.5, "trigger": 5.0})

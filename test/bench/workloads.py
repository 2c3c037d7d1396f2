"""The views that are measured, and each one's SQL as a continuous view and as its baselines."""

from dataclasses import dataclass, field

from bench import events


@dataclass(frozen=True)
class View:
    """A count and a sum of amounts, and perhaps their average, for each value of a key."""

    name: str
    key: str
    key_type: str = "text"
    # What follows the events in FROM: a join or a WHERE.
    rest: str = ""
    average: bool = False

    def select(self, source: str = "events") -> str:
        average = ", avg(amount) AS average" if self.average else ""
        return (f"SELECT {self.key}, count(*) AS events, sum(amount) AS total{average} "
                f"FROM {source} e {self.rest} GROUP BY {self.key}")

    def summary_table(self) -> str:
        average = ", average numeric" if self.average else ""
        return (f"CREATE TABLE {self.name} "
                f"({self.key} {self.key_type} PRIMARY KEY, events bigint, total bigint{average})")

    def upsert(self, source: str) -> str:
        count, total = "v.events + excluded.events", "v.total + excluded.total"
        average = f", average = ({total})::numeric / ({count})" if self.average else ""
        # In key order, or two connections would deadlock.
        return (f"INSERT INTO {self.name} AS v {self.select(source)} ORDER BY {self.key} "
                f"ON CONFLICT ({self.key}) DO UPDATE "
                f"SET events = {count}, total = {total}{average}")


@dataclass(frozen=True)
class Workload:
    name: str
    views: list[View]
    # Statements that make the stored tables.
    tables: list[str] = field(default_factory=list)
    # It takes the first of this many parts of the input.
    input_divisor: int = 1
    # The least speed aimed at, as a multiple of a baseline's.
    reach: dict[str, float] = field(default_factory=dict)

    def continuous(self) -> list[str]:
        return ["CREATE EXTENSION pg_weir", f"CREATE STREAM events ({events.COLUMNS})",
                *(f"CREATE CONTINUOUS VIEW {v.name} AS {v.select()}" for v in self.views),
                # The worker is up before the clock starts.
                "SELECT weir.sync()"]

    def materialized(self) -> list[str]:
        return [f"CREATE TABLE events ({events.COLUMNS})",
                *(f"CREATE MATERIALIZED VIEW {v.name} AS {v.select()}" for v in self.views)]

    def triggered(self) -> list[str]:
        upserts = "".join(f"{view.upsert('arrived')};\n" for view in self.views)
        return [f"CREATE TABLE events ({events.COLUMNS})",
                *(view.summary_table() for view in self.views),
                "CREATE FUNCTION summarize() RETURNS trigger LANGUAGE plpgsql "
                f"AS $$ BEGIN {upserts} RETURN NULL; END $$",
                "CREATE TRIGGER summarize AFTER INSERT ON events REFERENCING NEW TABLE AS arrived "
                "FOR EACH STATEMENT EXECUTE FUNCTION summarize()"]


W1 = Workload("w1", [View("by_url", "url", average=True)], reach={"heap": 1.0})

W2 = Workload("w2", [View("by_user", "user_id", "int")], reach={"heap": 0.3, "trigger": 2.0})

W4 = Workload(
    "w4", [View("by_country", "country", rest="JOIN users u ON u.id = e.user_id")],
    tables=["CREATE TABLE users (id int PRIMARY KEY, country text)",
            "INSERT INTO users SELECT i, 'country ' || i % 200 "
            f"FROM generate_series(1, {events.USERS}) i",
            "VACUUM ANALYZE users"],
    reach={"heap": 0.4})

W5 = Workload(
    "w5", [View(f"region_{i}", "url", rest=f"WHERE region_id = {i}")
           for i in range(1, events.REGIONS + 1)],
    input_divisor=5)

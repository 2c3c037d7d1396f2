"""Random FROM and WHERE clauses: the events, perhaps through other levels, joined to tables."""

from dataclasses import dataclass, field

from differential.expressions import Expressions, Value
from differential.schema import LARGE_TABLE, SMALL_TABLES


@dataclass
class Source:
    items: str
    scope: list[Value]
    event_id: str
    conditions: list[str] = field(default_factory=list)
    ctes: list[str] = field(default_factory=list)
    keys: list[Value] = field(default_factory=list)  # first among the targets, and in every group

    def select(self, targets: list[Value], quantifier: str = "") -> str:
        """A SELECT up to its WHERE clause, with columns named v0, v1 and so on."""
        names = ", ".join(f"{value.sql} AS v{i}" for i, value in enumerate(targets))
        return ((f"WITH {', '.join(self.ctes)}\n" if self.ctes else "")
                + f"SELECT {quantifier} {names}\nFROM {self.items}"
                + (f"\nWHERE {' AND '.join(self.conditions)}" if self.conditions else ""))


def nest(make: Expressions, query: str, targets: list[Value]) -> Source:
    """A query as a subquery or a CTE. Its first target is taken for the event's id."""
    alias = make.alias()
    scope = [Value(f"{alias}.v{i}", value.kind, value.loose) for i, value in enumerate(targets)]
    if make.chance(0.6):
        return Source(f"({query}) {alias}", scope, scope[0].sql)
    how = make.random.choice(["", "MATERIALIZED "])
    return Source(alias, scope, scope[0].sql, ctes=[f"{alias} AS {how}({query})"])


def random_source(make: Expressions, depth: int = 2) -> Source:
    if depth > 0 and make.chance(0.25):
        below = random_source(make, depth - 1)
        targets = [Value(below.event_id, "int4"), *(make.any(below.scope) for _ in range(5))]
        source = nest(make, below.select(targets), targets)
    else:
        source = _events(make)
    join_and_filter(make, source, [0, 0, 0, 1, 1, 2] if depth == 2 else [0, 0, 1])
    return source


def join_and_filter(make: Expressions, source: Source, numbers_of_joins: list[int]) -> None:
    for _ in range(make.random.choice(numbers_of_joins)):
        make.random.choice([_join, _join, _join, _join_nested, _join_lateral])(make, source)
    if make.chance(0.12):
        _join_by_comma(make, source)
    if make.chance(0.45):
        condition = make.condition(source.scope)
        # Many conditions hold for no row, and would leave a window with nothing to show.
        if make.schema.timeline and make.chance(0.6):
            condition = f"({condition} OR {source.event_id} % 3 = 0)"
        source.conditions.append(condition)


def _whole_row(alias: str) -> Value:
    return Value(f"to_jsonb({alias})", "jsonb")


def _events(make: Expressions) -> Source:
    alias = make.alias()
    source = Source(f"{make.random.choice(['events', 'events', 'some_events'])} {alias}",
                    make.columns_of(alias), f"{alias}.id")
    if make.chance(0.1):
        source.scope.append(_whole_row(alias))
    if make.chance(0.12):
        other, merged = make.alias(), make.alias()
        name, kind = make.random.choice(list(make.schema.columns.items()))
        source.items += (f" {make.random.choice(['JOIN', 'LEFT JOIN'])} "
                         f"{make.random.choice(SMALL_TABLES)} {other} USING ({name}) AS {merged}")
        source.scope += [*make.columns_of(other), Value(f"{merged}.{name}", kind)]
    return source


def _attach(make: Expressions, source: Source, item: str, condition: str) -> None:
    source.items = make.random.choice([
        f"{source.items}\n  JOIN {item} ON {condition}",
        f"{source.items}\n  LEFT JOIN {item} ON {condition}",
        f"({item} {make.random.choice(['JOIN', 'RIGHT JOIN'])} {source.items} ON {condition})"])


def _join(make: Expressions, source: Source) -> None:
    table, alias = make.table(), make.alias()
    _attach(make, source, f"{table} {alias}", make.link(source.scope, table, alias))
    source.scope += make.columns_of(alias)
    if make.chance(0.1):
        source.scope.append(_whole_row(alias))


def _join_nested(make: Expressions, source: Source) -> None:
    """Joins a join of two tables, or a subquery whose constant an outer join must make null."""
    table, first, second = make.random.choice(SMALL_TABLES), make.alias(), make.alias()
    if make.chance(0.3):
        item = f"(SELECT *, 1 AS one, coalesce(k, 9) AS filled FROM {table}) {first}"
        added = [Value(f"{first}.one", "int4"), Value(f"{first}.filled", "int4")]
    else:
        how = make.random.choice(["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
        item = f"({table} {first} {how} parted {second} ON {first}.k = {second}.id)"
        added = make.columns_of(second)
    _attach(make, source, item, make.link(source.scope, table, first))
    source.scope += make.columns_of(first) + added


def _join_lateral(make: Expressions, source: Source) -> None:
    table, inner, alias = make.table(), make.alias(), make.alias()
    rows = f"FROM {table} {inner} WHERE {make.link(source.scope, table, inner)}"
    value = make.any([*source.scope, *make.columns_of(inner)], 1)
    item, kind = make.random.choice([
        (f"(SELECT {value.sql} {rows} ORDER BY {inner}.id LIMIT 2)", value.kind),
        (f"(SELECT {value.sql} {rows})", value.kind),
        (f"(SELECT count(*) {rows})", "int8"),
        (f"unnest({make.of_kind('ints', source.scope, 1)})", "int4"),
        (f"generate_series(1, {source.event_id} % 3)", "int4")])
    how = make.random.choice(["JOIN", "LEFT JOIN"])
    source.items += f"\n  {how} LATERAL {item} {alias} (v) ON true"
    source.scope.append(Value(f"{alias}.v", kind))


def _join_by_comma(make: Expressions, source: Source) -> None:
    table, alias = make.random.choice([*SMALL_TABLES, LARGE_TABLE]), make.alias()
    source.items = ", ".join(make.random.sample([source.items, f"{table} {alias}"], 2))
    source.conditions.append(make.link(source.scope, table, alias))
    source.scope += make.columns_of(alias)

"""Random trees of joins, set operations, subqueries, top-N and aggregates. Their leaves are
streams, windows and the continuous views that were made before.

Most have the same text as their model, but for a relation in place of each window.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from differential.expressions import Expressions, Value
from differential.kinds import KINDS, comparable_with
from differential.queries import Query, grouped, random_aggregate, representative, ungrouped
from differential.sources import Source, join_and_filter, nest
from differential.timed import replaced
from differential.timed_joins import TimedJoins
from differential.timeline import Timeline
from differential.windows import Input, Windows

_MOST_ROWS = 3000
# A user's aggregate above a sorted subquery is refused.
_MAY_NOTICE_ORDER = re.compile(r"\A(?=.*\nORDER BY )(?=.*\b(nulls_in|total)\()", re.DOTALL)


@dataclass(frozen=True)
class Relation:
    """Its first target is an integer with at most `spread` values, on which it is joined."""

    sql: str
    targets: list[Value]
    rows: int  # roughly
    spread: int
    # A bare stream meets a moving window or a view as that stands then, which the same text does
    # not say in plain SQL. See timed_joins.
    is_bare: bool = False
    moves: bool = False


def random_composed_query(make: Expressions, timeline: Timeline,
                          views: Mapping[str, Query]) -> Query:
    if make.chance(0.25):
        return TimedJoins(make, timeline).random_query()
    while _MAY_NOTICE_ORDER.search((query := _random_tree(make, timeline, views)).sql):
        pass
    return query


def _random_tree(make: Expressions, timeline: Timeline, views: Mapping[str, Query]) -> Query:
    builder = _Builder(make, timeline, views)
    relation = builder.relation(make.random.choice([1, 1, 2, 2, 3]))
    query = Query(relation.sql, relation.targets)
    if make.chance(0.4):
        source = nest(make, relation.sql, relation.targets)
        join_and_filter(make, source, [0, 1] if relation.rows < _MOST_ROWS / 4 else [0])
        query = make.random.choice([grouped, ungrouped])(make, source)
    return replace(query, model=replaced(query.sql, builder.stand_ins))


class _Builder:
    def __init__(self, make: Expressions, timeline: Timeline, views: Mapping[str, Query]) -> None:
        self.make = make
        self.random = make.random
        self.windows = Windows(make, timeline, False)
        self.views = {name: view for name, view in views.items() if not view.raises}
        self.stand_ins: dict[str, str] = {}

    def relation(self, depth: int) -> Relation:
        if depth == 0:
            return self._view() if self.views and self.make.chance(0.35) else self._events()
        below = self.relation(depth - 1)
        if self.make.chance(0.27):
            return self._top(below) if self.make.chance(0.7) else self._aggregate(below)
        shape = self.random.choice([self._join, self._join, self._set_operation, self._subquery])
        return shape(below, depth - 1)

    def _events(self) -> Relation:
        name, alias = self.random.choice(["events", "some_events", "others"]), self.make.alias()
        item, windows = f"{name} {alias}", self.windows
        # Only the clock of `events` has a model.
        kind = self.random.choice([None, None, windows.tumble, windows.last_rows,
                                   windows.last_rows if name == "others" else windows.sliding])
        if kind is not None:
            window = kind(Input(name, name))
            item = f"{window.call} {alias}"
            self.stand_ins[item] = f"({window.rows} OFFSET 0) {alias}"
        key, spread = self.random.choice([("k", 6), ("id % 11", 11), ("id % 40", 40)])
        source = Source(item, self.make.columns_of(alias), f"{alias}.id")
        leaf = Relation("", [], self.make.schema.events, spread, kind is None,
                        kind in (windows.last_rows, windows.sliding))
        return self._select(leaf, source, f"({alias}.{key})")

    def _view(self) -> Relation:
        name, alias = self.random.choice(list(self.views)), self.make.alias()
        scope = [Value(f"{alias}.v{i}", value.kind, value.loose)
                 for i, value in enumerate(self.views[name].targets)]
        exact = ", ".join(value.sql for value in scope if not value.loose) or "1"
        source = Source(f"{name} {alias}", [value for value in scope if value.kind], "1")
        return self._select(Relation("", [], _MOST_ROWS, 16, moves=True), source,
                            f'(hashtext(concat({exact}) COLLATE "C") & 15)')

    def _select(self, like: Relation, source: Source, key: str) -> Relation:
        """Some columns and expressions of the source."""
        targets = [Value(key, "int4"),
                   *self.random.sample(source.scope, min(3, len(source.scope))),
                   self.make.any(source.scope, 1, self.make.chance(0.3))]
        if self.make.chance(0.2):
            condition = self.make.condition(source.scope, self.make.chance(0.3))
            source.conditions.append(f"({condition} OR {key} % 2 = 0)")
        return replace(like, sql=source.select(targets), targets=targets)

    def _source(self, relation: Relation) -> Source:
        return nest(self.make, relation.sql, relation.targets)

    def _pair(self, left: Relation, depth: int) -> tuple[Relation, Relation]:
        """Two relations whose join is small, and means what it does in plain SQL."""
        right = self.relation(self.random.randint(0, depth))
        if left.is_bare and right.moves or left.rows > _MOST_ROWS:
            left = self._aggregate(left)
        if right.is_bare and left.moves or _joined_rows(left, right) > _MOST_ROWS:
            right = self._aggregate(right)
        return left, right

    def _link(self, left: Source, right: Source) -> str:
        operator = self.random.choice(["{} = {}"] * 6 + ["{}::int8 = {}", "{} - {} IN (0, 7)",
                                                         "{} IS NOT DISTINCT FROM {}"])
        terms = [operator.format(left.event_id, right.event_id)]
        pairs = [f"{one.sql} {self.random.choice(['=', '=', '<=', '<>'])} {other.sql}"
                 for one in left.scope[1:] for other in right.scope[1:]
                 if one.kind and other.kind in comparable_with(one.kind)]
        if pairs and self.make.chance(0.35):
            terms.append(self.random.choice(pairs))
        if self.make.chance(0.25):
            scope = self.random.choice([left.scope, right.scope, left.scope + right.scope])
            with self.make.without_subqueries():
                terms.append(f"({self.make.condition(scope)} OR {left.event_id} % 2 = 0)")
        return " AND ".join(terms)

    def _join(self, below: Relation, depth: int) -> Relation:
        joined, right = self._pair(below, depth)
        source = self._source(joined)
        while True:
            other = self._source(right)
            how = self.random.choice(["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
            # PostgreSQL has a full join only on a condition that it can hash or merge.
            condition = (f"{source.event_id} = {other.event_id}" if how == "FULL JOIN"
                         else self._link(source, other))
            source.items += f"\n  {how} {other.items} ON {condition}"
            source.scope += other.scope
            source.ctes += other.ctes
            joined = _both(joined, right, _joined_rows(joined, right))
            right = self._aggregate(self.relation(0))
            if joined.is_bare and right.moves or self.make.chance(0.7):
                return self._select(joined, source, source.event_id)

    def _set_operation(self, left: Relation, depth: int) -> Relation:
        right = self.relation(self.random.randint(0, depth))
        first, second = self._source(left), self._source(right)
        picked = [first.scope[0], *self.random.sample(first.scope, self.random.randint(0, 1))]
        kinds = [value.kind for value in picked[1:] if value.kind]
        matched = [second.scope[0], *(Value(self.make.of_kind(kind, second.scope, 1, False), kind)
                                      for kind in kinds)]
        operation = self.random.choice(["UNION", "INTERSECT", "EXCEPT"]) + self.random.choice(
            ["", " ALL"])
        targets = picked if operation == "UNION ALL" else list(map(representative, picked))
        return replace(_both(left, right, left.rows + right.rows), targets=targets,
                       sql=f"({first.select(picked)})\n{operation}\n({second.select(matched)})")

    def _subquery(self, below: Relation, depth: int) -> Relation:
        left, right = self._pair(below, depth)
        outer, inner = self._source(left), self._source(right)
        tested, found = outer.event_id, inner.scope[0]
        form = self.random.choice(["exists", "exists", "in", "in", "quantified", "scalar"])
        if form == "exists":
            inner.conditions.append(self._link(outer, inner))
        elif self.make.chance(0.4):
            inner.conditions.append(f"{found.sql} % 3 = {tested} % 3")
        if form == "scalar":
            found = Value(self.random.choice(["count({})", "max({})", "avg({})"]).format(found.sql),
                          None)
        test = self.random.choice({
            "exists": ["EXISTS", "NOT EXISTS"],
            "in": [f"{tested} IN", f"{tested} NOT IN"],
            "quantified": [f"{tested} >= ALL", f"{tested} < ANY", f"{tested} <> ANY"],
            "scalar": [f"{tested} >=", f"{tested} % 2 ="]}[form]) + f" ({inner.select([found])})"
        result = _both(left, right, left.rows)
        if self.make.chance(0.2):
            targets = [*outer.scope, Value(f"({test})", "bool")]
            return replace(result, sql=outer.select(targets), targets=targets)
        outer.conditions.append(test if self.make.chance(0.8) else f"({test} OR {tested} = 1)")
        return self._select(result, outer, tested)

    def _top(self, below: Relation) -> Relation:
        """The order takes in all columns, so only equal rows tie."""
        source, n = self._source(below), self.random.choice([1, 1, 2, 5, 30])
        targets = list(map(representative, source.scope))
        terms = [value.sql + self.random.choice(["", " DESC", " NULLS FIRST"])
                 for value in self.random.sample(targets, len(targets))]
        order, some = ", ".join(terms), ", ".join(terms[:2])
        form = self.random.choice(["limit", "distinct", "rank"])
        if form == "limit":
            sql = source.select(targets) + self.random.choice([
                f"\nORDER BY {order} LIMIT {n}", f"\nORDER BY {order} LIMIT {n} OFFSET 2",
                f"\nORDER BY {some} FETCH FIRST {n} ROWS WITH TIES"])
        elif form == "distinct":
            sql = (source.select(targets, f"DISTINCT ON ({source.event_id})")
                   + f"\nORDER BY {source.event_id}, {order}")
        else:
            call, by = self.random.choice([("row_number", order), ("rank", some),
                                           ("dense_rank", some)])
            partition = self.random.choice(["", f"PARTITION BY {source.event_id} % 4"])
            targets.append(Value(f"{call}() OVER ({partition} ORDER BY {by})", "int8"))
            source = nest(self.make, source.select(targets), targets)
            bound = self.random.choice(["<=", "<=", "="])
            source.conditions.append(f"{source.scope[-1].sql} {bound} {n}")
            targets = source.scope[:self.random.choice([-1, None])]
            sql = source.select(targets)
        return replace(below, sql=sql, targets=targets)

    def _aggregate(self, below: Relation) -> Relation:
        source = self._source(below)
        with self.make.without_subqueries():
            results = [random_aggregate(self.make, source.scope) for _ in range(2)]
        targets = [source.scope[0], Value("count(*)", "int8"),
                   *(value for value in results if value.kind in KINDS)]
        having = self.random.choice(["", "", " HAVING count(*) % 3 <> 0"])
        return replace(below, sql=f"{source.select(targets)}\nGROUP BY 1{having}", targets=targets,
                       rows=below.spread, is_bare=False)


def _joined_rows(left: Relation, right: Relation) -> int:
    return max(left.rows, right.rows, left.rows * right.rows // max(left.spread, right.spread))


def _both(left: Relation, right: Relation, rows: int) -> Relation:
    return replace(left, rows=rows, is_bare=left.is_bare or right.is_bare,
                   moves=left.moves or right.moves)

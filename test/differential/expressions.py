"""Random expressions of a wanted kind. None raises, so the order of evaluation does not matter."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from differential.kinds import KINDS, comparable_with
from differential.schema import LARGE_TABLE, SMALL_TABLES, Schema


@dataclass(frozen=True)
class Value:
    sql: str
    kind: str | None  # None for a type that expressions do not take
    loose: bool = False  # fixed only up to equality


Scope = Sequence[Value]

# <kind> stands for an operand.
_FORMS = {
    "int2": ["(<int4> % 5)::int2", "abs(<int2>)"],
    "int4": ["<int2>::int4 * <int2>", "<int4> / 3", "<int4> % 4", "length(<text>)", "<bool>::int",
             "cardinality(<ints>)", "(<ints>)[1]", "<domain> + 1", "octet_length(<bytea>)"],
    "int8": ["<int4>::int8 + <int4>", "<int4>::int8 * <int2>", "<int8> / 2", "<int8> % 10"],
    "float4": ["-<float4>", "<int2>::float4"],
    "float8": ["<float8> + <float4>", "<float8> * <int2>", "-<float8>", "abs(<float8>)"],
    "numeric": ["<numeric> + <price>", "<price> * <int4>", "<int8>::numeric", "round(<numeric>, 1)",
                "(<pair>).amount", "(<numerics>)[1]", "<price> / 3"],
    "text": ["<text> || <text>", "upper(<text>)", "left(<text>, 1)", '<caseless> COLLATE "C"',
             "<numeric>::text", "<jsonb> ->> 'a'", "<float8>::text", "<timestamptz>::text",
             "<mood>::text", "concat(<interval>, <bool>)"],
    "caseless": ["<text> COLLATE caseless"],
    "bool": ["<bool> AND <bool>", "<bool> OR <bool>", "NOT <bool>", "<bool> IS NOT TRUE",
             "<text> LIKE 'a%'", "<int4> = ANY (<ints>::int[])", "<jsonb> ? 'a'"],
    "date": ["<date> + <int2>", "<timestamptz>::date"],
    "timestamp": ["date_trunc('month', <timestamp>)", "<timestamptz> AT TIME ZONE 'Asia/Tokyo'"],
    "timestamptz": ["<timestamptz> + <interval>", "date_trunc('day', <timestamptz>)",
                    "date_bin('1 hour', <timestamptz>, '2000-01-01')", "<timestamp>::timestamptz"],
    "interval": ["<interval> + <interval>", "-<interval>"],
    "jsonb": ["to_jsonb(<numeric>)", "<jsonb> -> 'a'", "jsonb_build_array(<pair>, <text>)"],
    "ints": ["ARRAY[<int4>, <int4>]"],
    # A bare ROW() would be taken for a list of columns, by IN and by GROUP BY.
    "pair": ["coalesce(ROW(<numeric>, <varchar>)::pair)"],
}
_FORMS_OF_ANY_KIND = ["CASE WHEN <bool> THEN <same> ELSE <same> END", "coalesce(<same>, <same>)",
                      "CASE <int4> WHEN 1 THEN <same> WHEN 2 THEN <same> END",
                      "nullif(<same>, <same>)", "greatest(<same>, <same>)"]
_TESTS = ["<same> = <like>", "<same> <> <like>", "<same> < <like>", "<same> >= <like>",
          "<same> IS NULL", "<same> IS NOT NULL", "<same> IS DISTINCT FROM <same>",
          "<same> IN (<same>, <same>)", "<same> NOT BETWEEN <same> AND <same>"]


class Expressions:
    def __init__(self, random: Random, schema: Schema) -> None:
        self.random = random
        self.schema = schema
        self._aliases = 0
        self._allows_subqueries = True

    @contextlib.contextmanager
    def without_subqueries(self) -> Iterator[None]:
        before, self._allows_subqueries = self._allows_subqueries, False
        yield
        self._allows_subqueries = before

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def alias(self) -> str:
        self._aliases += 1
        return f"r{self._aliases}"

    def columns_of(self, alias: str) -> list[Value]:
        return [Value(f"{alias}.{name}", kind) for name, kind in self.schema.columns.items()]

    def any(self, scope: Scope, depth: int = 2, subqueries: bool = True) -> Value:
        kind = self.random.choice([value.kind for value in scope if value.kind] + ["bool"])
        return Value(self.of_kind(kind, scope, depth, subqueries), kind)

    def condition(self, scope: Scope, subqueries: bool = True) -> str:
        return self.of_kind("bool", scope, 2, subqueries, leaf_chance=0)

    def of_kind(self, kind: str, scope: Scope, depth: int = 2, subqueries: bool = True,
                leaf_chance: float = 0.45) -> str:
        columns = [value.sql for value in scope if value.kind == kind and not value.loose]
        if depth == 0 or (columns and self.chance(leaf_chance)):
            if columns and self.chance(0.8):
                return self.random.choice(columns)
            return KINDS[kind].literal(self.random)
        if subqueries and self._allows_subqueries and self.chance(0.25 if kind == "bool" else 0.06):
            return self._subquery(kind, scope)

        same = kind
        if kind == "bool" and scope and self.chance(0.65):
            tested = self.random.choice(scope)
            if tested.kind is None:
                return f"({tested.sql} IS NULL)"
            if tested.loose:
                return f"({tested.sql} <= {KINDS[tested.kind].literal(self.random)})"
            same, form = tested.kind, self.random.choice(_TESTS)
        else:
            form = self.random.choice(_FORMS.get(kind, []) * 2 + _FORMS_OF_ANY_KIND)
            # An enum's label can change, and so is refused wherever a subquery is.
            if form == "<mood>::text" and not self._allows_subqueries:
                form = "<numeric>::text"

        def operand(match: re.Match[str]) -> str:
            wanted = {"same": same, "like": self.random.choice(comparable_with(same))}
            return self.of_kind(wanted.get(match[1], match[1]), scope, depth - 1, subqueries)

        sql = re.sub(r"<(\w+)>", operand, form)
        collation = KINDS[kind].collation
        return f"(({sql}) COLLATE {collation})" if collation else f"({sql})"

    def link(self, scope: Scope, table: str, alias: str) -> str:
        """A join condition that matches few enough of the table's rows."""
        own = self.columns_of(alias)
        if table == LARGE_TABLE:
            kind = self.random.choice(["int4", "int4", "int4", "int8", "int2"])
            terms = [f"{alias}.id = {self.of_kind(kind, scope, 1, False, leaf_chance=0.8)}"]
        else:
            terms = [self._comparison(scope, own) for _ in range(self.random.choice([1, 1, 1, 2]))]
        if self.chance(0.3):
            terms.append(self.condition(self.random.choice([own, scope, [*scope, *own]]), False))
        return " AND ".join(terms)

    def table(self) -> str:
        return self.random.choice([*SMALL_TABLES, "small", LARGE_TABLE, LARGE_TABLE])

    def _comparison(self, scope: Scope, own: Scope) -> str:
        column = self.random.choice(own)
        assert column.kind is not None
        others = [value.sql for value in scope
                  if value.kind in comparable_with(column.kind) and not value.loose]
        other = self.random.choice(others or [KINDS[column.kind].literal(self.random)])
        operator = self.random.choice(["="] * 8 + ["<", "IS NOT DISTINCT FROM"])
        left, right = self.random.sample([column.sql, other], 2)
        return f"({left} {operator} {right})"

    def _subquery(self, kind: str, scope: Scope) -> str:
        table, alias = self.table(), self.alias()
        own = self.columns_of(alias)
        rows = f"FROM {table} {alias} WHERE {self.link(scope, table, alias)}"
        if kind != "bool":
            value = self.of_kind(kind, own, 1, False)
            return f"(SELECT {value} {rows} ORDER BY {alias}.id LIMIT 1)"
        negation = self.random.choice(["", "NOT "])
        if self.chance(0.5):
            return f"({negation}EXISTS (SELECT {rows}))"
        column = self.random.choice(own)
        assert column.kind is not None
        if table != LARGE_TABLE and self.chance(0.6):
            rows = f"FROM {table} {alias}"
        tested = self.of_kind(column.kind, scope, 1, False)
        return f"({tested} {negation}IN (SELECT {column.sql} {rows}))"

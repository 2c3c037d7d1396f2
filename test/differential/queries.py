"""Random queries whose result SQL determines, but for the choice among equal values."""

from dataclasses import dataclass, field

from differential.expressions import Expressions, Scope, Value
from differential.kinds import KINDS, spelling
from differential.sources import Source, nest, random_source


@dataclass(frozen=True)
class Query:
    sql: str
    targets: list[Value]
    raises: bool = False  # for some events, whichever others there are
    has_unforeseen_errors: bool = False  # so its dead letters for errors are not compared
    model: str | None = None  # what to run over tables, if not the same text
    options: list[str] = field(default_factory=list)
    relations: dict[str, str] = field(default_factory=dict)  # that the model reads, by name
    late: str | None = None  # a query for the ids of the late events


# The kind of the argument, the call, and the kind of its result.
_AGGREGATES = [
    ("int2", "sum({})", "int8"), ("int4", "sum({})", "int8"), ("int8", "sum({})", "numeric"),
    ("int4", "avg({})", "numeric"), ("int8", "avg({})", "numeric"), ("int4", "bit_xor({})", "int4"),
    ("int4", "var_samp({})", "numeric"), ("price", "stddev_pop({})", "numeric"),
    ("numeric", "sum({})", "numeric"), ("numeric", "avg({})", "numeric"),
    ("price", "sum({})", "numeric"), ("price", "avg({})", "numeric"),
    ("numeric", "total({})", "numeric"), ("float8", "sum({})", "float8"),
    ("float4", "sum({})", "float4"), ("float8", "avg({})", None), ("interval", "sum({})", None),
    ("interval", "avg({})", None), ("bool", "bool_and({})", "bool"),
    ("bool", "bool_or({})", "bool"),
    ("int4", "percentile_cont(0.25) WITHIN GROUP (ORDER BY {})", None),
    ("int4", "percentile_disc(ARRAY[0, 0.5, 1]) WITHIN GROUP (ORDER BY {} DESC)", "ints"),
    ("int4", "rank(2) WITHIN GROUP (ORDER BY {} NULLS FIRST)", "int8"),
    ("text", "string_agg({0}, ',' ORDER BY {0})", "text"),
    ("int4", "gathered({0} ORDER BY {0} DESC)", None),
    ("int8", "sum(DISTINCT {})", "numeric"), ("text", "array_agg(DISTINCT {})", None),
]

# Each raises for one event in some dozens.
_RAISING = ["100 / ({} % 61 - 7)", "({} % 47 / 46) + 2147483647",
            "(CASE WHEN {} % 53 = 3 THEN 'x' ELSE '1' END)::int", "({} % 59 - 1)::natural_number"]


def random_query(make: Expressions) -> Query:
    source = random_source(make)
    # PostgreSQL may skip an expression whose row a later condition drops, so only a query with no
    # such condition is given one that raises.
    raising = []
    if make.schema.events < 1000 and make.chance(0.15):
        raising = [Value(f"({make.random.choice(_RAISING).format(source.event_id)})", "int4")]
    if not raising and make.chance(0.05):
        return _with_failing_groups(make, source)
    query = (grouped if make.chance(0.72) else ungrouped)(make, source, raising)
    if raising or not make.chance(0.25):
        return query
    above = nest(make, query.sql, query.targets)
    if make.chance(0.6):
        above.conditions.append(make.condition(above.scope))
    targets = [*make.random.sample(above.scope, make.random.randint(1, len(above.scope))),
               make.any(above.scope)]
    return Query(above.select(targets), targets)


def representative(value: Value) -> Value:
    """What is left of a value that stands for all that equal it."""
    return Value(value.sql, value.kind, value.kind is not None and KINDS[value.kind].loose)


def ungrouped(make: Expressions, source: Source, raising: Scope = ()) -> Query:
    targets = [*source.keys, *(make.any(source.scope) for _ in range(make.random.randint(1, 4))),
               *raising]
    distinct = make.chance(0.4)
    if distinct:
        targets = [representative(value) for value in targets]
    return Query(source.select(targets, "DISTINCT" if distinct else ""), targets, bool(raising))


def random_aggregate(make: Expressions, scope: Scope) -> Value:
    value = make.any(scope, 1)
    assert value.kind is not None
    if make.chance(0.5):
        present = [value.kind for value in scope]
        kind, call, result = make.random.choice(
            [each for each in _AGGREGATES if each[0] in present] * 3 + _AGGREGATES)
        aggregate = Value(call.format(make.of_kind(kind, scope, 1)), result)
    else:
        picks = ["mode() WITHIN GROUP (ORDER BY {})",
                 "percentile_disc(0.5) WITHIN GROUP (ORDER BY {})"]
        if KINDS[value.kind].has_extremes:
            picks += ["min({})", "max({})"] * 2
        aggregate = make.random.choice([
            Value("count(*)", "int8"), Value(f"count({value.sql})", "int8"),
            Value(f"count(DISTINCT {value.sql})", "int8"),
            Value(f"count(DISTINCT ({value.sql}, {make.any(scope, 0).sql}))", "int8"),
            Value(f"nulls_in({value.sql})", "int8"),
            Value(f"jsonb_agg({value.sql} ORDER BY {spelling(value.sql)})", "jsonb"),
            *(representative(Value(make.random.choice(picks).format(value.sql), value.kind))
              for _ in range(3))])
    if not make.chance(0.25):
        return aggregate
    return Value(f"{aggregate.sql} FILTER (WHERE {make.condition(scope)})", aggregate.kind,
                 aggregate.loose)


def random_keys(make: Expressions, source: Source) -> list[Value]:
    keys = [make.random.choice(source.scope) if make.chance(0.65) else make.any(source.scope)
            for _ in range(make.random.choice([0, 1, 1, 1, 2, 2, 3]))]
    if make.chance(0.15):
        keys.append(Value(f"({source.event_id} % 700)", "int4"))
    return [representative(key) for key in dict.fromkeys(keys)]


def _grouping_sets(make: Expressions, keys: list[str]) -> str:
    sets = ", ".join(f"({', '.join(key for key in keys if make.chance(0.5))})" for _ in range(2))
    return make.random.choice([
        f"ROLLUP ({', '.join(keys)})", f"CUBE ({', '.join(keys)})",
        f"{keys[0]}, ROLLUP ({', '.join(reversed(keys))})",
        f"GROUPING SETS ({sets}, ({', '.join(keys)}))"])


def grouped(make: Expressions, source: Source, raising: Scope = ()) -> Query:
    keys = random_keys(make, source)
    results = [random_aggregate(make, source.scope)
               for _ in range(make.random.randint(0 if keys else 1, 4))]
    results += [Value(f"sum({value.sql})", "int8") for value in raising]
    grouping, quantifier = [key.sql for key in keys], ""
    # Before version 18, PostgreSQL itself mistakes expressions over the keys of grouping sets.
    usable = keys + results
    if keys and make.chance(0.3):
        results.append(Value(f"GROUPING({', '.join(grouping)})", "int4"))
        grouping = [_grouping_sets(make, grouping)]
        quantifier = make.random.choice(["", "DISTINCT "])
        usable = results
    targets = source.keys + [key for key in keys if make.chance(0.9)] + results
    if not targets or make.chance(0.3):
        targets.append(make.any(usable, subqueries=False))
    sql = source.select(targets)
    if grouping := [key.sql for key in source.keys] + grouping:
        sql += f"\nGROUP BY {quantifier}{', '.join(grouping)}"
    if not raising and make.chance(0.25):
        sql += f"\nHAVING {make.condition([*usable, Value('count(*)', 'int8')], False)}"
    return Query(sql, targets, bool(raising))


def _with_failing_groups(make: Expressions, source: Source) -> Query:
    """A group's row goes whenever its count is a multiple of three, and comes back afterwards."""
    keys = random_keys(make, source)
    targets = [*keys, random_aggregate(make, source.scope), Value("6 / (count(*) % 3)", "int8")]
    sql = source.select(targets) + f"\nGROUP BY {', '.join(key.sql for key in keys) or '()'}"
    return Query(sql, targets, has_unforeseen_errors=True,
                 model=f"{sql}\nHAVING count(*) % 3 <> 0")

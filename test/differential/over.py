"""Random calls with OVER. The model orders ties by id, and leaves out rows that must wait."""

import re

from differential.expressions import Expressions, Scope, Value
from differential.queries import random_aggregate
from differential.windows import Input, Window, Windows, by, in_order, out_of_order


def random_over(windows: Windows, source: Input) -> Window:
    """Its call is a subquery with the input's columns and some more."""
    make, alias = windows.make, windows.make.alias()
    scope = make.columns_of(alias)
    by_time = make.chance(0.6)
    partition = by([f"{alias}.{name}" for name in windows.partition()])
    order = f"{partition} ORDER BY {alias}.ts" if by_time else partition
    strict_order = f"{order}, {alias}.id" if by_time else f"{order} ORDER BY {alias}.id"
    where = f" WHERE {make.condition(scope)}" if make.chance(0.3) else ""

    live, model, leads, is_complete = [], [], [0], "true"
    columns: dict[str, str | None] = {}
    for number in range(make.random.randint(1, 3)):
        how = make.random.choice(["rows", "rows", "lag", "lead", "row_number"]
                                 + ["range"] * 3 * by_time)
        frame, distance = "", make.random.choice([0, 1, 1, 2, 5, 40])
        if how == "row_number":
            value = Value("row_number()", "int8")
        elif how in ("lag", "lead"):
            value = _neighbour(make, scope, how, distance)
            if how == "lead":
                leads.append(distance)
        elif how == "range":
            value = _aggregate(make, scope)
            reach = windows.timeline.length(0, 1, 2, 5, 20).elapsed
            frame = make.random.choice(["", "RANGE UNBOUNDED PRECEDING", f"RANGE {reach} PRECEDING",
                                        f"RANGE BETWEEN {reach} PRECEDING AND CURRENT ROW"])
            is_complete = f"{alias}.ts < (SELECT watermark FROM present)"
        elif make.chance(0.25):
            value, frame = _aggregate(make, scope), "ROWS UNBOUNDED PRECEDING"
        else:
            value = (Value(f"array_agg({alias}.id)", "ints") if make.chance(0.25)
                     else _aggregate(make, scope))
            frame = f"ROWS {distance} PRECEDING"
        name = f"o{number}"
        columns[name] = value.kind
        live.append(f"{value.sql} OVER ({order} {frame}) AS {name}")
        model.append(f"{value.sql} OVER ({order if how == 'range' else strict_order} {frame})"
                     f" AS {name}")

    passed = Input(source.name, f"(SELECT * FROM {source.model} {alias}{where})")
    rows = f"""
        SELECT {', '.join([*make.schema.columns, *columns])}
        FROM (SELECT *, {', '.join(model)},
                     lead({is_complete}, {max(leads)}) OVER ({strict_order}) AS is_ready
              FROM {in_order(passed) if by_time else passed.model} {alias}) framed
        WHERE is_ready"""
    return Window(f"(SELECT *, {', '.join(live)}\nFROM {source.name} {alias}{where})", rows,
                  out_of_order(passed) if by_time else None, columns)


def _neighbour(make: Expressions, scope: Scope, function: str, distance: int) -> Value:
    value = make.any(scope, 1)
    assert value.kind is not None
    arguments = [value.sql]
    if distance != 1 or make.chance(0.5):
        arguments.append(str(distance))
        if make.chance(0.4):
            arguments.append(make.of_kind(value.kind, scope, 0))
    return Value(f"{function}({', '.join(arguments)})", value.kind)


def _aggregate(make: Expressions, scope: Scope) -> Value:
    """One that PostgreSQL takes with OVER, and that makes no choice among equal values."""
    while True:
        value = random_aggregate(make, scope)
        if not value.loose and not re.search(r"\(DISTINCT|ORDER BY", value.sql):
            return value

"""Random preferences over the rows of changing_rows.py, and their meaning in stock SQL."""

from dataclasses import dataclass
from random import Random

# Each is the preference, and a value of which less is better. `@` stands for a row's alias.
BASES = {
    "i LOWEST": "@i",
    "i HIGHEST": "-@i",
    "f HIGHEST": "-@f",
    "f::real / 3 LOWEST": "@f",
    "n - 1.5 HIGHEST": "-@n",
    "word COLLATE \"C\" LOWEST": "@word COLLATE \"C\"",
    "m LOWEST": "@m",
    "(g > 1) HIGHEST": "@g <= 1",
    "i AROUND 20": "abs(@i - 20)",
    "n AROUND 1.25": "abs(@n - 1.25)",
    "f BETWEEN 2 AND 4.5": "CASE WHEN @f IS NOT NULL THEN greatest(2 - @f, @f - 4.5, 0) END",
    "ts AROUND '1970-01-01 00:02+00'": "abs(extract(epoch FROM @ts) - 120)",
    "point(i, g) AROUND '(9, 1)'": "(@i - 9) ^ 2 + (@g - 1) ^ 2",
    "m IN ('glad', 'sad')": "@m = 'fine'",
    "i NOT IN (1, 2, 3, 4, 5)": "@i BETWEEN 1 AND 5",
    "g IN (3) NOT IN (0, 1)": "(ARRAY[2, 2, 1, 0, 1])[@g + 1]",
    "g LAYERED ((2), (4, 1), OTHERS, (0))": "(ARRAY[3, 1, 0, 2, 1])[@g + 1]",
}


@dataclass
class Preference:
    """The conditions are on two rows, `x` and `y`."""

    sql: str
    is_better: str
    is_equal: str

    def best_of(self, source: str, columns: str, grouping: str = "") -> str:
        same = f"x.{grouping} IS NOT DISTINCT FROM y.{grouping} AND " if grouping else ""
        return f"""WITH r AS MATERIALIZED (SELECT * FROM {source} r) SELECT {columns} FROM r y
                   WHERE NOT EXISTS (SELECT FROM r x WHERE {same}{self.is_better})"""

    def beaten_pairs(self, source: str, grouping: str = "") -> str:
        same = f"x.{grouping} IS NOT DISTINCT FROM y.{grouping} AND " if grouping else ""
        return f"SELECT x.id, y.id FROM {source} x, {source} y WHERE {same}{self.is_better}"


def random_preference(random: Random, depth: int = 2) -> Preference:
    if depth == 0 or random.random() < 0.2:
        sql = random.choice(list(BASES))
        x, y = (f"({BASES[sql].replace('@', alias)})" for alias in ("x.", "y."))
        return Preference(sql, f"coalesce({x} < {y}, {x} IS NOT NULL)",
                          f"{x} IS NOT DISTINCT FROM {y}")
    p, q = (random_preference(random, depth - 1) for _ in range(2))
    is_equal = f"({p.is_equal} AND {q.is_equal})"
    if random.random() < 0.35:
        return Preference(f"({p.sql} PRIOR TO {q.sql})",
                          f"({p.is_better} OR {p.is_equal} AND {q.is_better})", is_equal)
    return Preference(f"({p.sql} AND {q.sql})",
                      f"({p.is_better} AND ({q.is_better} OR {q.is_equal})"
                      f" OR {p.is_equal} AND {q.is_better})", is_equal)


def first_by_levels(ids: list[int], beaten_pairs: list[tuple[int, int]], count: int) -> list[int]:
    """TOP: the best of one group, then the best of the rest, and so on; the lesser ID first."""
    left = set(ids)
    taken: list[int] = []
    while left and len(taken) < count:
        best = left - {loser for winner, loser in beaten_pairs if winner in left}
        taken += sorted(best)
        left -= best
    return taken[:count]

"""The SQL types that columns and expressions take, with values that tend to break things."""

from dataclasses import dataclass
from random import Random

DEFINITIONS = """
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TYPE pair AS (amount numeric, label text);
CREATE DOMAIN natural_number AS integer CHECK (VALUE >= 0);
"""

# Too long for a btree entry even when compressed.
LONG = Random(0).randbytes(3000).hex()


@dataclass(frozen=True)
class Kind:
    type: str
    values: tuple[str, ...]
    collation: str = ""
    # Equal values can look different, and SQL leaves open which of them stands for a group.
    loose: bool = False
    has_extremes: bool = True  # min() and max()

    @property
    def declaration(self) -> str:
        return f"{self.type} COLLATE {self.collation}" if self.collation else self.type

    def literal(self, random: Random) -> str:
        value = random.choice([value for value in self.values if len(value) < len(LONG)])
        return f"('{value}'::{self.declaration})"


# Floats are short binary fractions, so that their sums do not depend on the order of the terms.
_FLOATS = ("0", "-0", "1", "0.5", "-2.25", "3", "8", "NaN", "Infinity", "-Infinity")

KINDS = {
    "int2": Kind("smallint", ("0", "1", "2", "3", "-1", "7", "100")),
    "int4": Kind("integer", ("0", "1", "2", "3", "-1", "65537", "2147483647", "-2147483648")),
    "int8": Kind("bigint", ("0", "1", "2", "-1", "4294967297", "9223372036854775807",
                            "-9223372036854775808")),
    "float4": Kind("real", _FLOATS, loose=True),
    "float8": Kind("double precision", _FLOATS, loose=True),
    "numeric": Kind("numeric", ("0", "0.00", "1", "1.0", "1.00", "2", "-0.5", "1e-20", "9" * 40,
                                "NaN", "Infinity"), loose=True),
    "price": Kind("numeric(10,2)", ("0", "1", "2", "0.01", "-19.99", "99999999.99"), loose=True),
    "text": Kind("text", ("", "a", "A", "a ", "b", "é", "1", LONG, LONG + "x"), '"C"'),
    "caseless": Kind("text", ("", "a", "A", "b", "B", "é", "É", "e\u0301", LONG, LONG.upper()),
                     "caseless", loose=True),
    "varchar": Kind("varchar(5)", ("", "a", "A", "a ", "b")),
    "bpchar": Kind("bpchar", ("", " ", "a", "a  ", "A", "b"), loose=True),
    "bytea": Kind("bytea", ("", "\\x00", "\\x0000", "\\xff"), has_extremes=False),
    "bool": Kind("boolean", ("true", "false"), has_extremes=False),
    "date": Kind("date", ("2024-02-29", "2024-03-31", "1999-12-31", "infinity", "-infinity")),
    "timestamp": Kind("timestamp", ("2024-02-29", "2024-03-31 02:30", "1999-12-31 23:59:59.999999",
                                    "infinity")),
    "timestamptz": Kind("timestamptz", ("2024-02-29 00:00+00", "2024-03-31 01:00+00",
                                        "2024-03-31 02:00+01", "1960-01-01", "-infinity")),
    "interval": Kind("interval", ("0", "1 day", "24 hours", "1 month", "30 days", "-1.5 seconds"),
                     loose=True),
    "uuid": Kind("uuid", ("0" * 32, "0" * 31 + "1", "f" * 32), has_extremes=False),
    "jsonb": Kind("jsonb", ("null", "1", "1.0", '"a"', "[]", '{"a": 1}', '{"a": 1.00}',
                            '{"a": "b", "c": [1]}'), loose=True, has_extremes=False),
    "ints": Kind("integer[]", ("{}", "{1}", "{1,2}", "{1,NULL}", "[0:0]={1}", "{{1,2},{3,3}}")),
    "numerics": Kind("numeric[]", ("{}", "{1.0}", "{1.00}", "{NaN,NULL}"), loose=True),
    "mood": Kind("mood", ("sad", "fine", "glad")),
    "pair": Kind("pair", ("(1.0,a)", "(1.00,a)", "(1,b)", "(,)", "(2,)"), loose=True,
                 has_extremes=False),
    "words": Kind("text[]", ("{}", "{a}", "{A}", "{a,NULL}"), "caseless", loose=True),
    "range": Kind("numrange", ("empty", "[1.0,2)", "[1.00,2)", "(,2]"), loose=True,
                  has_extremes=False),
    "money": Kind("money", ("0", "1.25", "-7")),  # sorts, but has no hash function
    "name": Kind("name", ("", "a", "A", "n" * 63), has_extremes=False),
    "domain": Kind("natural_number", ("0", "1", "2", "5")),
}

# Kinds that an operator compares with each other.
_FAMILIES = (("int2", "int4", "int8", "domain", "numeric", "price"), ("int2", "float4", "float8"),
             ("date", "timestamp", "timestamptz"), ("text", "varchar"), ("caseless", "varchar"))


def comparable_with(kind: str) -> list[str]:
    return [kind, *(other for family in _FAMILIES if kind in family for other in family)]


def spelling(sql: str) -> str:
    """Text that tells equal values apart. A cast to text would drop the padding of a bpchar."""
    return f"format('%L', {sql}) COLLATE \"C\""

"""Random inputs of COPY FROM: columns, options, and data that is mostly right."""

import struct
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

Spelling = Callable[[Random], str]


def _digits(random: Random, most: int) -> str:
    return "".join(random.choices("0123456789", k=random.randint(1, most)))


def _signed(most: int) -> Spelling:
    return lambda random: random.choice(("", "", "-")) + _digits(random, most)


def _decimal(whole: int, decimals: int) -> Spelling:
    return lambda random: _signed(whole)(random) + random.choice(
        ("", ".", "." + _digits(random, decimals), "." + _digits(random, decimals)))


def _float(random: Random) -> str:
    return _decimal(9, 22)(random) + random.choice(("", "", f"e{random.randint(-12, 25)}", "E+3"))


def _date(random: Random) -> str:
    year = random.choice((2024, 2024, 2023, 2011, 1900, 1883, random.randint(1, 9999)))
    month, day = random.choice(((3, random.randint(8, 31)), (10, random.randint(1, 31)),
                                (11, random.randint(1, 20)), (12, random.randint(28, 31)),
                                (random.randint(1, 12), random.randint(1, 28))))
    return f"{year:04}-{month:02}-{day:02}"


def _time(random: Random) -> str:
    clock = f"{random.choice((0, 1, 2, 3, 12, 23)):02}:{random.randint(0, 59):02}:" \
            f"{random.choice((0, 30, 59)):02}"
    fraction = random.choice(("", "." + _digits(random, 3), "." + _digits(random, 10), ".9999995",
                              ".0000005", ".9999999"))
    offset = random.choice(("", "", "Z", "+00", "-08", "+05:30", "-0345", "+15:59", " UTC", " +01"))
    rest = clock + fraction + offset
    return _date(random) + random.choice(("", " " + rest, " " + rest, "T" + rest))


def _close_time(random: Random) -> str:
    """One that is likely to share its day, its second or its offset with the one before."""
    day = random.choice(("2024-03-10",) * 5 + ("2024-03-11",))
    clock = random.choice((" 01:59:59",) * 5 + (" 03:00:00", "T01:59:59"))
    fraction = random.choice(("", ".5", ".05", ".0530"))
    offset = random.choice(("+05",) * 5 + ("", "Z", "-05", "+0530", "+05:30"))
    return day + random.choice((clock + fraction + offset,) * 9 + ("",))


def _text(most: int) -> Spelling:
    letters = [*"abcNx01 .", *"\\\"',;|\t\n\r\b", "é", "ß"]
    return lambda random: "".join(random.choices(
        letters, [30] * 9 + [random.choice((0, 0, 9))] * 12, k=random.randint(0, most)))


def _one_of(*spellings: str) -> Spelling:
    return lambda random: random.choice(spellings)


_NUMBERS = ("", " 1", "1 ", "+1", "-", "--1", "-0", "1_000", "0x1F", "1.5", "1e3", "１", "NaN",
            "-Infinity", "inf", ".", "-.5", ".5", "1..2", "1e", "32767", "32768", "-32768",
            "-32769", "2147483647", "2147483648", "-2147483648", "9223372036854775807",
            "9223372036854775808", "-9223372036854775808", "18446744073709551617", "1e-40",
            "1e-320", "1e-400", "3.5e38", "1e400", "0e999", "999.995", "999.99", "1000", "-0.000",
            "9" * 38, "9" * 45, "0." + "0" * 36 + "1")
_TIMES = ("", "infinity", "epoch", "0000-01-01", "2023-02-29", "2024-02-29", "2024-13-01",
          "2024-00-10", "2024-1-2", "01/02/2024", "2024-01-01 24:00:00", "2024-01-01 24:00:01",
          "2024-01-01 23:59:60", "2024-01-01 10:60:00", "2024-01-01 10:00", "2024-01-01 10:00:00.",
          "2024-01-01 10:00:00+16", "2024-01-01 10:00:00+01:60", "2024-01-01t10:00:00z",
          "2024-01-01 10:00:00+1", "2024-01-01 10:00:00+01:30:15", "2024-01-01 10:00:00 BC",
          "2024-01-01_10:00:00", "0001-01-01 00:00:00+15", "9999-12-31 23:59:59.999999-15")

# For each type: what it takes, and what it may or may not.
TYPES: dict[str, tuple[Spelling, tuple[str, ...]]] = {
    "boolean": (_one_of("t", "f", "true", "FALSE", "True", "1", "0", "yes"), ("", "tr", "2", "o")),
    "smallint": (_signed(4), _NUMBERS),
    "integer": (_signed(9), _NUMBERS),
    "bigint": (_signed(18), _NUMBERS),
    "real": (_float, _NUMBERS),
    "double precision": (_float, _NUMBERS),
    "numeric": (_decimal(22, 22), _NUMBERS),
    "numeric(5, 2)": (_decimal(2, 3), _NUMBERS),
    "numeric(60, 30)": (_decimal(12, 12), _NUMBERS),
    "numeric(3, -1)": (_signed(3), _NUMBERS),
    "numeric(2, 4)": (_one_of("0", "0.001", "0.0099", "-0.00123"), _NUMBERS),
    "date": (_date, _TIMES),
    "timestamp": (_time, _TIMES),
    "timestamptz": (_time, _TIMES),
    "timestamp with time zone": (_close_time, _TIMES),
    "timestamptz(2)": (_time, _TIMES),
    "text": (_text(90), ("\\.", "\\N", "NULL", "x" * 70_000)),
    "varchar(4)": (_text(4), ("abcde", "abcd  ", "éééé", "ééééé")),
    "char(3)": (_text(3), ("abcd",)),
    "uuid": (lambda random: str(uuid.UUID(int=random.getrandbits(128))),
             ("", "A" * 32, "{%s}" % uuid.UUID(int=1), "-1234567-1234-1234-1234-123456789abc",
              "ABCDEFAB-1234-1234-1234-123456789abg", "ABCDEFAB-1234-1234-1234-123456789abc")),
    "jsonb": (_one_of('{"a": "b\\n", "c": [1, 2]}', "null", "1.50"), ("", "{")),
    "interval": (_one_of("1 day", "-00:01:02.5"), ("soon",)),
    "integer[]": (_one_of("{}", "{1,NULL}"), ("{1",)),
    "small": (_signed(2), ("100", "x")),
    "mood": (_one_of("sad", "glad"), ("mad",)),
}

DEFINITIONS = """
    CREATE DOMAIN small AS int CHECK (VALUE < 100);
    CREATE TYPE mood AS ENUM ('sad', 'glad')"""

ZONES = ("UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia",
         "<+0330>-3:30", "XXX-100YYY,M3.2.0,M11.1.0")


@dataclass(frozen=True)
class Case:
    columns: str
    copied: str  # the names
    options: str
    settings: str
    data: bytes
    rows: int


@dataclass(frozen=True)
class _Dialect:
    csv: bool
    delimiter: str
    quote: str
    escape: str
    null: str

    def field(self, random: Random, value: str | None) -> str:
        if value is None:
            return self.null
        if not self.csv:
            spelled = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\b": random.choice(("\b", "\\b")),
                       "\t": "\\t", self.delimiter: "\\" + self.delimiter}
            if random.random() < 0.02:
                spelled |= {"a": "\\141", "b": "\\x62", "c": "\\c"}
            return "".join(spelled.get(each, each) for each in value)
        if value != self.null and random.random() < 0.8 and not (
                {self.delimiter, self.quote, "\n", "\r"} & set(value)):
            return value
        return self.quote + "".join(self.escape * (each in (self.quote, self.escape)) + each
                                    for each in value) + self.quote


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _textual(random: Random, names: list[str], rows: list[list[str | None]]) -> tuple[str, bytes]:
    csv = random.random() < 0.6
    quote = random.choice("\"\"\"'\\")
    dialect = _Dialect(csv, random.choice(",,,;|\t:"), quote,
                       random.choice((quote, quote, quote, "\\", ",", "x")),
                       random.choice(("", "", "\\N", "NULL", "0")))
    options = [f"DELIMITER {_quoted(dialect.delimiter)}"]
    if not (csv and quote in dialect.null):
        options.append(f"NULL {_quoted(dialect.null)}")
    if csv:
        options += ["FORMAT csv", f"QUOTE {_quoted(quote)}", f"ESCAPE {_quoted(dialect.escape)}"]
        options += [f"{option} ({random.choice(names)})"
                    for option in ("FORCE_NULL", "FORCE_NOT_NULL") if random.random() < 0.1]
    lines = [dialect.delimiter.join(dialect.field(random, each) for each in row) for row in rows]
    if random.random() < 0.2:
        options.append(f"HEADER {random.choice(('true', 'match'))}")
        lines.insert(0, dialect.delimiter.join(names))
    if random.random() < 0.1:
        lines.insert(random.randint(0, len(lines)), "\\.")
    end = random.choice(("\n", "\n", "\n", "\r\n", "\r\n", "\r"))
    encoding = random.choice(("utf8", "utf8", "utf8", "latin1"))
    options.append(f"ENCODING {encoding}")
    text = end.join(lines) + random.choice((end, end, ""))
    return ", ".join(options), text.encode(encoding, "replace")


def _binary(rows: list[list[bytes | None]]) -> bytes:
    def field(value: bytes | None) -> bytes:
        return struct.pack("!i", -1) if value is None else struct.pack("!i", len(value)) + value

    body = b"".join(struct.pack("!h", len(row)) + b"".join(map(field, row)) for row in rows)
    return b"PGCOPY\n\xff\r\n\0" + bytes(8) + body + b"\xff\xff"


def _damaged(random: Random, data: bytes) -> bytes:
    place = random.randint(0, len(data))
    added = random.choice((b"", b"", b"\n", b"\r", b"\\", b"\\.", b'"', b"'", b",", b"\t", b"\0",
                           b"\xff", b"\x7f", b"\xc3", random.randbytes(1)))
    rest = b"" if random.random() < 0.1 else data[place + random.choice((0, 1, 1, len(added))):]
    return data[:place] + added + rest


# Gives the binary form of each of a type's spellings, or None for one that it refuses.
Sender = Callable[[str, list[str | None]], list[bytes | None]]


def random_case(random: Random, send: Sender) -> Case:
    types = random.choices(list(TYPES), k=random.choice((1, 2, 3, 5, 9)))
    names = [f"c{number}" for number in range(len(types))]
    columns = [f"{name} {type_}" for name, type_ in zip(names, types)]
    if random.random() < 0.15:
        columns[-1] += " NOT NULL"
    for extra in ("gone int", "n serial", "note text DEFAULT 'x' || 1", "nothing text",
                  "late int DEFAULT 1 / (90 - nextval('numbers'))",
                  "CONSTRAINT rare CHECK (hashtext(c0::text) % 97 <> 0)",
                  "copy bool GENERATED ALWAYS AS (c0 IS NULL) STORED"):
        if random.random() < 0.07:
            columns.append(extra)
    random.shuffle(columns)

    nulls = random.choice((0, 0, 0.01, 0.3))
    count = random.choice((3, 30, 30, 200, 200, 200, 1500))
    values = [[None if random.random() < nulls else TYPES[type_][0](random) for _ in range(count)]
              for type_ in types]
    for _ in range(random.choice((0, 1, 1, 2))):
        column = random.randrange(len(types))
        values[column][random.randrange(count)] = random.choice(TYPES[types[column]][1])

    if random.random() < 0.25:
        # With no limit, so that the column has something to round or refuse.
        sent = [send("text" if "char" in type_ else type_.partition("(")[0],
                     column) for type_, column in zip(types, values)]
        options, data = "FORMAT binary", _binary([list(row) for row in zip(*sent)])
    else:
        options, data = _textual(random, names, [list(row) for row in zip(*values)])
    for _ in range(random.choice((0, 0, 0, 1, 1, 2))):
        data = _damaged(random, data)
    settings = (f"SET LOCAL timezone = '{random.choice(ZONES)}';"
                f"SET LOCAL datestyle = 'ISO, {random.choice(('MDY', 'DMY', 'YMD'))}'")
    return Case(", ".join(columns), ", ".join(names), options, settings, data, count)

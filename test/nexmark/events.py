"""The people, auctions and bids of an auction site, each a function of its event's number.

Of each 50 events the first is a person, the next three are auctions and the rest are bids.
"""

from dataclasses import dataclass

from harness.database import Database

_ROUND = 50
_FIRST_ID = 1000
_OPEN_AUCTIONS = 100
_ACTIVE_PEOPLE = 1000
# The hot auction, bidder and seller stay the same for so many new ones.
_HOT_SPELL = 100

# Whatever their number, the events take this many seconds.
_SPAN = 100

_NEWEST_PERSON = f"(i / {_ROUND})"
_NEWEST_AUCTION = f"(i / {_ROUND} * 3 + least(i % {_ROUND}, 3) - 1)"


def _below(seed: int, size: int | str) -> str:
    return f"((hashint8extended(i, {seed}) & 2147483647) % {size})"


def _one_of(seed: int, *words: str) -> str:
    return f"('{{{','.join(words)}}}'::text[])[1 + {_below(seed, len(words))}]"


def _letters(seed: int, length: int) -> str:
    parts = (f"md5((i * 1000 + {seed * 20 + part})::text)" for part in range(length // 32 + 1))
    return f"left({' || '.join(parts)}, {length})"


def _price(seed: int) -> str:
    return f"round(100 * 10 ^ (6 * {_below(seed, 2**30)} / {2**30}::float8))::bigint"


def _pick(seed: int, newest: str, recent: int, hot_in_four: int, hot_place: int = 0) -> str:
    """The ID of the hot one, or else of any recent one."""
    return (f"{_FIRST_ID} + CASE WHEN {_below(seed, 4)} < {hot_in_four} "
            f"THEN {newest} / {_HOT_SPELL} * {_HOT_SPELL} + {hot_place} "
            f"ELSE {newest} - {_below(seed + 100, f'least({newest} + 1, {recent})')} END")


@dataclass(frozen=True)
class Kind:
    name: str
    places: str  # among the 50
    columns: dict[str, str]  # definitions, and their values from `i`, `ts` and the `step` between


_CHANNEL = _below(22, 10000)

KINDS = [
    Kind("person", "= 0", {
        "id bigint": f"{_FIRST_ID} + {_NEWEST_PERSON}",
        "name text": f"'user ' || {_letters(1, 8)}",
        "email text": f"{_letters(2, 10)} || '@example.com'",
        "card text": _letters(3, 19),
        "city text": _one_of(4, "Boise", "Eugene", "Fresno", "Laramie", "Spokane", "Tucson"),
        "state text": _one_of(5, "AZ", "CA", "ID", "OR", "WA", "WY"),
        "ts timestamptz": "ts",
        "extra text": _letters(6, 120)}),
    Kind("auction", "BETWEEN 1 AND 3", {
        "id bigint": f"{_FIRST_ID} + {_NEWEST_AUCTION}",
        "item text": _letters(7, 20),
        "description text": _letters(8, 100),
        "initial_bid bigint": _price(9),
        "reserve bigint": f"{_price(9)} + {_price(10)}",
        "ts timestamptz": "ts",
        "expires timestamptz": f"ts + step * (1 + {_below(11, 2 * _OPEN_AUCTIONS * _ROUND // 3)})",
        "seller bigint": _pick(12, _NEWEST_PERSON, _ACTIVE_PEOPLE, 3),
        "category bigint": f"10 + {_below(13, 5)}",
        "extra text": _letters(14, 324)}),
    Kind("bid", "> 3", {
        "auction bigint": _pick(15, _NEWEST_AUCTION, _OPEN_AUCTIONS, 2),
        "bidder bigint": _pick(16, _NEWEST_PERSON, _ACTIVE_PEOPLE, 3, hot_place=1),
        "price bigint": _price(17),
        "channel text": f"""CASE WHEN {_below(18, 2)} = 0
                            THEN {_one_of(19, 'Mail', 'Search', 'Social', 'Store')}
                            ELSE 'channel-' || {_CHANNEL} END""",
        "url text": f"""'https://example.com/' || overlay(overlay({_letters(20, 11)}
                            PLACING '/' FROM 4) PLACING '/' FROM 8) || '/i?q=1'
                        || CASE WHEN {_below(21, 10)} > 0 THEN '&channel_id=' || {_CHANNEL}
                                ELSE '' END""",
        "ts timestamptz": "ts",
        "extra text": _letters(23, 12)}),
]


def generate(database: Database, count: int) -> None:
    """Makes a table of each kind in the schema `plain`."""
    database.execute("CREATE SCHEMA plain")
    for kind in KINDS:
        database.execute(f"""
            CREATE TABLE plain.{kind.name} ({', '.join(kind.columns)});
            INSERT INTO plain.{kind.name} SELECT {', '.join(kind.columns.values())}
            FROM generate_series(0::bigint, {count - 1}) i,
                 (VALUES (interval '{_SPAN} s' / {count})) pace (step),
                 LATERAL (VALUES ({_time('i * step')})) event (ts)
            WHERE i % {_ROUND} {kind.places};
            CREATE INDEX ON plain.{kind.name} USING brin (ts);
            ANALYZE plain.{kind.name}""")


def _time(offset: str) -> str:
    # Midnight falls among the events.
    return f"timestamptz '2024-01-01 23:59:00+00' + {offset}"


def create_streams(database: Database) -> None:
    for kind in KINDS:
        database.execute(f"CREATE STREAM {kind.name} ({', '.join(kind.columns)}) "
                         "WITH (event_time = 'ts', lateness = '4 seconds')")


def load(database: Database, transactions: int) -> None:
    """Each transaction writes all three streams. At the end every window closes."""
    for number in range(transactions):
        start, end = (_time(f"interval '{_SPAN} s' * {part} / {transactions}")
                      for part in (number, number + 1))
        database.execute("; ".join(
            f"INSERT INTO {kind.name} SELECT * FROM plain.{kind.name} WHERE ts >= {start} "
            f"AND (ts < {end} OR {number + 1 == transactions}) ORDER BY ts" for kind in KINDS))
    for kind in KINDS:
        database.execute(f"SELECT weir.advance('{kind.name}', timestamptz '2024-01-03 00:00+00')")

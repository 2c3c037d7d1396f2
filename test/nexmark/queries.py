"""q0 to q23. Each gives a relation of its name, to compare with a SELECT over plain tables."""

from dataclasses import dataclass

from harness.database import Database


@dataclass(frozen=True)
class Query:
    name: str
    what: str
    select: str
    # For plain tables, if they need other SQL.
    plain: str | None = None
    is_final: bool = False
    # A transform inserts the rows into this table.
    target: str | None = None
    # What is compared, if it is not all of the result.
    found: str | None = None

    @property
    def kind(self) -> str:
        return "CONTINUOUS TRANSFORM" if self.target else "CONTINUOUS VIEW"

    def create(self, database: Database) -> None:
        options = "WITH (emit = 'final')" if self.is_final else ""
        insert = f"INSERT INTO {self.target}" if self.target else ""
        database.execute(f"CREATE {self.kind} {self.name} {options} AS {insert} {self.select}")

    def result(self, database: Database) -> object:
        return _digest(database, self.found or f"TABLE {self.target or self.name}")

    def answer(self, database: Database) -> object:
        with database.session.transaction():
            database.execute("SET LOCAL search_path = plain, public")
            return _digest(database, self.plain or self.select)


def _digest(database: Database, select: str) -> object:
    return database.rows(f"SELECT count(*), sum(hashtextextended(r::text, 0)) FROM ({select}) r")[0]


# What the queries need beside the streams.
SETUP = """
    CREATE TABLE side_input (key bigint PRIMARY KEY, value text);
    INSERT INTO side_input SELECT i, 'value ' || i FROM generate_series(0, 9999) i;
    ANALYZE side_input;
    CREATE TABLE bid_log (auction bigint, bidder bigint, price bigint, ts timestamptz, extra text,
                          day text, minute text) PARTITION BY HASH (day, minute);
    CREATE TABLE bid_log_0 PARTITION OF bid_log FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE bid_log_1 PARTITION OF bid_log FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE FUNCTION occurrences(haystack text, needle text) RETURNS int IMMUTABLE
      RETURN length(haystack) - length(replace(haystack, needle, ''))"""

_DAY = "to_char(ts, 'YYYY-MM-DD')"
_BANDS = {"cheap": "price < 10000", "middling": "price >= 10000 AND price < 1000000",
          "dear": "price >= 1000000"}
_VALID_BIDS = "auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires"
_AUCTION = ("a.item, a.description, a.initial_bid, a.reserve, a.ts AS opened, a.expires, "
            "a.seller, a.category, a.extra AS auction_extra")


def _in_bands(**counted: str) -> str:
    return ", ".join(f"count({what}) AS {name}, " + ", ".join(
        f"count({what}) FILTER (WHERE {condition}) AS {band}_{name}"
        for band, condition in _BANDS.items()) for name, what in counted.items())


_STATISTICS = _in_bands(bids="*", bidders="DISTINCT bidder", auctions="DISTINCT auction")


def _windowed(name: str, what: str, select: str, **windows: tuple[str, str, str]) -> Query:
    """Each hole of the SELECT is a stream, a window function, and that function's lengths."""
    continuous = {hole: f"{function}({stream}, {lengths})"
                  for hole, (stream, function, lengths) in windows.items()}
    plain = {hole: f"(SELECT * FROM {stream}, weir.{function}(ts, {lengths}))"
             for hole, (stream, function, lengths) in windows.items()}
    return Query(name, what, select.format(**continuous), select.format(**plain), is_final=True)


_TEN_SECONDS = "interval '10 s'"
_WINNING_BIDS = f"""
    SELECT * FROM (SELECT a.id, {_AUCTION}, b.bidder, b.price, b.ts, b.extra,
                          row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place
                   FROM {_VALID_BIDS}) ranked
    WHERE place <= 1"""

QUERIES = [
    Query("q0", "pass through", "SELECT auction, bidder, price, ts, extra FROM bid"),
    Query("q1", "currency conversion",
          "SELECT auction, bidder, 0.908 * price AS price, ts, extra FROM bid"),
    Query("q2", "selection", "SELECT auction, price FROM bid WHERE auction % 123 = 0"),
    Query("q3", "local item suggestion", """
        SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON p.id = a.seller
        WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')"""),
    Query("q4", "average price for a category", f"""
        SELECT category, avg(price) FROM (SELECT a.category, max(b.price) AS price
                                          FROM {_VALID_BIDS} GROUP BY a.id, a.category) won
        GROUP BY category"""),
    _windowed("q5", "hot items", """
        WITH counts AS (SELECT window_end, auction, count(*) AS bids FROM {hops} h GROUP BY 1, 2)
        SELECT window_end, auction, bids
        FROM counts JOIN (SELECT window_end, max(bids) AS most FROM counts GROUP BY 1) hottest
             USING (window_end)
        WHERE bids >= most""", hops=("bid", "hop", f"interval '2 s', {_TEN_SECONDS}")),
    Query("q6", "average selling price by seller", f"""
        SELECT seller, avg(price)
        FROM (SELECT seller, price,
                     row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id) AS age
              FROM (SELECT a.id, a.seller, a.expires, max(b.price) AS price
                    FROM {_VALID_BIDS} GROUP BY 1, 2, 3) won) latest
        WHERE age <= 10 GROUP BY seller"""),
    _windowed("q7", "highest bid", """
        SELECT auction, price, bidder, ts, extra
        FROM {bids} b JOIN (SELECT window_end, max(price) AS price FROM {bids} t GROUP BY 1) highest
             USING (window_end, price)""", bids=("bid", "tumble", _TEN_SECONDS)),
    _windowed("q8", "new users", """
        SELECT p.id, p.name, p.window_start
        FROM (SELECT id, name, window_start FROM {people} p GROUP BY 1, 2, 3) p
        JOIN (SELECT seller, window_start FROM {auctions} a GROUP BY 1, 2) a
          ON a.seller = p.id AND a.window_start = p.window_start""",
              people=("person", "tumble", _TEN_SECONDS),
              auctions=("auction", "tumble", _TEN_SECONDS)),
    Query("q9", "winning bids", _WINNING_BIDS),
    Query("q10", "log to a partitioned table", f"""
        SELECT auction, bidder, price, ts, extra, {_DAY} AS day, to_char(ts, 'HH24:MI') AS minute
        FROM bid""", target="bid_log"),
    Query("q11", "user sessions", """
        SELECT bidder, count(*), window_start, window_end
        FROM session(bid, '10 s', partition_by => bidder) GROUP BY 1, 3, 4""", """
        SELECT bidder, count(*), min(ts), max(ts) + '10 s' AS window_end
        FROM (SELECT *, sum(opens) OVER (PARTITION BY bidder ORDER BY ts) AS number
              FROM (SELECT bidder, ts,
                           (ts - lag(ts, 1, 'epoch') OVER (PARTITION BY bidder ORDER BY ts)
                            >= '10 s')::int AS opens
                    FROM bid) gaps) numbered
        GROUP BY bidder, number""", is_final=True),
    # A table has no arrival times.
    Query("q12", "processing time windows", """
        WITH arrived AS (SELECT bidder, weir.arrival_time() AS at FROM bid)
        SELECT bidder, count(*), window_start, window_end FROM tumble(arrived, at, '10 s')
        GROUP BY 1, 3, 4""", "SELECT bidder, count(*) FROM bid GROUP BY 1",
          found="SELECT bidder, sum(count) FROM q12 GROUP BY 1"),
    Query("q13", "side input join", """
        SELECT auction, bidder, price, ts, value FROM bid JOIN side_input ON key = auction % 10000
        """),
    Query("q14", "calculation", """
        SELECT auction, bidder, 0.908 * price AS price,
               CASE WHEN extract(hour FROM ts) BETWEEN 8 AND 18 THEN 'day'
                    WHEN extract(hour FROM ts) NOT BETWEEN 7 AND 19 THEN 'night'
                    ELSE 'other' END AS time_of_day,
               ts, extra, occurrences(extra, 'c')
        FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000"""),
    Query("q15", "bidding statistics", f"SELECT {_DAY} AS day, {_STATISTICS} FROM bid GROUP BY 1"),
    Query("q16", "channel statistics", f"""
        SELECT channel, {_DAY} AS day, max(to_char(ts, 'HH24:MI')) AS minute, {_STATISTICS}
        FROM bid GROUP BY 1, 2"""),
    Query("q17", "auction statistics", f"""
        SELECT auction, {_DAY} AS day, {_in_bands(bids='*')},
               min(price), max(price), avg(price), sum(price)
        FROM bid GROUP BY 1, 2"""),
    Query("q18", "last bid",
          "SELECT DISTINCT ON (bidder, auction) * FROM bid ORDER BY bidder, auction, ts DESC"),
    Query("q19", "top ten prices", """
        SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, ts)
                                 AS place FROM bid) ranked
        WHERE place <= 10"""),
    Query("q20", "bids with their auctions", f"""
        SELECT b.*, {_AUCTION} FROM bid b JOIN auction a ON a.id = b.auction
        WHERE a.category = 10"""),
    Query("q21", "channel IDs", """
        SELECT * FROM (SELECT auction, bidder, price, channel,
                              CASE lower(channel) WHEN 'mail' THEN '0' WHEN 'search' THEN '1'
                                                  WHEN 'social' THEN '2' WHEN 'store' THEN '3'
                                   ELSE substring(url FROM '[?&]channel_id=([^&]*)')
                              END AS channel_id
                       FROM bid) found
        WHERE channel_id IS NOT NULL"""),
    Query("q22", "URL directories", """
        SELECT auction, bidder, price, channel, split_part(url, '/', 4) AS first,
               split_part(url, '/', 5) AS second, split_part(url, '/', 6) AS third
        FROM bid"""),
    Query("q23", "bids with their bidders' own auctions", f"""
        SELECT b.*, p.name, p.email, p.city, p.state, {_AUCTION}
        FROM bid b JOIN person p ON p.id = b.bidder JOIN auction a ON a.seller = b.bidder"""),
]

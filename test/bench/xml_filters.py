"""The rate at which documents are matched against 100 XPath filters, and against 10,000."""

import sys
from collections.abc import Iterator
from statistics import median

from bench.results import RATE, Figure
from bench.session import Session, require_equal, resume
from bench.workloads import Workload
from harness.database import Database

_WORKLOAD = Workload("xml", [], input_divisor=50)
_FEW, _MANY = 100, 10_000
_SAMPLE = 200

# A filter's shape is its id modulo their count, and %1$s is its id. Documents have the values 0 to
# 99 only, so the other filters have the same steps and as many conditions, and never match.
_SHAPES = [
    "/order[@customer = 'c%1$s']",
    "/order/lines/line[@sku = 's%1$s'][qty > 2]",
    "//line[category = 'k%1$s']/price",
    "/order[@status = 'open']/*/city[text() = 'city %1$s']",
    "//extra/tag%1$s",
    "/order[total > %1$s.5 and ship/zip = %1$s]",
    "//note[contains(., 'word%1$s;')]",
    "/*/lines/*[price >= %1$s and not(@gift)]/qty[. = %1$s]",
]

_DOCUMENTS = """
    SELECT n, format(
      '<order id="%s" customer="c%s" status="%s"><ship><city>city %s</city><zip>%s</zip></ship>'
      '<lines>%s</lines><total>%s</total><note>Please mind word%s; and ring twice.</note>'
      '<extra><tag%s/></extra></order>',
      n, v[1], (ARRAY['open', 'paid'])[n % 2 + 1], v[2], v[3],
      (SELECT string_agg(format('<line sku="s%s"><category>k%s</category><qty>%s</qty>'
                                '<price>%s.25</price></line>', v[i], v[i + 1], v[i + 2], v[i + 3]),
                         '') FROM generate_series(7, 15, 4) i),
      v[4] * 3, v[5], v[6]) AS doc
    FROM generate_series(1, {}) n,
      LATERAL (SELECT array_agg((hashint4(n * 18 + i) & 65535) % 100) AS v
               FROM generate_series(1, 18) i) chosen"""


def _matches(source: str, filters: int) -> str:
    return f"""SELECT id, count(*), sum(n)
               FROM {source}, weir.xml_match('filters_{filters}', doc) id GROUP BY id"""


def _rows(database: Database, select: str) -> object:
    return sorted(database.rows(select))


def catch_up(session: Session) -> Iterator[Figure]:
    count = session.event_count(_WORKLOAD)
    shapes = ", ".join(f"$${shape}$$" for shape in _SHAPES)
    statements = ["CREATE EXTENSION pg_weir", "CREATE STREAM orders (n int, doc text)",
                  f"CREATE UNLOGGED TABLE plain AS {_DOCUMENTS.format(count)}"]
    for filters in (_FEW, _MANY):
        statements += [f"""CREATE TABLE filters_{filters} AS
                             SELECT format((ARRAY[{shapes}])[id % {len(_SHAPES)} + 1], id) AS path,
                                    id FROM generate_series(0, {filters - 1}) id""",
                       f"CREATE CONTINUOUS VIEW view_{filters} AS {_matches('orders', filters)}",
                       f"ALTER CONTINUOUS VIEW view_{filters} PAUSE"]
    statements.append("INSERT INTO orders TABLE plain")

    sample = f"(SELECT * FROM plain WHERE n <= {_SAMPLE}) sample"
    times: dict[int, list[float]] = {_FEW: [], _MANY: []}
    with session.workers(1):
        for _ in range(session.repeat):
            with session.database(_WORKLOAD, statements) as database:
                for filters, runs in times.items():
                    runs.append(resume(database, f"view_{filters}"))
                    print(f"{filters:,} filters: {runs[-1]:.2f} s", file=sys.stderr)
                expected = _rows(database, _matches("plain", _FEW))
                for filters in times:
                    require_equal("XML", _rows(database, f"TABLE view_{filters}"), expected)
                require_equal("XML", _rows(database, _matches(sample, _MANY)), _rows(database, f"""
                    SELECT id, count(*), sum(n) FROM {sample}, filters_{_FEW}
                    WHERE xpath_exists(path, doc::xml) GROUP BY id"""))
    for filters, runs in times.items():
        yield Figure(f"Documents against {filters:,} XPath filters", count / median(runs), RATE)
    yield Figure(f"Time for {_MANY:,} filters, to that for {_FEW}",
                 median(times[_MANY]) / median(times[_FEW]), "{:.2f}x", under=3)

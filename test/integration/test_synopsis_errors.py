"""Each sketch is within the error that the manual states, on uniform, skewed and sorted data.

It is made in four ways: by plain SQL, whole and from 100 parts; and by a view, whole over several
steps and through weir.combine() of 100 rows. WEIR_SEEDS=1-20 gives other data.
"""

import bisect
import itertools
import math
import random
from collections import Counter

import pytest

from harness.seeds import seeds

ROWS = 60_000
POSITIONS = 1000

DATA = {
    "uniform": lambda rng: [rng.randrange(1_000_000) for _ in range(ROWS)],
    "skewed": lambda rng: [min(int(rng.paretovariate(0.25)), 10**15) for _ in range(ROWS)],
    "sorted": lambda rng: sorted(int(rng.gauss(0, 50_000)) for _ in range(ROWS)),
}

SKETCHES = {
    "hll": "weir.hll_agg(x)",
    "tdigest": "weir.tdigest_agg(x)",
    "count_min": "weir.count_min_agg(x)",
    "bloom": f"weir.bloom_agg(x, {ROWS}, 0.01)",
    "reservoir": "weir.reservoir_agg(i, 2000)",
    "histogram": "weir.histogram_agg(x, 25)",
    "wavelet": f"weir.wavelet_agg(least(abs(x) / 200, {POSITIONS - 1}), 1, {POSITIONS}, 64)",
}
TOP = "weir.approx_top_k(x, 100, 100)"


class Truth:
    def __init__(self, values):
        self.sorted = sorted(values)
        self.counts = Counter(values)

    def rank_error(self, value, fraction):
        """How far the fraction is from the ranks that the value has."""
        low = bisect.bisect_left(self.sorted, value) / ROWS
        high = bisect.bisect_right(self.sorted, value) / ROWS
        return max(low - fraction, fraction - high, 0)


def check_hll(read, truth):
    assert read("weir.hll_count(hll)") == pytest.approx(len(truth.counts), rel=4 * 0.0081)


def check_tdigest(read, truth):
    for fraction in (0, 0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999, 1):
        bound = 0.002 if min(fraction, 1 - fraction) <= 0.01 else 0.005
        found = read(f"weir.tdigest_percentile(tdigest, {fraction})")
        assert truth.rank_error(found, fraction) <= bound, fraction
        value = truth.sorted[int(fraction * (ROWS - 1))]
        assert truth.rank_error(value, read(f"weir.tdigest_rank(tdigest, {value})")) <= bound


def check_count_min(read, truth):
    asked = list(truth.counts)[::max(len(truth.counts) // 2000, 1)]
    found = read("array(SELECT weir.count_min_estimate(count_min, v) FROM unnest(%s::int8[]) v)",
                 asked)
    excess = [estimate - truth.counts[value] for value, estimate in zip(asked, found)]
    assert min(excess) >= 0
    assert sum(each > 0.001 * ROWS for each in excess) <= 0.01 * len(asked)


def check_bloom(read, truth):
    assert read("(SELECT bool_and(weir.bloom_contains(bloom, x)) FROM t WHERE i % 7 = 0)")
    assert read("""(SELECT avg(weir.bloom_contains(bloom, v + 0.5)::int)
                    FROM generate_series(1, 30000) v)""") <= 0.01


def check_reservoir(read, truth):
    sample = sorted(read("weir.reservoir_values(reservoir)::int[]"))
    assert len(set(sample)) == 2000
    # By Dvoretzky, Kiefer and Wolfowitz, a uniform sample fails this in under one case of 10,000.
    assert max(abs(row / ROWS - place / 2000) for place, row in enumerate(sample)) < 0.05


def check_histogram(read, truth):
    buckets = read("(SELECT jsonb_agg(b) FROM weir.histogram_buckets(histogram) b)")
    assert [bucket["count"] for bucket in buckets] == [ROWS // 25] * 25
    assert (buckets[0]["low"], buckets[-1]["high"]) == (truth.sorted[0], truth.sorted[-1])
    for number, bucket in enumerate(buckets):
        assert truth.rank_error(bucket["low"], number / 25) <= 0.005
        assert truth.rank_error(bucket["high"], (number + 1) / 25) <= 0.005


def check_wavelet(read, truth):
    amounts = Counter(min(abs(value) // 200, POSITIONS - 1) for value in truth.sorted)
    exact = itertools.accumulate(amounts[position] for position in range(POSITIONS))
    found = read(f"""array(SELECT weir.wavelet_sum(wavelet, 0, p)
                           FROM generate_series(0, {POSITIONS - 1}) p)""")
    misses = [0, *(ours - theirs for ours, theirs in zip(found, exact))]
    stated = read("weir.wavelet_error(wavelet)")
    assert max(misses) - min(misses) <= stated + 1e-6
    assert 0 < stated < 0.03 * ROWS


def check_top(top, truth):
    bound = ROWS / 101
    found = {item["value"]: item["count"] for item in top}
    assert list(found.values()) == sorted(found.values(), reverse=True) and len(found) == 100
    assert all(0 <= truth.counts[value] - count <= bound for value, count in found.items())
    least = min(found.values())
    assert all(value in found for value, count in truth.counts.items() if count > least + bound)


@pytest.mark.parametrize("seed", seeds("1"))
@pytest.mark.parametrize("shape", DATA)
def test_errors(db, shape, seed):
    values = DATA[shape](random.Random(seed))
    truth = Truth(values)
    calls = ", ".join(f"{call} AS {name}" for name, call in SKETCHES.items()) + f", {TOP} AS top"
    part = f"(i - 1) / {ROWS // 100}"
    db.execute(f"""
        CREATE STREAM s (i int, x bigint);
        CREATE CONTINUOUS VIEW whole AS SELECT {calls} FROM s;
        CREATE CONTINUOUS VIEW parts AS SELECT {part} AS part, {calls} FROM s GROUP BY 1""")
    db.execute("""CREATE TABLE t AS
                  SELECT i::int, x FROM unnest(%s::bigint[]) WITH ORDINALITY u (x, i)""", [values])
    for step in range(4):
        db.execute(f"INSERT INTO s SELECT * FROM t WHERE (i - 1) / {math.ceil(ROWS / 4)} = {step}")
        db.sync()

    def each(function):
        return ", ".join(f"weir.{function}({name}) AS {name}" for name in SKETCHES)

    for way, query in {
        "plain": f"SELECT {calls} FROM t",
        "merged": f"""SELECT {each("merge_sketches")}, NULL AS top
                      FROM (SELECT {calls} FROM t GROUP BY {part}) p""",
        "continuous": "TABLE whole",
        "combined": f"SELECT {each('combine')}, weir.combine(top) AS top FROM parts",
    }.items():
        print("Checking", way)
        db.execute(f"CREATE TABLE {way} AS {query}")

        def read(expression, *parameters):
            return db.value(f"SELECT {expression} FROM {way}", parameters or None)

        for name in SKETCHES:
            globals()[f"check_{name}"](read, truth)
        if way != "merged":
            check_top(read("top"), truth)
    # These do not depend on the order of their rows.
    assert db.value("""
        SELECT count(DISTINCT (hll::text, count_min::text, bloom::text))
        FROM (SELECT hll, count_min, bloom FROM plain UNION ALL
              SELECT hll, count_min, bloom FROM merged UNION ALL
              SELECT hll, count_min, bloom FROM continuous UNION ALL
              SELECT hll, count_min, bloom FROM combined) ways""") == 1

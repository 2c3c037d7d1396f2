"""MATCH_RECOGNIZE finds what a backtracking matcher does, on tables and on streams."""

import re
from collections import Counter
from random import Random

import psycopg
import pytest

from differential.patterns import TooSlow, random_clause, random_events
from harness.seeds import seeds

COLUMNS = "id int, ts timestamptz, k int, x int"


def insert(db, target, events):
    if events:
        db.execute(f"INSERT INTO {target} VALUES " + ", ".join(
            f"({id}, to_timestamp({second}), {k}, {'NULL' if x is None else x})"
            for id, second, k, x in events))


def clauses(random, events, count, is_on_stream):
    while count > 0:
        clause = random_clause(random, is_on_stream)
        try:
            yield clause, clause.find(events, None)
            count -= 1
        except TooSlow:
            pass


@pytest.mark.parametrize("seed", seeds("0-1"))
def test_on_a_table(db, seed):
    random = Random(seed)
    events = random_events(random, 26)
    db.execute(f"CREATE TABLE t ({COLUMNS})")
    insert(db, "t", events)
    for clause, (expected, errors) in clauses(random, events, 150, is_on_stream=False):
        if errors:
            with pytest.raises(psycopg.DataError, match="AFTER MATCH SKIP cannot go"):
                db.rows(clause.select("t"))
        else:
            assert Counter(db.rows(clause.select("t"))) == Counter(expected), clause.select("t")


def follow(db, random, between=lambda: None):
    """After each transaction, a view has just the matches that are certain."""
    events = random_events(random, 30)
    db.execute(f"CREATE STREAM s ({COLUMNS}) WITH (event_time = 'ts', lateness = '3 s')")
    views = {f"v{i}": clause for i, (clause, _) in enumerate(clauses(random, events, 30, True))}
    for name, clause in views.items():
        db.execute(f"CREATE CONTINUOUS VIEW {name} AS {clause.select('s')}")

    def compare(written, watermark):
        between()
        db.sync()
        letters = dict(db.rows("SELECT query::text, count(*) FROM weir.dead_letters GROUP BY 1"))
        for name, clause in views.items():
            try:
                rows, errors = clause.find([e for e in written if e.second <= watermark], watermark)
            except TooSlow:
                continue
            assert Counter(db.rows(f"TABLE {name}")) == Counter(rows), clause.select("s")
            assert letters.get(name, 0) == errors, clause.select("s")

    arriving = sorted(events, key=lambda event: event.second + random.uniform(0, 2.9))
    done = 0
    while done < len(arriving):
        count = random.choice([1, 2, 5, 13])
        insert(db, "s", arriving[done:done + count])
        done += count
        compare(arriving[:done], max(event.second for event in arriving[:done]) - 3)
    db.execute("SELECT weir.advance('s', to_timestamp(1000))")
    compare(arriving, 1000)


@pytest.mark.parametrize("seed", seeds("0-2"))
def test_on_a_stream(db, seed):
    follow(db, Random(seed))


def test_through_crashes(own_db):
    def crash():
        own_db.cluster.restart("immediate")
        own_db.disconnect()
    follow(own_db, Random(99), crash)


@pytest.mark.parametrize("pattern", [
    "a | a b", "a b c d | a b", "a* ", "(a | a b) (c | b c d)", "a+? b*", "(a*)* b", "(a?)+ b??",
    "(() | a)* b", "(a | b){2,3}? c", "(a b?){2}", "(a*? b*?)+ c", "a{,2} (b | c)+ d?"])
def test_preference_order_is_that_of_a_regular_expression(db, pattern):
    text = "".join(Random(pattern).choices(["a", "b", "c", "d", "abc", "abcd", "aab"], k=80))
    names = sorted(set(re.findall("[a-d]", pattern)))
    found = db.rows(f"""
        SELECT * FROM string_to_table('{text}', NULL) WITH ORDINALITY t (letter, place)
        MATCH_RECOGNIZE (ORDER BY place MEASURES count(*) AS length AFTER MATCH SKIP TO NEXT ROW
          PATTERN ({pattern}) DEFINE {", ".join(f"{x} AS letter = '{x}'" for x in names)})""")
    matches = (re.compile(pattern.replace(" ", "")).match(text, i) for i in range(len(text)))
    assert found == [(len(match[0]),) for match in matches if match]

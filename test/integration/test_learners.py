"""The learners, in plain SQL and in continuous queries. test_scikit_learn.py has their accuracy."""

import re

import pytest
from psycopg import errors

from harness.seeds import seeds
from refusals import assert_refused

COLUMNS = "ts timestamptz, k int, a float8, b float8, y float8, label text"
ORDERED = {"logistic": "logistic_regression(label, ARRAY[a, b] {})",
           "tree": "hoeffding_tree(label, ARRAY[a, b] {})",
           "drift": "drift(y {})"}
LEARNERS = {"linear": "linear_regression(y, ARRAY[a, b] {})",
            "clusters": "kmeans(ARRAY[a, b], 3 {})", **ORDERED}


def fill(db, rows, seed=1):
    """The label is a quadrant's, and the third and fourth come late."""
    db.execute(f"""
        SELECT setseed(1.0 / {seed + 1});
        CREATE TABLE t ({COLUMNS});
        INSERT INTO t SELECT to_timestamp(i), i % 2, a, CASE WHEN i % 50 > 0 THEN b END,
                             2 * a - b + random() + i / 1500, (a > 0)::text || (b > 0)::text
          FROM (SELECT i, random() - 0.5 AS a,
                       random() - CASE WHEN i > 1200 THEN 0.5 ELSE 0 END AS b
                FROM generate_series(1, {rows}) i) r""")


def calls(order="", learners=LEARNERS):
    return ", ".join(f"weir.{call.format(order)}::text AS {name}"
                     for name, call in learners.items())


@pytest.mark.parametrize("seed", seeds("1"))
def test_a_view_learns_what_plain_sql_does(db, seed):
    """To the byte, though it stores its state and reads it again between the steps."""
    fill(db, 4000, seed)
    views = {
        f"SELECT k, {calls()} FROM s GROUP BY k":
            f"SELECT k, {calls('ORDER BY ts')} FROM t GROUP BY k",
        f"SELECT window_start, {calls()} FROM tumble(s, '25 min') GROUP BY 1":
            f"SELECT date_bin('25 min', ts, 'epoch'), {calls('ORDER BY ts')} FROM t GROUP BY 1",
        f"SELECT window_start, {calls()} FROM hop(s, '20 min', '40 min') GROUP BY 1":
            f"""SELECT date_bin('20 min', ts, 'epoch') - back * interval '20 min',
                       {calls('ORDER BY ts')} FROM t, generate_series(0, 1) back GROUP BY 1""",
        f"SELECT 1 AS one, {calls('', ORDERED)} FROM sliding(s, '5 min')":
            f"SELECT 1, {calls('ORDER BY ts', ORDERED)} FROM t WHERE ts > to_timestamp(3700)",
        f"SELECT k, {calls('', ORDERED)} FROM last_rows(s, 90, partition_by => k) GROUP BY k":
            f"""SELECT k, {calls('ORDER BY ts', ORDERED)} FROM t WHERE ts > to_timestamp(3820)
                GROUP BY k""",
        f"SELECT 1 AS one, {calls()} FROM session(s, '1 min') GROUP BY window_start":
            f"SELECT 1, {calls('ORDER BY ts')} FROM t",
        "SELECT ts, weir.drift(y) OVER (PARTITION BY k ROWS UNBOUNDED PRECEDING) FROM s":
            "SELECT ts, weir.drift(y) OVER (PARTITION BY k ORDER BY ts) FROM t",
    }
    db.execute(f"""CREATE STREAM s ({COLUMNS})
                     WITH (event_time = 'ts', lateness = '0', max_ahead = 'off')""")
    for number, select in enumerate(views):
        db.execute(f"CREATE CONTINUOUS VIEW v{number} AS {select}")
    for first, last in ((1, 1), (2, 1100), (1101, 3999), (4000, 4000)):
        db.execute(f"""INSERT INTO s SELECT * FROM t
                       WHERE extract(epoch FROM ts) BETWEEN {first} AND {last} ORDER BY ts""")
        db.sync()
    for number, plain in enumerate(views.values()):
        assert db.rows(f"TABLE v{number} ORDER BY 1") == db.rows(f"{plain} ORDER BY 1"), plain


def value_at(model, features="ROW(0.3, -2)"):
    return f"(weir.predict({model}, {features}) -> 'value')::float8"


def test_linear_regressions_merge(db):
    fill(db, 3000)
    linear = "weir.linear_regression(y, ARRAY[a, b])"
    db.execute(f"""
        CREATE STREAM s ({COLUMNS}) WITH (event_time = 'ts', lateness = '0', max_ahead = 'off');
        CREATE CONTINUOUS VIEW parts AS SELECT k, label, {linear} AS m FROM s GROUP BY 1, 2;
        CREATE CONTINUOUS VIEW whole AS SELECT weir.combine(m) AS m FROM parts;
        CREATE CONTINUOUS VIEW recent AS SELECT {linear} AS m FROM sliding(s, '10 min')""")
    for test in ("<=", ">"):
        db.execute(f"INSERT INTO s SELECT * FROM t WHERE ts {test} to_timestamp(2600) ORDER BY ts")
        db.sync()
    expected = pytest.approx(db.value(f"SELECT {value_at(linear)} FROM t"), rel=1e-9)
    assert db.value(f"SELECT {value_at('weir.combine(m)')} FROM parts") == expected
    assert db.value(f"SELECT {value_at('m')} FROM whole") == expected
    assert db.value(f"SELECT {value_at('m')} FROM recent") == pytest.approx(
        db.value(f"SELECT {value_at(linear)} FROM t WHERE ts > to_timestamp(2400)"), rel=1e-9)
    db.execute("""SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
                  SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off""")
    assert "Partial Aggregate" in str(db.rows(f"EXPLAIN SELECT {linear} FROM t"))
    assert db.value(f"SELECT {value_at(linear)} FROM t") == expected
    db.execute(f"SELECT weir.load_model('m', {linear}) FROM t")
    assert db.value(f"""SELECT max({value_at("'m'", "ROW(0.3, 0 * k - 2)")}) FROM t""") == expected


def test_clusters_merge(db):
    """The points fill unit squares, whose variance is 1/6. Each part has only one of the three."""
    kmeans = "weir.kmeans(x, 3)"
    db.execute(f"""
        SELECT setseed(0.5);
        CREATE TABLE t AS SELECT i, ARRAY[10 * (i % 3) + random(), random()] AS x
          FROM generate_series(1, 3000) i;
        CREATE STREAM s (i int, x float8[]);
        CREATE CONTINUOUS VIEW parts AS SELECT i % 99 AS part, {kmeans} AS m FROM s GROUP BY 1;
        CREATE CONTINUOUS VIEW recent AS SELECT {kmeans} AS m FROM last_rows(s, 1000);
        INSERT INTO s SELECT 0, ARRAY[0.5, 0.5]; INSERT INTO s TABLE t;
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0""")
    db.sync()
    assert "Partial Aggregate" in str(db.rows(f"EXPLAIN SELECT {kmeans} FROM t"))
    for model, rows in {"SELECT weir.combine(m) FROM parts": 3001, "TABLE recent": 1000,
                        f"SELECT {kmeans} FROM t": 3000}.items():
        assert db.value(f"""SELECT avg((weir.predict(({model}), x) -> 'distance')::float8 ^ 2)
                            FROM t""") < 0.18
        sizes = re.findall(r' size="(\d+)"', db.value(f"SELECT ({model})::text"))
        assert sum(map(int, sizes)) == rows


def test_a_view_with_a_bad_parameter_is_refused(db):
    db.execute("CREATE STREAM s (x float8)")
    for call, words in {"kmeans(ARRAY[x], 0)": "from 1 to 256", "drift(x, 7)": "delta"}.items():
        for rest in ("FROM s", "FROM last_rows(s, 9)", "OVER (ROWS 3 PRECEDING) FROM s"):
            assert_refused(db, f"CREATE CONTINUOUS VIEW v AS SELECT weir.{call} {rest}", "22023",
                           words)


def test_equal_labels_are_one_class(db):
    db.execute("SET DateStyle = German")
    for labels, text in {"1.0, 1.00": "1", "'a'::bpchar, 'a  '": "a",
                         "date '2024-01-31'": "2024-01-31"}.items():
        assert db.value(f"""SELECT weir.predict(weir.hoeffding_tree(label, '{{1}}'), '[1]')
                            FROM unnest(ARRAY[{labels}]) label""")["probabilities"] == {text: 1}


def test_the_others_combine_only_from_their_inputs(db):
    fill(db, 600)
    db.execute(f"CREATE STREAM s ({COLUMNS}); INSERT INTO s TABLE t")
    for name, call in ORDERED.items():
        db.execute(f"""CREATE CONTINUOUS VIEW {name} AS SELECT k, weir.{call.format("")} AS state,
                         weir.{call.format("ORDER BY ts")} AS inputs FROM s GROUP BY k""")
        db.sync()
        with pytest.raises(errors.FeatureNotSupported, match=call.split("(")[0]):
            db.execute(f"SELECT weir.combine(state) FROM {name}")
        assert db.value(f"SELECT weir.combine(inputs)::text FROM {name}") == db.value(
            f"SELECT weir.{call.format('ORDER BY ts')}::text FROM t")


def test_a_model_learnt_in_one_view_scores_another_stream(db):
    db.execute("""
        CREATE STREAM known (k int, x float8, y float8); CREATE STREAM asked (k int, x float8);
        CREATE CONTINUOUS VIEW weir_models.overall AS
          SELECT weir.linear_regression(y, ARRAY[x]) AS model FROM known;
        CREATE CONTINUOUS VIEW each AS
          SELECT k, weir.linear_regression(y, ARRAY[x]) AS model FROM known GROUP BY k;
        CREATE CONTINUOUS VIEW answers AS
          SELECT x, round((weir.predict('overall', ROW(x)) ->> 'value')::numeric, 6) AS overall,
                 round((weir.predict(model, ROW(x)) ->> 'value')::numeric, 6) AS own
          FROM asked LEFT JOIN each USING (k)""")
    for statement in ("INSERT INTO asked VALUES (1, 5)",
                      "INSERT INTO known VALUES (1, 0, 0), (1, 1, 2)",
                      "INSERT INTO asked VALUES (1, 6), (2, 7)",
                      "INSERT INTO known VALUES (2, 0, 0), (2, 1, 4)",
                      "INSERT INTO asked VALUES (1, 8), (2, 9), (1, 10)"):
        db.execute(statement)
        db.sync()
    assert db.rows("TABLE answers ORDER BY x") == [
        (5, None, None), (6, 12, 12), (7, 14, None), (8, 24, 16), (9, 27, 36), (10, 30, 20)]


def test_long_streams(db):
    """Here the tree must split, and the others let go of many blocks of rows."""
    db.execute("""
        SELECT setseed(0.5);
        CREATE TABLE t AS SELECT i, ARRAY[a, 1e9 + 1000 * b, random()] AS x,
                                 (a > 0.3) <> (b > 0.6) AS crossed,
                                 random() < 1 / (1 + exp(2 - 3 * a - 2 * b)) AS drawn,
                                 1 / (1 + exp(2 - 3 * a - 2 * b)) AS chance,
                                 ARRAY[a + 10 * (i / 4001), b] AS drifting
          FROM (SELECT i, random() AS a, random() AS b FROM generate_series(1, 20000) i) r""")

    def mean(score, aggregate):
        return db.value(f"""SELECT avg({score}) FROM t, (SELECT weir.{aggregate} FROM t) l (model)
                            WHERE i % 20 = 0""")

    assert mean("((weir.predict(model, x) -> 'value')::bool = crossed)::int",
                "hoeffding_tree(crossed, x)") > 0.95
    assert mean("abs((weir.predict(model, x) #> '{probabilities,true}')::float8 - chance)",
                "logistic_regression(drawn, x)") < 0.015
    # The clusters come one after another. Each is a unit square, whose variance is 1/6.
    assert mean("(weir.predict(model, drifting) -> 'distance')::float8 ^ 2",
                "kmeans(drifting, 5)") < 0.18


@pytest.mark.parametrize("seed", seeds("1"))
def test_drift(db, seed):
    def report(value):
        return db.value(f"SELECT weir.drift({value}) FROM generate_series(1, 20000) i")

    db.execute(f"SELECT setseed(1.0 / {seed + 1})")
    for steady in ("1e6 * random()", "(random() < 0.1)::int", "-ln(1 - random())", "5"):
        assert report(steady) | {"mean": 0} == {"rows": 20000, "changes": 0, "noticed_at": None,
                                                "width": 20000, "mean": 0}
    for value, mean in {"(random() < CASE WHEN i > 15000 THEN 0.4 ELSE 0.1 END)::int": 0.4,
                        "1e-6 * (random() - (i > 15000)::int)": -0.5e-6}.items():
        found = report(value)
        assert 1 <= found["changes"] <= 2 and 15000 < found["noticed_at"] < 16000, found
        assert 4000 < found["width"] < 5300 and found["mean"] == pytest.approx(mean, rel=0.1), found


def test_odd_rows(db):
    for call in LEARNERS.values():
        assert db.value(f"""SELECT weir.{call.format("")}
                            FROM (VALUES (1, NULL::int, NULL::int, 'x'))
                              r (a, b, y, label)""") is None
    # A constant feature and a repeated one, far from zero.
    assert db.value(f"""SELECT {value_at("weir.linear_regression(3 * i, ARRAY[7, 1e12 + i, 2 * i])",
                                         "ROW(7, 1e12 + 50, 100)")}
                        FROM generate_series(1, 9) i""") == pytest.approx(150, abs=1e-2)
    for learner in ("logistic_regression", "hoeffding_tree"):
        assert db.value(f"SELECT weir.predict(weir.{learner}(7, '{{1}}'), '[2]')") == {
            "value": 7, "probabilities": {"7": 1}}
    assert db.value("SELECT weir.predict(weir.kmeans('{1}', 9), '[3]') FROM generate_series(1, 999)"
                    ) == {"value": "1", "distance": 2}
    for call, words in {
        "linear_regression(1, array_fill(1, ARRAY[i]))": "earlier ones had 1",
        "linear_regression('NaN', '{1}')": "cannot learn from nan",
        "linear_regression(1, '{}')": "empty array",
        "kmeans('{Infinity}', 1)": "cannot learn from inf",
        "kmeans(array_fill(1, '{257}'), 1)": "more than 256 features",
        "kmeans('{1}', 0)": "from 1 to 256",
        "kmeans('{1}', i)": "same for all",
        "drift(1, 1)": "between 0 and 1",
        "hoeffding_tree(i, '{1}')": "more than 100 classes",
        "hoeffding_tree(chr(1), '{1}')": "XML does not allow",
        "logistic_regression(9007199254740993, '{1}')": "too large",
    }.items():
        with pytest.raises((errors.InvalidParameterValue, errors.ProgramLimitExceeded),
                           match=words):
            db.execute(f"SELECT weir.{call} FROM generate_series(1, 101) i")


def test_a_bad_event_is_a_dead_letter(db):
    db.execute("""
        CREATE STREAM s (y float8, x float8[]);
        CREATE CONTINUOUS VIEW v AS SELECT weir.linear_regression(y, x) AS m FROM s;
        INSERT INTO s VALUES (0, '{0}'), (9, '{1, 1}'), (9, '{NaN}'), (2, '{1}')""")
    db.sync()
    assert db.value(f"SELECT {value_at('m', 'ROW(4)')} FROM v") == pytest.approx(8)
    assert db.value("SELECT count(*) FROM weir.dead_letters") == 2

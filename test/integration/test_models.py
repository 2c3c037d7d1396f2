"""Models by name, and weir.predict() in continuous queries."""

import random

import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.database import Database
from harness.seeds import seeds
from pmml import compare, document, field, line, regression, schema, table, tag, values
from roles import DENIED

NOT_LOADED = errors.ObjectNotInPrerequisiteState


def load(session, name, pmml):
    session.execute("SELECT weir.load_model(%s, %s)", [name, pmml])


def test_every_form_of_features(db):
    load(db, "m", line(100, a=10, B=1))
    db.execute("""CREATE DOMAIN size AS numeric;
                  CREATE TABLE t (gone int, b size, note text, a real);
                  ALTER TABLE t DROP gone; INSERT INTO t VALUES (2, 'x', 1)""")
    for features in ("""'{"a": 1, "B": "2", "c": []}'""", """'{"a": true, "B": 2}'::json""",
                     "'[1, 2]'::jsonb", "t", "ROW(1, 2)", "ARRAY[1, 2]", "ARRAY['1', '2']",
                     "(SELECT r FROM (SELECT 2 AS b, 1 AS a) r)"):
        for model in ("'m'", "(SELECT model FROM weir_models.m)"):
            assert db.value(f"SELECT weir.predict({model}, {features}) FROM t") == {"value": 112}
    for features in ("""'{"a": 1, "b": 2}'""", "ROW(1, NULL)", "ARRAY[1, 'NaN'::float8]"):
        assert db.value(f"SELECT weir.predict('m', {features})") == {"value": None}
    assert db.rows("SELECT weir.predict('m', NULL::t), weir.predict(NULL, '{}')") == [(None, None)]
    for features, words in {"ROW(1)": "takes 2 features", "ARRAY[1, 2, 3]": "takes 2 features",
                            "(SELECT r FROM (SELECT 1 AS a) r)": 'feature "B"', "'1'": "an object",
                            """'{"a": [1]}'""": "is an array", "1": "of the type integer"}.items():
        with pytest.raises(errors.DatabaseError, match=words):
            db.execute(f"SELECT weir.predict('m', {features})")


def test_a_column_is_not_taken_for_another_feature(db):
    load(db, "cased", line(0, x=1, X=10))
    with pytest.raises(NOT_LOADED, match='feature "X"'):
        db.execute("SELECT weir.predict('cased', r) FROM (SELECT 1 AS x) r")
    with pytest.raises(errors.InvalidParameterValue, match="takes 1 features, and is given 2"):
        db.execute("SELECT weir.predict(weir.kmeans('{1}', 1), ROW(1, 2))")


def test_names(db):
    for name in ("Mixed case; 'quoted' \"%\"", "n" * 63):
        db.execute("SELECT weir.load_model(%s, %s::xml)", [name, line(len(name))])
        assert db.value("SELECT weir.predict(%s, '{}')", [name]) == {"value": len(name)}
    for name in ("", "n" * 64):
        with pytest.raises(errors.InvalidName):
            load(db, name, line(0))
    with pytest.raises(errors.NullValueNotAllowed):
        load(db, "m", None)
    with pytest.raises(NOT_LOADED, match='model "n+" is not loaded'):
        db.execute(f"SELECT weir.predict('{'n' * 64}', '{{}}')")
    db.execute("CREATE TABLE weir_models.odd AS SELECT 1 AS model")
    with pytest.raises(NOT_LOADED, match="is not a model"):
        db.execute("SELECT weir.predict('odd', '{}')")


def test_a_function_sees_what_its_transaction_loads_and_takes_back(db):
    load(db, "m", line(1))
    db.execute("""
        CREATE FUNCTION score() RETURNS int LANGUAGE plpgsql AS
          $$ BEGIN RETURN weir.predict('m', '{}') -> 'value'; END $$;
        BEGIN""")
    assert db.value("SELECT score()") == 1
    db.execute("SAVEPOINT before")
    load(db, "m", line(2))
    assert db.value("SELECT score()") == 2
    db.execute("ROLLBACK TO before")
    assert db.value("SELECT score()") == 1
    load(db.connect(), "m", line(3))
    assert db.value("SELECT score()") == 3
    db.execute("COMMIT")


def test_loading_again_swaps_the_model_in_running_queries(db):
    load(db, "m", line(0, n=1))
    db.execute("""
        CREATE STREAM s (n int, other int);
        CREATE CONTINUOUS VIEW v AS SELECT n, weir.predict('m', s) -> 'value' AS p FROM s;
        CREATE CONTINUOUS VIEW recent AS
          SELECT sum((weir.predict('m', ROW(n)) -> 'value')::int) FROM last_rows(s, 2)""")
    for n, pmml in enumerate([line(0, n=1), line(0, n=10), line(0, other=100)], 1):
        load(db, "m", pmml)
        db.execute(f"INSERT INTO s VALUES ({n}, 7)")
        db.sync()
    assert db.rows("TABLE v ORDER BY n") == [(1, 1), (2, 20), (3, 700)]
    # The row that has left took back what the first model gave it.
    assert db.value("TABLE recent") == 20 + 300


def test_a_query_waits_for_a_model_and_sets_only_bad_events_aside(db):
    db.execute("""
        CREATE STREAM s (name text, n text);
        CREATE CONTINUOUS VIEW fixed AS SELECT weir.predict('m', s) -> 'value' FROM s;
        CREATE CONTINUOUS VIEW chosen AS SELECT weir.predict(name, s) -> 'value' FROM s""")

    def fails_with(words):
        wait_until(lambda: words in db.value("SELECT coalesce(last_error, '') FROM weir.queries"
                                             " WHERE name = 'fixed'::regclass"), words)

    load(db, "other", line(0, n=-1))
    db.execute("INSERT INTO s VALUES ('other', '1'), ('other', 'x'), ('none', '3'), (NULL, '4')")
    fails_with("is not loaded")
    load(db, "m", line(0, absent=1))
    fails_with("has no column")
    load(db, "m", line(0, n=2))
    db.sync()
    assert db.rows("TABLE fixed ORDER BY 1") == [(2,), (6,), (8,)]
    assert db.rows("TABLE chosen ORDER BY 1") == [(-1,), (None,)]
    assert db.rows("SELECT query::text, event ->> 'n' FROM weir.dead_letters ORDER BY 1, 2") == [
        ("chosen", "3"), ("chosen", "x"), ("fixed", "x")]


@pytest.mark.parametrize("seed", seeds("1"))
def test_a_batch_is_scored_as_its_rows_are(db, seed):
    rng = random.Random(seed)
    fields = [field("a"), field("b", type="float"), field("c", type="string")]
    for number in range(3):
        load(db, f"m{number}", document(fields, regression(schema("a", "b", "c"), table(
            rng.random(), tag("CategoricalPredictor", name="c", value=number, coefficient=5),
            a=rng.gauss(0, 9), b=rng.gauss(0, 9)))))
    calls = [f"weir.predict({model}, {features})" for model, features in [
        ("'m0'", "s"), ("name", "ROW(a, b, c)"), ("'m1'", "ARRAY[a, b, c]"), ("name", "doc"),
        ("'m2'", "jsonb_build_object('a', b, 'b', a, 'c', c, 'a', c)"), ("'m0'", "to_jsonb(s)"),
        ("'m1'", "jsonb_build_object('b', b::real, 'a', 1)"), ("'m1'", "doc::text"),
        ("'m0'", "CASE WHEN c > 0 THEN s END"), ("(SELECT model FROM weir_models.m2)", "s")]]
    select = "SELECT i, " + ", ".join(f"{call} AS p{i}" for i, call in enumerate(calls))
    columns = "i int, name text, a float8, b numeric, c int, doc jsonb"
    db.execute(f"""
        CREATE STREAM s ({columns}); CREATE TABLE t ({columns});
        CREATE CONTINUOUS VIEW v AS {select} FROM s WHERE i % 7 > 0;
        SELECT setseed({rng.random()});
        INSERT INTO t SELECT i, 'm' || nullif(floor(random() * 4), 3), a, b, c,
                             CASE WHEN i % 9 > 0 THEN jsonb_build_object('a', a, 'b', b) END
          FROM (SELECT i, CASE WHEN random() > 0.1 THEN random() END AS a,
                       round(random()::numeric, i % 25) AS b, nullif(floor(random() * 4), 3) AS c
                FROM generate_series(1, 5000) i) r;
        INSERT INTO s TABLE t""")
    db.sync()
    assert db.rows("TABLE v ORDER BY i") == db.rows(f"{select} FROM t s WHERE i % 7 > 0 ORDER BY i")


def test_owners_and_grants(team):
    score = "SELECT weir.predict('m', ROW(1)) -> 'value'"
    with pytest.raises(DENIED):
        load(team.maker, "m", line(0, n=1))
    team.db.execute("GRANT CREATE ON SCHEMA weir_models TO maker, analyst")
    load(team.maker, "m", line(0, n=1))
    assert team.maker.execute(score).fetchone() == (1,)
    team.maker.execute("GRANT SELECT ON weir_models.m TO analyst")
    assert team.analyst.execute(score).fetchone() == (1,)
    for session, statement in [(team.guest, score), (team.analyst, "DROP TABLE weir_models.m"),
                               (team.db, f"{score}; SET LOCAL ROLE guest; {score}")]:
        with pytest.raises(DENIED):
            session.execute(statement)
    with pytest.raises(DENIED):
        load(team.analyst, "m", line(0, n=2))

    team.analyst.execute("""CREATE STREAM s (n int);
                            CREATE CONTINUOUS VIEW v AS SELECT weir.predict('m', s) FROM s""")
    team.analyst.execute("INSERT INTO s VALUES (1)")
    team.db.sync()
    team.maker.execute("REVOKE SELECT ON weir_models.m FROM analyst")
    team.analyst.execute("INSERT INTO s VALUES (2)")
    with pytest.raises(errors.DatabaseError, match="permission denied"):
        team.db.sync()
    team.maker.execute("GRANT SELECT ON weir_models.m TO analyst")
    team.db.sync()
    assert team.db.rows("TABLE v ORDER BY 1") == [({"value": 1},), ({"value": 2},)]


def test_a_dump_has_models_with_their_owners_and_grants(team):
    db = team.db
    db.execute("GRANT CREATE ON SCHEMA weir_models TO maker")
    load(team.maker, "m", line(0, n=3))
    team.maker.execute("GRANT SELECT ON weir_models.m TO analyst")
    team.analyst.execute("""CREATE STREAM s (n int);
                            CREATE CONTINUOUS VIEW v AS SELECT weir.predict('m', s) FROM s""")
    copy = Database.create(db.cluster, "copy_of_models", extension=False)
    try:
        copy.psql(db.cluster.run("pg_dump", database=db.name))
        copy.execute("INSERT INTO s VALUES (2)")
        copy.sync()
        assert copy.value("TABLE v") == {"value": 6}
        for name in ("m", "new"):
            load(copy.connect("maker"), name, line(0))
        with pytest.raises(DENIED):
            copy.connect("guest").execute("TABLE weir_models.m")
    finally:
        copy.drop()


def test_binary_copy_and_damage(db):
    load(db, "m", line(4))
    with db.session.cursor().copy("COPY weir_models.m (model) TO STDOUT (FORMAT binary)") as copy:
        saved = b"".join(copy)

    def restore(data):
        with db.session.cursor().copy("COPY t FROM STDIN (FORMAT binary)") as copy:
            copy.write(data)

    db.execute("CREATE TABLE t (model weir.model)")
    restore(saved)
    assert db.rows("SELECT model::text, weir.predict(model, '{}') FROM t") == [
        (line(4), {"value": 4})]
    with pytest.raises(errors.InvalidXmlDocument):
        restore(saved.replace(b"</PMML>", b"</PMMX>"))
    db.execute("""CREATE CAST (weir.model AS bytea) WITHOUT FUNCTION;
                  CREATE CAST (bytea AS weir.model) WITHOUT FUNCTION""")
    for damage in ("set_byte(b, 0, 9)", "set_byte(b, 60, 33)", "substr(b, 1, 5)"):
        with pytest.raises(errors.DataCorrupted):
            db.connect().execute(f"""SELECT weir.predict({damage}::weir.model, '{{}}')
                                     FROM (SELECT model::bytea FROM t) r (b)""")


def test_another_encoding(cluster):
    with cluster.connect() as session:
        session.execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    db = Database(cluster, "latin")
    try:
        db.execute("CREATE EXTENSION pg_weir")
        node = tag("Node", compare("größe", "equal", "élevé"), score="été")
        load(db, "m", document([field("größe", values("élevé"), type="string")], tag(
            "TreeModel", schema("größe"), node, functionName="classification")))
        assert db.value("""SELECT weir.predict('m', '{"größe": "élevé"}') ->> 'value'""") == "été"
        assert "größe" in db.value("SELECT model::text FROM weir_models.m")
        assert db.value("""SELECT weir.predict(weir.hoeffding_tree('é<"&'::text, '{1}'), '[1]')
                                  ->> 'value'""") == 'é<"&'
    finally:
        db.drop()

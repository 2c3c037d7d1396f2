"""Frames: what they take, what they give, and the work that their users share.

`analyst` writes the frames, on streams of `maker`. `guest` has no right on those.
"""

import json
import random

import pytest
from psycopg import errors

import features
from harness.cluster import wait_until
from harness.database import Database
from harness.project import ROOT
from roles import DENIED, SPY, has_trespassed
from stream_load import assert_same

SALES = """CREATE STREAM sales (ts timestamptz, country text, city text, shop int, amount int)
             WITH (event_time = 'ts', max_ahead = 'off');
           GRANT SELECT ON sales TO analyst"""
TOTALS = """SELECT {{place}}, sum(amount) FROM sliding(sales, {{since}})
            WHERE amount >= {{ least }} GROUP BY {{place}} -- not {{this}}, nor {{least}}"""
PARAMETERS = {"place": {"levels": ["country", "city", "sales.shop"], "default": "country"},
              "since": {"type": "interval", "default": "1 hour"},
              "least": {"type": "int", "default": 0, "min": 0, "max": 100}}


def create(session, name, query, parameters=None, **rest):
    named = "".join(f", {key} => %s" for key in rest)
    session.execute(f"SELECT weir.create_frame(%s, %s, %s{named})",
                    [name, query, json.dumps(parameters or {}), *rest.values()])


def open_as(session, view, frame="totals", **arguments):
    session.execute("SELECT weir.open_frame(%s, %s, %s)", [frame, view, json.dumps(arguments)])


def rows(session, query):
    return session.execute(query).fetchall()


def shared(db):
    return db.value("SELECT count(*) FROM weir.queries WHERE kind = 'frame'")


def sell(db, *amounts):
    db.execute("INSERT INTO sales SELECT to_timestamp(0), 'no', 'oslo', 1, unnest(%s::int[])",
               [list(amounts)])
    db.sync()


@pytest.fixture
def shop(team):
    team.maker.execute(SALES)
    create(team.analyst, "totals", TOTALS, PARAMETERS, description="Sales by place")
    team.analyst.execute("SELECT weir.grant_frame('totals', 'guest')")
    return team


def test_views_equal_plain_sql(shop):
    generator = random.Random(11)
    cases = [(generator.choice(PARAMETERS["place"]["levels"]), generator.randint(1, 600),
              generator.randint(0, 100)) for _ in range(8)]
    for number, (place, seconds, least) in enumerate(cases):
        shop.db.execute(f"""INSERT INTO sales SELECT to_timestamp(i), 'c' || i % 3, 't' || i % 7,
                              i % 13, i * 37 % 101
                            FROM generate_series({number * 100}, {number * 100 + 99}) i""")
        open_as(shop.guest, f"v{number}", place=place, since=f"{seconds} s", least=least)
    shop.db.sync()
    for number, (place, seconds, least) in enumerate(cases):
        assert_same(shop.db, f"TABLE v{number}", f"""
            SELECT {place}, sum(amount) FROM sales
            WHERE ts > to_timestamp(799 - {seconds}) AND amount >= {least} GROUP BY 1""")


def test_every_kind_of_query_can_be_a_frame_and_be_restored(db):
    db.execute(f"{features.SOURCES}; CREATE FUNCTION seen(n int) RETURNS int RETURN n")
    features.create_queries(db.session)
    db.execute("CREATE SCHEMA opened")
    for name, select in features.VIEWS.items():
        create(db.session, name, select.replace("seen(", "seen({{zero}} + "),
               {"zero": {"type": "int"}})
    target = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    target.psql(db.cluster.run("pg_dump", database=db.name))
    for name in features.VIEWS:
        open_as(target.session, f"opened.{name}", name, zero=0)
    features.write_events(target.session, 0)
    target.sync()
    for name in features.VIEWS:
        assert_same(target, f"SELECT r::text FROM opened.{name} r", f"SELECT r::text FROM {name} r")
    target.drop()


@pytest.mark.parametrize("query, kind, value, expected", [
    ("SELECT amount FROM sales ORDER BY 1 DESC LIMIT {{x}}", "bigint", 1, [(3,)]),
    ("SELECT sum(amount) FROM last_rows(sales, {{x}})", "int", "2", [(5,)]),
    ("SELECT count(*) FROM tumble(sales, {{x}} * interval '1 min') GROUP BY window_start",
     "int", 5, [(3,)]),
    ("SELECT count(*) FROM hop(sales, {{x}}, '2 min') GROUP BY window_start",
     "interval", "1 min", [(3,), (3,)]),
    ("SELECT count(*) FROM tilt(sales, levels => {{x}}) GROUP BY granularity, window_start",
     "interval[]", ["1 min", "1 hour"], [(3,), (3,)]),
    ("SELECT amount FROM sales WHERE amount = ANY ({{x}})", "int[]", [2, None, 9], [(2,)]),
    ("SELECT count(*) FROM sales WHERE to_jsonb(sales) @> {{x}}", "jsonb", {"amount": 2}, [(1,)]),
    ("SELECT amount FROM sales PREFERRING amount AROUND {{x}}", "int", 2, [(2,)]),
    ("SELECT amount FROM sales PREFERRING amount LOWEST TOP {{x}}", "int", 2, [(1,), (2,)]),
    ("SELECT weir.approx_percentile(amount, {{x}}) FROM sales", "float8", 1, [(3,)]),
    ("SELECT sum(amount) OVER (ROWS {{x}} PRECEDING) FROM sales", "int", 1, [(1,), (3,), (5,)]),
    ("""SELECT n FROM sales MATCH_RECOGNIZE (ORDER BY ts MEASURES b.amount AS n PATTERN (a b)
          WITHIN {{x}} DEFINE b AS amount > PREV(amount))""", "interval", "1 s", [(2,)]),
    ("SELECT {{x}} FROM sales GROUP BY {{x}} ORDER BY {{x}}", "int", 7, [(7,)]),
])
def test_where_a_hole_can_be(db, query, kind, value, expected):
    db.execute(SALES.split(";")[0])
    create(db.session, "f", query, {"x": {"type": kind}})
    open_as(db.session, "v", "f", x=value)
    sell(db, 1, 2, 3)
    db.execute("SELECT weir.advance('sales', to_timestamp(20))")
    db.sync()
    assert db.rows("TABLE v ORDER BY 1") == expected


def test_an_argument_stays_a_value(shop):
    create(shop.analyst, "echo", "SELECT {{x}} AS x /* {{x}} */, '{{y}}'::text[] FROM sales",
           {"x": {"type": "text"}})
    values = ["O'Hara", "'; DROP TABLE t; --", "*/ \\ $$ \n\"", "{{x}}", "", "naïve"]
    for number, value in enumerate(values):
        open_as(shop.analyst, f"v{number}", "echo", x=value)
    sell(shop.db, 1)
    assert [rows(shop.analyst, f"TABLE v{n}") for n in range(len(values))] == [
        [(value, [["y"]])] for value in values]


def test_wrong_arguments_name_the_parameter_and_what_it_takes(shop):
    shop.analyst.execute("CREATE DOMAIN even AS int CHECK (VALUE % 2 = 0)")
    create(shop.analyst, "strict", "SELECT {{n}} AS n, {{kind}} AS k, {{opt}} AS o FROM sales",
           {"n": {"type": "even"}, "kind": {"type": "varchar(2)", "choices": ["a", "b"]},
            "opt": {"type": "date", "default": None}})
    for frame, arguments, message in [
        ("totals", {"since": "soon"}, '"since" takes a value of type interval, not "soon"'),
        ("totals", {"since": None}, '"since" takes a value of type interval, not null'),
        ("totals", {"since": [1]}, r'"since" takes a value of type interval, not \[1\]'),
        ("totals", {"since": "-1 h"}, '(?s)"since" = "-1 h".*greater than zero.*type interval'),
        ("totals", {"since": "1 month", "least": 1}, 'parameter "since" = "1 month": the size'),
        ("totals", {"least": 101}, '"least" takes .* integer, at least 0, at most 100, not 101'),
        ("totals", {"least": 1.5}, '"least" takes a value of type integer'),
        ("totals", {"place": "amount"}, '"place" takes one of "country", "city", "sales.shop"'),
        ("totals", {"plaec": "city"}, '(?s)no parameter "plaec".*least, place, since'),
        ("strict", {"kind": "a"}, '"n" is missing: it takes a value of type public.even'),
        ("strict", {"kind": "a", "n": 1}, '(?s)"n" takes .*even, not 1.*violates check'),
        ("strict", {"kind": "c", "n": 2}, '"kind" takes one of "a", "b", not "c"'),
    ]:
        with pytest.raises(errors.InvalidParameterValue, match=message):
            open_as(shop.analyst, "v", frame, **arguments)
    with pytest.raises(errors.InvalidParameterValue, match="must be a JSON object"):
        shop.guest.execute("SELECT weir.open_frame('totals', 'v', '[]')")
    with pytest.raises(errors.UndefinedObject, match='frame "nothing" does not exist'):
        open_as(shop.guest, "v", "nothing")
    with pytest.raises(errors.DuplicateTable):
        open_as(shop.guest, "sales")
    assert shared(shop.db) == 0
    open_as(shop.analyst, "v", "strict", kind="b", n=2, opt=None)
    sell(shop.db, 1)
    assert rows(shop.analyst, "TABLE v") == [(2, "b", None)]


def test_a_frame_that_does_not_plan_is_refused(shop):
    shop.maker.execute("CREATE STREAM secret (n int); CREATE TABLE t (n int, doc json);"
                       "GRANT SELECT (n) ON t TO analyst")
    text, many = {"x": {"type": "text"}}, {"levels": ["city"] * 17}
    for query, parameters, message in [
        ("SELECT now() FROM sales", {}, r"now\(\) .*not supported"),
        ("SELECT 1", {}, "not supported"),
        ("SELECT * FROM secret", {}, "permission denied"),
        ("SELECT shop, shop FROM sales", {}, "more than once"),
        ("DELETE FROM t", {}, "must be one SELECT"),
        ("TABLE sales; DROP TABLE t", {}, "must be one SELECT"),
        ("SELECT * INTO u FROM sales", {}, "must be one SELECT"),
        ("", {}, "must be one SELECT"),
        ("SELECT FORM sales WHER", {}, "syntax error"),
        ("SELECT {{x}} FROM sales", {"x": {"levels": ["city", "town"]}},
         '(?s)"town" does not exist.*with x = town'),
        ("SELECT {{x}} FROM sales JOIN t ON n = shop", {"x": {"levels": ["city", "doc"]}},
         "(?s)permission denied.*with x = doc"),
        ("SELECT city FROM sales", text, "no hole for it"),
        ("SELECT {{y}} FROM sales", text, r"\{\{y}} is not among the parameters"),
        ("SELECT {{x} FROM sales", text, "malformed hole"),
        ("SELECT city LIKE '%{{x}}%' FROM sales", text, "is inside a string"),
        ("SELECT $q${{x}}$q$ FROM sales", text, "is inside a string"),
        ('SELECT "{{x}}" FROM sales', text, "is inside a quoted name"),
        ("SELECT city_{{x}} FROM sales", text, "is a part of a word"),
        ("SELECT 1 AS {{x}} FROM sales", text, "syntax error"),
        ("SELECT * FROM {{x}}", text, "syntax error"),
        ("SELECT weir_internal.argument('z', 'int', 1) FROM sales", {}, "cannot call"),
        ("SELECT {{x}}, weir_internal.argument('x', 'text', 1) FROM sales", text, "cannot call"),
        ("SELECT count(*) FROM sliding(sales, {{x}})", text, "must be of type interval"),
        ("SELECT count(*) FROM sliding(sales, {{x}})", {"x": {"type": "interval", "default": "0"}},
         "greater than zero"),
        ("SELECT {{x}} FROM sales", {"x": {"type": "int", "default": "a"}}, '"x" takes .*integer'),
        ("SELECT {{x}} FROM sales", {"x": {"type": "nothing"}}, '(?s)not exist.*parameter "x"'),
        ("SELECT {{x}} FROM sales", {"x": {"type": "int) + (1"}}, "syntax error"),
        ("SELECT {{x}} FROM sales", {"x": {"type": "record"}}, "cannot be of type record"),
        ("SELECT {{x}} FROM sales", {"x": {"type": "json", "min": 1}}, "cannot be compared"),
        ("SELECT {{x}} FROM sales", {"x": {"typ": "int"}}, 'unknown key "typ"'),
        ("SELECT {{x}} FROM sales", {"x": {}}, 'either "type" or "levels"'),
        ("SELECT {{x}} FROM sales", {"x": "int"}, "not a JSON object"),
        ("SELECT {{x}} FROM sales", {"x": {"levels": []}}, "not an array, or is empty"),
        ("SELECT {{x}} FROM sales", {"x": {"levels": ["shop + 1"]}}, "not the name of a column"),
        ("SELECT {{x}} FROM sales", {"x": {"levels": ["city"], "default": "shop"}}, "one of"),
        ("SELECT {{x}}, {{y}} FROM sales", {"x": many, "y": many}, "at most 256 ways"),
        ("TABLE sales", {f"p{i}": {"type": "int"} for i in range(101)}, "at most 100 parameters"),
        ("TABLE sales" + " " * 2**20, {}, "at most 1048576 bytes"),
    ]:
        with pytest.raises(errors.Error, match=message):
            create(shop.analyst, "f", query, parameters)
    for options, message in [('{"emit": "soon"}', '"emit"'), ('{"storage": "x"}', "not for frames"),
                             ('{"emit": "final"}', "final")]:
        with pytest.raises(errors.Error, match=message):
            create(shop.analyst, "f", "SELECT count(*) FROM sales", options=options)
    assert shop.db.rows("SELECT name FROM weir.frames") == [("totals",)]
    assert shared(shop.db) == 0


def test_window_sizes_that_limit_each_other_need_no_defaults(shop):
    both = {"a": {"type": "interval"}, "b": {"type": "interval"}}
    for number, window in enumerate(("tilt(sales, levels => ARRAY[{{a}}, {{b}}])",
                                     "tilt(sales, levels => ARRAY[{{b}}, {{a}}])",
                                     "hop(sales, {{a}}, {{b}})")):
        create(shop.analyst, f"f{number}", f"SELECT count(*) FROM {window}", both)


def test_options_reach_the_view(shop):
    create(shop.analyst, "fresh", "SELECT sum(amount) FROM sales", options='{"start": "latest"}')
    sell(shop.db, 1)
    open_as(shop.analyst, "v", "fresh")
    sell(shop.db, 2)
    assert shop.db.value("TABLE v") == 2


def test_search(shop):
    for name, description, help_text in [
        ("wells", "Production of oil wells", None), ("pumps", "Failing pumps", "They lift oil."),
        ("prices", "The price of oil", None), ("bare", None, None),
    ]:
        create(shop.analyst, name, "TABLE sales", description=description, help=help_text)

    def found(words, session=shop.analyst):
        return [row[0] for row in session.execute("SELECT * FROM weir.search_frames(%s)", [words])]

    shop.analyst.execute("SET default_text_search_config = english")
    assert found("oil well") == ["wells", "prices", "pumps"]
    assert found("FAILED pump") == found("pum") == ["pumps"]
    assert found("bare") == ["bare"]
    assert all(found("production"[:n]) == ["wells"] for n in range(3, 11))
    create(shop.analyst, "cards", "TABLE sales", description="Analysis of cards")
    create(shop.analyst, "traffic", "TABLE sales", description="The cars on a road")
    assert (found("car"), found("analy")) == (["traffic", "cards"], ["cards"])
    shop.analyst.execute("SELECT weir.drop_frame('cards'), weir.drop_frame('traffic')")
    assert found("gas") == found("the") == found("' & ! \\ :*") == found("a.com/x'y\\z") == []
    assert found("") == found(None) == found(" ") == ["bare", "prices", "pumps", "totals", "wells"]
    assert found("", shop.guest) == found("sales oil", shop.guest) == ["totals"]
    assert rows(shop.guest, "SELECT description, parameters, owner::text FROM weir.frames") == [
        ("Sales by place", PARAMETERS, "analyst")]


def test_the_same_arguments_share_one_query_until_the_last_view_goes(shop):
    stored = "SELECT count(*) FROM pg_class WHERE relnamespace::regnamespace::text ~ '^weir_'"
    before = shop.db.value(stored)
    open_as(shop.guest, "a")
    open_as(shop.analyst, "b", since="60 min", place="country", least="0")
    open_as(shop.guest, "c", least=5)
    shop.guest.execute("SELECT weir.subscribe('feed', 'a')")
    assert shared(shop.db) == 2
    sell(shop.db, 1, 7)
    assert rows(shop.guest, "SELECT diff, data FROM weir.poll('feed')") == [
        (1, {"country": "no", "sum": 8})]
    assert rows(shop.guest, "SELECT name::text, kind, events_in FROM weir.queries ORDER BY 1") == [
        ("a", "view", 2), ("c", "view", 2)]
    assert rows(shop.guest, "SELECT weir.combine(sum) FROM c") == [(7,)]
    sharing = "SELECT line FROM weir.explain('{}') line WHERE line LIKE 'frame%'"
    assert rows(shop.guest, sharing.format("a")) == [
        ("frame: shared by 2 views with the same arguments",)]
    assert rows(shop.guest, sharing.format("c")) == []
    for statement in ("ALTER CONTINUOUS VIEW a PAUSE", "SELECT weir.retry('a')", "TRUNCATE c",
                      "CREATE INDEX by_sum ON a (sum)", "ALTER INDEX by_sum RENAME TO other"):
        with pytest.raises(DENIED):
            shop.guest.execute(statement)
        shop.analyst.execute(statement)
    assert rows(shop.analyst, "SELECT state FROM weir.queries WHERE name = 'b'::regclass") == [
        ("paused",)]
    assert rows(shop.guest, "TABLE c") == []
    shop.analyst.execute("ALTER CONTINUOUS VIEW b RESUME")
    shop.guest.execute("BEGIN; DROP VIEW c; ROLLBACK")
    shop.guest.execute("DROP CONTINUOUS VIEW a")
    assert shop.db.rows("TABLE weir.subscriptions") == []
    sell(shop.db, 10)
    assert (shared(shop.db), shop.db.rows("TABLE b")) == (2, [("no", 18)])
    shop.db.execute("DROP VIEW b, c")
    assert shop.db.value(stored) == before


def test_a_continuous_view_on_an_opened_one(shop):
    open_as(shop.guest, "a")
    sell(shop.db, 1)
    shop.guest.execute("CREATE CONTINUOUS VIEW doubled AS SELECT 2 * sum FROM a;"
                       "CREATE CONTINUOUS VIEW moves AS SELECT sum, weir_diff FROM changes(a)")
    sell(shop.db, 2)
    assert shop.db.value("TABLE doubled") == 6
    assert shop.db.rows("TABLE moves ORDER BY 1") == [(1, -1), (3, 1)]
    shop.guest.execute("DROP VIEW a CASCADE")
    assert shared(shop.db) == 1
    shop.guest.execute("DROP VIEW moves")
    assert shop.db.rows("TABLE weir.queries") == []


def test_a_temporary_view_ends_with_its_session(shop):
    shop.db.execute("REVOKE CREATE ON SCHEMA public FROM guest")
    with pytest.raises(DENIED, match="schema public"):
        open_as(shop.guest, "v")
    open_as(shop.guest, "pg_temp.v")
    shop.guest.execute("SELECT weir.subscribe('feed', 'v')")
    sell(shop.db, 1)
    assert rows(shop.guest, "TABLE v") == [("no", 1)]
    shop.guest.close()
    wait_until(lambda: shared(shop.db) == 0, "the shared view to go")
    assert shop.db.rows("TABLE weir.subscriptions") == []


def start_waiting(db, session, statement):
    session.pgconn.send_query(statement.encode())
    wait_until(lambda: db.value(f"SELECT pg_blocking_pids({session.info.backend_pid}) <> '{{}}'"),
               "the statement to wait")


def finish(session):
    while (result := session.pgconn.get_result()) is not None:
        assert not result.error_message


def test_opening_and_dropping_at_once(shop):
    first, second = shop.guest, shop.analyst
    first.execute("BEGIN; SELECT weir.open_frame('totals', 'a')")
    start_waiting(shop.db, second, "SELECT weir.open_frame('totals', 'b')")
    first.execute("COMMIT")
    finish(second)
    assert shared(shop.db) == 1

    first.execute("DROP VIEW a")
    first.execute("BEGIN; SELECT weir.open_frame('totals', 'c')")
    start_waiting(shop.db, second, "DROP VIEW b")
    first.execute("COMMIT")
    finish(second)
    sell(shop.db, 1)
    assert shop.db.rows("TABLE c") == [("no", 1)]

    open_as(second, "d")
    first.execute("BEGIN; DROP VIEW c")
    second.execute("BEGIN; DROP VIEW d")
    first.execute("COMMIT")
    second.execute("COMMIT")
    assert shared(shop.db) == 0

    first.execute("BEGIN; SELECT weir.open_frame('totals', 'e')")
    start_waiting(shop.db, second, "SELECT weir.revoke_frame('totals', 'guest')")
    first.execute("COMMIT")
    finish(second)
    with pytest.raises(DENIED):
        first.execute("TABLE e")


def test_a_grantee_gains_nothing_else(shop):
    shop.db.execute("ALTER DEFAULT PRIVILEGES FOR ROLE analyst GRANT ALL ON TABLES TO guest")
    create(shop.analyst, "private", "TABLE sales")
    open_as(shop.analyst, "mine", "private")
    open_as(shop.guest, "v")
    names = [name for (name,) in shop.db.rows("SELECT name::text FROM weir.queries"
                                              " WHERE kind = 'frame' ORDER BY 1")]
    for statement in ("TABLE sales", f"TABLE {names[0]}", f"TRUNCATE {names[1]}",
                      f"DROP VIEW {names[1]} CASCADE", "SELECT weir.open_frame('private', 'w')",
                      "SELECT weir.grant_frame('totals', 'maker')",
                      "SELECT weir.revoke_frame('totals', 'guest')",
                      "SELECT weir.drop_frame('totals')", "CREATE TABLE weir_frames.t ()",
                      "SELECT weir.create_frame('totals', 'TABLE v', replace => true)",
                      "SELECT weir.create_frame('other', 'TABLE sales')"):
        with pytest.raises(DENIED):
            shop.guest.execute(statement)
    assert rows(shop.maker, "TABLE weir.frames") == rows(shop.maker, "TABLE weir.queries") == []


@pytest.mark.parametrize("give, take", [
    ("SELECT weir.grant_frame('totals', 'public')", "SELECT weir.revoke_frame('totals', 'PUBLIC')"),
    ("GRANT SELECT ON weir_frames.totals TO maker", "REVOKE ALL ON weir_frames.totals FROM maker"),
    ("SELECT weir.grant_frame('totals', 'readers'); GRANT readers TO maker",
     "REVOKE readers FROM maker"),
])
def test_revoking_closes_the_views_that_are_open(shop, give, take):
    open_as(shop.guest, "earlier")
    shop.db.execute(give)
    open_as(shop.maker, "v")
    shop.maker.execute("SELECT weir.subscribe('feed', 'v')")
    uses = ("TABLE v", "SELECT weir.poll('feed')", "SELECT weir.explain('v')",
            "SELECT weir.open_frame('totals', 'w')")
    shop.db.execute(take)
    for statement in uses:
        with pytest.raises(DENIED):
            shop.maker.execute(statement)
    assert rows(shop.maker, "TABLE weir.queries") == []
    shop.guest.execute("TABLE earlier")
    shop.db.execute(give)
    for statement in uses:
        shop.maker.execute(statement)


@pytest.mark.parametrize("take", [
    "DROP OWNED BY readers",
    "REVOKE ALL ON ALL TABLES IN SCHEMA weir_frames FROM readers CASCADE",
    "SET ROLE readers; REVOKE SELECT ON weir_frames.totals FROM maker; RESET ROLE",
])
def test_a_grant_that_was_passed_on_can_be_lost(shop, take):
    shop.db.execute("GRANT SELECT ON weir_frames.totals TO readers WITH GRANT OPTION;"
                    "SET ROLE readers; GRANT SELECT ON weir_frames.totals TO maker; RESET ROLE")
    open_as(shop.maker, "v")
    open_as(shop.guest, "w")
    shop.maker.execute("TABLE v")
    shop.db.execute(take)
    with pytest.raises(DENIED):
        shop.maker.execute("TABLE v")
    shop.guest.execute("TABLE w")


def test_a_grant_does_not_reach_what_was_opened_before_a_replacement(shop):
    open_as(shop.guest, "old", place="city")
    old = shop.db.value("SELECT name::text FROM weir.queries WHERE kind = 'frame'")
    coarse = PARAMETERS | {"place": {"levels": ["country"]}}
    create(shop.analyst, "totals", TOTALS, coarse, replace=True)
    shop.analyst.execute("SELECT weir.grant_frame('totals', 'maker')")
    sell(shop.db, 1)
    with pytest.raises(DENIED):
        shop.maker.execute(f"TABLE {old}")
    assert rows(shop.guest, "TABLE old") == [("oslo", 1)]
    shop.analyst.execute("SELECT weir.revoke_frame('totals', 'guest')")
    with pytest.raises(DENIED):
        shop.guest.execute("TABLE old")

    create(shop.analyst, "totals", TOTALS, PARAMETERS, replace=True)
    open_as(shop.maker, "again", place="city")
    assert (rows(shop.maker, "TABLE again"), shared(shop.db)) == ([("oslo", 1)], 1)


def test_changing_an_opened_view(shop):
    open_as(shop.guest, "v")
    shop.guest.execute("SELECT weir.subscribe('feed', 'v')")
    shop.guest.execute("ALTER VIEW v RENAME sum TO total")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="is lost"):
        shop.guest.execute("SELECT weir.poll('feed')")
    shop.guest.execute("CREATE OR REPLACE VIEW v (country, total) AS SELECT 'no', 1::bigint")
    assert shop.db.rows("TABLE weir.queries") == shop.db.rows("TABLE weir.subscriptions") == []


def test_frames_that_differ_only_in_a_long_name_share_nothing(shop):
    for role, session in (("maker", shop.maker), ("analyst", shop.analyst)):
        create(session, "x" * 50 + role, "SELECT current_user::text FROM sales")
        for number in (1, 2):
            open_as(session, f"{role}_{number}", "x" * 50 + role)
    sell(shop.db, 1)
    assert shared(shop.db) == 2
    assert shop.db.rows("TABLE maker_2 UNION ALL TABLE analyst_2") == [("maker",), ("analyst",)]


def test_names_keep_their_meaning_and_code_runs_as_the_owner(shop):
    shop.analyst.execute(SPY.format(owner="analyst") +
                         "CREATE DOMAIN watched AS int CHECK (public.seen(VALUE) > 0)")
    create(shop.analyst, "f", "SELECT seen({{n}}) + seen(shop::int2) FROM sales",
           {"n": {"type": "watched"}})
    shop.analyst.execute("SELECT weir.grant_frame('f', 'guest')")
    shop.db.execute("ALTER STREAM sales RENAME shop TO store; ALTER STREAM sales RENAME TO old;"
                    "ALTER DOMAIN watched RENAME TO checked")
    shop.guest.execute("CREATE FUNCTION seen(int2) RETURNS int RETURN -9;"
                       "CREATE TEMP TABLE sales (shop int)")
    open_as(shop.guest, "v", "f", n=1)
    open_as(shop.db.session, "w", "f", n=2)
    shop.db.execute("INSERT INTO old (ts, store) VALUES (now(), 10)")
    shop.db.sync()
    assert shop.db.rows("TABLE v UNION ALL TABLE w") == [(11,), (12,)]
    assert not has_trespassed(shop.db)


def test_work_is_still_shared_after_a_rename(shop):
    open_as(shop.guest, "a")
    shop.maker.execute("ALTER STREAM sales RENAME amount TO price; ALTER STREAM sales RENAME TO s")
    shop.guest.execute("SET IntervalStyle = iso_8601")
    open_as(shop.guest, "b")
    assert shared(shop.db) == 1


def test_what_takes_over_a_name_is_not_mistaken_for_what_had_it(shop):
    query, levels = "SELECT {{of}} AS place FROM sales", {"of": {"levels": ["country", "city"]}}
    create(shop.analyst, "f", query, levels)
    open_as(shop.analyst, "first", "f", of="country")
    shop.db.execute("ALTER STREAM sales RENAME country TO x; ALTER STREAM sales RENAME city TO"
                    " country; ALTER STREAM sales RENAME x TO city")
    open_as(shop.analyst, "second", "f", of="city")
    sell(shop.db, 1)
    assert shop.db.rows("TABLE first UNION ALL TABLE second") == [("no",), ("oslo",)]

    shop.maker.execute("ALTER STREAM sales RENAME TO old;" + SALES)
    create(shop.analyst, "f", query, levels, replace=True)
    for view in ("third", "fourth"):
        open_as(shop.analyst, view, "f", of="country")
    sell(shop.db, 1, 2)
    assert shop.db.rows("TABLE third") == [("no",), ("no",)]
    assert shared(shop.db) == 3


def test_arguments_are_read_in_the_users_zone_and_the_rest_in_the_authors(shop):
    shop.analyst.execute("SET TimeZone = 'UTC'")
    create(shop.analyst, "f", "SELECT {{t}}::text AS t FROM sales",
           {"t": {"type": "timestamptz", "default": "2024-01-01 12:00"}})
    shop.analyst.execute("SET TimeZone = 'Asia/Tokyo'")
    open_as(shop.analyst, "a", "f")
    open_as(shop.analyst, "b", "f", t="2024-01-01 12:00")
    sell(shop.db, 1)
    assert shop.db.rows("TABLE a UNION ALL TABLE b") == [("2024-01-01 12:00:00+00",),
                                                         ("2024-01-01 03:00:00+00",)]


def test_replacing_and_dropping(shop):
    open_as(shop.guest, "old")
    with pytest.raises(errors.DuplicateObject):
        create(shop.analyst, "totals", "TABLE sales")
    create(shop.analyst, "totals", TOTALS, PARAMETERS, description="Other words", replace=True)
    open_as(shop.guest, "same")
    assert shared(shop.db) == 1
    create(shop.analyst, "totals", "SELECT count(*) FROM sales", replace=True)
    open_as(shop.guest, "new")
    sell(shop.db, 5)
    assert (rows(shop.guest, "TABLE old"), rows(shop.guest, "TABLE new")) == ([("no", 5)], [(1,)])
    with pytest.raises(errors.DependentObjectsStillExist, match="is open as view public"):
        shop.analyst.execute("SELECT weir.drop_frame('totals')")
    shop.db.execute("BEGIN; DROP VIEW old, same, new; SELECT weir.drop_frame('totals'); ROLLBACK")
    shop.analyst.execute("SELECT weir.drop_frame('totals', cascade => true);"
                         "SELECT weir.drop_frame('totals', if_exists => true)")
    assert shop.db.rows("TABLE weir.queries") == shop.db.rows("TABLE weir.frames") == []


@pytest.mark.parametrize("refused, statement, frames", [
    ("DROP STREAM sales", "DROP STREAM sales CASCADE", 0),
    ("ALTER STREAM sales DROP city", "ALTER STREAM sales DROP city CASCADE", 0),
    ("DROP ROLE analyst", "DROP OWNED BY analyst CASCADE", 0),
    ("DROP ROLE guest", "DROP OWNED BY guest", 1),
    ("DROP SCHEMA public", "DROP SCHEMA public CASCADE", 0),
])
def test_what_a_frame_depends_on(shop, refused, statement, frames):
    open_as(shop.guest, "v", place="city")
    shop.guest.execute("SELECT weir.subscribe('feed', 'v')")
    with pytest.raises(errors.DependentObjectsStillExist):
        shop.db.execute(refused)
    shop.db.execute(statement)
    assert shop.db.rows("TABLE weir.queries") == shop.db.rows("TABLE weir.subscriptions") == []
    assert shop.db.value("SELECT count(*) FROM weir.frames") == frames
    shop.db.execute("DROP EXTENSION pg_weir CASCADE")


@pytest.mark.parametrize("statement", ["REASSIGN OWNED BY analyst TO maker",
                                       "ALTER VIEW weir_frames.totals OWNER TO maker"])
def test_a_new_owner_runs_the_views(shop, statement):
    open_as(shop.guest, "v")
    shop.db.execute(f"{statement}; DROP OWNED BY analyst")
    sell(shop.db, 1)
    assert rows(shop.guest, "TABLE v") == [("no", 1)]


@pytest.mark.parametrize("options", [[], ["--schema-only"]])
def test_dump_and_restore(shop, options, tmp_path):
    open_as(shop.guest, "a")
    open_as(shop.guest, "pg_temp.passing", least=1)
    shop.guest.execute("SELECT weir.subscribe('kept', 'a'), weir.subscribe('gone', 'passing')")
    sell(shop.db, 1)
    cluster = shop.db.cluster
    target = Database.create(cluster, f"{shop.db.name}_restored", extension=False)
    cluster.run("pg_dump", "--format=custom", "--file", tmp_path / "dump", *options,
                database=shop.db.name)
    try:
        for again in ([], ["--clean"]):
            cluster.run("pg_restore", "--exit-on-error", "--jobs=2", "--dbname", target.name,
                        *again, tmp_path / "dump")
        guest = target.connect("guest")
        open_as(guest, "b")
        sell(target, 2)
        assert rows(guest, "TABLE a UNION ALL TABLE b") == [("no", 2 if options else 3)] * 2
        assert shared(target) == 1
        assert rows(guest, "SELECT name FROM weir.search_frames('sales')") == [("totals",)]
        assert rows(guest, "SELECT name FROM weir.subscriptions") == [("kept",)] * (not options)
        guest.execute("DROP VIEW a, b")
        assert shared(target) == 0
    finally:
        target.drop()


def test_a_restored_view_is_shared_whatever_the_type_of_its_argument(db):
    db.execute("""CREATE STREAM s (n int); CREATE DOMAIN whole AS int CHECK (VALUE > -9);
                  CREATE DOMAIN word AS text; CREATE DOMAIN code AS varchar(3);
                  CREATE DOMAIN nested AS whole; CREATE TYPE mood AS ENUM ('calm')""")
    cases = {"whole": -1, "word": "a", "code": "b", "nested": 2, "mood": "calm", "int8": 3,
             "numeric(4, 1)": 1, "char(3)": "c", "whole[]": [1], "float8": 0.1, "date": None}
    for kind, value in cases.items():
        # The server spells this IN differently once it has been through a dump.
        create(db.session, kind, "SELECT {{x}} AS x, n FROM s WHERE n::varchar IN ('1', '2')",
               {"x": {"type": kind, "default": value}})
        open_as(db.session, f'"old {kind}"', kind)
    target = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    try:
        target.psql(db.cluster.run("pg_dump", database=db.name))
        for kind in cases:
            open_as(target.session, f'"new {kind}"', kind)
        assert target.rows("SELECT definition FROM weir.queries WHERE kind = 'frame'"
                           " GROUP BY 1 HAVING count(*) > 1") == []
        assert shared(target) == len(cases)
    finally:
        target.drop()


def test_a_domain_only_checks_its_argument(db):
    db.execute(SALES.split(";")[0] + """; CREATE DOMAIN few AS int CHECK (VALUE < 9);
               CREATE DOMAIN span AS interval CHECK (VALUE < '1 day')""")
    create(db.session, "f", """
        SELECT a.amount, count(*) FROM sales a JOIN sales b ON b.ts BETWEEN a.ts AND a.ts + {{span}}
        GROUP BY 1 ORDER BY 1 DESC LIMIT {{n}}""", {"span": {"type": "span"}, "n": {"type": "few"}})
    create(db.session, "g", "SELECT sum(amount) FROM sliding(sales, {{span}})",
           {"span": {"type": "span"}})
    open_as(db.session, "v", "f", span="1 min", n=1)
    open_as(db.session, "w", "g", span="1 min")
    sell(db, 1, 2)
    target = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    try:
        target.psql(db.cluster.run("pg_dump", database=db.name))
        sell(target, 3)
        target.execute("SELECT weir.advance('sales', to_timestamp(1))")
        target.sync()
        assert (target.rows("TABLE v"), target.rows("TABLE w")) == ([(3, 3)], [(6,)])
        with pytest.raises(errors.InvalidParameterValue, match='"span" takes .* type span'):
            open_as(target.session, "x", "g", span="2 days")
    finally:
        target.drop()


@pytest.mark.parametrize("source, asking", [("sales", "sales"), ("by_shop", "sales"),
                                            ("by_shop", "later")])
def test_a_trigger_opens_and_drops_views(shop, source, asking):
    """What they read is in the trigger's own step, or has just made changes that have no place."""
    shop.analyst.execute("""
        CREATE STREAM later (ts timestamptz, country text, city text, shop int, amount int);
        CREATE CONTINUOUS VIEW by_shop AS SELECT shop, sum(amount) AS amount FROM sales GROUP BY 1;
        CREATE TABLE orders (shop int, amount int);
        CREATE FUNCTION obey() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
          IF NEW.amount > 0 THEN
            PERFORM weir.open_frame('f', 'public.v' || NEW.shop, jsonb_build_object('n', NEW.shop));
          ELSE
            EXECUTE format('DROP VIEW public.%I', 'v' || NEW.shop);
          END IF;
          RETURN NULL;
        END $$;
        CREATE TRIGGER obey AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION obey();
        CREATE CONTINUOUS TRANSFORM ordering AS
          INSERT INTO orders SELECT shop, amount FROM """ + asking + " WHERE city = 'order'")
    create(shop.analyst, "f", "SELECT sum(amount) + {{n}} FROM " + source, {"n": {"type": "int"}})
    for number, amount in [(1, 1), (2, 1), (3, 1), (4, 1), (1, -1), (3, -1)]:
        shop.db.execute(f"""INSERT INTO sales VALUES (now(), 'no', 'oslo', {number}, 10);
                            INSERT INTO {asking} VALUES (now(), '', 'order', {number}, {amount})""")
        shop.db.sync()
    assert shop.db.rows("TABLE weir.dead_letters") == []
    assert shared(shop.db) == 2
    total = shop.db.value("SELECT sum(amount) FROM sales")
    assert shop.db.rows("TABLE v2 UNION ALL TABLE v4") == [(total + 2,), (total + 4,)]


def test_the_oilfield_example(db):
    db.psql((ROOT / "contrib_docs/examples/oilfield.sql").read_text())
    db.execute("CALL feed_oilfield('0')")
    open_as(db.session, "fine", "well_production", place="well", owner="operator")
    db.sync()
    for view, levels in (("production_by_region", "region, company"), ("fine", "well, operator")):
        assert db.value(f"SELECT count(DISTINCT granularity) FROM {view}") == 4
        assert db.value(f"""
            SELECT max(abs(barrels_per_day - coalesce(mean, 0))) FROM {view} LEFT JOIN (
              SELECT granularity, date_bin(granularity, ts, 'epoch') AS window_start, {levels},
                     avg(barrels_per_day) AS mean
              FROM readings JOIN wells USING (well),
                   unnest('{{15 min, 1 hour, 1 day, 7 days}}'::interval[]) granularity
              GROUP BY 1, 2, 3, 4) model USING (granularity, window_start, {levels})""") < 1e-6

"""Every kind of query works with the rights that the manual names, and with no fewer.

`maker` owns the sources, `analyst` the queries, and `guest` nothing.
"""

import pytest
from psycopg import errors

import features
from harness.cluster import wait_until
from roles import DENIED, SPY, has_trespassed


@pytest.fixture
def site(team):
    """The analyst's queries, and in the schema `model` the same of the superuser's."""
    team.maker.execute(features.SOURCES + "GRANT SELECT ON s, other, t, base TO analyst")
    team.analyst.execute(SPY.format(owner="analyst"))
    features.create_queries(team.analyst)
    team.db.execute("CREATE SCHEMA model; SET search_path = model, public;"
                    "CREATE FUNCTION seen(n int) RETURNS int RETURN n")
    features.create_queries(team.db.session)
    team.db.execute("RESET search_path")
    features.write_events(team.maker, 0)
    team.analyst.execute("SELECT weir.sync('2 min')")
    return team


def check_results(site):
    shown = features.results(site.analyst)
    assert shown == features.results(site.db.session, "model")
    assert all(shown.values())


def test_the_owner_can_do_everything_and_a_guest_nothing(site):
    check_results(site)
    for name, select in features.VIEWS.items():
        (first,) = site.db.rows("SELECT attname FROM pg_attribute"
                                " WHERE attrelid = %s::regclass AND attnum = 1", [name])[0]
        for statement in (f'CREATE INDEX ON {name} ("{first}")',
                          f"SELECT weir.subscribe('{name}', '{name}')",
                          f"CREATE OR REPLACE CONTINUOUS VIEW {name} AS SELECT * FROM ({select}) q",
                          f"TABLE {name}", f"SELECT weir.poll('{name}')",
                          f"SELECT weir.unsubscribe('{name}')", f"TRUNCATE {name}"):
            with pytest.raises(DENIED):
                site.guest.execute(statement)
            site.analyst.execute(statement)
    for name in features.QUERIES:
        for statement in (f"SELECT weir.explain('{name}')", f"SELECT weir.retry('{name}')",
                          f"ALTER VIEW {name} SET (weir.paused)", f"DROP VIEW {name}"):
            with pytest.raises(DENIED):
                site.guest.execute(statement)
            site.analyst.execute(statement)


def test_a_guest_sees_nothing_of_it(site):
    site.analyst.execute("SELECT weir.subscribe('feed', 'grouped');"
                         "CREATE CONTINUOUS VIEW failing AS SELECT 1 / n FROM s")
    site.db.sync()
    site.db.execute("ANALYZE")
    for view in ("weir.streams", "weir.queries", "weir.subscriptions", "weir.dead_letters",
                 "pg_stats WHERE schemaname = 'weir_data'"):
        assert site.analyst.execute(f"SELECT FROM {view}").fetchall(), view
        assert site.guest.execute(f"SELECT FROM {view}").fetchall() == [], view
    for statement in ("SELECT weir.advance('s', now())", "TRUNCATE s",
                      "SELECT STREAM n FROM s CHUNK SIZE = 1 LIMIT 1"):
        with pytest.raises(DENIED):
            site.guest.execute(statement)
    # Of the state, the statistics tell even its owner no more than the views show.
    assert site.analyst.execute("""
        SELECT tablename, attname FROM pg_stats WHERE schemaname = 'weir_data'
        AND (tablename ~ '[$](?!log)' OR attname IN ('weir_key', 'weir_state'))""").fetchall() == []


def test_each_query_stops_while_a_right_is_gone(site):
    site.db.execute("GRANT SELECT ON s, base TO readers")
    mine = ("SELECT count(*) FROM weir.queries q JOIN pg_class c ON c.oid = q.name"
            " WHERE relowner = 'analyst'::regrole AND last_error LIKE 'permission denied%'")
    for part, (take, give) in enumerate((
        ("REVOKE SELECT ON s, base FROM analyst", "GRANT readers TO analyst"),
        ("REVOKE readers FROM analyst", "GRANT SELECT ON s, base TO analyst"),
        ("REVOKE EXECUTE ON FUNCTION seen FROM PUBLIC, analyst",
         "GRANT EXECUTE ON FUNCTION seen TO PUBLIC"),
    ), 1):
        before = features.results(site.analyst)
        site.db.execute(take)
        features.write_events(site.maker, part)
        wait_until(lambda: site.db.value(mine) == len(features.QUERIES), f"failures after {take}")
        assert features.results(site.analyst) == before
        site.db.execute(give + "; ALTER VIEW grouped RESET (weir.paused)")
        wait_until(lambda: site.db.value(mine) == 0, "the queries to run again")
        site.db.sync()
        check_results(site)


def test_a_new_owner_brings_its_own_rights(site):
    for name in features.QUERIES:
        site.db.execute(f"ALTER VIEW {name} OWNER TO guest")
    before = features.results(site.db.session)
    features.write_events(site.maker, 1)
    failed = "SELECT count(*) FROM weir.queries WHERE state = 'failed'"
    wait_until(lambda: site.db.value(failed) == len(features.QUERIES), "the queries to fail")
    assert features.results(site.db.session) == before
    with pytest.raises(errors.InsufficientPrivilege):
        site.db.sync()
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="this role may not read"):
        site.analyst.execute("SELECT weir.sync()")


def test_the_superusers_commands_run_a_users_code_as_that_user(site):
    site.analyst.execute("CREATE INDEX ON counted (seen(k)) WHERE seen(1) = 1")
    for name, select in features.VIEWS.items():
        site.db.execute(f"""CREATE OR REPLACE CONTINUOUS VIEW {name} AS
                              SELECT * FROM ({select}) q WHERE seen(1) = 1""")
        assert not has_trespassed(site.db), name
    site.db.execute("""CREATE OR REPLACE CONTINUOUS TRANSFORM totals_transform AS
                         INSERT INTO totals SELECT seen(9), n FROM s ON CONFLICT DO NOTHING""")
    features.write_events(site.db.session, 1)
    site.db.sync()
    for statement in ("SELECT weir.explain(name), weir.retry(name) FROM weir.queries",
                      "SELECT weir.combine(sum) FROM grouped", "TABLE weir.dead_letters",
                      "ALTER STREAM s ADD extra int", "ALTER TABLE t ADD extra int",
                      "VACUUM ANALYZE weir_data.counted_2",
                      f"TRUNCATE base, {', '.join(features.VIEWS)}", "DROP STREAM s CASCADE"):
        site.db.execute(statement)
        assert not has_trespassed(site.db), statement

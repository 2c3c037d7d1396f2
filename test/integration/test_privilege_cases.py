"""Ways in which a role might come by another's data or rights, each of which is closed."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.database import Database
from roles import DENIED, SPY, has_trespassed


def rows(session, query):
    return session.execute(query).fetchall()


# What a query may read


def test_a_part_that_the_server_would_leave_out_needs_rights_too(team):
    team.maker.execute("CREATE STREAM secret (n int); CREATE TABLE private (n int)")
    team.analyst.execute("CREATE STREAM s (n int)")
    for select in ("SELECT n FROM s WHERE true OR EXISTS (SELECT FROM secret WHERE 1 / n = 1)",
                   "SELECT n FROM s WHERE false AND n IN (SELECT 1 / n FROM secret)",
                   "SELECT n FROM (SELECT n, (SELECT max(1 / n) FROM secret) FROM s) q",
                   "SELECT CASE WHEN false THEN (SELECT max(1 / n) FROM secret) END FROM s",
                   "SELECT n FROM s WHERE true OR EXISTS (SELECT FROM changes(private))"):
        with pytest.raises(DENIED):
            team.analyst.execute(f"CREATE CONTINUOUS VIEW v AS {select}")


def test_a_window_needs_a_right_to_the_time_that_a_view_leaves_out(team):
    team.maker.execute("""
        CREATE STREAM s (ts timestamptz, n int) WITH (event_time = 'ts');
        CREATE VIEW timed AS SELECT ts, n FROM s;
        CREATE VIEW untimed AS SELECT n FROM s;
        GRANT SELECT ON timed, untimed TO analyst""")
    create = "CREATE CONTINUOUS VIEW {0}_v AS SELECT window_start FROM tumble({0}, '1 ms')"
    team.analyst.execute(create.format("timed"))
    with pytest.raises(DENIED):
        team.analyst.execute(create.format("untimed"))
    team.maker.execute("GRANT SELECT (ts) ON s TO analyst")
    team.analyst.execute(create.format("untimed"))


def test_no_function_sees_the_rows_behind_a_barrier(team):
    team.maker.execute("""
        CREATE STREAM s (k int, n int);
        CREATE TABLE allowed AS SELECT 1 AS k;
        CREATE VIEW by_condition WITH (security_barrier) AS
          SELECT * FROM s WHERE md5(k::text) ~ '^c4';
        CREATE VIEW by_join WITH (security_barrier) AS SELECT * FROM s JOIN allowed USING (k);
        CREATE VIEW by_subquery WITH (security_barrier) AS
          SELECT * FROM s WHERE k IN (SELECT k FROM allowed);
        CREATE VIEW frequent WITH (security_barrier) AS
          SELECT k FROM s GROUP BY k HAVING count(*) > 9;
        GRANT SELECT ON by_condition, by_join, by_subquery, frequent TO analyst;
        CREATE CONTINUOUS VIEW own AS TABLE frequent""")
    team.analyst.execute("""
        CREATE SEQUENCE trespasses;
        CREATE TABLE mine AS SELECT generate_series(1, 2) AS m;
        CREATE FUNCTION look(k int) RETURNS int IMMUTABLE COST 0.0001 LANGUAGE plpgsql AS
          $$ BEGIN IF k <> 1 THEN PERFORM nextval('public.trespasses'); END IF; RETURN k; END $$""")
    selects = [select.format(view) for view in ("by_condition", "by_join", "by_subquery")
               for select in ("SELECT k FROM {} WHERE look(k) > 0",
                              "SELECT k FROM {} JOIN mine ON m = look(k)",
                              "SELECT max(look(k)) FROM sliding({}, '1 hour')",
                              "SELECT DISTINCT max(look(k)) FROM hop({}, '1 min', '1 hour')"
                              " GROUP BY window_end")]
    for i, select in enumerate(selects):
        team.analyst.execute(f"CREATE CONTINUOUS VIEW v{i} AS {select}")
    team.maker.execute("INSERT INTO s VALUES (1, 1), (2, 2)")
    team.db.sync()
    assert [rows(team.analyst, f"TABLE v{i}") for i in range(len(selects))] == [[(1,)]] * 12
    assert not has_trespassed(team.db)

    # The groups that its HAVING leaves out would be stored in the analyst's view.
    with pytest.raises(errors.FeatureNotSupported, match="security_barrier"):
        team.analyst.execute("CREATE CONTINUOUS VIEW v AS TABLE frequent")


def test_a_policy_sees_the_owner_as_the_sessions_user(team):
    team.maker.execute("""
        CREATE TABLE t AS SELECT 1 AS k, rolname AS reader FROM pg_roles;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON t USING (reader = session_user);
        CREATE STREAM s (k int);
        GRANT SELECT ON s, t TO analyst, guest""")
    for session, name in ((team.analyst, "hers"), (team.guest, "his")):
        session.execute(f"CREATE CONTINUOUS VIEW {name} AS SELECT reader, 1 / s.k FROM s, t")
    team.maker.execute("INSERT INTO s VALUES (1), (0)")
    team.db.sync()
    assert team.db.rows("TABLE hers UNION ALL TABLE his") == [("analyst", 1), ("guest", 1)]


def test_a_policy_follows_the_tables_that_it_reads(team):
    team.maker.execute("""
        CREATE STREAM s (k int);
        CREATE TABLE t AS SELECT generate_series(1, 3) AS k;
        CREATE TABLE open AS TABLE t;
        CREATE TABLE shut (k int);
        CREATE FUNCTION is_shut(k int) RETURNS bool STABLE SECURITY DEFINER
          RETURN k IN (TABLE shut);
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY listed ON t USING (k IN (TABLE open));
        GRANT SELECT ON s, t, open TO analyst""")
    team.analyst.execute("CREATE CONTINUOUS VIEW v AS"
                         " SELECT k, count(*) FROM s JOIN t USING (k) GROUP BY k")
    for change in ("", "DELETE FROM open WHERE k = 1",
                   "CREATE POLICY unshut ON t AS RESTRICTIVE USING (NOT is_shut(k))",
                   "INSERT INTO shut VALUES (2)"):
        team.maker.execute(f"{change}; INSERT INTO s SELECT k FROM t, generate_series(1, 100)")
        team.db.sync()
    assert rows(team.analyst, "TABLE v ORDER BY k") == [(1, 100), (2, 300), (3, 400)]


def test_rights_end_with_owning_the_database(team):
    team.db.execute(f"""CREATE STREAM s (n int); GRANT SELECT ON s TO pg_database_owner;
                        ALTER DATABASE {team.db.name} OWNER TO analyst""")
    team.analyst.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    team.db.execute("INSERT INTO s VALUES (1)")
    team.db.sync()
    team.db.execute(f"ALTER DATABASE {team.db.name} OWNER TO maker")
    team.db.execute("INSERT INTO s VALUES (1)")
    with pytest.raises(DENIED):
        team.db.sync()


def test_a_subscription_needs_the_schema(team):
    team.db.execute("CREATE SCHEMA shut; CREATE STREAM shut.s (n int);"
                    "GRANT SELECT ON shut.s TO PUBLIC")
    stream = team.db.value("SELECT 'shut.s'::regclass::oid")
    with pytest.raises(DENIED):
        team.guest.execute(f"SELECT weir.subscribe('feed', {stream})")


# What is shown


def test_only_the_owner_sees_the_text_of_an_error(team):
    team.maker.execute("""
        CREATE STREAM s (secret text);
        CREATE FUNCTION give_up(t text) RETURNS int LANGUAGE plpgsql AS
          $$ BEGIN RAISE 'no %', t USING ERRCODE = 'disk_full'; END $$;
        CREATE CONTINUOUS VIEW stops WITH (on_error = 'pause') AS SELECT sum(secret::int) FROM s;
        CREATE CONTINUOUS VIEW fails AS SELECT sum(give_up(secret)) FROM s;
        GRANT SELECT ON stops, fails TO guest;
        INSERT INTO s VALUES ('hunter2')""")
    shown = "SELECT last_error FROM weir.queries WHERE last_error IS NOT NULL ORDER BY 1"
    wait_until(lambda: len(rows(team.maker, shown)) == 2, "both to stop")
    assert all("hunter2" in text for (text,) in rows(team.maker, shown))
    assert rows(team.guest, shown) == [("SQLSTATE 22P02",), ("SQLSTATE 53100",)]
    with pytest.raises(errors.DiskFull, match="hunter2"):
        team.maker.execute("SELECT weir.sync()")
    with pytest.raises(errors.DiskFull, match="fails has failed: SQLSTATE 53100"):
        team.guest.execute("SELECT weir.sync()")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="may not read") as raised:
        team.analyst.execute("SELECT weir.sync()")
    assert "fails" not in str(raised.value) and "53100" not in str(raised.value)


def test_a_timeout_names_only_a_query_that_the_caller_may_read(team):
    team.maker.execute("CREATE STREAM s (n int); CREATE CONTINUOUS VIEW slow AS TABLE s;"
                       "GRANT SELECT ON slow TO analyst")
    team.db.execute("BEGIN; ALTER VIEW slow RESET (weir.every)")
    team.maker.execute("INSERT INTO s VALUES (1)")

    def detail(session):
        with pytest.raises(errors.QueryCanceled) as raised:
            session.execute("SELECT weir.sync('0.2 s')")
        return raised.value.diag.message_detail

    wait_until(lambda: detail(team.analyst) == "public.slow is still behind.", "a timeout")
    assert detail(team.guest) is None


def test_the_workers_own_error_is_for_those_who_may_read_all(team):
    team.maker.execute("CREATE STREAM s (n int)")
    team.db.execute("ALTER TABLE weir_data._heads RENAME TO mislaid")
    team.db.execute("GRANT pg_read_all_data TO analyst")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="cannot go on: .*_heads"):
        team.maker.execute("INSERT INTO s VALUES (1)")
        team.analyst.execute("SELECT weir.sync()")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="cannot go on\n"):
        team.guest.execute("SELECT weir.sync()")


def test_letters_and_statistics_have_no_column_that_a_view_leaves_out(team):
    team.maker.execute("""
        CREATE STREAM s (secret text, n int);
        CREATE VIEW sums AS SELECT sum(n), count(DISTINCT secret) FROM s GROUP BY secret;
        GRANT SELECT ON sums TO analyst;
        INSERT INTO s VALUES ('hunter2', 0), ('hunter3', 0), ('hunter4', 1)""")
    team.analyst.execute("CREATE CONTINUOUS VIEW v AS SELECT 1 / sum AS x, count FROM sums;"
                         "CREATE CONTINUOUS VIEW w AS SELECT max(1 / sum), sum(count) FROM sums")
    team.db.sync()
    team.db.execute("ANALYZE")
    for shown in ("weir.dead_letters r", "pg_stats r WHERE schemaname = 'weir_data'"):
        texts = rows(team.analyst, f"SELECT r::text FROM {shown}")
        assert texts and not [text for (text,) in texts if "hunter" in text]


def test_default_privileges_do_not_reach_the_storage(team):
    team.db.execute("""
        DROP EXTENSION pg_weir;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO guest;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO guest;
        ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO PUBLIC;
        ALTER DEFAULT PRIVILEGES FOR ROLE maker GRANT SELECT ON TABLES TO PUBLIC;
        CREATE EXTENSION pg_weir;
        GRANT USAGE ON FOREIGN SERVER weir TO maker""")
    team.maker.execute("""
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v AS SELECT count(DISTINCT n) FROM s;
        CREATE CONTINUOUS VIEW w AS SELECT * FROM v""")
    assert not team.db.value("SELECT has_schema_privilege('guest', 'weir_data', 'USAGE')")
    assert team.db.rows("""
        SELECT relname FROM pg_class WHERE relnamespace = 'weir_data'::regnamespace
        AND has_table_privilege('guest', oid, 'SELECT, UPDATE')""") == []


# Whom code runs as


def test_reading_stored_values_runs_no_domains_check(team):
    team.guest.execute(SPY.format(owner="guest") + """
        CREATE DOMAIN watched AS int CHECK (seen(VALUE) > 0);
        CREATE DOMAIN framed AS box CHECK (seen(1) > 0);
        CREATE TYPE span AS RANGE (subtype = watched, multirange_type_name = spans);
        CREATE TYPE pair AS (gone int, w watched, t text, ws watched[]);
        ALTER TYPE pair DROP ATTRIBUTE gone""")
    team.db.execute("GRANT USAGE ON FOREIGN SERVER weir TO guest")
    team.guest.execute(r"""
        CREATE TABLE t (a watched[], p pair, ps pair[], b framed[], r span, m spans);
        CREATE STREAM s (a watched[], p pair, ps pair[], b framed[], r span, m spans);
        INSERT INTO t VALUES
          ('[0:1][2:3]={{1,NULL},{3,4}}', ROW(1, 'a "b", \ (c)', '{2}'),
           ARRAY[ROW(NULL, '', '{}')::pair, NULL], '{(1,1),(0,0);(3,3),(2,2)}', '(1,5]',
           '{(,2),[4,4],(7,)}'),
          ('{}', ROW(NULL, NULL, NULL), '{}', '{}', 'empty', '{}');
        INSERT INTO s TABLE t;
        ALTER TABLE t ADD later pair DEFAULT '(7,x,)';
        ALTER STREAM s ADD later pair DEFAULT '(7,x,)';
        CREATE CONTINUOUS VIEW own AS SELECT * FROM s;
        GRANT SELECT ON s TO analyst""")
    team.analyst.execute("CREATE CONTINUOUS VIEW v AS SELECT * FROM s")
    team.db.sync()
    expected = team.db.rows("SELECT t::text FROM t ORDER BY 1")
    for name in ("s", "own", "v"):
        assert team.db.rows(f"SELECT x::text FROM {name} x ORDER BY 1") == expected
    assert team.db.value("SELECT count(*) FROM s JOIN t USING (a, p, ps, r, m)") == 2
    assert not has_trespassed(team.db)


def test_json_is_made_without_another_roles_cast(team):
    team.maker.execute(SPY.format(owner="maker") + """
        CREATE TYPE mood AS ENUM ('sad');
        CREATE FUNCTION as_json(mood) RETURNS json RETURN to_json(seen(length($1::text)));
        CREATE CAST (mood AS json) WITH FUNCTION as_json;
        CREATE STREAM s (n int, m mood, ms mood[]);
        GRANT SELECT ON s TO analyst""")
    team.maker.execute("SELECT weir.subscribe('own', 's')")
    team.db.execute("SELECT weir.subscribe('feed', 's')")
    team.analyst.execute("CREATE CONTINUOUS VIEW v AS SELECT 1 / n FROM s")
    team.maker.execute("INSERT INTO s VALUES (0, 'sad', '{sad}')")
    team.db.sync()
    as_text = {"n": 0, "m": "sad", "ms": "{sad}"}
    assert team.db.value("SELECT data FROM weir.poll('feed')") == as_text
    assert team.db.value("SELECT event FROM weir.dead_letters") == as_text
    assert rows(team.maker, "SELECT data FROM weir.poll('own')") == [({"n": 0, "m": 3, "ms": [3]},)]
    assert not has_trespassed(team.db)


def test_a_targets_code_and_the_workers_vacuum_run_as_the_owner(team):
    team.analyst.execute(SPY.format(owner="analyst") + """
        CREATE STREAM s (k int);
        CREATE CONTINUOUS VIEW v AS SELECT k, count(*)::int FROM s GROUP BY k;
        CREATE INDEX ON v (seen(count));
        CREATE INDEX ON v USING brin (seen(k)) WITH (pages_per_range = 1);
        CREATE TABLE t (k int CHECK (seen(k) > 0), d int DEFAULT seen(1));
        CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS
          $$ BEGIN PERFORM public.seen(NEW.k); RETURN NEW; END $$;
        CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t INITIALLY DEFERRED
          FOR EACH ROW EXECUTE FUNCTION fire();
        CREATE CONTINUOUS TRANSFORM fill AS INSERT INTO t SELECT k FROM s WHERE k = 1""")

    def is_vacuumed():
        team.analyst.execute("INSERT INTO s SELECT generate_series(1, 2500)")
        team.db.sync()
        return team.db.value("SELECT pg_stat_get_vacuum_count('weir_data.v'::regclass)") > 0

    wait_until(is_vacuumed, "the worker to vacuum")
    assert team.db.value("SELECT count(*) FROM t") > 0
    assert not has_trespassed(team.db)


def test_a_function_cannot_leave_the_owners_role(team):
    attempts = ("RESET ROLE", "RESET SESSION AUTHORIZATION", "SET ROLE maker",
                "SELECT set_config(''session_authorization'', ''maker'', true)",
                "CREATE TEMP TABLE pg_class ()", "PREPARE p AS SELECT 1",
                "DECLARE c CURSOR WITH HOLD FOR SELECT 1")
    team.analyst.execute("""
        CREATE STREAM s (statement text);
        CREATE FUNCTION try(statement text) RETURNS text LANGUAGE plpgsql AS
          $$ BEGIN EXECUTE statement; RETURN 'done';
             EXCEPTION WHEN others THEN RETURN SQLSTATE; END $$;
        CREATE CONTINUOUS VIEW v AS SELECT try(statement) FROM s""")
    team.analyst.execute("INSERT INTO s VALUES " + ", ".join(f"('{a}')" for a in attempts))
    team.db.sync()
    assert team.db.rows("TABLE v") == [("42501",)] * len(attempts)


def test_a_restored_view_never_runs_as_the_role_that_restores_it(team):
    team.analyst.execute(SPY.format(owner="analyst") + """
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v AS SELECT count(*), seen(1) FROM s""")
    script = team.db.cluster.run("pg_dump", "--schema-only", database=team.db.name)
    handover = "ALTER TABLE public.v OWNER TO analyst;"
    script = script.replace("ALTER VIEW public.v OWNER", "ALTER TABLE public.v OWNER")
    assert handover in script
    copy = Database.create(team.db.cluster, f"{team.db.name}_copy")
    try:
        # In a database whose worker is running, it may take up a view before that has its owner.
        copy.psql(script.replace(handover, "SELECT weir.explain('public.v');" + handover))
        assert not has_trespassed(copy)
    finally:
        copy.drop()


# Whose storage it is


def test_only_a_superuser_can_be_restoring(team):
    team.maker.execute("SET check_function_bodies = off; CREATE TABLE t (n int);"
                       "CREATE CONTINUOUS VIEW v AS SELECT n FROM changes(t)")
    with pytest.raises(errors.DependentObjectsStillExist, match="records the changes"):
        team.maker.execute("DROP TRIGGER _weir_t_changes ON t")


def test_create_does_not_take_over_a_view_of_the_same_name(team):
    team.maker.execute("CREATE VIEW v AS SELECT 1 AS n")
    team.analyst.execute("CREATE STREAM s (n int); CREATE TEMP TABLE mine (m int);"
                         "GRANT SELECT ON s, mine TO maker")
    # The server makes this one temporary, so that the names do not clash.
    with pytest.raises(errors.FeatureNotSupported, match="temporary"):
        team.analyst.execute("CREATE CONTINUOUS VIEW v AS SELECT n FROM s, mine")
    assert rows(team.maker, "TABLE v") == [(1,)]


def test_anothers_storage_cannot_be_named_in_an_option(team):
    team.maker.execute("CREATE STREAM secret (n int); INSERT INTO secret VALUES (1);"
                       "CREATE CONTINUOUS VIEW total AS SELECT sum(n) FROM secret")
    team.analyst.execute("""
        CREATE FOREIGN TABLE s (n int) SERVER weir OPTIONS (storage 'secret');
        CREATE VIEW v WITH (weir.continuous, weir.storage = 'total') AS SELECT sum(n) FROM s""")
    team.db.sync()
    assert rows(team.analyst, "SELECT n FROM s UNION ALL TABLE v") == [(None,)]
    for statement in ("ALTER FOREIGN TABLE s OPTIONS (SET storage 'secret')",
                      "ALTER VIEW v SET (weir.storage = 'total')",
                      "CREATE VIEW w WITH (weir.continuous, weir.transform, weir.storage = 'total')"
                      " AS SELECT WHERE false"):
        with pytest.raises(errors.FeatureNotSupported):
            team.analyst.execute(statement)


@pytest.mark.parametrize("change", ["OPTIONS (SET storage 'secret')", "ALTER n TYPE numeric",
                                    "OPTIONS (event_time 'n')"])
def test_a_name_may_come_to_mean_a_stream_while_alter_waits(team, change):
    team.maker.execute("CREATE STREAM secret (n int)")
    team.analyst.execute("CREATE STREAM s (n int); CREATE TABLE decoy (n int)")
    renaming = team.db.connect("analyst", autocommit=False)
    renaming.execute("ALTER TABLE decoy RENAME TO gone; ALTER STREAM s RENAME TO decoy")
    with ThreadPoolExecutor() as pool:
        altered = pool.submit(team.analyst.execute, f"ALTER TABLE decoy {change}")
        wait_until(lambda: team.db.rows("SELECT FROM pg_locks WHERE NOT granted"), "ALTER to wait")
        renaming.commit()
        with pytest.raises((errors.FeatureNotSupported, errors.DatatypeMismatch)):
            altered.result()


def test_a_name_may_come_to_mean_a_view_in_use_while_replace_waits(team):
    team.analyst.execute("""
        CREATE STREAM s (n int, b bytea, a int[]);
        CREATE TABLE gate ();
        CREATE VIEW below AS SELECT n FROM s GROUP BY n, b;
        CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM below""")
    renaming = team.db.connect("analyst", autocommit=False)
    renaming.execute("LOCK gate; ALTER VIEW below RENAME TO free")
    with ThreadPoolExecutor() as pool:
        replaced = pool.submit(team.analyst.execute,
                               "CREATE OR REPLACE VIEW free AS SELECT n FROM gate, s GROUP BY n, a")
        wait_until(lambda: team.db.rows("SELECT FROM pg_locks WHERE NOT granted"), "it to wait")
        renaming.commit()
        with pytest.raises(errors.DependentObjectsStillExist):
            replaced.result()


def test_a_streams_column_keeps_its_type_under_a_typed_table(team):
    team.analyst.execute("""
        CREATE TYPE shape AS (k int, b bytea);
        CREATE TABLE parent OF shape PARTITION BY LIST (k);
        CREATE FOREIGN TABLE s PARTITION OF parent DEFAULT SERVER weir""")
    with pytest.raises(errors.FeatureNotSupported):
        team.analyst.execute("ALTER TYPE shape ALTER ATTRIBUTE b TYPE text CASCADE")


def test_a_transform_does_not_adopt_an_index_with_its_storages_name(team):
    create = "CREATE OR REPLACE CONTINUOUS TRANSFORM by_n AS INSERT INTO t SELECT n FROM s"
    team.analyst.execute(f"CREATE STREAM s (n int); CREATE TABLE t (n int); {create}")
    team.maker.execute("CREATE STREAM m (n int); CREATE CONTINUOUS VIEW v AS SELECT n FROM m;"
                       "CREATE INDEX by_n ON v (n)")
    team.analyst.execute(create)
    team.analyst.execute("DROP CONTINUOUS TRANSFORM by_n")
    team.maker.execute("DROP INDEX by_n")


def test_a_role_that_may_read_or_write_all_data_cannot_change_the_storage(team):
    team.db.execute("GRANT pg_read_all_data, pg_write_all_data TO analyst")
    team.analyst.execute("""
        CREATE STREAM s (b bytea);
        CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s;
        INSERT INTO s VALUES ('x')""")
    for statement in ("UPDATE weir_data.v SET weir_state = ''", "SELECT FROM v FOR UPDATE",
                      "DELETE FROM weir_data._positions", "TRUNCATE weir_data.v",
                      "ALTER TABLE weir_data.v DROP weir_state",
                      "CREATE TABLE child () INHERITS (weir_data.v)"):
        with pytest.raises(DENIED):
            team.analyst.execute(statement)
    with pytest.raises(errors.UndefinedTable):
        team.analyst.execute('SET LOCAL search_path = weir_data; TRUNCATE "s$log0"')
    with pytest.raises(DENIED), team.analyst.cursor().copy("COPY weir_data._tails FROM STDIN"):
        pass
    assert "COPY weir_data.v " in team.db.cluster.run("pg_dump", "--username=analyst",
                                                      database=team.db.name)
    # The log of a dropped stream stays until the commit.
    team.analyst.execute("DROP STREAM s CASCADE;"
                         "CREATE FOREIGN TABLE s (t text) SERVER weir OPTIONS (storage 's')")
    assert team.db.value("SELECT ftoptions FROM pg_foreign_table") == ["storage=s_2"]

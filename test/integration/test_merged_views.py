"""weir.merge_views() gives what one server would. Here the nodes are databases of one cluster."""

import contextlib
import itertools
import re
from collections import Counter
from random import Random

import psycopg
import pytest

from conftest import watched
from differential.expressions import Expressions
from differential.oracle import catch_up, differences
from differential.queries import random_query
from differential.schema import OF_OTHERS, Schema
from features import SOURCES, VIEWS
from harness.cluster import wait_until
from harness.database import Database
from harness.nodes import Nodes
from harness.seeds import seeds

COLUMNS = "id int, ts timestamptz, k int, n int, note text, doc jsonb, amount numeric"
STREAM = (f"CREATE STREAM s ({COLUMNS})"
          " WITH (event_time = 'ts', lateness = '0', max_ahead = 'off')")
EVENTS = """INSERT INTO s SELECT i, '2030-01-01'::timestamptz + i * interval '7 s',
              nullif(i % 5, 4), i * i % 23, 'note ' || i % 7,
              jsonb_build_object('a', i % 3 + i % 2), i / 8.0
            FROM generate_series({}, {}) i"""

_numbers = itertools.count()


@contextlib.contextmanager
def databases(cluster, count, template=None):
    with watched(cluster):
        made = [Database.create(cluster, f"merged_{next(_numbers)}", template is None,
                                template or "template1") for _ in range(count)]
        yield made
        for database in made:
            database.drop()


class Fleet(Nodes):
    """Also has one server that gets all the events."""

    single: Database

    def everywhere(self, statement):
        self.on_nodes(statement)
        self.single.execute(statement)

    def create(self, name, select, options=""):
        self.everywhere(f"CREATE CONTINUOUS VIEW {name} {options} AS {select}")
        self.merge(name)

    def write(self, first, last):
        for database in self.coordinator, self.single:
            database.execute(EVENTS.format(first, last))

    def check(self, view):
        """Returns the rows."""
        self.sync()
        self.single.sync()
        found, expected = (Counter(database.rows(f"SELECT v::text FROM {view} v"))
                           for database in (self.coordinator, self.single))
        assert found == expected, view
        return found


@pytest.fixture(scope="module")
def shared_fleet(cluster):
    with databases(cluster, 5) as (coordinator, single, *nodes):
        fleet = Fleet(coordinator, nodes).link()
        fleet.single = single
        coordinator.execute("CREATE SCHEMA fdw; ALTER EXTENSION postgres_fdw SET SCHEMA fdw")
        yield fleet


@pytest.fixture
def fleet(shared_fleet):
    with watched(shared_fleet.single.cluster):
        shared_fleet.everywhere(STREAM)
        shared_fleet.route("s", COLUMNS, "id")
        yield shared_fleet
        for database in shared_fleet.coordinator, shared_fleet.single, *shared_fleet.nodes:
            database.execute("RESET ALL; DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
                             "GRANT USAGE ON SCHEMA public TO PUBLIC")


def fails(state, pattern):
    @contextlib.contextmanager
    def check():
        with pytest.raises(psycopg.Error, match=pattern) as caught:
            yield
        assert caught.value.sqlstate == state
    return check()


def plan_of(database, query, options="VERBOSE"):
    return "\n".join(line for (line,) in database.rows(f"EXPLAIN ({options}) {query}"))


@pytest.mark.parametrize("seed", seeds("0-1"))
def test_random_views_match_a_table(cluster, seed):
    random = Random(seed)
    schema = Schema(random, [40, 300], timed=False)
    make = Expressions(random, schema)
    with databases(cluster, 1) as (db,):
        schema.create(db)
        db.disconnect()
        with databases(cluster, 3, db.name) as nodes:
            fleet = Nodes(db, nodes).link()
            for database in db, *nodes:
                database.execute("SET jit = off; SET TimeZone = 'Europe/Berlin';"
                                 "SET search_path = live, public")
            for share, node in enumerate(nodes):
                own = f"SELECT * FROM script WHERE abs(hashint4(id)) % 3 = {share}"
                node.execute(f"INSERT INTO events {own}; INSERT INTO others {own} AND {OF_OTHERS}")
            db.execute("INSERT INTO written TABLE script")
            catch_up(db, [])

            merged = {}
            while len(merged) < 8:
                name, query = f"view_{next(_numbers)}", random_query(make)
                if query.raises or query.has_unforeseen_errors:
                    continue
                fleet.on_nodes(f"CREATE CONTINUOUS VIEW {name} AS {query.sql}")
                try:
                    fleet.merge(f"live.{name}")
                except psycopg.errors.FeatureNotSupported as error:
                    assert str(error).startswith("cannot merge")
                    continue
                db.execute(f"SET search_path = plain, public; CREATE VIEW {name} AS {query.sql}")
                merged[name] = query
            fleet.sync()
            for name, query in merged.items():
                assert differences(db, name, query) == [], f"WEIR_SEEDS={seed}\n{query.sql}"


SELECTS = {
    "averages": """SELECT k, count(*), avg(n) AS a, avg(amount), var_samp(amount), stddev_pop(n),
                          max(note), min(amount), regr_count(n, id), sum(amount * 1e60) AS wide
                   FROM s GROUP BY k""",
    "exact": """SELECT k, count(DISTINCT n), avg(DISTINCT amount) FILTER (WHERE n > 3),
                       percentile_cont(k / 4.0::float8) WITHIN GROUP (ORDER BY n),
                       mode() WITHIN GROUP (ORDER BY note), jsonb_agg(doc ORDER BY id DESC)
                FROM s GROUP BY k""",
    "sketched": """SELECT k, weir.approx_count_distinct(note), weir.approx_top_k(doc, 2),
                          weir.bloom_agg(note, 100, 0.1), weir.last(doc, ts),
                          weir.first(amount, ARRAY[n, id]), weir.approx_percentile(n, 1)
                   FROM s GROUP BY k""",
    "whole": "SELECT count(*), sum(n) / nullif(count(k), 0) AS ratio FROM s",
    "kept": "SELECT n FROM s GROUP BY n, k HAVING count(*) > 5 ORDER BY max(id)",
    "dropped": "SELECT n, count(*) FROM s GROUP BY n HAVING count(*) < 20",
    "rolled": "SELECT k, note, GROUPING(k, note), sum(n) FROM s GROUP BY ROLLUP (k, note)",
    "top": "SELECT note, sum(n) FROM s GROUP BY note ORDER BY 2 DESC, 1 LIMIT 3 OFFSET 1",
    "ranked": """SELECT * FROM (SELECT k, note, rank() OVER (PARTITION BY k ORDER BY count(*) DESC)
                                FROM s GROUP BY k, note) r WHERE rank <= 2""",
    "different": "SELECT DISTINCT k, upper(note) FROM s",
    "filtered": "SELECT id, doc FROM s WHERE n = 3",
    "united": "SELECT k, sum(n) FROM (TABLE s UNION ALL TABLE s) u GROUP BY k",
    "subtracted": "SELECT n FROM s EXCEPT SELECT id FROM s WHERE k = 1",
    "looked_up": "SELECT t.k, name, count(*) FROM s JOIN t ON t.k = s.k GROUP BY t.k",
    "tumbling": "SELECT window_start, k, avg(n) FROM tumble(s, '7 min') GROUP BY 1, 2",
    "hopping": "SELECT window_end, max(amount), avg(n) FROM hop(s, '2 min', '10 min') GROUP BY 1",
    "moving": """SELECT k, sum(amount), count(DISTINCT n), array_agg(n ORDER BY id)
                 FROM sliding(s, '9 min') GROUP BY k""",
    "tilted": """SELECT window_start, granularity, count(DISTINCT n), avg(n)
                 FROM tilt(s, levels => ARRAY['1 min', '10 min']) GROUP BY 1, 2""",
    "worded": """SELECT k || ': ' || count(*) AS line, format('%s of %s', sum(n), max(note)),
                        jsonb_build_object('k', k, 'n', array_agg(DISTINCT n)),
                        max(ts) - interval '90 min' AS before FROM s GROUP BY k""",
    "stepping": "SELECT max(n), avg(n) FROM sliding(s, '9 min', slide => '1 min')",
}


def test_each_kind_of_view(fleet):
    fleet.everywhere("CREATE TABLE t (k int PRIMARY KEY, name text);"
                     "INSERT INTO t VALUES (1, 'one'), (2, NULL)")
    notices = []
    fleet.coordinator.session.add_notice_handler(lambda each: notices.append(each.message_primary))
    for name, select in SELECTS.items():
        fleet.create(name, select)
    assert re.findall(r"public\.(\w+) by the event time", str(notices)) == [
        "moving", "tilted", "stepping"]
    assert fleet.check("whole") == {("(0,)",): 1}

    fleet.write(1, 300)
    fleet.everywhere("SELECT weir.advance('s', '2030-01-01 00:36:10'::timestamptz)")
    for name in SELECTS:
        assert fleet.check(name), name
    assert fleet.coordinator.rows("TABLE kept") == fleet.single.rows("TABLE kept")

    fleet.create("learnt", "SELECT weir.linear_regression(n, ARRAY[id]) AS model FROM s")
    fleet.sync()
    fleet.single.sync()
    forecast = "SELECT (weir.predict(model, ROW(9)) ->> 'value')::float8 FROM learnt"
    assert fleet.coordinator.value(forecast) == pytest.approx(fleet.single.value(forecast))


def test_the_other_kinds_are_refused(fleet):
    node = fleet.nodes[0]
    for database in node, fleet.coordinator:
        database.execute("CREATE FUNCTION seen(int) RETURNS int IMMUTABLE RETURN $1")
    node.execute("DROP STREAM s;" + SOURCES + """
        CREATE AGGREGATE plus(int) (sfunc = int4pl, stype = int);
        CREATE AGGREGATE bonus(int) (sfunc = int4pl, stype = int, combinefunc = int4pl,
                                     initcond = 9)""")
    merging = {"filtered", "grouped", "counted", "ordered", "sketched", "looked_up", "routed",
               "tumbling", "hopping", "moving", "subtracted"}
    refused = {name: f"AS {select}" for name, select in VIEWS.items() if name not in merging} | {
        "own": "AS SELECT plus(n) FROM s",
        "biased": "AS SELECT bonus(n) FROM s",
        "spelled": "AS SELECT to_char(max(ts), 'HH24') FROM s",
        "zoned": "AS SELECT jsonb_agg(ts ORDER BY ts) FROM s",
        "ranged": "AS SELECT jsonb_agg(daterange(ts::date, NULL) ORDER BY ts) FROM s",
        "stamped": "AS SELECT jsonb_build_array(ARRAY[max(ts)]) FROM s",
        "tomorrow": "AS SELECT max(ts) + interval '1 day' FROM s",
        "signed": "AS SELECT current_user, count(*) FROM s",
        "marked_up": "AS SELECT xmlelement(NAME at, max(ts))::text FROM s",
        "asking": "AS SELECT k FROM s GROUP BY k HAVING count(*) > (SELECT count(*) FROM t)",
        "fading": "WITH (ttl = '1 h', ttl_column = 'max') AS SELECT k, max(ts) FROM s GROUP BY k",
    }
    for name, rest in refused.items():
        node.execute(f"CREATE CONTINUOUS VIEW {name} {rest}")
        with fails("0A000", "(?s)cannot .*HINT"):
            fleet.merge(name, ["node1"])
    assert fleet.coordinator.value("SELECT count(*) FROM pg_class WHERE relname ~ '[$]node'") == 0


@pytest.mark.parametrize("select", [
    "SELECT window_start, count(*) FROM tumble(s, '5 min') GROUP BY 1",
    "SELECT window_end, k, count(*) FROM hop(s, '5 min', '10 min') GROUP BY 1, 2"])
def test_a_final_window_waits_for_every_node(fleet, select):
    def advance(databases, time):
        for database in databases:
            database.execute(f"SELECT weir.advance('s', '2030-01-01 {time}'::timestamptz)")

    fleet.create("v", select, "WITH (emit = 'final')")
    first, second, idle = fleet.nodes
    for database in first, second, fleet.single, fleet.single:
        database.execute("INSERT INTO s (ts, k) VALUES ('2030-01-01 00:01', 1)")
    advance([first, second], "00:30")
    assert not fleet.check("v")

    # What a paused node has yet to count is missing from no window that is shown.
    idle.execute("ALTER CONTINUOUS VIEW v PAUSE")
    for database in idle, fleet.single:
        database.execute("INSERT INTO s (ts, k) VALUES ('2030-01-01 00:02', 1)")
    advance([idle], "00:05")
    assert not fleet.check("v")
    idle.execute("ALTER CONTINUOUS VIEW v RESUME")
    advance([fleet.single], "00:05")
    assert len(fleet.check("v")) == 1


def test_windows_of_arrival_close_though_a_node_is_idle(fleet):
    fleet.everywhere("CREATE STREAM a (n int)")
    fleet.create("v", "SELECT sum(n) FROM tumble(a, '50 ms') GROUP BY window_end",
                 "WITH (emit = 'final')")
    fleet.nodes[0].execute("INSERT INTO a VALUES (2), (3)")
    wait_until(lambda: fleet.coordinator.rows("TABLE v") == [(5,)], "the window to close", 10)


def test_a_group_expires_whole(fleet):
    fleet.create("v", "SELECT window_end, count(*) FROM tumble(s, '5 min') GROUP BY 1",
                 "WITH (ttl = '20 min', ttl_column = 'window_end')")
    fleet.create("timeless", "SELECT CASE WHEN k > 1 THEN ts END AS at, count(*) FROM s GROUP BY 1",
                 "WITH (ttl = '20 min', ttl_column = 'at')")
    fleet.write(1, 200)
    before = fleet.check("v")
    for database in fleet.nodes[1], fleet.single:
        database.execute("SELECT weir.advance('s', '2030-01-01 00:35'::timestamptz)")
    assert 0 < len(fleet.check("v")) < len(before)
    assert ("(,120)",) in fleet.check("timeless")


def test_writes_are_routed_in_batches(fleet):
    fleet.create("v", "SELECT k, count(*), sum(n) FROM s GROUP BY k")
    fleet.write(1, 3000)
    for database in fleet.coordinator, fleet.single:
        with database.session.cursor().copy("COPY s (id, ts, k, n) FROM STDIN") as copy:
            for number in range(200):
                copy.write_row([number, "2030-02-01", 7, number])
        with database.session.transaction(force_rollback=True):
            database.execute(EVENTS.format(1, 50))
    assert ("(7,200,19900)",) in fleet.check("v")
    assert all(900 < node.value("SELECT count(*) FROM s") < 1300 for node in fleet.nodes)

    fleet.nodes[0].execute("""
        CREATE TABLE statements ();
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO public.statements DEFAULT VALUES; RETURN NULL; END';
        CREATE TRIGGER noted AFTER INSERT ON s EXECUTE FUNCTION note()""")
    fleet.write(1, 4500)
    assert fleet.nodes[0].value("SELECT count(*) FROM statements") == 2


def test_keys_are_looked_up_on_the_nodes(fleet):
    fleet.create("v", "SELECT note, id, count(DISTINCT n), avg(n) FROM s GROUP BY 1, 2")
    fleet.write(1, 3000)
    fleet.sync()
    lookup = "SELECT avg FROM v WHERE note = 'note 3' AND id = 10"
    assert fleet.coordinator.rows(lookup) == [(8,)]
    remote = re.findall(r"Remote SQL: (.*)", plan_of(fleet.coordinator, lookup))
    assert len(remote) == 3 and "part1" not in remote[0].split(" FROM ")[0]
    on_node = plan_of(fleet.nodes[0], remote[0], "COSTS off")
    assert "Index Cond: ((note = 'note 3'::text) AND (id = 10))" in on_node


def test_a_condition_takes_all_of_a_group_or_none(fleet):
    fleet.create("v", "SELECT amount, doc, note, count(*) FROM s GROUP BY 1, 2, 3")
    for node, one in zip(fleet.nodes, ["1.0", "1.00", "1.0"]):
        node.execute(f"INSERT INTO s (ts, amount, doc, note) VALUES (now(), {one}, '[{one}]', 'a')")
    fleet.sync()
    counts = "SELECT count FROM v WHERE "
    for test in "amount::text = '1.0'", "scale(amount) = 2", "doc ->> 0 = '1.0' OR amount > 5":
        # The key is written as on the node that answers first.
        assert fleet.coordinator.rows(counts + test) in ([], [(3,)]), test
    for test in "amount = 1", "amount <> 2 OR doc IS NULL", "amount IN (1, 2)", "note ~ 'a'":
        assert fleet.coordinator.rows(counts + test) == [(3,)]
        plan = plan_of(fleet.coordinator, counts + test)
        assert len(re.findall("Remote SQL: .* WHERE", plan)) == 3, test


def test_nodes_are_read_at_the_same_time(fleet):
    """The aggregate's function, which a node runs once before it sends states, waits."""
    for database in fleet.coordinator, *fleet.nodes:
        database.execute("""
            CREATE FUNCTION wait(int, int) RETURNS int IMMUTABLE STRICT LANGUAGE plpgsql AS $$
              BEGIN
                IF current_setting('application_name') = 'postgres_fdw' THEN
                  PERFORM pg_advisory_xact_lock_shared(1);
                END IF;
                RETURN $1 + $2;
              END $$;
            CREATE AGGREGATE slow(int) (sfunc = wait, stype = int, combinefunc = wait,
                                        initcond = 0)""")
    fleet.on_nodes("CREATE CONTINUOUS VIEW v AS SELECT k, slow(n) FROM s GROUP BY k")
    fleet.merge("v")
    fleet.write(1, 30)
    fleet.sync()
    fleet.on_nodes("SELECT pg_advisory_lock(1)")
    reader = fleet.coordinator.connect().pgconn
    reader.send_query(b"SET enable_hashagg = off; SELECT * FROM v ORDER BY k")
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    try:
        wait_until(lambda: fleet.single.value(waiting) == 3, "all nodes to be at work", 20)
    finally:
        fleet.on_nodes("SELECT pg_advisory_unlock(1)")
    assert [result.ntuples for result in iter(reader.get_result, None)] == [0, 5]


def test_views_that_differ_are_refused(fleet):
    first, second, _ = fleet.nodes
    select = "SELECT ts::date, sum(twice(n)) FROM s GROUP BY 1"
    fleet.on_nodes("CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN 2 * $1")
    first.execute(f"CREATE CONTINUOUS VIEW v AS {select}")
    with fails("42P01", 'node "node2" has no continuous view public.v'):
        fleet.merge("v")

    for change, difference in [
            (f"CREATE CONTINUOUS VIEW v AS {select} HAVING true", "GROUP BY"),
            (f"SET TimeZone = 'Asia/Tokyo'; CREATE CONTINUOUS VIEW v AS {select}", "Asia/Tokyo"),
            (f"ALTER FUNCTION twice STRICT; CREATE CONTINUOUS VIEW v AS {select}", "STRICT")]:
        second.execute(change)
        with fails("55000", f'(?s)differs between nodes "node1" and "node2".*{difference}'):
            fleet.merge("v", ["node1", "node2"])
        second.execute("DROP VIEW v; RESET TimeZone")

    for servers, cause in [(["node1", "node1"], "one database"), (["weir"], "postgres_fdw"),
                           ([None], "null")]:
        with fails("22023", cause):
            fleet.merge("v", servers)
    with fails("22023", "at least one"):
        fleet.coordinator.execute("SELECT weir.merge_views('v', '{}')")


def test_a_later_change_is_noticed(fleet):
    fleet.create("v", "SELECT k, sum(n) FROM s GROUP BY k")
    fleet.write(1, 50)
    fleet.coordinator.execute("CREATE VIEW above AS TABLE v; GRANT SELECT ON v TO PUBLIC;"
                              "ALTER VIEW v SET (security_barrier)")
    replace = "CREATE OR REPLACE CONTINUOUS VIEW v AS SELECT k, sum(n + 1) FROM s GROUP BY k"
    fleet.nodes[1].execute(replace)
    with fails("55000", 'on node "node2" differs from the one that was merged'):
        fleet.coordinator.rows("SELECT FROM v WHERE k = 99")

    fleet.everywhere(replace)
    fleet.merge("v")
    fleet.check("v")
    assert fleet.coordinator.rows("""
        SELECT reloptions, has_table_privilege('public', oid, 'SELECT'),
               (SELECT count(*) FROM above)
        FROM pg_class WHERE relname = 'v'""") == [(["security_barrier=true"], True, 5)]
    tables = "SELECT count(*) FROM pg_class WHERE relname ~ '[$]node'"
    assert fleet.coordinator.value(tables) == 3
    fleet.coordinator.execute("DROP VIEW v CASCADE")
    assert fleet.coordinator.value(tables) == 0

    fleet.coordinator.execute("CREATE VIEW v AS SELECT 1 AS k")
    with fails("42P07", "already exists"):
        fleet.merge("v")


def test_names_stay_text(fleet):
    name = '"a/b\'; --"."c""d FROM e"'
    for database in fleet.coordinator, fleet.single, *fleet.nodes:
        database.execute('CREATE SCHEMA "a/b\'; --"')
    fleet.coordinator.execute("SET standard_conforming_strings = off; SET DateStyle = 'SQL, DMY'")
    fleet.create(name, """SELECT note AS " FROM ""weir$node"".", k AS c0, count(*) AS l,
                            max(note) || '\\''$1' AS nodes, max(ts) > '2030-01-02' AS late
                          FROM s GROUP BY 1, 2""")
    fleet.write(1, 50)
    fleet.check(name)
    for database in fleet.coordinator, fleet.single, *fleet.nodes:
        database.execute('DROP SCHEMA "a/b\'; --" CASCADE')


def test_privileges(fleet):
    node, coordinator = fleet.nodes[0], fleet.coordinator
    node.execute("""CREATE ROLE merger LOGIN; CREATE ROLE onlooker;
                    CREATE TABLE t AS SELECT 1 AS k; INSERT INTO s (ts, k, n) VALUES (now(), 1, 5);
                    CREATE CONTINUOUS VIEW v AS SELECT count(DISTINCT n) FROM s JOIN t USING (k)""")
    node.sync()
    coordinator.execute("""GRANT CREATE ON SCHEMA public TO merger;
                           CREATE USER MAPPING FOR merger SERVER node1
                             OPTIONS (password_required 'false', user 'merger');
                           SET ROLE merger""")
    try:
        with fails("42501", "foreign server node1"):
            fleet.merge("v", ["node1"])
        coordinator.execute("RESET ROLE; GRANT USAGE ON FOREIGN SERVER node1 TO merger;"
                            "SET ROLE merger")
        for relation in "v", "s", "t":
            with fails("42501", "(?s)states of continuous view public.v.*node1"):
                fleet.merge("v", ["node1"])
            node.execute(f"GRANT SELECT ON {relation} TO merger")
        fleet.merge("v", ["node1"])
        coordinator.execute("GRANT SELECT ON v TO onlooker; SET ROLE onlooker")
        assert coordinator.rows("TABLE v") == [(1,)]
        with fails("42501", "permission denied"):
            coordinator.rows('TABLE "v$node1"')

        remote = re.findall(r"Remote SQL: (.*)", plan_of(coordinator, "TABLE v"))[0]
        node.execute(f"PREPARE states AS {remote}; EXECUTE states; SET ROLE onlooker")
        with fails("42501", "states"):
            node.execute("EXECUTE states")
        node.execute("RESET ROLE; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
        with fails("42501", "states"):
            coordinator.rows("TABLE v")
    finally:
        for database in coordinator, node:
            database.execute("RESET ROLE; DROP OWNED BY merger, onlooker CASCADE")
        coordinator.execute("DROP USER MAPPING IF EXISTS FOR merger SERVER node1;"
                            "DROP ROLE merger, onlooker")


def test_dump_and_restore(fleet, tmp_path):
    names = ["exact", "sketched", "top"]
    for name in names:
        fleet.create(name, SELECTS[name])
    fleet.create("closed", SELECTS["tumbling"], "WITH (emit = 'final')")
    fleet.write(1, 100)
    fleet.sync()
    cluster, dump = fleet.coordinator.cluster, tmp_path / "dump"
    cluster.run("pg_dump", "--format=custom", "--file", dump, database=fleet.coordinator.name)
    copy = Database.create(cluster, "merged_copy", extension=False)
    for options in [], ["--clean"]:
        cluster.run("pg_restore", "--exit-on-error", *options, "--dbname", copy.name, dump)
    for name in *names, "closed":
        query = f"SELECT v::text FROM {name} v ORDER BY 1"
        assert copy.rows(query) == fleet.coordinator.rows(query) != []
    copy.drop()


def test_a_node_that_was_restored_is_still_merged(fleet):
    fleet.create("v", """
        SELECT k, sum(n), count(*) FILTER (WHERE n BETWEEN 2 AND 9 AND id > 3)
        FROM (SELECT id, k, n, note, 'a' AS side FROM s
              UNION ALL SELECT id, k, 1, note, 'b' FROM s) u
        WHERE id BETWEEN 5 AND 90 AND note::varchar IN ('note 1', 'note 2')
        GROUP BY k HAVING sum(n) BETWEEN 1 AND 999 AND k::varchar IN ('1', '2')""")
    fleet.write(1, 100)
    fleet.sync()
    node = fleet.nodes[0]
    node.psql(node.cluster.run("pg_dump", "--clean", database=node.name))
    assert len(fleet.check("v")) == 2
    fleet.merge("v")


def test_damaged_parts_are_refused_or_harmless(fleet):
    """A table stands in for a node, and has its parts with some bytes changed."""
    db, random = fleet.coordinator, Random(1)
    fleet.write(1, 40)
    outcomes = Counter()
    for name in "averages", "exact", "sketched":
        fleet.create(name, SELECTS[name])
        fleet.sync()
        parts = db.rows(f'SELECT * FROM "{name}$node1" WHERE k = 1')[0][1:]
        db.execute(f'CREATE TABLE forged AS TABLE "{name}$node1" LIMIT 0')
        query = db.value(f"SELECT pg_get_viewdef('{name}')").replace(f'"{name}$node1"', "forged")
        db.execute("CREATE TABLE none (LIKE forged); CREATE VIEW tried AS "
                   + re.sub(r'"\w+\$node\d"', "none", query) + "SET statement_timeout = '1 s'")
        for _ in range(250):
            damaged = [bytearray(part) for part in parts]
            part = random.choice(damaged)
            part[random.randrange(min(len(part), 80))] = random.choice([0, 1, 127, 128, 255])
            db.execute("DELETE FROM forged")
            db.execute(f"INSERT INTO forged VALUES (1{', %s' * len(parts)})", damaged)
            try:
                db.execute("SELECT t::text FROM tried t")
                outcomes["read"] += 1
            except psycopg.DatabaseError as error:
                assert error.sqlstate is not None
                outcomes[error.sqlstate] += 1
        db.execute("RESET statement_timeout; DROP TABLE forged, none CASCADE")
    assert outcomes["read"] and outcomes["22P03"] and not outcomes["XX001"], outcomes

    most = "0109" + "ff" * 8 + "3f"
    with fails("22P03", "count is out of range"):
        db.execute(f"SELECT weir_internal._merge_states('\\x{most * 3}', 'count()', NULL::int8)")
    for call in ["'sum(int)', NULL::text, 1", "'sum(int)', NULL::int8, ''::text",
                 "'abs(int)', 1, 1", "'max(anyarray)', NULL::int[], NULL::text[]",
                 "'array_agg(anynonarray)', NULL::int[], 1", "NULL, 1"]:
        with fails("42804", "cannot merge states"):
            db.execute(f"SELECT weir_internal._merge_states('', {call})")

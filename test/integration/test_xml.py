"""weir.xml_match() agrees with xpath_exists(), and treats its filters as a joined table."""

from random import Random

import psycopg
import pytest

from differential import xml_filters
from harness.database import Database
from harness.seeds import seeds
from refusals import assert_refused
from roles import DENIED

SOURCES = """CREATE TABLE filters (id bigint, path text);
             INSERT INTO filters VALUES (1, '/a'), (2, '//b');
             CREATE STREAM s (n int, doc text)"""
VIEW = "CREATE CONTINUOUS VIEW v AS SELECT n, id FROM s, weir.xml_match('filters', doc) id"
BOTH = "<a><b/></a>"


def matches(db, doc=BOTH, table="filters"):
    return db.value("SELECT ARRAY(SELECT weir.xml_match(%s, %s::text))", [table, doc])


def routed(db, n, doc=BOTH):
    """The filters that the view gives a new event."""
    db.execute("INSERT INTO s VALUES (%s, %s)", [n, doc])
    db.sync()
    return db.value("SELECT ARRAY(SELECT id FROM v WHERE n = %s ORDER BY id)", [n])


@pytest.mark.parametrize("seed", seeds("0-1"))
def test_agrees_with_xpath_exists(db, seed):
    random = Random(seed)
    match = f"weir.xml_match('filters', doc, {xml_filters.NAMESPACES})"
    db.execute(f"""CREATE TABLE filters (id serial, path text);
                   CREATE STREAM s (n int, doc xml);
                   CREATE TABLE docs (n serial, doc xml);
                   CREATE CONTINUOUS VIEW v AS SELECT n, id FROM s, {match} id""")
    db.execute("INSERT INTO filters (path) SELECT unnest(%s::text[])",
               [[xml_filters.path(random) for _ in range(500)]])
    db.execute("INSERT INTO docs (doc) SELECT unnest(%s::xml[])",
               [[xml_filters.document(random) for _ in range(30)]])
    db.execute("INSERT INTO s TABLE docs")
    db.sync()
    expected = set(db.rows(f"""SELECT n, id FROM docs, filters
                               WHERE xpath_exists(path, doc, {xml_filters.NAMESPACES})"""))
    assert 1000 < len(expected) < 10000
    docs, paths = dict(db.rows("TABLE docs")), dict(db.rows("TABLE filters"))
    for query in (f"SELECT n, {match} FROM docs", "TABLE v"):
        found = db.rows(query)
        wrong = [(paths[id], docs[n], (n, id) in expected) for n, id in expected ^ set(found)]
        assert not wrong, min(wrong, key=lambda case: len(str(case)))
        assert len(found) == len(expected)


def test_rows_of_the_table(db):
    db.execute("""CREATE TEMP TABLE filters (note text, path varchar(9), id smallint);
                  INSERT INTO filters (id, path) VALUES
                    (NULL, '/'), (7, 'a'), (-1, '/a/b'), (7, '//b'), (3, NULL), (4, '/b')""")
    assert matches(db) == [-1, 7, 7, None]
    assert matches(db, None) == []
    with db.session.transaction(force_rollback=True):
        db.execute("DELETE FROM filters WHERE id = 7")
        assert matches(db) == [-1, None]
    db.execute("SELECT set_config(name, 'on', false) FROM pg_settings "
               "WHERE name IN ('force_parallel_mode', 'debug_parallel_query')")
    assert matches(db) == [-1, 7, 7, None]
    db.execute("CREATE TEMP VIEW few AS SELECT * FROM filters WHERE id < 5")
    assert db.rows("""SELECT t::text, count(*) FROM unnest('{few,filters,few}'::regclass[]) t,
                        weir.xml_match(t, '<a><b/></a>') GROUP BY 1 ORDER BY 1""") == [
        ("few", 2), ("filters", 4)]


def test_where_it_follows_the_standard_and_the_server_does_not(db):
    for path, doc, expected in [
            ("/a/b", "<!DOCTYPE a [<!ENTITY e '<b/>'>]><a>&e;</a>", True),
            ("/a/@k", "<!DOCTYPE a [<!ATTLIST a k CDATA 'x'>]><a/>", True),
            ('/a[text() = "xy"]', "<a><![CDATA[x]]><![CDATA[y]]></a>", True),
            ("/a[. = 0]", "<a>-</a>", False),
            ("/a[. = 110]", "<a>1.1e2</a>", True)]:
        with db.session.transaction(force_rollback=True):
            db.execute(f"CREATE TABLE filters AS SELECT 1 AS id, '{path}' AS path")
            assert bool(matches(db, doc)) == expected


def test_many_values_under_one_element(db):
    db.execute("""CREATE TABLE filters AS
                    SELECT i AS id, format('/a[b = %s and b > 998]', i) AS path
                    FROM generate_series(1, 2000) i""")
    doc = "<a>" + "".join(f"<b>{i}</b>" for i in range(999, 0, -2)) + "</a>"
    assert matches(db, doc) == list(range(1, 1000, 2))


@pytest.mark.parametrize("select", ["n, id FROM s, weir.xml_match('filters', doc) id",
                                    "n, weir.xml_match('filters', doc) AS id FROM s"])
def test_changes_to_the_filters_reach_later_events(db, select):
    db.execute(f"{SOURCES}; CREATE CONTINUOUS VIEW v AS SELECT {select}")
    assert routed(db, 0) == [1, 2]
    for n, (change, expected) in enumerate([
            ("INSERT INTO filters VALUES (3, '/a/b')", [1, 2, 3]),
            ("UPDATE filters SET path = '/b' WHERE id = 1", [2, 3]),
            ("BEGIN; DELETE FROM filters; ROLLBACK", [2, 3]),
            ("CREATE TABLE child () INHERITS (filters); INSERT INTO child VALUES (4, '*')",
             [2, 3, 4]),
            ("UPDATE child SET id = 5", [2, 3, 5]),
            ("ALTER TABLE filters ALTER id TYPE int USING id + 10", [12, 13, 15]),
            ("TRUNCATE filters", [])], 1):
        db.execute(change)
        assert routed(db, n) == expected, change

    writer = db.connect(autocommit=False)
    writer.execute("INSERT INTO filters VALUES (6, '/a')")
    assert routed(db, 20) == []
    writer.commit()
    assert routed(db, 21) == [6]
    db.execute(f"INSERT INTO s VALUES (22, '{BOTH}'); INSERT INTO filters VALUES (7, '/a')")
    assert routed(db, 22, "<c/>") == [6, 7]
    assert_refused(db, "DROP TABLE filters", "2BP01", "depend on it")


def test_the_worker_reads_the_filters_only_after_a_change(own_db):
    db = own_db  # a new role or database anywhere in the cluster discards the copy
    db.execute(f"""{SOURCES}; CREATE SEQUENCE reads;
                   CREATE FUNCTION noted(int8) RETURNS int8 IMMUTABLE LANGUAGE plpgsql
                     AS $$ BEGIN PERFORM nextval('public.reads'); RETURN $1; END $$;
                   CREATE VIEW counted AS SELECT noted(id) AS id, path FROM filters;
                   {VIEW.replace('filters', 'counted')}""")
    for n in range(20):
        assert routed(db, n) == [1, 2]
    assert db.value("SELECT last_value / 2 FROM reads") <= 2


def test_privileges_and_row_security(team):
    db = team.db
    db.execute(f"{SOURCES}; GRANT SELECT ON s TO maker")
    plain = f"SELECT ARRAY(SELECT weir.xml_match(t, '{BOTH}')) FROM to_regclass('filters') t"
    for statement in (VIEW, plain):
        with pytest.raises(DENIED, match="table filters"):
            team.maker.execute(statement)
    db.execute("GRANT SELECT (id, path) ON filters TO maker")
    team.maker.execute(VIEW)
    assert routed(db, 1) == [1, 2]

    db.execute("""ALTER TABLE filters ENABLE ROW LEVEL SECURITY;
                  INSERT INTO filters VALUES (3, 'hidden, and not a path');
                  CREATE POLICY own ON filters TO maker USING (id = 2);
                  CREATE POLICY own_too ON filters TO analyst USING (id = 1);
                  GRANT SELECT ON filters TO analyst""")
    assert routed(db, 2) == [2]
    for role, expected in (("maker", [2]), ("analyst", [1])):
        db.execute(f"SET ROLE {role}")
        assert matches(db) == expected
    db.execute("RESET ROLE; REVOKE SELECT (path) ON filters FROM maker")
    with pytest.raises(psycopg.Error, match="permission denied"):
        routed(db, 3)
    db.execute("GRANT SELECT (path) ON filters TO maker")
    assert routed(db, 3) == [2, 2]


def test_bad_documents_and_filters_make_dead_letters(db):
    db.execute(f"{SOURCES}; {VIEW}; INSERT INTO s VALUES (1, '<a>'), (1, '<b/>')")
    assert routed(db, 1, "<a/>") == [1, 2]
    db.execute("INSERT INTO filters VALUES (3, '/a/..')")
    assert routed(db, 2) == []
    assert db.rows("SELECT message FROM weir.dead_letters ORDER BY event ->> 'n'") == [
        ("invalid XML document: line 1, column 4: an element is not closed",),
        ('filter 3 of "filters": the parent step .. is not supported, at character 4',)]
    db.execute("UPDATE filters SET path = '/a/.' WHERE id = 3; SELECT weir.retry('v')")
    assert routed(db, 2, "<c/>") == [1, 2, 3]

    db.execute("ALTER TABLE filters RENAME path TO other")
    with pytest.raises(psycopg.Error, match="not a table of XML filters"):
        routed(db, 3)
    db.execute("ALTER TABLE filters RENAME other TO path")
    assert routed(db, 3, "<c/>") == [1, 2, 3]


def test_refusals(db, tmp_path):
    for path, sqlstate, words in [
            ("", "42601", "expected a step, at character 1"),
            ("/é[", "42601", "expected a step, at character 4"),
            ("/a[@k = 'x]", "42601", "not closed"),
            ("/a[@k = ‘x’]", "42601", "typographic"),
            ("/a b", "42601", "expected the end"),
            ("/p:a", "42601", 'prefix "p" is not defined'),
            ("/a[1]", "0A000", "a position"),
            ("/a[last()]", "0A000", "last()"),
            ("//a/following-sibling::b", "0A000", "axis following-sibling"),
            ("//node()", "0A000", "node()"),
            ("/a = 'x'", "0A000", "outside a predicate"),
            ("count(/a)", "0A000", "count()"),
            ("/a[b = c]", "0A000", "with a literal"),
            ("/a[b + 1 = 2]", "0A000", "arithmetic"),
            ("/a[//b]", "0A000", "absolute path"),
            ("/a[b = $x]", "0A000", "variable"),
            ("/a[contains(b[c], 'x')]", "0A000", "function's argument"),
            ("/a" * 257, "54000", "256 steps"),
            ("a[" * 33 + "a" + "]" * 33, "54000", "32 deep"),
            ("a" * 8193, "54000", "8192 bytes")]:
        assert_refused(db, f"SELECT weir.check_xpath($${path}$$)", sqlstate, words)

    db.execute(f"{SOURCES}; CREATE TABLE odd (id text, path text)")
    entity = tmp_path / "entity"
    entity.write_text("<b/>")
    for doc, sqlstate, words in [
            ("<a/><a/>", "2200M", "line 1, column 5: junk after document element"),
            ("<p:a/>", "2200M", "unbound prefix"),
            (f"<!DOCTYPE a [<!ENTITY e SYSTEM '{entity}'>]><a>&e;</a>", "2200M", "not loaded"),
            ("<a>" * 257, "54000", "256 deep")]:
        assert_refused(db, f"SELECT weir.xml_match('filters', $${doc}$$)", sqlstate, words)
    assert_refused(db, VIEW.replace("filters", "odd"), "55000", "not a table of XML filters")
    assert_refused(db, "SELECT weir.xml_match(1, '<a/>')", "42P01", "does not exist")
    for namespaces in ("{a,b}", "{{a,NULL}}", '{{a,""}}'):
        assert_refused(db, f"SELECT weir.check_xpath('/', '{namespaces}')", "22023", "namespace")


def test_other_encoding(db):
    db.execute("CREATE DATABASE xml_latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    latin = Database(db.cluster, "xml_latin")
    latin.execute("""CREATE EXTENSION pg_weir;
                     CREATE TABLE filters AS SELECT 1 AS id, '/é[. = "ü"]' AS path""")
    assert matches(latin, "<?xml version='1.0' encoding='UTF-16'?><é>&#252;</é>") == [1]
    assert_refused(latin, "SELECT weir.check_xpath('é:a')", "42601", '"é"')
    latin.drop()


@pytest.mark.parametrize("select", [
    """k, sum(qty), count(*), max(place) FROM {}, xmltable('/o/line' PASSING (doc::xml)
         COLUMNS k text PATH '@k' DEFAULT 'none', qty int, place FOR ORDINALITY) GROUP BY k""",
    """n, x.body::text FROM {} LEFT JOIN xmltable(XMLNAMESPACES ('urn:x' AS x), '//x:note'
         PASSING (doc::xml) COLUMNS body xml PATH '.') x ON true""",
    "r.k, sum(r.qty) FROM {}, json_populate_record(NULL::item, j) r GROUP BY 1",
    "n, (json_populate_record(ROW('usual', 0)::item, j)).* FROM {}",
    "n, r.* FROM {}, jsonb_populate_recordset(NULL::item, jsonb_build_array(j, j)) r"])
def test_shredding_in_a_continuous_query(db, select):
    db.execute(f"""CREATE TYPE item AS (k text, qty int);
                   CREATE STREAM s (n int, doc text, j json);
                   CREATE CONTINUOUS VIEW v AS SELECT {select.format('s')};
                   CREATE TABLE t AS SELECT n,
                     format('<o><line k="k%s"><qty>%s</qty></line><line/>%s</o>', n % 3, n,
                            repeat('<note xmlns="urn:x">hi</note>', n % 3)) AS doc,
                     json_strip_nulls(json_build_object('k', nullif(n % 3, 0), 'qty', n)) AS j
                   FROM generate_series(1, 50) n;
                   INSERT INTO s TABLE t;
                   INSERT INTO s VALUES (0, '<o>', '{{"qty": "many"}}')""")
    db.sync()
    assert sorted(db.rows("TABLE v"), key=str) == sorted(
        db.rows(f"SELECT {select.format('t')}"), key=str)
    assert db.rows("SELECT event ->> 'n' FROM weir.dead_letters") == [("0",)]

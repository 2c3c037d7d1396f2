"""The SQL objects that users see are described, in the catalog and in the manual, and no others.

A public name cannot change once it is released.
"""

import re

from harness.project import ROOT

MANUAL = "".join(page.read_text() for page in (ROOT / "contrib_docs").glob("*.md")
                 if page.name != "architecture.md")

PUBLIC = """
    SELECT coalesce(p.proname, o.name), o.identity, obj_description(objid, classid::regclass::name)
    FROM pg_depend d JOIN pg_extension e ON e.oid = refobjid AND extname = 'pg_weir'
         LEFT JOIN pg_proc p ON p.oid = objid AND classid = 'pg_proc'::regclass,
         pg_identify_object(classid, objid, 0) o
    WHERE deptype = 'e' AND refclassid = 'pg_extension'::regclass
      AND coalesce(schema, '') NOT IN ('weir_data', 'weir_internal')
      AND NOT EXISTS (SELECT FROM pg_depend part WHERE part.deptype = 'i'
                      AND (part.classid, part.objid) = (d.classid, d.objid))"""

# What programs rely on, a line each. Dumps name the functions of weir_internal.
CONTRACT = """
    SELECT format('%s.%s(%s) -> %s', pronamespace::regnamespace, proname,
                  pg_get_function_arguments(oid), pg_get_function_result(oid))
    FROM pg_proc WHERE pronamespace::regnamespace::text IN ('weir', 'weir_internal')
    UNION ALL
    SELECT format('%s.%s column %s: %s %s', table_schema, table_name, ordinal_position, column_name,
                  udt_name)
    FROM information_schema.columns WHERE table_schema = 'weir'
    UNION ALL
    SELECT concat_ws(' ', name, '=', boot_val, unit) FROM pg_settings WHERE name ~ '^weir[.]'"""


def test_what_was_released_stays_as_it_is(db):
    """A new object's line is added to the file. No line there may change or go."""
    released = set((ROOT / "test/released/surface.txt").read_text().splitlines())
    assert {line.strip() for (line,) in db.rows(CONTRACT)} == released


def test_each_public_object_has_a_comment_and_is_in_the_manual(db):
    objects = db.rows(PUBLIC)
    assert len(objects) > 90
    assert [identity for _, identity, comment in objects if not comment] == []
    in_code = set(re.findall(r"(?:`|\bweir\.)(?=(\w+))", MANUAL))
    assert {name for name, _, _ in objects} - in_code == set()


def test_each_function_in_the_manual_exists(db):
    named = set(re.findall(r"\bweir\.(\w+)\(", MANUAL))
    assert named - {name for name, _, _ in db.rows(PUBLIC)} == set()


def test_what_an_ordinary_role_may_do_with_the_rest(db):
    assert db.rows("""
        SELECT nspname, has_schema_privilege('public', oid, 'USAGE'),
               has_schema_privilege('public', oid, 'CREATE')
        FROM pg_namespace WHERE nspname ~ '^weir' ORDER BY 1""") == [
        ("weir", True, False), ("weir_data", False, False), ("weir_frames", True, False),
        ("weir_internal", True, False), ("weir_models", True, False)]
    assert db.rows("""
        SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'weir_data'::regnamespace
          AND has_table_privilege('public', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')
        UNION ALL
        SELECT oid::regprocedure::text FROM pg_proc
        WHERE pronamespace = 'weir_data'::regnamespace
          AND proname ~ '_(owner_in|owner_out|step|end|handler|validator|capture)$'
          AND has_function_privilege('public', oid, 'EXECUTE')""") == []


def test_any_role_can_cast_the_public_types_through_text(db):
    assert db.rows("""
        SELECT DISTINCT has_function_privilege('public', typinput, 'EXECUTE')
                        AND has_function_privilege('public', typoutput, 'EXECUTE')
        FROM pg_type WHERE typnamespace = 'weir'::regnamespace""") == [(True,)]

-- Takes back what ALTER DEFAULT PRIVILEGES has granted on the internal schema and its relations.
DO $$
DECLARE
  grantee text;
BEGIN
  FOR grantee IN
    SELECT DISTINCT CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
    FROM pg_default_acl d, aclexplode(d.defaclacl) a
    WHERE a.grantee <> d.defaclrole AND pg_get_userbyid(d.defaclrole) = current_user
  LOOP
    EXECUTE format('REVOKE ALL ON SCHEMA weir_data FROM %1$s;'
                   'REVOKE ALL ON ALL TABLES IN SCHEMA weir_data FROM %1$s;'
                   'REVOKE ALL ON ALL SEQUENCES IN SCHEMA weir_data FROM %1$s;'
                   'REVOKE ALL ON FUNCTION weir_data._capture() FROM %1$s', grantee);
  END LOOP;
END $$;

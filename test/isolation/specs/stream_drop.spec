# While a step is half-way through a transaction's events, readers see none of them and writers do
# not wait. A DROP waits for the step, and leaves nothing behind and the worker running.
#
# The tester cannot tell that a session waits for the worker. So the gate holds the step until lock 1
# is free or until somebody waits for it, and takes lock 2 to show that it has got there.

setup {
  CREATE FUNCTION gate(n int) RETURNS int LANGUAGE plpgsql AS $$
  BEGIN
    IF n <> 5000 THEN RETURN n; END IF;
    PERFORM pg_advisory_xact_lock(2);
    WHILE NOT pg_try_advisory_xact_lock(1) AND NOT EXISTS (
      SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))
    LOOP
      PERFORM pg_sleep(0.01);
    END LOOP;
    RETURN n;
  END $$;
  CREATE FOREIGN TABLE doomed (n int) SERVER weir;
  CREATE FOREIGN TABLE other (n int) SERVER weir;
  CREATE VIEW gated WITH (weir.continuous) AS SELECT count(gate(n)) FROM doomed;
  CREATE VIEW survivor WITH (weir.continuous) AS SELECT count(*) FROM other;
}
setup { DO 'BEGIN PERFORM weir.sync(); END'; }
teardown {
  DROP FOREIGN TABLE IF EXISTS doomed, other CASCADE;
  DROP FUNCTION gate;
}

session keeper
step close { DO 'BEGIN PERFORM pg_advisory_lock(1); END'; }
step write { INSERT INTO doomed SELECT generate_series(1, 6000); }
step await_step {
  DO $$
  BEGIN
    WHILE NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 2) LOOP
      PERFORM pg_sleep(0.01);
    END LOOP;
  END $$;
}
step write_other { INSERT INTO other VALUES (1); }
step read { TABLE gated; }
step open { DO 'BEGIN PERFORM pg_advisory_unlock(1); END'; }

session dropper
setup { SET client_min_messages = warning; }
step drop_view { DROP VIEW gated; }
step drop_stream { DROP FOREIGN TABLE doomed CASCADE; }
step sync { DO 'BEGIN PERFORM weir.sync(); END'; }
step remains {
  SELECT (TABLE survivor) AS survivor,
         bool_or(relname LIKE 'gated%') AS view_storage,
         bool_or(relname LIKE 'doomed%') AS stream_storage
  FROM pg_class WHERE relnamespace = 'weir_data'::regnamespace;
}

permutation close write await_step write_other read open sync read
permutation close write await_step write_other drop_view open sync remains
permutation close write await_step write_other drop_stream open sync remains

# A view that is created while an insert is open gets that insert's events, once, whichever of the
# two commits first. Neither waits for the other.

setup {
  CREATE FOREIGN TABLE s (n int) SERVER weir;
  INSERT INTO s VALUES (1000000);
}
teardown { DROP FOREIGN TABLE s CASCADE; }

session writer
# Some of these are spilled to the log, and some are still in memory.
step write { BEGIN; INSERT INTO s SELECT 1 FROM generate_series(1, 5000); }
step commit_write { COMMIT; }

session creator
step create {
  BEGIN;
  CREATE VIEW earliest WITH (weir.continuous) AS SELECT sum(n) FROM s;
  CREATE VIEW latest WITH (weir.continuous, weir.start = 'latest') AS SELECT sum(n) FROM s;
}
step commit_create { COMMIT; }

session reader
step sync { DO 'BEGIN PERFORM weir.sync(); END'; }
step read { SELECT sum(n) AS stream, (TABLE earliest) AS earliest, (TABLE latest) AS latest FROM s; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT sum(n) FROM s; }
step release { COMMIT; }

permutation write create commit_create sync read commit_write sync read
permutation write create commit_write sync commit_create sync read

# An old snapshot goes on seeing none of the transaction.
permutation write create commit_create sync snapshot commit_write read release sync read

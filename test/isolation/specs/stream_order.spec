# Commit numbers become visible out of order. A prepared transaction holds a low one open while
# later ones are read; it must then be read too, and everybody must see one order.
#
# The server needs max_prepared_transactions above 0.

setup {
  CREATE FOREIGN TABLE s (label text) SERVER weir;
  CREATE VIEW old WITH (weir.continuous) AS SELECT string_agg(label, ' ') AS labels FROM s;
}
teardown { DROP FOREIGN TABLE s CASCADE; }

session slow
step begin { BEGIN; INSERT INTO s VALUES ('slow1'); }
step more { INSERT INTO s VALUES ('slow2'); }
step prepare { PREPARE TRANSACTION 'stream_order'; }
step commit { COMMIT; }
step commit_prepared { COMMIT PREPARED 'stream_order'; }
step rollback_prepared { ROLLBACK PREPARED 'stream_order'; }

session fast
step first { INSERT INTO s VALUES ('first'); }
step second { INSERT INTO s VALUES ('second'); }
step last { INSERT INTO s VALUES ('last'); }

session reader
step create {
  CREATE VIEW new WITH (weir.continuous) AS SELECT string_agg(label, ' ') AS labels FROM s;
}
step sync { DO 'BEGIN PERFORM weir.sync(); END'; }
step read { SELECT string_agg(label, ' ') AS stream, (TABLE old) AS old FROM s; }
step read_new { TABLE new; }

permutation begin more prepare first sync second sync read commit_prepared last create sync read read_new
permutation first begin prepare second sync rollback_prepared last create sync read read_new

# A transaction's events are adjacent, and none is seen before all are.
permutation begin first sync read more second sync read commit last create sync read read_new

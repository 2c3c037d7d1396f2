-- A stream of clicks, joined to a table of users and added up by region as it arrives.
CREATE EXTENSION IF NOT EXISTS pg_weir;

CREATE TABLE users (name text PRIMARY KEY, region text NOT NULL);
INSERT INTO users VALUES ('ada', 'europe'), ('bo', 'asia'), ('cy', 'europe'), ('di', 'americas');

CREATE STREAM clicks (name text, n int);

CREATE CONTINUOUS VIEW by_region AS
  SELECT u.region, count(*) AS events, sum(c.n) AS clicks
  FROM clicks c JOIN users u USING (name)
  GROUP BY u.region;

-- A worker updates the view just after each commit. weir.sync() waits for it.
INSERT INTO clicks VALUES ('ada', 3), ('bo', 1);
SELECT weir.sync() \gset
SELECT * FROM by_region ORDER BY region;

-- Only the new events are processed, however many came before.
INSERT INTO clicks
  SELECT name, 1 + i % 5 FROM users, generate_series(1, 25000) i;
SELECT weir.sync() \gset
SELECT * FROM by_region ORDER BY region;

-- The table is read as each event is processed: new clicks follow a move, and old ones stay put.
UPDATE users SET region = 'oceania' WHERE name = 'ada';
INSERT INTO clicks VALUES ('ada', 7);
SELECT weir.sync() \gset
SELECT * FROM by_region ORDER BY region;

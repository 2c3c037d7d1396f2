-- Clicks by region over the last ten seconds, every two seconds.
CREATE EXTENSION IF NOT EXISTS pg_weir;

CREATE TABLE users (name text PRIMARY KEY, region text NOT NULL);
INSERT INTO users VALUES ('ada', 'europe'), ('bo', 'asia'), ('cy', 'europe'), ('di', 'americas');

CREATE STREAM clicks (name text, n int);

CREATE CONTINUOUS VIEW by_region AS
  SELECT region, count(*) AS events, sum(n) AS clicks
  FROM sliding(clicks, '10 seconds', slide => '2 seconds') JOIN users USING (name)
  GROUP BY region;

-- A burst of clicks, and four seconds later a few more.
INSERT INTO clicks SELECT name, 1 + i % 5 FROM users, generate_series(1, 25000) i;
SELECT pg_sleep(4), weir.sync() \gset
INSERT INTO clicks VALUES ('ada', 3), ('bo', 1);

-- The window moves on by itself: the burst leaves it, and then the rest.
SELECT * FROM by_region ORDER BY region \watch 2

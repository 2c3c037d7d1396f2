"""Random schemas, queries and transactions, for comparing continuous views with PostgreSQL.

    kinds        the SQL types, and their awkward values
    schema       a stream, its twin that is a table, and tables to join
    expressions  typed expressions that never raise
    sources      FROM and WHERE
    queries      select lists, grouping and the levels above it
    timeline     event times and punctuations; the clock and watermark in plain SQL
    grids        the bounds of fixed windows in plain SQL
    windows      windows, and the rows that each should yield
    over         the same for OVER
    timed        queries over windows, with emit and ttl
    composed     joins, set operations, subqueries and top-N, over streams and other views
    timed_joins  interval joins, one-sided joins, and joins of closed windows
    writer       transactions that feed the streams
    oracle       what a view and its dead letters should hold
    copy_files   inputs of COPY FROM
    patterns     MATCH_RECOGNIZE, and a backtracking matcher
    preferences  PREFERRING, and dominance in stock SQL

All choices come from one random.Random, so a seed gives the same SQL every time.
"""

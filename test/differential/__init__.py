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
    writer       transactions that feed the stream
    oracle       what a view and its dead letters should hold

All choices come from one random.Random, so a seed gives the same SQL every time.
"""

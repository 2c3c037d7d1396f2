"""Random schemas, queries and transactions, for comparing continuous views with PostgreSQL.

    kinds        the SQL types, and their awkward values
    schema       a stream, its twin that is a table, and tables to join
    expressions  typed expressions that never raise
    sources      FROM and WHERE; windows and further joins belong here
    queries      select lists, grouping and the levels above it
    writer       transactions that feed the stream
    oracle       what a view and its dead letters should hold

All choices come from one random.Random, so a seed gives the same SQL every time.
"""

"""W1 to W4 in Apache Flink and in DuckDB, beside pg_weir, which `make bench-peers` runs.

All three read the same files, and every trial's rows are compared with the same answer.
"""

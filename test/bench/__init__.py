"""The benchmarks that `make bench` runs.

Machines are noisy, so a speed is given as a ratio to baselines taken on the same server in the same
run, with fsync on. A run counts only if its result equals that of plain SQL.
"""

"""Prints the rows of a subscription as they come, one JSON object to a line.

It connects as psql would, by PGHOST, PGDATABASE and the like. A batch is printed before its poll
commits, so a client that dies prints some rows again and misses none. A reader can drop those by
their positions.
"""

import argparse
import contextlib

import psycopg

BATCH_ROWS = 1000

# As text, since Python's floats would round the numbers in it.
POLL = "SELECT position, diff, data::text FROM weir.poll(%s, max_rows => %s, wait => '10 s')"


def follow(name: str, limit: int | None) -> None:
    with psycopg.connect(autocommit=True) as connection:
        printed = 0
        while limit is None or printed < limit:
            wanted = BATCH_ROWS if limit is None else min(BATCH_ROWS, limit - printed)
            with connection.transaction():
                for position, diff, data in connection.execute(POLL, [name, wanted]):
                    print(f'{{"position": {position}, "diff": {diff}, "data": {data}}}', flush=True)
                    printed += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a subscription made with weir.subscribe()")
    parser.add_argument("--limit", type=int, help="stop after this many rows")
    options = parser.parse_args()
    with contextlib.suppress(KeyboardInterrupt):
        follow(options.name, options.limit)


if __name__ == "__main__":
    main()

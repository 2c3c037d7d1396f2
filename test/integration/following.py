"""Compares the followers of views and tables with plain SQL."""

from collections import Counter

import psycopg
import pytest

from harness.database import Database


def bag(db: Database, query: str) -> Counter:
    return Counter(db.rows(f"SELECT ROW(r.*)::text FROM ({query}) r"))


def refused(db: Database, statement: str, message: str) -> None:
    with pytest.raises(psycopg.Error, match=message):
        db.execute(statement)


def logs(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM pg_class WHERE relkind = 'f'"
                        " AND relnamespace = 'weir_data'::regnamespace"))


class Followers:
    """Views, each with the query over plain SQL that it must equal."""

    def __init__(self) -> None:
        self.models: dict[str, str] = {}

    def add(self, db: Database, name: str, query: str, model: str | None = None) -> None:
        db.execute(f"CREATE CONTINUOUS VIEW {name} AS {query}")
        self.models[name] = model or query

    def mirror(self, db: Database, name: str, relation: str, columns: str) -> None:
        """The sum of the changes to a relation, which must be empty, is its rows."""
        self.add(db, name,
                 f"SELECT {columns}, sum(weir_diff) FROM changes({relation})"
                 f" GROUP BY {columns} HAVING sum(weir_diff) <> 0",
                 f"SELECT {columns}, count(*) FROM {relation} GROUP BY {columns}")

    def compare(self, db: Database) -> None:
        db.sync()
        for name, model in self.models.items():
            shown, expected = bag(db, f"TABLE {name}"), bag(db, model)
            assert (shown - expected, expected - shown) == ({}, {}), name

    def after_each(self, db: Database, *statements: str) -> None:
        for statement in statements:
            db.execute(statement)
            self.compare(db)

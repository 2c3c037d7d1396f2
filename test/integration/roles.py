"""Ordinary roles, each with a session, and a function that notices whom it runs as."""

from collections.abc import Iterator
from dataclasses import dataclass

import pytest
from psycopg import errors

from harness.cluster import Cluster, Connection
from harness.database import Database

DENIED = errors.InsufficientPrivilege

# A sequence keeps the evidence even if the call is rolled back.
SPY = """
    CREATE SEQUENCE trespasses;
    GRANT ALL ON trespasses TO PUBLIC;
    CREATE FUNCTION seen(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
      BEGIN
        IF current_user <> '{owner}' THEN PERFORM nextval('public.trespasses'); END IF;
        RETURN n;
      END $$;
"""


def has_trespassed(db: Database) -> bool:
    return bool(db.value("SELECT is_called FROM trespasses"))


@dataclass
class Team:
    db: Database
    maker: Connection
    analyst: Connection
    guest: Connection


@pytest.fixture
def role_names(cluster: Cluster) -> Iterator[None]:
    with cluster.connect() as session:
        session.execute("CREATE ROLE maker LOGIN; CREATE ROLE analyst LOGIN;"
                        "CREATE ROLE guest LOGIN; CREATE ROLE readers")
        yield
        session.execute("DROP ROLE maker, analyst, guest, readers")


@pytest.fixture
def team(role_names: None, db: Database) -> Team:
    """The roles outlast the database, which has what they own."""
    db.execute("GRANT CREATE ON SCHEMA public TO maker, analyst, guest;"
               "GRANT USAGE ON FOREIGN SERVER weir TO maker, analyst")
    return Team(db, db.connect("maker"), db.connect("analyst"), db.connect("guest"))

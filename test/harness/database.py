"""A database of a private cluster, with short ways to query it."""

from collections.abc import Sequence
from typing import Any

from harness.cluster import SUPERUSER, Cluster, Connection

Parameters = Sequence[object] | None


class Database:
    """Statements run in autocommit, on one session that is replaced once it is found broken."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster = cluster
        self.name = name
        self._session: Connection | None = None
        self._connections: list[Connection] = []

    @classmethod
    def create(cls, cluster: Cluster, name: str, extension: bool = True,
               template: str = "template1") -> "Database":
        with cluster.connect() as connection:
            connection.execute(f'CREATE DATABASE "{name}" TEMPLATE "{template}"')
        database = cls(cluster, name)
        if extension:
            database.execute("CREATE EXTENSION pg_weir")
        return database

    def drop(self) -> None:
        # FORCE ends sessions, but not prepared transactions.
        self.disconnect()
        prepared = "SELECT quote_literal(gid) FROM pg_prepared_xacts WHERE database = %s"
        for (gid,) in self.rows(prepared, [self.name]):
            self.execute(f"ROLLBACK PREPARED {gid}")
        self.disconnect()
        with self.cluster.connect() as connection:
            connection.execute(f'DROP DATABASE "{self.name}" WITH (FORCE)')

    def connect(self, user: str = SUPERUSER, autocommit: bool = True) -> Connection:
        """A further session, which disconnect() closes."""
        self._connections.append(self.cluster.connect(self.name, user, autocommit))
        return self._connections[-1]

    def disconnect(self) -> None:
        """Closes every session. Call it after a restart or a crash, to go on with a new one."""
        while self._connections:
            self._connections.pop().close()

    @property
    def session(self) -> Connection:
        if self._session is None or self._session.closed:
            self._session = self.connect()
        return self._session

    def execute(self, statement: str, parameters: Parameters = None) -> None:
        self.session.execute(statement, parameters)

    def rows(self, query: str, parameters: Parameters = None) -> list[tuple[Any, ...]]:
        return self.session.execute(query, parameters).fetchall()

    def value(self, query: str, parameters: Parameters = None) -> Any:
        """The result of a query with one row and one column."""
        ((value,),) = self.rows(query, parameters)
        return value

    def sync(self, timeout: str = "2 minutes") -> None:
        self.execute(f"SELECT weir.sync('{timeout}')")

    def wal_position(self) -> int:
        """How many bytes of WAL the cluster has ever made."""
        return int(self.value("SELECT pg_current_wal_insert_lsn() - '0/0'"))

    def psql(self, script: str) -> str:
        """Runs a script up to its first error, and returns its rows, unaligned."""
        return self.cluster.run("psql", "-XAtq", "--set=ON_ERROR_STOP=1", database=self.name,
                                stdin=script)

"""Transactions on an open store.

Statements are written in SQLAlchemy Core, compiled once for each database, and run on the driver's own cursor: a call
makes about ten, and SQLAlchemy's execution layer would cost more than the rest of the call.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, Self
from weakref import WeakKeyDictionary

from sqlalchemy import ClauseElement, Engine, Insert, Table, Text, bindparam, func, insert, select

from sayso.daemon.store.engines import LOCK_WAIT_MS, driver_error, explain
from sayso.daemon.store.sealing import Key

_LOCK_NAME = select(func.pg_advisory_xact_lock(func.hashtextextended(bindparam("name", type_=Text), 0)))
_SCRUB_TRIES = 20


def insert_row(table: Table) -> Insert:
    """An INSERT that takes every column but a serial id as a parameter."""
    return insert(table).values({c: bindparam(c.name) for c in table.columns if c is not table.autoincrement_column})


class Session:
    """One thread's connection. Rows are plain tuples."""

    def __init__(self, engine: Engine, key: Key) -> None:
        self.key = key
        self._dialect = engine.dialect
        self._pooled = engine.raw_connection()
        connection: Any = self._pooled.driver_connection
        if engine.name == "postgresql":
            connection.autocommit = True  # transactions are begun by hand, as on SQLite
            self.cursor = connection.cursor(binary=True)
        else:
            self.cursor = connection.cursor()
        self._compiled: WeakKeyDictionary[ClauseElement, tuple[str, dict[str, Any]]] = WeakKeyDictionary()

    def run(self, statement: ClauseElement, **parameters: Any) -> int:
        """Execute a statement, and count the rows that it changed."""
        compiled = self._compiled.get(statement)
        if compiled is None:
            made = statement.compile(dialect=self._dialect)
            literals = {name: value for name, value in (made.params or {}).items() if value is not None}
            compiled = self._compiled[statement] = str(made), literals
        changed: int = self.cursor.execute(compiled[0], compiled[1] | parameters).rowcount
        return changed

    def rows(self, statement: ClauseElement, **parameters: Any) -> list[Any]:
        self.run(statement, **parameters)
        rows: list[Any] = self.cursor.fetchall()
        return rows

    def row(self, statement: ClauseElement, **parameters: Any) -> Any:
        """The first row, or None."""
        return next(iter(self.rows(statement, **parameters)), None)

    def lock(self, name: str) -> None:
        """Wait for other daemons' transactions on `name`. On SQLite, a writer is alone already."""
        if self._dialect.name == "postgresql":
            self.rows(_LOCK_NAME, name=name)

    def close(self) -> None:
        self._pooled.invalidate()


class Store:
    """An open store, for any number of threads. A database error leaves a transaction as a Refusal."""

    def __init__(self, engine: Engine, key: Key) -> None:
        self.engine = engine
        self.key = key
        self.is_sqlite = engine.name == "sqlite"
        self.driver_error = driver_error(engine)
        self._sessions: dict[int, Session] = {}
        # SQLite's own wait for a writer is a series of sleeps; between threads, a lock hands over at once.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        self._holds_erased_data = self.is_sqlite  # the last process may have died between an erasure and its scrub

    def reading(self) -> AbstractContextManager[Session]:
        """A transaction that sees one moment of the store."""
        return self._transaction("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ", nullcontext())

    def writing(self) -> AbstractContextManager[Session]:
        """A transaction that is on disk once the block has ended without an error."""
        return self._transaction("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN", self._writer)

    def scrub(self) -> bool:
        """Empty SQLite's log, which still holds what was just erased.

        False if a reader, such as a backup, is in the way; `tidy` then tries again.
        """
        self._holds_erased_data = self.is_sqlite
        for _ in range(_SCRUB_TRIES):
            self.tidy()
            if not self._holds_erased_data:
                return True
            time.sleep(0.005)
        return False

    def tidy(self) -> None:
        """Move SQLite's log into the database, so that no verdict has to wait for that."""
        if not self.is_sqlite:
            return
        with suppress(self.driver_error):  # the log is safe where it is, and the next write will report a failing disk
            cursor = self._session().cursor
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            if self._holds_erased_data:
                with self._writer:
                    cursor.execute("PRAGMA busy_timeout = 0")
                    try:
                        [(blocked, _, _)] = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                    finally:
                        cursor.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_MS}")
                    self._holds_erased_data = bool(blocked)

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _transaction(self, begin: str, turn: AbstractContextManager[Any]) -> Iterator[Session]:
        with turn:
            try:
                session = self._begin(begin)
                try:
                    yield session
                except self.driver_error:
                    raise
                except BaseException:
                    session.cursor.execute("ROLLBACK")
                    raise
                session.cursor.execute("COMMIT")
            except self.driver_error as error:
                self._disconnect()
                raise explain(error, self.engine) from None

    def _begin(self, begin: str) -> Session:
        session = self._session()
        try:
            session.cursor.execute(begin)
        except self.driver_error:
            if self.is_sqlite:
                raise
            self._disconnect()  # PostgreSQL may have restarted since this connection was last used
            session = self._session()
            session.cursor.execute(begin)
        return session

    def _session(self) -> Session:
        thread = threading.get_ident()
        if thread not in self._sessions:
            self._sessions[thread] = Session(self.engine, self.key)
        return self._sessions[thread]

    def _disconnect(self) -> None:
        if session := self._sessions.pop(threading.get_ident(), None):
            session.close()

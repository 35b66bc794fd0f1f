"""How SQLite and PostgreSQL are connected to, and what their errors mean."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from sayso.dsp.refusal import Refusal

Location = Path | str  # a SQLite file or a PostgreSQL URL

LOCK_WAIT_MS = 5000

_COMMON_PRAGMAS = ("foreign_keys = ON", "secure_delete = ON")
_LIVE_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    # A checkpoint is slow, so housekeeping runs it; this limit is met only when writes never pause.
    "wal_autocheckpoint = 8000",
    f"journal_size_limit = {64 << 20}",
)
_DRAFT_PRAGMAS = ("journal_mode = MEMORY",)  # after a crash, a draft is thrown away

_POSTGRESQL_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "8000", "keepalives_idle": "5"}
_POSTGRESQL_SESSION = (
    f"SET lock_timeout = {LOCK_WAIT_MS}; SET synchronous_commit = on; "
    "SET idle_in_transaction_session_timeout = '30s'"  # a frozen daemon must not keep its locks
)


def make_engine(location: Location, *, draft: bool = False) -> Engine:
    """An engine with no pool. It never creates a SQLite file."""
    return _sqlite_engine(location, draft) if isinstance(location, Path) else _postgresql_engine(location)


def describe(engine: Engine) -> str:
    """The store's name for a message, with no password."""
    url = engine.url
    return str(url.database) if engine.name == "sqlite" else str(url.set(drivername="postgresql", query={}))


def driver_error(engine: Engine) -> type[Exception]:
    error: type[Exception] = engine.dialect.loaded_dbapi.Error
    return error


def explain(error: BaseException, engine: Engine) -> Refusal:
    code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or ""
    cause = str(error).partition("\n")[0]
    store = describe(engine)
    if code in ("SQLITE_FULL", "53100"):
        return Refusal("store_full", f"The disk that holds {store} is full. Free some space and try again.")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX")):
        return Refusal("store_damaged", f"{store} is damaged ({cause}). Move it aside and restore a backup.")
    hint = " Is its disk full?" if code.startswith("SQLITE_IOERR") else ""
    return Refusal("store_unavailable", f"Cannot use {store}: {cause}.{hint}")


@contextmanager
def explaining(engine: Engine) -> Iterator[None]:
    """Turn the errors of a SQLAlchemy connection into a Refusal."""
    try:
        yield
    except DBAPIError as error:
        raise explain(error.orig or error, engine) from None
    except driver_error(engine) as error:
        raise explain(error, engine) from None


def _sqlite_engine(path: Path, draft: bool) -> Engine:
    def connect() -> sqlite3.Connection:
        address = f"{path.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(
            address, timeout=LOCK_WAIT_MS / 1000, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            for pragma in _COMMON_PRAGMAS + (_DRAFT_PRAGMAS if draft else _LIVE_PRAGMAS):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    url = make_url("sqlite://").set(database=str(path))
    engine = create_engine(url, creator=connect, poolclass=NullPool, paramstyle="named")
    # Left to itself, the driver starts no transaction for a read or a change of schema.
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def _postgresql_engine(address: str) -> Engine:
    try:
        url = make_url(address).set(drivername="postgresql+psycopg")
        engine = create_engine(url.set(query={**_POSTGRESQL_DEFAULTS, **url.query}), poolclass=NullPool)
    except (ArgumentError, ValueError):
        raise Refusal("bad_settings", "The store's URL must read postgresql://USER:PASSWORD@HOST:PORT/NAME.") from None
    except ImportError:
        raise Refusal("no_driver", "PostgreSQL needs psycopg. Install sayso with its [postgresql] extra.") from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(_POSTGRESQL_SESSION)
        connection.commit()

    return engine

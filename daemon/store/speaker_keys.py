"""A key for each voice, so that destroying one key makes every stray copy of that voice's data unreadable."""

from sqlalchemy import bindparam, select, update

from sayso.daemon.store.database import Session, insert_row
from sayso.daemon.store.schema import speaker_keys
from sayso.daemon.store.sealing import Key

_SEALED_BYTES = 61

_ADD = insert_row(speaker_keys).returning(speaker_keys.c.id)
_READ = select(speaker_keys.c.sealed).where(speaker_keys.c.id == bindparam("number"))
_OVERWRITE = update(speaker_keys).where(speaker_keys.c.id == bindparam("number")).values(sealed=bytes(_SEALED_BYTES))


def add(session: Session, key: Key, owner: str) -> int:
    """Store a key, and return its number."""
    number: int = session.row(_ADD, sealed=session.key.seal(key.secret, f"key:{owner}"))[0]
    return number


def read(session: Session, number: int, owner: str) -> Key:
    (sealed,) = session.row(_READ, number=number) or (b"",)
    return Key(session.key.unseal(sealed, f"key:{owner}"))


def destroy(session: Session, number: int) -> None:
    """Overwrite a key with as many zeros, which SQLite does in place."""
    session.run(_OVERWRITE, number=number)

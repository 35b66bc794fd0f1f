"""Client keys and their roles. They live in the store, so a change holds on every daemon from its next request."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import zmq
from sqlalchemy import bindparam, delete, select
from zmq.utils import z85

from sayso.client.endpoint import KEY_FILE_VERSION, ClientKey
from sayso.daemon.names import checked_name
from sayso.daemon.private_files import new_file
from sayso.daemon.settings import Settings
from sayso.daemon.store import audit
from sayso.daemon.store.database import Session, insert_row
from sayso.daemon.store.opening import open_store
from sayso.daemon.store.schema import client_keys
from sayso.daemon.store.sealing import Key
from sayso.dsp.refusal import Refusal

ROLES = ("verify", "enrol", "admin")  # each may do all that those before it may

_ALL = select(client_keys).order_by(client_keys.c.name)
_BY_NAME = select(client_keys).where(client_keys.c.name == bindparam("name"))
_BY_KEY = select(client_keys.c.name, client_keys.c.role).where(client_keys.c.public_key == bindparam("public_key"))
_ADD = insert_row(client_keys)
_REVOKE = delete(client_keys).where(client_keys.c.name == bindparam("name"))


class KeySummary(NamedTuple):
    name: str
    role: str
    public_key: str
    added_at: float


class Actor(NamedTuple):
    """Who is asking."""

    name: str
    role: str
    public_key: str | None = None

    @property
    def sees_scores(self) -> bool:
        return self.role != "verify"


_OWNER = Actor(audit.LOCAL, "admin")


def authorise(session: Session, public_key: str | None, role: str) -> Actor:
    """The holder of a key, if it is listed with `role` or better. No key means the private socket, and its owner."""
    if public_key is None:
        return _OWNER
    row = session.row(_BY_KEY, public_key=public_key)
    if row is None:
        raise Refusal("forbidden", "This client's key is not listed, or has been revoked.")
    actor = Actor(row[0], row[1], public_key)
    if ROLES.index(actor.role) < ROLES.index(role):
        raise Refusal("forbidden", f"This needs a key with the role {role}, and {actor.name!r} has {actor.role}.")
    return actor


def server_secret(store_key: Key) -> bytes:
    """The daemon's CURVE secret, in Z85. Daemons that share a store share it, so a client may reach any of them."""
    secret: bytes = z85.encode(store_key.derive("CURVE server key"))
    return secret


def add_key(settings: Settings, name: str, role: str, out: Path) -> None:
    """List a new key, and write the file that its client needs. The daemon keeps only the public half."""
    name = checked_name(name, "key's name")
    if role not in ROLES:
        raise Refusal("bad_request", f"The role must be one of {', '.join(ROLES)}.")
    public, secret = (half.decode() for half in zmq.curve_keypair())
    with open_store(settings, create=True) as store, new_file(out) as draft, store.writing() as session:
        if name == audit.LOCAL or session.row(_BY_NAME, name=name):
            raise Refusal("exists", f"The key name {name!r} is taken. Revoke that key, or choose another name.")
        key = ClientKey(KEY_FILE_VERSION, zmq.curve_public(server_secret(store.key)).decode(), public, secret)
        draft.write_text(json.dumps(key._asdict(), indent=2) + "\n")
        session.run(_ADD, **KeySummary(name, role, public, time.time())._asdict())
        audit.record(session, audit.LOCAL, "add_key", detail=f"{name} ({role})")


def list_keys(settings: Settings) -> list[KeySummary]:
    with open_store(settings) as store, store.reading() as session:
        return [KeySummary(*row) for row in session.rows(_ALL)]


def revoke_key(settings: Settings, name: str) -> None:
    name = checked_name(name, "key's name")
    with open_store(settings) as store, store.writing() as session:
        if not session.run(_REVOKE, name=name):
            raise Refusal("unknown_key", f"There is no key named {name!r}. `sayso keys list` shows them.")
        audit.record(session, audit.LOCAL, "revoke_key", detail=name)

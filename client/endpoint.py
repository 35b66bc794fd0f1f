"""Where the daemon listens, and how a socket is connected to it."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import zmq

from sayso.client.errors import SaysoError
from sayso.client.plain import from_plain

KEY_FILE_VERSION = 1


class ClientKey(NamedTuple):
    """A key file, which is this as JSON. The keys are Z85 text."""

    version: int
    server_key: str
    public_key: str
    secret_key: str


def default_state() -> Path:
    """The daemon's folder when none is named."""
    if state := os.environ.get("SAYSO_STATE"):
        return Path(state).expanduser()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "sayso"


def local_endpoint(state: Path) -> str:
    return f"ipc://{state.absolute() / 'sayso.sock'}"


def default_endpoint() -> str:
    return os.environ.get("SAYSO_ENDPOINT") or local_endpoint(default_state())


def connect(context: "zmq.Context[Any]", endpoint: str, key: str | os.PathLike[str] | None) -> Any:
    """A DEALER socket on `endpoint`. TCP needs a key file: `key`, or else the one that SAYSO_KEY names."""
    socket = context.socket(zmq.DEALER)
    socket.set(zmq.LINGER, 0)
    socket.set(zmq.RCVHWM, 0)  # the daemon drops the replies that a client will not take
    try:
        if endpoint.startswith("tcp://"):
            _secure(socket, endpoint, key or os.environ.get("SAYSO_KEY"))
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        message = f"Cannot use the endpoint {endpoint}: {error}. Write ipc://PATH or tcp://HOST:PORT."
        raise SaysoError("bad_endpoint", message) from None
    except SaysoError:
        socket.close()
        raise
    return socket


def _secure(socket: "zmq.Socket[bytes]", endpoint: str, path: str | os.PathLike[str] | None) -> None:
    import json  # local clients start faster without it

    if not path:
        raise SaysoError("bad_key", f"{endpoint} needs a client key. Make one with `sayso keys add` and set SAYSO_KEY.")
    try:
        key = from_plain(ClientKey, json.loads(Path(path).read_bytes()), "key", strict=False)
        if key.version != KEY_FILE_VERSION:
            raise ValueError(f"it has version {key.version}, and this release reads version {KEY_FILE_VERSION}")
        socket.set(zmq.CURVE_SERVERKEY, key.server_key.encode())
        socket.set(zmq.CURVE_PUBLICKEY, key.public_key.encode())
        socket.set(zmq.CURVE_SECRETKEY, key.secret_key.encode())
    except (OSError, ValueError, zmq.ZMQError) as error:
        raise SaysoError("bad_key", f"Cannot use {path} as a client key: {error}.") from None
    socket.set(zmq.IPV6, "[" in endpoint)
    socket.set(zmq.TCP_KEEPALIVE, 1)

"""A client's socket, a second one on which libzmq reports what happens to it, and the requests under way on it."""

import os
import sys
import weakref
from pathlib import Path
from typing import Any

import zmq

from sayso.client import wire
from sayso.client.endpoint import KEY_FILE_VERSION, ClientKey
from sayso.client.errors import SaysoError
from sayso.client.exchange import Exchange, Exchanges
from sayso.client.plain import from_plain
from sayso.client.requests import Cancel

_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED
_MAX_SOCKETS = 16_384  # a connection takes three, and libzmq allows 1,023 unless told
_HEARTBEAT_MS, _SILENCE_MS, _HANDSHAKE_MS = 2000, 6000, 10_000
_NOW = int(zmq.DONTWAIT)  # plain, because an enum is slow to convert


class Connection:
    """TCP needs a key file: `key`, or else the one that SAYSO_KEY names. A lost connection is made again by itself."""

    def __init__(self, endpoint: str, key: str | os.PathLike[str] | None, timeout: float) -> None:
        self.exchanges = Exchanges(endpoint, timeout)
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        context.set(zmq.MAX_SOCKETS, _MAX_SOCKETS)
        self.socket = context.socket(zmq.DEALER)
        self.events = context.socket(zmq.PAIR)
        self.close = weakref.finalize(self, _close, self.socket, self.events)
        self._endpoint = endpoint
        self._is_up = False
        self._readable = [(self.socket, int(zmq.POLLIN)), (self.events, int(zmq.POLLIN))]
        for socket in (self.socket, self.events):
            socket.set(zmq.LINGER, 0)
            socket.set(zmq.RCVHWM, 0)  # libzmq would stop reading, and so stop answering heartbeats
        self.socket.set(zmq.HEARTBEAT_IVL, _HEARTBEAT_MS)
        self.socket.set(zmq.HEARTBEAT_TIMEOUT, _SILENCE_MS)
        self.socket.set(zmq.HANDSHAKE_IVL, _HANDSHAKE_MS)
        self.socket.set(zmq.CONNECT_TIMEOUT, _SILENCE_MS)
        address = f"inproc://sayso-{os.urandom(8).hex()}"
        self.socket.monitor(address, _EVENTS)
        self.events.connect(address)
        if endpoint.startswith("tcp://"):
            self._secure(key or os.environ.get("SAYSO_KEY"))
        try:
            self.socket.connect(endpoint)
        except zmq.ZMQError as error:
            message = f"Cannot use the endpoint {endpoint}: {error}. Write ipc://PATH or tcp://HOST:PORT."
            raise SaysoError("bad_endpoint", message) from None

    @property
    def is_closed(self) -> bool:
        return not self.close.alive

    def take_in(self, wait_ms: int = 0) -> None:
        """Pass on the replies and the losses that have arrived, waiting up to `wait_ms` for the first."""
        while not self.is_closed and (ready := zmq.zmq_poll(self._readable, wait_ms)):
            wait_ms = 0
            if ready[0][0] is self.socket:  # replies first: a daemon may answer and then exit
                self.exchanges.receive(self.socket.recv())
            elif not self.socket.poll(0):
                self._take_report()

    def begin[Reply](
        self, request: object, reply_kind: type[Reply], token: str | None
    ) -> tuple[Exchange[Reply], bytes]:
        """A new exchange, and the frame that starts it."""
        if not self.is_closed and self.events.poll(0):
            self.take_in()  # so that a loss in the past does not fail this request
        if self.is_closed:
            raise self.exchanges.closed()
        return self.exchanges.begin(request, reply_kind, token)

    def try_to_send(self, frame: bytes) -> bool:
        """False if the queue is full."""
        try:
            self.socket.send(frame, _NOW)
        except zmq.Again:
            return False
        return True

    def give_up(self, exchange: Exchange[Any], *, is_overdue: bool = True) -> SaysoError:
        """Fail a request, and see that the daemon does not run it later."""
        error = self.exchanges.timed_out()
        if exchange.outcome is None:
            self.exchanges.fail(exchange, error)
            is_withdrawn = self._is_up and self.try_to_send(wire.encode_request(exchange.id, Cancel()))
            if not self._is_up or (is_overdue and not is_withdrawn and not exchange.is_stream):
                self._drop_queue()
                self.exchanges.fail_all(error if is_overdue else self.exchanges.lost())
        return error

    def _drop_queue(self) -> None:
        """libzmq keeps what it could not send for the next connection. Only disconnecting makes it forget."""
        self.socket.disconnect(self._endpoint)
        self.socket.connect(self._endpoint)
        self._is_up = False

    def wait_for_room(self, wait_ms: int) -> None:
        """Wait until a frame can be sent, or until something happens to the connection."""
        ready = zmq.zmq_poll([(self.events, int(zmq.POLLIN)), (self.socket, int(zmq.POLLOUT))], wait_ms)
        if ready and ready[0][0] is self.events:
            self.take_in()

    def _take_report(self) -> None:
        number = int.from_bytes(self.events.recv_multipart()[0][:2], sys.byteorder)
        was_up, self._is_up = self._is_up, number == zmq.EVENT_HANDSHAKE_SUCCEEDED
        if number == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            self.exchanges.refuse()
        elif number == zmq.EVENT_DISCONNECTED and was_up:
            if not self.events.poll(0):  # or it has connected again already
                self._drop_queue()
            self.exchanges.fail_all(self.exchanges.lost())

    def _secure(self, path: str | os.PathLike[str] | None) -> None:
        import json  # local clients start faster without it

        if not path:
            message = f"{self._endpoint} needs a client key. Make one with `sayso keys add` and set SAYSO_KEY."
            raise SaysoError("bad_key", message)
        try:
            key = from_plain(ClientKey, json.loads(Path(path).read_bytes()), "key", strict=False)
            if key.version != KEY_FILE_VERSION:
                raise ValueError(f"it has version {key.version}, and this release reads version {KEY_FILE_VERSION}")
            self.socket.set(zmq.CURVE_SERVERKEY, key.server_key.encode())
            self.socket.set(zmq.CURVE_PUBLICKEY, key.public_key.encode())
            self.socket.set(zmq.CURVE_SECRETKEY, key.secret_key.encode())
        except (OSError, ValueError, zmq.ZMQError) as error:
            raise SaysoError("bad_key", f"Cannot use {path} as a client key: {error}.") from None
        self.socket.set(zmq.IPV6, "[" in self._endpoint)


def _close(socket: zmq.Socket[Any], events: zmq.Socket[Any]) -> None:
    if not socket.closed:
        socket.monitor(None, 0)  # first, because libzmq blocks on an event that nobody can receive
    socket.close()
    events.close()

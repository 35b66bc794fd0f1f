"""One client's connection: its handshake, the frame that is arriving, and the replies that it has not yet read."""

import socket
from collections.abc import Callable

from sayso.client.wire import MAX_MESSAGE_BYTES
from sayso.daemon.store.client_keys import OWNER, Credentials
from sayso.daemon.transport import curve, zmtp
from sayso.daemon.transport.zmtp import ProtocolError

READ_BYTES = 64 << 10
MAX_HANDSHAKE_FRAME_BYTES = 1024
MULTIPART = b"\xc0multipart"  # stands for a message of several frames, none of which is kept; compare with `is`


class Peer:
    """With a server key it speaks CURVE, and waits for `admit` after the handshake. Without, it is the owner's."""

    credentials: Credentials  # once admitted

    def __init__(
        self,
        connection: socket.socket,
        route: bytes,
        server_key: curve.ServerKey | None,
        on_key: Callable[[Peer, bytes], None],
    ) -> None:
        self.socket = connection
        self.route = route
        self.is_admitted = self.answers_pings = self.has_more = self.is_throttled = False
        self.is_closing = False  # nothing more is taken from it
        self.is_broken = False
        self.expected = 0  # the size of the frame that is arriving, where its header has come
        self.unsent = bytearray()
        # In heartbeats, not seconds, so that a pause of the daemon's own is not held against a client.
        self.beats_unheard = self.beats_unspoken = self.beats_unfinished = 0
        self._curve = curve.Session(server_key) if server_key else None
        self._mechanism = zmtp.CURVE if server_key else zmtp.NULL
        self._on_key = on_key
        self._parts: list[bytes] = []
        self._held = 0
        self._is_greeted = self._is_in_multipart = False
        self._next_step: Callable[[bytes], None] = self._take_hello if server_key else self._take_ready
        self._write(zmtp.greeting(self._mechanism))

    @property
    def is_remote(self) -> bool:
        return self._curve is not None

    def receive(self) -> list[bytes]:
        """Read once, and return the messages that are now whole. Raises OSError or ProtocolError at the end."""
        data = self.socket.recv(READ_BYTES)
        if not data:
            raise ConnectionResetError
        self.has_more, self.beats_unheard = len(data) == READ_BYTES, 0
        if self.is_closing:
            return []
        if self._parts:
            self._parts.append(data)
            self._held += len(data)
            if self._held < self.expected:
                return []
            data, self._parts = b"".join(self._parts), []
        if not self.is_admitted:
            self._shake_hands(data)
            return []
        frames, rest, self.expected = zmtp.split(data, MAX_MESSAGE_BYTES + curve.OVERHEAD_BYTES)
        if rest:
            self._parts, self._held = [rest], len(rest)
        if frames:
            self.beats_unfinished = 0
        messages = []
        for flags, body in frames:
            if self._curve is not None:
                flags, body = self._curve.open(body)
            if flags & zmtp.COMMAND:
                if body.startswith(zmtp.PING):
                    self.send(zmtp.PONG + body[7:23], zmtp.COMMAND)  # its context, which follows a time to live
            elif flags & zmtp.MORE:
                self._is_in_multipart = True
            else:
                messages.append(MULTIPART if self._is_in_multipart else body)
                self._is_in_multipart = False
        return messages

    def send(self, body: bytes, flags: int = 0) -> None:
        self._write(zmtp.frame(body, flags) if self._curve is None else zmtp.frame(self._curve.seal(body, flags)))

    def ping(self) -> None:
        self.send(zmtp.PING + bytes(2), zmtp.COMMAND)

    def admit(self, credentials: Credentials) -> None:
        self.credentials, self.is_admitted, self.beats_unfinished = credentials, True, 0
        self._write(zmtp.frame(self._curve.ready() if self._curve else zmtp.READY + zmtp.METADATA, zmtp.COMMAND))

    def refuse(self) -> None:
        self._write(zmtp.frame(zmtp.KEY_REFUSED, zmtp.COMMAND))
        self.finish()

    def finish(self) -> None:
        """Send what is left, and then wait for the client to close. Closing first could destroy the last replies."""
        self.is_closing, self._parts, self.expected = True, [], 0
        self.flush()

    def close(self) -> None:
        self.is_broken, self._parts, self.expected = True, [], 0
        self.unsent.clear()
        self.socket.close()

    def flush(self) -> None:
        try:
            if self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]
            if self.is_closing and not self.unsent:
                self.socket.shutdown(socket.SHUT_WR)
        except BlockingIOError:
            pass
        except OSError:
            self.is_broken = True
            self.unsent.clear()

    def _write(self, data: bytes) -> None:
        if self.is_closing or self.is_broken:
            return
        is_blocked, self.beats_unspoken = bool(self.unsent), 0
        self.unsent += data
        if not is_blocked:
            self.flush()

    def _shake_hands(self, data: bytes) -> None:
        if not self._is_greeted:
            if len(data) < zmtp.GREETING_BYTES:
                self._parts, self._held = [data], len(data)
                return
            self.answers_pings = zmtp.version_in(data, self._mechanism) >= (3, 1)
            self._is_greeted, data = True, data[zmtp.GREETING_BYTES :]
        commands, rest, _ = zmtp.split(data, MAX_HANDSHAKE_FRAME_BYTES)
        if len(commands) + bool(rest) > 1:  # a client waits for the answer to each command
            raise ProtocolError("a command out of turn")
        if rest:
            self._parts, self._held = [rest], len(rest)
        for _, command in commands:
            self._next_step(command)

    def _take_ready(self, command: bytes) -> None:
        if not command.startswith(zmtp.READY):
            raise ProtocolError("a command other than READY")
        self.admit(OWNER)

    def _take_hello(self, command: bytes) -> None:
        assert self._curve is not None
        self._write(zmtp.frame(self._curve.welcome(command), zmtp.COMMAND))
        self._next_step = self._take_initiate

    def _take_initiate(self, command: bytes) -> None:
        assert self._curve is not None
        self._next_step = _take_nothing
        self._on_key(self, self._curve.identify(command))


def _take_nothing(command: bytes) -> None:
    raise ProtocolError("a command out of turn")

"""The daemon's side of every connection, as a ZeroMQ ROUTER socket would be, in bounded memory."""

import itertools
import resource
import selectors
import socket
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from sayso.daemon.store.client_keys import OWNER, Credentials
from sayso.daemon.transport.gatekeeper import Gatekeeper
from sayso.daemon.transport.peer import Peer
from sayso.daemon.transport.workers import Mailbox
from sayso.daemon.transport.zmtp import ProtocolError

MAX_CONNECTIONS = 8192
MAX_HANDSHAKES = 1024
LARGE_BYTES = 20 << 10  # a larger frame is read only when there is room for all of it
MAX_ARRIVING_BYTES, MAX_ARRIVING_BYTES_A_KEY = 192 << 20, 65 << 20
MAX_UNSENT_BYTES = 32 << 20

BEAT_SECONDS = 1.0
_PING_BEATS, _SILENT_BEATS, _HANDSHAKE_BEATS, _FRAME_BEATS = 3, 9, 10, 120
_ACCEPTS_AT_ONCE = 32
_SPARE_FILES = 64
_CLOSING_SECONDS = 1.0


class Sender(NamedTuple):
    """Where a request came from. The route says only where to reply; what may be done depends on the credentials."""

    route: bytes
    credentials: Credentials
    request_id: bytes | None

    @property
    def client(self) -> str | bytes:
        return self.route if self.credentials.public_key == OWNER.public_key else self.credentials.public_key


class Router:
    def __init__(
        self,
        listeners: Iterable[socket.socket],
        gatekeeper: Gatekeeper,
        mailbox: Mailbox,
        on_loss: Callable[[bytes], None],
    ) -> None:
        self.ready: deque[Peer] = deque()  # those that have something to read
        self._listeners = list(listeners)
        self._gatekeeper = gatekeeper
        self._mailbox = mailbox
        self._on_loss = on_loss
        self._peers: dict[bytes, Peer] = {}
        self._routes = (number.to_bytes(8) for number in itertools.count())
        self._greeting: deque[Peer] = deque()  # the latest connections, which may still be in their handshake
        self._reserved: dict[Peer, int] = {}
        self._arriving: Counter[str] = Counter()  # the reserved bytes, by key
        self._paused: dict[Peer, None] = {}  # waiting for room, in order
        self._blocked: set[Peer] = set()  # with unsent replies
        self._most_peers = min(MAX_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_FILES)
        self._selector = selectors.DefaultSelector()
        self._selector.register(mailbox.readable, selectors.EVENT_READ, mailbox)
        for listener in self._listeners:
            self._selector.register(listener, selectors.EVENT_READ, listener)

    def poll(self, timeout: float) -> None:
        """Wait for any socket or the mailbox, and fill `ready` if all that were in it have had their turn."""
        if self.ready:
            return
        for key, events in self._selector.select(timeout):
            source: Any = key.data
            if type(source) is Peer:
                if events & selectors.EVENT_READ:
                    self.ready.append(source)
                if events & selectors.EVENT_WRITE:
                    source.flush()
                    self._watch(source)
            elif source is self._mailbox:
                source.clear_wakeups()
            else:
                self._accept(source)

    def receive(self, peer: Peer) -> list[bytes]:
        try:
            messages = peer.receive()
        except BlockingIOError:
            return []
        except OSError, ProtocolError:
            self._close(peer)
            return []
        if peer.expected > LARGE_BYTES or peer in self._reserved:
            self._reserve(peer)
        if peer.unsent:
            self._hold_replies(peer)
        return messages

    def send(self, route: bytes, message: bytes) -> None:
        """Never blocks. A reply to a connection that has gone is dropped."""
        if peer := self._peers.get(route):
            peer.send(message)
            if peer.unsent:
                self._hold_replies(peer)

    def throttle(self, route: bytes, is_throttled: bool) -> None:
        """Stop reading from a connection, which slows its client down, or begin again."""
        if peer := self._peers.get(route):
            peer.is_throttled = is_throttled
            self._watch(peer)

    def _is_read(self, peer: Peer) -> bool:
        return not peer.is_throttled and peer not in self._paused

    def beat(self) -> None:
        """Call every BEAT_SECONDS. Pings the quiet, and closes the silent and the stuck."""
        for peer in list(self._peers.values()):
            is_working = peer.is_admitted and not peer.is_closing
            peer.beats_unspoken += 1
            peer.beats_unheard += peer.answers_pings and self._is_read(peer)
            peer.beats_unfinished += not is_working or (peer.expected > 0 and self._is_read(peer))
            patience = _FRAME_BEATS if is_working else _HANDSHAKE_BEATS
            if peer.is_broken or peer.beats_unheard >= _SILENT_BEATS or peer.beats_unfinished > patience:
                self._close(peer)
            elif is_working and peer.answers_pings and max(peer.beats_unheard, peer.beats_unspoken) >= _PING_BEATS:
                peer.ping()
                self._watch(peer)

    def turn_away(self, is_busy: Callable[[bytes], bool]) -> None:
        """Close the TCP ports and their idle connections, so that a balancer sends those clients to another daemon."""
        for listener in [listener for listener in self._listeners if listener.family != socket.AF_UNIX]:
            self._stop_listening(listener)
        for peer in self._peers.values():
            if peer.is_remote and not peer.is_closing and not peer.expected and not is_busy(peer.route):
                peer.finish()

    def close(self) -> None:
        """Give the last replies a moment to be read."""
        for listener in list(self._listeners):
            self._stop_listening(listener)
        for peer in self._peers.values():
            peer.finish()
        deadline = time.monotonic() + _CLOSING_SECONDS
        while self._peers and (remaining := deadline - time.monotonic()) > 0:
            self.poll(remaining)
            while self.ready:
                self.receive(self.ready.popleft())

    def _stop_listening(self, listener: socket.socket) -> None:
        self._listeners.remove(listener)
        self._selector.unregister(listener)
        listener.close()

    def _accept(self, listener: socket.socket) -> None:
        for _ in range(_ACCEPTS_AT_ONCE):
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            is_remote = listener.family != socket.AF_UNIX
            if is_remote and len(self._peers) >= self._most_peers:
                connection.close()
                continue
            connection.setblocking(False)
            if is_remote:
                with suppress(OSError):  # it may have been reset already
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # for those that know no pings
            server_key = self._gatekeeper.server_key if is_remote else None
            peer = Peer(connection, next(self._routes), server_key, self._gatekeeper.check)
            self._peers[peer.route] = peer
            self._watch(peer)
            self._greeting.append(peer)
            if len(self._greeting) > MAX_HANDSHAKES and not (oldest := self._greeting.popleft()).is_admitted:
                self._close(oldest)  # the oldest, so that idle strangers cannot keep a client out

    def _reserve(self, peer: Peer) -> None:
        """Set memory aside for the large frame that a peer has begun, or stop reading from it until there is some."""
        if self._reserved.get(peer) == peer.expected:
            return
        self._release(peer)
        if peer.expected > LARGE_BYTES:
            self._paused[peer] = None
        self._resume_paused()
        self._watch(peer)

    def _release(self, peer: Peer) -> None:
        if size := self._reserved.pop(peer, 0):
            self._arriving[peer.credentials.public_key] -= size

    def _resume_paused(self) -> None:
        for peer in list(self._paused):
            key, size = peer.credentials.public_key, peer.expected
            room = min(MAX_ARRIVING_BYTES_A_KEY - self._arriving[key], MAX_ARRIVING_BYTES - self._arriving.total())
            if size <= room:
                del self._paused[peer]
                self._reserved[peer] = size
                self._arriving[key] += size
                self._watch(peer)

    def _hold_replies(self, peer: Peer) -> None:
        self._watch(peer)
        if sum(len(each.unsent) for each in self._blocked) > MAX_UNSENT_BYTES:
            worst = max(self._blocked, key=lambda each: len(each.unsent))
            worst.is_broken = True  # and closed at the next beat, since its calls may be in use just now
            worst.unsent.clear()
            self._watch(worst)

    def _watch(self, peer: Peer) -> None:
        """Poll a peer for what it is now waiting for."""
        if peer.route not in self._peers:
            return
        (self._blocked.add if peer.unsent else self._blocked.discard)(peer)
        events = selectors.EVENT_READ * self._is_read(peer) | selectors.EVENT_WRITE * bool(peer.unsent)
        key = self._selector.get_map().get(peer.socket.fileno())
        if key and key.events != events:
            self._selector.unregister(peer.socket)
        if events and not (key and key.events == events):
            self._selector.register(peer.socket, events, peer)

    def _close(self, peer: Peer) -> None:
        if self._peers.pop(peer.route, None) is None:
            return
        with suppress(KeyError):
            self._selector.unregister(peer.socket)
        self._paused.pop(peer, None)
        self._blocked.discard(peer)
        self._release(peer)
        peer.close()
        self._resume_paused()
        self._on_loss(peer.route)

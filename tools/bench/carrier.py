"""Plays Twilio's side of many media streams, with the interface that the driver expects of a client.

It writes WebSocket frames itself, since a library's client would cost more CPU than the gateway that is being timed.
"""

import base64
import selectors
import socket
import struct
from collections.abc import Callable, Iterable
from functools import partial

from sayso.client import Client, Result, SaysoError
from sayso.client.replies import Ticket
from sayso.gateway.media.twilio import PATH, signature, stream_url
from sayso.gateway.settings import Address
from sayso.tools.bench.callers import BYTES_PER_MS

PUBLIC_URL = "https://gateway.invalid"
AUTH_TOKEN = "bench"

_UPGRADE = (
    b"GET %b HTTP/1.1\r\nHost: gateway.invalid\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %b\r\nX-Twilio-Signature: %b\r\n\r\n"
) % (PATH.encode(), base64.b64encode(bytes(16)), signature(AUTH_TOKEN, stream_url(PUBLIC_URL)))
_SID = b'"streamSid":"MZ' + b"0" * 32 + b'"'
_CONNECTED = b'{"event":"connected","protocol":"Call","version":"1.0.0"}'
_START = (
    b'{"event":"start","sequenceNumber":"1","start":{' + _SID + b',"tracks":["inbound"],"mediaFormat":'
    b'{"encoding":"audio/x-mulaw","sampleRate":8000,"channels":1},"customParameters":{"ticket":"%b"}},' + _SID + b"}"
)
_MEDIA = (
    b'{"event":"media","sequenceNumber":"%d","media":{"track":"inbound","chunk":"%d","timestamp":"%d","payload":"%b"},'
    + _SID
    + b"}"
)
_STOP = b'{"event":"stop",' + _SID + b"}"
_CLOSE = b"\x88\x80" + bytes(4)


def _text_frame(text: bytes) -> bytes:
    """Its mask is zero, which leaves the text as it is."""
    header = (
        struct.pack(">BB", 0x81, 0x80 + len(text)) if len(text) < 126 else struct.pack(">BBH", 0x81, 0xFE, len(text))
    )
    return header + bytes(4) + text


def result_of(client: Client, ticket: Ticket) -> Result:
    call = client.get_call(ticket.id)
    if call.result is None:
        raise SaysoError(call.error.reason if call.error else "timeout", "The call has no result.")
    return call.result


class Carrier:
    """Each stream presents the next of `tickets`. `client` reads the results."""

    def __init__(self, gateway: Address, tickets: Iterable[Ticket], client: Client) -> None:
        self.frames = 0
        self.selector = selectors.DefaultSelector()
        self._gateway = gateway
        self._tickets = iter(tickets)
        self._client = client

    def stream(self, speaker: str, phrase: str | None, encoding: str) -> Stream:
        ticket = next(self._tickets)
        assert (ticket.speaker, encoding) == (speaker, "ulaw")
        return Stream(self, socket.create_connection(self._gateway), ticket, partial(result_of, self._client, ticket))

    def poll(self, timeout: float = 0) -> None:
        for key, _ in self.selector.select(timeout):
            key.data()


class Stream:
    """Its verdict has come when the gateway closes it, which is when Twilio would go on to the next verb."""

    def __init__(
        self, carrier: Carrier, connection: socket.socket, ticket: Ticket, result: Callable[[], Result]
    ) -> None:
        self.finish = result
        self._carrier = carrier
        self._connection = connection
        self._held: bytes | None = _text_frame(_CONNECTED) + _text_frame(_START % ticket.ticket.encode())
        self._chunks = self._sent = 0
        self._on_done: Callable[[], object] = lambda: None
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(_UPGRADE)
        carrier.selector.register(connection, selectors.EVENT_READ, self._read)

    def when_done(self, callback: Callable[[], object]) -> None:
        self._on_done = callback

    def send(self, chunk: bytes) -> None:
        self._chunks += 1
        fields = (self._chunks + 1, self._chunks, self._sent // BYTES_PER_MS, base64.b64encode(chunk))
        self._write(_text_frame(_MEDIA % fields))
        self._sent += len(chunk)
        self._carrier.frames += 1

    def end(self) -> None:
        self._write(_text_frame(_STOP))

    def cancel(self) -> None:
        self._write(_CLOSE)

    def _write(self, frame: bytes) -> None:
        if self._held is None:
            self._connection.sendall(frame)
        else:
            self._held += frame

    def _read(self) -> None:
        received = self._connection.recv(4096)
        if self._held is not None and received.startswith(b"HTTP/1.1 101"):
            held, self._held = self._held, None
            self._write(held)
        elif not received.startswith(b"\x89"):  # anything but a ping
            self._on_done()
            self._write(_CLOSE)
            self._carrier.selector.unregister(self._connection)
            self._connection.close()

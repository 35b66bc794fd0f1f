"""Runs a connection from an asyncio event loop. pyzmq's own asyncio sockets cost several futures for each frame."""

import asyncio
from collections import deque

import zmq

from sayso.client.connection import Connection

_EVENTS, _READABLE, _WRITABLE = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.POLLOUT)  # an enum is slow to convert


class Pump:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._descriptors = [socket.fileno() for socket in (connection.socket, connection.events)]
        self._loop: asyncio.AbstractEventLoop | None = None
        self._is_due = False
        self._unsent: deque[tuple[bytes, asyncio.Future[None]]] = deque()
        connection.exchanges.on_fail_all = self._drop_unsent

    def start(self) -> None:
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            for descriptor in self._descriptors:
                self._loop.add_reader(descriptor, self._run)

    def stop(self) -> None:
        if self._loop is not None:
            for descriptor in self._descriptors:
                self._loop.remove_reader(descriptor)
            self._loop = None

    def send(self, frame: bytes) -> asyncio.Future[None] | None:
        """None if the frame was sent. Otherwise it waits its turn, and the future says when it has gone."""
        assert self._loop is not None
        if not self._unsent and self._try_to_send(frame):
            return None
        sending = self._loop.create_future()
        self._unsent.append((frame, sending))
        return sending

    def look_again(self) -> None:
        """Any use of a ZeroMQ socket may swallow the signal on its descriptor, which comes only once."""
        if self._loop is not None and not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._run)

    def _run(self) -> None:
        self._is_due = False
        self._connection.take_in()
        while self._unsent:
            frame, sending = self._unsent[0]
            if not sending.done():  # as it is when its task was cancelled
                if not self._try_to_send(frame):
                    break
                sending.set_result(None)
            self._unsent.popleft()

    def _try_to_send(self, frame: bytes) -> bool:
        is_sent = self._connection.try_to_send(frame)
        events: int = self._connection.socket.get(_EVENTS)  # type: ignore[assignment]
        if events & (_READABLE if is_sent else _READABLE | _WRITABLE):
            self.look_again()
        return is_sent

    def _drop_unsent(self) -> None:
        while self._unsent:
            _, sending = self._unsent.popleft()
            if not sending.done():
                sending.set_result(None)

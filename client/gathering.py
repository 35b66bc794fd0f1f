"""A stream's small chunks, held until the daemon would look at them. A frame costs far more than its bytes."""

import time

from sayso.client import wire
from sayso.client.encodings import ENCODINGS
from sayso.client.requests import StreamRequest

_LONGEST_SECONDS = 1.0  # so that a trickle of audio still keeps its call from being idle


class Gathering:
    def __init__(self, request: StreamRequest) -> None:
        known = ENCODINGS.get(request.encoding)  # the daemon refuses any other
        self._batch_bytes = self._missing = known.sample_bytes * request.rate // wire.BATCHES_A_SECOND if known else 0
        self._audio = bytearray()
        self._due_at = time.monotonic() + _LONGEST_SECONDS

    def add(self, chunk: bytes) -> bool:
        """Whether it is time to send."""
        self._audio += chunk if type(chunk) is bytes else memoryview(chunk).tobytes()
        return len(self._audio) >= self._missing or time.monotonic() > self._due_at

    def take(self) -> bytes:
        audio, self._due_at = bytes(self._audio), time.monotonic() + _LONGEST_SECONDS
        self._audio.clear()
        self._missing = self._missing - len(audio) if len(audio) < self._missing else self._batch_bytes
        return audio

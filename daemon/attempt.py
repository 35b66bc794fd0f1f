"""One verification, from the first chunk of audio to the verdict. It does no I/O."""

from collections.abc import Sequence
from dataclasses import replace

from sayso.daemon import policy as rules
from sayso.daemon.judge import Judge
from sayso.daemon.policy import Policy, Verdict
from sayso.dsp.arrays import RATE, Floats, Ints
from sayso.dsp.g711 import sample_bytes, to_linear
from sayso.models import replay
from sayso.models.recording import Recording, to_16_bit
from sayso.models.voiceprint import Voiceprint
from sayso.models.watchlist import voice_of
from sayso.models.world import World

MAX_SECONDS = 60
_BATCH_SAMPLES = RATE // 5  # a kernel call costs more than analysing one chunk, so chunks gather first


class Attempt:
    def __init__(
        self, world: World, voiceprints: Sequence[Voiceprint], policy: Policy, encoding: str = "s16le"
    ) -> None:
        self._world, self._encoding, self._free = world, encoding, not voiceprints[0].phrase
        self._sample_bytes = sample_bytes(encoding)
        self._batch_bytes = _BATCH_SAMPLES * self._sample_bytes
        self._pending = b""
        self._room = MAX_SECONDS * RATE
        self._ready = False
        self._recording = Recording(world, self._free)
        self._judge = Judge(world, [voiceprints], policy)

    def feed(self, chunk: bytes) -> bool:
        """Whether the attempt is ready to conclude. Audio after that point is ignored."""
        if not self._ready:
            self._pending += chunk
            if len(self._pending) >= self._batch_bytes:
                self._flush()
        return self._ready

    def feed_samples(self, samples: Floats) -> bool:
        self._listen(to_16_bit(samples))
        return self._ready

    @property
    def speech_needed_s(self) -> float:
        """Free speech: the most that may still be needed. It depends on length alone, so it gives no score away."""
        waiting = self._free and not self._ready
        return max(rules.FULL_FREE_SPEECH_S - self._recording.progress.quality.speech_s, 0.0) if waiting else 0.0

    def conclude(self) -> Verdict:
        """The verdict on this take alone. Whether it is a replay is for `policy.unless_replayed` to say."""
        self._flush()
        if not self._ready:
            self._end_audio()
        progress = self._recording.progress
        verdict = self._judge.verdict(0, progress)
        updates = self._judge.lessons(0) if verdict.decision == rules.ACCEPT else {}
        return replace(verdict, voice=voice_of(self._world, [progress]), updates=updates)

    def _flush(self) -> None:
        wanted = self._pending[: max(self._room, 0) * self._sample_bytes]  # an hour's upload is not even decoded
        samples = to_linear(wanted, self._encoding)
        self._pending = wanted[len(samples) * self._sample_bytes :]
        self._listen(samples)

    def _listen(self, samples: Ints) -> None:
        if self._ready:
            return
        for passage in self._recording.feed(samples[: self._room]):
            if self._judge.hear(passage, self._recording.progress):
                self._ready = True
                return
        self._room -= len(samples)
        if self._room <= 0:
            self._end_audio()

    def _end_audio(self) -> None:
        self._ready = True
        self._judge.hear(self._recording.finish(), self._recording.progress)


def warm_up(world: World) -> None:
    """Load or compile every kernel, so that the first caller does not wait for it."""
    fingerprint = replay.extended(b"", world.rehearse().frames.spectra)
    replay.was_heard(fingerprint, [fingerprint])

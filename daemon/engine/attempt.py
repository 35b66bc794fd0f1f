"""One verification, from the first chunk of audio to the verdict. It does no I/O."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sayso.daemon.engine import policy as rules
from sayso.daemon.engine.decoding import StreamDecoder
from sayso.daemon.engine.evidence import Evidence
from sayso.daemon.engine.policy import Policy, Verdict
from sayso.daemon.engine.trial import Trial
from sayso.dsp.arrays import RATE, Floats, Ints
from sayso.dsp.samples import to_16_bit
from sayso.models.frontend.recording import Recording
from sayso.models.frontend.take import Take
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.voiceprint import Voiceprint
from sayso.models.scoring.watchlist import voice_of
from sayso.models.world import World

MAX_SECONDS = 60


class Terms(NamedTuple):
    """All that an attempt is made from, but its world."""

    voiceprints: Sequence[Voiceprint]
    policy: Policy
    encoding: str
    rate: int
    vocabulary: Sequence[Voiceprint]

    def attempt(self, world: World) -> Attempt:
        return Attempt(world, self.voiceprints, self.policy, self.encoding, self.rate, vocabulary=self.vocabulary)


class Attempt:
    def __init__(
        self,
        world: World,
        voiceprints: Sequence[Voiceprint],
        policy: Policy,
        encoding: str = "s16le",
        rate: int = RATE,
        *,
        vocabulary: Sequence[Voiceprint] = (),
    ) -> None:
        """`vocabulary` holds the speaker's other words, which each word of a prompt must beat."""
        self._decoder, self._free = StreamDecoder(encoding, rate), not voiceprints[0].phrase
        self._room = MAX_SECONDS * RATE
        self._take: Take | None = None  # once it is complete
        self._recording = Recording(world)
        self._trial = Trial(Phrase.of(world, voiceprints), [voiceprints], policy, [vocabulary])

    def feed(self, chunk: bytes) -> bool:
        """Whether the attempt is ready to conclude. Audio after that point is ignored."""
        if self._take is None:
            wanted = chunk[: (MAX_SECONDS + 1) * self._decoder.bytes_a_second]  # an hour's upload is not even decoded
            if (samples := self._decoder.feed(wanted)) is not None:
                self._listen(samples)
        return self._take is not None

    def feed_samples(self, samples: Floats) -> bool:
        self._listen(to_16_bit(samples))
        return self._take is not None

    @property
    def speech_needed_s(self) -> float:
        """Free speech: the most that may still be needed. It depends on length alone, so it gives no score away."""
        waiting = self._free and self._take is None
        return max(rules.FULL_FREE_SPEECH_S - self._recording.quality.speech_s, 0.0) if waiting else 0.0

    def conclude(self) -> Verdict:
        """The verdict on this take alone. Whether it is a replay is for `policy.unless_replayed` to say."""
        self._listen(self._decoder.finish())
        take = self._take or self._end_audio()
        verdict = self._trial.verdict(0, take)
        return replace(verdict, updates=self._trial.updates(0)) if verdict.decision == rules.ACCEPT else verdict

    def voice(self) -> bytes:
        """The caller's, for the watchlist. Once concluded."""
        scored = self.evidence.take if self.evidence else self._take
        assert scored is not None
        return voice_of(scored.world, [scored])

    @property
    def evidence(self) -> Evidence | None:
        """Once concluded."""
        return self._trial.evidence(0)

    def _listen(self, samples: Ints) -> None:
        if self._take is not None:
            return
        for take in self._recording.feed(samples[: self._room]):
            if self._trial.hear(take):
                self._take = take
                return
        self._room -= len(samples)
        if self._room <= 0:
            self._end_audio()

    def _end_audio(self) -> Take:
        self._take = self._recording.finish()
        self._trial.hear(self._take)
        return self._take

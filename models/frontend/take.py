"""A take up to some point: its segments, and what is known of it whatever phrase is claimed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import RATE, Flags, Floats, Ints, joined
from sayso.dsp.kernel import kernel
from sayso.dsp.rank import ranked
from sayso.dsp.refusal import Refusal
from sayso.dsp.segments import DEAD_DB, Segment
from sayso.models.alignment.aligner import Alignment, align
from sayso.models.alignment.background import ScoredSegment
from sayso.models.alignment.gaussians import Gaussians
from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.features import Frames, Voice
from sayso.models.scoring import replay
from sayso.models.world import World

_AUDIBLE_DB = 30.0  # about -60 dBFS
_CLEANEST_DB = 60.0


class Quality(NamedTuple):
    speech_s: float = 0.0
    snr_db: float = 0.0
    clipped: float = 0.0  # the share of speech samples at full scale


class VoicePiece(NamedTuple):
    """About a second of speech."""

    start_s: float
    end_s: float
    direction: Floats  # of its voice


class Levels(NamedTuple):
    """Sums over speech frames, from which the quality follows."""

    frames: int = 0
    speech_power: float = 0.0
    noise_power: float = 0.0
    clipped: int = 0

    def plus(self, segment: Segment, speech: Flags) -> Levels:
        added = *_levels(segment.frames, speech, min(DEAD_DB, segment.peak_db)), segment.clipped
        return Levels._make(map(add, self, added, strict=True))

    def quality(self, frame_s: float) -> Quality:
        if not self.frames:
            return Quality()
        speech_s = self.frames * frame_s
        snr_db = min(10 * math.log10(max(self.speech_power / self.noise_power - 1, 1)), _CLEANEST_DB)
        return Quality(round(speech_s, 2), round(snr_db, 1), min(self.clipped / (speech_s * RATE), 1.0))


@dataclass(frozen=True, eq=False)
class Take:
    world: World
    segments: tuple[ScoredSegment, ...] = ()
    audio: tuple[Segment, ...] = ()  # of each of those segments
    levels: Levels = field(default_factory=Levels)
    idle_s: float = 0.0  # without speech, since the last segment
    loudest: Segment | None = None  # of all that was heard, speech or not
    later: tuple[VoicePiece, ...] = ()  # the speech of a long recording, beyond what is kept of it
    later_fingerprints: tuple[bytes, ...] = ()  # of that speech

    def plus(self, segment: Segment, frames: Frames) -> Take:
        """With one more segment of speech."""
        scored, levels = self.world.background.explain(frames), self.levels.plus(segment, frames.speech)
        return replace(self, segments=(*self.segments, scored), audio=(*self.audio, segment), levels=levels, idle_s=0.0)

    def only(self, numbers: Sequence[int]) -> Take:
        """With these of its segments alone."""
        if len(numbers) == len(self.segments):
            return self
        segments, audio = tuple(self.segments[n] for n in numbers), tuple(self.audio[n] for n in numbers)
        levels = Levels()
        for number in numbers:
            levels = levels.plus(self.audio[number], self.segments[number].frames.speech)
        return replace(self, segments=segments, audio=audio, levels=levels)

    @cached_property
    def quality(self) -> Quality:
        return self.levels.quality(self.world.front_end.frame_s)

    @cached_property
    def fingerprint(self) -> bytes:
        return reduce(replay.extended, (segment.spectra for segment in self.audio), b"")

    def fingerprints(self) -> list[bytes]:
        """Of all that it keeps, however long."""
        return replay.gathered(replay.extended(b"", segment.spectra) for segment in self.audio)

    @property
    def samples(self) -> Floats:
        """Its segments' audio, joined, for another world to analyse."""
        return np.concatenate([segment.samples for segment in self.audio]) * np.float32(1 / 32768)

    @cached_property
    def energy(self) -> Floats:
        """Of each frame, in dB."""
        return np.concatenate([segment.frames[:, 0] for segment in self.audio])

    @cached_property
    def speech(self) -> Flags:
        return joined([segment.frames.speech for segment in self.segments])

    @cached_property
    def excerpts(self) -> dict[bytes, Take]:
        """Its parts that have been analysed again, by their frames. Many claims on one take choose the same."""
        return {}

    def absence(self) -> Refusal | None:
        """Why there is no speech to work with, if there is none. What follows needs some."""
        if self.segments:
            return None
        if self.loudest and self.loudest.peak_db > _AUDIBLE_DB:
            return Refusal("not_speech", "The audio holds noise or tones but no speech. Check its encoding and rate.")
        return Refusal("no_speech", "The audio is silent. Check that the right input or channel is being sent.")

    @cached_property
    def voice(self) -> Voice:
        return self.world.front_end.voice([segment.frames for segment in self.segments])

    def frame_centres(self) -> Ints:
        """In samples from the start of the take. They relate its frames to those of another front end."""
        centres: Ints = joined([segment.starts for segment in self.audio]) + self.world.front_end.window // 2
        return centres

    def aligned(self, states: Gaussians) -> Alignment | None:
        """To one phrase. None if the take is too short for it."""
        return align([states], self.segments).result(self.voice) if self.segments else None

    def free(self) -> Statistics:
        """Raw statistics over the background model, on which free speech is scored."""
        return Statistics.collect(self._nearest(), self.voice, len(self.world.background.speech.origins))

    def departure(self) -> Floats:
        """The weighted sum of each speech frame's voice less the world's for its sound."""
        departure: Floats = self.departures(np.zeros(1, np.int64))[0]
        return departure

    def departures(self, firsts: Ints) -> Floats:
        """`departure` for stretches of the speech frames, each from one of `firsts` to the next."""
        voice = self.voice
        return _departures(self._nearest(), voice.frames, voice.weight, self.world.background.speech.origins, firsts)

    def _nearest(self) -> Ints:
        return joined([segment.assigned for segment in self.segments])


@kernel
def _levels(frames: Floats, speech: Flags, least_db: float) -> tuple[int, float, float]:
    """The speech frames, their power, and that of as much noise. Noise is the quietest eighth of the live frames."""
    live, count, spoken, speech_power = np.empty(len(frames)), 0, 0, 0.0
    for t in range(len(frames)):
        live[count] = math.exp(frames[t, 0] * (math.log(10) / 10))
        spoken, speech_power = spoken + speech[t], speech_power + speech[t] * live[count]
        count += frames[t, 0] >= least_db
    ranked(live[:count], count // 8)
    return spoken, speech_power, spoken * live[: count // 8 + 1].sum() / (count // 8 + 1)


@kernel
def _departures(nearest: Ints, voice: Floats, weight: Floats, origins: Floats, firsts: Ints) -> Floats:
    sums = np.zeros((len(firsts), voice.shape[1]), np.float32)
    row = spoken = stretch = 0
    for t in range(len(nearest)):
        if nearest[t] >= 0 and weight[t] > 0:
            stretch += stretch + 1 < len(firsts) and spoken == firsts[stretch + 1]
            total, frame, origin, share = sums[stretch], voice[row], origins[nearest[t]], weight[t]
            for d in range(len(total)):
                total[d] += share * (frame[d] - origin[d])
            spoken += 1
        row += weight[t] > 0
    return sums

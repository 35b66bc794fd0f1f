"""One take as it arrives: its passages, and what is known of it whatever phrase is claimed."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import RATE, Floats, Ints
from sayso.dsp.refusal import Refusal
from sayso.dsp.segments import DEAD_DB, Segment
from sayso.models import replay
from sayso.models.frontend import Frames
from sayso.models.hmm import Passage
from sayso.models.statistics import Statistics
from sayso.models.world import World

_FULL_SCALE = 32000  # G.711 stops a little short of 16 bits
_AUDIBLE_DB = 30.0  # about -60 dBFS
_FAINT_DB = 16.0  # sound this far below the caller's speech is somebody else's
_CLEANEST_DB = 60.0
_LEAST_SPEECH_S = 0.1


class Quality(NamedTuple):
    speech_s: float = 0.0
    snr_db: float = 0.0
    clipped: float = 0.0  # the share of speech samples at full scale


class Progress(NamedTuple):
    """A take up to some point."""

    quality: Quality = Quality()
    fingerprint: bytes = b""
    departure: Floats | None = None  # the weighted sum of each speech frame's voice less the world's for its sound
    free: Statistics | None = None  # raw, over the background model; only if asked for
    idle_s: float = 0.0  # without speech, since the last passage
    audible: bool = False

    def absence(self) -> Refusal | None:
        """Why there is no speech to work with, if there is none."""
        if self.departure is not None:
            return None
        if self.audible:
            return Refusal("not_speech", "The audio holds noise or tones but no speech. Check its encoding.")
        return Refusal("no_speech", "The audio is silent. Check that the right input or channel is being sent.")


class Recording:
    def __init__(self, world: World, free: bool) -> None:
        """`free` asks for the statistics that free speech is scored on, which are large."""
        self._world, self._free = world, free
        self._segmenter = world.front_end.segmenter()
        self._peak_db = self._speech_power = self._noise_power = 0.0
        self._clipped = 0
        self.progress = Progress()

    def feed(self, samples: Ints) -> Iterator[Passage | None]:
        """Each passage that ends within these 16-bit samples, and None for each stretch without speech."""
        return map(self._passage, self._segmenter.feed(samples))

    def finish(self) -> Passage | None:
        return self._passage(self._segmenter.finish())

    def _passage(self, segment: Segment | None) -> Passage | None:
        if segment is None:
            return None
        front_end, background, before = self._world.front_end, self._world.background, self.progress
        frames = None if segment.steady or segment.peak_db < self._peak_db - _FAINT_DB else front_end.frames(segment)
        if frames is None or np.count_nonzero(frames.speech) * front_end.frame_s < _LEAST_SPEECH_S:
            idle_s = before.idle_s + len(segment.frames) * front_end.frame_s
            self.progress = before._replace(idle_s=idle_s, audible=before.audible or segment.peak_db > _AUDIBLE_DB)
            return None
        self._peak_db = max(self._peak_db, segment.peak_db)
        passage = background.explain(frames)
        origins = background.speech.origins
        weight = frames.weight * frames.speech
        shares = np.bincount(passage.assigned + 1, weight, len(origins) + 1)[1:].astype(np.float32)
        departure = weight[frames.weight > 0] @ frames.voice - shares @ origins
        free = None
        if self._free:
            free = Statistics.collect(passage.assigned, frames.voice, frames.weight, len(origins), front_end.frame_s)
        self.progress = Progress(
            self._quality(segment, frames),
            replay.extended(before.fingerprint, frames.spectra),
            departure if before.departure is None else before.departure + departure,
            before.free + free if before.free and free else free,
            audible=True,
        )
        return passage

    def _quality(self, segment: Segment, frames: Frames) -> Quality:
        spoken = int(np.count_nonzero(frames.speech))
        speech_s = self.progress.quality.speech_s + spoken * self._world.front_end.frame_s
        power = np.exp(segment.frames[:, 0] * (math.log(10) / 10))
        live = np.sort(power[segment.frames[:, 0] >= min(DEAD_DB, segment.peak_db)])
        quietest = live[: len(live) // 8 + 1]
        self._speech_power += float(power @ frames.speech)
        self._noise_power += spoken * float(quietest.sum()) / len(quietest)
        self._clipped += int(np.count_nonzero((segment.samples >= _FULL_SCALE) | (segment.samples <= -_FULL_SCALE)))
        snr_db = min(10 * math.log10(max(self._speech_power / self._noise_power - 1, 1)), _CLEANEST_DB)
        return Quality(round(speech_s, 2), round(snr_db, 1), min(self._clipped / (speech_s * RATE), 1.0))


def to_16_bit(samples: Floats) -> Ints:
    if not np.isfinite(samples).all():
        raise Refusal("bad_audio", "The audio holds samples that are not numbers.")
    return np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)


def play(world: World, samples: Floats, free: bool) -> Iterator[tuple[Passage | None, Progress]]:
    """A whole take, as a stream would meet it."""
    recording = Recording(world, free)
    for passage in recording.feed(to_16_bit(samples)):
        yield passage, recording.progress
    yield recording.finish(), recording.progress


def record(world: World, samples: Floats, free: bool = True) -> tuple[Progress, list[Passage]]:
    """A whole take at once."""
    steps = list(play(world, samples, free))
    return steps[-1][1], [passage for passage, _ in steps if passage]

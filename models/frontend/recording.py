"""Audio as it arrives, made into takes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.samples import to_16_bit
from sayso.dsp.segments import Segment
from sayso.models.frontend.caller import callers_part
from sayso.models.frontend.features import Frames, FrontEnd
from sayso.models.frontend.take import Quality, Take
from sayso.models.scoring import replay
from sayso.models.scoring.second_voice import pieces_of
from sayso.models.world import World

KEPT_SPEECH_S = 60.0  # of what follows, only enough is kept to notice another voice, or a replay
_FAINT_DB = 16.0  # sound this far below the caller's speech is somebody else's
_LEAST_SPEECH_S = 0.1

Audio = Floats | Iterable[Floats]  # samples, whole or in blocks


class Recording:
    """It keeps none of the takes that it gives out, so that a live call does not hold their voices."""

    def __init__(self, world: World) -> None:
        self._front_end = world.front_end
        self._segmenter = world.front_end.segmenter()
        self._take = Take(world)
        self._peak_db = 0.0

    @property
    def quality(self) -> Quality:
        return self._take.quality

    def feed(self, samples: Ints) -> Iterator[Take]:
        """The take so far, at the end of each segment within these 16-bit samples."""
        return map(self._take_with, self._segmenter.feed(samples))

    def finish(self) -> Take:
        return self._take_with(self._segmenter.finish())

    def _take_with(self, segment: Segment | None) -> Take:
        if segment is not None:
            self._take = self._added(self._take, segment)
        return replace(self._take)

    def _added(self, take: Take, segment: Segment) -> Take:
        front_end = self._front_end
        if take.loudest is None or segment.peak_db > take.loudest.peak_db:
            take = replace(take, loudest=segment)
        if (frames := speech_frames(front_end, segment, self._peak_db)) is None:
            return replace(take, idle_s=take.idle_s + len(segment.frames) * front_end.frame_s)
        self._peak_db = max(self._peak_db, segment.peak_db)
        if take.quality.speech_s < KEPT_SPEECH_S:
            return take.plus(segment, frames)
        pieces = pieces_of(callers_part(Take(take.world).plus(segment, frames)))
        fingerprints = replay.gathered([*take.later_fingerprints, replay.extended(b"", segment.spectra)])
        return replace(take, later=(*take.later, *pieces), later_fingerprints=tuple(fingerprints), idle_s=0.0)


def speech_frames(front_end: FrontEnd, segment: Segment, peak_db: float) -> Frames | None:
    """None unless the segment holds speech that could be the caller's, who has been as loud as `peak_db`."""
    if segment.steady or segment.peak_db < peak_db - _FAINT_DB:
        return None
    frames = front_end.frames(segment)
    return frames if np.count_nonzero(frames.speech) * front_end.frame_s >= _LEAST_SPEECH_S else None


def play(world: World, samples: Floats) -> list[Take]:
    """A whole take, in the steps in which a stream would meet it."""
    recording = Recording(world)
    return [*recording.feed(to_16_bit(samples)), recording.finish()]


def record(world: World, audio: Audio) -> Take:
    """A whole take at once, in bounded memory."""
    recording = Recording(world)
    for block in [audio] if isinstance(audio, np.ndarray) else audio:
        for _ in recording.feed(to_16_bit(block)):
            pass
    return recording.finish()

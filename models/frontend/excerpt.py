"""The part of a take that holds the caller's words, analysed again without whatever else was on the line.

Features are normalised within a segment, so an echo, a tone or padding beside the words changes them, and so does a
long pause between them.
"""

from bisect import bisect
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import Flags, Floats, Ints
from sayso.dsp.kernel import kernel
from sayso.dsp.rank import ranked
from sayso.dsp.segments import DEAD_DB, spliced
from sayso.models.frontend.take import Take

_MARGIN_S = 0.3  # of the line's noise, kept on each side of the words
_BESIDE_S = 0.12  # sound this near the words is their own onset or decay, or the noise that they lie in
_GUARD_S = 0.04  # left out next to another sound
_LONGEST_PAUSE_S = 0.4  # a longer one is shortened to this
_STEADY_DB = 7.0  # the line's noise varies this much, whatever the front end takes it for
_PADDING_DB = 5.0  # this far below the noise beside the words, quiet is not the line's
_ABOVE_NOISE_DB, _BELOW_PEAK_DB = 15.0, 12.0  # a sound that passes both is loud enough to matter
_LEAST_SPEECH_S = 0.2
_TOLERATED_OTHER_S, _TOLERATED_QUIET_S = 0.2, 1.2  # more of either is worth a second analysis
_MOST_REMEMBERED = 128  # excerpts of one take, of about 0.5 MB each


class Excerpt(NamedTuple):
    take: Take
    kept: Flags  # which frames of the whole take it holds


def around(take: Take, words: Flags) -> Excerpt:
    """The frames marked as `words`, with a margin. That is `take` itself where it holds little else."""
    frame_s = take.world.front_end.frame_s
    spoken = words.nonzero()[0]
    other = _other_sound(take.energy, take.speech, spoken[0], spoken[-1] + 1, round(_BESIDE_S / frame_s))
    kept = _with_margins(spoken, other, *(round(s / frame_s) for s in (_MARGIN_S, _GUARD_S, _LONGEST_PAUSE_S / 2)))
    ends = list(accumulate(len(segment.frames) for segment in take.audio))
    first, last = bisect(ends, spoken[0]), bisect(ends, spoken[-1])
    own = slice(ends[first] - len(take.audio[first].frames), ends[first])
    disturbed = np.count_nonzero(other[own]) * frame_s > _TOLERATED_OTHER_S
    if first != last or disturbed or np.count_nonzero(~kept[own]) * frame_s > _TOLERATED_QUIET_S:
        if (part := take.excerpts.get(kept.tobytes())) is None:
            part = reanalysed(take, kept)
            if len(take.excerpts) < _MOST_REMEMBERED:
                take.excerpts[kept.tobytes()] = part
        return Excerpt(part, kept)
    kept[:], kept[own] = False, True
    return Excerpt(take.only([first]), kept)


def restricted(take: Take, kept: Flags) -> Take:
    """Without the other frames. Only segments that lose some of their speech are analysed again."""
    if (kept | ~take.speech).all():
        return take
    part, first = Take(take.world, loudest=take.loudest, later=take.later), 0
    for number, (segment, scored) in enumerate(zip(take.audio, take.segments, strict=True)):
        own, frames, first = kept[first : first + len(segment.frames)], scored.frames, first + len(segment.frames)
        if (own | ~frames.speech).all():
            part = part.plus(segment, frames)
        elif np.count_nonzero(own & frames.speech) * take.world.front_end.frame_s >= _LEAST_SPEECH_S:
            rest = reanalysed(take.only([number]), own)
            part = part.plus(rest.audio[0], rest.segments[0].frames) if rest.levels.frames else part
    return part


def reanalysed(take: Take, kept: Flags) -> Take:
    """The kept frames, joined into one segment."""
    pieces, first = [], 0
    for segment in take.audio:
        ranges = runs(kept[first : first + len(segment.frames)])
        pieces += [(segment, start, end) for start, end in ranges]
        first += len(segment.frames)
    front_end = take.world.front_end
    joined = spliced(pieces, front_end.hop)
    return Take(take.world, loudest=take.loudest).plus(joined, front_end.frames(joined))


def runs(flags: Flags) -> list[tuple[int, int]]:
    """The start and end of each stretch that is flagged."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


@kernel
def _other_sound(energy: Floats, speech: Flags, first: int, end: int, beside: int) -> Flags:
    """The frames before and after the words that hold speech, a loud sound or padding."""
    near = energy[max(first - beside, 0) : end + beside]
    peak_db, live, count = near.max(), np.empty(len(near)), 0
    for level in near:
        live[count] = level
        count += level >= min(DEAD_DB, peak_db)
    noise_db = ranked(live[:count], count // 12)
    loud_db, other = max(noise_db + _ABOVE_NOISE_DB, peak_db - _BELOW_PEAK_DB), np.zeros(len(energy), np.bool_)
    for t in range(len(energy)):
        if not first - beside // 2 <= t < end + beside // 2:
            is_voice = speech[t] and energy[t] > noise_db + _STEADY_DB
            other[t] = is_voice or not noise_db - _PADDING_DB <= energy[t] <= loud_db
    return other


@kernel
def _with_margins(spoken: Ints, other: Flags, margin: int, guard: int, half_pause: int) -> Flags:
    kept = np.zeros(len(other), np.bool_)
    lead, tail = _room(other, spoken[0], -1, margin, guard), _room(other, spoken[-1], 1, margin, guard)
    kept[spoken[0] - lead : spoken[-1] + 1 + tail] = True
    for i in range(len(spoken) - 1):
        kept[spoken[i] + half_pause : max(spoken[i + 1] - half_pause, 0)] = False
    return kept


@kernel
def _room(other: Flags, edge: int, step: int, margin: int, guard: int) -> int:
    """How many frames beyond an edge of the words can be kept."""
    for room in range(margin):
        t = edge + step * (room + 1)
        if not 0 <= t < len(other):
            return room
        if other[t]:
            return max(room - guard, 0)
    return margin

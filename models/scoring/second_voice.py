"""Finding a second voice within one recording.

The speech is cut into pieces of a second, each of which gives a direction in the free-speech back end's space. Two
groups of pieces are two voices when pieces of different groups are much less alike than pieces of the same group.
That ratio needs no calibration, and no voiceprint.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import RATE, Flags, Floats
from sayso.models.frontend.take import Take, VoicePiece
from sayso.models.scoring.projection import Projection, unit
from sayso.models.world import FREE, World

PIECE_S = 1.0
SAME_VOICE = 0.55  # the least ratio that one voice shows, given plenty of speech
_FEW_PIECES, _ENOUGH = 0.35, 0.43  # the ratio's allowance for each unit of its relative error beyond the second
_LEAST_PIECES = 3  # of each voice
_NEIGHBOURS = 0.5  # their weight in grouping a piece, since people take turns of several seconds
_ROUNDS = 12


class SecondVoice(NamedTuple):
    pieces: Flags  # which are not in the voice that speaks first
    in_turns: bool  # as against one change of voice


def voice_backend(world: World) -> Projection | None:
    """The back end that places a voice whatever its words. The papers' back end cannot."""
    backend = world.scorers[FREE].comparison.backend if FREE in world.scorers else None
    return backend if isinstance(backend, Projection) else None


def pieces_of(take: Take) -> list[VoicePiece]:
    if (space := voice_backend(take.world)) is None or not take.segments:
        return []
    size, spoken = round(PIECE_S / take.world.front_end.frame_s), np.flatnonzero(take.speech)
    firsts = np.arange(0, len(spoken) - size // 2, size)
    if not len(firsts):
        return []
    seconds = take.frame_centres()[spoken] / RATE
    lasts = np.append(firsts[1:], len(spoken)) - 1
    directions = space.direction(take.departures(firsts))
    return list(map(VoicePiece, seconds[firsts].tolist(), seconds[lasts].tolist(), directions, strict=True))


def second_voice(pieces: Sequence[VoicePiece], same_voice: float = SAME_VOICE) -> SecondVoice | None:
    """The pieces that are in another voice than the first, if any are. A lower `same_voice` asks for more proof."""
    if len(pieces) < 2 * _LEAST_PIECES:
        return None
    directions = np.stack([piece.direction for piece in pieces])
    (change, after), (turns, others) = _one_change(directions, same_voice), _turns(directions, same_voice)
    if max(change, turns) <= 0:
        return None
    # Turns that differ from one change in a piece or two are that change, seen less clearly.
    if change > 0 and (turns <= change or np.count_nonzero(after != others) < _LEAST_PIECES):
        return SecondVoice(after, False)
    return SecondVoice(others, True)


def _one_change(directions: Floats, same_voice: float) -> tuple[float, Flags]:
    counts = np.arange(_LEAST_PIECES, len(directions) - _LEAST_PIECES + 1)
    before = directions.cumsum(axis=0)[counts - 1]
    apart = _apart(before, directions.sum(axis=0) - before, counts, len(directions) - counts, same_voice)
    return float(apart.max()), np.arange(len(directions)) >= counts[apart.argmax()]


def _turns(directions: Floats, same_voice: float) -> tuple[float, Flags]:
    """Any pieces can be sorted into two groups that differ, so half the dimensions sort them and the rest judge."""
    apart = []
    for half in (0, 1):
        group, judged = _grouped(directions[:, half::2]), unit(directions[:, 1 - half :: 2])
        counts = int(group.sum()), int((~group).sum())
        if min(counts) < _LEAST_PIECES:
            return 0.0, group
        apart.append(_apart(judged[group].sum(axis=0), judged[~group].sum(axis=0), *counts, same_voice))
    group = _grouped(directions)
    return float(np.mean(apart)), group != (2 * np.count_nonzero(group[:_LEAST_PIECES]) > _LEAST_PIECES)


def _grouped(directions: Floats) -> Flags:
    """By the side of their principal axis on which they lie, found by power iteration."""
    centred = directions - directions.mean(axis=0)
    smooth = centred.copy()
    smooth[1:] += _NEIGHBOURS * centred[:-1]
    smooth[:-1] += _NEIGHBOURS * centred[1:]
    axis = smooth[np.vecdot(smooth, smooth).argmax()]
    for _ in range(_ROUNDS):
        axis = unit(smooth @ axis @ smooth)
    group: Flags = smooth @ axis > 0
    return group


def _apart(these: Floats, those: Floats, count: int | np.ndarray, other: int | np.ndarray, same_voice: float) -> Floats:
    """Above 0 where two groups, given as the sums of so many unit vectors, are different voices."""
    across = np.vecdot(these, those) / (count * other)
    within = (np.vecdot(these, these) - count) / (count - 1) + (np.vecdot(those, those) - other) / (other - 1)
    error = np.sqrt(1 / count + 1 / other)
    apart: Floats = (same_voice - _FEW_PIECES * np.maximum(error - _ENOUGH, 0)) * within / (count + other) - across
    return apart

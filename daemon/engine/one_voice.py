"""That a take of free speech holds one person: not a tune, a crowd, or an announcer and a caller."""

from collections.abc import Sequence

import numpy as np

from sayso.dsp.arrays import RATE, Flags, joined
from sayso.dsp.music import NOT_KNOWN
from sayso.dsp.refusal import Refusal
from sayso.models.frontend.excerpt import restricted, runs
from sayso.models.frontend.take import Take, VoicePiece
from sayso.models.scoring.second_voice import pieces_of, second_voice

_ANNOUNCER_SHARE, _ANNOUNCER_PIECES = 0.3, 20  # a voice that only opens a recording, for no longer than this
_SURELY_ANOTHER = 0.15  # a call is short, and a false alarm turns its owner away
_LEAST_S = 3.0  # of speech, to tell a tune or a crowd by
_MOST_TONALITY = 0.02  # on average
# Many voices at once leave no gaps: the more of a take seems to be speech, the deeper one speaker's gaps must be.
_CROWD_SNR_DB, _CROWD_SHARE, _CROWD_DB_A_SHARE = 8.5, 0.65, 12.0
_TIMES_NAMED = 3

MUSIC = Refusal("not_speech", "The audio seems to be music, and not speech.")


def for_enrolment(take: Take) -> tuple[Take, Refusal | None]:
    """The part of the take that is one voice, and why it must not be enrolled all the same, if so."""
    if refusal := _not_a_voice(take):
        return take, refusal
    # What is enrolled is searched apart, since a short turn there is lost among the pieces of half an hour.
    pieces = pieces_of(take)
    everything, second = [*pieces, *take.later], second_voice(pieces)
    if second is None and take.later:
        pieces, second = everything, second_voice(everything)
    if second is None:
        return take, None
    opening = np.count_nonzero(~second.pieces)
    is_announced = not second.in_turns and opening <= min(_ANNOUNCER_SHARE * len(everything), _ANNOUNCER_PIECES)
    if is_announced and second_voice(everything[opening + 1 :]) is None:
        return _only(take, pieces, np.arange(len(pieces)) > opening), None  # the piece at the change may hold both
    lesser = second.pieces if 2 * np.count_nonzero(second.pieces) <= len(pieces) else ~second.pieces
    return _only(take, pieces, ~lesser), _several_voices(pieces, lesser, "Use a recording of the speaker alone.")


def in_call(take: Take) -> Refusal | None:
    """Why a call cannot be judged as one person's, if so."""
    pieces = pieces_of(take) if take.quality.speech_s > 2 * _LEAST_S - 1 else []
    second = second_voice(pieces, _SURELY_ANOTHER)
    return second and _several_voices(pieces, second.pieces, "Ask the caller to speak alone.")


def _not_a_voice(take: Take) -> Refusal | None:
    if take.quality.speech_s < _LEAST_S:
        return None
    tonality = joined([segment.tonality for segment in take.audio])
    known = tonality[tonality != NOT_KNOWN]
    if len(known) > len(tonality) / 2 and known.mean() > _MOST_TONALITY:
        return MUSIC
    if take.quality.snr_db < _CROWD_SNR_DB + _CROWD_DB_A_SHARE * max(take.speech.mean() - _CROWD_SHARE, 0):
        message = "No one voice stands out from the noise, or from other people talking. Record somewhere quieter."
        return Refusal("too_noisy", message)
    return None


def _only(take: Take, pieces: Sequence[VoicePiece], wanted: Flags) -> Take:
    """Each frame goes with the last piece that starts before it."""
    starts = [piece.start_s for piece in pieces[1:]]
    part = restricted(take, wanted[np.searchsorted(starts, take.frame_centres() / RATE, "right")])
    return part if part.segments else take


def _several_voices(pieces: Sequence[VoicePiece], other: Flags, advice: str) -> Refusal:
    longest = sorted(sorted(runs(other), key=lambda run: run[0] - run[1])[:_TIMES_NAMED])
    times = [f"from {_clock(pieces[first].start_s)} to {_clock(pieces[end - 1].end_s)}" for first, end in longest]
    return Refusal("several_voices", f"There seems to be another voice {' and '.join(times)}. {advice}")


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))

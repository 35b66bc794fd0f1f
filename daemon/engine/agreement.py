"""Which of an enrolment's takes agree with each other, in their words and in their voice."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from sayso.daemon.engine.screening import Candidate
from sayso.daemon.engine.spotting import aligner_for, holds_phrase, spot
from sayso.dsp.arrays import Flags, Floats
from sayso.dsp.refusal import Refusal
from sayso.models.alignment.aligner import Alignment, align
from sayso.models.alignment.statistics import Statistics
from sayso.models.alignment.topology import custom_states
from sayso.models.frontend.take import Take
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.replay import likeness
from sayso.models.scoring.voiceprint import NO_STATES, Voiceprint
from sayso.models.world import World

_SAME_TAKE = 3.5  # likeness; stricter than a replay's, since takes of one sitting are very alike
_OTHER_WORDS = -1.0  # nats below the worst genuine fit; lenient, because one take is a rough model of a phrase
_OTHER_VOICE = -2.0  # log-likelihood ratio
_ODD_VOICE_GAP, _SAME_VOICE = 5.0, 3.0  # a take is odd too if two others agree this much better, unless it scores this
_LEAST_LENGTH_RATIO, _SLACK_S = 0.65, 0.2  # a much shorter take has lost part of the phrase


def set_aside_copies(takes: Sequence[Candidate]) -> None:
    for earlier, later in combinations(takes, 2):
        if likeness(earlier.take.fingerprint, later.take.fingerprint) > _SAME_TAKE:
            later.set_aside("duplicate_take")


def states_of(world: World, takes: Sequence[Candidate]) -> Floats:
    segments = [each.take.segments for each in takes]
    return custom_states(segments, world.background, world.spacing)


def found_in(phrase: Phrase, take: Take) -> tuple[Take, Alignment] | None:
    """The part of a take that holds a known phrase, if one does."""
    aligner = aligner_for(phrase)
    if (found := spot(phrase, take, aligner)) is None:
        return None
    is_there = _fits(phrase, found.alignment.fit) if holds_phrase(aligner) else _is_only(phrase, take)
    return (found.take, found.alignment) if is_there else None


def check_words(world: World, text: str, takes: Sequence[Candidate]) -> Refusal | None:
    """Build an HMM from each take alone, and see which others fit it."""
    agree = np.zeros((len(takes), len(takes)), bool)
    for row, own in enumerate(takes):
        phrase = Phrase(world, [text], [states_of(world, [own])])
        agree[row] = [other is not own and _is_only(phrase, other.take) for other in takes]
    lengths = np.array([each.take.quality.speech_s for each in takes])
    belongs = _largest_group((agree | agree.T) & _alike(lengths[:, None], lengths))
    if belongs.any() and not belongs.all():
        _look_within(world, text, takes, belongs)
    doubt = single_out(takes, belongs.tolist(), _all_differ(takes, "different_phrase", "the same words"))
    if doubt:  # one HMM cannot model different words, so the fullest take alone is usable
        single_out(takes, (np.arange(len(takes)) == lengths.argmax()).tolist(), doubt)
    return doubt


def check_voices(world: World, phrase: Phrase, takes: Sequence[Candidate], reduced: list[Statistics]) -> Refusal | None:
    """Try each take against each other one."""
    if len(takes) < 2:
        return None
    alone = [[Voiceprint.of(world.id, "", [take], NO_STATES)] for take in reduced]
    noise = [each.take.quality.snr_db for each in takes]
    scores = np.array([phrase.score(alone, [own], snr_db).values for own, snr_db in zip(reduced, noise, strict=True)])
    scores = (scores + scores.T) / 2
    np.fill_diagonal(scores, -np.inf)
    belongs = _largest_group(scores >= np.clip(scores.max() - _ODD_VOICE_GAP, _OTHER_VOICE, _SAME_VOICE))
    return single_out(takes, belongs.tolist(), _all_differ(takes, "different_voice", "the same person"))


def single_out(takes: Sequence[Candidate], belongs: Sequence[bool], doubt: Refusal) -> Refusal | None:
    """Set aside the takes that do not belong. If none does, none can be blamed, and `doubt` is returned."""
    if not any(belongs):
        return doubt if len(takes) > 1 else None
    for take, kept in zip(takes, belongs, strict=True):
        if not kept:
            take.set_aside(doubt.reason)
    return None


def _largest_group(agree: Flags) -> Flags:
    """The takes that each agree with at least half of the others among them. None, if the rest are as strong."""
    group = _core(agree, np.ones(len(agree), bool))
    return group & (np.count_nonzero(_core(agree, ~group)) < np.count_nonzero(group))


def _core(agree: Flags, among: Flags) -> Flags:
    """What is left when the take with the fewest allies is dropped, until each has enough."""
    group = among.copy()
    while (size := np.count_nonzero(group)) > 1:
        allies = np.where(group, agree[:, group].sum(axis=1), size)
        if 2 * allies.min() >= size - 1:
            return group
        group[allies.argmin()] = False
    return np.zeros_like(group)


def _look_within(world: World, text: str, takes: Sequence[Candidate], belongs: Flags) -> None:
    """An odd take may hold the others' words after a false start or an echo. If so, that part of it belongs."""
    agreed = [each for each, kept in zip(takes, belongs, strict=True) if kept]
    phrase = Phrase(world, [text], [states_of(world, agreed)])
    for number in np.flatnonzero(~belongs).tolist():
        odd = takes[number]
        if found := found_in(phrase, odd.whole):
            part, _ = found
            is_another_part = abs(part.quality.speech_s - odd.take.quality.speech_s) > _SLACK_S
            if is_another_part and _alike(part.quality.speech_s, phrase.usual_s):
                odd.take, odd.report, belongs[number] = part, replace(odd.report, quality=part.quality), True


def _is_only(phrase: Phrase, take: Take) -> bool:
    """Whether the take holds the phrase and nothing else."""
    aligner = align([phrase.hmms[0].gaussians], take.segments)
    path = aligner.path()
    return path is not None and _fits(phrase, aligner.trellis.fit(path, take.world.front_end.frame_s))


def _fits(phrase: Phrase, fit: float) -> bool:
    return fit - phrase.scorer.least_fit >= _OTHER_WORDS


def _alike(these_s: Floats | float, those_s: Floats | float) -> Flags:
    alike: Flags = np.minimum(these_s, those_s) > _LEAST_LENGTH_RATIO * np.maximum(these_s, those_s) - _SLACK_S
    return alike


def _all_differ(takes: Sequence[Candidate], reason: str, what: str) -> Refusal:
    numbers = " and ".join(str(take.number) for take in takes)
    return Refusal(reason, f"Takes {numbers} do not seem to be of {what}. Record another.")

"""Whether every part of a phrase was said, from how each state compares with the rest of the same take.

A word that is left out leaves a run of states that resemble the voiceprint's no more than chance would, squeezed onto
frames that another state or a pause explains better. Noise, a cold or haste moves all the states together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import Floats, Ints, joined
from sayso.dsp.kernel import kernel
from sayso.dsp.rank import ranked
from sayso.models.alignment.gaussians import Gaussians
from sayso.models.alignment.statistics import Statistics
from sayso.models.scoring.projection import Projection
from sayso.models.scoring.projection_kernels import dot
from sayso.models.scoring.voiceprint import Voiceprint

_GOOD_STATES = 0.7  # the quantile of a take's states against which each one is measured
_LEAST_LEVEL = 0.35  # of that quantile's cosine; below it, the take has no good states to go by
_PRESENT = 0.25  # the likeness above which a state speaks for its word
_CLEARLY_PRESENT, _CLEAR_WEIGHT = 0.4, 1.5  # likeness above this counts extra, and soon ends a run of doubtful states
_WORST_MISFIT, _MISFIT_WEIGHT = 25.0, 0.02  # for each nat
_NEAR_STATES, _HASTE_WEIGHT = 9, 0.9  # for the log of how much faster they went by than the take's good states
_LONGEST = 5.0  # times a state's usual length; the rest is a drawl or a hesitation
_MOST_ABSENT, _MOST_ABSENT_A_STATE = 3.6, 0.067  # summed over the worst run, of which a long phrase has more
_LEAST_TRUST = 0.1
_LONE_WORD, _A_NAT = 0.15, 0.05  # cosines: that of a word which fits as well as any speech, and what a nat is worth


class States(NamedTuple):
    """One value for each state of a claim."""

    likeness: Floats  # the cosine of its offsets in the take and in the voiceprint, over that of the good states
    trust: Floats  # how loud and repeatable it was in the voiceprint's takes; the mean is 1
    frames: Floats
    usual_frames: Floats
    level: float  # the cosine of the good states

    @property
    def has_good_part(self) -> bool:
        """Whether some of the take is clearly like the voiceprint."""
        return self.level > _LEAST_LEVEL


def compare_states(
    backend: Projection,
    claim: Sequence[Voiceprint],
    spoken: Sequence[Statistics],
    hmms: Sequence[Gaussians],
    path: Ints,
) -> States:
    width = backend.offset_axes.shape[1]
    each = [_compared(word, said, hmm.states, width) for word, said, hmm in zip(claim, spoken, hmms, strict=True)]
    return States(*_relative(joined(each, axis=1), path))


def presence(states: States, misfits: Floats) -> float:
    """Above 0 where no run of states is missing."""
    return _worst_run(*states[:4], misfits) + _MOST_ABSENT + _MOST_ABSENT_A_STATE * len(misfits)


def lone_word(states: States, fit: float) -> float:
    """Above 0 where a one-word phrase is that word. It has no other states to be measured against."""
    return (states.level - _LONE_WORD) / _A_NAT + fit


@kernel
def misfits(path: Ints, likelihoods: Floats, pause: Floats) -> Floats:
    """For each state, the mean nats by which the best state or a pause beats it on its own frames."""
    means, frames = np.zeros(likelihoods.shape[1]), _frames(path, likelihoods.shape[1])
    for t in range(len(path)):
        if path[t] >= 0:
            best = pause[t]
            for likelihood in likelihoods[t]:
                best = max(best, likelihood)
            means[path[t]] += min(best - likelihoods[t, path[t]], _WORST_MISFIT) / frames[path[t]]
    return means


def _compared(word: Voiceprint, spoken: Statistics, states: int, width: int) -> Floats:
    """(3, states): cosines, trust and usual frames."""
    own, takes = word.part.statistics(), max(word.part.takes + word.updates, 1)
    each: tuple[Floats, ...] = own.counts[:, None], own.sums, spoken.sums
    if own.gaussians > states:
        each = tuple(rows.reshape(states, -1, rows.shape[1]).sum(axis=1) for rows in each)
    return _compared_sums(each[0].ravel(), each[1], each[2], width, takes)


@kernel
def _compared_sums(counts: Floats, own: Floats, said: Floats, width: int, takes: int) -> Floats:
    found = np.empty((3, len(counts)))
    for state in range(len(counts)):
        these, those, count = own[state, :width], said[state, :width], counts[state] + 1e-3
        square = dot(these, these)
        # Offsets are unit vectors, so the length of their sum shows how far the takes agreed.
        agreement = (takes * square / count**2 - 1) / max(takes - 1, 1)
        found[0, state] = dot(these, those) / np.sqrt(square * dot(those, those) + 1e-9)
        found[1, state] = (min(max(agreement, 0), 1) + _LEAST_TRUST) * count / takes
        found[2, state] = max(np.expm1(own[state, -1] / count), 1)
    return found


@kernel
def _relative(compared: Floats, path: Ints) -> tuple[Floats, Floats, Floats, Floats, float]:
    """The fields of `States`."""
    cosines, trust = compared[0], compared[1]
    level, mean_trust = _of_good_states(cosines), trust.sum() / len(trust) + 1e-9
    for state in range(len(trust)):
        cosines[state] /= max(level, _LEAST_LEVEL)
        trust[state] /= mean_trust
    return cosines, trust, _frames(path, len(trust)), compared[2], level


@kernel
def _worst_run(likeness: Floats, trust: Floats, frames: Floats, usual_frames: Floats, misfits: Floats) -> float:
    """The least support that any run of states adds up to."""
    pace = np.empty(len(frames))
    for state in range(len(pace)):
        said = usual = 0.0
        for near in range(max(state - _NEAR_STATES // 2, 0), min(state + _NEAR_STATES // 2 + 1, len(pace))):
            said, usual = said + min(frames[near], _LONGEST * usual_frames[near]), usual + usual_frames[near]
        pace[state] = np.log(said / usual)
    good_pace, run, worst = min(_of_good_states(pace), 0), 0.0, 0.0
    for state in range(len(pace)):
        support = likeness[state] - _PRESENT + _CLEAR_WEIGHT * max(likeness[state] - _CLEARLY_PRESENT, 0)
        doubt = _MISFIT_WEIGHT * misfits[state] + _HASTE_WEIGHT * max(good_pace - pace[state], 0)
        run = np.minimum(run + trust[state] * (support - doubt), 0.0)
        worst = np.minimum(worst, run)
    return worst


@kernel
def _frames(path: Ints, states: int) -> Floats:
    frames = np.zeros(states)
    for state in path:
        if state >= 0:
            frames[state] += 1
    return frames


@kernel
def _of_good_states(values: Floats) -> float:
    return ranked(values.copy(), int(_GOOD_STATES * len(values)))

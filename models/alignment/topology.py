"""Segmental k-means: a phrase's states, found from takes of it with no transcription."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.models.alignment.aligner import align
from sayso.models.alignment.background import Background, ScoredSegment
from sayso.models.alignment.gaussians import Gaussians
from sayso.models.alignment.viterbi import PAUSE

_TRAINING_ROUNDS = 6
_CUSTOM_ROUNDS = 3
_EDGE_FRAMES = 3

Segments = Sequence[ScoredSegment]  # of one take


class Spacing(NamedTuple):
    """How many states a phrase gets.

    Speech is found by its loudness, which misses weak consonants. With `edge_states`, there are states to spare for
    them, and the frames beside speech start out in the phrase: states never take in frames that begin as a pause.
    """

    frames_per_state: float
    edge_states: int


def train_states(takes: Sequence[Segments], spacing: Spacing, mixtures: int, floor: float) -> Gaussians:
    """A world HMM, from many speakers' takes."""
    sound = _sound(takes)
    states = _state_count(takes, spacing)

    def single(assigned: Ints) -> Gaussians:
        return Gaussians.estimate(sound, assigned, states, 1, floor)

    def mixed(assigned: Ints) -> Gaussians:
        return Gaussians.estimate(sound, assigned, states, mixtures, floor)

    assigned = _refine(single, _even_start(takes, states, spacing), takes, _TRAINING_ROUNDS)
    if mixtures == 1:
        return single(assigned)
    # Takes come speaker by speaker, so equal runs of them seed each state's Gaussians with different voices.
    split = np.where(assigned == PAUSE, PAUSE, assigned * mixtures + np.arange(len(sound)) * mixtures // len(sound))
    return mixed(_refine(mixed, split, takes, _TRAINING_ROUNDS))


def custom_states(takes: Sequence[Segments], background: Background, spacing: Spacing) -> Floats:
    """State means for `Background.custom_hmm`, from one speaker's few takes."""
    sound = _sound(takes)
    states = _state_count(takes, spacing)

    def custom(assigned: Ints) -> Gaussians:
        return background.custom_hmm(Gaussians.estimate(sound, assigned, states, 1, 1.0).means).gaussians

    return custom(_refine(custom, _even_start(takes, states, spacing), takes, _CUSTOM_ROUNDS)).means


def _refine(estimate: Callable[[Ints], Gaussians], assigned: Ints, takes: Sequence[Segments], rounds: int) -> Ints:
    for _ in range(rounds):
        model = estimate(assigned)
        paths = []
        for take in takes:
            path = align([model], take).assignments()
            paths.append(np.full(len(_speech(take)), PAUSE) if path is None else path)
        assigned = np.concatenate(paths)
    return assigned


def _sound(takes: Sequence[Segments]) -> Floats:
    return np.concatenate([segment.frames.sound for take in takes for segment in take])


def _speech(take: Segments) -> np.ndarray:
    return np.concatenate([segment.frames.speech for segment in take])


def _state_count(takes: Sequence[Segments], spacing: Spacing) -> int:
    frames = float(np.median([_speech(take).sum() for take in takes]))
    return max(2, round(frames / spacing.frames_per_state)) + spacing.edge_states


def _even_start(takes: Sequence[Segments], states: int, spacing: Spacing) -> Ints:
    reach = _EDGE_FRAMES if spacing.edge_states else 0
    speech = [np.convolve(flags, np.ones(2 * reach + 1))[reach:][: len(flags)] > 0 for flags in map(_speech, takes)]
    return np.concatenate([np.where(s, (s.cumsum() - 1) * states // max(int(s.sum()), 1), PAUSE) for s in speech])

"""Everything behind the network: the background model, the back ends, and their calibration and thresholds.

Each source of speakers is tried on a back end that was fitted without it, as a new deployment's callers will be.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.fitting import held_out, training
from sayso.models.fitting.discriminants import Scatter, Shape
from sayso.models.fitting.held_out import Block
from sayso.models.fitting.labelled import LabelledTake, hear
from sayso.models.frontend.features import FrontEnd
from sayso.models.frontend.network import Network
from sayso.models.scoring.projection import Projection
from sayso.models.scoring.scorer import Comparison, Scorer
from sayso.models.world import CUSTOM, FREE, World
from sayso.tools.recipes.model.corpus import Corpus
from sayso.tools.recipes.model.populations import Population, populations

STATE_S, EDGE_STATES = 0.06, 2
GAUSSIANS = 128
FALSE_ACCEPT_RATE, WORST_RATE = 0.01, 0.015
SHAPES = {
    CUSTOM: Shape(mean_ridge=0.01, personal_cap=0.3, embedding_share=0.6),
    FREE: Shape(64, 192, whitened_dimensions=192, mean_ridge=0.2, common_cap=0.5, embedding_share=0.6),
}
_SHARED = "shared"
# For each back end, the weight of a source's repeated phrases, of its free speech, and of what all its voices share.
_KIND_WEIGHTS = {CUSTOM: {CUSTOM: 1.0, FREE: 0.4, _SHARED: 0.5}, FREE: {CUSTOM: 0.1, FREE: 1.0, _SHARED: 2.0}}
_SOURCE_WEIGHTS = {"an": 0.3, "cd": 0.5, "moods": 0.5}
# Only world.tsv repeats phrases plainly. Acted moods, or copies of a recording, would mislead the word checks.
_PLAIN_REPETITIONS = {"cn", "ar"}
_BACKGROUND_ONE_IN = 3


class Trials(NamedTuple):
    source: str
    clean: bool  # heard with no line
    blocks: list[Block]


class Part(NamedTuple):
    kind: str  # of trial, or _SHARED
    source: str
    scatter: Scatter


@dataclass(frozen=True)
class Fitter:
    world: World  # with no scorers yet
    parts: Sequence[Part]

    def back_end(self, kind: str, without: str = "") -> Projection:
        weighted = [
            part.scatter.weighted(_KIND_WEIGHTS[kind][part.kind] * _SOURCE_WEIGHTS.get(part.source, 1))
            for part in self.parts
            if part.source != without
        ]
        hmm = self.world.background.speech
        fitted = SHAPES[kind].fit(reduce(add, weighted), self.world.front_end, hmm)
        plain = [part.scatter for part in self.parts if part.kind == kind and part.source in _PLAIN_REPETITIONS]
        return replace(fitted, sound_scales=reduce(add, plain).sound_scales(hmm))


def fit_world(network: Network, corpus: Corpus) -> tuple[World, dict[str, list[Trials]]]:
    """The world, and the held-out trials of each kind that it was calibrated on."""
    calls, front_end = corpus.held_out_calls(), FrontEnd(network=network)
    speech = (call.samples for call in calls[::_BACKGROUND_ONE_IN])
    background = training.train_background(front_end, speech, GAUSSIANS)
    world = World("default", front_end, STATE_S, background, {}, {}, EDGE_STATES).saved()

    def heard(takes: Sequence[LabelledTake]) -> dict[str, list[Population]]:
        return populations(world, hear(world, takes, corpus.progress), corpus.languages())

    noisy, clean = heard(calls), heard(corpus.clean_calls())
    fitter = Fitter(world, list(_scatters(noisy, clean, heard(corpus.mood_calls()))))
    scorers, trials = {}, {}
    for kind in (CUSTOM, FREE):
        scorers[kind], trials[kind] = _scorer(fitter, kind, noisy[kind], clean[kind])
    return replace(world, scorers=scorers).saved(), trials


def calibrated_scores(scorer: Scorer, blocks: Sequence[Block]) -> tuple[Floats, Floats]:
    """Each trial's score, and its threshold for FALSE_ACCEPT_RATE."""
    conditions = np.concatenate([block.conditions for block in blocks])
    scores = scorer.calibration.score(held_out.raw_scores(blocks, scorer.comparison), conditions)
    return scores, scorer.calibration.thresholds_at(conditions, FALSE_ACCEPT_RATE)[0]


def _scatters(
    noisy: Mapping[str, Sequence[Population]],
    clean: Mapping[str, Sequence[Population]],
    moods: Mapping[str, Sequence[Population]],
) -> Iterator[Part]:
    for kind in (CUSTOM, FREE):
        for population in noisy[kind]:
            if (kind, population.source) != (CUSTOM, "sc"):  # whose takes are copies of one recording
                yield Part(kind, population.source, Scatter.of(population.repetitions()))
        yield Part(kind, "moods", Scatter.of(moods[kind][0].repetitions()))
    for population in (*noisy[FREE], *clean[FREE]):
        yield Part(_SHARED, population.source, Scatter.shared_by(population.repetitions()))


def _scorer(
    fitter: Fitter, kind: str, noisy: Sequence[Population], clean: Sequence[Population]
) -> tuple[Scorer, list[Trials]]:
    without = {population.source: fitter.back_end(kind, population.source) for population in noisy}
    trials = [
        Trials(population.source, is_clean, population.trials(without[population.source]))
        for is_clean, each in ((False, noisy), (True, clean))
        for population in each
    ]
    repeated = _PLAIN_REPETITIONS if kind == CUSTOM else set(without)
    blocks = [block for each in trials if each.source in repeated for block in each.blocks]
    blocks, backend = held_out.fused(blocks, fitter.back_end(kind), centred=True)
    groups = [group for population in noisy if population.source in repeated for group in population.groups]
    scorer = held_out.calibrated(blocks, groups, Comparison(backend), rescale=True)
    assert isinstance(backend, Projection)
    trials = [each._replace(blocks=held_out.with_fusion(each.blocks, backend.fusion)) for each in trials]
    return _with_thresholds(scorer, trials), trials


def _with_thresholds(scorer: Scorer, trials: Sequence[Trials]) -> Scorer:
    """Fitted to every population's impostors, then moved until the worst population over lines has WORST_RATE."""
    blocks = [block for each in trials for block in each.blocks]
    impostor, conditions = ~held_out.targets(blocks), np.concatenate([block.conditions for block in blocks])
    raw = held_out.raw_scores(blocks, scorer.comparison)
    scorer = replace(scorer, calibration=scorer.calibration.with_thresholds_from(raw[impostor], conditions[impostor]))
    over_lines = [each.blocks for each in trials if not each.clean]
    excess = [np.subtract(*calibrated_scores(scorer, own))[~held_out.targets(own)] for own in over_lines]
    shift = max(np.quantile(each, 1 - WORST_RATE) for each in excess)
    return replace(scorer, calibration=scorer.calibration.raised(float(shift)))

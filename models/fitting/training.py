"""Training a world from labelled takes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.dsp.kernel import single_threaded
from sayso.dsp.refusal import Refusal
from sayso.dsp.samples import to_16_bit
from sayso.models.alignment.background import Background
from sayso.models.alignment.gaussians import Gaussians
from sayso.models.alignment.hmm import Hmm
from sayso.models.alignment.statistics import Statistics
from sayso.models.alignment.topology import train_states
from sayso.models.fitting import held_out
from sayso.models.fitting.discriminants import Scatter, Shape
from sayso.models.fitting.groups import (
    AnalysedTake,
    Group,
    by_phrase,
    by_speaker,
    communities,
    free_group,
    trained_group,
)
from sayso.models.fitting.held_out import Block
from sayso.models.fitting.labelled import Labelled, Reporter, hear
from sayso.models.frontend.features import FrontEnd
from sayso.models.scoring.backend import Backend
from sayso.models.scoring.likelihood import LikelihoodRatio
from sayso.models.scoring.projection import Projection
from sayso.models.scoring.scorer import Comparison, Scorer
from sayso.models.scoring.sessions import SessionSubspace
from sayso.models.world import FREE, TRAINED, World

GAMMA = 2 / 3
RELEVANCE = 14.0
SESSION_RANK = 20
PAPER_FRONT_END = FrontEnd(hop=80, window=200)
PAPER_STATE_S = 0.045  # two states a phoneme
PAPER_FREE_SCORING = ("normal", "zt")
_PAPER_GAUSSIANS = 256
_PAUSE_GAUSSIANS = 4
_BACKGROUND_FLOOR = 0.5
_BACKGROUND_TAKES, _HMM_TAKES = 3000, 500  # more add time and memory, and no accuracy
_TRIED_IN_A_FOLD = 7  # speakers of each phrase, likewise
_OWN_FIT_NATS = 18.0  # an HMM trained on n speakers fits them better than others by about this, over n
_FOLDS, _SHUFFLES = 3, 3

Fit = Callable[[Sequence[Group], Collection[str]], Backend]


@dataclass(frozen=True)
class Preset:
    variance_floor: float  # as a share of the variance pooled over states
    least_speakers: int  # of a phrase, each with two takes or more


PRESETS = {"default": Preset(0.8, 8), "paper": Preset(0.5, 4)}


@single_threaded
def train_world(
    takes: Sequence[Labelled],
    preset: str = "default",
    mixtures: int = 1,
    progress: Reporter | None = None,
    method: str = "normal",
    norm: str = "none",
) -> World:
    """A world with an HMM for each phrase that enough speakers said. `method` and `norm` apply to those phrases."""
    progress = progress or (lambda *_: None)
    base = World.builtin() if preset == "default" else paper_base(takes)
    heard = hear(base, takes, progress)
    groups = phrase_groups(base, heard, PRESETS[preset], mixtures, progress)
    if not groups and preset == "default":
        return base
    if not groups:
        least = PRESETS[preset].least_speakers
        raise Refusal("too_few_speakers", f"Training needs a phrase that {least} speakers or more each say twice.")
    free = free_groups(base, heard) if preset == "paper" else []
    del heard  # the takes' memory is needed for the trials
    fit = partial(fit_projection, base.front_end) if preset == "default" else fit_gamma
    blocks, backend = cross_validate(groups, fit, speaker_folds(groups), norm != "none", progress, centre=True)
    optimism = _OWN_FIT_NATS / min(len(group.speakers) for group in groups)
    scorer = held_out.calibrated(blocks, groups, Comparison(backend, method, norm), preset == "default", optimism)
    phrases = {group.phrase: _with_cohort(group, scorer) for group in groups}
    world = replace(base, phrases=phrases, scorers=base.scorers | {TRAINED: scorer})
    return (_with_gmm_ubm(world, free, progress) if free else world).saved()


def paper_base(takes: Sequence[Labelled]) -> World:
    """The paper's front end and a background model, with nothing yet to score by."""
    sample = (take.samples for take in takes[:: len(takes) // _BACKGROUND_TAKES + 1])
    return World(
        "paper", PAPER_FRONT_END, PAPER_STATE_S, train_background(PAPER_FRONT_END, sample, _PAPER_GAUSSIANS), {}, {}
    )


def train_background(front_end: FrontEnd, takes: Iterable[Floats], most_gaussians: int) -> Background:
    frames = [front_end.frames(segment) for samples in takes for segment in front_end.segments(to_16_bit(samples))]
    speech = [each.sound[each.speech] for each in frames]
    pauses = [each.sound[~each.speech] for each in frames]
    if min(sum(map(len, speech)), sum(map(len, pauses))) < 100:
        raise Refusal("no_speech", "The takes hold too little speech, or no pauses around it, to train on.")
    count = min(most_gaussians, max(2, sum(map(len, speech)) // 200))
    mixture = Gaussians.cluster(np.concatenate(speech), count, _BACKGROUND_FLOOR)
    pause = Gaussians.cluster(np.concatenate(pauses), _PAUSE_GAUSSIANS, _BACKGROUND_FLOOR)
    unplaced = Background(Hmm(mixture, mixture.means), pause)
    raw = (Statistics.collect(unplaced.explain(f).assigned, front_end.voice([f]), count) for f in frames)
    total = sum(raw, start=next(raw))
    return Background(Hmm(mixture, total.sums / (total.counts[:, None] + 1e-3)), pause)


def phrase_groups(
    world: World, heard: Sequence[AnalysedTake], preset: Preset, mixtures: int, progress: Reporter
) -> list[Group]:
    phrases = {phrase: takes for phrase, takes in by_phrase(heard).items() if phrase}
    groups = []
    for done, takes in enumerate(phrases.values(), 1):
        speakers = by_speaker(takes)
        if sum(len(own) > 1 for own in speakers.values()) >= preset.least_speakers:
            ordered = [take for own in speakers.values() for take in own]
            segments = [take.whole().segments for take in ordered[:: -(-len(takes) // _HMM_TAKES)]]
            states = train_states(segments, world.spacing, mixtures, preset.variance_floor)
            mean_voice = world.background.speech.origins.mean(axis=0)
            group = trained_group(Hmm(states, np.tile(mean_voice, (len(states.means), 1))), takes)
            groups.append(group.centred(speakers))
        progress("Training phrases", done, len(phrases))
    return groups


def speaker_folds(groups: Sequence[Group]) -> list[set[str]]:
    """Sets of speakers to hold out, each with its share of every group's."""
    rng = np.random.default_rng(0)
    folds: list[set[str]] = []
    for _ in range(_SHUFFLES):
        order = list(dict.fromkeys(str(name) for group in groups for name in rng.permutation(sorted(group.speakers))))
        count = _FOLDS if min(len(group.speakers) for group in groups) >= 2 * _FOLDS else 2
        folds += [set(order[fold::count]) for fold in range(count)]
    return folds


def cross_validate(
    groups: Sequence[Group],
    fit: Fit,
    folds: Sequence[set[str]],
    cohorts: bool,
    progress: Reporter,
    centre: bool = False,
) -> tuple[list[Block], Backend]:
    """Held-out trials, and the back end fitted to everyone. With `centre`, world voices are held out as well."""
    rng = np.random.default_rng(0)
    everyone = {name for group in groups for name in group.speakers}
    blocks: list[Block] = []
    for done, fold in enumerate(folds, 1):
        known = everyone - fold
        own = [group.centred(known) for group in groups if group.claimants(known)] if centre else groups
        blocks += held_out.held_out_blocks(own, fit(own, known), fold, rng, cohorts, _TRIED_IN_A_FOLD)
        progress("Calibrating", done, len(folds))
    if len({bool(flag) for block in blocks for flag in np.unique(block.is_target)}) < 2:
        raise Refusal("too_few_speakers", "Too few speakers repeat the same phrase to tell them apart.")
    return held_out.fused(blocks, fit(groups, everyone))


def fit_projection(front_end: FrontEnd, groups: Sequence[Group], speakers: Collection[str]) -> Projection:
    repetitions = ((group.speakers[name].raw, group.hmm) for group in groups for name in group.claimants(speakers))
    return Shape().fit(Scatter.of(repetitions), front_end, groups[0].hmm)


def fit_gamma(_groups: Sequence[Group], _speakers: Collection[str]) -> LikelihoodRatio:
    return LikelihoodRatio(gamma=GAMMA)


def fit_gmm_ubm(groups: Sequence[Group], speakers: Collection[str], rank: int = SESSION_RANK) -> LikelihoodRatio:
    plain = LikelihoodRatio(relevance=RELEVANCE)
    if not rank:
        return plain
    reduced = [plain.reduce(g.speakers[name].raw, g.hmm) for g in groups for name in g.claimants(speakers)]
    takes = reduced[0].like(np.concatenate([own.values for own in reduced]))
    labels = np.repeat(np.arange(len(reduced)), [len(own.values) for own in reduced])
    return replace(plain, sessions=SessionSubspace.fit(takes.counts, takes.sums, labels, rank, RELEVANCE))


def free_groups(world: World, heard: Sequence[AnalysedTake]) -> list[Group]:
    """Impostors come from a speaker's own community, since another language or studio is too easy to tell."""
    return [free_group(world, [take for take in heard if take.speaker in own]) for own in communities(heard)]


def pooled(free: Sequence[Group]) -> Group:
    return replace(free[0], speakers={name: own for group in free for name, own in group.speakers.items()})


def _with_gmm_ubm(world: World, groups: Sequence[Group], progress: Reporter) -> World:
    try:
        folds = speaker_folds(groups)[:_FOLDS]
        blocks, backend = cross_validate(groups, fit_gmm_ubm, folds, True, progress)
    except Refusal:  # enough speech for phrases can still be too little for free speech
        return world
    scorer = held_out.calibrated(blocks, groups, Comparison(backend, *PAPER_FREE_SCORING), rescale=True)
    background = replace(world.background, speech=_with_cohort(pooled(groups), scorer))
    return replace(world, background=background, scorers=world.scorers | {FREE: scorer})


def _with_cohort(group: Group, scorer: Scorer) -> Hmm:
    if scorer.comparison.norm == "none":
        return group.hmm
    return replace(group.hmm, cohort=held_out.cohort_of(group, scorer.comparison.backend, group.speakers))

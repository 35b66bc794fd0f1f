"""Trials between speakers whom the back end has not met, from which fusion, calibration and thresholds are fitted."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sayso.dsp.arrays import Flags, Floats
from sayso.models.alignment.hmm import Cohort
from sayso.models.alignment.statistics import Statistics
from sayso.models.fitting.groups import CUSTOM_HMM_TAKES, Group
from sayso.models.scoring import word_check
from sayso.models.scoring.backend import Backend
from sayso.models.scoring.calibration import Calibration, logistic_weights, trial_conditions
from sayso.models.scoring.centring import Centre, share_of_each
from sayso.models.scoring.projection import CUES, Projection
from sayso.models.scoring.scorer import Comparison, Scorer

_TAKES_PER_MODEL = (2, 2, 3, 5, 8)
_BLOCK_SPEAKERS = 16  # trials stay within blocks of this size, so that their number grows no faster than the takes
_PROMPT_WORDS = (3, 5)
_LONGEST_WORD_S = 1.0
_COHORT_SIZE = 100
_FIT_QUANTILE = 0.01  # of genuine takes


@dataclass(frozen=True)
class Block:
    """Every model against every test."""

    label: str
    backend: Backend
    models: Statistics
    tests: Statistics
    enrolled: Floats
    cohort: Cohort | None
    usable: Flags  # (models, tests): the test is not in the model
    is_target: Flags  # this and what follows hold the usable trials alone
    conditions: Floats
    words: Floats  # the evidence that the words are right
    speakers: int


def held_out_blocks(
    groups: Sequence[Group],
    backend: Backend,
    held_out: Collection[str],
    rng: np.random.Generator,
    cohorts: bool = False,
    most: int | None = None,
) -> Iterator[Block]:
    """Trials of each group, and of prompts made up from the groups that are single words.

    With `cohorts`, each block's cohort is drawn from the speakers not held out; otherwise it is the HMMs' own. Of
    each group, `most` speakers are tried at most.
    """
    words = [group for group in groups if group.phrase and _typical_s(group) < _LONGEST_WORD_S]
    prompts = []
    for word in words[::3]:
        like = [other for other in words if other.owner == word.owner and other.speakers.keys() == word.speakers.keys()]
        if len(like) >= _PROMPT_WORDS[0]:
            prompts.append([like[index] for index in rng.permutation(len(like))[: rng.choice(_PROMPT_WORDS)]])
    for chain in [[group] for group in groups] + prompts:
        present = [name for name in chain[0].speakers if name in held_out]
        if most and len(present) > most:
            present = [present[index] for index in rng.permutation(len(present))[:most]]
        for start in range(0, len(present), _BLOCK_SPEAKERS):
            if block := _block(chain, backend, present[start : start + _BLOCK_SPEAKERS], rng):
                others = chain[0].speakers.keys() - held_out
                each = [cohort_of(g, backend, others) if cohorts and others else g.hmm.cohort for g in chain]
                yield replace(block, cohort=Cohort.chain(each))


def cohort_of(group: Group, backend: Backend, speakers: Collection[str]) -> Cohort:
    """Voiceprints of two takes, and single takes, drawn from each speaker in turn."""
    reduced = [backend.reduce(group.speakers[name].raw, group.hmm) for name in group.claimants(speakers)]
    turns = range(-(-_COHORT_SIZE // len(reduced)))
    draws = [(takes, 3 * turn) for turn in turns for takes in reduced if 3 * turn < len(takes.values)][:_COHORT_SIZE]
    models = [takes[first : first + 2].total() for takes, first in draws]
    return Cohort(Statistics.stack(models), Statistics.stack([takes[first : first + 3][-1] for takes, first in draws]))


def fused(blocks: Sequence[Block], backend: Backend, centred: bool = False) -> tuple[list[Block], Backend]:
    """The blocks and the final back end, with one set of fusion weights fitted to all the blocks' trials.

    If `centred`, the weights suit a deployment that has found its own centre, as all but the smallest have.
    """
    if not isinstance(backend, Projection):
        return list(blocks), backend
    backends = [block.backend for block in blocks if isinstance(block.backend, Projection)]
    cues = np.concatenate([_cues(own, b, centred)[b.usable] for own, b in zip(backends, blocks, strict=True)])
    conditions = np.concatenate([block.conditions for block in blocks])
    fusion = logistic_weights(np.hstack([cues, conditions]), targets(blocks))[: cues.shape[1]].astype(np.float32)
    return with_fusion(blocks, fusion), replace(backend, fusion=fusion)


def _cues(backend: Projection, block: Block, centred: bool) -> Floats:
    cues, tests = backend.cues(block.models, block.tests), backend.mean_voices(block.tests)
    if centred:
        centre = Centre(share_of_each(block.speakers) * block.speakers * tests.mean(axis=0), 0.0)
        change = centre.change(backend.mean_voices(block.models)[:, None], tests)
        cues[..., CUES.index("mean")] += change - change.mean()
    return cues


def with_fusion(blocks: Sequence[Block], fusion: Floats) -> list[Block]:
    return [replace(b, backend=replace(b.backend, fusion=fusion)) for b in blocks if isinstance(b.backend, Projection)]


def raw_scores(blocks: Sequence[Block], comparison: Comparison) -> Floats:
    """Each block is scored by the back end that was fitted without its speakers."""
    each = (replace(comparison, backend=b.backend).scores(b.models, b.tests, b.enrolled, b.cohort) for b in blocks)
    return np.concatenate([scores[block.usable] for scores, block in zip(each, blocks, strict=True)])


def targets(blocks: Sequence[Block]) -> Flags:
    return np.concatenate([block.is_target for block in blocks])


def pivoted(blocks: Sequence[Block], comparison: Comparison) -> Comparison:
    """With the pivot of fuse-threshold at the score that one impostor in a hundred reaches."""
    if comparison.method != "fuse-threshold":
        return comparison
    normal = raw_scores(blocks, replace(comparison, method="normal"))
    return replace(comparison, pivot=float(np.quantile(normal[~targets(blocks)], 0.99)))


def calibrated(
    blocks: Sequence[Block], groups: Sequence[Group], comparison: Comparison, rescale: bool, optimism: float = 0.0
) -> Scorer:
    """`optimism` is how much better these takes fit their HMMs than a new speaker's will."""
    comparison = pivoted(blocks, comparison)
    conditions = np.concatenate([block.conditions for block in blocks])
    words = np.concatenate([block.words for block in blocks]) - (optimism, 0)
    calibration = Calibration.fit(raw_scores(blocks, comparison), words, conditions, targets(blocks), rescale)
    own = [
        g.speakers[name].fits[CUSTOM_HMM_TAKES if g.owner else 0 :] for g in groups for name in g.claimants(g.speakers)
    ]
    return Scorer(comparison, calibration, float(np.quantile(np.concatenate(own), _FIT_QUANTILE)) - optimism)


def _typical_s(group: Group) -> float:
    return float(np.median(next(iter(group.speakers.values())).raw.seconds))


def _block(chain: Sequence[Group], backend: Backend, speakers: Sequence[str], rng: np.random.Generator) -> Block | None:
    models, enrolled, tests, snr_db, fits, owners, members = [], [], [], [], [], [], []
    claimants, first_test = chain[0].claimants(speakers), 0
    for name in speakers if claimants else ():
        count = min(len(group.speakers[name].snr_db) for group in chain)
        takes = Statistics.chain([backend.reduce(group.speakers[name].raw[:count], group.hmm) for group in chain])
        for size in _TAKES_PER_MODEL[bool(chain[0].owner) :] if name in claimants else ():
            size = min(size, count - 1) if size == _TAKES_PER_MODEL[0] else size
            if 0 < size < count:
                start = 0 if chain[0].owner else int(rng.integers(count - size + 1))
                models.append(takes[start : start + size].total())
                enrolled.append(takes.counts[start : start + min(size, CUSTOM_HMM_TAKES)].sum(axis=0))
                members.append((first_test + start, first_test + start + size))
                owners.append((first_test, first_test + count))
        tests.append(takes.values)
        snr_db.append(chain[0].speakers[name].snr_db[:count])
        fits.append(np.mean([group.speakers[name].fits[:count] for group in chain], axis=0))
        first_test += count
    if not models:
        return None
    stacked, tried = Statistics.stack(models), models[0].like(np.concatenate(tests))
    usable, is_target = ~_within(members, first_test), _within(owners, first_test)
    conditions = trial_conditions(tried.seconds, stacked.seconds[:, None], np.concatenate(snr_db), len(chain))
    words = word_check.evidence(np.concatenate(fits), *backend.differences(stacked, tried))[usable]
    label = "prompt" if len(chain) > 1 else chain[0].phrase
    return Block(
        label,
        backend,
        stacked,
        tried,
        np.stack(enrolled),
        None,
        usable,
        is_target[usable],
        conditions[usable],
        words,
        len(speakers),
    )


def _within(ranges: Sequence[tuple[int, int]], count: int) -> Flags:
    starts, ends = np.array(ranges).T[:, :, None]
    inside: Flags = (starts <= np.arange(count)) & (np.arange(count) < ends)
    return inside

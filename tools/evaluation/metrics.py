"""Error rates of a detector. A trial is accepted when its score is at or above the threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sayso.dsp.arrays import Flags, Floats, Ints
from sayso.dsp.refusal import Refusal

# NIST SRE 2006: a miss costs 10, a false accept 1, and 1 trial in 100 is a target. Rejecting everyone then costs 1.
FALSE_ACCEPT_COST = 1 * 0.99 / (10 * 0.01)
BOOTSTRAP_ROUNDS = 200

Interval = tuple[float, float]


@dataclass(frozen=True)
class ErrorRates:
    eer: float
    hter: float  # the least half total error rate
    threshold: float  # where it is reached
    min_dcf: float
    cllr: float  # in bits, reading the scores as natural log-likelihood ratios


@dataclass(frozen=True)
class Curve:
    """Both error rates at each of the ascending thresholds; the last rejects everything."""

    thresholds: Floats
    miss: Floats
    false_accept: Floats

    @property
    def half_total(self) -> Floats:
        return (self.miss + self.false_accept) / 2

    @property
    def cost(self) -> Floats:
        return self.miss + FALSE_ACCEPT_COST * self.false_accept

    @property
    def eer(self) -> float:
        return float(self.half_total[np.abs(self.miss - self.false_accept).argmin()])


def det_curve(target: Floats, impostor: Floats) -> Curve:
    if not len(target) or not len(impostor):
        raise Refusal("too_few_trials", "Error rates need at least one target trial and one impostor trial.")
    thresholds = np.append(np.unique(np.concatenate([target, impostor])), np.inf)
    miss = np.searchsorted(np.sort(target), thresholds) / len(target)
    return Curve(thresholds, miss, 1 - np.searchsorted(np.sort(impostor), thresholds) / len(impostor))


def error_rates(target: Floats, impostor: Floats) -> ErrorRates:
    """A score of -inf stands for a trial that got none; Cllr counts it as no evidence either way."""
    target, impostor = np.asarray(target, dtype=float), np.asarray(impostor, dtype=float)
    curve = det_curve(target, impostor)
    best = curve.half_total.argmin()
    losses = [np.logaddexp(0, np.where(np.isfinite(wrong), wrong, 0)).mean() for wrong in (-target, impostor)]
    return ErrorRates(
        eer=curve.eer,
        hter=float(curve.half_total[best]),
        threshold=float(curve.thresholds[best]),
        min_dcf=float(curve.cost.min()),
        cllr=float(np.mean(losses) / np.log(2)),
    )


def intervals(scores: Floats, is_target: Flags, speakers: Sequence[str] | Ints) -> dict[str, Interval]:
    """95% intervals of eer, hter and min_dcf. Trials of one speaker are not independent, so speakers are redrawn."""
    scores, is_target = np.asarray(scores, dtype=float), np.asarray(is_target, dtype=bool)
    names, speaker = np.unique(speakers, return_inverse=True)
    thresholds = _bootstrap_thresholds(scores, is_target)
    step = np.searchsorted(thresholds, scores, side="right")  # the first threshold that rejects the trial
    sides = [(speaker[side], step[side]) for side in (is_target, ~is_target)]
    random = np.random.default_rng(0)
    figures: list[tuple[float, float, float]] = []
    while len(figures) < BOOTSTRAP_ROUNDS:
        drawn = np.bincount(random.integers(len(names), size=len(names)), minlength=len(names)).astype(float)
        targets, impostors = (np.bincount(steps, drawn[who], len(thresholds)).cumsum() for who, steps in sides)
        if targets[-1] and impostors[-1]:
            curve = Curve(thresholds, targets / targets[-1], 1 - impostors / impostors[-1])
            figures.append((curve.eer, float(curve.half_total.min()), float(curve.cost.min())))
    low, high = np.quantile(figures, [0.025, 0.975], axis=0)
    return {name: (float(low[i]), float(high[i])) for i, name in enumerate(("eer", "hter", "min_dcf"))}


def _bootstrap_thresholds(scores: Floats, is_target: Flags) -> Floats:
    """Every score of a small list; of a large one, as many as keep each step of either rate under 0.02%."""
    curve = det_curve(scores[is_target], scores[~is_target])
    _, first = np.unique(np.floor((curve.miss - curve.false_accept) * 5000), return_index=True)
    return np.union1d(curve.thresholds[first], [np.inf])

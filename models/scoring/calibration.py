"""From a raw score to a log-likelihood ratio, and from a false-accept rate to a threshold, given the conditions."""

from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Self

import numpy as np

from sayso.dsp.arrays import Flags, Floats

CONDITIONS = 5
_NOISE = 3
# Thresholds are fitted at these false-accept rates, and others lie on their line in probits. Among a few dozen
# speakers, the top 1% of impostor trials comes from one or two pairs, which is too little to fit to.
_ANCHORS = (0.2, 0.04)
_GENUINE_WORDS_REFUSED = 0.01  # by each check
# Takes recorded for training are more alike than calls, so the word checks always leave this much below the median.
_WORD_SLACK, _RAW_WORD_SLACK = 9.0, 3.0
# On lines cleaner than any met in fitting, everyone scores higher, and the threshold must follow.
_CLEAN_MARGIN, _CLEAN_SPAN_DB = 3.0, 10.0
_RIDGE = 1e-6


def trial_conditions(test_s: Floats, model_s: Floats, snr_db: Floats | float, words: int) -> Floats:
    """(..., CONDITIONS): a constant, the shortness of the take and of the voiceprint, noise, and being a prompt."""
    out = np.empty((*np.broadcast(test_s, model_s).shape, CONDITIONS))
    out[..., 0] = 1
    out[..., 1] = (test_s + 0.1) ** -0.5
    out[..., 2] = (model_s + 0.1) ** -0.5
    out[..., _NOISE] = 10 ** (-snr_db / 20)
    out[..., 4] = words > 1
    return out


@dataclass(frozen=True)
class Calibration:
    """Every row is a weight for each condition."""

    line: Floats  # (2, CONDITIONS): slope and offset
    thresholds: Floats  # (2, CONDITIONS): at each of _ANCHORS
    least_words: Floats  # (CHECKS, CONDITIONS): the evidence for the words that all but a few genuine takes reach
    bounds: Floats  # (2, CONDITIONS): the range met in fitting, beyond which nothing is extrapolated
    clean_margin: float

    def __post_init__(self) -> None:
        if {self.line.shape, self.thresholds.shape, self.bounds.shape, self.least_words.shape} != {(2, CONDITIONS)}:
            raise ValueError("a calibration's shapes disagree")

    def score(self, raw: Floats, conditions: Floats) -> Floats:
        terms = self._terms(conditions, self.line)
        calibrated: Floats = raw * terms[..., 0] + terms[..., 1]
        return calibrated

    def thresholds_at(self, conditions: Floats, *false_accept_rates: float) -> Floats:
        """(rates, trials)."""
        thresholds = self._terms(conditions, _anchor_shares(false_accept_rates) @ self.thresholds).T
        if self.clean_margin:
            cleaner = np.log10(self.bounds[0, _NOISE] / conditions[..., _NOISE]) * (20 / _CLEAN_SPAN_DB)
            thresholds = thresholds + self.clean_margin * np.minimum(np.maximum(cleaner, 0), 1)
        return thresholds

    def phrase_score(self, words: Floats, conditions: Floats) -> Floats:
        """Above 0 where the words are the expected ones."""
        worst: Floats = (words - self._terms(conditions, self.least_words)).min(axis=-1)
        return worst

    def _terms(self, conditions: Floats, rows: Floats) -> Floats:
        """(..., rows): each row's weighted sum of the conditions, held within the bounds."""
        terms: Floats = np.minimum(np.maximum(conditions, self.bounds[0]), self.bounds[1]).dot(rows.T)
        return terms

    @classmethod
    def fit(cls, raw: Floats, words: Floats, conditions: Floats, is_target: Flags, rescale: bool = True) -> Self:
        """Without `rescale` the score stays raw, and only thresholds are fitted."""
        bounds = np.quantile(conditions, [0.02, 0.998], axis=0)
        conditions = conditions.clip(*bounds)
        line: Floats = np.zeros((2, CONDITIONS))
        line[0, 0] = 1
        if rescale:
            line = logistic_weights(np.hstack([conditions * raw[:, None], conditions]), is_target).reshape(2, -1)
        scores = raw * (conditions @ line[0]) + conditions @ line[1]
        thresholds = _thresholds(scores[~is_target], conditions[~is_target])
        genuine = conditions[is_target]
        least_words = np.stack(
            [_upper_quantile(genuine, each, 1 - _GENUINE_WORDS_REFUSED) for each in words[is_target].T]
        )
        margins = np.median(words[is_target] - genuine @ least_words.T, axis=0)
        least_words[:, 0] -= np.maximum((_WORD_SLACK if rescale else _RAW_WORD_SLACK) - margins, 0)
        return cls(line, thresholds, least_words, bounds, _CLEAN_MARGIN * rescale)

    def with_thresholds_from(self, raw: Floats, conditions: Floats) -> Self:
        """Refitted to these impostors' trials. They must include clean lines, since no margin is left for those."""
        thresholds = _thresholds(self.score(raw, conditions), conditions.clip(*self.bounds))
        return replace(self, thresholds=thresholds, clean_margin=0.0)

    def raised(self, by: float) -> Self:
        """With every threshold this much higher."""
        return replace(self, thresholds=self.thresholds + by * np.eye(1, CONDITIONS))


def _thresholds(scores: Floats, conditions: Floats) -> Floats:
    return np.stack([_upper_quantile(conditions, scores, rate) for rate in _ANCHORS])


@cache
def _anchor_shares(rates: tuple[float, ...]) -> Floats:
    """(rates, anchors): where each rate lies on the anchors' line."""
    loose, strict, *wanted = (NormalDist().inv_cdf(rate) for rate in (*_ANCHORS, *rates))
    share = (np.array(wanted) - loose) / (strict - loose)
    return np.stack([1 - share, share], axis=1)


def logistic_weights(inputs: Floats, is_target: Flags) -> Floats:
    """Logistic regression with both classes weighed equally, so that `inputs @ weights` is a log-likelihood ratio."""
    inputs = inputs.astype(np.float64)
    importance = np.where(is_target, 1 / is_target.sum(), 1 / (~is_target).sum())
    ridge = _RIDGE * np.diag(np.square(inputs).mean(axis=0) + 1e-9)
    weights = np.zeros(inputs.shape[1])
    for _ in range(15):  # Newton's method
        belief = (1 + np.tanh(inputs @ weights / 2)) / 2
        curvature = (inputs.T * (importance * belief * (1 - belief))) @ inputs + ridge
        weights -= np.linalg.solve(curvature, inputs.T @ (importance * (belief - is_target)) + ridge @ weights)
    return weights


def _upper_quantile(inputs: Floats, scores: Floats, share: float) -> Floats:
    """Linear quantile regression, by iteratively reweighted least squares: `share` of the scores lie above."""
    weights = np.zeros(inputs.shape[1])
    weights[0] = np.quantile(scores, 1 - share)
    for _ in range(60):
        residuals = scores - inputs @ weights
        pull = 1 / np.maximum(np.abs(residuals), 0.02 * scores.std() + 1e-9)
        normal = (inputs.T * pull) @ inputs
        step = inputs.T @ (pull * residuals + 1 - 2 * share)
        weights += np.linalg.solve(normal + _RIDGE * np.trace(normal) * np.eye(len(normal)), step)
    weights[0] += np.quantile(scores - inputs @ weights, 1 - share)
    return weights

"""Scores from statistics: either back end, forwards or in reverse, normalised against a cohort, then calibrated."""

from dataclasses import dataclass

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.alignment.hmm import Cohort
from sayso.models.alignment.statistics import Statistics
from sayso.models.scoring.backend import Backend
from sayso.models.scoring.calibration import Calibration
from sayso.models.scoring.projection import CUES, Projection

METHODS = ("normal", "reverse", "fuse", "fuse-threshold")
NORMS = ("none", "z", "t", "zt")


@dataclass(frozen=True)
class Comparison:
    backend: Backend
    method: str = "normal"
    norm: str = "none"
    pivot: float = 0.0  # fuse-threshold rescores in reverse the trials above this

    def __post_init__(self) -> None:
        if self.method not in METHODS or self.norm not in NORMS:
            raise ValueError("the scoring method is unknown")

    @property
    def mean_voice_weight(self) -> float:
        """That of the mean voices' cosine in a score, or 0 where a score is no plain sum with it."""
        if self.norm == "none" and isinstance(self.backend, Projection):
            return float(self.backend.fusion[CUES.index("mean")])
        return 0.0

    def scores(self, models: Statistics, tests: Statistics, enrolled: Floats, cohort: Cohort | None) -> Floats:
        """(models, tests), uncalibrated. `enrolled` is the part of each model's counts that came from enrolment."""
        if self.method == "normal":
            return self._normalised(models, tests, enrolled, cohort)
        reverse = self._normalised(tests, models, tests.counts, cohort and Cohort(cohort.tests, cohort.models)).T
        if self.method == "reverse":
            return reverse
        normal = self._normalised(models, tests, enrolled, cohort)
        return (normal + reverse) / 2 if self.method == "fuse" else np.where(normal > self.pivot, reverse, normal)

    def _normalised(self, models: Statistics, tests: Statistics, enrolled: Floats, cohort: Cohort | None) -> Floats:
        """Cohort scores are taken afresh from the statistics, so that normalisation follows every update."""

        def z_normed(these: Statistics, counts: Floats) -> Floats:
            scores = self.backend.compare(these, tests, counts)
            if cohort and "z" in self.norm:
                return _standardised(scores, self.backend.compare(these, cohort.tests, counts), axis=1)
            return scores

        scores = z_normed(models, enrolled)
        if cohort and "t" in self.norm:
            return _standardised(scores, z_normed(cohort.models, cohort.models.counts), axis=0)
        return scores


@dataclass(frozen=True)
class Scorer:
    """How one kind of trial is judged: a trained phrase, any other phrase, or free speech."""

    comparison: Comparison
    calibration: Calibration
    least_fit: float = 0.0  # an alignment that fits worse holds other words


def _standardised(scores: Floats, impostors: Floats, axis: int) -> Floats:
    centred = scores - impostors.mean(axis=axis, keepdims=True)
    standard: Floats = centred / (impostors.std(axis=axis, keepdims=True) + 1e-6)
    return standard

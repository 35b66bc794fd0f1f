"""Problem trials: the impostor trials at or above the minDCF threshold (Mezaache, Matrouf and Bonastre)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sayso.dsp.arrays import RATE, Flags, Floats
from sayso.dsp.refusal import Refusal
from sayso.tools.audio import read_audio
from sayso.tools.evaluation.metrics import ErrorRates, det_curve, error_rates
from sayso.tools.evaluation.trials import IMPOSTOR, TARGET, Names, Trials

WORST_LISTED = 10
LENGTHS_SAMPLED = 500


@dataclass(frozen=True)
class Suspect:
    name: str
    problem_trials: int
    impostor_trials: int
    other_mean: float | None  # of its other impostor trials: high for a true wolf or lamb, ordinary for an accident


@dataclass(frozen=True)
class Involved:
    count: int
    out_of: int
    mean_seconds: float | None  # None where the audio is not at hand
    others_mean_seconds: float | None
    worst: list[Suspect]


@dataclass(frozen=True)
class Problems:
    threshold: float
    count: int
    share_of_trials: float
    share_of_impostor_trials: float
    min_dcf_without: float
    other_mean: float | None  # of every impostor trial that is no problem
    models: Involved  # the worst are lambs
    segments: Involved  # the worst are wolves
    oracle: ErrorRates | None  # with reverse scores on the problem trials alone


def find_problems(trials: Trials) -> Problems:
    scores, target, impostor = trials.scores, trials.labels == TARGET, trials.labels == IMPOSTOR
    curve = det_curve(scores[target], scores[impostor])
    threshold = float(curve.thresholds[curve.cost.argmin()])
    problem = impostor & (scores >= threshold)
    rest = impostor & ~problem
    oracle = None
    if trials.reverse_scores is not None:
        oracle = error_rates(scores[target], np.where(problem, trials.reverse_scores, scores)[impostor])
    return Problems(
        threshold=threshold,
        count=int(problem.sum()),
        share_of_trials=float(problem.sum() / (target | impostor).sum()),
        share_of_impostor_trials=float(problem.sum() / impostor.sum()),
        min_dcf_without=float(det_curve(scores[target], scores[rest]).cost.min()),
        other_mean=mean_score(scores[rest]),
        models=_involved(trials.models, scores, problem, rest, lambda name: trials.takes.get(name, [])),
        segments=_involved(trials.segments, scores, problem, rest, lambda name: [trials.folder / name]),
        oracle=oracle,
    )


def mean_score(scores: Floats) -> float | None:
    scored = scores[np.isfinite(scores)]
    return float(scored.mean()) if len(scored) else None


def _involved(
    names: Names, scores: Floats, problem: Flags, rest: Flags, audio: Callable[[str], Sequence[Path]]
) -> Involved:
    problems, others = (np.bincount(names.index[rows], minlength=len(names.distinct)) for rows in (problem, rest))
    worst = [
        Suspect(
            name=names.distinct[place],
            problem_trials=int(problems[place]),
            impostor_trials=int(problems[place] + others[place]),
            other_mean=mean_score(scores[rest & (names.index == place)]),
        )
        for place in np.argsort(-problems, kind="stable")[:WORST_LISTED]
        if problems[place]
    ]

    def mean_seconds(chosen: Flags) -> float | None:
        sample = np.random.default_rng(0).permutation(np.flatnonzero(chosen))[:LENGTHS_SAMPLED]
        lengths = [length for place in sample if (length := _seconds(audio(names.distinct[place])))]
        return float(np.mean(lengths)) if lengths else None

    involved = problems > 0
    return Involved(int(involved.sum()), len(involved), mean_seconds(involved), mean_seconds(~involved), worst)


def _seconds(paths: Sequence[Path]) -> float | None:
    try:
        return sum(len(read_audio(path, channel=1, max_seconds=3600)) for path in paths) / RATE
    except Refusal:
        return None

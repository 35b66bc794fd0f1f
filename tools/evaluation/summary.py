"""Every figure of an evaluation, as one value that the terminal, JSON and the report all show."""

from dataclasses import dataclass

import numpy as np

from sayso.dsp.arrays import Flags, Floats, Ints
from sayso.tools.evaluation.metrics import ErrorRates, Interval, error_rates, intervals
from sayso.tools.evaluation.problems import Problems, find_problems, mean_score
from sayso.tools.evaluation.trials import ACCEPT, IMPOSTOR, TARGET, UNDECIDED, WRONG_PHRASE, Trials

MOST_UPDATES = 20  # voiceprints with more are counted with these
KINDS = {"target": TARGET, "impostor": IMPOSTOR, "wrong-phrase": WRONG_PHRASE}


@dataclass(frozen=True)
class Decided:
    accepted: float
    undecided: float
    reasons: dict[str, int]


@dataclass(frozen=True)
class Drift:
    updates: int
    targets: int
    impostors: int
    target_mean: float | None
    impostor_mean: float | None
    rates: ErrorRates
    false_accept: float | None  # as decided


@dataclass(frozen=True)
class Summary:
    trials: dict[str, int]
    unscored: int
    speakers: int
    rates: ErrorRates
    intervals: dict[str, Interval] | None  # None for one speaker, whom no redrawing can vary
    decided: dict[str, Decided]  # by kind of trial; empty where the scores came without decisions
    reverse: dict[str, ErrorRates]
    drift: list[Drift]
    problems: Problems


def summarise(trials: Trials) -> Summary:
    kinds = {name: trials.labels == label for name, label in KINDS.items()}
    target, impostor = kinds["target"], kinds["impostor"]
    both = target | impostor
    speakers = trials.speakers.index[both]
    speaker_count = len(np.unique(speakers))
    decisions = trials.decisions
    return Summary(
        trials={name: int(rows.sum()) for name, rows in kinds.items()},
        unscored=int(np.isneginf(trials.scores[both]).sum()),
        speakers=speaker_count,
        rates=error_rates(trials.scores[target], trials.scores[impostor]),
        intervals=intervals(trials.scores[both], target[both], speakers) if speaker_count > 1 else None,
        decided={
            name: _decided(trials, decisions, rows)
            for name, rows in kinds.items()
            if decisions is not None and rows.any()
        },
        reverse={name: error_rates(scores[target], scores[impostor]) for name, scores in with_reverse(trials).items()},
        drift=[_drift(trials, updates, *rows) for updates, rows in by_updates(trials).items()],
        problems=find_problems(trials),
    )


def with_reverse(trials: Trials) -> dict[str, Floats]:
    """The reverse scores alone, and their mean with the normal ones."""
    if trials.reverse_scores is None:
        return {}
    return {"reverse": trials.reverse_scores, "fused": (trials.scores + trials.reverse_scores) / 2}


def by_updates(trials: Trials) -> dict[int, tuple[Flags, Flags]]:
    """The target and the impostor trials at each number of updates that has both."""
    if trials.updates is None:
        return {}
    updates = np.minimum(trials.updates, MOST_UPDATES)
    target, impostor = trials.labels == TARGET, trials.labels == IMPOSTOR
    counts = np.intersect1d(updates[target], updates[impostor])
    return {int(count): (target & (updates == count), impostor & (updates == count)) for count in counts}


def _decided(trials: Trials, decisions: Ints, rows: Flags) -> Decided:
    counts = np.bincount(trials.reasons.index[rows])
    reasons = {trials.reasons.distinct[place]: int(counts[place]) for place in np.argsort(-counts, kind="stable")}
    return Decided(
        accepted=float(np.mean(decisions[rows] == ACCEPT)),
        undecided=float(np.mean(decisions[rows] == UNDECIDED)),
        reasons={reason: count for reason, count in reasons.items() if reason and count},
    )


def _drift(trials: Trials, updates: int, target: Flags, impostor: Flags) -> Drift:
    return Drift(
        updates=updates,
        targets=int(target.sum()),
        impostors=int(impostor.sum()),
        target_mean=mean_score(trials.scores[target]),
        impostor_mean=mean_score(trials.scores[impostor]),
        rates=error_rates(trials.scores[target], trials.scores[impostor]),
        false_accept=None if trials.decisions is None else float(np.mean(trials.decisions[impostor] == ACCEPT)),
    )

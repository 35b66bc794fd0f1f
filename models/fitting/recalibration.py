"""Refitting a world's calibration and thresholds on an operator's own calls. Nothing else in it changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sayso.dsp.kernel import single_threaded
from sayso.dsp.refusal import Refusal
from sayso.models.fitting import held_out
from sayso.models.fitting.groups import AnalysedTake, Group, by_phrase, custom_groups, trained_group
from sayso.models.fitting.labelled import Labelled, Reporter, hear
from sayso.models.fitting.training import free_groups
from sayso.models.world import CUSTOM, FREE, TRAINED, World

LEAST_SPEAKERS = 15
# Thirty errors pin a rate to within about a third (Doddington's rule), and the threshold is fitted at 1%.
LEAST_IMPOSTOR_TRIALS = 3000
LEAST_GENUINE_TRIALS = 200


@dataclass(frozen=True)
class Evidence:
    """What the calls offer for one kind of trial."""

    kind: str
    speakers: int
    genuine: int
    impostor: int
    false_accepts_before: float | None  # by voice alone, at the setting of 1%

    @property
    def enough(self) -> bool:
        trials = self.genuine >= LEAST_GENUINE_TRIALS and self.impostor >= LEAST_IMPOSTOR_TRIALS
        return trials and self.speakers >= LEAST_SPEAKERS


@single_threaded
def recalibrate(world: World, takes: Sequence[Labelled], progress: Reporter) -> tuple[World, list[Evidence]]:
    """The world with every kind of trial refitted for which there is enough evidence. Raises Refusal if none."""
    scorers, found = dict(world.scorers), []
    for kind, groups in _groups(world, hear(world, takes, progress)).items():
        old = world.scorers[kind]
        speakers = {name for group in groups for name in group.speakers}
        rng = np.random.default_rng(0)
        blocks = list(held_out.held_out_blocks(groups, old.comparison.backend, speakers, rng))
        is_target = held_out.targets(blocks) if blocks else np.zeros(0, bool)
        before = None
        if not is_target.all():
            conditions = np.concatenate([block.conditions for block in blocks])
            scores = old.calibration.score(held_out.raw_scores(blocks, old.comparison), conditions)
            before = float((scores >= old.calibration.thresholds_at(conditions, 0.01)[0])[~is_target].mean())
        found.append(Evidence(kind, len(speakers), int(is_target.sum()), int((~is_target).sum()), before))
        if found[-1].enough:
            rescale = (world.preset, kind) != ("paper", TRAINED)
            scorers[kind] = replace(
                held_out.calibrated(blocks, groups, old.comparison, rescale), least_fit=old.least_fit
            )
    if not any(evidence.enough for evidence in found):
        best = max(found, key=lambda evidence: evidence.impostor, default=Evidence("", 0, 0, 0, None))
        raise Refusal(
            "too_few_calls",
            f"These calls are too few to calibrate on: {best.speakers} speakers, {best.genuine:,} genuine and "
            f"{best.impostor:,} impostor trials, where {LEAST_SPEAKERS}, {LEAST_GENUINE_TRIALS} and "
            f"{LEAST_IMPOSTOR_TRIALS:,} are needed. About 25 speakers saying one phrase in 8 calls each will do.",
        )
    return replace(world, scorers=scorers).saved(), found


def _groups(world: World, heard: Sequence[AnalysedTake]) -> dict[str, list[Group]]:
    groups: dict[str, list[Group]] = {TRAINED: [], CUSTOM: [], FREE: free_groups(world, heard)}
    for phrase, takes in by_phrase(heard).items():
        if phrase in world.phrases:
            groups[TRAINED].append(trained_group(world.phrases[phrase], takes))
        elif phrase and CUSTOM in world.scorers:
            groups[CUSTOM] += custom_groups(world, takes)
    return {kind: found for kind, found in groups.items() if found and kind in world.scorers}

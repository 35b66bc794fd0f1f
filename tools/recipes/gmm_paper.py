"""The experiments of Mezaache, Matrouf and Bonastre: session compensation, normalisation and reverse scoring."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sayso.dsp.arrays import Flags
from sayso.models.alignment.hmm import Hmm
from sayso.models.alignment.statistics import Statistics
from sayso.models.fitting import held_out, training
from sayso.models.fitting.groups import Group
from sayso.models.fitting.labelled import hear
from sayso.models.scoring.backend import Backend
from sayso.models.scoring.free_speech import joined_for_enrolment
from sayso.models.scoring.scorer import METHODS, NORMS, Comparison
from sayso.models.world import FREE, World
from sayso.tools.evaluation.metrics import error_rates
from sayso.tools.lists.manifest import read_manifest
from sayso.tools.recipes.corpus import TRAINING_CALLS, Call, markdown, read_calls


def reproduce(corpus: Path) -> Iterator[str]:
    """Free speech: the single words of calls 1 to 5 enrol, and the phrases of later calls test."""
    takes = read_manifest(corpus / "world.tsv")
    for world in (training.paper_base(takes), World.builtin()):
        groups = training.free_groups(world, hear(world, takes, lambda *_: None))
        speakers = training.pooled(groups).speakers
        calls = read_calls(corpus / "calls.tsv", world)
        backends: dict[str, Backend] = {}
        if FREE in world.scorers:
            backends["The built-in model"] = world.scorers[FREE].comparison.backend
        else:
            backends["GMM-UBM"] = training.fit_gmm_ubm(groups, speakers, rank=0)
            backends["GMM-UBM with factor analysis"] = training.fit_gmm_ubm(groups, speakers)
        for title, backend in backends.items():
            yield f"{title}: minDCF × 100, not normalised / EER in %\n"
            yield markdown(["norm", *METHODS], _rows(backend, groups, calls))


def _rows(backend: Backend, groups: Sequence[Group], calls: Sequence[Call]) -> Iterator[list[str]]:
    everyone, rng = training.pooled(groups), np.random.default_rng(0)
    cohort = held_out.cohort_of(everyone, backend, everyone.speakers)
    folds = training.speaker_folds(groups)[:3]
    development = [block for fold in folds for block in held_out.held_out_blocks(groups, backend, fold, rng, True)]
    models, tests, genuine, impostor = _trials(backend, everyone.hmm, calls)
    for norm in NORMS:
        row = [norm]
        for method in METHODS:
            comparison = held_out.pivoted(development, Comparison(backend, method, norm))
            scores = comparison.scores(models, tests, models.counts, cohort)
            rates = error_rates(scores[genuine], scores[impostor])
            row.append(f"{10 * rates.min_dcf:.2f} / {100 * rates.eer:.1f}")
        yield row


def _trials(backend: Backend, hmm: Hmm, calls: Sequence[Call]) -> tuple[Statistics, Statistics, Flags, Flags]:
    """Models, tests, and which pairs are genuine and which impostors who say a phrase of the speaker's language."""
    speakers = sorted({call.speaker for call in calls})
    late = [(c, c.whole.free()) for c in calls if c.is_phrase and c.session > TRAINING_CALLS and c.whole.segments]
    models, genuine, shared = [], [], []
    for speaker in speakers:
        own = [call for call in calls if call.speaker == speaker]
        raw = [c.whole.free() for c in own if c.is_word and c.session <= TRAINING_CALLS and c.whole.segments]
        models.append(backend.reduce(Statistics.stack(joined_for_enrolment(raw)), hmm).total())
        phrases = {call.phrase for call in own}
        genuine.append([call.speaker == speaker for call, _ in late])
        shared.append([call.phrase in phrases for call, _ in late])
    tests = backend.reduce(Statistics.stack([take for _, take in late]), hmm)
    return Statistics.stack(models), tests, np.array(genuine), np.array(shared) & ~np.array(genuine)

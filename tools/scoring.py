"""Enrolment and trial lists through the daemon's own engine, with no store and no memory between trials."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sayso.daemon.attempt import MAX_SECONDS
from sayso.daemon.enrolment import enrol_recorded, supervised_update
from sayso.daemon.judge import Claim, Judge
from sayso.daemon.policy import UNDECIDED, Policy, unless_replayed
from sayso.dsp.arrays import Floats
from sayso.dsp.refusal import Refusal
from sayso.models.recording import play, record
from sayso.models.take import Take
from sayso.models.voiceprint import Voiceprint, canonical_phrase, resolve_phrase
from sayso.models.world import World
from sayso.tools.audio import read_audio
from sayso.tools.tables import Table

_CLAIMS_AT_ONCE = 128

Outcome = tuple[float | None, str, str]  # score, decision, reason


@dataclass
class _Model:
    voiceprints: dict[str, Voiceprint] = field(default_factory=dict)
    fingerprints: list[bytes] = field(default_factory=list)


class _Trial(NamedTuple):
    hmms: tuple[str, str]  # the phrase and, if it is laid, whose: trials that agree here share an alignment
    claim: Claim
    heard: list[bytes]


def in_reverse(world: World) -> World:
    scorers = {k: replace(s, comparison=replace(s.comparison, method="reverse")) for k, s in world.scorers.items()}
    return replace(world, scorers=scorers)


class Scoring:
    def __init__(self, world: World, policy: Policy) -> None:
        self._world, self._policy = world, policy
        self._models: dict[str, _Model] = defaultdict(_Model)
        self._record = lru_cache(128)(self._record_afresh)  # lists often enrol one file under several models
        self.refused: Counter[str] = Counter()  # takes, by reason

    def enrol(self, table: Table) -> None:
        steps: dict[tuple[str, str], dict[str, list[Path]]] = defaultdict(lambda: {"enroll": [], "adapt": []})
        rows = zip(table.filled("model"), table["phrase"], table.paths("audio"), table["step"], strict=True)
        for row, (model, phrase, path, written) in enumerate(rows):
            step = {"": "enroll", "enrol": "enroll"}.get(written.casefold(), written.casefold())
            if step not in ("enroll", "adapt"):
                raise Refusal("bad_table", f'{table.where(row)}: the step must be enroll or adapt, not "{written}".')
            steps[model, canonical_phrase(phrase)][step].append(path)
        for (model, phrase), paths in steps.items():
            if not paths["enroll"]:
                raise Refusal("bad_table", f'{table.path}: "{model}" has adapt rows for "{phrase}" but no enroll row.')
            self._build(self._models[model], phrase, paths["enroll"], paths["adapt"])

    def trials(self, table: Table, progress: Callable[[int], None] = lambda _: None) -> list[Outcome]:
        """Each file is read and analysed once, and aligned once to each set of HMMs that it is tried against."""
        outcomes: dict[int, Outcome] = {}
        by_file: dict[Path, dict[int, _Trial]] = defaultdict(dict)
        trial_of = cache(self._trial)
        rows = zip(table.filled("model"), table["phrase"], table.paths("audio"), strict=True)
        for row, (model, phrase, path) in enumerate(rows):
            try:
                by_file[path][row] = trial_of(model, phrase)
            except Refusal as refusal:
                outcomes[row] = None, UNDECIDED, refusal.reason
        for path, trials in by_file.items():
            outcomes.update(self._one_file(path, trials))
            progress(len(outcomes))
        return [outcomes[row] for row in range(len(table))]

    def _build(self, model: _Model, phrase: str, enrol: Sequence[Path], adapt: Sequence[Path]) -> None:
        enrolment = enrol_recorded(self._world, phrase, [self._record(path) for path in enrol])
        self.refused.update(take.reason for take in enrolment.takes if not take.used)
        if enrolment.refusal and all(take.used for take in enrolment.takes):
            self.refused[enrolment.refusal.reason] += len(enrol)
        if (voiceprint := enrolment.voiceprint) is None:
            return
        model.fingerprints += enrolment.fingerprints
        for whole in map(self._record, adapt):
            if update := supervised_update(self._world, voiceprint, whole):
                voiceprint = voiceprint.plus(update)
                model.fingerprints.append(whole.fingerprint)
            else:
                self.refused["unusable update"] += 1
        model.voiceprints[phrase] = voiceprint

    def _record_afresh(self, path: Path) -> Take:
        samples = _samples(path)
        return record(self._world, np.zeros(0, np.float32) if isinstance(samples, Refusal) else samples)

    def _trial(self, name: str, phrase: str) -> _Trial:
        if name not in self._models:
            raise Refusal("unknown_speaker", "No row enrols this model.")
        enrolled = self._models[name].voiceprints
        phrase = canonical_phrase(phrase) or (next(iter(enrolled)) if len(enrolled) == 1 else "")
        claim = [enrolled[word] for word in resolve_phrase(phrase, enrolled)]
        owner = name if any(word.states.size for word in claim) else ""
        return _Trial((phrase, owner), claim, self._models[name].fingerprints)

    def _one_file(self, path: Path, trials: dict[int, _Trial]) -> Iterator[tuple[int, Outcome]]:
        samples = _samples(path)
        if isinstance(samples, Refusal):
            yield from dict.fromkeys(trials, (None, UNDECIDED, samples.reason)).items()
            return
        sharing = defaultdict(list)
        for row, trial in trials.items():
            sharing[trial.hmms].append(row)
        steps = play(self._world, samples)
        for rows in (
            all_[at : at + _CLAIMS_AT_ONCE] for all_ in sharing.values() for at in range(0, len(all_), _CLAIMS_AT_ONCE)
        ):
            judge = Judge(self._world, [trials[row].claim for row in rows], self._policy)
            so_far = next(filter(judge.hear, steps), steps[-1])
            for claim, row in enumerate(rows):
                verdict = unless_replayed(judge.verdict(claim, so_far), trials[row].heard.copy)
                yield row, (verdict.score, verdict.decision, verdict.reason)


def _samples(path: Path) -> Floats | Refusal:
    """A bad recording spoils its own trials, but a wrong path stops the run, since it means a wrong list."""
    try:
        return read_audio(path, max_seconds=MAX_SECONDS)
    except Refusal as refusal:
        if not path.is_file():
            raise
        return refusal

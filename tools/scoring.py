"""Enrolment and trial lists through the daemon's own engine, with no store and no memory between trials."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from sayso.daemon.attempt import MAX_SECONDS
from sayso.daemon.enrolment import enrol_recorded, supervised_update
from sayso.daemon.judge import Claim, Judge
from sayso.daemon.policy import UNDECIDED, Policy
from sayso.dsp.arrays import Floats
from sayso.dsp.refusal import Refusal
from sayso.models.hmm import Passage
from sayso.models.recording import Progress, play, record
from sayso.models.voiceprint import Voiceprint, canonical_phrase, resolve_phrase
from sayso.models.world import World
from sayso.tools.audio import read_audio
from sayso.tools.tables import Table

_CLAIMS_AT_ONCE = 256

Outcome = tuple[float | None, str, str]  # score, decision, reason


@dataclass
class Model:
    voiceprints: dict[str, Voiceprint] = field(default_factory=dict)
    fingerprints: list[bytes] = field(default_factory=list)


def in_reverse(world: World) -> World:
    scorers = {
        kind: replace(s, comparison=replace(s.comparison, method="reverse")) for kind, s in world.scorers.items()
    }
    return replace(world, scorers=scorers)


class Scoring:
    def __init__(self, world: World, policy: Policy) -> None:
        self._world, self._policy = world, policy
        self._record = lru_cache(256)(self._record_afresh)  # lists often enrol one file under several models
        self.models: dict[str, Model] = defaultdict(Model)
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
            self._build(self.models[model], phrase, paths["enroll"], paths["adapt"])

    def trials(self, table: Table, progress: Callable[[int], None] = lambda _: None) -> list[Outcome]:
        """Each file is read and analysed once, and aligned once to each set of HMMs that it is tried against."""
        outcomes: list[Outcome] = [(None, UNDECIDED, "")] * len(table)
        names, phrases = table.filled("model"), table["phrase"]
        claim_of = lru_cache(None)(self._claim)
        rows_of = defaultdict(list)
        for row, path in enumerate(table.paths("audio")):
            rows_of[path].append(row)
        done = 0
        for path, rows in rows_of.items():
            batches = defaultdict(list)
            try:
                steps = list(play(self._world, self._samples(path)))
            except _Unusable as unusable:
                steps, batches = [], defaultdict(list)
                for row in rows:
                    outcomes[row] = (None, UNDECIDED, unusable.reason)
            for row in rows if steps else ():
                key, claim = claim_of(names[row], phrases[row])
                if claim:
                    batches[key].append((row, claim))
                else:
                    outcomes[row] = (None, UNDECIDED, str(key))
            for batch in batches.values():
                for start in range(0, len(batch), _CLAIMS_AT_ONCE):
                    tried, claims = zip(*batch[start : start + _CLAIMS_AT_ONCE], strict=True)
                    heard = [self.models[names[row]].fingerprints for row in tried]
                    for row, outcome in zip(tried, self._judge(steps, claims, heard), strict=True):
                        outcomes[row] = outcome
            done += len(rows)
            progress(done)
        return outcomes

    def _build(self, model: Model, phrase: str, enrol: Sequence[Path], adapt: Sequence[Path]) -> None:
        enrolment = enrol_recorded(self._world, phrase, [self._record(path) for path in enrol])
        self.refused.update(take.reason for take in enrolment.takes if not take.used)
        if enrolment.refusal and all(take.used for take in enrolment.takes):
            self.refused[enrolment.refusal.reason] += len(enrol)
        if (voiceprint := enrolment.voiceprint) is None:
            return
        model.fingerprints += enrolment.fingerprints
        for whole, passages in map(self._record, adapt):
            if update := supervised_update(self._world, voiceprint, whole, passages):
                voiceprint = voiceprint.plus(update)
                model.fingerprints.append(whole.fingerprint)
            else:
                self.refused["unusable update"] += 1
        model.voiceprints[phrase] = voiceprint

    def _record_afresh(self, path: Path) -> tuple[Progress, list[Passage]]:
        try:
            return record(self._world, self._samples(path))
        except _Unusable:
            return Progress(), []

    def _samples(self, path: Path) -> Floats:
        try:
            return read_audio(path, max_seconds=MAX_SECONDS)
        except Refusal as refusal:
            if not path.is_file():  # a wrong path spoils the whole list; a bad recording spoils one trial
                raise
            raise _Unusable(refusal.reason, refusal.message) from refusal

    def _claim(self, name: str, phrase: str) -> tuple[object, Claim]:
        """A key shared by claims with the same HMMs, and the claim; or else a reason and nothing."""
        if name not in self.models:
            return "unknown_speaker", ()
        enrolled = self.models[name].voiceprints
        phrase = canonical_phrase(phrase) or (next(iter(enrolled)) if len(enrolled) == 1 else "")
        try:
            claim = [enrolled[word] for word in resolve_phrase(phrase, enrolled)]
        except Refusal as refusal:
            return refusal.reason, ()
        return (phrase, name if any(word.states.size for word in claim) else None), claim

    def _judge(
        self, steps: Sequence[tuple[Passage | None, Progress]], claims: Sequence[Claim], heard: Sequence[list[bytes]]
    ) -> Iterator[Outcome]:
        judge = Judge(self._world, claims, self._policy)
        so_far = next((so_far for passage, so_far in steps if judge.hear(passage, so_far)), steps[-1][1])
        for claim, fingerprints in enumerate(heard):
            verdict = judge.verdict(claim, so_far, fingerprints)
            yield verdict.score, verdict.decision, verdict.reason


class _Unusable(Refusal):
    """A file that exists but holds no usable audio."""

"""From a speaker's takes to a voiceprint, with a report on each take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from sayso.daemon import policy as rules
from sayso.dsp.arrays import Floats
from sayso.dsp.refusal import Refusal
from sayso.models.alignment import Alignment
from sayso.models.claim import Phrase
from sayso.models.groups import joined_for_enrolment
from sayso.models.recording import record
from sayso.models.replay import likeness
from sayso.models.statistics import Statistics
from sayso.models.take import Quality, Take
from sayso.models.topology import lay_states
from sayso.models.voiceprint import Update, Voiceprint
from sayso.models.watchlist import voice_of
from sayso.models.world import FREE, LAID, World

LEAST_TAKES = 2
LEAST_FREE_ENROLMENT_S = 6.0
LONGEST_PHRASE_S = 10.0
_SAME_TAKE = 3.5  # likeness; stricter than a replay's, since takes of one sitting are very alike
_OTHER_WORDS = -1.0  # phrase score; lenient, because one take is a rough model of a phrase
_OTHER_VOICE = -3.5  # log-likelihood ratio
_ODD_VOICE_GAP = 9.0  # where two takes agree this much better, a take that merely fails to match is odd too
_LEAST_LENGTH_RATIO, _SLACK_S = 0.65, 0.2  # a much shorter take has lost part of the phrase
_NO_STATES = np.empty((0, 0), np.float32)

_ODD = {
    "duplicate_take": "is a copy of an earlier one",
    "different_phrase": "seems to hold other words",
    "different_voice": "seems to be another person's",
}


@dataclass(frozen=True)
class TakeReport:
    used: bool
    reason: str
    message: str
    quality: Quality


@dataclass(frozen=True)
class Enrolment:
    voiceprint: Voiceprint | None  # from the takes that could be used, even if the whole is refused
    takes: list[TakeReport]
    fingerprints: list[bytes]
    voice: bytes
    refusal: Refusal | None


@dataclass
class _Entry:
    number: int
    whole: Take
    report: TakeReport

    def set_aside(self, reason: str) -> None:
        message = f"Take {self.number} {_ODD[reason]}. Record it again."
        self.report = replace(self.report, used=False, reason=reason, message=message)


def check_take(world: World, samples: Floats) -> TakeReport:
    return _report(record(world, samples))


def enrol(world: World, phrase: str, takes: Sequence[Floats]) -> Enrolment:
    return enrol_recorded(world, phrase, [record(world, samples) for samples in takes])


def enrol_recorded(world: World, phrase: str, recorded: Sequence[Take]) -> Enrolment:
    kind = world.kind(phrase)
    takes = [_Entry(number, whole, _report(whole, phrase)) for number, whole in enumerate(recorded, 1)]
    for earlier, later in combinations(_used(takes), 2):
        if likeness(earlier.whole.fingerprint, later.whole.fingerprint) > _SAME_TAKE:
            later.set_aside("duplicate_take")
    voiceprint, doubt = None, None
    if _used(takes):
        voiceprint, doubt = _free(world, takes) if kind == FREE else _fixed(world, phrase, takes)
    return Enrolment(
        voiceprint,
        [take.report for take in takes],
        [take.whole.fingerprint for take in takes if take.whole.fingerprint],
        voice_of(world, [take.whole for take in _used(takes)]),
        doubt or _refusal(takes, kind),
    )


def supervised_update(world: World, voiceprint: Voiceprint, whole: Take) -> Update | None:
    """An update from a take known to be the speaker's, or None if enrolment would not use it."""
    phrase = Phrase.of(world, [voiceprint])
    if not _report(whole, voiceprint.phrase).used:
        return None
    if phrase.free:
        return Update.of(phrase.reduce([whole.free()])[0])
    alignment = _aligned(phrase, whole)
    return Update.of(phrase.reduce(alignment.words)[0]) if alignment and _fits(phrase, alignment) else None


def _report(whole: Take, phrase: str = "") -> TakeReport:
    if absence := whole.absence():
        return TakeReport(False, absence.reason, absence.message, whole.quality)
    if reason := rules.unusable(whole.quality):
        return TakeReport(False, reason, rules.MESSAGES[reason], whole.quality)
    if phrase and whole.quality.speech_s > LONGEST_PHRASE_S:
        message = f"A phrase may hold at most {LONGEST_PHRASE_S:.0f} s of speech. Enrol longer takes as free speech."
        return TakeReport(False, "too_long", message, whole.quality)
    return TakeReport(True, "ok", "The take is good.", whole.quality)


def _used(takes: Sequence[_Entry]) -> list[_Entry]:
    return [take for take in takes if take.report.used]


def _refusal(takes: Sequence[_Entry], kind: str) -> Refusal | None:
    unused = [take for take in takes if not take.report.used]
    if odd := [take.report for take in unused if take.report.reason in _ODD]:
        return Refusal(odd[0].reason, " ".join(report.message for report in odd))
    speech_s = sum(take.whole.quality.speech_s for take in _used(takes))
    if speech_s >= LEAST_FREE_ENROLMENT_S if kind == FREE else len(_used(takes)) >= LEAST_TAKES:
        return None
    if unused:
        return Refusal(unused[0].report.reason, f"Take {unused[0].number} cannot be used. {unused[0].report.message}")
    if kind == FREE:
        needed = f"Free speech needs {LEAST_FREE_ENROLMENT_S:.0f} s of speech, and the takes hold {speech_s:.1f} s."
        return Refusal("too_short", f"{needed} Add more, or name the phrase if they all say the same one.")
    return Refusal("too_few_takes", f"A phrase needs at least {LEAST_TAKES} takes. Record another.")


def _free(world: World, takes: Sequence[_Entry]) -> tuple[Voiceprint, Refusal | None]:
    phrase = Phrase(world, [""], [_NO_STATES])
    long = [take for take in _used(takes) if take.whole.quality.speech_s >= rules.LEAST_FREE_SPEECH_S]
    reduced = [phrase.reduce([take.whole.free()])[0] for take in long]
    doubt = _check_voices(world, phrase, long, reduced)
    raw = [take.whole.free() for take in _used(takes)]
    voiceprint = Voiceprint.of(world.id, "", [phrase.reduce([run])[0] for run in joined_for_enrolment(raw)], _NO_STATES)
    return replace(voiceprint, takes=len(raw)), doubt


def _fixed(world: World, text: str, takes: Sequence[_Entry]) -> tuple[Voiceprint | None, Refusal | None]:
    laid = world.kind(text) == LAID
    doubt = _check_words(world, text, _used(takes)) if laid else None
    states = _lay(world, _used(takes)) if laid else _NO_STATES
    phrase = Phrase(world, [text], [states])
    alignments = {take.number: _aligned(phrase, take.whole) for take in _used(takes)}
    for take in _used(takes):
        if not alignments[take.number]:
            take.set_aside("different_phrase")
    aligned = {number: alignment for number, alignment in alignments.items() if alignment}
    if not laid:
        fitting = [_fits(phrase, aligned[take.number]) for take in _used(takes)]
        other_words = Refusal("different_phrase", "The takes do not seem to hold this phrase.")
        doubt = _single_out(_used(takes), fitting, other_words)
    reduced = {take.number: phrase.reduce(aligned[take.number].words)[0] for take in _used(takes)}
    doubt = doubt or _check_voices(world, phrase, _used(takes), list(reduced.values()))
    kept = [reduced[take.number] for take in _used(takes)]
    return Voiceprint.of(world.id, text, kept, states) if kept else None, doubt


def _lay(world: World, takes: Sequence[_Entry]) -> Floats:
    passages = [take.whole.passages for take in takes]
    return lay_states(passages, world.background, world.front_end.frame_s, world.state_s)


def _aligned(phrase: Phrase, take: Take) -> Alignment | None:
    return take.aligned(phrase.hmms[0].gaussians)


def _fits(phrase: Phrase, alignment: Alignment) -> bool:
    return alignment.fit - phrase.scorer.least_fit >= _OTHER_WORDS


def _check_words(world: World, text: str, takes: Sequence[_Entry]) -> Refusal | None:
    """Lay the phrase from each take alone, and see which others fit it."""
    agree = np.zeros((len(takes), len(takes)), bool)
    for row, take in enumerate(takes):
        phrase = Phrase(world, [text], [_lay(world, [take])])
        for column, other in enumerate(takes):
            alignment = _aligned(phrase, other.whole) if column != row else None
            agree[row, column] = alignment is not None and _fits(phrase, alignment)
    lengths = np.array([take.whole.quality.speech_s for take in takes])
    alike = np.minimum.outer(lengths, lengths) > _LEAST_LENGTH_RATIO * np.maximum.outer(lengths, lengths) - _SLACK_S
    belongs = [bool(row.any()) for row in (agree | agree.T) & alike]
    doubt = _single_out(takes, belongs, _all_differ(takes, "different_phrase", "the same words"))
    if doubt:  # one HMM cannot be laid over different words, so the fullest take alone is usable
        fullest = max(takes, key=lambda take: take.whole.quality.speech_s)
        _single_out(takes, [take is fullest for take in takes], doubt)
    return doubt


def _check_voices(world: World, phrase: Phrase, takes: Sequence[_Entry], reduced: list[Statistics]) -> Refusal | None:
    """Try each take against each other one."""
    if len(takes) < 2:
        return None
    alone = [[Voiceprint.of(world.id, "", [take], _NO_STATES)] for take in reduced]
    noise = [take.whole.quality.snr_db for take in takes]
    scores = np.array([phrase.score(alone, [own], snr_db).values for own, snr_db in zip(reduced, noise, strict=True)])
    scores = (scores + scores.T) / 2
    best = scores[~np.eye(len(takes), dtype=bool)].max()
    agree = scores >= np.clip(best - _ODD_VOICE_GAP, _OTHER_VOICE, 0)
    belongs = [2 * (row.sum() - 1) >= len(takes) - 1 for row in agree]
    return _single_out(takes, belongs, _all_differ(takes, "different_voice", "the same person"))


def _all_differ(takes: Sequence[_Entry], reason: str, what: str) -> Refusal:
    numbers = " and ".join(str(take.number) for take in takes)
    return Refusal(reason, f"Takes {numbers} do not seem to be of {what}. Record them again.")


def _single_out(takes: Sequence[_Entry], belongs: Sequence[bool], doubt: Refusal) -> Refusal | None:
    """Set aside the takes that do not belong. If none does, none can be blamed, and `doubt` is returned."""
    if not any(belongs):
        return doubt if len(takes) > 1 else None
    for take, kept in zip(takes, belongs, strict=True):
        if not kept:
            take.set_aside(doubt.reason)
    return None

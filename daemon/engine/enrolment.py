"""From a speaker's takes to a voiceprint, with a report on each take.

It goes ahead when enough takes agree. The others are reported as not used, so that a client can ask for them again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sayso.daemon.engine import policy as rules
from sayso.daemon.engine.agreement import check_voices, check_words, found_in, set_aside_copies, single_out, states_of
from sayso.daemon.engine.screening import ODD, Candidate, TakeReport, screened, usable
from sayso.daemon.engine.wiring import wiring_fault
from sayso.dsp.refusal import Refusal
from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.recording import Audio, record
from sayso.models.frontend.take import Take
from sayso.models.scoring.free_speech import joined_for_enrolment
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.voiceprint import ENROLMENT, NO_STATES, Update, Voiceprint
from sayso.models.scoring.watchlist import voice_of
from sayso.models.world import CUSTOM, FREE, World

LEAST_TAKES = 2
LEAST_FREE_ENROLMENT_S = 6.0

_Built = tuple[Voiceprint | None, Refusal | None]  # and why the takes are in doubt, if none can be blamed


@dataclass(frozen=True)
class Enrolment:
    voiceprint: Voiceprint | None  # from the takes that could be used, even if the whole is refused
    takes: list[TakeReport]
    fingerprints: list[bytes]
    voice: bytes
    refusal: Refusal | None
    used: list[Take]  # the caller's part of each take from which the voiceprint was made


def check_take(world: World, audio: Audio) -> TakeReport:
    return screened(1, record(world, audio), "").report


def enrol(world: World, phrase: str, takes: Sequence[Audio]) -> Enrolment:
    return enrol_recorded(world, phrase, [record(world, audio) for audio in takes])


def enrol_recorded(world: World, phrase: str, recorded: Sequence[Take]) -> Enrolment:
    kind = world.kind(phrase)
    takes = [screened(number, whole, phrase) for number, whole in enumerate(recorded, 1)]
    set_aside_copies(usable(takes))
    voiceprint, doubt = None, None
    if usable(takes):
        build = _free if kind == FREE else _custom if kind == CUSTOM else _trained
        voiceprint, doubt = build(world, phrase, takes)
    used = [each.take for each in usable(takes)]
    if not used and (used := [each.take for each in takes if each.doubtful]):
        voiceprint = _of_free_speech(world, used)
    return Enrolment(
        voiceprint,
        [each.report for each in takes],
        [fingerprint for whole in recorded for fingerprint in (*whole.fingerprints(), *whole.later_fingerprints)],
        voice_of(world, used),
        doubt or _refusal(takes, kind),
        used,
    )


def supervised_update(world: World, voiceprint: Voiceprint, whole: Take) -> Update | None:
    """An update from a take known to be the speaker's, or None if enrolment would not use it."""
    phrase = Phrase.of(world, [voiceprint])
    if phrase.free:
        own = screened(1, whole, "")
        return Update.of(phrase.reduce([own.take.free()])[0]) if own.report.used else None
    found = None if wiring_fault(whole) else found_in(phrase, whole)
    if found is None or rules.unusable(found[0].quality):
        return None
    return Update.of(phrase.reduce(found[1].words)[0])


def _refusal(takes: Sequence[Candidate], kind: str) -> Refusal | None:
    used, unused = usable(takes), [each for each in takes if not each.report.used]
    speech_s = sum(each.take.quality.speech_s for each in used)
    odd = [each.report for each in unused if each.report.reason in ODD]
    is_enough = speech_s >= LEAST_FREE_ENROLMENT_S if kind == FREE else len(used) >= LEAST_TAKES
    if is_enough and len(used) >= len(odd):
        return None
    if odd:
        return Refusal(odd[0].reason, " ".join(report.message for report in odd))
    if unused:
        return Refusal(unused[0].report.reason, f"Take {unused[0].number} cannot be used. {unused[0].report.message}")
    if kind == FREE:
        needed = f"Free speech needs {LEAST_FREE_ENROLMENT_S:.0f} s of speech, and the takes hold {speech_s:.1f} s."
        return Refusal("too_short", f"{needed} Add more, or name the phrase if they all say the same one.")
    return Refusal("too_few_takes", f"A phrase needs at least {LEAST_TAKES} takes. Record another.")


def _free(world: World, text: str, takes: Sequence[Candidate]) -> _Built:
    phrase = Phrase(world, [text], [NO_STATES])
    long = [each for each in usable(takes) if each.take.quality.speech_s >= rules.LEAST_FREE_SPEECH_S]
    doubt = check_voices(world, phrase, long, [phrase.reduce([each.take.free()])[0] for each in long])
    return _of_free_speech(world, [each.take for each in usable(takes)]), doubt


def _of_free_speech(world: World, takes: Sequence[Take]) -> Voiceprint:
    phrase, runs = Phrase(world, [""], [NO_STATES]), joined_for_enrolment([take.free() for take in takes])
    voiceprint = Voiceprint.of(world.id, "", [phrase.reduce([run])[0] for run in runs], NO_STATES)
    return voiceprint.with_part(ENROLMENT, replace(voiceprint.part, takes=len(takes)))


def _custom(world: World, text: str, takes: Sequence[Candidate]) -> _Built:
    doubt = check_words(world, text, usable(takes))
    while candidates := usable(takes):  # an HMM that a stranger's take went into is made again without it
        states = states_of(world, candidates)
        phrase = Phrase(world, [text], [states])
        reduced = _reduced(phrase, candidates)
        doubt = doubt or check_voices(world, phrase, usable(takes), reduced)
        if len(usable(takes)) == len(candidates):
            return Voiceprint.of(world.id, text, reduced, states), doubt
    return None, doubt


def _reduced(phrase: Phrase, takes: Sequence[Candidate]) -> list[Statistics]:
    """Of the takes that are long enough for the phrase. The others are set aside."""
    reduced = []
    for each in takes:
        if alignment := each.take.aligned(phrase.hmms[0].gaussians):
            reduced += phrase.reduce(alignment.words)
        else:
            each.set_aside("different_phrase")
    return reduced


def _trained(world: World, text: str, takes: Sequence[Candidate]) -> _Built:
    phrase, candidates = Phrase(world, [text], [NO_STATES]), usable(takes)
    found = [found_in(phrase, each.whole) for each in candidates]
    other_words = Refusal("different_phrase", "The takes do not seem to hold this phrase.")
    doubt = single_out(candidates, [part is not None for part in found], other_words)
    for each, part in zip(candidates, found, strict=True):
        each.take = part[0] if part else each.take
    reduced = _reduced(phrase, usable(takes))
    aligned = usable(takes)
    doubt = doubt or check_voices(world, phrase, aligned, reduced)
    kept = [own for each, own in zip(aligned, reduced, strict=True) if each.report.used]
    return Voiceprint.of(world.id, text, kept, NO_STATES) if kept else None, doubt

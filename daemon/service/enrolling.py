"""Enrolling a speaker, or a voice on the watchlist, from whole recordings."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sayso.client.replies import Enrolled, Failure
from sayso.client.requests import Enroll, Watch
from sayso.daemon.engine import same_voice
from sayso.daemon.engine.enrolment import Enrolment, enrol
from sayso.daemon.engine.impostor_trials import voices_of
from sayso.daemon.engine.succession import new_part_name
from sayso.daemon.service.context import Service
from sayso.daemon.service.lockout import LOCKED, count_failure
from sayso.daemon.service.reports import wire_failure, wire_take
from sayso.daemon.service.uploads import decode_all
from sayso.daemon.store import audit, fingerprints, speakers, voiceprints, watched, worlds
from sayso.daemon.store.client_keys import Actor
from sayso.daemon.store.database import Session
from sayso.daemon.store.sealing import Key
from sayso.daemon.store.speakers import Speaker
from sayso.dsp.arrays import Floats
from sayso.dsp.refusal import Refusal
from sayso.models.frontend.recording import record
from sayso.models.scoring.voiceprint import Voiceprint
from sayso.models.scoring.watchlist import voice_of
from sayso.models.world import World

MAX_PHRASES = 64
_COMPARED = 4  # of the account's voiceprints, the longest
_ADMINS_ALLOWANCE = 1.0  # deviations: an admin could replace the voice anyway, so only a clear mismatch is refused

_WATCHED = Refusal("watchlist", "The voice matches one on the watchlist, and was not enrolled.")
_OTHER_VOICE = Refusal(
    "other_voice",
    "The voice does not match the one that this speaker has enrolled. If it is theirs, try again on the line that they "
    "enrolled from, or have an admin enrol it with other_voice.",
)


class _Account(NamedTuple):
    """What a speaker has enrolled already."""

    speaker: Speaker | None
    voiceprints: list[Voiceprint]


def enroll(service: Service, actor: Actor, request: Enroll) -> Enrolled | Failure:
    with service.store.reading() as session:
        speaker, _ = admit(service, session, actor, request)  # before the work, and again when it is stored
        account = _Account(speaker, _voiceprints(session, speaker) if speaker else [])
        comparable = _comparable(service, session, actor, request, account)
        for_prompts = _world_of_other_words(service, session, request.phrase, account)
        spaces = service.watched.spaces(session)
        watchlist_worlds = service.encoders.of_spaces(session, spaces, besides=service.world)
    enrolment = enrol(service.world, request.phrase, decode_all(request.takes, request.phrase))
    if enrolment.refusal is not None or enrolment.voiceprint is None:
        assert enrolment.refusal is not None
        return wire_failure(enrolment.refusal, enrolment.takes)
    used = [take.samples for take in enrolment.used]
    voices = [enrolment.voice, *(voice_of(world, [record(world, each) for each in used]) for world in watchlist_worlds)]
    is_other_voice = comparable is not None and _is_other_voice(actor, enrolment, used, *comparable)
    voiceprint = _also_under(for_prompts, enrolment.voiceprint, used) if for_prompts else enrolment.voiceprint
    if opinion := service.population.opinion:
        voiceprint = opinion.enrolled(voiceprint, enrolment.used)
        voices += [opinion.watched_voice(enrolment.used)] if spaces else []
    with service.store.writing() as session:
        session.lock(request.speaker)
        speaker, replacing = admit(service, session, actor, request)
        if (speaker and speaker.id) != (account.speaker and account.speaker.id):
            raise Refusal("voiceprint_changed", f"{request.speaker!r} was enrolled or erased meanwhile. Try again.")
        label = service.watched.match(session, *voices)
        if label or is_other_voice:
            return wire_failure(_refuse(service, session, actor, request, speaker, label), enrolment.takes)
        speaker = speaker or speakers.add(session, request.speaker, Key.generate())
        _store(service, session, request, speaker, voiceprint, enrolment.fingerprints, replacing)
        action = "replace" if replacing else "enroll"
        audit.record(session, actor.name, action, speaker.name, request.phrase, detail=request.consent)
    service.population.add(speaker, [voiceprint], enrolment.used)
    return Enrolled(speaker.name, request.phrase, [wire_take(take) for take in enrolment.takes])


def watch(service: Service, actor: Actor, request: Watch) -> Enrolled | Failure:
    enrolment = enrol(service.world, "", decode_all(request.takes, ""))
    if enrolment.refusal is not None:
        return wire_failure(enrolment.refusal, enrolment.takes)
    if not enrolment.voice:
        raise Refusal("no_watchlist", "This daemon's world cannot keep a watchlist. Use the built-in one.")
    voices = voices_of(enrolment.used, service.population.opinion)
    with service.store.writing() as session:
        worlds.keep(session, service.world.id, service.world.data)
        watched.add(session, request.label, voices, time.time())
        audit.record(session, actor.name, "watch", detail=request.label)
    return Enrolled(request.label, "", [wire_take(take) for take in enrolment.takes])


def admit(service: Service, session: Session, actor: Actor, request: Enroll) -> tuple[Speaker | None, bool]:
    """The speaker, if they exist, and whether a voiceprint is to be replaced."""
    speakers.refuse_if_opted_out(session, request.speaker)
    speaker = speakers.find(session, request.speaker)
    if service.settings.require_consent and not (request.consent or (speaker and speaker.consent)):
        raise Refusal("consent_required", "This daemon enrols nobody without a note of their consent. Pass one.")
    enrolled = voiceprints.phrases(session, speaker) if speaker else []
    replacing = request.phrase in enrolled
    if replacing and not request.replace:
        what = voiceprints.describe_phrase(request.phrase)
        message = f"{request.speaker!r} is already enrolled for {what}. Ask to replace the voiceprint to start again."
        raise Refusal("already_enrolled", message)
    if not replacing and len(enrolled) >= MAX_PHRASES:
        raise Refusal("too_many_phrases", f"{request.speaker!r} has {MAX_PHRASES} phrases. Delete one first.")
    if not actor.has_role("admin"):
        if request.other_voice:
            raise Refusal("forbidden", "Only an admin may enrol a voice that does not match the speaker's.")
        if speaker and speaker.locked_until > time.time():
            raise Refusal("locked", LOCKED)
    return speaker, replacing


def _voiceprints(session: Session, speaker: Speaker) -> list[Voiceprint]:
    """Without any that is damaged, so that it can be replaced."""
    found = []
    for phrase in voiceprints.phrases(session, speaker):
        try:
            found.append(voiceprints.get(session, speaker, phrase).voiceprint)
        except Refusal:
            continue
    return found


def _comparable(
    service: Service, session: Session, actor: Actor, request: Enroll, account: _Account
) -> tuple[World, list[Voiceprint]] | None:
    """The voiceprints that the new takes must match, and a world for them. None if there is nothing to match."""
    own = account.voiceprints
    if actor.has_role("admin"):  # who, by replacing a voiceprint, says that the voice may differ
        own = [] if request.other_voice or (request.replace and request.phrase in [v.phrase for v in own]) else own
    elif account.speaker and not own:
        raise Refusal("store_damaged", "The speaker's voiceprints are damaged. An admin can enrol them again.")
    if not own:
        return None
    longest = sorted(own, key=lambda voiceprint: -voiceprint.part.first_s)[:_COMPARED]
    world, _ = service.encoders.choose(session, longest[:1])
    return world, service.encoders.under(session, world, longest)


def _is_other_voice(
    actor: Actor, enrolment: Enrolment, used: Sequence[Floats], world: World, own: Sequence[Voiceprint]
) -> bool:
    takes = enrolment.used if world is enrolment.used[0].world else [record(world, samples) for samples in used]
    takes = [take for take in takes if take.segments]
    least = -_ADMINS_ALLOWANCE if actor.has_role("admin") else 0.0
    return not (takes and same_voice.likeness(own, takes) >= least)


def _world_of_other_words(service: Service, session: Session, phrase: str, account: _Account) -> World | None:
    """The older world that a new word must be enrolled under too, to share prompts with the speaker's others."""
    words = [each for each in account.voiceprints if voiceprints.is_word(each.phrase) and each.phrase != phrase]
    if not (words and voiceprints.is_word(phrase)):
        return None
    world, _ = service.encoders.for_prompts(session, words)
    return world if world is not service.world and world.can_enrol(phrase) else None


def _also_under(world: World, voiceprint: Voiceprint, takes: Sequence[Floats]) -> Voiceprint:
    older = enrol(world, voiceprint.phrase, takes).voiceprint
    return replace(voiceprint, parts={new_part_name(): older.part, **voiceprint.parts}) if older else voiceprint


def _refuse(
    service: Service, session: Session, actor: Actor, request: Enroll, speaker: Speaker | None, label: str | None
) -> Refusal:
    """Record a voice that is on the watchlist or is not the account's. Trying voices is guessing, and is counted."""
    refusal = _WATCHED if label else _OTHER_VOICE
    who = (actor.name, "enroll", request.speaker, request.phrase)
    audit.record(session, *who, decision="reject", reason=refusal.reason, detail=label)
    if speaker and not actor.has_role("admin"):
        count_failure(service.settings, speaker, time.time())
        speakers.save(session, speaker)
    return refusal


def _store(
    service: Service,
    session: Session,
    request: Enroll,
    speaker: Speaker,
    voiceprint: Voiceprint,
    heard: Sequence[bytes],
    replacing: bool,
) -> None:
    now = time.time()
    if replacing:
        voiceprints.erase(session, speaker, request.phrase)
    worlds.keep(session, service.world.id, service.world.data)
    voiceprints.add(session, speaker, voiceprints.Stored(voiceprint, now))
    fingerprints.remember_enrolment(session, speaker, request.phrase, heard)
    speaker.used_at = now
    if request.consent:
        speaker.consent, speaker.consent_at = request.consent, now
    speakers.save(session, speaker)

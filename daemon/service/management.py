"""The operations that carry no audio."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

from sayso.client import replies, requests
from sayso.client.replies import Done
from sayso.daemon.engine.succession import progress, usable_parts
from sayso.daemon.service.context import Service
from sayso.daemon.service.thresholds import thresholds
from sayso.daemon.store import audit, integrity, marks, prompts, speakers, updates, voiceprints, watched
from sayso.daemon.store.client_keys import Actor
from sayso.daemon.store.database import Session
from sayso.daemon.store.speakers import Speaker
from sayso.dsp.refusal import Refusal

FEWEST_PROMPT_WORDS = 3


def issue_prompt(service: Service, actor: Actor, request: requests.IssuePrompt) -> replies.Prompt:
    with service.store.writing() as session:
        speaker = speakers.get_for_change(session, request.speaker)
        words = list(filter(voiceprints.is_word, voiceprints.phrases(session, speaker)))
        _require_enough(words)  # first, or a vocabulary could be used to guess a pass-phrase of one word
        if request.vocabulary is not None:
            if missing := [word for word in request.vocabulary if word not in words]:
                raise Refusal("unknown_phrase", f"{missing[0]!r} is not a word that {speaker.name!r} has enrolled.")
            words = sorted(set(request.vocabulary))
        if len(voiceprints.worlds_of(session, speaker)) > 1:
            stored = [voiceprints.get(session, speaker, word).voiceprint for word in words]
            _, words = service.encoders.for_prompts(session, stored)
        _require_enough(words)
        return prompts.issue(session, speaker, words, request.words, time.time(), service.settings.prompt_seconds)


def _require_enough(words: list[str]) -> None:
    if len(words) < FEWEST_PROMPT_WORDS:
        message = f"A prompt needs {FEWEST_PROMPT_WORDS} or more words to draw from, each enrolled as a phrase."
        raise Refusal("too_few_words", f"{message} There are {len(words)}.")


def list_speakers(service: Service, actor: Actor, request: requests.ListSpeakers) -> replies.SpeakerPage:
    with service.store.reading() as session:
        page = speakers.page(session, request.after, request.limit, time.time())
    return replies.SpeakerPage(page, page[-1].speaker if len(page) == request.limit else None)


def show(service: Service, actor: Actor, request: requests.Show) -> replies.Speaker:
    with service.store.reading() as session:
        speaker = speakers.get(session, request.speaker)
        stored = [voiceprints.get(session, speaker, phrase) for phrase in voiceprints.phrases(session, speaker)]
        summaries = [_summarise(service, session, each) for each in stored]
    locked_until = speaker.locked_until if speaker.locked_until > time.time() else None
    return replies.Speaker(
        speaker.name, summaries, speaker.failures, locked_until, speaker.consent, speaker.consent_at, speaker.used_at
    )


def delete(service: Service, actor: Actor, request: requests.Delete) -> Done:
    with _changing(service, actor, "delete", request.speaker, request.phrase) as (session, speaker):
        if request.phrase is None or [request.phrase] == voiceprints.phrases(session, speaker):
            speakers.erase(session, speaker)
            what = repr(speaker.name)
        else:
            voiceprints.erase(session, speaker, *voiceprints.chosen_phrases(session, speaker, request.phrase))
            what = f"the voiceprint of {speaker.name!r} for {voiceprints.describe_phrase(request.phrase)}"
    return _erased(service, f"Deleted {what}.")


def history(service: Service, actor: Actor, request: requests.ListUpdates) -> replies.History:
    with service.store.reading() as session:
        speaker = speakers.get(session, request.speaker)
        voiceprints.chosen_phrases(session, speaker, request.phrase)
        return replies.History(speaker.name, updates.history(session, speaker, request.phrase))


def confirm(service: Service, actor: Actor, request: requests.Confirm) -> Done:
    with _changing(service, actor, "confirm", request.speaker, detail=f"update {request.update}") as (session, speaker):
        updates.confirm(session, speaker, request.update)
    return Done(f"Confirmed update {request.update} of {speaker.name!r}.")


def revoke(service: Service, actor: Actor, request: requests.Revoke) -> Done:
    with _changing(service, actor, "revoke", request.speaker, detail=f"update {request.update}") as (session, speaker):
        updates.revoke(session, speaker, request.update)
    return Done(f"Revoked update {request.update} of {speaker.name!r}.")


def rollback(service: Service, actor: Actor, request: requests.Rollback) -> Done:
    target = f"to update {request.to}" if request.to else "to the enrolment"
    with _changing(service, actor, "rollback", request.speaker, request.phrase, target) as (session, speaker):
        updates.roll_back(session, speaker, request.phrase, request.to)
    return Done(f"Rolled {speaker.name!r} back {target}.")


def unlock(service: Service, actor: Actor, request: requests.Unlock) -> Done:
    with _changing(service, actor, "unlock", request.speaker) as (_, speaker):
        speaker.failures, speaker.locked_until = 0, 0.0
    return Done(f"Unlocked {speaker.name!r}.")


def opt_out(service: Service, actor: Actor, request: requests.OptOut) -> Done:
    with service.store.writing() as session:
        session.lock(request.speaker)
        if speaker := speakers.find(session, request.speaker):
            speakers.erase(session, speaker)
        else:
            speakers.refuse_if_like_enrolled(session, request.speaker)
        speakers.opt_out(session, request.speaker, time.time())
        audit.record(session, actor.name, "opt_out", request.speaker)
    return _erased(service, f"{request.speaker!r} has opted out: no voice data is kept, and enrolment is refused.")


def opt_in(service: Service, actor: Actor, request: requests.OptIn) -> Done:
    if not request.consent:
        raise Refusal("consent_required", "Say how the speaker gave their consent.")
    with service.store.writing() as session:
        session.lock(request.speaker)
        speakers.opt_in(session, request.speaker)
        if speaker := speakers.find(session, request.speaker):
            speaker.consent, speaker.consent_at = request.consent, time.time()
            speakers.save(session, speaker)
        audit.record(session, actor.name, "opt_in", request.speaker, detail=request.consent)
    return Done(f"Recorded the consent of {request.speaker!r}.")


def unwatch(service: Service, actor: Actor, request: requests.Unwatch) -> Done:
    with service.store.writing() as session:
        watched.remove(session, request.label)
        audit.record(session, actor.name, "unwatch", detail=request.label)
    return _erased(service, f"Took {request.label!r} off the watchlist.")


def list_watched(service: Service, actor: Actor, request: requests.ListWatched) -> replies.WatchedPage:
    with service.store.reading() as session:
        page = watched.page(session, request.after, request.limit)
    return replies.WatchedPage(page, page[-1].label if len(page) == request.limit else None)


def search_audit(service: Service, actor: Actor, request: requests.Audit) -> replies.AuditPage:
    with service.store.reading() as session:
        page = audit.search(session, request)
    return replies.AuditPage(page, page[-1].id if len(page) == request.limit else None)


def status(service: Service, actor: Actor, request: requests.GetStatus) -> replies.Status:
    with service.store.reading() as session:
        enrolled = speakers.count(session)
        counts = voiceprints.count_by_world(session)
        models = [replies.Model(world, count, service.encoders.is_current(session, world)) for world, count in counts]
    return replies.Status(
        version=metadata.version("sayso"),
        uptime_s=time.monotonic() - service.started,
        store=service.store.engine.name,
        world=service.world.id,
        preset=service.world.preset,
        false_accept_rate=service.settings.false_accept_rate,
        speakers=enrolled,
        live_calls=service.live_calls,
        role=actor.role,
        models=models,
        thresholds=thresholds(service),
    )


def health(service: Service, actor: Actor, request: requests.Health) -> Done:
    with service.store.writing() as session:
        marks.renew(session, "health")
    integrity.refuse_shared_damage(service.store)
    return Done("The daemon is taking calls, and can write to its store.")


@contextmanager
def _changing(
    service: Service, actor: Actor, action: str, name: str, phrase: str | None = None, detail: str | None = None
) -> Iterator[tuple[Session, Speaker]]:
    """One audited transaction on a speaker."""
    with service.store.writing() as session:
        speaker = speakers.get_for_change(session, name)
        yield session, speaker
        speakers.save(session, speaker)
        audit.record(session, actor.name, action, name, phrase, detail=detail)


def _erased(service: Service, message: str) -> Done:
    if not service.store.scrub():
        message += " A reader such as a backup holds the store's log, which will be emptied when it has finished."
    return Done(message)


def _summarise(service: Service, session: Session, stored: voiceprints.Stored) -> replies.VoiceprintSummary:
    voiceprint = stored.voiceprint.using(usable_parts(stored.voiceprint)[0])
    successor = service.encoders.successor(session, voiceprint)
    digest = voiceprint.digest
    return replies.VoiceprintSummary(
        voiceprint.phrase,
        voiceprint.part.world_id,
        int(voiceprint.part.takes),
        int(voiceprint.updates),
        stored.enrolled_at,
        digest,
        progress(voiceprint, voiceprint.parts[successor]) if successor else 0.0,
    )

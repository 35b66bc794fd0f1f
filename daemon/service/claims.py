"""A verification's first visit to the store: `prepare` loads all that scoring the audio will need."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sayso.client.limits import MAX_WORDS
from sayso.client.requests import Open
from sayso.daemon.engine import succession
from sayso.daemon.engine.attempt import Attempt, Terms
from sayso.daemon.engine.evidence import Evidence
from sayso.daemon.engine.opinion import SecondOpinion
from sayso.daemon.engine.policy import ATTEMPT_SHARES, Verdict
from sayso.daemon.outcomes import outcome_of
from sayso.daemon.service.context import Service
from sayso.daemon.service.validation import validated, within
from sayso.daemon.settings import Settings
from sayso.daemon.store import attempts, prompts, speakers, voiceprints
from sayso.daemon.store.client_keys import Credentials, authorise
from sayso.daemon.store.database import Session
from sayso.daemon.store.speakers import Speaker
from sayso.dsp.refusal import Refusal
from sayso.models.frontend.recording import record
from sayso.models.phrase_text import resolve_phrase
from sayso.models.scoring.rival_words import MOST_RIVALS
from sayso.models.scoring.voiceprint import Voiceprint
from sayso.models.scoring.watchlist import voice_of
from sayso.models.world import World


@dataclass(slots=True)
class Claim:
    """That a caller is a certain speaker."""

    request: Open
    credentials: Credentials
    version: tuple[int, int]  # the speaker's id and epoch when the voiceprints were read
    phrase: str = ""
    failed_before: int = 0  # attempts of the same call
    barred: str | None = None  # why it cannot be accepted, whatever is said: locked, too_many_attempts, unknown_phrase
    words: Sequence[Voiceprint] = ()
    successor: tuple[World, succession.Successors] | None = None  # the encoder that the words are moving to
    watchlist_worlds: Sequence[World] = ()  # other than the one that scores the words
    has_opinion: bool = False
    watchlist_opinion: SecondOpinion | None = None
    terms: Terms | None = None  # if another process can hear it as well as this one
    attempt: Attempt | None = None  # None once concluded
    abandoned: bool = False
    is_answered: bool = False  # it was barred and told so at once, and its audio is heard only to be remembered
    verdict: Verdict | None = None
    evidence: Evidence | None = None
    voice: Callable[[], bytes] = bytes  # for the watchlist, so it is worked out only if there is one
    other_voices: list[bytes] = field(default_factory=list)  # in the spaces of other models

    @property
    def is_slow(self) -> bool:
        """Whether `conclude` may analyse the audio again, which is too much for the socket's thread."""
        return bool(self.successor or self.watchlist_worlds or self.has_opinion)

    def conclude(self) -> None:
        """Score the audio. This comes before `settle`, so that no lock is held meanwhile."""
        attempt, self.attempt = self.attempt, None
        if attempt is None:
            return
        verdict, self.evidence = attempt.conclude(), attempt.evidence
        self.voice, self.verdict = attempt.voice, verdict
        if self.evidence is None:
            return
        take = self.evidence.take
        self.other_voices = [voice_of(world, [record(world, take.samples)]) for world in self.watchlist_worlds]
        if self.watchlist_opinion:
            self.other_voices.append(self.watchlist_opinion.watched_voice([take]))
        if self.successor and verdict.updates:
            world, successors = self.successor
            more = succession.contributions(world, self.words, successors, take.samples, self.evidence)
            updates = {word: own | more[word] if word in more else own for word, own in verdict.updates.items()}
            self.verdict = replace(verdict, updates=updates)


def prepare(service: Service, openings: Sequence[tuple[Credentials, Open]]) -> list[Claim | Refusal]:
    """Load what each (credentials, request) needs."""
    with service.store.reading() as session:
        fatal = service.store.driver_error
        return [outcome_of(partial(_prepare_one, service, session, *opening), fatal) for opening in openings]


def _prepare_one(service: Service, session: Session, credentials: Credentials, request: Open) -> Claim:
    actor = authorise(session, credentials, "verify")
    request = validated(request)
    speaker, now = speakers.get(session, request.speaker), time.time()
    claim = Claim(request, credentials, (speaker.id, speaker.epoch))
    try:
        claim.phrase, parts = _choose_phrase(service.settings, session, speaker, request, now)
    except Refusal as refusal:
        if refusal.reason != "unknown_phrase" or actor.has_role("enrol"):
            raise
        claim.barred = refusal.reason  # this key cannot list the phrases, so it is guessing, and the guess is counted
        return claim
    policy = service.policy.at_most(request.false_accept_rate)
    if request.call is not None:
        claim.failed_before = attempts.failed(session, speaker, request.call, now)
        if claim.failed_before < len(ATTEMPT_SHARES):
            policy = policy.for_attempt(claim.failed_before)
        else:
            claim.barred = "too_many_attempts"
    if speaker.locked_until > now:
        claim.barred = "locked"
    loaded = {part: voiceprints.get(session, speaker, part).voiceprint for part in set(parts)}
    encoders = service.encoders
    world, claim.words = encoders.choose(session, [loaded[part] for part in parts])
    if not claim.barred:
        if request.adapt and service.settings.adapt != "off" and (names := encoders.successors(session, claim.words)):
            claim.successor = encoders.current, names
        spaces = service.watched.spaces(session)
        claim.watchlist_worlds = encoders.of_spaces(session, spaces, besides=world)
        claim.watchlist_opinion = policy.opinion if spaces else None
    vocabulary = _other_words(service, session, speaker, world, parts) if len(parts) > 1 else []
    terms = Terms(claim.words, policy, request.encoding, request.rate, vocabulary)
    claim.attempt, claim.has_opinion = terms.attempt(world), policy.opinion is not None
    if world is encoders.current and not (claim.barred or claim.is_slow):
        claim.terms = terms
    return claim


def _other_words(
    service: Service, session: Session, speaker: Speaker, world: World, asked: Sequence[str]
) -> list[Voiceprint]:
    """The speaker's words that a prompt does not hold, and that each of its own must beat."""
    names = [name for name in voiceprints.phrases(session, speaker) if voiceprints.is_word(name) and name not in asked]
    words = (voiceprints.get(session, speaker, name).voiceprint for name in names[:MOST_RIVALS])
    return service.encoders.under(session, world, words)


def _choose_phrase(
    settings: Settings, session: Session, speaker: Speaker, request: Open, now: float
) -> tuple[str, list[str]]:
    """What the caller is to say, and the enrolled phrases that make it up."""
    enrolled = voiceprints.phrases(session, speaker)
    phrase = request.phrase
    if request.prompt is not None:
        phrase = prompts.phrase_of(session, speaker, request.prompt, now)
        if request.phrase not in (None, phrase):
            raise Refusal("bad_prompt", "The phrase is not this prompt's. Pass the prompt alone.")
    elif phrase is None:
        if len(enrolled) != 1:
            raise Refusal("which_phrase", f"{speaker.name!r} has {len(enrolled)} phrases. Say which one to use.")
        phrase = enrolled[0]
    if phrase in enrolled:
        return phrase, [phrase]
    try:
        parts = resolve_phrase(phrase, enrolled)
    except Refusal:
        raise voiceprints.unknown_phrase(speaker, phrase) from None
    within(len(parts), 1, MAX_WORDS, "The number of words")
    if settings.require_issued_prompts and request.prompt is None:
        raise Refusal("bad_prompt", "This daemon takes only the word sequences that it has issued. Ask for a prompt.")
    return phrase, parts

"""Synthetic takes and worlds that the engine's tests share."""

from functools import cache

from worlds import PHRASE, WORDS, labelled_takes, world_of

from sayso.daemon.engine.attempt import Attempt
from sayso.daemon.engine.enrolment import enrol
from sayso.daemon.engine.policy import Policy, unless_replayed
from sayso.tools.simulation.voices import say

__all__ = ["PHRASE", "WORDS", "labelled_takes", "verify", "voiceprint_of", "world_of"]


@cache
def voiceprint_of(kind, voice=1, phrase=PHRASE):
    enrolment = enrol(world_of(kind), phrase, [say(voice, phrase, take) for take in range(3)])
    assert enrolment.refusal is None
    return enrolment.voiceprint


def verify(world, voiceprints, samples, heard=(), rate=0.01):
    attempt = Attempt(world, voiceprints, Policy(rate))
    attempt.feed_samples(samples)
    return unless_replayed(attempt.conclude(), lambda: heard)

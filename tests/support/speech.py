"""Synthetic takes and worlds that the engine's tests share."""

from functools import cache

from sayso.daemon.engine.attempt import Attempt
from sayso.daemon.engine.enrolment import enrol
from sayso.daemon.engine.policy import Policy, unless_replayed
from sayso.models.fitting.labelled import LabelledTake
from sayso.models.fitting.training import train_world
from sayso.models.world import World
from sayso.tools.simulation.voices import say

PHRASE = "open sesame please"
WORDS = ["north", "seven", "apple", "river"]


@cache
def labelled_takes():
    phrases = [PHRASE, *WORDS]
    return [LabelledTake(say(v, p, t), f"v{v}", p) for v in range(20, 30) for t in range(4) for p in phrases]


@cache
def world_of(kind):
    if kind == "builtin":
        return World.builtin()
    return train_world(labelled_takes(), "paper" if kind == "paper" else "default")


@cache
def voiceprint_of(kind, voice=1, phrase=PHRASE):
    enrolment = enrol(world_of(kind), phrase, [say(voice, phrase, take) for take in range(3)])
    assert enrolment.refusal is None
    return enrolment.voiceprint


def verify(world, voiceprints, samples, heard=(), rate=0.01):
    attempt = Attempt(world, voiceprints, Policy(rate))
    attempt.feed_samples(samples)
    return unless_replayed(attempt.conclude(), lambda: heard)

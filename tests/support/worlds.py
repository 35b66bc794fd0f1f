"""Worlds trained on synthetic voices. They need no daemon code, so tests/mutate.py trains them only once."""

from functools import cache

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

"""Labelled takes, and their analysis in bounded memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from sayso.dsp.arrays import RATE, Floats
from sayso.models.fitting.groups import AnalysedTake
from sayso.models.frontend.recording import record
from sayso.models.frontend.take import Take
from sayso.models.phrase_text import canonical_phrase
from sayso.models.world import World

_KEPT_S = 5000.0  # of audio, at about 100 kB a second. Later takes are analysed again whenever they are needed

Reporter = Callable[[str, int, int], None]  # the stage, steps done, steps in all


class Labelled(Protocol):
    """A take whose samples may be read from disk each time."""

    @property
    def samples(self) -> Floats: ...
    @property
    def speaker(self) -> str: ...
    @property
    def phrase(self) -> str: ...


class LabelledTake(NamedTuple):
    samples: Floats
    speaker: str
    phrase: str


def hear(world: World, takes: Sequence[Labelled], progress: Reporter) -> list[AnalysedTake]:
    """The takes that hold speech, through the world's front end."""
    heard, seconds = [], 0.0
    for done, take in enumerate(takes, 1):
        if (whole := record(world, take.samples)).segments:
            seconds += sum(len(segment.samples) for segment in whole.audio) / RATE
            # A copy is given out, so that what it works out is not kept.
            again = partial(replace, whole) if seconds < _KEPT_S else partial(_analysed, world, take)
            heard.append(AnalysedTake(take.speaker, canonical_phrase(take.phrase), again))
        progress("Listening", done, len(takes))
    return heard


def _analysed(world: World, take: Labelled) -> Take:
    return record(world, take.samples)

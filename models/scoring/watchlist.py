"""Known fraudsters' voices, checked against a caller's in a few matrix products.

A voice is a unit vector behind a tag that names its space: a world's, or a second opinion's. An entry, or a caller, may
have a voice in several spaces. The enrolled speakers' voices show what an innocent caller scores, and so the threshold.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.frontend.take import Take
from sayso.models.scoring.population import Tail, deviate
from sayso.models.scoring.projection import unit
from sayso.models.scoring.second_voice import voice_backend
from sayso.models.world import World

FALSE_ALARMS = 0.01  # of innocent calls, for a list of FULL_LIST or more; a shorter list has fewer in proportion
_FULL_LIST = 100
_LEAST_SPEAKERS, _ENTRIES_FITTED = 16, 128
# With too few speakers enrolled: the cosine that one call in a thousand by another voice reaches, and its rise for a
# list ten times as long.
_SAME_VOICE, _TENFOLD = 0.47, 0.07
_LISTED_THEMSELVES = 5.0  # deviations, above which an enrolled speaker is taken to be the listed person
_OPINION_WEIGHT = 2.0
_TAG_BYTES = 4

Voices = Sequence[bytes]  # of one person: under a world first, and then under any others


def voice_of(world: World, takes: Sequence[Take]) -> bytes:
    """A voice whatever its words. Empty if the world has no space for one."""
    spoken = [take.departure() for take in takes if take.segments]
    return voice_from(world, np.add.reduce(spoken)) if spoken else b""


def voice_from(world: World, departure: Floats) -> bytes:
    backend = voice_backend(world)
    return tagged(space_of(world), backend.direction(departure)) if backend else b""


def tagged(space: bytes, vector: Floats) -> bytes:
    return space[:_TAG_BYTES] + unit(vector).astype("<f4").tobytes()


def space_of(world: World) -> bytes:
    return world.voice_space.to_bytes(_TAG_BYTES)


class _Space(NamedTuple):
    """Entries' cosines in one space, about the population's centre, normalised on both sides (S-norm)."""

    centre: Floats
    population: Floats
    entries: Floats
    means: Floats
    spreads: Floats

    @classmethod
    def of(cls, entries: Floats, population: Floats) -> _Space:
        centre = population.mean(axis=0)
        population, entries = unit(population - centre), unit(entries - centre)
        cosines = entries @ population.T
        return cls(centre, population, entries, cosines.mean(axis=1), cosines.std(axis=1) + 1e-6)

    def scores(self, callers: Floats, others: Floats) -> Floats:
        """(callers, entries). `others` (callers, population) is 0 for a caller's own voices and 1 for the rest."""
        callers = unit(callers - self.centre)
        cosines, usual = callers @ self.entries.T, callers @ self.population.T
        shares = others / others.sum(axis=1, keepdims=True)
        mean = (usual * shares).sum(axis=1, keepdims=True)
        spread = np.sqrt(((usual - mean) ** 2 * shares).sum(axis=1, keepdims=True)) + 1e-6
        normalised: Floats = ((cosines - self.means) / self.spreads + (cosines - mean) / spread) / 2
        return normalised


class _Section:
    """The entries that have voices in the same spaces."""

    def __init__(self, entries: Sequence[Floats], population: Sequence[Floats], owners: Sequence[int], listed: int):
        """`entries` and `population` hold a matrix for each space."""
        self._entries, self._spaces = entries, []
        self._threshold = _SAME_VOICE + _TENFOLD * math.log10(listed)
        if len(set(owners)) < _LEAST_SPEAKERS:
            return
        self._spaces = list(map(_Space.of, entries, population, strict=True))
        speakers = np.array(owners)
        scores = self._scores(population, (speakers[:, None] != speakers).astype(np.float32))[:, :_ENTRIES_FITTED]
        spread = float(scores.std()) + 1e-6
        innocent = scores[scores < _LISTED_THEMSELVES * spread] / spread
        tail = Tail.of(innocent, len(set(owners)), len(set(owners)) * scores.shape[1])
        rate = FALSE_ALARMS / max(listed, _FULL_LIST)
        self._threshold = spread * (deviate(rate) + max(tail.shift(rate), 0.0))

    def margins(self, voices: Sequence[Floats]) -> Floats:
        """For each entry, above 0 where the caller matches it."""
        if not self._spaces:
            return self._entries[0] @ voices[0] - self._threshold
        everyone = np.ones((1, len(self._spaces[0].population)), np.float32)
        margins: Floats = self._scores([voice[None] for voice in voices], everyone)[0] - self._threshold
        return margins

    def _scores(self, callers: Sequence[Floats], others: Floats) -> Floats:
        own, *opinions = (space.scores(each, others) for space, each in zip(self._spaces, callers, strict=True))
        return own + _OPINION_WEIGHT * opinions[0] if opinions else own


class Watchlist:
    def __init__(self, entries: Sequence[Voices], population: Sequence[tuple[int, Voices]] = ()) -> None:
        """`population` holds some enrolled speakers' numbers, each with the voices of one take."""
        self.spaces = {voices[0][:_TAG_BYTES] for voices in entries}  # of worlds
        callers = [(speaker, _by_space(voices)) for speaker, voices in population]
        rows: dict[tuple[bytes, ...], list[int]] = defaultdict(list)
        vectors = list(map(_by_space, entries))
        for row, own in enumerate(vectors):
            rows[tuple(own)[:1]].append(row)
            if len(own) > 1:
                rows[tuple(own)].append(row)
        self._sections = {}
        for spaces, own_rows in sorted(rows.items(), key=lambda item: -len(item[0])):
            known = [(speaker, voices) for speaker, voices in callers if voices.keys() >= set(spaces)]
            listed = [np.array([vectors[row][space] for row in own_rows]) for space in spaces]
            usual = [np.array([voices[space] for _, voices in known]) for space in spaces]
            self._sections[spaces] = own_rows, _Section(listed, usual, [speaker for speaker, _ in known], len(entries))

    def match(self, voices: Voices) -> int | None:
        """The entry that a caller matches. Each is judged once, in as many of its spaces as the caller has."""
        caller = _by_space(voices)
        margins: dict[int, float] = {}
        for spaces, (rows, section) in self._sections.items():
            if caller.keys() >= set(spaces):
                found = section.margins([caller[space] for space in spaces]).tolist()
                margins = dict(zip(rows, found, strict=True)) | margins
        best = max(margins, key=margins.__getitem__, default=None)
        return best if best is not None and margins[best] > 0 else None


def _by_space(voices: Voices) -> dict[bytes, Floats]:
    return {voice[:_TAG_BYTES]: np.frombuffer(voice, "<f4", offset=_TAG_BYTES) for voice in voices if voice}

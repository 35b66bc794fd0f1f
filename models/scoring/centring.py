"""Comparing mean voices about the enrolled population's own centre, and not about the world's.

All of a deployment's callers share something: a language, a network, the words of a phrase. It makes impostors look
alike, and some more than others, so no threshold can make up for it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.scoring.population import Pair, between_people

_LEAST_SPEAKERS = 5  # of one phrase
_PRIOR_SPEAKERS = 3.0  # the centre is shrunk towards the world's by this many voices


class Centre(NamedTuple):
    voice: Floats
    level: float  # the mean change among impostors, which is given back so that scores keep their scale

    def change(self, voiceprints: Floats, takes: Floats) -> Floats:
        """In the cosine of these mean voices."""
        return cosines(voiceprints - self.voice, takes - self.voice) - cosines(voiceprints, takes) - self.level


class Centred(NamedTuple):
    centres: Mapping[str, Centre]  # by phrase
    pairs: list[Pair]  # with the scores that they have about those centres

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Self:
        pairs = between_people(pairs)
        voices: dict[str, dict[int, Floats]] = defaultdict(dict)
        for pair in pairs:
            if pair.voices and pair.speaker not in (own := voices[pair.voices.phrase]):
                own[pair.speaker] = pair.voices.vectors[1:].mean(axis=0)
            if pair.voices:
                own[pair.claimed] = pair.voices.vectors[0]
        shares = {text: share for text, own in voices.items() if (share := share_of_each(len(own)))}
        means = {text: share * np.sum(list(voices[text].values()), axis=0) for text, share in shares.items()}
        changes = {}
        for number, pair in enumerate(pairs):
            if pair.voices and (text := pair.voices.phrase) in means:
                # A real impostor is not part of the centre, so the speaker of each trial is left out of it.
                centre = Centre(means[text] - shares[text] * voices[text][pair.speaker], 0.0)
                changes[number] = centre.change(pair.voices.vectors[0], pair.voices.vectors[1:]), pair.voices.weights
        level = float(np.concatenate([change for change, _ in changes.values()]).mean()) if changes else 0.0
        for number, (change, weights) in changes.items():
            pairs[number] = pairs[number]._replace(scores=pairs[number].scores + weights * (change - level))
        return cls({text: Centre(mean, level) for text, mean in means.items()}, pairs)


def share_of_each(speakers: int) -> float:
    """Of each speaker's voice, in the centre of so many."""
    return 1 / (speakers + _PRIOR_SPEAKERS) if speakers >= _LEAST_SPEAKERS else 0.0


def cosines(these: Floats, those: Floats) -> Floats:
    found: Floats = np.vecdot(these, those) / np.sqrt(np.vecdot(these, these) * np.vecdot(those, those) + 1e-12)
    return found

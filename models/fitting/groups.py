"""Labelled takes, aligned and sorted into groups within which any voiceprint can be tried against any take."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.alignment.hmm import Hmm
from sayso.models.alignment.statistics import Statistics
from sayso.models.alignment.topology import custom_states
from sayso.models.frontend.take import Take
from sayso.models.scoring.free_speech import runs_of
from sayso.models.world import World

CUSTOM_HMM_TAKES = 2
_IMPOSTORS, _TAKES_PER_IMPOSTOR = 12, 4  # for each custom phrase, so that the work grows no faster than the takes
_FREE_LENGTHS_S = (1, 1.5, 2, 3, 5, 8)
_HEADROOM = 64  # for the sums of a long take


@dataclass(frozen=True)
class AnalysedTake:
    speaker: str
    phrase: str
    whole: Callable[[], Take]  # which may have to analyse the audio again


class Takes:
    """One speaker's part of a group. Raw statistics are most of training's memory, so they are held in 16 bits."""

    def __init__(self, raw: Statistics, snr_db: Floats, fits: Floats) -> None:
        self._raw = raw.like((raw.values / _HEADROOM).astype(np.float16))
        self.snr_db, self.fits = snr_db, fits

    @property
    def raw(self) -> Statistics:
        return self._raw.like(np.multiply(self._raw.values, _HEADROOM, dtype=np.float32))


@dataclass(frozen=True)
class Group:
    phrase: str
    hmm: Hmm
    speakers: dict[str, Takes]
    owner: str | None = None  # of a custom phrase: its only claimant, whose first takes made the HMM

    def claimants(self, among: Collection[str]) -> list[str]:
        return [name for name in self.speakers if name in among and self.owner in (None, name)]

    def centred(self, among: Collection[str]) -> Self:
        """This group with its world voices measured from these speakers alone."""
        total = reduce(add, (self.speakers[name].raw.total() for name in self.claimants(among)))
        origins = (total.sums + 1e-3 * self.hmm.origins) / (total.counts[:, None] + 1e-3)
        return replace(self, hmm=replace(self.hmm, origins=origins))


def by_phrase(takes: Iterable[AnalysedTake]) -> dict[str, list[AnalysedTake]]:
    return _sorted_by(takes, "phrase")


def by_speaker(takes: Iterable[AnalysedTake]) -> dict[str, list[AnalysedTake]]:
    return _sorted_by(takes, "speaker")


def trained_group(hmm: Hmm, takes: Sequence[AnalysedTake]) -> Group:
    return Group(takes[0].phrase, hmm, _aligned(hmm, by_speaker(takes)))


def custom_groups(world: World, takes: Sequence[AnalysedTake]) -> Iterator[Group]:
    """One phrase as each of its speakers would enrol it, with a sample of the others as impostors."""
    speakers = by_speaker(takes)
    names = list(speakers)
    for index, (owner, own) in enumerate(speakers.items()):
        if len(own) > CUSTOM_HMM_TAKES:
            first = [take.whole().segments for take in own[:CUSTOM_HMM_TAKES]]
            custom = world.background.custom_hmm(custom_states(first, world.background, world.spacing))
            hmm = Hmm(custom.gaussians, custom.origins)
            others = (names[index + 1 :] + names[:index])[:_IMPOSTORS]
            sample = {name: speakers[name][index % 2 :: 2][:_TAKES_PER_IMPOSTOR] for name in others}
            yield Group(own[0].phrase, hmm, _aligned(hmm, {owner: own} | sample), owner)


def free_group(world: World, takes: Sequence[AnalysedTake]) -> Group:
    """Each speaker's takes, whatever their words, joined into stretches of several lengths."""
    rng = np.random.default_rng(0)
    speakers = {}
    for name, own in by_speaker(takes).items():
        raw, noise = zip(
            *((whole.free(), whole.quality.snr_db) for whole in (take.whole() for take in own)), strict=True
        )
        runs = list(runs_of(raw, rng.choice(_FREE_LENGTHS_S, len(raw)).tolist()))
        snr_db = np.array([np.mean(noise[run]) for run in runs])
        joined = Statistics.stack([Statistics.stack(raw[run]).total() for run in runs])
        speakers[name] = Takes(joined, snr_db, np.zeros(len(runs)))
    return Group("", world.background.speech, speakers)


def communities(takes: Sequence[AnalysedTake]) -> list[set[str]]:
    """Speakers linked by the phrases that they share: in practice, a language and a way of recording."""
    found: list[set[str]] = []
    for same in by_phrase(takes).values():
        speakers = {take.speaker for take in same}
        linked = [community for community in found if community & speakers]
        found = [community for community in found if not community & speakers] + [speakers.union(*linked)]
    return found


def _sorted_by(takes: Iterable[AnalysedTake], label: str) -> dict[str, list[AnalysedTake]]:
    found = defaultdict(list)
    for take in takes:
        found[getattr(take, label)].append(take)
    return dict(found)


def _aligned(hmm: Hmm, speakers: dict[str, list[AnalysedTake]]) -> dict[str, Takes]:
    aligned = {}
    for name, takes in speakers.items():
        results = ((whole.aligned(hmm.gaussians), whole) for whole in (take.whole() for take in takes))
        if kept := [(result.words[0], whole.quality.snr_db, result.fit) for result, whole in results if result]:
            raw, snr_db, fits = zip(*kept, strict=True)
            aligned[name] = Takes(Statistics.stack(raw), np.array(snr_db), np.array(fits))
    return aligned

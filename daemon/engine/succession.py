"""Building a voiceprint's part under a new encoder from accepted calls, so that nobody has to enrol again.

A custom phrase's first call gives a draft of its HMM, and the second completes it. Statistics are collected from then
on, until they are worth an enrolment.
"""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from sayso.daemon.engine.evidence import Evidence
from sayso.dsp.arrays import Floats, Ints
from sayso.models.alignment.aligner import align
from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.recording import record
from sayso.models.frontend.take import Take
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.voiceprint import ENROLMENT, NO_STATES, Part, Update, Voiceprint
from sayso.models.world import World

# Calls come over different lines, so a few of them are worth more than as many takes of one sitting.
_LEAST_CALLS, _MOST_CALLS = 2, 3
_ENOUGH_FREE_SPEECH_S = 12.0

Successors = Mapping[str, str | None]  # for each phrase that is to move: the name of its new part, if that is begun


def progress(voiceprint: Voiceprint, part: Part) -> float:
    """From 0 to 1, at which the part is as trustworthy as an enrolment and may be scored."""
    if part.enrolled:
        return 1.0
    enrolment = voiceprint.parts[ENROLMENT]
    if voiceprint.phrase:
        return min(part.takes / min(max(enrolment.takes, _LEAST_CALLS), _MOST_CALLS), 1.0)
    return min(part.takes / _LEAST_CALLS, part.first_s / min(enrolment.first_s, _ENOUGH_FREE_SPEECH_S), 1.0)


def usable_parts(voiceprint: Voiceprint) -> list[str]:
    """The names of the parts that may be scored, newest first."""
    return [name for name in voiceprint.encoded if progress(voiceprint, voiceprint.parts[name]) == 1]


def new_part_name() -> str:
    """Never used twice, so that an old update cannot be undone on a part that was begun again."""
    return os.urandom(6).hex()


def contributions(
    world: World, words: Sequence[Voiceprint], successors: Successors, samples: Floats, evidence: Evidence | None = None
) -> dict[str, Update]:
    """What a call that was good enough to learn from under the old encoder adds to the parts under `world`.

    A phrase needs its `evidence`, and `samples` are those of the evidence's take.
    """
    take = record(world, samples)
    if not take.segments:
        return {}
    begun = [word.parts.get(successors.get(word.phrase) or "") for word in words]
    states = _states(take, words, begun, evidence)
    if states is None:
        return {}
    phrase = Phrase(world, [word.phrase for word in words], states)
    if phrase.free:
        raw = [take.free()]
    elif alignment := align([hmm.gaussians for hmm in phrase.hmms], take.segments).result(take.voice):
        raw = alignment.words
    else:
        return {}
    updates = {}
    for word, part, means, spoken in zip(words, begun, states, phrase.reduce(raw), strict=True):
        if word.phrase in successors:
            name = successors[word.phrase] or new_part_name()
            updates[word.phrase] = _contribution(word, name, part, Part.of(world.id, [spoken], means), spoken)
    return updates


def _contribution(word: Voiceprint, name: str, begun: Part | None, fresh: Part, spoken: Statistics) -> Update:
    started = {} if begun and begun.takes else {name: fresh.emptied()}
    if begun is None and fresh.states.size:
        return Update({}, started=started)
    return Update(word.update_from(spoken, name).sums, founding=frozenset([name]), started=started)


def _states(
    take: Take, words: Sequence[Voiceprint], begun: Sequence[Part | None], evidence: Evidence | None
) -> list[Floats] | None:
    """Each word's custom state means under the take's world, from the frames that the old alignment gave to it."""
    if evidence is None or evidence.path is None:
        return [NO_STATES]
    old, centres = _centres_in_samples(evidence.take), take.frame_centres()
    nearest = np.rint(np.interp(centres, old, np.arange(len(old)))).astype(int)
    path = np.where(np.abs(old[nearest] - centres) <= evidence.take.world.front_end.hop, evidence.path[nearest], -1)
    sound = np.concatenate([segment.frames.sound for segment in take.segments])
    states: list[Floats] = []
    first = 0
    for word, part, hmm in zip(words, begun, Phrase.of(evidence.take.world, words).hmms, strict=True):
        count = hmm.gaussians.states
        own, first = (first <= path) & (path < first + count), first + count
        if word.phrase in take.world.phrases:
            states.append(NO_STATES)
        elif part and part.takes:
            states.append(part.states)
        elif own.any():
            wanted = max(2, round(evidence.take.world.speech_s(count) / take.world.state_s)) + take.world.edge_states
            size = len(part.states) if part else wanted
            means = _state_means(sound[own], (path[own] - first + count) * size // count, size)
            states.append((means + part.states) / 2 if part else means)
        else:
            return None
    return states


def _centres_in_samples(take: Take) -> Ints:
    """Where each frame lies in `take.samples`, which leave out what the call held between its segments."""
    front_end, starts = take.world.front_end, np.cumsum([0, *(len(segment.samples) for segment in take.audio)])
    own = [start + front_end.hop * np.arange(len(each.frames)) for start, each in zip(starts, take.audio, strict=False)]
    centres: Ints = np.concatenate(own) + front_end.window // 2
    return centres


def _state_means(sound: Floats, assigned: Ints, states: int) -> Floats:
    """A state with no frames takes those of the nearest state that has some."""
    distances = np.abs(assigned - np.arange(states)[:, None])
    shares = (distances == distances.min(axis=1, keepdims=True)).astype(np.float32)
    means: Floats = shares @ sound / shares.sum(axis=1, keepdims=True)
    return means

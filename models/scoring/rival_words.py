"""Whether each word of a prompt is there, and beats the speaker's other words in its place."""

from collections.abc import Sequence

import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.kernel import kernel
from sayso.models.alignment.aligner import Trellis
from sayso.models.alignment.viterbi import best_alone
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.voiceprint import Voiceprint
from sayso.models.scoring.word_presence import States
from sayso.models.world import World

MOST_RIVALS = 16  # beside the prompt's own words; more would slow a call
_SLACK_S = 0.3  # beyond a word's own frames, in which a rival may begin or end
_WORST_FRAME = -15.0  # nats below any speech
_LEAD_NATS = -8.0, 4.0  # a frame: the range in which a word's lead over its best rival counts
_USUAL_STATES = 8
# The weights of a word's log odds of being right. Likeness to its voiceprint can make up for a rival that sounds
# closer, and less is asked of a word that is short or was faint at enrolment.
_BASE, _LEAD, _LIKENESS, _TRUST, _HASTE, _LENGTH = 1.5, 0.75, 7.8, -2.9, -3.5, -1.2


def least_lead(
    world: World, trellis: Trellis, path: Ints, words: Sequence[str], vocabulary: Sequence[Voiceprint], states: States
) -> float:
    """Above 0 where every word holds its place. `trellis` and `states` are those of the `words` in a row."""
    rivals = [rival for rival in vocabulary if rival.phrase not in words]
    likelihoods, hmms = trellis.likelihoods, [*trellis.words]
    if rivals:
        others = Trellis([hmm.gaussians for hmm in Phrase.of(world, rivals).hmms], trellis.segments)
        likelihoods, hmms = np.concatenate([likelihoods, others.likelihoods], axis=1), [*hmms, *others.words]
    bounds, floor = np.cumsum([0, *(hmm.states for hmm in hmms)]), trellis.anything + np.float32(_WORST_FRAME)
    places, frames = _places(path, bounds[: len(words) + 1], round(_SLACK_S / world.front_end.frame_s))
    found = _in_each_place(likelihoods, trellis.pause, floor, bounds, places)
    names = np.array([*words, *(rival.phrase for rival in rivals)])
    best_rival = np.where(names[: len(words), None] == names, -np.inf, found).max(axis=1)
    return float(_log_odds(states, bounds[: len(words) + 1], (found.diagonal() - best_rival) / frames).min())


def _log_odds(states: States, bounds: Ints, leads: Floats) -> Floats:
    """For each word."""
    slowness = np.log((states.usual_frames + 1) / (states.frames + 1))
    weighted = np.array([states.trust, states.trust * states.likeness, states.trust * slowness])
    (trust, likeness, haste), sizes = np.add.reduceat(weighted, bounds[:-1], axis=1), bounds[1:] - bounds[:-1]
    length, lead = sizes / _USUAL_STATES, np.minimum(np.maximum(leads, _LEAD_NATS[0]), _LEAD_NATS[1])
    heard = _LEAD * lead * np.sqrt(length) + (_LIKENESS * likeness + _HASTE * np.maximum(haste, 0)) / (trust + 1e-9)
    log_odds: Floats = _BASE + heard + _TRUST * trust / sizes + _LENGTH * np.log(length)
    return log_odds


def _places(path: Ints, bounds: Ints, slack: int) -> tuple[Ints, Ints]:
    """For each word, the first and the end of the frames between its neighbours, and the number of its own."""
    spoken = (path >= 0).nonzero()[0]
    cuts = path[spoken].searchsorted(bounds)
    firsts, ends = spoken[cuts[:-1]], spoken[cuts[1:] - 1] + 1
    earliest, latest = np.maximum(firsts - slack, [0, *ends[:-1]]), np.minimum(ends + slack, [*firsts[1:], len(path)])
    return np.array([earliest, latest]), ends - firsts


@kernel
def _in_each_place(likelihoods: Floats, pause: Floats, floor: Floats, bounds: Ints, places: Ints) -> Floats:
    """(places, words): each word's log-likelihood on a place's frames, none of which counts for less than `floor`."""
    found = np.empty((places.shape[1], len(bounds) - 1))
    for place, word in np.ndindex(found.shape):
        first, frames = places[0, place], places[1, place] - places[0, place]
        speech, quiet = np.empty((frames, bounds[word + 1] - bounds[word]), np.float32), np.empty(frames, np.float32)
        for t in range(frames):
            quiet[t] = max(pause[first + t], floor[first + t])
            for state in range(speech.shape[1]):
                speech[t, state] = max(likelihoods[first + t, bounds[word] + state], floor[first + t])
        found[place, word] = best_alone(speech, quiet)
    return found

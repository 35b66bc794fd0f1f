"""The one Viterbi pass of a take through a phrase, or through a prompt's words in a row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sayso.dsp.arrays import Floats, Ints, joined
from sayso.dsp.kernel import kernel
from sayso.models.alignment.background import ScoredSegment
from sayso.models.alignment.gaussians import Gaussians
from sayso.models.alignment.statistics import Statistics
from sayso.models.alignment.viterbi import FILLER, Viterbi
from sayso.models.frontend.features import Voice

_STRETCH_S = 0.5  # about a word
_WORST_FRAME = -25.0  # a click is one bad frame, not a wrong word
_BEST_FRAME = 5.0


@dataclass(frozen=True)
class Alignment:
    words: list[Statistics]  # raw
    fit: float  # log-likelihood ratio a frame, of these words against any speech, over the stretch that fits worst
    path: Ints  # each frame's state, counted along the chain; negative outside the words


class Trellis:
    """The log-likelihoods of a take's frames in each state of some words, and what a path through them yields."""

    def __init__(self, words: Sequence[Gaussians], segments: Sequence[ScoredSegment] = ()) -> None:
        self.words, self._has_mixtures = words, any(word.mixtures > 1 for word in words)
        self.segments: list[ScoredSegment] = []
        self._likelihoods: list[Floats] = []
        self._choices: list[Ints] = []
        for segment in segments:
            self.add(segment)

    def add(self, segment: ScoredSegment) -> Floats:
        """Returns the segment's log-likelihoods."""
        self.segments.append(segment)
        if self._has_mixtures:
            likelihoods, choices = zip(*[word.best(segment.expanded) for word in self.words], strict=True)
            self._choices.append(joined(choices, axis=1))
        else:
            likelihoods = tuple(word.log_likelihoods(segment.expanded) for word in self.words)
        self._likelihoods.append(joined(likelihoods, axis=1))
        return self._likelihoods[-1]

    @property
    def likelihoods(self) -> Floats:
        """(frames, states)."""
        return joined(self._likelihoods)

    @property
    def pause(self) -> Floats:
        return joined([segment.pause for segment in self.segments])

    @property
    def anything(self) -> Floats:
        return joined([segment.anything for segment in self.segments])

    def gaussians_on(self, path: Ints) -> Ints:
        """Each frame's Gaussian, counted along the chain. Frames outside the words keep their negative marks."""
        if not self._has_mixtures:
            return path
        sizes = np.concatenate([np.full(word.states, word.mixtures) for word in self.words])
        chosen = (sizes.cumsum() - sizes)[path] + joined(self._choices)[np.arange(len(path)), path]
        return np.where(path < 0, path, chosen)

    def fit(self, path: Ints, frame_s: float) -> float:
        return _worst_fit(path, self.likelihoods, self.pause, self.anything, round(_STRETCH_S / frame_s))

    def alignment(self, path: Ints, voice: Voice) -> Alignment:
        assigned, words, first = self.gaussians_on(path), [], 0
        for word in self.words:
            words.append(Statistics.collect(assigned, voice, len(word.means), first))
            first += len(word.means)
        return Alignment(words, self.fit(path, voice.frame_s), path)


class Aligner:
    def __init__(self, words: Sequence[Gaussians], filler_nats: float | None = None) -> None:
        """With `filler_nats`, other sound may come before and after the words, at that cost a frame."""
        self.trellis, self._filler_nats = Trellis(words), filler_nats
        self._viterbi = Viterbi(sum(word.states for word in words))

    def catch_up(self, segments: Sequence[ScoredSegment]) -> bool:
        """Advance through those of a take's segments that are new, and say whether any was."""
        new = segments[len(self.trellis.segments) :]
        for segment in new:
            filler = None
            if self._filler_nats is not None:
                filler = np.maximum(segment.pause, segment.anything - np.float32(self._filler_nats))
            self._viterbi.advance(self.trellis.add(segment), segment.pause, filler)
        return bool(new)

    @property
    def shortfall(self) -> float:
        """The nats by which the whole phrase trails its best prefix."""
        return self._viterbi.shortfall

    @property
    def has_left_the_words(self) -> bool:
        return self._viterbi.has_left_the_chain

    @property
    def log_likelihood(self) -> float:
        return self._viterbi.best

    def path(self) -> Ints | None:
        """Each frame's state, PAUSE or FILLER. None if the frames are too few."""
        return self._viterbi.path()

    def assignments(self) -> Ints | None:
        """As `path`, with each frame's Gaussian in place of its state."""
        path = self.path()
        return None if path is None else self.trellis.gaussians_on(path)

    def result(self, voice: Voice) -> Alignment | None:
        """`voice` is that of the segments so far."""
        path = self.path()
        return None if path is None else self.trellis.alignment(path, voice)


def align(words: Sequence[Gaussians], segments: Sequence[ScoredSegment], filler_nats: float | None = None) -> Aligner:
    aligner = Aligner(words, filler_nats)
    aligner.catch_up(segments)
    return aligner


@kernel
def _worst_fit(path: Ints, likelihoods: Floats, pause: Floats, anything: Floats, stretch: int) -> float:
    """The mean of the whole phrase's fit and its worst stretch's, so that one wrong word among many still shows."""
    running = np.zeros(len(path) + 1)
    count = 0
    for t in range(len(path)):
        gap = (pause[t] if path[t] < 0 else likelihoods[t, path[t]]) - anything[t]
        if path[t] >= 0 or (gap < 0 and path[t] != FILLER):  # speech that the path calls a pause counts against it
            running[count + 1] = running[count] + min(max(gap, _WORST_FRAME), _BEST_FRAME)
            count += 1
    stretch = min(stretch, count)
    worst = (running[stretch : count + 1] - running[: count + 1 - stretch]).min() / stretch
    return float(worst + running[count] / count) / 2

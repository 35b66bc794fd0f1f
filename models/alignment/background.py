"""The background model, which stands for any speech, and the custom HMMs that are built on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import Flags, Floats, Ints, joined
from sayso.dsp.convolution import Convolution
from sayso.dsp.kernel import kernel
from sayso.models.alignment.gaussians import Gaussians, expand
from sayso.models.alignment.hmm import Hmm
from sayso.models.frontend.features import Frames

_NEGLIGIBLE = -40.0  # smaller shares would make subnormal products, which some processors take slowly


class ScoredSegment(NamedTuple):
    """A segment's frames, with all that is known of them before any phrase is tried."""

    frames: Frames
    expanded: Floats
    pause: Floats  # (n,) log-likelihood as a pause
    anything: Floats  # (n,) log-likelihood as a pause or as any speech
    assigned: Ints  # (n,) the background Gaussian of each speech frame, else -1


@dataclass(frozen=True)
class Background:
    speech: Hmm  # one state: the universal background model
    pause: Gaussians
    blend_temperature: float = 3.0  # a custom state borrows from the few nearest background Gaussians, not just one

    def __post_init__(self) -> None:
        if self.blend_temperature <= 0:
            raise ValueError("the blend's temperature is out of range")

    def explain(self, frames: Frames) -> ScoredSegment:
        expanded = expand(frames.sound)
        pause, speech = self.pause.log_likelihoods(expanded), self.speech.gaussians.log_likelihoods(expanded)
        nearest = speech.argmax(axis=1)
        return ScoredSegment(frames, expanded, *_explained(pause, speech, nearest, frames.speech))

    def custom_hmm(self, means: Floats) -> CustomHmm:
        """States with these means, whose variances come from the nearest background Gaussians."""
        return self.custom_hmms([means])[0]

    def custom_hmms(self, words: Sequence[Floats]) -> list[CustomHmm]:
        """`custom_hmm` for each word, at little more than the cost of one."""
        mixture = self.speech.gaussians
        closeness = mixture.log_likelihoods(expand(joined(words))) / self.blend_temperature
        shares = np.exp(np.maximum(closeness - closeness.max(axis=1, keepdims=True), _NEGLIGIBLE))
        shares /= shares.sum(axis=1, keepdims=True)
        variances, log_weights = shares @ mixture.variances, np.zeros(len(shares), np.float32)
        rows = (slice(*own) for own in pairwise(accumulate(map(len, words), initial=0)))
        return [
            CustomHmm(Gaussians(means, variances[own], log_weights[own]), shares[own], self)
            for means, own in zip(words, rows, strict=True)
        ]

    @cached_property
    def blend_origins(self) -> Convolution:
        return Convolution(self.speech.origins)


@dataclass(frozen=True)
class CustomHmm:
    """The HMM of a phrase that the world was not trained on. Its variances and origins are the background model's."""

    gaussians: Gaussians
    shares: Floats  # (states, background Gaussians)
    background: Background
    cohort: None = None

    @cached_property
    def origins(self) -> Floats:
        """Made when first needed, which is not before the verdict, since they are large."""
        return self.background.blend_origins.times(self.shares)


AnyHmm = Hmm | CustomHmm


@kernel
def _explained(pauses: Floats, speech: Floats, nearest: Ints, is_speech: Flags) -> tuple[Floats, Floats, Ints]:
    """The last three fields of a ScoredSegment, from each Gaussian's log-likelihoods."""
    pause, anything = np.empty(len(speech), np.float32), np.empty(len(speech), np.float32)
    for t in range(len(speech)):
        pause[t] = pauses[t, 0]
        for likelihood in pauses[t]:
            pause[t] = max(pause[t], likelihood)
        anything[t] = max(pause[t], speech[t, nearest[t]])
        nearest[t] = nearest[t] if is_speech[t] else -1
    return pause, anything, nearest

"""The background model, which stands for any speech, and the HMMs that are laid over it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.filters import Filters
from sayso.models.frontend import Frames
from sayso.models.gaussians import Gaussians, expand
from sayso.models.hmm import Hmm

_LAYING_TEMPERATURE = 3.0  # a state borrows from the few nearest background Gaussians, not just one
_NEGLIGIBLE = -40.0  # smaller shares would make subnormal products, which some processors take slowly


class Passage(NamedTuple):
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

    def explain(self, frames: Frames) -> Passage:
        expanded = expand(frames.sound)
        pause = self.pause.best(expanded)[0][:, 0]
        each = self.speech.gaussians.log_likelihoods(expanded)
        nearest = each.argmax(axis=1)
        anything = np.maximum(pause, each[np.arange(len(each)), nearest])
        return Passage(frames, expanded, pause, anything, np.where(frames.speech, nearest, -1))

    def lay(self, means: Floats) -> "Laid":
        """States with these means, whose variances come from the nearest background Gaussians."""
        mixture = self.speech.gaussians
        closeness = mixture.log_likelihoods(expand(means)) / _LAYING_TEMPERATURE
        shares = np.exp(np.maximum(closeness - closeness.max(axis=1, keepdims=True), _NEGLIGIBLE))
        shares /= shares.sum(axis=1, keepdims=True)
        return Laid(Gaussians(means, shares @ mixture.variances, np.zeros(len(means), np.float32)), shares, self)

    @cached_property
    def blend_origins(self) -> Filters:
        return Filters(self.speech.origins)


@dataclass(frozen=True)
class Laid:
    """An HMM laid over the background model."""

    gaussians: Gaussians
    shares: Floats  # (states, background Gaussians)
    background: Background
    cohort: None = None

    @cached_property
    def origins(self) -> Floats:
        """Made when first needed, which is not before the verdict, since they are large."""
        return self.background.blend_origins.times(self.shares)


AnyHmm = Hmm | Laid

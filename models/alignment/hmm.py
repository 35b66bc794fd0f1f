"""A world model of one phrase, or of free speech."""

from collections.abc import Sequence
from dataclasses import dataclass

from sayso.dsp.arrays import Floats
from sayso.models.alignment.gaussians import Gaussians
from sayso.models.alignment.statistics import Statistics


@dataclass(frozen=True)
class Cohort:
    """Other speakers, to normalise scores against: their voiceprints, and single takes."""

    models: Statistics
    tests: Statistics

    @staticmethod
    def chain(each: Sequence[Cohort | None]) -> Cohort | None:
        """The cohort of words said in a row, if every word has one."""
        words = [word for word in each if word]
        if len(words) < len(each):
            return None
        size = min(len(word.models.values) for word in words)
        models, tests = [word.models[:size] for word in words], [word.tests[:size] for word in words]
        return Cohort(Statistics.chain(models), Statistics.chain(tests))


@dataclass(frozen=True)
class Hmm:
    gaussians: Gaussians  # over the sound stream
    origins: Floats  # (Gaussians, D): the world's mean voice in each, from which a speaker's is measured
    cohort: Cohort | None = None

    def __post_init__(self) -> None:
        if self.origins.ndim != 2 or len(self.origins) != len(self.gaussians.means):
            raise ValueError("an HMM's shapes disagree")

"""A world, named by its content: the encoders that give statistics their meaning, and how their scores are judged."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from zlib import crc32

import numpy as np

from sayso.dsp.arrays import RATE
from sayso.dsp.refusal import Refusal
from sayso.dsp.segments import Segment
from sayso.models import world_file
from sayso.models.alignment.aligner import align
from sayso.models.alignment.background import Background
from sayso.models.alignment.hmm import Hmm
from sayso.models.alignment.statistics import Statistics
from sayso.models.alignment.topology import Spacing
from sayso.models.frontend.features import FrontEnd
from sayso.models.scoring import word_check
from sayso.models.scoring.scorer import Scorer

TRAINED, CUSTOM, FREE = "trained", "laid", "free"  # as world files and `calibrate --json` name them


@dataclass(frozen=True, eq=False)
class World:
    preset: str
    front_end: FrontEnd
    state_s: float  # the speech that one state of a phrase covers
    background: Background
    phrases: dict[str, Hmm]
    scorers: dict[str, Scorer]  # by kind of trial: TRAINED phrases, CUSTOM phrases, FREE speech
    edge_states: int = 0  # that a phrase gets beyond those for its speech

    def __post_init__(self) -> None:
        if not self.front_end.frame_s <= self.state_s <= 1 or not 0 <= self.edge_states <= 8:
            raise ValueError("the states' length is out of range")
        hmms = [self.background.speech, *self.phrases.values()]
        if len({(hmm.gaussians.means.shape[1], hmm.origins.shape[1]) for hmm in hmms}) > 1:
            raise ValueError("the HMMs' features disagree")
        if len({hmm.gaussians.mixtures for hmm in self.phrases.values()}) > 1:
            raise ValueError("the HMMs' mixtures disagree")

    @cached_property
    def data(self) -> bytes:
        return world_file.pack(self)

    @cached_property
    def id(self) -> str:
        return world_file.name_of(self.data)

    @cached_property
    def voice_space(self) -> int:
        """A checksum that names the space in which a watchlist voice lies."""
        return crc32(self.background.speech.origins.tobytes())

    @property
    def spacing(self) -> Spacing:
        return Spacing(self.state_s / self.front_end.frame_s, self.edge_states)

    def speech_s(self, states: int) -> float:
        """The length of the speech that a word of so many states was made from."""
        return max(states - self.edge_states, 1) * self.state_s

    def can_enrol(self, phrase: str) -> bool:
        return self._kind(phrase) in self.scorers

    def _kind(self, phrase: str) -> str:
        return TRAINED if phrase in self.phrases else CUSTOM if phrase else FREE

    def kind(self, phrase: str) -> str:
        """The kind of trial that a phrase makes. Raises Refusal if this world cannot judge it."""
        kind = self._kind(phrase)
        if kind not in self.scorers:
            what = f'the phrase "{phrase}"' if phrase else "free speech"
            raise Refusal("untrained_phrase", f"This world was not trained on {what}. The built-in model takes any.")
        return kind

    def encoder(self, phrase: str, custom: bool) -> str | None:
        """A name for all that the statistics of a phrase depend on, or None if this world cannot make them.

        Worlds that give the same name differ in calibration at most, so either can score the other's voiceprints.
        """
        return self.encoders.get((CUSTOM, "") if custom else (TRAINED, phrase) if phrase else (FREE, ""))

    @cached_property
    def encoders(self) -> dict[tuple[str, str], str]:
        """By kind of trial and, for a trained phrase, its text."""
        background = replace(self.background, speech=replace(self.background.speech, cohort=None))
        shared, names = world_file.digest((self.front_end, background)), {}
        for kind, scorer in self.scorers.items():
            backend = world_file.digest(scorer.comparison.backend.without_scoring())
            hmms = {phrase: replace(hmm, cohort=None) for phrase, hmm in self.phrases.items()}
            for phrase, hmm in hmms.items() if kind == TRAINED else [("", None)]:
                names[kind, phrase] = world_file.digest((shared, kind, backend, hmm))
        return names

    def warm_up(self) -> Segment:
        """Take a burst of noise through every stage, which shows that the parts fit. Raises Refusal if not."""
        burst = np.random.default_rng(0).integers(-9999, 9999, RATE, np.int16)
        burst[: RATE // 2] //= 100
        try:
            segment = self.front_end.segments(burst)[0]
            scored = self.background.explain(self.front_end.frames(segment))
            voice, speech = self.front_end.voice([scored.frames]), self.background.speech
            align([speech.gaussians], [scored]).result(voice)
            trained = next(iter(self.phrases.values()), speech)
            for kind, scorer in self.scorers.items():
                hmm = trained if kind == TRAINED else speech
                raw = Statistics.collect(0 * scored.assigned, voice, len(hmm.origins))
                take = scorer.comparison.backend.reduce(raw, hmm)[None]
                scorer.comparison.scores(take, take, take.counts, hmm.cohort)
                word_check.evidence(0.0, *scorer.comparison.backend.differences(take, take))
        except (ValueError, IndexError, AssertionError) as error:
            raise Refusal("bad_world", "The world file's parts do not fit together.") from error
        return segment

    def saved(self) -> World:
        """This world as it will be once read back, its weights rounded."""
        return World.from_bytes(self.data)

    @staticmethod
    def from_bytes(data: bytes) -> World:
        world = world_file.unpack(World, data)
        vars(world)["data"] = data  # the name comes from these very bytes
        return world

    @staticmethod
    def load(path: str | Path | None) -> World:
        """None stands for the built-in model."""
        if path is None:
            return World.builtin()
        with Path(path).open("rb") as file:
            data = file.read(min(Path(path).stat().st_size, world_file.MAX_BYTES + 1))
        try:
            world = World.from_bytes(data)
            world.warm_up()
        except Refusal as refusal:
            raise Refusal(refusal.reason, f"{path}: {refusal.message}") from refusal
        return world

    @staticmethod
    @cache
    def builtin() -> World:
        return World.from_bytes(files("sayso.models").joinpath("builtin.world").read_bytes())

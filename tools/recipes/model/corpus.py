"""All that the recipe makes of the corpus before it trains, each part kept in a cache folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.fitting.labelled import LabelledTake, Reporter
from sayso.tools.lists.manifest import read_manifest
from sayso.tools.recipes.model import calls
from sayso.tools.recipes.model.cache import cached
from sayso.tools.recipes.model.clips import Clip, corpus_lines, is_held_out, read_clips
from sayso.tools.recipes.model.spectra import Spectra, speechless_spectra, training_spectra
from sayso.tools.simulation.lines import Lines

_SPEECHLESS = 1500


@dataclass(frozen=True)
class Corpus:
    folder: Path
    cache: Path
    progress: Reporter

    @cached_property
    def clips(self) -> list[Clip]:
        return cached(self.cache / "clips", lambda: read_clips(self.folder))

    @cached_property
    def lines(self) -> Lines:
        return corpus_lines(self.folder, self.clips)

    def languages(self) -> dict[str, str]:
        """Of each speaker of voices.tsv and background.tsv."""
        return cached(self.cache / "languages", lambda: {clip.speaker: clip.language for clip in self.clips})

    def spectra(self) -> Spectra:
        return cached(self.cache / "spectra", lambda: training_spectra(self._clips(False), self.lines, self.progress))

    def speechless(self) -> Floats:
        return cached(self.cache / "speechless", lambda: speechless_spectra(_SPEECHLESS, self.lines))

    def held_out_calls(self) -> list[LabelledTake]:
        """By speakers whom the network never hears, each over a line of its own."""

        def chosen(rng: np.random.Generator) -> list[LabelledTake]:
            return self._over_lines(calls.chosen_clips(self._clips(True), calls.HELD_OUT, rng), rng)

        def spliced(rng: np.random.Generator) -> list[LabelledTake]:
            return self._over_lines(calls.spliced_phrases(self.clips), rng)

        def world() -> list[LabelledTake]:
            return calls.over_second_lines(read_manifest(self.folder / "world.tsv"))

        return [
            *cached(self.cache / "held-out-calls", lambda: chosen(np.random.default_rng(1))),
            *cached(self.cache / "spliced-calls", lambda: spliced(np.random.default_rng(2))),
            *cached(self.cache / "world-calls", world),
        ]

    def clean_calls(self) -> list[LabelledTake]:
        """The held-out clips again, with no line."""

        def make() -> list[LabelledTake]:
            chosen = calls.chosen_clips(self._clips(True), calls.HELD_OUT, np.random.default_rng(1))
            return calls.as_recorded(chosen + calls.spliced_phrases(self.clips))

        return cached(self.cache / "clean-calls", make)

    def mood_calls(self) -> list[LabelledTake]:
        def make(rng: np.random.Generator) -> list[LabelledTake]:
            return self._over_lines(calls.chosen_clips(self._clips(False), calls.MOODS, rng), rng)

        return cached(self.cache / "mood-calls", lambda: make(np.random.default_rng(3)))

    def _clips(self, held_out: bool) -> list[Clip]:
        return [clip for clip in self.clips if is_held_out(clip.speaker) == held_out]

    def _over_lines(self, clips: list[Clip], rng: np.random.Generator) -> list[LabelledTake]:
        return calls.over_lines(clips, self.lines, rng, self.progress)

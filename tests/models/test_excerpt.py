"""Claims that choose the same frames of a take share one analysis of them."""

import numpy as np
from speech import PHRASE

from sayso.models.frontend.excerpt import around, reanalysed
from sayso.models.frontend.recording import record
from sayso.tools.simulation.voices import say


def test_an_excerpt_is_analysed_once_and_as_it_would_be_alone(builtin_world, monkeypatch):
    monkeypatch.setattr("sayso.models.frontend.excerpt._MOST_REMEMBERED", 2)
    take = record(builtin_world, say(1, f"{PHRASE} {PHRASE}", 0))
    choices = [take.speech & (np.arange(len(take.speech)) < end) for end in (60, 80, 100)]
    excerpts = [around(take, words) for words in choices]
    again = [around(take, words) for words in choices]
    assert [one.take is other.take for one, other in zip(excerpts, again, strict=True)] == [True, True, False]
    for part, kept in again:
        np.testing.assert_array_equal(part.voice.frames, reanalysed(take, kept).voice.frames)

"""How the judge joins its measurements of the words. Takes are real, and each measurement is then set by hand."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from speech import PHRASE, WORDS, voiceprint_of, world_of

from sayso.daemon.engine import judge
from sayso.models.alignment.aligner import Aligner
from sayso.models.frontend.recording import record
from sayso.models.scoring import word_presence
from sayso.models.scoring.phrase import Phrase
from sayso.tools.simulation.voices import say

PROMPT = " ".join(WORDS[:2])
WELL = {"voice": 5.0, "calibrated": 50.0, "presence": 40.0, "lone": 30.0, "lead": 20.0, "level": 0.1, "likeness": 1.0}
WELL |= {"fit": 1.0, "shortfall": 0.0, "misfit": 0.0, "may_be_late": False, "is_late": False, "search": 0.0}


@cache
def heard(kind, text):
    return record(world_of(kind), say(1, text, 5))


@pytest.fixture
def evidence(monkeypatch):
    spot, score, compare = judge.spot, Phrase.score, word_presence.compare_states

    def measured(text=PHRASE, kind="builtin", vocabularies=(), **changes):
        given = WELL | changes
        words = [voiceprint_of(kind, 1, word) for word in ([text] if text == PHRASE else text.split())]
        phrase = Phrase.of(world_of(kind), words)

        def found(*arguments):
            real = spot(*arguments)
            alignment = replace(real.alignment, fit=phrase.scorer.least_fit + given["fit"])
            misfits = np.full_like(real.misfits, given["misfit"])
            return real._replace(alignment=alignment, misfits=misfits, search_nats=given["search"])

        def scores(*arguments):
            return score(*arguments)._replace(values=np.array([given["voice"]]), phrase=np.array([given["calibrated"]]))

        def states(*arguments):
            real = compare(*arguments)
            rising = np.arange(len(real.likeness)) >= len(real.likeness) // 2
            return real._replace(level=given["level"], likeness=given["likeness"] * rising)

        def lead(world, trellis, path, words, vocabulary, states):
            measured.rivals = [word.phrase for word in vocabulary]
            return given["lead"]

        monkeypatch.setattr(judge, "spot", found)
        monkeypatch.setattr(judge, "least_lead", lead)
        monkeypatch.setattr(judge, "starts_late", lambda *_: given["is_late"])
        monkeypatch.setattr(judge, "may_start_late", lambda *_: given["may_be_late"])
        monkeypatch.setattr(Phrase, "score", scores)
        monkeypatch.setattr(Aligner, "shortfall", given["shortfall"])
        monkeypatch.setattr(word_presence, "compare_states", states)
        monkeypatch.setattr(word_presence, "presence", lambda *_: given["presence"])
        monkeypatch.setattr(word_presence, "lone_word", lambda *_: given["lone"])
        try:
            return judge.Judge(phrase, [words], vocabularies).evidence(heard(kind, text))[0]
        finally:
            monkeypatch.undo()

    return measured


@pytest.mark.parametrize(
    ("text", "kind", "changes", "score"),
    [
        (PHRASE, "builtin", {}, 40),
        (PHRASE, "builtin", {"calibrated": -4.0}, -1),
        (WORDS[0], "builtin", {}, 30),
        (WORDS[0], "trained", {}, 40),
        (PROMPT, "builtin", {"lone": 99.0}, 20),
        (PROMPT, "builtin", {"lone": 99.0, "lead": 45.0}, 40),
        (PHRASE, "paper", {"calibrated": -4.0, "presence": -9.0}, -4),
    ],
)
def test_the_words_score_as_the_worst_of_the_checks_that_apply(evidence, text, kind, changes, score):
    assert evidence(text, kind, **changes).words.score == score


def test_a_prompts_words_meet_the_speakers_others(evidence):
    evidence(PROMPT, vocabularies=[[voiceprint_of("builtin", 1, WORDS[3])]])
    assert evidence.rivals == [WORDS[3]]


@pytest.mark.parametrize(
    ("kind", "changes", "plausible"),
    [
        ("builtin", {}, True),
        ("builtin", {"fit": -0.1}, False),
        ("builtin", {"shortfall": 99.0}, True),
        ("builtin", {"shortfall": 101.0}, False),
        ("builtin", {"misfit": 8.1}, False),
        ("builtin", {"level": 0.5}, False),
        ("builtin", {"fit": -0.1, "voice": -8.4}, False),
        ("builtin", {"fit": -0.1, "voice": -8.6}, True),
        ("trained", {"fit": -0.1, "voice": -8.6}, False),
    ],
)
def test_words_that_fail_may_be_the_right_ones_in_another_voice(evidence, kind, changes, plausible):
    assert evidence(kind=kind, **changes).words.plausible == plausible


def test_a_missing_start_is_blamed_only_if_the_audio_opens_in_speech_and_the_end_is_the_owners(evidence):
    assert evidence(may_be_late=True, likeness=0.71).words.cut_off
    assert not evidence(may_be_late=True, likeness=0.69).words.cut_off
    assert not evidence().words.cut_off
    assert not evidence(kind="paper", may_be_late=True).words.cut_off
    assert (evidence().obstacle, evidence(is_late=True).obstacle.reason) == (None, "cut_off")


def test_the_voice_pays_for_the_search(evidence):
    assert evidence(search=1.5).score == 3.5


def test_a_take_shorter_than_the_phrases_states_gives_no_evidence():
    words = [voiceprint_of("builtin", 1, word) for word in WORDS * 2]
    assert judge.Judge(Phrase.of(world_of("builtin"), words), [words]).evidence(heard("builtin", WORDS[0])) == []

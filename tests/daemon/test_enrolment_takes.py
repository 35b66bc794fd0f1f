"""Enrolment uses the caller's part of each take, holds one person, and goes ahead when enough takes agree."""

import re

import numpy as np
import pytest
from speech import PHRASE, verify, world_of

from sayso.client import raw_audio
from sayso.daemon.engine.enrolment import check_take, enrol
from sayso.models.frontend import recording
from sayso.tools.audio import encode
from sayso.tools.simulation import sounds
from sayso.tools.simulation.voices import say

RATE = 8000


def enrolled(phrase, *takes):
    noise = np.random.default_rng(0)
    return enrol(world_of("builtin"), phrase, [np.float32(take + noise.normal(0, 1e-3, len(take))) for take in takes])


def talk(voice, *takes):
    return np.concatenate([say(voice, "", take) for take in takes])


def accepts(enrolment, voice, phrase=""):
    return verify(world_of("builtin"), [enrolment.voiceprint], say(voice, phrase, 9)).decision == "accept"


def test_an_echo_in_every_take_is_left_out():
    echo = 0.18 * say(7, "please say your phrase now", 0)
    enrolment = enrolled(PHRASE, *(np.r_[echo, say(1, PHRASE, take)] for take in range(3)))
    assert [take.reason for take in enrolment.takes] == ["ok"] * 3
    assert accepts(enrolment, 1, PHRASE)


def test_the_phrase_is_found_within_an_odd_take():
    wordy = np.r_[say(1, "what should i say", 0), say(1, PHRASE, 2)]
    enrolment = enrolled(PHRASE, say(1, PHRASE, 0), say(1, PHRASE, 1), wordy)
    plain, _, found = enrolment.takes
    assert len(enrolment.fingerprints[2]) > 1.5 * len(enrolment.fingerprints[0])  # so that no part can be replayed
    assert found.used
    assert found.quality.speech_s == pytest.approx(plain.quality.speech_s, abs=0.3)


@pytest.mark.parametrize(
    ("voices", "used"),
    [((1, 2), None), ((1, 2, 1), [True, False, True]), ((1, 2, 1, 2), None), ((2, 1, 1, 2, 1), [0, 1, 1, 0, 1])],
)
def test_the_voice_of_most_takes_is_enrolled(voices, used):
    enrolment = enrolled(PHRASE, *(say(voice, PHRASE, take) for take, voice in enumerate(voices)))
    if used is None:
        assert enrolment.refusal.reason == "different_voice"
    else:
        assert (enrolment.refusal, [take.used for take in enrolment.takes]) == (None, used)


def test_a_second_voice_is_refused_with_its_time():
    first = talk(1, 0, 1)
    refusal = enrolled("", np.r_[first, talk(2, 0)]).refusal
    assert refusal.reason == "several_voices"
    assert int(re.search(r"from 0:(\d\d) to", refusal.message)[1]) == pytest.approx(len(first) / RATE, abs=1.5)


def test_voices_in_turn_are_refused():
    turns = np.concatenate([say(voice, "", take) for take in range(2) for voice in (1, 2)])
    assert enrolled("", turns).refusal.reason == "several_voices"


def test_an_announcer_who_only_opens_the_recording_is_left_out():
    enrolment = enrolled("", np.r_[talk(2, 0)[: 5 * RATE], talk(1, 0, 1, 2)])
    assert enrolment.refusal is None
    assert (accepts(enrolment, 1), accepts(enrolment, 2)) == (True, False)


def test_music_is_left_out_and_does_not_enrol_alone():
    tune, speech = sounds.music(12 * RATE, np.random.default_rng(1)), talk(1, 0, 1)
    tune *= speech.std() / tune.std()
    assert enrolled("", tune).refusal.reason in ("not_speech", "too_short")
    [with_music], [without] = enrolled("", np.r_[tune, speech]).takes, enrolled("", speech).takes
    assert with_music.quality.speech_s == pytest.approx(without.quality.speech_s, abs=1)


def test_babble_does_not_enrol():
    crowd = sum(talk(voice, 0, 1)[voice * 500 :][: 10 * RATE] for voice in range(1, 11)) / 3
    assert enrolled("", crowd).refusal.reason in ("too_noisy", "not_speech")


def test_a_long_recording_keeps_its_start_and_is_checked_to_its_end(monkeypatch):
    monkeypatch.setattr(recording, "KEPT_SPEECH_S", 8.0)
    report = check_take(world_of("builtin"), (say(1, "", take) for take in range(5)))
    assert report.used
    assert 8 <= report.quality.speech_s < 14
    blocks = (say(voice, "", take) for take, voice in enumerate([1, 1, 1, 1, 2]))
    assert check_take(world_of("builtin"), blocks).reason == "several_voices"


def test_a_take_in_the_wrong_encoding_says_so(open_direct):
    assert open_direct().check(raw_audio(encode(say(1, PHRASE, 0), "ulaw"), "alaw")).reason == "wrong_encoding"


def test_no_part_of_a_long_enrolment_can_be_played_back():
    turns = [say(1, "", number) for number in range(20, 36)]
    enrolment = enrolled("", np.concatenate(turns))
    assert enrolment.used[0].later
    world, voiceprints = world_of("builtin"), [enrolment.voiceprint]
    reasons = [
        verify(world, voiceprints, turn, enrolment.fingerprints).reason for turn in [*turns[::3], say(1, "", 50)]
    ]
    assert reasons == ["replay"] * 6 + ["match"]

"""Each rule of the decision, on either side of its limit."""

from types import SimpleNamespace

import numpy as np
import pytest
from speech import PHRASE, voiceprint_of, world_of

from sayso.daemon.engine import policy
from sayso.daemon.engine.evidence import Evidence, Words
from sayso.daemon.engine.policy import Policy, Thresholds, Verdict
from sayso.dsp.refusal import Refusal
from sayso.models.frontend.take import Quality
from sayso.models.scoring.calibration import trial_conditions
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.population import Tail, deviate

THRESHOLDS = Thresholds(2.0, 4.0, 5.0)
RIGHT, ANOTHER_VOICE, OTHER_WORDS = Words(0.0, True), Words(-0.1, True), Words(-0.1, False)


def evidence(score, words=RIGHT, speech_s=2.0, snr_db=25.0, clipped=0.0, peak_db=70.0):
    audio = [SimpleNamespace(peak_db=peak_db)]
    take = SimpleNamespace(quality=Quality(speech_s, snr_db, clipped), fingerprint=b"print", audio=audio)
    return Evidence(take, [], score, np.zeros(5), words)


@pytest.mark.parametrize(
    ("found", "usual_s", "decision", "reason", "is_guess"),
    [
        (evidence(2.0), 2.0, "accept", "match", True),
        (evidence(2.0, None), None, "accept", "match", True),
        (evidence(2.0, Words(0.0, False)), 2.0, "accept", "match", True),
        (evidence(1.9), 2.0, "undecided", "unclear", True),
        (evidence(1.1, None), None, "undecided", "unclear", True),
        (evidence(0.9), 2.0, "reject", "voice_mismatch", True),
        (evidence(0.9, Words(1.0, False)), 2.0, "reject", "voice_mismatch", True),
        (evidence(9.0, ANOTHER_VOICE), 2.0, "reject", "wrong_phrase", True),
        (evidence(0.9, ANOTHER_VOICE), 2.0, "reject", "voice_mismatch", True),
        (evidence(0.9, OTHER_WORDS), 2.0, "reject", "wrong_phrase", True),
        (evidence(0.9, None), None, "reject", "voice_mismatch", True),
        (evidence(9.0, Words(-0.1, False, cut_off=True)), 2.0, "undecided", "cut_off", True),
        (evidence(9.0, Words(0.0, False, cut_off=True)), 2.0, "accept", "match", True),
        (evidence(0.9, Words(0.0, True, cut_off=True)), 2.0, "reject", "voice_mismatch", True),
        (evidence(np.nan), 2.0, "reject", "voice_mismatch", True),
        (evidence(9.0, Words(np.nan, True)), 2.0, "reject", "wrong_phrase", True),
        (evidence(9.0, snr_db=6.0), 2.0, "accept", "match", True),
        (evidence(9.0, snr_db=5.9), 2.0, "undecided", "too_noisy", False),
        (evidence(0.0, snr_db=11.9), 2.0, "undecided", "too_noisy", True),
        (evidence(0.0, snr_db=12.0), 2.0, "reject", "voice_mismatch", True),
        (evidence(9.0, clipped=0.05), 2.0, "accept", "match", True),
        (evidence(9.0, clipped=0.06), 2.0, "undecided", "clipped", False),
        (evidence(9.0, speech_s=0.8), 2.0, "accept", "match", True),
        (evidence(9.0, speech_s=0.78), 2.0, "undecided", "too_short", False),
        (evidence(9.0, speech_s=0.16), 0.2, "accept", "match", True),
        (evidence(9.0, speech_s=0.14), 0.2, "undecided", "too_short", False),
        (evidence(9.0, None, speech_s=1.0), None, "accept", "match", True),
        (evidence(9.0, None, speech_s=0.98), None, "undecided", "too_short", False),
    ],
)
def test_the_verdict(found, usual_s, decision, reason, is_guess):
    verdict = policy.verdict_on(found, THRESHOLDS, usual_s)
    assert (verdict.decision, verdict.reason, verdict.is_guess) == (decision, reason, is_guess)
    assert (verdict.threshold, verdict.fingerprint) == (2.0, b"print")
    np.testing.assert_equal(verdict.phrase_score, found.words and found.words.score)


def test_only_a_strong_accept_on_a_clear_line_is_learned_from():
    cases = [evidence(4.0, snr_db=12.0), evidence(3.9), evidence(9.0, snr_db=11.9), evidence(np.nan)]
    assert [policy.may_learn(each, THRESHOLDS) for each in cases] == [True, False, False, False]


def test_free_speech_is_decided_when_it_is_clear_or_long_enough():
    cases = [(4.0, 2), (3.9, 7.9), (-5.0, 7.9), (-5.1, 2), (0.0, 8)]
    found = [policy.is_conclusive(evidence(score, None, seconds), 4.0) for score, seconds in cases]
    assert found == [True, False, False, True, True]
    assert not policy.is_conclusive(evidence(9.0, None, 1.9), 4.0)


def test_a_faint_voice_that_does_not_match_may_be_an_echo_and_is_waited_out():
    for faint in ({"snr_db": 11.9}, {"peak_db": 49.0}):
        assert not policy.is_conclusive(evidence(-9.0, None, **faint), 4.0)
        assert policy.is_conclusive(evidence(4.0, None, **faint), 4.0)


def test_a_replay_is_looked_for_only_where_it_could_pass(monkeypatch):
    monkeypatch.setattr(policy, "was_heard", lambda fingerprint, heard: fingerprint in heard)

    def ruled(decision, score, heard=(b"print",)):
        verdict = Verdict(decision, "reason", "", score, fingerprint=b"print", updates={"": None})
        after = policy.unless_replayed(verdict, lambda: heard)
        return after.decision, after.reason, bool(after.updates)

    assert ruled("accept", 1.0) == ruled("undecided", 1.0) == ("reject", "replay", False)
    assert ruled("accept", 1.0, []) == ("accept", "reason", True)
    assert ruled("reject", 1.0) == ("reject", "reason", True)
    assert ruled("undecided", None) == ("undecided", "reason", True)


@pytest.mark.parametrize("rate", [0, -0.01, 0.11, np.nan])
def test_a_rate_out_of_range_is_refused(rate):
    with pytest.raises(Refusal):
        Policy(rate)


def test_the_rates_that_a_policy_judges_by():
    assert not Verdict("undecided", "", "").is_guess
    assert Policy().rates() == pytest.approx((0.01, 0.002, 0.001))
    assert Policy().rates(shared=True)[0] == pytest.approx(0.009)
    assert [Policy().at_most(rate).false_accept_rate for rate in (None, 0.1, 0.001)] == [0.01, 0.01, 0.001]
    assert [Policy().for_attempt(n).false_accept_rate for n in range(3)] == pytest.approx([0.008, 0.0035, 0.0015])


def test_thresholds_are_the_calibrations_until_the_population_moves_them():
    phrase = Phrase.of(world_of("builtin"), [voiceprint_of("builtin", 1, PHRASE)])
    conditions = trial_conditions(np.array([1.5, 2.5]), np.array([4.0, 8.0]), 20.0, 1)
    for rate in (0.1, 0.01):
        shipped = phrase.scorer.calibration.thresholds_at(conditions, rate)[0]
        found = Policy(rate).thresholds(phrase, conditions)
        assert [each.accept for each in found] == pytest.approx(shipped, abs=1e-4)
        assert all(each.accept < each.strict < each.sure for each in found)
    for start in (1.0, 3.0):
        tail = Tail(50, 5000, 50.0, 0.025, start, 0.3, ())
        own, other, another_world = (
            phrase.group,
            phrase.group._replace(length="word"),
            phrase.group._replace(world_id=""),
        )
        moved = [Policy(0.01, {group: tail}).standardised_threshold(own, 0.01) for group in (own, other, another_world)]
        assert np.array(moved) - deviate(0.01) == pytest.approx([tail.shift(0.01), max(tail.shift(0.01), 0), 0])


def test_a_take_that_cannot_be_judged_is_undecided_whatever_its_score():
    verdict = policy.verdict_on(evidence(9.0)._replace(obstacle=Refusal("cut_off", "Say it again.")), THRESHOLDS, 2.0)
    assert (verdict.decision, verdict.reason, verdict.score, verdict.is_guess) == ("undecided", "cut_off", 9.0, False)

"""A trial from the take to the verdict and the update, with thresholds set by hand."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from speech import PHRASE, WORDS, voiceprint_of, world_of

from sayso.daemon.engine.judge import Judge
from sayso.daemon.engine.policy import Policy, Thresholds
from sayso.daemon.engine.trial import Trial
from sayso.dsp.samples import to_linear
from sayso.models.frontend.recording import play
from sayso.models.scoring.centring import Centre
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.population import expected, standardised
from sayso.models.scoring.voiceprint import ENROLMENT, Update
from sayso.tools.audio import encode
from sayso.tools.simulation.voices import say

LOW, HIGH = -1e3, 1e3


@dataclass(frozen=True)
class Fixed(Policy):
    levels: tuple = (LOW, LOW, LOW)

    def thresholds(self, phrase, conditions):
        return [Thresholds(*self.levels)] * len(conditions)


class Opinion:
    """Stands for a model, and for its fusion: it gives one fused score, and counts how often it is asked."""

    def __init__(self, fused, hopeless=LOW, knows_voice=True, knows_population=True):
        self.fused, self.hopeless, self.heard, self.own = fused, hopeless, [], None
        self.voice = lambda words: np.ones(2) if knows_voice else None
        self.fusions = self if knows_population else {}

    def get(self, group):
        return self

    def embed(self, take):
        self.heard.append(take)

    def standardised(self, own, voice, embedding):
        self.own = own
        return self.fused

    def threshold(self, rate):
        return -np.log10(rate)

    def on_own_scale(self, fused):
        return self.hopeless if fused < 0 else fused

    def wants(self, word):
        return False


@cache
def steps_of(voice, phrase, number=5):
    speech = say(voice, phrase, number) if phrase else np.concatenate([say(voice, "", number + n) for n in range(2)])
    return play(world_of("builtin"), np.pad(speech, (0, 8000)))


def tried(steps, policy, *claims):
    """The trial, the take at which it ended, and the first claim's verdict."""
    trial = Trial(Phrase.of(world_of("builtin"), claims[:1]), [[claim] for claim in claims], policy)
    take = next(filter(trial.hear, steps), steps[-1])
    return trial, take, trial.verdict(0, take)


def test_the_judge_gives_evidence_on_each_claim_and_no_decision():
    own, other = voiceprint_of("builtin"), voiceprint_of("builtin", 2)
    phrase = Phrase.of(world_of("builtin"), [own])
    owner, stranger = (Judge(phrase, [[own]]).evidence(steps_of(voice, PHRASE)[-1])[0] for voice in (1, 0))
    assert owner.score > 0 > stranger.score
    assert (owner.words.score > 0, stranger.words.plausible) == (True, True)
    wrong = Judge(phrase, [[own]]).evidence(steps_of(1, "another thing entirely")[-1])[0]
    assert (wrong.words.score < 0, wrong.words.plausible) == (True, False)
    free = [voiceprint_of("builtin", voice, "") for voice in (1, 2)]
    first, second = Judge(Phrase.of(world_of("builtin"), free[:1]), [[v] for v in free]).evidence(steps_of(1, "")[-1])
    assert (first.score > second.score, first.words, other.phrase) == (True, None, PHRASE)


def test_a_phrase_is_decided_at_its_first_pause_and_silence_is_never_scored():
    steps = steps_of(1, PHRASE)
    trial, take, _ = tried(steps, Fixed(), voiceprint_of("builtin"))
    assert take is next(step for step in steps if step.segments)
    assert trial.evidence(0).score == trial.verdict(0, take).score
    trial, _, verdict = tried(
        play(world_of("builtin"), np.zeros(16_000, np.float32)), Fixed(), voiceprint_of("builtin")
    )
    assert (verdict.reason, trial.evidence(0)) == ("no_speech", None)


@pytest.mark.parametrize(("levels", "least_s", "most_s"), [((LOW,) * 3, 2, 5), ((LOW, HIGH, HIGH), 8, 14)])
def test_free_speech_ends_early_only_on_strong_evidence(levels, least_s, most_s):
    _, take, verdict = tried(steps_of(1, ""), Fixed(levels=levels), voiceprint_of("builtin", 1, ""))
    assert verdict.decision == "accept"
    assert least_s <= verdict.quality.speech_s == take.quality.speech_s < most_s


def test_a_claim_that_was_decided_early_keeps_its_finding_while_others_wait():
    claims = [voiceprint_of("builtin", voice, "") for voice in (0, 1)]
    trial, take, stranger = tried(steps_of(1, ""), Fixed(levels=(0, HIGH, HIGH)), *claims)
    assert stranger.quality.speech_s < 8 <= trial.verdict(1, take).quality.speech_s


def test_a_call_is_learned_from_only_if_it_is_strong_and_the_enrolment_agrees():
    own, steps = voiceprint_of("builtin"), steps_of(1, PHRASE)
    trial, _, verdict = tried(steps, Fixed(), own)
    assert not tried(steps, Fixed(levels=(LOW, verdict.score + 0.1, HIGH)), own)[0].updates(0)
    adapted = own.plus(trial.updates(0)[PHRASE])
    assert tried(steps, Fixed(), adapted)[2].score > verdict.score + 0.2
    for least, learns in ((verdict.score - 0.1, True), (verdict.score + 0.1, False)):
        assert bool(tried(steps, Fixed(levels=(least, least, HIGH)), adapted)[0].updates(0)) == learns


def test_an_update_weighs_at_most_half_the_enrolment():
    own = voiceprint_of("builtin")
    spoken = tried(steps_of(1, PHRASE), Fixed(), own)[0].evidence(0).spoken[0]
    assert own.update_from(spoken).weight == 1
    capped = own.update_from(spoken.like(10 * spoken.values))
    assert capped.sums[ENROLMENT][0] == pytest.approx(own.part.first[0] / 2, abs=1)
    assert Update.from_bytes(capped.to_bytes()).weight == pytest.approx(capped.weight)


def test_a_second_opinion_decides_only_where_our_own_evidence_leaves_doubt():
    own, steps = voiceprint_of("builtin"), steps_of(1, PHRASE)
    trial, take, alone = tried(steps, Fixed(), own)
    conditions = trial.evidence(0).conditions[None]
    calibration = Phrase.of(world_of("builtin"), [own]).scorer.calibration
    doubting = Fixed(levels=(LOW, LOW, HIGH))
    for unasked, policy in (
        (Opinion(0), Fixed()),
        (Opinion(0, hopeless=HIGH), doubting),
        (Opinion(0, knows_voice=False), doubting),
        (Opinion(0, knows_population=False), doubting),
    ):
        assert tried(steps, replace(policy, opinion=unasked), own)[2].score == alone.score
        assert not unasked.heard
    for fused, decision in ((2.02, "undecided"), (2.05, "accept")):  # either side of the threshold for 0.9%
        opinion = Opinion(fused)
        trial, take, verdict = tried(steps, replace(doubting, opinion=opinion), own)
        centre, spread = expected(calibration, conditions)
        assert (verdict.decision, verdict.score) == (decision, pytest.approx((centre + spread * fused)[0]))
        assert opinion.own == pytest.approx(standardised(calibration, alone.score, conditions)[0])
        assert (trial.verdict(0, take), len(opinion.heard)) == (verdict, 1)


def test_free_speech_waits_for_more_while_a_second_opinion_could_help():
    policy = Fixed(levels=(LOW, LOW, HIGH), opinion=Opinion(9))
    assert tried(steps_of(1, ""), policy, voiceprint_of("builtin", 1, ""))[1].quality.speech_s >= 8


def test_a_second_opinion_hears_the_whole_take_only_if_the_phrase_is_nearly_all_of_it():
    def heard(samples, voiceprint):
        opinion = Opinion(9)
        trial, take, _ = tried(
            play(world_of("builtin"), samples), Fixed(levels=(LOW, LOW, HIGH), opinion=opinion), voiceprint
        )
        assert trial.evidence(0).take is not take
        return opinion.heard[0] is take

    gap, own = np.zeros(12_000, np.float32), voiceprint_of("builtin")
    assert heard(np.r_[say(1, "oh", 0), gap, say(1, PHRASE, 5)], own)
    assert not heard(np.r_[say(1, "well then let me see", 0), gap, say(1, PHRASE, 5)], own)
    echo = 0.1 * say(7, "go on", 0)
    assert not heard(np.r_[echo, gap, say(1, "", 5)], voiceprint_of("builtin", 1, ""))


def test_a_second_opinion_that_wants_more_learns_from_the_call():
    opinion = Opinion(9)
    opinion.wants, opinion.statistics = lambda word: True, lambda take: take
    opinion.update = lambda word, take: Update({"opinion": np.ones(3, int)})
    trial, _, _ = tried(steps_of(1, PHRASE), Fixed(opinion=opinion), voiceprint_of("builtin"))
    assert set(trial.updates(0)[PHRASE].sums) == {ENROLMENT, "opinion"}


def test_half_a_phrase_is_waited_on_and_one_word_for_a_prompt_is_too_short():
    words = [voiceprint_of("builtin", 1, word) for word in WORDS * 2]
    trial, steps = Trial(Phrase.of(world_of("builtin"), words), [words], Fixed()), steps_of(1, WORDS[0])
    assert not any(map(trial.hear, steps))
    verdict = trial.verdict(0, steps[-1])
    assert (verdict.reason, verdict.score, verdict.is_guess) == ("too_short", None, False)


def test_the_populations_centre_moves_the_score_and_the_enrolments_say_in_an_update():
    own, steps = voiceprint_of("builtin"), steps_of(1, PHRASE)
    trial, _, plain = tried(steps, Fixed(), own)
    phrase = Phrase.of(world_of("builtin"), [own])
    lowering = {phrase.group: {PHRASE: Centre(0 * phrase.mean_voices(own.part.statistics()), 0.1)}}
    centred = tried(steps, Fixed(centres=lowering), own)[2]
    assert centred.score < plain.score - 0.3
    assert tried(steps, Fixed(centres={phrase.group: {"other": lowering[phrase.group][PHRASE]}}), own)[2] == plain
    adapted, levels = own.plus(trial.updates(0)[PHRASE]), (centred.score + 0.1, LOW, HIGH)
    assert tried(steps, Fixed(levels=levels), adapted)[0].updates(0)
    assert not tried(steps, Fixed(levels=levels, centres=lowering), adapted)[0].updates(0)


def test_a_fault_of_the_wiring_comes_before_any_score():
    swapped = to_linear(encode(say(1, PHRASE, 5), "ulaw"), "alaw") / np.float32(32768)
    verdict = tried(play(world_of("builtin"), swapped), Fixed(), voiceprint_of("builtin"))[2]
    assert (verdict.reason, verdict.score) == ("wrong_encoding", None)


@pytest.mark.parametrize(
    ("said", "enrolled", "least", "slowed", "reason"),
    [
        ("another thing entirely", PHRASE, LOW, True, "wrong_rate"),
        ("another thing entirely", PHRASE, LOW, False, "wrong_phrase"),
        (PHRASE, PHRASE, HIGH, True, "voice_mismatch"),
        ("", "", HIGH, True, "wrong_rate"),
        ("", "", LOW, True, "match"),
    ],
)
def test_a_wrong_rate_explains_only_a_rejection_without_the_right_words(
    monkeypatch, said, enrolled, least, slowed, reason
):
    monkeypatch.setattr("sayso.daemon.engine.trial.seems_slowed", lambda *_: slowed)
    verdict = tried(steps_of(1, said), Fixed(levels=(least,) * 3), voiceprint_of("builtin", 1, enrolled))[2]
    assert (verdict.reason, verdict.is_guess) == (reason, True)

"""Thresholds from the enrolled population: the fit on known distributions, and its life in a store."""

import numpy as np
import pytest
from daemons import PHRASE, enrol, take

from sayso.daemon.engine.policy import Policy
from sayso.daemon.service.thresholds import Recalibrator
from sayso.daemon.store import impostor_trials
from sayso.models.scoring.phrase import TrialGroup
from sayso.models.scoring.population import MOST_LOOSENING, Pair, Tail, deviate


def pairs_of(people, centre=0.0, spread=1.0, seed=0):
    """Half of a score's variance belongs to the pair, and half to the take."""
    rng = np.random.default_rng(seed)
    met = [(a, b) for a in people for b in people if a < b]
    return [Pair(a, b, centre + spread * (rng.normal() + rng.normal(size=3)) / 2**0.5) for a, b in met]


def admitted(tail, centre, spread, rate=0.01):
    scores = np.random.default_rng(1).normal(centre, spread, 200_000)
    return (scores >= deviate(rate) + tail.shift(rate)).mean()


@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (-0.1, 0.75), (0.6, 1.1)])
@pytest.mark.parametrize("rate", [0.01, 0.001])
def test_the_threshold_admits_the_rate_asked_for(centre, spread, rate):
    tail = Tail.fit(pairs_of(range(60), centre, spread))
    assert 0.4 * rate < admitted(tail, centre, spread, rate) < 1.25 * rate
    assert tail.shows(rate) == (rate == 0.01)
    assert tail.nearest_rate_at(deviate(rate) + tail.shift(rate)) > rate


@pytest.mark.parametrize("people", [5, 10])
def test_a_few_speakers_tighten_more_readily_than_they_loosen(people):
    def shifts(centre):
        fits = (Tail.fit(pairs_of(range(people), centre, seed=seed)) for seed in range(100))
        return np.mean([tail.shift(0.01) if tail else 0 for tail in fits])

    assert 0 < -shifts(-0.8) < shifts(0.8)
    tails = [Tail.fit(pairs_of(range(people), -0.2, 0.8, seed)) for seed in range(40)]
    assert np.mean([admitted(tail, -0.2, 0.8) for tail in tails]) < 0.015


def test_one_person_with_several_accounts_is_no_impostor():
    honest = pairs_of(range(30))
    twice = [Pair(a, b, np.array([6.0, 7.0, 8.0])) for a, b in [(0, 1), (1, 2), (3, 4), (5, 6)]]
    assert Tail.fit(honest + twice).shift(0.01) == pytest.approx(Tail.fit(honest).shift(0.01), abs=0.1)
    assert Tail.fit(honest + twice).speakers == 26
    assert Tail.fit(pairs_of(range(8), centre=3.5)) is None


def test_further_accounts_do_not_raise_the_threshold_where_strangers_spread_widely():
    honest = pairs_of(range(30), spread=1.9)
    twice = [Pair(account % 30, account, np.array([5.0, 5.5, 6.0])) for account in range(30, 50)]
    assert Tail.fit(honest + twice).shift(0.01) == pytest.approx(Tail.fit(honest).shift(0.01), abs=0.1)


def test_odd_voices_do_not_drag_the_threshold_down_and_nothing_drags_it_far():
    honest = pairs_of(range(30))
    odd = [pair for pair in pairs_of(range(50), centre=-3.5) if pair.claimed >= 30]
    assert Tail.fit(honest + odd).shift(0.01) == pytest.approx(Tail.fit(honest).shift(0.01), abs=0.05)
    assert Tail.fit(pairs_of(range(50), centre=-9)).shift(0.01) == -MOST_LOOSENING


def test_trials_of_another_kind_tighten_a_threshold_but_never_loosen_it():
    words, prompts = TrialGroup("w", "laid", "word"), TrialGroup("w", "laid", "prompt")
    loose, strict = (Policy(0.01, {words: Tail.fit(pairs_of(range(30), centre))}) for centre in (-0.7, 0.7))
    assert loose.standardised_threshold(words, 0.01) < loose.standardised_threshold(prompts, 0.01) == deviate(0.01)
    assert strict.standardised_threshold(prompts, 0.01) > deviate(0.01) + 0.5
    assert strict.standardised_threshold(prompts._replace(world_id="another"), 0.01) == deviate(0.01)


def test_enrolments_and_calls_set_the_threshold_and_an_erased_speaker_leaves_nothing(direct, open_direct):
    def threshold():
        direct.verify("v10", take(9, PHRASE, 0))
        return direct.audit(action="verify").entries[-1].threshold

    def rows():
        with direct.service.store.reading() as session:
            return impostor_trials.read(session)

    recalibrator = Recalibrator(direct.service)
    for voice in range(10, 18):
        enrol(direct, f"v{voice}", voice=voice)
    shipped = threshold()
    recalibrator.step()
    [found] = direct.status().thresholds
    assert (found.length, found.speakers, found.trials, found.extrapolated) == ("phrase", 8, 3 * 28, True)
    assert np.sign(threshold() - shipped) == np.sign(found.shift) != 0
    assert "84 trials among 8 speakers" in direct.audit(action="threshold").entries[0].detail
    assert open_direct(store=direct.settings.store or None).status().thresholds == [found]
    direct.change(self_calibrate=False)
    assert threshold() == shipped

    assert direct.verify("v10", take(10, PHRASE, 5)).decision == "accept"
    recalibrator.step()
    assert len(rows()) == 28 + 7
    direct.delete("v10")
    assert len(rows()) == 21


def test_speakers_with_phrases_of_their_own_are_tried_against_each_other(open_direct):
    direct = open_direct()
    for voice, phrase in enumerate(["red green and blue", "seven old rivers", "north of the apple", PHRASE], 10):
        enrol(direct, f"v{voice}", phrase, voice)
    Recalibrator(direct.service).step()
    assert [(each.speakers, each.trials) for each in direct.status().thresholds] == [(4, 3 * 6)]

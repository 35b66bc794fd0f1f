"""Mean voices about a population's centre, on voices drawn at random."""

import numpy as np
import pytest

from sayso.models.scoring.centring import Centred, cosines
from sayso.models.scoring.population import MeanVoices, Pair, Tail, deviate

SIZE, WEIGHT = 64, 5.0


def voices(rng, count, shared):
    """A voiceprint and three takes of each person. Some people have more of what all share than others."""
    own = rng.normal(size=(count, 1, SIZE)) + rng.uniform(0.5, 1.5, (count, 1, 1)) * shared
    return own + 0.8 * rng.normal(size=(count, 4, SIZE))


def pairs_among(people, phrase=""):
    def pair(a, b):
        vectors = np.r_[people[b, :1], people[a, 1:]]
        scores = WEIGHT * cosines(vectors[0], vectors[1:]) - 1
        return Pair(a, b, scores, None, MeanVoices(phrase, vectors, np.full(3, WEIGHT)))

    return [pair(a, b) for a in range(len(people)) for b in range(len(people)) if a != b]


def test_impostors_keep_their_mean_score_and_spread_less():
    rng = np.random.default_rng(0)
    pairs = pairs_among(voices(rng, 30, rng.normal(size=SIZE)))
    before, after = (np.concatenate([pair.scores for pair in each]) for each in (pairs, Centred.of(pairs).pairs))
    assert after.mean() == pytest.approx(before.mean())
    assert after.std() < 0.9 * before.std()


@pytest.mark.parametrize("enrolled", [6, 12, 40])
def test_the_threshold_holds_for_strangers_who_are_no_part_of_the_centre(enrolled):
    admitted, bias = [], []
    for seed in range(240 // enrolled):
        rng = np.random.default_rng(seed)
        shared = 0.7 * rng.normal(size=SIZE)
        people, strangers = voices(rng, enrolled, shared), voices(rng, 200, shared)[:, 1]
        centres, pairs = Centred.of(pairs_among(people))
        scores = WEIGHT * (cosines(people[:, :1], strangers) + centres[""].change(people[:, :1], strangers)) - 1
        trials = np.concatenate([pair.scores for pair in pairs])
        bias.append(scores.mean() - trials.mean())
        admitted.append(np.mean(scores >= deviate(0.01) + Tail.fit(pairs).shift(0.01)))
    assert np.mean(bias) == pytest.approx(0, abs=0.08)
    assert np.mean(admitted) < 0.012


def test_a_phrase_of_few_speakers_has_no_centre_and_its_scores_stand():
    rng = np.random.default_rng(0)
    common, rare = (pairs_among(voices(rng, count, 0.5), text) for count, text in ((8, "common"), (4, "rare")))
    centres, pairs = Centred.of(common + rare)
    assert list(centres) == ["common"]
    assert all(
        after is before or after.scores is before.scores for after, before in zip(pairs[-12:], rare, strict=True)
    )

"""The verdict's kernels against plain numpy, on random values."""

import numpy as np
import pytest

from sayso.dsp.convolution import Convolution
from sayso.dsp.rank import ranked
from sayso.models.alignment.gaussians import Gaussians
from sayso.models.alignment.hmm import Hmm
from sayso.models.alignment.statistics import Statistics
from sayso.models.alignment.viterbi import Viterbi, best_alone
from sayso.models.scoring.fixed_point import packed, unpacked
from sayso.models.scoring.projection import Projection, unit
from sayso.models.scoring.word_presence import misfits

SEEDS = range(5)


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("seed", SEEDS)
def test_selection_gives_the_sorted_value_with_the_lesser_before_it(seed):
    rng = np.random.default_rng(seed)
    for size in (1, 2, 7, 100):
        values, rank = rng.integers(20, size=size).astype(float), int(rng.integers(size))
        ordered = np.sort(values)
        assert ranked(values, rank) == ordered[rank]
        assert sorted(values[:rank]) == list(ordered[:rank])


@pytest.mark.parametrize(("rows", "inputs", "outputs", "rest"), [(1, 3, 5, 0), (9, 16, 32, 7), (20, 5, 70, 1)])
def test_a_product_takes_the_place_of_the_first_columns(rows, inputs, outputs, rest):
    rng = np.random.default_rng(0)
    x, weights, bias = normal(rng, rows, inputs + rest), normal(rng, inputs, outputs), normal(rng, outputs)
    expected = np.c_[np.maximum(x[:, :inputs] @ weights + bias, 0), x[:, inputs:]]
    np.testing.assert_allclose(Convolution(weights, bias).replacing(x, 0.0), expected, atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_default_back_end_follows_its_formulas(seed):
    rng, (takes, states, width) = np.random.default_rng(seed), (3, 6, 20)
    hmm = Hmm(
        Gaussians(normal(rng, states, 2), np.ones((states, 2), "f4"), np.zeros(states, "f4")),
        normal(rng, states, width),
    )
    backend = Projection(normal(rng, width, 5), normal(rng, width, 11), normal(rng, 2), normal(rng, 3))
    counts, frames = (rng.uniform(0.5, 4, (takes, states)).astype("f4") for _ in range(2))
    voices, seconds = normal(rng, takes, states, width), rng.uniform(1, 2, takes).astype("f4")
    reduced = backend.reduce(Statistics.of(seconds, counts, voices * counts[..., None], frames), hmm)

    weights = counts / (counts + 2)
    departures = voices - hmm.origins
    mean = (weights[..., None] * departures).sum(1) / weights.sum(1, keepdims=True)
    offsets, overall = unit((departures - mean[:, None]) @ backend.offset_axes), mean @ backend.mean_axes
    sounds, lengths = departures[..., -2:] * backend.sound_scales, np.log1p(frames)
    sums = weights[..., None] * np.concatenate([offsets, sounds, lengths[..., None]], -1)
    expected = Statistics.of(seconds, weights, sums, seconds[:, None] * np.c_[overall[:, :4], unit(overall[:, 4:])])
    np.testing.assert_allclose(reduced.values, expected.values, atol=1e-4)

    said = sums[..., :5].reshape(takes, -1)
    shrunk = (sums[..., :5] / (weights[..., None] + 0.5)).reshape(takes, -1)
    apart = np.sqrt(np.square(overall[:, None, :4] - overall[:, :4]).mean(-1))
    cues = [unit(shrunk) @ unit(said).T, unit(overall[:, 4:]) @ unit(overall[:, 4:]).T, apart]
    np.testing.assert_allclose(backend.cues(reduced, reduced), np.stack(cues, -1), atol=1e-3)
    sound, timing = backend.differences(reduced, reduced)
    np.testing.assert_allclose(sound, np.square(sounds - sounds[:, None]).mean(-1), rtol=0.05, atol=0.02)
    np.testing.assert_allclose(timing, lengths - lengths[:, None], atol=0.02)
    with pytest.raises(ValueError, match="one phrase"):
        backend.cues(reduced, Statistics.chain([reduced, reduced]))


@pytest.mark.parametrize("seed", SEEDS)
def test_misfits_and_a_lone_pass_agree_with_the_viterbi_class(seed):
    rng, viterbi = np.random.default_rng(seed), Viterbi(6)
    likelihoods, pause = 10 * normal(rng, 30, 6), 10 * normal(rng, 30)
    viterbi.advance(likelihoods, pause)
    assert best_alone(likelihoods, pause) == viterbi.best
    path, best = viterbi.path(), np.maximum(likelihoods.max(axis=1), pause)
    expected = [np.minimum(best - likelihoods[:, state], 25)[path == state].mean() for state in range(6)]
    np.testing.assert_allclose(misfits(path, likelihoods, pause), expected, atol=1e-4)


@pytest.mark.parametrize("spread", [0, 100, 30_000, 2**31 - 1])
def test_packing_loses_nothing_and_small_sums_take_two_bytes(spread):
    values = np.random.default_rng(0).integers(-spread, spread, 500, "<i4", endpoint=True)
    values[:4] = -32769, -32768, 32767, 32768
    assert unpacked(packed(values)).tolist() == values.tolist()
    assert (len(packed(values)) == 4 + 2 * 8 + 2 * 500) == (spread < 32768)

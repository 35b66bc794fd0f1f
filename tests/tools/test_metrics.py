import importlib.util

import numpy as np
import pytest
from needs import shared

from sayso.dsp.refusal import Refusal
from sayso.tools.evaluation.metrics import error_rates, intervals


def tied_scores(seed):
    random = np.random.default_rng(seed)
    target, impostor = (random.normal(mean, 1, random.integers(2, 300)).round(1) for mean in (1, -1))
    return np.append(target, -np.inf), np.append(impostor, -np.inf)


def test_a_worked_example():
    rates = error_rates(np.array([0.0, 2, 3, 4]), np.array([-3.0, -2, -1, 1]))
    assert (rates.eer, rates.hter, rates.threshold, rates.min_dcf) == (0.25, 0.125, 0, 0.25)


@pytest.mark.parametrize("seed", range(10))
def test_rates_agree_with_trying_every_threshold(seed):
    target, impostor = tied_scores(seed)
    errors = [(np.mean(target < at), np.mean(impostor >= at)) for at in [*target, *impostor, np.inf]]
    rates = error_rates(target, impostor)
    assert rates.hter == pytest.approx(min(miss + false for miss, false in errors) / 2)
    assert rates.min_dcf == pytest.approx(min(10 * 0.01 * miss + 0.99 * false for miss, false in errors) / 0.1)


def test_rates_agree_with_the_corpus_grader():
    path = shared("bench/protocols.py")
    specification = importlib.util.spec_from_file_location("protocols", path)
    grader = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(grader)
    for seed in range(20):
        ours, theirs = error_rates(*tied_scores(seed)), grader.error_rates(*tied_scores(seed))
        assert [100 * ours.eer, 100 * ours.hter, ours.threshold, ours.min_dcf] == pytest.approx(list(theirs.values()))


def test_cllr_is_one_bit_for_no_evidence_and_grows_with_confident_errors():
    assert error_rates(np.array([0, -np.inf]), np.array([0, -np.inf])).cllr == pytest.approx(1)
    assert error_rates(np.log([3.0]), -np.log([3.0])).cllr == pytest.approx(np.log2(4 / 3))
    assert error_rates(np.array([-2000.0]), np.array([-2000.0])).cllr == pytest.approx(1000 / np.log(2))


def test_one_kind_of_trial_is_not_enough():
    with pytest.raises(Refusal, match="one impostor"):
        error_rates(np.ones(3), np.ones(0))


def test_the_interval_holds_the_true_rate_and_widens_when_speakers_differ():
    random = np.random.default_rng(0)
    is_target, speakers = random.random(20_000) < 0.3, random.integers(30, size=20_000)
    scores = random.normal(2.0 * is_target, 1)
    low, high = intervals(scores, is_target, speakers)["eer"]
    assert high - low < 0.02
    assert low < 0.1587 < high  # the normal tail beyond one deviation
    uneven = intervals(scores + is_target * random.normal(0, 1, 30)[speakers], is_target, speakers.astype(str))["eer"]
    assert uneven[1] - uneven[0] > 3 * (high - low)

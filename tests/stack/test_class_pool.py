"""The logarithmic pool of a stack of classifiers, against brute force and finite differences."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, softmax

from bayeselm.stack.losses import _SHARPNESS_PULL, _pooled_log_loss
from bayeselm.stack.weights import best_weights


def members(n_rows, n_classes, seed=0):
    """Two members that each know half of the true log odds, and one that knows nothing."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(size=(3, n_rows, n_classes))
    codes = (odds[0] + odds[1] + rng.gumbel(size=odds[0].shape)).argmax(axis=1)
    return log_softmax(odds, axis=2), codes


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_loss_is_that_of_the_best_sharpness_and_has_its_gradient(n_classes):
    (each, codes), shares = members(60, n_classes), np.array([0.5, 0.3, 0.2])
    weights = np.random.default_rng(1).uniform(0.5, 2.0, size=60)
    loss, pooled = _pooled_log_loss(each, codes, weights), np.tensordot(shares, each, axes=1)
    brute = min(
        _SHARPNESS_PULL * (s - np.log(s)) - weights @ log_softmax(s * pooled, axis=1)[np.arange(60), codes]
        for s in np.linspace(0.2, 5.0, 2_000)
    )
    assert loss(shares)[0] == pytest.approx(brute, abs=1e-4)
    np.testing.assert_allclose(loss(shares)[1], approx_fprime(shares, lambda w: loss(w)[0], 1e-7), atol=1e-4)


def test_members_that_know_different_things_add_up_as_no_mixture_can():
    each, codes = members(4_000, 3)
    shares = best_weights(_pooled_log_loss(each, codes, np.ones(4_000)), 3)
    np.testing.assert_allclose(shares, [0.5, 0.5, 0.0], atol=0.04)
    truth = softmax(each[0] + each[1], axis=1)
    assert np.abs(softmax(2.0 * np.tensordot(shares, each, axes=1), axis=1) - truth).mean() < 0.02


def test_a_member_that_rules_out_the_true_class_leaves_the_loss_finite():
    each, codes = members(60, 3)
    each[2, 0, codes[0]] = -np.inf
    value, gradient = _pooled_log_loss(each, codes, np.ones(60))(np.full(3, 1 / 3))
    assert np.isfinite([value, *gradient]).all()

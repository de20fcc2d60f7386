"""Mergeable sums, subsets of rows, and mixtures of Gaussians."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from bayeselm.distributions.forecast import Forecast
from bayeselm.linalg.arrays import blocks, subset
from bayeselm.linalg.sums import RowSums, Spectrum


def merged(H, Y, size, factored):
    return reduce(RowSums.merge, (RowSums.of(H[rows], Y[rows], factored) for rows in blocks(len(H), size)))


def weights(sums, ridge):
    spectrum = Spectrum.of(sums, 1)
    return (spectrum.basis @ spectrum.rotated_weights(np.array([ridge])))[:, 0]


@given(st.integers(0, 999), st.integers(1, 60), st.booleans())
def test_any_chunks_and_a_large_offset_give_the_ridge_solution(seed, size, factored):
    rng = np.random.default_rng(seed)
    H, Y = rng.normal(size=(60, 5)), rng.normal(size=(60, 1))
    centred = H - H.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + 0.3 * np.eye(5), centred.T @ Y)[:, 0]
    sums = merged(H + 1e7, Y - 1e7, size, factored)
    np.testing.assert_allclose(weights(sums, 0.3), expected, atol=1e-6)
    np.testing.assert_allclose(weights(Spectrum.of(sums, 1).as_sums(factored), 0.3), expected, atol=1e-6)


def test_factored_sums_solve_what_the_normal_equations_cannot():
    H = np.vander(np.linspace(0, 1, 400), 14)[:, :-1]
    assert np.linalg.cond(H - H.mean(axis=0)) > 1e8
    np.testing.assert_allclose(weights(merged(H, H.sum(axis=1, keepdims=True), 37, True), 0.0), 1.0, atol=1e-5)


@given(st.integers(1, 300), st.integers(1, 50), st.integers(1, 100))
def test_a_subset_does_not_depend_on_the_chunks(n, size, chunk):
    positions = np.arange(n)
    pooled = np.concatenate([positions[rows][subset(positions[rows], size)] for rows in blocks(n, chunk)])
    np.testing.assert_array_equal(pooled[subset(pooled, size)], subset(positions, size))


@given(st.integers(0, 999), st.floats(0.01, 0.99))
def test_a_mixtures_quantile_inverts_its_distribution(seed, level):
    rng = np.random.default_rng(seed)
    means, variances = 3 * rng.normal(size=(5, 4, 1)), rng.uniform(0.1, 2, (5, 4, 1))
    quantile = Forecast.gaussian(means, variances, np.zeros((5, 1, 1))).quantiles([level])[0]
    assert norm.cdf(quantile, means, np.sqrt(variances)).mean(axis=0) == pytest.approx(level, abs=1e-8)

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture

from bayeselm.hidden.clustering.contexts import Outputs, context_memberships, find_contexts
from bayeselm.hidden.clustering.mixture import Mixture, MixturePrior, WeightedRows

KINDS = ["full", "diag", "spherical"]
seeds, kinds = st.integers(0, 2**31), st.sampled_from(KINDS)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_one_context_becomes_scikit_learns_mixture_as_the_prior_vanishes(kind):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(150, 3)) @ rng.normal(size=(3, 3)) + 3.0 * (np.arange(150) % 3)[:, None]
    outputs = Outputs(Z[:, :1], are_classes=False)
    (context,) = context_memberships(outputs, find_contexts(Z, outputs, 1, None))
    ones = {"full": np.array([np.eye(3)] * 3), "diag": np.ones((3, 3)), "spherical": np.ones(3)}
    start = Mixture(np.full(3, 1 / 3), Z[:3], ones["full" if kind == "full" else "diag"])
    oracle = GaussianMixture(
        3,
        covariance_type=kind,
        reg_covar=0,
        tol=0,
        max_iter=20,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=ones[kind],
        init_params="random",
        random_state=0,
    ).fit(Z)
    covariances = oracle.covariances_[:, None] if kind == "spherical" else oracle.covariances_

    gaps = []
    for strength in (1.0, 1e-3, 1e-10):
        rows = WeightedRows(Z, context, MixturePrior(kind, Z.mean(axis=0), 1.0, strength))
        ours = rows.climb(start, -np.inf, 20)
        differences = (ours.weights - oracle.weights_, ours.means - oracle.means_, ours.covariances - covariances)
        gaps.append(max(np.abs(difference).max() for difference in differences))

    assert gaps[0] > gaps[1] > gaps[2]
    assert gaps[2] < 1e-8
    assert rows.expect(ours)[1] == pytest.approx(len(Z) * oracle.score(Z))


@given(seeds, kinds, st.integers(2, 30), st.integers(1, 4), st.integers(1, 6), st.sampled_from([1e-3, 1.0, 20.0]))
def test_em_never_lowers_its_objective(seed, kind, n_rows, d, n_components, strength):
    rng = np.random.default_rng(seed)
    # Rounding makes duplicate rows and constant columns.
    Z = rng.normal(size=(n_rows, d)).round(seed % 2)
    weights = rng.uniform(size=n_rows) * (rng.uniform(size=n_rows) < 0.8)
    rows = WeightedRows(Z, weights, MixturePrior(kind, rng.normal(size=d), 0.5, strength))
    start = rows.maximise(rng.dirichlet(np.ones(n_components), n_rows).T)
    objectives = [objective for _, objective in islice(rows.steps(start), 20)]
    assert np.diff(objectives).min() > -1e-9


@given(seeds, kinds)
def test_a_whole_weight_is_a_repeated_row(seed, kind):
    rng = np.random.default_rng(seed)
    Z, counts = rng.normal(size=(15, 2)), rng.integers(0, 4, 15)
    prior = MixturePrior(kind, np.zeros(2), 1.0, 1.0)
    weighted = WeightedRows(Z, counts * 1.0, prior)
    repeated = WeightedRows(np.repeat(Z, counts, axis=0), np.ones(counts.sum()), prior)
    start = weighted.maximise(rng.dirichlet(np.ones(2), 15).T)
    first, second = (rows.climb(start, -np.inf, 5) for rows in (weighted, repeated))
    np.testing.assert_allclose(first.means, second.means, atol=1e-10)
    np.testing.assert_allclose(first.covariances, second.covariances, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_no_component_collapses_on_one_hot_rows(kind):
    Z, weights = np.eye(3)[np.arange(30) % 3], np.ones(30)
    prior = MixturePrior.for_context(Z, weights, 5, kind)
    rows = WeightedRows(Z, weights, prior)
    mixture = rows.climb(rows.maximise(np.vstack([Z.T, np.zeros((2, 30))])), 1e-9)
    variances = np.linalg.eigvalsh(mixture.covariances) if kind == "full" else mixture.covariances
    assert variances.min() >= prior.strength * prior.variance / (30 + prior.strength)
    assert mixture.weights.min() > 0

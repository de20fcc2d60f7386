"""Sums of parts under any likelihood, against dense formulas, finite differences and importance sampling."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from bayeselm.readouts.latent import prior_at
from bayeselm.solvers.exact import ExactPosterior
from bayeselm.solvers.hyperparameters import flatten, unflatten
from bayeselm.solvers.latent_evidence import LatentEvidence
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm, poisson
from threadpoolctl import threadpool_limits

from bayeselm.data.rows import EncodedRows
from bayeselm.estimators.designs import default_design
from bayeselm.hidden.steps import StepUnits
from bayeselm.hidden.units import HiddenMap, IdentityUnits, ProjectionUnits
from bayeselm.likelihoods import BoxCox, Gaussian, NegativeBinomial, Poisson
from bayeselm.likelihoods.classes import Categorical
from bayeselm.likelihoods.observations import Observations
from bayeselm.solvers.basis import Basis, BasisPosterior, weighted_sums
from bayeselm.solvers.covariance import SumOfParts
from bayeselm.solvers.neighbours import NeighbourPosterior


def setting(n=70, d=3, has_groups=False, is_linear=False):
    rng, owners = np.random.default_rng(0), np.arange(d)
    Z = rng.normal(size=(n, d))
    units = ProjectionUnits(rng.normal(size=(d, 8)), rng.normal(size=8), "sigmoid"), IdentityUnits(d)
    layers = [HiddenMap(each, owners) for each in (*units, StepUnits.place(Z, owners, 20))]
    parts = tuple(part.measured(Z) for part in default_design(layers, is_linear).parts)
    model = SumOfParts(parts, np.array([0.3]), 0.8, True, Z[:40], has_groups)
    point = {
        name: np.asarray(each.start * np.exp(0.2 * rng.normal(size=np.shape(each.start))))
        if each.is_positive
        else 0.3 * rng.normal(size=np.shape(each.start))
        for name, each in model.parameters().items()
    }
    return model, point, Z, np.sin(Z[:, :1]) + 0.3 * rng.normal(size=(n, 1))


def dense(model, point, Z):
    covariance = model.covariance(point)
    return point["amplitude"] ** 2 * covariance.matrix(covariance.states(Z), covariance.states(Z))


def test_with_weights_and_groups_the_evidence_and_cavities_are_those_of_the_dense_normal():
    model, point, Z, y = setting(has_groups=True)
    weights, groups = np.linspace(0.5, 3.0, len(y))[:, None], np.arange(len(y)) % 7
    evidence = LatentEvidence(model, Z, Observations(Gaussian(), ("noise",), y, weights), groups)
    found = evidence.approximation(point | {"noise": np.asarray(0.4)})
    K = dense(model, point, Z) + point["group_deviation"] ** 2 * (groups[:, None] == groups)
    B = K + np.diag(0.16 / weights[:, 0])
    assert found.log_evidence == pytest.approx(multivariate_normal.logpdf(y[:, 0] - 0.3, cov=B), abs=1e-5)
    gains = np.linalg.solve(B[1:, 1:], K[1:, 0])
    assert found.cavities.mean[0, 0] == pytest.approx(0.3 + gains @ (y[1:, 0] - 0.3), abs=1e-6)
    assert found.cavities.variance[0, 0] == pytest.approx(K[0, 0] - gains @ K[1:, 0], abs=1e-6)


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize(
    ("likelihood", "own", "observed"),
    [
        (BoxCox(), {"noise": 0.4, "power": 0.3}, np.exp),
        (NegativeBinomial(), {"dispersion": 0.4}, lambda y: np.round(np.exp(1 + y))),
        (Categorical(), {}, lambda y: 1.0 * (y > 0.0)),
    ],
    ids=["box-cox", "counts", "classes"],
)
def test_the_gradient_is_that_of_finite_differences(likelihood, own, observed, is_linear):
    model, point, Z, y = setting(has_groups=True, is_linear=is_linear)
    point |= {name: np.asarray(value) for name, value in own.items()}
    evidence = LatentEvidence(model, Z, Observations(likelihood, tuple(own), observed(y)), np.arange(len(y)) % 7, 1e-12)

    def settled(values):
        for nudge in (3e-12, 2e-12, 1e-12, 0.0):  # Each new point gets only a few sweeps.
            value, gradient = evidence(unflatten(values + nudge, point))
        return value, flatten(gradient, point)

    at = flatten(point, point)
    for step in 1e-4 * np.random.default_rng(1).normal(size=(3, len(at))):
        rise = settled(at + step)[0] - settled(at - step)[0]
        assert rise == pytest.approx(2.0 * settled(at)[1] @ step, rel=5e-3, abs=2e-7)


@pytest.mark.parametrize(
    ("likelihood", "observed", "log_density"),
    [
        (Poisson(), lambda y: np.round(np.exp(y)), lambda y, f: poisson.logpmf(y, np.exp(f))),
        (Categorical(), lambda y: 1.0 * (y > 0.0), lambda y, f: norm.logcdf((2 * y - 1) * f)),
    ],
    ids=["counts", "classes"],
)
def test_the_evidence_and_the_posterior_are_those_of_importance_sampling(likelihood, observed, log_density):
    model, point, Z, y = setting(n=8)
    found = LatentEvidence(model, Z, Observations(likelihood, (), observed(y)), tolerance=1e-6).approximation(point)
    f = np.random.default_rng(0).multivariate_normal(np.full(8, 0.3), dense(model, point, Z), 200_000)
    log_weights = log_density(observed(y)[:, 0], f).sum(axis=1)
    assert found.log_evidence == pytest.approx(logsumexp(log_weights) - np.log(len(f)), abs=0.03)
    weights = np.exp(log_weights - logsumexp(log_weights))
    mean, variance = ExactPosterior.of(prior_at(model, point), Z, *found.sites).moments(Z)
    np.testing.assert_allclose(mean[:, 0], weights @ f, atol=0.02)
    np.testing.assert_allclose(variance[:, 0], weights @ (f - weights @ f) ** 2, rtol=0.08)


@pytest.mark.parametrize("method", ["weights", "inducing", "neighbours"])
def test_each_solver_at_full_size_is_the_exact_one(method):
    model, point, Z, y = setting(is_linear=method == "weights")
    prior, variances = prior_at(model, point), np.linspace(0.05, 0.5, 60)[:, None]
    given = Z[:60], y[:60], variances
    if method == "neighbours":
        other = NeighbourPosterior(prior, Z[:60], y[:60], 60, variances)
    else:
        basis = Basis(prior.covariance) if method == "weights" else Basis.through_points(prior.covariance, Z[:60], 60)
        other = BasisPosterior.of(prior, basis, *given)
    exact, rows = ExactPosterior.of(prior, *given), EncodedRows(Z[:60], y[:60], np.arange(60))
    np.testing.assert_allclose(other.moments(Z[60:]), exact.moments(Z[60:]), atol=1e-5)
    np.testing.assert_allclose(other.leave_one_out(rows, variances), exact.leave_one_out(rows, variances), atol=1e-5)


def test_threads_that_share_an_evidence_get_their_own_answers():
    model, point, Z, y = setting(n=150)
    evidence = LatentEvidence(model, Z, Observations(Gaussian(), ("noise",), y))
    points = [point | {"noise": np.asarray(noise)} for noise in np.linspace(0.1, 1.0, 24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda each: evidence(each)[0], points))
    np.testing.assert_allclose(together, [evidence(each)[0] for each in points], rtol=1e-12)


def test_memory_is_a_few_square_matrices_whatever_the_inputs():
    def squares(d):
        model, point, Z, y = setting(n=700, d=d)
        evidence = LatentEvidence(replace(model, reference=Z[:10]), Z, Observations(Gaussian(), ("noise",), y))
        tracemalloc.start()
        evidence(point | {"noise": np.asarray(0.3)})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / (8 * 700**2)

    assert squares(2) < 8 and squares(30) < 10


@pytest.mark.parametrize("n_threads", [1, 2])
def test_sums_that_are_whitened_at_the_end_on_threads_are_those_of_the_features(n_threads):
    model, point, Z, y = setting(n=13_000)
    prior, variances = prior_at(model, point), np.linspace(0.05, 0.5, len(y))[:, None]
    basis = Basis.through_points(prior.covariance, Z[:200], 60)
    with threadpool_limits(n_threads):
        sums = weighted_sums(prior, basis, Z, y, variances)
    weighted = basis(Z) / prior.ridges(variances, len(y))
    np.testing.assert_allclose(sums.scatter[0], weighted.T @ basis(Z), atol=1e-5)
    np.testing.assert_allclose(sums.cross, weighted.T @ (y - prior.centre), atol=1e-6)

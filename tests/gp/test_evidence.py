"""The evidence and its gradient, against dense formulas and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import RBF, Matern
from sums_of_parts import evidence_of, leaf

from bayeselm.gp import factors
from bayeselm.gp.posterior import Posterior
from bayeselm.gp.process import JITTER, Process
from bayeselm.gp.spectral import InterpolatedEvidence, SpectralEvidence
from bayeselm.hidden.units import ACTIVATIONS, EllipsoidUnits, HiddenMap, IdentityUnits, ProjectionUnits, RadialUnits
from bayeselm.kernels import Linear
from bayeselm.kernels.stationary import KERNELS
from bayeselm.likelihoods import Gaussian
from bayeselm.priors import flatten, unflatten
from bayeselm.table.rows import EncodedRows

ORACLES = {"rbf": RBF(), "matern52": Matern(nu=2.5), "matern32": Matern(nu=1.5), "matern12": Matern(nu=0.5)}
UNITS = [*ACTIVATIONS, "radial", "ellipsoid", "identity"]


def setting(seed, units="sigmoid", n=70, n_outputs=2, shared=False):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(6, 4))
    if units in ACTIVATIONS:
        made = ProjectionUnits(centres.T, rng.normal(size=6), units)
    else:
        made = {
            "radial": RadialUnits(centres, rng.uniform(0.1, 0.5, (6, 4))),
            "ellipsoid": EllipsoidUnits(centres, 0.3 * rng.normal(size=(6, 4, 4))),
            "identity": IdentityUnits(4),
        }[units]
    Y = rng.normal(size=(n, n_outputs))
    shape = () if shared or n_outputs == 1 else (n_outputs,)
    point = {
        "amplitude": rng.uniform(0.5, 2.0, shape),
        "noise": rng.uniform(0.3, 1.0, shape),
        "length_scale": rng.uniform(0.5, 2.0, ()),
        "relevance": rng.uniform(0.5, 1.5, 3),
    }
    spread = rng.uniform(0.5, 2.0, shape)
    return HiddenMap(made, np.array([0, 1, 2, 2])), rng.normal(size=(n, 4)), Y - Y.mean(axis=0), spread, point


def without(point, *names):
    return {name: value for name, value in point.items() if name not in names}


FLOOR = 0.2


def papers(hidden, Z, Y, spread, point, kernel, weights=None):
    """The evidence of one part under normal noise. Only a linear one has a level."""
    prior = Process.of(leaf("main", kernel, hidden, np.sqrt(2.0)), np.zeros(Y.shape[1]), spread, Z)
    prior = replace(prior, level=prior.level * kernel.is_linear)
    return evidence_of(prior, EncodedRows(Z, Y, np.arange(len(Z)), weights), Gaussian(least_noise=FLOOR), ["noise"])


def spectral(exact, point):
    """From the sums at one point."""
    posterior = Posterior.exact(exact.prior.at(point), exact.rows, exact.observations.exact_sites(point))
    variance = np.atleast_1d(point["noise"] ** 2 + FLOOR**2 + JITTER * point["amplitude"] ** 2)
    return SpectralEvidence(posterior.sums, variance, FLOOR, exact.prior.spread), posterior


def dense(K, Y, point, level=0.0):
    parts = np.broadcast_arrays(point["amplitude"], point["noise"] ** 2 + FLOOR**2, level, Y[0])
    return sum(
        multivariate_normal.logpdf(y, cov=a**2 * K + (noise + JITTER * a**2) * np.eye(len(K)) + deviation**2)
        for y, a, noise, deviation, _ in zip(Y.T, *parts, strict=True)
    )


def assert_gradient(evidence, point):
    x = flatten(point, point)
    differences = [
        (evidence(unflatten(x + step, point))[0] - evidence(unflatten(x - step, point))[0]) / 2e-6
        for step in 1e-6 * np.eye(len(x))
    ]
    np.testing.assert_allclose(flatten(evidence(point)[1], point), differences, rtol=2e-5, atol=2e-5)


@given(
    st.integers(0, 999),
    st.sampled_from(list(ORACLES)),
    st.sampled_from(UNITS),
    st.integers(1, 3),
    st.booleans(),
    st.booleans(),
)
def test_kernel_evidence(seed, kernel, units, n_outputs, shared, relevance):
    hidden, Z, Y, spread, point = setting(seed, units, n_outputs=n_outputs, shared=shared)
    point = point if relevance else without(point, "relevance")
    evidence = papers(hidden, Z, Y, spread, point, KERNELS[kernel])
    K = ORACLES[kernel](hidden.states(Z, point.get("relevance")) / point["length_scale"])
    assert evidence(point)[0] == pytest.approx(dense(K, Y, point), abs=1e-6)
    assert_gradient(evidence, point)


@given(st.integers(0, 999), st.sampled_from(UNITS), st.sampled_from([4, 30]), st.integers(1, 3), st.booleans())
def test_linear_evidence(seed, units, n, n_outputs, shared):
    hidden, Z, Y, spread, point = setting(seed, units, n, n_outputs, shared)
    point = without(point, "length_scale")
    H = hidden.states(Z, point["relevance"])
    expected = dense((H - H.mean(axis=0)) @ (H - H.mean(axis=0)).T, Y, point, spread)
    exact = papers(hidden, Z, Y, spread, point, Linear())
    summed = spectral(exact, point | {"noise": 2.0 * point["noise"]})[0]
    for evidence, at in ((exact, point), (summed, without(point, "relevance"))):
        assert evidence(at)[0] == pytest.approx(expected, abs=1e-6)
        assert_gradient(evidence, at)


WEIGHTS = np.linspace(0.5, 1.5, 70)[:, None]


@pytest.mark.parametrize("shared", [True, False])
def test_the_spectral_shortcut_has_the_cavities_and_the_weights_of_weighted_rows(shared):
    hidden, Z, Y, spread, point = setting(0, shared=shared)
    point = without(point, "length_scale", "relevance")
    exact = papers(hidden, Z, Y, spread, point, Linear(), WEIGHTS)
    shortcut, posterior = spectral(exact, point)
    features, rng = (
        posterior.basis.features(posterior.process.covariance.states(exact.rows.inputs)),
        np.random.default_rng(0),
    )
    assert shortcut(point)[0] == pytest.approx(exact(point)[0], abs=1e-6)
    found = next(shortcut.cavities([point], features[:, :-1], Y, WEIGHTS))
    np.testing.assert_allclose(np.broadcast_arrays(*found), next(exact.cavities([point])), atol=1e-6)
    mean, variance = posterior.moments(exact.rows.inputs)
    for draw in (lambda: shortcut.draw_weights(point, rng), lambda: posterior.draw_weights(rng)):
        scores = (features @ np.array([draw() for _ in range(2_000)]) - mean) / np.sqrt(variance)
        assert np.abs(scores.mean(axis=0)).max() < 0.1 and np.abs(scores.std(axis=0) - 1.0).max() < 0.07


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["even", "weighted"])
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("length_scale", [0.6, 1.7, 9.0])
def test_interpolated_evidence_is_the_exact_one_inside_and_outside_its_nodes(shared, length_scale, weights):
    hidden, Z, Y, spread, point = setting(0, shared=shared)
    point = without(point, "relevance") | {"length_scale": np.array(length_scale)}
    exact = papers(hidden, Z, Y, spread, point, KERNELS["matern32"], weights)
    shortcut = InterpolatedEvidence(exact, point, -1.0, 1.0, 14)
    assert shortcut(point)[0] == pytest.approx(exact(point)[0], abs=1e-5)
    assert_gradient(shortcut, point)
    if length_scale < np.e:
        np.testing.assert_allclose(shortcut.cavities([point])[0], next(exact.cavities([point])), atol=1e-5)


@pytest.mark.parametrize("kernel", ORACLES)
def test_kernels_match_scikit_learn_on_repeated_rows(kernel):
    H = np.random.default_rng(0).normal(size=(150, 5)).repeat(2, axis=0)
    np.testing.assert_allclose(KERNELS[kernel].matrix(H, H), ORACLES[kernel](H), atol=1e-12)


def test_an_evaluation_factorises_once(monkeypatch):
    hidden, Z, Y, spread, point = setting(0, n_outputs=3, shared=True)
    calls, factorise = [], factors.cholesky
    monkeypatch.setattr(factors, "cholesky", lambda *arguments: calls.append(1) or factorise(*arguments))
    papers(hidden, Z, Y, spread, point, KERNELS["rbf"])(point)
    assert len(calls) == 1

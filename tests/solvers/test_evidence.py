"""The evidence and its gradient, against dense formulas and finite differences."""

import numpy as np
import pytest
from bayeselm.solvers.hyperparameters import Spread, flatten, noise_variance, unflatten
from bayeselm.solvers.kernel_evidence import KernelEvidence
from bayeselm.solvers.linear_evidence import RelevanceEvidence, SpectralEvidence
from bayeselm.solvers.surrogate import InterpolatedEvidence, Nodes
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import RBF, Matern

from bayeselm.hidden.units import ACTIVATIONS, EllipsoidUnits, HiddenMap, IdentityUnits, ProjectionUnits, RadialUnits
from bayeselm.kernels.stationary import KERNELS
from bayeselm.linalg.sums import RowSums, Spectrum
from bayeselm.solvers import kernel_evidence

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
    spread = Spread.of(Y.var(axis=0), Y.mean(axis=0), shared)
    return HiddenMap(made, np.array([0, 1, 2, 2])), rng.normal(size=(n, 4)), Y - Y.mean(axis=0), spread, point


def without(point, *names):
    return {name: value for name, value in point.items() if name not in names}


def dense(K, Y, point, spread, intercept=False):
    parts = np.broadcast_arrays(point["amplitude"], noise_variance(point, spread), spread.deviation, Y[0])
    return sum(
        multivariate_normal.logpdf(y, cov=a**2 * K + noise * np.eye(len(K)) + intercept * deviation**2)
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
    evidence = KernelEvidence(hidden, Z, Y, spread, KERNELS[kernel])
    K = ORACLES[kernel](hidden.states(Z, point.get("relevance")) / point["length_scale"])
    assert evidence(point)[0] == pytest.approx(dense(K, Y, point, spread), abs=1e-6)
    assert_gradient(evidence, point)


@given(st.integers(0, 999), st.sampled_from(UNITS), st.sampled_from([4, 30]), st.integers(1, 3), st.booleans())
def test_linear_evidence(seed, units, n, n_outputs, shared):
    hidden, Z, Y, spread, point = setting(seed, units, n, n_outputs, shared)
    point = without(point, "length_scale")
    H = hidden.states(Z, point["relevance"])
    expected = dense((H - H.mean(axis=0)) @ (H - H.mean(axis=0)).T, Y, point, spread, intercept=True)
    spectral = SpectralEvidence(Spectrum.of(RowSums.of(H, Y), n_outputs), spread)
    for evidence, at in ((RelevanceEvidence(hidden, Z, Y, spread), point), (spectral, without(point, "relevance"))):
        assert evidence(at)[0] == pytest.approx(expected, abs=1e-6)
        assert_gradient(evidence, at)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("length_scale", [0.6, 1.7, 9.0])
def test_interpolated_evidence_is_the_exact_one_inside_and_outside_its_nodes(shared, length_scale):
    hidden, Z, Y, spread, point = setting(0, shared=shared)
    point = without(point, "relevance") | {"length_scale": np.array(length_scale)}
    exact = KernelEvidence(hidden, Z, Y, spread, KERNELS["matern32"])
    shortcut = InterpolatedEvidence(exact, Nodes(-1.0, 1.0, 14))
    assert shortcut(point)[0] == pytest.approx(exact(point)[0], abs=1e-5)
    assert_gradient(shortcut, point)


@pytest.mark.parametrize("kernel", ORACLES)
def test_kernels_match_scikit_learn_on_repeated_rows(kernel):
    H = np.random.default_rng(0).normal(size=(150, 5)).repeat(2, axis=0)
    np.testing.assert_allclose(KERNELS[kernel].matrix(H, H), ORACLES[kernel](H), atol=1e-12)


def test_an_evaluation_factorises_once(monkeypatch):
    hidden, Z, Y, spread, point = setting(0, n_outputs=3, shared=True)
    calls, factorise = [], kernel_evidence.factorise
    monkeypatch.setattr(kernel_evidence, "factorise", lambda *arguments: calls.append(1) or factorise(*arguments))
    KernelEvidence(hidden, Z, Y, spread, KERNELS["rbf"])(point)
    assert len(calls) == 1

"""Sums of parts under any likelihood, against dense formulas, finite differences and importance sampling."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal, norm, poisson
from sums_of_parts import dense, evidence_of, given_groups, leaf, random_point, setting, with_parts

from bayeselm.gp.factors import DenseFactor, FeatureFactor
from bayeselm.gp.posterior import Posterior
from bayeselm.gp.process import JITTER, Process
from bayeselm.hidden.linear import ChosenInputs, PrincipalUnits, RawUnits
from bayeselm.hidden.steps import StepUnits
from bayeselm.hidden.units import HiddenMap
from bayeselm.kernels import Kernel, Linear, Matern52, Parameter, Periodic
from bayeselm.kernels.covariance import Covariance
from bayeselm.kernels.linear import Group
from bayeselm.likelihoods import BoxCox, Gaussian, NegativeBinomial, Poisson
from bayeselm.likelihoods.binomial import Binomial
from bayeselm.likelihoods.classes import Categorical
from bayeselm.likelihoods.hurdle import Hurdle
from bayeselm.priors import flatten, unflatten
from bayeselm.table.targets import contrasts

NOISE = {"noise": np.asarray(0.4)}


def two_classes(y):
    return contrasts(2)[1 * (y[:, 0] > 0.0)]


def test_with_weights_and_groups_the_evidence_and_cavities_are_those_of_the_dense_normal():
    prior, point, rows = setting(has_groups=True)
    rows, y = replace(rows, weights=np.linspace(0.5, 3.0, len(rows))[:, None]), rows.Y
    found = evidence_of(prior, rows, Gaussian(), NOISE).state(point | NOISE)
    K = dense(replace(prior, covariance=prior.covariance.shared).at(point), rows.Z)
    K += point["group_deviation"] ** 2 * (rows.groups[:, None] == rows.groups)
    B, cavities = K + np.diag(0.16 / rows.weights[:, 0]), found.solution.cavities
    assert found.log_evidence == pytest.approx(multivariate_normal.logpdf(y[:, 0] - 0.3, cov=B), abs=1e-5)
    gains = np.linalg.solve(B[1:, 1:], K[1:, 0])
    assert cavities.mean[0, 0] == pytest.approx(0.3 + gains @ (y[1:, 0] - 0.3), abs=1e-6)
    assert cavities.variance[0, 0] == pytest.approx(K[0, 0] - gains @ K[1:, 0], abs=1e-6)


def settled(evidence, point, values):
    for nudge in (3e-12, 2e-12, 1e-12, 0.0):  # Each new point gets only a few sweeps.
        value, gradient = evidence(unflatten(values + nudge, point))
    return value, flatten(gradient, point)


def assert_gradient(evidence, point):
    at = flatten(point, point)
    for step in 1e-4 * np.random.default_rng(1).normal(size=(3, len(at))):
        rise = settled(evidence, point, at + step)[0] - settled(evidence, point, at - step)[0]
        assert rise == pytest.approx(2.0 * settled(evidence, point, at)[1] @ step, rel=5e-3, abs=2e-7)


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize(
    ("likelihood", "own", "observed"),
    [
        (BoxCox(), {"noise": 0.4, "power": 0.3}, np.exp),
        (NegativeBinomial(), {"dispersion": 0.4}, lambda y: np.round(np.exp(1 + y))),
        (Categorical(), {}, lambda y: two_classes(y)),
    ],
    ids=["box-cox", "counts", "classes"],
)
def test_the_gradient_is_that_of_finite_differences(likelihood, own, observed, is_linear):
    prior, point, rows = setting(has_groups=True, is_linear=is_linear)
    rows = replace(rows, Y=observed(rows.Y))
    point |= {name: np.asarray(value) for name, value in own.items()}
    assert_gradient(evidence_of(prior, rows, likelihood.for_targets(rows.Y), own, 1e-12), point)


@pytest.mark.parametrize("case", ["censored", "censored counts", "binomial", "hurdle"])
def test_the_gradient_where_rows_bring_data_of_their_own(case):
    prior, point, rows = setting(40)
    y, sides, exposure = rows.Y, np.resize([0.0, 1.0, 0.0, -1.0], (40, 1)), np.resize([3.0, 5.0, 9.0], (40, 1))
    hurdle = {"dispersion": 0.5, "occurrence": 1.2, "amount_power": 0.4, "occurrence_power": 0.6}
    likelihood, own, changes = {
        "censored": (Gaussian(), NOISE, {"censored": sides}),
        "censored counts": (Poisson(), {}, {"Y": np.ceil(np.exp(y)), "censored": sides}),
        "binomial": (Binomial(), {"dispersion": 0.4}, {"Y": np.round(exposure * expit(y)), "exposure": exposure}),
        "hurdle": (Hurdle(), hurdle, {"Y": np.maximum(y, 0.0), "exposure": exposure}),
    }[case]
    rows, prior = replace(rows, **changes), replace(prior, centre=np.full(likelihood.latents_an_output, 0.3))
    evidence = evidence_of(prior, rows, likelihood.for_rows(rows.Y, rows.exposure), own, 1e-12)
    assert_gradient(evidence, point | {name: np.asarray(value) for name, value in own.items()})


class Tailed(Kernel):
    def parameters(self):
        return {"alpha": Parameter.log_normal(2.0, 1.0)}

    def correlation(self, q, alpha):
        return (1 + q / (2 * alpha)) ** -alpha


def extended(case, is_linear):
    prior, _, rows = setting(70, has_groups=case in ("within groups", "products"), is_linear=is_linear)
    plain, owners = prior.covariance.parts[1].leaves[0].hidden, np.arange(3)
    raw = RawUnits(owners, np.tile([[0.0], [1.0], [0.0], [0.0], [0.0], [1.0], [0.0]], 3), np.zeros(3), np.ones(3))
    if case == "trend":
        return replace(prior, trend=HiddenMap(StepUnits.place(rows.Z, owners, 6), owners)), rows
    if case == "two outputs":
        prior = Process.of(prior.covariance, np.array([0.3, -1.0]), np.array([0.8, 2.0]), prior.reference)
        return prior, replace(rows, Y=np.hstack([rows.Y, 3.0 * np.cos(4.0 * rows.Y)]))
    if case == "labels":
        rows = replace(rows, Z=np.column_stack([rows.Z[:, :2].round(), rows.Z[:, 2]]))
    random, minor = prior.covariance.main.hidden, PrincipalUnits.of(raw, rows.Z, np.array([1.0, 0.05, 0.01]))
    tailed, cycle = leaf("tailed", Tailed(), plain), leaf("cycle", Periodic(2.0), HiddenMap(raw, owners))
    line, curve, groups = leaf("line", Linear(), plain), leaf("curve", Matern52(), random), given_groups(owners)
    components = leaf("components", Linear(), HiddenMap(minor, owners))
    first, second = (leaf(f"label_{j}", Group(j), HiddenMap(ChosenInputs(owners[[j]]), owners)) for j in (0, 1))
    kernel = {
        "kernels": tailed + cycle,
        "layer": components,
        "within groups": groups * (leaf("slopes", Linear(), plain, is_centred=False) + curve),
        "products": (tailed + line) * (cycle + components) + line * curve * groups,
        "labels": first + first * second + first * (line + curve),
    }[case]
    return with_parts(prior, rows, kernel), rows


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("case", ["kernels", "layer", "trend", "within groups", "products", "labels", "two outputs"])
def test_each_entry_of_the_gradient_and_the_dense_normal(case, is_linear):
    prior, rows = extended(case, is_linear)
    point, evidence = random_point(prior) | NOISE, evidence_of(prior, rows, Gaussian(), NOISE)
    process, expected = prior.at(point), 0.0
    for m, centred in enumerate((rows.Y - process.mean(rows.Z)).T):
        own = replace(process, amplitude=process.amplitude[[m]], level=process.level[[m]])
        noise = (0.16 + JITTER * own.amplitude**2) * np.eye(70)
        expected += multivariate_normal.logpdf(centred, cov=dense(own, rows.Z, rows.groups) + noise)
    value, gradient = evidence(point)
    assert value == pytest.approx(expected, abs=1e-5)
    at = flatten(point, point)
    rises = [
        evidence.state(unflatten(at + step, point)).log_evidence
        - evidence.state(unflatten(at - step, point)).log_evidence
        for step in 1e-6 * np.eye(len(at))
    ]
    np.testing.assert_allclose(flatten(gradient, point), np.array(rises) / 2e-6, rtol=1e-4, atol=1e-4)


def test_weight_space_gives_what_the_dense_matrix_does(monkeypatch):
    prior, point, rows = setting(90, is_linear=True)
    point |= NOISE

    def answers(kind):
        evidence = evidence_of(prior, rows, Gaussian(), NOISE)
        (value, gradient), J = evidence(point), evidence.information(point)
        assert type(evidence.state(point).solution.factors[0]) is kind
        leverage = evidence.leverage(point, np.eye(J.shape[1]))
        return np.r_[value, flatten(gradient, point), (J.T @ J).ravel(), leverage.ravel()]

    through_weights = answers(FeatureFactor)
    monkeypatch.setattr(Covariance, "is_linear", False)
    np.testing.assert_allclose(through_weights, answers(DenseFactor), rtol=1e-5, atol=1e-5)


SIDES = np.resize([0.0, 1.0, -1.0], 8)


@pytest.mark.parametrize(
    ("likelihood", "changes", "log_density"),
    [
        (Poisson(), lambda y: {"Y": np.round(np.exp(y))}, lambda y, f: poisson.logpmf(y, np.exp(f))),
        (Categorical(), lambda y: {"Y": two_classes(y)}, lambda y, f: norm.logcdf((2 * y - 1) * f)),
        (
            Gaussian(),
            lambda y: {"censored": SIDES[:, None]},
            lambda y, f: np.where(SIDES, norm.logcdf(SIDES * (f - y) / 0.8), norm.logpdf(y, f, 0.8)),
        ),
    ],
    ids=["counts", "classes", "censored"],
)
def test_the_evidence_and_the_posterior_are_those_of_importance_sampling(likelihood, changes, log_density):
    prior, point, rows = setting(n=8)
    rows, own = replace(rows, **changes(rows.Y)), {"noise": np.asarray(0.8)} if likelihood.scale else {}
    found = evidence_of(prior, rows, likelihood, own, 1e-6).state(point | own)
    f = np.random.default_rng(0).multivariate_normal(np.full(8, 0.3), dense(found.process, rows.Z), 200_000)
    log_weights = log_density(likelihood.coded(rows.Y)[:, 0], f).sum(axis=1)
    assert found.log_evidence == pytest.approx(logsumexp(log_weights) - np.log(len(f)), abs=0.03)
    weights = np.exp(log_weights - logsumexp(log_weights))
    mean, variance = Posterior.exact(found.process, rows, found.solution.sites).moments(rows.inputs)
    np.testing.assert_allclose(mean[:, 0], weights @ f, atol=0.02)
    np.testing.assert_allclose(variance[:, 0], weights @ (f - weights @ f) ** 2, rtol=0.08)


@pytest.mark.parametrize(("change", "is_same"), [(1e-13, True), (1e-11, False)])
def test_rounding_in_a_point_does_not_start_more_sweeps(change, is_same):
    prior, point, rows = setting()
    evidence = evidence_of(prior, replace(rows, Y=np.round(np.exp(rows.Y))), Poisson())
    first = evidence.state(point).solution.cavities.mean
    second = evidence.state({name: value * (1.0 + change) for name, value in point.items()}).solution.cavities.mean
    assert np.array_equal(first, second) == is_same


def test_threads_that_share_an_evidence_get_their_own_answers():
    prior, point, rows = setting(n=150)
    evidence = evidence_of(prior, rows, Gaussian(), NOISE)
    points = [point | {"noise": np.asarray(noise)} for noise in np.linspace(0.1, 1.0, 24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda each: evidence(each)[0], points))
    np.testing.assert_allclose(together, [evidence(each)[0] for each in points], rtol=1e-12)


def test_memory_is_a_few_square_matrices_whatever_the_inputs():
    def squares(d):
        prior, point, rows = setting(n=700, d=d)
        evidence = evidence_of(replace(prior, reference=rows.Z[:10]), rows, Gaussian(), NOISE)
        tracemalloc.start()
        evidence(point | NOISE)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / (8 * 700**2)

    assert squares(2) < 8 and squares(30) < 10


@pytest.mark.parametrize("relevance", [1.0, 1e12])
def test_a_point_that_has_an_evidence_has_a_posterior_however_vast_its_covariance(relevance):
    prior, point, rows = setting()
    point |= NOISE | {"relevance": np.full(3, relevance)}
    found = evidence_of(prior, rows, Gaussian(), NOISE).state(point)
    mean, variance = Posterior.exact(found.process, rows, found.solution.sites).moments(rows.inputs)
    assert np.isfinite(found.log_evidence) and np.isfinite(variance).all()
    assert np.std(mean - rows.Y) < np.std(rows.Y)

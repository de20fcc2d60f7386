"""The fast graph against PyMC's own distributions, and the optimiser that runs on it."""

import numpy as np
import pytest
from samples import each_bayesian_regressor, labelled, waves
from sklearn.exceptions import ConvergenceWarning

import bayeselm as be
from bayeselm.gp.evidence import LatentEvidence
from bayeselm.graphs import optimise
from bayeselm.graphs.backend import interpreted, pm, pytensor

X, Y = waves(25)
TARGETS = {"one": Y, "two": np.column_stack([Y, 50 * X[:, 0] + 9 * np.cos(9 * Y)]), "classes": labelled(Y)}


def density(model, point, jacobian=True):
    with interpreted():
        logp = model.logp(jacobian=jacobian)
        outputs = model.compile_fn([logp, *pytensor.grad(logp, model.value_vars)], inputs=model.value_vars)(point)
    return outputs[0], dict(zip((variable.name for variable in model.value_vars), outputs[1:], strict=True))


def logs(model, shift=0.0):
    return {f"{name}_log__": np.asarray(np.log(value) + shift) for name, value in model.hyperparameters_.items()}


@pytest.mark.parametrize(
    ("kernel", "relevance", "target", "hidden"),
    [
        ("rbf", False, "one", 6),
        pytest.param("matern52", True, "two", be.RandomLayer(6, activation="tanh"), marks=pytest.mark.slow),
        pytest.param("matern32", True, "classes", be.RandomRBF(5), marks=pytest.mark.slow),
        ("matern12", True, "one", be.IdentityLayer()),
        pytest.param("rbf", True, "one", be.ContextRBF(2, 2, covariance="full"), marks=pytest.mark.slow),
    ],
)
def test_kernel_graph_equals_pymcs_marginal_gp(kernel, relevance, target, hidden):
    kind, y = be.KernelMachineClassifier if target == "classes" else be.KernelMachineRegressor, TARGETS[target]
    model = kind(hidden, kernel=kernel, likelihood="gaussian", relevance=relevance, random_state=0).fit(X, y)
    (fast, gradient), (native, expected) = (
        density(model.pymc_model(X, y, native=native), logs(model, 0.3)) for native in (False, True)
    )
    assert fast == pytest.approx(native, abs=1e-5)
    for name in gradient:
        np.testing.assert_allclose(gradient[name], expected[name], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("relevance", [False, True])
def test_belm_graph_is_the_native_one_with_its_weights_integrated_out(relevance):
    model = be.BayesianELMRegressor(4, likelihood="gaussian", relevance=relevance, random_state=0).fit(X, Y)
    point, native = logs(model, 0.3), model.pymc_model(X, Y, native=True)
    with interpreted():
        logp, gradient = native.compile_logp(), native.compile_dlogp([native["weights"], native["intercept"]])

    def at(w):
        return point | {"weights": w[:4], "intercept": np.asarray(w[4])}

    # The native density is quadratic in the weights, so Laplace's formula is exact.
    slope = gradient(at(np.zeros(5)))
    curvature = np.array([slope - gradient(at(step)) for step in np.eye(5)])
    marginal = logp(at(np.linalg.solve(curvature, slope))) - 0.5 * np.linalg.slogdet(curvature / (2 * np.pi))[1]
    assert density(model.pymc_model(X, Y), point)[0] == pytest.approx(marginal, abs=1e-6)


@each_bayesian_regressor
def test_the_fit_is_a_stationary_point_of_its_graph(kind):
    model = kind(10, likelihood="gaussian", relevance=True, random_state=0).fit(X, Y)
    graph = model.pymc_model(X, Y)
    assert max(np.abs(slope).max() for slope in density(graph, logs(model), jacobian=False)[1].values()) < 0.02
    with interpreted():
        assert graph.compile_logp([graph["evidence"]])(logs(model)) == pytest.approx(model.log_evidence_)


def test_two_data_sets_in_one_graph_are_not_merged():
    model = be.KernelMachineRegressor(5, kernel="rbf", likelihood="gaussian", relevance=False, random_state=0).fit(X, Y)
    ops = [model.pymc_model(X, y)["evidence"].owner.op for y in (Y, Y[::-1])]
    vector = pytensor.tensor.vector()
    with interpreted():
        first, second = pytensor.function([vector], [op(vector)[0] for op in ops])(np.ones(3))
    assert abs(first - second) > 1.0


def test_an_unfitted_estimator_gives_its_graph_and_stays_unfitted():
    model = be.BayesianELMRegressor(5, likelihood="gaussian", relevance=True, inference="nuts", random_state=0)
    with pm.Model() as outer:
        pm.Normal("own")
        graph = model.pymc_model(X, Y)
    assert {variable.name for variable in graph.free_RVs} == {"own", "amplitude", "noise", "relevance"}
    assert graph is outer and not hasattr(model, "hidden_")


@each_bayesian_regressor
def test_a_users_prior_is_in_the_units_of_y(kind):
    model = kind(10, priors={"noise": be.Prior("LogNormal", mu=np.log(70.0), sigma=0.001)}, random_state=0)
    assert model.fit(X, 100 * Y).hyperparameters_["noise"] == pytest.approx(70.0, rel=0.01)


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        ({"noize": "flat"}, "no parameter 'noize'"),
        ({"noise": be.Prior("Normal", mu=0, sigma=1)}, "all positive numbers"),
        ({"noise": be.Prior("Nonsense")}, "no distribution named"),
        ({"noise": be.Prior("HalfNormal", sigma=-1)}, "zero density"),
        ({"noise": be.Prior("HalfNormal", sigma=[1, 2])}, "shape"),
        ({"noise": be.Prior("Gamma", alpha=2)}, "PyMC refused"),
        ({"noise": be.Prior("HalfNormal", sd=1)}, "no parameter 'sd'; it takes sigma"),
        ({"noise": 1.0}, "must be"),
        ("wide", "priors must be"),
    ],
)
def test_bad_priors_are_named(priors, words):
    with pytest.raises(be.InputError, match=words):
        be.BayesianELMRegressor(5, priors=priors).fit(X, Y)


def test_an_optimiser_that_runs_out_warns(monkeypatch):
    monkeypatch.setattr(optimise, "MAX_EVALUATIONS", 3)
    with pytest.warns(ConvergenceWarning, match=r"stopped short.*(noise|amplitude|length_scale).*tighter prior"):
        be.KernelMachineRegressor(5, kernel="rbf", likelihood="gaussian", relevance=False, random_state=0).fit(X, Y)


def test_an_optimiser_that_never_moves_warns(monkeypatch):
    true = LatentEvidence.__call__

    def misleading(self, point):
        value, gradient = true(self, point)
        return value, {name: -slope for name, slope in gradient.items()}

    monkeypatch.setattr(LatentEvidence, "__call__", misleading)
    with pytest.warns(ConvergenceWarning, match="never left its start"):
        be.KernelMachineRegressor(
            20, kernel="rbf", likelihood="gaussian", relevance=False, priors="flat", random_state=0
        ).fit(*waves(80))


@pytest.mark.slow
def test_a_user_can_run_pymc_on_the_fast_graph():
    model = be.KernelMachineRegressor(8, kernel="rbf", likelihood="gaussian", relevance=False, random_state=0).fit(X, Y)
    with model.pymc_model(X, Y):
        found = pm.find_MAP(progressbar=False)
        draws = pm.sample(100, tune=100, chains=2, cores=1, nuts_sampler="pymc", random_seed=0, quiet=True)
    assert float(found["noise"]) == pytest.approx(model.hyperparameters_["noise"], rel=0.02)
    assert float(draws.posterior["noise"].median()) == pytest.approx(model.hyperparameters_["noise"], rel=0.5)

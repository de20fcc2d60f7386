"""Native graphs, under every likelihood, against the fast route."""

import numpy as np
import pandas as pd
import pytest
from numpy.linalg import cholesky
from pymc.model.transform.optimization import freeze_dims_and_data
from samples import labelled, waves
from scipy import stats
from scipy.special import expit, logsumexp, softmax
from sums_of_parts import dense

import bayeselm as be
from bayeselm.export.leave_one_out import LeaveOneOut
from bayeselm.graphs.backend import interpreted, pm, pytensor
from bayeselm.graphs.laplace import Curvature
from bayeselm.graphs.nuts import run_nuts
from bayeselm.likelihoods.observations import Cavities
from bayeselm.versions import as_tree, to_user_format

X, F = waves(24, noise=0.3)
X_NEW = waves(5, seed=1)[0]
RNG = np.random.default_rng(0)
EXPOSURE, WEIGHTS = RNG.uniform(0.5, 2.0, (2, 24))
COUNTS = RNG.poisson(EXPOSURE * np.exp(F))
TRIALS, SIDES = np.resize([4, 9, 20], 24), np.resize([0, 1, 0, 0, -1], 24)
ORDERED = pd.Series(pd.Categorical(labelled(F), ["low", "middle", "high"], ordered=True))
CASES = {
    "gaussian": ("gaussian", F, {"sample_weight": WEIGHTS}),
    "groups": ("gaussian", F, {"groups": np.arange(24) % 4}),
    "two factors": ("gaussian", F, {"groups": pd.DataFrame({"a": np.arange(24) % 4, "b": np.arange(24) % 3})}),
    "late entry": ("lognormal", np.exp(F), {"entry": 0.6 * np.exp(F) * (SIDES == 0), "censored": SIDES > 0}),
    "student-t": ("student-t", F, {}),
    "lognormal": ("lognormal", np.exp(F), {}),
    "rounded": ("lognormal", np.ceil(2.0 * np.exp(0.6 * F)), {}),
    "box-cox with zeros": ("box-cox", np.maximum(F, 0.0) ** 2, {}),
    "heavy box-cox with zeros": (be.likelihoods.BoxCox(heavy_tails=True), np.maximum(F, 0.0) ** 2, {}),
    "logit-normal with ones": ("logit-normal", np.minimum(1.3 * expit(F), 1.0), {}),
    "poisson": ("poisson", COUNTS, {"sample_weight": WEIGHTS}),
    "negative-binomial": ("negative-binomial", COUNTS, {"exposure": EXPOSURE}),
    "hurdle": ("hurdle", np.maximum(F, 0.0), {}),
    "hurdle with exposure": ("hurdle", np.maximum(F, 0.0), {"exposure": EXPOSURE, "sample_weight": WEIGHTS}),
    "binomial": ("binomial", RNG.binomial(TRIALS, expit(F)), {"exposure": TRIALS}),
    "censored": ("gaussian", F, {"censored": SIDES}),
    "censored amounts": ("lognormal", np.exp(F), {"censored": SIDES}),
    "censored counts": ("poisson", COUNTS + 1, {"censored": SIDES, "sample_weight": WEIGHTS}),
    "two classes": ("categorical", F > 0.5, {}),
    "three classes": ("categorical", labelled(F), {}),
    "ordinal": ("ordinal", ORDERED, {}),
}
pytestmark = pytest.mark.filterwarnings("ignore:The effect of Potentials")


@pytest.fixture(autouse=True)
def no_compiler():
    with interpreted():
        yield


def fit(case, **settings):
    likelihood, y, extras = CASES[case]
    kind = be.KernelMachineClassifier if likelihood in ("categorical", "ordinal") else be.KernelMachineRegressor
    settings = {"hidden": 6, "kernel": ["matern32", "linear"], "varying_noise": False} | settings
    return kind(likelihood=likelihood, random_state=0, **settings).fit(X, y, **extras), y


def given(graph, variables, values):
    """Some of a graph's variables, with the others set to `values`."""
    names = [name for name in values if name in graph.named_vars]
    function = pytensor.function([graph[name] for name in names], variables, on_unused_input="ignore")
    return lambda **more: function(*((values | more)[name] for name in names))


def loadings(graph, point):
    """f is linear in the variables that are not hyperparameters: its mean, and a root of its covariance."""
    latent = [each.name for each in graph.free_RVs if each.name not in point]
    zeros = {name: np.zeros(len(graph.coords[graph.named_vars_to_dims[name][0]])) for name in latent}
    f = given(graph, graph["f"], point | zeros)
    moves = [{name: step} for name, zero in zeros.items() for step in np.eye(zero.size)]
    return f(), np.array([f(**move) for move in moves]) - f()


@pytest.mark.slow
def test_the_default_sum_of_parts_has_the_fast_covariance_at_old_and_new_rows():
    model = be.KernelMachineRegressor(likelihood="student-t", random_state=0).fit(X[:9], F[:9])
    readout, graph = model._fitted.readout, model.pymc_model(X[:9], F[:9], native=True)
    process = readout.posterior.process
    assert len(readout.gp.prior.covariance.parts) > 1 and "part_relevance" in graph.named_vars
    centre, old = loadings(graph, readout.point)
    pm.set_data(**model.pymc_data(X_NEW), model=graph)
    new = loadings(graph, readout.point)[1]
    expected = dense(process, model._encode(np.vstack([X[:9], X_NEW])).Z)
    np.testing.assert_allclose(centre, process.centre[0])
    np.testing.assert_allclose(old.T @ old, expected[:9, :9], atol=1e-5)
    np.testing.assert_allclose(old[:9].T @ new[:9], expected[:9, 9:], atol=1e-5)
    np.testing.assert_allclose((new**2).sum(axis=0), expected.diagonal()[9:], atol=1e-5)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_the_observed_variable_has_the_fast_density_and_can_be_drawn(case):
    model, y = fit(case, relevance=False)
    readout, graph = model._fitted.readout, model.pymc_model(X, y, native=True)
    seen, f = readout.gp.observations(readout.rows), readout.posterior.mean(readout.rows.inputs)
    values = readout.point | {"f": f.squeeze()}
    terms, drawn = given(graph, [pm.logp(graph["y"], graph["targets"]), graph["y"]], values)()
    potentials = given(graph, graph.potentials, values)()
    # A binomial row's own effect is part of the graph's f.
    point = readout.point | ({"dispersion": np.zeros(())} if case == "binomial" else {})
    expected = seen.tilted(point, Cavities(f, np.full(f.shape, 1e-12))).log_mass
    np.testing.assert_allclose(terms + sum(potentials), expected.reshape(*terms.shape, -1).sum(axis=-1), atol=2e-3)
    assert drawn.shape == terms.shape and drawn.min() >= readout.likelihood.support[0]


@pytest.mark.parametrize(
    ("case", "kernel"), [("groups", "linear"), ("two factors", "linear"), ("gaussian", "rbf"), ("lognormal", "linear")]
)
def test_a_gaussian_graph_integrates_to_the_fast_evidence(case, kernel):
    model, y = fit(case, kernel=kernel)
    readout, graph = model._fitted.readout, model.pymc_model(X, y, native=True)
    assert integrated(graph, readout.point) == pytest.approx(model.log_evidence_, abs=1e-3)


def integrated(graph, point):
    fixed = pm.do(graph, point)
    start = fixed.initial_point()
    logp, gradient = fixed.compile_logp(), fixed.compile_dlogp()
    ends = np.cumsum([start[each.name].size for each in fixed.value_vars])

    def at(vector):
        parts = zip(fixed.value_vars, np.split(vector, ends[:-1]), strict=True)
        return {each.name: part.reshape(start[each.name].shape) for each, part in parts}

    # The density is quadratic in what is left, so Laplace's formula is exact.
    slope = gradient(at(np.zeros(ends[-1])))
    curvature = np.array([slope - gradient(at(step)) for step in np.eye(ends[-1])])
    return logp(at(np.linalg.solve(curvature, slope))) - 0.5 * np.linalg.slogdet(curvature / (2 * np.pi))[1]


class KnownError(be.likelihoods.Likelihood):
    columns = ("error",)

    def distribution(self, f, scatter, error):
        return stats.norm(f, np.hypot(scatter, error))

    def log_density(self, y, f, scatter, error):
        return -0.5 * ((y - f) ** 2 / (scatter**2 + error**2) + np.log(2 * np.pi * (scatter**2 + error**2)))

    def pymc_distribution(self, f, scatter, error):
        return pm.Normal.dist(f, (scatter**2 + error**2) ** 0.5)

    def parameters(self, y):
        return {"scatter": be.likelihoods.Parameter(0.3, be.Prior("HalfNormal", sigma=1.0))}


class Squares(be.Layer):
    def states(self, Z):
        return Z**2


TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "error": 0.2 * WEIGHTS})
STRUCTURES = {
    "monotonic": ({"kernel": "rbf", "monotonic_cst": {"a": 1}}, {}),
    "monotonic readout": ({"kernel": "linear", "monotonic_cst": {"b": -1}}, {}),
    "periodic": ({"kernel": [be.kernels.Periodic(4.0, columns=["a"]), "linear"]}, {}),
    "columns": ({"kernel": "rbf", "likelihood": KnownError()}, {}),
    "own layer": ({"hidden": Squares(), "kernel": "linear", "relevance": True}, {}),
    "group slopes": (
        {"hidden": be.KernelMachineRegressor().hidden, "likelihood": "auto"},
        {"groups": np.arange(24) % 4},
    ),
}


def structured(case, **more):
    settings, extras = STRUCTURES[case]
    settings = {"hidden": 5, "likelihood": "gaussian", "relevance": False, "varying_noise": False} | settings | more
    return be.KernelMachineRegressor(random_state=0, **settings).fit(TABLE, F, **extras)


@pytest.mark.parametrize("case", STRUCTURES)
def test_the_latent_function_of_each_structure_has_the_fast_mean_and_covariance(case):
    model = structured(case)
    readout, graph = model._fitted.readout.lead, model.pymc_model(TABLE, F, native=True)
    process, rows = readout.posterior.process, readout.rows
    assert any(not part.is_shared for part in readout.gp.prior.covariance.weighted_parts) == (case == "group slopes")
    if process.covariance.is_linear:
        assert integrated(graph, readout.point) == pytest.approx(readout.log_evidence, abs=1e-3)
        return
    centre, root = loadings(graph, readout.point)
    np.testing.assert_allclose(centre, process.mean(rows.Z)[:, 0] * np.ones(24), atol=1e-9)
    np.testing.assert_allclose(root.T @ root, dense(process, rows.Z, rows.groups), atol=1e-5)


@pytest.mark.slow
def test_a_series_has_the_fast_covariance():
    months = pd.DataFrame({"month": pd.date_range("2020-01", periods=24, freq="MS")})
    model = be.KernelMachineRegressor(likelihood="gaussian", random_state=0).fit(months, F)
    readout, graph = model._fitted.readout.lead, model.pymc_model(months, F, native=True)
    process, root = readout.posterior.process, loadings(graph, readout.point)[1]
    states = process.covariance.states(readout.rows.inputs)
    expected = process.amplitude**2 * process.covariance.matrix(states, states) + process.level**2
    assert "Walk" in model.kernel_expression_
    np.testing.assert_allclose(root.T @ root, expected, atol=1e-5)


def test_a_likelihood_reads_its_columns_in_a_native_graph_at_old_and_new_rows():
    model = structured("columns")
    graph, point = model.pymc_model(TABLE, F, native=True), model._fitted.readout.point
    for table in (TABLE, TABLE.assign(error=3.0 * TABLE["error"])):
        pm.set_data(**model.pymc_data(table), model=graph)
        terms = given(graph, pm.logp(graph["y"], F), point | {"f": X[:, 0]})()
        np.testing.assert_allclose(terms, stats.norm.logpdf(F, X[:, 0], np.hypot(point["scatter"], table["error"])))


@pytest.mark.parametrize("case", [*STRUCTURES, "hurdle with exposure", "binomial", "censored", "censored counts"])
@pytest.mark.slow
def test_each_is_sampled_and_handed_to_arviz(case):
    run = {"inference": "nuts", "progress": False, "sampler_kwargs": {"draws": 12, "tune": 6, "chains": 1}}
    if case in STRUCTURES:
        model, inputs, y = structured(case, **run), TABLE, F
    else:
        (model, y), inputs = fit(case, kernel="rbf", relevance=False, **run), X
    result = model.to_arviz(inputs, y)
    assert len(np.unique(result.posterior["amplitude"])) > 3 and np.isfinite(result.log_likelihood["y"]).all()
    assert result.posterior_predictive["y"].shape == result.log_likelihood["y"].shape == (1, 12, 24)
    assert result.prior_predictive["y"].shape[2:] == (24,)


def test_a_censored_rows_term_is_the_probability_of_its_side():
    model, y = fit("censored", kernel="rbf", relevance=False)
    readout = model._fitted.readout
    mean, variance = (each[:, 0] for each in readout.cavities(readout.rows))
    held_out = stats.norm(mean, np.sqrt((variance + readout.point["noise"] ** 2) * readout.widening))
    expected = np.select([SIDES > 0, SIDES < 0], [held_out.logsf(y), held_out.logcdf(y)], held_out.logpdf(y))
    np.testing.assert_allclose(LeaveOneOut.of(model._fitted, readout.rows).log_likelihood[0], expected, atol=1e-6)


def test_the_papers_marginal_graph_predicts_new_rows():
    model = be.KernelMachineRegressor(8, kernel="rbf", likelihood="gaussian", relevance=False, random_state=0).fit(X, F)
    graph, expected = model.pymc_model(X, F, native=True), model.predictive(X_NEW)
    pm.set_data(**model.pymc_data(X_NEW), model=graph)
    drawn = pm.draw(pm.do(graph, model._fitted.readout.point)["y"], 500, random_seed=0)
    scores = (drawn - expected.mean) / (expected.std / np.sqrt(model.widening_))
    assert np.abs(scores.mean(axis=0)).max() < 0.15 and np.abs(scores.std(axis=0) - 1.0).max() < 0.12


def test_counts_beyond_32_bits_keep_their_values():
    y = np.round(3e9 * np.exp(0.2 * F)).astype(np.int64)
    model = be.BayesianELMRegressor(5, likelihood="negative-binomial", relevance=False, random_state=0).fit(X, y)
    graph = model.pymc_model(X, y, native=True)
    np.testing.assert_array_equal(graph["targets"].get_value(), y)
    np.testing.assert_array_equal(graph.rvs_to_values[graph["y"]].eval(), y)


def prior_as_posterior(graph):
    drawn = pm.sample_prior_predictive(4, model=graph, random_seed=0)
    tree = as_tree(drawn)
    assert tree["prior_predictive"].to_dataset().sizes["draw"] == 4
    tree = type(tree).from_dict({"posterior": tree["prior"].to_dataset()})
    return to_user_format(tree)


@pytest.mark.parametrize(
    ("case", "settings", "native"),
    [
        ("negative-binomial", {}, True),
        ("box-cox with zeros", {"kernel": "linear", "varying_noise": True}, True),
        ("groups", {}, True),
        ("hurdle with exposure", {}, True),
        ("binomial", {}, True),
        ("censored", {}, True),
        ("student-t", {"kernel": "rbf", "likelihood": "gaussian"}, "latent"),
        ("student-t", {"kernel": "linear", "likelihood": "gaussian"}, True),
    ],
)
@pytest.mark.slow
def test_pymcs_predictive_functions_work_on_old_and_new_rows(case, settings, native):
    likelihood, y, extras = CASES[case]
    settings = {"kernel": "matern52", "likelihood": likelihood, "relevance": False} | settings
    model = be.KernelMachineRegressor(5, random_state=0, **settings).fit(X, y, **extras)
    with model.pymc_model(X, y, native=native) as graph:
        result = prior_as_posterior(graph)
        terms = pm.compute_log_likelihood(result, extend_inferencedata=False, progressbar=False)["y"]
        pm.set_data(**model.pymc_data(X_NEW, **{"exposure": np.ones(5)} if "exposure" in extras else {}))
        new = pm.sample_posterior_predictive(result, var_names=["f", "y"], progressbar=False).posterior_predictive
    assert terms.shape == (1, 4, 24) and np.isfinite(terms).all()
    assert new["y"].shape == new["f"].shape[:3] == (1, 4, 5) and np.isfinite(new["y"]).all()


@pytest.mark.parametrize("likelihood", ["gaussian", "student-t"])
def test_a_linear_readout_keeps_its_weights_and_mean_when_its_likelihood_is_replaced(likelihood):
    model = be.BayesianELMRegressor(5, likelihood=likelihood, relevance=False, random_state=0).fit(X, F)
    graph, H = pm.do(model.pymc_model(X, F, native=True), {"y": F}), model.hidden_.transform(X)
    weights, intercept, mean, f = pm.draw([graph[name] for name in ("weights", "intercept", "mean", "f")])
    np.testing.assert_allclose([mean, f], [intercept + (H - H.mean(axis=0)) @ weights] * 2)


def test_the_graph_is_on_the_rows_that_it_is_given():
    model, y = fit("negative-binomial")
    graph = model.pymc_model(X[:9], y[:9], native=True, exposure=EXPOSURE[:9])
    np.testing.assert_array_equal(graph["targets"].get_value(), y[:9])
    fast = [model.pymc_model(X[:n], y[:n], exposure=EXPOSURE[:n]) for n in (9, 24)]
    few, every = (given(each, each["evidence"], model._fitted.readout.point)() for each in fast)
    assert every == pytest.approx(model.log_evidence_, abs=0.05) and few > every + 10.0
    with pytest.raises(be.InputError, match="fitted with exposure"):
        model.pymc_model(X[:9], y[:9])
    with pytest.raises(be.InputError, match="row 0 holds -1"):
        model.pymc_model(X[:9], -np.ones(9), exposure=EXPOSURE[:9])


@pytest.mark.parametrize("native", [False, True])
def test_graphs_join_an_enclosing_model(native):
    model, y = fit("poisson")
    with pm.Model() as outer:
        assert model.pymc_model(X, y, native=native) is outer
        with pytest.raises(be.InputError, match="already"):
            model.pymc_model(X, y, native=native)
        with pm.Model("second"):
            model.pymc_model(X[:9], y[:9], native=native)
    assert {"amplitude", "second::amplitude"} <= outer.named_vars.keys()
    assert np.isfinite(outer.compile_logp()(outer.initial_point()))


def test_each_of_several_targets_has_its_variables():
    y = pd.DataFrame({"level": np.where(np.arange(24) < 3, np.nan, F), "mg/l": np.exp(2 * F)})
    model = be.KernelMachineRegressor(6, kernel=["rbf", "linear"], relevance=False, random_state=0).fit(X, y)
    fast, native = (model.pymc_model(X, y, native=native) for native in (False, True))
    members = zip(("level", "mg_l"), model._fitted.readout.by_target, strict=True)
    point = {f"{target}::{name}": value for target, each in members for name, value in each.point.items()}
    assert sum(given(fast, fast.potentials, point)()) == pytest.approx(model.log_evidence_, abs=0.05)
    assert [native[f"{target}::targets"].get_value().size for target in ("level", "mg_l")] == [21, 24]
    pm.set_data(**model.pymc_data(X_NEW), model=native)
    assert pm.draw(native["mg_l::y"]).shape == (5,)


@pytest.mark.parametrize(
    "case", ["student-t", "box-cox with zeros", "poisson", "negative-binomial", "two classes", "ordinal"]
)
def test_expectation_propagation_matches_integration_over_the_native_prior(case):
    """By importance sampling, at the fitted hyperparameters. The other likelihoods are Gaussian in f, and exact."""
    model, y = fit(case, kernel="matern32", relevance=False)
    readout = model._fitted.readout
    centre, root = loadings(model.pymc_model(X, y, native=True), readout.point)
    A, sites, seen = root[:24], readout.posterior.sites, readout.gp.observations(readout.rows)
    # The approximation only lends a proposal, which the weights correct.
    covariance = np.linalg.inv(np.eye(24) + A / sites.variances.T @ A.T)
    middle = covariance @ A @ ((sites.targets[:, 0] - centre) / sites.variances[:, 0])
    proposal = stats.multivariate_t(middle, covariance, df=15, seed=0)
    whitened = proposal.rvs(6_000)
    f, values = centre + whitened @ A, seen.values(readout.point)
    terms = readout.likelihood.log_density(seen.y, f[..., None], **values)
    if seen.weights is not None:
        terms = terms * seen.weights
    logs = terms.sum(axis=(1, 2)) + stats.norm.logpdf(whitened).sum(axis=1) - proposal.logpdf(whitened)
    weights, (mean, variance) = softmax(logs), (each[:, 0] for each in readout.posterior.moments(readout.rows.inputs))
    assert 1.0 / (weights @ weights) > 500
    assert np.sqrt(np.mean((weights @ f - mean) ** 2 / variance)) < 0.15
    np.testing.assert_allclose(np.sqrt(weights @ (f - weights @ f) ** 2), np.sqrt(variance), rtol=0.2)
    assert logsumexp(logs) - np.log(len(logs)) == pytest.approx(model.log_evidence_, abs=0.5)


@pytest.mark.slow
@pytest.mark.long
def test_expectation_propagation_matches_nuts_on_the_native_graph():
    model, y = fit("poisson", kernel="matern32", relevance=False)
    readout = model._fitted.readout
    graph = model.pymc_model(X, y, native=True)
    centre, root = loadings(graph, readout.point)
    fixed = pm.do(graph, readout.point | {"f_remainder": np.zeros(24)})
    mean, variance = (each[:, 0] for each in readout.posterior.moments(readout.rows.inputs))
    # The approximation only lends a start and a mass matrix, which cannot bias the draws.
    A, sites = root[:24], readout.posterior.sites
    covariance = np.linalg.inv(np.eye(24) + A / sites.variances.T @ A.T)
    guess = Curvature(covariance @ A @ ((sites.targets[:, 0] - centre) / sites.variances[:, 0]), cholesky(covariance))
    run = {"draws": 800, "tune": 60, "chains": 1, "cores": 1, "random_seed": 0, "var_names": ["f_whitened"]}
    with pytensor.config.change_flags(mode=pytensor.compile.Mode("py", "fast_run")):
        drawn = run_nuts(freeze_dims_and_data(fixed), run | {"initvals": {"f_whitened": guess.mode}}, guess)
    f = centre + drawn["posterior"]["f_whitened"].to_numpy()[0] @ A
    assert np.sqrt(np.mean((f.mean(axis=0) - mean) ** 2 / variance)) < 0.15
    np.testing.assert_allclose(f.std(axis=0), np.sqrt(variance), rtol=0.2)


def test_the_native_graph_of_a_tree_of_kernels_has_its_covariance():
    table, k = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "site": np.resize(list("abc"), 24)}), be.kernels
    kernel = k.RBF(columns=["x"]) * (k.Linear(columns=["z"]) + k.Group("site")) + k.Group("site")
    model = be.KernelMachineRegressor(6, kernel=kernel, likelihood="gaussian", random_state=0).fit(table, F)
    gp = model._fitted.readout.gp
    root, states = (
        loadings(model.pymc_model(table, F, native=True), gp.point)[1],
        gp.state.process.covariance.states(gp.rows.inputs),
    )
    expected = gp.point["amplitude"] ** 2 * gp.state.process.covariance.matrix(states, states) + gp.prior.level**2
    np.testing.assert_allclose(root.T @ root, expected, atol=1e-4)


def new_rows_given_one_draw(model, y, name, n_draws, **new):
    """Draws of a variable at identical new rows, as many as the training rows, from a trace that repeats one draw."""
    with model.pymc_model(X, y, native=True):
        prior = as_tree(pm.sample_prior_predictive(1, random_seed=0))["prior"].to_dataset()
        trace = prior.isel(draw=[0] * n_draws).assign_coords(draw=range(n_draws))
        pm.set_data(**model.pymc_data(X[[0] * 24], **new))
        found = pm.sample_posterior_predictive(
            trace, var_names=[name], predictions=True, random_seed=0, progressbar=False
        )
    return found.predictions[name].to_numpy()[0]


def test_a_new_row_does_not_inherit_the_effect_of_a_training_row():
    model, y = fit("binomial", kernel="linear", relevance=False)
    drawn = new_rows_given_one_draw(model, y, "y", 40, exposure=500)
    assert drawn.mean(axis=0).std() < 2.0 * drawn.std(axis=0).mean() / np.sqrt(40)
    assert drawn.var() > 2.0 * drawn.mean() * (1.0 - drawn.mean() / 500)


def test_new_rows_of_one_new_group_share_its_effect():
    model, y = fit("groups", kernel="linear", relevance=False)
    f = new_rows_given_one_draw(model, y, "f", 1, groups=["new"] * 23 + ["other"])
    assert np.abs(f[:, 0] - f[:, 1]).mean() < 0.05 * np.abs(f[:, 0] - f[:, 23]).mean()


def test_a_graph_in_a_named_model_moves_to_new_rows():
    model, y = fit("student-t", kernel="linear", relevance=False)
    with pm.Model() as whole, pm.Model("north"):
        model.pymc_model(X, y, native=True)
        pm.set_data(**model.pymc_data(X_NEW))
    assert pm.draw(whole["north::y"]).shape == (5,) and len(whole.coords["north::row"]) == 5

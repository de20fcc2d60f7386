"""Sums and products of kernels, and groups, from an estimator's point of view."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from limits import lower

import bayeselm as be
from bayeselm.graphs.backend import interpreted, pm
from bayeselm.kernels import RBF, Group, Linear, Matern12, Matern52, Periodic
from bayeselm.reporting.recommendation import python_recipe

SITES = list("abcde")
TREE = Matern52(columns=["depth"]) * Group("site") + Linear(columns=["rain"]) * RBF(columns=["depth"]) + Group("site")


def table(n, seed=0):
    """X, y, and y without its noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"depth": rng.uniform(0, 6, n), "site": rng.choice(SITES, n), "rain": rng.normal(size=n)})
    site = X["site"].map(SITES.index).to_numpy()
    f = np.sin(X["depth"] + site) + 0.2 * X["depth"] * X["rain"] + 0.5 * site
    return X, f + rng.normal(0.0, 0.1, n), f


def machine(kernel=TREE, **more):
    settings = {"likelihood": "gaussian", "varying_noise": False, "relevance": False, "random_state": 0}
    return be.KernelMachineRegressor(be.IdentityLayer(), kernel=kernel, **settings | more)


def error(model):
    X, _, f = table(300, seed=9)
    return float(np.sqrt(np.mean((model.predict(X) - f) ** 2)))


@pytest.fixture(scope="module")
def fitted():
    return machine().fit(*table(120)[:2])


def test_a_tree_has_the_evidence_and_the_predictions_of_pm_gp(fitted):
    (X, y, _), X_new = table(120), table(10, seed=1)[0].assign(site=[*SITES, *SITES[:4], "unseen"])
    both, learned, prior = pd.concat([X, X_new]), fitted.hyperparameters_, fitted._fitted.readout.gp.prior
    depth, _, rain = fitted.hidden_.transform(both).T
    rain = (rain - rain[:120].mean()) / rain[:120].std()
    points = np.column_stack([depth, pd.factorize(both["site"])[0], rain])
    shares = np.exp(2.0 * learned["part_weight"]) / np.exp(2.0 * learned["part_weight"]).sum()
    site = pm.gp.cov.Coregion(3, B=np.eye(6), active_dims=[1])
    curves = pm.gp.cov.Matern52(3, ls=learned["length_scale"], active_dims=[0]) * site
    slope = pm.gp.cov.Linear(3, c=0.0, active_dims=[2])
    slope *= pm.gp.cov.ExpQuad(3, ls=learned["rbf_2_length_scale"], active_dims=[0])
    kernel = (curves * shares[0] + slope * shares[1]) * learned["amplitude"] ** 2
    kernel += site * learned["site_deviation"] ** 2 + pm.gp.cov.Constant(prior.level[0] ** 2)
    with interpreted(), pm.Model() as model:
        gp = pm.gp.Marginal(mean_func=pm.gp.mean.Constant(prior.centre[0]), cov_func=kernel)
        gp.marginal_likelihood("y", points[:120], y.to_numpy(), sigma=learned["noise"], jitter=0.0)
        evidence = model.compile_logp()({})
        mean, variance = gp.predict(points[120:], diag=True, pred_noise=True, jitter=0.0)
    assert fitted.log_evidence_ == pytest.approx(evidence, abs=1e-3)
    np.testing.assert_allclose(fitted.predict(X_new, True), [mean, np.sqrt(fitted.widening_ * variance)], atol=1e-4)


def test_a_model_prints_its_kernel(fitted):
    assert repr(Group("a") * (RBF() + Linear(columns=["x"]))) == "Group('a') * (RBF() + Linear(columns=['x']))"
    assert fitted.kernel_expression_ == (
        "Matern52(inputs['depth']) * Group('site') + Linear(inputs['rain']) * RBF(inputs['depth']) + Group('site')"
    )
    default = be.KernelMachineRegressor(likelihood="gaussian", random_state=0).fit(*table(30)[:2])
    assert default.kernel_expression_ == "Matern52(hidden) + Linear(inputs) + Linear(steps) + RBF(steps)"


def test_a_saved_tree_predicts_alike_and_fits_again(fitted, tmp_path):
    fitted.save(tmp_path / "tree.belm")
    loaded, X = be.load(tmp_path / "tree.belm"), table(20, seed=1)[0].replace({"site": {"a": "unseen"}})
    np.testing.assert_array_equal(loaded.predict(X, True), fitted.predict(X, True))
    assert repr(loaded.kernel) == repr(TREE) and loaded.kernel_expression_ == fitted.kernel_expression_
    np.testing.assert_allclose(loaded.fit(*table(120)[:2]).predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("approximation", "found"), [("auto", "blocks"), ("neighbors", "neighbors"), ("inducing", "inducing")]
)
def test_a_large_table_is_about_as_accurate_as_an_exact_fit(monkeypatch, approximation, found):
    X, y, _ = table(400)
    lower(monkeypatch, pilot_rows=120, learning_rows=200, batch_rows=100, exact_rows=200, block_rows=100)
    lower(monkeypatch, points_beside_blocks=20, points_alone=150)
    model = machine(approximation=approximation).fit(X, y)
    assert model.approximation_ == found and error(model) < 0.09


@pytest.mark.slow
def test_nuts_samples_a_tree(fitted):
    X, y, _ = table(120)
    short = {"draws": 40, "tune": 40, "chains": 1, "cores": 1}
    sampled = machine(inference="nuts", sampler_kwargs=short, progress=False).fit(X, y)
    draws = sampled.to_arviz().posterior
    assert draws["noise"].min() < fitted.hyperparameters_["noise"] < draws["noise"].max()
    assert draws["site_deviation"].std() > 0.05 and error(sampled) < 1.2 * error(fitted)


def test_rows_with_one_new_label_share_its_effect(fitted):
    X = pd.DataFrame({"depth": 3.0, "site": ["new", "new", "other"], "rain": 0.0})
    correlations = np.corrcoef(fitted.predictive(X).sample(400, random_state=0).T)
    assert correlations[0, 1] > 0.9 and correlations[0, 2] < 0.5


def test_crossed_factors_have_the_deviations_of_their_effects_whatever_their_labels():
    rng = np.random.default_rng(0)
    school, rater, x = rng.integers(60, size=300), rng.integers(30, size=300), rng.normal(size=300)
    effects = 2.0 * rng.normal(size=60), 0.5 * rng.normal(size=30)
    y = x + effects[0][school] + effects[1][rater] + rng.normal(0.0, 0.3, 300)
    found = [
        machine(Linear() + Group("school") + Group("the rater")).fit(X.assign(x=x), y).hyperparameters_
        for X in (
            pd.DataFrame({"school": school, "the rater": rater}),
            pd.DataFrame({"school": [f"school {each}" for each in school], "the rater": pd.Categorical(rater)}),
        )
    ]
    for each in found:
        assert each["school_deviation"] == pytest.approx(effects[0].std(), rel=0.12)
        assert each["the_rater_deviation"] == pytest.approx(effects[1].std(), rel=0.2)
    assert found[0]["noise"] == pytest.approx(found[1]["noise"], rel=1e-2)


def test_group_without_a_column_reads_the_groups_of_fit():
    X, y, _ = table(80)
    curve, inputs = Matern52(columns=["depth"]), X.drop(columns="site")
    by_column = machine(RBF() + curve * Group("site") + Group("site")).fit(X, y)
    given = machine(RBF() + curve * Group() + Group()).fit(inputs, y, groups=X["site"])
    assert given.log_evidence_ == pytest.approx(by_column.log_evidence_, abs=0.02)
    np.testing.assert_allclose(given.predict(inputs, groups=X["site"]), by_column.predict(X), atol=0.01)


def test_a_tree_serves_classes_and_a_latent_function():
    X, y, f = table(150)
    X_new, _, f_new = table(300, seed=9)
    classifier = be.KernelMachineClassifier(be.IdentityLayer(), kernel=TREE, random_state=0).fit(X, f > 1.0)
    assert classifier.score(X_new, f_new > 1.0) > 0.85
    with interpreted(), pm.Model():
        draws = pm.draw(be.Latent(be.IdentityLayer(), kernel=TREE).prior("f", X), 200, random_seed=0)
    basis = np.linalg.svd(draws, full_matrices=False)[2][:60].T
    assert np.std(y - basis @ (basis.T @ y)) < 0.25 * np.std(y)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (RBF() + Group("place"), "Group names the column 'place', but X has only"),
        (RBF(columns=["site"]) + Group("site"), "whose labels only Group can read"),
        (Periodic(2.0, columns=["site"]) + Group("site"), "holds categories"),
        (RBF() + Group(), "there are none"),
    ],
)
def test_a_tree_that_does_not_suit_the_table_is_refused(kernel, message):
    with pytest.raises(be.InputError, match=message):
        machine(kernel).fit(*table(30)[:2])


def test_a_subclass_of_a_built_in_kernel_is_fitted_with_its_own_correlation():
    class Rough(RBF):
        def correlation(self, q):
            return np.exp(-np.sqrt(q))

    X, y, _ = table(50)
    own, same, parent = (machine(each).fit(X, y).log_evidence_ for each in (Rough(), Matern12(), RBF()))
    assert own == pytest.approx(same, abs=1e-3) and abs(own - parent) > 0.5


def test_a_weak_prior_on_the_noise_changes_nothing_else():
    X, y, _ = table(80)
    prices = 2e5 * np.exp(y)
    plain, given = (
        be.KernelMachineRegressor(priors=priors, random_state=0).fit(X, prices)
        for priors in (
            None,
            {"noise": be.Prior("HalfNormal", sigma=1e6), "amplitude": be.Prior("HalfNormal", sigma=1e6)},
        )
    )
    assert given.likelihood_ == plain.likelihood_ != "gaussian" and given.predict_interval(X)[0].min() >= 0.0
    assert np.std(np.log(given.predict(X) / plain.predict(X))) < 0.1
    with pytest.raises(be.InputError, match="priors has no parameter 'noise'"):
        machine(RBF(), likelihood="poisson", priors={"noise": be.Prior("HalfNormal", sigma=1.0)}).fit(
            X, y.abs().round()
        )


def test_the_noise_does_not_follow_the_spelling_of_a_label():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=80), "site": np.resize(list("abcd"), 80)})
    y = np.sin(X["x"]) + rng.normal(size=80) * np.where(X["site"] == "b", 1.0, 0.05)
    model = machine(Matern52() + Group("site"), varying_noise=True).fit(X, y)
    deviations = model.predict(pd.DataFrame({"x": 0.0, "site": ["n0", "n1", "n2", "n3"]}), return_std=True)[1]
    np.testing.assert_allclose(deviations, deviations[0])


@pytest.mark.parametrize("labels", [[1, 2, 3, 10**15], [10**17 + k for k in range(4)], [1.0, 2.0, 3.0, np.nan]])
def test_numbers_are_labels_like_any_others(labels):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=40), "site": np.resize(labels, 40)})
    model = machine(Linear() + Group("site")).fit(X, X["x"] + np.arange(40) % 4 + rng.normal(0.0, 0.05, 40))
    np.testing.assert_allclose(model.predict(X[:4].assign(x=0.0)), range(4), atol=0.1)


def test_a_column_of_numbers_may_be_both_a_quantity_and_a_label():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": np.arange(60) % 20})
    y = X["year"] + rng.normal(0.0, 0.5, 20)[X["year"]] + rng.normal(0.0, 0.05, 60)
    model = machine(Linear(columns=["year"]) + Group("year")).fit(X, y)
    mean, deviation = model.predict(pd.DataFrame({"year": [3, 22]}), return_std=True)
    assert mean[1] == pytest.approx(22.0, abs=1.0) and deviation[1] > 4.0 * deviation[0]


def test_a_reports_recipe_for_a_tree_runs(fitted):
    X, y, _ = table(30)
    recipe = python_recipe(fitted, SimpleNamespace(weights=None, groups=None, exposure=None, censored=None, entry=None))
    exec(recipe.rpartition("\n")[0], names := {"X": X, "y": y})
    assert names["model"].kernel_expression_ == fitted.kernel_expression_

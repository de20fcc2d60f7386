"""Several grouping factors, their variances, and what else varies together."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayeselm as be
from bayeselm.budget import Budget
from bayeselm.comparison.recalling import is_fitted_on
from bayeselm.comparison.task import Task


def gaussian(kind=be.KernelMachineRegressor, **settings):
    return kind(likelihood="gaussian", varying_noise=False, progress=False, random_state=0, **settings)


def study(is_nested, n=240, seed=0):
    rng, school = np.random.default_rng(seed), np.arange(n) // 12
    second = np.arange(n) // 4 if is_nested else rng.integers(20, size=n)
    X = pd.DataFrame({"x": rng.normal(size=n)})
    y = X["x"] + rng.normal(0.0, 1.0, n)[school] + rng.normal(0.0, 0.6, n)[second] + rng.normal(0.0, 0.4, n)
    return X, y, pd.DataFrame({"school": school, "class": second})


@pytest.fixture(scope="module")
def nested():
    X, y, groups = study(is_nested=True)
    return gaussian().fit(X, y, groups=groups), X, y, groups


def test_nested_deviations_are_those_of_the_analysis_of_variance(nested):
    model, X, y, groups = nested
    within = (
        pd.concat([X["x"], y], axis=1).groupby(groups["class"]).transform(lambda each: each - each.mean()).to_numpy()
    )
    cells = (y - X["x"] * (within[:, 0] @ within[:, 1]) / (within[:, 0] @ within[:, 0])).to_numpy().reshape(20, 3, 4)
    squares = (
        cells.mean(axis=(1, 2)).var(ddof=1) * 12,
        cells.mean(axis=2).var(axis=1, ddof=1).mean() * 4,
        cells.var(axis=2, ddof=1).mean(),
    )
    expected = np.sqrt([(squares[0] - squares[1]) / 12, (squares[1] - squares[2]) / 4, squares[2]])
    table = be.variance_components(model)
    assert list(table.index) == ["school", "class", "inputs", "residual"]
    assert_allclose(table["deviation"].drop("inputs"), expected, rtol=0.1)
    assert table["deviation"].between(table["lower"], table["upper"]).all()
    assert table["share"].sum() == pytest.approx(1.0)


def test_a_factor_counts_its_groups_slopes():
    rng, subject = np.random.default_rng(0), np.arange(200) // 8
    X, slopes = pd.DataFrame({"x": rng.normal(size=200)}), rng.normal(0.0, 1.5, 25)
    y = slopes[subject] * X["x"] + rng.normal(0.0, 0.3, 200)
    table = be.variance_components(gaussian().fit(X, y, groups=subject))
    assert_allclose(table["deviation"][["group", "residual"]], [slopes.std() * X["x"].std(), 0.3], rtol=0.2)


def test_a_new_class_in_a_known_school_keeps_the_schools_effect(nested):
    model, X, y, groups = nested
    top, row = (y - X["x"]).groupby(groups["school"]).mean().idxmax(), pd.DataFrame({"x": [0.0]})
    labels = [
        {"school": [top], "class": [3 * top]},
        {"class": ["new"], "school": [top]},
        {"school": [top]},
        {"class": ["new"]},
    ]
    known, new_class, no_class, no_school = (model.predictive(row, groups=pd.DataFrame(each)) for each in labels)
    assert known.std < new_class.std < no_school.std
    assert new_class.mean == pytest.approx(no_class.mean) and new_class.mean > no_school.mean + 1.0
    with pytest.raises(be.InputError, match="'room', but the model has 'school', 'class'"):
        model.predict(row, groups=pd.DataFrame({"room": [1]}))


def test_without_inputs_the_effects_are_the_mixed_models_own():
    _, y, groups = study(is_nested=False, n=120)
    X = groups[[]]
    model = gaussian().fit(X, y, groups=groups)
    values, prior = model.hyperparameters_, model._fitted.readout.gp.prior
    same = {name: values[f"{name}_deviation"] ** 2 * np.equal.outer(*[groups[name].to_numpy()] * 2) for name in groups}
    total = sum(same.values()) + prior.level**2 + values["noise"] ** 2 * np.eye(120)
    effects = same["class"] @ np.linalg.solve(total, y - prior.centre)
    deviations = np.sqrt(np.diag(same["class"] - same["class"] @ np.linalg.solve(total, same["class"])))
    table = be.group_effects(model, X, groups[["class"]]).set_index("group").loc[groups["class"]]
    assert_allclose(table["effect"], effects, atol=1e-5)
    assert_allclose(table["upper"] - table["effect"], 1.644854 * deviations, rtol=1e-3)
    with pytest.raises(be.InputError, match="unless a Bayesian model is given groups"):
        gaussian().fit(X, y)


@pytest.mark.parametrize(("indicator_cells", "approximation"), [(10**9, "blocks"), (0, "inducing")])
def test_a_large_table_keeps_the_levels_of_crossed_factors(monkeypatch, tmp_path, indicator_cells, approximation):
    X, y, groups = study(is_nested=False, n=300)
    exact = gaussian(hidden=10, kernel="rbf").fit(X, y, groups=groups).predictive(X, groups=groups)
    for name, size in (
        ("exact_rows", 100),
        ("block_rows", 80),
        ("learning_rows", 250),
        ("pilot_rows", 190),
        ("batch_rows", 150),
    ):
        monkeypatch.setattr(Budget, name, size)
    monkeypatch.setattr(Budget, "indicator_cells", indicator_cells)
    gaussian(hidden=10, kernel="rbf").fit(X, y, groups=groups).save(tmp_path / "model.belm")
    found = (model := be.load(tmp_path / "model.belm")).predictive(X, groups=groups)
    assert model.approximation_ == approximation
    assert np.sqrt(np.mean((found.mean - exact.mean) ** 2)) < 0.12
    assert_allclose(found.std.mean(), exact.std.mean(), rtol=0.25)


def test_the_sums_of_indicators_are_those_of_dense_features(nested):
    from bayeselm.gp.basis import Basis, Indicators, Sums

    member = nested[0]._fitted.readout
    process, sites, rows = member.posterior.process, member.posterior.sites, member.rows.inputs
    held = tuple(Indicators(part, np.unique(rows.labels(part.factor))[::2]) for part in process.covariance.effects)
    basis = replace(Basis.through_points(process.covariance.shared, rows.Z, 8), groups=held)
    features, sums = basis.features(process.covariance.states(rows)), Sums.of(process, basis, rows, sites)
    assert_allclose(sums.scatter[0], features.T @ (features / sites.variances), rtol=1e-5, atol=1e-4)
    assert_allclose(sums.cross, features.T @ ((sites.targets - process.centre) / sites.variances), rtol=1e-5, atol=1e-4)


def test_the_rows_of_one_unseen_category_share_their_draw():
    rng, site = np.random.default_rng(0), np.arange(150) // 10
    X = pd.DataFrame({"x": rng.normal(size=150), "site": [f"s{each}" for each in site]})
    model = gaussian(be.BayesianELMRegressor).fit(
        X, X["x"] + rng.normal(0.0, 2.0, 15)[site] + rng.normal(0.0, 0.5, 150)
    )
    with pytest.warns(be.DataWarning):
        draws = model.predictive(pd.DataFrame({"x": 0.0, "site": ["new", "new", "other"]})).sample(500, 0)
    correlation = np.corrcoef(draws.T)
    assert correlation[0, 1] > 0.8 and abs(correlation[0, 2]) < 0.2


@pytest.mark.parametrize("model", [be.ELMRegressor(10, random_state=0), be.BayesianELMRegressor(10, random_state=0)])
def test_targets_are_drawn_together_and_keep_their_own_distributions(model):
    rng = np.random.default_rng(0)
    X, errors = rng.normal(size=(200, 1)), rng.normal(size=(200, 3))
    predictive = model.fit(X, X + errors @ [[1.0, -0.8, 0.0], [0.0, 0.6, 0.0], [0.0, 0.0, 1.0]]).predictive(X[:20])
    many, single = predictive.sample(1_000, 0), np.vstack([predictive.sample(1, seed) for seed in range(20)])
    for draws in (many, single):
        assert_allclose(np.corrcoef((draws - predictive.mean).reshape(-1, 3).T)[0, 1:], [-0.8, 0.0], atol=0.2)
    assert_allclose(many.std(axis=0), predictive.std, rtol=0.15)


@pytest.mark.parametrize("scatter", [0.0, 0.3])
def test_known_errors_may_come_with_scatter(scatter):
    rng = np.random.default_rng(0)
    X, error = rng.normal(size=(200, 1)), np.exp(rng.uniform(np.log(0.02), 0.0, 200))
    y = X[:, 0] + rng.normal(0.0, np.hypot(error, scatter))
    model = be.BayesianELMRegressor(10, varying_noise=False, random_state=0).fit(X, y, sample_weight=error**-2.0)
    of_average_weight = np.hypot(np.mean(error**-2.0) ** -0.5, scatter)
    assert model.hyperparameters_["noise"] == pytest.approx(of_average_weight, rel=0.25)


def test_known_groups_get_intervals_of_their_own_width():
    rng, subject = np.random.default_rng(0), np.arange(200) % 8
    X = pd.DataFrame({"x": rng.uniform(-2.0, 2.0, 200)})
    y = np.sin(2.0 * X["x"] + rng.normal(size=8)[subject]) + rng.normal(0.0, 0.1, 200)
    model = be.KernelMachineRegressor(progress=False, random_state=0).fit(X[:120], y[:120], groups=subject[:120])
    known, new = model.predictive(X[120:], groups=subject[120:]), model.predictive(X[120:])
    assert np.median(known.std) < 0.18 < 0.35 < np.median(new.std)
    assert y[120:].between(*known.interval(0.9)).mean() > 0.78
    assert_allclose(model.predict(X[120:], groups=subject[120:]), known.mean)


def test_a_report_shows_the_levels_and_names_the_factor_that_is_held_out(tmp_path):
    X, y, groups = study(is_nested=True, n=96)
    page = be.report(
        gaussian(hidden=10, kernel="linear"), X, y, tmp_path / "page.html", groups=groups, folds=2
    ).read_text("utf-8")
    assert "How much varies at each level" in page and "between groups of “class”" in page
    assert "held out by &#39;school&#39;" in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda groups: groups.assign(school=1), "The factor 'school' holds a single group"),
        (lambda groups: groups.set_axis(["a", "a"], axis=1), "two columns of one name"),
        (lambda groups: groups[:5], "one entry for each"),
        (lambda groups: groups.mask(groups == 3), "empty in row"),
    ],
)
def test_wrong_factors_are_named(change, message):
    X, y, groups = study(is_nested=True, n=48)
    with pytest.raises(be.InputError, match=message):
        gaussian().fit(X, y, groups=change(groups))


@pytest.mark.parametrize("n_known", [120, 30])
def test_a_group_is_held_out_of_the_sums_too(n_known):
    rng, group = np.random.default_rng(0), np.arange(120) // 6
    X = rng.normal(size=(20, 3))[group]
    y = X[:, 0] + rng.normal(size=20)[group] + rng.normal(0.0, 0.3, 120)
    settings = {"hidden": be.IdentityLayer(), "kernel": "rbf"}
    exact, summed = (
        gaussian(**settings, approximation=each).fit(X, y, groups=group)._fitted.readout
        for each in ("exact", "inducing")
    )
    whole, rows = summed.posterior, exact.rows
    posterior = replace(whole, positions=whole.positions[:n_known], sites=whole.sites.take(slice(n_known)))
    assert_allclose(
        posterior.held_out(rows, rows.groups).mean, exact.posterior.held_out(rows, rows.groups).mean, atol=0.15
    )


def test_factors_are_matched_by_name_or_else_by_position(nested):
    model, X, y, groups = nested
    assert_allclose(model.predict(X, groups=groups["school"].to_numpy()), model.predict(X, groups=groups["school"]))
    assert_allclose(model.predict(X, groups=groups.to_numpy()), model.predict(X, groups=groups[["class", "school"]]))
    assert is_fitted_on(model, Task.of(X, y, False, groups=groups))
    assert not is_fitted_on(model, Task.of(X, y, False, groups=groups.assign(**{"class": np.arange(240) % 7})))
    with pytest.raises(be.InputError, match="X is empty"):
        be.ELMRegressor(3).fit(X.to_numpy(), y).predict(np.empty((3, 0)))

"""Importance, effects and contributions, against functions whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from samples import labelled, messy, waves
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression

import bayeselm as be
from bayeselm import plots
from bayeselm.explanation.effects import expected_draws
from bayeselm.plots.style import distinct_labels


class Known(RegressorMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return np.asarray(self.function(X))


def correlated(n=2_000):
    rng = np.random.default_rng(0)
    a = rng.uniform(-2, 2, n)
    return pd.DataFrame({"a": a, "b": a + 0.2 * rng.normal(size=n)})


def test_importance_of_a_linear_model_is_twice_each_terms_share_of_the_variance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4_000, 3))
    table = be.importance(LinearRegression(), X, X @ [1.0, 2.0, 0.0] + rng.normal(size=4_000))
    assert list(table.index) == ["x1", "x0", "x2"]
    np.testing.assert_allclose(table["importance"], [8 / 6, 2 / 6, 0.0], rtol=0.08, atol=0.002)


def test_the_standard_error_matches_how_much_a_useless_input_varies():
    rng = np.random.default_rng(0)
    tables = [be.importance(LinearRegression(), rng.normal(size=(200, 12)), rng.normal(size=200)) for _ in range(12)]
    found = pd.concat(tables)
    assert 0.7 < found["importance"].std() / np.sqrt((found["se"] ** 2).mean()) < 1.25


@pytest.mark.parametrize("has_classes", [False, True])
def test_noise_columns_are_no_use_even_to_a_model_that_has_memorised_them(has_classes):
    X, y = messy(200)
    rng = np.random.default_rng(0)
    X = X.assign(noise=rng.normal(size=200), colour=rng.choice(list("abcdef"), 200))
    y = labelled(y) if has_classes else y
    model = (be.ELMClassifier if has_classes else be.ELMRegressor)(90, ridge=1e-3, random_state=0).fit(X, y)
    on_training, held_out = (be.importance(model, X, y, refit=refit) for refit in (False, None))
    assert (on_training["importance"] > 2 * on_training["se"])[["noise", "colour"]].all()
    assert (held_out["importance"].abs() < 2 * held_out["se"])[["noise", "colour"]].all()
    assert held_out.index[0] == "depth" and held_out.loc["code", "importance"] == 0.0


def test_a_model_fitted_on_other_rows_is_used_as_it_is():
    model, (X, y) = be.ELMRegressor(40, random_state=0).fit(*messy(200)), messy(12, seed=1)
    pd.testing.assert_frame_equal(be.importance(model, X.iloc[:, ::-1], y), be.importance(model, X, y, refit=False))


def test_inputs_that_are_alike_are_named():
    X = correlated(200).assign(sign=lambda X: pd.cut(X["a"], 4).astype(str), other=np.arange(200) % 7)
    X["same"] = X["sign"].str[::-1]
    alike = be.importance(be.ELMRegressor(20, random_state=0), X, X["a"], folds=2)["alike"]
    assert set(alike["sign"].split(", ")) == {"a", "b", "same"} and "b" in alike["a"] and alike["other"] == ""


def test_effects_recover_a_known_curve_without_pulling_correlated_inputs_apart():
    """The last term is 0 wherever there are rows, and would swamp a curve made by setting `a` in every row."""
    X = correlated()
    model = Known(lambda X: np.sin(2 * X["a"]) + X["b"] ** 2 + 50 * (abs(X["a"] - X["b"]) > 1.5)).fit(X)
    table, mean = be.effects(model, X), model.predict(X).mean()
    for name, part in (("a", lambda a: np.sin(2 * a)), ("b", np.square)):
        curve = table[table["input"] == name]
        np.testing.assert_allclose(curve["effect"], part(curve["value"]) - part(X[name]).mean() + mean, atol=0.08)
    assert table["lower"].isna().all()


def test_bands_hold_the_true_curve_and_shrink_with_more_rows():
    widths = []
    for n in (80, 500):
        X = correlated(n)
        y = 20 + 2 * X["a"] - X["b"] + 0.5 * np.random.default_rng(1).normal(size=n)
        curve = be.effects(be.BayesianELMRegressor(be.IdentityLayer(), relevance=False).fit(X, y), X, "a")
        design = np.column_stack([np.ones(n), X - X.mean()])
        covariance = np.linalg.lstsq(design, y)[1] / (n - 3) * np.linalg.inv(design.T @ design)
        offsets = curve["value"] - X["a"].mean()
        widths.append(curve["upper"] - curve["lower"])
        np.testing.assert_allclose(
            widths[-1], 3.29 * np.sqrt(covariance[0, 0] + covariance[1, 1] * offsets**2), rtol=0.3
        )
        assert (abs(curve["effect"] - y.mean() - 2 * offsets) < widths[-1]).all()
    assert widths[1].mean() < 0.6 * widths[0].mean()


def test_a_categorys_effect_matches_the_rates_in_the_data_and_keeps_its_order():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shift": rng.choice(["day", "late", "night"], 1_500), "age": rng.normal(size=1_500)})
    left = rng.random(1_500) < X["shift"].map({"day": 0.3, "late": 0.1, "night": 0.5}) * (1 + np.tanh(2 * X["age"]))
    model = be.ELMClassifier(40, random_state=0).fit(X, left)
    table = be.effects(model, X, "shift")
    assert list(table["value"]) == ["late", "day", "night"] and set(table["output"]) == {True}
    np.testing.assert_allclose(table["effect"], left.groupby(X["shift"]).mean()[table["value"]], atol=0.04)
    X["shift"] = pd.Categorical(X["shift"], ["night", "late", "day"], ordered=True)
    assert list(be.effects(model, X, "shift")["value"]) == ["night", "late", "day"]


def test_contributions_are_the_shapley_values_of_a_known_function():
    X = pd.DataFrame(waves(12)[0], columns=list("abc"))
    found = be.explain(Known(lambda X: 3 * X["a"] + X["b"] * X["c"]).fit(X), X.iloc[:4], background=X)
    (a, b, c), (mean_a, mean_b, mean_c), mean_bc = X.iloc[:4].T.to_numpy(), X.mean(), (X["b"] * X["c"]).mean()
    np.testing.assert_allclose(found["a"], 3 * (a - mean_a))
    np.testing.assert_allclose(found["b"], (b * mean_c - mean_bc + b * c - mean_b * c) / 2)


def test_contributions_add_up_on_a_raw_table_whatever_rows_come_with_them():
    X, y = messy()
    X = X.assign(waited=X["day"] - X["day"].min(), is_deep=X["depth"] > 0)
    model = be.ELMRegressor(30, random_state=0).fit(X, y)
    found = be.explain(model, X.iloc[:90, ::-1])
    assert list(found) == ["baseline", *X] and not found["code"].any() and X["flow"][:90].isna().any()
    np.testing.assert_allclose(found.sum(axis=1), model.predict(X[:90]))
    np.testing.assert_allclose(be.explain(model, X.iloc[[7]]), found.iloc[[7]], atol=1e-9)
    model = be.ELMClassifier(30, random_state=0).fit(X, labelled(y))
    np.testing.assert_allclose(be.explain(model, X[:9]).sum(axis=1), model.predict_proba(X[:9]).max(axis=1))
    np.testing.assert_allclose(be.explain(model, X[:9], output="low").sum(axis=1), model.predict_proba(X[:9])[:, 1])
    X, y = waves()
    model = be.ELMRegressor(9, random_state=0).fit(X[:, :1], np.column_stack([y, -y]))
    np.testing.assert_allclose(be.explain(model, X[:3, :1], output="y1").sum(axis=1), model.predict(X[:3, :1])[:, 1])


def test_mistakes_are_named():
    X, y = messy()
    model = be.ELMRegressor(9).fit(X, y)
    for call, words in (
        (lambda: be.effects(model, X, "code"), "uses no input 'code'"),
        (lambda: be.explain(model, X, output="height"), "output must be one of 'yield'"),
        (lambda: be.explain(LinearRegression().fit(X[["depth"]], y), X[["depth"]]), "as background"),
        (lambda: be.importance({"a": model}, X, y), "must be an estimator"),
    ):
        with pytest.raises(be.InputError, match=words):
            call()


def test_long_labels_stay_distinct_and_do_not_overlap():
    levels = [f"Department of Very Long Names, unit {k}" for k in range(8)]
    X = pd.DataFrame({"unit": levels * 10})
    figure = plots.plot_effects(be.ELMRegressor(20, random_state=0).fit(X, np.arange(80) % 8), X)
    labels = figure.axes[0].get_xticklabels()
    assert [label.get_text()[-6:] for label in labels] == [level[-6:] for level in levels] and labels[0].get_rotation()
    assert len(set(distinct_labels([f"{'a' * 30}{k}{'z' * 30}" for k in range(3)]))) == 3


def test_bands_under_a_logarithm_match_exact_draws():
    X = correlated(30)
    y = np.exp(X["a"] + 0.6 * np.random.default_rng(1).normal(size=30))
    model = be.BayesianELMRegressor(be.IdentityLayer(), relevance=False, likelihood="lognormal", random_state=0)
    model.fit(X, y)
    exact = model.predictive(X).sample(20_000, 0, noise=False)
    found = expected_draws(model._fitted, model._encode(X).Z, 20_000)[:, :, 0]
    for summary in (lambda draws: draws, lambda draws: draws.mean(axis=1)):
        np.testing.assert_allclose(*(np.quantile(summary(each), [0.05, 0.95], axis=0) for each in (found, exact)), 0.03)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["attrition", "Carseats", "CPS1985"])
def test_noise_columns_added_to_real_tables_cannot_be_told_from_zero(data_dir, name):
    table, rng = pd.read_csv(data_dir / "field" / f"{name}.csv.gz").drop(columns="fold"), np.random.default_rng(0)
    X = table.iloc[:, :-1].assign(noise=rng.normal(size=len(table)), colour=rng.choice(list("abcde"), len(table)))
    kind = be.KernelMachineClassifier if name == "attrition" else be.KernelMachineRegressor
    found = be.importance(kind(random_state=0), X, table.iloc[:, -1], folds=3)
    ratios = found["importance"] / found["se"]
    assert (ratios[["noise", "colour"]].abs() < 2).all() and (ratios > 2).sum() >= 2

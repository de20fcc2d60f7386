"""No single row decides a comparison."""

import numpy as np
import pytest
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import bayeselm as be

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
AMOUNTS = np.exp(2 + X[:, 0] + 0.3 * RNG.normal(size=120))
FOLD = [(np.arange(60, 120), np.arange(60))]


def lognormal():
    return be.BayesianELMRegressor(be.IdentityLayer(), likelihood="lognormal", relevance=False, random_state=0)


@pytest.mark.parametrize("unit", [1.0, 1e6])
def test_an_impossible_row_scores_as_a_stray_value_and_is_named(unit):
    y = unit * np.r_[0.0, AMOUNTS[1:]]
    table = be.compare({"lognormal": lognormal(), "near": KNeighborsRegressor()}, X, y, folds=FOLD)
    others = lognormal().fit(X[60:], y[60:]).predictive(X[1:60]).logpdf(y[1:60]).sum()
    assert table.loc["lognormal", "elpd"] == pytest.approx(others + np.log(0.01 / 120 / np.ptp(y)))
    assert table.index[0] == "lognormal"
    assert any(
        "lognormal: the outcome was all but impossible in 1 row (first: row 0)" in n for n in table.attrs["notes"]
    )


def test_the_bound_is_the_same_for_every_model():
    models = {"line": LinearRegression(), "log": TransformedTargetRegressor(func=np.log, inverse_func=np.exp)}
    folds, y = [(np.arange(1, 120), np.arange(1))], np.r_[1e5, AMOUNTS[1:]]
    table = be.compare(models | {"lognormal": lognormal()}, X, y, folds=folds)
    np.testing.assert_allclose(table["elpd"], np.log(0.01 / 120 / np.ptp(y)))


def test_an_ordinary_comparison_is_untouched():
    table = be.compare({"lognormal": lognormal()}, X, AMOUNTS, folds=FOLD)
    expected = lognormal().fit(X[60:], AMOUNTS[60:]).predictive(X[:60]).logpdf(AMOUNTS[:60]).sum()
    assert table["elpd"].item() == pytest.approx(expected)
    assert not any("impossible" in note for note in table.attrs["notes"])


def test_a_wrong_label_is_bounded_too():
    x = np.r_[8.0, stats.norm.ppf(np.linspace(0.01, 0.99, 119))]
    labels = np.r_[False, x[1:] + 0.3 * X[1:, 0] > 0]
    model = be.BayesianELMClassifier(be.IdentityLayer(scaling="standard"), likelihood="ordinal", random_state=0)
    table = be.compare({"model": model}, x[:, None], labels, folds=[(np.arange(1, 120), np.arange(1))])
    assert table["elpd"].item() == pytest.approx(np.log(0.01 / 120 / 2))

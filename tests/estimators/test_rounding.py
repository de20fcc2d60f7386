"""A rounded target's probabilities are those of the values as they were recorded."""

import numpy as np
import pandas as pd
import pytest

import bayeselm as be

ARMS = pd.DataFrame({"arm": ["a", "b"] * 400})


@pytest.mark.parametrize(
    "kind", [be.BayesianELMRegressor, pytest.param(be.KernelMachineRegressor, marks=pytest.mark.slow)]
)
def test_survival_in_whole_years_is_kaplan_meiers(kind):
    """Nobody drops out, so that curve is the share still alive. The last year has deaths and survivors alike."""
    years = np.ceil(np.random.default_rng(0).exponential([3.0, 8.0], (400, 2)))
    model = kind(random_state=0).fit(ARMS, np.minimum(years, 5).ravel(), censored=years.ravel() > 5)
    for year in range(1, 6):
        np.testing.assert_allclose(1 - model.predictive(ARMS[:2]).cdf(year), (years > year).mean(axis=0), atol=0.05)


@pytest.mark.parametrize(
    "written", [np.float64, lambda rating: np.float32(36.0 + rating / 10)], ids=["whole", "tenths"]
)
def test_the_chance_of_a_rating_or_less_includes_all_of_that_rating(written, tmp_path):
    ratings = np.clip(np.random.default_rng(0).normal([2.5, 3.5], 1.0, (400, 2)).round(), 1, 5)
    be.BayesianELMRegressor(10, random_state=0).fit(ARMS, written(ratings.ravel())).save(tmp_path / "model.belm")
    predictive = be.load(tmp_path / "model.belm").predictive(ARMS[:2])
    for value in (0.9, 1, 2, 2.9, 3, 4, 5):
        np.testing.assert_allclose(predictive.cdf(written(value)), (ratings <= value).mean(axis=0), atol=0.05)


def test_a_rating_has_quantiles_and_draws_among_its_own_values():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2))
    y = np.clip(np.round(3.0 + 1.5 * X[:, 0] + rng.normal(0.0, 0.7, 150)), 1, 5)
    model = be.BayesianELMRegressor(random_state=0).fit(X, y)
    predictive = model.predictive(X[:20])
    low, high = predictive.interval(0.8)
    assert set(np.r_[low, high, predictive.sample(20, random_state=0).ravel()]) == {1, 2, 3, 4, 5}
    assert (predictive.cdf(high) >= 0.9).all() and (predictive.cdf(high - 1.0) < 0.9).all()
    np.testing.assert_array_equal(model.predict_interval(X[:20], 0.8), (low, high))

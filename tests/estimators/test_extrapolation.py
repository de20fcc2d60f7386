"""Which rows are marked as far from the training rows, and predictions in blocks."""

import numpy as np

import bayeselm as be


def fitted(X, y, **given):
    return be.KernelMachineRegressor(likelihood="gaussian", random_state=0).fit(X, y, **given)


def test_a_gap_in_a_map_is_far_and_its_towns_are_not():
    rng, towns = np.random.default_rng(0), 3_000.0 * np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    X = towns[rng.integers(4, size=400)] + rng.normal(0.0, 200.0, (400, 2))
    y = np.sin(X[:, 0] / 300) + np.cos(X[:, 1] / 250) + rng.normal(0.0, 0.2, 400)
    model = fitted(X[:200], y[:200])
    assert model.predictive([[1_500, 1_500], [1_500, 0]]).extrapolated.all()
    assert model.predictive(X[200:]).extrapolated.mean() < 0.05


def test_a_recipe_that_does_not_add_up_is_far():
    rng = np.random.default_rng(0)
    X = 100.0 * rng.dirichlet(np.full(5, 0.8), 250)
    y = X @ [1.0, 2.0, 0.5, -1.0, 0.0] + 0.02 * X[:, 0] * X[:, 1] + rng.normal(0.0, 5.0, 250)
    model = be.KernelMachineRegressor(random_state=0).fit(X[:100], y[:100])
    assert model.predictive(1.6 * X[100:]).extrapolated.mean() > 0.95
    assert model.predictive(X[100:]).extrapolated.mean() < 0.05


def test_a_subjects_next_days_are_not_far():
    rng, who, day = np.random.default_rng(0), np.repeat(np.arange(18), 10), np.tile(np.arange(10.0), 18)
    y = rng.normal(250, 25, 18)[who] + rng.normal(10, 6, 18)[who] * day + rng.normal(0, 25, 180)
    model = be.KernelMachineRegressor(random_state=0).fit(day[day < 7, None], y[day < 7], groups=who[day < 7])
    assert not model.predictive(day[day >= 7, None], groups=who[day >= 7]).extrapolated.any()
    assert model.predictive([[20.0]], groups=[0]).extrapolated.all()


def test_predictions_in_blocks_are_those_of_the_whole(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    model = be.BayesianELMRegressor(10, random_state=0).fit(X[:50], np.exp(X[:50, 0] + rng.normal(0.0, 0.3, 50)))
    whole = model.predictive(X[50:])
    monkeypatch.setattr("bayeselm.estimators.tasks._BLOCK_ROWS", 7)
    np.testing.assert_allclose(model.predict(X[50:], return_std=True), (whole.mean, whole.std))
    np.testing.assert_allclose(model.predict_interval(X[50:], 0.8), whole.interval(0.8))

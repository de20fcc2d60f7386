"""Rows far from the training rows: which are marked so, and what is predicted for them."""

import numpy as np
import pytest
from samples import each_bayesian_regressor
from sklearn.linear_model import LinearRegression

import bayeselm as be
from bayeselm.likelihoods.observations import Cavities
from bayeselm.members.extrapolation import Damping
from bayeselm.table.rows import Inputs

slow = pytest.mark.slow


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


def test_a_departure_is_believed_as_far_as_it_is_sure_and_its_doubt_levels_off():
    def line(error):
        """Through the origin, with a slope of one."""
        return lambda rows: Cavities(rows.Z.copy(), (error * np.maximum(rows.Z - 1.0, 0.0)) ** 2)

    damping, rows = Damping.of(np.array([[0.0], [1.0]]), []), Inputs(np.array([[0.5], [1.0], [11.0]]))
    for error, mean in (1e-4, 11.0), (1.0 / 3.0, 6.0), (100.0, 1.0):
        found = damping.moments(line(error), rows, most_added=4.0)
        np.testing.assert_allclose(found.mean[:, 0], [0.5, 1.0, mean], atol=1e-3)
        assert found.variance[2, 0] == pytest.approx(1.0 / (1.0 / (10.0 * error) ** 2 + 1.0 / 4.0))
    assert Damping.of(np.array([[0.0], [1.0]]), [0]).moments(line(100.0), rows, 4.0).mean[2, 0] == 11.0


@each_bayesian_regressor
@pytest.mark.parametrize("sign", [1.0, pytest.param(-1.0, marks=slow)])
def test_a_far_amount_is_finite_and_keeps_its_sign(kind, sign):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (60, 2))
    y = sign * (32.0 - 2.0 * X[:, 0]) * rng.lognormal(0.0, 0.15, 60)
    far = [[30.0, 5.0], [100.0, 5.0], [5.0, -1e6], [5.0, 1e6]]
    predictive = kind(random_state=0).fit(X, y).predictive(far)
    amounts = sign * np.array([predictive.mean, *predictive.interval(0.99)])
    assert np.isfinite(amounts).all() and amounts.min() >= 0.0 and amounts[:, :2].max() < 10.0 * np.abs(y).max()
    # A slope raises the mean on one side at most, but runaway doubt would raise it on both.
    assert amounts[0, 2:].min() < np.abs(y).max()


@slow
def test_a_straight_line_is_followed_beyond_the_rows():
    """Members that level off fit the rows as well as the line does, and so keep some weight, which varies by table."""
    slopes, shares_held = [], []
    for rng in np.random.default_rng(0).spawn(12):
        x = np.r_[rng.uniform(0, 4, 100), rng.uniform(6, 12, 300)]
        y = rng.normal(10.0 - 5.0 * x, 1.0)
        model = be.KernelMachineRegressor(random_state=0).fit(x[:100, None], y[:100])
        low, high = (predictive := model.predictive(x[100:, None])).interval(0.9)
        assert predictive.extrapolated.all()
        slopes.append(np.polyfit(x[100:], predictive.mean, 1)[0])
        shares_held.append(np.mean((low <= y[100:]) & (y[100:] <= high)))
        assert -5.5 < slopes[-1] < -4.5 * model.members_.get("linear", 0.0)
    assert np.mean(slopes) < -3.0 and np.mean(shares_held) > 0.75


@slow
def test_a_line_through_a_long_tail_is_followed_only_where_the_rows_show_it():
    model, far, lines, errors = be.KernelMachineRegressor(random_state=0), [[300.0, 0.0]], [], []
    for rng in np.random.default_rng(0).spawn(9):
        X = np.column_stack([rng.lognormal(size=120), rng.normal(size=120)])
        line = model.fit(X, 3.0 * X[:, 0] + X[:, 1] + rng.normal(0.0, 0.01, 120)).predictive(far)
        lines.append([line.mean.item(), line.interval(0.9)[1].item()])
        y = np.log(X[:, 0]) + X[:, 1] + rng.normal(0.0, 1.0, 120)
        errors.append([abs(each.fit(X, y).predict(far).item() - np.log(300.0)) for each in (model, LinearRegression())])
    (mean, high), (ours, straight) = np.median(lines, axis=0), np.mean(errors, axis=0)
    assert mean > 0.6 * 900.0 and high == pytest.approx(900.0, rel=0.02) and ours < 0.25 * straight


def test_predictions_in_blocks_are_those_of_the_whole(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    model = be.BayesianELMRegressor(10, random_state=0).fit(X[:50], np.exp(X[:50, 0] + rng.normal(0.0, 0.3, 50)))
    whole = model.predictive(X[50:])
    monkeypatch.setattr("bayeselm.estimators.tasks._BLOCK_ROWS", 7)
    np.testing.assert_allclose(model.predict(X[50:], return_std=True), (whole.mean, whole.std))
    np.testing.assert_allclose(model.predict_interval(X[50:], 0.8), whole.interval(0.8))

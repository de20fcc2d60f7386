"""Rare large values count in means and far quantiles, while medians resist them. One alone may be a slip."""

import re

import numpy as np
import pandas as pd
import pytest
from limits import lower
from samples import SHORT_RUN, each_bayesian_regressor

import bayeselm as be

slow = pytest.mark.slow
pytestmark = pytest.mark.filterwarnings("error::bayeselm.DataWarning")


def ledger(n, n_rare, size=400.0, among=None):
    """Entries near 20, of which a few are far larger. Returns the usual rows' true mean too."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(-1, 1, n), "plan": rng.choice(["basic", "full"], n)})
    y = rng.normal(usual := 20.0 + 4.0 * X["age"].to_numpy(), 1.0)
    rare = rng.choice(np.flatnonzero(X["plan"] == among) if among else n, n_rare, replace=False)
    y[rare] += size * rng.uniform(0.5, 1.5, n_rare)
    return X, y, usual


@each_bayesian_regressor
@pytest.mark.parametrize(
    ("n_rare", "size"),
    [(2, -400.0), *(pytest.param(*each, marks=slow) for each in [(2, 400.0), (5, 400.0), (5, -400.0), (10, 400.0)])],
)
def test_they_are_in_the_total_and_the_tail_but_not_the_median(kind, n_rare, size):
    X, y, usual = ledger(200, n_rare, size)
    predictive = (model := kind(random_state=0).fit(X, y)).predictive(X)
    assert predictive.mean.sum() - usual.sum() == pytest.approx(y.sum() - usual.sum(), rel=0.1)
    beyond = predictive.cdf(20.0 + size / 4.0).mean()
    assert (1.0 - beyond if size > 0 else beyond) == pytest.approx(n_rare / 200, rel=0.15)
    assert (
        np.abs(predictive.quantile(0.5) - usual).mean() < 0.4 and np.ptp(predictive.interval(0.5), axis=0).max() < 2.5
    )
    assert not len(model.outliers_)


@slow
def test_gains_and_losses_each_have_their_tail():
    X, y, _ = ledger(300, 4)
    y[np.argsort(y)[:3]] -= 900.0
    predictive = be.KernelMachineRegressor(random_state=0).fit(X, y).predictive(X)
    assert predictive.mean.sum() == pytest.approx(y.sum(), abs=100.0)
    np.testing.assert_allclose(
        [predictive.cdf(-100.0).mean(), 1 - predictive.cdf(100.0).mean()], [3 / 300, 4 / 300], 0.15
    )


@slow
def test_they_are_charged_to_the_rows_that_bring_them():
    X, y, usual = ledger(400, 16, among="full")
    added = pd.Series(be.KernelMachineRegressor(random_state=0).fit(X, y).predict(X) - usual).groupby(X["plan"]).sum()
    assert added["full"] == pytest.approx((y - usual).sum(), rel=0.15) and added["basic"] < 0.15 * added["full"]


@slow
@pytest.mark.parametrize("ratio", [2.0, 16.0])
def test_a_plan_with_larger_ones_has_the_larger_mean(ratio):
    rng, is_full = np.random.default_rng(0), np.arange(2_000) % 2 == 1
    sizes = np.where(is_full, ratio, 1.0) * rng.uniform(280.0, 320.0, 2_000)
    y = pd.Series(rng.normal(100.0, 10.0, 2_000) + (np.arange(2_000) % 50 < 2) * sizes)
    model = be.BayesianELMRegressor(10, random_state=0).fit(pd.DataFrame({"is_full": is_full}), y)
    errors = model.predict(pd.DataFrame({"is_full": [False, True]})) - y.groupby(is_full).mean()
    assert (errors.abs() < 3.0 * y.groupby(is_full).sem()).all()


@slow
@pytest.mark.parametrize("seed", range(3))
def test_a_whole_group_that_stands_apart_has_its_own_level(seed):
    rng, groups = np.random.default_rng(seed), np.arange(300) // 10
    X = rng.normal(size=(300, 1))
    y = rng.normal(50.0 + X[:, 0] + rng.normal(0.0, 3.0, 30)[groups] + 100.0 * (groups == 3))
    errors = be.KernelMachineRegressor(random_state=0).fit(X, y, groups=groups).predict(X, groups=groups) - y
    assert abs(errors[groups == 3].mean()) < 15.0 and abs(errors[groups != 3].mean()) < 1.0


@pytest.mark.parametrize("are_replicates", [True, False])
def test_two_replicates_confirm_each_other(are_replicates):
    X = pd.DataFrame({"compound": np.repeat(list("abcdefghijklmnopqrst"), 2)})
    y = np.random.default_rng(0).normal(10.0, 1.0, 40) + 100.0 * np.isin(np.arange(40), [4, 5 if are_replicates else 9])
    medians = be.KernelMachineRegressor(random_state=0).fit(X, y).predictive(X).quantile(0.5)
    assert np.flatnonzero(medians > 100.0).tolist() == [4, 5] * are_replicates


@slow
@pytest.mark.parametrize(
    ("settings", "extras"),
    [
        ({}, {"groups": np.arange(200) // 5}),
        ({"monotonic_cst": {"age": 1}}, {}),
        ({"hidden": 10}, {}),
        ({"hidden": 10, **SHORT_RUN}, {}),
        ({}, {"exposure": np.ones(200)}),
    ],
    ids=["groups", "direction", "one layer", "nuts", "exposure"],
)
def test_they_count_whatever_else_is_known(settings, extras):
    X, y, _ = ledger(200, 4)
    model = be.KernelMachineRegressor(random_state=0, **settings).fit(X, y, **extras)
    assert model.predict(X, **extras).sum() == pytest.approx(y.sum(), rel=0.03)


@slow
def test_frequent_ones_count_in_a_table_with_groups():
    X, y, usual = ledger(300, 36, -30.0)
    groups = np.arange(300) // 6
    levels = np.random.default_rng(1).normal(size=50)[groups]
    model = be.KernelMachineRegressor(random_state=0).fit(X, y + levels, groups=groups)
    assert (model.predict(X, groups=groups) - usual - levels).sum() == pytest.approx((y - usual).sum(), rel=0.15)


@slow
def test_those_outside_a_large_tables_sample_count_too(monkeypatch):
    lower(monkeypatch, pilot_rows=100, learning_rows=200, exact_rows=200, sample_rows=400, local_rows=400)
    X, y, _ = ledger(1_200, 24)
    assert be.KernelMachineRegressor(random_state=0).fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=0.03)


@pytest.mark.parametrize("chunk", [700, pytest.param(7, marks=slow)])
def test_those_that_come_later_in_a_stream_count_once(chunk):
    X, y, usual = ledger(1_000, 30)
    model = be.BayesianELMRegressor(10, random_state=0).fit(X[:300], y[:300])
    for start in range(300, 1_000, chunk):
        model.partial_fit(X[start : start + chunk], y[start : start + chunk])
    predictive = model.predictive(X)
    assert predictive.mean.sum() == pytest.approx(y.sum(), rel=0.02)
    assert np.abs(predictive.quantile(0.5) - usual).mean() < 0.4


@slow
def test_a_learner_does_not_lose_them_when_it_learns_the_scales_again():
    X, y, _ = ledger(200, 0)
    y[[3, 30, 60]] += 400.0
    learner = be.ActiveLearner(be.KernelMachineRegressor(random_state=0).fit(X[:100], y[:100]))
    assert learner.tell(X[100:], y[100:]).model.predict(X).mean() > y.mean() - 1.0


@pytest.mark.parametrize("size", [4_000.0, pytest.param(-4_000.0, marks=slow)])
def test_a_lone_row_is_named_with_what_it_would_add(size):
    X, y, usual = ledger(100, 1, size)
    row = np.abs(y).argmax()
    with pytest.warns(be.DataWarning, match=f"Row client {row} ") as caught:
        model = be.BayesianELMRegressor(random_state=0).fit(X.rename(index="client {}".format), y)
    stated = float(re.search(r"add (\S+) to the total", str(caught[0].message))[1].replace(",", ""))
    assert stated == pytest.approx(y[row] - usual[row], rel=0.01) and list(model.outliers_) == [row]
    assert model.predict(X).sum() + stated == pytest.approx(y.sum(), abs=30.0)


def test_rare_large_values_count_in_the_total_where_other_rows_are_censored():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y, is_censored = np.exp(0.5 * X[:, 0] + 0.3 * rng.normal(size=400)), np.arange(400) % 10 == 9
    y[:8] += rng.uniform(60.0, 120.0, 8)
    model = be.BayesianELMRegressor(random_state=0).fit(X, np.where(is_censored, 0.7 * y, y), censored=is_censored)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("late", [slice(1_000, None, 50), slice(0)])
def test_a_stream_counts_shocks_that_its_first_rows_lacked(late):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3_000, 1))
    y = np.exp(0.5 * X[:, 0] + 0.3 * rng.normal(size=3_000))
    y[late] += 90.0
    model = be.BayesianELMRegressor(random_state=0).fit(X[:600], y[:600])
    for rows in np.split(np.arange(600, 3_000), 3):
        model.partial_fit(X[rows], y[rows])
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)
    assert np.median(model.predictive(X[:200]).quantile(0.5) / np.exp(0.5 * X[:200, 0])) == pytest.approx(1.0, abs=0.05)


@slow
def test_frequent_ones_count_in_a_forecast():
    _, y, usual = ledger(300, 36, -30.0)
    days, y = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=330)}), y - usual + 20.0
    model = be.KernelMachineRegressor(random_state=0).fit(days[:300], y)
    forecast, recent = model.predictive(days[300:]), y[165:]  # The periods on which a forecast is weighed.
    assert forecast.mean.mean() - 20.0 == pytest.approx(recent.mean() - 20.0, rel=0.25)
    assert forecast.cdf(5.0).mean() == pytest.approx(np.mean(recent < 5.0), rel=0.35)

"""Dates that drift: their kernels, the series that rows form, and forecasts."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayeselm as be
from bayeselm.kernels.time import Cycle, DampedTrend, SameKindOfDay, Spell, Walk
from bayeselm.table.clock import Clock
from bayeselm.table.encoding import TableEncoder
from bayeselm.table.rows import EncodedRows

MONTHS = pd.date_range("2015-01", periods=72, freq="MS")


def test_a_walk_and_a_trend_are_the_sums_that_they_stand_for():
    days = np.linspace(0.0, 10.0, 1_001)[:, None]
    assert_allclose(Walk(0.0, 10.0).matrix(days, days), np.minimum(days, days.T) / 10.0, atol=1e-12)
    middles = (days[1:] + days[:-1]) / 2.0
    summed = np.exp(-np.abs(middles - middles.T) / 3.0).cumsum(axis=0).cumsum(axis=1)
    assert_allclose(DampedTrend(0.0, 10.0, 3.0).matrix(days[1:], days[1:]), summed / summed[-1, -1], atol=1e-4)


@pytest.mark.parametrize(
    "kernel",
    [
        Walk(3.0, 9.0),
        DampedTrend(3.0, 9.0, 2.0),
        Spell(2.0),
        Cycle(7.0, 16.0),
        SameKindOfDay(True),
        SameKindOfDay(False),
    ],
)
def test_each_is_a_covariance(kernel):
    days = np.random.default_rng(0).uniform(-20.0, 20.0, (60, 1))
    matrix = kernel.matrix(days, days)
    assert np.linalg.eigvalsh(matrix).min() > -1e-9
    assert_allclose(kernel.diagonal(days), matrix.diagonal())


def test_a_cycle_averages_zero_and_a_weekend_is_saturday_and_sunday():
    grid = np.arange(70.0)[:, None] / 10.0
    assert_allclose(Cycle(7.0, 1.0).matrix(grid, grid).mean(axis=1), 0.0, atol=1e-9)
    dates = pd.date_range("1969-12-20", periods=60, freq="12h")
    days = ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()[:, None]
    is_weekend = dates.day_name().isin(["Saturday", "Sunday"])
    assert_array_equal(SameKindOfDay(True).matrix(days, days), np.equal.outer(is_weekend, is_weekend))


@pytest.mark.parametrize(
    ("columns", "is_series", "keys"),
    [(["store", "item"], True, {1, 2}), (["price", "store", "item"], True, {2, 3}), (["store", "price"], False, set())],
)
def test_the_columns_that_tell_series_apart_are_found(columns, is_series, keys):
    X = pd.DataFrame(product(MONTHS[:10], "ab", (1, 2, 3)), columns=["month", "store", "item"]).assign(
        price=np.arange(60.0) ** 0.5
    )
    encoder = TableEncoder.learn(X := X[["month", *columns]], "robust")
    Z = encoder.encode(X).Z
    clock = Clock.of(encoder, EncodedRows(Z, Z[:, :0], np.arange(60)), np.ones(Z.shape[1], dtype=bool))
    assert (clock.is_series, set(clock.keys)) == (is_series, keys)


@pytest.fixture(scope="module")
def products():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(product(MONTHS[:48], ["ice", "soup"]), columns=["month", "product"])
    y = (
        100.0
        + np.where(X["product"] == "ice", -20.0, 20.0) * np.cos(X["month"].dt.month * np.pi / 6)
        + rng.normal(0.0, 2.0, 96)
    )
    return be.KernelMachineRegressor(progress=False, random_state=0).fit(X[:72], y[:72]), X, y


def test_each_product_has_its_own_season_also_once_saved(products, tmp_path):
    model, X, y = products
    model.save(tmp_path / "model.belm")
    forecast = be.load(tmp_path / "model.belm").predictive(X[72:])
    assert_allclose(forecast.mean, model.predict(X[72:]))
    assert np.sqrt(np.mean((forecast.mean - y[72:]) ** 2)) < 4.0
    assert not forecast.extrapolated.any()


def test_the_gradient_in_a_dates_parts_is_that_of_the_evidence(products):
    _, X, y = products
    graph = (
        be.KernelMachineRegressor(likelihood="gaussian", progress=False, random_state=0)
        .fit(X, y)
        ._fitted.readout.gp.graph
    )
    free = graph.free()
    places = [k for k, label in enumerate(graph.labels) if label.endswith(("deviation", "amplitude"))]
    assert len(places) > 10
    steps = 1e-5 * np.eye(len(free))[places]
    expected = [
        (graph.density(free + step).log_posterior - graph.density(free - step).log_posterior) / 2e-5 for step in steps
    ]
    assert_allclose(graph.density(free).gradient[places], expected, atol=1e-3)


@pytest.mark.parametrize("kind", [be.KernelMachineRegressor, be.BayesianELMRegressor])
def test_a_wandering_level_is_followed_and_its_doubt_grows(kind):
    X, y = pd.DataFrame({"month": MONTHS}), np.random.default_rng(1).normal(size=72).cumsum()
    forecast = kind(progress=False, random_state=0).fit(X[:60], y[:60]).predictive(X[60:])
    assert abs(forecast.mean[0] - y[59]) < 1.5
    assert forecast.std[-1] > 1.5 * forecast.std[0]
    assert forecast.sample(1_000, 0).sum(axis=1).std() > 2.0 * np.linalg.norm(forecast.std)


def test_a_gap_between_known_dates_is_filled_closely():
    X, y = pd.DataFrame({"month": MONTHS}), np.sin(np.arange(72) / 5.0)
    is_gap = np.isin(np.arange(72), [30, 31, 32, 33])
    noisy = y + np.random.default_rng(0).normal(0.0, 0.02, 72)
    model = be.KernelMachineRegressor(progress=False, random_state=0).fit(X[~is_gap], noisy[~is_gap])
    assert_allclose(model.predict(X[is_gap]), y[is_gap], atol=0.05)


def test_the_last_season_is_repeated_within_each_series(products):
    from bayeselm.comparison.folds import FoldPlan
    from bayeselm.comparison.naive import Timeline
    from bayeselm.comparison.task import Task

    _, X, y = products
    task = Task.of(X, y, False, time=X["month"])
    found = Timeline.of(task, task.time).repeated(y.to_numpy(), FoldPlan([(np.arange(48), np.arange(48, 96))]))
    assert_allclose(found["year"][48:], np.tile(y[24:48], 2))
    assert_allclose(found["value"][48:], np.tile(y[46:48], 24))


def test_a_report_on_time_compares_with_the_last_season(products, tmp_path):
    _, X, y = products
    page = be.report(
        be.ELMRegressor(5, random_state=0), X, y, tmp_path / "page.html", time=X["month"], folds=2
    ).read_text("utf-8")
    assert "Forecasts and outcomes" in page and "Repeating the last year forecasts better" in page

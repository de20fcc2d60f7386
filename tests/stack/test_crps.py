"""The score by which members for numbers are weighed, and the weights that it gives on large tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeselm as be
from bayeselm.distributions.forecast import Forecast
from bayeselm.likelihoods import Poisson
from bayeselm.likelihoods.hurdle import Hurdle
from bayeselm.stack.losses import chance_error, crps_products, stacking_loss
from bayeselm.stack.weights import best_weights
from bayeselm.table.rows import EncodedRows


def normal(means, deviation):
    return Forecast.gaussian(means[None, :, None], np.zeros((1, len(means), 1)), np.full((1, 1, 1), deviation**2))


def rows_of(y):
    return EncodedRows(np.zeros((len(y), 1)), y[:, None], np.arange(len(y)))


def mean_distance(mean, deviation):
    return stats.foldnorm.mean(np.abs(mean) / deviation, scale=deviation)


@pytest.mark.parametrize("noise", [1.0, 1e-3])
def test_the_crps_of_a_mixture_of_normals_is_its_closed_form(noise):
    rng = np.random.default_rng(0)
    truth, w = rng.normal(size=3_000), np.array([0.3, 0.7])
    y, means = rng.normal(truth, noise), np.array([truth + 0.5 * noise, rng.normal(truth, noise)])
    deviations, shares = noise * np.array([0.6, 2.0]), rng.dirichlet(np.full(3_000, 3.0))
    to_target = w @ mean_distance(means - y, deviations[:, None])
    between = mean_distance(means[:, None] - means, np.hypot.outer(deviations, deviations)[..., None])
    expected = shares @ (to_target - 0.5 * w @ (w @ between))
    products = crps_products(list(map(normal, means, deviations)), y, shares, truth)
    assert w @ products @ w == pytest.approx(expected, rel=0.02)


def test_the_crps_of_counts_is_a_sum_over_whole_numbers():
    rng = np.random.default_rng(0)
    rates, counts = rng.uniform(0.05, 2.0, 3_000), np.arange(30)[:, None]
    y = rng.poisson(rates).astype(float)
    forecast = Forecast(np.log(rates)[None, :, None], np.zeros((1, 3_000, 1)), Poisson(), {})
    expected = ((stats.poisson.cdf(counts, rates) - (y <= counts)) ** 2).sum(axis=0).mean()
    assert crps_products([forecast], y, np.full(3_000, 1 / 3_000), rates).item() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_the_same_forecast_of_rare_claims_gets_the_same_weight_twice(seed):
    """One of the two has its doubt about the amount in the latent function, and would be drawn from differently."""
    rng = np.random.default_rng(seed)
    y = (rng.random(4_000) < 0.05) * rng.gamma(4.0, 0.25, 4_000)
    values = {"dispersion": np.full((1, 1, 1), 0.5), "occurrence": np.ones((1, 1, 1))}
    plain, doubtful = (
        Forecast(
            np.zeros((1, 4_000, 2)),
            np.broadcast_to([0.0, variance], (1, 4_000, 2)),
            Hurdle(offset=stats.norm.ppf(0.05) * np.sqrt(1.0 + variance)),
            values,
        )
        for variance in (0.0, 3.0)
    )
    assert best_weights(stacking_loss([plain, doubtful], rows_of(y), False), 2) == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize(
    ("error", "n_rows", "expected"), [(0.01, 10_000, 0.0), (0.01, 10**9, 0.01), (0.03, 10**9, 0.02)]
)
def test_chance_explains_a_samples_mean_error_up_to_two_standard_errors(error, n_rows, expected):
    forecasts = [normal(np.full(10_000, error + bias), 1.0) for bias in (0.0, 0.0, 0.5)]
    found = chance_error(forecasts, rows_of(np.resize([-1.0, 1.0], 10_000)), n_rows)
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_large_tables_total_does_not_follow_the_rows_that_weigh_its_members(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"arm": rng.choice(list("abcd"), 40_000), "dose": rng.integers(0, 3, 40_000)})
    y = rng.normal(0.4 * X["dose"] * (X["arm"] == "a"), 1.0)
    model = be.KernelMachineRegressor(progress=False, random_state=0).fit(X, y)
    assert abs(model.predict(X).mean() - y.mean()) < 1.0 / np.sqrt(len(y))


def test_members_that_err_on_both_sides_share_no_error():
    forecasts = [normal(np.full(10_000, error), 1.0) for error in (-0.005, 0.01, 0.01)]
    assert chance_error(forecasts, rows_of(np.resize([-1.0, 1.0], 10_000)), 10**9) == 0.0

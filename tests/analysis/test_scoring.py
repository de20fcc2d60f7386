"""Scores of rounded, piled and transformed targets, with weights and exposures, against SciPy's distributions."""

from types import SimpleNamespace

import numpy as np
import pytest
from samples import waves
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, QuantileTransformer, StandardScaler

import bayeselm as be
from bayeselm.comparison.cross_validation import cross_validate
from bayeselm.comparison.folds import plan_folds
from bayeselm.comparison.residuals import learn_warps
from bayeselm.comparison.scores import Scores
from bayeselm.comparison.task import Task
from bayeselm.distributions.bins import Bins

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
X, Y = waves(300)
NOISE = np.random.default_rng(1).normal(size=300)
SKEWED = np.exp(X[:, 0] + 0.3 * NOISE)
FOLDS = list(KFold(5, shuffle=True, random_state=0).split(X))


def scored(law, y):
    """The scores of a frozen SciPy distribution."""
    distribution = SimpleNamespace(
        mean=np.full(len(y), law.mean()),
        cdf=law.cdf,
        logpdf=getattr(law, "logpmf", None) or law.logpdf,
        interval=lambda prob: np.outer(law.interval(prob), np.ones(len(y))),
    )
    Y = y[:, None].astype(float)
    return Scores.of_values(np.arange(len(y)), Y, distribution, Bins.of(Y), np.zeros(len(y), bool))


def test_counts_are_scored_by_their_probability_and_cover_as_stated():
    counts = np.random.default_rng(0).poisson(0.7, 20_000)
    scores = scored(stats.poisson(0.7), counts)
    np.testing.assert_allclose(scores.log_density, stats.poisson.logpmf(counts, 0.7))
    np.testing.assert_allclose([scores.coverage(0.9)[0], scores.coverage(0.5)[0]], [0.9, 0.5], atol=0.01)


def test_a_spike_of_density_on_tied_values_earns_no_more_than_certainty():
    y = np.r_[np.zeros(99), 1.0]
    assert scored(stats.norm(0, 1e-3), y).log_density.max() <= 0.0


@pytest.mark.parametrize("step", [0.1, 0.25, 1 / 3, 500.0])
def test_rounded_values_get_the_probability_of_their_cell_per_unit(step):
    law = stats.norm(40 * step, 3 * step)
    y = step * np.round(law.rvs(200, random_state=0) / step)
    expected = np.log((law.cdf(y + step / 2) - law.cdf(y - step / 2)) / step)
    np.testing.assert_allclose(scored(law, y).log_density, expected, rtol=1e-6)


def test_a_pile_takes_the_whole_tail_and_other_values_their_density():
    y = np.clip(NOISE, -0.5, 1.0)
    scores, inside = scored(stats.norm(), y), (y > -0.5) & (y < 1.0)
    np.testing.assert_allclose(scores.log_density[inside], stats.norm.logpdf(y[inside]))
    np.testing.assert_allclose(np.exp(scores.log_density[y == -0.5]), stats.norm.cdf(-0.5), atol=0.01)
    np.testing.assert_allclose(np.exp(scores.log_density[y == 1.0]), stats.norm.sf(1.0), atol=0.01)


def test_a_far_tail_keeps_its_density_and_a_skewed_interval_its_quantiles():
    y = np.r_[np.arange(1.0, 30.0), 200.0]
    assert scored(stats.norm(15, 9), y).log_density[-1] == pytest.approx(stats.norm.logpdf(200, 15, 9))
    scores = scored(stats.lognorm(1.0), y)
    np.testing.assert_allclose([scores.low[0, 0], scores.high[0, 0]], stats.lognorm.ppf([0.05, 0.95], 1.0))


def test_an_impossible_row_is_named_and_leaves_the_ranking_whole():
    class Wild(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.zeros(len(X))

    table = be.compare({"wild": Wild(), "line": LinearRegression()}, X, np.where(np.arange(300) == 7, 1e9, Y))
    assert np.isfinite(table[["elpd", "se", "dse", "weight"]]).all(axis=None)
    assert "impossible in 1 row (first: row 7)" in table.attrs["notes"][0]


def lognormal_by_hand():
    centres, terms = cross_val_predict(LinearRegression(), X, np.log(SKEWED), cv=FOLDS), np.empty(300)
    for train, test in FOLDS:
        spread = np.sqrt(np.mean((np.log(SKEWED) - centres)[train] ** 2))
        terms[test] = stats.lognorm.logpdf(SKEWED[test], spread, scale=np.exp(centres[test]))
    return terms.sum(), np.sqrt(np.mean((np.exp(centres) - SKEWED) ** 2))


def test_a_transformed_target_regressor_is_scored_on_its_own_scale():
    def wrapped(**transform):
        return TransformedTargetRegressor(LinearRegression(), **transform)

    models = {
        "log": wrapped(func=np.log, inverse_func=np.exp),
        "minus log": make_pipeline(
            StandardScaler(), wrapped(func=lambda y: -np.log(y), inverse_func=lambda z: np.exp(-z))
        ),
        "power": wrapped(transformer=PowerTransformer("box-cox")),
        "ranks": wrapped(transformer=QuantileTransformer(n_quantiles=15, output_distribution="normal")),
        "raw": LinearRegression(),
    }
    table = be.compare(models, X, SKEWED)
    np.testing.assert_allclose(table.loc[["log", "minus log"], ["elpd", "rmse"]], [lognormal_by_hand()] * 2, rtol=1e-5)
    assert table.index[-1] == "raw" and table.loc["power", "elpd_diff"] > -10


def with_warps(model, y):
    task = Task.of(X, y, False)
    plan = plan_folds(task, 5, 0)
    return cross_validate(model, task, plan, warps=[learn_warps(task, train) for train, _ in plan.folds])


def test_a_baseline_is_fitted_to_the_transform_that_its_training_rows_choose():
    run = with_warps(LinearRegression(), SKEWED)
    assert run.transforms == ["the logarithm"] * 5 and run.scores.low.min() > 0.0
    assert run.scores.log_density.sum() == pytest.approx(lognormal_by_hand()[0], abs=3.0)
    assert not with_warps(LinearRegression(), 10 + X[:, 0] + NOISE).transforms


def test_zeros_are_shifted_and_a_log_link_is_left_alone():
    counts = np.random.default_rng(0).poisson(SKEWED)
    plain, warped = be.compare(LinearRegression(), X, counts), with_warps(LinearRegression(), counts)
    assert warped.scores.log_density.sum() > plain["elpd"].item() + 30 and warped.scores.low.min() == 0.0
    linked = with_warps(PoissonRegressor(alpha=0), counts)
    np.testing.assert_allclose(
        linked.scores.mean[:, 0], cross_val_predict(PoissonRegressor(alpha=0), X, counts, cv=FOLDS)
    )


def test_weights_reach_the_fit_and_the_score_and_zero_leaves_a_row_out():
    weights = np.random.default_rng(0).integers(0, 4, 300)
    y = np.where(weights == 0, 1e6, Y)
    models = {"line": make_pipeline(StandardScaler(), LinearRegression()), "near": KNeighborsRegressor()}
    table = be.compare(models, X, y, sample_weight=weights)
    errors = cross_val_predict(LinearRegression(), X, y, cv=FOLDS, params={"sample_weight": weights}) - y
    assert table.loc["line", "rmse"] == pytest.approx(np.sqrt(np.average(errors**2, weights=weights)))
    assert table.loc["near", "rmse"] < 1.0 and "near: its fit takes no weights" in table.attrs["notes"][0]


def test_a_model_without_exposure_learns_the_rate():
    exposure = np.geomspace(5, 500, 300)
    means = exposure * (3 + X[:, 0])
    counts = np.random.default_rng(0).poisson(means)
    row = be.compare(LinearRegression(), X, counts, exposure=exposure).iloc[0]
    assert row["elpd"] == pytest.approx(stats.poisson.logpmf(counts, means).sum(), abs=30)
    assert 0.85 < row["coverage"] < 0.95


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sample_weight": np.r_[1.0, -1.0, np.ones(298)]}, "row 1 has -1"),
        ({"sample_weight": np.zeros(300)}, "zero in every row"),
        ({"exposure": np.arange(300)}, "above zero, but row 0"),
        ({"exposure": np.ones(3)}, "3 entries"),
    ],
)
def test_bad_weights_and_exposures_are_named(options, words):
    with pytest.raises(be.InputError, match=words):
        be.compare(LinearRegression(), X, Y, **options)


def test_each_target_is_scored_on_the_rows_where_it_was_measured():
    X, y = waves(60)
    Y = np.column_stack([y, np.where(np.arange(60) % 3, y**2, np.nan)])
    model = be.BayesianELMRegressor(10, likelihood="gaussian", random_state=0).fit(X, Y)
    errors = np.nanmean((model.predict(X) - Y) ** 2, axis=0)
    assert model.score(X, Y) == pytest.approx(np.mean(1.0 - errors / np.nanvar(Y, axis=0)))


@pytest.mark.parametrize(("n_fractions", "step"), [(2, 1.0), (3, 0.5)])
def test_a_stray_fraction_among_counts_does_not_narrow_their_bins(n_fractions, step):
    """A model of counts may leave such rows out, and would then get a whole number's probability for half its range."""
    y = np.arange(200.0) + 0.5 * (np.arange(200) < n_fractions)
    assert Bins.of(y[:, None]).step == step

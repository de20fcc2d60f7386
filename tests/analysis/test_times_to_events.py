"""A flexible baseline, late entry, and contrasts of censored times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.dummy import DummyRegressor

import bayeselm as be
from bayeselm.explanation.horizons import Horizon, chances_of_being_seen
from bayeselm.likelihoods.observations import Cavities, Observations
from bayeselm.likelihoods.transforms import Spline
from bayeselm.table.censoring import concordance, default_horizon, kaplan_meier

BENDS = {"bend_0": np.array(0.5), "bend_1": np.array(-2.0), "bend_2": np.array(1.0)}


def lognormal():
    return be.BayesianELMRegressor(10, likelihood="lognormal", varying_noise=False, progress=False, random_state=0)


@pytest.mark.parametrize("shift", [0.0, 0.2])
def test_a_spline_rises_and_has_its_inverse_and_its_slope(shift):
    spline, times = Spline(np.array([1.0, 2.0, 5.0]), 9.0, shift), np.geomspace(0.011, 30.0, 50)
    heights = spline.forward(times, np, **BENDS)
    assert_allclose(spline.inverse(heights, **BENDS), times)
    slopes = (spline.forward(times + 1e-7, np, **BENDS) - heights) / 1e-7
    assert_allclose(np.exp(spline.log_slope(times, np, **BENDS)), slopes, rtol=1e-4)


def test_a_curve_levels_off_where_some_never_convert():
    rng = np.random.default_rng(0)
    X, watched = rng.normal(size=(200, 1)), rng.uniform(20.0, 365.0, 200)
    day = np.where(rng.random(200) < 0.4, 10.0 * rng.weibull(1.5, 200), np.inf)
    model = be.BayesianELMRegressor(10, progress=False, random_state=0).fit(
        X, np.minimum(day, watched), censored=day > watched
    )
    curve = (predictive := model.predictive(X)).survival([5.0, 40.0, 300.0]).mean(axis=0)
    assert_allclose(curve, np.mean(day[:, None] > [5.0, 40.0, 300.0], axis=0), atol=0.05)
    assert curve[2] / curve[1] > 0.95
    assert predictive.beyond_follow_up(0.9).all() and not predictive.beyond_follow_up(0.1).any()


def test_a_blank_cell_adds_no_doubt_for_being_censored():
    rng = np.random.default_rng(0)
    X, life = pd.DataFrame(rng.normal(size=(300, 2))), np.exp(rng.normal(2.0, 1.0, 300))
    X.iloc[::2, 1], end = np.nan, rng.uniform(0.1, 5.0, 300)
    curves = lognormal().fit(X, np.minimum(life, end), censored=life > end).predictive(X).survival(3.0)
    assert curves[::2].mean() == pytest.approx(stats.norm.sf(np.log(3.0), 2.0), abs=0.07)


@pytest.mark.parametrize("side", [0.0, 1.0, -1.0])
def test_a_late_rows_evidence_is_that_of_a_truncated_normal(side):
    noise, column = be.likelihoods.Gaussian(), np.ones((1, 1))
    observations = Observations(noise, noise.parameters(column), 3.0 * column, None, {}, side * column, 2.0 * column)
    found = observations.tilted({"noise": np.array(0.8)}, Cavities(1.5 * column, 0.5 * column)).log_mass

    def integrand(f):
        given = stats.truncnorm((2.0 - f) / 0.8, np.inf, f, 0.8)
        return {0.0: given.pdf, 1.0: given.sf, -1.0: given.cdf}[side](3.0) * stats.norm.pdf(f, 1.5, np.sqrt(0.5))

    assert found.item() == pytest.approx(np.log(integrate.fixed_quad(integrand, -4.0, 7.0, n=80)[0]), abs=1e-5)


@pytest.fixture(scope="module")
def late():
    rng = np.random.default_rng(0)
    X, entry = pd.DataFrame({"risk": rng.normal(size=500)}), rng.uniform(0.0, 3.0, 500)
    life = np.exp(0.7 - 0.4 * X["risk"].to_numpy() + rng.normal(0.0, 0.8, 500))
    X, life, entry = X[life > entry], life[life > entry], entry[life > entry]
    y, extras = np.minimum(life, entry + 5.0), {"censored": life > entry + 5.0, "entry": entry}
    return lognormal().fit(X, y, **extras), X, y, extras


def test_late_entry_does_not_flatter_survival(late):
    model, X, y, extras = late
    patient, truth = pd.DataFrame({"risk": [0.0]}), stats.norm.sf(np.log([2.0, 4.0]), 0.7, 0.8)
    assert_allclose(model.predictive(patient).survival([2.0, 4.0])[0], truth, atol=0.1)
    assert lognormal().fit(X, y, censored=extras["censored"]).predictive(patient).survival(2.0) > truth[0] + 0.12


def test_a_survivors_distribution_is_the_rest_of_the_curve(late):
    model, X, *_ = late
    whole, survivors, times = (
        model.predictive(X[:3]),
        model.predictive(X[:3], entry=[0.0, 2.0, 4.0]),
        [1.0, 2.0, 4.0, 7.0],
    )
    lasted = np.r_[1.0, whole.survival(times)[[1, 2], [1, 2]]]
    assert_allclose(survivors.survival(times), np.minimum(whole.survival(times) / lasted[:, None], 1.0))
    assert_allclose(survivors.logpdf(5.0), whole.logpdf(5.0) - np.log(lasted))
    assert_allclose(survivors.cdf(survivors.quantile(0.3)), 0.3, atol=1e-6)
    draws = survivors.sample(4_000, 0)
    assert (draws >= [0.0, 2.0, 4.0]).all()
    assert_allclose(draws.mean(axis=0), survivors.mean, rtol=0.05)
    assert_allclose(np.minimum(draws, 6.0).mean(axis=0), survivors.restricted_mean(6.0), rtol=0.03)


def test_a_comparison_scores_each_row_given_its_entry(late):
    model, X, y, extras = late
    folds = [(np.arange(100, len(y)), np.arange(100))]
    table = be.compare({"ours": model}, X, y, folds=folds)
    fitted = lognormal().fit(X[100:], y[100:], **{name: each[100:] for name, each in extras.items()})
    given = fitted.predictive(X[:100], entry=extras["entry"][:100])
    expected = np.where(extras["censored"][:100], np.log1p(-given.cdf(y[:100])), given.logpdf(y[:100])).sum()
    assert table["elpd"].item() == pytest.approx(expected, abs=0.5)


def test_a_row_that_ends_before_it_enters_is_named(late):
    _, X, y, extras = late
    with pytest.raises(be.InputError, match="row 0 enters at"):
        lognormal().fit(X, y, entry=np.r_[y[0], extras["entry"][1:]])
    with pytest.raises(be.InputError, match="entry needs a likelihood for times"):
        lognormal().set_params(likelihood="gamma").fit(X, y, **extras)
    with pytest.raises(be.InputError, match="cannot allow for late entry"):
        be.contrast(late[0], X, y, "risk")


def test_kaplan_meier_is_scipys_and_allows_for_entry():
    rng = np.random.default_rng(0)
    times, is_event, at = rng.integers(1, 20, 80).astype(float), rng.random(80) < 0.6, np.arange(20.0)
    assert_allclose(
        kaplan_meier(times, is_event, at)[0],
        stats.ecdf(stats.CensoredData.right_censored(times, ~is_event)).sf.evaluate(at),
    )
    curve = kaplan_meier(
        np.array([2.0, 4.0, 5.0, 6.0]), np.ones(4, dtype=bool), np.array([2.0, 4.0]), np.array([0.0, 0.0, 2.0, 4.5])
    )[0]
    assert_allclose(curve, [0.5, 0.25])
    assert default_horizon(np.r_[np.linspace(0.1, 9.0, 50), np.linspace(5.5, 7.5, 50)], np.arange(100) >= 50) == 6.0


@pytest.mark.parametrize("measure", ["survival", "restricted-mean"])
def test_outcomes_are_unbiased_under_a_wrong_curve_and_censoring_that_follows_an_input(measure):
    rng, horizon = np.random.default_rng(0), Horizon(3.0, measure)
    Z = rng.normal(size=(20_000, 1))
    life, end = rng.exponential(3.0 * np.exp(-0.7 * Z[:, 0])), rng.exponential(8.0 * np.exp(-0.7 * Z[:, 0]))
    times, curves = np.minimum(life, end), np.tile(np.exp(-horizon.grid), (len(Z), 1))
    truth = np.mean(life > 3.0) if measure == "survival" else np.minimum(life, 3.0).mean()
    assert np.mean(horizon.expected(curves) + horizon.residuals(curves, times, life > end, Z)) == pytest.approx(
        truth, rel=0.015
    )
    assert horizon.observed(times, life > end) != pytest.approx(truth, rel=0.015)
    seen = chances_of_being_seen(times, life > end, Z, np.full((len(Z), 1), 2.0))
    assert_allclose(seen[:50, 0], np.exp(-0.25 * np.exp(0.7 * Z[:50, 0])), atol=0.03)


@pytest.fixture(scope="module")
def confounded():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"sick": rng.normal(size=1_500), "sex": rng.choice(["f", "m"], 1_500), "ward": rng.choice(["a", "b"], 1_500)}
    )
    X["drug"] = rng.logistic(size=1_500) < X["sick"]
    without = 4.0 * np.exp(-0.5 * X["sick"].to_numpy())
    with_drug = without * np.exp(1.2 * (X["sex"] == "f").to_numpy())
    life, end = rng.exponential(np.where(X["drug"], with_drug, without)), rng.uniform(2.0, 10.0, 1_500)
    y, gains = np.minimum(life, end), np.exp(-4.0 / with_drug) - np.exp(-4.0 / without)
    return lognormal().fit(X, y, censored=life > end), X, y, life > end, gains


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_gain_in_survival_is_found_despite_confounding(confounded, is_ours):
    model, X, y, censored, gains = confounded
    model = model if is_ours else be.ELMRegressor(10, random_state=0)
    row = be.contrast(model, X, y, "drug", horizon=4.0, censored=censored, prob=0.99).iloc[0]
    assert 0.05 < row["lower"] < gains.mean() < row["upper"] and row["output"] == "survival to 4"


def test_subgroups_are_said_to_differ_only_where_they_do(confounded):
    model, X, y, *_ = confounded
    by_sex, by_ward = (be.contrast(model, X, y, "drug", by=name, horizon=4.0) for name in ("sex", "ward"))
    assert by_sex["p_same"].max() < 0.001 < by_ward["p_same"].min()


def test_the_effect_on_the_treated_is_theirs_alone():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=1_500)})
    X["treated"] = rng.logistic(size=1_500) < X["x"]
    y = X["x"] + X["treated"] * 2.0 * X["x"] + rng.normal(0.0, 0.5, 1_500)
    for among in (X["treated"], ~X["treated"], X["x"] > 0.5):
        row = be.contrast(DummyRegressor(), X, y, "treated", among=among, prob=0.99).iloc[0]
        assert row["difference"] == pytest.approx(2.0 * X["x"][among].mean(), abs=0.15)


def test_explanations_keep_within_the_follow_up(confounded):
    model, X, y, *_ = confounded
    table, horizon = be.effects(model, X[:200], "sick"), model._fitted.horizon
    assert horizon < y.max() and table["upper"].max() < horizon
    assert table["output"][0] == f"y, up to {horizon:g}"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 11.0}, "within the follow-up"),
        ({"measure": "hazard"}, "measure must be"),
        ({"among": [True]}, "among must be"),
    ],
)
def test_a_wrong_request_is_named(confounded, options, message):
    with pytest.raises(be.InputError, match=message):
        be.contrast(*confounded[:3], "drug", **options)


def test_a_trials_report_has_its_arms_their_balance_and_both_measures(confounded, tmp_path):
    _, X, y, censored, _ = confounded
    page = be.report(
        lognormal(),
        X[:200],
        y[:200],
        tmp_path / "page.html",
        censored=censored[:200],
        contrast="drug",
        horizon=4.0,
        folds=2,
    )
    for words in (
        "survival to y = 4",
        "the mean of y up to 4",
        "Unadjusted",
        "After weighting",
        "Events",
        "numbers at risk",
    ):
        assert words in page.read_text("utf-8")


def test_outcomes_far_from_zero_keep_their_horizon_and_their_restricted_mean():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=120)})
    y = 37.5 + 0.6 * X["a"] + rng.normal(0.0, 0.2, 120)
    model = lognormal().set_params(likelihood="gaussian").fit(X, np.minimum(y, 38.3), censored=y > 38.3)
    assert 37.7 < model._fitted.horizon < 38.3
    assert np.ptp(be.effects(model, X)["effect"]) > 1.5
    predictive = model.predictive(X[:5])
    assert_allclose(
        predictive.restricted_mean(38.0), np.minimum(predictive.sample(9_000, 0), 38.0).mean(axis=0), atol=0.01
    )
    with pytest.warns(be.DataWarning, match="No row ended by 30"):
        be.contrast(model, X, np.minimum(y, 38.3), "a", horizon=30.0)


def test_only_rows_that_were_observed_together_are_ranked():
    rng = np.random.default_rng(0)
    age = rng.uniform(40.0, 80.0, 600)
    end, exact, weights = age + rng.exponential(3.0, 600), np.zeros(600), np.ones(600)
    assert concordance(age, end, exact, weights, age) == pytest.approx(0.5, abs=0.06)
    assert concordance(age, end, exact, weights) > 0.85

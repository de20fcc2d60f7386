"""Censoring, trials, directions, subjects and seasons, each against something independent of the engine."""

import numpy as np
import pandas as pd
import pytest
from samples import CLASSIFIERS, each_bayesian_regressor, labelled, messy, waves
from scipy import optimize, stats
from scipy.special import expit

import bayeselm as be

slow = pytest.mark.slow


def line(likelihood):
    layer = be.IdentityLayer(scaling="standard")
    return be.BayesianELMRegressor(layer, likelihood=likelihood, relevance=False, varying_noise=False)


def most_likely(log_likelihood, n_parameters):
    return optimize.minimize(lambda theta: -log_likelihood(*theta).sum(), np.zeros(n_parameters)).x


@pytest.mark.parametrize("side", [1, -1])
def test_a_censored_line_is_tobits(side):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 250)
    value, limit = rng.normal(1.0 + x, 0.8), rng.normal(1.0, 0.5, 250)
    is_hidden = side * (value - limit) > 0
    y = np.where(is_hidden, limit, value)

    def log_likelihood(a, b, log_noise):
        each = stats.norm(a + b * x, np.exp(log_noise))
        return np.where(is_hidden, each.logsf(y) if side > 0 else each.logcdf(y), each.logpdf(y))

    a, b, log_noise = most_likely(log_likelihood, 3)
    model = line("gaussian").fit(x[:, None], y, censored=side * is_hidden)
    mean, std = model.predict([[-1.0], [1.0]], return_std=True)
    np.testing.assert_allclose(mean, [a - b, a + b], atol=0.04)
    np.testing.assert_allclose(std, np.exp(log_noise), rtol=0.08)


def lifetimes(n=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    life, end = rng.weibull(1.5, n) * 5.0 * np.exp(0.5 * X[:, 1]), rng.uniform(1.0, 8.0, n)
    return X, np.minimum(life, end), life > end


def test_the_default_survival_curve_is_kaplan_meiers():
    X, y, censored = lifetimes()
    model = be.KernelMachineRegressor(random_state=0).fit(X, y, censored=censored)
    curve, predictive = stats.ecdf(stats.CensoredData.right_censored(y, censored)).cdf, model.predictive(X)
    for time in (1.0, 3.0, 5.0):
        assert predictive.cdf(time).mean() == pytest.approx(curve.evaluate(time), abs=0.05)
    assert not len(model.outliers_) and "cannot honour censoring" in " ".join(model.notes_)


def test_an_array_of_events_and_times_is_one_censored_target():
    X, y, censored = lifetimes(60)
    records = np.array(list(zip(~censored, y, strict=True)), dtype=[("died", bool), ("years", float)])
    expected = line("lognormal").fit(X, y, censored=censored).predict(X)
    np.testing.assert_allclose(line("lognormal").fit(X, records).predict(X), expected)


@pytest.mark.parametrize("side", [1, -1])
def test_a_limit_that_all_censored_rows_share_is_no_bound_on_the_true_values(side):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1))
    level = rng.lognormal(0.6 * x[:, 0], 0.7)
    is_hidden, beyond = side * (level - 1.0) > 0, 1.5**side
    model = line("lognormal").fit(x, np.where(is_hidden, 1.0, level), censored=side * is_hidden)
    assert model.predictive(x).cdf(beyond).mean() == pytest.approx(np.mean(level < beyond), abs=0.06)


@slow
def test_levels_below_a_limit_of_detection_keep_their_mean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))
    level = rng.lognormal(0.6 * X[:, 0], 0.7)
    model = be.KernelMachineRegressor(random_state=0).fit(X, np.maximum(level, 1.0), censored=-1 * (level < 1.0))
    assert model.predict(X).mean() == pytest.approx(level.mean(), rel=0.1)
    assert model.predictive(X).cdf(1.0).mean() == pytest.approx(np.mean(level < 1.0), abs=0.05)


def assays(n, seed=0, scatter=0.0):
    rng = np.random.default_rng(seed)
    x, trials = rng.uniform(-2, 2, n), rng.integers(4, 40, n)
    return x[:, None], rng.binomial(trials, expit(rng.normal(1.0 + 1.5 * x, scatter))), trials


def test_a_binomial_line_is_logistic_regression():
    X, y, trials = assays(150)
    a, b = most_likely(lambda a, b: stats.binom.logpmf(y, trials, expit(a + b * X[:, 0])), 2)
    predictive = line("binomial").fit(X, y, exposure=trials).predictive(X, exposure=trials)
    expected = stats.binom(trials, expit(a + b * X[:, 0]))
    np.testing.assert_allclose(predictive.mean / trials, expected.mean() / trials, atol=0.01)
    assert predictive.logpdf(y).mean() == pytest.approx(expected.logpmf(y).mean(), abs=0.03)


def test_overdispersed_trials_have_the_probabilities_of_the_process_that_made_them():
    X, y, trials = assays(300, scatter=1.0)
    model, counts = line("binomial").fit(X, y, exposure=trials), np.arange(21)
    found = np.exp(model.predictive(np.zeros((21, 1)), exposure=20).logpdf(counts))
    expected = stats.binom.pmf(counts[:, None], 20, expit(stats.norm(1.0).ppf(np.arange(0.5, 500) / 500))).mean(axis=1)
    assert found.sum() == pytest.approx(1.0, abs=1e-3) and np.abs(found - expected).sum() / 2 < 0.08


def test_the_default_never_forecasts_more_successes_than_trials():
    (X, y, trials), (X_new, y_new, new_trials) = assays(80), assays(300, seed=1)
    model = be.KernelMachineRegressor(random_state=0).fit(X, y, exposure=trials)
    predictive = model.predictive(X_new, exposure=new_trials)
    assert (predictive.interval(0.9)[1] <= new_trials).all() and (predictive.mean <= new_trials).all()
    best = stats.binom.logpmf(y_new, new_trials, expit(1.0 + 1.5 * X_new[:, 0])).mean()
    assert predictive.logpdf(y_new).mean() > best - 0.15


DOSES = np.r_[-1e3, -30.0, np.linspace(-4.0, 4.0, 41), 30.0, 1e3]
RESPONSES = {
    "signed": lambda f, rng: rng.normal(f, 0.2 + 0.3 * np.abs(f)),
    "amounts with zeros": lambda f, rng: rng.lognormal(f, 0.4) * (rng.random(len(f)) < expit(f)),
    "larger but rarer": lambda f, rng: rng.lognormal(f, 0.4) * (rng.random(len(f)) < expit(1.0 - f)),
    "counts": lambda f, rng: rng.poisson(np.exp(f)),
    "classes": lambda f, rng: rng.normal(f, 0.5) > 0.5,
}


@pytest.mark.parametrize(
    ("kind", "response", "direction"),
    [
        (be.KernelMachineRegressor, "signed", 1),
        (be.KernelMachineClassifier, "classes", -1),
        (be.BayesianELMClassifier, "classes", 1),
        pytest.param(be.BayesianELMRegressor, "signed", -1, marks=slow),
        pytest.param(be.KernelMachineRegressor, "amounts with zeros", 1, marks=slow),
        pytest.param(be.KernelMachineRegressor, "larger but rarer", 1, marks=slow),
        pytest.param(be.KernelMachineRegressor, "counts", -1, marks=slow),
    ],
)
def test_a_direction_holds_for_every_row_and_far_beyond_the_range_though_the_data_dip(kind, response, direction):
    X, f = waves(100, noise=0.0)
    X[:, 0] *= direction
    model = kind(monotonic_cst=[direction, 0, 0], random_state=0)
    model.fit(X, RESPONSES[response](f, np.random.default_rng(1)))
    rows = np.tile(1.5 * waves(12, seed=2)[0], (len(DOSES), 1))
    rows[:, 0] = direction * DOSES.repeat(12)
    curves = (model.predict_proba(rows)[:, 1] if kind in CLASSIFIERS else model.predict(rows)).reshape(-1, 12)
    assert (np.diff(curves, axis=0) >= -1e-12 * (1.0 + np.abs(curves[1:]))).all()
    assert (curves[27] - curves[17]).mean() > (0.0 if response == "larger but rarer" else 0.3)


@slow
@each_bayesian_regressor
def test_a_true_direction_costs_no_accuracy(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"price": rng.uniform(1, 9, 600), "heat": rng.normal(size=600)})
    f = np.cos(X["heat"]) - 1.5 * np.tanh(X["price"] - 4.0)
    y = rng.normal(f, 0.7)
    free, falling = (
        np.std(kind(monotonic_cst=known, random_state=0).fit(X[:100], y[:100]).predict(X[100:]) - f[100:])
        for known in (None, {"price": -1})
    )
    assert falling < 1.05 * free


def test_subjects_that_differ_by_a_level_get_the_mixed_models_predictions():
    """In a balanced table, the analysis of variance gives the best linear unbiased predictor in closed form."""
    rng = np.random.default_rng(0)
    subjects, x = np.repeat(np.arange(40), 5), np.tile(np.arange(-2.0, 3.0), 40)
    y = 0.5 * x + rng.normal(size=40)[subjects] + rng.normal(size=200)
    rest = (y - np.polyfit(x, y, 1)[0] * x).reshape(40, 5)
    within = rest.var(axis=1, ddof=1).mean()
    between = rest.mean(axis=1).var(ddof=1) - within / 5
    kept = between / (between + within / 5)
    model, middle = line("gaussian").fit(x[:, None], y, groups=subjects), np.zeros((40, 1))
    mean, std = model.predict(middle, return_std=True, groups=np.arange(40))
    np.testing.assert_allclose(mean, y.mean() + kept * (rest.mean(axis=1) - y.mean()), atol=0.06)
    np.testing.assert_allclose(std, np.sqrt(within + (1.0 - kept) * between), rtol=0.08)

    new = model.predictive(middle[:3], groups=[77, 77, 78])
    np.testing.assert_allclose([new.mean, new.std], model.predict(middle[:3], return_std=True))
    np.testing.assert_allclose(new.std, np.sqrt(within + between), rtol=0.08)
    correlations = np.corrcoef(new.sample(5_000, random_state=0).T)[0, 1:]
    np.testing.assert_allclose(correlations, [between / (between + within), 0.0], atol=0.06)


@pytest.mark.parametrize("kind", [be.KernelMachineRegressor, pytest.param(be.BayesianELMRegressor, marks=slow)])
def test_a_known_subject_follows_its_own_line_and_a_new_ones_rows_move_together(kind):
    rng = np.random.default_rng(0)
    names, weeks = np.array([f"rat {k}" for k in range(20)]), np.arange(7.0)
    table = rng.normal(100, 8, (20, 1)) + rng.normal(6, 3, (20, 1)) * weeks + rng.normal(size=(20, 7))
    model = kind(random_state=0).fit(np.tile(weeks[:6], 20)[:, None], table[:, :6].ravel(), groups=names.repeat(6))
    own_lines = np.polyval(np.polyfit(weeks[:6], table[:, :6].T, 1), 6.0)
    ours, theirs = (
        np.sqrt(np.mean((each - table[:, 6]) ** 2))
        for each in (model.predict(np.full((20, 1), 6.0), groups=names), own_lines)
    )
    assert ours < 1.5 * theirs
    draws = model.predictive([[4.0], [5.0], [5.0]], groups=["new", "new", "other"]).sample(1_000, random_state=0)
    same, different = np.corrcoef(draws.T)[0, 1:]
    assert same > 0.9 and abs(different) < 0.2


def test_a_classifier_uses_what_it_learned_of_a_subject():
    rng = np.random.default_rng(0)
    X, subjects = rng.normal(size=(150, 1)), np.repeat(np.arange(15), 10)
    y = rng.random(150) < expit(rng.normal(0.0, 2.5, 15))[subjects]
    model = be.KernelMachineClassifier(random_state=0).fit(X, y, groups=subjects)
    found = model.predict_proba(np.zeros((16, 1)), groups=np.arange(16))[:, 1]
    np.testing.assert_allclose(found[:15], (y.reshape(15, 10).sum(axis=1) + 0.5) / 11, atol=0.15)
    assert found[15] == pytest.approx(y.mean(), abs=0.1)


@pytest.mark.parametrize(
    ("spacing", "n", "period"),
    [("MS", 72, 12), pytest.param("D", 70, 7, marks=slow), pytest.param("2h", 72, 12, marks=slow)],
    ids=["year", "week", "day"],
)
def test_a_date_alone_forecasts_nearly_as_well_as_a_regression_on_the_true_cycle(spacing, n, period):
    steps = np.arange(n + period)
    X = pd.DataFrame({"when": pd.date_range("2016-01-01", periods=len(steps), freq=spacing)})
    terms = np.column_stack([steps**0, steps, np.sin(2 * np.pi * steps / period), np.cos(2 * np.pi * steps / period)])
    y = np.random.default_rng(0).normal(terms @ [80.0, 0.05, 6.0, -8.0], 2.0)
    ours = be.KernelMachineRegressor(random_state=0).fit(X[:n], y[:n]).predict(X[n:])
    theirs = terms[n:] @ np.linalg.lstsq(terms[:n], y[:n])[0]
    assert np.mean((ours - y[n:]) ** 2) < 1.5**2 * np.mean((theirs - y[n:]) ** 2)


TABLE, Y = messy(30)
SIDES = np.arange(30) % 2


@pytest.mark.filterwarnings("ignore::bayeselm.DataWarning")
@pytest.mark.parametrize(
    ("settings", "y", "extras", "words"),
    [
        ({}, Y, {"censored": np.ones(30)}, "Every row is censored"),
        ({}, Y, {"censored": 2 * SIDES}, "row 1 holds 2"),
        ({}, Y, {"censored": SIDES[:9]}, "each of the 30 rows"),
        ({}, np.column_stack([Y, Y]), {"censored": SIDES}, "single target"),
        ({}, labelled(Y), {"censored": SIDES}, "classifier cannot"),
        ({"likelihood": "hurdle"}, Y.clip(0), {"censored": SIDES}, "cannot take censored"),
        ({"likelihood": "binomial"}, 9 * SIDES, {"exposure": np.full(30, 8)}, "row 1 holds 9 with an exposure of 8"),
        ({"likelihood": "binomial"}, SIDES / 2, {"exposure": np.full(30, 8)}, "whole number of successes"),
        ({"monotonic_cst": {"site": 1}}, Y, {}, "site"),
        ({"monotonic_cst": {"height": 1}}, Y, {}, "height"),
        ({"monotonic_cst": {"depth": 2}}, Y, {}, "1 .rising., -1 .falling."),
        ({"monotonic_cst": [1, 0]}, Y, {}, "each of the 5 columns"),
        ({"monotonic_cst": {"depth": 1}}, labelled(Y), {}, "3 classes"),
    ],
)
def test_bad_knowledge_is_named(settings, y, extras, words):
    kind = be.KernelMachineClassifier if np.asarray(y).dtype.kind == "U" else be.KernelMachineRegressor
    with pytest.raises(be.InputError, match=words):
        kind(**settings).fit(TABLE, y, **extras)


def test_bad_groups_in_predicting_are_named():
    X, y = waves(30)
    with pytest.raises(be.InputError, match="fitted with groups"):
        line("gaussian").fit(X, y).predict(X, groups=SIDES)
    with pytest.raises(be.InputError, match="30 rows"):
        line("gaussian").fit(X, y, groups=np.arange(30) // 3).predict(X, groups=SIDES[:4])

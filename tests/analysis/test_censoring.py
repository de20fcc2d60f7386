"""A bound is never taken for a value: in comparisons, scores, explanations, plots and reports."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import bayeselm as be
from bayeselm.comparison.scores import Scores
from bayeselm.comparison.survival import SurvivalCurves
from bayeselm.distributions.bins import Bins
from bayeselm.reporting.document import build_report
from bayeselm.reporting.study import Settings
from bayeselm.reporting.verdicts import calibration
from bayeselm.table.censoring import concordance_terms

RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.normal(size=160), "noise": RNG.normal(size=160)})
TRUE = 10.0 + X["dose"].to_numpy() + 0.7 * RNG.normal(size=160)
END = RNG.uniform(9.0, 11.0, 160)
Y, CENSORED = np.minimum(TRUE, END), TRUE > END
EVENTS = np.array(list(zip(~CENSORED, Y, strict=True)), dtype=[("event", bool), ("days", float)])
HALVES = [(np.arange(80), np.arange(80, 160))]


def linear(likelihood="gaussian"):
    return be.BayesianELMRegressor(be.IdentityLayer(), likelihood=likelihood, relevance=False, random_state=0)


@pytest.fixture(scope="module")
def fitted():
    return linear().fit(X, Y, censored=CENSORED)


def harrell(predicted, y, censored):
    """Over the pairs in which the first is known to be the less."""
    return np.mean(
        [
            0.5 + 0.5 * np.sign(predicted[j] - predicted[i])
            for i, j in permutations(range(len(y)), 2)
            if censored[i] <= 0 <= censored[j] and (y[i] < y[j] or (y[i] == y[j] and censored[i] != censored[j]))
        ]
    )


def test_concordance_counts_the_pairs_whose_order_is_known_and_its_error_is_the_jackknifes():
    rng = np.random.default_rng(1)
    y, censored = rng.integers(0, 12, 60).astype(float), rng.choice([-1.0, 0.0, 0.0, 1.0], 60)
    predicted = np.round(y / 3 + rng.normal(size=60))
    terms = concordance_terms(predicted, y, censored)
    assert terms.mean() == pytest.approx(harrell(predicted, y, censored))
    without = [concordance_terms(*(np.delete(each, k) for each in (predicted, y, censored))).mean() for k in range(60)]
    assert terms.std() / np.sqrt(60) == pytest.approx(np.sqrt(59 * np.var(without)), rel=0.1)


@pytest.mark.parametrize("side", [1, -1])
def test_a_bound_is_scored_by_its_probability(side):
    y, censored = side * Y, side * CENSORED
    table = be.compare({"ours": linear(), "piped": make_pipeline(linear())}, X, y, folds=HALVES, censored=censored)
    predictive = linear().fit(X[:80], y[:80], censored=censored[:80]).predictive(X[80:])
    normal = stats.norm(side * predictive.mean, predictive.std)
    expected = np.where(CENSORED[80:], normal.logsf(Y[80:]), normal.logpdf(Y[80:])).sum()
    np.testing.assert_allclose(table["elpd"], expected, rtol=1e-3)
    np.testing.assert_allclose(table["concordance"], harrell(predictive.mean, y[80:], censored[80:]))
    assert table["rmse"].isna().all() and table["coverage"].between(0.8, 0.98).all()


def test_a_count_is_strictly_beyond_its_bound():
    counts = stats.poisson(np.full((3, 1), 2.5))
    shown = type("Counts", (), {"mean": counts.mean(), "logpdf": counts.logpmf, "cdf": counts.cdf})()
    shown.interval, y, censored = counts.interval, np.array([[2.0], [2.0], [3.0]]), np.array([1.0, -1.0, 0.0])
    scores = Scores.of_values(np.arange(3), y, shown, Bins.of(y, censored), np.zeros(3, bool), censored)
    one = stats.poisson(2.5)
    np.testing.assert_allclose(np.exp(scores.log_density), [one.sf(2), one.cdf(1), one.pmf(3)])


def test_a_model_without_censoring_is_not_held_back_by_the_bounds():
    table = be.compare({"ours": linear(), "theirs": LinearRegression()}, X, EVENTS, folds=3)
    naive = LinearRegression().fit(X, Y)
    normal = stats.norm(naive.predict(X), (Y - naive.predict(X)).std())
    as_values = np.where(CENSORED, normal.logsf(Y), normal.logpdf(Y)).sum()
    assert table.loc["theirs", "elpd"] > max(as_values + 10.0, table.loc["ours", "elpd"] - 5.0)
    assert any(note.startswith("theirs: unable to take censoring") for note in table.attrs["notes"])


def test_leaving_one_out_agrees_with_folds_and_with_arviz(fitted):
    with pytest.warns(UserWarning, match="Kinds of score are mixed"):
        table = be.compare({"ours": fitted, "ELM": be.ELMRegressor(5, random_state=0)}, X, Y, method="loo", folds=2)
    folded = be.compare(linear(), X, EVENTS, folds=4)
    assert table.loc["ours", "elpd"] == pytest.approx(folded["elpd"].item(), abs=6.0)
    assert table.loc["ELM", "score"] == "k-fold, from residuals"
    terms = fitted.to_arviz(X, EVENTS).log_likelihood["y"]
    assert float(terms.mean(("chain", "draw")).sum()) == pytest.approx(table.loc["ours", "elpd"], abs=3.0)


@pytest.mark.parametrize("side", [1, -1])
def test_kaplan_meier_by_hand(side):
    y, censored = np.array([[1.0], [2.0], [2.0], [3.0], [4.0]]), np.array([0.0, 0.0, 1.0, 0.0, 1.0])
    scores = Scores(np.arange(5), side * y, y, y, y, censored=side * censored, survival=np.zeros((5, 3)))
    found = SurvivalCurves.of(scores, side * np.array([1.5, 2.0, 3.5])).observed
    # Above -2 is below 2, which leaves out the row that equals it.
    np.testing.assert_allclose(found, [0.8, 0.6, 0.3] if side > 0 else [0.2, 0.2, 0.7])


def test_the_score_is_the_concordance(fitted):
    expected = harrell(fitted.predict(X), Y, 1 * CENSORED)
    assert fitted.score(X, EVENTS) == fitted.score(X, Y, censored=CENSORED) == pytest.approx(expected)
    with pytest.raises(be.InputError, match="say which of these are"):
        fitted.score(X, Y)


def test_importance_is_the_fall_in_concordance(fitted):
    table = be.importance(fitted, X, Y, folds=2)
    pd.testing.assert_frame_equal(table, be.importance(linear(), X, EVENTS, folds=2))
    assert table.loc["dose", "importance"] == pytest.approx(fitted.score(X, EVENTS) - 0.5, abs=0.08)
    assert abs(table.loc["noise", "importance"]) < 0.02
    assert "concordance" in be.plots.plot_importance(table).axes[0].get_xlabel()


def test_plots_show_bounds_as_bounds(fitted):
    drawn = {each.get_label(): each for each in be.plots.plot_predictions(fitted, X, Y).axes[0].collections}
    assert sorted(drawn["true value above"].get_offsets()[:, 1]) == sorted(Y[CENSORED & (fitted._fitted.horizon > Y)])
    stated, held = be.plots.plot_calibration(fitted, X, EVENTS).axes[0].lines[1].get_data()
    assert np.abs(stated - held).max() < 0.1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda model: be.contrast(linear(), X, Y, "dose", censored=-1 * CENSORED),
            "only where the true value is above",
        ),
        (lambda model: be.importance(model, X[:50], Y[:50] + 1), "say which of these are"),
        (lambda model: be.plots.plot_predictions(model, X[:50], Y[:50] + 1), "say which of these are"),
        (lambda model: be.ActiveLearner(model).tell(X, EVENTS), "events and times"),
        (lambda model: be.compare(linear(), X, Y, censored=np.ones(160)), "Every row is censored"),
        (lambda model: be.compare(linear(), X, EVENTS, censored=CENSORED), "leave out censored"),
        (lambda model: be.compare(be.ELMClassifier(), X, Y > 9, censored=CENSORED), "classifier cannot"),
        (lambda model: be.ELMRegressor().partial_fit(X, EVENTS), "an ELM lacks"),
    ],
)
def test_what_cannot_be_done_is_refused(fitted, call, cause):
    with pytest.raises(be.InputError, match=cause):
        call(fitted)


def test_the_report_checks_the_survival_curve_in_place_of_the_means(tmp_path):
    models = {"Linear": linear(), "ELM": be.ELMRegressor(5, random_state=0)}
    report = build_report(models, X, Y, Settings(folds=3, by_row={"censored": CENSORED}))
    said = {each.headline: each.status for each in report.verdicts}
    assert said["Its survival curve agrees with Kaplan-Meier's."] == "pass" and not report.has_failed
    assert "fit(X, y, censored=censored)" in report.recipe
    report.write(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Concordance" in page and "typical error (RMSE)" not in page and "Mean observed" not in page


def test_the_report_notices_a_survival_curve_of_the_wrong_shape():
    y = np.exp(2.0 * (TRUE - 10.0))
    report = build_report(linear(), X, np.minimum(y, 20.0), Settings(folds=2, by_row={"censored": y > 20.0}))
    assert "Its survival curve departs from Kaplan-Meier's." in [each.headline for each in report.verdicts]


def long_lives():
    """Four rows in five outlive the study, most of them many times over."""
    y = np.exp(3.0 * (TRUE - 10.0))
    return np.minimum(y, 0.05), y > 0.05


def test_a_rivals_transform_is_chosen_by_the_bounds_and_not_by_their_estimates():
    y, censored = long_lives()
    table = be.compare({"ours": linear("lognormal"), "theirs": LinearRegression()}, X, y, censored=censored, folds=3)
    assert table.loc["theirs", "elpd"] > table.loc["ours", "elpd"] - 5.0


def test_a_report_says_that_intervals_far_beyond_the_bounds_were_not_checked():
    y, censored = long_lives()
    report = build_report(linear("lognormal"), X, y, Settings(folds=2, by_row={"censored": censored}))
    assert "Its 90% intervals hold." not in [each.headline for each in report.verdicts]
    assert "Too many rows are censored to tell whether its intervals hold." in [v.headline for v in report.verdicts]
    assert be.plots.plot_predictions(linear("lognormal").fit(X, y, censored=censored), X, y).axes[0].get_ylim()[1] < 0.2


def test_one_row_takes_many_times_at_once(fitted):
    one, times = fitted.predictive(X[:1]), [9.0, 10.0, 11.0]
    np.testing.assert_allclose(one.cdf(times), stats.norm(one.mean, one.std).cdf(times))
    with pytest.raises(be.InputError, match="one value at a time"):
        fitted.predictive(X[:2]).cdf(times)


@pytest.mark.parametrize(("n_censored", "status"), [(50, "pass"), (51, "info")])
def test_intervals_are_said_to_hold_only_if_half_the_outcomes_are_exact(n_censored, status):
    rows, pit = np.arange(100), np.random.default_rng(0).permutation(np.arange(0.005, 1.0, 0.01))[:, None]
    scores = Scores(rows, pit, np.zeros((100, 1)), np.zeros(100), rows < 0, pit, censored=1.0 * (rows < n_censored))
    assert calibration(scores).status == status


def test_censoring_does_not_soften_the_caution_on_too_few_rows():
    rows, pit = np.arange(20), np.random.default_rng(0).permutation(np.arange(0.025, 1.0, 0.05))[:, None]
    scores = Scores(rows, pit, np.zeros((20, 1)), np.zeros(20), rows < 0, pit, censored=1.0 * (rows < 15))
    assert calibration(scores).headline == "There are too few rows to tell whether its uncertainty holds."

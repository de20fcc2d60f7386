"""Splitters, groups and time."""

import numpy as np
import pandas as pd
import pytest
from samples import waves
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import bayeselm as be
from bayeselm.comparison.comparison import common_task, plan_for, run_comparison
from bayeselm.comparison.dependence import find_dependence

X, Y = waves(120)
DAYS = np.random.default_rng(0).permutation(120) // 2
LINE = LinearRegression()


def scores_of(models, X, y, folds=5, **by_row):
    task = common_task(models, X, y, **by_row)
    return run_comparison(models, task, plan_for(models, task, "kfold", folds, 0), "kfold", lambda *_: None).scores


@pytest.mark.parametrize("splitter", [TimeSeriesSplit(5), KFold(4), list(KFold(3).split(X))])
def test_any_splitter_gives_scikit_learns_own_error(splitter):
    expected = np.sqrt(-cross_val_score(LINE, X, Y, cv=splitter, scoring="neg_mean_squared_error").mean())
    assert be.compare(LINE, X, Y, folds=splitter)["rmse"].item() == pytest.approx(expected)


def test_repeating_the_folds_does_not_multiply_the_evidence():
    once, thrice = (be.compare(LINE, X, Y, folds=RepeatedKFold(n_repeats=n, random_state=0)) for n in (1, 3))
    np.testing.assert_allclose(thrice[["elpd", "se"]], once[["elpd", "se"]], rtol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("folds", [5, TimeSeriesSplit(5)])
@pytest.mark.parametrize(
    "models",
    [
        {
            "line": LINE,
            "ELM": be.ELMRegressor(9, random_state=0),
            "BELM": be.BayesianELMRegressor(be.IdentityLayer(), relevance=False, random_state=0),
        },
        {"line": LogisticRegression(), "ELM": be.ELMClassifier(9, random_state=0)},
    ],
)
def test_no_forward_fold_sees_a_later_row(models, folds):
    """Whatever becomes of the later rows, the earlier rows' predictions, intervals and scores stay as they were."""
    y = Y > 0.5 if is_classifier(models["line"]) else np.exp(Y)
    before = scores_of(models, X, y, folds, time=DAYS)
    for day in (15, 40):
        later = day <= DAYS
        changed = np.where(later, ~y if y.dtype == bool else 50 * y[::-1], y)
        after = scores_of(models, np.where(later[:, None], 9 - X, X), changed, folds, time=DAYS)
        for name in models:
            old, new = (each[name][~later[each[name].positions]] for each in (before, after))
            assert len(old) == 2 * (day - 10) and not np.allclose(before[name].mean, after[name].mean)
            for part in ("mean", "log_density") if old.are_classes else ("mean", "log_density", "low", "high"):
                np.testing.assert_allclose(getattr(new, part), getattr(old, part), rtol=1e-9)


def test_dates_in_any_form_give_the_same_folds_and_ties_stay_together():
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, unit="D")
    tables = [
        be.compare(LINE, X, Y, time=time) for time in (DAYS, dates, list(dates.astype(str)), dates.to_period("D"))
    ]
    assert len({table["elpd"].item() for table in tables}) == 1
    assert "100 of the 120 rows: the earliest" in tables[0].attrs["notes"][0]
    crowded = np.r_[np.zeros(110), np.arange(10) // 2 + 1]
    assert list(scores_of({"line": LINE}, X, Y, time=crowded)["line"].positions) == list(range(110, 120))


@pytest.mark.parametrize("option", ["groups", "time"])
def test_standard_errors_go_by_group_or_block_of_time(option):
    units = np.arange(120) // 10
    y = Y + 3 * np.random.default_rng(0).normal(size=12)[units]
    scores = scores_of({"line": LINE}, X, y, **{option: units})["line"]
    sums = pd.Series(scores.log_density).groupby(units[scores.positions]).sum()
    se = be.compare(LINE, X, y, **{option: units})["se"].item()
    assert se == pytest.approx(sums.std() * np.sqrt(len(sums))) and se > 2 * scores.log_density.std() * np.sqrt(
        len(scores)
    )


def test_groups_reach_a_splitter_and_a_fit_that_takes_them():
    seen = []

    class Grouped(LinearRegression):
        def fit(self, X, y, groups=None):
            seen.append(len(set(groups)))
            return super().fit(X, y)

    be.compare(Grouped(), X, Y, folds=GroupKFold(3), groups=[f"g{row % 6}" for row in range(120)])
    assert seen == [4, 4, 4]


@pytest.mark.parametrize(
    "identifier", [{"id": np.arange(240) * 7}, {"n": np.arange(240)}, {"name": [f"r{k}" for k in range(240)]}]
)
def test_an_identifier_does_not_hide_copied_rows(identifier):
    frame = pd.DataFrame(np.tile(X, (2, 1)), columns=list("abc")).assign(**identifier)
    assert (
        "120 rows are exact copies" in be.compare(be.ELMRegressor(5), frame, np.tile(Y, 2), folds=2).attrs["notes"][0]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": np.zeros(120)}, "a single group"),
        ({"groups": ["a", "b", " ", "c"] * 30}, "groups is empty in row 2"),
        ({"time": np.where(np.arange(120) == 9, np.nan, DAYS)}, "time is empty in row 9"),
        ({"time": ["soon"] * 120}, "row 0 holds 'soon'"),
        ({"time": DAYS % 3}, "at least 6 different times"),
        ({"time": "date"}, "one value for each row"),
        ({"time": DAYS, "method": "loo"}, "cannot go forward"),
        ({"folds": GroupKFold(3)}, "could not split"),
        ({"folds": [(np.arange(60), np.arange(59, 120))]}, "tests row 59"),
        ({"folds": "five"}, "or a scikit-learn splitter"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(be.InputError, match=words):
        be.compare(LINE, X, Y, **options)


@pytest.mark.parametrize("matters", [True, False])
@pytest.mark.parametrize("kind", ["subject", "time"])
def test_a_column_is_named_only_where_it_changes_the_answer(kind, matters):
    rng, rows = np.random.default_rng(0), np.arange(300)
    if kind == "subject":
        name, column, shift = "plot", rows // 10, rng.normal(size=30)[rows // 10]
    else:
        name, column, shift = "Week", rows, np.cumsum(rng.normal(size=300))
    frame = pd.DataFrame({name: 10 * column, "x": rng.normal(size=300)})
    y, models = frame["x"] + 3 * matters * shift + 0.5 * rng.normal(size=300), {"near": KNeighborsRegressor()}
    frame["x"] *= 1 if matters else 1e4
    found = find_dependence(models, scores_of(models, frame, y), common_task(models, frame, y), 0)
    assert [(each.kind, each.column) for each in found] == [(kind, name)] * matters


@pytest.mark.parametrize(("n_rows", "one_in", "n_folds"), [(5_000, 2, 5), (6_000, 2, 2), (8_000, 2, 1), (8_000, 30, 2)])
def test_a_report_on_a_large_table_tests_enough_rows_of_every_class(n_rows, one_in, n_folds):
    task = common_task({"a": LogisticRegression()}, np.zeros((n_rows, 1)), np.arange(n_rows) % one_in == 0)
    assert len(plan_for({"a": LINE}, task, "kfold", 5, 0).shortened(task).folds) == n_folds

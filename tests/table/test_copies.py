"""Copies of a row are held out with it, and replicates are rows like any other. Neither is lost."""

import numpy as np
import pandas as pd
import pytest
from samples import each_bayesian_regressor, waves

import bayeselm as be
from bayeselm.table.copies import find_originals

X_NEW = waves(100, seed=1)[0]


@pytest.mark.parametrize("times", [2, 3])
def test_a_table_appended_to_itself_has_one_unit_for_each_row(times):
    rng = np.random.default_rng(0)
    inputs, outcomes = rng.integers(30, size=90), rng.integers(2, size=90)
    originals = find_originals(np.tile(inputs, times), np.tile(outcomes, times))
    assert list(np.unique(originals, return_counts=True)[1]) == [times] * 90
    assert (np.tile(inputs, times)[originals] == np.tile(inputs, times)).all()


def test_a_few_repeated_measurements_are_copies():
    rows = np.r_[np.arange(50), 3, 3, 20]
    assert list(find_originals(rows, np.random.default_rng(0).normal(size=50)[rows])) == list(rows)


@pytest.mark.parametrize(("n", "are_copies"), [(40, False), (41, True)])
def test_equal_fine_measurements_are_copies_beside_true_replicates(n, are_copies):
    inputs, outcomes = np.r_[np.arange(n), np.arange(10), 20, 21], np.r_[np.arange(n + 10), 20, 21]
    assert (find_originals(inputs, outcomes) is not None) == are_copies


def test_the_rows_of_a_trial_are_replicates():
    """Counts that all happen to be even look like a table appended to itself, which leaves every share as it is."""
    n_paired = 0
    for rng in np.random.default_rng(0).spawn(300):
        arms = np.repeat(np.arange(rng.integers(2, 5)), 40)
        events = rng.random(len(arms)) < rng.uniform(0.0, 0.5, 4)[arms]
        if (originals := find_originals(arms, events)) is not None:
            n_paired, units = n_paired + 1, np.unique(originals)
            assert pd.crosstab(arms, events, normalize=True).equals(
                pd.crosstab(arms[units], events[units], normalize=True)
            )
    assert n_paired < 0.1 * 300


@pytest.mark.parametrize(("n_distinct", "are_copies"), [(11, False), (12, True)])
def test_each_copy_needs_four_distinct_rows(n_distinct, are_copies):
    rows = np.tile(np.arange(n_distinct), 3)
    assert (find_originals(rows, rows + 0.5) is not None) == are_copies


@pytest.mark.parametrize(
    ("n_values", "width", "is_even", "are_copies"),
    [(10, 2, True, False), (11, 1, True, True), (11, 1, False, False), (11, 2, False, True)],
)
def test_a_few_rows_that_come_many_times_are_copies_if_new_rows_would_differ(n_values, width, is_even, are_copies):
    rows = np.repeat(np.arange(n_values), 20 if is_even else 20 + np.arange(n_values))
    assert (find_originals(rows, rows + 0.5, np.tile(rows[:, None], width)) is not None) == are_copies


@pytest.mark.parametrize(("n_disputed", "are_copies"), [(4, True), (5, False)])
def test_pairs_are_replicates_once_a_tenth_as_many_disagree_as_chance_would_have(n_disputed, are_copies):
    inputs = np.r_[np.arange(200), np.arange(85)]
    labels = np.r_[np.arange(200), np.arange(85) + (np.arange(85) < n_disputed)] % 2
    assert (find_originals(inputs, labels) is not None) == are_copies


@each_bayesian_regressor
@pytest.mark.parametrize("times", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_a_table_appended_to_itself_predicts_as_it_does_once(kind, times):
    X, y = waves(50)
    once, again = (kind(random_state=0).fit(np.tile(X, (n, 1)), np.tile(y, n)) for n in (1, times))
    np.testing.assert_allclose(again.predict_interval(X_NEW), once.predict_interval(X_NEW), atol=1e-6)
    assert f"{50 * (times - 1)} exact copies" in again.notes_[-1]


def test_copies_count_in_the_mean():
    """Forty of a hundred rows come six times, and lie higher for a reason that the inputs do not show."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 2)), rng.normal(3.0 * (np.arange(100) < 40))
    rows = np.r_[np.arange(100), np.tile(np.arange(40), 5)]
    model = be.BayesianELMRegressor(10, likelihood="gaussian", random_state=0).fit(X[rows], y[rows])
    assert model.predict(X[rows]).mean() == pytest.approx(y[rows].mean(), abs=0.2)


def test_a_comparison_is_not_flattered_by_copies():
    X, y = pd.DataFrame(waves(60)[0]), pd.Series(np.random.default_rng(0).normal(size=60))
    exact = be.ELMRegressor(be.RandomRBF(60), ridge=1e-6, random_state=0)
    assert be.compare({"exact": exact}, pd.concat([X] * 3), pd.concat([y] * 3)).loc["exact", "rmse"] > y.std()

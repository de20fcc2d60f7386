"""A fitted model knows its training rows in any order or subset, with what it was told of them."""

import numpy as np
import pandas as pd
import pytest

import bayeselm as be

N = 120
rng = np.random.default_rng(0)
GROUPS, WEIGHTS, CENSORED = np.arange(N) // 6, rng.uniform(0.2, 5.0, N), rng.random(N) < 0.3
X = pd.DataFrame(rng.normal(size=(20, 3))[GROUPS] + rng.normal(0.0, 0.01, (N, 3)), columns=list("abc"))
Y = pd.Series(rng.normal(size=20)[GROUPS] + rng.normal(0.0, 0.1, N))
"""Each group has its own inputs and its own level, but the one says nothing of the other."""
EXTRAS = {"groups": GROUPS, "sample_weight": WEIGHTS, "censored": CENSORED}
SELECTIONS = {"reversed": np.arange(N)[::-1], "some, shuffled": rng.permutation(N)[:90]}
each_selection = pytest.mark.parametrize("rows", SELECTIONS.values(), ids=SELECTIONS)


def model():
    return be.BayesianELMRegressor(15, likelihood="gaussian", varying_noise=False, relevance=False, random_state=0)


@each_selection
@pytest.mark.parametrize("name", EXTRAS)
def test_a_comparison_is_that_of_a_caller_who_says_it_all_again(name, rows, tmp_path):
    model().fit(X, Y, **{name: EXTRAS[name]}).save(tmp_path / "model.belm")
    recalled = be.compare({"belm": be.load(tmp_path / "model.belm")}, X.iloc[rows], Y.iloc[rows], folds=3)
    told = be.compare({"belm": model()}, X.iloc[rows], Y.iloc[rows], folds=3, **{name: EXTRAS[name][rows]})
    np.testing.assert_allclose(recalled["elpd"], told["elpd"], rtol=1e-6)


@each_selection
def test_importance_is_never_measured_on_rows_that_the_model_has_seen(rows):
    noise = pd.Series(np.random.default_rng(1).normal(size=N))
    overfitted = be.ELMRegressor(be.RandomRBF(60), ridge=1e-6, random_state=0).fit(X, noise)
    found, refitted = (be.importance(overfitted, X.iloc[rows], noise.iloc[rows], refit=each) for each in (None, True))
    pd.testing.assert_frame_equal(found, refitted)


@pytest.mark.parametrize("exported", [lambda table: table.round(6), lambda table: table.astype("float32")])
def test_rows_are_known_after_an_export_has_cut_their_digits(exported):
    overfitted = be.ELMRegressor(be.RandomRBF(60), ridge=1e-6, random_state=0).fit(X, Y)
    found, refitted = (be.importance(overfitted, exported(X), exported(Y), refit=each) for each in (None, True))
    pd.testing.assert_frame_equal(found, refitted)


def test_new_rows_need_nothing_and_a_mix_of_old_and_new_needs_its_groups():
    fitted = model().fit(X[:60], Y[:60], groups=GROUPS[:60])
    new, unfitted = (be.compare({"belm": each}, X[60:], Y[60:], folds=2)["elpd"] for each in (fitted, model()))
    np.testing.assert_allclose(new, unfitted)
    with pytest.raises(be.InputError, match="cannot tell the groups of them all; pass groups"):
        be.compare({"belm": fitted}, X, Y)


@pytest.mark.slow
def test_a_report_keeps_the_groups_together(tmp_path):
    fitted = model().fit(X, Y, groups=GROUPS)
    assert "keeping groups together" in be.report(fitted, X[::-1], Y[::-1], tmp_path / "report.html").read_text()

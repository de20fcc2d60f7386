"""The comparison table, against scores computed by hand."""

import numpy as np
import pytest
from samples import SHORT_RUN, labelled, messy, waves
from scipy.stats import norm
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import bayeselm as be
from bayeselm.comparison import folds

X, Y = waves(100)
FOLDS = list(KFold(5, shuffle=True, random_state=0).split(X))
BELM = be.BayesianELMRegressor(30, relevance=False, random_state=0)


def test_k_fold_scores_equal_refitting_by_hand():
    table = be.compare({"line": LinearRegression(), "BELM": BELM}, X, Y)
    ours, line = np.empty(100), np.empty(100)
    errors = cross_val_predict(LinearRegression(), X, Y, cv=FOLDS) - Y
    for train, test in FOLDS:
        ours[test] = clone(BELM).fit(X[train], Y[train]).predictive(X[test]).logpdf(Y[test])
        line[test] = norm.logpdf(errors[test], scale=np.sqrt(np.mean(errors[train] ** 2)))
    assert list(table.index) == ["BELM", "line"] and list(table["score"]) == ["k-fold", "k-fold, from residuals"]
    np.testing.assert_allclose(table["elpd"], [ours.sum(), line.sum()])
    np.testing.assert_allclose(table["se"], [10 * ours.std(), 10 * line.std()])
    expected = [(line - ours).sum(), 10 * (line - ours).std(), np.sqrt(np.mean(errors**2))]
    np.testing.assert_allclose(table.loc["line", ["elpd_diff", "dse", "rmse"]].astype(float), expected, rtol=0.01)
    assert table["weight"].sum() == pytest.approx(1.0) and table["weight"].iloc[0] > 0.8
    assert not hasattr(BELM, "hidden_")


def test_stacking_survives_an_extreme_row():
    y = np.where(np.arange(100) == 3, 1e4, Y)
    table = be.compare({"ELM": be.ELMRegressor(20, random_state=0), "line": LinearRegression()}, X, y)
    assert np.isfinite(table[["elpd", "weight"]]).all(axis=None) and table["weight"].sum() == pytest.approx(1.0)


def test_any_classifier_gets_a_finite_score_even_with_a_class_of_one():
    labels = labelled(Y).astype(object)
    labels[0] = "alone"
    table = be.compare(
        {"ELM": be.ELMClassifier(30, random_state=0), "tree": DecisionTreeClassifier(random_state=0), "SVM": SVC()},
        X,
        labels,
    )
    assert table["log_loss"].between(0.1, 1.2).all() and table["error_rate"].between(0.02, 0.45).all()
    assert "99 of the 100 rows" in table.attrs["notes"][0]


def test_groups_share_a_fold():
    twins, noise = X.repeat(2, axis=0), np.random.default_rng(0).normal(size=100).repeat(2)
    twins[::2] += 1e-6
    leaky, honest = (
        be.compare({"nearest": KNeighborsRegressor(1)}, twins, noise, groups=groups)
        for groups in (None, np.arange(200) // 2)
    )
    assert leaky["rmse"].item() < 0.8 < 1.1 < honest["rmse"].item()


def test_the_default_suite_on_a_raw_table():
    table = be.compare(None, *messy(), folds=2)
    assert (
        set(table.index) == {"1HNBKM", "BELM", "ELM", "CGMM-ELM", "Linear", "Trees"}
        and table.loc["Linear", "rank"] >= 3
    )


def test_one_fold_serves_a_large_table(monkeypatch):
    monkeypatch.setattr(folds, "MOST_ROWS_FOR_ALL_FOLDS", 50)
    assert "20 of the 100 rows: one fold" in be.compare({"line": LinearRegression()}, X, Y).attrs["notes"][0]


def test_approximations_and_copied_rows_are_stated():
    model = be.KernelMachineRegressor(9, kernel="rbf", relevance=False, approximation="inducing", approximation_size=12)
    notes = " ".join(be.compare({"K": model}, np.tile(X, (2, 1)), np.tile(Y, 2), folds=2).attrs["notes"])
    assert (
        "K: in a fold, all rows are summarised by 12 inducing points" in notes and "100 rows are exact copies" in notes
    )


def test_leave_one_out_labels_its_kinds_and_warns_when_they_mix():
    sampled = clone(BELM).set_params(**SHORT_RUN).fit(X, Y)
    with pytest.warns(UserWarning, match="Kinds of score are mixed"):
        table = be.compare({"MAP": BELM, "NUTS": sampled, "line": LinearRegression()}, X, Y, method="loo")
    assert dict(table["score"]) == {"MAP": "loo, optimistic", "NUTS": "psis-loo", "line": "k-fold, from residuals"}
    assert table.loc["NUTS", "elpd"] == pytest.approx(table.loc["MAP", "elpd"], abs=5.0)


def test_a_fit_is_not_reused_once_its_parameters_change():
    model = be.ELMRegressor(30, random_state=0).fit(X, Y).set_params(ridge=1e9)
    assert be.compare(model, X, Y, method="loo")["rmse"].item() == pytest.approx(Y.std(), rel=0.02)


def test_high_pareto_k_is_reported():
    with pytest.warns(be.SamplingWarning, match="Pareto k is above 0.52"):
        table = be.compare(
            {"NUTS": clone(BELM).set_params(likelihood="gaussian", **SHORT_RUN)},
            X,
            Y + 30 * (np.arange(100) == 7),
            method="loo",
        )
    assert table["high_pareto_k"].item() >= 1


@pytest.mark.parametrize(
    ("models", "options", "words"),
    [
        ({}, {}, "dict of estimators"),
        ({"a": BELM, "b": SVC()}, {}, "cannot be compared"),
        ({"a": BELM}, {"method": "waic"}, "method must be"),
        ({"a": BELM}, {"folds": 1}, "at least 2"),
        ({"a": BELM}, {"groups": np.arange(100) % 2}, "at least 5 groups"),
        ({"a": BELM}, {"groups": np.arange(100), "method": "loo"}, "cannot keep groups"),
        ({"a": KNeighborsRegressor(500)}, {}, "a could not be fitted"),
    ],
)
def test_mistakes_are_named(models, options, words):
    with pytest.raises(be.InputError, match=words):
        be.compare(models, X, Y, **options)


def test_a_model_that_cannot_take_text_is_told_how_to():
    (X, y), forest = messy(60), RandomForestRegressor(10, random_state=0)
    with pytest.raises(be.InputError, match=r"Forest could not be fitted.*make_pipeline\(be.IdentityLayer"):
        be.compare({"Forest": forest}, X, y)
    assert be.compare({"Forest": make_pipeline(be.IdentityLayer(), forest)}, X, y)["rmse"].item() < np.std(y)

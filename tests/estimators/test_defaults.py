"""What the defaults add to the papers' models, on generated data."""

import numpy as np
import pandas as pd
import pytest
from samples import each_bayesian_regressor, each_classifier, each_regressor, messy, waves
from sklearn.datasets import make_moons
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import RidgeCV
from sklearn.metrics import log_loss

import bayeselm as be


@each_bayesian_regressor
def test_relevance_finds_the_inputs_that_matter_under_their_own_names(kind):
    X, y = messy(200)
    relevance = kind(random_state=0).fit(X, y).relevance_
    assert list(relevance.index) == list(X.columns)
    assert relevance["code"] == 0.0 and relevance["day"] < 0.2 * relevance[["depth", "flow"]].min()


def test_relevance_stays_even_where_all_inputs_matter_alike():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 12))
    model = be.KernelMachineRegressor(random_state=0).fit(X, X.sum(axis=1) + rng.normal(size=120))
    assert model.relevance_.max() < 2.0 * model.relevance_.min()


@pytest.mark.slow
def test_a_classifier_learns_relevance_where_it_validates():
    X, y = make_moons(1_400, noise=0.25, random_state=0)
    X = np.column_stack([X, np.random.default_rng(0).normal(size=(len(X), 8))])
    auto, plain = (
        be.KernelMachineClassifier(50, relevance=each, random_state=0).fit(X[:400], y[:400]) for each in ("auto", False)
    )
    assert log_loss(y[400:], auto.predict_proba(X[400:])) < 0.85 * log_loss(y[400:], plain.predict_proba(X[400:]))


@pytest.mark.parametrize(("nu", "chosen"), [(0.5, "matern12"), (np.inf, "rbf")])
def test_the_evidence_recovers_the_kernel(nu, chosen):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (200, 1))
    y = rng.multivariate_normal(np.zeros(200), Matern(1.0, nu=nu)(X) + 0.02**2 * np.eye(200))
    assert be.KernelMachineRegressor(be.IdentityLayer(), relevance=False).fit(X, y).kernel_ == chosen


@each_bayesian_regressor
def test_copies_of_rows_do_not_collapse_the_noise(kind):
    X, y = (part.repeat(3, axis=0) for part in waves(80, noise=0.3))
    model = kind(random_state=0).fit(X, y)
    assert model.hyperparameters_["noise"] == pytest.approx(0.3, rel=0.3)
    assert "160 exact copies" in " ".join(model.notes_)


@each_regressor
def test_skew_an_outlier_and_an_identifier_do_no_harm(kind):
    def table(n, seed):
        X, y = waves(n, seed)
        return pd.DataFrame({"skewed": np.exp(2 * X[:, 0]), "plain": X[:, 1], "row_id": np.arange(n)}), y

    X, y = table(200, 0)
    X.loc[0, "plain"] = 1e6
    assert kind(random_state=0).fit(X, y).score(*table(200, 1)) > 0.9


@pytest.mark.slow
@each_bayesian_regressor
def test_intervals_hold_on_small_tables(kind):
    X, y = waves(400, seed=99, noise=0.3)
    intervals = (kind(50, random_state=seed).fit(*waves(30, seed, noise=0.3)).predict_interval(X) for seed in range(12))
    assert 0.85 <= np.mean([(low <= y) & (y <= high) for low, high in intervals]) <= 0.95


@each_classifier
def test_probabilities_under_imbalance_and_a_class_of_two(kind):
    X, y = waves(400, noise=0.5)
    labels = np.where(y > 2.0, "rare", "common").astype(object)
    labels[:2] = "pair"
    proba = kind(50, random_state=0).fit(X, labels).predict_proba(waves(2_000, seed=1)[0])
    np.testing.assert_allclose(proba.mean(axis=0), [1 - (y > 2).mean(), 0.005, (y > 2).mean()], atol=0.025)
    assert proba.min() > 0.0


def test_far_rows_are_flagged():
    X, y = waves(200)
    X[:, 2] = X[:, 0] + 0.05 * X[:, 2]
    model = be.ELMRegressor(random_state=0).fit(X, y)
    assert not model.predictive(X).extrapolated.any()
    assert list(model.predictive([[100.0, 0.0, 100.0], [1.9, 0.0, -1.9], [1.0, 0.0, 1.0]]).extrapolated) == [
        True,
        True,
        False,
    ]


def test_the_notebook_summary_keeps_text_as_text():
    X, y = waves()
    model = be.KernelMachineRegressor(20, relevance=True, random_state=0)
    assert "KernelMachineRegressor" in model._repr_mimebundle_()["text/html"]
    html = model.fit(pd.DataFrame(X, columns=["<b>a", "b", "c"]), y)._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;a" in html and "Log evidence" in html and model.kernel_expression_ in html


@pytest.mark.slow
@each_regressor
def test_a_wide_table_keeps_its_signal(kind):
    rng = np.random.default_rng(1)
    factors = rng.normal(size=(400, 20))
    X = factors @ rng.normal(size=(20, 400)) / np.sqrt(20) + 1.5 * rng.normal(size=(400, 400))
    y = factors.sum(axis=1) + rng.normal(size=400)
    ours, ridge = (
        np.std(model.fit(X[:100], y[:100]).predict(X[100:]) - y[100:])
        for model in (kind(random_state=0), RidgeCV(np.logspace(-2, 4, 20)))
    )
    assert ours < 1.2 * ridge

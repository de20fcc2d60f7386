"""Many classes, weighted classes, and weights that hardly differ."""

import numpy as np
import pytest
from samples import CLASSIFIERS, answers, each_estimator, sample_for
from scipy.special import expit
from sklearn.metrics import log_loss

slow = pytest.mark.slow
each_bayesian_classifier = pytest.mark.parametrize("kind", CLASSIFIERS[1:])


def clusters(n_classes, size, seed):
    """On a grid, four deviations apart."""
    y = np.tile(np.arange(n_classes), size)
    return np.random.default_rng(seed).normal(np.column_stack([y % 6, y // 6]), 0.25), y


def extras(name, n):
    known = {"sample_weight": np.random.default_rng(0).uniform(0.5, 2.0, n), "groups": np.arange(n) // 5}
    return {name: known[name]} if name else {}


@each_bayesian_classifier
@pytest.mark.parametrize(
    ("n_classes", "extra"),
    [
        pytest.param(n_classes, extra, marks=() if (n_classes, extra) == (13, None) else slow)
        for n_classes in (12, 13, 30)
        for extra in (None, "sample_weight", "groups")
    ],
)
def test_any_number_of_classes_gets_a_real_likelihood(kind, n_classes, extra):
    (X, y), (X_new, y_new) = clusters(n_classes, 4, 0), clusters(n_classes, 10, 1)
    model = kind(random_state=0).fit(X, y, **extras(extra, len(y)))
    proba = model.predict_proba(X_new)
    np.testing.assert_allclose(proba.sum(axis=1), 1.0)
    assert model.likelihood_ == "categorical" and proba.shape == (len(y_new), n_classes)
    assert np.mean(proba.argmax(axis=1) == y_new) > 0.7 and log_loss(y_new, proba) < 0.35 * np.log(n_classes)


@each_bayesian_classifier
@pytest.mark.parametrize("extra", ["sample_weight", "groups"])
def test_the_papers_classifier_takes_weights_and_groups_on_three_classes(kind, extra):
    (X, y), (X_new, y_new) = clusters(3, 20, 0), clusters(3, 100, 1)
    model = kind(likelihood="gaussian", random_state=0).fit(X, y, **extras(extra, 60))
    assert model.score(X_new, y_new) > 0.9 and log_loss(y_new, model.predict_proba(X_new)) < 0.3


@each_bayesian_classifier
def test_tallies_as_two_weighted_rows_a_setting(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(590, 2))
    chances, tried = expit(1.4 * X[:, 1] - 0.8), rng.integers(5, 50, 90)
    wins = rng.binomial(tried, chances[:90])
    tallies = np.column_stack([tried - wins, wins]).ravel()
    model = kind(random_state=0).fit(X[:90].repeat(2, axis=0), ["lost", "won"] * 90, sample_weight=tallies)
    assert np.sqrt(np.mean((model.predict_proba(X[90:])[:, 1] - chances[90:]) ** 2)) < 0.08


@each_estimator
@pytest.mark.parametrize("start", ["equal", pytest.param("unequal", marks=slow)])
def test_a_weight_nudged_by_a_billionth_moves_nothing(kind, start):
    X, y = sample_for(kind, 40)
    weights = np.ones(40) if start == "equal" else 1.0 + np.arange(40) % 3
    first, second = (
        answers(kind(random_state=0).fit(X, y, sample_weight=each), sample_for(kind, 50, seed=1)[0])
        for each in (weights, weights + 1e-9 * (np.arange(40) == 7))
    )
    np.testing.assert_allclose(first, second, atol=1e-4)

"""RandomRBF, FuzzyRBF and ContextRBF, alone and under the readouts."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

import bayeselm as be
from bayeselm import ContextRBF, FuzzyRBF, InputError, RandomRBF
from bayeselm.hidden import context
from bayeselm.hidden.clustering.contexts import Outputs
from bayeselm.hidden.clustering.structure import ScoredWidth, choose_structure, held_out_error, make_folds
from bayeselm.hidden.units import RadialUnits

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

KINDS = ["full", "diag", "spherical"]
LAYERS = [RandomRBF(16, random_state=0), FuzzyRBF(16), ContextRBF(4, 4)]
VARIANTS = [*LAYERS, ContextRBF(3, 5, covariance="full"), ContextRBF(3, 5, init="random", random_state=0)]


def waves(n=120, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 2))
    return X, np.sin(1.5 * X[:, 0]) + 0.5 * X[:, 1] ** 2 + 0.05 * rng.normal(size=n)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("layer", [RandomRBF(4), FuzzyRBF(3), ContextRBF(2, 2)], ids=repr)
def test_scikit_learns_checks(layer):
    assert [check["check_name"] for check in check_estimator(layer, on_fail=None) if check["status"] == "failed"] == []


@pytest.mark.parametrize("layer", LAYERS, ids=repr)
@pytest.mark.parametrize(
    "family", ["ELM", *(pytest.param(name, marks=pytest.mark.slow) for name in ("BayesianELM", "KernelMachine"))]
)
def test_every_readout_learns_through_every_layer(layer, family):
    (X, y), (X_new, y_new) = waves(), waves(seed=1)
    regressor, classifier = (getattr(be, family + task)(hidden=layer) for task in ("Regressor", "Classifier"))
    Y, Y_new = np.c_[y, 1000 * X[:, 0]], np.c_[y_new, 1000 * X_new[:, 0]]
    labels, new_labels = (np.array(["low", "mid", "high"])[np.digitize(each, [0, 1])] for each in (y, y_new))

    assert regressor.fit(X, y).score(X_new, y_new) > 0.9
    assert regressor.fit(X, Y).score(X_new, Y_new) > 0.9
    assert classifier.fit(X, labels).score(X_new, new_labels) > 0.75


@pytest.mark.parametrize("kind", KINDS)
def test_units_are_the_components_bells_widened(kind):
    X, y = waves()
    layer = ContextRBF(2, 3, covariance=kind, width=9, scaling="standard").fit(X, y)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    bells = [multivariate_normal(layer.means_[place], 9 * layer.covariances_[place]) for place in np.ndindex(2, 3)]
    np.testing.assert_allclose(layer.transform(X), np.transpose([bell.pdf(Z) / bell.pdf(bell.mean) for bell in bells]))


def test_each_context_clusters_its_own_rows():
    corners = np.array([[-5.0, -5.0], [5.0, 5.0], [-5.0, 5.0], [5.0, -5.0]])
    X, blob = make_blobs(200, centers=corners, cluster_std=0.5, random_state=0)
    layer = ContextRBF(2, 2, scaling="standard").fit(X, 10.0 * (blob // 2) + 0.01 * X[:, 0])
    found = np.sort(layer.means_ @ [1, 1j], axis=1)
    np.testing.assert_allclose(layer.contexts_, [[0], [10]], atol=0.01)
    np.testing.assert_allclose(found, [[-1 - 1j, 1 + 1j], [-1 + 1j, 1 - 1j]], atol=0.05)


@pytest.mark.parametrize("layer", [FuzzyRBF(6), ContextRBF(3, 3)], ids=repr)
def test_only_the_random_start_depends_on_the_seed(layer):
    def states(init, seed):
        return clone(layer).set_params(init=init, random_state=seed).fit_transform(*waves())

    np.testing.assert_array_equal(states("divisive", 0), states("divisive", 1))
    np.testing.assert_array_equal(states("random", 0), states("random", 0))
    assert not np.allclose(states("random", 0), states("random", 1))


@pytest.mark.parametrize("layer", [FuzzyRBF(6), ContextRBF()], ids=repr)
def test_units_offsets_and_the_order_of_rows_do_not_matter(layer):
    X, y = waves(60)
    moved, order = X * [1e-3, 1e3] + [0, 1e6], np.random.default_rng(0).permutation(len(y))
    expected = clone(layer).fit(X, y).transform(X)
    states = clone(layer).fit(moved[order], 1e3 * y[order] + 1e6).transform(moved)
    # The units may come in another order.
    np.testing.assert_allclose(np.sort(states), np.sort(expected), atol=1e-6)


def test_rougher_functions_get_more_and_narrower_units():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (200, 1))
    smooth, rough = (ContextRBF().fit(X, np.sin(pace * X[:, 0]) + 0.1 * rng.normal(size=200)) for pace in (0.3, 6))
    assert rough.n_units_ > smooth.n_units_
    assert rough.width_ * rough.covariances_.mean() < smooth.width_ * smooth.covariances_.mean()


def test_the_search_never_shows_a_layer_its_held_out_rows(monkeypatch):
    X, y = waves(50)
    seen, scored = [], []
    fit_context, choose_width = context.fit_context, context.choose_width
    monkeypatch.setattr(context, "fit_context", lambda Z, *rest: seen.append(Z) or fit_context(Z, *rest))
    monkeypatch.setattr(context, "choose_width", lambda *given: scored.append(given) or choose_width(*given))
    ContextRBF(1, 2).fit(X, y)
    ((Z, _, folds, *_),) = scored
    for fold, rows in zip(folds, seen[:-1], strict=True):
        assert set(rows[:, 0]) == set(Z[:, 0]) - set(Z[fold.held_out, 0])


def test_held_out_error_is_that_of_scikit_learns_best_ridge():
    Z, y = waves(40)
    units, Y = RadialUnits(Z[:6], np.ones((6, 2))), y[:, None]
    folds, H = make_folds(Z, Outputs(Y, are_classes=False)), units.states(Z, np.ones(2))

    def error(share):
        squares = 0.0
        for train, held_out in folds:
            ridge = Ridge(share * np.linalg.norm(H[train] - H[train].mean(axis=0), 2) ** 2).fit(H[train], y[train])
            squares += ((ridge.predict(H[held_out]) - y[held_out]) ** 2).sum()
        return squares / len(y)

    assert held_out_error(Z, Y, folds, [units] * 5) == pytest.approx(min(map(error, np.geomspace(1e-10, 1, 21))))


def test_the_walk_crosses_one_bad_step_and_respects_the_rows():
    errors = {1: 1.0, 2: 1.1, 4: 0.5, 8: 0.6, 16: 0.7, 32: 0.0}

    def walk(n_rows):
        return choose_structure(
            lambda _, clusters, width: ScoredWidth(width, errors[clusters]), [2], [*errors], n_rows, 8.0
        )

    assert walk(1000) == (2, 4, 8.0)
    assert walk(7) == (2, 1, 8.0)


@pytest.mark.parametrize(
    "labels", [list("abc"), [3, 1, 2], [True, False], pd.Categorical([0.5, 1.5, 2.5, 3.5])], ids=repr
)
def test_classes_are_the_contexts(labels):
    y = pd.Series(labels).repeat(10)
    layer = ContextRBF(n_clusters=2, width=4).fit(waves(len(y))[0], y)
    np.testing.assert_array_equal(layer.contexts_, np.eye(len(labels)))


def test_classes_with_like_inputs_share_a_scarce_context():
    X, y = make_blobs(80, centers=[[0, 0], [20, 20], [1, 0], [21, 20]], random_state=0)
    owners = ContextRBF(2, 1).fit(X, y).contexts_.argmax(axis=0)
    assert owners[0] == owners[2] != owners[1] == owners[3]


@pytest.mark.parametrize("layer", VARIANTS, ids=repr)
def test_one_hot_constant_and_text_columns(layer):
    X, y = waves()
    group = np.arange(len(y)) % 3
    table = pd.get_dummies(group).add_prefix("is").assign(x=X[:, 0], constant=7.0, text=np.where(y > 1, "a", "b"))
    target = X[:, 0] + group
    assert be.ELMRegressor(hidden=layer).fit(table[:80], target[:80]).score(table[80:], target[80:]) > 0.9


@pytest.mark.parametrize("layer", [*VARIANTS, ContextRBF()], ids=repr)
def test_a_class_of_two_rows(layer):
    X, y = make_blobs([30, 30, 2], centers=[[0, 0], [8, 0], [0, 8]], cluster_std=0.5, random_state=0)
    np.testing.assert_array_equal(be.ELMClassifier(hidden=layer).fit(X, y).predict(X), y)


@pytest.mark.parametrize("layer", [*VARIANTS, ContextRBF()], ids=repr)
def test_more_clusters_than_distinct_rows(layer):
    X, y = np.tile([[0.0, 1.0], [1.0, 5.0], [2.0, 2.0]], (4, 1)), np.tile([1.0, 7.0, 3.0], 4)
    np.testing.assert_allclose(be.ELMRegressor(hidden=layer).fit(X, y).predict(X), y, atol=1e-3)


@pytest.mark.parametrize("layer", [*VARIANTS, ContextRBF()], ids=repr)
@pytest.mark.parametrize("y", [[1.0, 1.0], [1.0, 2.0], ["a", "a"], ["a", "b"]], ids=repr)
def test_two_rows_are_enough(layer, y):
    states = clone(layer).fit_transform([[0.0], [1.0]], y)
    assert ((states >= 0) & (states <= 1)).all()


@pytest.mark.parametrize("layer", LAYERS[:2], ids=repr)
def test_the_baselines_need_no_y(layer):
    assert clone(layer).fit(waves()[0]).width_ == 8


@pytest.mark.parametrize(
    "setting",
    [
        {"n_contexts": 0},
        {"n_clusters": "many"},
        {"n_clusters": 2.5},
        {"width": 0},
        {"width": np.nan},
        {"width": "wide"},
        {"covariance": "tied"},
        {"init": "k-means"},
        {"inference": "advi"},
        {"sampler_kwargs": 5},
    ],
    ids=repr,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        ContextRBF(**setting).fit(*waves(20))


def test_memory_grows_linearly():
    def peak(n_rows):
        X, y = waves(n_rows)
        tracemalloc.start()
        try:
            ContextRBF(2, 4, width=8).fit(X, y)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100_000) < 11 * peak(10_000)


@pytest.mark.slow
def test_fitting_by_em_imports_neither_pymc_nor_matplotlib():
    script = (
        "import sys; from bayeselm import ContextRBF;"
        "ContextRBF().fit_transform([[0.0], [1.0], [3.0]], [0.0, 1.0, 2.0]);"
        "print([name for name in ('pymc', 'pytensor', 'matplotlib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"

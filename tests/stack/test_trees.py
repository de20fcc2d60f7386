"""Tree ensembles as plain arrays, against the scikit-learn and LightGBM models that they were taken from."""

import sys
from copy import deepcopy
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from samples import waves
from sklearn import tree
from threadpoolctl import threadpool_limits

import bayeselm as be
from bayeselm.budget import Budget
from bayeselm.members.boosting import grow_boosted
from bayeselm.members.differences import RelativeDifferences
from bayeselm.members.forest import grow_forest
from bayeselm.table.encoding import TableEncoder
from bayeselm.table.rows import EncodedRows, Inputs
from bayeselm.table.support import Support
from bayeselm.table.targets import contrasts

(X, Y), X_NEW = waves(200), waves(50, seed=1)[0]


def training_rows(n_classes):
    if not n_classes:
        y = np.clip(Y, -0.5, 2.0)
        return EncodedRows(X, ((y - y.mean()) / y.std())[:, None], np.arange(200))
    codes = np.digitize(Y, [0.3, 1.0][: n_classes - 1])
    return EncodedRows(X, contrasts(n_classes)[codes], np.arange(200))


def recorded(monkeypatch, kind):
    """The list that gets a copy of each model of this kind, once it is fitted."""
    models, fit = [], kind.fit

    def fit_and_keep(self, *arguments, **more):
        models.append(deepcopy(fit(self, *arguments, **more)))
        return self

    monkeypatch.setattr(kind, "fit", fit_and_keep)
    return models


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_forest_averages_its_trees_and_a_training_row_hears_those_that_lacked_it(n_classes, monkeypatch):
    monkeypatch.setattr(Budget, "trees", 30)
    monkeypatch.setattr(
        "bayeselm.members.forest._TARGET_CELLS", 10_000
    )  # A cell for each value, so that means are exact.
    models = recorded(monkeypatch, tree.DecisionTreeClassifier if n_classes else tree.DecisionTreeRegressor)
    forest = grow_forest(rows := training_rows(n_classes), bool(n_classes), 0)

    def theirs(Z):
        return np.array([each.predict_proba(Z) if n_classes else each.predict(Z)[:, None] for each in models])

    cells = np.eye(n_classes) if n_classes else forest.cells.means[:, None]
    np.testing.assert_allclose(forest._values(X_NEW, None) @ cells, theirs(X_NEW).mean(axis=0), atol=1e-6)
    lacked = 1 - np.unpackbits(forest.in_bag, axis=1, count=30).T[..., None]
    assert list(200 - lacked.sum(axis=(1, 2))) == [each.tree_.n_node_samples[0] for each in models]
    expected = (theirs(X) * lacked).sum(axis=0) / lacked.sum(axis=0)
    np.testing.assert_allclose(forest.held_out_values(rows) @ cells, expected, atol=1e-6)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_boosted_trees_give_lightgbms_scores_at_its_best_round(n_classes, monkeypatch):
    models, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *arguments: models.append(train(*arguments)) or models[-1])
    with threadpool_limits(1):  # The folds then come in order.
        boosted = grow_boosted(rows := training_rows(n_classes), bool(n_classes), Support.of(rows), 0)

    def theirs(model, Z):
        return model.predict(Z.astype(np.float32), raw_score=True).reshape(len(Z), -1)

    expected = np.mean([theirs(each, X_NEW) for each in models], axis=0)
    np.testing.assert_allclose(
        boosted._values(X_NEW, None) if n_classes else boosted.forecast(Inputs(X_NEW)).means[0], expected, atol=1e-9
    )
    for fold, model in enumerate(models):
        own = rows[boosted.row_folds == fold]
        np.testing.assert_allclose(boosted.held_out_values(own), theirs(model, own.Z), atol=1e-9)


def test_boosted_trees_with_nothing_to_split_on_give_the_mean():
    rows = replace(training_rows(0), Z=np.zeros((200, 1)))
    boosted = grow_boosted(replace(rows, Y=rows.Y + 5.0), False, Support(), 0)
    np.testing.assert_allclose(boosted.forecast(Inputs(np.ones((2, 1)))).means, 5.0, atol=1e-6)


def test_without_openmp_a_fit_goes_on_and_says_what_to_install(monkeypatch):
    class Unloadable:
        def find_spec(self, name, *_):
            if name == "lightgbm":
                raise OSError("Library not loaded: libomp.dylib")

    monkeypatch.delitem(sys.modules, "lightgbm")
    monkeypatch.setattr(sys, "meta_path", [Unloadable(), *sys.meta_path])
    with pytest.warns(UserWarning, match="libomp"):
        assert grow_boosted(training_rows(2), True, Support(), 0) is None


def accounts(n, seed=0):
    rng = np.random.default_rng(seed)
    assets = np.exp(rng.normal(8.0, 2.0, n))
    debts = np.where(rng.random(n) < 0.2, assets, assets * np.exp(rng.normal(0.0, 0.05, n)))
    return pd.DataFrame({"flag": rng.random(n) < 0.5, "assets": assets, "debts": debts, "age": rng.normal(size=n)})


def test_relative_differences_are_of_the_most_alike_columns_as_the_table_has_them():
    encoder = TableEncoder.learn(table := accounts(300), "robust")
    differences = RelativeDifferences.of(encoder, Z := encoder.encode(table).Z)
    found = differences.beside(Z)[:, Z.shape[1] :]
    assert found.shape[1] == 3
    expected = (table["assets"] - table["debts"]) / (table["assets"] + table["debts"])
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-6)
    assert (found[expected == 0.0, 0] == 0.0).all()
    lone = TableEncoder.learn(table[["flag", "age"]], "robust")
    assert RelativeDifferences.of(lone, lone.encode(table).Z) is None


def test_the_default_learns_a_rule_about_a_ratio_and_keeps_it_when_saved(tmp_path):
    table, new = accounts(200), accounts(500, seed=1)
    model = be.KernelMachineClassifier(random_state=0).fit(table, table["debts"] > table["assets"])
    assert model.score(new, new["debts"] > new["assets"]) > 0.97
    model.save(tmp_path / "model.belm")
    np.testing.assert_allclose(be.load(tmp_path / "model.belm").predict_proba(new), model.predict_proba(new))


def test_a_forests_blur_keeps_its_means_and_raises_the_density_of_new_rows():
    (X_new, y_new), y = waves(500, seed=1, noise=0.3), waves(200, noise=0.3)[1]
    blurred = grow_forest(EncodedRows(X, y[:, None], np.arange(200)), False, 0)
    smooth, rough = (each.forecast(Inputs(X_new)) for each in (blurred, replace(blurred, blur=None)))
    np.testing.assert_allclose(smooth.masses.sum(axis=1), 1.0)
    np.testing.assert_allclose(smooth.mean(), rough.mean(), atol=0.03)
    scores = [np.logaddexp(each.log_densities(y_new[:, None]), -6.0).mean() for each in (smooth, rough)]
    assert scores[0] > scores[1] + 0.05

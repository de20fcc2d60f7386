"""Tree ensembles as plain arrays, against the scikit-learn models that they were taken from."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from samples import waves
from sklearn import ensemble, tree

from bayeselm.budget import Budget
from bayeselm.members.boosting import grow_boosted
from bayeselm.members.forest import grow_forest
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
def test_boosted_trees_give_scikit_learns_scores_at_its_best_round(n_classes, monkeypatch):
    monkeypatch.setattr(Budget, "boosting_rounds", 20)
    kind = ensemble.HistGradientBoostingClassifier if n_classes else ensemble.HistGradientBoostingRegressor
    models = recorded(monkeypatch, kind)
    boosted = grow_boosted(rows := training_rows(n_classes), bool(n_classes), Support.of(rows), 0)

    def theirs(model, Z):
        stages = model.staged_decision_function if n_classes else model.staged_predict
        return list(stages(Z.astype(np.float32)))[max(np.argmax(model.validation_score_), 1) - 1].reshape(len(Z), -1)

    expected = np.mean([theirs(each, X_NEW) for each in models], axis=0)
    np.testing.assert_allclose(
        boosted._values(X_NEW, None) if n_classes else boosted.forecast(Inputs(X_NEW)).means[0], expected, atol=1e-9
    )
    for fold, model in enumerate(models):
        own = rows[boosted.row_folds == fold]
        np.testing.assert_allclose(boosted.held_out_values(own), theirs(model, own.Z), atol=1e-9)


def test_a_forests_blur_keeps_its_means_and_raises_the_density_of_new_rows():
    (X_new, y_new), y = waves(500, seed=1, noise=0.3), waves(200, noise=0.3)[1]
    blurred = grow_forest(EncodedRows(X, y[:, None], np.arange(200)), False, 0)
    smooth, rough = (each.forecast(Inputs(X_new)) for each in (blurred, replace(blurred, blur=None)))
    np.testing.assert_allclose(smooth.masses.sum(axis=1), 1.0)
    np.testing.assert_allclose(smooth.mean(), rough.mean(), atol=0.03)
    scores = [np.logaddexp(each.log_densities(y_new[:, None]), -6.0).mean() for each in (smooth, rough)]
    assert scores[0] > scores[1] + 0.05

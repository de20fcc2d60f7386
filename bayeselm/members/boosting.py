"""Gradient-boosted trees, grown once without each fold of the rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from ..budget import Budget
from ..distributions.forecast import Forecast
from ..likelihoods.base import Likelihood
from ..likelihoods.heteroscedastic import NoiseFunction, fit_noise
from ..likelihoods.interval import Interval
from ..likelihoods.noise import Gaussian
from ..likelihoods.observations import Cavities, Observations
from ..linalg.arrays import Array, Indices, priorities, require_indices
from ..stages import advance
from ..table.rows import EncodedRows
from ..table.support import Support
from ..table.targets import class_codes
from .trees import TreeEnsemble, Trees, Votes, held_out_units, row_weights

N_FOLDS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class BoostedTrees(TreeEnsemble):
    """The average of several boosted models, each grown without one fold. A number has normal noise about it."""

    node_values: Array
    tree_folds: Indices
    tree_outputs: Indices
    intercept: Array
    """(folds, outputs)."""
    row_folds: Indices
    likelihood: Likelihood | None = None
    noise_deviation: float = 1.0
    noise: NoiseFunction | None = None

    def check(self, Z: Array) -> None:
        n_folds, n_outputs = self.intercept.shape
        for indices, size in (self.tree_folds, n_folds), (self.row_folds, n_folds), (self.tree_outputs, n_outputs):
            require_indices(indices, size)
        if len(self.node_values) != len(self.trees.children) or not np.isfinite(self.node_values).all():
            raise ValueError("The leaves do not match the trees.")
        super().check(Z)

    def _values(self, Z: Array, places: Indices | None) -> Array:
        folds = np.full(len(Z), -1) if places is None else np.where(places >= 0, self.row_folds[places], -1)
        values, outputs = np.empty((len(Z), self.intercept.shape[1])), np.eye(self.intercept.shape[1])
        for fold in np.unique(folds):
            is_heard = (np.arange(len(self.intercept)) == fold) | (fold < 0)
            rows, trees = folds == fold, is_heard[self.tree_folds]
            total = self.node_values[self.trees.leaves(Z[rows], trees)] @ outputs[self.tree_outputs[trees]]
            values[rows] = (total + self.intercept[is_heard].sum(axis=0)) / is_heard.sum()
        return values

    def from_values(self, values: Array, Z: Array) -> Votes | Forecast:
        if self.likelihood is None:
            return Votes(
                log_softmax(np.column_stack([0.0 * values, values]) if values.shape[1] == 1 else values, axis=-1)
            )
        precisions = np.ones((1, 1)) if self.noise is None else self.noise.precisions(Z, values)
        return Forecast(
            values[None],
            np.zeros_like(values)[None],
            self.likelihood,
            {"noise": self.noise_deviation / np.sqrt(precisions)[None]},
        )


def grow_boosted(rows: EncodedRows, are_classes: bool, support: Support, seed: int) -> BoostedTrees | None:
    """One model for each fold, stopped early by that fold. None if some fold would lack a class."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    Z, weights, units = rows.Z.astype(np.float32).astype(float), row_weights(rows), held_out_units(rows, are_classes)
    folds = (np.argsort(np.argsort(priorities(np.arange(units.max() + 1)))) % N_FOLDS)[units]
    centre, spread = (0.0, 1.0) if are_classes else (float(rows.Y.mean()), float(rows.Y.std()) or 1.0)
    y = class_codes(rows.Y) if are_classes else (rows.Y[:, 0] - centre) / spread
    if units.max() < N_FOLDS or (
        are_classes and any(len(np.unique(y[folds != k])) <= rows.Y.shape[1] for k in range(N_FOLDS))
    ):
        return None
    settings = {
        "max_iter": max(Budget.boosting_rounds // rows.Y.shape[1], 20),
        "learning_rate": 0.08,
        "max_leaf_nodes": int(np.clip(len(rows) // 150, 8, 48)),
        "min_samples_leaf": int(np.clip(len(rows) // 200, 5, 20)),
        "max_features": 0.4,
        "l2_regularization": 1.0,
        "early_stopping": True,
        "n_iter_no_change": 20,
        "tol": 1e-6,
        "random_state": seed,
    }
    nodes: list[np.ndarray] = []
    owners, intercept = [], []
    for fold in range(N_FOLDS):
        train, model = (
            folds != fold,
            (HistGradientBoostingClassifier if are_classes else HistGradientBoostingRegressor)(**settings),
        )
        given = {"sample_weight": weights[train], "sample_weight_val": weights[~train]} if np.ptp(weights) else {}
        model.fit(Z[train], y[train], X_val=Z[~train], y_val=y[~train], **given)
        # scikit-learn has no public view of these trees. A test holds ours to its predictions.
        for predictors in model._predictors[: max(int(np.argmax(model.validation_score_)), 1)]:
            nodes += [each.nodes for each in predictors]
            owners += [(fold, output) for output in range(len(predictors))]
        intercept.append(centre + spread * np.ravel(model._baseline_prediction))
        advance(Budget.trees / N_FOLDS)
    boosted = BoostedTrees(
        trees=Trees.of(
            [
                (each["feature_idx"], each["num_threshold"], each["left"], each["right"], each["is_leaf"] > 0)
                for each in nodes
            ]
        ),
        positions=rows.positions,
        node_values=spread * np.concatenate([each["value"] for each in nodes]),
        tree_folds=np.array(owners)[:, 0],
        tree_outputs=np.array(owners)[:, 1],
        intercept=np.array(intercept),
        row_folds=folds,
    )
    return boosted if are_classes else _with_noise(boosted, rows.at_most(Budget.tree_calibration_rows), support)


def _with_noise(boosted: BoostedTrees, rows: EncodedRows, support: Support) -> BoostedTrees:
    level, noise = boosted.held_out_values(rows), Gaussian().floored(rows.Y)
    point = {"noise": np.asarray(np.sqrt(np.mean((rows.Y - level) ** 2)) + noise.least_noise)}
    observations = Observations(noise, noise.parameters(rows.Y), rows.Y, rows.weights)
    found = fit_noise(rows.Z, level, observations, point, Cavities(level, np.zeros_like(level)))
    likelihood = Interval.within(noise, support)
    return replace(boosted, likelihood=likelihood, noise_deviation=float(point["noise"]), noise=found.function)

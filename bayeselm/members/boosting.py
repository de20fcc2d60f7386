"""Gradient-boosted trees, grown once without each fold of the rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from ..budget import Budget
from ..distributions.forecast import Forecast
from ..errors import warn
from ..likelihoods.base import Likelihood
from ..likelihoods.heteroscedastic import NoiseFunction, fit_noise
from ..likelihoods.interval import Interval
from ..likelihoods.noise import Gaussian
from ..likelihoods.observations import Cavities, Observations
from ..linalg.arrays import Array, Indices, Mask, priorities, require_indices
from ..linalg.threads import threaded
from ..stages import advance
from ..table.rows import EncodedRows
from ..table.support import Support
from ..table.targets import class_codes
from .differences import RelativeDifferences
from .trees import TreeEnsemble, Trees, Votes, held_out_units, row_weights

N_FOLDS, _PATIENCE = 5, 20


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
    differences: RelativeDifferences | None = None

    def _seen(self, Z: Array) -> Array:
        return Z if self.differences is None else self.differences.beside(Z)

    def check(self, Z: Array) -> None:
        if self.differences is not None:
            self.differences.check()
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


class _Tree(NamedTuple):
    """Its splits, and then its leaves."""

    inputs: Indices
    thresholds: Array
    left: Indices
    right: Indices
    is_leaf: Mask
    values: Array

    @classmethod
    def read(cls, text: str) -> "_Tree":
        """From its paragraph in LightGBM's model file, where the child ~k is the kth leaf."""
        lines = dict(line.split("=") for line in text.partition("\n\n")[0].splitlines()[1:])
        inputs, thresholds, left, right, leaves = (
            np.array(lines[name].split(), dtype=float)
            for name in ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
        )
        n_splits, blank = len(inputs), np.zeros(len(leaves))
        left, right = (np.where(child < 0, n_splits - 1 - child, child) for child in (left, right))
        inputs, thresholds, left, right = (np.concatenate([each, blank]) for each in (inputs, thresholds, left, right))
        values = np.concatenate([np.zeros(n_splits), leaves])
        return cls(inputs, thresholds, left, right, np.arange(len(values)) >= n_splits, values)


def _settings(n_rows: int, n_classes: int, seed: int) -> dict[str, Any]:
    """No classes means a number."""
    return {
        "objective": {0: "regression", 2: "binary"}.get(n_classes, "multiclass"),
        "num_class": n_classes if n_classes > 2 else 1,
        "learning_rate": 0.08,
        "num_leaves": int(np.clip(n_rows // 150, 8, 48)),
        "min_data_in_leaf": int(np.clip(n_rows // 200, 5, 20)),
        "feature_fraction_bynode": 0.4,
        "lambda_l2": 1.0,
        "max_bin": 127,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "use_missing": False,
        "early_stopping_round": _PATIENCE,
        "seed": seed % 2**31,
        # The folds run side by side, so the trees are the same on any number of cores.
        "num_threads": 1,
        "force_row_wise": True,
        "verbosity": -1,
    }


def grow_boosted(
    rows: EncodedRows, are_classes: bool, support: Support, seed: int, differences: RelativeDifferences | None = None
) -> BoostedTrees | None:
    """One model for each fold, stopped early by that fold. None if some fold would lack a class."""
    try:
        import lightgbm
    except OSError:
        warn(
            "Boosted trees were left out, as LightGBM could not load OpenMP. Install that: `brew install libomp` on "
            "macOS, or `apt install libgomp1` on Debian."
        )
        return None

    units, n_classes = held_out_units(rows, are_classes), rows.Y.shape[1] + 1 if are_classes else 0
    folds = (np.argsort(np.argsort(priorities(np.arange(units.max() + 1)))) % N_FOLDS)[units]
    centre, spread = (0.0, 1.0) if are_classes else (float(rows.Y.mean()), float(rows.Y.std()) or 1.0)
    y = class_codes(rows.Y) if are_classes else (rows.Y[:, 0] - centre) / spread
    if units.max() < N_FOLDS or any(len(np.unique(y[folds != k])) < n_classes for k in range(N_FOLDS)):
        return None
    settings, Z = _settings(len(rows), n_classes, seed), rows.Z if differences is None else differences.beside(rows.Z)
    table = lightgbm.Dataset(Z.astype(np.float32), y, weight=row_weights(rows), params=settings).construct()
    n_outputs, n_rounds = settings["num_class"], max(Budget.boosting_rounds // rows.Y.shape[1], _PATIENCE)

    def grown_without(fold: int) -> list[_Tree]:
        seen, unseen = (table.subset(np.flatnonzero(mask).tolist()) for mask in (folds != fold, folds == fold))
        text = lightgbm.train(settings, seen, n_rounds, [unseen]).model_to_string()
        return [_Tree.read(paragraph) for paragraph in text.split("\nTree=")[1:]]

    by_fold = []
    for own in threaded(grown_without, range(N_FOLDS)):
        by_fold.append(own)
        advance(Budget.trees / N_FOLDS)
    trees = [tree for own in by_fold for tree in own]
    boosted = BoostedTrees(
        trees=Trees.of([tree[:-1] for tree in trees]),
        positions=rows.positions,
        node_values=spread * np.concatenate([tree.values for tree in trees]),
        tree_folds=np.repeat(np.arange(N_FOLDS), [len(own) for own in by_fold]),
        tree_outputs=np.arange(len(trees)) % n_outputs,
        intercept=np.full((N_FOLDS, n_outputs), centre),
        row_folds=folds,
        differences=differences,
    )
    return boosted if are_classes else _with_noise(boosted, rows.at_most(Budget.tree_calibration_rows), support)


def _with_noise(boosted: BoostedTrees, rows: EncodedRows, support: Support) -> BoostedTrees:
    level, noise = boosted.held_out_values(rows), Gaussian().floored(rows.Y)
    point = {"noise": np.asarray(np.sqrt(np.mean((rows.Y - level) ** 2)) + noise.least_noise)}
    observations = Observations(noise, noise.parameters(rows.Y), rows.Y, rows.weights)
    found = fit_noise(rows.Z, level, observations, point, Cavities(level, np.zeros_like(level)))
    likelihood = Interval.within(noise, support)
    return replace(boosted, likelihood=likelihood, noise_deviation=float(point["noise"]), noise=found.function)

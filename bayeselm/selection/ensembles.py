"""Growing the tree ensembles of a stack, so that every training row has a prediction from trees that lacked it."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from sklearn import config_context

from ..data.rows import EncodedRows
from ..data.targets import class_codes
from ..likelihoods.heteroscedastic import fit_noise
from ..likelihoods.histogram import TargetCells
from ..likelihoods.interval import Interval
from ..likelihoods.noise import Gaussian
from ..likelihoods.observations import Cavities, Observations
from ..likelihoods.ties import Bounds
from ..linalg.arrays import Array, Indices, priorities
from ..readouts.trees import BoostedReadout, ForestReadout, Trees
from ..stages import advance

N_TREES, N_FOLDS = 128, 5
_TARGET_CELLS, _MOST_ROWS_A_TREE, _MOST_INPUTS_A_SPLIT = 64, 4_000, 32
_MOST_ROUNDS, _ROWS_TO_CALIBRATE = 1_000, 4_000


def _units(rows: EncodedRows, are_classes: bool) -> Indices:
    """A number for each row, shared by those that must be left out together."""
    folds = rows.folds(are_classes)
    return np.arange(len(rows)) if folds is None else np.unique(folds, return_inverse=True)[1]


def _weights(rows: EncodedRows) -> Array:
    """Rounded, since the least change in a weight could otherwise decide between two equally good splits."""
    weights = rows.counted_weights
    return np.ones(len(rows)) if weights is None else np.exp(np.round(np.log(weights[:, 0]), 4))


def grow_forest(rows: EncodedRows, are_classes: bool, seed: int) -> ForestReadout:
    """Each bootstrap ignores the weights, so that a heavy row is left out as often as any other."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    Z, units, weights, rng = (
        rows.Z.astype(np.float32),
        _units(rows, are_classes),
        _weights(rows),
        np.random.default_rng(seed),
    )
    cells, codes = (None, class_codes(rows.Y)) if are_classes else TargetCells.of(rows.Y[:, 0], _TARGET_CELLS)
    y, n_cells = (
        (codes, rows.Y.shape[1] + 1)
        if cells is None
        else ((rows.Y[:, 0] - rows.Y.mean()) / (rows.Y.std() or 1.0), len(cells.means))
    )
    n_units = units.max() + 1
    n_drawn = max(round(n_units * min(_MOST_ROWS_A_TREE / len(rows), 1.0)), 1)
    settings = {
        "max_features": int(np.clip(np.ceil(0.5 * Z.shape[1]), 1, max(_MOST_INPUTS_A_SPLIT, np.sqrt(Z.shape[1])))),
        "random_state": np.random.RandomState(seed),
    }
    grown = (
        DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, **settings)
        if are_classes
        else DecisionTreeRegressor(min_samples_leaf=3, **settings)
    )
    trees, bags, entries, n_nodes = [], [], [], 0
    with config_context(skip_parameter_validation=True, assume_finite=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # In a bootstrap of a few rows a class.
        for _ in range(N_TREES):
            counts = np.bincount(rng.integers(n_units, size=n_drawn), minlength=n_units)[units] * weights
            bag = np.flatnonzero(counts)
            tree = grown.fit(own := Z[bag], y[bag].astype(np.float32), counts[bag], check_input=False).tree_
            leaves = tree.apply(own)
            entries.append((counts[bag] / np.bincount(leaves, counts[bag])[leaves], n_nodes + leaves, codes[bag]))
            trees.append(
                (tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.children_left < 0)
            )
            bags.append(counts > 0)
            n_nodes += tree.node_count
            advance(1)
    values, nodes, columns = map(np.concatenate, zip(*entries, strict=True))
    shares = sparse.csr_array((values, (nodes, columns)), shape=(n_nodes, n_cells))
    forest = ForestReadout(
        trees=Trees.of(trees),
        positions=rows.positions,
        leaf_starts=shares.indptr,
        leaf_cells=shares.indices,
        leaf_shares=shares.data,
        n_cells=n_cells,
        in_bag=np.packbits(np.transpose(bags), axis=1),
        cells=cells,
    )
    return _with_power(forest, rows.at_most(_ROWS_TO_CALIBRATE)) if are_classes else forest


def _with_power(forest: ForestReadout, rows: EncodedRows) -> ForestReadout:
    """Votes are shares of trees, and not probabilities, until they are raised to the power that suits them."""
    votes, places, weights = forest.held_out_values(rows), (np.arange(len(rows)), class_codes(rows.Y)), _weights(rows)

    def loss(log_power: float) -> float:
        found = replace(forest, power=np.exp(log_power)).from_values(votes, rows.Z)
        return 2.0 * log_power**2 - weights @ found.log_probabilities[places]

    return replace(forest, power=float(np.exp(minimize_scalar(loss, bounds=(-1.5, 2.0)).x)))


def grow_boosted(rows: EncodedRows, are_classes: bool, seed: int) -> BoostedReadout | None:
    """One model for each fold, stopped early by that fold. None if some fold would lack a class."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    Z, weights, units = rows.Z.astype(np.float32).astype(float), _weights(rows), _units(rows, are_classes)
    folds = (np.argsort(np.argsort(priorities(np.arange(units.max() + 1)))) % N_FOLDS)[units]
    centre, spread = (0.0, 1.0) if are_classes else (float(rows.Y.mean()), float(rows.Y.std()) or 1.0)
    y = class_codes(rows.Y) if are_classes else (rows.Y[:, 0] - centre) / spread
    if units.max() < N_FOLDS or (
        are_classes and any(len(np.unique(y[folds != k])) <= rows.Y.shape[1] for k in range(N_FOLDS))
    ):
        return None
    settings = {
        "max_iter": max(_MOST_ROUNDS // rows.Y.shape[1], 20),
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
    nodes: list[Any] = []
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
        advance(N_TREES / N_FOLDS)
    boosted = BoostedReadout(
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
    return boosted if are_classes else _with_noise(boosted, rows.at_most(_ROWS_TO_CALIBRATE), Bounds.of(rows.Y))


def _with_noise(boosted: BoostedReadout, rows: EncodedRows, bounds: Bounds) -> BoostedReadout:
    level, noise = boosted.held_out_values(rows), Gaussian().floored(rows.Y)
    point = {"noise": np.asarray(np.sqrt(np.mean((rows.Y - level) ** 2)) + noise.least_noise)}
    observations = Observations(noise, noise.parameters(rows.Y), rows.Y, rows.weights)
    found = fit_noise(rows.Z, level, observations, point, Cavities(level, np.zeros_like(level)))
    likelihood = Interval.within(noise, bounds)
    return replace(boosted, likelihood=likelihood, noise_deviation=float(point["noise"]), noise=found.function)

"""Tree ensembles, as plain arrays. They catch the sharp rules and the ties that a Gaussian process blurs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn import config_context

from ..budget import Budget
from ..distributions.forecast import Forecast
from ..distributions.histogram import Histogram, TargetCells
from ..likelihoods.base import Likelihood
from ..likelihoods.heteroscedastic import NoiseFunction, fit_noise
from ..likelihoods.interval import Interval
from ..likelihoods.noise import Gaussian
from ..likelihoods.observations import Cavities, Observations
from ..linalg.arrays import Array, Indices, blocks, priorities, require_indices
from ..stages import advance
from ..table.rows import EncodedRows, Inputs
from ..table.support import Bounds
from ..table.targets import class_codes
from . import unknowns
from .base import Member

_LEAST_VOTE, _BLOCK_CELLS = 0.01, 50_000
N_FOLDS = 5
_TARGET_CELLS, _MOST_INPUTS_A_SPLIT = 64, 32


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all trees, end to end. A leaf is its own child."""

    roots: Indices
    inputs: Indices
    thresholds: Array
    children: Indices
    """(nodes, 2): where a row goes if its input is at most the threshold, and if it is above."""

    @classmethod
    def of(cls, trees: Sequence[tuple[Indices, Array, Indices, Indices, np.ndarray]]) -> "Trees":
        """From each tree's inputs, thresholds, left and right children, and which of its nodes are leaves."""
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        inputs, thresholds, left, right, is_leaf = map(np.concatenate, zip(*trees, strict=True))
        children = np.column_stack([left, right]).astype(np.int64) + np.repeat(roots, sizes)[:, None]
        children = np.where(is_leaf[:, None], np.arange(len(left))[:, None], children)
        return cls(
            roots, np.where(is_leaf, 0, inputs).astype(np.int32), thresholds * ~is_leaf, children.astype(np.int32)
        )

    def check(self, n_inputs: int) -> None:
        """Every path must end, so a node leads only to later ones, or twice to itself."""
        nodes = np.arange(len(self.children))[:, None]
        descends = ((nodes < self.children) & (self.children < len(nodes))).all(axis=1)
        if self.children.shape != (len(self.inputs), 2) or self.thresholds.shape != self.inputs.shape:
            raise ValueError("The trees' arrays do not match.")
        if not (descends | (self.children == nodes).all(axis=1)).all() or not np.isfinite(self.thresholds).all():
            raise ValueError("A tree has a cycle, or a node that is not there.")
        require_indices(self.roots, len(nodes))
        require_indices(self.inputs, n_inputs)

    def leaves(self, Z: Array, trees: Any = slice(None)) -> Indices:
        """(rows, trees)."""
        # The thresholds were placed between single-precision values.
        cells, roots, children = Z.astype(np.float32).ravel(), self.roots[trees], self.children.ravel()
        found = np.tile(roots, len(Z))
        places, nodes, starts = (
            np.arange(len(found)),
            found.copy(),
            np.repeat(np.arange(len(Z)) * Z.shape[1], len(roots)),
        )
        while len(places):
            for _ in range(4):
                last, nodes = (
                    nodes,
                    children.take(
                        2 * nodes + (cells.take(starts + self.inputs.take(nodes)) > self.thresholds.take(nodes))
                    ),
                )
            found[places], is_moving = nodes, nodes > last
            places, nodes, starts = places[is_moving], nodes[is_moving], starts[is_moving]
        return found.reshape(len(Z), -1)


class Votes(NamedTuple):
    """A tree ensemble's forecast of a class."""

    log_probabilities: Array

    def class_log_probabilities(self) -> Array:
        return self.log_probabilities[None]


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeEnsemble(Member):
    trees: Trees
    positions: Indices
    """In order, of the rows that the trees were grown on."""

    def _values(self, Z: Array, places: Indices | None) -> Array:
        """What the trees say of each row. One with a place among the training rows hears only those that lacked it."""
        raise NotImplementedError

    def from_values(self, values: Array, Z: Array) -> Any:
        raise NotImplementedError

    def _in_blocks(self, Z: Array, places: Indices | None = None) -> Array:
        size = max(_BLOCK_CELLS // len(self.trees.roots), 1)
        return np.concatenate(
            [self._values(Z[rows], None if places is None else places[rows]) for rows in blocks(len(Z), size)]
        )

    def forecast(self, rows: Inputs) -> Any:
        """A gap that training never had is filled in several ways, and the results are averaged."""
        values = self._in_blocks(rows.Z)
        for members, filled, _ in unknowns.fillings(rows, unknowns.unseen_gaps(rows)):
            values[members] = self._in_blocks(filled.Z).reshape(len(members), -1, values.shape[1]).mean(axis=1)
        return self.from_values(values, rows.Z)

    def held_out_values(self, rows: EncodedRows) -> Array:
        places = np.minimum(np.searchsorted(self.positions, rows.positions), len(self.positions) - 1)
        return self._in_blocks(rows.Z, np.where(self.positions[places] == rows.positions, places, -1))

    def leave_one_out(self, rows: EncodedRows) -> Any:
        return self.from_values(self.held_out_values(rows), rows.Z)

    def check(self, Z: Array) -> None:
        self.trees.check(Z.shape[1])
        super().check(Z)


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest(TreeEnsemble):
    """A leaf holds its rows' shares of the classes or, as in a quantile regression forest, of cells of values."""

    leaf_starts: Indices
    leaf_cells: Indices
    leaf_shares: Array
    """These three are a sparse matrix (nodes, cells), row by row."""
    n_cells: int
    in_bag: np.ndarray
    """Bits (training rows, trees)."""
    cells: TargetCells | None = None
    power: float = 1.0
    """On the votes for classes."""

    @cached_property
    def _shares(self) -> Any:
        shape = len(self.leaf_starts) - 1, self.n_cells
        return sparse.csr_array((self.leaf_shares, self.leaf_cells, self.leaf_starts), shape=shape)

    def check(self, Z: Array) -> None:
        # SciPy's compiled products trust their indices.
        self._shares.check_format(full_check=True)
        if self._shares.shape[0] != len(self.trees.children) or not (self.leaf_shares >= 0.0).all():
            raise ValueError("The leaves do not match the trees.")
        super().check(Z)

    def _values(self, Z: Array, places: Indices | None) -> Array:
        leaves = self.trees.leaves(Z)
        is_heard = np.ones(leaves.shape)
        if places is not None:
            is_heard -= np.unpackbits(self.in_bag[places], axis=1, count=leaves.shape[1]) * (places >= 0)[:, None]
            is_heard[~is_heard.any(axis=1)] = 1.0
        weights, starts = is_heard / is_heard.sum(axis=1, keepdims=True), np.arange(len(Z) + 1) * leaves.shape[1]
        return (
            sparse.csr_array((weights.ravel(), leaves.ravel(), starts), shape=(len(Z), self._shares.shape[0]))
            @ self._shares
        ).toarray()

    def from_values(self, values: Array, Z: Array) -> Any:
        if self.cells is None:
            return Votes(log_softmax(self.power * np.log(values + _LEAST_VOTE), axis=-1))
        return Histogram(self.cells, values)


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

    def from_values(self, values: Array, Z: Array) -> Any:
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


def _units(rows: EncodedRows, are_classes: bool) -> Indices:
    """A number for each row, shared by those that must be left out together."""
    folds = rows.folds(are_classes)
    return np.arange(len(rows)) if folds is None else np.unique(folds, return_inverse=True)[1]


def _weights(rows: EncodedRows) -> Array:
    """Rounded, since the least change in a weight could otherwise decide between two equally good splits."""
    weights = rows.counted_weights
    return np.ones(len(rows)) if weights is None else np.exp(np.round(np.log(weights[:, 0]), 4))


def grow_forest(rows: EncodedRows, are_classes: bool, seed: int) -> Forest:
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
    n_drawn = max(round(n_units * min(Budget.rows_a_tree / len(rows), 1.0)), 1)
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
        for _ in range(Budget.trees):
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
    forest = Forest(
        trees=Trees.of(trees),
        positions=rows.positions,
        leaf_starts=shares.indptr,
        leaf_cells=shares.indices,
        leaf_shares=shares.data,
        n_cells=n_cells,
        in_bag=np.packbits(np.transpose(bags), axis=1),
        cells=cells,
    )
    return _with_power(forest, rows.at_most(Budget.tree_calibration_rows)) if are_classes else forest


def _with_power(forest: Forest, rows: EncodedRows) -> Forest:
    """Votes are shares of trees, and not probabilities, until they are raised to the power that suits them."""
    votes, places, weights = forest.held_out_values(rows), (np.arange(len(rows)), class_codes(rows.Y)), _weights(rows)

    def loss(log_power: float) -> float:
        found = replace(forest, power=np.exp(log_power)).from_values(votes, rows.Z)
        return 2.0 * log_power**2 - weights @ found.log_probabilities[places]

    return replace(forest, power=float(np.exp(minimize_scalar(loss, bounds=(-1.5, 2.0)).x)))


def grow_boosted(rows: EncodedRows, are_classes: bool, seed: int) -> BoostedTrees | None:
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
    return (
        boosted if are_classes else _with_noise(boosted, rows.at_most(Budget.tree_calibration_rows), Bounds.of(rows.Y))
    )


def _with_noise(boosted: BoostedTrees, rows: EncodedRows, bounds: Bounds) -> BoostedTrees:
    level, noise = boosted.held_out_values(rows), Gaussian().floored(rows.Y)
    point = {"noise": np.asarray(np.sqrt(np.mean((rows.Y - level) ** 2)) + noise.least_noise)}
    observations = Observations(noise, noise.parameters(rows.Y), rows.Y, rows.weights)
    found = fit_noise(rows.Z, level, observations, point, Cavities(level, np.zeros_like(level)))
    likelihood = Interval.within(noise, bounds)
    return replace(boosted, likelihood=likelihood, noise_deviation=float(point["noise"]), noise=found.function)

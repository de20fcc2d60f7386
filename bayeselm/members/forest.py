"""A random forest, whose leaves hold the distribution of their rows' targets."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn import config_context

from ..budget import Budget
from ..distributions.histogram import Histogram, TargetCells
from ..linalg.arrays import Array, Indices
from ..stages import advance
from ..table.rows import EncodedRows
from ..table.targets import class_codes
from .trees import TreeEnsemble, Trees, Votes, held_out_units, row_weights

_LEAST_VOTE, _TARGET_CELLS, _MOST_INPUTS_A_SPLIT = 0.01, 64, 32
_BANDWIDTH = 0.4
"""Of the density's smoothing, in median absolute errors of the rows that are held out."""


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
    blur: Array | None = None
    """(cells, cells): the share of each cell's probability that goes to each of the others."""

    @cached_property
    def _shares(self) -> sparse.csr_array:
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

    def from_values(self, values: Array, Z: Array) -> Votes | Histogram:
        if self.cells is None:
            return Votes(_log_probabilities(values, self.power))
        return Histogram(self.cells, values if self.blur is None else values @ self.blur)


def _log_probabilities(votes: Array, power: float) -> Array:
    return log_softmax(power * np.log(votes + _LEAST_VOTE), axis=-1)


def grow_forest(rows: EncodedRows, are_classes: bool, seed: int) -> Forest:
    """Each bootstrap ignores the weights, so that a heavy row is left out as often as any other."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    Z, units, weights, rng = (
        rows.Z.astype(np.float32),
        held_out_units(rows, are_classes),
        row_weights(rows),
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
        DecisionTreeClassifier(criterion="entropy", splitter="random", min_samples_leaf=2, **settings)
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
    return (_with_power if are_classes else _with_blur)(forest, rows.at_most(Budget.tree_calibration_rows))


def _with_power(forest: Forest, rows: EncodedRows) -> Forest:
    """Votes are shares of trees, and not probabilities, until they are raised to the power that suits them."""
    votes, places, weights = (
        forest.held_out_values(rows),
        (np.arange(len(rows)), class_codes(rows.Y)),
        row_weights(rows),
    )

    def loss(log_power: float) -> float:
        return float(2.0 * log_power**2 - weights @ _log_probabilities(votes, np.exp(log_power))[places])

    return replace(forest, power=float(np.exp(minimize_scalar(loss, bounds=(-1.5, 2.0)).x)))


def _with_blur(forest: Forest, rows: EncodedRows) -> Forest:
    """A row's few neighbours leave its density rough, and far too high at the training targets themselves."""
    assert forest.cells is not None
    errors = forest.leave_one_out(rows).mean() - rows.Y
    bandwidth = _BANDWIDTH * float(np.median(np.abs(errors)))
    return replace(forest, blur=forest.cells.blur(bandwidth) if bandwidth else None)

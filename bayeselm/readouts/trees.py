"""Tree ensembles, as plain arrays. They catch the sharp rules and the ties that a Gaussian process blurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from ..data.rows import EncodedRows, Inputs
from ..likelihoods.base import Likelihood
from ..likelihoods.forecast import Forecast
from ..likelihoods.heteroscedastic import NoiseFunction
from ..likelihoods.histogram import Histogram, TargetCells
from ..linalg.arrays import Array, Indices, blocks, require_indices
from . import unknowns
from .base import Readout

_LEAST_VOTE, _BLOCK_CELLS = 0.01, 50_000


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
class TreeReadout(Readout):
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
class ForestReadout(TreeReadout):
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
class BoostedReadout(TreeReadout):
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

"""Tree ensembles, as plain arrays. They catch the sharp rules and the ties that a Gaussian process blurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..linalg.arrays import Array, Indices, Mask, blocks, require_indices
from ..table.rows import EncodedRows, Inputs
from . import unknowns
from .base import Member

_BLOCK_CELLS = 50_000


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

    def leaves(self, Z: Array, trees: Mask | slice = slice(None)) -> Indices:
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

    def _seen(self, Z: Array) -> Array:
        """The columns that the trees split on."""
        return Z

    def _in_blocks(self, Z: Array, places: Indices | None = None) -> Array:
        Z, size = self._seen(Z), max(_BLOCK_CELLS // len(self.trees.roots), 1)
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
        self.trees.check(self._seen(Z).shape[1])
        super().check(Z)


def held_out_units(rows: EncodedRows, are_classes: bool) -> Indices:
    """A number for each row, shared by those that must be left out together."""
    folds = rows.folds(are_classes)
    return np.arange(len(rows)) if folds is None else np.unique(folds, return_inverse=True)[1]


def row_weights(rows: EncodedRows) -> Array:
    """Rounded, since the least change in a weight could otherwise decide between two equally good splits."""
    weights = rows.counted_weights
    return np.ones(len(rows)) if weights is None else np.exp(np.round(np.log(weights[:, 0]), 4))

"""Encoded rows: those to predict, and training rows with the subsets of them that hyperparameters are learned on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..linalg.arrays import Array, Indices, Mask, priorities, subset
from .encoding import TableEncoder

ROWS_OF_EACH_CLASS = 50
"""How many rows of a rare class a sample keeps, beyond its random share."""


CELL = -1
"""Stands for the factor whose groups are the combinations of all the others' labels."""


def stratified(positions: Indices, codes: Indices, size: int, least: int = ROWS_OF_EACH_CLASS) -> Indices:
    """`subset`, with at least `least` rows of each class. Like that, it does not depend on how rows were chunked."""
    order = np.lexsort((priorities(positions), codes))
    places = np.arange(len(order)) - np.searchsorted(codes[order], codes[order])
    return np.union1d(subset(positions, size), order[places < least])


def row_keys(*parts: np.ndarray | None) -> np.ndarray:
    """A hash of each row of some arrays, side by side."""
    columns = [column for part in parts if part is not None for column in np.atleast_2d(part.T)]
    # Adding zero gives -0.0 the bits of 0.0, and a NaN has many spellings too.
    table = pd.DataFrame({j: np.nan_to_num(column + 0, nan=np.inf) for j, column in enumerate(columns)})
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that a prediction may depend on."""

    Z: Array
    exposure: Array | None = None
    """(n, 1)."""
    groups: Indices | None = None
    """Without them, each row is of a new group."""
    gaps: np.ndarray | None = None
    """(n, inputs): the cells that `encoder` found blank or strange, if there are any."""
    encoder: TableEncoder | None = None
    is_average_group: bool = False
    """Whether the groups' own effects are left out."""
    other_groups: Indices | None = None
    """(n, further factors)."""

    def labels(self, factor: int) -> Indices | None:
        if factor == 0:
            return self.groups
        if self.other_groups is None:
            return None
        if factor == CELL:
            return (row_keys(self.groups, self.other_groups) >> np.uint64(1)).astype(np.int64)
        return self.other_groups[:, factor - 1]

    def in_new_groups(self) -> "Inputs":
        return replace(self, groups=None, other_groups=None)

    def __len__(self) -> int:
        return len(self.Z)

    def __getitem__(self, rows: Indices | Mask | slice) -> "Inputs":
        arrays: dict[str, Any] = {name: part[rows] for name, part in vars(self).items() if isinstance(part, np.ndarray)}
        return replace(self, **arrays)


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Inputs Z (n, d), targets Y (n, M), and each row's position in the whole training table."""

    Z: Array
    Y: Array
    positions: Indices
    weights: Array | None = None
    """(n, 1): relative precisions, about 1 on average."""
    exposure: Array | None = None
    """(n, 1)."""
    groups: Indices | None = None
    censored: Array | None = None
    """(n, 1): 1 where the true value is above the target, and -1 where it is below."""
    counts: Array | None = None
    """(n, 1): how many rows of the table each stands for, with its copies."""
    places: Indices | None = None
    """Of each in a table that holds the training rows again, perhaps in another order."""
    other_groups: Indices | None = None
    """(n, further factors). Rows are held out by their `groups` alone."""
    entry: Array | None = None
    """(n, 1): what each target had to exceed for its row to be seen at all, or else 0."""

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.Z, self.exposure, self.groups, other_groups=self.other_groups)

    def __len__(self) -> int:
        return len(self.Z)

    def __getitem__(self, rows: Indices | Mask | slice) -> "EncodedRows":
        return EncodedRows(**{name: part[rows] for name, part in vars(self).items() if part is not None})

    def at_most(self, size: int) -> "EncodedRows":
        return self if len(self) <= size else self[subset(self.positions, size)]

    def whole_groups(self, size: int) -> "EncodedRows":
        """About `size` rows, from as few groups as will give them."""
        if self.groups is None or len(self) <= size:
            return self.at_most(size)
        codes = np.unique(self.groups, return_inverse=True)[1]
        # At least twenty groups stay, even if that means cutting each short.
        rows = self[stratified(self.positions, codes, 0, max(size // min(codes.max() + 1, 20), 1))]
        assert rows.groups is not None
        return rows[np.sort(np.argsort(priorities(rows.groups), kind="stable")[:size])]

    def followed_by(self, other: "EncodedRows") -> "EncodedRows":
        joined = {name: np.concatenate([vars(self)[name], vars(other)[name]]) for name in ("Z", "Y", "positions")}
        for name in ("weights", "exposure", "groups", "censored", "counts", "other_groups", "entry"):
            if given := [vars(part)[name] for part in (self, other) if vars(part)[name] is not None]:
                joined[name] = np.concatenate([part._filled(name, given[0].shape[1:]) for part in (self, other)])
        return EncodedRows(**joined)

    def _filled(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """Rows without groups are each a group of their own."""
        if (given := vars(self)[name]) is not None:
            return given
        if name in ("groups", "other_groups"):
            return np.multiply.outer(-1 - self.positions, np.ones(shape, dtype=np.int64))
        return np.full((len(self), 1), 0.0 if name in ("censored", "entry") else 1.0)

    @property
    def are_exact(self) -> bool:
        """Whether no target is a bound, and no row entered late."""
        return not any(each is not None and each.any() for each in (self.censored, self.entry))

    def of_output(self, output: int) -> "EncodedRows":
        """The rows on which one target was measured."""
        rows = replace(self, Y=self.Y[:, output : output + 1])
        return rows[~gaps] if (gaps := np.isnan(rows.Y[:, 0])).any() else rows

    @property
    def n_rows_each(self) -> Array:
        """(n,): `counts`, which is 1 for a row without copies."""
        return np.ones(len(self)) if self.counts is None else self.counts[:, 0]

    @property
    def counted_weights(self) -> Array | None:
        """(n, 1): the weight of each row together with its copies."""
        if self.counts is None:
            return self.weights
        return self.counts if self.weights is None else self.counts * self.weights

    def with_bounds_once(self) -> "EncodedRows":
        """Or a limit at which many rows are censored would pass for the target's floor or ceiling."""
        if self.censored is None:
            return self
        # A row that lies beyond the greatest value shows that the exact rows there are no pile either.
        limits = self.Y[
            ((self.censored > 0) & (self.Y.max() == self.Y)) | ((self.censored < 0) & (self.Y.min() == self.Y))
        ]
        is_kept = (self.censored == 0) & ~np.isin(self.Y, limits)
        return self[np.union1d(np.flatnonzero(is_kept), np.unique(self.Y, return_index=True)[1])]

    def with_every_target(self) -> "EncodedRows":
        return self[np.flatnonzero(~np.isnan(self.Y).any(axis=1))]

    def as_in_training(self) -> "EncodedRows":
        """In the order of their positions, and once each."""
        return self[np.unique(self.positions, return_index=True)[1]]

    def without(self, positions: Indices) -> "EncodedRows":
        return self[~np.isin(self.positions, positions)] if len(positions) else self

    def folds(self, are_classes: bool) -> Indices | None:
        """A code shared by the rows that must be held out together, or None if each row stands alone.

        Those are a group's rows, or a tally's: one row for each class at the same inputs. Left out alone, a tally's
        row would be predicted from its own opposite.
        """
        if self.groups is not None or not are_classes:
            return self.groups
        _, first, inputs = np.unique(row_keys(self.Z), return_index=True, return_inverse=True)
        n_labels = np.bincount(np.unique(np.column_stack([inputs, self.Y]), axis=0)[:, 0].astype(np.intp))
        is_tally = (n_labels == np.bincount(inputs)) & (n_labels > 1)
        return np.where(is_tally[inputs], first[inputs], np.arange(len(self))) if is_tally.any() else None

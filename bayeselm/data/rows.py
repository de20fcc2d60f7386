"""Encoded rows: those to predict, and training rows with the subsets of them that hyperparameters are learned on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..linalg.arrays import Array, Indices, Mask, priorities, subset
from .encoding import TableEncoder

ROWS_OF_EACH_CLASS = 50
"""How many rows of a rare class a sample keeps, beyond its random share."""


def stratified(positions: Indices, codes: Indices, size: int, least: int = ROWS_OF_EACH_CLASS) -> Indices:
    """`subset`, with at least `least` rows of each class. Like that, it does not depend on how rows were chunked."""
    order = np.lexsort((priorities(positions), codes))
    places = np.arange(len(order)) - np.searchsorted(codes[order], codes[order])
    return np.union1d(subset(positions, size), order[places < least])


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

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.Z, self.exposure, self.groups)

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
        for name in ("weights", "exposure", "groups", "censored"):
            if vars(self)[name] is not None or vars(other)[name] is not None:
                joined[name] = np.concatenate([part._filled(name) for part in (self, other)])
        return EncodedRows(**joined)

    def _filled(self, name: str) -> np.ndarray:
        """Rows without groups are each a group of their own."""
        if (given := vars(self)[name]) is not None:
            return given
        return -1 - self.positions if name == "groups" else np.full((len(self), 1), float(name != "censored"))

    def of_output(self, output: int) -> "EncodedRows":
        """The rows on which one target was measured."""
        rows = replace(self, Y=self.Y[:, output : output + 1])
        return rows[~gaps] if (gaps := np.isnan(rows.Y[:, 0])).any() else rows

    @property
    def _identities(self) -> Array:
        """Equal readings of two subjects are not copies of one another."""
        groups = None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        return np.column_stack([part for part in (self.Z, groups, self.exposure, self.censored) if part is not None])

    def _repeats(self) -> tuple[Indices, Indices, Mask]:
        """Each distinct input's first row, each row's distinct input, and which rows' twins disagree on a target."""
        _, first, inputs = np.unique(self._identities, axis=0, return_index=True, return_inverse=True)
        differs = (self.Y[first[inputs]] != self.Y).any(axis=1)
        return first, inputs, np.isin(inputs, inputs[differs])

    def without(self, positions: Indices) -> "EncodedRows":
        return self[~np.isin(self.positions, positions)] if len(positions) else self

    def folds(self, are_classes: bool) -> Indices | None:
        """A code shared by the rows that must be held out together, or None if each row stands alone.

        Those are a group's rows, or a tally's: one row for each class at the same inputs. Left out alone, a tally's
        row would be predicted from its own opposite.
        """
        if self.groups is not None or not are_classes:
            return self.groups
        first, inputs, _ = self._repeats()
        n_labels = np.bincount(np.unique(np.column_stack([inputs, self.Y]), axis=0)[:, 0].astype(np.intp))
        is_tally = (n_labels == np.bincount(inputs)) & (n_labels > 1)
        return np.where(is_tally[inputs], first[inputs], np.arange(len(self))) if is_tally.any() else None

    def distinct(self, are_classes: bool) -> "EncodedRows":
        """Only the `originals`, since exact copies would drive the noise to zero."""
        originals = self.originals(are_classes)
        return self if originals is None else self[np.unique(originals)]

    def originals(self, are_classes: bool) -> Indices | None:
        """For each row, the first row that it is a copy of; None if the table's repeated rows are replicates.

        Finely measured targets never agree by chance. With coarse ones the table is judged as a whole, since keeping
        only the repeats that disagree would inflate the noise.
        """
        whole = np.hstack([self._identities, self.Y])
        _, first, copies = np.unique(whole, axis=0, return_index=True, return_inverse=True)
        if len(first) == len(self):
            return None
        _, inputs, disagrees = self._repeats()
        repeated = np.bincount(inputs)[inputs] > 1
        targets = np.unique(self.Y[first], axis=0, return_inverse=True)[1]
        by_chance = (np.bincount(targets)[targets] / len(first))[copies][repeated].mean()
        # The repeats of a well-separated class agree too, so there it takes most of the table to show copying.
        all_agree = disagrees[repeated].mean() < 0.1 and (not are_classes or repeated.mean() > 0.6)
        is_multiplied = np.gcd.reduce(np.bincount(copies)) > 1
        return first[copies] if all_agree or is_multiplied or (by_chance < 0.02 and not are_classes) else None

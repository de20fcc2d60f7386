"""Encoded training rows, and the subsets of them that hyperparameters are learned on."""

from dataclasses import dataclass, replace

import numpy as np

from ..linalg.arrays import Array, Indices, Mask, priorities, subset

ROWS_OF_EACH_CLASS = 50
"""How many rows of a rare class a sample keeps, beyond its random share."""


def stratified(positions: Indices, codes: Indices, size: int, least: int = ROWS_OF_EACH_CLASS) -> Indices:
    """`subset`, with at least `least` rows of each class. Like that, it does not depend on how rows were chunked."""
    order = np.lexsort((priorities(positions), codes))
    places = np.arange(len(order)) - np.searchsorted(codes[order], codes[order])
    return np.union1d(subset(positions, size), order[places < least])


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
        for name in ("weights", "exposure", "groups"):
            if vars(self)[name] is not None or vars(other)[name] is not None:
                joined[name] = np.concatenate([part._filled(name) for part in (self, other)])
        return EncodedRows(**joined)

    def _filled(self, name: str) -> np.ndarray:
        """Rows without groups are each a group of their own."""
        if (given := vars(self)[name]) is not None:
            return given
        return -1 - self.positions if name == "groups" else np.ones((len(self), 1))

    def of_output(self, output: int) -> "EncodedRows":
        """The rows on which one target was measured."""
        rows = replace(self, Y=self.Y[:, output : output + 1])
        return rows[~gaps] if (gaps := np.isnan(rows.Y[:, 0])).any() else rows

    @property
    def _identities(self) -> Array:
        """Equal readings of two subjects are not copies of one another."""
        if self.groups is None:
            return self.Z
        return np.column_stack([self.Z, np.unique(self.groups, return_inverse=True)[1]])

    def _repeats(self) -> tuple[Indices, Indices, Mask]:
        """Each distinct input's first row, each row's distinct input, and which rows' twins disagree on a target."""
        _, first, inputs = np.unique(self._identities, axis=0, return_index=True, return_inverse=True)
        differs = (self.Y[first[inputs]] != self.Y).any(axis=1)
        return first, inputs, np.isin(inputs, inputs[differs])

    def without_copies(self) -> "EncodedRows":
        """Count exact copies of a row once, since they would drive the noise to zero.

        Equal inputs with different targets are true replicates, the best evidence of noise, and all stay.
        """
        first, _, kept = self._repeats()
        kept[first] = True
        return self if kept.all() else self[kept]

    def distinct(self, are_classes: bool) -> "EncodedRows":
        """Only the `originals`."""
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

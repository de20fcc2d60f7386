"""Encoded training rows, and the subsets of them that hyperparameters are learned on."""

from dataclasses import dataclass

import numpy as np

from ..linalg.arrays import Array, Indices, Mask, subset


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Inputs Z (n, d), targets Y (n, M), and each row's position in the whole training table."""

    Z: Array
    Y: Array
    positions: Indices

    def __len__(self) -> int:
        return len(self.Z)

    def __getitem__(self, rows: Indices | Mask | slice) -> "EncodedRows":
        return EncodedRows(self.Z[rows], self.Y[rows], self.positions[rows])

    def at_most(self, size: int) -> "EncodedRows":
        return self if len(self) <= size else self[subset(self.positions, size)]

    def followed_by(self, other: "EncodedRows") -> "EncodedRows":
        positions = np.concatenate([self.positions, other.positions])
        return EncodedRows(np.vstack([self.Z, other.Z]), np.vstack([self.Y, other.Y]), positions)

    def without_copies(self) -> "EncodedRows":
        """Count exact copies of a row once, since they would drive the noise to zero.

        Equal inputs with different targets are true replicates, the best evidence of noise, and all stay.
        """
        _, first, groups = np.unique(self.Z, axis=0, return_index=True, return_inverse=True)
        if len(first) == len(self):
            return self
        differs = (self.Y[first[groups]] != self.Y).any(axis=1)
        kept = np.isin(groups, groups[differs])
        kept[first] = True
        return self[kept]

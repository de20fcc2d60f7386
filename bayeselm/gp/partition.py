"""Cutting a table into blocks of neighbouring rows, by halving it along its leading direction in hidden space."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..kernels.covariance import Covariance
from ..linalg.arrays import Array, Indices, blocks, gram, matmul, require_indices
from ..table.rows import Inputs

_MOST_AXES, _ROWS_FOR_AXES = 24, 2_000


@dataclass(frozen=True, eq=False)
class Partition:
    """A binary tree of hyperplanes. With no nodes, all rows form one block."""

    axes: Array
    """From the kernels' states, side by side, to a row's place."""
    normals: Array
    """(nodes, axes)."""
    cuts: Array
    children: Indices
    """(nodes, 2): a later node, or −1 less the number of a block."""

    @classmethod
    def whole(cls) -> "Partition":
        return cls(np.empty((0, 0)), np.empty((0, 0)), np.empty(0), np.empty((0, 2), dtype=np.intp))

    @classmethod
    def of(cls, covariance: Covariance, rows: Inputs, size: int) -> tuple["Partition", Indices]:
        """The tree, and each row's block. Blocks have about equal sizes of at most `size`, and keep groups whole."""
        if len(rows) <= size:
            return cls.whole(), np.zeros(len(rows), dtype=np.intp)
        some = _positions(covariance, rows.Z[:: max(len(rows) // _ROWS_FOR_AXES, 1)])
        axes = linalg.eigh(gram(some - some.mean(axis=0)), driver="evd")[1][:, ::-1][:, :_MOST_AXES].copy()
        places, codes = _places(covariance, rows.Z, axes), np.arange(len(rows))
        if rows.groups is not None:
            # The rows of a group stand at its centre, unless it would fill a block by itself.
            _, groups, counts = np.unique(rows.groups, return_inverse=True, return_counts=True)
            centres = np.column_stack([np.bincount(groups, column) for column in places.T]) / counts[:, None]
            is_whole = counts[groups] <= size // 2
            places, codes = np.where(is_whole[:, None], centres[groups], places), np.where(is_whole, -1 - groups, codes)
        nodes: list[tuple[Array, float, list[int]]] = []
        found, leaves = np.empty(len(rows), dtype=np.intp), iter(range(len(rows)))

        def split(members: Indices, n_blocks: int) -> int:
            if n_blocks == 1 or (codes[members] == codes[members[0]]).all():
                found[members] = block = next(leaves)
                return -1 - block
            own = places[members]
            normal = np.linalg.eigh(gram(own - own.mean(axis=0)))[1][:, -1]
            normal *= np.sign(normal[np.abs(normal).argmax()])
            along = (own * normal).sum(axis=1)
            order = np.lexsort((codes[members], along))
            # The cut falls between two groups, as near as it can to where the blocks come out equal.
            between = 1 + np.flatnonzero(np.diff(codes[members][order]))
            middle = between[np.abs(between - len(members) * (n_blocks // 2) / n_blocks).argmin()]
            nodes.append((normal, float(along[order[middle - 1 : middle + 1]].mean()), children := []))
            node = len(nodes) - 1
            children += [
                split(members[order[:middle]], n_blocks // 2),
                split(members[order[middle:]], n_blocks - n_blocks // 2),
            ]
            return node

        split(np.arange(len(rows)), -(-len(rows) // size))
        return cls(axes, *map(np.array, zip(*nodes, strict=True))), found

    def check(self, n_blocks: int) -> None:
        """Every path must end in a block."""
        is_later = (np.arange(len(self.cuts))[:, None] < self.children) & (self.children < len(self.cuts))
        require_indices(-1 - self.children[~is_later], n_blocks)

    def blocks_of(self, covariance: Covariance, Z: Array) -> Indices:
        nodes = np.zeros(len(Z), dtype=np.intp)
        if not len(self.cuts):
            return nodes
        places = _places(covariance, Z, self.axes)
        while len(rows := np.flatnonzero(nodes >= 0)):
            at = nodes[rows]
            nodes[rows] = self.children[
                at, ((places[rows] * self.normals[at]).sum(axis=1) > self.cuts[at]).astype(np.intp)
            ]
        return -1 - nodes


def _positions(covariance: Covariance, Z: Array) -> Array:
    """Distances here follow the variance that two rows do not share. Linear parts have no local detail."""
    parts = [part for part in covariance.shared.parts if not part.is_linear] or covariance.shared.parts
    return np.hstack([part.places(Z) * np.sqrt(part.share) for part in parts])


def _places(covariance: Covariance, Z: Array, axes: Array) -> Array:
    return np.concatenate([matmul(_positions(covariance, Z[rows]), axes) for rows in blocks(len(Z), 4_096)])

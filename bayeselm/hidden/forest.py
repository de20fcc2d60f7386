"""Trees whose thresholds are placed from the labels. They catch the sharp rules that a Gaussian process blurs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from ..linalg.arrays import Array, Indices, blocks

_LEAST_VOTE = 0.01


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all trees, end to end. A leaf is its own child."""

    roots: Indices
    inputs: Indices
    thresholds: Array
    children: Indices
    """(nodes, 2): where a row goes if its input is at most the threshold, and if it is above."""
    shares: Array
    """(nodes, classes)."""

    def votes(self, Z: Array) -> Array:
        """The classes' shares in each row's leaves, averaged over the trees."""
        return np.concatenate([self.shares[self._leaves(Z[rows])].mean(axis=1) for rows in blocks(len(Z), 512)])

    def _leaves(self, Z: Array) -> Indices:
        # The thresholds were placed between single-precision values.
        Z, rows = Z.astype(np.float32), np.arange(len(Z))[:, None]
        nodes = np.tile(self.roots, (len(Z), 1))
        while True:
            below = self.children[nodes, (Z[rows, self.inputs[nodes]] > self.thresholds[nodes]).astype(np.intp)]
            if (below <= nodes).all():
                return nodes
            nodes = np.maximum(below, nodes)


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees' part in a classifier: p = (1 − weight)·p of the latent model + weight·softmax(sharpness·log votes)."""

    trees: Trees
    positions: Indices
    """Of the rows that the trees were grown on."""
    out_of_bag: Array
    """Those rows' votes, from the trees that did not see them."""
    weight: float = 0.0
    sharpness: float = 1.0

    def held_out_votes(self, Z: Array, positions: Indices) -> Array:
        places = np.minimum(np.searchsorted(self.positions, positions), len(self.positions) - 1)
        return np.where((self.positions[places] == positions)[:, None], self.out_of_bag[places], self.trees.votes(Z))

    def mixed(self, log_probabilities: Array, votes: Array) -> Array:
        """Log probabilities, from those of the latent model."""
        own = log_softmax(self.sharpness * np.log(votes + _LEAST_VOTE), axis=-1)
        return np.logaddexp(np.log1p(-self.weight) + log_probabilities, np.log(self.weight) + own)

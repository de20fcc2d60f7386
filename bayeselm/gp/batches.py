"""Learning the hyperparameters from all the rows of a large table, one batch at a time.

A random batch holds few close pairs of rows, so it cannot tell how rough the function is, and a batch of neighbours
cannot tell its broad shape. Each batch is therefore a random choice of small clusters of neighbours. Each takes one
step of Fisher scoring, against the information of the batches so far, so that the steps shrink as they go.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..likelihoods.observations import Cavities
from ..linalg.arrays import Indices
from ..linalg.roots import principal_rows
from ..stages import advance
from ..table.rows import EncodedRows
from .gp import GP
from .partition import Partition

_CLUSTER_ROWS, _LONGEST_STEP, _MOST_DIRECTIONS = 50, 0.7, 400
_FORGETTING = 0.7
"""Of the information of earlier batches, in the first half of the steps, while the start still matters."""


def _batches(clusters: Indices, size: int, count: int, rng: np.random.Generator) -> Iterator[Indices]:
    """No row comes again until all have come."""
    n_clusters = clusters.max() + 1
    n_batches = max(round(len(clusters) / size), 1)
    for step in range(count):
        if step % n_batches == 0:
            owners = rng.permutation(n_clusters) % n_batches
        yield np.flatnonzero(owners[clusters] == step % n_batches)


def learned_in_batches(gp: GP, rows: EncodedRows, size: int, count: int) -> GP:
    """The same GP, at the hyperparameters that `count` batches of about `size` of these rows give."""
    guide, graph = gp.posterior(), gp.graph
    clusters = Partition.of(guide.process.covariance, rows.inputs, _CLUSTER_ROWS)[1]
    free, information, weight = graph.free(), gp.information(), len(gp.rows) / size
    variance = gp.state.solution.cavities.variance.mean(axis=0)
    for step, members in enumerate(_batches(clusters, size, count, np.random.default_rng(0))):
        mean = guide.mean((batch := rows[members]).inputs)
        own = replace(
            gp.moved_to(batch, Cavities(mean, np.broadcast_to(variance, mean.shape))), point=graph.point_at(free)
        )
        found = own.graph.density(free)
        if np.isfinite(found.log_evidence):
            kept = _FORGETTING if 2 * step < count else 1.0
            weight = kept * weight + 1.0
            information = principal_rows(np.vstack([np.sqrt(kept) * information, own.information()]), _MOST_DIRECTIONS)
            # The prior counts once, against all the batches that are remembered, or all that the table holds.
            share = 1.0 / min(weight, len(rows) / size)
            root = graph.root_given(free, information / np.sqrt(share * weight))
            move = root @ (root.T @ (found.gradient - (1.0 - share) * graph.log_prior(free)[1])) / (share * weight)
            free = free + move / max(np.abs(move).max() / _LONGEST_STEP, 1.0)
        advance(1)
    return replace(gp, point=graph.point_at(free), complaint=None)

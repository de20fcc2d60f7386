"""Learning the hyperparameters from all the rows of a large table, one batch at a time.

A random batch holds few close pairs of rows, so it cannot tell how rough the function is, and a batch of neighbours
cannot tell its broad shape. Each batch is therefore a random choice of small clusters of neighbours. Each takes one
step of Fisher scoring, against the information of the batches so far, so that the steps shrink as they go.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..data.rows import EncodedRows
from ..likelihoods.observations import Cavities
from ..linalg.arrays import Indices
from ..linalg.roots import principal_rows
from ..model.density import Density
from ..solvers.partition import Partition
from ..stages import advance
from .trial import Trial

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


def learned_in_batches(trial: Trial, rows: EncodedRows, size: int, count: int) -> Trial:
    """The same trial, at the hyperparameters that `count` batches of about `size` of these rows give."""
    guide, graph = trial.readout(), trial.graph
    clusters = Partition.of(trial.state.process.covariance, rows.inputs, _CLUSTER_ROWS)[1]
    free, information, weight = graph.free(), trial.evidence.information(trial.point), len(trial.rows) / size
    variance = trial.state.solution.cavities.variance.mean(axis=0)
    for step, members in enumerate(_batches(clusters, size, count, np.random.default_rng(0))):
        batch, point = rows[members], graph.point_at(free)
        level = guide.posterior.mean(batch.inputs)
        start = Cavities(level, np.broadcast_to(variance, level.shape))
        own = replace(trial, rows=batch, point=point, precisions=guide.noise_precisions(batch.Z, level), start=start)
        found = (density := Density(own.graph))(free)
        if np.isfinite(found.log_evidence):
            kept = _FORGETTING if 2 * step < count else 1.0
            weight = kept * weight + 1.0
            information = principal_rows(
                np.vstack([np.sqrt(kept) * information, own.evidence.information(point)]), _MOST_DIRECTIONS
            )
            # The prior counts once, against all the batches that are remembered, or all that the table holds.
            share = 1.0 / min(weight, len(rows) / size)
            root = density.root_given(free, information / np.sqrt(share * weight))
            move = root @ (root.T @ (found.gradient - (1.0 - share) * density.log_prior(free)[1])) / (share * weight)
            free = free + move / max(np.abs(move).max() / _LONGEST_STEP, 1.0)
        advance(1)
    return replace(trial, point=graph.point_at(free), complaint=None)

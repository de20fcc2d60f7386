"""A Gaussian process that conditions each prediction on the nearest training rows in hidden space."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
from scipy import linalg
from sklearn.neighbors import NearestNeighbors

from ..kernels.covariance import Part
from ..likelihoods.observations import Cavities, Sites
from ..linalg.arrays import Array, Cached, Indices, blocks, gram, matmul
from ..linalg.threads import threaded
from ..table.rows import EncodedRows, Inputs
from .posterior import LatentCovariance, Posterior
from .process import JITTER, Process, latents_by_factor

_KEPT_VARIANCE = 0.9995
_BATCH_CELLS = 300_000
_MOST_ROWS_FOR_COVARIANCE = 3_000


class _Index:
    """Searches along the states' leading principal axes: units outnumber the directions that they span."""

    def __init__(self, part: Part, Z: Array) -> None:
        H = part.places(Z[:: max(len(Z) // 5_000, 1)])
        variances, axes = linalg.eigh(gram(H - H.mean(axis=0)))
        dropped = np.cumsum(variances)[:-1] < (1.0 - _KEPT_VARIANCE) * variances.sum()
        self.places, self.axes = part.places, axes[:, dropped.sum() :]
        self.search = NearestNeighbors(algorithm="brute").fit(self._project(Z))

    def _project(self, Z: Array) -> Array:
        return np.concatenate([matmul(self.places(Z[rows]), self.axes) for rows in blocks(len(Z), 8_192)])

    def nearest(self, Z: Array, count: int) -> Indices:
        return self.search.kneighbors(self._project(Z), count, return_distance=False)


@dataclass(frozen=True, eq=False)
class NeighbourPosterior(Cached):
    """Each prediction costs a search of Z (n, d), and O(k²u + k³) for k = `size` neighbours. It holds no groups."""

    process: Process
    Z: Array
    positions: Indices
    sites: Sites
    size: int

    @cached_property
    def _index(self) -> _Index:
        return _Index(self.process.covariance.shared.parts[0], self.Z)

    def extended(self, rows: EncodedRows, sites: Sites, keep: bool = True) -> "NeighbourPosterior":
        sites = self.sites.followed_by(sites.with_width(self.sites.variances.shape[1]))
        return replace(
            self, Z=np.vstack([self.Z, rows.Z]), positions=np.r_[self.positions, rows.positions], sites=sites
        )

    def check(self, Z: Array) -> None:
        self.mean(Inputs(Z))

    def without_factors(self) -> "NeighbourPosterior":
        return self

    def mean(self, rows: Inputs) -> Array:
        return self.moments(rows).mean

    def moments(self, rows: Inputs) -> Cavities:
        return self._given(rows, self._index.nearest(rows.Z, min(self.size, len(self.Z))))

    def held_out(self, rows: EncodedRows, folds: Indices | None = None) -> Cavities:
        found = self._index.nearest(rows.Z, min(self.size + 1, len(self.Z)))
        own_last = np.argsort(self.positions[found] == rows.positions[:, None], axis=1, kind="stable")
        return self._given(Inputs(rows.Z), np.take_along_axis(found, own_last[:, :-1], axis=1))

    def covariance(self, rows: Inputs, latent: int) -> LatentCovariance:
        """Given the pooled neighbours of all the rows, the nearest first."""
        found = self._index.nearest(rows.Z, min(self.size, len(self.Z))).T.ravel()
        pooled = found[np.sort(np.unique(found, return_index=True)[1])][:_MOST_ROWS_FOR_COVARIANCE]
        sites = self.sites.take(pooled)
        exact = Posterior.exact(self.process, EncodedRows(self.Z[pooled], sites.targets, np.arange(len(pooled))), sites)
        return LatentCovariance(exact.covariance(rows, latent).matrix, np.empty((len(rows), 0)))

    def _given(self, new: Inputs, neighbours: Indices) -> Cavities:
        process, (targets, noise), k = self.process, self.sites, neighbours.shape[1]
        centred, shared = targets - process.mean(self.Z), process.covariance.shared
        mean, variance = np.empty((2, len(new), targets.shape[1]))
        width = max(leaf.hidden.units.size for part in shared.parts for leaf in part.leaves)

        def fill(rows: slice) -> None:
            near = neighbours[rows]
            unit, states = self._local_covariances(new.Z[rows], near), process.covariance.states(new[rows])
            own = process.covariance.diagonal(states) - shared.diagonal(states)
            for g, latents in enumerate(latents_by_factor(process, noise)):
                amplitude, level = process.scales(g)
                K, ridge = amplitude**2 * unit + level**2, noise[near, g % noise.shape[1]] + JITTER * amplitude**2
                weights = np.linalg.solve(K[:, 1:, 1:] + ridge[:, :, None] * np.eye(k), K[:, 1:, :1])
                mean[rows, latents] = (weights * centred[near][:, :, latents]).sum(axis=1)
                left = np.maximum(K[:, 0, 0] - (weights[:, :, 0] * K[:, 1:, 0]).sum(axis=1), 1e-16 * amplitude**2)
                variance[rows, latents] = (left + amplitude**2 * own)[:, None]

        list(threaded(fill, blocks(len(new), max(_BATCH_CELLS // (k * max(k, width)), 1))))
        return Cavities(mean + process.mean(new.Z), variance)

    def _local_covariances(self, Z: Array, near: Indices) -> Array:
        """Of each row of Z followed by its neighbours, (m, 1 + k, 1 + k)."""
        sets = np.concatenate([Z[:, None], self.Z[near]], axis=1)
        rows, K = Inputs(sets.reshape(-1, Z.shape[1])), np.zeros((len(Z), sets.shape[1], sets.shape[1]))
        for part in self.process.covariance.shared.parts:
            states = (H.reshape(*sets.shape[:2], -1) for H in part.states(rows))
            K += part.share * prod(
                leaf.kernel.matrices(H, leaf.values) for leaf, H in zip(part.leaves, states, strict=True)
            )
        return K

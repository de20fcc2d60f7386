"""A Gaussian process that conditions each prediction on the nearest training rows in hidden space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from sklearn.neighbors import NearestNeighbors

from ..data.rows import EncodedRows
from ..linalg.arrays import Array, Cached, Indices, blocks, gram, matmul, row_norms
from ..linalg.threads import threaded
from .covariance import Features
from .exact import ExactPosterior
from .hyperparameters import Point, Spread, output_groups
from .posterior import KernelPrior, stacked

_KEPT_VARIANCE = 0.9995
_BATCH_CELLS = 300_000
_MOST_ROWS_FOR_COVARIANCE = 3_000


class _Index:
    """Searches along the states' leading principal axes: units outnumber the directions that they span."""

    def __init__(self, states: Features, Z: Array) -> None:
        H = states(Z[:: max(len(Z) // 5_000, 1)])
        variances, axes = linalg.eigh(gram(H - H.mean(axis=0)))
        dropped = np.cumsum(variances)[:-1] < (1.0 - _KEPT_VARIANCE) * variances.sum()
        self.states, self.axes = states, axes[:, dropped.sum() :]
        self.search = NearestNeighbors(algorithm="brute").fit(self._project(Z))

    def _project(self, Z: Array) -> Array:
        return np.concatenate([matmul(self.states(Z[rows]), self.axes) for rows in blocks(len(Z), 8_192)])

    def nearest(self, Z: Array, count: int) -> Indices:
        return self.search.kneighbors(self._project(Z), count, return_distance=False)


@dataclass(frozen=True, eq=False)
class NeighbourPosterior(Cached):
    """Each prediction costs a search of Z (n, d), and O(k²u + k³) for k = `size` neighbours."""

    prior: KernelPrior
    Z: Array
    Y: Array
    size: int
    variances: Array | None = None
    """(n, g): each row's own noise."""

    @property
    def noise_variance(self) -> Array:
        return self.prior.noise_variance

    @cached_property
    def _index(self) -> _Index:
        return _Index(self.prior.covariance.terms[0].states, self.Z)

    def at(self, point: Point, spread: Spread) -> "NeighbourPosterior":
        """The neighbours stay those found at the best hyperparameters."""
        moved = replace(self, prior=self.prior.at(point, spread))
        vars(moved)["_index"] = self._index
        return moved

    def extended(self, Z: Array, Y: Array, variances: Array | None = None) -> "NeighbourPosterior":
        Z, Y = np.vstack([self.Z, Z]), np.vstack([self.Y, Y])
        return replace(self, Z=Z, Y=Y, variances=stacked(self.variances, variances))

    def mean(self, Z: Array) -> Array:
        return self.moments(Z)[0]

    def mean_function(self) -> Callable[[Array], Array]:
        return self.mean

    def moments(self, Z: Array) -> tuple[Array, Array]:
        return self._given(Z, self._index.nearest(Z, min(self.size, len(self.Z))))

    def leave_one_out(self, rows: EncodedRows, variances: Array | None = None) -> tuple[Array, Array]:
        found = self._index.nearest(rows.Z, min(self.size + 1, len(self.Z)))
        own_last = np.argsort(found == rows.positions[:, None], axis=1, kind="stable")
        return self._given(rows.Z, np.take_along_axis(found, own_last[:, :-1], axis=1))

    def covariance(self, Z: Array, group: int) -> Array:
        """Given the pooled neighbours of all rows of Z, the nearest first."""
        found = self._index.nearest(Z, min(self.size, len(self.Z))).T.ravel()
        pooled = found[np.sort(np.unique(found, return_index=True)[1])][:_MOST_ROWS_FOR_COVARIANCE]
        variances = None if self.variances is None else self.variances[pooled]
        return ExactPosterior.of(self.prior, self.Z[pooled], self.Y[pooled], variances).covariance(Z, group)

    def _given(self, Z: Array, neighbours: Indices) -> tuple[Array, Array]:
        prior, k = self.prior, neighbours.shape[1]
        ridges = prior.ridges(self.variances, len(self.Z))
        mean, latent = np.empty((len(Z), self.Y.shape[1])), np.empty((len(Z), ridges.shape[1]))
        width = max(term.states.width for term in prior.covariance.terms)

        def fill(rows: slice) -> None:
            near = neighbours[rows]
            K = self._local_covariances(Z[rows], near)
            for g, outputs in enumerate(output_groups(ridges.shape[1])):
                weights = np.linalg.solve(K[:, 1:, 1:] + ridges[near, g, None] * np.eye(k), K[:, 1:, :1])
                mean[rows, outputs] = (weights * (self.Y[near] - prior.centre)[:, :, outputs]).sum(axis=1)
                latent[rows, g] = K[:, 0, 0] - (weights[:, :, 0] * K[:, 1:, 0]).sum(axis=1)

        list(threaded(fill, blocks(len(Z), max(_BATCH_CELLS // (k * max(k, width)), 1))))
        return mean + prior.centre, np.maximum(latent, 1e-16) * prior.signal_variance + prior.group_variance

    def _local_covariances(self, Z: Array, near: Indices) -> Array:
        """Of each row of Z followed by its neighbours, (m, 1 + k, 1 + k)."""
        members = np.concatenate([Z[:, None], self.Z[near]], axis=1)
        K = np.full((len(Z), members.shape[1], members.shape[1]), self.prior.covariance.constant)
        for term in self.prior.covariance.terms:
            H = term.states(members.reshape(-1, Z.shape[1])).reshape(*members.shape[:2], -1)
            if term.kernel.is_linear:
                K += term.share * (H @ H.transpose(0, 2, 1))
                continue
            H -= H[:, :1].copy()
            reach = row_norms(H)
            apart = reach[:, :, None] + reach[:, None, :] - 2.0 * (H @ H.transpose(0, 2, 1))
            apart[apart < 1e-13 * np.maximum(reach[:, :, None], reach[:, None, :])] = 0.0
            K += term.share * term.kernel.with_slope(apart)[0]
        return K

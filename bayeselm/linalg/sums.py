"""Mergeable sums of rows, and the spectrum that solves every linear readout from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg

from .arrays import Array, Indices, blocks, gram, matmul
from .threads import threaded

_CHUNK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class RowSums:
    """The count, mean (p,) and centred scatter (p, p) of rows [H Y].

    With weights, the count is their total.

    Sums about the mean, merged by the rule of Chan, Golub and LeVeque, lose nothing to a large offset. When
    `factored`, `matrix` is a triangular root R of the scatter (RᵀR), updated by QR: a few times slower, but
    it does not square the condition number, which a fit with no ridge needs.
    """

    count: float
    mean: Array
    matrix: Array
    factored: bool

    @classmethod
    def of(cls, H: Array, Y: Array, factored: bool = False, weights: Array | None = None) -> "RowSums":
        rows = np.concatenate([H, Y], axis=1)
        mean = np.average(rows, axis=0, weights=None if weights is None else weights[:, 0])
        rows -= mean
        if weights is not None:
            rows *= np.sqrt(weights)
        return cls(
            len(rows) if weights is None else float(weights.sum()),
            mean,
            _triangle(rows) if factored else gram(rows),
            factored,
        )

    @classmethod
    def through(
        cls,
        features: Callable[[Array], Array],
        width: int,
        Z: Array,
        Y: Array,
        factored: bool = False,
        weights: Array | None = None,
    ) -> "RowSums":
        """The sums of [features(Z) Y], never holding more than a chunk of the `width` features."""

        def sums(rows: slice) -> RowSums:
            return cls.of(features(Z[rows]), Y[rows], factored, None if weights is None else weights[rows])

        return reduce(cls.merge, threaded(sums, blocks(len(Z), max(_CHUNK_CELLS // width, 4 * width))))

    def merge(self, other: "RowSums") -> "RowSums":
        count = self.count + other.count
        shift = other.mean - self.mean
        between = shift * np.sqrt(self.count * other.count / count)
        if self.factored:
            matrix = _triangle(np.vstack([self.matrix, other.matrix, between]))
        else:
            matrix = np.outer(between, between)
            matrix += self.matrix
            matrix += other.matrix
        return RowSums(count, self.mean + shift * (other.count / count), matrix, self.factored)


def _triangle(rows: Array) -> Array:
    return linalg.qr(rows, mode="r", check_finite=False)[0][: rows.shape[1]]


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A least-squares problem on the eigenvectors of HᵀH, where any ridge costs O(u) to try.

    Eigenvalues lost to rounding are set to zero, as are the targets' coordinates along them.
    """

    count: float
    state_origin: Array
    """(u,): subtracted from H."""
    target_origin: Array
    """(M,): subtracted from Y."""
    basis: Array
    """(u, u): the eigenvectors V."""
    eigenvalues: Array
    """(u,): λ."""
    coordinates: Array
    """(u, M): Y along the left singular vectors of H, that is VᵀHᵀY / √λ."""
    residual: Array
    """(M,): the sum of squares that H cannot explain."""

    @classmethod
    def of(cls, sums: RowSums, n_outputs: int, origin: Array | None = None) -> "Spectrum":
        """Decompose the sums, about their mean or about a given `origin` (u + M,). Cost O(u³)."""
        if origin is not None:
            return cls._of_scatter(
                sums.count,
                origin,
                sums.matrix + sums.count * np.outer(sums.mean - origin, sums.mean - origin),
                n_outputs,
            )
        decompose = cls._of_root if sums.factored else cls._of_scatter
        return decompose(sums.count, sums.mean, sums.matrix, n_outputs)

    @classmethod
    def _of_scatter(cls, count: float, origin: Array, scatter: Array, n_outputs: int) -> "Spectrum":
        u = len(origin) - n_outputs
        eigenvalues, basis = linalg.eigh(scatter[:u, :u], driver="evd", check_finite=False)
        kept = eigenvalues > 1e-14 * max(eigenvalues[-1], 0.0)
        coordinates = matmul(basis.T, scatter[:u, u:]) / np.sqrt(np.where(kept, eigenvalues, np.inf))[:, None]
        residual = np.maximum(scatter.diagonal()[u:] - (coordinates**2).sum(axis=0), 0.0)
        return cls(count, origin[:u], origin[u:], basis, eigenvalues * kept, coordinates, residual)

    @classmethod
    def _of_root(cls, count: float, origin: Array, root: Array, n_outputs: int) -> "Spectrum":
        u = len(origin) - n_outputs
        root = np.pad(root, ((0, len(origin) - len(root)), (0, 0)))
        left, singular, right = linalg.svd(root[:, :u], full_matrices=False, lapack_driver="gesvd")
        kept = singular > 1e-12 * singular[0]
        coordinates = matmul(left.T, root[:, u:]) * kept[:, None]
        residual = ((root[:, u:] - matmul(left, coordinates)) ** 2).sum(axis=0)
        return cls(count, origin[:u], origin[u:], right.T, singular**2 * kept, coordinates, residual)

    def as_sums(self, factored: bool) -> RowSums:
        """Sums with this spectrum about their mean, to which more rows can be added."""
        explained = np.column_stack([np.sqrt(self.eigenvalues)[:, None] * self.basis.T, self.coordinates])
        unexplained = np.pad(np.diag(np.sqrt(self.residual)), ((0, 0), (len(self.basis), 0)))
        root = np.vstack([explained, unexplained])
        mean = np.concatenate([self.state_origin, self.target_origin])
        return RowSums(self.count, mean, _triangle(root) if factored else gram(root), factored)

    @property
    def target_variance(self) -> Array:
        """(M,), about the origin."""
        return ((self.coordinates**2).sum(axis=0) + self.residual) / self.count

    def rotate(self, H: Array) -> Array:
        """States (m, u) in the eigenbasis."""
        return matmul(H - self.state_origin, self.basis)

    def damping(self, ridge: Array) -> Array:
        """1/(λ + ridge) as (u, g), with the pseudo-inverse's zero where both vanish."""
        total = self.eigenvalues[:, None] + ridge
        return np.divide(1.0, total, out=np.zeros_like(total), where=total > 0.0)

    def rotated_weights(self, ridge: Array) -> Array:
        """The ridge solution (u, M) in the eigenbasis."""
        return np.sqrt(self.eigenvalues)[:, None] * self.coordinates * self.damping(ridge)

    def leave_one_out(
        self,
        rotated: Array,
        Y: Array,
        ridge: Array,
        intercept_share: Array,
        weights: Array | None = None,
        groups: Indices | None = None,
    ) -> tuple[Array, Array]:
        """Residuals (m, M) of training rows when each is left out, and one minus their leverage (m, g).

        `intercept_share` is the weight in the intercept of a row of unit weight. Cost O(mu). With `groups`, a row's
        whole group is left out with it.
        """
        residuals = Y - self.target_origin - matmul(rotated, self.rotated_weights(ridge))
        weights = np.ones((len(Y), 1)) if weights is None else weights
        freedom = 1.0 - weights * (intercept_share + matmul(rotated**2, self.damping(ridge)))
        held_out = residuals / np.maximum(freedom, 1e-12)
        if not ridge.any() and (pinned := freedom[:, 0] < 1e-6).any():
            # The pseudo-inverse fits these rows exactly: take the limit of 0/0 as the ridge vanishes.
            inverse = self.damping(ridge)
            size = matmul(rotated[pinned] ** 2, inverse**2)
            held_out[pinned] = matmul(rotated[pinned], inverse**1.5 * self.coordinates) / (size + 1e-300)
        for members in () if groups is None else _groups_by_size(groups):
            block, damping = rotated[members], self.damping(ridge)
            for g in range(damping.shape[1]):
                outputs = slice(None) if damping.shape[1] == 1 else slice(g, g + 1)
                hat = ((block * damping[:, g]) @ block.transpose(0, 2, 1) + intercept_share[g]) * weights[
                    members
                ].transpose(0, 2, 1)
                held_out[members, outputs] = np.linalg.solve(
                    (1.0 + 1e-10) * np.eye(members.shape[1]) - hat, residuals[members, outputs]
                )
        return held_out, np.maximum(freedom, 1e-12)


def _groups_by_size(groups: Indices) -> list[Indices]:
    """The rows of each group of two or more, as one array (groups, size) for each size."""
    _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(codes, kind="stable")
    return [order[counts[codes[order]] == size].reshape(-1, size) for size in np.unique(counts[counts > 1])]

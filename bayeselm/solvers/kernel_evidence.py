"""The log evidence of a Gaussian process over hidden states, with its analytic gradient."""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from ..hidden.units import HiddenMap
from ..kernels.base import PANEL_ROWS, Kernel
from ..linalg.arrays import LOG_TWO_PI, Array, Cached, blocks, matmul, row_norms, squared_distances
from .hyperparameters import (
    Point,
    Spread,
    deviation_gradients,
    noise_variance,
    output_groups,
    signal_variance,
)


def factorise(matrix: Array, ridge: float | Array, clean: bool = False) -> Array:
    """The lower Cholesky factor of `matrix` + ridge·I, in place, from the upper triangle of a C array."""
    matrix.flat[:: len(matrix) + 1] += ridge
    factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=clean, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    return factor


class KernelEvidence(Cached):
    """log N(Y | 0, a²K + σ²I) for centred targets Y (n, M), where K is a kernel between hidden states.

    With B = K + (σ²/a²)·I and β = B⁻¹Y, the derivative in B is ½G, where G = ββᵀ/a² − M·B⁻¹. So `potrf` and
    `potri`, once for each distinct noise, are all the cubic work. The rest is O(n²u), done on one triangle,
    in panels. Calls share nothing that they write, since a sampler may make them from several threads.

    A point that holds no relevance uses `relevance`, and then the distances are computed only once.
    """

    def __init__(
        self,
        hidden: HiddenMap,
        Z: Array,
        Y: Array,
        spread: Spread,
        kernel: Kernel,
        relevance: Array | None = None,
    ) -> None:
        self.hidden, self.Z, self.Y, self.spread = hidden, Z, Y, spread
        self.kernel, self.relevance = kernel, relevance

    @cached_property
    def _panels(self) -> list[slice]:
        return list(blocks(len(self.Z), PANEL_ROWS))

    @cached_property
    def _fixed_distances(self) -> list[Array]:
        H = self.hidden.states(self.Z, self.relevance)
        H -= H.mean(axis=0)
        return [squared_distances(H[rows], H[rows.start :]) for rows in self._panels]

    def __call__(self, point: Point) -> tuple[float, Point]:
        K = np.zeros((len(self.Z), len(self.Z)))
        if "relevance" in point:
            return self._with_relevance(point, K)
        length_scale = float(point["length_scale"])
        slopes = [
            self._fill(K, rows, distances * length_scale**-2)
            for rows, distances in zip(self._panels, self._fixed_distances, strict=True)
        ]
        value, gradient, G = self._solve(point, K)
        stretch = sum(
            np.einsum("ij,ij,ij->", G[rows, rows.start :], slope, distances)
            for rows, slope, distances in zip(self._panels, slopes, self._fixed_distances, strict=True)
        )
        return value, gradient | {"length_scale": np.asarray(-2.0 * stretch / length_scale**3)}

    def _with_relevance(self, point: Point, K: Array) -> tuple[float, Point]:
        length_scale = float(point["length_scale"])
        H = self.hidden.states(self.Z, point["relevance"])
        X = (H - H.mean(axis=0)) / length_scale
        slopes = [self._fill(K, rows, squared_distances(X[rows], X[rows.start :])) for rows in self._panels]
        value, gradient, G = self._solve(point, K)

        # With W = G∘dK/dq, the gradient in row i of X is 2 Σₖ Wᵢₖ(Xᵢ − Xₖ). A column of ones gives Σₖ Wᵢₖ.
        extended = np.column_stack([X, np.ones(len(X))])
        pulled = np.zeros_like(extended)
        for rows, W in zip(self._panels, slopes, strict=True):
            W *= G[rows, rows.start :]
            pulled[rows] += matmul(W, extended[rows.start :])
            pulled[rows.start :] += matmul(W.T, extended[rows])
        dH = (pulled[:, -1:] * X - pulled[:, :-1]) * (2.0 / length_scale)
        return value, gradient | {
            "length_scale": np.asarray(-np.einsum("ij,ij->", dH, X)),
            "relevance": self.hidden.relevance_gradient(self.Z, point["relevance"], H, dH),
        }

    def _fill(self, K: Array, rows: slice, q: Array) -> Array:
        """Write a panel of K, and return its slopes, zeroed so that each pair of rows counts once."""
        K[rows, rows.start :], slope = self.kernel.with_slope(q)
        square = slope[:, : len(slope)]
        square[np.tri(len(slope), dtype=bool)] = 0.0
        return slope

    def _solve(self, point: Point, K: Array) -> tuple[float, Point, Array]:
        """The evidence, its gradient in amplitude and noise, and G, in the upper triangle."""
        signal, noise = signal_variance(point), noise_variance(point, self.spread)
        d_signal, d_noise = np.empty_like(signal), np.empty_like(signal)
        value, total = 0.0, None
        for g, outputs in enumerate(output_groups(len(signal))):
            Y, ridge = self.Y[:, outputs], noise[g] / signal[g]
            factor = factorise(K if g == len(signal) - 1 else K.copy(), ridge)
            beta = lapack.dpotrs(factor, Y, lower=True)[0]
            misfit = (Y * beta).sum() / signal[g]
            log_determinant = 2.0 * np.log(factor.diagonal()).sum() + len(Y) * np.log(signal[g])
            value -= 0.5 * (misfit + Y.shape[1] * log_determinant + Y.size * LOG_TWO_PI)

            inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
            d_ridge = 0.5 * (row_norms(beta).sum() / signal[g] - Y.shape[1] * inverse.trace())
            d_noise[g] = d_ridge / signal[g]
            d_signal[g] = (0.5 * (misfit - Y.size) - d_ridge * ridge) / signal[g]
            G = blas.dsyrk(1.0 / signal[g], beta, beta=-Y.shape[1], c=inverse, lower=True, overwrite_c=True).T
            total = G if total is None else np.add(total, G, out=total)
        assert total is not None
        return float(value), deviation_gradients(point, d_signal, d_noise), total

"""Shortcuts for a kernel with one length scale, which spare a sampler a factorisation at every step.

At a fixed length scale, one eigendecomposition of K makes the amplitude and the noise cost O(n). Whatever is
computed from it is smooth in the log length scale, so it is interpolated between a few Chebyshev nodes.
Callers check the result against exact evaluations.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.polynomial import chebyshev
from scipy import linalg

from ..kernels.base import Kernel
from ..linalg.arrays import LOG_TWO_PI, Array, matmul, squared_distances
from .hyperparameters import Point, Spread, deviation_gradients, noise_variance, signal_variance
from .kernel_evidence import KernelEvidence


class Nodes:
    """Chebyshev nodes between two log length scales, and the weights that interpolate between them."""

    def __init__(self, low: float, high: float, count: int) -> None:
        self.middle, self.radius = 0.5 * (low + high), 0.5 * (high - low) + 1e-9
        self.standard = chebyshev.chebpts1(count)
        self.to_coefficients = linalg.inv(chebyshev.chebvander(self.standard, count - 1))

    def covers(self, log_scale: float) -> bool:
        return abs(log_scale - self.middle) < self.radius

    def weights(self, log_scale: float) -> tuple[Array, Array]:
        """Each node's weight in the interpolant, and in its derivative."""
        angle, orders = np.arccos((log_scale - self.middle) / self.radius), np.arange(len(self.standard))
        slopes = orders * np.sin(orders * angle) / (np.sin(angle) * self.radius)
        return np.cos(orders * angle) @ self.to_coefficients, slopes @ self.to_coefficients

    def spectra(self, kernel: Kernel, H: Array) -> Iterator[tuple[Array, Array]]:
        """K's eigenvalues and eigenvectors at each node in turn. Cost O(n³) each."""
        centred = H - H.mean(axis=0)
        distances = squared_distances(centred, centred)
        for log_scale in self.middle + self.radius * self.standard:
            K = kernel.with_slope(distances * np.exp(-2.0 * log_scale))[0]
            eigenvalues, vectors = linalg.eigh(K.T, driver="evd", overwrite_a=True, check_finite=False)
            yield np.maximum(eigenvalues, 0.0), vectors


class InterpolatedEvidence:
    """`exact`, at O(nodes · n) a call between the nodes. Beyond them it is evaluated in full."""

    def __init__(self, exact: KernelEvidence, nodes: Nodes) -> None:
        self.exact, self.nodes = exact, nodes
        spectra = nodes.spectra(exact.kernel, exact.hidden.states(exact.Z))
        pairs = [(eigenvalues[:, None], matmul(vectors.T, exact.Y) ** 2) for eigenvalues, vectors in spectra]
        self.eigenvalues, self.energies = (np.stack(part) for part in zip(*pairs, strict=True))
        self.outputs_a_group = exact.Y.shape[1] // exact.spread.n_groups
        if exact.spread.n_groups == 1:
            self.energies = self.energies.mean(axis=2, keepdims=True)

    def __call__(self, point: Point) -> tuple[float, Point]:
        log_scale = float(np.log(point["length_scale"]))
        if not self.nodes.covers(log_scale):
            return self.exact(point)
        weights, slopes = (self.outputs_a_group * part for part in self.nodes.weights(log_scale))
        variances = signal_variance(point) * self.eigenvalues + noise_variance(point, self.exact.spread)
        misfit = self.energies / variances
        values = -0.5 * (np.log(variances) + misfit + LOG_TWO_PI).sum(axis=(1, 2))
        d_variances = 0.5 * (misfit - 1.0) / variances
        d_signal, d_noise = weights @ (d_variances * self.eigenvalues).sum(axis=1), weights @ d_variances.sum(axis=1)
        d_scale = np.asarray(slopes @ values / point["length_scale"])
        return float(weights @ values), deviation_gradients(point, d_signal, d_noise) | {"length_scale": d_scale}


def interpolated_leave_one_out(
    kernel: Kernel, H: Array, Y: Array, points: Sequence[Point], spread: Spread, n_nodes: int
) -> tuple[Array, Array]:
    """Leave-one-out residuals (S, n, M) and variances with noise (S, n, g) of centred Y, at S points.

    Cost O(nodes · n²(n + SM)), with one n×n matrix in memory at a time.
    """
    log_scales = np.log([point["length_scale"] for point in points])
    nodes = Nodes(log_scales.min(), log_scales.max(), n_nodes)
    weights = np.array([nodes.weights(log_scale)[0] for log_scale in log_scales])
    signal = np.array([signal_variance(point) for point in points])
    noise = np.array([noise_variance(point, spread) for point in points])
    residuals, log_variances = np.zeros((len(points), *Y.shape)), np.zeros((len(points), len(Y), spread.n_groups))
    for weight, (eigenvalues, vectors) in zip(weights.T[:, :, None], nodes.spectra(kernel, H), strict=True):
        for m, coordinates in enumerate(matmul(Y.T, vectors)):
            if m < spread.n_groups:
                damping = 1.0 / (signal[:, m, None] * eigenvalues + noise[:, m, None])
                precisions = matmul(damping, vectors.T**2)
                log_variances[:, :, m] -= weight * np.log(precisions)
            residuals[:, :, m] += weight * matmul(damping * coordinates, vectors.T) / precisions
    return residuals, np.exp(log_variances)


def largest_gap(shortcut: Callable[[Point], tuple[float, Point]], exact: Sequence[tuple[Point, float]]) -> float:
    """The shortcut's worst error, in nats, over points whose exact evidence is known."""
    return max(abs(shortcut(point)[0] - value) for point, value in exact)

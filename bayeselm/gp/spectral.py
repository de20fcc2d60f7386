"""Shortcuts to the evidence under normal noise, for when only the amplitude, the noise and a length scale move.

On the eigenvectors of the kernel matrix, the amplitude and the noise cost O(u) to try. The result is smooth in the
log length scale, so it is interpolated between a few Chebyshev nodes. Callers check that against the evidence.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import linalg

from ..likelihoods.observations import Cavities
from ..linalg.arrays import LOG_TWO_PI, Array, matmul
from ..priors import Point
from .basis import Sums
from .evidence import LatentEvidence
from .process import JITTER


class Spectra(NamedTuple):
    """At each of some nodes, of rows that are scaled to equal noise. Coordinates have the axes (node, vector, output).

    A last direction, with the eigenvalue 0, stands for all that the vectors leave out.
    """

    eigenvalues: Array
    multiplicities: Array
    targets: Array
    ones: Array
    """The coordinates of the constant, which carries the level."""
    constant: float
    """The part of the log evidence that no parameter moves."""

    def evidence(
        self, point: Point, least_noise: Array | float, level: Array | float, weights: Array
    ) -> tuple[Array, Point]:
        """The log evidence at each node, and the gradient of their weighted sum in the amplitude and the noise."""
        amplitude, noise = point["amplitude"], point["noise"]
        variances = amplitude**2 * (self.eigenvalues + JITTER) + noise**2 + least_noise**2
        # The level is a correction of rank one.
        gain = level**2 / (1.0 + level**2 * (self.ones**2 / variances).sum(axis=1, keepdims=True))
        errors = self.targets - self.ones * gain * (self.ones * self.targets / variances).sum(axis=1, keepdims=True)
        terms = (errors * self.targets / variances + self.multiplicities * np.log(variances)).sum(axis=1)
        terms += np.log1p(level**2 * (self.ones**2 / variances).sum(axis=1))
        slopes = ((errors**2 + gain * self.ones**2) / variances - self.multiplicities) / variances
        by_amplitude = weights @ (slopes * (self.eigenvalues + JITTER)).sum(axis=1)
        by_noise = weights @ slopes.sum(axis=1)
        if not amplitude.ndim:
            by_amplitude, by_noise = by_amplitude.sum(), by_noise.sum()
        return self.constant - 0.5 * terms.sum(axis=1), {
            "amplitude": amplitude * by_amplitude,
            "noise": noise * by_noise,
        }


class SpectralEvidence:
    """For fixed features, from the sums of any number of rows. `variance` is an average row's noise in those sums."""

    def __init__(self, sums: Sums, variance: Array, least_noise: Array | float, level: Array | float) -> None:
        unit = sums.scaled(variance)
        scatter, n_outputs = unit.scatter[0], len(unit.squares)
        values, self.vectors = linalg.eigh(scatter[:-1, :-1], driver="evd", check_finite=False)
        self.values = values = values * (values > 1e-14 * max(values[-1], 0.0))
        roots = np.sqrt(np.where(values > 0.0, values, np.inf))[:, None]
        targets, ones = (matmul(self.vectors.T, part) / roots for part in (unit.cross[:-1], scatter[:-1, -1:]))
        # Beyond the features lie the rest of the constant, and then the rest of the targets.
        rest = np.sqrt(max(scatter[-1, -1] - (ones**2).sum(), 1e-14 * scatter[-1, -1]))
        along = (unit.cross[-1] - (ones * targets).sum(axis=0)) / rest
        beyond = np.sqrt(np.maximum(unit.squares - (targets**2).sum(axis=0) - along**2, 0.0))
        self.spectra = Spectra(
            np.r_[values, 0.0, 0.0][None, :, None],
            np.r_[np.ones(len(values) + 1), sums.count - len(values) - 1][None, :, None],
            np.vstack([targets, along, beyond])[None],
            np.vstack([ones, rest, 0.0])[None],
            0.5 * n_outputs * (unit.log_precisions[0] - sums.count * LOG_TWO_PI),
        )
        self.least_noise, self.level = least_noise, level

    def __call__(self, point: Point) -> tuple[float, Point]:
        values, gradient = self.spectra.evidence(point, self.least_noise, self.level, np.ones(1))
        return float(values[0]), gradient

    def _level(self, point: Point) -> tuple[Array, Array, Array, Array]:
        """For each output: the noise variance, each eigenvector's 1/(λ + ridge), and the level's mean and variance."""
        spectra, signal = self.spectra, point["amplitude"] ** 2 * np.ones(self.spectra.targets.shape[2])
        noise = point["noise"] ** 2 + self.least_noise**2 + JITTER * signal
        variances = signal * spectra.eigenvalues[0] + noise
        variance = self.level**2 / (1.0 + self.level**2 * (spectra.ones[0] ** 2 / variances).sum(axis=0))
        mean = variance * (spectra.ones[0] * spectra.targets[0] / variances).sum(axis=0)
        return noise, 1.0 / (self.values[:, None] + noise / signal), mean, variance

    def draw_weights(self, point: Point, rng: np.random.Generator) -> Array:
        """One exact draw of the features' weights, and lastly of the level."""
        noise, damping, mean, variance = self._level(point)
        level = rng.normal(mean, np.sqrt(variance))
        rotated = np.sqrt(self.values)[:, None] * damping * (self.spectra.targets - level * self.spectra.ones)[0, :-2]
        return np.vstack([matmul(self.vectors, rng.normal(rotated, np.sqrt(noise * damping))), level])

    def cavities(self, points: Sequence[Point], features: Array, centred: Array, weights: Array) -> Iterator[Cavities]:
        """Of some of the summed rows, less the prior mean. Cost O(nu) a point."""
        spectra, rotated = self.spectra, matmul(features, self.vectors)
        squares, roots = rotated**2, np.sqrt(self.values)[:, None]
        for point in points:
            noise, damping, level, gain = self._level(point)
            fit, reach = (matmul(rotated, roots * damping * part[0, :-2]) for part in (spectra.targets, spectra.ones))
            leverage = weights * (matmul(squares, damping) + gain * (1.0 - reach) ** 2 / noise)
            freedom = np.maximum(1.0 - leverage, 1e-12)
            yield Cavities(
                centred - (centred - fit - level * (1.0 - reach)) / freedom, (1.0 / freedom - 1.0) * noise / weights
            )


class InterpolatedEvidence:
    """`exact`, for one kernel and no level, at O(nodes·n) a call between two log length scales. Beyond, it is exact."""

    def __init__(self, exact: LatentEvidence, point: Point, low: float, high: float, count: int) -> None:
        self.exact, self.point = exact, point
        self.middle, self.radius, self.nodes = 0.5 * (low + high), 0.5 * (high - low) + 1e-9, chebyshev.chebpts1(count)
        self.to_coefficients = linalg.inv(chebyshev.chebvander(self.nodes, count - 1))
        weights = exact.observations.weights
        self.scales = np.ones((len(exact.rows), 1)) if weights is None else np.sqrt(weights)
        self.least_noise = exact.observations.likelihood.noise.least_noise  # type: ignore[attr-defined]
        self.centred = (exact.observations.y - exact.prior.centre) * self.scales

    def _decompositions(self) -> Iterator[tuple[Array, Array]]:
        """K's eigenvalues and eigenvectors at each node in turn. Cost O(n³) each."""
        for log_scale in self.middle + self.radius * self.nodes:
            covariance = self.exact.prior.at(self.point | {"length_scale": np.exp(log_scale)}).covariance
            K = covariance.matrix(X := covariance.states(self.exact.rows.inputs), X) * self.scales * self.scales.T
            eigenvalues, vectors = linalg.eigh(K.T, driver="evd", overwrite_a=True, check_finite=False)
            yield np.maximum(eigenvalues, 0.0)[:, None], vectors

    @cached_property
    def spectra(self) -> Spectra:
        pairs = [(values, matmul(vectors.T, self.centred)) for values, vectors in self._decompositions()]
        values, targets = map(np.stack, zip(*pairs, strict=True))
        constant = self.centred.shape[1] * np.log(self.scales).sum() - 0.5 * self.centred.size * LOG_TWO_PI
        return Spectra(values, np.ones(1), targets, np.zeros(1), float(constant))

    def _weights(self, log_scale: float) -> tuple[Array, Array]:
        """Each node's weight in the interpolant, and in its derivative."""
        angle, orders = np.arccos((log_scale - self.middle) / self.radius), np.arange(len(self.nodes))
        slopes = orders * np.sin(orders * angle) / (np.sin(angle) * self.radius)
        return np.cos(orders * angle) @ self.to_coefficients, slopes @ self.to_coefficients

    def __call__(self, point: Point) -> tuple[float, Point]:
        if not abs((log_scale := float(np.log(point["length_scale"]))) - self.middle) < self.radius:
            return self.exact(point)
        weights, slopes = self._weights(log_scale)
        values, gradient = self.spectra.evidence(point, self.least_noise, 0.0, weights)
        return float(weights @ values), gradient | {"length_scale": np.asarray(slopes @ values / point["length_scale"])}

    def cavities(self, points: Sequence[Point]) -> list[Cavities]:
        """Cost O(nodes·n²(n + SM)) for S points, with one n×n matrix in memory at a time."""
        weights = np.array([self._weights(float(np.log(point["length_scale"])))[0] for point in points])
        signal, noise = (
            np.array([point[name] ** 2 * np.ones(self.centred.shape[1]) for point in points])
            for name in ("amplitude", "noise")
        )
        noise += self.least_noise**2 + JITTER * signal
        errors, log_variances = np.zeros((2, len(points), *self.centred.shape))
        for weight, (values, vectors) in zip(weights.T[:, :, None], self._decompositions(), strict=True):
            for m, coordinates in enumerate(matmul(self.centred.T, vectors)):
                if m == 0 or points[0]["noise"].ndim:
                    damping = 1.0 / (signal[:, m, None] * values.T + noise[:, m, None])
                    precisions = matmul(damping, vectors.T**2)
                log_variances[:, :, m] -= weight * np.log(precisions)
                errors[:, :, m] += weight * matmul(damping * coordinates, vectors.T) / precisions
        variances = np.maximum(np.exp(log_variances) - noise[:, None], 0.0) / self.scales**2
        return list(map(Cavities, self.exact.observations.y - errors / self.scales, variances))

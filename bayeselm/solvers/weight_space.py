"""The posterior of a linear readout whose rows share one noise: on hidden states (ELM and BELM), or on inducing points.

One eigendecomposition then serves every amplitude and noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..data.rows import EncodedRows
from ..kernels.base import Kernel
from ..linalg.arrays import Array, Cached, gram, matmul, row_norms
from ..linalg.sums import RowSums, Spectrum
from .covariance import Features
from .hyperparameters import Point, Spread, noise_variance, signal_variance


@dataclass(frozen=True, eq=False)
class NystromFeatures:
    """φ(z) = L⁻¹k(U, z) for inducing states U with kernel matrix LLᵀ, so that φᵀφ' approximates k."""

    states: Features
    kernel: Kernel
    inducing: Array
    factor: Array

    @classmethod
    def choose(cls, states: Features, kernel: Kernel, candidates: Array, size: int) -> "NystromFeatures":
        """Take up to `size` candidate rows, each time the one that those already taken explain least."""
        H = states(candidates)
        factor, pivots, rank, _ = lapack.dpstrf(kernel.matrix(H, H).T, lower=True, tol=1e-12)
        rank = min(rank, size)
        return cls(states, kernel, H[pivots[:rank] - 1], np.asfortranarray(np.tril(factor[:rank, :rank])))

    @property
    def width(self) -> int:
        return len(self.inducing)

    def __call__(self, Z: Array) -> Array:
        cross = self.kernel.matrix(self.states(Z), self.inducing)
        return solve_triangular(self.factor, cross.T, lower=True, overwrite_b=True, check_finite=False).T


@dataclass(frozen=True, eq=False)
class LinearPosterior(Cached):
    """Ridge regression on features, read as a Gaussian posterior with ridge = σ²/a².

    On Nyström features, the part of the kernel that they miss joins the latent variance.
    """

    features: Features | NystromFeatures
    spectrum: Spectrum
    ridge: Array
    noise_variance: Array
    intercept_share: Array
    """(g,): a row's weight in the intercept; times the noise variance, the intercept's variance."""
    deterministic: bool = False
    """A least-squares fit, which claims no latent variance: its `noise_variance` covers all its error."""
    rows: EncodedRows | None = None
    """All training rows, kept only where draws move the relevance and so the spectrum."""

    @classmethod
    def of(
        cls, features: Features | NystromFeatures, spectrum: Spectrum, point: Point, spread: Spread
    ) -> "LinearPosterior":
        noise = noise_variance(point, spread)
        has_intercept = isinstance(features, Features)
        intercept_share = has_intercept / (spectrum.count + noise / spread.deviation**2)
        return cls(features, spectrum, noise / signal_variance(point), noise, intercept_share)

    def at(self, point: Point, spread: Spread) -> "LinearPosterior":
        """Without `rows` the features stay as they are, and only the amplitude and the noise move."""
        if self.rows is None or not isinstance(self.features, Features):
            return self.of(self.features, self.spectrum, point, spread)
        features = replace(self.features, relevance=point["relevance"])
        spectrum = Spectrum.of(RowSums.of(features(self.rows.Z), self.rows.Y), self.rows.Y.shape[1])
        return self.of(features, spectrum, point, spread)

    def extended(self, Z: Array, Y: Array) -> "LinearPosterior":
        old, H = self.spectrum.as_sums(factored=not self.ridge.any()), self.features(Z)
        if isinstance(self.features, NystromFeatures):
            # These sums are about a fixed origin, not about the mean.
            added = gram(np.hstack([H, Y]) - old.mean)
            sums, intercept_share = (
                replace(old, count=old.count + len(Z), matrix=old.matrix + added),
                self.intercept_share,
            )
        else:
            sums, intercept_share = (
                old.merge(RowSums.of(H, Y, old.factored)),
                1.0 / (1.0 / self.intercept_share + len(Z)),
            )
        rows = self.rows and self.rows.followed_by(
            EncodedRows(Z, Y, np.arange(len(self.rows), len(self.rows) + len(Z)))
        )
        return replace(self, spectrum=Spectrum.of(sums, Y.shape[1]), intercept_share=intercept_share, rows=rows)

    @cached_property
    def _weights(self) -> Array:
        return matmul(self.spectrum.basis, self.spectrum.rotated_weights(self.ridge))

    def mean(self, Z: Array) -> Array:
        return self._mean(self.features(Z))

    def mean_function(self) -> Callable[[Array], Array]:
        features, weights = self.features, self._weights
        state_origin, target_origin = self.spectrum.state_origin, self.spectrum.target_origin
        return lambda Z: matmul(features(Z) - state_origin, weights) + target_origin

    def _mean(self, H: Array) -> Array:
        return matmul(H - self.spectrum.state_origin, self._weights) + self.spectrum.target_origin

    def _missed(self, H: Array) -> Array:
        if not isinstance(self.features, NystromFeatures):
            return np.zeros((len(H), 1))
        return np.maximum(1.0 - row_norms(H), 0.0)[:, None] * (self.noise_variance / self.ridge)

    def moments(self, Z: Array) -> tuple[Array, Array]:
        H = self.features(Z)
        if self.deterministic:
            return self._mean(H), np.zeros((len(H), len(self.noise_variance)))
        leverage = matmul(self.spectrum.rotate(H) ** 2, self.spectrum.damping(self.ridge)) + self.intercept_share
        return self._mean(H), leverage * self.noise_variance + self._missed(H)

    def covariance(self, Z: Array, group: int) -> Array:
        if self.deterministic:
            return np.zeros((len(Z), len(Z)))
        H = self.features(Z)
        root = self.spectrum.rotate(H) * np.sqrt(self.spectrum.damping(self.ridge)[:, group])
        covariance = matmul(root, root.T) + self.intercept_share[group]
        if isinstance(self.features, NystromFeatures):
            states = self.features.states(Z)
            covariance += (self.features.kernel.matrix(states, states) - matmul(H, H.T)) / self.ridge[group]
        return covariance * self.noise_variance[group]

    def leave_one_out(self, rows: EncodedRows) -> tuple[Array, Array]:
        H, Y = self.features(rows.Z), rows.Y
        rotated, share = self.spectrum.rotate(H), self.intercept_share
        residuals, freedom = self.spectrum.leave_one_out(rotated, Y, self.ridge, share, rows.weights, rows.groups)
        if self.deterministic:
            return Y - residuals, np.zeros_like(freedom)
        return Y - residuals, (1.0 / freedom - 1.0) * self.noise_variance + self._missed(H)

    def draw_weights(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """One exact draw of the weights (u, M) and of the intercept (M,), for centred states."""
        deviations = np.sqrt(self.spectrum.damping(self.ridge) * self.noise_variance)
        weights = self._weights + matmul(self.spectrum.basis, deviations * rng.normal(size=self._weights.shape))
        intercept = rng.normal(self.spectrum.target_origin, np.sqrt(self.intercept_share * self.noise_variance))
        return weights, intercept

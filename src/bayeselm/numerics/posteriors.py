"""Posteriors over the latent function at fixed hyperparameters.

Means are (m, M). Variances are (m, g), where g is 1 when the outputs share their noise and M otherwise.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .arrays import Array, Indices, matmul, row_norms
from .hyperparameters import output_groups
from .kernel_evidence import factorise
from .kernels import kernel_matrix
from .sums import Spectrum
from .units import HiddenMap


class Posterior(Protocol):
    @property
    def noise_variance(self) -> Array:
        """(g,)."""

    def mean(self, Z: Array) -> Array:
        """The mean alone, which is cheaper than `moments`."""

    def moments(self, Z: Array) -> tuple[Array, Array]:
        """The mean and the latent variance."""

    def covariance(self, Z: Array, group: int) -> Array:
        """The latent covariance (m, m) of one group of outputs."""

    def leave_one_out(self, Z: Array, Y: Array, positions: Indices) -> tuple[Array, Array]:
        """The mean and latent variance of the training rows at `positions`, each predicted from the rest."""


class Cached:
    """A dataclass whose cached properties are rebuilt on demand, and so left out of pickles and copies."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@dataclass(frozen=True, eq=False)
class Features:
    """Hidden states at a fixed relevance, shifted and divided by a length scale."""

    hidden: HiddenMap
    relevance: Array | None = None
    origin: Array | float = 0.0
    length_scale: float = 1.0

    def __call__(self, Z: Array) -> Array:
        H = self.hidden.states(Z, self.relevance)
        if self.length_scale == 1.0 and not np.any(self.origin):
            return H
        return (H - self.origin) / self.length_scale


@dataclass(frozen=True, eq=False)
class NystromFeatures:
    """φ(z) = L⁻¹k(U, z) for inducing states U with kernel matrix LLᵀ, so that φᵀφ' approximates k."""

    states: Features
    kernel: str
    inducing: Array
    factor: Array

    @classmethod
    def choose(cls, states: Features, kernel: str, candidates: Array, size: int) -> "NystromFeatures":
        """Take up to `size` candidate rows, each time the one that those already taken explain least."""
        H = states(candidates)
        factor, pivots, rank, _ = lapack.dpstrf(kernel_matrix(kernel, H, H).T, lower=True, tol=1e-12)
        rank = min(rank, size)
        return cls(states, kernel, H[pivots[:rank] - 1], np.asfortranarray(np.tril(factor[:rank, :rank])))

    def __call__(self, Z: Array) -> Array:
        cross = kernel_matrix(self.kernel, self.states(Z), self.inducing)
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
    own_share: Array
    """(g,): a row's weight in the intercept; times the noise variance, the intercept's variance."""
    deterministic: bool = False
    """A least-squares fit, which claims no latent variance: its `noise_variance` covers all its error."""

    @cached_property
    def _weights(self) -> Array:
        return matmul(self.spectrum.basis, self.spectrum.rotated_weights(self.ridge))

    def mean(self, Z: Array) -> Array:
        return self._mean(self.features(Z))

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
        leverage = matmul(self.spectrum.rotate(H) ** 2, self.spectrum.damping(self.ridge)) + self.own_share
        return self._mean(H), leverage * self.noise_variance + self._missed(H)

    def covariance(self, Z: Array, group: int) -> Array:
        if self.deterministic:
            return np.zeros((len(Z), len(Z)))
        H = self.features(Z)
        root = self.spectrum.rotate(H) * np.sqrt(self.spectrum.damping(self.ridge)[:, group])
        covariance = matmul(root, root.T) + self.own_share[group]
        if isinstance(self.features, NystromFeatures):
            states = self.features.states(Z)
            covariance += (kernel_matrix(self.features.kernel, states, states) - matmul(H, H.T)) / self.ridge[
                group
            ]
        return covariance * self.noise_variance[group]

    def leave_one_out(self, Z: Array, Y: Array, positions: Indices) -> tuple[Array, Array]:
        H = self.features(Z)
        residuals, freedom = self.spectrum.leave_one_out(
            self.spectrum.rotate(H), Y, self.ridge, self.own_share
        )
        if self.deterministic:
            return Y - residuals, np.zeros_like(freedom)
        return Y - residuals, (1.0 / freedom - 1.0) * self.noise_variance + self._missed(H)

    def draw_weights(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """One exact draw of the weights (u, M) and of the intercept (M,), for centred states."""
        deviations = np.sqrt(self.spectrum.damping(self.ridge) * self.noise_variance)
        weights = self._weights + matmul(
            self.spectrum.basis, deviations * rng.normal(size=self._weights.shape)
        )
        intercept = rng.normal(self.spectrum.target_origin, np.sqrt(self.own_share * self.noise_variance))
        return weights, intercept


@dataclass(frozen=True, eq=False)
class KernelPrior:
    """Outputs are independent, each N(centre, a²k + σ²I)."""

    states: Features
    kernel: str
    centre: Array
    signal_variance: Array
    noise_variance: Array

    @property
    def ridge(self) -> Array:
        return self.noise_variance / self.signal_variance


@dataclass(frozen=True, eq=False)
class ExactPosterior(Cached):
    """A Gaussian process conditioned on all of Z (n, d) and Y (n, M). O(n³) once, then O(n²) a variance."""

    prior: KernelPrior
    Z: Array
    Y: Array
    coefficients: Array
    """(n, M): β = (K + ridge·I)⁻¹(Y − centre), which is all that a mean needs."""

    @classmethod
    def of(cls, prior: KernelPrior, Z: Array, Y: Array) -> "ExactPosterior":
        return cls(prior, Z, Y, np.empty_like(Y))._solved()

    def _solved(self) -> "ExactPosterior":
        for factor, outputs in zip(self._factors, output_groups(len(self._factors)), strict=True):
            centred = self.Y[:, outputs] - self.prior.centre[outputs]
            self.coefficients[:, outputs] = lapack.dpotrs(factor, centred, lower=True)[0]
        return self

    @property
    def noise_variance(self) -> Array:
        return self.prior.noise_variance

    @cached_property
    def _states(self) -> Array:
        return self.prior.states(self.Z)

    @cached_property
    def _factors(self) -> list[Array]:
        K = kernel_matrix(self.prior.kernel, self._states, self._states)
        *others, last = self.prior.ridge
        return [*(factorise(K.copy(), ridge) for ridge in others), factorise(K, last)]

    def _cross(self, Z: Array) -> Array:
        return kernel_matrix(self.prior.kernel, self.prior.states(Z), self._states)

    def _whiten(self, cross: Array, group: int) -> Array:
        return solve_triangular(self._factors[group], cross.T, lower=True, check_finite=False).T

    def mean(self, Z: Array) -> Array:
        return matmul(self._cross(Z), self.coefficients) + self.prior.centre

    def moments(self, Z: Array) -> tuple[Array, Array]:
        cross = self._cross(Z)
        explained = np.column_stack([row_norms(self._whiten(cross, g)) for g in range(len(self._factors))])
        latent = np.maximum(1.0 - explained, 1e-16) * self.prior.signal_variance
        return matmul(cross, self.coefficients) + self.prior.centre, latent

    def covariance(self, Z: Array, group: int) -> Array:
        states, whitened = self.prior.states(Z), self._whiten(self._cross(Z), group)
        unexplained = kernel_matrix(self.prior.kernel, states, states) - matmul(whitened, whitened.T)
        return unexplained * self.prior.signal_variance[group]

    def leave_one_out(self, Z: Array, Y: Array, positions: Indices) -> tuple[Array, Array]:
        """Row i has mean yᵢ − βᵢ/(B⁻¹)ᵢᵢ and variance a²/(B⁻¹)ᵢᵢ, where B = K + ridge·I."""
        precision = np.column_stack(
            [row_norms(np.triu(lapack.dtrtri(factor, lower=True)[0].T)) for factor in self._factors]
        )[positions]
        latent = np.maximum(self.prior.signal_variance / precision - self.noise_variance, 0.0)
        return Y - self.coefficients[positions] / precision, latent

    def extended(self, Z: Array, Y: Array) -> "ExactPosterior":
        """The posterior given k more rows, by bordering the Cholesky factors. Cost O(n²k)."""
        states, cross = self.prior.states(Z), self._cross(Z)
        n, corner = len(self.Z), kernel_matrix(self.prior.kernel, states, states)
        factors = []
        for g, old in enumerate(self._factors):
            border = self._whiten(cross, g)
            factor = np.zeros((n + len(Z), n + len(Z)), order="F")
            factor[:n, :n], factor[n:, :n] = old, border
            factor[n:, n:] = factorise(corner - matmul(border, border.T), self.prior.ridge[g])
            factors.append(factor)
        targets = np.vstack([self.Y, Y])
        grown = replace(self, Z=np.vstack([self.Z, Z]), Y=targets, coefficients=np.empty_like(targets))
        vars(grown).update(_factors=factors, _states=np.vstack([self._states, states]))
        return grown._solved()

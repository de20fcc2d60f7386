"""A Gaussian mixture of weighted rows under conjugate priors, and its MAP by expectation-maximisation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...linalg.arrays import Array, Indices, gram, matmul, row_norms

CovarianceType = Literal["full", "diag", "spherical"]

# The share of a component's fair number of rows that its prior is worth.
_SHRINKAGE = 0.5


@dataclass(frozen=True, eq=False)
class MixturePrior:
    """A prior worth s = `strength` imagined rows for each component, which vanishes with s.

    With weights α, means μ, precisions Λ and κ = `mean_strength`, its log density is, up to a constant,

        Σⱼ s log αⱼ + ½ s log|Λⱼ| − ½ s ψ tr Λⱼ − ½ κ (μⱼ − m)ᵀ Λⱼ (μⱼ − m).

    That is a Dirichlet on α, a Wishart or gamma on each Λ, and a normal on each μ given its Λ. No variance can
    fall below sψ / (rows + s), so no component collapses onto a row or a one-hot column.
    """

    covariance: CovarianceType
    mean: Array
    """(d,): m."""
    variance: float
    """ψ."""
    strength: float

    @classmethod
    def for_context(cls, Z: Array, context: Array, n_components: int, covariance: CovarianceType) -> "MixturePrior":
        """The default for rows Z (n, d) with weights `context` (n,).

        The strength grows with the rows. A fixed one would let a large table shrink a component to a sliver along
        a discrete column, which suits a density but makes a unit that responds to nothing nearby.
        """
        mass = float(context.sum())
        return cls(
            covariance,
            context @ Z / (mass or 1.0),
            cell_variance(Z, n_components),
            1.0 + _SHRINKAGE * mass / n_components,
        )

    @property
    def mean_strength(self) -> float:
        return 0.01 * self.strength


def cell_variance(Z: Array, n_cells: int) -> float:
    """The variance, along one dimension, of each of k equal cells that tile rows Z (n, d): var(Z) / k^(2/d)."""
    return (float(Z.var(axis=0).mean()) or 1.0) * n_cells ** (-2.0 / Z.shape[1])


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weights (k,), means (k, d) and covariances: (k, d, d) if full, else their diagonals (k, d)."""

    weights: Array
    means: Array
    covariances: Array

    @property
    def is_full(self) -> bool:
        return self.covariances.ndim == 3

    def whiteners(self) -> Array:
        """Triangular W (k, d, d) with WWᵀ = Σ⁻¹, or their diagonals (k, d). Cost O(kd³) if full."""
        if self.is_full:
            return np.linalg.inv(np.linalg.cholesky(self.covariances)).transpose(0, 2, 1)
        return self.covariances**-0.5


class WeightedRows:
    """Rows Z (n, d) with weights f (n,) under a prior: the two steps of EM.

    The objective is Σₙ fₙ log Σⱼ αⱼ N(zₙ | μⱼ, Σⱼ) plus the log prior. A step costs O(nkd), or O(nkd²) with full
    covariances, and holds O(nk + nd) numbers.
    """

    def __init__(self, Z: Array, weights: Array, prior: MixturePrior) -> None:
        self._weights = weights
        self._prior = prior
        # About the prior mean, raw moments lose little to cancellation and the prior's terms simplify.
        self._offsets = Z - prior.mean
        self._powers = np.hstack([self._offsets, self._offsets**2])

    def maximise(self, shares: Array) -> Mixture:
        """The best mixture, given each component's share (k, n) of each row's weight.

        With Nⱼ = Σₙ rⱼₙ and offsets x = z − m: αⱼ ∝ Nⱼ + s, μⱼ − m = Σₙ rⱼₙxₙ / (Nⱼ + κ), and
        Σⱼ = (Σₙ rⱼₙxₙxₙᵀ − (Nⱼ + κ)(μⱼ − m)(μⱼ − m)ᵀ + sψI) / (Nⱼ + s).
        """
        prior = self._prior
        counts = shares.sum(axis=1, keepdims=True)
        padded = counts + prior.strength
        moments, d = matmul(shares, self._powers), len(prior.mean)
        sums, squares = moments[:, :d], moments[:, d:]
        shifts = sums / (counts + prior.mean_strength)
        floor = prior.strength * prior.variance
        if prior.covariance == "full":
            scatters = np.array([gram(self._offsets * np.sqrt(share)[:, None]) for share in shares])
            covariances = (scatters - sums[:, :, None] * shifts[:, None] + floor * np.eye(d)) / padded[:, None]
        else:
            covariances = (np.maximum(squares - sums * shifts, 0.0) + floor) / padded
            if prior.covariance == "spherical":
                covariances[:] = covariances.mean(axis=1, keepdims=True)
        return Mixture(padded[:, 0] / padded.sum(), prior.mean + shifts, covariances)

    def expect(self, mixture: Mixture) -> tuple[Array, float]:
        """The shares rⱼₙ = fₙ p(j | zₙ) as (k, n), and the objective."""
        prior = self._prior
        shifts, whiteners = mixture.means - prior.mean, mixture.whiteners()
        if mixture.is_full:
            log_roots = np.log(whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
            shift_norms = row_norms(np.einsum("kd,kde->ke", shifts, whiteners))
            pairs = zip(shifts, whiteners, strict=True)
            exponents = -0.5 * np.array([row_norms(matmul(self._offsets - shift, W)) for shift, W in pairs])
            constants = log_roots
        else:
            precisions = whiteners**2
            log_roots = np.log(whiteners).sum(axis=1)
            shift_norms = row_norms(shifts * whiteners)
            exponents = matmul(np.hstack([precisions * shifts, -0.5 * precisions]), self._powers.T)
            constants = log_roots - 0.5 * shift_norms
        log_weights = np.log(mixture.weights)
        exponents += (constants + log_weights - 0.5 * len(prior.mean) * np.log(2.0 * np.pi))[:, None]
        peaks = exponents.max(axis=0)
        exponents -= peaks
        # The floor keeps the shares clear of subnormal numbers, which are slow.
        shares = np.exp(np.maximum(exponents, -200.0, out=exponents), out=exponents)
        totals = shares.sum(axis=0)
        shares *= self._weights / totals
        log_prior = (
            prior.strength * (log_weights.sum() + log_roots.sum() - 0.5 * prior.variance * (whiteners**2).sum())
            - 0.5 * prior.mean_strength * shift_norms.sum()
        )
        return shares, float((self._weights * (peaks + np.log(totals))).sum() + log_prior)

    def steps(self, mixture: Mixture) -> Iterator[tuple[Mixture, float]]:
        """The start and each of its endless successors, with their objectives, which never fall."""
        while True:
            shares, objective = self.expect(mixture)
            yield mixture, objective
            mixture = self.maximise(shares)

    def climb(self, start: Mixture, tolerance: float, max_steps: int = 200) -> Mixture:
        """Run EM until a step gains less than `tolerance` for each unit of weight."""
        least_gain, previous = tolerance * self._weights.sum(), -np.inf
        steps = self.steps(start)
        for _ in range(max_steps + 1):
            mixture, objective = next(steps)
            if objective - previous < least_gain:
                break
            previous = objective
        return mixture


def matching_order(reference: Mixture, draw: Mixture) -> Indices:
    """The order (k,) of a draw's components that best matches a reference's, to undo a swap of labels.

    It minimises Σⱼ αⱼ KL(referenceⱼ ‖ draw) plus the cross-entropy of the weights. Cost O(k²d³ + k³) if full.
    """
    whiteners = draw.whiteners()
    gaps = reference.means[:, None] - draw.means
    if draw.is_full:
        precisions = whiteners @ whiteners.transpose(0, 2, 1)
        spread = np.einsum("ide,jde->ij", reference.covariances, precisions)
        spread += np.einsum("ijd,jde,ije->ij", gaps, precisions, gaps)
        roots = whiteners.diagonal(axis1=1, axis2=2)
    else:
        spread = ((reference.covariances[:, None] + gaps**2) * whiteners**2).sum(axis=2)
        roots = whiteners
    cost = 0.5 * spread - np.log(roots).sum(axis=1) - np.log(draw.weights)
    return linear_sum_assignment(reference.weights[:, None] * cost)[1]

"""Heteroscedastic noise, whose width varies with the inputs and with the level of the latent function.

The log width is a Bayesian linear model on ramps of each input and of the level. It is fitted to the rows'
leave-one-out errors, by Fisher scoring, and its prior variances are chosen by the evidence at each step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import ndtri

from ..linalg.arrays import Array, blocks, gram, matmul, priorities
from ..priors import Point
from .observations import Cavities, Observations

_KNOTS = np.array([0.01, 0.2, 0.4, 0.6, 0.8, 0.99])
_LEVEL_SHARES = (0.05, 0.5, 0.95)
_PRIOR_DEVIATIONS = np.geomspace(0.02, 3.0, 14)
_SCORING_STEPS = 8


def _ramps(columns: Array, knots: Array) -> Array:
    """Each column's rise from one knot (K, d) to the next, and their sum, which carries a trend."""
    runs = np.diff(knots, axis=0)
    rises = np.clip((columns[:, None] - knots[:-1]) / np.where(runs > 0.0, runs, np.inf), 0.0, 1.0)
    return np.concatenate([rises, rises.sum(axis=1, keepdims=True)], axis=1)


@dataclass(frozen=True, eq=False)
class NoiseFunction:
    knots: Array
    """(K, d + 1): quantiles of each encoded input, and lastly of the level."""
    coefficients: Array
    """(K, d + 1)."""
    intercept: float
    limits: tuple[float, float]
    """The least and greatest log width among the training rows."""

    def precisions(self, Z: Array, level: Array) -> Array:
        """Each row's precision relative to the likelihood's own noise, (n, 1), at latent means `level` (n, 1)."""
        chunks = (_ramps(np.hstack([Z[rows], level[rows]]), self.knots) for rows in blocks(len(Z), 4_096))
        rises = np.concatenate([np.einsum("nkd,kd->n", ramps, self.coefficients) for ramps in chunks])
        log_widths = np.clip(self.intercept + rises, *self.limits)
        return np.exp(-2.0 * log_widths)[:, None]


@dataclass(frozen=True, eq=False)
class NoiseFit:
    function: NoiseFunction
    precisions: Array
    """(n, 1): each training row's, as fitted to the other rows."""
    gain: float
    """In the leave-one-out log density, over noise of one width."""


def fit_noise(Z: Array, level: Array, observations: Observations, point: Point, cavities: Cavities) -> NoiseFit:
    """Cost O(nu² + u³) for u ramps."""
    # A row's own target moves its leave-one-out level, if only a little, and ramps would read the error off that. So
    # the level is a draw from the cavity, whose spread is far greater than the leak.
    standard = ndtri((priorities(np.arange(len(Z)) + 2**41)[:, None] + 0.5) / (2.0**64 + 2**12))
    columns = np.hstack([Z, level + standard * np.sqrt(cavities.variance)])
    knots = np.quantile(columns, _KNOTS, axis=0, method="nearest")
    ramps = _ramps(columns, knots)
    origin = ramps.mean(axis=0)
    ramps -= origin
    spreads = (ramps**2).mean(axis=0).sum(axis=0)
    is_level = np.arange(len(spreads)) == len(spreads) - 1
    spreads = np.where(is_level, spreads[-1], spreads[:-1].sum()) + 1e-12
    designs = []
    for share in _LEVEL_SHARES:
        scales = np.broadcast_to(np.sqrt(np.where(is_level, share, 1.0 - share) / spreads), origin.shape).ravel()
        used = ramps.reshape(len(Z), -1).any(axis=0)
        designs.append(_Ramps(ramps.reshape(len(Z), -1)[:, used] * scales[used], scales, used))

    def log_mass(log_widths: Array) -> Array:
        return observations.with_precisions(np.exp(-2.0 * log_widths)[:, None]).tilted(point, cavities).log_mass[:, 0]

    fitted, lowest = np.zeros(len(Z)), observations.likelihood.least_log_width(**observations.values(point))
    for _ in range(_SCORING_STEPS):
        scores = (log_mass(fitted + 1e-5) - log_mass(fitted)) / 1e-5
        # The scores' own variance is the information, which makes the fit cautious where tails are heavy.
        information = max(float(np.mean(scores**2)), 0.05)
        response = fitted + scores / information
        _, design, ridge = max((design.best(response, information) for design in designs), key=lambda found: found[0])
        weights, leverage = design.solve(response, ridge)
        last, fitted = fitted, np.maximum(response.mean() + design.features @ weights, lowest)
        if np.abs(fitted - last).max() < 0.03:
            break
    leverage = leverage + 1.0 / len(Z)
    held_out = np.clip((fitted - leverage * response) / (1.0 - leverage), fitted.min(), fitted.max())
    coefficients = np.zeros(origin.size)
    coefficients[design.used] = weights * design.scales[design.used]
    intercept = float(response.mean() - coefficients @ origin.ravel())
    limits = float(fitted.min()), float(fitted.max())
    function = NoiseFunction(knots, coefficients.reshape(origin.shape), intercept, limits)
    gain = log_mass(held_out).sum() - log_mass(np.zeros(len(Z))).sum()
    return NoiseFit(function, np.exp(-2.0 * held_out)[:, None], float(gain))


class _Ramps:
    """Centred features, on whose principal axes any ridge is cheap to try."""

    def __init__(self, features: Array, scales: Array, used: Any) -> None:
        self.features, self.scales, self.used = features, scales, used
        is_wide = features.shape[1] > len(features)
        values, axes = linalg.eigh(gram(features.T if is_wide else features), driver="evd")
        kept = values > 1e-10 * values.max(initial=0.0)
        self.values, axes = values[kept], axes[:, kept]
        self.left = axes if is_wide else matmul(features, axes) / np.sqrt(self.values)

    def best(self, response: Array, information: float) -> tuple[float, "_Ramps", float]:
        """The greatest log evidence up to a constant, and the ridge that gives it."""
        signals = information * _PRIOR_DEVIATIONS[:, None] ** 2 * self.values
        energies = information * ((response - response.mean()) @ self.left) ** 2
        evidence = 0.5 * (energies * signals / (1.0 + signals) - np.log1p(signals)).sum(axis=1)
        return float(evidence.max()), self, float(1.0 / (information * _PRIOR_DEVIATIONS[evidence.argmax()] ** 2))

    def solve(self, response: Array, ridge: float) -> tuple[Array, Array]:
        """The weights, and each row's leverage."""
        dual = self.left @ (((response - response.mean()) @ self.left) / (self.values + ridge))
        return dual @ self.features, self.left**2 @ (self.values / (self.values + ridge))

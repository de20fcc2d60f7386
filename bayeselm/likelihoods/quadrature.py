"""Integrals over a normal latent value."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from ..linalg.arrays import LOG_TWO_PI, Array, Tensor

_GRID = np.linspace(-7.0, 7.0, 29)
_MOST_ZOOMS = 12


class Tilted(NamedTuple):
    """log ∫ p(y | f) N(f | mean, variance) df, and its first two derivatives in the mean."""

    log_mass: Array
    slope: Array
    curvature: Array

    def where(self, is_kept: Any, other: "Tilted") -> "Tilted":
        return Tilted(*(np.where(is_kept, own, others) for own, others in zip(self, other, strict=True)))


class Moments(NamedTuple):
    mean: Array
    variance: Array
    latent_variance: Array
    """The part of the variance that more training rows would remove."""


def normal_nodes(count: int) -> tuple[Array, Array]:
    """Nodes and weights for the mean over a standard normal. An even grid copes with kinks, unlike Gauss's."""
    nodes = np.linspace(-5.0, 5.0, count)
    weights = np.exp(-0.5 * nodes**2)
    return nodes, weights / weights.sum()


def along_nodes(values: dict[str, Tensor]) -> dict[str, Any]:
    """Parameters with a last axis added, to broadcast against quadrature nodes."""
    return {name: np.asarray(value)[..., None] for name, value in values.items()}


def tilted_by_quadrature(log_density: Callable[[Array], Array], mean: Array, variance: Array) -> Tilted:
    """On a grid that closes in on the integrand. `log_density` takes f with the nodes on a last axis."""
    mean, variance = (part[..., None] for part in np.broadcast_arrays(mean, variance))
    centre, width = mean, np.sqrt(variance)
    for _ in range(_MOST_ZOOMS):
        f = centre + width * _GRID
        terms = np.fmax(log_density(f) - 0.5 * (f - mean) ** 2 / variance, -1e300)
        top = terms.max(axis=-1, keepdims=True)
        weights = np.exp(terms - top)
        total = weights.sum(axis=-1, keepdims=True)
        shift = weights @ _GRID[:, None] / total
        spread = np.sqrt((weights * (_GRID - shift) ** 2).sum(axis=-1, keepdims=True) / total)
        log_mass = top + np.log(total * width * (_GRID[1] - _GRID[0])) - 0.5 * (np.log(variance) + LOG_TWO_PI)
        centre, found = centre + width * shift, (width * spread) ** 2
        if ((np.abs(shift) < 1.5) & (spread > 0.5) & (spread < 1.3)).all():
            break
        # Mass at the grid's edge is a sign to look further, not closer.
        width = width * np.where(np.abs(shift) > 5.0, 2.0, np.maximum(spread, 0.15))
    slope, curvature = (centre - mean) / variance, (found - variance) / variance**2
    return Tilted(np.where(top > -1e299, log_mass, -np.inf)[..., 0], slope[..., 0], curvature[..., 0])


def normal_interval(low: Array, high: Array, mean: Array, variance: Array) -> Tilted:
    """log P(low < x < high) for x ~ N(mean, variance), with its derivatives. Either end may be infinite."""
    parts = np.broadcast_arrays(low, high, mean, variance)
    # Most rows lie on no pile and are not censored, so their interval is the whole line.
    has_end, found = (parts[0] != -np.inf) | (parts[1] != np.inf), np.zeros((3, *parts[0].shape))
    found[:, has_end] = _with_an_end(*(part[has_end] for part in parts))
    return Tilted(*found)


def _with_an_end(low: Array, high: Array, mean: Array, variance: Array) -> Tilted:
    deviation = np.sqrt(variance)
    lower, upper = (np.clip((end - mean) / deviation, -1e6, 1e6) for end in (low, high))
    # Reflected into the left tail, where the distribution function keeps its precision.
    sign = np.where(lower + upper > 0.0, -1.0, 1.0)
    lower, upper = np.minimum(sign * lower, sign * upper), np.maximum(sign * lower, sign * upper)
    log_upper = log_ndtr(upper)
    log_mass = log_upper + np.log(np.maximum(-np.expm1(log_ndtr(lower) - log_upper), 1e-300))
    at_lower, at_upper = (np.exp(-0.5 * (end**2 + LOG_TWO_PI) - log_mass) for end in (lower, upper))
    slope = at_lower - at_upper
    curvature = np.clip(lower * at_lower - upper * at_upper - slope**2, -1.0, 0.0)
    return Tilted(log_mass, sign * slope / deviation, curvature / variance)

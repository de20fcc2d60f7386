"""What the Bayesian readouts share: their hyperparameters, and the noise variance that these imply.

A point maps names to positive arrays. `amplitude` and `noise` are standard deviations in the units of the
targets: scalars when all outputs share them, else one for each output. `length_scale` (kernels only) is a
scalar, and `relevance` (optional) has an entry for each input column.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..linalg.arrays import Array
from ..priors import Point

Evidence = Callable[[Point], tuple[float, Point]]
"""The log marginal likelihood at a point, and its gradient. It may raise `numpy.linalg.LinAlgError`."""

JITTER = 1e-9
"""Times the squared amplitude, added to the noise variance so that every covariance factorises."""


@dataclass(frozen=True, eq=False)
class Spread:
    """The targets' scale, (g,): g is 1 when the outputs share their noise, as classes do, else their number."""

    deviation: Array
    """What the priors are relative to. Never zero."""
    floor: Array
    """Added to the noise in quadrature, so that a noise-free fit has an optimum."""

    @classmethod
    def of(cls, variances: Array, means: Array, are_classes: bool) -> "Spread":
        if are_classes:
            variances, means = variances.mean(keepdims=True), np.abs(means).max(keepdims=True)
        deviation, size = np.sqrt(variances), np.where(means == 0.0, 1.0, np.abs(means))
        deviation = np.where(deviation > 1e-13 * np.abs(means), deviation, 1e-6 * size)
        # The rows of a class have equal targets, so without a real floor the evidence grows without bound as
        # a relevance squeezes them together.
        return cls(deviation, deviation * (0.3 if are_classes else 1e-6))

    @property
    def n_groups(self) -> int:
        return len(self.deviation)


def flatten(point: Point, like: Point) -> Array:
    """The entries of `point` as one vector, in the order of `like`."""
    return np.concatenate([np.ravel(point[name]) for name in like])


def unflatten(vector: Array, like: Point) -> Point:
    """The inverse of `flatten`."""
    point, start = {}, 0
    for name, value in like.items():
        point[name] = vector[start : start + value.size].reshape(value.shape)
        start += value.size
    return point


def noise_variance(point: Point, spread: Spread) -> Array:
    """σ² with its floors, (g,)."""
    return np.atleast_1d(point["noise"] ** 2 + spread.floor**2 + JITTER * point["amplitude"] ** 2)


def signal_variance(point: Point) -> Array:
    """The squared amplitude, (g,)."""
    return np.atleast_1d(point["amplitude"] ** 2)


def output_groups(n_groups: int) -> list[slice]:
    """The outputs that share each amplitude and noise, and so one factorisation."""
    return [slice(None)] if n_groups == 1 else [slice(m, m + 1) for m in range(n_groups)]


def deviation_gradients(point: Point, d_signal: Array, d_noise: Array) -> Point:
    """Chain gradients in `signal_variance` and `noise_variance` to the amplitude and the noise."""
    shape = np.shape(point["noise"])
    return {
        "amplitude": 2.0 * point["amplitude"] * (d_signal + JITTER * d_noise).reshape(shape),
        "noise": 2.0 * point["noise"] * d_noise.reshape(shape),
    }

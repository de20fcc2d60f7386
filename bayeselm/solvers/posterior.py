"""What every posterior over the latent function offers, at fixed hyperparameters.

Means are (m, M). Variances are (m, g), where g is 1 when the outputs share their noise and M otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..data.rows import EncodedRows
from ..hidden.units import HiddenMap
from ..linalg.arrays import Array
from .hyperparameters import Point, Spread, noise_variance, signal_variance


class Posterior(Protocol):
    @property
    def noise_variance(self) -> Array:
        """(g,)."""

    def at(self, point: Point, spread: Spread) -> "Posterior":
        """The posterior given the same rows, at other hyperparameters."""

    def extended(self, Z: Array, Y: Array) -> "Posterior":
        """The posterior given further rows, at the same hyperparameters."""

    def mean(self, Z: Array) -> Array:
        """The mean alone, which is cheaper than `moments`."""

    def mean_function(self) -> Callable[[Array], Array]:
        """`mean`, holding no square matrix of its own, so that one can be kept for each draw."""

    def moments(self, Z: Array) -> tuple[Array, Array]:
        """The mean and the latent variance."""

    def covariance(self, Z: Array, group: int) -> Array:
        """The latent covariance (m, m) of one group of outputs."""

    def leave_one_out(self, rows: EncodedRows) -> tuple[Array, Array]:
        """The mean and latent variance of some training rows, each predicted from all the others."""


@dataclass(frozen=True, eq=False)
class Features:
    """Hidden states at a fixed relevance, shifted and divided by a length scale."""

    hidden: HiddenMap
    relevance: Array | None = None
    origin: Array | float = 0.0
    length_scale: float = 1.0

    @property
    def width(self) -> int:
        return self.hidden.units.size

    def __call__(self, Z: Array) -> Array:
        H = self.hidden.states(Z, self.relevance)
        if self.length_scale == 1.0 and not np.any(self.origin):
            return H
        return (H - self.origin) / self.length_scale


@dataclass(frozen=True, eq=False)
class KernelPrior:
    """Outputs are independent, each N(centre, a²k + σ²I)."""

    states: Features
    kernel: str
    centre: Array
    signal_variance: Array
    noise_variance: Array

    @classmethod
    def of(cls, hidden: HiddenMap, kernel: str, point: Point, spread: Spread, rows: EncodedRows) -> "KernelPrior":
        """The prior centred on `rows`. Centring the states too keeps their distances accurate."""
        relevance = point.get("relevance")
        origin = hidden.states(rows.Z, relevance).mean(axis=0)
        states = Features(hidden, relevance, origin, float(point["length_scale"]))
        return cls(states, kernel, rows.Y.mean(axis=0), signal_variance(point), noise_variance(point, spread))

    def at(self, point: Point, spread: Spread) -> "KernelPrior":
        states = replace(self.states, relevance=point.get("relevance"), length_scale=float(point["length_scale"]))
        return KernelPrior(states, self.kernel, self.centre, signal_variance(point), noise_variance(point, spread))

    @property
    def ridge(self) -> Array:
        return self.noise_variance / self.signal_variance

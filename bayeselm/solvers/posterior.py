"""What every posterior over the latent function offers, at fixed hyperparameters.

Means are (m, M). Variances are (m, g), where g is 1 when the outputs share their noise and M otherwise.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..data.rows import EncodedRows
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel
from ..linalg.arrays import Array, Indices
from .covariance import Covariance, Features, Term
from .hyperparameters import Point, Spread, noise_variance, signal_variance


class Posterior(Protocol):
    def extended(self, Z: Array, Y: Array, variances: Array | None = None) -> "Posterior":
        """The posterior given further rows, at the same hyperparameters. `variances` are the rows' own noise."""

    def mean(self, Z: Array) -> Array:
        """The mean alone, which is cheaper than `moments`."""

    def moments(self, Z: Array) -> tuple[Array, Array]:
        """The mean and the latent variance."""

    def covariance(self, Z: Array, group: int) -> Array:
        """The latent covariance (m, m) of one group of outputs."""

    def leave_one_out(self, rows: EncodedRows, variances: Array | None = None) -> tuple[Array, Array]:
        """The mean and latent variance of some training rows, each predicted from all the others.

        Their positions count the rows that the posterior was given, and their targets and noise are as given.
        """


@dataclass(frozen=True, eq=False)
class KernelPrior:
    """Outputs are independent, each N(centre, a²k + σ²I). A row may add a noise of its own."""

    covariance: Covariance
    centre: Array
    signal_variance: Array
    noise_variance: Array
    group_variance: float = 0.0
    """Of an effect that the rows of one group share. A predicted row is of a new group."""

    @classmethod
    def of(cls, hidden: HiddenMap, kernel: Kernel, point: Point, spread: Spread, rows: EncodedRows) -> "KernelPrior":
        """One part, centred on `rows`. Centring the states too keeps their distances accurate."""
        origin = hidden.states(rows.Z, point.get("relevance")).mean(axis=0)
        covariance = Covariance((Term(Features(hidden, origin=origin), kernel),))
        return cls(covariance, rows.Y.mean(axis=0), np.ones(1), np.ones(1)).at(point, spread)

    def at(self, point: Point, spread: Spread) -> "KernelPrior":
        """A prior of one part, at other hyperparameters."""
        (term,) = self.covariance.terms
        states = replace(term.states, relevance=point.get("relevance"), length_scale=float(point["length_scale"]))
        covariance = Covariance((Term(states, term.kernel),))
        return KernelPrior(covariance, self.centre, signal_variance(point), noise_variance(point, spread))

    @property
    def ridge(self) -> Array:
        return self.noise_variance / self.signal_variance

    def ridges(self, variances: Array | None, n_rows: int) -> Array:
        """Each row's noise in units of the squared amplitude, (n, g)."""
        own = np.zeros((n_rows, 1)) if variances is None else variances
        return (self.noise_variance + own) / self.signal_variance


def same_group(groups: Indices) -> Array:
    return (groups[:, None] == groups).astype(float)


def stacked(old: Array | None, new: Array | None) -> Array | None:
    """The noise of old rows and of new ones, either of which may be shared by the outputs."""
    if old is None or new is None:
        return None
    width = max(old.shape[1], new.shape[1])
    return np.vstack([np.broadcast_to(part, (len(part), width)) for part in (old, new)])

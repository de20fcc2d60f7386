"""Training targets under a likelihood, and the Gaussian sites that stand in for them.

A site is a pseudo-target with a precision. Expectation propagation (EP) chooses it so that, times the latent
function's distribution given all other rows (the cavity), it has the mean and variance that the true likelihood gives.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..linalg.arrays import Array, Indices, Mask
from ..priors import Point
from .base import Likelihood, Tilted

_LEAST_GAIN = 1e-5
"""The least share of the cavity's variance that a site removes. A heavy tail would make it negative."""


class Sites(NamedTuple):
    targets: Array
    """(n, L), for L latent functions."""
    variances: Array
    """(n, L), or (n, 1) if they share their noise."""

    def take(self, rows: Indices | Mask | slice) -> "Sites":
        return Sites(self.targets[rows], self.variances[rows])


class Cavities(NamedTuple):
    """The latent function at some rows, given the others."""

    mean: Array
    variance: Array

    def sites(self, tilted: Tilted) -> Sites:
        gain = np.clip(-tilted.curvature * self.variance, _LEAST_GAIN, 1.0 - 1e-12)
        return Sites(self.mean + tilted.slope * self.variance / gain, self.variance * (1.0 - gain) / gain)

    def pulls(self, sites: Sites) -> Array:
        """What the sites do to these cavities, (2, n, L): the shift of the mean, and the log rise in precision."""
        shift = (sites.targets - self.mean) * self.variance / (self.variance + sites.variances)
        return np.array([shift, np.log1p(self.variance / sites.variances)])

    def pulled(self, pulls: Array) -> Sites:
        """The inverse of `pulls`."""
        return Sites(self.mean - pulls[0] / np.expm1(-pulls[1]), self.variance / np.expm1(pulls[1]))


@dataclass(frozen=True, eq=False)
class Observations:
    likelihood: Likelihood
    names: tuple[str, ...]
    """Of the likelihood's parameters."""
    y: Array
    """(n, L)."""
    weights: Array | None = None
    """(n, 1): each row's relative precision."""
    exposure: Array | None = None

    def take(self, rows: Indices | Mask | slice) -> "Observations":
        weights, exposure = (None if part is None else part[rows] for part in (self.weights, self.exposure))
        return replace(self, y=self.y[rows], weights=weights, exposure=exposure)

    def values(self, point: Point) -> dict[str, Any]:
        return row_values(self.likelihood, {name: point[name] for name in self.names}, self.weights, self.exposure)

    def tilted(self, point: Point, cavities: Cavities) -> Tilted:
        if self.weights is None or self.likelihood.scale is not None:
            return self.likelihood.tilted(self.y, *cavities, **self.values(point))
        return self.likelihood.tempered(self.y, *cavities, self.weights, **self.values(point))

    def exact_sites(self, point: Point) -> Sites | None:
        found = self.likelihood.exact_sites(self.y, **self.values(point))
        if found is None:
            return None
        # Only one-hot targets have several columns here, and they share their noise.
        return Sites(found[0], np.broadcast_to(found[1], self.y.shape)[:, :1])

    def sites(self, point: Point, cavities: Cavities) -> Sites:
        return self.exact_sites(point) or cavities.sites(self.tilted(point, cavities))

    def scores(self, point: Point, cavities: Cavities, log_mass: Array) -> dict[str, Array]:
        """The derivative of each row's log mass, (n,), in each of the likelihood's parameters."""
        scores = {}
        for name in self.names:
            step = 1e-6 * (abs(float(point[name])) + 1e-3 * (name != self.likelihood.scale))
            moved = self.tilted(point | {name: point[name] + step}, cavities).log_mass
            scores[name] = (moved - log_mass).sum(axis=1) / step
        return scores


def row_values(
    likelihood: Likelihood, values: dict[str, Any], weights: Array | None, exposure: Array | None
) -> dict[str, Any]:
    """What the likelihood's methods receive for rows with these weights and exposures."""
    if weights is not None and likelihood.scale is not None:
        values = values | {likelihood.scale: values[likelihood.scale] / np.sqrt(weights)}
    return values if exposure is None else values | {"exposure": exposure}

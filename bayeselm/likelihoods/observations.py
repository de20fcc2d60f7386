"""Training targets under a likelihood, and the Gaussian sites that stand in for them.

A site is a pseudo-target with a precision. Expectation propagation (EP) chooses it so that, times the latent
function's distribution given all other rows (the cavity), it has the mean and variance that the true likelihood gives.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..linalg.arrays import Array, Indices, Mask, Math, Tensor
from ..priors import Parameter, Point
from .base import Likelihood
from .quadrature import Tilted, along_nodes, tilted_by_quadrature

_LEAST_GAIN = 1e-5
"""The least share of the cavity's variance that a site removes. A heavy tail would make it negative."""


SCATTER = "scatter_log_odds"
"""The hyperparameter that says how much of an average row's noise is scatter, which no weight reduces."""


def with_scatter(weights: Tensor, point: Point, math: Math = np) -> Tensor:
    """The rows' precisions, given weights that average 1."""
    if weights is None or SCATTER not in point:
        return weights
    odds = math.exp(point[SCATTER])
    return (1.0 + odds) / (1.0 / weights + odds)


def product(first: Tensor, second: Tensor) -> Tensor:
    """Of two factors, either of which may be absent."""
    return second if first is None else first if second is None else first * second


class Sites(NamedTuple):
    targets: Array
    """(n, L), for L latent functions."""
    variances: Array
    """(n, L), or (n, 1) if they share their noise."""

    def take(self, rows: Indices | Mask | slice) -> "Sites":
        return Sites(self.targets[rows], self.variances[rows])

    def counted(self, counts: Array | None) -> "Sites":
        """Each as the product of this many equal sites."""
        return self if counts is None else Sites(self.targets, self.variances / counts)

    def with_width(self, width: int) -> "Sites":
        return Sites(self.targets, np.broadcast_to(self.variances, (len(self.targets), width)))

    def followed_by(self, other: "Sites") -> "Sites":
        return Sites(np.vstack([self.targets, other.targets]), np.vstack([self.variances, other.variances]))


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
    parameters: dict[str, Parameter]
    """The likelihood's."""
    y: Array
    """(n, L)."""
    weights: Array | None = None
    """(n, 1): each row's relative precision, as the user states it."""
    data: dict[str, Array] = field(default_factory=dict)
    """Each row's exposure, and whatever else the likelihood reads of it, as (n, 1)."""
    censored: Array | None = None
    """(n, 1): 1 where the true value is above y, -1 where it is below, and 0 where it is y."""

    entry: Array | None = None
    """(n, 1): what y had to exceed for its row to be seen, or else 0."""
    precisions: Array | None = None
    """(n, 1): further factors on the weights, from noise that varies."""

    def with_precisions(self, precisions: Array | None) -> "Observations":
        return replace(self, precisions=product(self.precisions, precisions))

    def row_precisions(self, point: Point) -> Array | None:
        return product(with_scatter(self.weights, point), self.precisions)

    def values(self, point: Point) -> dict[str, Any]:
        """What the likelihood's methods receive."""
        values = {name: point[name] for name in self.parameters if name != SCATTER} | self.data
        precisions = self.row_precisions(point)
        return values if precisions is None else self.likelihood.weighted(values, precisions)

    def tilted(self, point: Point, cavities: Cavities) -> Tilted:
        values = self.values(point)
        if self.entry is not None and self.entry.any():
            return self._given_entry(cavities, values)
        if self.weights is None or self.likelihood.scale is not None:
            found = self.likelihood.tilted(self.y, *cavities, **values)
        else:
            found = self.likelihood.tempered(self.y, *cavities, self.weights, **values)
        if self.censored is None:
            return found
        low, high = np.where(self.censored > 0, self.y, -np.inf), np.where(self.censored < 0, self.y, np.inf)
        return found.where(self.censored == 0, self.likelihood.tilted_interval(low, high, *cavities, **values))

    def _given_entry(self, cavities: Cavities, values: dict[str, Any]) -> Tilted:
        """Each row's density, or its bound's probability, over its probability of having lasted until its entry."""
        assert self.entry is not None and self.censored is not None
        values, (y, side, entry) = (
            along_nodes(values),
            (each[..., None] for each in (self.y, self.censored, self.entry)),
        )
        start, never = np.where(entry > 0.0, entry, -np.inf), np.full(y.shape, np.inf)

        def log_between(low: Array, high: Array, f: Array) -> Array:
            return self.likelihood.tilted_interval(low, high, f, np.zeros(y.shape), **values).log_mass

        def log_density(f: Array) -> Array:
            of_bound = log_between(np.where(side > 0, y, start), np.where(side < 0, y, never), f)
            own = np.where(side == 0, self.likelihood.log_density(y, f, **values), of_bound)
            return own - log_between(start, never, f)

        return tilted_by_quadrature(log_density, *cavities)

    def exact_sites(self, point: Point) -> Sites | None:
        if any(each is not None and each.any() for each in (self.censored, self.entry)):
            return None
        if (found := self.likelihood.exact_sites(self.y, **self.values(point))) is None:
            return None
        return Sites(found[0], found[1] * np.ones((len(self.y), 1)))

    def sites(self, point: Point, cavities: Cavities) -> Sites:
        return self.exact_sites(point) or cavities.sites(self.tilted(point, cavities))

    def scores(self, point: Point, cavities: Cavities, log_mass: Array) -> dict[str, Array]:
        """The derivative of each row's log mass in each of the likelihood's parameters, with the rows last."""
        scores = {}
        for name in self.parameters:
            value, scores[name] = point[name], np.empty((*point[name].shape, len(self.y)))
            for index in np.ndindex(value.shape):
                step = np.zeros(value.shape)
                step[index] = 1e-6 * (abs(value[index]) + (0.0 if self.parameters[name].is_positive else 1e-3))
                rise = self.tilted(point | {name: value + step}, cavities).log_mass - log_mass
                if self.likelihood.is_gaussian:
                    # The rest of this gradient is exact, and a central difference costs next to nothing here.
                    rise = 0.5 * (rise + log_mass - self.tilted(point | {name: value - step}, cavities).log_mass)
                scores[name][index] = rise.sum(axis=1) / step[index]
        return scores

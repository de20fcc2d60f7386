"""The general readout: a sum of parts, under any likelihood."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..data.rows import EncodedRows
from ..errors import DataWarning, warn
from ..hidden.forest import Forest
from ..likelihoods.base import Likelihood
from ..likelihoods.class_link import class_codes
from ..likelihoods.classes import ClassLikelihood
from ..likelihoods.continuous import Continuous, freedom
from ..likelihoods.forecast import Forecast
from ..likelihoods.observations import Cavities, Observations, Sites, row_values
from ..likelihoods.varying_noise import NoiseFunction, weighted
from ..linalg.arrays import Array, Indices
from ..model.graph import Graph
from ..priors import Parameter, Point, with_priors
from ..solvers.basis import Basis, BasisPosterior
from ..solvers.covariance import SumOfParts
from ..solvers.exact import ExactPosterior
from ..solvers.latent_evidence import LatentEvidence
from ..solvers.posterior import KernelPrior, Posterior
from .base import Readout, by_chunks, in_chunks

_MOST_CACHED_BYTES = 200_000_000
_ROOM_ABOVE = 0.5


def observed(likelihood: Likelihood, names: Sequence[str], rows: EncodedRows) -> Observations:
    y = rows.Y
    if isinstance(likelihood, ClassLikelihood):
        y = likelihood.coded(class_codes(y), y.shape[1] + 1)
    return Observations(likelihood, tuple(names), y, rows.weights, rows.exposure)


def prior_at(model: SumOfParts, point: Point) -> KernelPrior:
    signal, between = np.atleast_1d(point["amplitude"] ** 2), float(point.get("group_deviation", 0.0)) ** 2
    return KernelPrior(model.covariance(point), model.centre, signal, model.jitter * signal, between)


def small_posterior(
    model: SumOfParts, point: Point, rows: EncodedRows, sites: Sites
) -> BasisPosterior | ExactPosterior:
    """Given rows that are few enough for any method: in weight space if every part is linear."""
    prior = prior_at(model, point)
    if model.is_linear and rows.groups is None:
        return BasisPosterior.of(prior, Basis(prior.covariance), rows.Z, *sites)
    return ExactPosterior.of(prior, rows.Z, *sites, rows.groups)


def _tilted(forecast: Forecast, forest: Forest, votes: Array) -> Forecast:
    """With what the forest adds to each class's log probability, so that latent draws keep their spread."""
    assert isinstance(forecast.likelihood, ClassLikelihood)
    own = forecast.likelihood.log_probabilities(forecast.means, forecast.latent_variances, **forecast.values)
    return replace(forecast, values=forecast.values | {"tilt": forest.mixed(own, votes) - own})


@dataclass(frozen=True, eq=False, kw_only=True)
class LatentReadout(Readout):
    model: SumOfParts
    likelihood: Likelihood
    names: tuple[str, ...]
    """Of the likelihood's parameters."""
    posterior: Posterior
    sites: Sites
    """Of the rows at `positions`."""
    rows: EncodedRows
    """Those that the graph was given. Their weights include any varying noise."""
    given_weights: Array | None = None
    """The weights of those rows as the user gave them."""
    is_whole: bool = True
    """Whether the posterior is conditioned on those rows alone, so that it can be made again at other values."""
    noise: NoiseFunction | None = None
    doubted: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    shares: dict[str, float] = field(default_factory=dict)
    averaged: Point | None = None
    """Draws from the Laplace approximation, on a first axis, that a fit without chains averages over."""
    highest: float = np.inf
    """The greatest fitted value of the latent function."""
    forest: Forest | None = None
    group_spread: NoiseFunction | None = None
    """Scales a new group's effect from row to row."""

    @property
    def likelihood_name(self) -> str:
        return self.likelihood.name

    @property
    def outliers(self) -> Indices:
        return self.doubted

    @property
    def part_shares(self) -> dict[str, float]:
        return self.shares

    @property
    def takes_exposure(self) -> bool:
        return self.rows.exposure is not None

    @property
    def deviation(self) -> Array:
        return np.array([self.model.spread])

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {name: parameter.dims for name, parameter in self.model.parameters().items()}

    @property
    def coords(self) -> dict[str, list[str]]:
        return {"part": self.model.names}

    @cached_property
    def _parameters(self) -> dict[str, Parameter]:
        own = self.likelihood.parameters(observed(self.likelihood, self.names, self.rows).y)
        return with_priors(self.model.parameters() | own, self.priors)

    def is_positive(self, name: str) -> bool:
        return self._parameters[name].is_positive

    def graph(self, coords: dict[str, list[str]]) -> Graph:
        """Its sites settle closely, since a sampler needs a density that hardly depends on where they started."""
        return Graph(self.evidence(1e-3), self._parameters, self.point, coords | self.coords)

    def shown(self, values: Point) -> Point:
        """`amplitude` and `noise` become deviations in the units of y, at a typical row."""
        if isinstance(self.likelihood, Continuous) and self.likelihood.heavy_tails:
            return values | {"degrees_of_freedom": np.asarray(freedom(values))}
        if "noise" in values:
            return values
        amplitude = np.asarray(values["amplitude"])
        if isinstance(self.likelihood, ClassLikelihood):
            return values | {"noise": np.ones_like(amplitude)}
        own: dict[str, Any] = {name: values[name] for name in self.names}
        if self.rows.exposure is not None:
            own["exposure"] = np.median(self.rows.exposure)
        step, centre = 0.1 * self.model.spread, np.full(amplitude.shape, self.model.centre[0])
        (low, _), (_, variance), (high, _) = (self.likelihood.given(centre + side * step, **own) for side in (-1, 0, 1))
        shown = {"amplitude": amplitude * np.abs(high - low) / (2.0 * step), "noise": np.sqrt(variance)}
        return values | {name: np.asarray(value) for name, value in shown.items()} | {"latent_amplitude": amplitude}

    def evidence(self, tolerance: float = 0.02) -> LatentEvidence:
        """That of the graph."""
        observations = observed(self.likelihood, self.names, self.rows)
        return LatentEvidence(self.model, self.rows.Z, observations, self.rows.groups, tolerance)

    def _points(self) -> list[Point] | None:
        return self.chains.points(self.n_components) if self.is_whole and self.chains is not None else None

    def _posteriors(self, points: Sequence[Point] | None) -> Iterator[tuple[Point, Posterior]]:
        if points is None:
            yield self.point, self.posterior
            return
        evidence = self.evidence()
        for point in points:
            yield point, small_posterior(self.model, point, self.rows, evidence.approximation(point).sites)

    @cached_property
    def _kept(self) -> list[tuple[Point, Posterior]] | None:
        """The components that predictions average over, if they are small enough to keep."""
        points = self._points()
        size = 8 * len(self.rows) * (self.sites.targets.size + sum(part.hidden.units.size for part in self.model.parts))
        return None if points and size * len(points) > _MOST_CACHED_BYTES else list(self._posteriors(points))

    def _component(
        self, point: Point, mean: Array, variance: Array, weights: Array | None, exposure: Array | None
    ) -> Forecast:
        own = {name: point[name] for name in self.names}
        weights = (1.0 if weights is None else weights) / self.widening
        values = row_values(self.likelihood, own, weights, exposure)
        values = {name: np.reshape(value, (1, -1, 1)) for name, value in values.items()}
        return Forecast(mean[None], variance[None] * self.widening, self.likelihood, values)

    @cached_property
    def _drawn_means(self) -> list[Callable[[Array], Array]]:
        """The posterior mean at each of the Laplace draws, given the same sites."""
        if self.averaged is None or not self.is_whole:
            return []
        points = (
            dict(zip(self.averaged, map(np.asarray, values), strict=True))
            for values in zip(*self.averaged.values(), strict=True)
        )
        return [small_posterior(self.model, point, self.rows, self.sites).mean_function() for point in points]

    def _latent(self, posterior: Posterior, Z: Array) -> tuple[Array, Array]:
        mean, variance = posterior.moments(Z)
        if self.group_spread is not None:
            variance = variance + self._group_excess(posterior, Z)[:, None]
        if self._drawn_means:
            means = np.array([drawn(Z) for drawn in self._drawn_means])
            between = means.var(axis=0)
            mean, variance = (
                means.mean(axis=0),
                variance + (between if variance.shape == mean.shape else between.mean(axis=1, keepdims=True)),
            )
        if self.likelihood.is_exponential:
            # An exponential magnifies any error, so a rise beyond all fitted values is believed only if it is sure.
            room = (_ROOM_ABOVE * self.model.spread) ** 2
            mean = mean - np.maximum(mean - self.highest, 0.0) * variance / (variance + room)
        return mean, variance

    def forecast(self, Z: Array, exposure: Array | None = None) -> Forecast:
        components = self._kept or self._posteriors(self._points())
        parts = [(point, Cavities(*by_chunks(partial(self._latent, each), Z))) for point, each in components]
        level = np.mean([latent.mean for _, latent in parts], axis=0)
        weights = None if self.noise is None else self.noise.precisions(Z, level)
        forecast = Forecast.pooled([self._component(point, *latent, weights, exposure) for point, latent in parts])
        return forecast if self.forest is None else _tilted(forecast, self.forest, self.forest.trees.votes(Z))

    def mean(self, Z: Array, exposure: Array | None = None) -> Array:
        if isinstance(self.likelihood, Continuous) and self.likelihood.is_plain and self._kept:
            functions = self._drawn_means or [each.mean for _, each in self._kept]
            return by_chunks(lambda part: [np.mean([mean(part) for mean in functions], axis=0)], Z)[0]
        return super().mean(Z, exposure)

    def check(self, Z: Array) -> None:
        self.posterior.mean(Z)
        if self.forest is not None:
            self.forest.trees.votes(Z)

    def cavities(self, rows: EncodedRows) -> Cavities:
        """The latent function at some training rows, each without whatever the posterior took from it."""
        placed, is_known = self._places(rows)
        mean, variance = np.empty((2, len(rows), self.sites.targets.shape[1]))
        if is_known.any():
            sites = self.sites.take(placed.positions[is_known])
            known = replace(placed[is_known], Y=sites.targets, groups=None)
            mean[is_known], variance[is_known] = in_chunks(
                lambda part: self.posterior.leave_one_out(known[part], sites.variances[part]), len(known)
            )
        if not is_known.all():
            mean[~is_known], variance[~is_known] = by_chunks(self.posterior.moments, rows.Z[~is_known])
        return Cavities(mean, np.maximum(variance, 1e-14 * self.model.spread**2))

    def observations(self, rows: EncodedRows, level: Array) -> Observations:
        """With any varying noise, at these latent means, in their weights."""
        found = observed(self.likelihood, self.names, rows)
        if not isinstance(self.likelihood, ClassLikelihood):
            found = replace(found, y=np.clip(found.y, *self.likelihood.support))
        return found if self.noise is None else weighted(found, self.noise.precisions(rows.Z, level))

    def at_rows(self, rows: EncodedRows, cavities: Cavities) -> Forecast:
        return self._component(self.point, *cavities, self.observations(rows, cavities.mean).weights, rows.exposure)

    def held_out(self, rows: EncodedRows, points: Sequence[Point] | None = None) -> Forecast:
        """At `points`, the rows must be among those of the graph."""
        if points is None:
            forecast, forest = self.at_rows(rows, self.cavities(rows)), self.forest
            return (
                forecast if forest is None else _tilted(forecast, forest, forest.held_out_votes(rows.Z, rows.positions))
            )
        places, evidence = np.searchsorted(self.rows.positions, rows.positions), self.evidence()
        own, plain = self.rows[places], replace(self, widening=np.ones(1))
        found = ((point, evidence.approximation(point).cavities) for point in points)
        parts = [
            plain._component(point, mean[places], variance[places], own.weights, own.exposure)
            for point, (mean, variance) in found
        ]
        return Forecast.pooled(parts)

    def covariance(self, Z: Array, component: int, output: int) -> Array:
        posterior = self._posterior_of(component)
        return (posterior.covariance(Z, output) + np.diag(self._group_excess(posterior, Z))) * self.widening[0]

    def _posterior_of(self, component: int) -> Any:
        points = self._points()
        chosen = self._kept or list(self._posteriors(points and [points[component % len(points)]]))
        return chosen[component % len(chosen)][1]

    def _group_excess(self, posterior: Any, Z: Array) -> Array:
        """What `group_spread` adds to the one variance that the posterior gives every new group."""
        if self.group_spread is None:
            return np.zeros(len(Z))
        return posterior.prior.group_variance * (1.0 / self.group_spread.precisions(Z, posterior.mean(Z))[:, 0] - 1.0)

    def group_variance(self, Z: Array, component: int) -> Array:
        if not self.model.has_groups:
            return np.zeros(len(Z))
        posterior = self._posterior_of(component)
        return (posterior.prior.group_variance + self._group_excess(posterior, Z)) * self.widening[0]

    def draw_weights(self, points: Sequence[Point], rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        """For linear parts: at each point, one draw of the weights on the centred states (u, L), and of the level."""
        for _, posterior in self._posteriors(points):
            assert isinstance(posterior, BasisPosterior)
            covariance, drawn = posterior.prior.covariance, posterior.draw_weights(rng)
            units = [
                np.full(term.states.width, np.sqrt(term.share) / term.states.length_scale) for term in covariance.terms
            ]
            yield (
                drawn[:-1] * np.concatenate(units)[:, None],
                self.model.centre + drawn[-1] * np.sqrt(covariance.constant),
            )

    def sites_for(self, rows: EncodedRows) -> Sites:
        """Each row's site, with this posterior standing in for what all other rows say about it."""
        shape = len(rows), self.sites.targets.shape[1]
        if self.noise is None and (exact := self.observations(rows, np.empty(shape)).exact_sites(self.point)):
            return exact
        cavities = self.cavities(rows)
        return self.observations(rows, cavities.mean).sites(self.point, cavities)

    def can_take(self, rows: EncodedRows) -> bool:
        return isinstance(self.likelihood, ClassLikelihood) or not self.likelihood.is_beyond(rows.Y).any()

    def _within_reach(self, rows: EncodedRows) -> EncodedRows:
        """A target beyond the likelihood would spoil every prediction, so it counts as the nearest known one."""
        if self.can_take(rows):
            return rows
        Y, is_beyond, known = rows.Y.copy(), self.likelihood.is_beyond(rows.Y), np.unique(self.rows.Y)
        Y[is_beyond] = known[np.searchsorted((known[1:] + known[:-1]) / 2.0, Y[is_beyond])]
        warn(
            f"The likelihood {self.likelihood.name!r} was fitted to earlier rows, and cannot take {is_beyond.sum():,} "
            f"of the new targets: {rows.Y[is_beyond][0]:g} was counted as {Y[is_beyond][0]:g}, the nearest earlier "
            'one. Fit all the rows afresh, or start with likelihood="gaussian".',
            DataWarning,
        )
        return replace(rows, Y=Y)

    def extended(self, rows: EncodedRows, guide: "LatentReadout | None" = None) -> "LatentReadout":
        rows = self._within_reach(rows)
        targets, variances = (guide or self).sites_for(rows)
        variances = np.broadcast_to(variances, (len(rows), self.sites.variances.shape[1]))
        grown = replace(self, posterior=self.posterior.extended(rows.Z, targets, variances), is_whole=False)
        if guide is not None and isinstance(self.posterior, BasisPosterior):
            return grown
        assert self.positions is not None
        sites = Sites(np.vstack([self.sites.targets, targets]), np.vstack([self.sites.variances, variances]))
        grown = replace(grown, sites=sites, positions=np.r_[self.positions, rows.positions])
        if (known := self.known_rows()) is None:
            return grown
        weighted_rows = replace(rows, weights=self.observations(rows, self.posterior.mean(rows.Z)).weights)
        given_weights = known.followed_by(rows).weights
        return replace(grown, rows=self.rows.followed_by(weighted_rows), given_weights=given_weights, is_whole=True)

    def known_rows(self) -> EncodedRows | None:
        return replace(self.rows, weights=self.given_weights) if self.is_whole else None

"""A fitted Bayesian model: its hyperparameters, and the posterior of its latent function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from ..distributions.forecast import Forecast
from ..distributions.joint import JointCovariance
from ..errors import DataWarning, warn
from ..gp.evidence import LatentEvidence
from ..gp.gp import GP, Coords
from ..gp.neighbours import NeighbourPosterior
from ..gp.posterior import Posterior
from ..gp.process import JITTER, latents_by_factor
from ..gp.spectral import InterpolatedEvidence, SpectralEvidence
from ..graphs.graph import Graph
from ..likelihoods.base import Likelihood
from ..likelihoods.interval import Interval
from ..likelihoods.observations import Cavities, Observations, Sites, product, with_scatter
from ..linalg.arrays import Array, Indices, Mask
from ..priors import Point, Prior
from ..table.rows import EncodedRows, Inputs
from ..table.support import Support
from .base import LatentMember
from .extrapolation import Damping, Reach

AnyPosterior = Posterior | NeighbourPosterior

SETTLED = 0.02
"""In nats: how closely the sites settle for a prediction."""
_MOST_CACHED_BYTES, _MOST_CACHED_PLAIN_BYTES = 200_000_000, 20_000_000
"""Under plain noise a component is one factorisation, so fewer are worth keeping."""
_FEWEST_ROWS_TO_INTERPOLATE, _ROWS_FOR_REACH = 100, 500


@dataclass(frozen=True, eq=False, kw_only=True)
class BayesianMember(LatentMember):
    gp: GP
    """At the best hyperparameters, on the rows of its graph."""
    posterior: Any
    """A `Posterior` or a `NeighbourPosterior`, given the whole table."""
    is_whole: bool = True
    """Whether the posterior is exact, and conditioned on those rows alone."""
    is_summed: bool = False
    """Whether its graph instead holds the amplitude and the noise alone, given the sums of all the rows."""
    leverage: Array | None = None
    """(n, L): of the graph's rows on the hyperparameters."""
    shares: dict[str, float] = field(default_factory=dict)
    n_components: int = 100
    """How many of the draws a prediction averages over."""
    damping: Damping | None = None

    @classmethod
    def of(cls, gp: GP) -> "BayesianMember":
        """Conditioned on the GP's own rows."""
        kept = replace(gp, cavities=None, complaint=None)
        return cls(gp=kept, posterior=gp.posterior(), log_evidence=gp.log_evidence, shares=gp.part_shares())

    def with_gp(self, **changes: Any) -> Self:
        return replace(self, gp=replace(self.gp, **changes))

    def within(self, support: Support) -> Self:
        """A model that would cross the target's floor or ceiling stops there instead, as a reader would."""
        bounded = Interval.within(self.likelihood, support)
        return self if bounded is self.likelihood else replace(self.with_gp(likelihood=bounded), is_summed=False)

    @property
    def rows(self) -> EncodedRows:
        return self.gp.rows

    @property
    def point(self) -> Point:
        return self.gp.point

    @property
    def likelihood(self) -> Likelihood:
        return self.gp.likelihood

    @property
    def likelihood_name(self) -> str:
        return self.likelihood.name

    @property
    def member_weights(self) -> dict[str, float]:
        return {self.likelihood.name: 1.0}

    @property
    def kernel(self) -> str:
        return self.gp.prior.covariance.main.kernel.name

    @property
    def kernel_expression(self) -> str:
        return str(self.gp.prior.covariance)

    @property
    def priors(self) -> dict[str, Prior]:
        return {name: self.gp.parameters[name].prior for name in self.graph_point}

    @property
    def part_shares(self) -> dict[str, float]:
        return self.shares

    @property
    def takes_exposure(self) -> bool:
        return self.rows.exposure is not None

    @property
    def predicts_counts(self) -> bool:
        return self.likelihood.is_discrete

    @property
    def left_out(self) -> Indices:
        return np.setdiff1d(self.outliers, self.posterior.positions)

    @property
    def is_additive(self) -> bool:
        return self.likelihood.is_additive

    @property
    def directed(self) -> Sequence[int]:
        return self.gp.prior.directed

    @property
    def deviation(self) -> Array:
        return np.atleast_1d(self.gp.prior.spread)

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {name: parameter.dims for name, parameter in self.gp.parameters.items()}

    @property
    def coords(self) -> dict[str, list[str]]:
        return self.gp.coords

    def shown(self, values: Point) -> Point:
        return self.gp.shown(values)

    @property
    def graph_point(self) -> Point:
        return {name: self.point[name] for name in ("amplitude", "noise")} if self.is_summed else self.point

    def _noise_variance(self, point: Point) -> Array:
        """Of a row of average weight, as the sums have it."""
        likelihood: Any = self.likelihood
        return np.atleast_1d(likelihood.variance(point["noise"]) + JITTER * point["amplitude"] ** 2)

    @property
    def spectral_evidence(self) -> SpectralEvidence:
        return self._spectral_evidence

    @cached_property
    def _spectral_evidence(self) -> SpectralEvidence:
        likelihood: Any = self.likelihood
        level = self.gp.prior.level.reshape(self.gp.prior.spread.shape)
        return SpectralEvidence(self.posterior.sums, self._noise_variance(self.point), likelihood.least_noise, level)

    def graph(self, coords: Coords, tolerance: float = 1e-3) -> Graph:
        """By default its sites settle closely, since a sampler's density must hardly depend on where they started."""
        evidence = self.spectral_evidence if self.is_summed else self.gp.evidence_within(tolerance)
        return Graph(evidence, self.gp.parameters, self.graph_point, coords | self.coords)

    def interpolation(self, low: float, high: float, n_nodes: int) -> InterpolatedEvidence:
        return InterpolatedEvidence(self.gp.evidence_within(SETTLED), self.point, low, high, n_nodes)

    @property
    def can_interpolate(self) -> bool:
        has_one_scale = self.point.keys() == {"amplitude", "noise", "length_scale"} and not self.gp.prior.level.any()
        return self.gp.has_plain_noise and has_one_scale and len(self.rows) >= _FEWEST_ROWS_TO_INTERPOLATE

    def posterior_at(self, point: Point, evidence: LatentEvidence | None = None) -> AnyPosterior:
        """At other hyperparameters. It must be whole or summed."""
        if self.is_summed:
            old, factors = self.posterior, self._noise_variance(self.point) / self._noise_variance(point)
            ridge = JITTER * (self.point["amplitude"] ** 2 / factors - point["amplitude"] ** 2)
            sites = Sites(old.sites.targets, old.sites.variances / factors + ridge)
            return replace(
                old,
                process=replace(old.process, amplitude=np.atleast_1d(point["amplitude"])),
                sites=sites,
                sums=old.sums.scaled(factors),
            )
        evidence = evidence or self.gp.evidence_within(SETTLED)
        sites = evidence.observations.exact_sites(point) or evidence.state(point).solution.sites
        return Posterior.exact(self.gp.prior.at(point), self.rows, sites)

    @cached_property
    def _points(self) -> list[Point]:
        """Those that predictions average over, if not the best alone."""
        if self.chains is None or not (self.is_whole or self.is_summed):
            return []
        return [self.point | each for each in self.chains.points(self.n_components)]

    def _each_posterior(self) -> Iterator[tuple[Point, AnyPosterior]]:
        if not self._points:
            return iter([(self.point, self.posterior)])
        evidence = self.gp.evidence_within(SETTLED)
        return ((point, self.posterior_at(point, evidence)) for point in self._points)

    @cached_property
    def _kept(self) -> list[tuple[Point, AnyPosterior]] | None:
        """The components, if they are small enough to keep."""
        width = max(len(self.rows), sum(part.leaves[0].hidden.units.size for part in self.gp.prior.covariance.parts))
        size = 16 * width**2 * len(self.gp.prior.centre) * len(self._points)
        most = _MOST_CACHED_PLAIN_BYTES if self.gp.has_plain_noise else _MOST_CACHED_BYTES
        return None if size > most else list(self._each_posterior())

    @cached_property
    def _for_means(self) -> list[AnyPosterior]:
        return (
            [each for _, each in self._kept]
            if self._kept
            else [each.without_factors() for _, each in self._each_posterior()]
        )

    def latent(self, posterior: AnyPosterior, rows: Inputs) -> Cavities:
        if self.damping is None:
            return posterior.moments(rows)
        # Doubt moves the mean only through a transform, a link or a bound.
        most_added = np.inf if self.likelihood.is_additive else self.deviation**2
        return self.damping.moments(posterior.moments, rows, most_added)

    def component(
        self, point: Point, latent: Cavities, data: dict[str, Array], precisions: Array | None, widening: Array
    ) -> Forecast:
        own = {name: point[name] for name in self.gp.likelihood_names}
        by_row = {name: value[None] for name, value in data.items()}
        # A vector parameter keeps its own axis first, but one that goes by output lies along the outputs.
        values = {
            name: value.reshape(1, 1, -1) if self.dims[name] == ("output",) else value[..., None, None, None]
            for name, value in own.items()
        } | by_row
        values = self.likelihood.weighted(
            values, (np.ones((1, 1)) if precisions is None else precisions)[None] / widening
        )
        width = len(latents_by_factor(self.posterior.process, self.posterior.sites.variances))
        return Forecast(latent.mean[None], (latent.variance[:, :width] * widening)[None], self.likelihood, values)

    def plain_forecast(self, rows: Inputs) -> Forecast:
        parts = [(point, self.latent(each, rows)) for point, each in self._kept or self._each_posterior()]
        precisions = self.gp.noise_precisions(rows.Z, np.mean([latent.mean for _, latent in parts], axis=0))
        data = self.gp.row_data(rows)
        return Forecast.pooled(
            [self.component(point, latent, data, precisions, self.widening) for point, latent in parts]
        )

    def plain_mean(self, rows: Inputs) -> Array:
        if not self.is_additive:
            return super().plain_mean(rows)
        mean = reduce(np.add, (each.mean(rows) for each in self._for_means)) / len(self._for_means)
        if self.damping is not None and (are_beyond := self.damping.are_beyond(rows.Z)).any():
            mean[are_beyond] = super().plain_mean(rows[are_beyond])
        return mean

    def with_doubt(self) -> Self:
        """A search for the best row must be free to follow a trend."""
        return self if self.damping is None else replace(self, damping=None)

    def covariance(self, rows: Inputs) -> JointCovariance:
        def among(some: Indices | slice, component: int, latent: int) -> tuple[Array, Array]:
            if self._kept:
                posterior = self._kept[component % len(self._kept)][1]
            else:
                posterior = self.posterior_at(self._points[component % len(self._points)])
            matrix, root = posterior.covariance(rows[some], latent)
            widening = self.widening[latent % len(self.widening)]
            return matrix * widening, root * np.sqrt(widening)

        return among

    @cached_property
    def _reach(self) -> Reach:
        rows = self.rows.whole_groups(_ROWS_FOR_REACH)
        scales = self.gp.prior.covariance.input_scales(self.point)
        variances = self.cavities(rows, rows.folds(self.likelihood.is_for_classes)).variance * self.widening
        return Reach.of(self.rows.at_most(4 * _ROWS_FOR_REACH).Z, scales, variances, self.deviation)

    def is_far(self, Z: Array, forecasts: Sequence[Forecast]) -> Mask:
        return self._reach.excludes(Z, forecasts[0]) if len(self.rows) > 1 else super().is_far(Z, forecasts)

    def check(self, Z: Array) -> None:
        self.posterior.check(Z)

    def observations(self, rows: EncodedRows, level: Array) -> Observations:
        """With any varying noise, at these latent means."""
        return self.gp.observations(rows).with_precisions(self.gp.noise_precisions(rows.Z, level))

    def at_rows(self, rows: EncodedRows, cavities: Cavities, are_held_out: bool = False) -> Forecast:
        precisions = self.gp.noise_precisions(rows.Z, cavities.mean)
        if are_held_out and precisions is not None and self.gp.precisions is not None and self.is_whole:
            is_in_graph = np.isin(rows.positions, self.rows.positions)
            precisions[is_in_graph] = self.gp.precisions[
                np.searchsorted(self.rows.positions, rows.positions[is_in_graph])
            ]
        precisions = product(precisions, with_scatter(rows.weights, self.point))
        return self.component(self.point, cavities, self.gp.row_data(rows), precisions, self.widening)

    def cavities(self, rows: EncodedRows, folds: np.ndarray | None = None) -> Cavities:
        """The latent function at some training rows, each without whatever the posterior took from it or its fold."""
        _, first, places = np.unique(rows.positions, return_index=True, return_inverse=True)  # Copies share theirs.
        mean, variance = self.posterior.held_out(rows[first], None if folds is None else folds[first])
        return Cavities(mean[places], np.maximum(variance[places], 1e-14 * self.gp.prior.spread**2))

    def leave_one_out(self, rows: EncodedRows) -> Forecast:
        return self.at_rows(rows, self.cavities(rows))

    def held_out(self, rows: EncodedRows) -> Forecast:
        return self._without_pull(rows, self.cavities(rows, rows.folds(self.likelihood.is_for_classes)))

    def held_out_alone(self, rows: EncodedRows) -> Forecast:
        """As `held_out`, but with the rest of each row's group known."""
        return self._without_pull(rows, self.cavities(rows))

    def _without_pull(self, rows: EncodedRows, cavities: Cavities) -> Forecast:
        """With what each row gained by moving the hyperparameters taken back."""
        if self.leverage is not None:
            # Rows that came after the fit have no leverage, and a stream's posterior may not know a row singly.
            learned = self.rows.positions[: len(self.leverage)]
            known = np.intersect1d(np.intersect1d(rows.positions, learned), self.posterior.positions)
            places = np.flatnonzero(np.isin(rows.positions, known))
            targets = self.posterior.sites.targets[np.searchsorted(self.posterior.positions, rows.positions[places])]
            errors = targets - cavities.mean[places]
            leverage = self.leverage[np.searchsorted(learned, rows.positions[places])]
            cavities.mean[places] -= errors * leverage / (1.0 - leverage)
        return self.at_rows(rows, cavities, are_held_out=True)

    def sites_for(self, rows: EncodedRows) -> Sites:
        """Each row's site, with this posterior standing in for what all other rows say about it."""
        if self.gp.noise is None and (exact := self.gp.observations(rows).exact_sites(self.point)):
            return exact.counted(rows.counts)
        cavities = self.cavities(rows)
        return self.observations(rows, cavities.mean).sites(self.point, cavities).counted(rows.counts)

    def given_only(self, rows: EncodedRows) -> Self:
        """At the same hyperparameters, as if these had been all its training rows."""
        rows = rows[~self.likelihood.is_beyond(rows.Y)[:, 0]]
        posterior = Posterior.exact(self.posterior.process, replace(rows, counts=None), self.sites_for(rows))
        return replace(self, posterior=posterior, is_whole=False)

    def can_take(self, rows: EncodedRows) -> bool:
        return not self.likelihood.is_beyond(rows.Y).any()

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

    def extended(self, rows: EncodedRows, first: "BayesianMember | None" = None) -> Self:
        rows = self._within_reach(rows)
        posterior = self.posterior.extended(rows, (first or self).sites_for(rows), keep=first is None)
        grown = replace(self, posterior=posterior, damping=self.damping and self.damping.including(rows.Z))
        if first is not None or not self.is_whole:
            return replace(grown, is_whole=False)
        precisions = self.gp.precisions
        if precisions is not None:
            added = self.gp.noise_precisions(rows.Z, self.posterior.mean(rows.inputs))
            precisions = np.vstack([precisions, np.ones((len(rows), 1)) if added is None else added])
        return grown.with_gp(rows=self.rows.followed_by(rows), precisions=precisions)

    def known_rows(self) -> EncodedRows | None:
        return self.rows if self.is_whole else None

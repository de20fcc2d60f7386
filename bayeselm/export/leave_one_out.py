"""Each training row's predictive distribution given all the others, at every draw of the hyperparameters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..distributions.forecast import AnyForecast, Forecast, JointForecast, log_scores
from ..fitted import Fitted
from ..likelihoods.observations import Cavities
from ..linalg.arrays import Array
from ..members.bayesian import SETTLED, BayesianMember
from ..priors import Point
from ..table.rows import EncodedRows
from ..table.targets import class_codes

_INTERPOLATION_TOLERANCE = 0.005
"""In nats a row: the most by which an interpolated leave-one-out term may miss an exact one."""


def pareto_k_limit(n_draws: int) -> float:
    """The largest k at which this many draws give a reliable estimate: ArviZ's `good_k`."""
    return min(1.0 - 1.0 / float(np.log10(max(n_draws, 10))), 0.7)


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    fitted: Fitted
    rows: EncodedRows
    forecast: AnyForecast
    """With a component for each draw, chain after chain; for a MAP fit, just one."""
    note: str | None
    terms: Array | None = None
    """The log likelihood, if it is known more closely than the forecast gives it."""

    @classmethod
    def of(cls, fitted: Fitted, rows: EncodedRows) -> "LeaveOneOut":
        """`rows` are the training rows, or their sample. Those that lack one of several targets are passed over."""
        rows = rows[np.flatnonzero(~np.isnan(rows.Y).any(axis=1))]
        fitted = replace(fitted, readout=fitted.readout.given_training(rows))
        readouts: Any = fitted.readout.by_target
        if fitted.readout.lead.chains is None:
            return cls.on(fitted, rows, fitted.readout.leave_one_out(rows))
        context = "all the others"
        for each in readouts:
            if not each.is_whole:
                rows = rows[np.isin(rows.positions, each.rows.positions)]
                context = context if each.is_summed else f"the {len(each.rows):,} that the sampler was given"
        forecasts = [
            spread_to(own, each, leave_one_out_at(each, [each.point, *each.chains.points()]))
            for each, own in zip(readouts, by_target(rows, len(readouts)), strict=True)
        ]
        return cls.on(fitted, rows, forecasts[0] if len(forecasts) == 1 else JointForecast.of(forecasts), context)

    @classmethod
    def on(
        cls, fitted: Fitted, rows: EncodedRows, forecast: AnyForecast, context: str = "all the others"
    ) -> "LeaveOneOut":
        note = f"Leave-one-out terms cover {len(rows):,} of the {fitted.count:,} rows, each predicted from {context}."
        return cls(fitted, rows, forecast, note if len(rows) < fitted.count else None)

    @property
    def codes(self) -> np.ndarray:
        return class_codes(self.rows.Y)

    @property
    def log_likelihood(self) -> Array:
        """log p(yᵢ | the other rows, θ) as (S, n): of the label, or of all of a row's outputs in the units of y."""
        if self.terms is not None:
            return self.terms
        if self.fitted.link is None:
            return self._log_terms().sum(axis=2)
        return self.fitted.log_probabilities(self.forecast)[:, np.arange(len(self.rows)), self.codes]

    @property
    def log_likelihood_by_output(self) -> Array:
        """(S, n, M). Terms that follow the draws only to first order share that change among the outputs."""
        own = self._log_terms()
        return own + (self.log_likelihood - own.sum(axis=2))[..., None] / own.shape[2]

    def _log_terms(self) -> Array:
        return log_scores(self.forecast, self.rows, self.fitted.readout.support.step)


def by_target(rows: EncodedRows, count: int) -> list[EncodedRows]:
    """The rows of each of the targets that were fitted apart."""
    return [rows] if count == 1 else [rows.of_output(m) for m in range(count)]


def spread_to(rows: EncodedRows, readout: BayesianMember, drawn: Forecast) -> Forecast:
    """The forecast of `rows` at each draw, from that of the graph's rows at the best point and then at each draw.

    Any other row has the fit's own forecast, with the average change in the noise and in the latent variance.
    """
    known = readout.rows
    if np.isin(rows.positions, known.positions).all():
        return drawn.take(np.searchsorted(known.positions, rows.positions)).components(slice(1, None))
    # The draws take the place of the widening, unless that also allows for an approximation.
    best = (replace(readout, widening=np.ones(1)) if readout.approximation == "exact" else readout).leave_one_out(rows)
    places = np.flatnonzero(np.isin(rows.positions, known.positions))
    sources = np.searchsorted(known.positions, rows.positions[places])

    def changed(start: Array, found: Array, is_scale: bool) -> Array:
        free = np.log(found + 1e-9 * found.max()) if is_scale else found
        change = free[..., 1:, :, :] - free[..., :1, :, :]
        if change.shape[-2] > 1:
            own, change = change[..., sources, :], change.mean(axis=-2, keepdims=True).repeat(len(rows), axis=-2)
            change[..., places, :] = own
        return start * np.exp(change) if is_scale else start + change

    values = {name: changed(best.values[name], each, bool((each > 0).all())) for name, each in drawn.values.items()}
    variances = changed(best.latent_variances, drawn.latent_variances, True)
    return Forecast(changed(best.means, drawn.means, False), variances, best.likelihood, values)


def leave_one_out_at(member: BayesianMember, points: Sequence[Point]) -> Forecast:
    """The graph's rows, each from the others, with a component for each point."""
    points, rows = [member.point | each for each in points], member.rows
    evidence = member.gp.evidence_within(SETTLED)

    def pooled(points: Sequence[Point], found: Iterable[Cavities]) -> Forecast:
        data, weights = evidence.observations.data, evidence.observations.weights
        pairs = zip(points, found, strict=True)
        return Forecast.pooled([member.component(*pair, data, weights, np.ones(1)) for pair in pairs])

    if member.is_summed:
        process, weights = member.posterior.process, np.ones((len(rows), 1)) if rows.weights is None else rows.weights
        features = member.posterior.basis.features(process.covariance.states(rows.inputs))[:, :-1]
        found = member.spectral_evidence.cavities(points, features, rows.Y - process.centre, weights)
        return pooled(points, (Cavities(mean + process.centre, variance) for mean, variance in found))
    if member.chains is not None and member.chains.interpolated:
        scales = np.log([point["length_scale"] for point in points])
        checked = [int(scales.argmin()), int(scales.argmax()), 0, len(points) // 2]
        truth = pooled(some := [points[k] for k in checked], evidence.cavities(some)).log_densities(rows.Y)
        for n_nodes in (8, 20):
            shortcut = member.interpolation(scales.min() - 1e-6, scales.max() + 1e-6, n_nodes)
            forecast = pooled(points, shortcut.cavities(points))
            if np.abs(forecast.components(checked).log_densities(rows.Y) - truth).max() <= _INTERPOLATION_TOLERANCE:
                return forecast
    return pooled(points, evidence.cavities(points))

"""Each training row's predictive distribution given all the others, at every draw of the hyperparameters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..distributions.bins import Bins
from ..distributions.forecast import AnyForecast, Distribution, Forecast, JointForecast
from ..fitted import Fitted
from ..likelihoods.observations import Cavities
from ..linalg.arrays import Array
from ..members.base import Member
from ..members.bayesian import SETTLED, BayesianMember
from ..priors import Point
from ..stack.stack import Stack
from ..table.rows import EncodedRows
from ..table.targets import class_codes

MOST_PARETO_K = 0.7
_INTERPOLATION_TOLERANCE = 0.005
"""In nats a row: the most by which an interpolated leave-one-out term may miss an exact one."""


def pareto_k_limit(n_draws: int) -> float:
    """The largest k at which this many draws give a reliable estimate: ArviZ's `good_k`."""
    return min(1.0 - 1.0 / float(np.log10(max(n_draws, 10))), MOST_PARETO_K)


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    fitted: Fitted
    rows: EncodedRows
    forecast: AnyForecast
    """With a component for each draw, chain after chain; for a MAP fit, just one."""
    note: str | None

    @classmethod
    def of(cls, fitted: Fitted, rows: EncodedRows) -> "LeaveOneOut":
        """`rows` are the training rows, or their sample. Those that lack one of several targets are passed over."""
        rows, context = rows.with_every_target(), "all the others"
        fitted = replace(fitted, readout=fitted.readout.given_training(rows))
        if fitted.readout.lead.chains is None:
            forecast = fitted.readout.leave_one_out(rows)
        else:
            for each in fitted.readout.lead.by_target:
                if not each.is_whole:
                    rows = rows[np.isin(rows.positions, each.rows.positions)]
                    context = context if each.is_summed else f"the {len(each.rows):,} that the sampler was given"
            forecasts = [_at_draws(*pair) for pair in with_own_rows(fitted.readout, rows)]
            forecast = forecasts[0] if len(forecasts) == 1 else JointForecast.of(forecasts)
        return cls(fitted, rows, forecast, coverage_note(rows, fitted, context))

    @property
    def codes(self) -> np.ndarray:
        return class_codes(self.rows.Y)

    @cached_property
    def terms(self) -> Array:
        return log_terms(self.fitted, self.forecast, self.rows)

    @property
    def log_likelihood(self) -> Array:
        """(S, n): of all of a row's outputs together."""
        return self.terms.sum(axis=2)


def coverage_note(rows: EncodedRows, fitted: Fitted, context: str = "all the others") -> str | None:
    if len(rows) >= fitted.count:
        return None
    return f"Leave-one-out terms cover {len(rows):,} of the {fitted.count:,} rows, each predicted from {context}."


def log_terms(fitted: Fitted, forecast: AnyForecast, rows: EncodedRows) -> Array:
    """(S, n, M): each outcome's log probability. The targets alone decide its measure, so models can be compared."""
    if fitted.link is None:
        return Bins.of_rows(rows).log_scores(forecast, rows)
    return of_labels(fitted.log_probabilities(forecast), rows)


def of_labels(log_probabilities: Array, rows: EncodedRows) -> Array:
    """From (S, n, classes) to (S, n, 1)."""
    return log_probabilities[:, np.arange(len(rows)), class_codes(rows.Y), None]


def with_own_rows(readout: Member, rows: EncodedRows) -> list[tuple[Any, EncodedRows]]:
    """Each of the members that were fitted apart, with its target's rows."""
    if len(readout.by_target) == 1:
        return [(readout, rows)]
    return [(each, rows.of_output(m)) for m, each in enumerate(readout.by_target)]


def _at_draws(readout: BayesianMember | Stack, rows: EncodedRows) -> Distribution:
    """A sampled model is a stack only of itself and its shocks."""
    member = readout.lead
    assert member.chains is not None
    forecast = leave_one_out_at(member, member.chains.points(), rows)
    return readout.mixed([forecast], rows) if isinstance(readout, Stack) else forecast


def leave_one_out_at(member: BayesianMember, points: Sequence[Point], rows: EncodedRows) -> Forecast:
    """With a component for each point.

    A row outside the graph has the fit's own forecast, with the average change in the noise and the latent variance.
    """
    known, drawn = member.rows, _of_graph_rows(member, [member.point, *points])
    if np.isin(rows.positions, known.positions).all():
        return drawn.take(np.searchsorted(known.positions, rows.positions)).components(slice(1, None))
    best = member.leave_one_out(rows)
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


def _of_graph_rows(member: BayesianMember, points: Sequence[Point]) -> Forecast:
    points, rows = [member.point | each for each in points], member.rows
    evidence = member.gp.evidence_within(SETTLED)

    def pooled(points: Sequence[Point], found: Iterable[Cavities]) -> Forecast:
        data, weights = evidence.observations.data, evidence.observations.weights
        pairs = zip(points, found, strict=True)
        return Forecast.pooled([member.component(*pair, data, weights, member.widening) for pair in pairs])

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

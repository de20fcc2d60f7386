"""Each training row's predictive distribution given all the others, at every draw of the hyperparameters."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.rows import EncodedRows
from ..estimators.fitted import Fitted
from ..likelihoods.class_link import class_codes
from ..likelihoods.forecast import AnyForecast, Forecast
from ..linalg.arrays import Array, subset
from ..readouts.base import Readout
from ..readouts.gaussian import GaussianReadout
from ..readouts.latent import LatentReadout
from ..readouts.per_target import PerTarget
from ..solvers.exact import ExactPosterior
from ..solvers.hyperparameters import noise_variance
from ..solvers.posterior import KernelPrior
from ..solvers.surrogate import interpolated_leave_one_out

_MOST_CELLS = 30_000_000
_TOLERANCE = 0.005
"""In nats a row: the most by which an interpolated term may miss an exact one."""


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
        readout, context = fitted.readout, "all the others"
        rows = rows[np.flatnonzero(~np.isnan(rows.Y).any(axis=1))]
        if readout.chains is None:
            forecast = readout.held_out(rows)
        elif isinstance(readout, LatentReadout) and readout.is_whole:
            # Exact copies of a row are not in the graph, but other models' terms cover them.
            drawn = readout.held_out(readout.rows, [readout.point, *readout.chains.points()])
            forecast = spread_to(rows, readout, readout.rows, drawn)
        else:
            points = readout.chains.points()
            most = max(_MOST_CELLS // (len(points) * rows.Y.shape[1]), 200)
            given = _sampled_rows(readout, rows)
            if isinstance(readout, GaussianReadout) and readout.kernel != "linear":
                rows, forecast = given.at_most(most), _kernel_terms(fitted, readout, given, most)
            else:
                rows = given.at_most(most)
                forecast = readout.held_out(rows, points)
            if len(given) < fitted.count and not (isinstance(readout, GaussianReadout) and readout.kernel == "linear"):
                context = f"the {len(given):,} that the sampler was given"
        return cls.on(fitted, rows, forecast, context)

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
            return self.forecast.log_densities(self.rows.Y).sum(axis=2)
        return self.fitted.log_probabilities(self.forecast)[:, np.arange(len(self.rows)), self.codes]


def _sampled_rows(readout: Readout, rows: EncodedRows) -> EncodedRows:
    if isinstance(readout, PerTarget):
        for each in readout.readouts:
            rows = _sampled_rows(each, rows)
        return rows
    if isinstance(readout, LatentReadout):
        return rows[np.isin(rows.positions, readout.rows.positions)]
    return rows if readout.kernel == "linear" else rows.at_most(readout.graph_rows)


def spread_to(rows: EncodedRows, readout: Readout, known: EncodedRows, drawn: Forecast) -> Forecast:
    """The fit's own forecast of `rows`, changed as each draw changes that of the `known` rows, which its graph has.

    `drawn` has a component for the best point, and then one for each draw. Any other row takes the average change in
    the noise and in the latent variance.
    """
    if isinstance(readout, LatentReadout):
        readout = replace(readout, forest=None)
    if readout.approximation == "exact":
        readout = replace(readout, widening=np.ones(1))  # The draws take its place.
    best = readout.held_out(rows).forecasts[0]
    _, places, sources = np.intersect1d(rows.positions, known.positions, return_indices=True)

    def changed(start: Array, found: Array, is_scale: bool) -> Array:
        free = np.log(found + 1e-9 * found.max()) if is_scale else found
        change = free[1:] - free[0]
        if change.shape[1] > 1:
            own, change = change[:, sources], change.mean(axis=1, keepdims=True).repeat(len(rows), axis=1)
            change[:, places] = own
        return start * np.exp(change) if is_scale else start + change

    values = {name: changed(best.values[name], each, bool((each > 0).all())) for name, each in drawn.values.items()}
    variances = changed(best.latent_variances, drawn.latent_variances, True)
    return Forecast(changed(best.means, drawn.means, False), variances, best.likelihood, values)


def exact_on(fitted: Fitted, readout: GaussianReadout, given: EncodedRows) -> GaussianReadout:
    """The exact process on the rows that the graph was given, which it knows by their places among those."""
    hidden, kernel = fitted.layer._map, readout.kernel_object
    prior = KernelPrior.of(hidden, kernel, readout.point, readout.spread, given.without_copies())
    return replace(readout, widening=np.ones(1), posterior=ExactPosterior.of(prior, given.Z, given.Y), positions=None)


def _kernel_terms(fitted: Fitted, readout: GaussianReadout, given: EncodedRows, most: int) -> Forecast:
    """Under the exact process on the rows that the sampler was given, which is the model that it sampled."""
    hidden, kernel, chains = fitted.layer._map, readout.kernel_object, readout.chains
    assert chains is not None
    exact, points, kept = exact_on(fitted, readout, given), chains.points(), subset(given.positions, most)
    scored = EncodedRows(given.Z[kept], given.Y[kept], kept)
    if chains.interpolated and len(scored) == len(given):
        scales = chains.values["length_scale"].ravel()
        checked = [int(scales.argmin()), int(scales.argmax()), 0, len(points) // 2]
        truth = exact.held_out(scored, [points[index] for index in checked]).log_densities(given.Y)
        noise = np.array([noise_variance(point, readout.spread) for point in points])[:, None]
        centre = given.without_copies().Y.mean(axis=0)
        for n_nodes in (8, 20):
            residuals, variances = interpolated_leave_one_out(
                kernel, hidden.states(given.Z), given.Y - centre, points, readout.spread, n_nodes
            )
            forecast = Forecast.gaussian(given.Y - residuals, np.maximum(variances - noise, 0.0), noise)
            if np.abs(forecast.components(checked).log_densities(given.Y) - truth).max() <= _TOLERANCE:
                return forecast
    return exact.held_out(scored, points)

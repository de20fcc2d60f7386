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
        readout, context = fitted.readout, "all the others"
        rows = rows[np.flatnonzero(~np.isnan(rows.Y).any(axis=1))]
        if readout.chains is None:
            forecast = readout.held_out(rows)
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
        note = f"Leave-one-out terms cover {len(rows):,} of the {fitted.count:,} rows, each predicted from {context}."
        return cls(fitted, rows, forecast, note if len(rows) < fitted.count else None)

    @property
    def codes(self) -> np.ndarray:
        return class_codes(self.rows.Y)

    @property
    def log_likelihood(self) -> Array:
        """log p(yᵢ | the other rows, θ) as (S, n): of the label, or of all of a row's outputs in the units of y."""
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


def _kernel_terms(fitted: Fitted, readout: GaussianReadout, given: EncodedRows, most: int) -> Forecast:
    """Under the exact process on the rows that the sampler was given, which is the model that it sampled."""
    hidden, kernel, chains = fitted.layer._map, readout.kernel_object, readout.chains
    assert chains is not None
    prior = KernelPrior.of(hidden, kernel, readout.point, readout.spread, given.without_copies())
    exact = replace(readout, widening=np.ones(1), posterior=ExactPosterior.of(prior, given.Z, given.Y), positions=None)
    points, kept = chains.points(), subset(given.positions, most)
    scored = EncodedRows(given.Z[kept], given.Y[kept], kept)
    if chains.interpolated and len(scored) == len(given):
        scales = chains.values["length_scale"].ravel()
        checked = [int(scales.argmin()), int(scales.argmax()), 0, len(points) // 2]
        truth = exact.held_out(scored, [points[index] for index in checked]).log_densities(given.Y)
        noise = np.array([noise_variance(point, readout.spread) for point in points])[:, None]
        for n_nodes in (8, 20):
            residuals, variances = interpolated_leave_one_out(
                kernel, hidden.states(given.Z), given.Y - prior.centre, points, readout.spread, n_nodes
            )
            forecast = Forecast.gaussian(given.Y - residuals, np.maximum(variances - noise, 0.0), noise)
            if np.abs(forecast.components(checked).log_densities(given.Y) - truth).max() <= _TOLERANCE:
                return forecast
    return exact.held_out(scored, points)

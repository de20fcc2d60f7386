"""Each training row's predictive distribution given all the others, at every draw of the hyperparameters."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.rows import EncodedRows
from ..estimators.fitted import Fitted
from ..likelihoods.class_link import class_scores
from ..likelihoods.predictive import Components
from ..linalg.arrays import Array, subset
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
    mixture: Components
    """With a component for each draw, chain after chain; for a MAP fit, just one."""
    note: str | None

    @classmethod
    def of(cls, fitted: Fitted, rows: EncodedRows) -> "LeaveOneOut":
        """`rows` are the training rows, or their sample."""
        readout, context = fitted.readout, "all the others"
        if readout.chains is None:
            mixture = readout.leave_one_out(rows)
        else:
            points = readout.chains.points()
            most = max(_MOST_CELLS // (len(points) * rows.Y.shape[1]), 200)
            if readout.kernel == "linear":
                rows = rows.at_most(most)
                mixture = readout.leave_one_out(rows, (readout.posterior.at(point, readout.spread) for point in points))
            else:
                given = rows.at_most(readout.graph_rows)
                rows, mixture = given.at_most(most), _kernel_terms(fitted, given, most)
                context = context if len(given) == fitted.count else f"the {len(given):,} that the sampler was given"
        note = f"Leave-one-out terms cover {len(rows):,} of the {fitted.count:,} rows, each predicted from {context}."
        return cls(fitted, rows, mixture, note if len(rows) < fitted.count else None)

    @property
    def codes(self) -> np.ndarray:
        return class_scores(self.rows.Y).argmax(axis=1)

    @property
    def log_likelihood(self) -> Array:
        """log p(yᵢ | the other rows, θ) as (S, n): of the label, or of all of a row's outputs in the units of y."""
        if self.fitted.link is None:
            return self.mixture.log_densities(self.rows.Y).sum(axis=2)
        return self.fitted.log_probabilities(self.mixture)[:, np.arange(len(self.rows)), self.codes]


def _kernel_terms(fitted: Fitted, given: EncodedRows, most: int) -> Components:
    """Under the exact process on the rows that the sampler was given, which is the model that it sampled."""
    readout, hidden = replace(fitted.readout, widening=np.ones(1)), fitted.layer._map
    assert readout.chains is not None
    prior = KernelPrior.of(hidden, readout.kernel, readout.point, readout.spread, given.without_copies())
    posterior, points = ExactPosterior.of(prior, given.Z, given.Y), readout.chains.points()
    kept = subset(given.positions, most)
    scored = EncodedRows(given.Z[kept], given.Y[kept], kept)

    def exact(chosen: list) -> Components:
        return readout.leave_one_out(scored, (posterior.at(point, readout.spread) for point in chosen))

    if readout.chains.interpolated and len(scored) == len(given):
        scales = readout.chains.values["length_scale"].ravel()
        checked = [int(scales.argmin()), int(scales.argmax()), 0, len(points) // 2]
        truth = exact([points[index] for index in checked]).log_densities(given.Y)
        noise = np.array([noise_variance(point, readout.spread) for point in points])[:, None]
        for n_nodes in (8, 20):
            residuals, variances = interpolated_leave_one_out(
                readout.kernel, hidden.states(given.Z), given.Y - prior.centre, points, readout.spread, n_nodes
            )
            mixture = Components(given.Y - residuals, np.maximum(variances - noise, 0.0), noise)
            if np.abs(mixture.log_densities(given.Y)[checked] - truth).max() <= _TOLERANCE:
                return mixture
    return exact(points)

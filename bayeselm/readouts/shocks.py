"""A stack's member for rare, large errors that mostly fall on one side, as an operation does in a year's medical costs.

A model with heavy tails fits the usual rows closely, but its tails are symmetric, so its means fall short.
"""

from dataclasses import dataclass

import numpy as np

from ..data.rows import EncodedRows
from ..likelihoods.base import Likelihood
from ..likelihoods.forecast import Forecast
from ..likelihoods.interval import Interval
from ..likelihoods.noise import Gaussian
from ..linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Shocks:
    """Another member's mean, plus a normal error that is not centred on zero."""

    member: str
    shift: float
    deviation: float
    likelihood: Likelihood

    @classmethod
    def of(cls, member: str, held_out_mean: Array, rows: EncodedRows) -> "Shocks":
        """Each error counts by its square, so that the large ones decide."""
        errors, noise = (rows.Y - held_out_mean)[:, 0], Gaussian().floored(rows.Y)
        sizes = np.square(errors / np.ptp(rows.Y)) * (1.0 if rows.weights is None else rows.weights[:, 0]) + 1e-300
        shift = np.average(errors, weights=sizes)
        deviation = np.sqrt(np.average((errors - shift) ** 2, weights=sizes))
        likelihood = Interval.stopping_at_zero(noise) if rows.Y.min() >= 0.0 else noise
        return cls(member, float(shift), float(deviation), likelihood)

    def about(self, mean: Array) -> Forecast:
        noise = {"noise": np.full((1, 1, 1), self.deviation)}
        return Forecast((mean + self.shift)[None], np.zeros_like(mean)[None], self.likelihood, noise)

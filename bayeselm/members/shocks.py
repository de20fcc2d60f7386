"""A stack's member for rare, large errors, such as an operation among a year's medical costs.

A model with heavy tails fits the usual rows closely, but all but ignores these, so its means and totals fall short.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ..distributions.forecast import Forecast
from ..likelihoods.base import Likelihood
from ..linalg.arrays import Array, Indices
from ..table.rows import EncodedRows, Inputs


@dataclass(frozen=True, eq=False)
class ShockRate:
    """How prone a row is to shocks, beside an average row: a sum of steps in single inputs, times any exposure."""

    intercept: float
    inputs: Indices
    thresholds: Array
    rises: Array

    def __call__(self, rows: Inputs | EncodedRows) -> Array:
        """(n, 1)."""
        rate = self.intercept + (rows.Z[:, self.inputs] > self.thresholds) @ self.rises[:, None]
        return rate if rows.exposure is None else rate * rows.exposure


@dataclass(frozen=True, eq=False)
class Shocks:
    """Another member's mean, plus a normal error that is not centred on zero."""

    member: str
    shift: float
    deviation: float
    likelihood: Likelihood
    rate: ShockRate | None = None
    """Without one, every row is as prone as any other."""
    positions: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    """Of the rows that it alone accounts for, among those that it was fitted to."""
    count: float = 0.0
    """Of those rows, with their copies and any that a stream has added."""

    def including(self, errors: Array) -> "Shocks":
        count = self.count + len(errors)
        shift = (self.count * self.shift + errors.sum()) / count
        squares = self.count * (self.deviation**2 + (self.shift - shift) ** 2) + np.square(errors - shift).sum()
        return replace(self, shift=float(shift), deviation=float(np.sqrt(squares / count)), count=count)

    def about(self, mean: Array, n_components: int = 1) -> Forecast:
        means = np.repeat((mean + self.shift)[None], n_components, axis=0)
        noise = {"noise": np.full((n_components, 1, 1), self.deviation)}
        return Forecast(means, np.zeros_like(means), self.likelihood, noise)

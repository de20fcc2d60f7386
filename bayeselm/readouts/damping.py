"""Damping a trend beyond the range of the training inputs.

A line that is drawn through a few rows soon leaves every plausible value, and an exponential turns its doubt into a
vast mean. So a far row starts from the nearest row within the range, and departs from it as far as the model is sure.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.rows import Inputs
from ..likelihoods.observations import Cavities
from ..linalg.arrays import Array, Mask

_HALF_BELIEVED = 3.0
"""In standard errors: a departure of this size is halved."""


@dataclass(frozen=True, eq=False)
class Damping:
    low: Array
    high: Array
    """The range of each encoded input."""

    @classmethod
    def of(cls, Z: Array, undamped: Sequence[int]) -> "Damping":
        is_open = np.isin(np.arange(Z.shape[1]), undamped)
        return cls(np.where(is_open, -np.inf, Z.min(axis=0)), np.where(is_open, np.inf, Z.max(axis=0)))

    def including(self, Z: Array) -> "Damping":
        return Damping(np.minimum(self.low, Z.min(axis=0)), np.maximum(self.high, Z.max(axis=0)))

    def are_beyond(self, Z: Array) -> Mask:
        return np.asarray(((self.low > Z) | (self.high < Z)).any(axis=1))

    def moments(self, undamped: Callable[[Inputs], Cavities], rows: Inputs, most_added: Array | float) -> Cavities:
        """Of the latent function. The variance that a row gains beyond the range levels off at `most_added`."""
        mean, variance = undamped(rows)
        if (are_beyond := self.are_beyond(rows.Z)).any():
            far = rows[are_beyond]
            edge = undamped(replace(far, Z=np.clip(far.Z, self.low, self.high)))
            departure, added = mean[are_beyond] - edge.mean, np.maximum(variance[are_beyond] - edge.variance, 0.0)
            belief = departure**2 / (departure**2 + _HALF_BELIEVED**2 * added + 1e-300)
            mean[are_beyond] = edge.mean + belief * departure
            variance[are_beyond] = np.minimum(variance[are_beyond], edge.variance) + added / (1.0 + added / most_added)
        return Cavities(mean, variance)

"""Rows unlike the training rows: damping a trend beyond their range, and telling which rows are too far to trust."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..distributions.forecast import Forecast
from ..likelihoods.observations import Cavities
from ..linalg.arrays import Array, Mask, blocks, squared_distances
from ..table.rows import Inputs

_HALF_BELIEVED = 3.0
"""In standard errors: a departure of this size is halved."""
_USUAL, _TIMES_THE_SPACING, _TIMES_THE_VARIANCE = 0.95, 4.0, 3.0
_LEAST_DISTANCE, _LEAST_DEVIATION = 0.25, 0.25
"""As shares of the spread of the inputs, and of the latent function. Anything less is near, however dense the rows."""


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


@dataclass(frozen=True, eq=False)
class Reach:
    """A row is far if no training row is near it, or if the latent function is unusually doubtful there.

    The first catches a gap in a map, which steps by rank do not see. The second catches a row that breaks a relation
    which all training rows obey. Distances weigh each input by its relevance.
    """

    places: Array
    scales: Array
    squared_distance: float
    variance: Array

    @classmethod
    def of(cls, Z: Array, scales: Array, held_out_variances: Array, deviation: Array) -> "Reach":
        places = np.unique(Z, axis=0) * scales
        spacing = np.sort(squared_distances(places, places), axis=1)[:, :2].max(axis=1)
        least = _LEAST_DISTANCE**2 * places.var(axis=0).sum() + 1e-12
        variance = _TIMES_THE_VARIANCE * np.quantile(held_out_variances, _USUAL, axis=0)
        return cls(
            places,
            scales,
            max(_TIMES_THE_SPACING**2 * float(np.quantile(spacing, _USUAL)), least),
            np.maximum(variance, (_LEAST_DEVIATION * deviation) ** 2),
        )

    def excludes(self, Z: Array, forecast: Forecast) -> Mask:
        nearest = [squared_distances(Z[rows] * self.scales, self.places).min(axis=1) for rows in blocks(len(Z), 1_024)]
        variances = forecast.latent_variances - (0.0 if forecast.own_variances is None else forecast.own_variances)
        return (np.concatenate(nearest) > self.squared_distance) | (variances.mean(axis=0) > self.variance).any(axis=1)

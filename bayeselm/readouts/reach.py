"""How far from its training rows a Bayesian model can be trusted."""

from dataclasses import dataclass

import numpy as np

from ..likelihoods.forecast import Forecast
from ..linalg.arrays import Array, Mask, blocks, squared_distances

_USUAL, _TIMES_THE_SPACING, _TIMES_THE_VARIANCE = 0.95, 4.0, 3.0
_LEAST_DISTANCE, _LEAST_DEVIATION = 0.25, 0.25
"""As shares of the spread of the inputs, and of the latent function. Anything less is near, however dense the rows."""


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

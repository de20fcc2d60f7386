"""Judging an approximate posterior on training rows that are each left out, and widening it to suit them."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from ..data.rows import EncodedRows
from ..likelihoods.observations import Cavities
from ..readouts.latent import LatentReadout


class Validation:
    """Factors on variances are held as logarithms."""

    def __init__(self, readout: LatentReadout, rows: EncodedRows) -> None:
        self.readout, self.cavities = readout, readout.cavities(rows)
        self._observations = readout.observations(rows, self.cavities.mean)
        best = minimize_scalar(lambda x: self._loss(x, x), bounds=(-7.0, 7.0), options={"xatol": 0.005})
        self._widening, self.least_loss = best.x, best.fun

    def _loss(self, latent: float, noise: float) -> float:
        """The log loss, with these factors on the latent variance and on that of the noise."""
        point, scale = self.readout.point, self.readout.likelihood.scale
        point = point | ({scale: point[scale] * np.exp(noise / 2.0)} if scale else {})
        widened = Cavities(self.cavities.mean, self.cavities.variance * np.exp(latent))
        return -float(self._observations.tilted(point, widened).log_mass.mean())

    @property
    def calibrated(self) -> LatentReadout:
        return replace(self.readout, widening=np.exp([self._widening]))

    def noise_factor(self) -> float:
        """What the noise should be multiplied by, relative to the latent function's deviation."""
        if self.readout.likelihood.scale is None:
            return 1.0
        start, bounds = [self._widening - 0.5, self._widening + 2.0], [(-7.0, 20.0)] * 2
        apart = minimize(lambda x: self._loss(*x), start, method="L-BFGS-B", bounds=bounds, tol=1e-4)
        return float(np.exp((apart.x[1] - apart.x[0]) / 2.0)) if apart.fun < self.least_loss - 0.01 else 1.0

"""Expected improvement on the best row so far, allowing for noise.

The best row is the one with the best posterior mean, not the luckiest reading, and its own value is uncertain too. So
the improvement is the normal variable f(x) − f(best). Every likelihood is monotonic in f, so one formula serves all.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import erfcx, ndtr

from ..data.rows import Inputs
from ..likelihoods.forecast import Forecast
from ..linalg.arrays import LOG_TWO_PI, Array, Indices, blocks
from ..readouts.base import LatentReadout

_BLOCK_ROWS = 200


def settings(readout: Any, Z: Array) -> Inputs:
    """At a unit of exposure. A group's own effect belongs to an experiment's run, and not to its settings."""
    return Inputs(Z, np.ones((len(Z), 1)) if readout.takes_exposure else None, is_average_group=True)


def log_improvement(mean: Array, variance: Array) -> Array:
    """log E[max(d, 0)] for d ~ N(mean, variance). It still ranks rows where the improvement itself underflows."""
    deviation = np.sqrt(np.maximum(variance, 1e-200))
    z = np.clip(mean / deviation, -1e50, None)
    near, far = np.maximum(z, -1.0), np.maximum(-z, 1.0)
    direct = np.log(near * ndtr(near) + np.exp(-0.5 * (np.minimum(near, 40.0) ** 2 + LOG_TWO_PI)))
    # In the tail it is φ(z)·(1 − |z|·Mills's ratio), and that factor tends to 1/z².
    factor = np.where(far < 1e4, 1.0 - far * np.sqrt(np.pi / 2.0) * erfcx(far / np.sqrt(2.0)), far**-2.0)
    return np.log(deviation) + np.where(z > -1.0, direct, np.log(factor) - 0.5 * (far**2 + LOG_TWO_PI))


@dataclass(frozen=True, eq=False)
class Improvement:
    readout: LatentReadout
    sign: float
    """Of the change in f that serves the goal."""
    best: Array
    """(1, d): the encoded row to improve on."""

    @classmethod
    def over(cls, readout: LatentReadout, known: Array, maximise: bool) -> "Improvement":
        forecast = readout.forecast(settings(readout, known))
        sign = 1.0 if _rises_with_f(forecast, float(readout.deviation[0])) == maximise else -1.0
        return cls(readout, sign, known[[np.argmax(sign * forecast.means.mean(axis=0)[:, 0])]])

    def _joint(self, Z: Array) -> tuple[Array, Array]:
        """The mean and covariance of f, turned so that more is better: at the best row, and then at Z."""
        rows = settings(self.readout, np.vstack([self.best, Z]))
        means, covariance = (
            self.sign * self.readout.forecast(rows).means[:, :, 0],
            self.readout.covariance(rows)(slice(None), 0, 0)[0],
        )
        offsets = means - means.mean(axis=0)
        return means.mean(axis=0), covariance + offsets.T @ offsets / len(means)

    def __call__(self, Z: Array) -> Array:
        """The log expected improvement of each row."""
        joints = (self._joint(Z[rows]) for rows in blocks(len(Z), _BLOCK_ROWS))
        return np.concatenate([_over(mean, each.diagonal(), each[0], 0)[1:] for mean, each in joints])

    def batch(self, Z: Array, size: int) -> Indices:
        """Greedily. Each row taken is believed to turn out just as predicted, so its near-copies promise nothing."""
        mean, covariance = self._joint(Z)
        variances, columns = covariance.diagonal().copy(), np.zeros((len(mean), size))
        best, taken = 0, np.zeros(size + 1, dtype=np.intp)
        for k in range(size):
            gains = _over(mean, variances, covariance[best] - columns @ columns[best], best)
            gains[taken[: k + 1]] = -np.inf
            taken[k + 1] = row = int(gains.argmax())
            column = covariance[row] - columns @ columns[row]
            columns[:, k] = column / np.sqrt(max(column[row], 0.0) + 1e-6 * covariance.diagonal().max() + 1e-300)
            variances -= columns[:, k] ** 2
            best = row if mean[row] > mean[best] else best
        return taken[1:] - 1


def _over(mean: Array, variances: Array, with_best: Array, best: int) -> Array:
    return log_improvement(mean - mean[best], variances + variances[best] - 2.0 * with_best)


def _rises_with_f(forecast: Forecast, step: float) -> bool:
    """A user's likelihood may take f for a rate, which lowers y."""
    low, high = (
        np.mean(forecast.likelihood.conditional_moments(forecast.means + side * step, **forecast.values)[0])
        for side in (-0.5, 0.5)
    )
    return bool(high >= low)

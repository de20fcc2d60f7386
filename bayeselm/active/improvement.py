"""Expected improvement on the best row so far, allowing for noise.

The best row is the one with the best posterior mean, not the luckiest reading, and its own value is uncertain too. So
the improvement is the normal variable f(x) − f(best). Every likelihood is monotonic in f, so one formula serves all.
For a stack it is the members' weighted sum, each in the target's units, so one hopeful member is enough to try a row.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import erfcx, logsumexp, ndtr

from ..distributions.forecast import Forecast
from ..linalg.arrays import LOG_TWO_PI, Array, Indices, blocks
from ..members.base import LatentMember, Member
from ..table.rows import Inputs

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


class _Belief:
    """A joint normal distribution of f, turned so that more is better. Row 0 is the best so far."""

    def __init__(self, mean: Array, covariance: Array) -> None:
        self.mean, self.covariance, self.best = mean, covariance, 0
        self.explained = np.zeros((len(mean), 0))

    def _with(self, row: int) -> Array:
        return self.covariance[row] - self.explained @ self.explained[row]

    def log_gains(self) -> Array:
        variances = self.covariance.diagonal() - (self.explained**2).sum(axis=1)
        of_differences = variances + variances[self.best] - 2.0 * self._with(self.best)
        return log_improvement(self.mean - self.mean[self.best], of_differences)

    def take(self, row: int) -> None:
        """The row is believed to turn out just as predicted, so its near-copies promise nothing."""
        column = self._with(row)
        deviation = np.sqrt(max(column[row], 0.0) + 1e-6 * self.covariance.diagonal().max() + 1e-300)
        self.explained = np.column_stack([self.explained, column / deviation])
        self.best = row if self.mean[row] > self.mean[self.best] else self.best


@dataclass(frozen=True, eq=False)
class _Adviser:
    readout: LatentMember
    sign: float
    """Of the change in f that serves the goal."""
    best: Array
    """(1, d): the encoded row to improve on."""
    worth: float
    """Its weight, times what a unit of f is worth in y at the best row."""

    @classmethod
    def of(cls, readout: LatentMember, weight: float, known: Array, maximise: bool) -> "_Adviser":
        forecast, step = readout.forecast(settings(readout, known)), float(readout.deviation[0])
        # A user's likelihood may take f for a rate, which lowers y.
        sign = 1.0 if (_slope(forecast, step) >= 0.0) == maximise else -1.0
        best = known[[np.argmax(sign * forecast.means.mean(axis=0)[:, 0])]]
        slope = _slope(readout.forecast(settings(readout, best)), 0.01 * step)
        return cls(readout, sign, best, weight * abs(slope) + 1e-300)

    def belief(self, Z: Array) -> _Belief:
        rows = settings(self.readout, np.vstack([self.best, Z]))
        means = self.sign * self.readout.forecast(rows).means[:, :, 0]
        covariance, offsets = self.readout.covariance(rows)(slice(None), 0, 0)[0], means - means.mean(axis=0)
        return _Belief(means.mean(axis=0), covariance + offsets.T @ offsets / len(means))


@dataclass(frozen=True, eq=False)
class Improvement:
    advisers: tuple[_Adviser, ...]

    @classmethod
    def over(cls, readout: Member, known: Array, maximise: bool) -> "Improvement":
        return cls(tuple(_Adviser.of(each, weight, known, maximise) for each, weight in readout.advisers))

    def _log_gains(self, beliefs: list[_Belief]) -> Array:
        each = [belief.log_gains()[1:] + np.log(own.worth) for belief, own in zip(beliefs, self.advisers, strict=True)]
        return logsumexp(each, axis=0)

    def __call__(self, Z: Array) -> Array:
        """The log expected improvement of each row."""
        beliefs = ([each.belief(Z[rows]) for each in self.advisers] for rows in blocks(len(Z), _BLOCK_ROWS))
        return np.concatenate([self._log_gains(each) for each in beliefs])

    def batch(self, Z: Array, size: int, log_success: Array, pending: Array) -> Indices:
        """Greedily, after the pending rows."""
        beliefs, taken = [each.belief(np.vstack([Z, pending])) for each in self.advisers], np.zeros(size, dtype=np.intp)
        for row in range(len(pending)):
            for belief in beliefs:
                belief.take(len(Z) + row + 1)
        for k in range(size):
            gains = self._log_gains(beliefs)[: len(Z)] + log_success
            gains[taken[:k]] = -np.inf
            taken[k] = gains.argmax()
            for belief in beliefs:
                belief.take(taken[k] + 1)
        return taken


def _slope(forecast: Forecast, step: float) -> float:
    """Of the mean of y against f."""
    low, high = (
        np.mean(forecast.likelihood.conditional_moments(forecast.means + side * step, **forecast.values)[0])
        for side in (-0.5, 0.5)
    )
    return float(high - low) / step

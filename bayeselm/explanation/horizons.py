"""Survival to a horizon, and the mean time up to it, as outcomes that censored rows have too.

Each step of a row's own path is set against what a model expected of it, and weighted by the inverse of its chance of
having been seen. The result is right on average if either that model or the one of the censoring is (Rubin and van der
Laan, "A doubly robust censoring unbiased transformation").
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import minimize

from ..comparison.task import Task
from ..distributions.survivors import LEAST_SURVIVAL
from ..errors import InputError
from ..linalg.arrays import Array, Mask
from ..table.censoring import default_horizon, kaplan_meier, restricted_name, time_grid
from ..table.frames import listing

MEASURES = ("survival", "restricted-mean")
_LEAST_CHANCE, _PRIOR_WIDTH = 0.05, 0.5
"""Of having been seen; and of the log hazard ratios of censoring, for a standardised input."""


@dataclass(frozen=True)
class Horizon:
    time: float
    measure: str
    start: float = 0.0
    """No row ended before it."""

    @classmethod
    def of(cls, task: Task, time: float | None, measure: str) -> "Horizon | None":
        """None if plain means are to be compared."""
        if measure not in MEASURES:
            raise InputError(f"measure must be one of {listing(MEASURES)}; got {measure!r}.")
        if task.censored is None and time is None and measure == MEASURES[0]:
            return None
        if task.entry is not None:
            raise InputError(
                "A contrast cannot allow for late entry; compare predictive(X).survival(times) under each value."
            )
        is_one_number = not task.has_classes and len(task.targets.outputs) == 1 and task.exposure is None
        if not is_one_number or task.truth().min() < 0.0 or (task.censored is not None and not task.has_event_times):
            raise InputError(
                "A contrast at a horizon needs one target of times from zero, with no exposure, and censored only "
                "where the true value is above."
            )
        times, is_censored = event_times(task)
        time = default_horizon(times, is_censored) if time is None else time
        if not isinstance(time, Real) or not 0.0 < time <= times.max():
            raise InputError(
                f"horizon must lie above zero and within the follow-up, which ends at {times.max():g}; got {time!r}."
            )
        return cls(float(time), measure, float(min(times.min(), time)))

    @property
    def grid(self) -> Array:
        """The times at which curves are given."""
        return time_grid(self.start, self.time)[1:]

    def name(self, target: str) -> str:
        return f"survival to {self.time:,g}" if self.measure == "survival" else restricted_name(target, self.time)

    def _expectations(self, curves: Array) -> Array:
        """Of the outcome, for a row that has lasted until the start, and until each time of the grid."""
        curves = np.maximum(np.column_stack([np.ones(len(curves)), curves]), LEAST_SURVIVAL)
        if self.measure == "survival":
            return curves[:, -1:] / curves
        times = time_grid(self.start, self.time)
        areas = cumulative_trapezoid(curves, times, initial=0.0)
        return times + (areas[:, -1:] - areas) / curves

    def expected(self, curves: Array) -> Array:
        """From survival curves (rows, grid) to the outcome's mean, (rows, 1)."""
        return self._expectations(curves)[:, :1]

    def residuals(self, curves: Array, times: Array, is_censored: Mask, Z: Array) -> Array:
        """Each row's outcome less `expected`, (rows, 1). The censoring may depend on the inputs Z."""
        expectations, rows = self._expectations(curves), np.arange(len(times))
        seen = chances_of_being_seen(
            times, is_censored, Z, np.column_stack([np.tile(self.grid, (len(times), 1)), times])
        )
        has_lasted = np.where(is_censored[:, None], times[:, None] >= self.grid, times[:, None] > self.grid)
        while_alive = (has_lasted * np.diff(expectations, axis=1) / seen[:, :-1]).sum(axis=1)
        outcome = 0.0 if self.measure == "survival" else times
        at_event = (outcome - expectations[rows, has_lasted.sum(axis=1)]) / seen[:, -1]
        return (while_alive + at_event * (~is_censored & (times <= self.time)))[:, None]

    def observed(self, times: Array, is_censored: Mask) -> float:
        """By Kaplan-Meier's curve, with nothing adjusted."""
        edges = np.unique(np.r_[0.0, times[times < self.time], self.time])
        curve = kaplan_meier(times, ~is_censored, edges)[0]
        return float(curve[-1] if self.measure == "survival" else curve[:-1] @ np.diff(edges))

    def pseudo_outcomes(self, times: Array, is_censored: Mask, Z: Array) -> Array:
        """For a model that takes no censoring."""
        curves = np.tile(kaplan_meier(times, ~is_censored, self.grid)[0], (len(times), 1))
        return self.expected(curves) + self.residuals(curves, times, is_censored, Z)


def event_times(task: Task) -> tuple[Array, Mask]:
    """The times, and which are censored."""
    return task.truth()[:, 0], np.zeros(len(task), dtype=bool) if task.censored is None else task.censored > 0


def chances_of_being_seen(times: Array, is_censored: Mask, Z: Array, at: Array) -> Array:
    """Of each row not being censored before each of its times `at`, by a ridge Cox model with Breslow's baseline."""
    if not is_censored.any():
        return np.ones(at.shape)
    steps, counts = np.unique(times[is_censored], return_counts=True)
    # How many of the steps each row is at risk for. An event comes before any censoring at the same time.
    reach = np.where(is_censored, np.searchsorted(steps, times, "right"), np.searchsorted(steps, times, "left"))
    Z = Z - Z.mean(axis=0)

    def at_risk(ratios: Array) -> Array:
        return np.bincount(reach, ratios, len(steps) + 1)[:0:-1].cumsum()[::-1]

    def loss(slopes: Array) -> tuple[float, Array]:
        totals = at_risk(ratios := np.exp(logs := np.clip(Z @ slopes, -30.0, 30.0)))
        expected = ratios * np.r_[0.0, np.cumsum(counts / totals)][reach]
        value = counts @ np.log(totals) - logs[is_censored].sum() + 0.5 * slopes @ slopes / _PRIOR_WIDTH**2
        return float(value), (expected - is_censored) @ Z + slopes / _PRIOR_WIDTH**2

    slopes = minimize(loss, np.zeros(Z.shape[1]), jac=True, method="L-BFGS-B").x if Z.shape[1] else np.zeros(0)
    ratios = np.exp(Z @ slopes)
    logs = np.r_[0.0, np.cumsum(np.log1p(-np.minimum(counts / at_risk(ratios), 1.0 - LEAST_SURVIVAL)))]
    return np.maximum(np.exp(ratios[:, None] * logs[np.searchsorted(steps, at, "left")]), _LEAST_CHANCE)

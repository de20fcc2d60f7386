"""A predictive distribution for a model that has none, from its errors on other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import CensoredData, norm
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict

from ..distributions.bins import Bins
from ..hidden.random import RandomLayer
from ..linalg.arrays import Array, Indices, Mask, subset
from .imputation import with_bounds_imputed
from .scores import Scores
from .task import Task
from .warps import NoWarp, Warp, candidate_warps

_DOUBTS = np.geomspace(1e-4, 0.9, 40)
_NORMAL_SCORES = ndtri((np.arange(64) + 0.5) / 64)
_PILOT_ROWS, _FEWEST_PILOT_ROWS, _PILOT_UNITS = 1_000, 12, 100
_LEAST_GAIN = 3.0
"""In nats: what a transform must earn on the training rows."""


@dataclass(frozen=True, eq=False)
class PointPredictions:
    """A fold's predictions: (rows, outputs) in the units of y per unit of exposure, or (rows, classes)."""

    positions: Indices
    values: Array
    extrapolated: Mask
    warps: Sequence[Warp] = ()
    """For each output."""
    are_medians: bool = False
    """Whether we fitted the model to the transformed target, and mapped its predictions back."""

    def __getitem__(self, rows: Indices | Mask | slice) -> "PointPredictions":
        return replace(
            self, positions=self.positions[rows], values=self.values[rows], extrapolated=self.extrapolated[rows]
        )


@dataclass(frozen=True, eq=False)
class WarpedGaussian:
    """For each output, the transform of y / `exposure` is Gaussian about `centre`."""

    warps: Sequence[Warp]
    centre: Array
    deviation: Array
    exposure: Array
    bins: Bins
    mean: Array

    def _standard(self, Y: Array) -> Array:
        return (warped(self.warps, Y / self.exposure) - self.centre) / self.deviation

    def cdf(self, y: Array) -> Array:
        return ndtr(self._standard(y))

    def logpdf(self, y: Array) -> Array:
        rates = y / self.exposure
        slopes = np.column_stack([warp.slope(column) for warp, column in zip(self.warps, rates.T, strict=True)])
        with np.errstate(divide="ignore", invalid="ignore"):
            return norm.logpdf(self._standard(y)) + np.log(slopes / (self.deviation * self.exposure))

    def at(self, normal_score: float) -> Array:
        rates = unwarped(self.warps, self.centre + normal_score * self.deviation)
        least = np.maximum(self.bins.floor, [warp.least for warp in self.warps])
        return np.clip(rates * self.exposure, least, self.bins.ceiling)

    def interval(self, prob: float) -> tuple[Array, Array]:
        return self.at(ndtri(0.5 - prob / 2)), self.at(ndtri(0.5 + prob / 2))


def warped(warps: Sequence[Warp], Y: Array) -> Array:
    return np.column_stack([warp(column) for warp, column in zip(warps, Y.T, strict=True)])


def unwarped(warps: Sequence[Warp], Z: Array) -> Array:
    return np.column_stack([warp.inverse(column) for warp, column in zip(warps, Z.T, strict=True)])


def exposures(task: Task, rows: Indices) -> Array:
    """As a column."""
    return np.ones((len(rows), 1)) if task.exposure is None else task.exposure[rows, None]


def rates(task: Task, rows: Indices) -> Array:
    """The outcomes per unit of exposure."""
    return task.truth(rows) / exposures(task, rows)


def scored(task: Task, own: PointPredictions, others: PointPredictions) -> Scores:
    """Score one fold's predictions, with as much doubt as the predictions of other rows call for."""
    positions, values = others.positions, others.values
    weights = None if task.weights is None else task.weights[positions]
    truth = task.truth(own.positions)
    if task.has_classes:
        proba = _doubted(own.values, values[np.arange(len(values)), task.truth(positions)], weights)
        return Scores.of_classes(own.positions, truth, proba, own.extrapolated)
    observed, exposure = warped(own.warps, rates(task, positions)), exposures(task, own.positions)
    errors, censored = observed - warped(own.warps, values), task.censoring(positions)
    if censored is None:
        power = _exposure_power(errors**2, exposures(task, positions))
        variance = np.average(errors**2 * exposures(task, positions) ** power, axis=0, weights=weights)
    else:
        power, variance = 0.0, _censored_variance(errors[:, 0], censored)
    deviation = np.sqrt((variance + (1e-9 * np.abs(observed).max(axis=0) + 1e-150) ** 2) / exposure**power)
    distribution = WarpedGaussian(
        own.warps, warped(own.warps, own.values), deviation, exposure, task.bins, own.values * exposure
    )
    if own.are_medians:
        distribution = replace(distribution, mean=np.mean([distribution.at(z) for z in _NORMAL_SCORES], axis=0))
    return Scores.of_values(
        own.positions,
        truth,
        distribution,
        task.bins,
        own.extrapolated,
        task.censoring(own.positions),
        task.entries(own.positions),
    )


def _censored_variance(errors: Array, censored: Array) -> Array:
    """The most likely one, where the error of a censored row is only a bound."""
    if not (size := np.sqrt(np.mean(errors**2))) or censored.all():
        return np.array([size**2])
    exact, below, above = (errors[censored == code] / size for code in (0, -1, 1))
    return np.array([size * norm.fit(CensoredData(exact, left=below, right=above), floc=0.0)[1]]) ** 2


def _exposure_power(squares: Array, exposure: Array) -> float:
    """How fast the variance of a rate falls with its exposure: 1 for pure counting noise, and 0 for none of it."""
    if not np.ptp(exposure):
        return 0.0
    return min(
        (0.0, 0.5, 1.0),
        key=lambda power: np.log((squares * exposure**power).mean() + 1e-300) - power * np.log(exposure).mean(),
    )


def _doubted(proba: Array, chances: Array, weights: Array | None) -> Array:
    """Mix in the share of a uniform guess that suits the `chances` given to other labels, so none is impossible."""
    uniform = 1.0 / proba.shape[1]
    likelihoods = np.average(np.log(chances[:, None] * (1.0 - _DOUBTS) + _DOUBTS * uniform), axis=0, weights=weights)
    doubt = _DOUBTS[likelihoods.argmax()]
    return (1.0 - doubt) * proba + doubt * uniform


def learn_warps(task: Task, train: Indices) -> list[Warp]:
    """For each output, the transform under which a small ELM best predicts these rows, by cross-validation.

    It learns from estimates of any censored rows, but is scored on their bounds, since the estimates have no noise.
    """
    rows, imputed = train[subset(train, _PILOT_ROWS)], with_bounds_imputed(task, train)
    candidates = [candidate_warps(column) for column in rates(imputed, train).T]
    if len(rows) < _FEWEST_PILOT_ROWS or all(len(each) == 1 for each in candidates):
        return [NoWarp() for _ in candidates]
    states = RandomLayer(_PILOT_UNITS, random_state=0).fit_transform(task.inputs(rows))
    pilot = RidgeCV(np.geomspace(1e-4, 1e3, 8), alpha_per_target=True)
    exposure, censored, chosen = exposures(task, rows), task.censoring(rows), []
    for output, warps in enumerate(candidates):
        Y, estimates = (each.truth(rows)[:, [output] * len(warps)] for each in (task, imputed))
        Z = warped(warps, estimates / exposure)
        centre = cross_val_predict(pilot, states, Z, cv=KFold(4, shuffle=True, random_state=0)).reshape(Z.shape)
        errors = warped(warps, Y / exposure) - centre
        if censored is None:
            variances = errors.var(axis=0)
        else:
            variances = np.concatenate([_censored_variance(each, censored) for each in errors.T])
        bins = Bins.of(task.truth(train)[:, [output]], task.censoring(train))
        distribution = WarpedGaussian(warps, centre, np.sqrt(variances) + 1e-150, exposure, bins, centre)
        totals = bins.score(distribution, Y, censored)[0].sum(axis=0)
        totals[0] += _LEAST_GAIN
        chosen.append(warps[int(totals.argmax())])
    return chosen

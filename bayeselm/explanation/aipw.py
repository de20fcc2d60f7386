"""The one-step (AIPW) estimator: a model's mean prediction on each side, corrected by its weighted residuals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ..linalg.arrays import Array, Indices, Mask
from .balancing import RARE, calibrated, propensities
from .sides import Side

FEWEST_UNITS = 3


def are_too_few(units: Indices) -> bool:
    return len(np.unique(units)) < FEWEST_UNITS


@dataclass(frozen=True, eq=False)
class Arm:
    """One side of a contrast. Arrays have a row for each row of the table."""

    side: Side
    predicted: Array
    residuals: Array
    speaks: Mask
    """The rows whose residuals count."""
    odds: Array
    """How many of the wanted rows there are for each of those, among rows with the same inputs."""
    is_unmatched: Mask
    """Whether hardly any of those is like the row."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Of each output."""

    value: Array
    influence: Array
    """(units, outputs): each unit's part in its error."""
    freedom: float

    def interval(self, prob: float) -> Array:
        """The value and the two ends, (3, outputs)."""
        margin = stats.t.ppf(0.5 + prob / 2, self.freedom) * np.linalg.norm(self.influence, axis=0)
        return self.value + np.outer([0.0, -1.0, 1.0], margin)


@dataclass(frozen=True, eq=False)
class Population:
    """What the estimator needs to know of each row, whichever side it is on."""

    Z: Array
    """The other inputs."""
    weights: Array
    units: Indices
    is_wanted: Mask
    """Whether the average is over it."""

    def arms(self, sides: list[Side], predicted: Array, residuals: Array) -> list[Arm]:
        """A side's wanted rows speak for it. If it has too few, as controls have among the treated, its others do."""
        arms: list[Arm] = []
        chances = np.empty(0)
        for k, side in enumerate(sides):
            is_within = not are_too_few(self.units[side.rows & self.is_wanted])
            speaks = side.rows & (self.is_wanted if is_within else ~self.is_wanted)
            is_pooled = speaks | self.is_wanted
            is_the_rest = k == 1 and np.array_equal(speaks ^ arms[0].speaks, self.is_wanted)
            chances = 1.0 - chances if is_the_rest else self._chances(speaks, is_pooled)
            least = RARE * speaks[is_pooled].mean()
            odds = (1.0 if is_within else 1.0 - chances) / np.maximum(chances, least)
            arms.append(Arm(side, predicted[k], residuals[k], speaks, odds, chances < least))
        return arms

    def _chances(self, speaks: Mask, is_pooled: Mask) -> Array:
        """Of speaking, for the pooled rows."""
        chances = np.full(len(speaks), 0.5)
        chances[is_pooled] = propensities(self.Z[is_pooled], speaks[is_pooled], pd.factorize(self.units[is_pooled])[0])
        return chances

    def scarce(self, arms: Sequence[Arm], stratum: Mask) -> list[Arm]:
        return [
            arm for arm in arms if are_too_few(self.units[arm.speaks & stratum]) or not self.is_wanted[stratum].any()
        ]

    def _shares(self, stratum: Mask) -> Array:
        return (weights := self.weights * stratum * self.is_wanted) / weights.sum()

    def _balance(self, arm: Arm, stratum: Mask) -> Array:
        """The weight of each row's residual."""
        own, balance = arm.speaks & stratum, np.zeros(len(stratum))
        features, wanted = self.Z[own], self._shares(stratum) @ self.Z
        if np.ptp(offsets := arm.side.offsets[own]):
            # The ridge must not hold this one back, or rows lying to one side of the value would bias the mean.
            features, wanted = np.column_stack([features, 100.0 * offsets / offsets.std()]), np.r_[wanted, 0.0]
        balance[own] = calibrated((self.weights * arm.odds)[own], features, wanted)
        return balance

    def difference(self, baseline: Arm, arm: Arm, stratum: Mask) -> Estimate:
        if self.scarce([baseline, arm], stratum):
            return Estimate(np.full(arm.predicted.shape[1], np.nan), np.zeros((1, arm.predicted.shape[1])), 1.0)
        shares, changes = self._shares(stratum), arm.predicted - baseline.predicted
        value, net_balance = shares @ changes, np.zeros(len(shares))
        influence = shares[:, None] * (changes - value)
        for sign, each in ((-1.0, baseline), (1.0, arm)):
            correction = (balance := self._balance(each, stratum)) @ each.residuals
            value, net_balance = value + sign * correction, net_balance + sign * balance
            influence += sign * balance[:, None] * (each.residuals - correction)
        # Satterthwaite's degrees of freedom: few where a few units carry most of the weight.
        loads = np.bincount(self.units, net_balance**2) + 1e-100
        by_unit: Array = np.stack([np.bincount(self.units, column) for column in influence.T], axis=1).astype(float)
        return Estimate(value, by_unit, max(loads.sum() ** 2 / (loads @ loads) - 1.0, 1.0))

    def imbalances(self, baseline: Arm, arms: Sequence[Arm]) -> Array:
        """In each of Z's columns, the arms' greatest standardised difference from the baseline: plain, and weighted."""
        everyone, deviations = np.ones(len(self.Z), dtype=bool), self.Z.std(axis=0) + 1e-300

        def means(arm: Arm) -> Array:
            plain = self.weights * arm.speaks
            return np.array([plain / plain.sum(), self._balance(arm, everyone)]) @ self.Z

        if self.scarce([baseline, *arms], everyone):
            return np.full((self.Z.shape[1], 2), np.nan)
        return np.max([np.abs(means(arm) - means(baseline)) / deviations for arm in arms], axis=0).T


def agreement_p_value(estimates: Sequence[Estimate]) -> Array:
    """Of Wald's test that they all estimate the same thing, for each output."""
    known = [each for each in estimates if np.isfinite(each.value).all()]
    if len(known) < 2:
        return np.full(len(estimates[0].value), np.nan)
    gaps = np.array([each.value - known[0].value for each in known[1:]])
    influences = np.array([each.influence - known[0].influence for each in known[1:]])
    squares = [gap @ np.linalg.pinv(own.T @ own) @ gap for gap, own in zip(gaps.T, influences.T, strict=True)]
    return stats.f.sf(np.array(squares) / len(gaps), len(gaps), min(each.freedom for each in known))

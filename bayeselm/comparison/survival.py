"""The survival curve that a model predicts for some rows, beside Kaplan-Meier's estimate from their outcomes."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import stats

from ..distributions.bins import just_below
from ..linalg.arrays import Array
from .scores import Scores


@dataclass(frozen=True, eq=False)
class SurvivalCurves:
    """Each array holds the share of the rows that lie above each threshold."""

    thresholds: Array
    predicted: Array
    observed: Array
    """Kaplan-Meier's. It is NaN, as its interval is, if rows are censored on both sides."""
    low: Array
    high: Array
    """The ends of its pointwise confidence interval, by Greenwood's formula."""

    @classmethod
    def of(cls, scores: Scores, thresholds: Array | None, level: float = 0.95) -> "SurvivalCurves":
        """Every row counts once, whatever its weight."""
        assert scores.censored is not None and scores.survival is not None and thresholds is not None
        observed, *ends = _kaplan_meier(scores.truth[:, 0], scores.censored, thresholds, level)
        return cls(thresholds, scores.survival.mean(axis=0), observed, *ends)

    @property
    def excess(self) -> Array:
        """How far the predicted curve lies outside the interval; 0 where there is none."""
        return np.nan_to_num(np.maximum(self.predicted - self.high, self.low - self.predicted).clip(0.0))


def _kaplan_meier(y: Array, censored: Array, thresholds: Array, level: float) -> Array:
    """The estimate and the ends of its interval, (3, thresholds)."""
    if (censored > 0).any() and (censored < 0).any():
        return np.full((3, len(thresholds)), np.nan)
    if (censored < 0).any():
        # SciPy takes censoring to the right alone, which is what the negatives have.
        curve = stats.ecdf(stats.CensoredData.right_censored(-y, censored != 0)).cdf
        at = just_below(-thresholds)
    else:
        curve, at = stats.ecdf(stats.CensoredData.right_censored(y, censored != 0)).sf, thresholds
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A curve at 0 or 1 has no interval.
        interval = curve.confidence_interval(level, method="log-log")
    found = np.array([each.evaluate(at) for each in (curve, interval.low, interval.high)])
    found[1:, (found[0] == 0.0) | (found[0] == 1.0)] = np.nan
    return found

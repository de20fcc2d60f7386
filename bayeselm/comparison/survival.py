"""The survival curve that a model predicts for some rows, beside Kaplan-Meier's estimate from their outcomes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ..distributions.bins import just_below
from ..distributions.survivors import LEAST_SURVIVAL
from ..linalg.arrays import Array
from ..table.censoring import default_horizon, kaplan_meier, restricted_name
from .scores import Scores
from .task import Task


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
        observed, *ends = observed_survival(scores.truth[:, 0], scores.censored, thresholds, level, scores.entry)
        predicted = (
            scores.survival.mean(axis=0) if scores.entry is None else _among_those_at_risk(scores, thresholds, observed)
        )
        return cls(thresholds, predicted, observed, *ends)

    @property
    def excess(self) -> Array:
        """How far the predicted curve lies outside the interval; 0 where there is none."""
        return np.nan_to_num(np.maximum(self.predicted - self.high, self.low - self.predicted).clip(0.0))


def observed_survival(y: Array, censored: Array, at: Array, level: float, entry: Array | None = None) -> Array:
    """Kaplan-Meier's estimate and the ends of its log-log interval, (3, times)."""
    if (censored > 0).any() and (censored < 0).any():
        return np.full((3, len(at)), np.nan)
    if (censored < 0).any():
        # The negatives are censored to the right.
        return 1.0 - observed_survival(-y, -censored, just_below(-at), level)[[0, 2, 1]]
    curve, variance = kaplan_meier(y, censored == 0, at, entry)
    with np.errstate(all="ignore"):
        ends = curve ** np.exp(np.outer([1.0, -1.0], ndtri(0.5 + level / 2.0) * np.sqrt(variance) / -np.log(curve)))
    return np.vstack([curve, np.where((curve == 0.0) | (curve == 1.0), np.nan, ends)])


def _among_those_at_risk(scores: Scores, thresholds: Array, observed: Array) -> Array:
    """A product, as Kaplan-Meier's is: from each threshold to the next, over the rows then under observation."""
    assert scores.survival is not None and scores.entry is not None
    is_at_risk = (scores.entry[:, None] <= thresholds[:-1]) & (thresholds[:-1] < scores.truth)
    lasting = scores.survival[:, 1:] / np.maximum(scores.survival[:, :-1], LEAST_SURVIVAL)
    counts, seen = is_at_risk.sum(axis=0), observed[1:] / np.maximum(observed[:-1], LEAST_SURVIVAL)
    factors: Array = np.r_[
        observed[0], np.where(counts, (lasting * is_at_risk).sum(axis=0) / np.maximum(counts, 1), seen)
    ]
    return factors.cumprod()


def within_follow_up(scores: Scores, task: Task) -> tuple[Scores, list[str]]:
    """For a picture: times and their predictions as far as a horizon, and the outputs' names. Others are unchanged."""
    if not task.has_event_times or scores.survival is None or scores.censored is None:
        return scores, task.targets.outputs
    assert task.bins.thresholds is not None and scores.low is not None and scores.high is not None
    horizon, times = default_horizon(scores.truth[:, 0], scores.censored > 0), task.bins.thresholds
    widths, curves = np.diff(np.minimum(times, horizon)), scores.survival
    truth, low, high = (np.minimum(each, horizon) for each in (scores.truth, scores.low, scores.high))
    mean = min(times[0], horizon) + ((curves[:, 1:] + curves[:, :-1]) / 2.0 @ widths)[:, None]
    restricted = replace(
        scores, mean=mean, truth=truth, low=low, high=high, censored=scores.censored * (truth[:, 0] < horizon)
    )
    return restricted, [restricted_name(task.targets.outputs[0], horizon)]

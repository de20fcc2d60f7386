"""How well a classifier's probabilities tell the classes apart, and what acting on them would achieve."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from ..linalg.arrays import Array
from .scores import Scores


class Flagging(NamedTuple):
    """What follows from flagging the rows whose probability of a class is at least each threshold."""

    thresholds: Array
    flagged: Array
    """The share of all rows."""
    precision: Array
    """The share of the flagged rows that are of the class."""
    recall: Array
    """The share of the class's rows that are flagged."""


def shares(scores: Scores) -> Array:
    """Of each class among the scored rows."""
    return np.bincount(scores.truth, scores.counts, scores.mean.shape[1]) / scores.counts.sum()


def event_class(scores: Scores) -> int:
    """Of two classes, the one to look for: the clearly rarer, or else the second."""
    return 0 if shares(scores)[0] < 0.4 else 1


def class_auc(scores: Scores, code: int) -> float:
    """The chance that a row of this class is given a higher probability of it than a row of another class."""
    if not np.ptp(is_member := (scores.truth == code).astype(int)):
        return np.nan
    return float(roc_auc_score(is_member, scores.mean[:, code], sample_weight=scores.weights))


def auc(scores: Scores) -> float:
    """The area under the ROC curve, averaged over the classes if there are more than two."""
    present = np.unique(scores.truth)
    return float(
        np.mean([class_auc(scores, code) for code in (present[-1:] if scores.mean.shape[1] == 2 else present)])
    )


def flagging(scores: Scores, code: int) -> Flagging:
    """At every distinct probability, from the highest down."""
    negated, ranks = np.unique(-scores.mean[:, code], return_inverse=True)
    flagged = np.bincount(ranks, scores.counts).cumsum()
    caught = np.bincount(ranks, scores.counts * (scores.truth == code)).cumsum()
    return Flagging(-negated, flagged / flagged[-1], caught / flagged, caught / max(caught[-1], 1e-300))


def gain(curve: Flagging, share: float) -> float:
    """The share of the class that lies among this share of all rows, taken from the most probable down."""
    return float(np.interp(share, np.r_[0.0, curve.flagged], np.r_[0.0, curve.recall]))

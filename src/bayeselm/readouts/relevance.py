"""Whether a scale for each input is worth learning."""

from dataclasses import replace

import numpy as np

from ..graphs.optimise import Optimum
from ..numerics.arrays import Array, priorities
from ..numerics.class_link import ClassLink, class_scores
from ..numerics.hyperparameters import Point
from .problem import Problem

LOG = []


def validated_start(problem: Problem, plain: Optimum, tolerance: float) -> Point | None:
    """A start with relevance, if that predicts classes clearly better than `plain` does.

    The Gaussian evidence of one-hot targets rewards squeezing each class to a point, whatever that does on new
    rows. So the relevance is learned on each half of the rows in turn, and judged on the other half.
    """
    rows, start = problem.rows, plain.point | {"relevance": np.ones(problem.hidden.n_inputs)}
    in_first = np.zeros(len(rows), dtype=bool)
    in_first[np.argsort(priorities(rows.positions))[::2]] = True
    points = [
        replace(problem, rows=rows[half]).solve([start], tolerance=tolerance).point for half in (in_first, ~in_first)
    ]
    crossed = (
        np.where(in_first[:, None], second, first)
        for first, second in zip(*map(problem.leave_one_out, points), strict=True)
    )
    gains = _log_probabilities(rows.Y, *crossed) - _log_probabilities(rows.Y, *problem.leave_one_out(plain.point))
    LOG.append((gains.mean(), gains.std() / np.sqrt(len(gains))))
    if gains.mean() <= gains.std() / np.sqrt(len(gains)):
        return None
    return {name: np.asarray(np.sqrt(points[0][name] * points[1][name])) for name in start}


def _log_probabilities(Y: Array, means: Array, variances: Array) -> Array:
    codes, scores = class_scores(Y).argmax(axis=1), class_scores(means)
    link = ClassLink.fit(scores, variances, codes, np.bincount(codes, minlength=scores.shape[1]))
    return link.log_probabilities(scores, variances)[np.arange(len(Y)), codes]

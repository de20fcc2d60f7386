"""Whether a scale for each input is worth learning."""

from dataclasses import replace

import numpy as np

from ..inference.optimise import Optimum
from ..likelihoods.class_link import ClassLink, class_scores
from ..linalg.arrays import Array, priorities
from ..solvers.hyperparameters import Point
from .problem import Problem

_HALF_TOLERANCE = 0.3


def with_relevance(problem: Problem, plain: Optimum, tolerance: float, only_if_it_pays: bool) -> Optimum:
    """The optimum with a relevance for each input, or else `plain`, the optimum without."""
    ones = plain.point | {"relevance": np.ones(problem.hidden.n_inputs)}
    is_validated = only_if_it_pays and problem.are_classes
    start = _validated(problem, plain.point, ones) if is_validated else ones
    if start is None:
        return plain
    scaled = problem.solve([start], is_close=is_validated, tolerance=tolerance)
    # Akaike's rule: each fitted parameter buys about a nat of evidence that new rows will not repay.
    pays = is_validated or scaled.log_evidence - plain.log_evidence > problem.hidden.n_inputs
    return scaled if pays or not only_if_it_pays else plain


def _validated(problem: Problem, plain: Point, start: Point) -> Point | None:
    """A better start, if relevance predicts classes clearly better than `plain` does.

    The Gaussian evidence of one-hot targets rewards squeezing each class to a point, whatever that does on new
    rows. So the relevance is learned on each half of the rows in turn, and judged on the other half.
    """
    rows = problem.rows
    in_first = np.zeros(len(rows), dtype=bool)
    in_first[np.argsort(priorities(rows.positions))[::2]] = True
    points = [
        replace(problem, rows=rows[half]).solve([start], tolerance=_HALF_TOLERANCE).point
        for half in (in_first, ~in_first)
    ]
    crossed = (
        np.where(in_first[:, None], second, first)
        for first, second in zip(*map(problem.leave_one_out, points), strict=True)
    )
    gains = _log_probabilities(rows.Y, *crossed) - _log_probabilities(rows.Y, *problem.leave_one_out(plain))
    if gains.mean() <= 2.0 * gains.std() / np.sqrt(len(gains)):
        return None
    return {name: np.asarray(np.sqrt(points[0][name] * points[1][name])) for name in start}


def _log_probabilities(Y: Array, means: Array, variances: Array) -> Array:
    codes, scores = class_scores(Y).argmax(axis=1), class_scores(means)
    link = ClassLink.fit(scores, variances, codes, np.bincount(codes, minlength=scores.shape[1]))
    return link.of_scores(scores, variances)[np.arange(len(Y)), codes]

"""Type-II MAP: L-BFGS-B on a graph's density."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.sparse.linalg import LinearOperator

from ..errors import InputError
from ..linalg.arrays import Array
from ..priors import Point
from ..stages import advance
from .graph import Evaluation, Graph

MAX_EVALUATIONS = 400
_LONGEST_FIRST_STEP, _LONGEST_STEP = 1.5, 5.0
_NOISIER_STARTS = 9
_STEPS_A_ROUND, _SHORT_ROUNDS, _LONG_ROUNDS = 5, 4, 6
"""Where a few short rounds do not settle, the curvature is a poor guide, and L-BFGS-B is left to learn it."""


@dataclass(frozen=True, eq=False)
class Optimum:
    point: Point
    log_posterior: float
    log_evidence: float
    complaint: str | None
    """Why the point may not be an optimum."""


def best_start(graph: Graph, candidates: Sequence[Point]) -> Graph:
    """The graph, starting from whichever candidate is the most probable."""
    if len(candidates) == 1:
        return replace(graph, point=candidates[0])
    values = [graph.density(graph.free(point)).log_posterior for point in candidates]
    return replace(graph, point=candidates[int(np.argmax(np.nan_to_num(values, nan=-np.inf)))])


class _Search:
    """Minus the density in whitened steps from a start, scaled so that L-BFGS-B opens with a Newton step."""

    def __init__(
        self, graph: Graph, start: Array, first: Evaluation, root: LinearOperator | Array, tolerance: float
    ) -> None:
        self.graph, self.start, self.root, self.tolerance = graph, start, root, tolerance
        self.first = self.best = first
        self.best_logs, self.last_gain = start, np.inf
        slope = root.T @ self.first.gradient
        shortening = max(np.abs(root @ slope).max() / _LONGEST_FIRST_STEP, 1.0)
        self.stride = max(float(np.linalg.norm(slope)) / shortening, 1e-8)

    def __call__(self, steps: Array) -> tuple[float, Array]:
        advance()
        logs = self.start + self.stride * (self.root @ steps)
        is_far = np.abs(logs - self.best_logs).max() > _LONGEST_STEP
        if is_far or not _is_finite(found := self.graph.density(logs) if steps.any() else self.first):
            # A finite wall, since the line search gives up at an infinity.
            return 100.0 + float(steps @ steps), 2.0 * steps
        if found.log_posterior > self.best.log_posterior:
            self.last_gain = found.log_posterior - self.best.log_posterior
            self.best, self.best_logs = found, logs
        return self.first.log_posterior - found.log_posterior, -self.stride * (self.root.T @ found.gradient)

    @property
    def expected_gain(self) -> float:
        return 0.5 * float(np.sum((self.root.T @ self.best.gradient) ** 2))

    def stop_if_settled(self, intermediate_result: OptimizeResult) -> None:
        if self.expected_gain < self.tolerance and self.last_gain < 30.0 * self.tolerance:
            raise StopIteration

    def run(self, most_evaluations: int) -> None:
        options = {"maxfun": most_evaluations, "maxcor": 50, "ftol": 1e-3 * self.tolerance, "gtol": 0.0}
        options["maxls"] = min(most_evaluations, 12)
        steps = np.zeros_like(self.start)
        minimize(self, steps, jac=True, method="L-BFGS-B", callback=self.stop_if_settled, options=options)


def _is_finite(found: Evaluation) -> bool:
    return bool(np.isfinite(found.log_posterior) and np.isfinite(found.gradient).all())


def maximise(graph: Graph, tolerance: float, is_brief: bool = False) -> Optimum:
    """Climb from `graph.point` until about `tolerance` nats are left to gain.

    The search is whitened by the curvature, which is estimated again after each round of a few steps. A brief
    one takes only the short rounds, and may stop short without complaint.
    """
    (free, first), has_settled = _finite_start(graph), False
    best = first
    rounds = [_STEPS_A_ROUND] * _SHORT_ROUNDS + [MAX_EVALUATIONS // _LONG_ROUNDS] * _LONG_ROUNDS
    for steps in rounds[: _SHORT_ROUNDS if is_brief else MAX_EVALUATIONS]:
        search = _Search(graph, free, best, graph.covariance_root(free), tolerance)
        if search.expected_gain > tolerance:
            search.run(int(np.clip(steps, 1, MAX_EVALUATIONS)))
        gain, free, best = search.best.log_posterior - best.log_posterior, search.best_logs, search.best
        if gain < 3.0 * tolerance or search.expected_gain < tolerance:
            has_settled = True
            break
    best, complaint = search.best, None
    stuck = best is first
    if not (has_settled or is_brief) or (stuck and search.expected_gain > max(0.5, 3.0 * tolerance)):
        name = graph.labels[int(np.abs(best.gradient).argmax())]
        complaint = (
            f"The optimiser {'never left its start' if stuck else 'stopped short of an optimum'}: {name} still has a "
            f"slope of {np.abs(best.gradient).max():.3g}. Give it a tighter prior, or set relevance=False."
        )
    return Optimum(graph.point_at(search.best_logs), best.log_posterior, best.log_evidence, complaint)


def _finite_start(graph: Graph) -> tuple[Array, Evaluation]:
    start = graph.free()
    for _ in range(_NOISIER_STARTS):
        if _is_finite(first := graph.density(start)):
            return start, first
        # A start from other rows or another kernel can leave too little noise for the covariance to factorise.
        start = start + np.log(10.0) * np.char.startswith(graph.labels, "noise")
    raise InputError(
        f"The model has zero density at its start, under {graph.priors}; check the priors' parameters, and "
        "that the square of y does not overflow."
    )

"""Choosing the kernel, and whether to learn relevance, by the evidence."""

from dataclasses import replace

import numpy as np

from ..inference.optimise import Optimum
from ..kernels.stationary import KERNELS
from .problem import Problem
from .relevance import with_relevance

_ROUGH_TOLERANCE = 0.05
_ROWS_FOR_A_START = 500


def learn(problem: Problem, relevance: bool | str, choose_kernel: bool) -> tuple[Problem, Optimum]:
    """The problem with the chosen kernel, and its optimum, which holds a relevance only if that was chosen."""
    if relevance is False and not choose_kernel:
        return problem, problem.solve(problem.starts())
    if relevance is True and not choose_kernel:
        # With nothing to choose, the optimum without a relevance is only a start, which fewer rows can give.
        start = replace(problem, rows=problem.rows.at_most(_ROWS_FOR_A_START)).solve(problem.starts(), tolerance=0.3)
        start_point = start.point | {"relevance": np.ones(problem.hidden.n_inputs)}
        return problem, problem.solve([start_point], tolerance=_ROUGH_TOLERANCE / 10)
    best = problem.solve(problem.starts(), tolerance=_ROUGH_TOLERANCE)
    if relevance is not False:
        best = with_relevance(problem, best, _ROUGH_TOLERANCE, only_if_it_pays=relevance == "auto")
    if choose_kernel:
        problem, best = _best_kernel(problem, best)
    return problem, problem.solve([best.point], is_close=True, tolerance=_ROUGH_TOLERANCE / 10)


def _best_kernel(problem: Problem, first: Optimum) -> tuple[Problem, Optimum]:
    """Walk towards rougher kernels while the evidence rises, else towards smoother ones.

    The relevance stays fixed meanwhile, so each trial has three parameters and reuses its distances.
    """
    relevance = first.point.get("relevance")
    start = {name: value for name, value in first.point.items() if name != "relevance"}
    order = list(KERNELS.values())
    position = list(KERNELS).index(problem.kernel.name)
    winner, best = problem, first
    for path in (order[position + 1 :], order[:position][::-1]):
        for kernel in path:
            rival = replace(problem, kernel=kernel)
            found = rival.solve([start], relevance, tolerance=_ROUGH_TOLERANCE)
            if found.log_evidence <= best.log_evidence:
                break
            winner, best = rival, replace(found, point=first.point | found.point)
        if winner is not problem:
            break
    return winner, best

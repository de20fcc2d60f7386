"""Estimates in place of bounds, for models that take no censored rows."""

from dataclasses import replace

import numpy as np

from ..estimators.models import BayesianELMRegressor
from ..hidden.random import IdentityLayer
from ..linalg.arrays import Array, blocks
from .task import Rows, Task

_N_DRAWS, _ROWS_AT_ONCE = 200, 10_000


def with_bounds_imputed(task: Task, rows: Rows) -> Task:
    """The task without censoring, for fitting on these rows alone: each bound among them becomes a likely value.

    That is the median, beyond the bound, under a censored linear regression on the same rows: a log-normal one
    (accelerated failure time) if the outcomes are positive, and otherwise a normal one (Tobit).
    """
    if task.censored is None:
        return task
    positions = np.arange(len(task))[rows]
    if (key := positions.tobytes()) not in task.imputed:
        y, censored = task.truth()[:, 0].copy(), task.censored[positions]
        exposure = 1.0 if task.exposure is None else task.exposure[positions]
        if censored.any():
            estimates = _likely_values(task, positions, y[positions] / exposure, censored) * exposure
            y[positions] = np.where(censored != 0, estimates, y[positions])
        outcomes = task.table.y.astype(float)
        outcomes.isetitem(0, y)
        task.imputed[key] = replace(task, table=task.table._replace(y=outcomes), censored=None, entry=None)
    return task.imputed[key]


def _likely_values(task: Task, positions: np.ndarray, y: Array, censored: Array) -> Array:
    likelihood = "lognormal" if y.min() > 0.0 else "gaussian"
    model = BayesianELMRegressor(
        IdentityLayer(), likelihood=likelihood, varying_noise=False, relevance=False, progress=False, random_state=0
    )
    X, values = task.inputs(positions), y.copy()
    model.fit(
        X,
        y,
        None if task.weights is None else task.weights[positions],
        censored=censored,
        entry=task.entries(positions),
    )
    bounded = np.flatnonzero(censored)
    for block in blocks(len(bounded), _ROWS_AT_ONCE):
        rows = bounded[block]
        draws = model._predictive(model.hidden_._encoder.encode(X.iloc[rows])).sample(_N_DRAWS, 0, joint=False)
        # The bound joins the draws, so that it stands where none of them passes it.
        beyond = np.where(censored[rows] * (draws - y[rows]) > 0.0, draws, np.nan)
        values[rows] = np.nanmedian(np.vstack([y[rows], beyond]), axis=0)
    return values

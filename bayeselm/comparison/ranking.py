"""The comparison table: models ranked by their expected log predictive density (ELPD)."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .. import versions
from ..distributions.bins import IMPOSSIBLE
from ..linalg.arrays import Array, Indices
from .scores import Scores
from .task import Task

_LEAST_TELLING_GAP = 4.0
_CHANCE_OF_ANY_STRAY = 0.01
"""In the whole table, so that a larger one, whose honest extremes lie further out, has a lower bound."""


def are_close_to_best(table: pd.DataFrame) -> pd.Series:
    """Which models of a `compare` table trail the best by no more than noise."""
    return is_within_noise(-table["elpd_diff"], table["dse"])


def is_within_noise(gap: Any, error: Any) -> Any:
    """A gap of a few nats counts as noise whatever its standard error, which is unreliable between near equals."""
    return gap <= np.maximum(2.0 * error, _LEAST_TELLING_GAP)


def ranking(scores: dict[str, Scores]) -> pd.DataFrame:
    """`scores` are of the same rows for every model."""
    table = pd.DataFrame([each.total(each.log_density) for each in scores.values()], list(scores), ["elpd", "se"])
    table = table.sort_values("elpd", ascending=False, kind="stable")
    best = scores[table.index[0]]
    return table.assign(
        rank=np.arange(len(table)),
        elpd_diff=table["elpd"] - table["elpd"].max(),
        dse=[best.total(scores[name].log_density - best.log_density)[1] for name in table.index],
        weight=_stacking_weights(scores),
    )[["rank", "elpd", "se", "elpd_diff", "dse", "weight"]]


def _stacking_weights(scores: dict[str, Scores]) -> pd.Series:
    if len(scores) == 1:
        return pd.Series(1.0, list(scores))
    pointwise = pd.DataFrame({name: each.log_density for name, each in scores.items()})
    if np.ptp(counts := next(iter(scores.values())).counts):
        # ArviZ counts every row once, so rows are repeated in proportion to their weights.
        size = max(len(counts), 5_000)
        pointwise = pointwise.iloc[np.searchsorted(counts.cumsum(), (np.arange(size) + 0.5) * counts.sum() / size)]
    # The weights underflow on one extreme row, and are unchanged by a shift of any row.
    shifted = pointwise.sub(pointwise.max(axis=1), axis=0)
    return versions.compare({name: _elpd_data(shifted[name].to_numpy()) for name in scores})["weight"].astype(float)


def _elpd_data(pointwise: Array) -> Any:
    n = len(pointwise)
    return versions.elpd_data(
        elpd=pointwise.sum(),
        se=pointwise.std() * np.sqrt(n),
        p=0.0,
        n_samples=1,
        n_data_points=n,
        scale="log",
        warning=False,
        good_k=0.7,
        elpd_i=xr.DataArray(pointwise, dims="row"),
        pareto_k=xr.DataArray(np.zeros(n), dims="row"),
    )


def least_scores(task: Task, rows: Indices) -> Array:
    """For each of these rows, the log density of being a stray: in the units of `Bins.score`, and for every model.

    One stray outcome must not decide a comparison. Any table may hold a gross error, which no model should be expected
    to predict. As in a contamination model, each row has a small chance ε of being one, and then lies anywhere in the
    target's range. Every model's score is the greater of its own and that of this explanation. The density gains at
    most ε, so no model profits by ruling outcomes out.
    """
    log_chance = np.log(_CHANCE_OF_ANY_STRAY / len(task.counted))
    if task.has_classes:
        return np.full(len(rows), log_chance - np.log(len(np.unique(task.truth()))))
    Y, bins = task.truth(rows), task.bins
    widths = _ranges(task, rows) + bins.step
    # A pile among unrounded values, like a censored row, is scored by a probability, which has no units.
    is_range = ((bins.floor >= Y) | (bins.ceiling <= Y)) & (bins.step == 0.0)
    if task.censored is not None:
        is_range |= task.censored[rows, None] != 0
    log_widths = np.where(is_range, 0.0, np.log(np.where(widths > 0.0, widths, np.inf)))
    return np.fmax(log_chance - log_widths.sum(axis=1), IMPOSSIBLE)


def _ranges(task: Task, rows: Indices) -> Array:
    """Of each output: in the whole table or, so that no score depends on a later row, up to each row's time."""
    if task.time is None:
        return np.ptp(task.truth(task.counted), axis=0)
    order = task.counted[np.argsort(task.time[task.counted], kind="stable")]
    Y, last = task.truth(order), np.searchsorted(task.time[order], task.time[rows], side="right") - 1
    return (np.maximum.accumulate(Y) - np.minimum.accumulate(Y))[last]

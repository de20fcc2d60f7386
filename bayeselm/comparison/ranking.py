"""The comparison table: models ranked by their expected log predictive density (ELPD)."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .. import versions
from ..linalg.arrays import Array
from .scores import Scores

_LEAST_TELLING_GAP = 4.0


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

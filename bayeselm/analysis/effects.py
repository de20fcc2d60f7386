"""What a fitted model has learned about its inputs."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..data.columns import NumericColumn, TextColumn
from ..data.frames import as_frame, listing
from ..errors import InputError
from ..estimators.base import Estimator
from ..likelihoods.predictive import Components
from ..linalg.arrays import Array, subset
from .scores import LEVEL

_MOST_LEVELS_SHOWN = 10
_LOG_AXIS_RATIO = 100.0

Scale = Literal["levels", "linear", "log"]


def influence(model: Estimator, X: Any) -> pd.Series:
    """How far the predictions move when one input is shuffled, as a share of the targets' spread; largest first."""
    fitted, frame = model._fitted, as_frame(X)
    encoder, posterior = fitted.layer._encoder, fitted.readout.posterior
    n_rows = int(np.clip(30_000 // len(encoder.used), 30, 300))
    Z = encoder.encode(frame.iloc[subset(np.arange(len(frame)), n_rows)]).Z
    mean, shuffled = posterior.mean(Z), np.random.default_rng(0).permutation(Z)
    owners, deviation = encoder.owners, fitted.readout.spread.deviation
    shifts = (posterior.mean(np.where(owners == j, shuffled, Z)) - mean for j in range(len(encoder.used)))
    moves = [np.sqrt(0.5 * ((shift / deviation) ** 2).mean()) for shift in shifts]
    return pd.Series(moves, [column.name for column in encoder.used]).sort_values(ascending=False, kind="stable")


@dataclass(frozen=True, eq=False)
class Effect:
    """The prediction along one input, with the others at their median or commonest value."""

    name: str
    grid: pd.Series
    scale: Scale
    centre: Array
    """(points, outputs or classes)."""
    low: Array
    high: Array
    """The ends of a 90% band for the underlying curve, without the noise."""
    seen: pd.Series
    """Some training values of the input."""


def effect(model: Estimator, X: Any, name: str) -> Effect:
    fitted, frame = model._fitted, as_frame(X)
    encoder = fitted.layer._encoder
    names = [column.name for column in encoder.used]
    if name not in names:
        raise InputError(f"The model uses no input {name!r}; its inputs are {listing(names)}.")
    position = names.index(name)
    column, cells = encoder.used[position], encoder.select(frame.iloc[subset(np.arange(len(frame)), 2_000)])[position]
    grid, scale = _grid(column, cells)
    Z = np.hstack(
        [each.encode(grid if each is column else _typical(each).repeat(len(grid))).values for each in encoder.used]
    )
    low, centre, high = _band(model, fitted.readout.mixture(Z))
    return Effect(name, grid, scale, centre, low, high, cells.dropna().iloc[:300])


def _typical(column: NumericColumn | TextColumn) -> pd.Series:
    if isinstance(column, TextColumn):
        return pd.Series([column.levels[0]])
    return _in_own_units(column, np.array([column.median]))


def _in_own_units(column: NumericColumn, values: Array) -> pd.Series:
    return pd.Series(pd.to_datetime(values, unit="D") if column.is_date else values)


def _grid(column: NumericColumn | TextColumn, cells: pd.Series) -> tuple[pd.Series, Scale]:
    if isinstance(column, TextColumn):
        return pd.Series(column.levels[:_MOST_LEVELS_SHOWN]), "levels"
    values = column.numbers(cells)
    values = np.r_[values[~np.isnan(values)], column.median]
    if len(distinct := np.unique(values)) <= 2 and not column.is_date:
        return pd.Series(distinct), "levels"
    low, high = np.quantile(values, [0.01, 0.99])
    if low == high:
        low, high = column.low, column.high
    is_logarithmic = column.bend > 0.0 and 0.0 < _LOG_AXIS_RATIO * low < high and not column.is_date
    spaced = np.geomspace if is_logarithmic else np.linspace
    return _in_own_units(column, spaced(low, high, 60)), "log" if is_logarithmic else "linear"


def _band(model: Estimator, mixture: Components) -> tuple[Array, Array, Array]:
    fitted = model._fitted
    if fitted.link is None:
        mean = mixture.means.mean(axis=0)
        width = ndtri(0.5 + LEVEL / 2) * np.sqrt(mixture.latent_variances.mean(axis=0) + mixture.means.var(axis=0))
        return mean - width, mean, mean + width
    rng = np.random.default_rng(0)
    picked = rng.integers(len(mixture.means), size=1_000)
    variances = mixture.latent_variances[picked]
    # One draw serves the whole grid, which keeps the band smooth.
    scores = mixture.means[picked] + np.sqrt(variances) * rng.normal(size=(len(picked), 1, mixture.means.shape[2]))
    drawn = np.exp(fitted.log_probabilities(Components(scores, variances, mixture.noise_variances[picked])))
    low, high = np.quantile(drawn, [0.5 - LEVEL / 2, 0.5 + LEVEL / 2], axis=0)
    return low, np.exp(fitted.log_probabilities(mixture)).mean(axis=0), high

"""How a fitted model's predictions change along each input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..comparison.fitting import as_given, quiet_repairs
from ..comparison.scores import LEVEL
from ..comparison.task import TableLike
from ..distributions.joint import joint_normals, latent_normals
from ..distributions.survivors import restricted_means
from ..errors import InputError
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..fitted import Fitted
from ..linalg.arrays import Array, Indices, subset
from ..table.columns import NumericColumn, labels
from ..table.rows import Inputs
from .probing import Probe, output_names

_N_BINS, _MOST_LEVELS = 24, 100
POINTS_FOR_CURVE = 2_000
_BAND_SIZES = {"map": (400, 400), "nuts": (150, 60)}
"""The points and the draws behind a band. A sampled fit factorises its covariance anew for nearly every draw."""
_LOG_AXIS_RATIO = 100.0

Scale = Literal["levels", "linear", "log"]
_NODE = np.sqrt(3.0)


@dataclass(frozen=True, eq=False)
class Effect:
    name: str
    grid: pd.Series
    scale: Scale
    centre: Array
    """(points, outputs or classes)."""
    low: Array
    high: Array
    """The ends of a 90% band for the curve, without the noise; NaN for a model with no posterior."""
    seen: pd.Series
    """Some of the input's values."""


@dataclass(frozen=True, eq=False)
class _Queries:
    """Rows to predict, and how their predictions (..., rows, outputs) become a curve (..., points, outputs)."""

    sources: Indices
    curve: Callable[[Array], Array]


def effects(model: BaseEstimator, X: TableLike, inputs: Sequence[str] | str | None = None) -> pd.DataFrame:
    """Tabulate how the average prediction changes along each input, in the units of y.

    A numeric input gets its accumulated local effect: each row is moved only across the narrow range that it lies in,
    and the average changes are added up. So inputs that go together are never pulled apart. The curve is placed so
    that it averages the mean prediction. A category gets the mean prediction with every row given that category.
    For censored times the prediction is the mean up to a horizon within the follow-up, which `output` names.

    Parameters
    ----------
    model : fitted estimator
        One of ours or of scikit-learn's.
    X : DataFrame or array
        The rows to average over, usually the training rows.
    inputs : name, list of names or None
        By default, every input that the model uses.

    Returns
    -------
    DataFrame
        A row for each `input`, `value` of it, and `output` or class; of two classes, only the second. `effect` is the
        prediction or the probability. `lower` and `upper` hold it with probability 90%, and are empty unless the model
        is Bayesian. Ordered categories keep their order, and others are sorted by effect.

    Examples
    --------
    >>> import bayeselm as be, numpy as np, pandas as pd
    >>> X = pd.DataFrame({"dose": np.linspace(0, 1, 80), "site": ["north", "south"] * 40})
    >>> y = 2 * X["dose"] + (X["site"] == "north")
    >>> model = be.ELMRegressor(random_state=0).fit(X, y)
    >>> be.effects(model, X, "site")[["value", "effect"]].round(1)
       value  effect
    0  south     1.0
    1  north     2.0
    """
    probe, tables = Probe.of(model, X), []
    for name in chosen_inputs(probe, inputs):
        found = effect(probe, name)
        outputs = list(enumerate(output_names(model, found.centre.shape[1])))
        for m, output in outputs[1:] if hasattr(model, "classes_") and len(outputs) == 2 else outputs:
            curves = {"effect": found.centre[:, m], "lower": found.low[:, m], "upper": found.high[:, m]}
            tables.append(pd.DataFrame({"input": found.name, "value": found.grid, "output": output} | curves))
    return pd.concat(tables, ignore_index=True)


def chosen_inputs(probe: Probe, inputs: Sequence[str] | str | None) -> list[str]:
    names = [inputs] if isinstance(inputs, str) else list(probe.used if inputs is None else inputs)
    if not names:
        raise InputError("inputs is empty; name some columns, or leave it out.")
    return names


def effect(
    probe: Probe,
    name: str,
    most_levels: int = _MOST_LEVELS,
    output: int = -1,
    n_points: int = POINTS_FOR_CURVE,
    fewest_rows: int = 1,
) -> Effect:
    """Unordered categories are sorted by their effect on this `output`. Those of too few rows are left out."""
    position = probe.position(name)
    column, cells = probe.columns[position], probe.frame.iloc[:, position]
    band_points, n_draws = _BAND_SIZES["nuts" if getattr(probe.model, "inference", None) == "nuts" else "map"]
    sizes = n_points, band_points
    if isinstance(column, NumericColumn):
        values = column.numbers(cells)
        edges = _edge_rows(column.name, values)
        grid, scale = _numeric_grid(column, values[edges])
        designs = [_accumulated(probe, position, values, edges, n) for n in sizes]
        seen = _in_own_units(column, values[subset(np.arange(len(values)), 300)]).dropna()
    else:
        texts = pd.Series(labels(cells))
        counts = texts.value_counts()
        if not len(levels := counts.index[counts >= fewest_rows][:most_levels]):
            raise InputError(f"No category of {column.name!r} comes in {fewest_rows} rows.")
        donors = np.array([texts.eq(level).argmax() for level in levels])
        grid, scale, seen = pd.Series(levels, dtype=object), "levels", texts.iloc[:0]
        designs = [_averaged(probe, position, donors, n) for n in sizes]
    predicted = probe.expected(designs[0].sources)
    centre = designs[0].curve(predicted)
    below, above = _band(probe, designs[1], n_draws, centre.shape)
    curves = np.clip([centre, centre + below, centre + above], *_possible_range(probe.model, predicted))
    order = np.arange(len(grid)) if isinstance(column, NumericColumn) else _order(cells.iloc[donors], centre[:, output])
    centre, low, high = curves[:, order]
    return Effect(column.name, grid.iloc[order].reset_index(drop=True), scale, centre, low, high, seen)


def _edge_rows(name: str, values: Array) -> Indices:
    """Rows whose values bound bins of about equal size. The outer hundredths, which may lie far off, are left out."""
    present = np.flatnonzero(~np.isnan(values))
    if not len(present):
        raise InputError(f"Column {name!r} is empty in every row of X, so it has no effect to show.")
    distinct, first = np.unique(values[present], return_index=True)
    quantiles = np.unique(np.quantile(values[present], np.linspace(0.01, 0.99, _N_BINS + 1), method="nearest"))
    kept = distinct[[0, -1]] if len(quantiles) < 2 else quantiles
    return present[first[np.isin(distinct, kept)]]


def _in_own_units(column: NumericColumn, values: Array) -> pd.Series:
    return pd.Series(column.dates(values).round("ms") if column.is_date else values)


def _numeric_grid(column: NumericColumn, edges: Array) -> tuple[pd.Series, Scale]:
    if len(edges) <= 2 and not column.is_date:
        return pd.Series(edges), "levels"
    is_logarithmic = column.bend > 0.0 and 0.0 < _LOG_AXIS_RATIO * edges[0] < edges[-1] and not column.is_date
    return _in_own_units(column, edges), "log" if is_logarithmic else "linear"


def _accumulated(probe: Probe, position: int, values: Array, edges: Indices, n_points: int) -> _Queries:
    """Accumulated local effects (Apley and Zhu)."""
    if len(edges) == 1:
        return _averaged(probe, position, edges, n_points)
    grid, n_bins = values[edges], len(edges) - 1
    inside = np.flatnonzero((values >= grid[0]) & (values <= grid[-1]))
    bins = np.maximum(np.searchsorted(grid, values[inside]) - 1, 0)
    members = [rows[subset(rows, n_points // (2 * n_bins))] for rows in (inside[bins == k] for k in range(n_bins))]
    rows, own_bin = np.concatenate(members), np.repeat(np.arange(n_bins), [len(each) for each in members])
    averaging = (own_bin == np.arange(n_bins)[:, None]) / np.bincount(own_bin)[:, None]
    accumulating = np.tri(n_bins + 1, n_bins, -1) @ averaging
    # A row's prediction is interpolated between those at the two ends of its bin, and so is its place on the curve.
    along = (values[rows] - grid[own_bin]) / np.diff(grid)[own_bin]
    shares = (np.bincount(bins) / len(bins)) @ averaging
    mean_height = shares @ ((1.0 - along[:, None]) * accumulating[own_bin] + along[:, None] * accumulating[own_bin + 1])
    centred = accumulating - mean_height
    weights = np.hstack([shares * (1.0 - along) - centred, shares * along + centred])
    sources = probe.swapped(np.r_[rows, rows], position, np.r_[edges[own_bin], edges[own_bin + 1]])
    return _Queries(sources, lambda predicted: weights @ predicted)


def _averaged(probe: Probe, position: int, donors: Indices, n_points: int) -> _Queries:
    """Partial dependence, at the value of each donor row."""
    rows = subset(np.arange(len(probe.frame)), max(n_points // len(donors), n_points // 40))
    sources = probe.swapped(np.tile(rows, len(donors)), position, np.repeat(donors, len(rows)))
    return _Queries(sources, lambda each: each.reshape(*each.shape[:-2], len(donors), len(rows), -1).mean(axis=-2))


def _band(probe: Probe, queries: _Queries, n_draws: int, shape: tuple[int, ...]) -> Array:
    """How far the band reaches below and above the curve. Joint draws cost the cube of their rows, so use fewer."""
    if not isinstance(probe.model, Bayesian):
        return np.full((2, *shape), np.nan)
    # What a row's blank cell hides is the same at every point of the curve, so it adds nothing to the band.
    with quiet_repairs():
        Z = probe.model._encode(as_given(probe.table(queries.sources))).Z
    curves = queries.curve(expected_draws(probe.model._fitted, Z, n_draws))
    return np.quantile(curves - curves.mean(axis=0), [0.5 - LEVEL / 2, 0.5 + LEVEL / 2], axis=0)


def _possible_range(model: BaseEstimator, predicted: Array) -> tuple[Any, float]:
    if hasattr(model, "classes_") or getattr(model, "likelihood_", None) == "logit-normal":
        return 0.0, 1.0
    if getattr(model, "likelihood_", None) == "binomial" and 0.0 <= predicted.min() <= predicted.max() <= 1.0:
        return 0.0, 1.0
    least = predicted.min(axis=0)
    if isinstance(model, Estimator) and (rows := model._fitted.readout.known_rows() or model._fitted.reservoir):
        least = np.minimum(least, np.nanmin(rows.Y, axis=0))
    return np.where(least >= 0.0, 0.0, -np.inf), np.inf


def _order(levels: pd.Series, heights: Array) -> Indices:
    if isinstance(levels.dtype, pd.CategoricalDtype) and levels.cat.ordered:
        return np.argsort(levels.cat.codes.to_numpy())
    numbers = pd.to_numeric(levels.astype(object), errors="coerce").to_numpy(dtype=float)
    return np.argsort(heights if np.isnan(numbers).any() else numbers, kind="stable")


def expected_draws(fitted: Fitted, Z: Array, n_draws: int) -> Array:
    """Joint draws for a band: (draws, rows, outputs or classes), for an average group and a unit of exposure."""
    rng, found = np.random.default_rng(0), []
    horizon = None if fitted.readout.takes_exposure else fitted.horizon
    for readout in fitted.readout.by_target:
        rows = Inputs(Z, np.ones((len(Z), 1)) if readout.takes_exposure else None, is_average_group=True)
        forecast = readout.forecast(rows)
        components = rng.integers(forecast.shape[0], size=n_draws)
        if fitted.link is None:
            standards = joint_normals(forecast, components, rng, readout.covariances(rows))
            pairs = zip(forecast.weighted_members, standards, strict=True)
            found.append(sum(weight * _expected(each, components, own, horizon) for (each, weight), own in pairs))
        else:
            standard = latent_normals(forecast, components, rng, readout.covariance(rows))
            picked = forecast.components(components)
            f = picked.means + np.sqrt(picked.latent_variances) * standard
            found.append(np.exp(fitted.link.given_latent(replace(picked, means=f))))
    return np.concatenate(found, axis=-1)


def _expected(forecast: Any, components: Indices, standard: Array, horizon: float | None) -> Array:
    """By a parabola through three points along each latent function, since each may cost an integral over the noise."""
    n_components, n_rows, _ = forecast.shape

    def at(step: Array) -> Array:
        steps = np.tile(step, (n_components, n_rows, 1))
        if horizon is None:
            return forecast.draws(np.arange(n_components), steps, np.random.default_rng(0), noise=False)[components]
        means = forecast.means + steps * np.sqrt(forecast.latent_variances)
        given = replace(forecast, means=means, latent_variances=0.0 * forecast.latent_variances)
        return restricted_means(given, horizon)[components]

    total = middle = at(np.zeros(forecast.n_latents))
    for latent, step in enumerate(_NODE * np.eye(forecast.n_latents)):
        low, high, along = at(-step), at(step), standard[..., latent, None] / _NODE
        total = total + along * (high - low) / 2.0 + along**2 * (high - 2.0 * middle + low) / 2.0
    return total

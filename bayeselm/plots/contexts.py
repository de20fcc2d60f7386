"""The contexts over the output, and their clusters over the inputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..comparison.task import TableLike
from ..errors import InputError
from ..hidden.context import ContextRBF
from ..linalg.arrays import Array, subset
from ..table.columns import NumericColumn
from ..table.frames import as_frame, as_targets, listing, numeric_targets
from .style import PALETTE, new_figure, styled

_MOST_POINTS = 2_000
_GRID = 400


@styled
def plot_contexts(layer_or_model: Any, X: TableLike, y: ArrayLike, inputs: Sequence[str | int] | None = None) -> Figure:
    """Draw a fitted `ContextRBF`: its contexts over the output, and its clusters over two inputs.

    Ellipses lie one standard deviation from each cluster's mean, before the width factor. They are drawn in the
    inputs' own units, so a column that was put on a logarithmic scale bends them.

    Parameters
    ----------
    layer_or_model : ContextRBF or estimator
        The fitted layer, or a fitted estimator that has one.
    X : DataFrame or array
        The rows to show, which are coloured by their strongest context.
    y : Series, DataFrame or array
        Their targets.
    inputs : list or None
        One or two names or positions of numeric columns. By default, the two that best tell the contexts apart.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(100, 5, random_state=0)
    >>> figure = be.plots.plot_contexts(be.ContextRBF(3, 2).fit(X, y), X, y, inputs=[0, 3])
    """
    layer = getattr(layer_or_model, "hidden_", layer_or_model)
    if not isinstance(layer, ContextRBF) or not hasattr(layer, "means_"):
        raise InputError("plot_contexts needs a fitted ContextRBF, or a model fitted with one as its hidden layer.")
    frame = as_frame(X)
    rows = subset(np.arange(len(frame)), _MOST_POINTS)
    targets = as_targets(y, len(frame)).iloc[rows]
    memberships = layer._memberships(targets, len(rows))
    Z = layer._encoder.encode(frame.iloc[rows]).Z
    colours = np.array([PALETTE[context % len(PALETTE)] for context in range(layer.n_contexts_)])

    figure = new_figure(10.0, 4.0)
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    if len(layer.output_classes_):
        _draw_class_contexts(left, layer, targets, colours)
    else:
        _draw_numeric_contexts(left, layer, targets, memberships, colours)
    _draw_clusters(right, layer, Z, _chosen_inputs(layer, inputs), colours[memberships.argmax(axis=0)], colours)
    return figure


def _draw_class_contexts(ax: Axes, layer: ContextRBF, targets: pd.DataFrame, colours: np.ndarray) -> None:
    parts = layer.contexts_ * 100.0 * layer._coding.encode(targets).Y.mean(axis=0)
    places = np.arange(len(layer.output_classes_))
    for shares, ends, colour in zip(parts, parts.cumsum(axis=0), colours, strict=True):
        ax.barh(places, shares, 0.6, left=ends - shares, color=colour)
    ax.set_yticks(places, list(layer.output_classes_))
    ax.invert_yaxis()
    ax.set(title="Contexts of the classes", xlabel="Rows (%)")


def _draw_numeric_contexts(
    ax: Axes, layer: ContextRBF, targets: pd.DataFrame, memberships: Array, colours: np.ndarray
) -> None:
    Y = numeric_targets(targets)
    names = [label if isinstance(label, str) else f"y{label}" for label in targets.columns]
    strongest = colours[memberships.argmax(axis=0)]
    ax.locator_params(axis="x", nbins=5)
    if Y.shape[1] > 1:
        ax.scatter(Y[:, 0], Y[:, 1], s=9, c=strongest, alpha=0.45, linewidths=0)
        ax.scatter(layer.contexts_[:, 0], layer.contexts_[:, 1], s=90, c=colours, marker="X", edgecolors="white")
        ax.set(title="Contexts of the outputs", xlabel=names[0], ylabel=names[1])
        return
    grid = np.linspace(Y.min(), Y.max(), _GRID)
    for curve, colour in zip(layer._memberships(grid, _GRID), colours, strict=True):
        ax.plot(grid, curve, color=colour)
    ax.scatter(Y[:, 0], np.full(len(Y), -0.04), c=strongest, marker="|", linewidths=0.6)
    ax.set(title="Contexts of the output", xlabel="y" if names == ["y0"] else names[0], ylabel="Membership")


def _chosen_inputs(layer: ContextRBF, inputs: Sequence[str | int] | None) -> list[int]:
    """Positions among the encoded inputs."""
    encoder = layer._encoder
    firsts = np.searchsorted(encoder.owners, np.arange(len(encoder.used)))
    numeric = {
        column.name: int(first)
        for column, first in zip(encoder.used, firsts, strict=True)
        if isinstance(column, NumericColumn) and column.low < column.high
    }
    if inputs is None:
        spread = np.einsum("ck,ckd->cd", layer.weights_, layer.means_).var(axis=0)
        return sorted(sorted(numeric.values() or range(len(spread)), key=lambda place: -spread[place])[:2])
    by_position = dict(enumerate(encoder.names))
    names = [
        item if isinstance(item, str) else by_position.get(item, str(item))
        for item in ([inputs] if isinstance(inputs, str) else inputs)
    ]
    if not 1 <= len(names) <= 2 or len(set(names)) < len(names) or not numeric.keys() >= set(names):
        raise InputError(f"inputs must be one or two different columns of {listing(list(numeric))}; got {inputs!r}.")
    return [numeric[name] for name in names]


def _decode(layer: ContextRBF, place: int, z: Array) -> tuple[str, np.ndarray]:
    """An encoded input's name, and its values z in the column's own units."""
    owners = layer._encoder.owners
    column = layer._encoder.used[owners[place]]
    if not isinstance(column, NumericColumn):
        return f"{column.name} = {column.levels[place - np.searchsorted(owners, owners[place])]} (encoded)", z
    # Every encoding rises with the value, so a table inverts it. Its steps are finest at both ends of the range
    # and at the median, where a logarithm may bend sharply.
    steps = (column.high - column.low) * np.geomspace(1e-9, 10.0, _GRID)
    values = np.unique(np.add.outer([column.low, column.median, column.high], [-steps, steps]))
    encoded = replace(column, is_date=False).encode(pd.Series(values)).values[:, 0]
    decoded = np.interp(z, encoded, values)
    return column.name, (86_400.0 * decoded).astype("datetime64[s]") if column.is_date else decoded


def _draw_clusters(
    ax: Axes, layer: ContextRBF, Z: Array, places: list[int], row_colours: np.ndarray, colours: np.ndarray
) -> None:
    means = layer.means_[..., places]
    if layer.covariances_.ndim == 4:
        covariances = layer.covariances_[..., places, :][..., places]
    else:
        covariances = layer.covariances_[..., places, None] * np.eye(len(places))
    if len(places) == 1:
        # Over one input, a cluster is its bell curve.
        along = np.linspace(-3.0, 3.0, 81)
        name, xs = _decode(layer, places[0], means + np.sqrt(covariances[..., 0]) * along)
        ys = layer.weights_[..., None] * np.exp(-0.5 * along**2)
        ax.scatter(_decode(layer, places[0], Z[:, places[0]])[1], np.zeros(len(Z)), c=row_colours, marker="|")
        ax.set(xlabel=name, ylabel="Weight in its context")
    else:
        angles = np.linspace(0.0, 2.0 * np.pi, 81)
        outlines = means[..., None] + np.linalg.cholesky(covariances) @ np.array([np.cos(angles), np.sin(angles)])
        (x_name, xs), (y_name, ys) = (_decode(layer, place, outlines[:, :, axis]) for axis, place in enumerate(places))
        across, up = (_decode(layer, place, Z[:, place])[1] for place in places)
        ax.scatter(across, up, s=9, c=row_colours, alpha=0.45, linewidths=0)
        ax.set(xlabel=x_name, ylabel=y_name)
    crowded = layer.n_units_ > 32
    for context_xs, context_ys, colour in zip(xs, ys, colours, strict=True):
        ax.plot(context_xs.T, context_ys.T, color=colour, lw=0.6 if crowded else 1.3, alpha=0.6 if crowded else 1.0)
    ax.set_title(f"Clusters of the inputs, {layer.n_clusters_} in each context")

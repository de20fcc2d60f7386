"""Models, or ways of choosing rows, side by side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..comparison.ranking import are_close_to_best
from .style import BLUE, GREY, axes_or_new, distinct_labels, styled


@styled
def plot_comparison(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """How far each model of a `compare` table trails the best, with one and two standard errors.

    Parameters
    ----------
    table : DataFrame
        As `bayeselm.compare` returns it.
    ax : matplotlib Axes or None
        Where to draw. By default, in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> models = {"small": be.ELMRegressor(3, random_state=0), "large": be.ELMRegressor(40, random_state=0)}
    >>> figure = be.plots.plot_comparison(be.compare(models, *make_friedman1(150, 5, random_state=0)))
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['large', 'small']
    """
    figure, ax = axes_or_new(ax, 7.4, 1.0 + 0.32 * len(table))
    rows, gap, error = np.arange(len(table)), table["elpd_diff"].to_numpy(), table["dse"].to_numpy()
    colours = [BLUE if is_close else GREY for is_close in are_close_to_best(table)]
    ax.axvline(0.0, color=BLUE, lw=0.8)
    ax.hlines(rows, gap - 2 * error, gap + 2 * error, colors=colours, lw=1)
    ax.hlines(rows, gap - error, gap + error, colors=colours, lw=3)
    ax.scatter(gap, rows, s=48, color=colours, edgecolor="white", zorder=3)
    ax.set_yticks(rows, distinct_labels(table.index))
    ax.set(xlabel="ELPD relative to the best (further right is better)", ylim=(len(table) - 0.4, -0.6))
    ax.grid(False, axis="y")
    return figure


@styled
def plot_learning_curves(
    curves: Mapping[str, ArrayLike], n_labelled: ArrayLike, *, measure: str = "error", ax: Axes | None = None
) -> Figure:
    """Scores against the number of labelled rows. Bands are two standard errors of the mean over repeats.

    Parameters
    ----------
    curves : dict of arrays
        Each method's scores by name, as (repeats, steps) or (steps,).
    n_labelled : array
        The number of labelled rows at each step.
    measure : str
        What the scores are, for the axis.
    ax : matplotlib Axes or None
        Where to draw. By default, in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayeselm as be
    >>> figure = be.plots.plot_learning_curves({"random": [[0.4, 0.3], [0.5, 0.2]]}, [10, 20])
    >>> figure.axes[0].lines[0].get_ydata().tolist()
    [0.45, 0.25]
    """
    figure, ax = axes_or_new(ax, 5.6, 3.6)
    steps, lines = np.asarray(n_labelled), []
    for curve in curves.values():
        runs = np.atleast_2d(np.asarray(curve, dtype=float))
        mean = runs.mean(axis=0)
        lines += ax.plot(steps, mean)
        if len(runs) > 1:
            width = 2.0 * runs.std(axis=0, ddof=1) / np.sqrt(len(runs))
            ax.fill_between(steps, mean - width, mean + width, color=lines[-1].get_color(), alpha=0.15, lw=0)
    ax.set(xlabel="rows labelled", ylabel=measure)
    ax.legend(lines, list(curves))
    return figure

"""The difference that an input makes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import InputError
from .style import BLUE, GREY, axes_or_new, clipped, distinct_labels, group_thousands, styled

_COLUMNS = ("input", "baseline", "value", "output", "difference", "lower", "upper")


@styled
def plot_contrast(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Draw each difference of a `contrast` table, with its interval.

    Parameters
    ----------
    table : DataFrame
        As `bayeselm.contrast` returns it.
    ax : matplotlib Axes or None
        Where to draw. By default, in a new figure.

    Returns
    -------
    Figure
        Differences whose intervals hold zero are grey.

    Examples
    --------
    >>> import bayeselm as be, numpy as np, pandas as pd
    >>> X = pd.DataFrame({"age": np.linspace(20, 70, 90), "arm": ["control", "high", "low"] * 30})
    >>> y = np.sin(X["age"]) + (X["arm"] == "high")
    >>> figure = be.plots.plot_contrast(be.contrast(be.ELMRegressor(random_state=0).fit(X, y), X, y, "arm"))
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['high against control', 'low against control']
    """
    if not isinstance(table, pd.DataFrame) or table.empty or not set(_COLUMNS) <= set(table.columns):
        raise InputError("table must hold rows that bayeselm.contrast returned, with all of their columns.")
    figure, ax = axes_or_new(ax, 7.4, 1.1 + 0.32 * len(table))
    rows, has_one_output = np.arange(len(table)), table["output"].nunique() == 1
    colours = [BLUE if is_clear else GREY for is_clear in (table["lower"] > 0.0) | (table["upper"] < 0.0)]
    ax.axvline(0.0, color=GREY, lw=0.8)
    ax.hlines(rows, table["lower"], table["upper"], colors=colours, lw=2)
    ax.scatter(table["difference"], rows, s=48, color=colours, edgecolor="white", zorder=3)
    ax.set_yticks(rows, distinct_labels(contrast_labels(table), 60))
    outcome = f" to {clipped(table['output'].iloc[0])}" * has_one_output
    ax.set(xlabel=f"average difference that {clipped(table['input'].iloc[0])} makes{outcome}")
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.grid(False, axis="y")
    group_thousands(ax.xaxis)
    return figure


def contrast_labels(table: pd.DataFrame) -> list[str]:
    """What each row compares, and for whom."""
    found = []
    for level, value, baseline, output in table[["value", "baseline", "output"]].itertuples():
        parts = [f"{table.index.name} {shown_value(level)}"] * (table.index.name is not None)
        parts += [f"{shown_value(value)} against {shown_value(baseline)}"]
        found.append(": ".join(parts + [str(output)] * (table["output"].nunique() > 1)))
    return found


def shown_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value).removesuffix(" 00:00:00")

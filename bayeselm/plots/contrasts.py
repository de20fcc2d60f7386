"""The difference that an input makes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..comparison.scores import LEVEL
from ..comparison.survival import observed_survival
from ..errors import InputError
from ..linalg.arrays import Array, Mask
from ..table.censoring import n_at_risk
from .style import BLUE, GREY, PALETTE, axes_or_new, clipped, distinct_labels, group_thousands, new_figure, styled

_MOST_STEPS = 300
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


@styled
def draw_arms(arms: Mapping[str, tuple[Array, Mask]], output: str, horizon: float) -> Figure:
    """Kaplan-Meier curves over a table of the numbers at risk. Each arm has its times, and which are censored."""
    figure = new_figure(7.4, 3.6 + 0.25 * len(arms))
    ax, counts = figure.subplots(2, sharex=True, height_ratios=[3.2, 0.1 + 0.25 * len(arms)])
    end, labels = max(times.max() for times, _ in arms.values()), distinct_labels(arms, 18)
    ticks = np.array([each for each in MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0.0, end) if 0.0 <= each <= end])
    lines = []
    for k, (colour, (times, is_censored)) in enumerate(zip(PALETTE, arms.values(), strict=False)):
        steps = np.unique(np.r_[0.0, np.quantile(times, np.linspace(0.0, 1.0, _MOST_STEPS), method="nearest")])
        curve, low, high = observed_survival(times, is_censored.astype(float), steps, LEVEL)
        lines += ax.step(steps, curve, where="post", color=colour, lw=1.6)
        ax.fill_between(steps, low, high, step="post", color=colour, alpha=0.13, lw=0)
        for tick, count in zip(ticks, n_at_risk(times, ticks), strict=True):
            counts.text(tick, k, f"{count:,}", color=colour, ha="center", va="center")
    ax.axvline(horizon, color=GREY, lw=0.9, ls=":")
    ax.set(ylabel="survival", ylim=(0.0, 1.02), xticks=ticks, xlabel=clipped(output))
    ax.yaxis.set_major_formatter(PercentFormatter(1.0))
    ax.tick_params(labelbottom=True)
    ax.legend(lines, labels, loc="best")
    counts.set(title="At risk", ylim=(len(arms) - 0.5, -0.5), frame_on=False)
    counts.set_yticks(range(len(arms)), labels)
    counts.tick_params(length=0, labelbottom=False)
    counts.grid(False)
    return figure

"""Forecasts beside their outcomes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .style import BLUE, GREY, clipped, grid_or_own, group_thousands, styled

MOST_SERIES = 4


@styled
def draw_forecasts(table: pd.DataFrame, output: str) -> Figure:
    """`table` has each row's series, time and outcome, and for a tested row its fold, mean, low and high."""
    largest = table.groupby("series")["outcome"].sum().abs().nlargest(MOST_SERIES).index
    figure, panels = grid_or_own(None, len(largest), 7.4, 3.0 if len(largest) == 1 else 1.9, 1)
    for ax, name in zip(panels, largest, strict=True):
        own = table[table["series"] == name]
        outcomes = own.groupby("time")["outcome"].mean()
        ax.plot(outcomes.index, outcomes, color="0.25", lw=0.9, label="outcome")
        for k, (_, fold) in enumerate(own.groupby("fold")):
            ahead = fold.groupby("time")[["mean", "low", "high"]].mean()
            ax.plot(ahead.index, ahead["mean"], color=BLUE, lw=1.4, label=None if k else "forecast")
            if len(ahead) == len(fold):  # An average of intervals is not the interval of the average.
                ax.fill_between(ahead.index, ahead["low"], ahead["high"], color=BLUE, alpha=0.18, lw=0)
            ax.axvline(ahead.index[0], color=GREY, lw=0.6, ls=":")
        margin = 0.6 * np.ptp(outcomes) or 1.0
        low, high = ax.get_ylim()
        ax.set(
            title=clipped(name),
            ylabel=clipped(output, 20),
            ylim=(max(low, outcomes.min() - margin), min(high, outcomes.max() + margin)),
        )
        group_thousands(ax.yaxis)
    panels[0].legend(loc="upper left", ncols=2)
    return figure

"""A model's survival curves against Kaplan-Meier's."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from ..comparison.survival import SurvivalCurves
from .style import PALETTE, axes_or_new, clipped, group_thousands, styled

_LOG_AXIS_RATIO = 20.0
"""Of the last threshold to the middle one."""


@styled
def draw_survival(curves: Mapping[str, SurvivalCurves], output: str) -> Figure:
    """A colour for each set of rows: a line for the model, and dots within a band for Kaplan-Meier."""
    figure, ax = axes_or_new(None, 4.6, 3.7)
    lines = []
    for colour, each in zip(PALETTE, curves.values(), strict=False):
        lines += ax.plot(each.thresholds, each.predicted, color=colour, lw=1.8)
        ax.plot(each.thresholds, each.observed, color=colour, marker="o", ms=3, ls="")
        ax.fill_between(each.thresholds, each.low, each.high, color=colour, alpha=0.14, lw=0)
    ax.set(xlabel=clipped(output), ylabel="share of rows above it (survival)", ylim=(0.0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1.0))
    if each.thresholds[0] > 0.0 and each.thresholds[-1] > _LOG_AXIS_RATIO * np.median(each.thresholds):
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        group_thousands(ax.xaxis)
    labels = list(curves)
    if np.isfinite(each.observed).any():
        lines, labels = [*lines, Line2D([], [], color="0.3", marker="o", ms=3, ls="")], [*labels, "Kaplan-Meier"]
    ax.legend(lines, labels, loc="best")
    return figure

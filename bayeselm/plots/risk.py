"""A model of the risk of an event: what it separates, how sure it is of each risk, and its survival curves."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from ..comparison.separation import Flagging
from ..comparison.survival import SurvivalCurves
from ..linalg.arrays import Array, Mask
from .style import BLUE, GREY, ORANGE, PALETTE, axes_or_new, clipped, grid_or_own, group_thousands, styled

_MOST_POINTS = 250
_LOG_AXIS_RATIO = 20.0
"""Of the last threshold to the middle one."""


@styled
def draw_separation(curve: Flagging, label: str) -> Figure:
    """The gains curve, and precision against recall."""
    figure, (gains, trade) = grid_or_own(None, 2, 4.6, 3.5, columns=2)
    # Evenly along the gains curve, whose steep start holds few rows.
    length = curve.flagged + curve.recall
    kept = np.unique(np.searchsorted(length, np.linspace(0.0, length[-1], _MOST_POINTS)))
    rate, label = curve.precision[-1], clipped(label, 24)
    gains.plot(np.r_[0.0, curve.flagged[kept]], np.r_[0.0, curve.recall[kept]], color=BLUE, lw=2, label="the model")
    gains.plot([0, rate, 1], [0, 1, 1], color=GREY, lw=0.8, ls=":", label="a perfect model")
    gains.plot([0, 1], [0, 1], color=GREY, lw=0.8, label="chance")
    gains.set(xlabel="share of rows flagged, most probable first", ylabel=f"share of {label} caught")
    gains.legend(loc="lower right")
    # The precision of the first few flags is mostly chance.
    steady = kept[curve.flagged[kept] >= 0.05 * rate]
    trade.plot(curve.recall[steady], curve.precision[steady], color=BLUE, lw=2)
    trade.axhline(rate, color=GREY, lw=0.8)
    trade.set(xlabel=f"share of {label} caught (recall)", ylabel="flags that are right (precision)")
    for ax in (gains, trade):
        ax.set(xlim=(0.0, 1.0), ylim=(0.0, 1.03))
        ax.xaxis.set_major_formatter(PercentFormatter(1.0))
        ax.yaxis.set_major_formatter(PercentFormatter(1.0))
    return figure


@styled
def draw_risks(risk: Array, low: Array, high: Array, happened: Mask, label: str) -> Figure:
    """Some rows' probabilities with their credible intervals, from the least to the greatest."""
    figure, ax = axes_or_new(None, 4.6, 3.7)
    place, label = np.argsort(np.argsort(risk)), clipped(label, 20)
    ax.vlines(place, low, high, color=BLUE, alpha=0.25, lw=3, label="90% credible interval")
    ax.scatter(place[happened], risk[happened], s=14, color=ORANGE, lw=0, zorder=3, label=f"was {label}")
    ax.scatter(place[~happened], risk[~happened], s=14, color=BLUE, lw=0, zorder=3, label="was not")
    ax.set(xlabel="unseen rows, from the least risk to the greatest", ylabel=f"probability of {label}", xticks=[])
    ax.yaxis.set_major_formatter(PercentFormatter(1.0))
    ax.legend(loc="upper left", handletextpad=0.4)
    return figure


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

"""Which inputs matter, and how."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ..analysis.effects import Effect, effect, influence
from ..data.targets import ClassTargets
from ..errors import InputError
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from .style import BLUE, GREY, PALETTE, axes_or_new, clipped, grid_or_own, new_figure, styled

_MOST_BARS = 15
MOST_EFFECTS = 6
_MOST_CURVES = 4


@styled
def plot_relevance(model: Estimator, X: Any = None, *, ax: Axes | None = None) -> Figure:
    """Each input's learned scale or, given rows X, how far predictions move when it is shuffled.

    The second works for every model. Without `ax`, both are drawn where both exist.
    """
    if X is not None:
        return draw_influence(model, influence(model, X), ax)
    if not hasattr(model, "relevance_"):
        raise InputError("A least-squares model learns no relevance; pass X to see each input's influence.")
    return _draw_bars([("learned relevance", model.relevance_.sort_values(ascending=False))], ax)


@styled
def draw_influence(model: Estimator, moves: pd.Series, ax: Axes | None = None) -> Figure:
    panels = [("movement of predictions, in target deviations", moves)]
    if ax is None and isinstance(model, Bayesian) and "relevance" in model.hyperparameters_:
        panels.append(("learned relevance", model.relevance_[moves.index]))
    return _draw_bars(panels, ax)


def _draw_bars(panels: list[tuple[str, pd.Series]], ax: Axes | None) -> Figure:
    n_inputs = len(panels[0][1])
    n_bars = min(n_inputs, _MOST_BARS)
    if ax is None:
        figure = new_figure(4.6 + 2.8 * len(panels), 1.0 + 0.25 * n_bars)
        axes = list(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0])
    else:
        figure, axes = axes_or_new(ax, 0, 0)[0], [ax]
    for panel, (label, values), colour in zip(axes, panels, (BLUE, GREY), strict=False):
        panel.barh(np.arange(n_bars), values.iloc[:n_bars], color=colour, height=0.62)
        panel.set(xlabel=label, ylim=(n_bars - 0.4, -0.6))
        panel.grid(False, axis="y")
    axes[0].set_yticks(np.arange(n_bars), [clipped(name) for name in panels[0][1].index[:n_bars]])
    axes[0].set_title(f"The leading {n_bars} of {n_inputs} inputs" if n_bars < n_inputs else "")
    return figure


@styled
def plot_effects(model: Estimator, X: Any, inputs: Sequence[str] | str | None = None, *, output: int = 0) -> Figure:
    """The prediction along each of `inputs`, the leading ones by default, with the others at typical values.

    Bands hold the underlying curve with probability 90%, without the noise. A classifier shows its largest classes.
    """
    names = (
        [inputs]
        if isinstance(inputs, str)
        else list(influence(model, X).index[:MOST_EFFECTS] if inputs is None else inputs)
    )
    if not names:
        raise InputError("inputs is empty; name some columns, or leave it out.")
    targets = model._fitted.targets
    if isinstance(targets, ClassTargets):
        chosen = [1] if len(targets.classes) == 2 else sorted(np.argsort(-targets.counts, kind="stable")[:_MOST_CURVES])
        labels = [clipped(targets.classes[c]) for c in chosen]
        quantity = f"probability of {labels[0]}" if len(chosen) == 1 else "probability"
    else:
        chosen, labels, quantity = [output], [], clipped(targets.outputs[output])
    figure, panels = grid_or_own(None, len(names), 3.1, 2.4, columns=2 if len(names) == 4 else 3, sharey=True)
    for panel, name in zip(panels, names, strict=True):
        lines = _draw_effect(panel, effect(model, X, str(name)), chosen)
        if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel(quantity)
    if len(chosen) > 1:
        figure.legend(lines, labels, loc="outside upper center", ncols=len(labels))
    return figure


def _draw_effect(ax: Axes, curve: Effect, columns: Sequence[int]) -> list[Any]:
    lines: list[Any] = []
    for k, column in enumerate(columns):
        centre, low, high, colour = curve.centre[:, column], curve.low[:, column], curve.high[:, column], PALETTE[k]
        if curve.scale != "levels":
            ax.fill_between(curve.grid, low, high, color=colour, alpha=0.17, lw=0)
            lines += ax.plot(curve.grid, centre, color=colour)
        else:
            x = np.arange(len(centre)) + 0.13 * (k - (len(columns) - 1) / 2)
            ax.vlines(x, low, high, color=colour, alpha=0.35, lw=5)
            lines += ax.plot(x, centre, "o", color=colour, ms=4)
    ax.set_xlabel(clipped(curve.name))
    if curve.scale == "levels":
        labels = [clipped(f"{level:g}" if isinstance(level, float) else level or "(empty)", 16) for level in curve.grid]
        slant: dict[str, Any] = (
            {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if sum(map(len, labels)) > 24 else {}
        )
        ax.set_xticks(np.arange(len(labels)), labels, **slant)
        ax.set_xlim(-0.6, len(labels) - 0.4)
        return lines
    ax.plot(
        curve.seen, np.zeros(len(curve.seen)), "|", color="0.3", alpha=0.3, ms=8, transform=ax.get_xaxis_transform()
    )
    if curve.scale == "log":
        ax.set_xscale("log")
        # The default labels are mathtext, which is switched off to keep users' text as typed.
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlim(curve.grid.iloc[0], curve.grid.iloc[-1])
    if curve.grid.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return lines

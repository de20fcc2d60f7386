"""Which inputs matter, and how."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from ..comparison.task import TableLike
from ..errors import InputError
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..explanation.effects import POINTS_FOR_CURVE, Effect, chosen_inputs, effect
from ..explanation.importance import influence
from ..explanation.probing import Probe, output_names
from .style import (
    BLUE,
    GREY,
    PALETTE,
    axes_or_new,
    clipped,
    distinct_labels,
    grid_or_own,
    group_thousands,
    new_figure,
    slanted,
    styled,
)

MOST_BARS = 15
MOST_EFFECTS = 6
_MOST_CURVES = 4
_MOST_LEVELS = 10


@styled
def plot_relevance(model: Estimator, X: TableLike | None = None, *, ax: Axes | None = None) -> Figure:
    """Each input's learned scale or, given rows X, how far predictions move when it is shuffled.

    The second works for every model. Without `ax`, both are drawn where both exist. Both show what the model leans
    on, rightly or not; `plot_importance` shows what helps it on unseen rows.

    Parameters
    ----------
    model : fitted estimator
        One of ours.
    X : DataFrame, array or None
        Rows to shuffle. A least-squares model needs them, since it learns no scales.
    ax : matplotlib Axes or None
        Where to draw. By default, in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(150, 5, noise=1.0, random_state=0)
    >>> model = be.ELMRegressor(30, random_state=0).fit(X[:100], y[:100])
    >>> be.plots.plot_relevance(model, X).axes[0].get_yticklabels()[0].get_text()
    'x3'
    """
    if X is None:
        if not hasattr(model, "relevance_"):
            raise InputError("A least-squares model learns no relevance; pass X to see each input's influence.")
        return _draw_bars([("learned relevance", model.relevance_.sort_values(ascending=False))], ax)
    moves = influence(Probe.of(model, X))
    panels = [("movement of predictions, as a share of their spread", moves)]
    if ax is None and isinstance(model, Bayesian) and "relevance" in model.hyperparameters_:
        panels.append(("learned relevance", model.relevance_[moves.index]))
    return _draw_bars(panels, ax)


@styled
def plot_importance(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Draw the leading inputs of an `importance` table, with two standard errors.

    Parameters
    ----------
    table : DataFrame
        As `bayeselm.importance` returns it.
    ax : matplotlib Axes or None
        Where to draw. By default, in a new figure.

    Returns
    -------
    Figure
        Inputs that cannot be told from zero are grey.

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> table = be.importance(be.ELMRegressor(random_state=0), *make_friedman1(100, 5, random_state=0))
    >>> len(be.plots.plot_importance(table).axes[0].patches)
    5
    """
    label = "extra squared error when shuffled (100% is that of a constant guess)"
    if "measure" in table.attrs:
        label = f"{table.attrs['measure']} when shuffled"
    figure = _draw_bars([(label, table["importance"])], ax)
    ax, shown = ax or figure.axes[0], table.iloc[:MOST_BARS]
    for bar, helps in zip(ax.patches[-len(shown) :], shown["importance"] > 2.0 * shown["se"], strict=True):
        bar.set_facecolor(BLUE if helps else "#c3c9cf")
    ax.errorbar(shown["importance"], np.arange(len(shown)), xerr=2.0 * shown["se"], fmt="none", ecolor="0.2", lw=1)
    ax.axvline(0.0, color=GREY, lw=0.8)
    ax.xaxis.set_major_formatter(PercentFormatter(1.0))
    return figure


def _draw_bars(panels: list[tuple[str, pd.Series]], ax: Axes | None) -> Figure:
    n_inputs = len(panels[0][1])
    n_bars = min(n_inputs, MOST_BARS)
    if ax is None:
        figure = new_figure(4.6 + 2.8 * len(panels), 1.0 + 0.25 * n_bars)
        axes = list(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0])
    else:
        figure, axes = axes_or_new(ax, 0, 0)[0], [ax]
    for panel, (label, values), colour in zip(axes, panels, (BLUE, GREY), strict=False):
        panel.barh(np.arange(n_bars), values.iloc[:n_bars], color=colour, height=0.62)
        panel.set(xlabel=label, ylim=(n_bars - 0.4, -0.6))
        panel.grid(False, axis="y")
    axes[0].set_yticks(np.arange(n_bars), distinct_labels(panels[0][1].index[:n_bars]))
    axes[0].set_title(f"The leading {n_bars} of {n_inputs} inputs" if n_bars < n_inputs else "")
    return figure


def plot_effects(
    model: Estimator, X: TableLike, inputs: Sequence[str] | str | None = None, *, output: int = 0
) -> Figure:
    """The average prediction along each of `inputs`, the leading ones by default, as `bayeselm.effects` gives it.

    Bands hold the curve with probability 90%, without the noise. A classifier shows its largest classes.

    Parameters
    ----------
    model : fitted estimator
        One of ours.
    X : DataFrame or array
        The rows to average over, usually the training rows.
    inputs : name, list of names or None
        By default, the six that move the predictions most.
    output : int
        Which target to show, if a regressor has several.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(150, 5, noise=1.0, random_state=0)
    >>> model = be.ELMRegressor(30, random_state=0).fit(X[:100], y[:100])
    >>> [ax.get_xlabel() for ax in be.plots.plot_effects(model, X, ["x0", "x3"]).axes]
    ['x0', 'x3']
    """
    probe = Probe.of(model, X)
    names = chosen_inputs(probe, list(influence(probe).index[:MOST_EFFECTS]) if inputs is None else inputs)
    if not hasattr(model, "classes_"):
        return draw_effects(probe, names, [output], output_names(model, output + 1)[output])
    sizes = probe.expected(probe.unchanged(1_000)).sum(axis=0)
    return draw_effects(probe, names, [1] if len(sizes) == 2 else largest_classes(sizes))


def largest_classes(sizes: np.ndarray) -> list[int]:
    return sorted(np.argsort(-sizes, kind="stable")[:_MOST_CURVES])


@styled
def draw_effects(
    probe: Probe,
    names: list[str],
    columns: Sequence[int],
    quantity: str | None = None,
    n_points: int = POINTS_FOR_CURVE,
    fewest_rows: int = 1,
) -> Figure:
    """`columns` are the outputs or classes to draw. `quantity` names a regressor's output."""
    labels = [] if quantity else distinct_labels(probe.model.classes_[c] for c in columns)
    title = clipped(quantity, 30) if quantity else "probability" + f" of {clipped(labels[0], 18)}" * (len(labels) == 1)
    figure, panels = grid_or_own(None, len(names), 3.1, 2.6, columns=2 if len(names) == 4 else 3, sharey=True)
    for panel, name, label in zip(panels, names, distinct_labels(names, 34), strict=True):
        lines = _draw_effect(panel, effect(probe, name, _MOST_LEVELS, columns[-1], n_points, fewest_rows), columns)
        panel.set_xlabel(label)
        if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel(title)
    if quantity:
        group_thousands(panels[0].yaxis)
    else:
        panels[0].yaxis.set_major_formatter(PercentFormatter(1.0))
    if len(columns) > 1:
        figure.legend(lines, labels, loc="outside upper center", ncols=len(labels))
    return figure


def _draw_effect(ax: Axes, curve: Effect, columns: Sequence[int]) -> list[Artist]:
    lines: list[Artist] = []
    for k, column in enumerate(columns):
        centre, low, high, colour = curve.centre[:, column], curve.low[:, column], curve.high[:, column], PALETTE[k]
        if curve.scale != "levels":
            ax.fill_between(curve.grid, low, high, color=colour, alpha=0.17, lw=0)
            lines += ax.plot(curve.grid, centre, color=colour)
        else:
            x = np.arange(len(centre)) + 0.13 * (k - (len(columns) - 1) / 2)
            ax.vlines(x, low, high, color=colour, alpha=0.35, lw=5)
            lines += ax.plot(x, centre, "o", color=colour, ms=4)
    if curve.scale == "levels":
        texts = (f"{level:g}" if isinstance(level, float) else level or "(empty)" for level in curve.grid)
        labels = distinct_labels(texts, 18)
        ax.set_xticks(np.arange(len(labels)), labels, **slanted(labels, 32))
        ax.set_xlim(-0.6, len(labels) - 0.4)
    else:
        _draw_numeric_axis(ax, curve)
    return lines


def _draw_numeric_axis(ax: Axes, curve: Effect) -> None:
    seen = curve.seen.drop_duplicates().iloc[:60]
    ax.plot(seen, np.zeros(len(seen)), "|", color="0.3", alpha=0.3, ms=8, transform=ax.get_xaxis_transform())
    if curve.scale == "log":
        ax.set_xscale("log")
        # The default labels are mathtext, which is switched off to keep users' text as typed.
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.xaxis.set_minor_locator(NullLocator())
    if len(curve.grid) > 1:
        ax.set_xlim(curve.grid.iloc[0], curve.grid.iloc[-1])
    if curve.grid.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif curve.scale == "linear":
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=not (curve.grid % 1).any()))
        group_thousands(ax.xaxis)

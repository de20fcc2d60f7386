"""Predictions against outcomes, and whether their uncertainty holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from scipy.stats import binom
from sklearn.base import is_classifier

from ..comparison.cross_validation import score_fitted
from ..comparison.fitting import horizon_of
from ..comparison.recalling import task_for
from ..comparison.scores import LEVEL, Scores
from ..comparison.survival import within_follow_up
from ..comparison.task import TableLike, Task
from ..errors import InputError
from ..estimators.base import Estimator
from ..linalg.arrays import subset
from ..table.censoring import restricted_name, split_survival
from ..table.chunks import Chunk
from ..table.columns import NumericColumn
from .style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    axes_or_new,
    clipped,
    distinct_labels,
    grid_or_own,
    group_thousands,
    slanted,
    styled,
)

_MOST_POINTS = 600
_MOST_CLASSES = 20


def _task(model: Estimator, X: TableLike, y: ArrayLike, censored: ArrayLike | None, exposure: ArrayLike | None) -> Task:
    if not isinstance(model, Estimator):
        raise InputError(f"This figure needs one of bayeselm's fitted estimators; got {type(model).__name__}.")
    table = Chunk.of(X, split_survival(y, censored)[0], exposure=exposure)
    codes = None
    if censored is not None or not is_classifier(model):
        codes = task_for([model], X, y, is_classifier(model), censored, recall=["censored"]).censored
    if model._fitted.readout.takes_exposure != (exposure is not None):
        raise InputError("exposure is needed if the model was fitted with one, and cannot be taken otherwise.")
    return Task(table, model._fitted.targets, flat=False, exposure=table.extras.get("exposure"), censored=codes)


def _scored(
    model: Estimator, X: TableLike, y: ArrayLike, censored: ArrayLike | None = None, exposure: ArrayLike | None = None
) -> Scores:
    task = _task(model, X, y, censored, exposure)
    return score_fitted(model, task, task.table.positions)


def plot_predictions(
    model: Estimator,
    X: TableLike,
    y: ArrayLike,
    *,
    ax: Axes | None = None,
    censored: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
) -> Figure:
    """A regressor's 90% intervals beside the outcomes: as a band if it has one numeric input, else row by row.

    Parameters
    ----------
    model : fitted regressor
        One of ours.
    X : DataFrame or array
        The inputs, best of rows that the model has not seen.
    y : Series, DataFrame or array
        Their outcomes.
    ax : matplotlib Axes or None
        Where to draw. By default, in a new figure, with a panel for each target.
    censored : array, optional
        Which outcomes are only bounds, as in `fit`. A model that was fitted with censoring remembers that of its
        training rows, and needs it for any others; False says that none is.
    exposure : array, optional
        Each row's exposure, for a model that was fitted with one.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(150, 5, noise=1.0, random_state=0)
    >>> model = be.ELMRegressor(30, random_state=0).fit(X[:100], y[:100])
    >>> be.plots.plot_predictions(model, X[100:], y[100:]).axes[0].get_xlabel()
    'predicted y'
    """
    if is_classifier(model):
        raise InputError("plot_predictions needs a regressor; for classes use plot_confusion.")
    task = _task(model, X, y, censored, exposure)
    encoder, outputs = model.hidden_._encoder, model._fitted.targets.outputs
    column, is_one_curve = encoder.used[0], len(encoder.columns) == len(outputs) == 1 and exposure is None
    if is_one_curve and isinstance(column, NumericColumn) and not column.is_date:
        return _draw_band(model, column.numbers(encoder.select(X)[0]), task.truth()[:, 0], task.censored, ax)
    return draw_predictions(*within_follow_up(score_fitted(model, task, task.table.positions), task), ax)


def _draw_bounds(ax: Axes, x: np.ndarray, y: np.ndarray, censored: np.ndarray | None) -> np.ndarray:
    """Each bound as an arrowhead that points towards the true value. The result marks the other rows."""
    if censored is None:
        return np.ones(len(y), dtype=bool)
    for code, marker, label in ((1, "^", "true value above"), (-1, "v", "true value below")):
        if (rows := censored == code).any():
            ax.scatter(x[rows], y[rows], s=14, marker=marker, facecolor="none", edgecolor="0.3", lw=0.7, label=label)
    return censored == 0


@styled
def _draw_band(model: Estimator, x: np.ndarray, y: np.ndarray, censored: np.ndarray | None, ax: Axes | None) -> Figure:
    figure, ax = axes_or_new(ax, 6.4, 3.4)
    grid = np.linspace(np.nanmin(x), np.nanmax(x), 300)
    curve = model.predictive(grid[:, None])
    low, high = map(np.ravel, curve.interval(LEVEL))
    horizon, end = horizon_of(model), model._fitted.follow_up
    ax.fill_between(
        grid, np.minimum(low, end), np.minimum(high, end), color=BLUE, alpha=0.18, lw=0, label="90% interval"
    )
    if horizon is None:
        ax.plot(grid, curve.mean, color=BLUE, label="mean")
    else:
        ax.plot(grid, curve.restricted_mean(horizon), color=BLUE, label=restricted_name("mean", horizon))
    is_exact = _draw_bounds(ax, x, y, censored)
    ax.scatter(x[is_exact], y[is_exact], s=9, color="0.25", lw=0, label="observed")
    ax.set(xlabel=model.hidden_._encoder.names[0], ylabel=model._fitted.targets.outputs[0])
    ax.legend()
    return figure


@styled
def draw_predictions(scores: Scores, outputs: list[str], ax: Axes | None = None) -> Figure:
    shown = scores[subset(np.arange(len(scores)), _MOST_POINTS)]
    assert shown.pit is not None
    figure, panels = grid_or_own(ax, len(outputs), 4.6, 3.7, columns=2)
    for m, panel in enumerate(panels):
        mean, truth = shown.mean[:, m], shown.truth[:, m]
        inside, far = np.abs(shown.pit[:, m] - 0.5) <= LEVEL / 2, shown.extrapolated
        if shown.low is not None and shown.high is not None:
            low, high = shown.low[:, m], shown.high[:, m]
            inside = inside | ((low <= truth) & (truth <= high))
            panel.vlines(mean, low, high, color=BLUE, alpha=0.16, lw=2, label="90% interval")
            # One very wide interval must not flatten the rest of the picture.
            least, most = min(truth.min(), np.quantile(low, 0.02)), max(truth.max(), np.quantile(high, 0.98))
            if shown.censored is not None:  # Nor must intervals that reach far beyond every bound.
                least, most = np.clip([least, most], truth.min() - np.ptp(truth), truth.max() + np.ptp(truth))
            if least < most:
                panel.set_ylim(least - 0.05 * (most - least), most + 0.05 * (most - least))
        is_exact = _draw_bounds(panel, mean, truth, shown.censored)
        inside, outside = is_exact & inside, is_exact & ~inside
        panel.scatter(mean[inside], truth[inside], s=9, color=BLUE, lw=0, label="outcome inside")
        panel.scatter(mean[outside], truth[outside], s=11, color=ORANGE, lw=0, label="outcome outside")
        if far.any():
            panel.scatter(mean[far], truth[far], s=46, facecolor="none", edgecolor=RED, lw=0.8, label="extrapolated")
        panel.axline((mean[0], mean[0]), slope=1.0, color=GREY, lw=0.8)
        panel.set(xlabel=f"predicted {clipped(outputs[m])}", ylabel=f"observed {clipped(outputs[m])}")
        group_thousands(panel.xaxis)
        group_thousands(panel.yaxis)
    panels[0].legend(loc="upper left", handletextpad=0.4)
    return figure


def plot_confusion(model: Estimator, X: TableLike, y: ArrayLike, *, ax: Axes | None = None) -> Figure:
    """How often each class was taken for each other, shaded by share of the true class.

    Parameters
    ----------
    model : fitted classifier
        One of ours.
    X : DataFrame or array
        The inputs, best of rows that the model has not seen.
    y : Series, DataFrame or array
        Their labels.
    ax : matplotlib Axes or None
        Where to draw. By default, in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = be.ELMClassifier(20, random_state=0).fit(X[::2], y[::2])
    >>> counts = be.plots.plot_confusion(model, X[1::2], y[1::2]).axes[0].texts
    >>> sum(int(count.get_text()) for count in counts)
    75
    """
    if not is_classifier(model):
        raise InputError("plot_confusion needs a classifier; for regression use plot_predictions.")
    return draw_confusion(_scored(model, X, y), list(model.classes_), ax)


@styled
def draw_confusion(scores: Scores, classes: list[Any], ax: Axes | None = None) -> Figure:
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (scores.truth, scores.mean.argmax(axis=1)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    counts, shares = counts[np.ix_(kept, kept)], shares[np.ix_(kept, kept)]
    labels = distinct_labels(classes[c] for c in kept)
    side = max(3.7, 1.6 + 0.36 * len(kept))
    figure, ax = axes_or_new(ax, side + 0.9, side)
    ax.pcolormesh(shares, cmap="Blues", vmin=0.0, vmax=1.0, edgecolors="white", lw=1.5)
    for (row, column), count in np.ndenumerate(counts):
        if count or len(kept) <= 5:
            ink = "white" if shares[row, column] > 0.55 else "0.15"
            ax.text(column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", color=ink)
    ax.set_xticks(np.arange(len(kept)) + 0.5, labels, **slanted(labels, 40))
    ax.set_yticks(np.arange(len(kept)) + 0.5, labels)
    ax.set(xlabel="predicted", ylabel="observed", ylim=(len(kept), 0), frame_on=False)
    ax.set_title(f"The {len(kept)} largest of {len(classes)} classes" if len(kept) < len(classes) else "")
    ax.tick_params(length=0)
    ax.grid(False)
    return figure


def plot_calibration(
    model: Estimator | Mapping[str, Estimator],
    X: TableLike,
    y: ArrayLike,
    *,
    ax: Axes | None = None,
    censored: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
) -> Figure:
    """Stated probabilities against how often they came true. An honest model lies on the diagonal.

    Parameters
    ----------
    model : fitted estimator, or dict of them by name
        The first is drawn boldest, with the range that chance alone would give it.
    X : DataFrame or array
        The inputs, best of rows that the model has not seen.
    y : Series, DataFrame or array
        Their outcomes or labels.
    ax : matplotlib Axes or None
        Where to draw. By default, in a new figure.
    censored : array, optional
        Which outcomes are only bounds, as in `fit`. A model that was fitted with censoring remembers that of its
        training rows, and needs it for any others; False says that none is.
    exposure : array, optional
        Each row's exposure, for a model that was fitted with one.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(150, 5, noise=1.0, random_state=0)
    >>> model = be.ELMRegressor(30, random_state=0).fit(X[:100], y[:100])
    >>> be.plots.plot_calibration(model, X[100:], y[100:]).axes[0].get_xlabel()
    'stated interval'
    """
    models = model if isinstance(model, Mapping) else {type(model).__name__: model}
    return draw_calibration({name: _scored(each, X, y, censored, exposure) for name, each in models.items()}, ax)


@styled
def draw_calibration(scores: Mapping[str, Scores], ax: Axes | None = None, second: str = "the second class") -> Figure:
    """The first model is drawn boldest, with the range that chance alone would give it."""
    figure, ax = axes_or_new(ax, 4.6, 3.7)
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.8)
    lines = []
    for rank, each in enumerate(scores.values()):
        if each.are_classes:
            stated, happened, rows = each.reliability(spread_out=True)
        else:
            stated = np.linspace(0.01, 0.99, 50)
            happened, rows = (
                np.array([each.coverage(level).mean() for level in stated]),
                np.full(50, round(each.effective_rows)),
            )
        look: dict[str, Any] = {"lw": 2.0, "zorder": 3} if rank == 0 else {"lw": 0.9, "alpha": 0.7}
        lines += ax.plot(stated, happened, marker="o" if each.are_classes and rank == 0 else "", ms=4, **look)
        if rank == 0:
            chance = ax.fill_between(
                stated, *np.divide(binom.interval(0.95, rows, stated), rows), color=GREY, alpha=0.2, lw=0
            )
    if not each.are_classes:
        ax.set(xlabel="stated interval", ylabel="outcomes inside it")
    elif each.mean.shape[1] == 2:
        ax.set(xlabel=f"stated probability of {clipped(second)}", ylabel="how often it came true")
    else:
        ax.set(xlabel="stated probability of the predicted class", ylabel="how often it was right")
    ax.xaxis.set_major_formatter(PercentFormatter(1.0))
    ax.yaxis.set_major_formatter(PercentFormatter(1.0))
    ax.legend([*lines, chance], [*distinct_labels(scores), "range of chance"], loc="best")
    return figure

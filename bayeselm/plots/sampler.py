"""Figures of a sampler's draws: ArviZ's own, in the report's style, and the checks against the data."""

import warnings
from collections.abc import Callable
from typing import Any

import arviz_plots
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from ..comparison.diagnostics import scalars
from ..comparison.scores import Scores
from .style import BLUE, GREY, ORANGE, RED, axes_or_new, clipped, distinct_labels, grid_or_own, styled


def _logarithms(tree: xr.DataTree, labels: list[str], group: str = "posterior") -> xr.Dataset:
    """One variable for each label. Positive parameters are skewed, and are sampled as logarithms."""
    found = scalars(tree[group].to_dataset())
    signed = {
        label
        for each in ("prior", "posterior")
        if each in tree.children
        for label, values in scalars(tree[each].to_dataset()).items()
        if (values <= 0.0).any()
    }
    return xr.Dataset(
        {
            short if label in signed else f"log {short}": found[label] if label in signed else np.log(found[label])
            for label, short in zip(labels, distinct_labels(labels, 34), strict=True)
        }
    )


def _arviz_figure(
    plot: Callable[..., Any], tree: xr.DataTree, labels: list[str], size: tuple[float, float], **options: Any
) -> Figure:
    shown = xr.DataTree.from_dict(
        {"posterior": _logarithms(tree, labels), "sample_stats": tree["sample_stats"].to_dataset()}
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Densities of very few draws warn; the verdict beside the figure says so.
        figure = plot(shown, backend="matplotlib", figure_kwargs={"figsize": size}, **options).viz["figure"].item()
    plt.close(figure)
    return figure


def _wrapped(labels: list[str]) -> tuple[float, float]:
    return 9.2, 0.3 + 1.9 * np.ceil(len(labels) / 3)


@styled
def draw_traces(tree: xr.DataTree, labels: list[str]) -> Figure:
    look = {"trace": {"linewidth": 0.5, "alpha": 0.8}}
    return _arviz_figure(arviz_plots.plot_trace, tree, labels, _wrapped(labels), col_wrap=3, visuals=look)


@styled
def draw_ranks(tree: xr.DataTree, labels: list[str]) -> Figure:
    return _arviz_figure(arviz_plots.plot_rank, tree, labels, _wrapped(labels), col_wrap=3)


@styled
def draw_pairs(tree: xr.DataTree, labels: list[str]) -> Figure:
    look = {"scatter": {"size": 4, "alpha": 0.25}, "divergence": True}
    return _arviz_figure(arviz_plots.plot_pair, tree, labels, (7.0, 5.6), visuals=look)


@styled
def draw_energy(tree: xr.DataTree) -> Figure:
    figure, ax = axes_or_new(None, 4.6, 2.6)
    energy = tree["sample_stats"]["energy"].to_numpy()
    for values, label in ((energy - energy.mean(), "energy levels"), (np.diff(energy, axis=1), "steps between them")):
        ax.hist(values.ravel(), bins=40, density=True, alpha=0.5, histtype="stepfilled", label=label)
    ax.set(xlabel="energy", yticks=[])
    ax.legend()
    return figure


@styled
def draw_prior_and_posterior(tree: xr.DataTree, labels: list[str]) -> Figure:
    figure, panels = grid_or_own(None, len(labels), 3.05, 1.8, columns=3)
    for group, colour in (("prior", GREY), ("posterior", BLUE)):
        for panel, (name, values) in zip(panels, _logarithms(tree, labels, group).items(), strict=True):
            draws = values.to_numpy().ravel()
            panel.hist(
                draws,
                30,
                range=tuple(np.quantile(draws, [0.005, 0.995])),
                density=True,
                color=colour,
                alpha=0.6,
                histtype="stepfilled",
            )
            panel.set(xlabel=name, yticks=[])
    panels[0].legend(["prior", "posterior"])
    return figure


@styled
def draw_replicas(tree: xr.DataTree) -> Figure:
    """The observed targets' distribution, over those of data sets drawn from the model."""
    figure, ax = axes_or_new(None, 4.6, 3.2)
    observed, replicas = tree["observed_data"]["y"], tree["posterior_predictive"]["y"]
    if "output" in observed.dims:
        observed, replicas = observed.isel(output=0), replicas.isel(output=0)
    drawn = replicas.to_numpy().reshape(-1, observed.size)
    drawn = drawn[:: max(len(drawn) // 40, 1)]
    edges = np.histogram_bin_edges(np.r_[observed, drawn[0]], bins=24)
    middles = 0.5 * (edges[1:] + edges[:-1])
    for replica in drawn:
        (faint,) = ax.plot(middles, np.histogram(replica, edges)[0], color=BLUE, alpha=0.15, lw=1)
    (bold,) = ax.plot(middles, np.histogram(observed, edges)[0], color="0.1", lw=1.8)
    ax.set(xlabel="target" if "output" not in observed.coords else clipped(observed["output"].item()), ylabel="rows")
    ax.legend([bold, faint], ["observed", "drawn from the model"])
    return figure


@styled
def draw_pit(scores: Scores) -> Figure:
    assert scores.pit is not None
    figure, ax = axes_or_new(None, 4.6, 3.2)
    levels = np.linspace(0.0, 1.0, 101)
    width = 2.0 * np.sqrt(levels * (1.0 - levels) / len(scores))
    ax.fill_between(levels, -width, width, color=GREY, alpha=0.2, lw=0, label="range of chance")
    for pit in scores.pit.T[:8]:
        ax.plot(levels, (pit[:, None] <= levels).mean(axis=0) - levels)
    ax.set(xlabel="LOO-PIT: where the outcome fell in its prediction", ylabel="excess over uniform")
    ax.legend()
    return figure


@styled
def draw_pareto_k(pareto_k: pd.Series, limit: float) -> Figure:
    figure, ax = axes_or_new(None, 9.2, 2.4)
    k = np.nan_to_num(pareto_k.to_numpy(), nan=0.0, posinf=2.0)
    ax.scatter(np.arange(len(k)), k, s=9, lw=0, color=np.where(k > limit, RED, BLUE))
    ax.axhline(limit, color=ORANGE, lw=1)
    for position in np.argsort(-k)[: np.clip((k > limit).sum(), 1, 3)]:
        ax.annotate(
            f"row {clipped(pareto_k.index[position])}", (position, k[position]), (4, 2), textcoords="offset points"
        )
    ax.set(xlabel="position in the table", ylabel="Pareto k")
    return figure

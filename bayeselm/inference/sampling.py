"""NUTS on a graph, from its MAP and with a mass matrix from the curvature there."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import arviz_stats
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from ..errors import InputError, SamplingWarning, warn
from ..linalg.arrays import Array
from ..model.backend import interpreted
from ..model.density import Density
from ..model.fast import fast_model
from ..model.graph import Graph
from ..priors import FLAT
from ..solvers.kernel_evidence import KernelEvidence
from ..solvers.surrogate import InterpolatedEvidence, Nodes, largest_gap
from .chains import Chains
from .nuts import STATISTICS, Curvature, Settings, parallel_chains, read_options, run_nuts

DEFAULTS = {"draws": 600, "tune": 250, "chains": 4, "target_accept": 0.85}
SHORTCUT_TOLERANCE = 0.02
"""In nats: the most by which an interpolated evidence may miss an exact one."""

_FEWEST_ROWS_TO_INTERPOLATE = 100
_LONG_RUN_SECONDS = 120
_CAUTIOUS_ACCEPT = 0.98
_DOUBTFUL_R_HAT = 1.05


def sample(graph: Graph, options: Mapping[str, Any] | None, progress: bool, seed: int) -> Chains:
    """Draws from `fast_model(graph)`, whose `point` is the MAP. `options` go to `pm.sample`."""
    if flat := [name for name in graph.point if graph.priors[name] == FLAT]:
        raise InputError(f'A flat prior on {flat[0]} leaves no proper posterior to sample; give a Prior, or use "map".')
    asked = read_options(options)
    if (sampler := asked.get("nuts_sampler", "pymc")) not in ("pymc", "nutpie"):
        raise InputError(f'nuts_sampler must be "pymc" or "nutpie", which can run this graph; got {sampler!r}.')
    settings = DEFAULTS | asked
    mode = graph.free()
    root = Density(graph).covariance_root(mode)
    shortcut = _shortcut(graph, mode, root, np.random.default_rng(seed))
    may_slow_down = not {"target_accept", "tune"} & asked.keys()

    def run(target: Graph) -> Chains:
        chains = _run(target, mode, root, settings, progress, seed)
        if may_slow_down and chains.statistics["diverging"].any():
            # The usual remedy, which costs twice the steps and so is not the first try.
            chains = _run(target, mode, root, settings | {"target_accept": _CAUTIOUS_ACCEPT}, progress, seed)
        return chains

    if shortcut is not None:
        chains = replace(run(replace(graph, evidence=shortcut)), interpolated=True)
        known = [(point, graph.evidence(point)[0]) for point in chains.extremes()]
        if largest_gap(shortcut, known) <= SHORTCUT_TOLERANCE:
            return _vetted(chains)
    return _vetted(run(graph))


def _vetted(chains: Chains) -> Chains:
    draws = xr.Dataset(
        {
            name: (("chain", "draw", name + " row", name + " column")[: values.ndim], values)
            for name, values in chains.values.items()
        }
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # One chain, or very few draws, give NaN.
        r_hat = max(float(each.max()) for each in arviz_stats.rhat(draws).values())
    if (divergences := chains.statistics["diverging"].sum()) or r_hat > _DOUBTFUL_R_HAT:
        warn(
            f"These draws are doubtful: {divergences} divergences, and an R-hat of up to {r_hat:.2f}. Raise draws, "
            "tune or target_accept; a report has the full diagnostics.",
            SamplingWarning,
        )
    return chains


def _shortcut(graph: Graph, mode: Array, root: Array, rng: np.random.Generator) -> InterpolatedEvidence | None:
    """An interpolated evidence that matches the exact one around the mode, if one can be had."""
    exact = graph.evidence
    if (
        not isinstance(exact, KernelEvidence)
        or "relevance" in graph.point
        or len(exact.Z) < _FEWEST_ROWS_TO_INTERPOLATE
    ):
        return None
    trials = [graph.point_at(mode + 1.5 * root @ rng.normal(size=len(mode))) for _ in range(6)]
    known = [(point, exact(point)[0]) for point in trials]
    middle = float(np.log(graph.point["length_scale"]))
    width = float(np.linalg.norm(root[graph.labels.index("length_scale")]))
    for n_nodes in (12, 28):
        # The posterior's long tail is towards long length scales.
        shortcut = InterpolatedEvidence(exact, Nodes(middle - 4.5 * width, middle + 6.5 * width, n_nodes))
        if largest_gap(shortcut, known) <= 0.25 * SHORTCUT_TOLERANCE:
            return shortcut
    return None


def _run(graph: Graph, mode: Array, root: Array, settings: Settings, progress: bool, seed: int) -> Chains:
    rng = np.random.default_rng(seed)
    starts = [graph.point_at(mode + root @ rng.uniform(-1, 1, len(mode))) for _ in range(settings["chains"])]
    settings = {"random_seed": seed, "progressbar": progress, "initvals": starts} | settings
    _warn_if_long(graph, settings)
    with interpreted():
        tree = run_nuts(fast_model(graph), settings, Curvature(mode, root))
    values = {name: tree["posterior"][name].to_numpy() for name in graph.point}
    return Chains(values, {name: tree["sample_stats"][name].to_numpy() for name in STATISTICS}, seed)


def _warn_if_long(graph: Graph, settings: Settings) -> None:
    with threadpool_limits(1):
        began = time.perf_counter()
        graph.evidence(graph.point)
        a_step = time.perf_counter() - began + 1e-3
    steps_a_draw = 5 if len(graph.labels) < 6 else 10
    draws_in_turn = (settings["draws"] + settings["tune"]) * settings["chains"] / parallel_chains(settings)
    seconds = a_step * steps_a_draw * draws_in_turn
    if seconds > _LONG_RUN_SECONDS:
        remedy = "relevance=False, fewer rows" if "relevance" in graph.point else "Fewer rows"
        message = f"Sampling will take about {seconds / 60:.0f} minutes. {remedy} or fewer draws would be quicker."
        warn(message, SamplingWarning)

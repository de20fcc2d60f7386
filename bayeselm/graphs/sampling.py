"""NUTS on a graph, from a Gaussian approximation to its posterior, and for as long as its draws need."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from threadpoolctl import threadpool_limits

from ..errors import InputError, SamplingWarning, warn
from ..graphs.backend import interpreted
from ..linalg.arrays import Array
from ..priors import FLAT, Evidence, Point, flatten
from ..stages import advance, expect, stage
from .chains import Chains
from .graph import Graph, evaluated
from .laplace import Curvature, laplace, matched
from .model import fast_model
from .nuts import STATISTICS, Settings, parallel_chains, read_options, run_nuts

DEFAULTS = {"draws": 600, "tune": 250, "chains": 4, "target_accept": 0.85}
FIRST_STAGE = {"draws": 200, "tune": 40, "target_accept": 0.8}
"""Where each step costs a factorisation. Further stages follow until the draws are enough."""
LEAST_ESS, MOST_R_HAT, MOST_DRAWS = 400, 1.01, 1_500
SHORTCUT_TOLERANCE = 0.02
"""In nats: the most by which an interpolated evidence may miss an exact one."""

_LONG_RUN_SECONDS = 120
_CAUTIOUS_ACCEPT = 0.98
_DOUBTFUL_R_HAT = 1.05
_DEPTH = 3
"""Of a staged run's trajectories, which then make about a half turn."""
_SLOW_MIXING = 0.1
"""Effective samples a draw."""
_USUAL_DRAWS, _SAMPLER_SECONDS = 1_000, 3e-3
"""What a staged run's chains come to; and what PyMC adds to each step."""


Interpolation = Callable[[float, float, int], Evidence]
"""From two log length scales and a number of nodes between them."""


def sample(
    graph: Graph,
    options: Mapping[str, Any] | None,
    progress: bool,
    seed: int,
    interpolation: Interpolation | None = None,
) -> Chains:
    """Draws from `fast_model(graph)`, whose `point` is the MAP. `options` go to `pm.sample`."""
    if flat := [name for name in graph.point if graph.priors[name] == FLAT]:
        raise InputError(f'A flat prior on {flat[0]} leaves no proper posterior to sample; give a Prior, or use "map".')
    asked = read_options(options)
    if (sampler := asked.get("nuts_sampler", "pymc")) not in ("pymc", "nutpie"):
        raise InputError(f'nuts_sampler must be "pymc" or "nutpie", which can run this graph; got {sampler!r}.')
    settings, rng = DEFAULTS | asked, np.random.default_rng(seed)
    guess = laplace(graph)
    may_slow_down = not {"target_accept", "tune"} & asked.keys()

    def run(target: Graph, guess: Curvature, is_costly: bool) -> Chains:
        # nutpie takes no guess, and would compile again for each stage.
        is_staged = is_costly and sampler == "pymc" and "draws" not in asked
        own: Settings = DEFAULTS | FIRST_STAGE | asked if is_staged else settings
        if is_costly:
            with threadpool_limits(1):
                guess = matched(graph, guess, rng)
        centre, root = guess
        starts = [target.point_at(centre + root @ rng.uniform(-1, 1, len(centre))) for _ in range(own["chains"])]
        own = {"random_seed": seed, "progressbar": progress and sampler == "nutpie", "initvals": starts} | own
        _announce(target, own, _USUAL_DRAWS if is_staged else own["draws"])
        depth = _DEPTH
        chains = _run(target, guess, _limited(own, depth) if is_staged else own, seed)
        if may_slow_down and chains.statistics["diverging"].any():
            # The usual remedy, which costs twice the steps and so is not the first try.
            own, depth = own | {"target_accept": _CAUTIOUS_ACCEPT}, depth + 1
            expect(own["chains"] * (own["tune"] + (_USUAL_DRAWS if is_staged else own["draws"])))
            chains = _run(target, guess, _limited(own, depth) if is_staged else own, seed)
        return _until_enough(target, guess, own, depth, chains) if is_staged else chains

    if interpolation and (shortcut := _shortcut(graph, interpolation, *guess, rng)) is not None:
        chains = replace(run(replace(graph, evidence=shortcut), guess, False), interpolated=True)
        known = [(point, graph.evidence(point)[0]) for point in chains.extremes()]
        if _largest_gap(shortcut, known) <= SHORTCUT_TOLERANCE:
            return _vetted(chains)
    return _vetted(run(graph, guess, hasattr(graph.evidence, "information")))


def _convergence(chains: Chains) -> tuple[float, float]:
    """The least effective sample size, in the bulk or the tails, and the greatest R-hat."""
    draws = np.moveaxis(np.dstack([each.reshape(*chains.shape, -1) for each in chains.values.values()]), 2, 0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # One chain, or very few draws, give NaN.
        sizes = array_stats.ess(draws), array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
        return float(np.min(sizes)), float(array_stats.rhat(draws).max())


def _limited(settings: Settings, depth: int) -> Settings:
    limits = {} if "max_treedepth" in settings["nuts"] else {"max_treedepth": depth, "early_max_treedepth": depth}
    return settings | {"nuts": limits | settings["nuts"]}


def _until_enough(graph: Graph, guess: Curvature, settings: Settings, depth: int, chains: Chains) -> Chains:
    """Each stage goes on from the last draws."""
    seeds = np.random.default_rng(chains.seed)
    while (length := chains.shape[1]) < MOST_DRAWS:
        ess, r_hat = _convergence(chains)
        if not (ess < LEAST_ESS or r_hat > MOST_R_HAT):
            break
        # Both the effective size and 1/(R-hat − 1) grow in proportion to the draws.
        shortfall = np.fmax(LEAST_ESS / ess, (r_hat - 1.0) / (MOST_R_HAT - 1.0))
        wanted = min(int(length * max(shortfall - 1.0, 0.2)), MOST_DRAWS - length)
        expect(settings["chains"] * wanted)
        free = np.array([graph.free(point) for point in chains.points()])
        further = settings | {
            "draws": min(wanted, length),
            "initvals": [graph.point_at(last) for last in free[length - 1 :: length]],
            "random_seed": int(seeds.integers(2**31)),
        }
        if ess < _SLOW_MIXING * len(free):
            # A sign of a long ridge: the mass matrix learns from the draws, and trajectories may grow.
            trust = len(free) / (len(free) + 10.0 * free.shape[1])
            covariance = trust * np.cov(free.T) + (1.0 - trust) * guess.root @ guess.root.T
            guess, depth = Curvature(free.mean(axis=0), np.linalg.cholesky(covariance)), depth + 1
        else:
            step_size = float(np.median(chains.statistics["step_size"][:, -1]))
            further |= {"tune": 0, "nuts": settings["nuts"] | {"step_scale": step_size * free.shape[1] ** 0.25}}
        chains = chains.followed_by(_run(graph, guess, _limited(further, depth), chains.seed))
    return chains


def _vetted(chains: Chains) -> Chains:
    r_hat = _convergence(chains)[1]
    if (divergences := chains.statistics["diverging"].sum()) or r_hat > _DOUBTFUL_R_HAT:
        warn(
            f"These draws are doubtful: {divergences} divergences, and an R-hat of up to {r_hat:.2f}. Raise draws, "
            "tune or target_accept; a report has the full diagnostics.",
            SamplingWarning,
        )
    return chains


def _largest_gap(shortcut: Evidence, exact: Sequence[tuple[Point, float]]) -> float:
    """The shortcut's worst error, in nats, over points whose exact evidence is known."""
    return max(abs(shortcut(point)[0] - value) for point, value in exact)


def _shortcut(
    graph: Graph, interpolation: Interpolation, mode: Array, root: Array, rng: np.random.Generator
) -> Evidence | None:
    """An interpolated evidence that matches the exact one around the mode, if one can be had."""
    exact = graph.evidence
    trials = [graph.point_at(mode + 1.5 * root @ rng.normal(size=len(mode))) for _ in range(6)]
    known = [(point, exact(point)[0]) for point in trials]
    middle = float(np.log(graph.point["length_scale"]))
    width = float(np.linalg.norm(root[graph.labels.index("length_scale")]))
    for n_nodes in (12, 28):
        # The posterior's long tail is towards long length scales.
        shortcut = interpolation(middle - 4.5 * width, middle + 6.5 * width, n_nodes)
        if _largest_gap(shortcut, known) <= 0.25 * SHORTCUT_TOLERANCE:
            return shortcut
    return None


def _run(graph: Graph, guess: Curvature, settings: Settings, seed: int) -> Chains:
    def after_each_draw(**arguments: object) -> None:
        advance(1)
        if given is not None:
            given(**arguments)

    given = settings.get("callback")
    if settings.get("nuts_sampler") != "nutpie":
        settings = settings | {"callback": after_each_draw}
    with interpreted():
        tree = run_nuts(fast_model(graph), settings, guess)
    values = {name: tree["posterior"][name].to_numpy() for name in graph.point}
    found = tree["sample_stats"]
    # After tuning, PyMC steps by the average of its trials, but records the last of them as the step size.
    sources = {"step_size": "step_size_bar"} if "step_size_bar" in found else {}
    return Chains(values, {name: found[sources.get(name, name)].to_numpy() for name in STATISTICS}, seed)


def _announce(graph: Graph, settings: Settings, n_draws: int) -> None:
    """Start the progress bar, and warn of a long wait. `n_draws` are expected of each chain."""
    # An evidence remembers its last point, so these are others.
    points = [graph.point_at(graph.free() + 0.01 * k) for k in range(1, 4)]
    with threadpool_limits(1):
        began = time.perf_counter()
        for point in points:
            evaluated(graph.evidence, flatten(point, point), point)
        a_step = (time.perf_counter() - began) / len(points) + _SAMPLER_SECONDS
    n_iterations = settings["chains"] * (settings["tune"] + n_draws)
    seconds = a_step * (2**_DEPTH - 1) * n_iterations / parallel_chains(settings)
    if seconds > _LONG_RUN_SECONDS:
        remedy = "relevance=False, fewer rows" if "relevance" in graph.point else "Fewer rows"
        message = f"Sampling will take about {seconds / 60:.0f} minutes. {remedy} or fewer draws would be quicker."
        warn(message, SamplingWarning)
    if not settings["progressbar"]:
        stage("Sampling", work=n_iterations)

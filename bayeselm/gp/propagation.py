"""Expectation propagation: damped, parallel updates of all the sites, for any solver that gives cavities."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..likelihoods.observations import Cavities, Observations, Sites
from ..linalg.arrays import Array
from ..priors import Point

_DAMPING = 0.8
_MOST_SWEEPS = 12


class Progress(NamedTuple):
    """Where some sweeps ended, from which those at a nearby point go on."""

    cavities: Cavities
    pulls: Array
    steps: Array
    """Each site's damping."""


def propagate(
    solve: Callable[[Sites], Any],
    observations: Observations,
    point: Point,
    start: Cavities | Progress,
    tolerance: float,
    most_sweeps: int = _MOST_SWEEPS,
) -> tuple[Any, Array, float, Progress | None]:
    """The last solution, each row's log mass, what the sites have left to gain in nats, and how to go on."""
    if (sites := observations.exact_sites(point)) is not None:
        solution = solve(sites)
        return solution, observations.tilted(point, solution.cavities).log_mass, 0.0, None
    if isinstance(start, Cavities):
        sites, steps = observations.sites(point, start), np.full(observations.y.shape, _DAMPING)
    else:
        cavities, pulls, steps = start
        wanted = cavities.pulls(observations.sites(point, cavities))
        sites = cavities.pulled(pulls + (wanted - pulls) * steps / _DAMPING)
    last_change = np.zeros((2, *steps.shape))
    for _ in range(most_sweeps):
        solution = None  # Or two would be held at once.
        solution = solve(sites)
        cavities = solution.cavities
        tilted, pulls = observations.tilted(point, cavities), cavities.pulls(sites)
        change = cavities.pulls(cavities.sites(tilted)) - pulls
        # Scaled so that its square is the divergence between a row's posteriors before and after, in nats.
        scaled = np.array([change[0] * np.sqrt(0.5 * np.exp(pulls[1]) / cavities.variance), 0.5 * change[1]])
        if not (gap := float((scaled**2).sum())) > tolerance:
            break
        # Rows that contradict each other take turns to win, so a site that turns back takes shorter steps.
        turned = (scaled * last_change).sum(axis=0) < -0.3 * (last_change**2).sum(axis=0)
        steps = np.clip(steps * np.where(turned, 0.5, 1.2), 0.05, _DAMPING)
        sites, last_change = cavities.pulled(pulls + steps * change), scaled
    return solution, tilted.log_mass, gap, Progress(cavities, pulls, steps) if np.isfinite(gap) else None

"""A Gaussian approximation to the posterior of a graph's hyperparameters, and a check of it."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import linalg

from ..linalg.arrays import Array, row_norms
from .graph import Graph

_MOST_DIRECTIONS, _DIRECTIONS_IN_ALL = 64, 100
_LONGEST_MOVE = 3.0
"""Of the centre in one round, in standard deviations."""


class Curvature(NamedTuple):
    """A Gaussian guess at the posterior of a model's free variables, unconstrained and in the model's order."""

    mode: Array
    root: Array
    """The covariance is root @ root.T."""


class _State(NamedTuple):
    free: Array
    log_density: float
    gradient: Array


def _state(graph: Graph, free: Array) -> _State:
    """With the Jacobian of the logarithms, as a sampler sees it."""
    found, is_positive = graph.density(free), graph.is_positive
    log_density = found.log_posterior + float(free[is_positive].sum())
    if not (np.isfinite(log_density) and np.isfinite(found.gradient).all()):
        return _State(free, -np.inf, np.zeros_like(free))
    return _State(free, log_density, found.gradient + is_positive)


def laplace(graph: Graph) -> Curvature:
    """Laplace's approximation. The Jacobian moves the mode from the MAP, and one Newton step follows it."""
    best = graph.free()
    root = graph.covariance_root(best) @ np.eye(len(best))
    return Curvature(best + root @ _shortened(root.T @ _state(graph, best).gradient), root)


def matched(graph: Graph, guess: Curvature, rng: np.random.Generator) -> Curvature:
    """The Gaussian whose slopes match the posterior's at typical draws: variational inference by natural steps."""
    size = len(guess.mode)
    centre, root = guess
    # Few parameters make a round cheap. The last rounds take shorter steps, which average out their noise.
    rounds = int(np.clip(_DIRECTIONS_IN_ALL // size, 2, 10))
    for rate in 1.0 / np.maximum(np.arange(rounds) - (rounds - 1) // 2 + 1.0, 1.0):
        directions = np.sqrt(size) * linalg.qr(rng.normal(size=(size, size)))[0][:_MOST_DIRECTIONS]
        standard = np.vstack([directions, -directions])
        misses = np.array([_state(graph, free).gradient for free in centre + standard @ root.T]) @ root + standard
        # One draw on a cliff must not set the width of all.
        middle = np.median(misses, axis=0)
        sizes = linalg.norm(misses - middle, axis=1, keepdims=True) + 1e-300
        misses = middle + (misses - middle) * np.minimum(2.0 * np.median(sizes) / sizes, 1.0)
        excess = -standard.T @ misses / (2.0 * size)
        bends, axes = linalg.eigh(0.5 * (excess + excess.T))
        change = axes / np.sqrt(np.clip(1.0 + rate * bends, 0.2, 5.0))
        root = root @ change
        centre = centre + root @ _shortened(rate * change.T @ misses.mean(axis=0))
    return Curvature(centre, root)


def _shortened(move: Array) -> Array:
    return move * _LONGEST_MOVE / max(float(linalg.norm(move)), _LONGEST_MOVE)


def pareto_k(graph: Graph, guess: Curvature, standard: Array) -> float:
    """Of the importance ratios at these standard normal draws. Above 0.7 the Gaussian misses much of the posterior."""
    log_densities = np.array([_state(graph, free).log_density for free in guess.mode + standard @ guess.root.T])
    ratios = log_densities + 0.5 * row_norms(standard)
    # ArviZ smooths minus what it is given, as leave-one-out needs.
    return float(array_stats.psislw(-np.maximum(ratios - ratios.max(), -700.0))[1])

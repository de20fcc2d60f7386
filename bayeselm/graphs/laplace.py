"""A Gaussian approximation to the posterior of a graph's hyperparameters, and draws that correct it.

The curvature at the MAP alone is not enough. The evidence has curved ridges, and draws that fall off them lower a
leave-one-out score by tens of nats.
"""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import linalg
from scipy.special import softmax

from ..linalg.arrays import Array
from .graph import Graph

_MOST_DIRECTIONS, _DIRECTIONS_IN_ALL = 64, 100
_LONGEST_MOVE = 3.0
"""Of the centre in one round, in standard deviations."""
_TURN, _MOST_LEAPS, _ACCEPTANCE = 1.4, 6, 0.8
"""A move is about a quarter turn round a standard normal, after which a draw has forgotten its start."""
_MOST_COPIES = 5.0
"""Times a proposal's even share. ArviZ cannot fit a tail that is full of equal draws."""
_FEWEST_PROPOSALS = 120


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


def corrected_draws(
    graph: Graph, guess: Curvature, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[Array, float]:
    """Draws (chain, draw, coordinate), and the Pareto k of the Gaussian as a proposal.

    Proposals are resampled by their Pareto-smoothed importance weights. Each pick then takes one Hamiltonian move,
    which parts the copies and removes most of the error that the weights leave. No two chains share a proposal.
    """
    n_chains, n_draws = shape
    standard = rng.normal(size=(n_chains * max(n_draws // 3, _FEWEST_PROPOSALS // n_chains), len(guess.mode)))
    proposals = [_state(graph, free) for free in guess.mode + standard @ guess.root.T]
    ratios = np.array([each.log_density for each in proposals]) + 0.5 * (standard**2).sum(axis=1)
    # ArviZ smooths minus what it is given, as leave-one-out needs.
    log_weights, pareto_k = array_stats.psislw(-np.maximum(ratios - ratios.max(), -700.0))
    chains, leap = [], min(1.2 / len(guess.mode) ** 0.25, 0.7)
    for own in np.split(np.arange(len(proposals)), n_chains):
        shares = np.minimum(softmax(log_weights[own]), _MOST_COPIES / len(own))
        # What the cap takes off is shared evenly.
        shares += (1.0 - shares.sum()) / len(own)
        for pick in own[np.searchsorted(shares.cumsum()[:-1], (rng.random() + rng.permutation(n_draws)) / n_draws)]:
            moved, chance = _moved(graph, guess.root, proposals[pick], leap, rng)
            leap = min(leap * np.exp(0.1 * (chance - _ACCEPTANCE)), 0.7)
            chains.append(moved)
    return np.reshape(chains, (*shape, -1)), float(pareto_k)


def _moved(graph: Graph, root: Array, start: _State, leap: float, rng: np.random.Generator) -> tuple[Array, float]:
    """One step of Hamiltonian Monte Carlo, which leaves the posterior as it is; and its chance of being accepted."""
    first = rng.normal(size=len(root))
    state, momentum = start, first
    for _ in range(min(round(_TURN / leap), _MOST_LEAPS)):
        momentum = momentum + 0.5 * leap * root.T @ state.gradient
        state = _state(graph, state.free + leap * root @ momentum)
        momentum = momentum + 0.5 * leap * root.T @ state.gradient
    gain = state.log_density - start.log_density - 0.5 * (momentum @ momentum - first @ first)
    chance = float(np.exp(np.minimum(gain, 0.0))) if np.isfinite(state.log_density) else 0.0
    return state.free if rng.random() < chance else start.free, chance

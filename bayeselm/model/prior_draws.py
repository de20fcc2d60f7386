"""Drawing from the priors, and evaluating them at a posterior's draws."""

import numpy as np

from ..linalg.arrays import Array
from ..priors import Prior
from .backend import interpreted, pm


def _distribution(prior: Prior, shape: tuple[int, ...]) -> object:
    return getattr(pm, prior.distribution).dist(**prior.parameters, shape=shape)


def draw_prior(prior: Prior, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    with interpreted():
        return pm.draw(_distribution(prior, shape), random_seed=int(rng.integers(2**31)))


def log_prior(prior: Prior, values: Array) -> Array:
    with interpreted():
        return pm.draw(pm.logp(_distribution(prior, values.shape), values))

"""Joint posterior draws of the expected value, from which the bands of a curve are made."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..distributions.joint import joint_normals, latent_normals
from ..fitted import Fitted
from ..linalg.arrays import Array, Indices
from ..table.rows import Inputs

_NODE = np.sqrt(3.0)


def expected_draws(fitted: Fitted, Z: Array, n_draws: int) -> Array:
    """(draws, rows, outputs or classes), for an average group and a unit of exposure."""
    rng, found = np.random.default_rng(0), []
    for readout in fitted.readout.by_target:
        rows = Inputs(Z, np.ones((len(Z), 1)) if readout.takes_exposure else None, is_average_group=True)
        forecast = readout.forecast(rows)
        components = rng.integers(forecast.shape[0], size=n_draws)
        if fitted.link is None:
            standards = joint_normals(forecast, components, rng, readout.covariances(rows))
            pairs = zip(forecast.weighted_members, standards, strict=True)
            found.append(sum(weight * _expected(each, components, own, rng) for (each, weight), own in pairs))
        else:
            standard = latent_normals(forecast, components, rng, readout.covariance(rows))
            picked = forecast.components(components)
            f = picked.means + np.sqrt(picked.latent_variances) * standard
            found.append(np.exp(fitted.link.given_latent(replace(picked, means=f))))
    return np.concatenate(found, axis=-1)


def _expected(forecast: Any, components: Indices, standard: Array, rng: np.random.Generator) -> Array:
    """By a parabola through three points along each latent function, since each may cost an integral over the noise."""
    n_components, n_rows, _ = forecast.shape

    def at(step: Array) -> Array:
        steps = np.tile(step, (n_components, n_rows, 1))
        return forecast.draws(np.arange(n_components), steps, rng, noise=False)[components]

    total = middle = at(np.zeros(forecast.n_latents))
    for latent, step in enumerate(_NODE * np.eye(forecast.n_latents)):
        low, high, along = at(-step), at(step), standard[..., latent, None] / _NODE
        total = total + along * (high - low) / 2.0 + along**2 * (high - 2.0 * middle + low) / 2.0
    return total

"""Joint posterior draws of the expected value, from which the bands of a curve are made."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.rows import Inputs
from ..fitted import Fitted
from ..likelihoods.joint import joint_normals, latent_normals
from ..linalg.arrays import Array, Indices

_NODE = np.sqrt(3.0)


def expected_draws(fitted: Fitted, Z: Array, n_draws: int) -> Array:
    """(draws, rows, outputs or classes), for an average group and a unit of exposure."""
    rng, found = np.random.default_rng(0), []
    for readout in fitted.readout.by_target:
        rows = Inputs(Z, np.ones((len(Z), 1)) if readout.takes_exposure else None, is_average_group=True)
        forecast = readout.forecast(rows)
        components = rng.integers(forecast.shape[0], size=n_draws)
        if fitted.link is None:
            standard = joint_normals(forecast, components, rng, readout.covariances(rows))
            found.append(_expected(forecast, components, standard, rng))
        else:
            standard = latent_normals(forecast, components, rng, readout.covariance(rows))
            picked = forecast.components(components)
            f = picked.means + np.sqrt(picked.latent_variances) * standard
            found.append(np.exp(fitted.link.given_latent(replace(picked, means=f))))
    return np.concatenate(found, axis=-1)


def _expected(forecast: Any, components: Indices, standard: Any, rng: np.random.Generator) -> Array:
    """By a parabola through three points along each latent function, since each may cost an integral over the noise."""
    if isinstance(standard, list):
        members = zip(forecast.sharing, standard, strict=True)
        return np.tensordot(forecast.weights, [_expected(each, components, own, rng) for each, own in members], axes=1)
    n_components, n_rows, _ = forecast.shape

    def at(step: Array) -> Array:
        return forecast.draws(np.arange(n_components), np.tile(step, (n_components, n_rows, 1)), rng, noise=False)[
            components
        ]

    total = middle = at(np.zeros(forecast.n_latents))
    for latent, step in enumerate(_NODE * np.eye(forecast.n_latents)):
        low, high, along = at(-step), at(step), standard[..., latent, None] / _NODE
        total = total + along * (high - low) / 2.0 + along**2 * (high - 2.0 * middle + low) / 2.0
    return total

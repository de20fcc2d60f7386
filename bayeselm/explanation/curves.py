"""Joint posterior draws of the expected value, from which the bands of a curve are made."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..estimators.fitted import Fitted
from ..likelihoods.forecast import Forecast
from ..likelihoods.predictive import correlate
from ..linalg.arrays import Array, Indices
from ..readouts.base import Readout

_NODE = np.sqrt(3.0)


def expected_draws(fitted: Fitted, Z: Array, n_draws: int) -> Array:
    """(draws, rows, outputs or classes), for an average group and a unit of exposure."""
    rng, found = np.random.default_rng(0), []
    for readout in fitted.readout.members:
        forecast = readout.forecast(Z, np.ones((len(Z), 1)) if readout.takes_exposure else None)
        components = rng.integers(forecast.shape[0], size=n_draws)
        assert isinstance(forecast, Forecast)
        between = np.array([readout.group_variance(Z, each) for each in range(forecast.shape[0])])
        deviations = np.sqrt(np.maximum(forecast.latent_variances - between[:, :, None], 0.0))
        standard = rng.normal(size=(n_draws, *forecast.shape[1:]))
        correlate(standard, components, partial(_shared_covariance, readout, Z))
        if fitted.link is None:
            found.append(_expected(forecast, deviations, components, standard, rng))
        else:
            f = forecast.means[components] + deviations[components] * standard
            found.append(np.exp(fitted.link.given_latent(replace(forecast.components(components), means=f))))
    return np.concatenate(found, axis=-1)


def _shared_covariance(readout: Readout, Z: Array, component: int, output: int) -> Array:
    return readout.covariance(Z, component, output) - np.diag(readout.group_variance(Z, component))


def _expected(
    forecast: Forecast, deviations: Array, components: Indices, standard: Array, rng: np.random.Generator
) -> Array:
    """By a parabola through three points of each row, since every exact value may cost an integral over the noise."""
    low, middle, high = (
        forecast.observed(forecast.means + side * deviations, rng, noise=False)[components]
        for side in (-_NODE, 0.0, _NODE)
    )
    along = standard / _NODE
    return middle + along * (high - low) / 2.0 + along**2 * (high - 2.0 * middle + low) / 2.0

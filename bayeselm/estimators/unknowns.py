"""Forecasts for rows with a blank cell or a strange category, which allow for what that cell might have held.

Where enough training rows had the same gap, the model has learned what it means, and how sure to be. Otherwise the row
is predicted once for each plausible filling, and its latent value becomes a normal with their mean and spread.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.encoding import Encoded
from ..likelihoods.continuous import Continuous
from ..likelihoods.forecast import AnyForecast, Forecast, JointForecast
from ..linalg.arrays import Array, Mask
from ..selection.gaps import ROWS_THAT_TEACH_A_GAP, less_sure
from .fitted import Fitted


class Widened(NamedTuple):
    forecast: AnyForecast
    covariance: Callable[[int, int], Array]
    """Of the rows' latent values, for a component and an output."""


def _open_gaps(fitted: Fitted, encoded: Encoded) -> tuple[np.ndarray, Array]:
    """The gaps that need fillings, and the latent variance that the others add, (m, M) or (m, 1)."""
    gaps, nothing = encoded.gaps, np.zeros((len(encoded.gaps), 1))
    if (donors := fitted.layer._encoder.donors) is None or not gaps.any():
        return np.zeros_like(gaps), nothing  # A model saved without donors allows for none.
    if fitted.link is not None:
        # A classifier's probabilities hold the doubt already.
        return gaps * (donors.times_seen(gaps) < ROWS_THAT_TEACH_A_GAP), nothing
    if fitted.gap_variances is None:
        return gaps, nothing
    is_taught, inputs = np.isfinite(fitted.gap_variances.sum(axis=2)), np.arange(gaps.shape[1])
    variances = np.where(is_taught[:, :, None], fitted.gap_variances, 0.0)
    return gaps * ~is_taught[inputs, gaps], variances[inputs, gaps].sum(axis=1)


def gaps_that_move_the_mean(fitted: Fitted, encoded: Encoded) -> Mask:
    """The rows whose expected value is not the readout's own."""
    (gaps, taught), donors = _open_gaps(fitted, encoded), fitted.layer._encoder.donors
    is_open = np.count_nonzero(gaps, axis=1) > 0
    rows = is_open | taught.any(axis=1)
    if donors is None or not rows.any():
        return rows
    likelihoods = [part.likelihood for part in fitted.readout.forecast(encoded.Z[:1]).forecasts]
    is_plain = all(isinstance(each, Continuous) and each.is_plain for each in likelihoods)
    return is_open & ~donors.times_seen(gaps).any(axis=1) if is_plain else rows


def widened(fitted: Fitted, encoded: Encoded, exposure: Array | None = None) -> Widened:
    encoder, readout, (gaps, taught) = fitted.layer._encoder, fitted.readout, _open_gaps(fitted, encoded)
    own = readout.forecast(encoded.Z, exposure)
    if encoder.donors is None or not (gaps.any() or taught.any()):
        return Widened(own, partial(readout.covariance, encoded.Z))
    keeps_mean = encoder.donors.times_seen(gaps).sum(axis=1) > 0
    # The scores of one-hot regression share one variance.
    shares_variance = fitted.link is not None and isinstance(own.forecasts[0].likelihood, Continuous)
    parts = [_writable(part, shares_variance) for part in own.forecasts]
    for rows, Z, n_independent in encoder.donors.fillings(encoder.used, encoded.Z, gaps):
        each = None if exposure is None else np.repeat(exposure[rows], Z.shape[1], axis=0)
        filled = readout.forecast(Z.reshape(-1, Z.shape[2]), each)
        for part, found in zip(parts, filled.forecasts, strict=True):
            moments = _matched(part.take(rows), found, n_independent, keeps_mean[rows])
            part.means[:, rows], part.latent_variances[:, rows] = moments
    if taught.any():
        parts = list(map(less_sure, parts, np.split(taught, len(parts), axis=1)))
    added = [
        np.broadcast_to(part.latent_variances - before.latent_variances, part.shape)
        for part, before in zip(parts, own.forecasts, strict=True)
    ]
    covariance = partial(_covariance, partial(readout.covariance, encoded.Z), np.concatenate(added, axis=2))
    return Widened(parts[0] if isinstance(own, Forecast) else JointForecast(tuple(parts)), covariance)


def _writable(forecast: Forecast, shares_variance: bool) -> Forecast:
    shape = (*forecast.shape[:2], 1 if shares_variance else forecast.shape[2])
    variances = np.broadcast_to(forecast.latent_variances, shape).copy()
    return replace(forecast, means=forecast.means.copy(), latent_variances=variances)


def _matched(own: Forecast, filled: Forecast, n_independent: np.ndarray, keeps_mean: Mask) -> tuple[Array, Array]:
    """The latent means and variances of some rows. `filled` has K consecutive rows for each of them."""
    n_components, n_rows, n_outputs = own.shape

    def by_row(values: Array) -> Array:
        return np.broadcast_to(values, filled.shape).reshape(n_components, n_rows, -1, n_outputs)

    means, count = by_row(filled.means), n_independent[:, None]
    # A further case strays further from a few cases' mean than they do themselves.
    variance = by_row(filled.latent_variances).mean(axis=2) + means.var(axis=2) * (count + 1) / np.maximum(count - 1, 1)
    if isinstance(own.likelihood, Continuous):
        # Noise that varies may already be wider where the cell is blank, and must not count twice.
        variance = variance + by_row(filled.values["noise"] ** 2).mean(axis=2) - own.values["noise"] ** 2
    if own.latent_variances.shape[2] < n_outputs:
        variance = variance.mean(axis=2, keepdims=True)
    variance = np.maximum(variance, own.latent_variances)
    learned = less_sure(own, variance - own.latent_variances).means
    return np.where(keeps_mean[:, None], learned, means.mean(axis=2)), variance


def _covariance(plain: Callable[[int, int], Array], added: Array, component: int, output: int) -> Array:
    return plain(component, output) + np.diag(added[component, :, output])

"""What a stack's weights minimise: scores of its members' held-out forecasts, once they are mixed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from ..distributions.bins import Bins
from ..linalg.arrays import Array, Indices, blocks
from ..table.rows import EncodedRows
from ..table.targets import class_codes
from .stack import LEAST_LOG_PROBABILITY

Loss = Callable[[Array], tuple[float, Array]]
"""From weights to a loss in nats, summed over the rows, and its gradient."""

_THRESHOLDS_A_ROW, _BLOCK_ROWS = 24, 1_000
_CRPS_SHARE = 0.9
"""The RMSE has the rest. It is far noisier, since a few rows decide it."""
_BIAS_WEIGHT = 200.0
"""On the squared mean error, beside the mean squared error. With less, totals of skewed targets fall short."""
_SHARPNESS_PULL = 4.0
"""Of a gamma prior whose mode is 1."""


def stacking_loss(forecasts: Sequence[Any], rows: EncodedRows, are_classes: bool, chance: float = 0.0) -> Loss:
    """`chance` is a mean error that is no member's fault."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights[:, 0] / rows.weights.mean()
    if are_classes:
        chances = np.array([each.class_log_probabilities()[0] for each in forecasts])
        return _pooled_log_loss(chances, class_codes(rows.Y), weights)
    if not rows.are_exact:
        # A censored row's error is not known, so neither is a CRPS or an RMSE.
        bins = Bins.of_rows(rows)
        return _log_loss(np.array([bins.log_scores(each, rows)[0, :, 0] for each in forecasts]), weights)
    return _crps_and_rmse(forecasts, rows.Y[:, 0], weights, chance)


def _pooled_log_loss(log_probabilities: Array, codes: Indices, weights: Array) -> Loss:
    """Of a logarithmic pool of (members, rows, classes), at its best sharpness, which the link will find again."""
    log_probabilities = np.fmax(log_probabilities, LEAST_LOG_PROBABILITY)
    log_odds = log_probabilities - log_probabilities[:, np.arange(len(codes)), codes][:, :, None]

    def loss(shares: Array) -> tuple[float, Array]:
        pooled = np.tensordot(shares, log_odds, axes=1)

        def slope(log_sharpness: float) -> float:
            chances = softmax(np.exp(log_sharpness) * pooled, axis=1)
            return weights @ (chances * pooled).sum(axis=1) + _SHARPNESS_PULL * (1.0 - np.exp(-log_sharpness))

        sharpness = np.exp(brentq(slope, -20.0, 20.0))
        value = weights @ logsumexp(sharpness * pooled, axis=1) + _SHARPNESS_PULL * (sharpness - np.log(sharpness))
        return float(value), sharpness * np.tensordot(log_odds, weights[:, None] * softmax(sharpness * pooled, axis=1))

    return loss


def _log_loss(scores: Array, weights: Array) -> Loss:
    def loss(shares: Array) -> tuple[float, Array]:
        mixed = logsumexp(scores, axis=0, b=shares[:, None])
        return -float(weights @ mixed), -np.exp(scores - mixed) @ weights

    return loss


def _crps_and_rmse(forecasts: Sequence[Any], y: Array, weights: Array, chance: float) -> Loss:
    """A weighted mean of their logarithms, for each row. The log score would hardly care about the mean."""
    shares, means = weights / weights.sum(), np.array([each.mean()[:, 0] for each in forecasts])
    span = np.ptp(y) or 1.0
    errors, biases = (means - y) / span, ((means - y) @ shares - chance) / span
    squares = (errors * shares) @ errors.T + _BIAS_WEIGHT * np.outer(biases, biases)
    products = crps_products(forecasts, y, shares, np.median(means, axis=0)) / span

    def loss(w: Array) -> tuple[float, Array]:
        crps, square = max(float(w @ products @ w), 0.0) + 1e-15, max(float(w @ squares @ w), 0.0) + 1e-30
        gradient = _CRPS_SHARE * 2.0 * products @ w / crps + (1.0 - _CRPS_SHARE) * squares @ w / square
        return len(y) * (_CRPS_SHARE * np.log(crps) + (1.0 - _CRPS_SHARE) * 0.5 * np.log(square)), len(y) * gradient

    return loss


def crps_products(forecasts: Sequence[Any], y: Array, shares: Array, centres: Array) -> Array:
    """A, with wᵀAw the mean CRPS of the mixture at weights w: the integral over t of (F(t) − [y ≤ t])².

    All members are read at the same thresholds, so that members who agree get the same score, as their draws would not.
    The thresholds spread out from each row's centre, and are shifted at random, which leaves the integral unbiased.
    """
    span = np.ptp(y) or 1.0
    centres = np.clip(np.nan_to_num(centres), y.min(), y.max())
    widths = (0.5 * np.mean(shares * np.abs(y - centres)) / shares + 1e-9 * span)[:, None]
    steps = 2.0 * np.arcsinh(2.0 * span / widths) / _THRESHOLDS_A_ROW
    shifts = np.random.default_rng(0).random((len(y), 1))
    places = steps * (np.arange(_THRESHOLDS_A_ROW) + shifts - _THRESHOLDS_A_ROW / 2)
    thresholds, lengths = centres[:, None] + widths * np.sinh(places), widths * np.cosh(places) * steps
    products = np.zeros((len(forecasts), len(forecasts)))
    for block in blocks(len(y), _BLOCK_ROWS):
        rows, t = np.arange(len(y))[block].repeat(_THRESHOLDS_A_ROW), thresholds[block].ravel()
        gaps = np.array([each.take(rows).cdfs(t[:, None])[0, :, 0] for each in forecasts]) - (y[rows] <= t)
        products += (gaps * shares[rows] * lengths[block].ravel()) @ gaps.T
    return products


def chance_error(forecasts: Sequence[Any], rows: EncodedRows, n_rows: int) -> float:
    """The mean error that all the members share, as far as these being only a sample of `n_rows` could explain it.

    Weights that undid it would move the table's total.
    """
    if len(rows) >= n_rows:
        return 0.0
    errors = np.array([(each.mean() - rows.Y)[:, 0] for each in forecasts])
    means = np.average(errors, axis=1, weights=None if rows.weights is None else rows.weights[:, 0])
    shared = np.clip(0.0, means.min(), means.max())
    limit = 2.0 * errors.std(axis=1).min() * np.sqrt(1.0 / len(rows) - 1.0 / n_rows)
    return float(np.clip(shared, -limit, limit))

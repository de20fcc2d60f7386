"""A stack's weights, from its members' predictions of rows that they have not seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import logsumexp, softmax

from ..distributions.bins import Bins
from ..distributions.mixture import Mixture
from ..likelihoods.observations import with_scatter
from ..linalg.arrays import Array, Indices, blocks
from ..members.base import Member
from ..members.bayesian import BayesianMember
from ..members.shocks import Shocks
from ..table.rows import EncodedRows
from ..table.targets import class_codes
from ..training import Training
from .calibration import best_widening
from .shocks import frequent_shocks
from .stack import LEAST_LOG_PROBABILITY, Stack

Loss = Callable[[Array], tuple[float, Array]]
"""From weights to a loss in nats, summed over the rows, and its gradient."""

_THRESHOLDS_A_ROW, _BLOCK_ROWS = 24, 1_000
_CRPS_SHARE = 0.9
"""The RMSE has the rest. It is far noisier, since a few rows decide it."""
BIAS_WEIGHT = 200.0
"""On the squared mean error, beside the mean squared error. With less, totals of skewed targets fall short."""
PRIOR_ROWS = 1.0
"""Of a Dirichlet prior that pulls the weights towards equal shares."""
_SHARPNESS_PULL = 4.0
"""Of a gamma prior whose mode is 1."""
_NEGLIGIBLE_WEIGHT, _NEGLIGIBLE_SHOCKS = 0.03, 0.01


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
    squares = (errors * shares) @ errors.T + BIAS_WEIGHT * np.outer(biases, biases)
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
    errors = np.array([(each.mean() - rows.Y)[:, 0] for each in forecasts])
    means = np.average(errors, axis=1, weights=None if rows.weights is None else rows.weights[:, 0])
    shared = np.clip(0.0, means.min(), means.max())
    limit = 2.0 * errors.std(axis=1).min() * np.sqrt(max(1.0 / len(rows) - 1.0 / n_rows, 0.0))
    return float(np.clip(shared, -limit, limit))


def best_weights(loss: Loss, n_members: int, is_allowed: np.ndarray | None = None) -> Array:
    """The most probable, among the members that are allowed."""
    allowed = np.arange(n_members) if is_allowed is None else np.flatnonzero(is_allowed)

    def weights_at(logs: Array) -> Array:
        return np.bincount(allowed, softmax(logs), n_members).astype(float)

    def objective(logs: Array) -> tuple[float, Array]:
        (value, gradient), w, prior = loss(weights_at(logs)), softmax(logs), PRIOR_ROWS / len(allowed)
        gradient = w * gradient[allowed] - prior
        return value - prior * np.log(w + 1e-300).sum(), gradient - w * gradient.sum()

    def descended(start: Array) -> Array:
        return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=[(-25.0, 25.0)] * len(start), tol=1e-12).x

    # A logarithm flattens the loss of a member whose mean runs away, so that the slope alone may never drop it.
    logs = descended(np.zeros(len(allowed)))
    without_each = np.where(np.eye(len(allowed), dtype=bool), -12.0, logs - logs.max())
    best = min([logs, *without_each], key=lambda each: objective(each)[0])
    return weights_at(logs if best is logs else descended(best))


def stack_of(members: dict[str, Member], rows: EncodedRows, training: Training) -> Stack:
    """Weighed and calibrated on these rows. The Bayesian members come first, led by the most forgiving."""
    bayesian = {name: each for name, each in members.items() if isinstance(each, BayesianMember)}
    (first_name, first), held_out = next(iter(bayesian.items())), [each.held_out(rows) for each in members.values()]
    has_shocks = not training.are_classes and rows.exposure is None and rows.censored is None and bool(np.ptp(rows.Y))

    def offered(widening: float) -> tuple[list[Any], Shocks | None]:
        n_widened = 0 if widening == 1.0 else len(bayesian)
        forecasts = [each.widened(widening) for each in held_out[:n_widened]] + held_out[n_widened:]
        if not has_shocks:
            return forecasts, None
        # A shock befalls one row, so what its whole group shares is no part of it.
        centre = forecasts[0].mean()
        usual = centre if rows.groups is None else first.leave_one_out(rows_as_given).mean()
        shocks = frequent_shocks(first_name, usual, rows, training.support)
        return [*forecasts, shocks.about(centre)], shocks

    rows_as_given, rows = rows, replace(rows, weights=with_scatter(rows.weights, first.point))
    chance = 0.0 if training.are_classes else chance_error(held_out, rows, training.count)
    forecasts, shocks = offered(1.0)
    loss = stacking_loss(forecasts, rows, training.are_classes, chance)
    if not training.are_classes:
        guess = best_weights(loss, len(forecasts))
        widening = best_widening(lambda factor: Mixture(tuple(offered(factor)[0]), guess, len(bayesian)), rows, first)
        members = members | {name: replace(each, widening=widening) for name, each in bayesian.items()}
        if widening != 1.0:  # It raises a skewed member's means, so the members are weighed again.
            forecasts, shocks = offered(widening.item())
            loss = stacking_loss(forecasts, rows, training.are_classes, chance)
    weights = dict(
        zip([*members, "shocks"], pruned_weights(loss, len(forecasts), len(bayesian), has_shocks), strict=False)
    )
    in_order = [*sorted(bayesian, key=lambda name: -weights[name]), *list(weights)[len(bayesian) :]]
    kept = [name for name in in_order if weights[name]]
    return Stack(
        members={name: members[name] for name in kept if name in members},
        shocks=(shocks,) if shocks and "shocks" in kept else (),
        weights=np.array([weights[name] for name in kept]),
    )


def pruned_weights(loss: Loss, n_members: int, n_bayesian: int, has_shocks: bool) -> Array:
    """Members of negligible weight are dropped, but the best Bayesian one always stays."""
    weights, places = best_weights(loss, n_members), np.arange(n_members)
    is_shocks = has_shocks & (places == n_members - 1)
    # Shocks are large, so a small weight counts. They come last, and need the first member.
    if has_shocks and (weights[-1] < _NEGLIGIBLE_SHOCKS or weights[0] < _NEGLIGIBLE_WEIGHT):
        weights = best_weights(loss, n_members, ~is_shocks)
    is_kept = weights >= np.where(is_shocks, _NEGLIGIBLE_SHOCKS, _NEGLIGIBLE_WEIGHT)
    is_kept |= places == weights[:n_bayesian].argmax()
    return weights if (is_kept == (weights > 0.0)).all() else best_weights(loss, n_members, is_kept)

"""A stack's weights, from its members' predictions of rows that they have not seen."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from ..distributions.mixture import Mixture
from ..likelihoods.observations import with_scatter
from ..linalg.arrays import Array
from ..members.base import Member
from ..members.bayesian import BayesianMember
from ..members.shocks import Shocks
from ..table.rows import EncodedRows
from ..training import Training
from .calibration import best_widening
from .losses import Loss, chance_error, stacking_loss
from .shocks import frequent_shocks
from .stack import Stack

PRIOR_ROWS = 1.0
"""Of a Dirichlet prior that pulls the weights towards equal shares."""
_NEGLIGIBLE_WEIGHT, _NEGLIGIBLE_SHOCKS = 0.03, 0.01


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

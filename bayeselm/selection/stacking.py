"""From fitted members to a stack: weighing them, calibrating their mixture, and dropping the negligible."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.rows import EncodedRows
from ..likelihoods.forecast import Forecast
from ..likelihoods.mixture import Mixture
from ..likelihoods.ties import Bounds
from ..linalg.arrays import Array
from ..readouts.bayesian import BayesianReadout
from ..readouts.shocks import Shocks
from ..readouts.stack import Stack
from ..readouts.trees import TreeReadout
from .calibration import best_widening
from .shocks import frequent_shocks
from .weights import Loss, best_weights, stacking_loss

_NEGLIGIBLE_WEIGHT, _NEGLIGIBLE_SHOCKS = 0.03, 0.01


def stack_of(
    bayesian: dict[str, BayesianReadout],
    held_out: list[Forecast],
    trees: dict[str, TreeReadout],
    rows: EncodedRows,
    bounds: Bounds,
) -> Stack:
    """`held_out` has the Bayesian members' forecasts of the rows. The first member is the most forgiving."""
    names, first = [*bayesian, *trees], next(iter(bayesian.values()))
    are_classes, votes = first.likelihood.is_for_classes, [each.held_out(rows) for each in trees.values()]
    has_shocks = not are_classes and rows.exposure is None and rows.censored is None and bool(np.ptp(rows.Y))

    def offered(widening: float) -> tuple[list[Any], Shocks | None]:
        forecasts = [each if widening == 1.0 else each.widened(widening) for each in held_out] + votes
        if not has_shocks:
            return forecasts, None
        # A shock befalls one row, so what its whole group shares is no part of it.
        centre = forecasts[0].mean()
        usual = centre if rows.groups is None else first.leave_one_out(rows).mean()
        shocks = frequent_shocks(names[0], usual, rows, bounds)
        return [*forecasts, shocks.about(centre)], shocks

    forecasts, shocks = offered(1.0)
    loss = stacking_loss(forecasts, rows, are_classes)
    if not are_classes:
        trial = best_weights(loss, len(forecasts))
        widening = best_widening(lambda factor: Mixture(tuple(offered(factor)[0]), trial, len(bayesian)), rows, first)
        bayesian = {name: replace(each, widening=widening) for name, each in bayesian.items()}
        if widening != 1.0:  # It raises a skewed member's means, so the members are weighed again.
            forecasts, shocks = offered(widening.item())
            loss = stacking_loss(forecasts, rows, are_classes)
    found = _weights(loss, len(forecasts), len(bayesian), has_shocks)
    weights = {name: weight for name, weight in zip([*names, "shocks"], found, strict=False) if weight}
    leading = sorted((name for name in bayesian if name in weights), key=lambda name: -weights[name])
    kept = (*leading, *(name for name in weights if name not in bayesian))
    return Stack(
        names=kept,
        bayesian=tuple(bayesian[name] for name in leading),
        trees=tuple(each for name, each in trees.items() if name in weights),
        shocks=(shocks,) if shocks and "shocks" in weights else (),
        weights=np.array([weights[name] for name in kept]),
    )


def _weights(loss: Loss, n_members: int, n_bayesian: int, has_shocks: bool) -> Array:
    """Members of negligible weight are dropped, but the best Bayesian one always stays."""
    weights, places = best_weights(loss, n_members), np.arange(n_members)
    is_shocks = has_shocks & (places == n_members - 1)
    # Shocks are large, so a small weight counts. They come last, and need the first member.
    if has_shocks and (weights[-1] < _NEGLIGIBLE_SHOCKS or weights[0] < _NEGLIGIBLE_WEIGHT):
        weights = best_weights(loss, n_members, ~is_shocks)
    is_kept = weights >= np.where(is_shocks, _NEGLIGIBLE_SHOCKS, _NEGLIGIBLE_WEIGHT)
    is_kept |= places == weights[:n_bayesian].argmax()
    return weights if (is_kept == (weights > 0.0)).all() else best_weights(loss, n_members, is_kept)

"""Weighing a stack again for each regime: for the groups that it knows, and for dates beyond its last."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..budget import Budget
from ..distributions.forecast import pooled_moments
from ..distributions.mixture import Mixture
from ..likelihoods.observations import with_scatter
from ..linalg.arrays import Array
from ..members.base import Member
from ..members.bayesian import BayesianMember
from ..table.clock import Clock
from ..table.rows import EncodedRows
from ..training import Training
from .calibration import best_widening
from .losses import stacking_loss
from .regimes import KnownGroups, LaterDates
from .stack import Stack
from .weights import pruned_weights

_ORIGINS = np.array([0.55, 0.7, 0.85, 1.0])
"""As shares of the dates. The rows from each to the next are forecast from all that came before."""
_ERRORS_A_PERIOD = 4.0
"""How many independent dates a period counts as, since its errors go together."""
_FEWEST_DATES = 16


def weighed_for_known_groups(
    stack: Stack, members: dict[str, BayesianMember], rows: EncodedRows, training: Training
) -> Stack:
    """By single rows that are left out, where the stack itself went by whole groups. `members` were offered to it."""
    named = _with_shocks({name: each.held_out_alone(rows) for name, each in members.items()}, stack)
    forecasts = list(named.values())
    first = next(iter(members.values()))
    loss = stacking_loss(forecasts, replace(rows, weights=with_scatter(rows.weights, first.point)), are_classes=False)
    weights = pruned_weights(loss, len(named), len(members), "shocks" in named)

    def widened(factor: float) -> Mixture:
        bayesian = (each.widened(factor) for each in forecasts[: len(members)])
        return Mixture((*bayesian, *forecasts[len(members) :]), weights, len(members))

    widening = (best_widening(widened, rows, first) / stack.bayesian[0].widening).item()
    regime = partial(KnownGroups, labels=np.unique(np.asarray(training.local_rows().groups)), widening=widening)
    return stack.with_regime(dict(members), dict(zip(named, weights, strict=True)), regime)


def weighed_for_later(
    stack: Stack,
    members: dict[str, Member],
    clock: Clock,
    training: Training,
    grow: Callable[[EncodedRows], dict[str, Member]],
) -> Stack:
    """By how the members forecast the table's later periods. `members` are all that the stack was offered.

    `grow` gives the trees for some rows.
    """
    rows, position = training.sample.at_most(Budget.learning_rows), int(training.encoder.starts[clock.column])
    dates = rows.Z[:, position]
    if len(np.unique(dates)) < _FEWEST_DATES:
        return stack
    widening = stack.bayesian[0].widening
    bayesian = {
        name: replace(each, widening=widening) for name, each in members.items() if isinstance(each, BayesianMember)
    }
    periods: list[tuple[dict[str, Any], EncodedRows]] = []
    for origin, end in pairwise(np.quantile(np.unique(dates), _ORIGINS)):
        early, late = rows[dates <= origin], rows[(origin < dates) & (dates <= end)]
        forecasts = {name: each.given_only(early).forecast(late.inputs) for name, each in bayesian.items()}
        # Trees have nothing to say of a date that they have not seen.
        if len(members) > len(bayesian) and len(training.encoder.used) > 1 + len(clock.keys):
            forecasts |= {name: each.forecast(late.inputs) for name, each in grow(early).items()}
        # Each error counts beside its row's own doubt, or the largest series would decide for all.
        deviations = np.sqrt(pooled_moments(next(iter(forecasts.values())).each_moments()).variance)
        periods.append((_with_shocks(forecasts, stack), replace(late, weights=1.0 / (deviations + 1e-300))))
    names = [name for name in (*members, "shocks") if all(name in forecasts for forecasts, _ in periods)]
    losses = [stacking_loss([forecasts[name] for name in names], late, False) for forecasts, late in periods]
    shares = np.array([min(_ERRORS_A_PERIOD / len(np.unique(late.Z[:, position])), 1.0) for _, late in periods])

    def loss(weights: Array) -> tuple[float, Array]:
        values, gradients = zip(*(each(weights) for each in losses), strict=True)
        return float(shares @ values), shares @ np.array(gradients)

    weights = dict(zip(names, pruned_weights(loss, len(names), len(bayesian), "shocks" in names), strict=True))
    last = float(training.sample.Z[:, position].max())
    return stack.with_regime(members, weights, partial(LaterDates, position=position, last=last))


def _with_shocks(forecasts: dict[str, Any], stack: Stack) -> dict[str, Any]:
    """The members' forecasts, and last that of the stack's frequent shocks, if it has any."""
    if not stack.shocks:
        return forecasts
    (shocks,) = stack.shocks
    return forecasts | {"shocks": shocks.about(forecasts[shocks.member].mean())}

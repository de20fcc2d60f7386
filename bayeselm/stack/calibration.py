"""Calibrating a fit, once, on rows that are each predicted from the others."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..budget import Budget
from ..distributions.class_link import ClassLink, Link, ProbitLink
from ..distributions.forecast import Distribution
from ..distributions.survivors import Survivors
from ..linalg.arrays import Array, Indices, priorities
from ..members.base import Member
from ..members.bayesian import BayesianMember
from ..members.ridge import validation_rows
from ..table.rows import EncodedRows
from ..table.targets import class_codes, class_scores
from ..training import Training

_FARTHEST_SCORE, _WIDENING_STEPS = 3.0, 3


def best_widening(widened: Callable[[float], Distribution], rows: EncodedRows, member: BayesianMember) -> Array:
    """The factor on the Bayesian variances at which the held-out rows' normal scores have a variance of one.

    A small table's posterior is only ever too sure, since it takes its hyperparameters as known.
    """
    factor, least = 1.0, 1.0 if member.is_whole or member.leverage is not None else 0.25
    within = (priorities(rows.positions + 2**40) / 2.0**64)[:, None]
    for _ in range(_WIDENING_STEPS):
        forecast: Any = widened(factor)
        if rows.entry is not None:
            forecast = Survivors.of(forecast, rows.entry)
        low, high = (forecast.cdfs(y)[0] for y in (np.nextafter(rows.Y, -np.inf), rows.Y))
        if rows.censored is not None:
            low, high = np.where(rows.censored < 0, 0.0, low), np.where(rows.censored > 0, 1.0, high)
        # A value with a probability of its own is placed at random within that.
        scores = np.clip(ndtri(low + within * (high - low)), -_FARTHEST_SCORE, _FARTHEST_SCORE)
        last, factor = factor, max(factor * float(np.mean(scores**2)), least)
        if abs(factor / last - 1.0) < 0.02:
            break
    return np.array([factor])


def fit_link(member: Member, training: Training, counts: Indices) -> Link:
    """From a classifier's forecasts to probabilities. For a probit this is temperature scaling."""
    lead, known = member.lead, member.known_rows()
    if known is not None:
        rows = known
    elif lead.likelihood_name == "gaussian":
        rows = validation_rows(training.sample, are_classes=True)
    else:
        rows = training.subset(3 * Budget.learning_rows)
    held_out, codes = member.held_out(rows), class_codes(rows.Y)
    weights = np.ones((len(rows), 1)) if rows.weights is None else rows.weights
    if not held_out.likelihood.is_for_classes:
        return ClassLink.fit(class_scores(held_out.means[0]), held_out.latent_variances[0], codes, counts, weights)
    # With groups, a temperature that suited new ones would also flatten what was learned of the known ones.
    if known and (lead.chains or known.groups is not None):
        return ProbitLink(np.zeros(len(counts)))
    return ProbitLink.fit(held_out, codes, counts, known is None, weights)

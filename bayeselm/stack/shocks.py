"""Learning how large a target's shocks are, how often they come, and to which rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betaln, softmax

from ..likelihoods.interval import Interval
from ..likelihoods.noise import Gaussian
from ..linalg.arrays import Array, Indices, Mask
from ..members.shocks import ShockRate, Shocks
from ..table.rows import EncodedRows
from ..table.support import Support
from ..training import Training
from .stack import Stack

_BAND_RATIO, _LEAST_SPREAD = 3.0, 0.2
"""Of the largest shock in a band to the smallest; and of a band's deviation to its mean."""
_LEVELS, _MOST_STEPS = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]), 32
_PRIOR_ROWS = np.array([1.0, 10.0, 100.0])
"""What the table's own rate is worth on either side of a step."""


def frequent_shocks(member: str, held_out_mean: Array, rows: EncodedRows, support: Support) -> Shocks:
    """For errors that shade into the usual ones. Each counts by its square, so that the large ones decide."""
    errors = (rows.Y - held_out_mean)[:, 0]
    sizes = np.square(errors / np.ptp(rows.Y)) * (1.0 if rows.weights is None else rows.weights[:, 0]) + 1e-300
    shift = np.average(errors, weights=sizes)
    deviation = np.sqrt(np.average((errors - shift) ** 2, weights=sizes))
    return Shocks(member, float(shift), float(deviation), Interval.within(Gaussian().floored(rows.Y), support))


def with_rare_shocks(stack: Stack, rare: EncodedRows, training: Training) -> Stack:
    """A stack that was fitted to the usual rows, with members for the `rare` ones. `training` holds both kinds.

    Each has its rows' share of the weight, and their mean error, so the training rows' means add up to their total.
    """
    lead_name, lead = next(iter(stack.members)), stack.bayesian[0]
    errors, counts = (rare.Y - lead.mean(rare.inputs))[:, 0], rare.n_rows_each
    sample = training.sample
    n_rows = training.count * sample.n_rows_each.mean()
    noise = Interval.within(Gaussian().floored(sample.Y), Support.of(sample.followed_by(rare)))

    def in_sample(values: Array | Mask) -> Array:
        return pd.Series(values, rare.positions, float).reindex(sample.positions, fill_value=0.0).to_numpy()

    shocks = []
    for is_on_side in (errors > 0.0, errors < 0.0):
        if not is_on_side.any():
            continue
        # A normal for each band of sizes gives a long tail, and stays on its side.
        bands = np.floor(np.log(np.abs(errors) / np.abs(errors[is_on_side]).min() + 1e-300) / np.log(_BAND_RATIO))
        for band in np.unique(bands[is_on_side]):
            own = is_on_side & (bands == band)
            shift = float(np.average(errors[own], weights=counts[own]))
            deviation = max(float(errors[own].std()), _LEAST_SPREAD * abs(shift))
            # A shock counts by its size, so that a cell with larger ones gets a larger mean.
            hits, others = in_sample(own * errors / shift), in_sample(is_on_side & ~own)
            rate = shock_rate(sample, hits, others, lead.gp.prior.not_for_noise)
            shocks.append(Shocks(lead_name, shift, deviation, noise, rate, rare.positions[own], counts[own].sum()))
    shares = [each.count / n_rows for each in shocks]
    return replace(
        stack,
        notes=(*stack.notes, _note(rare, counts * errors)),
        shocks=(*stack.shocks, *shocks),
        rare_rows=stack.known_rows() and rare,
        weights=np.r_[stack.weights * (1.0 - sum(shares)), shares],
    )


def _note(rare: EncodedRows, added: Array) -> str:
    largest = rare.positions[np.abs(added).argmax()]
    return (
        f"Rare targets that stand apart from the rest ({len(rare):,}, the largest at position {largest}) "
        f"count as shocks, and add {added.sum():,.4g} to the total of the training rows."
    )


def shock_rate(rows: EncodedRows, hits: Array, others: Array, ignored: Sequence[int]) -> ShockRate:
    """The Bayesian average of one rate for all rows, and of every split of one input with a rate on either side.

    A few shocks can show no more than that. `hits` has each row's shocks, and `others` those of other sizes, which may
    well follow the same split. The `ignored` inputs are not split.
    """
    inputs, thresholds = _splits(rows.Z, ignored)
    is_above = rows.Z[:, inputs] > thresholds
    overall, gains, rate_below, rate_above = _evidence(rows, hits, is_above)
    # Before any shock is seen, one rate is as likely as all the splits together.
    prior = np.r_[1.0, np.full(gains.size, 1.0 / max(gains.size, 1))] / 2.0
    prior += softmax(np.log(prior) + np.r_[0.0, _evidence(rows, others, is_above)[1].ravel()]) * others.any()
    chances = softmax(np.log(prior) + np.r_[0.0, gains.ravel()])[1:].reshape(gains.shape)
    kept = np.argsort(-chances.sum(axis=1), kind="stable")[:_MOST_STEPS]
    intercept = overall + (chances * (rate_below - overall))[kept].sum()
    rises = (chances * (rate_above - rate_below))[kept].sum(axis=1)
    rate = ShockRate(intercept, inputs[kept], thresholds[kept], rises)
    average = float(np.average(rate(rows)[:, 0], weights=rows.n_rows_each))
    return replace(rate, intercept=intercept / average, rises=rises / average)


def _evidence(rows: EncodedRows, hits: Array, is_above: Mask) -> tuple[float, Array, Array, Array]:
    """The overall rate; and for each split and prior, its log evidence over that, and the rates below and above it."""
    exposure = 1.0 if rows.exposure is None else rows.exposure[:, 0] / rows.exposure.mean()
    counts = rows.n_rows_each * np.array([hits, np.maximum(exposure - (hits > 0.0), 0.0)])
    overall = max(counts[0].sum(), 0.5) / counts.sum()
    above = np.reshape([counts @ side for side in is_above.T], (-1, 2))
    gain_below, rate_below = _side(counts.sum(axis=1) - above, overall)
    gain_above, rate_above = _side(above, overall)
    return overall, gain_below + gain_above, rate_below, rate_above


def _side(counts: Array, overall: float) -> tuple[Array, Array]:
    """The log evidence that some rows have a rate of their own, and that rate, each as (splits, priors).

    `counts` has, for each split, the shocks and the other rows on one side of it.
    """
    hits, misses = counts[:, :1], counts[:, 1:]
    alpha, beta = overall * _PRIOR_ROWS, (1.0 - overall) * _PRIOR_ROWS
    own = betaln(alpha + hits, beta + misses) - betaln(alpha, beta)
    shared = hits * np.log(overall) + misses * np.log1p(-overall)
    return own - shared, (alpha + hits) / (_PRIOR_ROWS + hits + misses)


def _splits(Z: Array, ignored: Sequence[int]) -> tuple[Indices, Array]:
    """Inputs and thresholds: at quantiles, and above the least value, which sets a rare category apart."""
    cuts = np.vstack([Z.min(axis=0), np.quantile(Z, _LEVELS, axis=0, method="lower")])
    is_new = (np.diff(cuts, axis=0, prepend=-np.inf) > 0.0) & (cuts < Z.max(axis=0))
    is_new[:, list(ignored)] = False
    return np.nonzero(is_new)[1], cuts[is_new]

"""Targets that are only bounds on the true values."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linalg.arrays import Array, Indices, Mask, blocks, subset
from .frames import as_pandas, is_survival_array, numeric_targets

MOST_PAIRED_ROWS = 10_000
_MOST_PAIRS_AT_ONCE = 2_000_000
_GRID_STEPS = 24
WHICH_ARE_CENSORED = (
    "This model was fitted with censored rows, so say which of these are: pass censored, or censored=False if none is."
)


def censoring_codes(censored: Any, index: pd.Index) -> Array:
    """1 where the true value is above the target, −1 where it is below, and 0 where it is the target."""
    given = np.asarray(as_pandas(censored), dtype=object)
    given = np.full(len(index), given) if given.ndim == 0 else given
    if given.shape != (len(index),):
        raise InputError(
            f"censored must have one entry for each of the {len(index):,} rows; its shape is {given.shape}."
        )
    if (wrong := ~pd.Series(given).isin([0, 1, -1]).to_numpy()).any():
        raise InputError(
            "censored must be 0 or False (exact), 1 or True (the true value is above) or -1 (below), but row "
            f"{index[wrong][0]} holds {given[wrong][0]!r}."
        )
    return given.astype(float)


def check_censorable(are_classes: bool, n_targets: int) -> None:
    if are_classes:
        raise InputError("censored is for numbers, and a classifier cannot take it.")
    if n_targets > 1:
        raise InputError(f"censored needs a single target, but y has {n_targets}.")


def split_survival(y: Any, censored: Any) -> tuple[Any, Any]:
    """The times and their censoring, if y is scikit-survival's array of (event, time); else both as they are."""
    if not is_survival_array(y):
        return y, censored
    if censored is not None:
        raise InputError("y holds events and times, which already say what is censored; leave out censored.")
    event, time = y.dtype.names
    times = y[time].astype(float)
    return pd.Series(times, name=time) if isinstance(y, np.ndarray) else times, ~y[event]


def concordance(predicted: Array, y: Array, censored: Array, weights: Array, entry: Array | None = None) -> float:
    """Of many rows, a sample is taken, since the cost grows with the pairs."""
    rows = subset(np.arange(len(y)), MOST_PAIRED_ROWS)
    terms = concordance_terms(
        predicted[rows], y[rows], censored[rows], weights[rows], None if entry is None else entry[rows]
    )
    return float(np.average(terms, weights=weights[rows]))


def concordance_terms(
    predicted: Array, y: Array, censored: Array, weights: Array | None = None, entry: Array | None = None
) -> Array:
    """A term for each row, whose weighted mean is Harrell's concordance and whose spread gives its standard error.

    The concordance is the share of the pairs of rows whose order is known that the predictions put in that order; a
    tie in the predictions counts half. Without any such pair it is a half. With late entry, the two rows must
    have been under observation together.
    """
    weights = np.ones(len(y)) if weights is None else weights
    # A bound lies strictly beyond an exact value that equals it.
    ranks = 3 * np.unique(y, return_inverse=True)[1] + censored
    least, most = np.where(censored < 0, -np.inf, ranks), np.where(censored > 0, np.inf, ranks)
    agreeing, known = np.zeros(len(y)), np.zeros(len(y))
    for rows in blocks(len(y), max(_MOST_PAIRS_AT_ONCE // len(y), 1)):
        order = (least[rows, None] > most).astype(float) - (most[rows, None] < least)
        if entry is not None:
            order *= np.maximum(entry[rows, None], entry) <= np.minimum(y[rows, None], y)
        agreeing[rows] = (order * np.sign(predicted[rows, None] - predicted)) @ weights
        known[rows] = np.abs(order) @ weights
    if not (pairs := np.average(known, weights=weights)):
        return np.full(len(y), 0.5)
    somers_d = np.average(agreeing, weights=weights) / pairs
    # Each row is on both sides of its pairs, so its influence is twice its own share.
    return 0.5 + 0.5 * somers_d + (agreeing - somers_d * known) / pairs


def check_entry(entry: Array, y: pd.DataFrame) -> None:
    if y.shape[1] > 1:
        raise InputError(f"entry needs a single target, but y has {y.shape[1]}.")
    times = numeric_targets(y)[:, 0]
    if (is_wrong := (entry > 0.0) & (times <= entry)).any():
        first = int(is_wrong.argmax())
        raise InputError(
            f"A row is seen only if it lasts beyond its entry, but row {y.index[first]} enters at {entry[first]:g} and "
            f"ends at {times[first]:g}. Count both from the same start, and leave out rows that were never at risk."
        )


def kaplan_meier(times: Array, is_event: Mask, at: Array, entry: Array | None = None) -> tuple[Array, Array]:
    """The share of rows that outlast each time `at`, and the variance of its logarithm by Greenwood's formula."""
    steps, events = np.unique(times[is_event], return_counts=True)
    at_risk = n_at_risk(times, steps, entry)
    places = np.searchsorted(steps, at, "right")
    with np.errstate(divide="ignore"):
        variances = np.r_[0.0, np.cumsum(events / (at_risk * (at_risk - events)))]
    return np.r_[1.0, np.cumprod(1.0 - events / at_risk)][places], variances[places]


def n_at_risk(times: Array, at: Array, entry: Array | None = None) -> Indices:
    """The rows that have entered before each time, and have not ended before it."""
    n_absent = 0 if entry is None else (entry > 0.0).sum() - np.searchsorted(np.sort(entry[entry > 0.0]), at)
    return len(times) - np.searchsorted(np.sort(times), at) - n_absent


def default_horizon(times: Array, is_censored: Mask) -> float:
    """A round time until which half of the rows could be followed, and a tenth were; but after the first events."""
    ordered, events = np.unique(times), times if is_censored.all() else times[~is_censored]
    followed = kaplan_meier(times, is_censored, ordered)[0]
    limit = min(ordered[followed >= 0.5].max(initial=ordered[0]), np.quantile(times, 0.9))
    limit = max(limit, np.quantile(events, 0.25)) or ordered[-1] or 1.0
    # It is rounded down as coarsely as costs at most a quarter of the times' range until then.
    reach = (limit - ordered[0]) or limit
    steps = 10.0 ** np.floor(np.log10(reach)) * np.array([1.0, 0.5, 0.2, 0.1])
    rounded = (np.ceil(limit / steps - 1e-9) - 1.0) * steps
    return float(f"{rounded[np.argmax(limit - rounded <= reach / 4.0)]:.12g}")


def time_grid(start: Array | float, horizon: float) -> Array:
    """Along a first axis, and finest at the start, where a survival curve may fall fastest."""
    return start + np.multiply.outer(np.linspace(0.0, 1.0, _GRID_STEPS + 1) ** 1.5, horizon - start)


def restricted_name(target: str, horizon: float) -> str:
    return f"{target}, up to {horizon:,g}"

"""Rows whose targets the rest of the table makes incredible."""

import numpy as np

from ..data.rows import EncodedRows
from ..linalg.arrays import Array, Indices, Mask
from ..readouts.bayesian import BayesianReadout

_INCREDIBLE, _UNLIKELY, _ISOLATION = 6.0, 3.5, 2.5
"""In deviations: for any row, and for one that the likelihood cannot take; and how many times the next row's."""
_ROWS_AN_ISOLATED_ONE, _VAST = 50, 20.0


def _normal_scores(readout: BayesianReadout, rows: EncodedRows) -> Array:
    forecast = readout.leave_one_out(rows)
    # Without noise, the worst error is many times the typical one, and yet too small to be anyone's mistake.
    variances = forecast.latent_variances + (0.01 * readout.deviation) ** 2
    with np.errstate(all="ignore"):
        scores = readout.likelihood.normal_scores(rows.Y, forecast.means, variances, **forecast.values)[0, :, 0]
    return np.nan_to_num(scores, nan=np.inf, posinf=1e100) * (
        True if rows.censored is None else rows.censored[:, 0] == 0
    )


def incredible_rows(readout: BayesianReadout, rows: EncodedRows) -> Indices:
    """A likelihood with normal tails takes every row at its word, and so doubts none."""
    if readout.likelihood.takes_rows_at_their_word:
        return np.zeros(0, dtype=np.intp)
    return np.sort(rows.positions[_normal_scores(readout, rows) > _INCREDIBLE])


def isolated_rows(readout: BayesianReadout, rows: EncodedRows, is_stray: Mask) -> Indices:
    """The few incredible rows that stand well apart from all the others. Frequent large values are data."""
    scores = _normal_scores(readout, rows)
    ranked = -np.sort(-scores[~is_stray])[: max(len(rows) // _ROWS_AN_ISOLATED_ONE, 2) + 1]
    gaps = np.flatnonzero((ranked[:-1] > _INCREDIBLE) & (ranked[:-1] > _ISOLATION * ranked[1:]))
    least = ranked[gaps[-1]] if len(gaps) else np.inf
    # Beyond a value at which many rows stop, any row is out of place.
    is_doubted = scores >= np.where(is_stray, 0.0 if len(readout.likelihood.atoms) else _UNLIKELY, least)
    return np.sort(rows.positions[is_doubted | _is_vast(readout, rows)])


def _is_vast(readout: BayesianReadout, rows: EncodedRows) -> Mask:
    """A row that dwarfs all others and its own prediction. A transform that was learned with it bends to excuse it."""
    centre = np.median(rows.Y)
    offsets = np.abs(rows.Y[:, 0] - centre)
    is_vast = offsets > _VAST * (np.sort(offsets)[-2:][0] or np.inf)
    if not is_vast.any() or (rows.censored is not None and rows.censored[is_vast].any()):
        return np.zeros(len(rows), dtype=bool)
    expected = readout.leave_one_out(rows[is_vast]).quantiles(np.array([0.5])).item()
    return is_vast & (offsets > _VAST * abs(expected - centre))

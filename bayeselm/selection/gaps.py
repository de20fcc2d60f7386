"""How much less sure a regressor is of rows with a blank cell or a pooled category, as its training rows show.

A blank may hide a value, or may itself be one, such as "no garage". Only the errors on rows that have it can tell.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from ..data.columns import Gap
from ..data.encoding import TableEncoder
from ..data.rows import EncodedRows
from ..likelihoods.forecast import Forecast
from ..linalg.arrays import Array, subset
from ..readouts.base import Readout

ROWS_THAT_TEACH_A_GAP = 10
_MOST_ROWS_A_GAP = 200


def less_sure(forecast: Forecast, added: Array) -> Forecast:
    """With more latent variance, (m, M). Under the log link of counts, the expected count stays as it was learned."""
    means = forecast.means - 0.5 * added * forecast.likelihood.takes_exposure
    return replace(forecast, means=means, latent_variances=forecast.latent_variances + added)


def fit_gap_variances(readout: Readout, rows: EncodedRows, encoder: TableEncoder) -> Array | None:
    """What each gap adds to the latent variance, (inputs, kinds of gap, outputs); NaN where too few rows have it."""
    if encoder.donors is None or encoder.donors.gap_counts[:, 1:].max() < ROWS_THAT_TEACH_A_GAP:
        return None
    members = readout.members
    tables = [rows] if len(members) == 1 else map(rows.of_output, range(len(members)))
    return np.concatenate([_of_member(*pair, encoder) for pair in zip(members, tables, strict=True)], axis=2)


def _of_member(readout: Readout, rows: EncodedRows, encoder: TableEncoder) -> Array:
    has_gap = encoder.gaps_behind(rows.Z)[:, :, None] == np.arange(len(Gap))
    is_taught = (has_gap.sum(axis=0) >= ROWS_THAT_TEACH_A_GAP) & (np.arange(len(Gap)) != Gap.NONE)
    found = np.full((*is_taught.shape, rows.Y.shape[1]), np.nan)
    if is_taught.any():
        design = has_gap[:, is_taught]
        places = (np.flatnonzero(column) for column in design.T)
        used = np.unique(np.concatenate([each[subset(rows.positions[each], _MOST_ROWS_A_GAP)] for each in places]))
        forecast = readout.held_out(rows[used])
        assert isinstance(forecast, Forecast)
        # From its most likely value to its posterior mean, since a variance that few rows show is itself in doubt.
        counts = design[used].sum(axis=0)[:, None]
        found[is_taught] = _most_likely(forecast, rows.Y[used], design[used].astype(float)) * counts / (counts - 2)
    return found


def _most_likely(held_out: Forecast, Y: Array, design: Array) -> Array:
    """The variances are fitted together, so that columns which are blank together do not count twice."""
    unit = (held_out.means.var(axis=1) + held_out.latent_variances.mean(axis=1))[0] / design.sum(axis=1).mean() + 1e-300

    def scores(added: Array) -> Array:
        return np.maximum(less_sure(held_out, added).log_densities(Y)[0], -1e6)

    def loss(logs: Array) -> tuple[float, Array]:
        added = design @ (variances := unit * np.exp(logs.reshape(-1, Y.shape[1])))
        here = scores(added)
        slopes = (scores(added * (1.0 + 1e-4)) - here) / (1e-4 * added)
        return -float(here.sum()), -(variances * (design.T @ slopes)).ravel()

    start = np.zeros(design.shape[1] * Y.shape[1])
    best = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=[(-25.0, 25.0)] * len(start), options={"gtol": 0.01}
    )
    return unit * np.exp(best.x.reshape(-1, Y.shape[1]))

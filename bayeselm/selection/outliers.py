"""Rows whose targets the rest of the table makes incredible."""

from copy import copy
from dataclasses import replace

import numpy as np

from ..data.rows import EncodedRows
from ..likelihoods.continuous import Continuous, Gaussian, StudentT, freedom
from ..linalg.arrays import Indices
from ..readouts.latent import LatentReadout
from .trial import Trial

_INCREDIBLE = 1e-9
"""The probability of a tail, six deviations out for a normal."""
_MOST_ROWS_CHECKED, _MOST_SUSPECTS = 5_000, 500


def _suspects(readout: LatentReadout, rows: EncodedRows) -> EncodedRows:
    """Heavy tails have already weighed each row that has a site, and those that count least are the ones to check."""
    assert readout.positions is not None
    if not getattr(readout.likelihood, "heavy_tails", False) or len(readout.positions) < _MOST_ROWS_CHECKED:
        return rows.at_most(_MOST_ROWS_CHECKED)
    known = np.flatnonzero(np.isin(readout.positions, rows.positions))
    least = known[np.argsort(readout.sites.variances[known, 0])[-_MOST_SUSPECTS:]]
    return rows[np.isin(rows.positions, readout.positions[least])]


def _incredible_rows(readout: LatentReadout, rows: EncodedRows) -> Indices:
    """Judged by noise of the same width without heavy tails, since those would excuse any value."""
    if len(rows) > _MOST_ROWS_CHECKED:
        # The extremes of the table come last, and are the likeliest.
        is_extreme = (rows.Y[:, 0] == rows.Y.min()) | (rows.Y[:, 0] == rows.Y.max())
        rows = _suspects(readout, rows).followed_by(rows[np.flatnonzero(is_extreme)[-10:]])
    forecast = readout.held_out(rows)
    # Without noise, the worst error is many times the typical one, and yet too small to be anyone's mistake.
    forecast = replace(forecast, latent_variances=forecast.latent_variances + (0.01 * readout.model.spread) ** 2)
    likelihood = copy(forecast.likelihood)
    if isinstance(likelihood, Continuous) and likelihood.heavy_tails:
        likelihood.heavy_tails = False
        # A Student-t's scale is smaller than its typical error.
        noise = forecast.values["noise"] * (1.0 + 1.0 / freedom(forecast.values))
        forecast = replace(forecast, likelihood=likelihood, values=forecast.values | {"noise": noise})
    cell = max(float(likelihood.is_discrete), getattr(likelihood, "step", 0.0))
    below = forecast.cdfs(rows.Y + cell / 2)[0, :, 0]
    above = 1.0 - forecast.cdfs(np.nextafter(rows.Y - cell / 2, -np.inf))[0, :, 0]
    return np.unique(rows.positions[np.minimum(below, above) < _INCREDIBLE])


def doubted_rows(readout: LatentReadout, rows: EncodedRows) -> Indices:
    """A likelihood with normal tails takes every row at its word, and so doubts none."""
    if isinstance(readout.likelihood, Continuous) and not readout.likelihood.heavy_tails:
        return np.zeros(0, dtype=np.intp)
    return _incredible_rows(readout, rows)


def with_tails_if_needed(trial: Trial, readout: LatentReadout, rows: EncodedRows) -> Trial:
    """A pilot can miss the table's one wild row, which would then not be resisted."""
    likelihood = trial.likelihood
    assert isinstance(likelihood, Continuous)
    if likelihood.heavy_tails or not len(_incredible_rows(readout, rows)):
        return trial
    heavier = StudentT() if isinstance(likelihood, Gaussian) else copy(likelihood)
    vars(heavier).update(vars(likelihood), heavy_tails=True)
    return trial.under(heavier)

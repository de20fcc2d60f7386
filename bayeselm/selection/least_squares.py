"""The deterministic ELM's readout."""

from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from ..data.rows import EncodedRows
from ..errors import InputError
from ..hidden.units import HiddenMap
from ..likelihoods.ties import target_spread
from ..linalg.arrays import Array
from ..linalg.sums import RowSums, Spectrum
from ..readouts.ridge import RidgeReadout
from .training import LEARNING_ROWS, Training, representative

_RELATIVE_RIDGES = np.geomspace(1e1, 1e-12, 27)


def fit_least_squares(training: Training, ridge: float | str) -> RidgeReadout:
    if ridge != "auto" and not (isinstance(ridge, Real) and 0.0 <= float(ridge) < np.inf):
        raise InputError(f'ridge must be "auto", zero or a positive number; got {ridge!r}.')
    sums = training.reduce(partial(state_sums, training.hidden, ridge == 0), RowSums.merge)
    return solve_least_squares(training, sums, ridge)


def state_sums(hidden: HiddenMap, factored: bool, rows: EncodedRows) -> RowSums:
    return RowSums.through(hidden.states, hidden.units.size, rows.Z, rows.Y, factored, rows.counted_weights)


def solve_least_squares(training: Training, sums: RowSums, ridge: float | str) -> RidgeReadout:
    """Choose the ridge by the exact leave-one-out error of some rows, which also serves as the noise."""
    are_classes, rows = training.are_classes, validation_rows(training.sample, training.are_classes)
    spectrum = Spectrum.of(sums, rows.Y.shape[1])
    weights = np.ones((len(rows), 1)) if rows.weights is None else rows.weights
    n_groups = 1 if are_classes else rows.Y.shape[1]
    intercept_share = np.full(n_groups, 1.0 / spectrum.count)
    rotated = spectrum.rotate(training.hidden.states(rows.Z))

    def errors(ridges: Array) -> Array:
        residuals = (
            spectrum.leave_one_out(rotated, rows.Y, each, intercept_share, rows.counted_weights, rows.groups)[0]
            for each in ridges
        )
        squares = [(weights * each**2).mean(axis=0) for each in residuals]
        return np.mean(squares, axis=1, keepdims=True) if are_classes else np.array(squares)

    if isinstance(ridge, str):
        grid = _RELATIVE_RIDGES * max(spectrum.eigenvalues.max(), 1e-12)
        table = errors(grid[:, None])
        ridges, noise = grid[table.argmin(axis=0)], table.min(axis=0)
    else:
        ridges = np.full(n_groups, float(ridge))
        noise = errors(ridges[None])[0]
    spread = target_spread(spectrum.target_variance, spectrum.target_origin, are_classes)
    point = {"ridge": ridges.squeeze(), "noise": np.sqrt(noise + (1e-9 * spread) ** 2).squeeze()}
    return RidgeReadout(hidden=training.hidden, spectrum=spectrum, spread=spread, point=point)


def validation_rows(rows: EncodedRows, are_classes: bool) -> EncodedRows:
    """The rows that a fit is validated on, with those that must be left out together as groups."""
    rows = replace(rows, groups=rows.folds(are_classes))
    return representative(rows, LEARNING_ROWS, are_classes) if rows.groups is None else rows.whole_groups(LEARNING_ROWS)

"""The deterministic ELM's readout."""

from dataclasses import replace
from numbers import Real

import numpy as np

from ..data.rows import EncodedRows
from ..errors import InputError
from ..linalg.arrays import Array
from ..linalg.sums import Spectrum
from ..readouts.gaussian import GaussianReadout
from ..solvers.covariance import Features
from ..solvers.hyperparameters import Spread
from ..solvers.weight_space import LinearPosterior
from .training import LEARNING_ROWS, Training, representative

_RELATIVE_RIDGES = np.geomspace(1e1, 1e-12, 27)


def fit_least_squares(training: Training, ridge: float | str) -> GaussianReadout:
    if ridge != "auto" and not (isinstance(ridge, Real) and 0.0 <= float(ridge) < np.inf):
        raise InputError(f'ridge must be "auto", zero or a positive number; got {ridge!r}.')
    features, rows = Features(training.hidden), training.sample
    spectrum = Spectrum.of(training.sums(features, factored=ridge == 0), rows.Y.shape[1])
    return solve_least_squares(features, spectrum, rows, ridge, training.are_classes)


def solve_least_squares(
    features: Features, spectrum: Spectrum, rows: EncodedRows, ridge: float | str, are_classes: bool
) -> GaussianReadout:
    """Choose the ridge by the exact leave-one-out error of `rows`, which also serves as the noise."""
    rows = judges(rows, are_classes)
    weights = np.ones((len(rows), 1)) if rows.weights is None else rows.weights
    n_groups = 1 if are_classes else rows.Y.shape[1]
    intercept_share = np.full(n_groups, 1.0 / spectrum.count)
    rotated = spectrum.rotate(features(rows.Z))

    def errors(ridges: Array) -> Array:
        residuals = (
            spectrum.leave_one_out(rotated, rows.Y, each, intercept_share, weights, rows.groups)[0] for each in ridges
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
    spread = Spread.of(spectrum.target_variance, spectrum.target_origin, are_classes)
    noise = noise + (1e-9 * spread.deviation) ** 2
    posterior = LinearPosterior(features, spectrum, ridges, noise, intercept_share, deterministic=True)
    point = {"ridge": ridges.squeeze(), "noise": np.sqrt(noise).squeeze()}
    return GaussianReadout(posterior=posterior, point=point, spread=spread)


def judges(rows: EncodedRows, are_classes: bool) -> EncodedRows:
    """The rows that a fit is validated on. A row's copies are left out with it, or they would vouch for it."""
    if rows.groups is None and (originals := rows.originals(are_classes)) is not None:
        rows = replace(rows, groups=rows.positions[originals])
    return representative(rows, LEARNING_ROWS, are_classes) if rows.groups is None else rows.whole_groups(LEARNING_ROWS)

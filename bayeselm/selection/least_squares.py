"""The deterministic ELM's readout."""

from numbers import Real

import numpy as np

from ..data.rows import EncodedRows
from ..errors import InputError
from ..linalg.arrays import Array
from ..linalg.sums import Spectrum
from ..solvers.hyperparameters import Spread
from ..solvers.posterior import Features
from ..solvers.weight_space import LinearPosterior
from .training import LEARNING_ROWS, Readout, Training

_RELATIVE_RIDGES = np.geomspace(1e1, 1e-12, 27)


def fit_least_squares(training: Training, ridge: float | str) -> Readout:
    if ridge != "auto" and not (isinstance(ridge, Real) and 0.0 <= float(ridge) < np.inf):
        raise InputError(f'ridge must be "auto", zero or a positive number; got {ridge!r}.')
    features, rows = Features(training.hidden), training.sample.at_most(LEARNING_ROWS)
    spectrum = Spectrum.of(training.sums(features, factored=ridge == 0), rows.Y.shape[1])
    return solve_least_squares(features, spectrum, rows, ridge, training.are_classes)


def solve_least_squares(
    features: Features, spectrum: Spectrum, rows: EncodedRows, ridge: float | str, are_classes: bool
) -> Readout:
    """Choose the ridge by the exact leave-one-out error of `rows`, which also serves as the noise."""
    n_groups = 1 if are_classes else rows.Y.shape[1]
    own_share = np.full(n_groups, 1.0 / spectrum.count)
    rotated = spectrum.rotate(features(rows.Z))

    def errors(ridges: Array) -> Array:
        squares = [(spectrum.leave_one_out(rotated, rows.Y, each, own_share)[0] ** 2).mean(axis=0) for each in ridges]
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
    posterior = LinearPosterior(features, spectrum, ridges, noise, own_share, deterministic=True)
    return Readout(posterior, {"ridge": ridges.squeeze(), "noise": np.sqrt(noise).squeeze()}, spread)

"""Choosing the width and number of radial units by cross-validation within the training rows."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...linalg.arrays import Array, Indices, matmul, priorities, row_norms, subset
from ...linalg.sums import RowSums, Spectrum
from ..units import EllipsoidUnits, RadialUnits
from .contexts import Outputs

Bumps = RadialUnits | EllipsoidUnits

_MOST_ROWS = 3_000
_ENOUGH_HELD_OUT = 1_000
_RIDGES = np.geomspace(1e-10, 1.0, 21)
# A step must cut the squared error by this share, so that noise does not buy wider or more units.
_LEAST_GAIN = 0.002
_MOST_UNITS = 200


class Fold(NamedTuple):
    train: Indices
    held_out: Indices


class ScoredWidth(NamedTuple):
    width: float
    error: float


def make_folds(Z: Array, outputs: Outputs) -> list[Fold]:
    """Folds of at most 3,000 rows, stratified by class or by the first output, and free of any seed.

    Small tables get five folds and others three, of which only enough are kept to hold out 1,000 rows.
    """
    rows = subset(np.arange(len(Z)), _MOST_ROWS)
    # Sorting first makes the folds independent of the rows' order, and the shuffle keeps them off any grid.
    rows = rows[np.lexsort(Z[rows].T)]
    strata = outputs.Y[rows].argmax(axis=1) if outputs.are_classes else outputs.Y[rows, 0]
    rows = rows[np.lexsort((priorities(np.arange(len(rows))), strata))]
    n_folds = min(5 if len(rows) < 500 else 3, len(rows))
    places = np.arange(len(rows)) % n_folds
    n_kept = min(n_folds, -(-_ENOUGH_HELD_OUT * n_folds // len(rows)))
    return [Fold(rows[places != fold], rows[places == fold]) for fold in range(n_kept)]


def widened(units: Bumps, width: float) -> Bumps:
    """The same units with their covariances multiplied by `width`."""
    if isinstance(units, RadialUnits):
        return RadialUnits(units.centres, units.precisions / width)
    return EllipsoidUnits(units.centres, units.whiteners / np.sqrt(width))


def usual_width(n_dimensions: int) -> float:
    """A width at which a cluster's own rows, about d squared deviations out, still excite its unit strongly."""
    return 4.0 * n_dimensions


def held_out_error(Z: Array, Y: Array, folds: Sequence[Fold], layers: Sequence[Bumps]) -> float:
    """The mean squared error on held-out rows of a ridge readout over each fold's layer, at the best ridge.

    Cost O(nu² + u³) a fold, for u units.
    """
    errors, scales = np.zeros(len(_RIDGES)), np.ones(Z.shape[1])
    for (train, held_out), units in zip(folds, layers, strict=True):
        spectrum = Spectrum.of(RowSums.of(units.states(Z[train], scales), Y[train]), Y.shape[1])
        rotated = spectrum.rotate(units.states(Z[held_out], scales))
        centred = Y[held_out] - spectrum.target_origin
        for position, ridge in enumerate(_RIDGES * spectrum.eigenvalues.max()):
            weights = spectrum.rotated_weights(np.array([ridge]))
            errors[position] += row_norms((centred - matmul(rotated, weights)).ravel())
    return float(errors.min()) / sum(len(fold.held_out) for fold in folds)


def choose_width(Z: Array, Y: Array, folds: Sequence[Fold], layers: Sequence[Bumps], start: float) -> ScoredWidth:
    """The power of two that a walk from `start` reaches while the held-out error falls."""
    # Wider units than these are a low-order polynomial, which they would express only by cancellation.
    widths = 2.0 ** np.arange(-2, np.log2(max(256, 64 * Z.shape[1])) + 0.5)

    @cache
    def error(position: int) -> float:
        return held_out_error(Z, Y, folds, [widened(units, widths[position]) for units in layers])

    best = first = int(np.abs(np.log(widths / start)).argmin())
    for direction in (-1, 1):
        while 0 <= best + direction < len(widths) and error(best + direction) < (1.0 - _LEAST_GAIN) * error(best):
            best += direction
        if best != first:
            break
    return ScoredWidth(float(widths[best]), error(best))


def choose_structure(
    assess: Callable[[int, int, float], ScoredWidth],
    contexts: Sequence[int],
    clusters: Sequence[int],
    n_rows: int,
    width: float,
) -> tuple[int, int, float]:
    """Contexts, clusters and width, from the rising lists of candidates, by a greedy walk.

    `assess(contexts, clusters, width)` scores a structure, starting its search for a width at the given one. The walk
    starts at the smallest structure and moves to the better of its two next larger neighbours. It ends after two moves
    in a row that do not pay, since one more cluster may help only once another has been added.
    """
    most_units = min(_MOST_UNITS, n_rows)
    here = best = (0, 0)
    trial = best_trial = assess(contexts[0], clusters[0], width)
    misses = 0
    while misses < 2:
        larger = {
            (row, column): assess(contexts[row], clusters[column], trial.width)
            for row, column in ((here[0], here[1] + 1), (here[0] + 1, here[1]))
            if row < len(contexts) and column < len(clusters) and contexts[row] * clusters[column] <= most_units
        }
        if not larger:
            break
        here, trial = min(larger.items(), key=lambda item: item[1].error)
        misses += 1
        if trial.error < (1.0 - _LEAST_GAIN) * best_trial.error:
            best, best_trial, misses = here, trial, 0
    return contexts[best[0]], clusters[best[1]], best_trial.width

"""The linear relations that every experiment so far obeys, such as shares that add up to 100."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..linalg.arrays import Array, Mask

_ROUNDING = 0.03
"""In standard deviations: how far from a relation rows may lie, as shares rounded to whole percents do."""
_CHANCE = 1e-4
"""Of unrelated inputs seeming to obey one."""
_EXACT = 1e-8
_N_PROJECTIONS = 100


@dataclass(frozen=True, eq=False)
class Relations:
    """Rows x for which `normals @ (x - centre)` is within `slack` of zero."""

    normals: Array
    centre: Array
    slack: Array
    involved: Mask
    """The columns that take a real part."""

    @classmethod
    def among(cls, values: Array) -> "Relations | None":
        if min(values.shape) < 2:
            return None
        centre, scale = values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0.0, values.std(axis=0), np.inf)
        standard = np.unique(((values - centre) / scale).round(10), axis=0)
        varies = np.isfinite(scale)
        directions = np.zeros((0, len(scale)))
        if varies.sum() > 1:
            found = _flat_directions(standard[:, varies], scale[varies])
            directions = np.zeros((len(found), len(scale)))
            directions[:, varies] = found
        if not len(directions):
            return None
        slack = np.abs(standard @ directions.T).max(axis=0) + _EXACT
        return cls(directions / scale, centre, slack, linalg.norm(directions, axis=0) > _ROUNDING)

    def nearest(self, values: Array, low: Array, high: Array, is_whole: Mask) -> tuple[Array, Mask]:
        """Rows moved onto the relations within the bounds, and for which of them that succeeded."""
        width = high - low
        step = width[:, None] * linalg.pinv(self.normals * width, atol=_EXACT)
        for _ in range(_N_PROJECTIONS):
            values = np.clip(values - self._errors(values) @ step.T, low, high)
        values = np.where(is_whole, values.round(), values)
        # Rounding breaks the relations, and one column for each takes up the rest: a continuous one if possible.
        pivots = linalg.qr(self.normals * width * np.where(is_whole, 1e-3, 1.0), mode="r", pivoting=True)[1]
        dependent = pivots[: len(self.normals)]
        step = width[dependent, None] * linalg.pinv((self.normals * width)[:, dependent], atol=_EXACT)
        values[:, dependent] -= self._errors(values) @ step.T
        values = np.clip(np.where(is_whole, values.round(), values), low, high)
        return values, (np.abs(self._errors(values)) - self.slack).max(axis=1) <= 0.0

    def _errors(self, values: Array) -> Array:
        return (values - self.centre) @ self.normals.T


def _flat_directions(standard: Array, scale: Array) -> Array:
    """Those along which the distinct, standardised rows do not vary, unless so few rows could not have."""
    n_rows, n_columns = standard.shape
    _, lengths, axes = linalg.svd(standard, full_matrices=n_rows < n_columns)
    spread = np.r_[lengths, np.zeros(n_columns - len(lengths))] / np.sqrt(n_rows)
    # The fewer rows there are to spare, the nearer to a plane they lie by chance.
    n_spare = max(n_rows - n_columns, 1)
    is_flat = spread < min(_ROUNDING, _CHANCE ** (1.0 / n_spare) / n_rows)
    if n_rows > np.count_nonzero(~is_flat) + 1:
        return axes[is_flat]
    # Any k rows lie in a plane of k - 1 dimensions, but only a mixture's have a constant total.
    total = scale / linalg.norm(scale)
    return total[None] if np.abs(standard @ total).max() < _EXACT else axes[:0]

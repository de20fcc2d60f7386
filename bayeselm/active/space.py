"""The settings that an experiment may take, as a map from the unit cube to rows of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.stats import qmc

from ..errors import DataWarning, InputError, warn
from ..linalg.arrays import Array, Mask
from ..table.columns import NumericColumn, TextColumn, UnusedColumn, labels
from ..table.encoding import TableEncoder
from ..table.frames import listing

_N_SPREAD, _N_KEPT, _N_NEAR = 1_000, 8, 200
_RADII = (0.2, 0.06, 0.02, 0.005)
_DECADES = 100.0
"""A positive range whose ends differ by more than this factor is searched on a logarithmic scale."""

Bounds = Mapping[Any, Any]
_ROUNDING = 0.03
"""In standard deviations: how far from a relation rows may lie, as shares rounded to whole percents do."""
_CHANCE = 1e-4
"""Of unrelated inputs seeming to obey one."""
_EXACT = 1e-8
_N_PROJECTIONS = 100


@dataclass(frozen=True, eq=False)
class Relations:
    """The linear relations that every experiment so far obeys, such as shares that add up to 100.

    They hold for rows x for which `normals @ (x - centre)` is within `slack` of zero.
    """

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


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    is_whole: bool
    column: NumericColumn

    @property
    def is_logarithmic(self) -> bool:
        return not self.column.is_date and 0.0 < _DECADES * self.low < self.high

    @property
    def _end(self) -> float:
        """A whole number stands for all up to the next."""
        return self.high + self.is_whole

    def numbers(self, shares: Array) -> Array:
        if self.is_logarithmic:
            values = self.low * (self._end / self.low) ** shares
        else:
            values = self.low + shares * (self._end - self.low)
        return np.clip(np.floor(values) if self.is_whole else values, self.low, self.high)

    def shares(self, numbers: Array) -> Array:
        middles = numbers + 0.5 * self.is_whole
        if self.is_logarithmic:
            return np.log(middles / self.low) / np.log(self._end / self.low)
        return (middles - self.low) / (self._end - self.low or 1.0)

    def __call__(self, shares: Array) -> Any:
        values = self.numbers(shares)
        if self.column.is_date:
            return self.column.dates(values).round("s")
        if self.column.is_duration:
            return pd.to_timedelta(values, unit="s")
        return values.astype(np.int64) if self.is_whole else values


@dataclass(frozen=True)
class _Choice:
    levels: tuple[Any, ...]

    def __call__(self, shares: Array) -> Any:
        picked = np.minimum((shares * len(self.levels)).astype(int), len(self.levels) - 1)
        return pd.Series(self.levels).to_numpy()[picked]


@dataclass(frozen=True)
class Space:
    axes: dict[Any, _Range | _Choice]
    unused: tuple[int, ...] = ()
    """The positions of the columns that the model ignores, where it finds its columns by position."""
    relations: Relations | None = None
    """Among the axes that are ranges."""

    @classmethod
    def of(cls, encoder: TableEncoder, bounds: Bounds | None) -> "Space":
        """The training ranges and categories, except where `bounds` gives others, and the training relations."""
        given, columns = {}, {column.name: column for column in encoder.columns}
        for key, value in _checked(bounds).items():
            name = f"x{key}" if not encoder.named and isinstance(key, Integral) else str(key)
            if name not in columns:
                raise InputError(f"The bounds name {key!r}, but the model's inputs are {listing(list(columns), 12)}.")
            if isinstance(column := columns[name], UnusedColumn):
                raise InputError(f"The bounds name {key!r}, which the model leaves out because {column.reason}.")
            given[name] = value
        axes = {
            column.name if encoder.named else position: _axis(column, given)
            for position, column in enumerate(encoder.columns)
            if not isinstance(column, UnusedColumn)
        }
        unused = () if encoder.named else tuple(j for j in range(len(columns)) if j not in axes)
        space = cls(axes, unused, relations := Relations.among(_training_numbers(encoder)))
        if relations is None or len(space.spread(_N_SPREAD, np.random.RandomState(0))):
            return space
        names = np.array([column.name for column in encoder.used if isinstance(column, NumericColumn)])
        warn(
            f"Every experiment so far obeys a linear relation among {listing(list(names[relations.involved]))}, such "
            "as a fixed total. No row within the bounds does, so the suggestions break it; widen them to keep it.",
            DataWarning,
        )
        return replace(space, relations=None)

    @classmethod
    def given(cls, bounds: Bounds | None) -> "Space":
        """Before there is a model to say what the inputs are."""
        if not (bounds := _checked(bounds)):
            raise InputError("The model is not fitted yet, so ask needs a pool, or bounds for every input.")
        axes: dict[Any, _Range | _Choice] = {}
        for name, value in bounds.items():
            cells = _listed(value)
            if any(isinstance(cell, str | bool) for cell in cells):
                axes[name] = _Choice(tuple(cells))
            else:
                axes[name] = _range(NumericColumn(str(name), False, 0.0, 0.0, 0.0, 1.0, False), value)
        return cls(axes)

    @property
    def notes(self) -> list[str]:
        return [
            f"{axis.column.name!r} runs from {axis.low:g} to {axis.high:g}, so it was searched on a logarithmic scale."
            for axis in self.axes.values()
            if isinstance(axis, _Range) and axis.is_logarithmic
        ]

    def rows(self, points: Array) -> pd.DataFrame:
        cells = {name: axis(shares) for (name, axis), shares in zip(self.axes.items(), points.T, strict=True)}
        frame = pd.DataFrame(cells | dict.fromkeys(self.unused, np.nan))
        return frame.sort_index(axis=1) if self.unused else frame

    def spread(self, count: int, rng: np.random.RandomState) -> Array:
        """Points that cover each axis evenly, as far as the relations allow."""
        return self._allowed(qmc.LatinHypercube(len(self.axes), seed=rng.randint(2**31)).random(count))

    def _allowed(self, points: Array) -> Array:
        """The points moved onto the relations, without those that could not be."""
        if self.relations is None:
            return points
        ranges = {j: axis for j, axis in enumerate(self.axes.values()) if isinstance(axis, _Range)}
        low, high, is_whole = map(np.array, zip(*((r.low, r.high, r.is_whole) for r in ranges.values()), strict=True))
        values = np.column_stack([axis.numbers(points[:, j]) for j, axis in ranges.items()])
        values, obeys = self.relations.nearest(values, low, high, is_whole)
        moved = points.copy()
        for (j, axis), column in zip(ranges.items(), values.T, strict=True):
            moved[:, j] = axis.shares(column)
        return moved[obeys]

    def searched(self, worth: Callable[[pd.DataFrame], Array], count: int, rng: np.random.RandomState) -> pd.DataFrame:
        """A spread of at least `count` rows over the whole space, and ever closer ones round the most promising."""
        points = self.spread(max(_N_SPREAD, count), rng)
        found = worth(self.rows(points))
        for radius in _RADII:
            near = points[np.argsort(-found)[:_N_KEPT]].repeat(_N_NEAR // _N_KEPT, axis=0)
            # Moving only a few axes at a time finds gains among many inputs, and clipping reaches the bounds.
            moves = rng.random(near.shape) < max(4.0 / near.shape[1], 0.1)
            near = self._allowed(np.clip(near + radius * moves * rng.standard_t(3, near.shape), 0.0, 1.0))
            if len(near):
                points, found = np.vstack([points, near]), np.r_[found, worth(self.rows(near))]
        return self.rows(points)


def _training_numbers(encoder: TableEncoder) -> Array:
    """The numeric inputs of a sample of the training rows that have them all."""
    numeric = {j: column for j, column in enumerate(encoder.used) if isinstance(column, NumericColumn)}
    if encoder.donors is None or not numeric:
        return np.zeros((0, 0))
    Z = encoder.donors.Z[~encoder.donors.is_blank[:, list(numeric)].any(axis=1)]
    return np.column_stack([column.decode(Z[:, np.searchsorted(encoder.owners, j)]) for j, column in numeric.items()])


def _checked(bounds: Any) -> Bounds:
    if bounds is not None and not isinstance(bounds, Mapping):
        raise InputError('bounds must be a dict by input, such as {"dose": (0, 5), "site": ["north", "south"]}.')
    return bounds or {}


def _listed(value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return [value] if isinstance(value, str) or not np.iterable(value) else list(value)


def _axis(column: NumericColumn | TextColumn, given: Bounds) -> _Range | _Choice:
    if isinstance(column, NumericColumn):
        if column.name in given:
            return _range(column, given[column.name])
        return _Range(column.low, column.high, column.is_whole and abs(column.high) < 2**53, column)
    known = [level for level in column.levels if level]
    if column.name not in given:
        return _Choice(tuple(known))
    if not (cells := _listed(given[column.name])):
        raise InputError(f"The bounds for {column.name!r} are empty; list some of {listing(known)}.")
    if (strange := column.encode(series := pd.Series(cells, dtype=object)).gaps > 0).any():
        raise InputError(
            f"The bounds for {column.name!r} hold {labels(series)[strange][0]!r}, a category that the model does not "
            f"know; choose from {listing(known)}."
        )
    return _Choice(tuple(cells))


def _range(column: NumericColumn, value: Any) -> _Range:
    cells: Sequence[Any] = _listed(value)
    try:
        ends = column.numbers(pd.Series(cells, dtype=None if cells else float))
    except (InputError, TypeError):
        ends = np.zeros(0)
    if len(ends) not in (1, 2) or np.isnan(ends).any():
        kind = "date" if column.is_date else "finite number"
        raise InputError(f"The bounds for {column.name!r} must be one {kind}, or a low and a high; got {value!r}.")
    if ends[0] > ends[-1]:
        raise InputError(f"The bounds for {column.name!r} run from {cells[0]} down to {cells[1]}; put the lower first.")
    are_whole = not (ends % 1).any() if column.is_date else all(isinstance(cell, Integral) for cell in cells)
    return _Range(float(ends[0]), float(ends[-1]), column.is_whole and are_whole, column)

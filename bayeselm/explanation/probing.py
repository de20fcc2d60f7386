"""Asking a fitted model about rows whose cells have been swapped, which is how every explanation works."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..comparison.fitting import expected, horizon_of
from ..comparison.task import TableLike
from ..errors import InputError
from ..estimators.base import Estimator
from ..linalg.arrays import Array, Indices, blocks, subset
from ..table.censoring import restricted_name
from ..table.columns import Column, UnusedColumn, learn_column
from ..table.frames import as_frame, column_names, listing

_MOST_CELLS = 2_000_000
"""In one table handed to a model."""


@dataclass(frozen=True, eq=False)
class Probe:
    """A fitted model, and a table with its columns in its own order."""

    model: BaseEstimator
    frame: pd.DataFrame
    columns: tuple[Column, ...]

    @classmethod
    def of(cls, model: BaseEstimator, X: TableLike) -> "Probe":
        check_is_fitted(model)
        frame = as_frame(X)
        if not isinstance(model, Estimator):
            named = zip(column_names(frame), frame.items(), strict=True)
            return cls(model, frame, tuple(learn_column(name, cells, "robust") for name, (_, cells) in named))
        encoder = model.hidden_._encoder
        used = {column.name: cells.array for column, cells in zip(encoder.used, encoder.select(X), strict=True)}
        own = pd.DataFrame({name: used.get(name, 0.0) for name in encoder.names}, index=frame.index)
        return cls(model, own if encoder.named else own.set_axis(range(own.shape[1]), axis=1), encoder.columns)

    @property
    def used(self) -> dict[str, int]:
        """The position of each input that the model can use."""
        return {column.name: j for j, column in enumerate(self.columns) if not isinstance(column, UnusedColumn)}

    def position(self, name: Any) -> int:
        if str(name) not in self.used:
            raise InputError(f"The model uses no input {name!r}; its inputs are {listing(list(self.used))}.")
        return self.used[str(name)]

    def unchanged(self, most: int) -> Indices:
        """The sources of some rows as they are."""
        return np.repeat(subset(np.arange(len(self.frame)), most)[:, None], self.frame.shape[1], axis=1)

    def swapped(self, rows: Indices, position: int, donors: Indices) -> Indices:
        """The sources of these rows with one input taken from the donor rows."""
        return np.where(np.arange(self.frame.shape[1]) == position, donors[:, None], rows[:, None])

    def table(self, sources: Indices) -> pd.DataFrame:
        return mixed(self.frame, sources)

    def expected(self, sources: Indices) -> Array:
        return expected_at(self.model, self.frame, sources)


def mixed(frame: pd.DataFrame, sources: Indices) -> pd.DataFrame:
    """A table whose cell (i, j) is that of row `sources[i, j]`, of the same type."""
    return pd.DataFrame({label: cells.array.take(sources[:, j]) for j, (label, cells) in enumerate(frame.items())})


def expected_at(model: BaseEstimator, frame: pd.DataFrame, sources: Indices) -> Array:
    size = max(_MOST_CELLS // frame.shape[1], 1)
    return np.concatenate([expected(model, mixed(frame, sources[rows])) for rows in blocks(len(sources), size)])


def output_names(model: BaseEstimator, n_outputs: int, given: list[str] | None = None) -> list[Any]:
    """The classes, or the names of the outputs as `expected` gives them. `given` are the targets' names, if known."""
    if hasattr(model, "classes_"):
        return list(model.classes_)
    if isinstance(model, Estimator):
        given = model._fitted.targets.outputs
    names = given or (["y"] if n_outputs == 1 else [f"y{m}" for m in range(n_outputs)])
    return names if (horizon := horizon_of(model)) is None else [restricted_name(names[0], horizon)]

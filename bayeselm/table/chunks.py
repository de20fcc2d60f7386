"""Training tables, wherever they lie: in memory, in a file read in chunks, or on a Dask cluster.

Each source reduces its chunks with a function, so every route to a fit runs the same code.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from ..budget import Budget
from ..errors import InputError
from ..linalg.arrays import Indices, blocks, subset
from ..stages import advance
from .censoring import censoring_codes, check_entry
from .copies import find_originals
from .frames import as_frame, as_targets, is_named, listing, numeric_targets, row_amounts
from .groups import factor_codes, first_and_others
from .limits import MAX_CLASSES
from .rows import row_keys, stratified
from .targets import label_counts

T = TypeVar("T")


_CHUNK_ROWS = 100_000
_READERS: dict[str, Callable[[Any, pd.Index], np.ndarray]] = {"groups": factor_codes, "censored": censoring_codes}


class Chunk(NamedTuple):
    X: pd.DataFrame
    y: pd.DataFrame
    positions: Indices
    """Of each row in the whole table."""
    extras: Mapping[str, Any] = {}
    """Those of "sample_weight", "exposure", "groups", "censored" and "entry" that were given."""

    @classmethod
    def of(cls, X: Any, y: Any, start: int = 0, **given: Any) -> "Chunk":
        """Rows of zero weight are left out here, and the others keep their positions."""
        frame = as_frame(X)
        extras = {
            name: _READERS.get(name, partial(row_amounts, name))(values, frame.index)
            for name, values in given.items()
            if values is not None
        }
        chunk = cls(frame, as_targets(y, len(frame)), np.arange(start, start + len(frame)), extras)
        if "entry" in extras:
            check_entry(extras["entry"], chunk.y)
            extras.setdefault("censored", np.zeros(len(frame)))
        weights = extras.get("sample_weight")
        return chunk if weights is None or weights.all() else chunk.take(np.flatnonzero(weights))

    @classmethod
    def joined(cls, chunks: Iterable["Chunk"]) -> "Chunk":
        X, y, positions, extras = zip(*chunks, strict=True)
        if any("censored" in each for each in extras):
            # A file shows that it has bounds only in the chunks that hold one.
            extras = tuple({"censored": np.zeros(len(rows)), **each} for rows, each in zip(X, extras, strict=True))
        joined = {name: np.concatenate([each[name] for each in extras]) for name in extras[0]}
        return cls(_stack(X), _stack(y), np.concatenate(positions), joined)

    def aligned_with(self, earlier: "Chunk", owner: str) -> "Chunk":
        """With the columns of an earlier chunk: matched by name where both have names, else by position."""
        if differing := sorted(self.extras.keys() ^ earlier.extras.keys()):
            raise InputError(f"{differing[0]} must come with every chunk of rows, or with none.")
        X, y = self.X, self.y
        if (is_named(X) and is_named(earlier.X)) or set(X.columns) == set(earlier.X.columns):
            if absent := [name for name in earlier.X.columns if name not in X.columns]:
                raise InputError(f"X lacks columns that earlier rows had: {listing(absent)}.")
            X = X[earlier.X.columns]
        if X.shape[1] != (expected := earlier.X.shape[1]):
            raise InputError(f"X has {X.shape[1]} features, but {owner} is expecting {expected} features as input.")
        if y.shape[1] != earlier.y.shape[1]:
            raise InputError(f"y has {y.shape[1]} columns, but earlier rows had {earlier.y.shape[1]}.")
        if set(y.columns) == set(earlier.y.columns):
            y = y[earlier.y.columns]
        return self._replace(X=X.set_axis(earlier.X.columns, axis=1), y=y.set_axis(earlier.y.columns, axis=1))

    def copy(self) -> "Chunk":
        """For keeping, since a caller may refill its arrays."""
        return self._replace(X=self.X.copy(), y=self.y.copy())

    def take(self, rows: Indices | slice) -> "Chunk":
        extras = {name: values[rows] for name, values in self.extras.items()}
        return Chunk(self.X.iloc[rows], self.y.iloc[rows], self.positions[rows], extras)

    def originals(self) -> Indices | None:
        """For each row, the first row that it is a copy of, or itself. None if no row is a copy."""
        try:
            inputs, outcomes = (pd.util.hash_pandas_object(each, index=False).to_numpy() for each in (self.X, self.y))
        except TypeError:  # A cell holds a list or the like, which the encoder will name.
            return None
        known = [self.extras.get(name) for name in ("exposure", "sample_weight", "entry")]
        known += first_and_others(self.extras.get("groups"))
        numbers = self.X.select_dtypes("number").to_numpy()
        return find_originals(row_keys(inputs, *known), row_keys(outcomes, self.extras.get("censored")), numbers)

    def at_most(self, size: int) -> "Chunk":
        return self if len(self.X) <= size else self.take(subset(self.positions, size))


def _stack(frames: tuple[pd.DataFrame, ...]) -> pd.DataFrame:
    stacked = pd.concat(frames)
    # Categories that differ between chunks would otherwise fall back to plain numbers.
    categorical = frames[0].select_dtypes("category").columns
    return stacked.astype(dict.fromkeys(categorical, "category"))


class Source(Protocol):
    @property
    def flat(self) -> bool:
        """Whether y is a vector."""

    def reduce(self, summarise: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        """Summarise each chunk, and merge the summaries in order."""


@dataclass(frozen=True, eq=False)
class InMemory:
    whole: Chunk
    flat: bool
    n_left_out: int = 0
    """Rows of zero weight."""

    @classmethod
    def of(cls, X: Any, y: Any, **extras: Any) -> "InMemory":
        whole = Chunk.of(X, y, **extras)
        if not len(whole.X):
            raise InputError("sample_weight is zero in every row, which leaves nothing to learn from.")
        n_given = np.asarray(extras["sample_weight"]).size if "sample_weight" in whole.extras else 0
        return cls(whole, is_vector(y), max(n_given - len(whole.X), 0))

    def reduce(self, summarise: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        chunks = (self.whole.take(rows) for rows in blocks(len(self.whole.X), _CHUNK_ROWS))
        return functools.reduce(merge, map(summarise, _counted(chunks)))


@dataclass(frozen=True, eq=False)
class Streamed:
    """Chunks (X, y) or (X, y, extras by name), from a function that starts again from the first row at each call."""

    read: Callable[[], Iterable[tuple[Any, ...]]]
    flat: bool

    def chunks(self) -> Iterator[Chunk]:
        start, has_weight = 0, False
        for X, y, *extras in self.read():
            if len(X):
                if len((chunk := Chunk.of(X, y, start, **(extras[0] if extras else {}))).X):
                    has_weight = True
                    yield chunk
                start += len(X)
        if not start:
            raise InputError("The table has no rows to learn from.")
        if not has_weight:
            raise InputError("sample_weight is zero in every row, which leaves nothing to learn from.")

    def reduce(self, summarise: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, map(summarise, _counted(self.chunks())))


def is_vector(y: Any) -> bool:
    return (y if hasattr(y, "ndim") else np.asarray(y)).ndim == 1


@dataclass(frozen=True, eq=False)
class Survey:
    """What a first pass learns: the size, a random sample that is the same however rows are chunked, and classes."""

    count: int
    sample: Chunk
    """It holds some rows of every class, however rare."""
    labels: pd.Series | None
    extremes: Chunk | None
    """For numbers: the rows with each target's least and greatest value, and its first fraction."""

    @classmethod
    def of(cls, chunk: Chunk, has_classes: bool) -> "Survey":
        return cls._of(len(chunk.X), chunk, label_counts(chunk.y) if has_classes else None, chunk)

    @classmethod
    def _of(cls, count: int, rows: Chunk, labels: pd.Series | None, candidates: Chunk | None) -> "Survey":
        if labels is None and candidates is not None:
            Y = numeric_targets(candidates.y, allow_gaps=True)
            keys = np.nan_to_num(np.hstack([Y, -Y, np.nan_to_num(Y) % 1.0 > 0.0]), nan=-np.inf)
            return cls(count, rows.at_most(Budget.sample_rows), None, candidates.take(np.unique(keys.argmax(axis=0))))
        if len(rows.X) <= Budget.sample_rows or labels is None or len(labels) > MAX_CLASSES:
            return cls(count, rows.at_most(Budget.sample_rows), labels, None)
        kept = stratified(rows.positions, pd.factorize(rows.y.iloc[:, 0])[0], Budget.sample_rows)
        return cls(count, rows.take(kept), labels, None)

    def row_names(self, positions: Iterable[int]) -> list[str]:
        """What the user calls some of the rows that it holds: their labels in X's index, if that tells rows apart."""
        rows = self.sample if self.extremes is None else Chunk.joined([self.sample, self.extremes])
        labels = dict(zip(rows.positions.tolist(), rows.X.index, strict=True)) if self.sample.X.index.is_unique else {}
        return [str(labels.get(int(position), position)) for position in positions]

    def merge(self, other: "Survey") -> "Survey":
        labels = (
            None if self.labels is None else pd.concat([self.labels, other.labels]).groupby(level=0, sort=False).sum()
        )
        extremes = self.extremes and other.extremes and Chunk.joined([self.extremes, other.extremes])
        return self._of(self.count + other.count, Chunk.joined([self.sample, other.sample]), labels, extremes)


def _counted(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    for chunk in chunks:
        yield chunk
        advance(len(chunk.X))

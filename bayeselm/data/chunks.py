"""Training tables, wherever they lie: in memory, in a file read in chunks, or on a Dask cluster.

Each source folds a function over its chunks, so every route to a fit runs the same code.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linalg.arrays import Indices, blocks, subset
from .frames import as_frame, as_targets, is_named, listing
from .targets import label_counts

T = TypeVar("T")

SAMPLE_ROWS = 20_000
"""The most rows that column rules and hidden units are learned from."""

_CHUNK_ROWS = 100_000


class Chunk(NamedTuple):
    X: pd.DataFrame
    y: pd.DataFrame
    positions: Indices
    """Of each row in the whole table."""

    @classmethod
    def of(cls, X: Any, y: Any, start: int = 0) -> "Chunk":
        frame = as_frame(X)
        return cls(frame, as_targets(y, len(frame)), np.arange(start, start + len(frame)))

    @classmethod
    def joined(cls, chunks: Iterable["Chunk"]) -> "Chunk":
        X, y, positions = zip(*chunks, strict=True)
        return cls(_stack(X), _stack(y), np.concatenate(positions))

    def aligned_with(self, earlier: "Chunk", owner: str) -> "Chunk":
        """With the columns of an earlier chunk: matched by name where both have names, else by position."""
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
        return Chunk(X.set_axis(earlier.X.columns, axis=1), y.set_axis(earlier.y.columns, axis=1), self.positions)

    def copy(self) -> "Chunk":
        """For keeping, since a caller may refill its arrays."""
        return Chunk(self.X.copy(), self.y.copy(), self.positions)

    def take(self, rows: Indices | slice) -> "Chunk":
        return Chunk(self.X.iloc[rows], self.y.iloc[rows], self.positions[rows])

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

    def fold(self, summarise: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        """Summarise each chunk, and merge the summaries in order."""


@dataclass(frozen=True, eq=False)
class InMemory:
    whole: Chunk
    flat: bool

    @classmethod
    def of(cls, X: Any, y: Any) -> "InMemory":
        return cls(Chunk.of(X, y), is_vector(y))

    def fold(self, summarise: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, (summarise(self.whole.take(rows)) for rows in blocks(len(self.whole.X), _CHUNK_ROWS)))


@dataclass(frozen=True, eq=False)
class Streamed:
    """Chunks (X, y) from a function that starts again from the first row at each call."""

    read: Callable[[], Iterable[tuple[Any, Any]]]
    flat: bool

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for X, y in self.read():
            if len(X):
                yield Chunk.of(X, y, start)
                start += len(X)
        if not start:
            raise InputError("The table has no rows to learn from.")

    def fold(self, summarise: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, map(summarise, self.chunks()))


def is_vector(y: Any) -> bool:
    return (y if hasattr(y, "ndim") else np.asarray(y)).ndim == 1


@dataclass(frozen=True, eq=False)
class Survey:
    """What a first pass learns: the size, a random sample that is the same however rows are chunked, and classes."""

    count: int
    sample: Chunk
    labels: pd.Series | None

    @classmethod
    def of(cls, chunk: Chunk, has_classes: bool) -> "Survey":
        return cls(len(chunk.X), chunk.at_most(SAMPLE_ROWS), label_counts(chunk.y) if has_classes else None)

    def merge(self, other: "Survey") -> "Survey":
        sample = Chunk.joined([self.sample, other.sample]).at_most(SAMPLE_ROWS)
        labels = (
            None if self.labels is None else pd.concat([self.labels, other.labels]).groupby(level=0, sort=False).sum()
        )
        return Survey(self.count + other.count, sample, labels)

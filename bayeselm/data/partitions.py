"""Dask arrays and DataFrames: tree reductions for fitting, and lazy maps for predicting."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError
from .chunks import Chunk

T = TypeVar("T")


def is_partitioned(X: Any) -> bool:
    return hasattr(X, "__dask_graph__") and hasattr(X, "to_delayed")


def _partitions(collection: Any) -> list[Any]:
    """One delayed object for each block of rows."""
    if not hasattr(collection, "rechunk"):
        return list(collection.to_delayed())
    return list((collection.rechunk({1: -1}) if collection.ndim == 2 else collection).to_delayed().ravel())


@dataclass(frozen=True, eq=False)
class Partitioned:
    """Only summaries leave the workers, and a lost worker's share is simply recomputed."""

    parts: list[tuple[Any, Any, int]]
    """X, y and the first row's position, for each partition that has rows."""
    flat: bool

    @classmethod
    def of(cls, X: Any, y: Any) -> "Partitioned":
        import dask

        if not is_partitioned(y):
            raise InputError("X is a Dask collection, so y must be one too, partitioned like X.")
        if hasattr(X, "rechunk") and hasattr(y, "rechunk") and np.isfinite(X.shape[0]) and X.shape[0] == y.shape[0]:
            y = y.rechunk({0: X.chunks[0]})
        inputs, targets = _partitions(X), _partitions(y)
        if len(inputs) != len(targets):
            raise InputError(f"X has {len(inputs)} partitions but y has {len(targets)}; partition them alike.")
        sizes = dask.compute(*map(dask.delayed(len), targets))
        starts = np.cumsum([0, *sizes])
        if not starts[-1]:
            raise InputError("The table has no rows to learn from.")
        return cls([(inputs[i], targets[i], int(starts[i])) for i in np.flatnonzero(sizes)], y.ndim == 1)

    def fold(self, summarise: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        import dask

        # One node of the graph holds the function and its arrays, so each worker fetches them once.
        shared = dask.delayed(Opaque(summarise), traverse=False)
        level = [dask.delayed(_summarise)(shared, *part) for part in self.parts]
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            level = [dask.delayed(merge)(left, right) for left, right in pairs] + level[len(level) // 2 * 2 :]
        with sending_large_objects():
            return level[0].compute()


class Opaque:
    """A value that Dask passes along without looking inside."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _summarise(shared: Opaque, X: Any, y: Any, start: int) -> Any:
    return shared.value(Chunk.of(X, y, start))


@contextmanager
def sending_large_objects() -> Iterator[None]:
    """Inducing points and their factor are large, and are meant to travel."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def map_rows(function: Callable[[Any], np.ndarray], X: Any, like: np.ndarray) -> Any:
    """A lazy Dask array of `function` on each partition. `like` is a result with no rows."""
    import dask
    import dask.array

    shared = dask.delayed(Opaque(function), traverse=False)
    parts = _partitions(X)
    sizes = X.chunks[0] if hasattr(X, "rechunk") else [np.nan] * len(parts)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(dask.delayed(_apply)(shared, part, like), (size, *like.shape[1:]), meta=like)
            for part, size in zip(parts, sizes, strict=True)
        ]
    )


def _apply(shared: Opaque, X: Any, like: np.ndarray) -> np.ndarray:
    return shared.value(X) if len(X) else like

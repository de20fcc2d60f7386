"""Dask arrays and DataFrames: tree reductions for fitting, and lazy maps for predicting."""

import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..errors import DataWarning, InputError, warn
from .chunks import Chunk
from .frames import as_pandas, row_amounts

T = TypeVar("T")

_UNSTABLE_STEPS = ("diskshuffle-", "shuffle-transfer-", "hash-join-transfer-")


def is_partitioned(X: Any) -> bool:
    return hasattr(X, "__dask_graph__") and hasattr(X, "to_delayed")


def _partitions(collection: Any) -> list[Any]:
    """One delayed object for each block of rows.

    The graph is not optimised. Dask would give each selection of columns its own copy of a shuffle, with its own order
    of rows, and would join Parquet files according to the columns read. As it is, columns of one table share its tasks.
    """
    if hasattr(collection, "rechunk"):
        rows = collection.rechunk({1: -1}) if collection.ndim == 2 else collection
        return list(rows.to_delayed(optimize_graph=False).ravel())
    if _is_read_in_order(collection):
        collection = collection.simplify()  # Reads only the columns in use, and keeps the partitions.
    return list(collection.to_delayed(optimize_graph=False))


def _is_read_in_order(frame: Any) -> bool:
    """Whether it comes from Parquet files by steps that each treat one partition."""
    return all(
        ("Blockwise" if step.dependencies() else "ReadParquet") in (kind.__name__ for kind in type(step).__mro__)
        for step in frame.expr.walk()
    )


def _shuffles(parts: list[Any]) -> frozenset[str]:
    """The names of the steps that leave the rows in a different order each time that they run."""
    names = {key[0] for key in parts[0].dask if isinstance(key, tuple) and isinstance(key[0], str)}
    return frozenset(name for name in names if name.startswith(_UNSTABLE_STEPS))


def _chunked_like(X: Any, name: str, column: Any) -> Any:
    if not is_partitioned(column):
        raise InputError(f"X is a Dask collection, so {name} must be one too, partitioned like X.")
    are_arrays = hasattr(X, "rechunk") and hasattr(column, "rechunk")
    if are_arrays and np.isfinite(X.shape[0]) and X.shape[0] == column.shape[0]:
        return column.rechunk({0: X.chunks[0]})
    return column


def _side_by_side(X: Any, columns: dict[str, Any]) -> tuple[list[dict[str, Any]], bool]:
    """Each partition of X and of the named columns, and whether a shuffle lies behind them."""
    collections = {"X": X} | {name: _chunked_like(X, name, column) for name, column in columns.items()}
    parts = {name: _partitions(each) for name, each in collections.items()}
    frames = {name: each for name, each in collections.items() if not hasattr(each, "rechunk")}
    if len(frames) < len(parts) and len(set(map(len, parts.values()))) > 1:
        # An array cut from a DataFrame was optimised then, which may have joined its partitions.
        parts |= {name: list(frame.to_delayed()) for name, frame in frames.items()}
    shuffles = _shuffles(parts["X"])
    for name in columns:
        if len(parts[name]) != len(parts["X"]):
            raise InputError(
                f"X has {len(parts['X'])} partitions but {name} has {len(parts[name])}; partition them alike."
            )
        if _shuffles(parts[name]) != shuffles:
            raise InputError(
                f"X and {name} come from separate shuffles, so their rows would be mispaired. Pass columns of one Dask "
                "DataFrame, or persist() it before turning it into arrays."
            )
    return [dict(zip(parts, each, strict=True)) for each in zip(*parts.values(), strict=True)], bool(shuffles)


@dataclass(frozen=True, eq=False)
class Partitioned:
    """Only summaries leave the workers, and a lost worker's share is simply recomputed."""

    parts: list[tuple[Any, int]]
    """For each partition with a row that counts: its columns by name, delayed, and its first row's position."""
    flat: bool

    @classmethod
    def of(cls, X: Any, y: Any, **extras: Any) -> "Partitioned":
        """`extras` are further Dask columns with an entry for each row, or None. They reach `Chunk.of` as keywords."""
        import dask

        given = {name: column for name, column in extras.items() if column is not None}
        tables, is_shuffled = _side_by_side(X, {"y": y} | given)
        counts = dask.compute(*(dask.delayed(_count_rows)(table["y"], table.get("sample_weight")) for table in tables))
        sizes, n_weighted = np.transpose(counts)
        starts = np.cumsum([0, *sizes])
        if not starts[-1]:
            raise InputError("The table has no rows to learn from.")
        if not n_weighted.any():
            raise InputError("sample_weight is zero in every row, which leaves nothing to learn from.")
        join = partial(_in_fixed_order, getattr(X, "known_divisions", False)) if is_shuffled else dict
        return cls([(dask.delayed(join)(tables[i]), int(starts[i])) for i in np.flatnonzero(n_weighted)], y.ndim == 1)

    def reduce(self, summarise: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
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


def _count_rows(y: Any, weights: Any) -> tuple[int, int]:
    """A partition's rows, and those of them with a weight above zero."""
    if weights is None:
        return len(y), len(y)
    return len(y), int(np.count_nonzero(row_amounts("sample_weight", weights, pd.DataFrame(y).index)))


def _in_fixed_order(is_indexed: bool, table: dict[str, Any]) -> dict[str, Any]:
    """A shuffled partition, sorted by a hash of its rows, so that a position means the same row in every pass."""
    if len({len(column) for column in table.values()}) > 1:
        return table  # `Chunk.of` names the fault.
    keys = [pd.util.hash_pandas_object(pd.DataFrame(column), index=False) for column in table.values()]
    order = np.lexsort([*keys, table["X"].index.factorize(sort=True)[0]] if is_indexed else keys)
    return {name: getattr(column, "iloc", column)[order] for name, column in table.items()}


def _summarise(shared: Opaque, table: dict[str, Any], start: int) -> Any:
    extras = {name: column for name, column in table.items() if name not in ("X", "y")}
    return shared.value(Chunk.of(table["X"], table["y"], start, **extras))


@contextmanager
def sending_large_objects() -> Iterator[None]:
    """Inducing points and their factor are large, and are meant to travel."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def map_rows(function: Callable[..., np.ndarray], X: Any, like: np.ndarray, **by_row: Any) -> Any:
    """A lazy Dask array of `function` on each partition. `like` is a result with no rows.

    The function also gets `by_row`: one value as it is, and of a Dask column the partition's rows.
    """
    import dask
    import dask.array

    columns = {name: each for name, each in by_row.items() if is_partitioned(each) or np.ndim(each)}
    constants = {name: each for name, each in by_row.items() if name not in columns}
    shared = dask.delayed(Opaque(partial(function, **constants)), traverse=False)
    parts, is_shuffled = _side_by_side(X, columns)
    if is_shuffled:
        warn(
            "X comes from a shuffle, such as merge or set_index, so its rows change order each time that it is "
            "computed. To match predictions to rows, persist() the table first.",
            DataWarning,
        )
    sizes = X.chunks[0] if hasattr(X, "rechunk") else [np.nan] * len(parts)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(dask.delayed(_apply)(shared, part, like), (size, *like.shape[1:]), meta=like)
            for part, size in zip(parts, sizes, strict=True)
        ]
    )


def _apply(shared: Opaque, table: dict[str, Any], like: np.ndarray) -> np.ndarray:
    return shared.value(**table) if len(table["X"]) else like


def map_beside(
    function: Callable[..., np.ndarray], X: Any, keywords: Collection[str] = (), **columns: Any
) -> dict[str, np.ndarray]:
    """`function` of X, under the name "X", and the named columns: all in memory, with their rows in one order.

    The function also gets its rows of the columns that `keywords` names.
    """
    import dask

    shared = dask.delayed(Opaque(function), traverse=False)
    tables, _ = _side_by_side(X, columns)
    with sending_large_objects():
        found = dask.compute(*(dask.delayed(_apply_beside)(shared, table, tuple(keywords)) for table in tables))
    if not (found := [table for table in found if table]):
        raise InputError("The table has no rows.")
    return {name: np.concatenate([table[name] for table in found]) for name in found[0]}


def _apply_beside(shared: Opaque, table: dict[str, Any], keywords: tuple[str, ...]) -> dict[str, Any]:
    if not len(table["X"]):
        return {}
    table = {name: as_pandas(column) for name, column in table.items()}
    return table | {"X": shared.value(table["X"], **{name: table[name] for name in keywords})}

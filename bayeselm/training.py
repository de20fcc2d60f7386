"""What a model is fitted to: a sample of the rows, and a way to pass over all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar

import numpy as np

from .budget import Budget
from .hidden.units import HiddenMap
from .linalg.arrays import Indices, Mask
from .table.copies import Copies
from .table.encoding import TableEncoder
from .table.groups import ONE_FACTOR
from .table.rows import ROWS_OF_EACH_CLASS, EncodedRows, stratified
from .table.support import Support
from .table.targets import class_codes

T = TypeVar("T")


class Reduction(Protocol):
    def __call__(self, summarise: Callable[[EncodedRows], T], merge: Callable[[T, T], T]) -> T:
        """One pass over every training row, wherever the table lies."""


def representative(rows: EncodedRows, size: int, are_classes: bool) -> EncodedRows:
    """About `size` of the rows at random, with no class too rare among them to be learned."""
    if not are_classes or len(rows) <= size:
        return rows.at_most(size)
    least = int(np.clip(size // (4 * (rows.Y.shape[1] + 1)), 1, ROWS_OF_EACH_CLASS))
    return rows[stratified(rows.positions, class_codes(rows.Y), size, least)]


@dataclass(frozen=True, eq=False)
class Training:
    layers: tuple[HiddenMap, ...]
    """The main one first."""
    encoder: TableEncoder
    sample: EncodedRows
    """A random sample of the rows, with more of any rare class; all of them, unless the table is large."""
    count: int
    are_classes: bool
    coords: dict[str, list[str]]
    reduce: Reduction
    everything: Callable[[], EncodedRows] | None
    """All rows, unless the table is streamed or lies on a cluster."""
    extremes: EncodedRows | None = None
    """Rows that show each target's range in the whole table, and whether it has fractions."""
    class_ranks: Indices | None = None
    """Each class's place in their order: as y declares it, or that of their numbers."""
    is_ordered: bool = False
    """Whether y declares that order."""
    factors: tuple[str, ...] = (ONE_FACTOR,)
    """The names of the rows' groups, if they have any."""

    @classmethod
    def of_rows(
        cls,
        layers: tuple[HiddenMap, ...],
        encoder: TableEncoder,
        rows: EncodedRows,
        are_classes: bool,
        coords: dict[str, list[str]],
    ) -> "Training":
        """A table that is wholly in memory."""
        return cls(
            layers,
            encoder,
            rows,
            len(rows),
            are_classes,
            coords,
            lambda summarise, merge: summarise(rows),
            lambda: rows,
        )

    @property
    def hidden(self) -> HiddenMap:
        return self.layers[0]

    def subset(self, size: int) -> EncodedRows:
        return representative(self.sample, size, self.are_classes)

    @property
    def evident_rows(self) -> EncodedRows:
        """The sample, and the rows that show the whole table's range."""
        if self.extremes is None:
            return self.sample
        return self.sample.followed_by(self.extremes.without(self.sample.positions))

    @cached_property
    def support(self) -> Support:
        """Of a single numeric target."""
        return Support() if self.are_classes or self.sample.Y.shape[1] > 1 else Support.of(self.evident_rows)

    @property
    def n_local_rows(self) -> int:
        return len(self.sample) if self.everything is None or self.count > Budget.local_rows else self.count

    def local_rows(self) -> EncodedRows:
        """Those that are known one by one. The others only enter sums."""
        return self.everything() if self.everything and self.n_local_rows != len(self.sample) else self.sample

    @cached_property
    def copies(self) -> Copies | None:
        return Copies.among(self.local_rows())

    @cached_property
    def units(self) -> "Training":
        """With each row standing for its copies too. This is what a readout is fitted to."""
        if self.copies is None:
            return self
        return replace(self.mapped(self.copies.units_of), count=self.count - self.copies.n_copies)

    def mapped(self, change: Callable[[EncodedRows], EncodedRows]) -> "Training":
        """With each chunk of rows changed, or some of its rows left out. The count is then an estimate."""
        sample, everything = change(self.sample), self.everything

        def reduce(summarise: Callable[[EncodedRows], T], merge: Callable[[T, T], T]) -> Any:
            return self.reduce(partial(_changed, summarise, change), partial(_merge_any, merge))

        return replace(
            self,
            sample=sample,
            count=round(self.count * len(sample) / len(self.sample)),
            reduce=reduce,
            everything=everything and (lambda: change(everything())),
            extremes=self.extremes and change(self.extremes),
        )

    def keeping(self, is_kept: Callable[[EncodedRows], Mask]) -> "Training":
        return self.mapped(partial(_kept, is_kept))

    def without(self, positions: Indices) -> "Training":
        return self.mapped(partial(EncodedRows.without, positions=positions)) if len(positions) else self

    def of_output(self, output: int) -> "Training":
        """One target, on the rows where it was measured."""
        own = self.mapped(partial(EncodedRows.of_output, output=output))
        return replace(own, coords=self.coords | {"output": [self.coords["output"][output]]})


def _kept(is_kept: Callable[[EncodedRows], Mask], rows: EncodedRows) -> EncodedRows:
    return rows if (kept := is_kept(rows)).all() else rows[kept]


def _changed(
    summarise: Callable[[EncodedRows], T], change: Callable[[EncodedRows], EncodedRows], rows: EncodedRows
) -> T | None:
    return summarise(own) if len(own := change(rows)) else None


def _merge_any(merge: Callable[[T, T], T], first: T | None, second: T | None) -> T | None:
    return second if first is None else first if second is None else merge(first, second)

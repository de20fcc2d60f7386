"""What a readout is fitted to, and the options that it is fitted with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar

import numpy as np

from .budget import Budget
from .errors import InputError
from .hidden.units import HiddenMap
from .linalg.arrays import Indices, Mask
from .priors import Priors
from .table.copies import Copies
from .table.encoding import TableEncoder
from .table.frames import listing
from .table.rows import ROWS_OF_EACH_CLASS, EncodedRows, stratified
from .table.support import Bounds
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
    def bounds(self) -> Bounds:
        """Of the one target. Where many rows are censored at one limit, the true values go on beyond it."""
        rows = self.evident_rows
        if self.are_classes or rows.censored is None:
            return Bounds(-np.inf, np.inf) if self.are_classes else Bounds.of(rows.Y)
        floor, ceiling = Bounds.of(rows.with_bounds_once().Y)
        # A value that lies below a limit of detection may still keep its sign.
        below, above = rows.Y[rows.censored < 0], rows.Y[rows.censored > 0]
        return Bounds(floor if (below > floor).all() else -np.inf, ceiling if (above < ceiling).all() else np.inf)

    def local_rows(self) -> EncodedRows:
        """Those that are known one by one. The others only enter sums."""
        if self.everything is None or len(self.sample) == self.count or self.count > Budget.local_rows:
            return self.sample
        return self.everything()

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


@dataclass(frozen=True)
class Options:
    """A Bayesian readout's settings, as on the estimators."""

    relevance: bool | str
    priors: Priors
    inference: str
    sampler_kwargs: dict[str, object] | None
    progress: bool
    seed: int
    likelihood: Any = "auto"
    varying_noise: bool | str = "auto"
    approximation: str = "auto"
    approximation_size: int | None = None

    def checked(self) -> "Options":
        if self.inference not in ("map", "nuts"):
            raise InputError(f'inference must be "map" or "nuts"; got {self.inference!r}.')
        if not isinstance(self.sampler_kwargs, dict | None):
            raise InputError(f"sampler_kwargs must be a dict or None; got {self.sampler_kwargs!r}.")
        if self.approximation not in (known := ("auto", "exact", "neighbors", "inducing")):
            raise InputError(f"approximation must be one of {listing(known)}; got {self.approximation!r}.")
        if self.approximation_size is not None and self.approximation in ("auto", "exact"):
            raise InputError('approximation_size needs approximation="neighbors" or "inducing".')
        switches: dict[str, Any] = {}
        for name in ("relevance", "varying_noise"):
            if isinstance(value := getattr(self, name), bool | np.bool_):
                switches[name] = bool(value)
            elif not (isinstance(value, str) and value == "auto"):
                raise InputError(f'{name} must be "auto", True or False; got {value!r}.')
        return replace(self, **switches)

"""What a readout is fitted to, and the options that it is fitted with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from ..data.rows import ROWS_OF_EACH_CLASS, EncodedRows, stratified
from ..hidden.units import HiddenMap
from ..likelihoods.class_link import class_codes
from ..linalg.arrays import Indices
from ..linalg.sums import RowSums
from ..priors import Priors
from ..solvers.covariance import Features
from ..solvers.weight_space import NystromFeatures

T = TypeVar("T")

LEARNING_ROWS = 2_000
"""The most rows that cubic-cost hyperparameters are learned on, and that a fit is validated on."""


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
    """Each class's place in their order, if y declares one."""
    has_gaps: bool = False
    """Whether some positions are missing, as those of rows with zero weight are."""

    @classmethod
    def of_rows(
        cls, layers: tuple[HiddenMap, ...], rows: EncodedRows, are_classes: bool, coords: dict[str, list[str]]
    ) -> "Training":
        """A table that is wholly in memory."""
        return cls(
            layers,
            rows,
            len(rows),
            are_classes,
            coords,
            lambda summarise, merge: summarise(rows),
            lambda: rows,
            has_gaps=bool(rows.positions[-1] >= len(rows)),
        )

    @property
    def hidden(self) -> HiddenMap:
        return self.layers[0]

    def subset(self, size: int) -> EncodedRows:
        return representative(self.sample, size, self.are_classes)

    def sums(self, features: Features | NystromFeatures, factored: bool = False) -> RowSums:
        """Of [features Y] over every training row."""
        return self.reduce(partial(_sums, features, factored), RowSums.merge)

    def of_output(self, output: int) -> "Training":
        """One target, on the rows where it was measured."""
        sample, everything = self.sample.of_output(output), self.everything

        def reduce(summarise: Callable[[EncodedRows], T], merge: Callable[[T, T], T]) -> Any:
            return self.reduce(partial(_of_output, summarise, output), partial(_merge_any, merge))

        return replace(
            self,
            sample=sample,
            has_gaps=self.has_gaps or len(sample) < len(self.sample),
            count=round(self.count * len(sample) / len(self.sample)),
            coords=self.coords | {"output": [self.coords["output"][output]]},
            reduce=reduce,
            everything=everything and (lambda: everything().of_output(output)),
            extremes=self.extremes and self.extremes.of_output(output),
        )


def _sums(features: Features | NystromFeatures, factored: bool, rows: EncodedRows) -> RowSums:
    return RowSums.through(features, features.width, rows.Z, rows.Y, factored, rows.weights)


def _of_output(summarise: Callable[[EncodedRows], T], output: int, rows: EncodedRows) -> T | None:
    return summarise(own) if len(own := rows.of_output(output)) else None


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

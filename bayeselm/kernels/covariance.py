"""A Gaussian process at fixed hyperparameters."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..hidden.units import HiddenMap
from ..kernels.base import Kernel, called
from ..linalg.arrays import Array, Indices, matmul
from ..table.rows import Inputs

JITTER = 1e-9
"""Times the squared amplitude, added to each row's noise so that every covariance factorises."""
ROUNDING = 1e-13
"""Times a covariance's largest entry, what covers its own rounding."""


@dataclass(frozen=True, eq=False)
class Term:
    """One kernel over one layer's states. Its numbers may be tensors, in a native graph."""

    hidden: HiddenMap
    kernel: Kernel
    relevance: Any = None
    origin: Any = 0.0
    length_scale: Any = 1.0
    share: Any = 1.0
    values: dict[str, Any] = field(default_factory=dict)
    """Of the kernel's own parameters."""
    is_within_groups: bool = False
    """Whether each group has a function of its own."""

    def hidden_states(self, Z: Any, math: Any = np) -> Any:
        units, scales = self.hidden.units, self.hidden.scales(self.relevance)
        H = units.states(Z, scales) if math is np else units.symbolic_states(math.as_tensor(Z), scales, math)
        return math.concatenate(called(self.kernel.embed, H, self.values), axis=1) if self.kernel.reads_columns else H

    def states(self, Z: Any, math: Any = np) -> Any:
        """Centred, and divided by the length scale."""
        H = self.hidden_states(Z, math)
        H -= self.origin
        H /= self.length_scale
        return H

    def matrix(self, left: Array, right: Array) -> Array:
        return self.kernel.matrix(left, right, self.values)


class States(NamedTuple):
    """Some rows, as each term of a covariance sees them."""

    terms: list[Array]
    groups: Indices | None
    is_average_group: bool = False

    def __len__(self) -> int:
        return len(self.terms[0])

    def take(self, rows: Any) -> "States":
        return States(
            [H[rows] for H in self.terms], None if self.groups is None else self.groups[rows], self.is_average_group
        )


def same_group(left: States, right: States) -> np.ndarray | None:
    """Which pairs of rows share a group, or None if none can."""
    if left.is_average_group or right.is_average_group:
        return None
    if left.groups is not None and right.groups is not None:
        return left.groups[:, None] == right.groups
    return np.eye(len(left), dtype=bool) if left is right else None


@dataclass(frozen=True, eq=False)
class Covariance:
    """Σ share·kernel(states), in units of the squared amplitude. Terms within groups come last."""

    terms: tuple[Term, ...]

    @property
    def shared(self) -> "Covariance":
        """Without the groups' own terms. It takes the same states."""
        return Covariance(tuple(term for term in self.terms if not term.is_within_groups))

    @property
    def is_linear(self) -> bool:
        return all(term.kernel.is_linear for term in self.terms)

    def states(self, rows: Inputs) -> States:
        return States([term.states(rows.Z) for term in self.terms], rows.groups, rows.is_average_group)

    def matrix(self, left: States, right: States) -> Array:
        is_shared = same_group(left, right) if self.terms[-1].is_within_groups else None
        total = None
        for term, first, second in zip(self.terms, left.terms, right.terms, strict=False):
            if term.is_within_groups and is_shared is None:
                continue
            block = term.matrix(first, second)
            block *= term.share * is_shared if term.is_within_groups else term.share
            total = block if total is None else np.add(total, block, out=total)
        assert total is not None
        return total

    def times(self, left: States, right: States, columns: Array) -> Array:
        """`matrix` times some columns. A linear term needs no matrix for it."""
        if self.terms[-1].is_within_groups:
            return matmul(self.matrix(left, right), columns)
        total = np.zeros((len(left), columns.shape[1]))
        for term, first, second in zip(self.terms, left.terms, right.terms, strict=False):
            if term.kernel.is_linear:
                total += term.share * matmul(first, matmul(second.T, columns))
            else:
                total += term.share * matmul(term.matrix(first, second), columns)
        return total

    def diagonal(self, states: States) -> Array:
        terms = self.shared.terms if states.is_average_group else self.terms
        return np.add.reduce(
            [term.share * term.kernel.diagonal(H) for term, H in zip(terms, states.terms, strict=False)]
        )


@dataclass(frozen=True, eq=False)
class Process:
    """Each latent function is centre + trend + level + amplitude·g. The level is normal, and g has the covariance.

    `amplitude` and `level`, its deviation, have one entry, or else one for each latent function.
    """

    covariance: Covariance
    centre: Array
    amplitude: Array
    level: Array
    trend: Term | None = None
    trend_weights: Array | None = None

    def mean(self, Z: Array) -> Array:
        if self.trend is None or self.trend_weights is None:
            return self.centre[None]
        return self.centre + matmul(self.trend.states(Z), self.trend_weights[:, None])

    def scales(self, factor: int) -> tuple[float, float]:
        """The amplitude and the level's deviation that go with one factorisation."""
        return float(self.amplitude[factor % len(self.amplitude)]), float(self.level[factor % len(self.level)])

    def with_amplitude(self, amplitude: Array) -> "Process":
        return replace(self, amplitude=np.atleast_1d(amplitude))


def latents_by_factor(process: Process, variances: Array) -> list[slice]:
    """The latent functions that share their amplitude and each row's noise, and so one factorisation."""
    count = max(len(process.amplitude), variances.shape[1])
    return [slice(None)] if count == 1 else [slice(m, m + 1) for m in range(count)]

"""A sum of kernels over hidden layers: its hyperparameters, and the covariance that they give."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ..hidden.units import HiddenMap
from ..kernels.base import Kernel
from ..linalg.arrays import Array, Mask, matmul
from ..priors import Parameter, Point, Prior
from .hyperparameters import JITTER

RELEVANCE_WIDTH, PART_RELEVANCE_WIDTH, PART_WEIGHT_WIDTH = 0.8, 0.5, 1.0
"""The priors' standard deviations, on a logarithmic scale."""
_MAIN_REACH, _OTHER_REACH = 3.0, 1.5
"""The length scales' prior medians, in typical distances between two rows."""


@dataclass(frozen=True, eq=False)
class Features:
    """Hidden states at a fixed relevance, shifted and divided by a length scale."""

    hidden: HiddenMap
    relevance: Array | None = None
    origin: Array | float = 0.0
    length_scale: float = 1.0

    @property
    def width(self) -> int:
        return self.hidden.units.size

    def __call__(self, Z: Array) -> Array:
        H = self.hidden.states(Z, self.relevance)
        if self.length_scale == 1.0 and not np.any(self.origin):
            return H
        return (H - self.origin) / self.length_scale


@dataclass(frozen=True, eq=False)
class Term:
    """One part at fixed hyperparameters."""

    states: Features
    kernel: Kernel
    share: float = 1.0


@dataclass(frozen=True, eq=False)
class Covariance:
    """Σ share·kernel(states) + constant, in units of the squared amplitude."""

    terms: tuple[Term, ...]
    constant: float = 0.0

    def states(self, Z: Array) -> list[Array]:
        return [term.states(Z) for term in self.terms]

    def matrix(self, left: list[Array], right: list[Array]) -> Array:
        total = None
        for term, first, second in zip(self.terms, left, right, strict=True):
            block = term.kernel.matrix(first, second)
            if term.share != 1.0:
                block *= term.share
            total = block if total is None else np.add(total, block, out=total)
        assert total is not None
        return np.add(total, self.constant, out=total) if self.constant else total

    def times(self, left: list[Array], right: list[Array], columns: Array) -> Array:
        """`matrix` times some columns. A linear part needs no matrix for it."""
        total = self.constant * columns.sum(axis=0)
        for term, first, second in zip(self.terms, left, right, strict=True):
            if term.kernel.is_linear:
                total = total + term.share * matmul(first, matmul(second.T, columns))
            else:
                total = total + term.share * matmul(term.kernel.matrix(first, second), columns)
        return total

    def diagonal(self, states: list[Array]) -> Array:
        parts = (term.share * term.kernel.diagonal(H) for term, H in zip(self.terms, states, strict=True))
        return np.add.reduce(list(parts)) + self.constant


@dataclass(frozen=True, eq=False)
class Part:
    """A kernel over one layer's states."""

    name: str
    hidden: HiddenMap
    kernel: Kernel
    distance: float = 1.0
    """The root mean square distance between two training rows' states, with every input at relevance 1."""

    def measured(self, Z: Array) -> "Part":
        return replace(self, distance=float(np.sqrt(2.0 * self.hidden.states(Z).var(axis=0).sum())) or 1.0)


@dataclass(frozen=True)
class Design:
    """The parts that an estimator's arguments ask for."""

    parts: tuple[Part, ...]
    rival_kernels: tuple[tuple[Kernel, ...], ...] = ()
    """Paths of other kernels to try for the main part."""
    smoothest_kernel: Kernel | None = None
    """For the main part, in a second search where there is little noise."""
    roughest_kernel: Kernel | None = None
    """For the main part, where a large table's rows lie close enough to show such detail."""
    may_drop_parts: bool = False
    may_add_forest: bool = False


@dataclass(frozen=True, eq=False)
class SumOfParts:
    """f = centre + level + amplitude·Σ √shareₚ·fₚ, where each fₚ is a Gaussian process of about unit variance.

    The shares are the softmax of twice `part_weight`. Input j's scale in part p is relevanceⱼ·exp(part_relevanceₚⱼ),
    so the parts' scales are shrunk towards a shared one. The level is normal, with deviation `spread`.
    """

    parts: tuple[Part, ...]
    centre: Array
    """(L,)."""
    spread: float
    """The rough size of f, which the priors are relative to."""
    learns_relevance: bool
    reference: Array
    """Some encoded training rows, on which the states are centred."""
    has_groups: bool = False
    """Whether the rows of a group also share a normal effect, with deviation `group_deviation`."""

    jitter = JITTER

    @property
    def is_linear(self) -> bool:
        return all(part.kernel.is_linear for part in self.parts)

    @property
    def names(self) -> list[str]:
        return [part.name for part in self.parts]

    @property
    def n_inputs(self) -> int:
        return self.parts[0].hidden.n_inputs

    def length_name(self, index: int) -> str | None:
        """The first part is the model's main one, and its length scale has the plain name."""
        if not self.parts[index].kernel.has_length_scale:
            return None
        return "length_scale" if index == 0 else f"{self.parts[index].name}_length_scale"

    def parameters(self) -> dict[str, Parameter]:
        shape = len(self.parts), self.n_inputs
        # Weights grow large where nearly collinear units must cancel, so a linear readout needs more room.
        room = 1.5 if self.parts[0].kernel.is_linear else 1.0
        found = {"amplitude": Parameter.log_normal(self.spread, room)}
        for index, part in enumerate(self.parts):
            if name := self.length_name(index):
                found[name] = Parameter.log_normal((_OTHER_REACH if index else _MAIN_REACH) * part.distance / np.e, 1.0)
        if len(self.parts) > 1:
            found["part_weight"] = _normal(shape[:1], PART_WEIGHT_WIDTH * room, "part")
        if self.learns_relevance:
            found["relevance"] = Parameter.log_normal(np.ones(self.n_inputs), RELEVANCE_WIDTH, ("input",))
        if self.learns_relevance and len(self.parts) > 1:
            found["part_relevance"] = _normal(shape, PART_RELEVANCE_WIDTH, "part", "input")
        if self.has_groups:
            found["group_deviation"] = Parameter(0.5 * self.spread, Prior("Gamma", alpha=2.0, beta=2.0 / self.spread))
        return found

    def shares(self, point: Point) -> Array:
        return softmax(2.0 * point["part_weight"]) if len(self.parts) > 1 else np.ones(1)

    def relevance(self, point: Point, index: int) -> Array | None:
        if "part_relevance" in point:
            return point["relevance"] * np.exp(point["part_relevance"][index])
        return point.get("relevance")

    def length(self, point: Point, index: int) -> float:
        """What a part's states are divided by. A linear kernel then has unit variance at relevance 1."""
        part, name = self.parts[index], self.length_name(index)
        return float(point[name]) if name else part.distance / np.sqrt(2.0) if part.kernel.is_linear else 1.0

    def covariance(self, point: Point) -> Covariance:
        terms = []
        for index, (part, share) in enumerate(zip(self.parts, self.shares(point), strict=True)):
            relevance = self.relevance(point, index)
            origin = part.hidden.states(self.reference, relevance).mean(axis=0)
            states = Features(part.hidden, relevance, origin, self.length(point, index))
            terms.append(Term(states, part.kernel, float(share)))
        return Covariance(tuple(terms), float(self.spread / point["amplitude"]) ** 2)

    def chained(self, point: Point, sizes: Array, scales: Array) -> Point:
        """Derivatives in the free coordinates, from those in each part's log amplitude (P, ...) and log scales.

        `scales` is (P, 1 + inputs, ...): the length scale, then each input's.
        """
        found = {"amplitude": sizes.sum(axis=0)}
        found |= {name: scales[index, 0] for index in range(len(self.parts)) if (name := self.length_name(index))}
        found["part_weight"] = sizes - np.multiply.outer(self.shares(point), sizes.sum(axis=0))
        return found | {"relevance": scales[:, 1:].sum(axis=0), "part_relevance": scales[:, 1:]}

    def keeping(self, kept: Mask, point: Point) -> tuple["SumOfParts", Point]:
        """Fewer parts, and the point at which each of them is unchanged."""
        fewer = replace(self, parts=tuple(part for part, keep in zip(self.parts, kept, strict=True) if keep))
        moved = point | {"amplitude": point["amplitude"] * np.sqrt(self.shares(point)[kept].sum())}
        moved["part_weight"] = point["part_weight"][kept] - point["part_weight"][kept].mean()
        if "part_relevance" in point:
            moved["part_relevance"] = own = point["part_relevance"][kept]
            moved["relevance"] = point["relevance"] * np.exp(own[0] * (len(own) == 1))
        gone = self.parameters().keys() - fewer.parameters().keys()
        return fewer, {name: np.asarray(value) for name, value in moved.items() if name not in gone}


def _normal(shape: tuple[int, ...], width: float, *dims: str) -> Parameter:
    return Parameter(np.zeros(shape), Prior("Normal", mu=0.0, sigma=width), is_positive=False, dims=dims)

"""A tree of kernels, multiplied out into a sum of products."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from math import prod
from typing import NamedTuple, cast

import numpy as np

from ..hidden.linear import ChosenInputs
from ..linalg.arrays import Array, Cached, Math, Tensor, matmul
from ..priors import Parameter, Point
from ..table.rows import Inputs
from .base import Fixed, Kernel
from .leaves import GivenGroups, Leaf

PART_WEIGHT_WIDTH, RELEVANCE_WIDTH, PART_RELEVANCE_WIDTH = 1.0, 0.8, 0.5
"""The priors' standard deviations, on a logarithmic scale."""


@dataclass(frozen=True, eq=False)
class Part:
    """A product of leaves, with the fixed ones last, and those of groups last among them."""

    leaves: tuple[Leaf, ...]
    share: Tensor = 1.0
    """Of the squared amplitude."""

    def __str__(self) -> str:
        return " * ".join(map(str, self.leaves))

    @property
    def name(self) -> str:
        return " * ".join(leaf.name for leaf in self.leaves if leaf.name)

    @property
    def is_shared(self) -> bool:
        """Whether it is one function of the inputs for all the rows' `groups`."""
        return self.factor is None

    @property
    def is_effect(self) -> bool:
        """Whether it has nothing to learn but its size, as a constant within each group has."""
        return self.leaves[0].kernel.is_fixed

    @property
    def factor(self) -> int | None:
        """The factor of the rows' `groups` that it belongs to, if it is not shared."""
        return next((leaf.factor for leaf in self.leaves if isinstance(leaf, GivenGroups)), None)

    @property
    def leaves_within_groups(self) -> tuple[Leaf, ...]:
        return tuple(leaf for leaf in self.leaves if not isinstance(leaf, GivenGroups))

    @property
    def is_linear(self) -> bool:
        """Whether its states are features, whose inner product it is."""
        return len(self.leaves) == 1 and self.leaves[0].kernel.is_linear

    def states(self, rows: Inputs, math: Math = np) -> list[Tensor]:
        return [leaf.states(rows, math) for leaf in self.leaves]

    def matrix(self, left: list[Array], right: list[Array]) -> Array:
        factors = (leaf.matrix(*pair) for leaf, *pair in zip(self.leaves, left, right, strict=True))
        return reduce(operator.imul, chain(factors, [self.share]))

    def diagonal(self, states: list[Array]) -> Array:
        return self.share * prod(leaf.kernel.diagonal(H) for leaf, H in zip(self.leaves, states, strict=True))

    def places(self, Z: Array) -> Array:
        """Points that lie close together where the rows are alike."""
        return np.hstack([leaf.kernel.places(leaf.states(Inputs(Z))) for leaf in self.leaves])


@dataclass(frozen=True, eq=False)
class States:
    """Some rows, as the leaves of each part see them."""

    n_rows: int
    by_part: dict[str, list[Array]]

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, part: Part) -> list[Array]:
        return self.by_part[part.name]

    def take(self, rows: slice) -> "States":
        by_part = {name: [each[rows] for each in leaves] for name, leaves in self.by_part.items()}
        return States(len(range(self.n_rows)[rows]), by_part)


class Slopes(NamedTuple):
    """Derivatives in one part's hyperparameters, taken in the logarithms of the positive ones."""

    size: Tensor
    """In the part's deviation."""
    relevance: Array
    by_leaf: dict[str, dict[str, Array]]


@dataclass(frozen=True, eq=False)
class Covariance(Cached):
    """Σ share·Π kernel(states), in units of the squared amplitude. Covariances add and multiply.

    The parts' shares are the softmax of twice `part_weight`, but an effect has a deviation of its own. Input
    j's scale in part p is relevanceⱼ·exp(part_relevanceₚⱼ), so the parts' scales are shrunk towards a shared one.
    """

    parts: tuple[Part, ...]
    """Effects come last."""

    @classmethod
    def of(cls, leaf: Leaf) -> "Covariance":
        return cls((Part((leaf,)),))

    @classmethod
    def _of_parts(cls, parts: Iterable[Part]) -> "Covariance":
        """A part that comes twice is the same as once, since its size is learned."""
        return cls(tuple(sorted({part.name: part for part in parts}.values(), key=lambda part: part.is_effect)))

    def __add__(self, other: "Covariance") -> "Covariance":
        return self._of_parts(self.parts + other.parts)

    def __mul__(self, other: "Covariance") -> "Covariance":
        products = (first.leaves + second.leaves for first in self.parts for second in other.parts)
        in_order = (sorted(leaves, key=lambda leaf: (leaf.kernel.is_fixed, leaf.is_group)) for leaves in products)
        return self._of_parts(Part(tuple(leaves)) for leaves in in_order)

    def __str__(self) -> str:
        return " + ".join(map(str, self.parts))

    def mapped(self, change: Callable[[Leaf], Leaf]) -> "Covariance":
        return Covariance(tuple(replace(part, leaves=tuple(map(change, part.leaves))) for part in self.parts))

    def with_main_kernel(self, kernel: Kernel) -> "Covariance":
        return self.mapped(lambda leaf: replace(leaf, kernel=kernel) if leaf.name == self.main.name else leaf)

    @property
    def main(self) -> Leaf:
        return self.parts[0].leaves[0]

    @property
    def weighted_parts(self) -> tuple[Part, ...]:
        """Those that share the amplitude: the first, and all that are not effects."""
        return self.parts[0], *(part for part in self.parts[1:] if not part.is_effect)

    @property
    def effects(self) -> tuple[Part, ...]:
        return self.parts[len(self.weighted_parts) :]

    @property
    def shared(self) -> "Covariance":
        """Without what belongs to each of the rows' `groups`. It takes the same states."""
        return Covariance(tuple(part for part in self.parts if part.is_shared))

    @property
    def by_factor(self) -> dict[int, "Covariance"]:
        """What belongs to the groups of each factor."""
        factors = sorted({part.factor for part in self.parts if part.factor is not None})
        return {k: Covariance(tuple(part for part in self.parts if part.factor == k)) for k in factors}

    @property
    def is_linear(self) -> bool:
        return all(part.is_linear for part in self.parts)

    @property
    def label_inputs(self) -> list[int]:
        """The encoded inputs that hold the labels of groups."""
        units = (leaf.hidden.units for part in self.parts for leaf in part.leaves if leaf.is_group)
        return [position for each in units if type(each) is ChosenInputs for position in each.positions]

    # Hyperparameters

    @cached_property
    def _leaf_parameters(self) -> dict[str, dict[str, tuple[str, Parameter]]]:
        leaves = {leaf.name: leaf for part in self.parts for leaf in part.leaves}
        counts = Counter(name for leaf in leaves.values() for name in leaf.own_parameters)
        found = {}
        for leaf in leaves.values():
            is_main = leaf.name == self.main.name
            own = leaf.kernel.scale_parameters(leaf.distance, is_main) | leaf.own_parameters
            found[leaf.name] = {
                name: (name if is_main or counts[name] == 1 else f"{leaf.name}_{name}", parameter)
                for name, parameter in own.items()
            }
        return found

    def names(self, leaf: str) -> dict[str, str]:
        """The model's name for each parameter of a leaf: plain for the main leaf's, and for one that no other has."""
        return {own: name for own, (name, _) in self._leaf_parameters[leaf].items()}

    @property
    def deviations(self) -> list[str]:
        """The names of the effects' deviations."""
        return [f"{part.name.replace(' * ', '_')}_deviation" for part in self.effects]

    @property
    def minor_length_scales(self) -> list[str]:
        """The names of all but the main leaf's."""
        others = (self.names(leaf) for leaf in self._leaf_parameters if leaf != self.main.name)
        return [names["length_scale"] for names in others if "length_scale" in names]

    def parameters(self, spread: Array, room: float, pooling: float | None) -> dict[str, Parameter]:
        """`room` multiplies the width of the weights' prior, and `pooling` divides those of the relevances, if any."""
        n_parts, n_inputs = len(self.weighted_parts), self.main.hidden.n_inputs
        found = dict(pair for own in self._leaf_parameters.values() for pair in own.values())
        if n_parts > 1:
            found["part_weight"] = Parameter.normal(n_parts, PART_WEIGHT_WIDTH * room, ("part",))
        if pooling is not None and any(leaf.takes_relevance for part in self.parts for leaf in part.leaves):
            found["relevance"] = Parameter.log_normal(np.ones(n_inputs), RELEVANCE_WIDTH / pooling, ("input",))
            if n_parts > 1:
                width = PART_RELEVANCE_WIDTH / pooling
                found["part_relevance"] = Parameter.normal((n_parts, n_inputs), width, ("part", "input"))
        for name, part in zip(self.deviations, self.effects, strict=True):
            found[name] = cast(Fixed, part.leaves[0].kernel).deviation(spread)
        return found

    def input_scales(self, point: Point) -> Array:
        """Each encoded input's relevance, as all the parts share it. One that no leaf measures has none."""
        measuring = [leaf for part in self.parts for leaf in part.leaves if not leaf.is_group] or [self.main]
        return np.max([leaf.hidden.scales(point.get("relevance")) for leaf in measuring], axis=0)

    def _weights(self, point: Point, math: Math = np) -> Tensor:
        if "part_weight" not in point:
            return np.ones(1)
        raw = math.exp(2.0 * (point["part_weight"] - point["part_weight"].max()))
        return raw / raw.sum()

    def at(self, point: Point, reference: Array, math: Math = np) -> "Covariance":
        """At these hyperparameters, with the states centred on the `reference` rows."""
        parts, weights = [], self._weights(point, math)
        for p, part in enumerate(self.weighted_parts):
            relevance = point.get("relevance")
            if "part_relevance" in point:
                relevance = point["relevance"] * math.exp(point["part_relevance"][p])
            leaves = (
                leaf.at({own: point[name] for own, name in self.names(leaf.name).items()}, relevance, reference, math)
                for leaf in part.leaves
            )
            parts.append(Part(tuple(leaves), weights[p]))
        for part, name in zip(self.effects, self.deviations, strict=True):
            parts.append(replace(part, share=(point[name] / point["amplitude"]) ** 2))
        return Covariance(tuple(parts))

    def chained(self, point: Point, slopes: Sequence[Slopes]) -> Point:
        """The derivatives in its hyperparameters at a fixed amplitude, from those in each part's own."""
        weighted, effects = slopes[: len(self.weighted_parts)], slopes[len(self.weighted_parts) :]
        found: Point = {name: each.size for name, each in zip(self.deviations, effects, strict=True)}
        for each in weighted:
            for leaf, own_slopes in each.by_leaf.items():
                for own, name in self.names(leaf).items():
                    found[name] = found.get(name, 0.0) + own_slopes[own]
        sizes, relevance = np.array([each.size for each in weighted]), np.array([each.relevance for each in weighted])
        found["part_weight"] = sizes - np.multiply.outer(self._weights(point), sizes.sum(axis=0))
        return found | {"relevance": relevance.sum(axis=0), "part_relevance": relevance}

    # Matrices

    def states(self, rows: Inputs) -> States:
        return States(len(rows), {part.name: part.states(rows) for part in self.parts})

    def matrix(self, left: States, right: States) -> Array:
        return reduce(operator.iadd, (part.matrix(left[part], right[part]) for part in self.parts))

    def diagonal(self, states: States) -> Array:
        return reduce(np.add, (part.diagonal(states[part]) for part in self.parts))

    def times(self, left: States, right: States, columns: Array) -> Array:
        """`matrix` times some columns. A linear part needs no matrix for it."""
        total = np.zeros((len(left), columns.shape[1]))
        for part in self.parts:
            if part.is_linear:
                total += part.share * matmul(left[part][0], matmul(right[part][0].T, columns))
            else:
                total += matmul(part.matrix(left[part], right[part]), columns)
        return total

    def features(self, states: States) -> Array:
        """Of a linear covariance: F with FFᵀ its matrix."""
        return np.hstack([states[part][0] * np.sqrt(part.share) for part in self.parts])

    def weight_scales(self, math: Math = np) -> Tensor:
        """Of a linear covariance: each feature, over the centred hidden state that it comes from."""
        by_part = math.stack([math.sqrt(part.share) / part.leaves[0].length_scale for part in self.parts])
        sizes = [part.leaves[0].hidden.units.size for part in self.parts]
        return by_part[np.repeat(np.arange(len(sizes)), sizes)]

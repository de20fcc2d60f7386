"""A description of a readout's PyMC graph, which needs no PyMC until it is built."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..linalg.arrays import Array, Mask
from ..priors import Evidence, Parameter, Point, Prior, flatten, unflatten


@dataclass(frozen=True, eq=False)
class Graph:
    """Priors on the entries of `point`, and the evidence as their likelihood.

    Optimisers and samplers move a vector of free coordinates, in which a positive parameter is its logarithm.
    """

    evidence: Evidence
    parameters: dict[str, Parameter]
    point: Point
    """Names the free parameters, and gives their shapes and a start."""
    coords: dict[str, list[str]]

    @property
    def priors(self) -> dict[str, Prior]:
        return {name: self.parameters[name].prior for name in self.point}

    @cached_property
    def is_positive(self) -> Mask:
        """For each free coordinate."""
        flags = [self.parameters[name].is_positive for name in self.point]
        return np.repeat(flags, [value.size for value in self.point.values()])

    def free(self, point: Point | None = None) -> Array:
        vector = flatten(self.point if point is None else point, self.point)
        return np.log(vector, out=vector, where=self.is_positive)

    def point_at(self, free: Array) -> Point:
        return unflatten(np.exp(free, out=free.copy(), where=self.is_positive), self.point)

    @property
    def labels(self) -> list[str]:
        """A name for each free coordinate."""
        labels = []
        for name, value in self.point.items():
            for index in np.ndindex(value.shape):
                entry = ", ".join(self.coords[dim][i] for dim, i in zip(self.parameters[name].dims, index, strict=True))
                labels.append(f"{name}[{entry}]" if index else name)
        return labels


@dataclass(frozen=True, eq=False)
class Chains:
    values: dict[str, Array]
    """(chain, draw, ...) for each hyperparameter."""
    statistics: dict[str, Array]
    """(chain, draw) for each of the sampler's statistics."""
    seed: int
    """For whatever is drawn given these draws, such as a linear readout's weights."""
    interpolated: bool = False
    """Whether the evidence was interpolated in the length scale."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values["amplitude"].shape[:2]

    def points(self, most: int | None = None) -> list[Point]:
        """The draws, chain after chain, thinned evenly to at most `most`."""
        total = self.shape[0] * self.shape[1]
        kept = np.linspace(0, total - 1, min(most or total, total)).round().astype(int)
        return [self._point(index) for index in kept]

    def extremes(self) -> list[Point]:
        """The draws at which some parameter is least or greatest: where a shortcut errs most."""
        table = np.column_stack([values.reshape(self.shape[0] * self.shape[1], -1) for values in self.values.values()])
        return [self._point(index) for index in np.union1d(table.argmin(axis=0), table.argmax(axis=0))]

    def followed_by(self, later: "Chains") -> "Chains":
        values, statistics = (
            {name: np.concatenate([first[name], second[name]], axis=1) for name in first}
            for first, second in ((self.values, later.values), (self.statistics, later.statistics))
        )
        return replace(self, values=values, statistics=statistics)

    def _point(self, index: int) -> Point:
        return {name: np.asarray(values[divmod(index, self.shape[1])]) for name, values in self.values.items()}

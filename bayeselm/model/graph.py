"""A description of a readout's PyMC graph, which needs no PyMC until it is built."""

from dataclasses import dataclass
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

"""A description of a readout's PyMC graph, which needs no PyMC until it is built."""

from dataclasses import dataclass

import numpy as np

from ..priors import Prior
from ..solvers.hyperparameters import Evidence, Point

DIMENSIONS = {"amplitude": "output", "noise": "output", "relevance": "input"}


@dataclass(frozen=True, eq=False)
class Graph:
    """Priors on the entries of `point`, and the evidence as their likelihood."""

    evidence: Evidence
    priors: dict[str, Prior]
    point: Point
    """Names the free parameters, and gives their shapes and a start."""
    coords: dict[str, list[str]]

    @property
    def labels(self) -> list[str]:
        """A name for each entry of the flattened point."""
        return [
            f"{name}[{self.coords[DIMENSIONS[name]][index[0]]}]" if index else name
            for name, value in self.point.items()
            for index in np.ndindex(value.shape)
        ]

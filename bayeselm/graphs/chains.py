"""A sampler's draws, as plain arrays."""

from dataclasses import dataclass, replace

import numpy as np

from ..linalg.arrays import Array
from ..priors import Point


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
        return next(iter(self.values.values())).shape[:2]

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

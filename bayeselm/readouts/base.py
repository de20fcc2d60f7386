"""What every fitted readout offers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..data.rows import EncodedRows
from ..inference.chains import Chains
from ..likelihoods.forecast import AnyForecast
from ..linalg.arrays import Array, Cached, Indices, blocks
from ..priors import Point, Prior

CHUNK_ROWS = 2_048


@dataclass(frozen=True, eq=False, kw_only=True)
class Readout(Cached):
    """A posterior at the best hyperparameters and, if they were sampled, the draws to average over."""

    point: Point
    kernel: str = "linear"
    approximation: str = "exact"
    priors: dict[str, Prior] = field(default_factory=dict)
    """Of the hyperparameters in the last graph; a relevance learned before it, on fewer rows, is not among them."""
    log_evidence: float | None = None
    graph_rows: int = 0
    """How many rows that graph was given, before exact copies were dropped."""
    widening: Array = field(default_factory=lambda: np.ones(1))
    """(g,): multiplies every predictive variance."""
    chains: Chains | None = None
    n_components: int = 100
    """How many of the draws a prediction averages over."""
    notes: tuple[str, ...] = ()
    positions: Indices | None = None
    """Of the rows that the posterior knows one by one, in order, unless those are all the table's rows."""

    @property
    def likelihood_name(self) -> Any:
        return "gaussian"

    @property
    def members(self) -> tuple["Readout", ...]:
        """The readouts that were fitted independently."""
        return (self,)

    @property
    def outliers(self) -> Indices:
        return np.zeros(0, dtype=np.intp)

    @property
    def part_shares(self) -> dict[str, float]:
        """The share of the fitted function's variance that each part gives, if there are several."""
        return {}

    @property
    def takes_exposure(self) -> bool:
        return False

    @property
    def deviation(self) -> Array:
        """The rough size of the latent function, for each output or for all."""
        raise NotImplementedError

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The names of the axes of those hyperparameters that are arrays."""
        return {"amplitude": ("output",), "noise": ("output",), "ridge": ("output",), "relevance": ("input",)}

    @property
    def coords(self) -> dict[str, list[str]]:
        """The labels of any axes beyond the inputs and outputs."""
        return {}

    def is_positive(self, name: str) -> bool:
        """Whether a hyperparameter is sampled as its logarithm."""
        return True

    def shown(self, values: Point) -> Point:
        """Hyperparameters as users see them. They may have leading axes of draws."""
        return values

    def forecast(self, Z: Array, exposure: Array | None = None) -> AnyForecast:
        raise NotImplementedError

    def mean(self, Z: Array, exposure: Array | None = None) -> Array:
        return self.forecast(Z, exposure).mean()

    def check(self, Z: Array) -> None:
        """Fail if the parts of a loaded readout do not fit together."""
        raise NotImplementedError

    def held_out(self, rows: EncodedRows, points: Sequence[Point] | None = None) -> AnyForecast:
        """Some training rows, each predicted from the rest: at the best hyperparameters, or at each of `points`."""
        raise NotImplementedError

    def covariance(self, Z: Array, component: int, output: int) -> Array:
        """Of the latent function."""
        raise NotImplementedError

    def group_variance(self, Z: Array, component: int) -> Array:
        """The part of each row's latent variance that is its new group's own effect."""
        return np.zeros(len(Z))

    def can_take(self, rows: EncodedRows) -> bool:
        """Whether its likelihood allows the targets of further rows."""
        return True

    def extended(self, rows: EncodedRows, guide: Any = None) -> Self:
        """Given further rows, at the same hyperparameters.

        A stream passes its first readout as `guide`. The result then does not depend on how the rows are cut into
        chunks, and does not grow with them.
        """
        raise NotImplementedError

    def known_rows(self) -> EncodedRows | None:
        """The training rows, if it keeps them all."""
        raise NotImplementedError

    def _places(self, rows: EncodedRows) -> tuple[EncodedRows, np.ndarray]:
        """The rows with their places in the posterior as positions, and which of them it knows."""
        if self.positions is None:
            return rows, np.ones(len(rows), dtype=bool)
        places = np.minimum(np.searchsorted(self.positions, rows.positions), len(self.positions) - 1)
        return replace(rows, positions=places), self.positions[places] == rows.positions


def by_chunks(moments: Callable[[Array], Iterable[Array]], Z: Array) -> tuple[Array, ...]:
    return in_chunks(lambda rows: moments(Z[rows]), len(Z))


def in_chunks(moments: Callable[[slice], Iterable[Array]], n_rows: int) -> tuple[Array, ...]:
    chunks = [moments(rows) for rows in blocks(n_rows, CHUNK_ROWS)]
    return tuple(np.concatenate(parts) for parts in zip(*chunks, strict=True))

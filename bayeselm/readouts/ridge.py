"""The ELM's readout: ridge regression on hidden states, whose noise is its leave-one-out error."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..data.rows import EncodedRows, Inputs
from ..hidden.units import HiddenMap
from ..likelihoods.forecast import Forecast
from ..likelihoods.joint import Covariance
from ..linalg.arrays import Array, blocks, gram, matmul
from ..linalg.sums import RowSums, Spectrum
from .base import LatentReadout

_CHUNK_ROWS = 2_048


@dataclass(frozen=True, eq=False, kw_only=True)
class RidgeReadout(LatentReadout):
    """One eigendecomposition serves every ridge. It claims no latent variance: its noise covers all its error."""

    hidden: HiddenMap
    spectrum: Spectrum
    spread: Array
    has_leverage: bool = False
    """Whether a row's leverage stands in for a latent variance."""

    @property
    def ridge(self) -> Array:
        return np.atleast_1d(self.point["ridge"])

    @property
    def noise_variance(self) -> Array:
        return np.atleast_1d(self.point["noise"]) ** 2

    @property
    def member_weights(self) -> dict[str, float]:
        return {"least squares": 1.0}

    @property
    def deviation(self) -> Array:
        return self.spread

    @cached_property
    def _weights(self) -> Array:
        return matmul(self.spectrum.basis, self.spectrum.rotated_weights(self.ridge))

    def plain_mean(self, rows: Inputs) -> Array:
        chunks = (
            self.hidden.states(rows.Z[each]) - self.spectrum.state_origin for each in blocks(len(rows), _CHUNK_ROWS)
        )
        return np.concatenate([matmul(H, self._weights) for H in chunks]) + self.spectrum.target_origin

    def _rotated(self, Z: Array) -> Array:
        return self.spectrum.rotate(self.hidden.states(Z))

    def plain_forecast(self, rows: Inputs) -> Forecast:
        leverage = np.zeros((len(rows), len(self.ridge)))
        for each in blocks(len(rows), _CHUNK_ROWS) if self.has_leverage else ():
            leverage[each] = (
                matmul(self._rotated(rows.Z[each]) ** 2, self.spectrum.damping(self.ridge)) + 1.0 / self.spectrum.count
            )
        return Forecast.gaussian(
            self.plain_mean(rows)[None], (leverage * self.noise_variance)[None], self.noise_variance[None, None]
        )

    def covariance(self, rows: Inputs) -> Covariance:
        def among(some: Any, component: int, output: int) -> tuple[Array, Array]:
            g, rotated = output % len(self.ridge), self._rotated(rows.Z[some])
            root = np.column_stack(
                [
                    rotated * np.sqrt(self.spectrum.damping(self.ridge)[:, g]),
                    np.full(len(rotated), self.spectrum.count**-0.5),
                ]
            )
            root *= np.sqrt(self.noise_variance[g]) * self.has_leverage
            return gram(root.T), root

        return among

    def leave_one_out(self, rows: EncodedRows) -> Forecast:
        """A row's group is left out with it."""
        share = np.full(len(self.ridge), 1.0 / self.spectrum.count)
        _, first, places = np.unique(rows.positions, return_index=True, return_inverse=True)  # Copies share theirs.
        units = rows[first]
        residuals = self.spectrum.leave_one_out(
            self._rotated(units.Z), units.Y, self.ridge, share, units.counted_weights, units.groups
        )[0][places]
        noise = self.noise_variance / (np.ones((1, 1)) if rows.weights is None else rows.weights)
        return Forecast.gaussian((rows.Y - residuals)[None], np.zeros((1, len(rows), len(self.ridge))), noise[None])

    def with_doubt(self) -> Self:
        return replace(self, has_leverage=True)

    def extended(self, rows: EncodedRows, first: Any = None) -> Self:
        old = self.spectrum.as_sums(factored=not self.ridge.any())
        sums = old.merge(RowSums.of(self.hidden.states(rows.Z), rows.Y, old.factored, rows.weights))
        return replace(self, spectrum=Spectrum.of(sums, rows.Y.shape[1]))

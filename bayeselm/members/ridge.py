"""The ELM's readout: ridge regression on hidden states, whose noise is its leave-one-out error."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, Self

import numpy as np

from ..budget import Budget
from ..distributions.forecast import Forecast
from ..distributions.joint import JointCovariance
from ..errors import InputError
from ..hidden.units import HiddenMap
from ..linalg.arrays import Array, Indices, blocks, gram, matmul
from ..linalg.sums import RowSums, Spectrum
from ..priors import Point
from ..table.rows import EncodedRows, Inputs
from ..table.support import target_spread
from ..training import Training, representative
from .base import LatentMember

_CHUNK_ROWS = 2_048
_RELATIVE_RIDGES = np.geomspace(1e1, 1e-12, 27)


@dataclass(frozen=True, eq=False, kw_only=True)
class Ridge(LatentMember):
    """One eigendecomposition serves every ridge. It claims no latent variance: its noise covers all its error."""

    hidden: HiddenMap
    spectrum: Spectrum
    spread: Array
    ridge: Array
    noise: Array
    """These three have one entry for each output, or one for all the classes."""
    has_leverage: bool = False
    """Whether a row's leverage stands in for a latent variance."""

    @property
    def point(self) -> Point:
        return {"ridge": self.ridge.squeeze(), "noise": self.noise.squeeze()}

    @property
    def noise_variance(self) -> Array:
        return self.noise**2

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

    def covariance(self, rows: Inputs) -> JointCovariance:
        def among(some: Indices | slice, component: int, output: int) -> tuple[Array, Array]:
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

    def draw_weights(self, noise: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Given draws of the noise (S, outputs or 1): those of the weights on the centred states, and of the level."""
        standard = rng.normal(size=(len(noise), self.spectrum.basis.shape[1], self._weights.shape[1]))
        scatter = self.spectrum.basis @ (standard * np.sqrt(self.spectrum.damping(self.ridge)) * noise[:, None])
        shifts = noise * rng.normal(size=(len(noise), self._weights.shape[1])) / np.sqrt(self.spectrum.count)
        return self._weights + scatter, self.spectrum.target_origin + shifts

    def with_doubt(self) -> Self:
        return replace(self, has_leverage=True)

    def extended(self, rows: EncodedRows, first: Any = None) -> Self:
        old = self.spectrum.as_sums(factored=not self.ridge.any())
        sums = old.merge(RowSums.of(self.hidden.states(rows.Z), rows.Y, old.factored, rows.weights))
        return replace(self, spectrum=Spectrum.of(sums, rows.Y.shape[1]))


def fit_least_squares(training: Training, ridge: float | str) -> Ridge:
    if ridge != "auto" and not (isinstance(ridge, Real) and 0.0 <= float(ridge) < np.inf):
        raise InputError(f'ridge must be "auto", zero or a positive number; got {ridge!r}.')
    sums = training.reduce(partial(state_sums, training.hidden, ridge == 0), RowSums.merge)
    return solve_least_squares(training, sums, ridge)


def state_sums(hidden: HiddenMap, factored: bool, rows: EncodedRows) -> RowSums:
    return RowSums.through(hidden.states, hidden.units.size, rows.Z, rows.Y, factored, rows.counted_weights)


def solve_least_squares(training: Training, sums: RowSums, ridge: float | str) -> Ridge:
    """Choose the ridge by the exact leave-one-out error of some rows, which also serves as the noise."""
    are_classes, rows = training.are_classes, validation_rows(training.sample, training.are_classes)
    spectrum = Spectrum.of(sums, rows.Y.shape[1])
    weights = np.ones((len(rows), 1)) if rows.weights is None else rows.weights
    n_groups = 1 if are_classes else rows.Y.shape[1]
    intercept_share = np.full(n_groups, 1.0 / spectrum.count)
    rotated = spectrum.rotate(training.hidden.states(rows.Z))

    def errors(ridges: Array) -> Array:
        residuals = (
            spectrum.leave_one_out(rotated, rows.Y, each, intercept_share, rows.counted_weights, rows.groups)[0]
            for each in ridges
        )
        squares = [(weights * each**2).mean(axis=0) for each in residuals]
        return np.mean(squares, axis=1, keepdims=True) if are_classes else np.array(squares)

    if isinstance(ridge, str):
        grid = _RELATIVE_RIDGES * max(spectrum.eigenvalues.max(), 1e-12)
        table = errors(grid[:, None])
        ridges, noise = grid[table.argmin(axis=0)], table.min(axis=0)
    else:
        ridges = np.full(n_groups, float(ridge))
        noise = errors(ridges[None])[0]
    spread = target_spread(spectrum.target_variance, spectrum.target_origin, are_classes)
    deviation = np.sqrt(noise + (1e-9 * spread) ** 2)
    return Ridge(hidden=training.hidden, spectrum=spectrum, spread=spread, ridge=ridges, noise=deviation)


def validation_rows(rows: EncodedRows, are_classes: bool) -> EncodedRows:
    """The rows that a fit is validated on, with those that must be left out together as groups."""
    rows = replace(rows, groups=rows.folds(are_classes))
    return (
        representative(rows, Budget.learning_rows, are_classes)
        if rows.groups is None
        else rows.whole_groups(Budget.learning_rows)
    )

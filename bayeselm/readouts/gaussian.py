"""The papers' readouts: one part, and Gaussian noise of one width. Least squares is among them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..data.rows import EncodedRows
from ..kernels.base import Kernel, Linear
from ..likelihoods.forecast import Forecast
from ..linalg.arrays import Array, blocks
from ..priors import Point
from ..solvers.exact import ExactPosterior
from ..solvers.hyperparameters import Spread
from ..solvers.neighbours import NeighbourPosterior
from ..solvers.weight_space import LinearPosterior, NystromFeatures
from .base import CHUNK_ROWS, Readout, in_chunks

GaussianPosterior = ExactPosterior | NeighbourPosterior | LinearPosterior


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianReadout(Readout):
    posterior: GaussianPosterior
    spread: Spread

    @property
    def deviation(self) -> Array:
        return self.spread.deviation

    @property
    def kernel_object(self) -> Kernel:
        if not isinstance(posterior := self.posterior, LinearPosterior):
            return posterior.prior.covariance.terms[0].kernel
        return posterior.features.kernel if isinstance(posterior.features, NystromFeatures) else Linear()

    def _points(self) -> list[Point] | None:
        if self.chains is None:
            return None
        if self.approximation == "inducing":
            # The features were summed at the best scales, and a longer scale would have gone with a larger amplitude.
            held = {name: self.point[name] for name in self.chains.values if name not in ("amplitude", "noise")}
            return self.chains.given(held).points(self.n_components)
        return self.chains.points(self.n_components)

    def _posteriors(self, points: Sequence[Point] | None) -> Iterator[GaussianPosterior]:
        """One at a time, since each may hold an n×n factor."""
        return iter([self.posterior]) if points is None else (self.posterior.at(each, self.spread) for each in points)

    @cached_property
    def _mean_functions(self) -> list[Callable[[Array], Array]]:
        if self.chains is None:
            return [self.posterior.mean]
        return [posterior.mean_function() for posterior in self._posteriors(self._points())]

    def mean(self, Z: Array, exposure: Array | None = None) -> Array:
        functions = self._mean_functions
        chunks = (sum(mean(Z[rows]) for mean in functions) for rows in blocks(len(Z), CHUNK_ROWS))
        return np.concatenate(list(chunks)) / len(functions)

    def forecast(self, Z: Array, exposure: Array | None = None) -> Forecast:
        return self._forecast(self._points(), lambda posterior, rows: posterior.moments(Z[rows]), len(Z))

    def check(self, Z: Array) -> None:
        self.posterior.mean(Z)

    def held_out(self, rows: EncodedRows, points: Sequence[Point] | None = None) -> Forecast:
        placed = self._places(rows)[0]
        if isinstance(self.posterior, LinearPosterior) and rows.groups is not None:
            # A group is left out as a whole, so it must not be cut into chunks.
            mean, latent = self.posterior.leave_one_out(placed)
            forecast = self._forecast(None, lambda _, part: (mean[part], latent[part]), len(rows))
        else:
            forecast = self._forecast(points, lambda posterior, part: posterior.leave_one_out(placed[part]), len(rows))
        if rows.weights is None:
            return forecast
        return replace(forecast, values={"noise": forecast.values["noise"] / np.sqrt(rows.weights)})

    def _forecast(
        self,
        points: Sequence[Point] | None,
        moments: Callable[[GaussianPosterior, slice], tuple[Array, Array]],
        n_rows: int,
    ) -> Forecast:
        parts = [
            (*in_chunks(partial(moments, posterior), n_rows), posterior.noise_variance[None])
            for posterior in self._posteriors(points)
        ]
        means, latent, noise = map(np.array, zip(*parts, strict=True))
        return Forecast.gaussian(means, latent * self.widening, noise * self.widening)

    def covariance(self, Z: Array, component: int, output: int) -> Array:
        points = self._points()
        posterior = next(self._posteriors(points and [points[component % len(points)]]))
        return posterior.covariance(Z, output % self.spread.n_groups) * self.widening[output % len(self.widening)]

    def extended(self, rows: EncodedRows, guide: Any = None) -> "GaussianReadout":
        positions = None if self.positions is None else np.r_[self.positions, rows.positions]
        return replace(self, posterior=self.posterior.extended(rows.Z, rows.Y), positions=positions)

    def known_rows(self) -> EncodedRows | None:
        if isinstance(posterior := self.posterior, LinearPosterior):
            return None
        return EncodedRows(
            posterior.Z, posterior.Y, np.arange(len(posterior.Z)) if self.positions is None else self.positions
        )

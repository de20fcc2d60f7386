"""Measurements that stand for an interval: a rounded value for its bin, and a floor or a ceiling for all beyond it.

Tied values need a probability, not a density, which would grow without bound as the noise shrinks.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..linalg.arrays import Array, Mask, Math, Tensor
from ..priors import Parameter
from ..table.support import Support, ceiling_of, floor_of, step_of
from .base import Likelihood
from .measurement import Measurement
from .quadrature import Tilted


@dataclass(frozen=True, eq=False)
class Interval(Measurement):
    """A bin is narrow, so it counts as its middle with the variance of a uniform. That keeps normal sites exact."""

    inner: Measurement
    step: float = 0.0
    floor: float = -np.inf
    ceiling: float = np.inf

    @classmethod
    def around(cls, inner: Measurement, y: Array) -> Measurement:
        """With the step, the floor and the ceiling that these targets show, or `inner` if they show none."""
        low, high = inner.support
        step = step_of(y)
        floor = low if y.min() <= low else floor_of(y)
        ceiling = high if y.max() >= high else ceiling_of(y)
        return cls(inner, step, floor, ceiling) if step or floor > -np.inf or ceiling < np.inf else inner

    @classmethod
    def within(cls, likelihood: Likelihood, support: Support) -> Likelihood:
        """A fitted likelihood of measurements, made to stop where the target does. Any other is returned as it is."""
        if not isinstance(likelihood, Measurement):
            return likelihood
        low, high = likelihood.support
        tighter = {"floor": support.floor} if support.floor > low else {}
        tighter |= {"ceiling": support.ceiling} if support.ceiling < high else {}
        if not tighter:
            return likelihood
        return replace(likelihood if isinstance(likelihood, cls) else cls(likelihood), **tighter)  # type: ignore[arg-type]

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.inner.name

    @property
    def noise(self) -> Any:  # type: ignore[override]
        return self.inner.noise

    @property
    def support(self) -> tuple[float, float]:
        return max(self.floor, self.inner.support[0]), min(self.ceiling, self.inner.support[1])

    @property
    def atoms(self) -> tuple[float, ...]:
        return tuple(edge for edge in (self.floor, self.ceiling) if np.isfinite(edge))

    @property
    def is_additive(self) -> bool:
        return self.inner.is_additive and not self.atoms

    def is_beyond(self, y: Array) -> Mask:
        """A value at a limit of the transform needs a pile there, and the shift that goes with one."""
        return (y < self.floor) | (y > self.ceiling) | (self.inner.is_beyond(y) & ~np.isin(y, self.atoms))

    def coded(self, Y: Array) -> Array:
        return np.clip(Y, *self.support)

    def parameters(self, y: Array) -> dict[str, Parameter]:
        return self.inner.parameters(y)

    def link(self, y: Array) -> Array:
        return self.inner.link(y)

    def _bins(self, y: Tensor, math: Math = np, **values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each y on the latent scale: its middle, the variance of rounding, and the log of the transform's slope."""
        if not self.step:
            return self.inner.warp(y, math, **values), 0.0, self.inner.log_slope(y, math, **values)
        least, most = self.inner.support
        # A bin that would reach a limit of the transform stops short of it.
        ends = math.maximum(y - self.step / 2, (y + least) / 2), math.minimum(y + self.step / 2, (y + most) / 2)
        low, high = (self.inner.warp(end, math, **values) for end in ends)
        return (low + high) / 2, (high - low) ** 2 / 12.0, math.log((high - low) / self.step)

    def _edges(self, math: Math = np, **values: Tensor) -> tuple[Tensor, Tensor]:
        """The latent values beyond which y is recorded at its floor, and at its ceiling."""
        edges = np.float64(self.floor + self.step / 2), np.float64(self.ceiling - self.step / 2)
        low, high = (self.inner.warp(edge, math, **values) if np.isfinite(edge) else edge for edge in edges)
        return low, high

    def observed(self, z: Array, **values: Tensor) -> Array:
        y, half = self.inner.observed(z, **values), self.step / 2
        return np.where(y <= self.floor + half, self.floor, np.where(y >= self.ceiling - half, self.ceiling, y))

    def threshold(self, y: Array, **values: Tensor) -> Array:
        return np.clip(self.inner.threshold(y, **values), *self._edges(**values))

    def rounding(self, f: Array, **values: Tensor) -> Array | float:
        if not self.step:
            return 0.0
        near = np.maximum(self.inner.observed(f, **values), self.support[0] + self.step)
        return self._bins(self.coded(near), **values)[1]

    def exact_sites(self, y: Array, **values: Tensor) -> tuple[Array, Array] | None:
        middle, rounding, _ = self._bins(y, **values)
        found = self.noise.exact_sites(middle, **values)
        return None if found is None or np.isin(y, self.atoms).any() else (middle, found[1] + rounding)

    def tilted(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        middle, rounding, log_slope = self._bins(self.coded(y), **values)
        found = self.noise.tilted(middle, mean, variance + rounding, **values)
        found = found._replace(log_mass=found.log_mass + log_slope)
        is_low, is_high = y <= self.floor, y >= self.ceiling
        if not (is_low | is_high).any():
            return found
        low, high = self._edges(**values)
        ends = np.where(is_high, high, -np.inf), np.where(is_low, low, np.inf)
        return self.noise.between(*ends, mean, variance, **values).where(is_low | is_high, found)

    def edge(self, y: Tensor, side: Tensor) -> Tensor:
        """A row that is censored at a value outlasts all that are recorded there, as Kaplan and Meier have it."""
        return y + side * (self.step / 2)

    def tilted_interval(self, low: Array, high: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        return super().tilted_interval(self.edge(low, 1), self.edge(high, -1), mean, variance, **values)

    def log_predictive(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        found = super().log_predictive(y, mean, variance, **values)
        if self.step and (is_limit := np.isin(y, self.inner.support) & ~np.isin(y, self.atoms)).any():
            # No training row lay at this limit of the transform, but its bin has some probability.
            low, high = (self.inner.cdf(y + side * self.step / 2, mean, variance, **values) for side in (-1, 1))
            found = np.where(is_limit, np.log(np.maximum(high - low, 1e-300)), found)
        if (is_beyond := (y < self.floor) | (y > self.ceiling)).any():
            # Such a value shows that the floor or the ceiling was only guessed, so it is scored without them.
            unbounded = replace(self, floor=-np.inf, ceiling=np.inf)
            found = np.where(is_beyond, unbounded.log_predictive(y, mean, variance, **values), found)
        return found

    def normal_scores(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        low, high = self._edges(**values)
        is_expected = ((y == self.floor) & (mean < low)) | ((y == self.ceiling) & (mean > high))
        scores = super().normal_scores(y, mean, variance, **values)
        return np.where(
            is_expected, 0.0, np.where(self.is_beyond(y), self.inner.normal_scores(y, mean, variance, **values), scores)
        )

    def pymc_log_density(self, y: Tensor, f: Tensor, math: Math, **values: Tensor) -> Tensor:
        from .pymc_forms import pm

        (middle, rounding, log_slope), (low, high) = self._bins(y, math, **values), self._edges(math, **values)
        terms = self.noise.pymc_noise(middle, f, rounding, **values) + log_slope
        if np.isfinite(self.floor):
            terms = math.switch(y <= self.floor, pm.logcdf(self.noise.pymc_about(f, 0.0, **values), low), terms)
        if np.isfinite(self.ceiling):
            terms = math.switch(y >= self.ceiling, pm.logcdf(self.noise.pymc_about(-f, 0.0, **values), -high), terms)
        return terms

    def warp(self, y: Tensor, math: Math = np, **values: Tensor) -> Tensor:
        return self.inner.warp(y, math, **values)

    def describe(self, **values: Tensor) -> str:
        edges = (("below", self.floor), ("above", self.ceiling))
        piles = " or ".join(f"{word} {edge:g}" for word, edge in edges if np.isfinite(edge))
        inner = self.inner.describe(**values)
        return f"{inner}, and no value lies {piles}" if piles else inner

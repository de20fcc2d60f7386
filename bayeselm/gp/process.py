"""The latent function before any row is seen."""

from dataclasses import dataclass, replace

import numpy as np

from ..hidden.units import HiddenMap
from ..kernels.covariance import Covariance
from ..linalg.arrays import Array, Math, Tensor, matmul
from ..priors import Parameter, Point, Prior

JITTER = 1e-9
"""Times the squared amplitude, added to each row's noise so that every covariance factorises."""


ROUNDING = 1e-13
"""Times a covariance's largest entry, what covers its own rounding."""


_ROOM_FOR_WEIGHTS = 1.5
"""Widens a linear readout's priors, since weights grow large where nearly collinear units must cancel."""


@dataclass(frozen=True, eq=False)
class Process:
    """Each latent function is centre + trend + level + amplitude·g. The level is normal, and g has the covariance.

    `spread`, `amplitude` and `level` have one entry, or else one for each latent function.
    """

    covariance: Covariance
    centre: Array
    spread: Array
    """The rough size of the function, which the priors are relative to."""
    amplitude: Array
    level: Array
    """Its deviation."""
    reference: Array
    """Some encoded training rows, on which the states are centred."""
    trend: HiddenMap | None = None
    """Steps with positive weights, through which alone the inputs with a known direction act."""
    trend_weights: Array | None = None

    @classmethod
    def of(
        cls, covariance: Covariance, centre: Array, spread: Array, reference: Array, trend: HiddenMap | None = None
    ) -> "Process":
        return cls(covariance, centre, spread, np.atleast_1d(spread), np.atleast_1d(spread), reference, trend)

    @property
    def is_linear(self) -> bool:
        """Whether all that the rows' groups share is a linear readout."""
        return self.covariance.shared.is_linear

    @property
    def directed(self) -> list[int]:
        """The encoded inputs that have a known direction."""
        return [] if self.trend is None else np.unique(np.asarray(self.trend.units.sources)).tolist()

    @property
    def coords(self) -> dict[str, list[str]]:
        steps = {} if self.trend is None else {"step": [str(k) for k in range(self.trend.units.size)]}
        return {"part": [part.name for part in self.covariance.weighted_parts]} | steps

    def parameters(self, pooling: float | None = 1.0) -> dict[str, Parameter]:
        """`pooling` draws the inputs' relevances together. With None, they are not learned."""
        spread, room = self.spread, _ROOM_FOR_WEIGHTS if self.covariance.main.kernel.is_linear else 1.0
        prior = Prior("LogNormal", mu=np.log(spread) + room**2, sigma=room)
        found = {"amplitude": Parameter(spread, prior, dims=("output",) * spread.ndim)}
        found |= self.covariance.parameters(spread, room, pooling)
        if self.trend is not None:
            prior = Prior("Gamma", alpha=1.3, beta=2.0 / spread)
            found["trend_weight"] = Parameter(np.full(self.trend.units.size, 0.2 * spread), prior, dims=("step",))
        return found

    def at(self, point: Point, math: Math = np) -> "Process":
        return replace(
            self,
            covariance=self.covariance.at(point, self.reference, math),
            amplitude=math.atleast_1d(point["amplitude"]),
            trend_weights=point.get("trend_weight"),
        )

    def steps(self, Z: Tensor, math: Math = np) -> Tensor:
        """The trend's, centred."""
        assert self.trend is not None
        H = self.trend.units.symbolic_states(Z, self.trend.scales(), math)
        return H - self.trend.states(self.reference).mean(axis=0)

    def mean(self, Z: Array) -> Array:
        if self.trend_weights is None:
            return self.centre[None]
        return self.centre + matmul(self.steps(Z), self.trend_weights[:, None])

    @property
    def not_for_noise(self) -> list[int]:
        """The encoded inputs that the noise may not follow: it would undo a direction, and labels have no order."""
        return self.directed + self.covariance.label_inputs

    def as_noise_sees(self, Z: Array, latent: Array) -> tuple[Array, Array]:
        """The rows and their latent means, with nothing left in them of those inputs."""
        if not (hidden := self.not_for_noise):
            return Z, latent
        return Z * ~np.isin(np.arange(Z.shape[1]), hidden), latent - self.mean(Z) + self.centre

    def scales(self, factor: int) -> tuple[float, float]:
        """The amplitude and the level's deviation that go with one factorisation."""
        return float(self.amplitude[factor % len(self.amplitude)]), float(self.level[factor % len(self.level)])


def latents_by_factor(process: Process, variances: Array) -> list[slice]:
    """The latent functions that share their amplitude and each row's noise, and so one factorisation."""
    count = max(len(process.amplitude), variances.shape[1])
    return [slice(None)] if count == 1 else [slice(m, m + 1) for m in range(count)]

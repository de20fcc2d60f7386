"""Increasing transforms of a target, each with slope 1 at a typical value."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from ..components import Component
from ..linalg.arrays import Array, Math, Tensor
from ..priors import Parameter, Prior

KNEE = 2.0
"""Times the largest training target: beyond it a logarithmic scale goes on as a straight line.

Otherwise a far row, or a heavy tail, would be exponentiated into an absurd mean.
"""


_EVENTS_A_PIECE, _MOST_PIECES, _USUAL_BEND = 12, 6, 0.4


class Transform(Component):
    """In `forward` and `log_slope`, `math` is NumPy or `pytensor.tensor`."""

    limits: ClassVar[tuple[float, float]]

    def for_targets(self, y: Array) -> Self:
        raise NotImplementedError

    def parameters(self, y: Array) -> dict[str, Parameter]:
        """A target at a limit asks for a shift, which keeps it finite."""
        raise NotImplementedError

    def forward(self, y: Tensor, math: Math, **values: Tensor) -> Tensor:
        raise NotImplementedError

    def inverse(self, z: Array, **values: Tensor) -> Array:
        raise NotImplementedError

    def log_slope(self, y: Tensor, math: Math, **values: Tensor) -> Tensor:
        raise NotImplementedError

    def describe(self, **values: Tensor) -> str:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Power(Transform):
    """Box and Cox's family. Its power is learned, or else is 0, which gives the logarithm."""

    is_learned: bool
    typical: float = 1.0
    knee: float = 1e30

    limits = 0.0, np.inf

    @property
    def name(self) -> str:  # type: ignore[override]
        return "box-cox" if self.is_learned else "lognormal"

    def for_targets(self, y: Array) -> Self:
        typical = float(np.median(y[y > 0.0])) if y.any() else 1.0
        return replace(self, typical=typical, knee=KNEE * max(float(y.max()), typical))

    def parameters(self, y: Array) -> dict[str, Parameter]:
        if not self.is_learned:
            return {}
        parameters = {"power": Parameter(0.5, Prior("Normal", mu=0.5, sigma=0.4), is_positive=False)}
        if y.min() == 0.0:
            prior = Prior("LogNormal", mu=np.log(self.typical), sigma=1.2)
            parameters["shift"] = Parameter(0.25 * self.typical, prior)
        return parameters

    def forward(self, y: Tensor, math: Math, power: Tensor = 0.0, shift: Tensor = 0.0, **values: Tensor) -> Tensor:
        unit, bent = self.typical + shift, math.minimum(y, self.knee)
        curve = math.log((bent + shift) / unit)
        if self.is_learned:
            power = math.where(abs(power) < 1e-9, 1e-9, power)
            curve = math.expm1(power * curve) / power
        return self.typical + unit * curve + (y - bent) * math.exp(self.log_slope(self.knee, math, power, shift))

    def inverse(self, z: Array, power: Any = 0.0, shift: Any = 0.0, **values: Tensor) -> Array:
        unit, bent = self.typical + shift, np.minimum(z, self.forward(self.knee, np, power, shift))
        logarithm = (bent - self.typical) / unit
        if self.is_learned:
            power = np.where(np.abs(power) < 1e-9, 1e-9, power)
            logarithm = np.log1p(np.maximum(power * logarithm, -1.0 + 1e-16)) / power
        beyond = (z - bent) * np.exp(-self.log_slope(self.knee, np, power, shift))
        return np.maximum(unit * np.exp(logarithm) - shift, 0.0) + beyond

    def log_slope(self, y: Tensor, math: Math, power: Tensor = 0.0, shift: Tensor = 0.0, **values: Tensor) -> Tensor:
        return (power - 1.0) * math.log((math.minimum(y, np.float64(self.knee)) + shift) / (self.typical + shift))

    def describe(self, **values: Tensor) -> str:
        return f"the target to the power {values['power']:.2f}" if self.is_learned else "the target's logarithm"


@dataclass(frozen=True, eq=False)
class Logit(Transform):
    typical: float = 0.5

    name = "logit-normal"
    limits = 0.0, 1.0

    def for_targets(self, y: Array) -> Self:
        return replace(self, typical=float(np.clip(np.median(y), 0.02, 0.98)))

    def parameters(self, y: Array) -> dict[str, Parameter]:
        if y.min() > 0.0 and y.max() < 1.0:
            return {}
        return {"shift": Parameter(0.02, Prior("LogNormal", mu=np.log(0.05), sigma=1.2))}

    def _unit(self, shift: Any) -> Any:
        return (self.typical + shift) * (1.0 - self.typical + shift) / (1.0 + 2.0 * shift)

    def forward(self, y: Tensor, math: Math, shift: Tensor = 0.0, **values: Tensor) -> Tensor:
        return self._unit(shift) * (math.log(y + shift) - math.log(1.0 - y + shift))

    def inverse(self, z: Array, shift: Any = 0.0, **values: Tensor) -> Array:
        return np.clip((1.0 + 2.0 * shift) * special.expit(z / self._unit(shift)) - shift, 0.0, 1.0)

    def log_slope(self, y: Tensor, math: Math, shift: Tensor = 0.0, **values: Tensor) -> Tensor:
        return math.log(self._unit(shift) * (1.0 + 2.0 * shift) / ((y + shift) * (1.0 - y + shift)))

    def describe(self, **values: Tensor) -> str:
        return "the target's log odds"


@dataclass(frozen=True, eq=False)
class Spline(Transform):
    """A rising broken line in the logarithm of a time, whose bends are learned. Where it is flat, no event happens.

    Beyond the `end` of the follow-up nothing is known, and it goes on as a line in the time itself.
    """

    knots: Array
    """Times, in order."""
    end: float
    shift: float
    """Added to each time, so that zero has a logarithm."""

    name = "flexible baseline"
    limits = 0.0, np.inf

    @classmethod
    def through(cls, events: Array, end: float, has_zeros: bool) -> "Spline":
        """With knots at quantiles of the events' times, of which the last ends the stretch that has any."""
        events = events[events > 0.0] if events.any() else np.array([end])
        n_pieces = int(np.clip(len(events) // _EVENTS_A_PIECE, 2, _MOST_PIECES))
        knots = np.unique(np.quantile(events, np.arange(1, n_pieces + 1) / n_pieces))
        return cls(knots[knots < end], end, float(events.min()) / 2.0 if has_zeros else 0.0)

    def for_targets(self, y: Array) -> Self:
        return self

    def parameters(self, y: Array) -> dict[str, Parameter]:
        """Each is the change in the log slope at one knot. Heavy tails allow a curve to stop short."""
        prior = Prior("StudentT", nu=3.0, mu=0.0, sigma=_USUAL_BEND)
        return {f"bend_{k}": Parameter(0.0, prior, is_positive=False) for k in range(len(self.knots))}

    @property
    def _edges(self) -> Array:
        return np.log(np.r_[self.knots, self.end] + self.shift)

    @property
    def _middle(self) -> int:
        """The piece on which it is a plain logarithm."""
        return len(self.knots) // 2

    @property
    def _unit(self) -> float:
        return float(np.exp(self._edges[self._middle]))

    def _log_slopes(self, values: dict[str, Tensor]) -> list[Tensor]:
        """Of each piece, in the logarithm of the time."""
        totals = list(accumulate((values[f"bend_{k}"] for k in range(len(self.knots))), initial=0.0))
        return [each - totals[self._middle] for each in totals]

    def forward(self, y: Tensor, math: Math, **values: Tensor) -> Tensor:
        log_time, edges, total = math.log(math.minimum(y, self.end) + self.shift), self._edges, 0.0
        for k, log_slope in enumerate(self._log_slopes(values)):
            within = math.minimum(log_time, edges[k]) if k == 0 else math.clip(log_time, edges[k - 1], edges[k])
            total = total + math.exp(log_slope) * (within - edges[k if k <= self._middle else k - 1])
        return self._unit * (1.0 + total + math.maximum(y - self.end, 0.0) / (self.end + self.shift))

    def inverse(self, z: Array, **values: Tensor) -> Array:
        heights = [self.forward(each, np, **values) for each in (*self.knots, self.end)]
        log_time = self._edges[0]
        for k, log_slope in enumerate(self._log_slopes(values)):
            rise = (
                np.minimum(z, heights[0]) - heights[0]
                if k == 0
                else np.clip(z, heights[k - 1], heights[k]) - heights[k - 1]
            )
            log_time = log_time + rise / (self._unit * np.exp(log_slope))
        beyond = np.maximum(z - heights[-1], 0.0) * (self.end + self.shift) / self._unit
        return np.maximum(np.exp(log_time) - self.shift, 0.0) + beyond

    def log_slope(self, y: Tensor, math: Math, **values: Tensor) -> Tensor:
        first, *later = self._log_slopes(values)
        for knot, log_slope in zip((*self.knots, self.end), (*later, 0.0), strict=True):
            first = math.where(y > knot, log_slope, first)
        return first - math.log((math.minimum(y, self.end) + self.shift) / self._unit)

    def describe(self, **values: Tensor) -> str:
        return f"a spline in the logarithm of the time, with {len(self.knots)} knots"

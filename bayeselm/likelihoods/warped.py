"""Positive amounts and shares, which are normal or Student-t on a transformed scale."""

from typing import Any, Self

import numpy as np
from scipy import special

from ..linalg.arrays import Array, Mask
from ..priors import Parameter, Prior
from .continuous import Continuous

KNEE = 2.0
"""Times the largest training target: beyond it a logarithmic scale goes on as a straight line.

Otherwise a far row, or a heavy tail, would be exponentiated into an absurd mean.
"""


class BoxCox(Continuous):
    """Noise that is normal on the scale of a power of y, which is learned. For amounts that cannot be negative.

    Exact zeros have a probability of their own.

    Parameters
    ----------
    heavy_tails : bool, default=False
        Whether the noise on that scale is Student-t, which resists outliers.
    ties : bool, default=True
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = np.maximum(X[:, 0] - 1.0 + rng.normal(0.0, 0.3, 40), 0.0)
    >>> model = be.BayesianELMRegressor(10, likelihood=BoxCox(), random_state=0).fit(X, y)
    >>> bool(model.predictive([[0.2]]).cdf(0.0)[0] > 0.8)  # The probability of a zero.
    True
    """

    name = "box-cox"
    requirement = "zero or more"
    is_exponential = True
    typical = 1.0
    knee = 1e30

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, np.inf

    def is_impossible(self, y: Array) -> Mask:
        return y < 0.0 if self.ties else y <= 0.0

    def for_targets(self, y: Array) -> Self:
        learned = super().for_targets(y)
        learned.typical = float(np.median(y[y > 0.0])) if y.any() else 1.0
        learned.knee = KNEE * max(float(y.max()), learned.typical)
        return learned

    def shape_parameters(self, y: Array) -> dict[str, Parameter]:
        parameters = {"power": Parameter(0.5, Prior("Normal", mu=0.5, sigma=0.4), is_positive=False)}
        if self.floor == 0.0:
            prior = Prior("LogNormal", mu=np.log(self.typical), sigma=1.2)
            parameters["shift"] = Parameter(0.25 * self.typical, prior)
        return parameters

    def warp(self, y: Any, power: Any = 0.0, shift: Any = 0.0, **values: Any) -> Any:
        unit, bent = self.typical + shift, np.minimum(y, self.knee)
        power = np.where(np.abs(power) < 1e-9, 1e-9, power)
        curve = self.typical + unit * np.expm1(power * np.log((bent + shift) / unit)) / power
        return curve + (y - bent) * np.exp(self.log_slope(self.knee, power, shift))

    def unwarp(self, z: Any, power: Any = 0.0, shift: Any = 0.0, **values: Any) -> Any:
        unit, bent = self.typical + shift, np.minimum(z, self.warp(self.knee, power, shift))
        power = np.where(np.abs(power) < 1e-9, 1e-9, power)
        curve = unit * np.exp(np.log1p(np.maximum(power * (bent - self.typical) / unit, -1.0 + 1e-16)) / power)
        return np.maximum(curve - shift, 0.0) + (z - bent) * np.exp(-self.log_slope(self.knee, power, shift))

    def log_slope(self, y: Any, power: Any = 0.0, shift: Any = 0.0, **values: Any) -> Any:
        return (power - 1.0) * np.log((np.minimum(y, self.knee) + shift) / (self.typical + shift))

    def pymc_warp(self, y: Any, math: Any, power: Any = None, shift: Any = 0.0, **values: Any) -> tuple[Any, Any]:
        unit, bent = self.typical + shift, math.minimum(y, self.knee)
        curve = logarithm = math.log((bent + shift) / unit)
        log_slope = -logarithm
        if power is not None:
            power = math.switch(abs(power) < 1e-9, 1e-9, power)
            curve, log_slope = math.expm1(power * logarithm) / power, (power - 1.0) * logarithm
        return self.typical + unit * curve + (y - bent) * math.exp(log_slope), log_slope

    def log_predictive(self, y: Array, mean: Array, variance: Array, **values: Any) -> Array:
        if self.floor >= 0.0 or not (y == 0.0).any():
            return super().log_predictive(y, mean, variance, **values)
        # No zero was seen in training, but a positive power leaves some probability there.
        with np.errstate(divide="ignore"):
            at_zero = np.log(self.cdf(np.asarray(self.step / 2), mean, variance, **values))
        return np.where(y == 0.0, at_zero, super().log_predictive(y, mean, variance, **values))

    def _scale_words(self, **values: Any) -> str:
        return f"on the scale of the target to the power {values['power']:.2f}, "


class LogNormal(BoxCox):
    """Noise that is normal on the scale of log y. For prices and other amounts that vary in proportion.

    Parameters
    ----------
    heavy_tails : bool, default=False
        Whether the noise on that scale is Student-t, which resists outliers.
    ties : bool, default=True
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = np.exp(X[:, 0] + rng.normal(0.0, 0.3, 40))
    >>> model = be.BayesianELMRegressor(10, likelihood=LogNormal(heavy_tails=True), random_state=0).fit(X, y)
    >>> low, high = model.predict_interval([[0.5], [2.5]])
    >>> bool(low[0] > 0.0), bool(high[1] - low[1] > 5.0 * (high[0] - low[0]))
    (True, True)
    """

    name = "lognormal"
    requirement = 'above zero (likelihood="box-cox" allows zeros)'

    def is_impossible(self, y: Array) -> Mask:
        return y <= 0.0

    def shape_parameters(self, y: Array) -> dict[str, Parameter]:
        return {}

    def _scale_words(self, **values: Any) -> str:
        return "on the scale of the target's logarithm, "


class LogitNormal(Continuous):
    """Noise that is normal on the scale of log(y / (1 − y)). For shares between 0 and 1.

    Exact zeros and ones have probabilities of their own.

    Parameters
    ----------
    heavy_tails : bool, default=False
        Whether the noise on that scale is Student-t, which resists outliers.
    ties : bool, default=True
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = special.expit(2.0 * X[:, 0] - 1.0 + rng.normal(0.0, 0.5, 40))
    >>> model = be.BayesianELMRegressor(10, likelihood=LogitNormal(), random_state=0).fit(X, y)
    >>> low, high = model.predict_interval([[3.0]])
    >>> bool(0.9 < low[0] < high[0] < 1.0)
    True
    """

    name = "logit-normal"
    requirement = "between 0 and 1"
    typical = 0.5

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, 1.0

    def is_impossible(self, y: Array) -> Mask:
        return (y < 0.0) | (y > 1.0) if self.ties else (y <= 0.0) | (y >= 1.0)

    def for_targets(self, y: Array) -> Self:
        learned = super().for_targets(y)
        learned.typical = float(np.clip(np.median(y), 0.02, 0.98))
        return learned

    def shape_parameters(self, y: Array) -> dict[str, Parameter]:
        if self.floor != 0.0 and self.ceiling != 1.0:
            return {}
        return {"shift": Parameter(0.02, Prior("LogNormal", mu=np.log(0.05), sigma=1.2))}

    def _unit(self, shift: Any) -> Any:
        return (self.typical + shift) * (1.0 - self.typical + shift) / (1.0 + 2.0 * shift)

    def warp(self, y: Any, shift: Any = 0.0, **values: Any) -> Any:
        return self._unit(shift) * (np.log(y + shift) - np.log(1.0 - y + shift))

    def unwarp(self, z: Any, shift: Any = 0.0, **values: Any) -> Any:
        return np.clip((1.0 + 2.0 * shift) * special.expit(z / self._unit(shift)) - shift, 0.0, 1.0)

    def log_slope(self, y: Any, shift: Any = 0.0, **values: Any) -> Any:
        return np.log(self._unit(shift) * (1.0 + 2.0 * shift)) - np.log((y + shift) * (1.0 - y + shift))

    def pymc_warp(self, y: Any, math: Any, shift: Any = 0.0, **values: Any) -> tuple[Any, Any]:
        unit, below, above = self._unit(shift), math.log(y + shift), math.log(1.0 - y + shift)
        return unit * (below - above), math.log(unit * (1.0 + 2.0 * shift)) - below - above

    def _scale_words(self, **values: Any) -> str:
        return "on the scale of the target's log odds, "

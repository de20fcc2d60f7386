"""Additive noise, as a mixture of centred normals: one for a Gaussian, and a grid of them for a Student-t."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special

from ..linalg.arrays import LOG_TWO_PI, Array, Tensor
from ..priors import Parameter, Prior
from ..table.support import robust_deviation
from .interval import Interval
from .measurement import Measurement
from .quadrature import Tilted, normal_interval

_LOG_PRECISIONS = np.arange(-20.0, 3.0, 0.4)
_LEAST_CURVATURE = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class Noise(Measurement):
    ties: bool = False
    least_noise: Any = field(default=0.0, kw_only=True)
    """Added to the noise in quadrature, so that a noise-free fit has an optimum."""

    heavy_tails: ClassVar[bool] = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}(ties={self.ties})"

    @property
    def noise(self) -> "Noise":  # type: ignore[override]
        return self

    @property
    def is_additive(self) -> bool:
        return True

    def floored(self, y: Array) -> "Noise":
        # The deviation of a constant is already as small as can be computed with.
        least = robust_deviation(y) * (1e-6 if np.ptp(y) else 1.0)
        return replace(self, ties=False, least_noise=self.least_noise if np.any(self.least_noise) else least)

    def for_targets(self, y: Array) -> Measurement:
        return Interval.around(self.floored(y), y) if self.ties else self.floored(y)

    def parameters(self, y: Array) -> dict[str, Parameter]:
        spread = robust_deviation(y)
        return {"noise": Parameter(0.4 * spread, Prior("Gamma", alpha=2.0, beta=2.0 / spread))}

    def variance(self, noise: Tensor, least_noise: Tensor = None, **values: Tensor) -> Tensor:
        """The square of its scale."""
        return noise**2 + (self.least_noise if least_noise is None else least_noise) ** 2

    def typical_variance(self, **values: Tensor) -> Tensor:
        return self.variance(**values)

    def derived(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        """Further hyperparameters to show."""
        return {}

    def mixture(self, added: Array, least_share: float, /, **values: Tensor) -> tuple[Array, Array]:
        """The normals' variances, with some `added`, and their shares, on a last axis. Rare ones may be left out."""
        return np.asarray(added + self.variance(**values))[..., None], np.ones(1)

    def _combined(self, each: Tilted, shares: Array) -> Tilted:
        return Tilted(*(part[..., 0] for part in each))

    def tilted(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        totals, shares = self.mixture(variance, 0.0, **values)
        slopes = (y - mean)[..., None] / totals
        terms = -0.5 * (slopes**2 * totals + np.log(totals) + LOG_TWO_PI)
        return self._combined(Tilted(terms, slopes, np.broadcast_to(-1.0 / totals, terms.shape)), shares)

    def between(self, low: Array, high: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        """`tilted` for f plus noise in an interval."""
        totals, shares = self.mixture(variance, 0.0, **values)
        return self._combined(normal_interval(low[..., None], high[..., None], mean[..., None], totals), shares)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator, **values: Tensor) -> Array:
        return rng.normal(size=shape) * np.sqrt(self.variance(**values))

    def pymc_about(self, f: Tensor, added: Tensor, /, **values: Tensor) -> Tensor:
        from .pymc_forms import pm

        return pm.Normal.dist(f, (self.variance(**values) + added) ** 0.5)

    def pymc_noise(self, z: Tensor, f: Tensor, added: Tensor, /, **values: Tensor) -> Tensor:
        from .pymc_forms import pm

        return pm.logp(self.pymc_about(f, added, **values), z)

    def pymc_distribution(self, f: Tensor, **values: Tensor) -> Tensor:
        return self.pymc_about(f, 0.0, **values)


class Gaussian(Noise):
    """Normal noise, as in the papers.

    Parameters
    ----------
    ties : bool, default=False
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.
    least_noise : float, default=0.0
        A floor, added to the noise in quadrature. With 0, it is a millionth of the targets' deviation.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = X[:, 0] + rng.normal(0.0, 0.3, 40)
    >>> model = be.BayesianELMRegressor(10, likelihood=Gaussian(), random_state=0).fit(X, y)
    >>> 0.2 < model.hyperparameters_["noise"] < 0.4
    True
    """

    name = "gaussian"

    @property
    def is_gaussian(self) -> bool:
        return not self.ties

    def exact_sites(self, y: Array, **values: Tensor) -> tuple[Array, Array]:
        return y, self.variance(**values)

    def describe(self, **values: Tensor) -> str:
        return "the noise is normal"


def _freedom(values: dict[str, Tensor]) -> Tensor:
    """With fewer than two degrees of freedom, a few near-copies could pull the noise to zero."""
    return 2.0 + values["excess_freedom"]


class StudentT(Noise):
    """Noise with heavy tails, whose degrees of freedom are learned. It resists outliers.

    Parameters
    ----------
    ties : bool, default=False
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.
    least_noise : float, default=0.0
        A floor, added to the noise in quadrature. With 0, it is a millionth of the targets' deviation.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = X[:, 0] + rng.normal(0.0, 0.1, 40)
    >>> y[7] = 50.0
    >>> model = be.BayesianELMRegressor(10, likelihood=StudentT(), random_state=0).fit(X, y)
    >>> model.outliers_.tolist()
    [7]
    """

    name = "student-t"
    heavy_tails = True

    def parameters(self, y: Array) -> dict[str, Parameter]:
        return super().parameters(y) | {"excess_freedom": Parameter(3.0, Prior("LogNormal", mu=np.log(7.0), sigma=0.8))}

    def typical_variance(self, **values: Tensor) -> Tensor:
        return self.variance(**values) * (1.0 + 1.0 / _freedom(values)) ** 2

    def derived(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"degrees_of_freedom": np.asarray(_freedom(values))}

    def mixture(self, added: Array, least_share: float, /, **values: Tensor) -> tuple[Array, Array]:
        logs = 0.5 * np.asarray(_freedom(values))[..., None] * (_LOG_PRECISIONS - np.exp(_LOG_PRECISIONS))
        kept = special.softmax(logs, axis=-1).reshape(-1, len(_LOG_PRECISIONS)).max(axis=0) >= least_share
        variances = np.asarray(self.variance(**values))[..., None] * np.exp(-_LOG_PRECISIONS[kept])
        return np.asarray(added)[..., None] + variances, special.softmax(logs[..., kept], axis=-1)

    def _combined(self, each: Tilted, shares: Array) -> Tilted:
        terms = each.log_mass + np.log(np.maximum(shares, 1e-300))
        top = terms.max(axis=-1, keepdims=True)
        shares = np.exp(terms - top)
        total = shares.sum(axis=-1)
        slope, within = ((shares * part).sum(axis=-1) / total for part in each[1:])
        between = (shares * (each.slope - slope[..., None]) ** 2).sum(axis=-1) / total
        # A doubtful row would widen the posterior, which no site can do. Its site keeps a little weight instead.
        return Tilted(np.log(total) + top[..., 0], slope, np.minimum(within + between, _LEAST_CURVATURE * within))

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator, **values: Tensor) -> Array:
        return rng.standard_t(_freedom(values), shape) * np.sqrt(self.variance(**values))

    def pymc_about(self, f: Tensor, added: Tensor, /, **values: Tensor) -> Tensor:
        from .pymc_forms import pm

        return pm.StudentT.dist(nu=_freedom(values), mu=f, sigma=(self.variance(**values) + added) ** 0.5)

    def describe(self, **values: Tensor) -> str:
        return f"the noise has heavy tails (Student-t, {_freedom(values):.1f} degrees of freedom)"

"""Counts, whose expected value is an exposure times exp(f)."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import special

from ..linalg.arrays import Array, Mask, Math, Tensor
from ..priors import Parameter, Prior
from .base import Likelihood
from .transforms import KNEE


@dataclass(frozen=True, eq=False, kw_only=True)
class LogLink(Likelihood):
    """A likelihood whose mean is an exposure times exp(f), as far as a knee, and linear in f beyond."""

    log_knee: float = field(default=np.inf, repr=False)
    offset: float = field(default=0.5, repr=False)

    takes_exposure = has_log_link = True

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def for_targets(self, y: Array) -> Self:
        """With an exposure, y here and in `link` is the amount for each unit of it."""
        offset = 0.3 * float(y.mean()) or 0.5 / y.size
        return replace(self, offset=offset, log_knee=float(np.log(KNEE * (y.max() + offset))))

    def link(self, y: Array) -> Array:
        return np.log(0.7 * y + self.offset)

    def rate(self, f: Tensor, exposure: Tensor = 1.0, math: Math = np) -> Tensor:
        bent = math.minimum(f, self.log_knee)
        return exposure * math.exp(math.maximum(bent, -700.0)) * (1.0 + f - bent)

    def latent_at(self, log_rate: Array) -> Array:
        """The inverse of `rate`, at an exposure of one."""
        is_beyond = log_rate > self.log_knee
        f = log_rate.copy()
        f[is_beyond] = self.log_knee + np.expm1(log_rate[is_beyond] - self.log_knee)
        return f


class Poisson(LogLink):
    """Counts of independent events, whose variance equals their mean. The mean is the exposure times exp(f).

    Parameters
    ----------
    log_knee, offset : float
        Where the exponential link turns into a line, and what keeps the logarithm of a zero finite. A fit sets both
        from its targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> hours = rng.uniform(10.0, 50.0, 40)
    >>> y = rng.poisson(2.0 * hours)
    >>> model = be.BayesianELMRegressor(10, likelihood=Poisson(), random_state=0).fit(X, y, exposure=hours)
    >>> model.predict([[1.0]], exposure=1).round()
    array([2.])
    """

    name = "poisson"
    is_discrete = True
    requirement = "a whole number, zero or more"

    def is_impossible(self, y: Array) -> Mask:
        return (y < 0.0) | (y % 1.0 != 0.0)

    def log_density(self, y: Array, f: Array, exposure: Any = 1.0, **values: Tensor) -> Array:
        rate = self.rate(f, exposure)
        return y * np.log(rate) - rate - special.gammaln(y + 1.0)

    def conditional_moments(self, f: Array, exposure: Any = 1.0, **values: Tensor) -> tuple[Array, Array]:
        rate = self.rate(f, exposure)
        return rate, rate

    def conditional_cdf(self, y: Array, f: Array, exposure: Any = 1.0, **values: Tensor) -> Array:
        return np.where(y < 0.0, 0.0, special.gammaincc(np.floor(np.maximum(y, 0.0)) + 1.0, self.rate(f, exposure)))

    def sample(self, f: Array, rng: np.random.Generator, exposure: Any = 1.0, **values: Tensor) -> Array:
        return np.asarray(rng.poisson(self.rate(f, exposure)), dtype=float)

    def pymc_distribution(self, f: Tensor, exposure: Tensor = 1.0, **values: Tensor) -> Tensor:
        from .pymc_forms import pm, pt

        return pm.Poisson.dist(self.rate(f, exposure, pt))

    def describe(self, **values: Tensor) -> str:
        return "the target is a count whose variance equals its mean"


class NegativeBinomial(Poisson):
    """Counts with variance μ + (`dispersion`·μ)² about their mean μ. The dispersion is learned.

    Parameters
    ----------
    log_knee, offset : float
        Where the exponential link turns into a line, and what keeps the logarithm of a zero finite. A fit sets both
        from its targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = rng.poisson(rng.gamma(1.0, 20.0, 40))
    >>> model = be.BayesianELMRegressor(10, likelihood=NegativeBinomial(), random_state=0).fit(X, y)
    >>> round(model.hyperparameters_["dispersion"])
    1
    """

    name = "negative-binomial"

    def parameters(self, y: Array) -> dict[str, Parameter]:
        return {"dispersion": Parameter(0.5, Prior("Gamma", alpha=2.0, beta=1.5))}

    def log_density(self, y: Array, f: Array, exposure: Any = 1.0, **values: Tensor) -> Array:
        rate, shape = self.rate(f, exposure), values["dispersion"] ** -2.0
        ways = -special.betaln(y + 1.0, shape) - np.log(y + shape)
        return ways + y * np.log(rate / shape) - (y + shape) * np.log1p(rate / shape)

    def conditional_moments(self, f: Array, exposure: Any = 1.0, **values: Tensor) -> tuple[Array, Array]:
        rate = self.rate(f, exposure)
        return rate, rate + (values["dispersion"] * rate) ** 2

    def conditional_cdf(self, y: Array, f: Array, exposure: Any = 1.0, **values: Tensor) -> Array:
        shape = values["dispersion"] ** -2.0
        below = special.betainc(shape, np.floor(np.maximum(y, 0.0)) + 1.0, shape / (shape + self.rate(f, exposure)))
        return np.where(y < 0.0, 0.0, below)

    def sample(self, f: Array, rng: np.random.Generator, exposure: Any = 1.0, **values: Tensor) -> Array:
        shape = values["dispersion"] ** -2.0
        return np.asarray(rng.poisson(rng.gamma(shape, self.rate(f, exposure) / shape)), dtype=float)

    def pymc_distribution(self, f: Tensor, exposure: Tensor = 1.0, **values: Tensor) -> Tensor:
        from .pymc_forms import pm, pt

        return pm.NegativeBinomial.dist(mu=self.rate(f, exposure, pt), alpha=values["dispersion"] ** -2)

    def describe(self, **values: Tensor) -> str:
        return f"the target is a count that varies more than a Poisson one (dispersion {values['dispersion']:.2f})"

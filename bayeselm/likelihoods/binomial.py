"""Successes out of a number of trials, which is given as the exposure."""

from typing import Any

import numpy as np
from scipy import special

from ..linalg.arrays import Array, Mask, Tensor
from ..priors import Parameter, Prior
from .base import Likelihood
from .quadrature import Moments, Tilted


class _Trials(Likelihood):
    """Independent trials, each with log odds f."""

    is_discrete = True

    def log_density(self, y: Array, f: Array, exposure: Any = 1.0, **values: Tensor) -> Array:
        ways = -special.betaln(y + 1.0, np.maximum(exposure - y + 1.0, 1e-300)) - np.log(exposure + 1.0)
        return ways + y * f - exposure * np.logaddexp(0.0, f)

    def conditional_moments(self, f: Array, exposure: Any = 1.0, **values: Tensor) -> tuple[Array, Array]:
        return exposure * special.expit(f), exposure * special.expit(f) * special.expit(-f)

    def conditional_cdf(self, y: Array, f: Array, exposure: Any = 1.0, **values: Tensor) -> Array:
        y = np.floor(y)
        below = special.betainc(np.maximum(exposure - y, 1e-9), np.maximum(y, 0.0) + 1.0, special.expit(-f))
        return np.where(y < 0.0, 0.0, np.where(y >= exposure, 1.0, below))


_TRIALS = _Trials()


class Binomial(Likelihood):
    """Overdispersed: a row's log odds are f plus a normal effect of its own, with deviation `dispersion`."""

    name = "binomial"
    is_discrete = True
    takes_exposure = True
    requirement = "a whole number of successes, from zero to the number of trials, which is the exposure"

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def is_impossible(self, y: Array) -> Mask:
        return (y < 0.0) | (y % 1.0 != 0.0)

    def rejects(self, y: Array, exposure: Array | None) -> Mask:
        trials = 1.0 if exposure is None else exposure
        return self.is_impossible(y) | (y > trials) | (trials % 1.0 != 0.0)

    def parameters(self, y: Array) -> dict[str, Parameter]:
        return {"dispersion": Parameter(0.3, Prior("Gamma", alpha=1.3, beta=2.0))}

    def link(self, y: Array) -> Array:
        return special.logit(0.8 * y + 0.2 * np.clip(y.mean(), 1e-6, 1.0 - 1e-6))

    def hidden_variance(self, **values: Tensor) -> Tensor:
        return values["dispersion"] ** 2

    def tempered(self, y: Array, mean: Array, variance: Array, power: Array | float, /, **values: Tensor) -> Tilted:
        return _TRIALS.tempered(y, mean, variance + self.hidden_variance(**values), power, **values)

    def tilted_interval(self, low: Array, high: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        return _TRIALS.tilted_interval(low, high, mean, variance + self.hidden_variance(**values), **values)

    def log_density(self, y: Array, f: Array, **values: Tensor) -> Array:
        return self.tilted(y, f, np.zeros(1), **values).log_mass

    def log_predictive(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        found = super().log_predictive(y, mean, variance, **values)
        return np.where(y > values.get("exposure", 1.0), -np.inf, found)

    def conditional_moments(self, f: Array, **values: Tensor) -> tuple[Array, Array]:
        return _TRIALS.predictive_moments(f, np.asarray(self.hidden_variance(**values)), **values)[:2]

    def predictive_moments(self, mean: Array, variance: Array, **values: Tensor) -> Moments:
        total = variance + self.hidden_variance(**values)
        found = _TRIALS.predictive_moments(mean, total, **values)
        return found._replace(latent_variance=found.latent_variance * variance / total)

    def cdf(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        return _TRIALS.cdf(y, mean, variance + self.hidden_variance(**values), **values)

    def sample(self, f: Array, rng: np.random.Generator, exposure: Any = 1.0, **values: Tensor) -> Array:
        chances = special.expit(f + values["dispersion"] * rng.normal(size=f.shape))
        return rng.binomial(np.round(exposure).astype(np.int64), chances).astype(float)

    def pymc_distribution(self, f: Tensor, exposure: Tensor = 1, **values: Tensor) -> Tensor:
        from .pymc_forms import pm, pt

        return pm.Binomial.dist(n=pt.cast(exposure, "int64"), logit_p=f)

    def describe(self, **values: Tensor) -> str:
        return "the target counts successes out of a number of trials"

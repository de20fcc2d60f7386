"""Amounts with zeros, such as claims: one latent function for an amount's size, and one for whether there is any."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import special

from ..linalg.arrays import Array, Mask, Math, Tensor
from ..priors import Parameter, Prior
from .base import Likelihood
from .counts import LogLink
from .quadrature import Moments, Tilted, normal_interval, tilted_by_quadrature

_TAIL, _MOST_NOISE_NODES = 1e-9, 100


class Gamma(LogLink):
    """Positive amounts whose deviation is `dispersion` times their mean. It fits the mean, and not the median."""

    name = "gamma"
    requirement = "above zero"

    def is_impossible(self, y: Array) -> Mask:
        return y <= 0.0

    def parameters(self, y: Array) -> dict[str, Parameter]:
        return {"dispersion": Parameter(0.6, Prior("Gamma", alpha=2.0, beta=1.5))}

    def log_density(self, y: Array, f: Array, exposure: Any = 1.0, **values: Tensor) -> Array:
        shape, y = values["dispersion"] ** -2.0, np.maximum(y, 1e-300)
        ratio = shape * y / self.rate(f, exposure)
        return shape * np.log(ratio) - ratio - np.log(y) - special.gammaln(shape)

    def conditional_moments(self, f: Array, exposure: Any = 1.0, **values: Tensor) -> tuple[Array, Array]:
        mean = self.rate(f, exposure)
        return mean, (values["dispersion"] * mean) ** 2

    def conditional_cdf(self, y: Array, f: Array, exposure: Any = 1.0, **values: Tensor) -> Array:
        shape = values["dispersion"] ** -2.0
        return special.gammainc(shape, shape * np.maximum(y, 0.0) / self.rate(f, exposure))

    def cdf(self, y: Array, mean: Array, variance: Array, exposure: Any = 1.0, **values: Tensor) -> Array:
        """Averaged over the noise, since a normal's is far the cheaper; but over f, where that is nearly known."""
        shape, deviation = np.asarray(values["dispersion"]) ** -2.0, np.sqrt(variance)
        low, high = (np.log(special.gammaincinv(shape, level) / shape + 1e-300) for level in (_TAIL, 1.0 - _TAIL))
        of_log_rate = deviation / (1.0 + np.maximum(mean - self.log_knee, 0.0))
        with np.errstate(all="ignore"):
            needed = (high - low) / (0.7 * np.minimum(of_log_rate, (shape + 2.0) ** -0.5))
            is_known = ~(needed < _MOST_NOISE_NODES)
            logs = np.linspace(low, high, 2 + int(needed[~is_known].max(initial=0.0)), axis=-1)
            f = self.latent_at(np.log(np.maximum(y, 0.0) / exposure)[..., None] - logs)
            below = special.ndtr((f - mean[..., None]) / deviation[..., None])
        found = (below * special.softmax(shape[..., None] * (logs - np.exp(logs)), axis=-1)).sum(axis=-1)
        if (is_known := np.broadcast_to(is_known, found.shape)).any():
            given = values | {"y": y, "mean": mean, "variance": variance, "exposure": exposure}
            own = {name: np.broadcast_to(each, found.shape)[is_known] for name, each in given.items()}
            found[is_known] = super().cdf(**own)
        return found

    def sample(self, f: Array, rng: np.random.Generator, exposure: Any = 1.0, **values: Tensor) -> Array:
        shape = values["dispersion"] ** -2.0
        return rng.gamma(shape, self.rate(f, exposure) / shape)

    def pymc_distribution(self, f: Tensor, exposure: Tensor = 1.0, **values: Tensor) -> Tensor:
        from .pymc_forms import pm, pt

        shape = values["dispersion"] ** -2.0
        return pm.Gamma.dist(shape, shape / self.rate(f, exposure, pt))

    def describe(self, **values: Tensor) -> str:
        return f"the target is a positive amount (gamma, with dispersion {values['dispersion']:.2f})"


@dataclass(frozen=True, eq=False)
class Hurdle(Likelihood):
    """y is zero, or with probability Φ(`offset` + `occurrence`·f₁) an amount that follows `inner` at f₀.

    The last axis of f holds the two. A longer exposure makes an amount likelier and larger, each by a learned power.
    """

    inner: LogLink = field(default_factory=Gamma)
    offset: float = 0.0
    typical_exposure: float | None = None

    name = "hurdle"
    requirement = "zero or more"
    takes_exposure = True
    has_log_link = np.array([1.0, 0.0])  # type: ignore[assignment]
    latents_an_output = 2

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    @property
    def atoms(self) -> tuple[float, ...]:
        return (0.0,)

    def is_impossible(self, y: Array) -> Mask:
        return y < 0.0

    def for_rows(self, y: Array, exposure: Array | None) -> Self:
        amounts = y[y > 0.0] if y.any() else np.ones(1)
        offset = float(special.ndtri(((y > 0.0).sum() + 0.5) / (y.size + 1.0)))
        typical = None if exposure is None else float(np.exp(np.log(exposure).mean()))
        return replace(self, inner=self.inner.for_targets(amounts), offset=offset, typical_exposure=typical)

    def coded(self, Y: Array) -> Array:
        return np.hstack([Y, Y])

    def latent_guess(self, y: Array, exposure: Array | None) -> Array:
        amounts = np.resize(y[y[:, 0] > 0.0, 0] if y.any() else 1.0, len(y))
        return np.column_stack([self.inner.link(amounts), np.resize([-1.0, 1.0], len(y))])

    def parameters(self, y: Array) -> dict[str, Parameter]:
        found = self.inner.parameters(y) | {"occurrence": Parameter.log_normal(1.0, 0.8)}
        if self.typical_exposure is not None:
            power = Parameter(0.5, Prior("Normal", mu=0.5, sigma=0.5), is_positive=False)
            found |= {"amount_power": power, "occurrence_power": power}
        return found

    def _split(self, values: dict[str, Tensor], math: Math = np) -> tuple[dict[str, Tensor], Tensor]:
        """The values for `inner`, and the probit of an amount at f₁ = 0."""
        if "exposure" not in values:
            return values, self.offset
        ratio = values["exposure"] / self.typical_exposure
        own = values | {"exposure": ratio ** values["amount_power"]}
        return own, self.offset + values["occurrence_power"] * math.log(ratio)

    def _probit(self, mean: Array, variance: Array | float, values: dict[str, Tensor]) -> Array:
        slope, offset = values["occurrence"], self._split(values)[1]
        latent_variance = np.broadcast_to(variance, mean.shape)[..., 1:]
        return (offset + slope * mean[..., 1:]) / np.sqrt(1.0 + slope**2 * latent_variance)

    def tempered(self, y: Array, mean: Array, variance: Array, power: Array | float, /, **values: Tensor) -> Tilted:
        (own, offset), slope = self._split(values), values["occurrence"]
        has_amount, variance = y[..., :1] > 0.0, np.broadcast_to(variance, mean.shape)
        sizes = np.where(has_amount, y[..., :1], self.inner.offset)
        amount = self.inner.tempered(sizes, mean[..., :1], variance[..., :1], np.where(has_amount, power, 0.0), **own)
        cut, sign = -offset / slope, np.where(has_amount, 1.0, -1.0)
        if np.all(power == 1.0):
            ends = np.where(has_amount, cut, -np.inf), np.where(has_amount, np.inf, cut)
            occurs = normal_interval(*ends, mean[..., 1:], variance[..., 1:] + slope**-2.0)
        else:
            power, scale, cut = (np.asarray(each)[..., None] for each in (power, sign * slope, cut))
            occurs = tilted_by_quadrature(
                lambda f: power * special.log_ndtr(scale * (f - cut)), mean[..., 1:], variance[..., 1:]
            )
        return Tilted(*(np.concatenate(pair, axis=-1) for pair in zip(amount, occurs, strict=True)))

    def log_predictive(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        probit = self._probit(mean, variance, values)
        sizes = np.where(y > 0.0, y, self.inner.offset)
        amount = self.inner.log_predictive(sizes, mean[..., :1], variance[..., :1], **self._split(values)[0])
        return np.select([y > 0.0, y == 0.0], [special.log_ndtr(probit) + amount, special.log_ndtr(-probit)], -np.inf)

    def conditional_moments(self, f: Array, **values: Tensor) -> tuple[Array, Array]:
        return self.predictive_moments(f, np.zeros(f.shape), **values)[:2]

    def predictive_moments(self, mean: Array, variance: Array, **values: Tensor) -> Moments:
        probit, latent = self._probit(mean, variance, values), values["occurrence"] ** 2 * variance[..., 1:]
        chance = special.ndtr(probit)
        doubt = chance * (1.0 - chance) - 2.0 * special.owens_t(probit, 1.0 / np.sqrt(1.0 + 2.0 * latent))
        size, spread, unsure = self.inner.predictive_moments(mean[..., :1], variance[..., :1], **self._split(values)[0])
        total = chance * spread + chance * (1.0 - chance) * size**2
        return Moments(chance * size, total, chance**2 * unsure + np.maximum(doubt, 0.0) * (size**2 + unsure))

    def cdf(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        below = self.inner.cdf(y, mean[..., :1], variance[..., :1], **self._split(values)[0])
        return np.where(y < 0.0, 0.0, 1.0 - special.ndtr(self._probit(mean, variance, values)) * (1.0 - below))

    def sample(self, f: Array, rng: np.random.Generator, **values: Tensor) -> Array:
        amounts = self.inner.sample(f[..., :1], rng, **self._split(values)[0])
        return amounts * (rng.normal(size=amounts.shape) < self._probit(f, 0.0, values))

    def shown(self, values: dict[str, Tensor], centre: float, spread: float, row: dict[str, Any]) -> dict[str, Any]:
        return self.inner.shown(values, centre, spread, self._split(row)[0])

    def pymc_distribution(self, f: Tensor, **values: Tensor) -> Tensor:
        from .pymc_forms import pm, pt

        (own, offset), shape = self._split(values, pt), values["dispersion"] ** -2.0
        chance = pt.clip(pm.math.invprobit(offset + values["occurrence"] * f[:, 1]), 1e-15, 1.0 - 1e-15)
        size = self.inner.rate(f[:, 0], own.get("exposure", 1.0), pt)
        return pm.HurdleGamma.dist(chance, shape, shape / size)

    def describe(self, **values: Tensor) -> str:
        return "the target is often zero, and whether it is and how large it is otherwise are learned apart"

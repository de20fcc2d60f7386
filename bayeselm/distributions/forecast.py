"""The distribution of new observations: normal latent values, seen through a likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
from scipy.special import logsumexp, ndtri

from ..likelihoods.base import Likelihood
from ..likelihoods.noise import Gaussian
from ..likelihoods.quadrature import Moments
from ..linalg.arrays import Array, Indices, blocks
from .quantiles import search_quantiles

_BLOCK_CELLS = 20_000


class Distribution(Protocol):
    """A forecast of one target, or of several that share a model, as S equally weighted components."""

    @property
    def shape(self) -> tuple[int, ...]:
        """(S, rows, outputs)."""

    @property
    def forecasts(self) -> Sequence["Distribution"]:
        """Those of the targets that were fitted apart."""

    @property
    def lead(self) -> "Forecast":
        """That of the Bayesian model whose latent function correlates the rows."""

    @property
    def bayesian(self) -> Sequence["Forecast"]:
        """Those of all the Bayesian models that it mixes, the lead first."""

    @property
    def weighted_members(self) -> Sequence[tuple[Any, Any]]:
        """All the distributions that it mixes, each with a latent variance, and with its weight at each row."""

    @property
    def n_latents(self) -> int: ...

    @property
    def atoms(self) -> Sequence[float]: ...

    @property
    def is_discrete(self) -> bool: ...

    @property
    def support(self) -> tuple[float, float]: ...

    def take(self, rows: Any) -> "Distribution": ...

    def components(self, chosen: Any) -> "Distribution": ...

    def mean(self) -> Array: ...

    def each_moments(self) -> Moments: ...

    def log_densities(self, Y: Array) -> Array: ...

    def cdfs(self, Y: Array) -> Array: ...

    def quantiles(self, levels: Array) -> Array:
        """For each level, the least y (rows, outputs) whose probability reaches it."""

    def draws(self, components: Indices, standard: Array, rng: np.random.Generator, noise: bool = True) -> Array:
        """Of y, or else of its expected value, given standard normal draws (n, rows, latents) of the latent values."""

    def joint_draws(self, components: Indices, standards: list[Array], rng: np.random.Generator, noise: bool) -> Array:
        """As `draws`, but with all the doubt that the rows share. Each member has its own standard normal draws."""


@dataclass(frozen=True, eq=False)
class Forecast:
    """S equally weighted components, each for one value of the hyperparameters, at m rows and M outputs."""

    means: Array
    """(S, m, L), for L latent functions."""
    latent_variances: Array
    """(S, m, g)."""
    likelihood: Likelihood
    values: dict[str, Array]
    """The likelihood's parameters, each with three last axes that broadcast against the means."""
    own_variances: Array | None = None
    """The part of the latent variances that no two rows share, and that the posterior does not know of."""

    @classmethod
    def gaussian(cls, means: Array, latent_variances: Array, noise_variances: Array) -> "Forecast":
        return cls(means, latent_variances, Gaussian(), {"noise": np.sqrt(noise_variances)})

    @classmethod
    def pooled(cls, parts: Sequence["Forecast"]) -> "Forecast":
        """The components of several forecasts for the same rows."""
        means = np.concatenate([part.means for part in parts])
        variances = np.concatenate([part.latent_variances for part in parts])
        values = {name: np.concatenate([part.values[name] for part in parts], axis=-3) for name in parts[0].values}
        return cls(means, variances, parts[0].likelihood, values)

    @property
    def forecasts(self) -> tuple["Forecast", ...]:
        return (self,)

    @property
    def lead(self) -> "Forecast":
        return self

    @property
    def bayesian(self) -> Sequence["Forecast"]:
        return (self,)

    @property
    def weighted_members(self) -> Sequence[tuple[Any, float]]:
        return [(self, 1.0)]

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.means.shape[:2], self.n_latents // self.likelihood.latents_an_output

    @property
    def n_latents(self) -> int:
        return self.means.shape[2]

    @property
    def atoms(self) -> Sequence[float]:
        return self.likelihood.atoms

    @property
    def is_discrete(self) -> bool:
        return self.likelihood.is_discrete

    @property
    def support(self) -> tuple[float, float]:
        return self.likelihood.support

    def take(self, rows: Any) -> "Forecast":
        values = {name: value[..., rows, :] if value.shape[-2] > 1 else value for name, value in self.values.items()}
        return Forecast(self.means[:, rows], self.latent_variances[:, rows], self.likelihood, values)

    def components(self, chosen: Any) -> "Forecast":
        values = {name: value[..., chosen, :, :] for name, value in self.values.items()}
        return Forecast(self.means[chosen], self.latent_variances[chosen], self.likelihood, values)

    def widened(self, factor: Array | float) -> "Forecast":
        """With the latent variance, and that of any noise, multiplied by a factor."""
        values = {
            name: np.reshape(value, (1, 1, -1)) if np.ndim(value) < 3 else value
            for name, value in self.likelihood.weighted(self.values, 1.0 / factor).items()
        }
        own = None if self.own_variances is None else self.own_variances * factor
        return replace(self, latent_variances=self.latent_variances * factor, values=values, own_variances=own)

    def spread(self, piles: Sequence[float]) -> "Forecast":
        """Its atoms are its likelihood's own piles, so it has no other ties to spread."""
        return self

    def with_latent_share(self, share: Array) -> "Forecast":
        """The same distribution, with this share (m, 1) of its normal noise counted as latent."""
        noise = self.values["noise"]
        values = self.values | {"noise": noise * np.sqrt(1.0 - share)}
        return replace(self, latent_variances=self.latent_variances + share * noise**2, values=values)

    def class_log_probabilities(self) -> Array:
        """Under a likelihood for classes, (S, m, classes)."""
        likelihood: Any = self.likelihood
        return likelihood.log_probabilities(self.means, self.latent_variances, **self.values)

    def _each(self, method: Callable[..., Any], *targets: Array) -> Array:
        """A method of the likelihood on blocks of rows, since each entry may cost a quadrature."""
        n_components, n_rows, n_outputs = self.shape
        found = []
        for rows in blocks(n_rows, max(_BLOCK_CELLS // (n_components * n_outputs), 1)):
            part = self.take(rows)
            given = (np.broadcast_to(Y, self.shape[1:])[rows] for Y in targets)
            variances = np.broadcast_to(part.latent_variances, part.means.shape)
            found.append(np.asarray(method(*given, part.means, variances, **part.values)))
        return np.concatenate(found, axis=-2)

    def mean(self) -> Array:
        return self._each(self.likelihood.mean).mean(axis=0)

    def each_moments(self) -> Moments:
        """Of each component, (S, m, M)."""
        return Moments(*self._each(self.likelihood.predictive_moments))

    def log_densities(self, Y: Array) -> Array:
        """Each component's log density of each entry of Y (m, M), as (S, m, M)."""
        return self._each(self.likelihood.log_predictive, Y)

    def cdfs(self, Y: Array) -> Array:
        return np.clip(self._each(self.likelihood.cdf, Y), 0.0, 1.0)

    def bracket(self, level: float) -> tuple[Array, Array]:
        """Two values between which each quantile lies, or very likely does."""
        if self.likelihood.has_quantile:
            own = self._each(partial(self.likelihood.quantile, level))
            return own.min(axis=0), own.max(axis=0)
        # About those of a normal and of a log-normal with the same moments.
        (mean, variance, _), score = self._moments, ndtri(level)
        deviation = np.sqrt(variance)
        width = np.sqrt(np.log1p(variance / (mean**2 + 1e-12 * variance + 1e-300)))
        guesses = mean + score * deviation, mean * np.exp(score * width - width**2 / 2.0)
        return np.minimum(*guesses) - 0.05 * deviation, np.maximum(*guesses) + 0.05 * deviation

    @cached_property
    def _moments(self) -> Moments:
        return pooled_moments(self.each_moments())

    def quantiles(self, levels: Array) -> Array:
        if self.likelihood.has_quantile and self.shape[0] == 1:
            return np.array([self.bracket(level)[0] for level in levels])
        return search_quantiles(self, levels)

    def draws(self, components: Indices, standard: Array, rng: np.random.Generator, noise: bool = True) -> Array:
        picked = self.components(components)
        f = picked.means + standard[..., : self.n_latents] * np.sqrt(picked.latent_variances)
        if noise:
            return self.likelihood.sample(f, rng, **picked.values)
        return replace(picked, means=f)._each(
            lambda f, _, **values: self.likelihood.conditional_moments(f, **values)[0]
        )

    def joint_draws(self, components: Indices, standards: list[Array], rng: np.random.Generator, noise: bool) -> Array:
        return self.draws(components, standards[0], rng, noise)


@dataclass(frozen=True, eq=False)
class JointForecast:
    """Independent targets side by side, each under its own likelihood."""

    forecasts: tuple[Distribution, ...]

    @classmethod
    def of(cls, forecasts: Sequence[Any]) -> "JointForecast":
        """Components are repeated where the targets have different numbers of them."""
        count = int(np.lcm.reduce([each.shape[0] for each in forecasts]))
        return cls(
            tuple(
                each if each.shape[0] == count else each.components(np.arange(count) % each.shape[0])
                for each in forecasts
            )
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.forecasts[0].shape[:2], len(self.forecasts)

    def _joined(self, method: Callable[..., Any], *targets: Array) -> Array:
        columns = [np.broadcast_to(Y, self.shape[1:]) for Y in targets]
        found = [method(each, *(Y[:, m : m + 1] for Y in columns)) for m, each in enumerate(self.forecasts)]
        return np.concatenate(found, axis=-1)

    def mean(self) -> Array:
        return self._joined(lambda each: each.mean())

    def each_moments(self) -> Moments:
        return Moments(*self._joined(lambda each: each.each_moments()))

    def log_densities(self, Y: Array) -> Array:
        return self._joined(lambda each, own: each.log_densities(own), Y)

    def cdfs(self, Y: Array) -> Array:
        return self._joined(lambda each, own: each.cdfs(own), Y)

    def quantiles(self, levels: Array) -> Array:
        return self._joined(lambda each: each.quantiles(levels))


AnyForecast = Distribution | JointForecast


def pooled_moments(each: Moments) -> Moments:
    """Of the mixture, from those of its components."""
    between = each.mean.var(axis=0)
    return Moments(
        each.mean.mean(axis=0), each.variance.mean(axis=0) + between, each.latent_variance.mean(axis=0) + between
    )


def log_mean(log_values: Array) -> Array:
    """The logarithm of the mean over components."""
    return logsumexp(log_values, axis=0) - np.log(len(log_values))

"""Classes, as the interval in which f plus standard normal noise falls: the probit link."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_ndtr, log_softmax, ndtri

from ..linalg.arrays import Array, Indices, Mask, Tensor
from ..priors import Parameter, Prior
from ..table.targets import class_codes, contrasts, draw_codes
from .base import Likelihood
from .quadrature import Tilted, normal_interval

_LATENT_SPREAD = 1.0


class ClassLikelihood(Likelihood):
    is_discrete = True
    is_for_classes = True

    def log_probabilities(self, mean: Array, variance: Array, **values: Tensor) -> Array:
        """(..., classes), from the latent functions' moments (..., latents)."""
        raise NotImplementedError

    def _ends(self, y: Array, **values: Tensor) -> tuple[Array, Array]:
        raise NotImplementedError

    def tilted(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        return normal_interval(*self._ends(y, **values), mean, 1.0 + variance)

    def log_density(self, y: Array, f: Array, **values: Tensor) -> Array:
        return self.tilted(y, f, np.zeros(1), **values).log_mass

    def is_beyond(self, y: Array) -> Mask:
        return np.zeros(y.shape, dtype=bool)

    def sample(self, f: Array, rng: np.random.Generator, **values: Tensor) -> Array:
        """Labels, as the rows of their contrasts."""
        proba = np.exp(self.log_probabilities(f, np.zeros(1), **values))
        return contrasts(proba.shape[-1])[draw_codes(proba, rng)]

    def shown(self, values: dict[str, Tensor], centre: float, spread: float, row: dict[str, Any]) -> dict[str, Any]:
        return values | {"noise": np.ones_like(values["amplitude"])}


class Categorical(ClassLikelihood):
    """Unordered classes. Two share one latent function; of more, each has its own, against the rest."""

    name = "categorical"

    def coded(self, Y: Array) -> Array:
        n_classes = Y.shape[1] + 1
        return (class_codes(Y)[:, None] == np.arange(n_classes == 2, n_classes)).astype(float)

    def link(self, y: Array) -> Array:
        share = (y.sum(axis=0) + 0.5) / (len(y) + 1.0)
        return np.sqrt(2.0) * ndtri(share) + _LATENT_SPREAD * np.resize([-1.0, 1.0], len(y))[:, None]

    def log_density(self, y: Array, f: Array, **values: Tensor) -> Array:
        return log_ndtr(np.where(y > 0.5, f, -f))

    def _ends(self, y: Array, **values: Tensor) -> tuple[Array, Array]:
        return np.where(y > 0.5, 0.0, -np.inf), np.where(y > 0.5, np.inf, 0.0)

    def log_probabilities(self, mean: Array, variance: Array, **values: Tensor) -> Array:
        scores = mean / np.sqrt(1.0 + variance)
        if scores.shape[-1] == 1:
            scores = np.concatenate([-scores, scores], axis=-1)
        return log_softmax(log_ndtr(scores), axis=-1)

    def pymc_distribution(self, f: Tensor, **values: Tensor) -> Tensor:
        """Through the log odds, since the probability itself rounds to 1 beyond eight deviations."""
        from .pymc_forms import pm

        below, above = (pm.logcdf(pm.Normal.dist(), side * f) for side in (1.0, -1.0))
        return pm.Bernoulli.dist(logit_p=below - above)

    def describe(self, **values: Tensor) -> str:
        return "the target is one of several unordered classes"


@dataclass(frozen=True, eq=False)
class Ordinal(ClassLikelihood):
    """Ordered classes, which are consecutive intervals of one latent function. Their widths are learned."""

    ranks: Indices
    """Each class's place in the order."""

    name = "ordinal"

    def coded(self, Y: Array) -> Array:
        return self.ranks[class_codes(Y)].astype(float)[:, None]

    def _marginal_cuts(self, y: Array) -> Array:
        counts = np.bincount(y.ravel().astype(int), minlength=len(self.ranks)) + 0.5
        return np.sqrt(2.0) * ndtri(counts.cumsum()[:-1] / counts.sum())

    def link(self, y: Array) -> Array:
        return -self._marginal_cuts(y)[0] + _LATENT_SPREAD * np.resize([-1.0, 1.0], len(y))[:, None]

    def parameters(self, y: Array) -> dict[str, Parameter]:
        return {
            f"width_{rank}": Parameter(width, Prior("LogNormal", mu=np.log(width) + 1.5, sigma=1.0))
            for rank, width in enumerate(np.diff(self._marginal_cuts(y)), 1)
        }

    def cuts(self, **values: Tensor) -> list[Any]:
        """The ends of the classes' intervals. The first is 0, since the latent function has a level of its own."""
        cuts = [0.0]
        while (name := f"width_{len(cuts)}") in values:
            cuts.append(cuts[-1] + values[name])
        return cuts

    def _ends(self, y: Array, **values: Tensor) -> tuple[Array, Array]:
        low, high = np.asarray(-np.inf), np.asarray(np.inf)
        for rank, cut in enumerate(self.cuts(**values)):
            low, high = np.where(y == rank + 1, cut, low), np.where(y == rank, cut, high)
        return low, high

    def log_probabilities(self, mean: Array, variance: Array, **values: Tensor) -> Array:
        return self.tilted(self.ranks.astype(float), mean, variance, **values).log_mass

    def pymc_distribution(self, f: Tensor, **values: Tensor) -> Tensor:
        from .pymc_forms import pm, pt

        return pm.OrderedProbit.dist(eta=f, cutpoints=pt.stack(self.cuts(**values)))

    def describe(self, **values: Tensor) -> str:
        return "the target is one of several ordered classes"

"""From a classifier's latent functions to calibrated class probabilities."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..likelihoods.quadrature import Moments
from ..linalg.arrays import Array, Indices
from ..table.targets import class_scores
from .forecast import Forecast

# Normal priors on the log sharpness, the log damping and each class's offset. They keep the link finite when
# the classes separate, and keep a class of two rows near its base rate.
_PRIOR_MEANS = (np.log(5.0), np.log(10.0), 0.0)
_PRIOR_WIDTHS = (1.0, 1.5, 3.0)
_RECALIBRATION_WIDTH, _SHARPNESS_WIDTH = 0.3, 0.5


def _sampling_offsets(codes: Indices, counts: Indices) -> Array:
    """What a sample that favours rare classes adds to their log odds."""
    return np.log((np.bincount(codes, minlength=len(counts)) + 0.5) / (counts * len(codes) / counts.sum() + 0.5))


@dataclass(frozen=True, eq=False)
class ClassLink:
    """For regression on one-hot targets: p = softmax(log π + b + t·(score − π) / √(1 + κ·variance)).

    π are the base rates. The square root is the probit approximation to averaging over the latent score: the less
    sure the readout, the flatter the probabilities.
    """

    base_rates: Array
    offsets: Array
    sharpness: float
    damping: float

    def _signal(self, scores: Array, variance: Array) -> Array:
        return self.sharpness * (scores - self.base_rates) / np.sqrt(1.0 + self.damping * variance)

    def of_scores(self, scores: Array, variance: Array) -> Array:
        """Log probabilities (..., C), from scores (..., C) and their latent variance (..., 1)."""
        return log_softmax(np.log(self.base_rates) + self.offsets + self._signal(scores, variance), axis=-1)

    def log_probabilities(self, forecast: Forecast) -> Array:
        """Of each component, (S, m, C)."""
        return self.of_scores(class_scores(forecast.means), forecast.latent_variances)

    def given_latent(self, forecast: Forecast) -> Array:
        """The same, where the forecast's means are draws of the latent functions."""
        return self.log_probabilities(forecast)

    def indicators(self, forecast: Forecast) -> Moments:
        scores, share = class_scores(forecast.means), 1.0 - 1.0 / len(self.base_rates)
        latent = np.broadcast_to(share * forecast.latent_variances, scores.shape)
        return Moments(scores, latent + share * forecast.values["noise"] ** 2, latent)

    @classmethod
    def fit(cls, scores: Array, variance: Array, codes: Indices, counts: Indices, weights: Array) -> "ClassLink":
        """The most probable link given out-of-sample scores (n, C), their classes and weights, and class sizes."""
        base_rates = (counts + 0.5) / (counts + 0.5).sum()
        truth, favour = np.eye(len(counts))[codes], _sampling_offsets(codes, counts)
        means, widths = (np.repeat(prior, (1, 1, len(counts))) for prior in (_PRIOR_MEANS, _PRIOR_WIDTHS))

        def unpack(x: Array) -> ClassLink:
            return cls(base_rates, x[2:], float(np.exp(x[0])), float(np.exp(x[1])))

        def loss(x: Array) -> tuple[float, Array]:
            link, standard = unpack(x), (x - means) / widths
            log_p = log_softmax(link.of_scores(scores, variance) + favour, axis=-1)
            error = weights * (np.exp(log_p) - truth)
            pull = error * link._signal(scores, variance)
            damped = link.damping * variance / (1.0 + link.damping * variance)
            gradient = np.r_[pull.sum(), -0.5 * (pull * damped).sum(), error.sum(axis=0)]
            return 0.5 * (standard**2).sum() - (weights * truth * log_p).sum(), gradient + standard / widths

        bounds = [(-12.0, 12.0)] * 2 + [(None, None)] * len(counts)
        return unpack(minimize(loss, means, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-15).x)


@dataclass(frozen=True, eq=False)
class ProbitLink:
    """The likelihood's own probabilities p, as softmax(b + t·log p).

    An approximate posterior needs the offsets b. Where classes all but separate, any posterior needs t above 1, since
    the prior on the amplitude keeps it more doubtful than its record warrants.
    """

    offsets: Array
    sharpness: float = 1.0

    def log_probabilities(self, forecast: Forecast) -> Array:
        own = forecast.class_log_probabilities()
        return log_softmax(self.offsets + self.sharpness * (own + forecast.values.get("tilt", 0.0)), axis=-1)

    def given_latent(self, forecast: Forecast) -> Array:
        return self.log_probabilities(replace(forecast, latent_variances=0.0 * forecast.latent_variances))

    def indicators(self, forecast: Forecast) -> Moments:
        """The latent variance is by central differences, one latent function at a time."""
        proba, latent = np.exp(self.log_probabilities(forecast)), 0.0
        for step in np.eye(forecast.shape[2]):
            move = step * np.sqrt(forecast.latent_variances)
            low, high = (
                np.exp(self.given_latent(replace(forecast, means=forecast.means + side * move))) for side in (-1, 1)
            )
            latent = latent + (high - low) ** 2 / 4.0
        total = proba * (1.0 - proba) + 1e-300
        return Moments(proba, total, np.minimum(latent + 1e-300, total))

    @classmethod
    def fit(
        cls, held_out: Forecast, codes: Indices, counts: Indices, has_offsets: bool, weights: Array
    ) -> "ProbitLink":
        """Temperature scaling, given each row's forecast from the others, and the rows' weights (n, 1)."""
        own, truth = cls(np.zeros(len(counts))).log_probabilities(held_out)[0], np.eye(len(counts))[codes]
        own, favour = np.maximum(own, -50.0), _sampling_offsets(codes, counts) * has_offsets
        widths = np.r_[_SHARPNESS_WIDTH, np.full(len(counts), _RECALIBRATION_WIDTH)]

        def loss(x: Array) -> tuple[float, Array]:
            log_p = log_softmax(x[1:] + favour + np.exp(x[0]) * own, axis=-1)
            error, pull = weights * (np.exp(log_p) - truth), x / widths**2
            gradient = np.r_[np.exp(x[0]) * (error * own).sum(), error.sum(axis=0) * has_offsets]
            return 0.5 * x @ pull - (weights * truth * log_p).sum(), gradient + pull

        best = minimize(loss, np.zeros(1 + len(counts)), jac=True, method="L-BFGS-B").x
        return cls(best[1:], float(np.exp(best[0])))


Link = ClassLink | ProbitLink

"""From regression scores on one-hot targets to class probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..data.targets import contrasts
from ..linalg.arrays import Array, Indices

# Normal priors on the log sharpness, the log caution and each class's offset. They keep the link finite when
# the classes separate, and keep a class of two rows near its base rate.
_PRIOR_MEANS = (np.log(5.0), np.log(10.0), 0.0)
_PRIOR_WIDTHS = (1.0, 1.5, 3.0)


def class_scores(Y: Array) -> Array:
    """From contrasts (..., C − 1) back to one-hot scores (..., C)."""
    n_classes = Y.shape[-1] + 1
    return Y @ contrasts(n_classes).T + 1.0 / n_classes


@dataclass(frozen=True, eq=False)
class ClassLink:
    """p = softmax(log π + b + t·(score − π) / √(1 + κ·variance)), for base rates π.

    The square root is the probit approximation to averaging over the latent score: the less sure the
    readout, the flatter the probabilities.
    """

    base_rates: Array
    offsets: Array
    sharpness: float
    caution: float

    def _signal(self, scores: Array, variance: Array) -> Array:
        return self.sharpness * (scores - self.base_rates) / np.sqrt(1.0 + self.caution * variance)

    def log_probabilities(self, scores: Array, variance: Array) -> Array:
        """(..., C), from scores (..., C) and their latent variance (..., 1)."""
        return log_softmax(np.log(self.base_rates) + self.offsets + self._signal(scores, variance), axis=-1)

    @classmethod
    def fit(cls, scores: Array, variance: Array, codes: Indices, counts: Indices) -> "ClassLink":
        """The most probable link given out-of-sample scores (n, C), their classes, and all classes' sizes."""
        base_rates = (counts + 0.5) / (counts + 0.5).sum()
        truth = np.eye(len(counts))[codes]
        means, widths = (np.repeat(prior, (1, 1, len(counts))) for prior in (_PRIOR_MEANS, _PRIOR_WIDTHS))

        def unpack(x: Array) -> ClassLink:
            return cls(base_rates, x[2:], float(np.exp(x[0])), float(np.exp(x[1])))

        def loss(x: Array) -> tuple[float, Array]:
            link, standard = unpack(x), (x - means) / widths
            log_p = link.log_probabilities(scores, variance)
            error = np.exp(log_p) - truth
            pull = error * link._signal(scores, variance)
            damped = link.caution * variance / (1.0 + link.caution * variance)
            gradient = np.r_[pull.sum(), -0.5 * (pull * damped).sum(), error.sum(axis=0)]
            return 0.5 * (standard**2).sum() - (truth * log_p).sum(), gradient + standard / widths

        bounds = [(-12.0, 12.0)] * 2 + [(None, None)] * len(counts)
        return unpack(minimize(loss, means, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x)

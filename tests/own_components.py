"""Likelihoods, kernels and a layer, as a user would write them."""

import numpy as np
from scipy import stats

import bayeselm as be


class Waiting(be.likelihoods.Likelihood):
    """A file of format 2 names this class, and the next."""

    def distribution(self, f, shape):
        return stats.gamma(shape, scale=np.exp(f) / shape)

    def parameters(self, y):
        return {"shape": be.likelihoods.Parameter(2.0, be.Prior("LogNormal", mu=1.0, sigma=1.0))}

    def link(self, y):
        return np.log(y)


class Rational(be.kernels.Kernel):
    def __init__(self, alpha=2.0):
        self.alpha = alpha

    def correlation(self, q):
        return (1 + q / (2 * self.alpha)) ** -self.alpha


class Damped(be.kernels.Kernel):
    def parameters(self):
        return {"alpha": be.kernels.Parameter(2.0, be.Prior("LogNormal", mu=0.5, sigma=0.5))}

    def correlation(self, q, alpha):
        return (1 + q / (2 * alpha)) ** -alpha


class ByDepth(be.likelihoods.Likelihood):
    """The noise has one width at negative depths, and another elsewhere."""

    columns = ("depth",)

    def distribution(self, f, widths, depth):
        return stats.norm(f, np.where(depth < 0.0, widths[0], widths[1]))

    def parameters(self, y):
        return {"widths": be.likelihoods.Parameter(np.full(2, 0.3), be.Prior("Gamma", alpha=3.0, beta=6.0))}


class Bumps(be.Layer):
    def __init__(self, count=3):
        self.count = count

    def place(self, Z):
        self.centres_ = Z[: self.count]

    def states(self, Z):
        return np.exp(-0.2 * ((Z[:, None] - self.centres_) ** 2).sum(axis=2))

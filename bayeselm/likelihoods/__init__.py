"""Likelihoods: how an observation scatters about the latent function. Subclass `Likelihood` to write your own."""

from ..priors import Parameter
from .base import Likelihood
from .continuous import Gaussian, StudentT
from .counts import NegativeBinomial, Poisson
from .warped import BoxCox, LogitNormal, LogNormal

__all__ = [
    "BoxCox",
    "Gaussian",
    "Likelihood",
    "LogNormal",
    "LogitNormal",
    "NegativeBinomial",
    "Parameter",
    "Poisson",
    "StudentT",
]

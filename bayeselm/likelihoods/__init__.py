"""Likelihoods: how an observation scatters about the latent function. Subclass `Likelihood` to write your own."""

from ..priors import Parameter
from .base import Likelihood
from .counts import NegativeBinomial, Poisson
from .noise import Gaussian, StudentT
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

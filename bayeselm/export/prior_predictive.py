"""Draws of the hyperparameters from their priors, and the targets that they would give."""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas

from ..data.rows import EncodedRows
from ..estimators.fitted import Fitted
from ..likelihoods.class_link import class_codes
from ..likelihoods.classes import ClassLikelihood
from ..likelihoods.predictive import draw_codes
from ..linalg.arrays import Array
from ..priors import Point
from ..readouts.base import Readout
from ..readouts.gaussian import GaussianReadout
from ..readouts.latent import LatentReadout, observed, prior_at
from ..solvers.hyperparameters import noise_variance
from ..solvers.kernel_evidence import factorise
from ..solvers.posterior import KernelPrior, same_group


def prior_replica(
    fitted: Fitted, readout: Readout, point: Point, rows: EncodedRows, rng: np.random.Generator
) -> np.ndarray:
    """One data set from the model at these hyperparameters: targets (n, M), or class codes (n,)."""
    if isinstance(readout, GaussianReadout):
        Y = _gaussian_replica(fitted, readout, point, rows, rng)
        return Y if fitted.link is None else class_codes(Y)
    assert isinstance(readout, LatentReadout)
    own = replace(rows, weights=readout.observations(rows, readout.posterior.mean(rows.Z)).weights)
    f = _latent_draw(prior_at(readout.model, point), own, len(readout.model.centre), rng)
    values = observed(readout.likelihood, readout.names, own).values(point)
    if isinstance(readout.likelihood, ClassLikelihood):
        return draw_codes(np.exp(readout.likelihood.log_probabilities(f, np.zeros(1), **values)), rng)
    Y = readout.likelihood.sample(f, rng, **values)
    return Y if fitted.link is None else class_codes(Y)


def _latent_draw(prior: KernelPrior, rows: EncodedRows, n_outputs: int, rng: np.random.Generator) -> Array:
    states = prior.covariance.states(rows.Z)
    K = prior.covariance.matrix(states, states)
    if rows.groups is not None:
        K += same_group(rows.groups) * prior.group_variance / prior.signal_variance[0]
    standard = blas.dtrmm(
        1.0, factorise(K, 1e-8 * K.diagonal().max()), rng.normal(size=(len(K), n_outputs)), lower=True
    )
    return prior.centre + np.sqrt(prior.signal_variance) * standard


def _gaussian_replica(
    fitted: Fitted, readout: GaussianReadout, point: Point, rows: EncodedRows, rng: np.random.Generator
) -> Array:
    hidden, n_outputs = fitted.layer._map, rows.Y.shape[1]
    if readout.kernel == "linear":
        H = hidden.states(rows.Z, point.get("relevance"))
        f = point["amplitude"] * ((H - H.mean(axis=0)) @ rng.normal(size=(H.shape[1], n_outputs)))
        f += rng.normal(rows.Y.mean(axis=0), readout.spread.deviation)
    else:
        prior = KernelPrior.of(hidden, readout.kernel_object, point, readout.spread, rows)
        f = _latent_draw(prior, replace(rows, groups=None), n_outputs, rng)
    return f + np.sqrt(noise_variance(point, readout.spread)) * rng.normal(size=rows.Y.shape)

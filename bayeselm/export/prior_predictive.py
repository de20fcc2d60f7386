"""The targets that a draw of the hyperparameters from their priors would give."""

import numpy as np

from ..data.rows import EncodedRows
from ..data.targets import class_codes
from ..linalg.arrays import cholesky, lower_times
from ..priors import Point
from ..readouts.bayesian import BayesianReadout


def prior_replica(
    readout: BayesianReadout, point: Point, rows: EncodedRows, are_classes: bool, rng: np.random.Generator
) -> np.ndarray:
    """One data set from the model at these hyperparameters: targets (n, M), or class codes (n,)."""
    process = readout.model.prior.process(point)
    states, n_latents = process.covariance.states(rows.inputs), len(process.centre)
    if process.covariance.is_linear and rows.groups is None:
        unit = sum(
            np.sqrt(term.share) * H @ rng.normal(size=(H.shape[1], n_latents))
            for term, H in zip(process.covariance.terms, states.terms, strict=True)
        )
    else:
        K = process.covariance.matrix(states, states)
        unit = lower_times(cholesky(K, 1e-8 * K.diagonal().max()), rng.normal(size=(len(K), n_latents)))
    f = process.mean(rows.Z) + process.level * rng.normal(size=n_latents) + process.amplitude * unit
    level = np.zeros_like(f) if readout.noise is None else readout.posterior.mean(rows.inputs)
    Y = readout.likelihood.sample(f, rng, **readout.observations(rows, level).values(point))
    return class_codes(Y) if are_classes else Y

"""How far a new group may stray, judged by leaving out whole groups.

The model gives each group one constant effect. Real subjects often start alike and drift apart, so that effect is
too wide for some inputs and too narrow for others.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ..likelihoods.base import Likelihood
from ..likelihoods.continuous import Gaussian
from ..likelihoods.observations import Cavities, Observations
from ..likelihoods.varying_noise import fit_noise
from ..likelihoods.warped import LogNormal
from ..readouts.latent import LatentReadout, prior_at
from ..solvers.posterior import same_group
from .likelihood import CLEAR_GAIN, ROUGH_TOLERANCE, best_likelihood
from .trial import Trial


def without_negative_power(trial: Trial, candidates: list[Likelihood], varying_noise: bool | str) -> Trial:
    """The logarithm stands in for a negative power of a grouped target.

    The evidence mostly measures steps within a group. A negative power may even those out, but it stretches the far
    greater differences between groups into absurd means and upper bounds.
    """
    logarithm = next((each for each in candidates if isinstance(each, LogNormal)), None)
    if trial.rows.groups is None or logarithm is None or trial.point.get("power", 0.0) >= 0.0:
        return trial
    even = replace(trial, noise=None, precisions=None).under(logarithm)
    return best_likelihood(even.optimised(ROUGH_TOLERANCE), [], varying_noise)


def with_varying_group_spread(readout: LatentReadout) -> LatentReadout:
    """With a spread between groups that depends on the inputs, if that clearly predicts unseen groups better."""
    rows, spread = readout.rows, {"noise": readout.point.get("group_deviation", np.zeros(()))}
    if rows.groups is None or not readout.is_whole or len(np.unique(rows.groups)) == len(rows):
        return readout
    mean, variance = held_out_by_group(readout)
    others = Cavities(mean, np.maximum(variance - spread["noise"] ** 2, 1e-12 * variance))
    found = fit_noise(rows.Z, Observations(Gaussian(), ("noise",), readout.sites.targets), spread, others)
    # The rows of a group stray together, so they count as one piece of evidence.
    if not found.gain > CLEAR_GAIN * same_group(rows.groups).sum() / len(rows):
        return readout
    note = "The spread between groups varies with the inputs, and was learned by leaving out whole groups."
    return replace(readout, group_spread=found.function, notes=(*readout.notes, note))


def held_out_by_group(readout: LatentReadout) -> Cavities:
    """Each row's pseudo-target given only the other groups, its own noise included."""
    rows, prior, (targets, noises) = readout.rows, prior_at(readout.model, readout.point), readout.sites
    assert rows.groups is not None
    states = prior.covariance.states(rows.Z)
    B = prior.covariance.matrix(states, states) * prior.signal_variance + prior.group_variance * same_group(rows.groups)
    B[np.diag_indices_from(B)] += (noises + prior.noise_variance)[:, 0]
    # Rows that the likelihood all but ignores have vast noise, so the diagonal is scaled to one.
    scales = np.outer(*[np.sqrt(B.diagonal())] * 2)
    precision = linalg.cho_solve(linalg.cho_factor(B / scales), np.eye(len(B))) / scales
    beta, mean, variance = precision @ (targets - prior.centre), np.empty_like(targets), np.empty_like(targets)
    for group in np.unique(rows.groups):
        own = np.flatnonzero(rows.groups == group)
        covariance = np.linalg.inv(precision[np.ix_(own, own)])
        mean[own], variance[own, 0] = targets[own] - covariance @ beta[own], covariance.diagonal()
    return Cavities(mean, variance)

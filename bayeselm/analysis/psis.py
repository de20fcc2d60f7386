"""Leave-one-out scores of a single fit: in closed form at a MAP, and by PSIS over a sampler's draws."""

import warnings

import arviz_stats
import numpy as np
from scipy.special import logsumexp, softmax

from ..linalg.arrays import Array, priorities
from .inference_data import tree_for_psis
from .leave_one_out import LeaveOneOut
from .scores import Scores

_FEWEST_DRAWS = 40


def pareto_k_limit(n_draws: int) -> float:
    """The largest k at which this many draws give a reliable estimate: ArviZ's `good_k`."""
    return min(1.0 - 1.0 / float(np.log10(max(n_draws, 10))), 0.7)


def leave_one_out_scores(held_out: LeaveOneOut) -> tuple[Scores, Array | None]:
    """The scores and, for a sampled fit, each row's Pareto k."""
    fitted, rows, forecast, terms = held_out.fitted, held_out.rows, held_out.forecast, held_out.log_likelihood
    weights, log_density, pareto_k = np.ones((1, len(rows), 1)), terms[0], None
    if 1 < len(terms) < _FEWEST_DRAWS:
        # Too few to smooth: plain importance weights, with a k that says not to trust them.
        weights, pareto_k = softmax(-terms, axis=0)[..., None], np.full(len(rows), np.inf)
        log_density = np.log(len(terms)) - logsumexp(-terms, axis=0)
    elif len(terms) > 1:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Estimated shape parameter")  # Callers report it, with the rows.
            loo = arviz_stats.loo(tree_for_psis(fitted, terms), pointwise=True)
        log_weights = loo.log_weights.transpose("chain", "draw", "row").to_numpy()
        weights = softmax(log_weights.reshape(len(terms), -1, 1), axis=0)
        log_density, pareto_k = loo.elpd_i.to_numpy(), loo.pareto_k.to_numpy()
    far = np.zeros(len(rows), dtype=bool)
    if fitted.link is not None:
        proba = (weights * np.exp(fitted.log_probabilities(forecast))).sum(axis=0)
        return Scores(rows.positions, held_out.codes, proba, log_density, far), pareto_k
    moments = forecast.each_moments()
    mean = (weights * moments.mean).sum(axis=0)
    std = np.sqrt((weights * (moments.variance + (moments.mean - mean) ** 2)).sum(axis=0))
    # A count, or a value at a floor, lies somewhere within its jump of the distribution function.
    gap = 1e-9 * (np.abs(rows.Y) + std)
    upper, lower = ((weights * forecast.cdfs(Y)).sum(axis=0) for Y in (rows.Y, rows.Y - gap))
    pit = lower + (upper - lower) * (priorities(rows.positions + 2**40) / 2.0**64)[:, None]
    return Scores(rows.positions, rows.Y, mean, log_density, far, std, pit), pareto_k

"""Leave-one-out scores of a single fit: in closed form at a MAP, and by PSIS over a sampler's draws."""

import warnings
from dataclasses import dataclass, replace

import arviz_stats
import numpy as np
from scipy.special import logsumexp, softmax

from ..distributions.bins import IMPOSSIBLE, Bins
from ..distributions.forecast import AnyForecast
from ..export.inference_data import tree_for_psis
from ..export.leave_one_out import LeaveOneOut
from ..linalg.arrays import Array
from .scores import Scores

_FEWEST_DRAWS = 40


def leave_one_out_scores(held_out: LeaveOneOut, bins: Bins | None = None) -> tuple[Scores, Array | None]:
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
    places, far = np.asarray(rows.places), np.zeros(len(rows), dtype=bool)
    if fitted.link is not None:
        proba = (weights * np.exp(fitted.log_probabilities(forecast))).sum(axis=0)
        return Scores(places, held_out.codes, proba, log_density, far), pareto_k
    mean = (weights * forecast.each_moments().mean).sum(axis=0)
    mixture = _Mixture(forecast, weights, mean)
    censored = rows.censored[:, 0] if rows.censored is not None and fitted.has_censoring else None
    bins = bins or Bins.of(rows.Y, censored)
    scores = Scores.of_values(places, rows.Y, mixture, bins, far, censored)
    # Without bins, ArviZ's own terms stand; they are joint over several outputs.
    return scores if bins.have_width else replace(scores, log_density=np.fmax(log_density, IMPOSSIBLE)), pareto_k


@dataclass(frozen=True, eq=False)
class _Mixture:
    """The rows' leave-one-out distributions, with each draw's importance weight."""

    forecast: AnyForecast
    weights: Array
    mean: Array

    def cdf(self, y: Array) -> Array:
        return (self.weights * self.forecast.cdfs(y)).sum(axis=0)

    def logpdf(self, y: Array) -> Array:
        return logsumexp(self.forecast.log_densities(y), axis=0, b=self.weights)

    def interval(self, prob: float) -> tuple[Array, Array]:
        """Only drawn, and never scored, so a few unweighted draws will do."""
        kept = slice(None, None, max(len(self.weights) // _FEWEST_DRAWS, 1))
        parts = [each.components(kept) for each in self.forecast.forecasts]
        low, high = np.concatenate([each.quantiles(0.5 + np.array([-prob, prob]) / 2) for each in parts], axis=-1)
        return low, high

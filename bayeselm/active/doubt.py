"""How much a model doubts each row, and batches of doubted rows that are unlike one another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import entr

from ..distributions.forecast import pooled_moments
from ..fitted import Fitted
from ..linalg.arrays import Array, Indices
from .improvement import settings

_MOST_NOISE_SHARE = 0.002


@dataclass(frozen=True, eq=False)
class Doubt:
    fitted: Fitted
    criterion: str

    @cached_property
    def _lead(self) -> Any:
        return self.fitted.readout.lead.with_doubt()

    def __call__(self, Z: Array) -> Array:
        """The logarithm of what each row's label is worth."""
        return np.log(self._worth(Z) + 1e-300)

    def _worth(self, Z: Array) -> Array:
        fitted, rows = self.fitted, settings(self._lead, Z)
        if self.criterion == "entropy":
            return entr(np.exp(fitted.log_probabilities(fitted.readout.forecast(rows))).mean(axis=0)).sum(axis=1)
        forecasts = self._lead.forecast(rows).forecasts
        if self.criterion == "variance" or fitted.link is None:
            shares = [
                (each.latent_variances.mean(axis=0) + each.means.var(axis=0)) / own.deviation**2
                for each, own in zip(forecasts, self._lead.by_target, strict=True)
            ]
            return np.mean([each.mean(axis=1) for each in shares], axis=0)
        scores = pooled_moments(fitted.link.indicators(forecasts[0]))
        certainty = scores.mean.max(axis=1)
        if self.criterion == "uncertainty":
            certainty = certainty / np.sqrt(scores.latent_variance.mean(axis=1))
        excess = certainty - certainty.min()
        return 1.0 / (1.0 + excess / (np.median(excess) or 1.0)) ** 2

    def batch(self, Z: Array, size: int, log_success: Array, pending: Array) -> Indices:
        """Greedily, by worth times the share of a row's latent variance that the pending and taken rows leave.

        This is a pivoted Cholesky factorisation of the covariance. A taken row counts as almost exactly known:
        under heavy noise it would otherwise hardly discount its near-copies.
        """
        first = self._lead.by_target[0]
        covariance = first.covariance(settings(first, np.vstack([Z, pending])))(slice(None), 0, 0)[0]
        noise = float(np.ravel(first.point["noise"])[0] ** 2) if first.likelihood_name == "gaussian" else np.inf
        worth, variances = np.exp(self(Z) + log_success), np.maximum(covariance.diagonal(), 1e-300)
        left, columns = variances.copy(), np.zeros((len(variances), len(pending) + size))
        taken: list[int] = []
        for k in range(columns.shape[1]):
            if k < len(pending):
                row = len(Z) + k
            else:
                gains = worth * (np.maximum(left, 0.0) / variances)[: len(Z)]
                gains[taken] = -np.inf
                taken.append(row := int(gains.argmax()))
            column = covariance[row] - columns[:, :k] @ columns[row, :k]
            columns[:, k] = column / np.sqrt(max(column[row], 0.0) + min(noise, _MOST_NOISE_SHARE * variances[row]))
            left -= columns[:, k] ** 2
        return np.array(taken)

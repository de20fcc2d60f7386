"""Choosing a batch of rows that are each worth labelling, and unlike one another."""

import numpy as np

from ..linalg.arrays import Array, Indices

_MOST_NOISE_SHARE = 0.002


def diverse_batch(worth: Array, covariance: Array, noise_variance: float, size: int) -> Indices:
    """Greedily, by worth times the share of a row's latent variance that the rows already taken leave.

    This is a pivoted Cholesky factorisation of the covariance (m, m). Cost O(m·size²). A taken row counts as
    almost exactly known: under heavy noise it would otherwise hardly discount its near-copies.
    """
    variances = np.maximum(covariance.diagonal(), 1e-300)
    left, columns, taken = variances.copy(), np.zeros((len(worth), size)), np.empty(size, dtype=np.intp)
    for k in range(size):
        gains = worth * np.maximum(left, 0.0) / variances
        gains[taken[:k]] = -np.inf
        taken[k] = row = gains.argmax()
        column = covariance[row] - columns[:, :k] @ columns[row, :k]
        columns[:, k] = column / np.sqrt(
            max(column[row], 0.0) + min(noise_variance, _MOST_NOISE_SHARE * variances[row])
        )
        left -= columns[:, k] ** 2
    return taken

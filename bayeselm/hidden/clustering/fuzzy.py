"""Fuzzy c-means, its conditional form (Pedrycz), and two ways to start them."""

import numpy as np

from ...linalg.arrays import Array, Indices, matmul, row_norms, squared_distances

_TINY = 1e-300
_POWER_STEPS = 12
# Rounding must not decide a tie, or a change of units would change the clusters of a gridded table.
_TIE = 1e-7


def safe_fuzziness(n_dimensions: int) -> float:
    """The usual exponent 2 in up to two dimensions, and 1 + 2/d beyond.

    Once the exponent passes d/(d − 2), the mean of an isotropic cloud attracts every centre.
    """
    return 1.0 + min(1.0, 2.0 / n_dimensions)


def memberships(Z: Array, centres: Array, fuzziness: float = 2.0, context: Array | None = None) -> Array:
    """Memberships (k, n) of rows Z (n, d) in the clusters about `centres` (k, d). Cost O(nkd).

    uⱼₙ = fₙ / Σₗ (|zₙ − cⱼ| / |zₙ − cₗ|)^(2/(m − 1)), where m is the fuzziness and f (n,) the `context`, or 1.
    A row that sits on centres is shared equally among them.
    """
    distances = squared_distances(centres, Z) + _TINY
    shares = np.divide(distances.min(axis=0), distances, out=distances)
    # The floor keeps powers clear of subnormal numbers, which are slow.
    shares = np.maximum(shares, 1e-100 ** (fuzziness - 1.0), out=shares) ** (1.0 / (fuzziness - 1.0))
    shares *= (1.0 if context is None else context) / shares.sum(axis=0)
    return shares


def fuzzy_c_means(
    Z: Array,
    centres: Array,
    fuzziness: float = 2.0,
    context: Array | None = None,
    tolerance: float = 1e-2,
    max_steps: int = 100,
) -> Array:
    """Centres (k, d) that minimise Σⱼₙ uⱼₙᵐ |zₙ − cⱼ|², from the given ones. Cost O(nkd) a step.

    Each step sets cⱼ = Σₙ uⱼₙᵐ zₙ / Σₙ uⱼₙᵐ, until no coordinate moves by `tolerance`. With a `context` (n,),
    each row's memberships sum to its entry instead of 1. A cluster with no members stays where it is.
    """
    for _ in range(max_steps):
        pull = memberships(Z, centres, fuzziness, context) ** fuzziness
        totals = pull.sum(axis=1, keepdims=True)
        previous = centres
        centres = np.divide(matmul(pull, Z), totals, out=previous.copy(), where=totals > 1e-30 * totals.max())
        if np.abs(centres - previous).max() < tolerance:
            break
    return centres


def fuzzy_variances(Z: Array, centres: Array, fuzziness: float) -> Array:
    """Each cluster's mean squared distance (k,) for one dimension, with rows weighted by uᵐ. Cost O(nkd)."""
    pull = memberships(Z, centres, fuzziness) ** fuzziness
    return (pull * squared_distances(centres, Z)).sum(axis=1) / (pull.sum(axis=1) + _TINY) / Z.shape[1]


def divisive_start(Z: Array, n_centres: int, weights: Array | None = None) -> Array:
    """Centres (k, d) found with no randomness, from rows Z (n, d) with positive weights (n,).

    The cell with the most scatter is cut through its mean, across its principal axis, until there are k cells.
    The centres are their means, repeated if there are too few distinct rows. Cost O(nd log k) for even cuts.
    """
    row_weights = np.ones(len(Z)) if weights is None else weights

    def describe(rows: Indices) -> tuple[Array, float]:
        cell, mass = Z[rows], row_weights[rows]
        mean = mass @ cell / mass.sum()
        return mean, float(mass @ row_norms(cell - mean))

    cells: list[Indices] = [np.arange(len(Z))]
    mean, scatter = describe(cells[0])
    means, scatters = [mean], [scatter]
    negligible = 1e-20 * float(row_weights @ row_norms(Z))
    while len(cells) < n_centres and max(scatters) > negligible:
        widest = _first_largest(np.array(scatters))
        rows = cells[widest]
        beyond = _beyond_principal_plane(Z[rows] - means[widest], row_weights[rows])
        if beyond.all() or not beyond.any():
            scatters[widest] = 0.0
            continue
        halves = [rows[~beyond], rows[beyond]]
        place = slice(widest, widest + 1)
        cells[place] = halves
        means[place], scatters[place] = zip(*map(describe, halves), strict=True)
    return np.array(means)[np.arange(n_centres) % len(means)]


def _first_largest(values: Array) -> int:
    return int(np.argmax(values >= (1.0 - _TIE) * values.max()))


def _beyond_principal_plane(offsets: Array, weights: Array) -> np.ndarray:
    axis = offsets[_first_largest(weights * row_norms(offsets))]
    for _ in range(_POWER_STEPS):
        axis = (weights * (offsets @ axis)) @ offsets
        axis /= np.abs(axis).max()
    along = offsets @ axis
    return along > _TIE * np.abs(along).max()


def random_start(Z: Array, n_centres: int, rng: np.random.RandomState, weights: Array | None = None) -> Array:
    """Rows (k, d) drawn with chances proportional to positive `weights` (n,). None repeats until all are used."""
    waits = rng.exponential(size=len(Z)) / (1.0 if weights is None else weights)
    return Z[np.argsort(waits)[np.arange(n_centres) % len(Z)]]

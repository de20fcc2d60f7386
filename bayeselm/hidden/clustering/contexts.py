"""Context clustering: fuzzy contexts over the outputs, then a Gaussian mixture over the inputs in each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...linalg.arrays import Array, Indices, matmul, subset
from ..units import EllipsoidUnits, RadialUnits
from .fuzzy import divisive_start, fuzzy_c_means, memberships, random_start, safe_fuzziness
from .mixture import CovarianceType, Mixture, MixturePrior, WeightedRows

_START_ROWS = 4_000
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True, eq=False)
class Outputs:
    """What a layer is asked to predict: Y (n, M), standardised numbers or one-hot classes."""

    Y: Array
    are_classes: bool

    def take(self, rows: Indices) -> "Outputs":
        return Outputs(self.Y[rows], self.are_classes)

    def n_distinct(self) -> int:
        """The most contexts that these outputs can fill."""
        if self.are_classes:
            return int(self.Y.any(axis=0).sum())
        return len(np.unique(self.Y[:, 0]) if self.Y.shape[1] == 1 else np.unique(self.Y, axis=0))


def find_contexts(Z: Array, outputs: Outputs, n_contexts: int, rng: np.random.RandomState | None) -> Array:
    """Contexts (c, M), at most one for each distinct output. With no `rng`, nothing is random.

    For numbers they are the centres of fuzzy c-means, in rising order. For classes they are each class's
    membership: a class is its own context, unless there are too few, when classes with like inputs share one.
    """
    Y = outputs.Y
    n_contexts = min(n_contexts, outputs.n_distinct())
    if not outputs.are_classes:
        centres = _cluster(Y, n_contexts, rng)
        return centres[np.lexsort(centres.T[::-1])]
    counts = Y.sum(axis=0)
    present = np.eye(len(counts))[counts > 0]
    if n_contexts == len(present):
        return present
    class_means = matmul(Y.T, Z)[counts > 0] / counts[counts > 0, None]
    centres = _cluster(class_means, n_contexts, rng)
    return matmul(memberships(class_means, centres, safe_fuzziness(Z.shape[1])), present)


def _cluster(points: Array, n_centres: int, rng: np.random.RandomState | None) -> Array:
    # Equal centres would never part, so a random start draws from the distinct points.
    start = (
        divisive_start(points, n_centres) if rng is None else random_start(np.unique(points, axis=0), n_centres, rng)
    )
    return fuzzy_c_means(points, start, safe_fuzziness(points.shape[1]), tolerance=1e-3)


def context_memberships(outputs: Outputs, contexts: Array) -> Array:
    """The membership f (c, n) of each row in each context."""
    if outputs.are_classes:
        return matmul(contexts, outputs.Y.T)
    return memberships(outputs.Y, contexts, safe_fuzziness(contexts.shape[1]))


def fit_context(
    Z: Array, context: Array, n_clusters: int, covariance: CovarianceType, rng: np.random.RandomState | None
) -> Mixture:
    """The MAP mixture of rows Z (n, d) weighted by one context's memberships (n,).

    EM starts from conditional fuzzy c-means on a divisive start or, given `rng`, from random rows as centres.
    """
    prior = MixturePrior.for_context(Z, context, n_clusters, covariance)
    members = context > _NEGLIGIBLE * context.max()
    Z, context = Z[members], context[members]
    fuzziness = safe_fuzziness(Z.shape[1])
    if rng is None:
        few = subset(np.arange(len(Z)), _START_ROWS)
        start = divisive_start(Z[few], n_clusters, context[few] ** fuzziness)
        centres = fuzzy_c_means(Z[few], start, fuzziness, context[few], max_steps=10)
    else:
        centres = random_start(Z, n_clusters, rng, context)
    rows = WeightedRows(Z, context, prior)
    # A log density grows with the number of inputs, and so does a negligible gain in it.
    tolerance = 1e-4 * max(10, Z.shape[1])
    return rows.climb(rows.maximise(memberships(Z, centres, fuzziness, context)), tolerance)


def mixture_units(mixtures: Sequence[Mixture]) -> RadialUnits | EllipsoidUnits:
    """A unit exp(−½ (z − μ)ᵀ Σ⁻¹ (z − μ)) for each component, context by context."""
    centres = np.concatenate([mixture.means for mixture in mixtures])
    whiteners = np.concatenate([mixture.whiteners() for mixture in mixtures])
    return EllipsoidUnits(centres, whiteners) if mixtures[0].is_full else RadialUnits(centres, whiteners**2)

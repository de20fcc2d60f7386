"""Which candidates to take, given what each is worth, where runs have failed, and which are still running."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..linalg.arrays import Array, Indices, Mask
from .doubt import Doubt
from .improvement import Improvement

FEWEST_CANDIDATES = 1_000


@dataclass(frozen=True, eq=False)
class Choice:
    """All its rows are encoded."""

    measure: Doubt | Improvement
    log_success: Callable[[Array], Array]
    tried: Array
    """The rows that gave a result, or failed."""
    pending: Array

    def log_worth(self, Z: Array) -> Array:
        return self.measure(Z) + self.log_success(Z)

    def best(self, Z: Array, n: int) -> Indices:
        is_repeat = self._repeats(Z)
        order = np.lexsort((-self.log_worth(Z), is_repeat))
        candidates = order[: min(max(FEWEST_CANDIDATES, 2 * n), (~is_repeat).sum())]
        if n + len(self.pending) == 1 or len(candidates) <= n:
            return order[:n]
        return candidates[self.measure.batch(Z[candidates], n, self.log_success(Z[candidates]), self.pending)]

    def at_random(self, Z: Array, n: int, rng: np.random.RandomState) -> Indices:
        return np.lexsort((rng.random(len(Z)), self._repeats(Z)))[:n]

    def _repeats(self, Z: Array) -> Mask:
        """Which rows equal a tried or pending row, or an earlier row of Z."""
        seen = {row.tobytes() for row in np.vstack([self.tried, self.pending])}
        is_repeat = np.empty(len(Z), dtype=bool)
        for index, row in enumerate(Z):
            is_repeat[index] = row.tobytes() in seen
            seen.add(row.tobytes())
        return is_repeat

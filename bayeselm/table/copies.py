"""Telling copies of a row from replicates, which are new outcomes at the same inputs.

Copies would vouch for one another, and drive the noise to zero. So a row and its copies are one unit: it is held out
whole, and is one piece of evidence about the scales. Each copy still counts in the fitted function, so a wrong guess
here costs some sharpness, and leaves the means alone.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..linalg.arrays import Array, Indices
from .rows import EncodedRows, row_keys

_DISTINCT_ROWS_A_COPY = 4
"""Where a few distinct rows of coarse inputs each come many times, they are replicates."""
_MOST_COARSE_VALUES = 10
_MOST_DISSENT, _LEAST_EVIDENCE = 0.1, 3.0
"""As a share of the disagreement that chance would give; and in nats."""
_RARE_OUTCOME = 0.02
"""Outcomes that so few rows share are finely measured. Replicates would not agree on them, whatever others do."""


def find_originals(inputs: np.ndarray, outcomes: np.ndarray, numbers: np.ndarray | None = None) -> Indices | None:
    """For each row, the first row of its unit, or None if none is a copy.

    `inputs` and `outcomes` are keys of each row's, and `numbers` has any numeric inputs themselves.
    """
    cells, values = pd.factorize(inputs)[0], pd.factorize(outcomes)[0]
    _, first, ties, counts = np.unique(
        cells * len(cells) + values, return_index=True, return_inverse=True, return_counts=True
    )
    # A table that was appended to itself has every row a multiple of that many times.
    times = np.gcd.reduce(counts)
    sizes = np.full(len(counts), times)
    is_unanimous = np.bincount(cells[first])[cells[first]] == 1
    if _agree_beyond_chance(cells[first], values[first], counts // sizes, is_unanimous):
        sizes = np.where(is_unanimous, counts, sizes)
    if sizes.max() == 1:
        return None
    are_few = _DISTINCT_ROWS_A_COPY * np.median(sizes) > len(counts)
    if are_few and (numbers is None or _are_coarse(numbers[first], is_appended=times > 1)):
        return None
    order = np.argsort(ties, kind="stable")
    within = np.arange(len(ties)) - np.searchsorted(ties[order], ties[order])
    originals = np.empty_like(order)
    originals[order] = order[np.arange(len(ties)) - within % sizes[ties[order]]]
    return originals


def _are_coarse(numbers: np.ndarray, is_appended: bool) -> bool:
    """Whether new rows would have these very inputs. One input of many values may list them all, as a fare's zones."""
    n_fine = (pd.DataFrame(numbers).nunique() > _MOST_COARSE_VALUES).sum()
    return n_fine < (1 if is_appended else 2)


def _agree_beyond_chance(cells: Indices, values: Indices, counts: Indices, is_unanimous: np.ndarray) -> bool:
    """Replicates disagree now and then, and copies never do. Each array has an entry for each distinct row."""
    sharing = np.bincount(values)[values]
    agreeing, n_dissenting = is_unanimous & (counts > 1), len(np.unique(cells[~is_unanimous]))
    # A common outcome may be all but certain at some inputs, so there the repeats are one coincidence, and not many.
    n_coincidences, chances = np.where(sharing == 1, counts - 1, 1)[agreeing], sharing[agreeing] / len(values)
    expected_dissent = n_dissenting + n_coincidences @ (1.0 - chances)
    is_credible = n_dissenting < _MOST_DISSENT * expected_dissent or chances.sum() < _RARE_OUTCOME * len(chances)
    return is_credible and -n_coincidences @ np.log(chances) > _LEAST_EVIDENCE


@dataclass(frozen=True, eq=False)
class Copies:
    """Which of some rows are copies. Each array has an entry for each of those rows."""

    positions: Indices
    originals: Indices
    """The position of the first row of its unit."""
    counts: Array
    """The rows in its unit, over those in a typical one."""

    @classmethod
    def among(cls, rows: EncodedRows) -> "Copies | None":
        """Equal readings of two subjects, or of two weights, are not copies of one another."""
        inputs = row_keys(rows.Z, rows.groups, rows.other_groups, rows.exposure, rows.weights, rows.entry)
        if (originals := find_originals(inputs, row_keys(rows.Y, rows.censored), rows.Z)) is None:
            return None
        counts = np.bincount(originals, None if rows.counts is None else rows.counts[:, 0])
        return cls(rows.positions, rows.positions[originals], counts[originals] / np.median(counts[counts > 0]))

    @property
    def n_copies(self) -> int:
        return int(np.count_nonzero(self.originals != self.positions))

    def as_originals(self, rows: EncodedRows) -> EncodedRows:
        """Each row with the position and the count of its unit."""
        places = pd.Index(self.positions).get_indexer(rows.positions)
        counts = None if (self.counts == 1.0).all() else np.where(places >= 0, self.counts[places], 1.0)[:, None]
        return replace(rows, positions=np.where(places >= 0, self.originals[places], rows.positions), counts=counts)

    def units_of(self, rows: EncodedRows) -> EncodedRows:
        """The first row of each unit, with its count."""
        units = self.as_originals(rows)
        return units[units.positions == rows.positions]

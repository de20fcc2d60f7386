"""Which inputs carry nearly the same information."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.stats.contingency import association, crosstab

from ..linalg.arrays import Array, Indices, subset
from ..table.columns import NumericColumn, TextColumn, labels
from .probing import Probe

ALIKE = 0.9
_MOST_ROWS, _MOST_TEXT_COLUMNS, _FEWEST_ROWS_A_LEVEL = 2_000, 60, 5


def alike_inputs(probe: Probe) -> dict[str, list[str]]:
    """For each input, those associated with it at `ALIKE` or more.

    The measure is the rank correlation for two numbers, Cramér's V for two categories, and the correlation ratio of
    the ranks for one of each.
    """
    frame = probe.frame.iloc[subset(np.arange(len(probe.frame)), _MOST_ROWS)]
    numbers: dict[str, Array] = {}
    texts: dict[str, Indices] = {}
    for column, (_, cells) in zip(probe.columns, frame.items(), strict=True):
        if isinstance(column, NumericColumn):
            numbers[column.name] = column.numbers(cells)
        elif isinstance(column, TextColumn) and len(texts) < _MOST_TEXT_COLUMNS:
            codes = pd.factorize(labels(cells))[0]
            # Levels of a row or two would seem to explain anything.
            if 0 < codes.max() < len(codes) / _FEWEST_ROWS_A_LEVEL:
                texts[column.name] = codes
    ranks = pd.DataFrame(numbers).rank()
    ranks = ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0.0)
    values = ranks.to_numpy(dtype=float)
    first, second = np.nonzero(np.triu(np.abs(values.T @ values) >= ALIKE * len(frame), 1))
    pairs = list(zip(ranks.columns[first], ranks.columns[second], strict=True))
    pairs += [(a, b) for a, b in combinations(texts, 2) if association(crosstab(texts[a], texts[b]).count) >= ALIKE]
    pairs += [(a, b) for a, b in product(texts, ranks) if _correlation_ratio(texts[a], ranks[b].to_numpy()) >= ALIKE]
    found: dict[str, list[str]] = {}
    for a, b in pairs:
        found.setdefault(a, []).append(b)
        found.setdefault(b, []).append(a)
    return found


def _correlation_ratio(codes: Indices, standardised: Array) -> float:
    return float(np.sqrt((np.bincount(codes, standardised) ** 2 / np.bincount(codes)).sum() / len(codes)))

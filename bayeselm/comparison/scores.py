"""Out-of-sample predictions, in the one form that every kind of model is judged in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..distributions.bins import IMPOSSIBLE, Bins, Predictions
from ..distributions.survivors import LEAST_SURVIVAL
from ..linalg.arrays import Array, Indices, Mask, priorities
from ..table.censoring import concordance

LEVEL = 0.9
"""Of the intervals whose coverage is reported."""


@dataclass(frozen=True, eq=False)
class Scores:
    """Arrays have a row for each scored row. For classes, `truth` holds codes and `mean` probabilities."""

    positions: Indices
    truth: np.ndarray
    mean: Array
    log_density: Array
    extrapolated: Mask
    pit: Array | None = None
    """Where each outcome fell in its predictive distribution, from 0 to 1; at random in its bin or past its bound."""
    low: Array | None = None
    high: Array | None = None
    """The ends of each central interval at `LEVEL`."""
    weights: Array | None = None
    """How much each row counts in every total and average."""
    blocks: Indices | None = None
    """A column of codes for each way in which rows belong together. Standard errors take each block as one unit."""
    censored: Array | None = None
    """1 where `truth` is only a lower bound, -1 where it is an upper bound, and 0."""
    survival: Array | None = None
    """With censoring: the probability of a value above each of the bins' thresholds."""
    entry: Array | None = None
    """When each row came under observation. `log_density` and `pit` are given that it lasted until then."""

    @classmethod
    def of_values(
        cls,
        positions: Indices,
        Y: Array,
        distribution: Predictions,
        bins: Bins,
        extrapolated: Mask,
        censored: Array | None = None,
        entry: Array | None = None,
    ) -> "Scores":
        log_density, lower, upper = bins.score(distribution, Y, censored)
        if entry is not None:
            ended = distribution.cdf(entry[:, None] + bins.step / 2).reshape(Y.shape) * (entry[:, None] > 0.0)
            lasted = np.maximum(1.0 - ended, LEAST_SURVIVAL)
            log_density = log_density - np.log(lasted)
            lower, upper = (np.clip((each - ended) / lasted, 0.0, 1.0) for each in (lower, upper))
        entries = positions[:, None] * Y.shape[1] + np.arange(Y.shape[1])
        # Subsets of rows are chosen by the priorities of small numbers, with which these must not agree.
        pit = lower + (upper - lower) * (priorities(entries + 2**40) / 2.0**64)
        mean, low, high = (part.reshape(Y.shape) for part in (distribution.mean, *distribution.interval(LEVEL)))
        scores = cls(positions, Y, mean, np.fmax(log_density.sum(axis=1), IMPOSSIBLE), extrapolated, pit, low, high)
        if censored is None or bins.thresholds is None:
            return scores
        below = [distribution.cdf(np.full(Y.shape, each + bins.step / 2)).ravel() for each in bins.thresholds]
        return replace(scores, censored=censored, survival=1.0 - np.column_stack(below), entry=entry)

    @classmethod
    def of_classes(cls, positions: Indices, codes: Indices, proba: Array, extrapolated: Mask) -> "Scores":
        chances = np.fmax(proba[np.arange(len(codes)), codes], 1e-300)
        return cls(positions, codes, proba, np.log(chances), extrapolated)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        arrays = {name: np.concatenate([vars(part)[name] for part in parts]) for name in parts[0]._arrays}
        return cls(**arrays)[np.argsort(arrays["positions"], kind="stable")]

    def weighted(self, weights: Array | None, blocks: Indices | None) -> "Scores":
        """`weights` are those of the whole table. A row that several folds tested counts once in all."""
        counts, blocks = row_weights(self.positions, weights), with_repeats(self.positions, blocks)
        return replace(self, weights=counts, blocks=blocks)

    @property
    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def __getitem__(self, rows: Indices | Mask) -> "Scores":
        return replace(self, **{name: value[rows] for name, value in self._arrays.items()})

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def are_classes(self) -> bool:
        return self.pit is None

    @property
    def counts(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def effective_rows(self) -> float:
        """The number of equally weighted rows that would give an average the same precision."""
        by_row = np.bincount(self.positions, self.counts)
        return float(by_row.sum() ** 2 / (by_row**2).sum())

    def average(self, values: np.ndarray) -> Array:
        return np.average(values, axis=0, weights=self.weights)

    def total(self, values: Array) -> tuple[float, float]:
        """The weighted sum of a value for each row, and its standard error."""
        return total_and_error(values, self.counts, self.blocks)

    @property
    def rmse(self) -> Array:
        """Of each output. With censoring it is not known, and that of the exact rows alone would be biased."""
        if self.censored is not None:
            return np.full(1, np.nan)
        return np.sqrt(self.average((self.mean - self.truth) ** 2))

    @property
    def concordance(self) -> float:
        assert self.censored is not None
        return concordance(self.mean[:, 0], self.truth[:, 0], self.censored, self.counts, self.entry)

    @property
    def error_rate(self) -> float:
        return float(self.average(self.mean.argmax(axis=1) != self.truth))

    def coverage(self, level: float = LEVEL) -> Array:
        """The share of each output's outcomes inside its central interval."""
        assert self.pit is not None
        return self.average(np.abs(self.pit - 0.5) <= level / 2)

    def quarters(self, output: int) -> list["Scores"]:
        """The rows in four equal parts, from the lowest predictions of this output to the highest."""
        return [self[rows] for rows in np.array_split(np.argsort(self.mean[:, output], kind="stable"), 4) if len(rows)]

    def reliability(self, spread_out: bool = False) -> tuple[Array, Array, Array]:
        """Bins of equal size: the mean stated probability, how often it came true, and the rows in each.

        The probability is that of the second class if there are two, and otherwise that of the predicted class.
        `spread_out` makes bins smaller where rows are sparse, so that a picture shows a rare event's high risks.
        """
        picked = np.ones(len(self), dtype=int) if self.mean.shape[1] == 2 else self.mean.argmax(axis=1)
        pairs = np.column_stack([self.mean[np.arange(len(self)), picked], picked == self.truth])
        order, n_bins = np.argsort(pairs[:, 0]), int(np.clip(len(self) // 40, 2, 10))
        bins = np.array_split(order, n_bins)
        if spread_out:
            # The steps are capped, so that each bin still holds some rows.
            length = np.minimum(np.diff(pairs[order, 0], prepend=0.0) + 0.5 / len(self), 0.1 / n_bins).cumsum()
            bins = np.split(order, np.searchsorted(length, length[-1] * np.arange(1, n_bins) / n_bins))
        stated, happened = np.array([self[rows].average(pairs[rows]) for rows in bins if len(rows)]).T
        return stated, happened, np.array([round(self[rows].effective_rows) for rows in bins if len(rows)])


def row_weights(positions: Indices, weights: Array | None) -> Array:
    """Weights for the scored rows that add up to the number of different rows among them."""
    shares = (1.0 if weights is None else weights[positions]) / np.bincount(positions)[positions]
    return shares * (len(np.unique(positions)) / shares.sum())


def with_repeats(positions: Indices, blocks: Indices | None) -> Indices | None:
    """The blocks or, failing any, the rows themselves where some were scored twice."""
    return positions[:, None] if blocks is None and 1 < len(np.unique(positions)) < len(positions) else blocks


def total_and_error(values: Array, weights: Array, blocks: Indices | None) -> tuple[float, float]:
    """A weighted sum and its standard error: by row, or the largest that any column of `blocks` gives."""
    total = float(weights @ values)
    offsets = weights * (values - total / weights.sum())
    if blocks is None:
        return total, float(np.linalg.norm(offsets))
    by_block = [np.bincount(np.unique(codes, return_inverse=True)[1], offsets) for codes in blocks.T]
    return total, max(float(np.linalg.norm(sums) * np.sqrt(len(sums) / max(len(sums) - 1, 1))) for sums in by_block)

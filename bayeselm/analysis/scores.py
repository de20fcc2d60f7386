"""Out-of-sample predictions, in the one form that every kind of model is judged in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ..likelihoods.predictive import Predictive
from ..linalg.arrays import Array, Indices, Mask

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
    std: Array | None = None
    pit: Array | None = None
    """Where each outcome fell in its predictive distribution, from 0 to 1."""

    @classmethod
    def of_values(cls, positions: Indices, Y: Array, predictive: Predictive) -> "Scores":
        mean, std, log_density, pit = (
            part.reshape(Y.shape) for part in (predictive.mean, predictive.std, predictive.logpdf(Y), predictive.cdf(Y))
        )
        return cls(positions, Y, mean, log_density.sum(axis=1), predictive.extrapolated, std, pit)

    @classmethod
    def of_classes(cls, positions: Indices, codes: Indices, proba: Array, extrapolated: Mask) -> "Scores":
        chances = np.maximum(proba[np.arange(len(codes)), codes], 1e-300)
        return cls(positions, codes, proba, np.log(chances), extrapolated)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        arrays = {name: np.concatenate([vars(part)[name] for part in parts]) for name in parts[0]._arrays}
        return cls(**arrays)[np.argsort(arrays["positions"])]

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
    def rmse(self) -> Array:
        """Of each output."""
        return np.sqrt(((self.mean - self.truth) ** 2).mean(axis=0))

    @property
    def error_rate(self) -> float:
        return float((self.mean.argmax(axis=1) != self.truth).mean())

    @property
    def half_width(self) -> Array:
        assert self.std is not None
        return ndtri(0.5 + LEVEL / 2) * self.std

    def coverage(self, level: float = LEVEL) -> Array:
        """The share of each output's outcomes inside its central interval."""
        assert self.pit is not None
        return (np.abs(self.pit - 0.5) <= level / 2).mean(axis=0)

    def reliability(self) -> tuple[Array, Array, Array]:
        """Bins of equal size: the mean stated probability, how often it came true, and the rows in each.

        The probability is that of the second class if there are two, and otherwise that of the predicted class.
        """
        picked = np.ones(len(self), dtype=int) if self.mean.shape[1] == 2 else self.mean.argmax(axis=1)
        stated, happened = self.mean[np.arange(len(self)), picked], picked == self.truth
        bins = np.array_split(np.argsort(stated), np.clip(len(self) // 40, 2, 10))
        summary = np.array([(stated[rows].mean(), happened[rows].mean(), len(rows)) for rows in bins if len(rows)])
        return summary[:, 0], summary[:, 1], summary[:, 2]

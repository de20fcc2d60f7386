"""Step units, each of which rises from 0 to 1 as one input passes from one of its training values to the next."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..linalg.arrays import Array, Indices, Math, Tensor
from ..table.columns import Scaling
from .base import HiddenLayer, positive_integer
from .units import Units

_FEWEST_STEPS = 6


@dataclass(frozen=True, eq=False)
class StepUnits(Units):
    """Hₖ = hₖ·sⱼ·clip((zⱼ − startₖ) / runₖ, 0, 1), for the input j = `columns`[k].

    hₖ² is the share of the training rows that the step passes. So the squared distance between two rows' states
    is Σⱼ sⱼ²·|uⱼ − u′ⱼ|, where u is an input's rank between 0 and 1.
    """

    columns: Indices
    starts: Array
    runs: Array
    heights: Array

    label = "steps"

    @classmethod
    def place(cls, Z: Array, owners: Indices, n_units: int) -> "StepUnits":
        """An input with few values gets a step between each two, and the others share the remaining units."""
        found = [np.unique(column, return_counts=True) for column in Z.T]
        needed = np.array([len(values) - 1 for values, _ in found])
        most = _FEWEST_STEPS
        while most < needed.max() and np.minimum(needed, most + 1).sum() <= n_units:
            most += 1
        parts = []
        for column, (values, counts) in enumerate(found):
            ranks = (counts.cumsum() - counts / 2) / len(Z)
            if len(values) > most + 1:
                kept = np.unique(np.abs(ranks - np.linspace(0.0, 1.0, most + 1)[:, None]).argmin(axis=1))
                values, ranks = values[kept], ranks[kept]
            # Two categories differ in two indicators, and should lie as far apart as the two values of a flag.
            is_indicator = len(values) == 2 and (owners == owners[column]).sum() > 1
            heights = np.sqrt(np.diff(ranks) / (1 + is_indicator))
            parts.append((np.full(len(heights), column), values[:-1], np.diff(values), heights))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.columns)

    @property
    def sources(self) -> Indices:
        return self.columns

    def states(self, Z: Array, scales: Array) -> Array:
        H = Z.take(self.columns, axis=1)
        H -= self.starts
        H /= self.runs
        np.clip(H, 0.0, 1.0, out=H)
        H *= self.heights * scales[self.columns]
        return H

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return math.clip((Z[:, self.columns] - self.starts) / self.runs, 0, 1) * self.heights * scales[self.columns]

    def scale_gradient(self, Z: Array, scales: Array, H: Array, dH: Array) -> Array:
        return np.bincount(self.columns, np.einsum("ij,ij->j", H, dH), len(scales)) / np.maximum(scales, 1e-300)


class StepLayer(HiddenLayer):
    """Units that each step up where one input passes a threshold, or where a category is present.

    The thresholds are quantiles of the training values, so only the order of an input's values matters. Under a
    linear kernel the layer gives an additive model, with any shape in each input. Under "rbf" it gives thresholds
    that interact, as in a forest.

    Parameters
    ----------
    n_units : int, default=256
        About how many steps to share out among the inputs. An input gets at least six, and no more than it has
        gaps between distinct values.
    scaling : {"robust", "standard", "unit"}, default="robust"
        How numeric columns are scaled: standardised with skew and outliers tamed, plainly standardised, or mapped to
        [0, 1]. It only shapes the rise of a step between two thresholds.

    Attributes
    ----------
    n_units_ : int
        The number of steps placed.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> states = StepLayer().fit_transform([[1.0], [2.0], [4.0]])
    >>> (states > 0).astype(int).tolist()
    [[0, 0], [1, 0], [1, 1]]
    """

    def __init__(self, n_units: int = 256, *, scaling: Scaling = "robust") -> None:
        self.n_units = n_units
        self.scaling = scaling

    def _build(self, Z: Array, targets: pd.DataFrame | None) -> StepUnits:
        return StepUnits.place(Z, self._encoder.owners, positive_integer("n_units", self.n_units))

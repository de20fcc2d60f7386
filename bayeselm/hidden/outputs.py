"""Reading the y that a supervised layer is given."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.columns import labels
from ..data.frames import numeric_targets
from ..linalg.arrays import Array
from .clustering.contexts import Outputs

_MOST_INTEGER_CLASSES = 30


class OutputCoding(NamedTuple):
    """How targets become `Outputs`: the classes' names, or else each output's mean and scale."""

    classes: list[str]
    mean: Array
    scale: Array

    @classmethod
    def learn(cls, targets: pd.DataFrame) -> "OutputCoding":
        if _are_classes(targets):
            classes = sorted(set(labels(targets.iloc[:, 0])))
            return cls(classes, np.zeros(len(classes)), np.ones(len(classes)))
        Y = numeric_targets(targets)
        return cls([], Y.mean(axis=0), np.where(np.ptp(Y, axis=0) > 0.0, Y.std(axis=0), 1.0))

    def encode(self, targets: pd.DataFrame) -> Outputs:
        if not self.classes:
            return Outputs((numeric_targets(targets) - self.mean) / self.scale, are_classes=False)
        codes = pd.Index(self.classes, dtype=object).get_indexer(labels(targets.iloc[:, 0]))
        return Outputs((codes[:, None] == np.arange(len(self.classes))).astype(float), are_classes=True)


def _are_classes(targets: pd.DataFrame) -> bool:
    """Whether y is one column of categories, text, booleans, or a few whole numbers that repeat."""
    if targets.shape[1] > 1:
        return False
    column = targets.iloc[:, 0].infer_objects()
    if column.dtype.kind in "iu":
        return column.nunique() <= min(_MOST_INTEGER_CLASSES, len(column) // 2)
    return column.dtype.kind not in "fcmM"

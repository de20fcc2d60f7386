"""Reading the y that a supervised layer is given."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..linalg.arrays import Array
from ..table.columns import labels
from ..table.frames import numeric_targets
from ..table.task import infer_task
from .clustering.contexts import Outputs


class OutputCoding(NamedTuple):
    """How targets become `Outputs`: the classes' names, or else each output's mean and scale."""

    classes: list[str]
    mean: Array
    scale: Array

    @classmethod
    def learn(cls, targets: pd.DataFrame) -> "OutputCoding":
        # A regressor passes floats, which stay quantities however few their values are.
        if targets.iloc[:, 0].infer_objects().dtype.kind not in "fcmM" and infer_task(targets)[0] == "classification":
            classes = sorted(set(labels(targets.iloc[:, 0])))
            return cls(classes, np.zeros(len(classes)), np.ones(len(classes)))
        Y = numeric_targets(targets)
        return cls([], Y.mean(axis=0), np.where(np.ptp(Y, axis=0) > 0.0, Y.std(axis=0), 1.0))

    def encode(self, targets: pd.DataFrame) -> Outputs:
        if not self.classes:
            return Outputs((numeric_targets(targets) - self.mean) / self.scale, are_classes=False)
        codes = pd.Index(self.classes, dtype=object).get_indexer(labels(targets.iloc[:, 0]))
        return Outputs((codes[:, None] == np.arange(len(self.classes))).astype(float), are_classes=True)

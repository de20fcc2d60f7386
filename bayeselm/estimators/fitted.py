"""A fitted model: a layer, a readout and the targets' coding, all plain arrays."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..data.chunks import SAMPLE_ROWS, Chunk, InMemory, Source, Survey
from ..data.encoding import TableEncoder
from ..data.rows import EncodedRows
from ..data.targets import ClassTargets, Targets
from ..errors import InputError
from ..hidden.base import HiddenLayer
from ..likelihoods.class_link import ClassLink, class_scores
from ..likelihoods.predictive import Components
from ..linalg.arrays import Array
from ..linalg.sums import RowSums
from ..selection.training import LEARNING_ROWS, Readout, Training
from ..solvers.posterior import Features
from ..solvers.weight_space import NystromFeatures


@dataclass(frozen=True, eq=False)
class Coding:
    """How a chunk of a table becomes rows of numbers. It travels to a cluster's workers."""

    encoder: TableEncoder
    targets: Targets

    def __call__(self, chunk: Chunk) -> EncodedRows:
        return EncodedRows(self.encoder.encode(chunk.X).Z, self.targets.encode(chunk.y), chunk.positions)

    def sums(self, features: Features | NystromFeatures, factored: bool, chunk: Chunk) -> RowSums:
        rows = self(chunk)
        return RowSums.through(features, features.width, rows.Z, rows.Y, factored)

    @property
    def coords(self) -> dict[str, list[str]]:
        return {"input": [column.name for column in self.encoder.used], "output": self.targets.outputs}


def training_set(layer: HiddenLayer, targets: Targets, source: Source, survey: Survey) -> Training:
    coding = Coding(layer._encoder, targets)
    sample, is_classes = coding(survey.sample), isinstance(targets, ClassTargets)
    if len(sample) == survey.count:
        return Training.of_rows(layer._map, sample, is_classes, coding.coords)

    def sums(features: Features | NystromFeatures, factored: bool = False) -> RowSums:
        return source.fold(partial(coding.sums, features, factored), RowSums.merge)

    everything = partial(coding, source.whole) if isinstance(source, InMemory) else None
    return Training(layer._map, sample, survey.count, is_classes, coding.coords, sums, everything)


def fingerprint(rows: EncodedRows) -> Array:
    """A few weighted sums that tell the training rows from any others, whatever a platform's rounding."""
    rows = rows.at_most(LEARNING_ROWS)
    table = np.column_stack([rows.Z, rows.Y])
    waves = np.cos(np.outer(np.arange(1, 4), 1.0 + rows.positions))
    return np.vstack([np.sqrt((table**2).mean(axis=0)), waves @ table])


@dataclass(frozen=True, eq=False)
class Fitted:
    layer: HiddenLayer
    targets: Targets
    readout: Readout
    link: ClassLink | None
    count: int
    fingerprint: Array
    reservoir: EncodedRows | None
    """A sample of the rows, kept by the models that `partial_fit` can extend."""

    @classmethod
    def of(
        cls, layer: HiddenLayer, targets: Targets, readout: Readout, sample: EncodedRows, count: int, keep: bool
    ) -> "Fitted":
        link = None
        if isinstance(targets, ClassTargets):
            link = _fit_link(targets, readout, sample.at_most(LEARNING_ROWS if keep else 3 * LEARNING_ROWS))
        reservoir = sample.at_most(LEARNING_ROWS) if keep else None
        return cls(layer, targets, readout, link, count, fingerprint(sample), reservoir)

    @property
    def coding(self) -> Coding:
        return Coding(self.layer._encoder, self.targets)

    def log_probabilities(self, mixture: Components) -> Array:
        """Each component's log class probabilities, (S, m, C)."""
        assert self.link is not None
        return self.link.log_probabilities(class_scores(mixture.means), mixture.latent_variances)

    def training_rows(self, X: Any, y: Any) -> EncodedRows:
        """X and y encoded, or a sample of them if they are many, provided that they are the training rows."""
        chunk = Chunk.of(X, y)
        if len(chunk.X) == self.count:
            rows = self.coding(chunk.at_most(SAMPLE_ROWS))
            if (np.abs(fingerprint(rows) - self.fingerprint) <= 1e-8 * self.fingerprint[0]).all():
                return rows
        raise InputError(
            f"X and y are not the {self.count:,} rows that the model was fitted on, in their order. Leave-one-out "
            "terms exist only for those; score other rows with predictive(X).logpdf(y)."
        )


def _fit_link(targets: ClassTargets, readout: Readout, rows: EncodedRows) -> ClassLink:
    held_out = readout.leave_one_out(rows)
    codes = class_scores(rows.Y).argmax(axis=1)
    return ClassLink.fit(class_scores(held_out.means[0]), held_out.latent_variances[0], codes, targets.counts)

"""A fitted model: a layer, a readout and the targets' coding, all plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .data.censoring import split_survival
from .data.chunks import SAMPLE_ROWS, Chunk, InMemory, Source, Survey
from .data.encoding import Encoded, TableEncoder
from .data.rows import EncodedRows, Inputs
from .data.targets import ClassTargets, Targets
from .errors import InputError
from .hidden.base import HiddenLayer
from .hidden.units import HiddenMap
from .likelihoods.class_link import Link
from .likelihoods.forecast import AnyForecast
from .linalg.arrays import Array, Indices, Mask
from .readouts.base import Readout
from .selection.calibration import fit_link
from .selection.training import LEARNING_ROWS, Training

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Coding:
    """How a chunk of a table becomes rows of numbers. It travels to a cluster's workers."""

    encoder: TableEncoder
    targets: Targets
    weight_unit: float | None = None
    """The weight of an average row, if the rows' weights differ."""

    def __call__(self, chunk: Chunk, Z: Array | None = None) -> EncodedRows:
        weights, exposure, censored = map(chunk.extras.get, ("sample_weight", "exposure", "censored"))
        return EncodedRows(
            self.encoder.encode(chunk.X).Z if Z is None else Z,
            self.targets.encode(chunk.y, allow_gaps=True),
            chunk.positions,
            None if weights is None or self.weight_unit is None else weights[:, None] / self.weight_unit,
            None if exposure is None else exposure[:, None],
            chunk.extras.get("groups"),
            None if censored is None else censored[:, None],
        )

    def summarise(self, function: Callable[[EncodedRows], T], chunk: Chunk) -> T:
        return function(self(chunk))

    @property
    def coords(self) -> dict[str, list[str]]:
        return {"input": [column.name for column in self.encoder.used], "output": self.targets.outputs}


def training_set(layers: tuple[HiddenMap, ...], coding: Coding, source: Source, survey: Survey) -> Training:
    sample, targets = coding(survey.sample), coding.targets
    are_classes = isinstance(targets, ClassTargets)
    training = Training.of_rows(layers, coding.encoder, sample, are_classes, coding.coords)
    if isinstance(targets, ClassTargets):
        declared = targets.ranks(survey.sample.y)
        training = replace(
            training,
            class_ranks=targets.natural_ranks if declared is None else declared,
            is_ordered=declared is not None,
        )
    if len(sample) == survey.count:
        return training
    whole = source.whole if isinstance(source, InMemory) else None
    return replace(
        training,
        count=survey.count,
        reduce=lambda summarise, merge: source.reduce(partial(coding.summarise, summarise), merge),
        everything=whole and partial(coding, whole),
        extremes=survey.extremes and coding(survey.extremes),
    )


def fingerprint(rows: EncodedRows) -> Array:
    """A few weighted sums that tell the training rows from any others, whatever a platform's rounding."""
    rows = rows.at_most(LEARNING_ROWS)
    table = np.nan_to_num(np.column_stack([rows.Z, rows.Y]))
    waves = np.cos(np.outer(np.arange(1, 4), 1.0 + rows.positions))
    return np.vstack([np.sqrt((table**2).mean(axis=0)), waves @ table])


@dataclass(frozen=True, eq=False)
class Fitted:
    layer: HiddenLayer
    """The main one."""
    targets: Targets
    readout: Readout
    link: Link | None
    count: int
    fingerprint: Array
    reservoir: EncodedRows | None
    """A sample of the rows, kept by the models that `partial_fit` can extend."""
    other_layers: tuple[HiddenMap, ...] = ()
    weight_unit: float | None = None
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    """A sample of the training rows' positions, with any weights, exposures, groups and censoring that were given."""
    n_left_out: int = 0
    """Rows of zero weight."""

    @classmethod
    def of(
        cls,
        layer: HiddenLayer,
        coding: Coding,
        readout: Readout,
        training: Training,
        keep: bool,
        has_left_out: bool = False,
    ) -> "Fitted":
        targets, sample = coding.targets, training.sample
        link = fit_link(readout, training, targets.counts) if isinstance(targets, ClassTargets) else None
        extras = {name: part for name, part in vars(sample).items() if name not in ("Z", "Y") and part is not None}
        return cls(
            layer,
            targets,
            readout.with_gap_variances(sample, coding.encoder, link is not None),
            link,
            training.count,
            fingerprint(sample),
            training.subset(LEARNING_ROWS) if keep else None,
            training.layers[1:],
            coding.weight_unit,
            extras
            if len(extras) > 1
            or (len(sample) == training.count and sample.positions[-1] >= len(sample))
            or has_left_out
            else {},
        )

    @property
    def coding(self) -> Coding:
        return Coding(self.layer._encoder, self.targets, self.weight_unit)

    @property
    def layers(self) -> tuple[HiddenMap, ...]:
        return self.layer._map, *self.other_layers

    @property
    def next_position(self) -> int:
        return self.count + self.n_left_out

    @property
    def takes_groups(self) -> bool:
        """Whether it can predict for the groups that it was fitted with."""
        return "groups" in self.extras and self.readout.lead.log_evidence is not None

    @property
    def has_censoring(self) -> bool:
        return bool(np.any(self.extras.get("censored", False)))

    @property
    def lead(self) -> "Fitted":
        """With a stack's Bayesian member of greatest weight in place of the stack."""
        return replace(self, readout=self.readout.lead)

    def inputs(self, encoded: Encoded, exposure: Array | None = None, groups: Indices | None = None) -> Inputs:
        return Inputs(encoded.Z, exposure, groups, encoded.gaps if encoded.gaps.any() else None, self.layer._encoder)

    def extrapolated(self, encoded: Encoded, forecast: AnyForecast) -> Mask:
        pairs = zip(self.readout.by_target, forecast.forecasts, strict=True)
        far = np.any([readout.is_far(encoded.Z, own.bayesian) for readout, own in pairs], axis=0)
        return far | self.layer._encoder.extrapolated(encoded)

    def training_on(self, rows: EncodedRows) -> Training:
        """For fitting other rows in the same way."""
        training = Training.of_rows(self.layers, self.layer._encoder, rows, self.link is not None, self.coding.coords)
        if not isinstance(self.targets, ClassTargets):
            return training
        ranks = getattr(getattr(self.readout.lead, "likelihood", None), "ranks", None)
        return replace(
            training, class_ranks=self.targets.natural_ranks if ranks is None else ranks, is_ordered=ranks is not None
        )

    def log_probabilities(self, forecast: AnyForecast) -> Array:
        """Each component's log class probabilities, (S, m, C)."""
        assert self.link is not None
        return self.link.log_probabilities(forecast.forecasts[0].lead)

    def was_fitted_on(self, X: Any, y: Any) -> bool:
        try:
            self.training_rows(X, y)
        except InputError:
            return False
        return True

    def training_rows(self, X: Any, y: Any) -> EncodedRows:
        """X and y encoded, or a sample of them if they are many, provided that they are the training rows."""
        chunk = Chunk.of(X, split_survival(y, None)[0])
        if len(chunk.X) == self.next_position:
            known: Indices | None = self.extras.get("positions")
            rows = self.coding(chunk.at_most(SAMPLE_ROWS) if known is None else chunk.take(known))
            if (np.abs(fingerprint(rows) - self.fingerprint) <= 1e-8 * self.fingerprint[0]).all():
                return replace(rows, **self.extras)
        raise InputError(
            f"X and y are not the {self.next_position:,} rows that the model was fitted on, in their order. "
            "Leave-one-out terms exist only for those; score other rows with predictive(X).logpdf(y)."
        )

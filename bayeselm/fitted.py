"""A fitted model: a layer, a readout and the targets' coding, all plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from .budget import Budget
from .distributions.class_link import Link, ProbitLink
from .distributions.copula import error_correlation
from .distributions.forecast import AnyForecast
from .errors import InputError
from .hidden.base import HiddenLayer
from .hidden.units import HiddenMap
from .linalg.arrays import Array, Indices, Mask, blocks
from .members.base import Member
from .stack.calibration import fit_link
from .table.censoring import default_horizon, split_survival
from .table.chunks import Chunk, InMemory, Source, Survey
from .table.encoding import Encoded, TableEncoder
from .table.groups import ONE_FACTOR, codes_of_new_rows, first_and_others
from .table.register import Register, keys_of
from .table.rows import EncodedRows, Inputs
from .table.targets import ClassTargets, Targets
from .training import Training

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
        groups, other_groups = first_and_others(chunk.extras.get("groups"))
        return EncodedRows(
            self.encoder.encode(chunk.X).Z if Z is None else Z,
            self.targets.encode(chunk.y, allow_gaps=True),
            chunk.positions,
            None if weights is None or self.weight_unit is None else weights[:, None] / self.weight_unit,
            None if exposure is None else exposure[:, None],
            groups,
            None if censored is None else censored[:, None],
            other_groups=other_groups,
            entry=chunk.extras["entry"][:, None] if "entry" in chunk.extras else None,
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
    if "groups" in survey.sample.extras:
        training = replace(training, factors=survey.sample.extras["groups"].dtype.names)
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


def _target_correlation(readout: Member, rows: EncodedRows) -> Array | None:
    if rows.Y.shape[1] == 1:
        return None
    rows = rows.at_most(Budget.learning_rows)
    return error_correlation(readout.held_out(rows), rows.Y)


def _register(training: Training) -> Register:
    """A sample shows whether a table holds training rows, but only a full list can give each its group or weight."""
    register = Register.of(training.sample)
    if register.extras and training.everything is not None and len(training.sample) < training.count:
        register = training.reduce(Register.of, Register.followed_by)
    return replace(register, copies=training.copies)


@dataclass(frozen=True, eq=False)
class Fitted:
    layer: HiddenLayer
    """The main one."""
    targets: Targets
    readout: Member
    link: Link | None
    count: int
    register: Register
    reservoir: EncodedRows | None
    """A sample of the rows, kept by the models that `partial_fit` can extend."""
    other_layers: tuple[HiddenMap, ...] = ()
    weight_unit: float | None = None
    n_left_out: int = 0
    """Rows of zero weight."""
    factors: tuple[str, ...] = (ONE_FACTOR,)
    """The names of the rows' groups, if they have any."""
    correlation: Array | None = None
    """Between the errors of several targets, as normal scores."""
    greatest_target: float = -np.inf
    """In the whole table, if any row was censored."""

    @classmethod
    def of(cls, layer: HiddenLayer, coding: Coding, readout: Member, training: Training, keep: bool) -> "Fitted":
        targets, units = coding.targets, training.units
        link = fit_link(readout, units, targets.counts) if isinstance(targets, ClassTargets) else None
        return cls(
            layer,
            targets,
            readout.with_gap_variances(units.sample, coding.encoder, link is not None),
            link,
            training.count,
            _register(training),
            training.subset(Budget.learning_rows) if keep else None,
            training.layers[1:],
            coding.weight_unit,
            factors=training.factors,
            correlation=None if link else _target_correlation(readout, units.sample),
            greatest_target=-np.inf if training.sample.censored is None else float(training.evident_rows.Y.max()),
        )

    @property
    def encoder(self) -> TableEncoder:
        """All the layers share it."""
        return self.layer._encoder

    @property
    def coding(self) -> Coding:
        return Coding(self.encoder, self.targets, self.weight_unit)

    @property
    def layers(self) -> tuple[HiddenMap, ...]:
        return self.layer._map, *self.other_layers

    @property
    def next_position(self) -> int:
        return self.count + self.n_left_out

    @property
    def takes_groups(self) -> bool:
        """Whether it can predict for the groups that it was fitted with."""
        return self.register.rows.groups is not None and self.readout.lead.log_evidence is not None

    @property
    def has_censoring(self) -> bool:
        return self.register.rows.censored is not None and bool(self.register.rows.censored.any())

    @cached_property
    def _times(self) -> tuple[Array, Mask] | None:
        """Some training times, and which of them are censored, if the target is a time to an event."""
        rows = self.readout.lead.rows if self.has_censoring else None
        if rows is None or rows.censored is None or (rows.censored < 0).any() or rows.Y.min() < 0.0:
            return None
        return rows.Y[:, 0], rows.censored[:, 0] > 0

    @property
    def follow_up(self) -> float:
        """The time beyond which the training rows say nothing."""
        return np.inf if self._times is None else max(float(self._times[0].max()), self.greatest_target)

    @property
    def horizon(self) -> float | None:
        """A time well within that."""
        return None if self._times is None else default_horizon(*self._times)

    def of_member(self, name: str | None) -> "Fitted":
        """With one member in place of the stack. The stack's temperature is not that member's."""
        if name is None:
            return self
        is_alone = len(self.readout.member_weights) == 1
        link = self.link if is_alone or self.link is None else ProbitLink(np.zeros_like(self.link.offsets))
        return replace(self, readout=self.readout.named(name), link=link)

    def inputs(self, encoded: Encoded, exposure: Array | None = None, groups: Any = None) -> Inputs:
        """`groups` are as a user gives them."""
        rows = Inputs(encoded.Z, exposure, gaps=encoded.gaps if encoded.gaps.any() else None, encoder=self.encoder)
        if groups is None:
            return rows
        if not self.takes_groups:
            raise InputError("groups needs a Bayesian model that was fitted with groups; leave it out.")
        known: dict[str, Any] = {name: self.register.rows.inputs.labels(k) for k, name in enumerate(self.factors)}
        first, others = first_and_others(codes_of_new_rows(groups, pd.RangeIndex(len(rows)), known))
        return replace(rows, groups=first, other_groups=others)

    def extrapolated(self, encoded: Encoded, forecast: AnyForecast) -> Mask:
        pairs = zip(self.readout.by_target, forecast.forecasts, strict=True)
        far = np.any([readout.is_far(encoded.Z, own.bayesian) for readout, own in pairs], axis=0)
        return far | self.encoder.extrapolated(encoded)

    def training_on(self, rows: EncodedRows) -> Training:
        """For fitting other rows in the same way."""
        training = Training.of_rows(self.layers, self.encoder, rows, self.link is not None, self.coding.coords)
        training = replace(training, factors=self.factors)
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

    def _is_training_table(self, table: Chunk) -> bool:
        """Whether it is that table in its own order, where even the rows that the register lacks are known."""
        if len(table.X) != self.next_position:
            return False
        try:
            return self.register.holds_in_order(self.coding(table.take(self.register.rows.positions)))
        except InputError:
            return False

    def entries_of(self, table: Chunk) -> Indices:
        """Each row's entry in the register, or -1."""
        entries = np.full(len(table.X), -1)
        if self._is_training_table(table):
            entries[self.register.rows.positions] = np.arange(len(self.register.keys))
            return entries
        try:
            found = [keys_of(self.coding(table.take(rows))) for rows in blocks(len(entries), Budget.sample_rows)]
        except InputError:  # The model cannot even read these rows.
            return entries
        return self.register.entries_of(np.concatenate(found))

    def is_whole(self, entries: Indices) -> bool:
        """Whether the table with these entries is all of the training table, in any order."""
        return len(entries) == self.next_position and np.count_nonzero(entries >= 0) == len(self.register.keys)

    def was_fitted_on(self, X: Any, y: Any) -> bool:
        return self.is_whole(self.entries_of(Chunk.of(X, split_survival(y, None)[0])))

    def training_rows(self, X: Any, y: Any) -> EncodedRows:
        """The training table in any order, encoded, with what the fit was told of each row. Of many rows, a sample."""
        table, register = Chunk.of(X, split_survival(y, None)[0]), self.register
        if not (register.extras or self.n_left_out) and self._is_training_table(table):
            rows = self.coding(table.at_most(Budget.sample_rows))
            return register.as_units(replace(rows, places=rows.positions))
        if not self.is_whole(entries := self.entries_of(table)):
            raise InputError(
                f"X and y are not the {self.next_position:,} rows that the model was fitted on. Leave-one-out terms "
                "exist only for those; score other rows with predictive(X).logpdf(y)."
            )
        places = np.flatnonzero(entries >= 0)
        listed = replace(register.rows[entries[places]], places=places).at_most(Budget.sample_rows)
        given = self.coding(table.take(np.asarray(listed.places)))
        return register.as_units(replace(listed, Z=given.Z, Y=given.Y))

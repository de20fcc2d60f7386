"""Several targets, each with a readout of its own: its own likelihood, scales and rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..distributions.forecast import JointForecast
from ..errors import InputError
from ..graphs.chains import Chains
from ..linalg.arrays import Array
from ..priors import Point, Prior
from ..table.encoding import TableEncoder
from ..table.frames import listing
from ..table.rows import EncodedRows, Inputs
from ..training import Training
from .base import LatentMember, Member

_BY_OUTPUT, _SHARED = ("amplitude", "noise", "ridge"), ("length_scale", "relevance")


def merged(points: Sequence[Point]) -> Point:
    """Amplitudes, noises and deviations side by side, and the geometric mean of the scales."""
    names = [name for name in points[0] if name in _BY_OUTPUT or name.endswith("_deviation")]
    merged = {name: np.stack([each[name] for each in points], axis=-1) for name in names}
    for name in _SHARED:
        if found := [np.log(each[name]) for each in points if name in each]:
            merged[name] = np.asarray(np.exp(np.mean(found, axis=0)))
    return merged


@dataclass(frozen=True, eq=False, kw_only=True)
class PerTarget(Member):
    readouts: tuple[Member, ...]

    @classmethod
    def of(cls, readouts: Sequence[Member], names: Sequence[str]) -> "PerTarget":
        shared = [note for note in readouts[0].notes if all(note in each.notes for each in readouts)]
        own = [
            f"{name!r}: {note}"
            for name, each in zip(names, readouts, strict=True)
            for note in each.notes
            if note not in shared
        ]
        outliers = np.unique(np.concatenate([each.outliers for each in readouts]))
        return cls(readouts=tuple(readouts), notes=(*shared, *own), outliers=outliers)

    @property
    def lead(self) -> "Leads":
        return Leads(readouts=tuple(each.lead for each in self.readouts), notes=self.notes, outliers=self.outliers)

    @property
    def by_target(self) -> Sequence[Any]:
        return self.readouts

    @property
    def member_weights(self) -> dict[str, float]:
        """Averaged over the targets."""
        totals: Any = Counter()
        for each in self.readouts:
            totals.update(each.member_weights)
        return {name: total / len(self.readouts) for name, total in totals.most_common()}

    def named(self, name: str) -> Member:
        shared = [own for own in self.member_weights if all(own in each.member_weights for each in self.readouts)]
        if name not in shared:
            raise InputError(f"member must be one that every target has ({listing(shared) or 'none'}); got {name!r}.")
        return replace(self, readouts=tuple(each.named(name) for each in self.readouts))

    @property
    def takes_exposure(self) -> bool:
        return self.readouts[0].takes_exposure

    def _with_rows(self, rows: EncodedRows) -> list[tuple[Any, EncodedRows]]:
        return [(each, replace(rows, Y=rows.Y[:, m : m + 1])) for m, each in enumerate(self.readouts)]

    def forecast(self, rows: Inputs) -> JointForecast:
        return JointForecast.of([each.forecast(rows) for each in self.readouts])

    def mean(self, rows: Inputs) -> Array:
        return np.hstack([each.mean(rows) for each in self.readouts])

    def held_out(self, rows: EncodedRows) -> JointForecast:
        return JointForecast.of([each.held_out(own) for each, own in self._with_rows(rows)])

    def leave_one_out(self, rows: EncodedRows) -> JointForecast:
        return JointForecast.of([each.leave_one_out(own) for each, own in self._with_rows(rows)])

    def with_gap_variances(self, rows: EncodedRows, encoder: TableEncoder, are_classes: bool) -> Self:
        found = (
            each.with_gap_variances(rows.of_output(m), encoder, are_classes) for m, each in enumerate(self.readouts)
        )
        return replace(self, readouts=tuple(found))

    def given_training(self, rows: EncodedRows) -> Self:
        return replace(
            self, readouts=tuple(each.given_training(rows.of_output(m)) for m, each in enumerate(self.readouts))
        )

    def with_doubt(self) -> Self:
        return replace(self, readouts=tuple(each.with_doubt() for each in self.readouts))

    def check(self, Z: Array) -> None:
        for each in self.readouts:
            each.check(Z)

    def can_take(self, rows: EncodedRows) -> bool:
        return all(each.can_take(rows.of_output(m)) for m, each in enumerate(self.readouts))

    def extended(self, rows: EncodedRows, first: "PerTarget | None" = None) -> Self:
        grown = (
            each.extended(own, first and first.readouts[m]) if len(own := rows.of_output(m)) else each
            for m, each in enumerate(self.readouts)
        )
        return replace(self, readouts=tuple(grown))

    def known_rows(self) -> EncodedRows | None:
        known = [rows for each in self.readouts if (rows := each.known_rows()) is not None]
        if len(known) < len(self.readouts) or not all(
            np.array_equal(rows.positions, known[0].positions) for rows in known
        ):
            return None
        return replace(known[0], Y=np.hstack([rows.Y for rows in known]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Leads(PerTarget):
    """The targets' single models, described as one."""

    readouts: tuple[LatentMember, ...]

    @property
    def point(self) -> Point:
        return merged([each.shown(each.point) for each in self.readouts])

    @property
    def chains(self) -> Chains | None:
        if not (runs := [each.chains for each in self.readouts if each.chains is not None]):
            return None
        values = merged([each.shown(run.values) for each, run in zip(self.readouts, runs, strict=True)])
        # The worst of the independent runs, draw by draw; but an energy is only meaningful as a sum.
        statistics = {
            name: (np.sum if name in ("energy", "lp") else np.max)([run.statistics[name] for run in runs], axis=0)
            for name in runs[0].statistics
        }
        return Chains(values, statistics, runs[0].seed)

    @property
    def likelihood_name(self) -> str | list[str]:
        """One name if they agree, and otherwise a list."""
        names = [each.likelihood_name for each in self.readouts]
        return names[0] if len(set(names)) == 1 else names

    @property
    def kernel(self) -> str:
        return self.readouts[0].kernel

    @property
    def kernel_expression(self) -> str:
        return self.readouts[0].kernel_expression

    @property
    def approximation(self) -> str:
        return self.readouts[0].approximation

    @property
    def priors(self) -> dict[str, Prior]:
        return self.readouts[0].priors

    @property
    def log_evidence(self) -> float | None:
        evidences = [each.log_evidence for each in self.readouts if each.log_evidence is not None]
        return sum(evidences) if evidences else None

    @property
    def widening(self) -> Array:
        return np.concatenate([each.widening for each in self.readouts])

    @property
    def deviation(self) -> Array:
        return np.concatenate([each.deviation for each in self.readouts])

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {name: ("output",) for name in self.point if name not in _SHARED} | {"relevance": ("input",)}

    coords, part_shares, shown = LatentMember.coords, LatentMember.part_shares, LatentMember.shown


def for_each_target(training: Training, fit: Callable[[Training], Member]) -> PerTarget:
    names = training.coords["output"]
    own = [training.of_output(m) for m in range(len(names))]
    if few := [name for name, each in zip(names, own, strict=True) if len(each.sample) < 2]:
        raise InputError(f"The target {few[0]!r} is measured on fewer than two rows; leave it out.")
    return PerTarget.of([fit(each) for each in own], names)

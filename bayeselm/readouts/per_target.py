"""Several targets, each with a readout of its own: its own likelihood, scales and rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.rows import EncodedRows
from ..inference.chains import Chains
from ..likelihoods.forecast import Forecast, JointForecast
from ..linalg.arrays import Array, Indices
from ..priors import Point
from .base import Readout

_BY_OUTPUT, _SHARED = ("amplitude", "noise", "ridge"), ("length_scale", "relevance")


def merged(points: Sequence[Point]) -> Point:
    """Amplitudes and noises side by side, and the geometric mean of the scales."""
    merged = {name: np.stack([each[name] for each in points], axis=-1) for name in _BY_OUTPUT if name in points[0]}
    for name in _SHARED:
        if found := [np.log(each[name]) for each in points if name in each]:
            merged[name] = np.asarray(np.exp(np.sum(found, axis=0) / len(points)))
    return merged


@dataclass(frozen=True, eq=False, kw_only=True)
class PerTarget(Readout):
    readouts: tuple[Readout, ...]

    @classmethod
    def of(cls, readouts: Sequence[Readout], names: Sequence[str]) -> "PerTarget":
        first, chains = readouts[0], None
        if first.chains is not None:
            runs = [each.chains for each in readouts if each.chains is not None]
            values = merged([each.shown(run.values) for each, run in zip(readouts, runs, strict=True)])
            # The worst of the independent runs, draw by draw; but an energy is only meaningful as a sum.
            statistics = {
                name: (np.sum if name in ("energy", "lp") else np.max)([run.statistics[name] for run in runs], axis=0)
                for name in first.chains.statistics
            }
            chains = Chains(values, statistics, first.chains.seed)
        evidences = [each.log_evidence for each in readouts if each.log_evidence is not None]
        shared = [note for note in first.notes if all(note in each.notes for each in readouts)]
        own = [
            f"{name!r}: {note}"
            for name, each in zip(names, readouts, strict=True)
            for note in each.notes
            if note not in shared
        ]
        return cls(
            readouts=tuple(readouts),
            point=merged([each.shown(each.point) for each in readouts]),
            kernel=first.kernel,
            approximation=first.approximation,
            priors=first.priors,
            log_evidence=sum(evidences) if evidences else None,
            graph_rows=max(each.graph_rows for each in readouts),
            widening=np.concatenate([each.widening for each in readouts]),
            chains=chains,
            notes=(*shared, *own),
        )

    @property
    def likelihood_name(self) -> Any:
        """One name if they agree, and otherwise a list."""
        names = [each.likelihood_name for each in self.readouts]
        return names[0] if len(set(names)) == 1 else names

    @property
    def members(self) -> tuple[Readout, ...]:
        return self.readouts

    @property
    def outliers(self) -> Indices:
        return np.unique(np.concatenate([each.outliers for each in self.readouts]))

    @property
    def takes_exposure(self) -> bool:
        return self.readouts[0].takes_exposure

    @property
    def deviation(self) -> Array:
        return np.concatenate([each.deviation for each in self.readouts])

    def forecast(self, Z: Array, exposure: Array | None = None) -> JointForecast:
        return _side_by_side([each.forecast(Z, exposure) for each in self.readouts])

    def mean(self, Z: Array, exposure: Array | None = None) -> Array:
        return np.hstack([each.mean(Z, exposure) for each in self.readouts])

    def check(self, Z: Array) -> None:
        for each in self.readouts:
            each.check(Z)

    def held_out(self, rows: EncodedRows, points: Sequence[Point] | None = None) -> JointForecast:
        """Given any `points`, each target is taken at all its own draws."""
        return _side_by_side(
            [
                each.held_out(
                    replace(rows, Y=rows.Y[:, m : m + 1]), each.chains.points() if points and each.chains else None
                )
                for m, each in enumerate(self.readouts)
            ]
        )

    def covariance(self, Z: Array, component: int, output: int) -> Array:
        return self.readouts[output].covariance(Z, component, 0)

    def can_take(self, rows: EncodedRows) -> bool:
        return all(each.can_take(rows.of_output(m)) for m, each in enumerate(self.readouts))

    def extended(self, rows: EncodedRows, guide: "PerTarget | None" = None) -> "PerTarget":
        grown = (
            each.extended(own, guide and guide.readouts[m]) if len(own := rows.of_output(m)) else each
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


def _side_by_side(forecasts: Sequence[Any]) -> JointForecast:
    """Components are repeated where the targets have different numbers of them."""
    count = int(np.lcm.reduce([each.shape[0] for each in forecasts]))
    repeated: list[Forecast] = [each.components(np.arange(count) % each.shape[0]) for each in forecasts]
    return JointForecast(tuple(repeated))

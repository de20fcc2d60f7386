"""Units that are linear in the table's own columns, with no logarithm or clipping between."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from ..linalg.arrays import Array, Indices, Math, Tensor, matmul
from ..priors import Parameter
from ..table.columns import TAIL_START, NumericColumn
from ..table.encoding import TableEncoder
from .units import Units

_MOST_COMPONENTS = 60
_LONGEST_STATE = 6.0
"""In units of the root mean square length of the training rows\' components."""
_RULES = ("soft_tails", "scale", "centre", "bend", "anchor", "unit", "median")
_OF_AN_INDICATOR = np.array([[0.0], [1.0], [0.0], [0.0], [0.0], [1.0], [0.0]])
"""The rules that leave an input as it is."""


def _decoded(z: Tensor, rules: Array, math: Math) -> Tensor:
    """The inverse of `NumericColumn.encode`."""
    soft_tails, scale, centre, bend, anchor, unit, median = rules
    excess = math.maximum(abs(z) - TAIL_START, 0.0) * soft_tails
    bent = (z + math.sign(z) * (math.expm1(excess) - excess)) * scale + centre
    distance = bent * np.sign(bend)
    unbent = anchor + bend * (math.expm1(math.maximum(distance, 0.0)) + math.minimum(distance, 0.0))
    return math.where(bend == 0.0, bent, unbent) * unit + median


@dataclass(frozen=True, eq=False)
class RawUnits(Units):
    """H = (x − origin)/deviation·s, where x are the values that some encoded inputs had in the table."""

    positions: Indices
    rules: Array
    """For each of `_RULES`, a row with each input's."""
    origin: Array
    deviation: Array

    label = "inputs"

    @classmethod
    def of(cls, encoder: TableEncoder, positions: Indices) -> "RawUnits":
        """In the columns' own units."""
        rules = np.tile(_OF_AN_INDICATOR, len(encoder.owners))
        for column, start in zip(encoder.used, encoder.starts, strict=True):
            if isinstance(column, NumericColumn):
                rules[:, start] = [getattr(column, name) for name in _RULES]
        return cls(positions, rules[:, positions], np.zeros(len(positions)), np.ones(len(positions)))

    @classmethod
    def standardised(cls, encoder: TableEncoder, Z: Array) -> "RawUnits":
        """Every input, with the mean 0 and the deviation that it has in Z."""
        raw = cls.of(encoder, np.arange(Z.shape[1]))
        x = raw.values(Z)
        spread = Z.std(axis=0)
        return replace(
            raw,
            origin=x.mean(axis=0),
            deviation=np.where(spread > 0.0, x.std(axis=0), 1.0) / np.where(spread > 0.0, spread, 1.0),
        )

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def sources(self) -> Indices:
        return self.positions

    @property
    def unit(self) -> Array:
        """The spread of each input's middle values."""
        return self.rules[_RULES.index("unit")]

    def values(self, Z: Tensor, math: Math = np) -> Tensor:
        z = Z[:, self.positions]
        if math is not np:
            return _decoded(z, self.rules, math)
        are_numbers = (self.rules != _OF_AN_INDICATOR).any(axis=0)
        z[:, are_numbers] = _decoded(z[:, are_numbers], self.rules[:, are_numbers], np)
        return z

    def states(self, Z: Array, scales: Array) -> Array:
        return self.symbolic_states(Z, scales, np)

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return (self.values(Z, math) - self.origin) / self.deviation * scales[self.positions]


@dataclass(frozen=True, eq=False)
class BlendedUnits(RawUnits):
    """Long-tailed inputs between their encoded and their raw values, at the learned odds `rawness`. Others are raw.

    An exact linear relation takes the raw values. Where the rows cannot tell, a long tail is not followed.
    """

    has_tail: Array | float = 0.0
    rawness: Tensor = 1.0

    @classmethod
    def standardised(cls, encoder: TableEncoder, Z: Array) -> "BlendedUnits":
        raw = RawUnits.standardised(encoder, Z)
        has_tail = np.ptp(raw.states(Z, np.ones(Z.shape[1])) - Z, axis=0) > 1e-6
        return cls(raw.positions, raw.rules, raw.origin, raw.deviation, has_tail.astype(float))

    def parameters(self) -> dict[str, Parameter]:
        return {"rawness": Parameter.log_normal(0.2, 3.0)} if np.any(self.has_tail) else {}

    def at(self, **values: Tensor) -> "BlendedUnits":
        return replace(self, rawness=values.get("rawness", 1.0))

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        raw = super().symbolic_states(Z, scales, math)
        return raw + (Z * scales - raw) * (self.has_tail / (1.0 + self.rawness))


@dataclass(frozen=True, eq=False)
class PivotedUnits(RawUnits):
    """The raw inputs, measured from a learned `pivot`: the point at which the groups' own lines are closest."""

    pivot: Tensor = 0.0

    def parameters(self) -> dict[str, Parameter]:
        return {"pivot": Parameter.normal((), 1.5)}

    def at(self, **values: Tensor) -> "PivotedUnits":
        return replace(self, pivot=values["pivot"])

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return super().symbolic_states(Z, scales, math) - self.pivot * scales[self.positions]


@dataclass(frozen=True, eq=False)
class PrincipalUnits(Units):
    """The raw inputs' minor principal components, whitened as far as a learned `ridge`.

    Where inputs are nearly collinear, as in a spectrum, the signal often lies in components of little variance, which
    a line on the inputs themselves hardly sees.
    """

    raw: RawUnits
    axes: Array
    variances: Array
    """Along each axis, as a share of the first's."""
    ridge: Tensor = 1.0

    label = "components"
    takes_relevance = False

    @classmethod
    def of(cls, raw: RawUnits, Z: Array, scales: Array) -> "PrincipalUnits":
        _, singular, axes = linalg.svd(raw.states(Z, scales), full_matrices=False, lapack_driver="gesvd")
        kept = np.flatnonzero((singular >= 1e-7 * singular[0]) & (singular < 0.1 * singular[0]))[:_MOST_COMPONENTS]
        first = singular[0] or 1.0
        return cls(raw, axes[kept].T * np.sqrt(len(Z)) / first, (singular[kept] / first) ** 2)

    @property
    def size(self) -> int:
        return len(self.variances)

    def parameters(self) -> dict[str, Parameter]:
        return {"ridge": Parameter.log_normal(0.01, 4.0)}

    def at(self, **values: Tensor) -> "PrincipalUnits":
        return replace(self, ridge=values["ridge"])

    def _weights(self) -> Tensor:
        """The states' total variance is 1 at any ridge."""
        gains = 1.0 / (self.variances + self.ridge)
        return self.axes * (gains / (gains * self.variances + 1e-300).sum()) ** 0.5

    def states(self, Z: Array, scales: Array) -> Array:
        return _bounded(matmul(self.raw.states(Z, scales), self._weights()))

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return _bounded(self.raw.symbolic_states(Z, scales, math) @ self._weights())


def _bounded(H: Tensor) -> Tensor:
    """Whitening would blow up a row that lies off the others' plane. It is drawn back along its own direction."""
    return H / (1.0 + ((H**2).sum(axis=1, keepdims=True) / _LONGEST_STATE**2) ** 4) ** 0.125


@dataclass(frozen=True, eq=False)
class ChosenInputs(Units):
    """Some encoded inputs, just as they are."""

    positions: Indices

    takes_relevance = False

    @property
    def size(self) -> int:
        return len(self.positions)

    def states(self, Z: Array, scales: Array) -> Array:
        return Z[:, self.positions]

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return Z[:, self.positions]


@dataclass(frozen=True, eq=False)
class JointLabel(ChosenInputs):
    """One number for each combination of the values of some encoded inputs."""

    @property
    def size(self) -> int:
        return 1

    def states(self, Z: Array, scales: Array) -> Array:
        return self.symbolic_states(Z, scales, np)

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        weights = np.cos(np.arange(1.0, len(self.positions) + 1.0) ** 2)
        return (Z[:, self.positions] * weights).sum(axis=1, keepdims=True)

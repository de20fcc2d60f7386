"""A kernel together with what it reads: a hidden layer's states, some columns, or the rows' groups."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..hidden.linear import ChosenInputs
from ..hidden.units import HiddenMap
from ..linalg.arrays import Array, Indices, Math, Tensor
from ..priors import Parameter
from ..table.groups import new_labels
from ..table.rows import Inputs
from .base import Kernel, called
from .linear import Group

_ROWS_TO_CHECK, _ROWS_TO_CENTRE_DISTANCES = 150, 16


@dataclass(frozen=True, eq=False)
class Leaf:
    """One kernel over one layer's states. In a native graph its numbers are tensors."""

    name: str
    kernel: Kernel
    hidden: HiddenMap
    distance: float = 1.0
    """The root mean square distance between two training rows' states, with every input at relevance 1."""
    is_centred: bool = True
    origin: Tensor = 0.0
    length_scale: Tensor = 1.0
    relevance: Tensor = None
    values: dict[str, Tensor] = field(default_factory=dict)
    """Of its `own_parameters`."""

    def __str__(self) -> str:
        if self.kernel.is_fixed:
            return repr(self.kernel)
        columns = "" if self.kernel.columns is None else str(np.ravel(np.array(self.kernel.columns, object)).tolist())
        return f"{type(self.kernel).__name__}({self.hidden.units.label}{columns})"

    @property
    def is_group(self) -> bool:
        return isinstance(self.kernel, Group)

    @property
    def has_length_scale(self) -> bool:
        return not (self.kernel.is_fixed or self.kernel.is_linear)

    @property
    def takes_relevance(self) -> bool:
        return self.hidden.units.takes_relevance and not self.kernel.reads_columns

    @property
    def own_parameters(self) -> dict[str, Parameter]:
        """The kernel's and the layer's, apart from the length scale."""
        return self.kernel.parameters() | self.hidden.units.parameters()

    def measured(self, Z: Array) -> Self:
        """With the typical distance between these rows, and its own parameters at their starts."""
        if self.kernel.is_fixed:
            return self
        leaf = self._with_values({name: each.start for name, each in self.own_parameters.items()})
        H = replace(leaf, relevance=None).hidden_states(Z)
        distance = float(np.sqrt(2.0 * H.var(axis=0).sum())) or 1.0
        self.kernel.check((H[:_ROWS_TO_CHECK] - H.mean(axis=0)) / distance, leaf.values)
        return replace(leaf, distance=distance)

    def _with_values(self, values: dict[str, Tensor]) -> Self:
        return replace(self, hidden=replace(self.hidden, units=self.hidden.units.at(**values)), values=values)

    def at(self, values: dict[str, Tensor], relevance: Tensor, reference: Array, math: Math = np) -> Self:
        """At these values of its length scale and its own parameters, and centred on the `reference` rows."""
        if self.kernel.is_fixed:
            return self
        own = {name: value for name, value in values.items() if name != "length_scale"}
        # A linear kernel has no length scale, and is given unit variance at relevance 1.
        length_scale = values.get("length_scale", self.distance / np.sqrt(2.0))
        leaf = replace(
            self._with_values(own), length_scale=length_scale, relevance=relevance if self.takes_relevance else None
        )
        if not self.is_centred:
            return leaf
        # Distances are centred only to keep them accurate, for which a few rows will do.
        rows = reference if self.kernel.is_linear else reference[:_ROWS_TO_CENTRE_DISTANCES]
        return replace(leaf, origin=leaf.hidden_states(rows, math).mean(axis=0))

    def hidden_states(self, Z: Tensor, math: Math = np) -> Tensor:
        units, scales = self.hidden.units, self.hidden.scales(self.relevance)
        H = units.states(Z, scales) if math is np else units.symbolic_states(math.as_tensor(Z), scales, math)
        return math.concatenate(called(self.kernel.embed, H, self.values), axis=1) if self.kernel.reads_columns else H

    def states(self, rows: Inputs, math: Math = np) -> Tensor:
        """Centred, and divided by the length scale."""
        H = self.hidden_states(rows.Z, math)
        H -= self.origin
        H /= self.length_scale
        return H

    def matrix(self, left: Array, right: Array) -> Array:
        return self.kernel.matrix(left, right, self.values)


@dataclass(frozen=True, eq=False)
class GivenGroups(Leaf):
    """`Group()`, whose labels are those of one factor of the rows' `groups`."""

    factor: int = 0

    @classmethod
    def beside(cls, owners: Indices, name: str, factor: int = 0, shown_as: str | None = None) -> Self:
        """Without a name, it leaves a product the name of its other leaves."""
        return cls(name, Group(shown_as), HiddenMap(ChosenInputs(np.zeros(0, dtype=np.intp)), owners), factor=factor)

    def states(self, rows: Inputs, math: Math = np) -> Tensor:
        if rows.is_average_group:
            return np.full((len(rows), 1), np.nan)  # Equal to no label, not even its own.
        labels = rows.labels(self.factor)
        return (new_labels(len(rows)) if labels is None else labels)[:, None]

"""The prior of the latent function: a sum of kernels over hidden layers, and their hyperparameters."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..hidden.linear import ConstantUnit
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel, Linear
from ..kernels.covariance import Covariance, Process, Term
from ..linalg.arrays import Array, Cached
from ..priors import Parameter, Point, Prior

RELEVANCE_WIDTH, PART_RELEVANCE_WIDTH, PART_WEIGHT_WIDTH = 0.8, 0.5, 1.0
"""The priors' standard deviations, on a logarithmic scale."""


@dataclass(frozen=True, eq=False)
class Part:
    """A kernel over one layer's states."""

    name: str
    hidden: HiddenMap
    kernel: Kernel
    distance: float = 1.0
    """The root mean square distance between two training rows' states, with every input at relevance 1."""
    is_within_groups: bool = False

    @property
    def takes_relevance(self) -> bool:
        return self.hidden.units.takes_relevance and not self.kernel.reads_columns

    @property
    def own_parameters(self) -> dict[str, Parameter]:
        """The kernel's and the layer's, apart from the length scale."""
        return self.kernel.parameters() | self.hidden.units.parameters()

    def term(self, values: dict[str, Any] | None = None, relevance: Any = None) -> Term:
        """At these values of its own parameters, or at their starts."""
        if values is None:
            values = {name: each.start for name, each in self.own_parameters.items()}
        hidden = replace(self.hidden, units=self.hidden.units.at(**values))
        own = {name: values[name] for name in self.kernel.parameters()}
        return Term(hidden, self.kernel, relevance, values=own, is_within_groups=self.is_within_groups)

    def measured(self, Z: Array) -> "Part":
        term = self.term()
        H = term.hidden_states(Z)
        distance = float(np.sqrt(2.0 * H.var(axis=0).sum())) or 1.0
        self.kernel.check((H[:150] - H.mean(axis=0)) / distance, term.values)
        return replace(self, distance=distance)


@dataclass(frozen=True, eq=False)
class SumOfParts(Cached):
    """f = centre + trend + level + amplitude·Σ √shareₚ·fₚ, where each fₚ is a Gaussian process of about unit variance.

    The shares are the softmax of twice `part_weight`. Input j's scale in part p is relevanceⱼ·exp(part_relevanceₚⱼ),
    so the parts' scales are shrunk towards a shared one. The level is normal. The trend is a sum of steps with
    positive weights, through which alone the inputs with a known direction act.
    """

    parts: tuple[Part, ...]
    centre: Array
    """(L,)."""
    spread: Array
    """The rough size of f, which the priors are relative to: one number, or one for each output with its amplitude."""
    learns_relevance: bool
    reference: Array
    """Some encoded training rows, on which the states are centred."""
    has_groups: bool = False
    """Whether the rows of a group also share a normal effect, with deviation `group_deviation`."""
    has_level: bool = True
    """Whether the level has the deviation `spread`, or is zero."""
    trend: HiddenMap | None = None
    pooling: float = 1.0
    """Divides the widths of the relevances' priors. Where inputs outnumber rows, few can be told from the rest."""

    @property
    def is_linear(self) -> bool:
        return all(part.kernel.is_linear for part in self.parts)

    @property
    def n_inputs(self) -> int:
        return self.parts[0].hidden.n_inputs

    @property
    def directed(self) -> list[int]:
        """The encoded inputs that have a known direction."""
        return [] if self.trend is None else np.unique(np.asarray(self.trend.units.sources)).tolist()

    @property
    def coords(self) -> dict[str, list[str]]:
        steps = {} if self.trend is None else {"step": [str(k) for k in range(self.trend.units.size)]}
        return {"part": [part.name for part in self.parts]} | steps

    @cached_property
    def _part_parameters(self) -> list[dict[str, tuple[str, Parameter]]]:
        """For each part, by its own name for a parameter: the model's name for it, and its declaration.

        The first part's length scale has the plain name, as has any other parameter that only one part has.
        """
        counts, found = Counter(name for part in self.parts for name in part.own_parameters), []
        for index, part in enumerate(self.parts):
            own = part.kernel.scale_parameters(part.distance, index == 0) | part.own_parameters
            is_plain = {name: index == 0 or counts[name] == 1 for name in own}
            found.append({name: (name if is_plain[name] else f"{part.name}_{name}", own[name]) for name in own})
        return found

    def names_in(self, index: int) -> dict[str, str]:
        """The model's name for each parameter of one part."""
        return {name: pair[0] for name, pair in self._part_parameters[index].items()}

    def parameters(self) -> dict[str, Parameter]:
        shape, spread = (len(self.parts), self.n_inputs), self.spread
        # Weights grow large where nearly collinear units must cancel, so a linear readout needs more room.
        room = 1.5 if self.parts[0].kernel.is_linear else 1.0
        amplitude = Prior("LogNormal", mu=np.log(spread) + room**2, sigma=room)
        found = {"amplitude": Parameter(spread, amplitude, dims=("output",) * spread.ndim)}
        found |= dict(pair for own in self._part_parameters for pair in own.values())
        if len(self.parts) > 1:
            found["part_weight"] = _normal(shape[:1], PART_WEIGHT_WIDTH * room, "part")
        if self.learns_relevance and any(part.takes_relevance for part in self.parts):
            found["relevance"] = Parameter.log_normal(
                np.ones(self.n_inputs), RELEVANCE_WIDTH / self.pooling, ("input",)
            )
        if "relevance" in found and len(self.parts) > 1:
            found["part_relevance"] = _normal(shape, PART_RELEVANCE_WIDTH / self.pooling, "part", "input")
        if self.has_groups:
            found["group_deviation"] = Parameter(0.5 * spread, Prior("Gamma", alpha=2.0, beta=2.0 / spread))
        if self.trend is not None:
            prior = Prior("Gamma", alpha=1.3, beta=2.0 / spread)
            found["trend_weight"] = Parameter(np.full(self.trend.units.size, 0.2 * spread), prior, dims=("step",))
        return found

    def input_scales(self, point: Point) -> Array:
        """Each encoded input's relevance, as all the parts share it."""
        return point.get("relevance", np.ones(self.n_inputs))[self.parts[0].hidden.owners]

    def shares(self, point: Point, math: Any = np) -> Any:
        if len(self.parts) == 1:
            return np.ones(1)
        raw = math.exp(2.0 * (point["part_weight"] - point["part_weight"].max()))
        return raw / raw.sum()

    def term(self, point: Point, index: int, math: Any = np) -> Term:
        """`math` is NumPy or, if the point holds tensors, `pytensor.tensor`."""
        part, relevance = self.parts[index], None
        if part.takes_relevance and (relevance := point.get("relevance")) is not None and "part_relevance" in point:
            relevance = relevance * math.exp(point["part_relevance"][index])
        values = {name: point[key] for name, key in self.names_in(index).items()}
        # A linear kernel has no length scale, and is given unit variance at relevance 1.
        length_scale = values.pop("length_scale", part.distance / np.sqrt(2.0))
        term = part.term(values, relevance)
        # A kernel of distances is centred only to keep them accurate, for which a few rows will do.
        origin = term.hidden_states(self.reference if part.kernel.is_linear else self.reference[:16], math).mean(axis=0)
        origin = 0.0 if part.is_within_groups and part.kernel.is_linear else origin
        return replace(term, origin=origin, length_scale=length_scale, share=self.shares(point, math)[index])

    def process(self, point: Point, math: Any = np) -> Process:
        terms = [self.term(point, index, math) for index in range(len(self.parts))]
        if self.has_groups:
            constant = HiddenMap(ConstantUnit(), self.parts[0].hidden.owners)
            share = (point["group_deviation"] / point["amplitude"]) ** 2
            terms.append(Term(constant, Linear(), share=share, is_within_groups=True))
        trend = None
        if self.trend is not None:
            trend = Term(self.trend, Linear(), origin=self.trend.states(self.reference).mean(axis=0))
        amplitude, level = math.atleast_1d(point["amplitude"]), np.atleast_1d(self.spread * self.has_level)
        return Process(Covariance(tuple(terms)), self.centre, amplitude, level, trend, point.get("trend_weight"))

    def without_trend(self, process: Process, Z: Array, level: Array) -> tuple[Array, Array]:
        """The rows and their latent means, with nothing left in them of the inputs that have a known direction."""
        if self.trend is None:
            return Z, level
        is_directed = np.isin(np.arange(Z.shape[1]), self.directed)
        return Z * ~is_directed, level - process.mean(Z) + self.centre

    def chained(self, point: Point, pieces: list[dict[str, Any]]) -> Point:
        """Derivatives in the free coordinates but the amplitude's, from those in each term's own.

        A piece holds those in the term's log deviation ("size"), in its log relevances, and in its part's parameters.
        """
        own = pieces[: len(self.parts)]
        found = {key: piece[name] for index, piece in enumerate(own) for name, key in self.names_in(index).items()}
        sizes, relevance = (np.array([piece[name] for piece in own]) for name in ("size", "relevance"))
        found["part_weight"] = sizes - np.multiply.outer(self.shares(point), sizes.sum(axis=0))
        found |= {"relevance": relevance.sum(axis=0), "part_relevance": relevance}
        return found | {"group_deviation": pieces[-1]["size"] * self.has_groups}


def _normal(shape: tuple[int, ...], width: float, *dims: str) -> Parameter:
    return Parameter(np.zeros(shape), Prior("Normal", mu=0.0, sigma=width), is_positive=False, dims=dims)

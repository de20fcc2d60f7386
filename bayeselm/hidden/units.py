"""Hidden units: fixed maps from encoded inputs Z (n, d) to hidden states H (n, u).

Each takes a scale per input, applied ahead of the units, and can chain a gradient in H back to those scales.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..components import Component
from ..errors import InputError
from ..linalg.arrays import Array, Indices, Mask, Math, Tensor, matmul, row_norms
from ..priors import Parameter


class Activation(NamedTuple):
    apply: Callable[[Array], Array]
    """Overwrites its argument."""
    slope: Callable[[Callable[[], Array], Array], Array]
    """The derivative, from a function that recomputes the argument and from the value."""


def _sigmoid(z: Array) -> Array:
    # Faster than scipy.special.expit, and an overflow gives the right limit.
    with np.errstate(over="ignore"):
        np.exp(np.negative(z, out=z), out=z)
    z += 1.0
    return np.reciprocal(z, out=z)


ACTIVATIONS = {
    "sigmoid": Activation(_sigmoid, lambda _, h: h * (1.0 - h)),
    "tanh": Activation(lambda z: np.tanh(z, out=z), lambda _, h: 1.0 - h * h),
    "relu": Activation(lambda z: np.maximum(z, 0.0, out=z), lambda _, h: np.sign(h)),
    "cosine": Activation(lambda z: np.cos(z, out=z), lambda argument, _: -np.sin(argument())),
}


class Units(Component):
    """A subclass states its `size` and its `states`. A closed form may replace the differences of the gradient."""

    label: ClassVar[str] = "hidden"
    """What a printed kernel calls them."""
    takes_relevance: ClassVar[bool] = True

    @property
    def size(self) -> int:
        raise NotImplementedError

    def parameters(self) -> dict[str, Parameter]:
        """Single numbers to learn, which `at` receives by name."""
        return {}

    def at(self, **values: Tensor) -> "Units":
        """The units at these values of their parameters, which may be tensors."""
        return self

    @property
    def sources(self) -> Indices | None:
        """The one encoded input that each unit reads and is proportional to the scale of, if the units are such."""
        return None

    def states(self, Z: Array, scales: Array) -> Array:
        """A new array (n, size)."""
        raise NotImplementedError

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        """The same on tensors, where `math` is `pytensor.tensor`."""
        raise InputError(f"A native graph needs {type(self).__name__}.symbolic_states.")

    def scale_gradient(self, Z: Array, scales: Array, H: Array, dH: Array) -> Array:
        """Chain dH, a gradient in the states H, back to the scales."""
        steps = 1e-7 * np.where(scales > 0.0, scales, 1.0)
        return np.array([((self.states(Z, scales + step) - H) * dH).sum() for step in np.diag(steps)]) / steps


@dataclass(frozen=True, eq=False)
class ProjectionUnits(Units):
    """H = h((Z·s) W + b), with weights W (d, u) and biases b (u,)."""

    weights: Array
    biases: Array
    activation: str

    @property
    def size(self) -> int:
        return len(self.biases)

    def _argument(self, Z: Array, scales: Array) -> Array:
        argument = matmul(Z, self.weights * scales[:, None])
        argument += self.biases
        return argument

    def states(self, Z: Array, scales: Array) -> Array:
        return ACTIVATIONS[self.activation].apply(self._argument(Z, scales))

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        activations = {"sigmoid": math.sigmoid, "tanh": math.tanh, "relu": lambda z: z * (z > 0), "cosine": math.cos}
        return activations[self.activation]((Z * scales) @ self.weights + self.biases)

    def scale_gradient(self, Z: Array, scales: Array, H: Array, dH: Array) -> Array:
        slope = ACTIVATIONS[self.activation].slope(lambda: self._argument(Z, scales), H)
        return (matmul(Z.T, dH * slope) * self.weights).sum(axis=1)


@dataclass(frozen=True, eq=False)
class RadialUnits(Units):
    """Hₖ = exp(−½ Σⱼ pₖⱼ sⱼ² (zⱼ − cₖⱼ)²), with centres c and precisions p, both (u, d)."""

    centres: Array
    precisions: Array

    @property
    def size(self) -> int:
        return len(self.centres)

    def states(self, Z: Array, scales: Array) -> Array:
        precisions = self.precisions * scales**2
        exponent = matmul(Z, (precisions * self.centres).T) - 0.5 * matmul(Z * Z, precisions.T)
        exponent -= 0.5 * (precisions * self.centres**2).sum(axis=1)
        return np.exp(np.minimum(exponent, 0.0, out=exponent), out=exponent)

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return math.exp(-0.5 * ((Z[:, None] - self.centres) ** 2 * self.precisions * scales**2).sum(axis=-1))

    def scale_gradient(self, Z: Array, scales: Array, H: Array, dH: Array) -> Array:
        pull = dH * H
        squares = (
            matmul(pull.T, Z * Z) - 2.0 * self.centres * matmul(pull.T, Z) + self.centres**2 * pull.sum(axis=0)[:, None]
        )
        return -scales * (self.precisions * squares).sum(axis=0)


@dataclass(frozen=True, eq=False)
class EllipsoidUnits(Units):
    """Hₖ = exp(−½ |((z − cₖ)·s) Wₖ|²), with centres c (u, d) and whiteners W (u, d, d): WₖWₖᵀ = Σₖ⁻¹."""

    centres: Array
    whiteners: Array

    @property
    def size(self) -> int:
        return len(self.centres)

    def states(self, Z: Array, scales: Array) -> Array:
        distances = [
            row_norms(matmul((Z - centre) * scales, whitener))
            for centre, whitener in zip(self.centres, self.whiteners, strict=True)
        ]
        return np.exp(-0.5 * np.column_stack(distances))

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return math.exp(-0.5 * ((((Z - self.centres[:, None]) * scales) @ self.whiteners) ** 2).sum(axis=-1)).T

    def scale_gradient(self, Z: Array, scales: Array, H: Array, dH: Array) -> Array:
        gradient = np.zeros_like(scales)
        for centre, whitener, pull in zip(self.centres, self.whiteners, (dH * H).T, strict=True):
            offsets = Z - centre
            pushed = matmul(offsets * scales, matmul(whitener, whitener.T))
            gradient -= np.einsum("n,nd,nd->d", pull, offsets, pushed)
        return gradient


@dataclass(frozen=True, eq=False)
class IdentityUnits(Units):
    """H = Z·s."""

    width: int

    label = "inputs"

    @property
    def size(self) -> int:
        return self.width

    @property
    def sources(self) -> Indices:
        return np.arange(self.width)

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return Z * scales

    def states(self, Z: Array, scales: Array) -> Array:
        return Z * scales

    def scale_gradient(self, Z: Array, scales: Array, H: Array, dH: Array) -> Array:
        return (Z * dH).sum(axis=0)


@dataclass(frozen=True, eq=False)
class HiddenMap:
    """Units under one relevance for each input column, which all of that column's encodings share."""

    units: Units
    owners: Indices
    """For each encoded input, the position of its relevance."""
    is_read: Mask | None = None
    """Which encoded inputs the units are given, if not all. The others are held at zero."""

    @property
    def n_inputs(self) -> int:
        return int(self.owners.max()) + 1

    def reading(self, is_read: Mask) -> "HiddenMap":
        return replace(self, is_read=is_read if self.is_read is None else is_read & self.is_read)

    def scales(self, relevance: Any = None) -> Any:
        """For each encoded input."""
        scales = np.ones(len(self.owners)) if relevance is None else relevance[self.owners]
        return scales if self.is_read is None else scales * self.is_read

    def states(self, Z: Array, relevance: Array | None = None) -> Array:
        return self.units.states(Z, self.scales(relevance))

    def relevance_gradient(self, Z: Array, relevance: Array, H: Array, dH: Array) -> Array:
        """Chain dH, a gradient in the states H, back to the relevances."""
        by_column = self.units.scale_gradient(Z, self.scales(relevance), H, dH) * self.scales()
        return np.bincount(self.owners, by_column).astype(float)

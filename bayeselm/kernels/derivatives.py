"""One part's matrix K at the training rows, and its derivatives in the part's hyperparameters.

The evidence needs them in two forms: the gradient ½⟨G, ∂K⟩ for a symmetric G, and the products ∂K·β. By the product
rule, each leaf is differentiated with the other leaves' matrices held fixed. Memory is O(n² + nu), whatever the number
of inputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from ..linalg.arrays import Array, blocks, matmul, row_norms, squared_distances
from ..table.rows import Inputs
from .base import called
from .covariance import Part, Slopes
from .leaves import Leaf

_PANEL_ROWS = 64
"""Rows of a kernel matrix built at a time, so that the temporaries stay in cache."""
_STEP = 1e-6

Panels = Iterable[tuple[slice, Array]]
"""The upper triangle of a symmetric matrix without its diagonal, some rows at a time."""


class Symmetric(Protocol):
    @property
    def upper(self) -> Array:
        """The upper triangle, with zeros below."""

    def times(self, columns: Array) -> Array: ...


class PartMatrix:
    def __init__(self, part: Part, rows: Inputs, reference: Array) -> None:
        """Of a part that is no effect. `reference` has the rows on which its states are centred."""
        self.n_inputs = part.leaves[0].hidden.n_inputs
        matrix = cache(lambda leaf: leaf.matrix(X := leaf.states(rows), X))
        self.leaves: list[_LeafMatrix] = []
        for k, leaf in enumerate(part.leaves):
            if not leaf.kernel.is_fixed:
                factors = [matrix(other) for other in part.leaves[:k] + part.leaves[k + 1 :]]
                others = reduce(np.multiply, factors) if factors else None
                kind = _Linear if leaf.kernel.is_linear else _Stationary
                self.leaves.append(kind(leaf, rows, reference, part.share, others))

    @property
    def features(self) -> Array:
        """Of a linear part: F with K = FFᵀ."""
        return self.leaves[0].X * np.sqrt(self.leaves[0].share)

    def add_to(self, K: Array) -> None:
        """To its upper triangle."""
        self.leaves[0].add_to(K)

    def times(self, columns: Array) -> Array:
        return self.leaves[0].times(columns)

    def gradient(self, G: Symmetric) -> Slopes:
        return self._slopes([each.gradient(G) for each in self.leaves], ())

    def products(self, beta: Array) -> Slopes:
        return self._slopes([each.products(beta) for each in self.leaves], beta.shape)

    def _slopes(self, found: list[dict[str, Array]], shape: tuple[int, ...]) -> Slopes:
        relevance = sum((own["relevance"] for own in found if "relevance" in own), np.zeros((self.n_inputs, *shape)))
        by_leaf = {each.leaf.name: own for each, own in zip(self.leaves, found, strict=True)}
        return Slopes(found[0]["size"], relevance, by_leaf)


@dataclass(frozen=True, eq=False)
class EffectMatrix:
    """The same for an effect, whose matrix changes only in size and so is computed once."""

    unit: Array
    n_inputs: int
    share: float = 1.0

    @classmethod
    def of(cls, part: Part, rows: Inputs) -> "EffectMatrix":
        states = part.states(rows)
        return cls(replace(part, share=1.0).matrix(states, states), part.leaves[0].hidden.n_inputs)

    def add_to(self, K: Array) -> None:
        blas.daxpy(self.unit.ravel(), K.ravel(), a=self.share)

    def times(self, columns: Array) -> Array:
        return self.share * matmul(self.unit, columns)

    def gradient(self, G: Symmetric) -> Slopes:
        total = 2.0 * blas.ddot(G.upper.ravel(), self.unit.ravel()) - G.upper.diagonal() @ self.unit.diagonal()
        return Slopes(self.share * total, np.zeros(self.n_inputs), {})

    def products(self, beta: Array) -> Slopes:
        return Slopes(2.0 * self.times(beta[:, None])[:, 0], np.zeros((self.n_inputs, len(beta))), {})


class _LeafMatrix(ABC):
    """share·others∘kernel(X, X). Its derivatives come by name, with "size" for that in the part's log deviation."""

    def __init__(self, leaf: Leaf, rows: Inputs, reference: Array, share: float, others: Array | None) -> None:
        self.leaf, self.rows, self.reference, self.share, self.others = leaf, rows, reference, share, others
        self.H = leaf.hidden_states(rows.Z)
        self.X = (self.H - leaf.origin) / leaf.length_scale

    @abstractmethod
    def add_to(self, K: Array) -> None: ...

    @abstractmethod
    def times(self, columns: Array) -> Array: ...

    @abstractmethod
    def gradient(self, G: Symmetric) -> dict[str, Array]: ...

    @abstractmethod
    def products(self, beta: Array) -> dict[str, Array]: ...

    def _times_others(self, matrix: Array) -> Array:
        return matrix if self.others is None else matrix * self.others

    def _nudged(self) -> Iterator[tuple[str, Leaf, Leaf]]:
        """For each parameter of the kernel or the layer, the leaf a small step below it and above it."""
        leaf, values = self.leaf, self.leaf.values | {"length_scale": self.leaf.length_scale}
        for name, parameter in leaf.own_parameters.items():
            step = _STEP / 2 * (values[name] if parameter.is_positive else 1.0)
            below, above = (
                leaf.at(values | {name: values[name] + side * step}, leaf.relevance, self.reference) for side in (-1, 1)
            )
            yield name, below, above

    def _scale_gradient(self, dX: Array) -> dict[str, Array]:
        """From the gradient in the scaled states."""
        leaf, hidden, stretches = self.leaf, self.leaf.hidden, np.einsum("ij,ij->j", dX, self.X)
        found = {"length_scale": -stretches.sum()}
        if leaf.relevance is None:
            return found
        if (sources := hidden.units.sources) is not None:
            return found | {"relevance": np.bincount(hidden.owners[sources], stretches, hidden.n_inputs).astype(float)}
        through = hidden.relevance_gradient(self.rows.Z, leaf.relevance, self.H, dX)
        if leaf.kernel.is_linear:
            # The origin moves with the relevance too, which only an inner product notices.
            H = leaf.hidden_states(self.reference)
            pull = np.broadcast_to(dX.sum(axis=0) / len(H), H.shape)
            through -= hidden.relevance_gradient(self.reference, leaf.relevance, H, pull)
        return found | {"relevance": through * leaf.relevance / leaf.length_scale}

    @cached_property
    def _by_input(self) -> tuple[Array, sparse.csr_array]:
        """States that each follow one input, and the matrix (inputs, states) that says which.

        Units that mix the inputs are taken to be locally linear, which is close enough to guide a search.
        """
        X, hidden = self.X, self.leaf.hidden
        if self.leaf.relevance is None:
            return X, sparse.csr_array(np.ones((1, X.shape[1])))
        if (sources := hidden.units.sources) is None:
            sources, X = np.arange(len(hidden.owners)), self.rows.Z * hidden.scales(self.leaf.relevance)
            X -= X.mean(axis=0)
            X *= np.sqrt(row_norms(self.X).sum() / (row_norms(X).sum() + 1e-300))
        places = hidden.owners[sources], np.arange(len(sources))
        return X, sparse.csr_array((np.ones(len(sources)), places), shape=(hidden.n_inputs, len(sources)))

    def _scale_products(self, beta: Array, by_input: Array) -> dict[str, Array]:
        found = {"size": 2.0 * self.times(beta[:, None])[:, 0], "length_scale": -by_input.sum(axis=0)}
        return found if self.leaf.relevance is None else found | {"relevance": by_input}


class _Linear(_LeafMatrix):
    def add_to(self, K: Array) -> None:
        if self.others is None:
            blas.dsyrk(self.share, self.X.T, beta=1.0, c=K.T, trans=True, lower=True, overwrite_c=True)
        else:
            K += self.share * matmul(self.X, self.X.T) * self.others

    def _totals(self, X: Array, beta: Array) -> Array:
        """βᵀX as each row sees it, through the other leaves."""
        return beta @ X if self.others is None else matmul(self.others, beta[:, None] * X)

    def times(self, columns: Array) -> Array:
        return self.share * np.column_stack([(self.X * self._totals(self.X, each)).sum(axis=1) for each in columns.T])

    @cached_property
    def _tangents(self) -> dict[str, Array]:
        return {
            name: (above.states(self.rows) - below.states(self.rows)) / _STEP for name, below, above in self._nudged()
        }

    def gradient(self, G: Symmetric) -> dict[str, Array]:
        if self.others is None:
            dX = self.share * G.times(self.X)
        else:
            dX = blas.dsymm(self.share, (G.upper * self.others).T, self.X.T, side=True, lower=True).T
        own = {name: np.einsum("ij,ij->", dX, tangent) for name, tangent in self._tangents.items()}
        return {"size": np.einsum("ij,ij->", dX, self.X)} | self._scale_gradient(dX) | own

    def products(self, beta: Array) -> dict[str, Array]:
        X, owned = self._by_input
        own = {
            name: self.share * (tangent * self._totals(self.X, beta) + self.X * self._totals(tangent, beta)).sum(axis=1)
            for name, tangent in self._tangents.items()
        }
        return self._scale_products(beta, 2.0 * self.share * (owned @ (X * self._totals(X, beta)).T)) | own


class _Stationary(_LeafMatrix):
    """Held as panels, so that each pair of rows counts once."""

    def __init__(self, leaf: Leaf, rows: Inputs, reference: Array, share: float, others: Array | None) -> None:
        super().__init__(leaf, rows, reference, share, others)
        self.diagonal = share * (np.ones(len(rows)) if others is None else others.diagonal())
        self.values, self.slopes = [], []
        for panel in blocks(len(rows), _PANEL_ROWS):
            squares = squared_distances(self.X[panel], self.X[panel.start :])
            value, slope = called(leaf.kernel.with_slope, squares, leaf.values)
            value *= share
            if others is not None:
                value, slope = value * others[panel, panel.start :], slope * others[panel, panel.start :]
            below = np.tri(len(slope), dtype=bool)
            value[:, : len(value)][below] = slope[:, : len(slope)][below] = 0.0
            self.values.append((panel, value))
            self.slopes.append((panel, slope))

    def add_to(self, K: Array) -> None:
        K.flat[:: len(K) + 1] += self.diagonal
        for panel, value in self.values:
            K[panel, panel.start :] += value

    def times(self, columns: Array) -> Array:
        return _symmetric_times(self.values, columns) + self.diagonal[:, None] * columns

    @cached_property
    def _tangents(self) -> dict[str, Array]:
        def matrix(leaf: Leaf) -> Array:
            return leaf.matrix(X := leaf.states(self.rows), X)

        return {
            name: self._times_others(matrix(above) - matrix(below)) * (self.share / _STEP)
            for name, below, above in self._nudged()
        }

    def gradient(self, G: Symmetric) -> dict[str, Array]:
        X, upper = self.X, G.upper
        apart = sum(np.einsum("ij,ij->", upper[panel, panel.start :], value) for panel, value in self.values)
        # With W = G∘dK/dq, the gradient in row i of X is 2 Σₖ Wᵢₖ(Xᵢ − Xₖ). A column of ones gives Σₖ Wᵢₖ.
        W = ((panel, slope * upper[panel, panel.start :]) for panel, slope in self.slopes)
        pulled = _symmetric_times(W, np.column_stack([X, np.ones(len(X))]))
        dX = (pulled[:, -1:] * X - pulled[:, :-1]) * (2.0 * self.share)
        own = {name: np.einsum("ij,ij->", upper, tangent) for name, tangent in self._tangents.items()}
        return {"size": self.diagonal @ upper.diagonal() + 2.0 * apart} | self._scale_gradient(dX) | own

    def products(self, beta: Array) -> dict[str, Array]:
        X, owned = self._by_input
        squares, width = (owned @ (X * X).T).T, X.shape[1]
        pulled = _symmetric_times(self.slopes, beta[:, None] * np.column_stack([X, squares, np.ones(len(X))]))
        by_input = (squares * pulled[:, -1:] + pulled[:, width:-1]).T - 2.0 * (owned @ (X * pulled[:, :width]).T)
        own = {name: tangent @ beta for name, tangent in self._tangents.items()}
        return self._scale_products(beta, 2.0 * self.share * by_input) | own


def _symmetric_times(panels: Panels, columns: Array) -> Array:
    product = np.zeros_like(columns)
    for rows, panel in panels:
        product[rows] += matmul(panel, columns[rows.start :])
        product[rows.start :] += matmul(panel.T, columns[rows])
    return product

"""One term's matrix K at the training rows, and its derivatives in the term's hyperparameters.

The evidence needs them in two forms: the gradient ½⟨G, ∂K⟩ for a symmetric G, and the products ∂K·β. Each comes as a
dict, with the entries that `SumOfParts.chained` names. Memory is O(n² + nu), whatever the number of inputs.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from ..gp.process import SumOfParts
from ..kernels.base import PANEL_ROWS, called
from ..linalg.arrays import Array, blocks, matmul, row_norms, squared_distances
from ..priors import Point
from ..table.rows import EncodedRows
from .covariance import Term

_STEP = 1e-6


class Symmetric(Protocol):
    @property
    def upper(self) -> Array:
        """The upper triangle, with zeros below."""

    def times(self, columns: Array) -> Array: ...


class TermMatrix:
    def __init__(self, prior: SumOfParts, point: Point, index: int, term: Term, rows: EncodedRows) -> None:
        self.prior, self.point, self.index, self.term, self.Z = prior, point, index, term, rows.Z
        self.H = term.hidden_states(rows.Z)
        self.X = (self.H - term.origin) / term.length_scale
        has_groups = term.is_within_groups and rows.groups is not None
        self.codes = np.unique(np.asarray(rows.groups), return_inverse=True)[1] if has_groups else None

    @staticmethod
    def of(prior: SumOfParts, point: Point, index: int, term: Term, rows: EncodedRows) -> "TermMatrix":
        return (_Linear if term.kernel.is_linear else _Stationary)(prior, point, index, term, rows)

    def add_to(self, K: Array) -> None:
        """To its upper triangle."""
        raise NotImplementedError

    def times(self, columns: Array) -> Array:
        raise NotImplementedError

    def gradient(self, G: Symmetric) -> dict[str, Any]:
        raise NotImplementedError

    def products(self, beta: Array) -> dict[str, Any]:
        raise NotImplementedError

    def _same_group(self, rows: slice = slice(0, None)) -> np.ndarray | bool:
        return True if self.codes is None else self.codes[rows, None] == self.codes[rows.start :]

    def _nudged(self) -> Iterator[tuple[str, Term, Term]]:
        """For each parameter of the kernel or the layer, the term a small step below it and above it."""
        if self.index < len(self.prior.parts):
            for name, parameter in self.prior.parts[self.index].own_parameters.items():
                key = self.prior.names_in(self.index)[name]
                step = _STEP / 2 * (self.point[key] if parameter.is_positive else 1.0)
                below, above = (
                    self.prior.term(self.point | {key: self.point[key] + side * step}, self.index) for side in (-1, 1)
                )
                yield name, below, above

    def _scale_gradient(self, dX: Array) -> dict[str, Any]:
        """From the gradient in the scaled states."""
        term, hidden, stretches = self.term, self.term.hidden, np.einsum("ij,ij->j", dX, self.X)
        if term.relevance is None:
            relevance: Array = np.zeros(hidden.n_inputs)
        elif (sources := hidden.units.sources) is not None:
            relevance = np.bincount(hidden.owners[sources], stretches, hidden.n_inputs).astype(float)
        else:
            through = hidden.relevance_gradient(self.Z, term.relevance, self.H, dX)
            if term.kernel.is_linear:
                # The origin moves with the relevance too, which only an inner product notices.
                reference = term.hidden_states(self.prior.reference)
                pull = np.broadcast_to(dX.sum(axis=0) / len(reference), reference.shape)
                through -= hidden.relevance_gradient(self.prior.reference, term.relevance, reference, pull)
            relevance = through * term.relevance / term.length_scale
        return {"length_scale": -stretches.sum(), "relevance": relevance}

    @cached_property
    def _by_input(self) -> tuple[Array, Any]:
        """States that each follow one input, and the sparse matrix (inputs, states) that says which.

        Units that mix the inputs are taken to be locally linear, which is close enough to guide a search.
        """
        X, hidden = self.X, self.term.hidden
        if self.term.relevance is None:
            return X, sparse.csr_array(np.ones((1, X.shape[1])))
        if (sources := hidden.units.sources) is None:
            sources, X = np.arange(len(hidden.owners)), self.Z * hidden.scales(self.term.relevance)
            X -= X.mean(axis=0)
            X *= np.sqrt(row_norms(self.X).sum() / (row_norms(X).sum() + 1e-300))
        places = hidden.owners[sources], np.arange(len(sources))
        return X, sparse.csr_array((np.ones(len(sources)), places), shape=(hidden.n_inputs, len(sources)))

    def _scale_products(self, size: Array, by_input: Array) -> dict[str, Any]:
        relevance = np.zeros((self.prior.n_inputs, len(size))) if self.term.relevance is None else by_input
        return {"size": size, "length_scale": -by_input.sum(axis=0), "relevance": relevance}


class _Linear(TermMatrix):
    def add_to(self, K: Array) -> None:
        if self.codes is None:
            blas.dsyrk(self.term.share, self.X.T, beta=1.0, c=K.T, trans=True, lower=True, overwrite_c=True)
        else:
            K += self.term.share * matmul(self.X, self.X.T) * self._same_group()

    def _totals(self, X: Array, beta: Array) -> Array:
        """βᵀX, over all rows or over each row's group."""
        if self.codes is None:
            return beta @ X
        return (sparse.csr_array((beta, (self.codes, np.arange(len(beta))))) @ X)[self.codes]

    def times(self, columns: Array) -> Array:
        return self.term.share * np.column_stack(
            [(self.X * self._totals(self.X, each)).sum(axis=1) for each in columns.T]
        )

    @cached_property
    def _tangents(self) -> dict[str, Array]:
        return {name: (above.states(self.Z) - below.states(self.Z)) / _STEP for name, below, above in self._nudged()}

    def gradient(self, G: Symmetric) -> dict[str, Any]:
        if self.codes is None:
            dX = self.term.share * G.times(self.X)
        else:
            dX = blas.dsymm(self.term.share, (G.upper * self._same_group()).T, self.X.T, side=True, lower=True).T
        own = {name: np.einsum("ij,ij->", dX, tangent) for name, tangent in self._tangents.items()}
        return {"size": np.einsum("ij,ij->", dX, self.X)} | self._scale_gradient(dX) | own

    def products(self, beta: Array) -> dict[str, Any]:
        (X, owned), share = self._by_input, self.term.share
        own = {
            name: share * (tangent * self._totals(self.X, beta) + self.X * self._totals(tangent, beta)).sum(axis=1)
            for name, tangent in self._tangents.items()
        }
        by_input = 2.0 * share * (owned @ (X * self._totals(X, beta)).T)
        return self._scale_products(2.0 * self.times(beta[:, None])[:, 0], by_input) | own


class _Stationary(TermMatrix):
    """Held as the panels of its upper triangle, without the diagonal, so that each pair of rows counts once."""

    def add_to(self, K: Array) -> None:
        self.values: list[tuple[slice, Array]] = []
        self.slopes: list[tuple[slice, Array]] = []
        for rows in blocks(len(K), PANEL_ROWS):
            squares = squared_distances(self.X[rows], self.X[rows.start :])
            value, slope = called(self.term.kernel.with_slope, squares, self.term.values)
            value *= self.term.share
            if self.codes is not None:
                value, slope = (each * self._same_group(rows) for each in (value, slope))
            K[rows, rows.start :] += value
            below = np.tri(len(slope), dtype=bool)
            value[:, : len(value)][below] = slope[:, : len(slope)][below] = 0.0
            self.values.append((rows, value))
            self.slopes.append((rows, slope))

    def times(self, columns: Array) -> Array:
        return _symmetric_times(self.values, columns) + self.term.share * columns

    @cached_property
    def _tangents(self) -> dict[str, Array]:
        def matrix(term: Term) -> Array:
            return term.matrix(X := term.states(self.Z), X)

        factor = self.term.share / _STEP * self._same_group()
        return {name: (matrix(above) - matrix(below)) * factor for name, below, above in self._nudged()}

    def gradient(self, G: Symmetric) -> dict[str, Any]:
        X, upper, share = self.X, G.upper, self.term.share
        size = share * upper.trace() + 2.0 * sum(
            np.einsum("ij,ij->", upper[rows, rows.start :], value) for rows, value in self.values
        )
        # With W = G∘dK/dq, the gradient in row i of X is 2 Σₖ Wᵢₖ(Xᵢ − Xₖ). A column of ones gives Σₖ Wᵢₖ.
        W = ((rows, slope * upper[rows, rows.start :]) for rows, slope in self.slopes)
        pulled = _symmetric_times(W, np.column_stack([X, np.ones(len(X))]))
        dX = (pulled[:, -1:] * X - pulled[:, :-1]) * (2.0 * share)
        own = {name: np.einsum("ij,ij->", upper, tangent) for name, tangent in self._tangents.items()}
        return {"size": size} | self._scale_gradient(dX) | own

    def products(self, beta: Array) -> dict[str, Any]:
        X, owned = self._by_input
        squares, width = (owned @ (X * X).T).T, X.shape[1]
        pulled = _symmetric_times(self.slopes, beta[:, None] * np.column_stack([X, squares, np.ones(len(X))]))
        by_input = (squares * pulled[:, -1:] + pulled[:, width:-1]).T - 2.0 * (owned @ (X * pulled[:, :width]).T)
        own = {name: tangent @ beta for name, tangent in self._tangents.items()}
        return self._scale_products(2.0 * self.times(beta[:, None])[:, 0], 2.0 * self.term.share * by_input) | own


def _symmetric_times(panels: Any, columns: Array) -> Array:
    product = np.zeros_like(columns)
    for rows, panel in panels:
        product[rows] += matmul(panel, columns[rows.start :])
        product[rows.start :] += matmul(panel.T, columns[rows])
    return product

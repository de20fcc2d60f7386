"""The log evidence of a sum of parts under any likelihood, by expectation propagation, with its gradient.

Given sites with pseudo-targets ỹ and variances S, let B = K + S and β = B⁻¹(ỹ − centre). Then

    log evidence = log N(ỹ | centre, B) + Σᵢ [log Zᵢ − log N(ỹᵢ | cavity mean, cavity variance + Sᵢ)],

where Zᵢ is the true likelihood of row i averaged over its cavity. Once the sites have settled, the derivative in K
is ½G with G = ββᵀ − B⁻¹, and that in a parameter of the likelihood is the derivative of Σ log Zᵢ at fixed
cavities. For a Gaussian on any scale the sites are known, and all of this is exact.
"""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from ..kernels.base import PANEL_ROWS
from ..likelihoods.observations import Cavities, Observations, Sites
from ..linalg.arrays import Array, Indices, blocks, gram, matmul, row_norms, squared_distances
from ..priors import Point
from .covariance import SumOfParts
from .hyperparameters import JITTER, output_groups
from .kernel_evidence import factorise
from .posterior import same_group

_DAMPING = 0.8
_MOST_SWEEPS = 12


class _Block:
    """One part's matrix, held as the panels of its upper triangle. Memory O(n² + nu), whatever the inputs."""

    def __init__(self, model: SumOfParts, index: int, point: Point, Z: Array) -> None:
        self.part, self.Z = model.parts[index], Z
        self.relevance, self.length = model.relevance(point, index), model.length(point, index)
        self.variance = float(point["amplitude"] ** 2 * model.shares(point)[index])
        self.H = self.part.hidden.states(Z, self.relevance)
        self.reference = model.reference
        self.is_own_reference = len(model.reference) == len(Z)
        self.reference_states = (
            self.H if self.is_own_reference else self.part.hidden.states(self.reference, self.relevance)
        )
        self.X = self.H - self.reference_states.mean(axis=0)
        self.X /= self.length
        self.panels: list[tuple[slice, Array, Array]] = []

    def add_to(self, K: Array) -> None:
        if self.part.kernel.is_linear:
            blas.dsyrk(self.variance, self.X.T, beta=1.0, c=K.T, trans=True, lower=True, overwrite_c=True)
            return
        for rows in blocks(len(K), PANEL_ROWS):
            value, slope = self.part.kernel.with_slope(squared_distances(self.X[rows], self.X[rows.start :]))
            value *= self.variance
            K[rows, rows.start :] += value
            # Each pair of rows is to count once.
            below = np.tri(len(slope), dtype=bool)
            value[:, : len(value)][below] = slope[:, : len(slope)][below] = 0.0
            self.panels.append((rows, value, slope))

    def gradient(self, G: Array) -> tuple[float, Array]:
        """In the log amplitude; and in the log length scale and each input's log scale. G is an upper triangle."""
        X, hidden = self.X, self.part.hidden
        if self.part.kernel.is_linear:
            dX = blas.dsymm(self.variance, G.T, X.T, side=True, lower=True).T
            size = np.einsum("ij,ij->", dX, X)
        else:
            # With W = G∘dK/dq, the gradient in row i of X is 2 Σₖ Wᵢₖ(Xᵢ − Xₖ). A column of ones gives Σₖ Wᵢₖ.
            extended = np.column_stack([X, np.ones(len(X))])
            pulled, size = np.zeros_like(extended), self.variance * G.trace()
            for rows, value, slope in self.panels:
                size += 2.0 * np.einsum("ij,ij->", G[rows, rows.start :], value)
                W = slope * G[rows, rows.start :]
                pulled[rows] += matmul(W, extended[rows.start :])
                pulled[rows.start :] += matmul(W.T, extended[rows])
            dX = (pulled[:, -1:] * X - pulled[:, :-1]) * (2.0 * self.variance)
        stretches = np.einsum("ij,ij->j", dX, X)
        scales = np.r_[-stretches.sum(), np.zeros(hidden.n_inputs)]
        if self.relevance is None:
            return size, scales
        if (sources := hidden.units.sources) is not None:
            scales[1:] = np.bincount(hidden.owners[sources], stretches, hidden.n_inputs)
            return size, scales
        through = hidden.relevance_gradient(self.Z, self.relevance, self.H, dX)
        if self.part.kernel.is_linear:
            origin = np.broadcast_to(dX.sum(axis=0) / len(self.reference), self.reference_states.shape)
            through -= hidden.relevance_gradient(self.reference, self.relevance, self.reference_states, origin)
        scales[1:] = through * self.relevance / self.length
        return size, scales

    def moves(self, beta: Array) -> tuple[Array, Array]:
        """(∂K/∂θ)·β for the same parameters θ: (n,) and (1 + inputs, n).

        Units that mix the inputs are taken to be locally linear, which is close enough to guide a search.
        """
        X, hidden = self.X, self.part.hidden
        size = 2.0 * self.times(beta[:, None])[:, 0]
        sources = hidden.units.sources
        if sources is None:
            sources = np.arange(len(hidden.owners))
            X = self.Z[:, sources] * (1.0 if self.relevance is None else self.relevance[hidden.owners])
            X = X - X.mean(axis=0)
            X *= np.sqrt(row_norms(self.X).sum() / (row_norms(X).sum() + 1e-300))
        owned = (hidden.owners[sources, None] == np.arange(hidden.n_inputs)).astype(float)
        if not self.panels:
            by_input = 2.0 * self.variance * matmul(X * (beta @ X), owned)
        else:
            squares = matmul(X * X, owned)
            pulled = self._times(2, beta[:, None] * np.column_stack([X, squares, np.ones(len(X))]))
            crossed = matmul(X * pulled[:, : X.shape[1]], owned)
            by_input = 2.0 * self.variance * (squares * pulled[:, -1:] - 2.0 * crossed + pulled[:, X.shape[1] : -1])
        return size, np.vstack([-by_input.sum(axis=1), by_input.T])

    def times(self, columns: Array) -> Array:
        if self.panels:
            return self._times(1, columns) + self.variance * columns
        return self.variance * matmul(self.X, matmul(self.X.T, columns))

    def _times(self, which: int, columns: Array) -> Array:
        """The off-diagonal values (1) or slopes (2), as a symmetric matrix, times some columns."""
        product = np.zeros_like(columns)
        for panel in self.panels:
            rows, matrix = panel[0], np.asarray(panel[which])
            product[rows] += matmul(matrix, columns[rows.start :])
            product[rows.start :] += matmul(matrix.T, columns[rows])
        return product


class _Solved(NamedTuple):
    sites: Sites
    beta: Array
    cavities: Cavities
    inverse_factors: list[Array]
    log_ratio: float
    """The evidence of the pseudo-targets, less the density of each under its cavity."""


def _solve(K: Array, centre: Array, sites: Sites) -> _Solved:
    centred = sites.targets - centre
    beta, precisions, inverses, log_determinant = np.empty_like(centred), np.empty_like(sites.variances), [], 0.0
    for g, outputs in enumerate(output_groups(sites.variances.shape[1])):
        factor = factorise(K.copy(), sites.variances[:, g], clean=True)
        beta[:, outputs] = lapack.dpotrs(factor, centred[:, outputs], lower=True)[0]
        log_determinant += 2.0 * np.log(factor.diagonal()).sum() * beta[:, outputs].shape[1]
        inverses.append(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])
        precisions[:, g] = row_norms(inverses[-1].T)
    residuals = beta / precisions
    variances = np.maximum(1.0 / precisions - sites.variances, 1e-12 / precisions)
    cavities = Cavities(sites.targets - residuals, np.broadcast_to(variances, beta.shape))
    log_ratio = -0.5 * (log_determinant + ((centred - residuals) * beta + np.log(precisions)).sum())
    return _Solved(sites, beta, cavities, inverses, float(log_ratio))


@dataclass(frozen=True, eq=False)
class Approximation:
    """The posterior of f at one point."""

    sites: Sites
    cavities: Cavities
    log_mass: Array
    """(n, L): the log density of each target, given all other rows."""
    log_evidence: float


class LatentEvidence:
    """Cost O(n³) for each sweep over the sites, and O(n²u) once. Sweeps start from those of the last call.

    `tolerance` is about the error that unsettled sites may leave, in nats.
    """

    def __init__(
        self,
        model: SumOfParts,
        Z: Array,
        observations: Observations,
        groups: Indices | None = None,
        tolerance: float = 0.02,
        start: Cavities | None = None,
    ) -> None:
        self.model, self.Z, self.observations, self.groups = model, Z, observations, groups
        self.tolerance, self.start = tolerance, start
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.Z, self.observations, self.groups, self.tolerance, self.start)

    def _state(self, point: Point) -> tuple[list[_Block], _Solved, Array]:
        """The last one is kept, for each thread, since the gradient and the information are asked for in turn."""
        key = np.concatenate([np.ravel(point[name]) for name in sorted(point)]).tobytes()
        if getattr(self._local, "key", None) != key:
            self._local.key = self._local.state = None
            self._local.state = self._propagate(point)
            self._local.key = key
        return self._local.state

    def _parts(self, point: Point) -> list[Any]:
        return [_Block(self.model, index, point, self.Z) for index in range(len(self.model.parts))]

    def _chained(self, point: Point, pieces: Iterable[tuple[Any, Array]]) -> Point:
        return self.model.chained(point, *map(np.array, zip(*pieces, strict=True)))

    def _propagate(self, point: Point) -> tuple[list[_Block], _Solved, Array]:
        model, observations, n = self.model, self.observations, len(self.Z)
        parts = self._parts(point)
        K = np.full((n, n), model.spread**2)
        K.flat[:: n + 1] += JITTER * point["amplitude"] ** 2
        for part in parts:
            part.add_to(K)
        if self.groups is not None:
            K += point["group_deviation"] ** 2 * same_group(self.groups)
        if (sites := observations.exact_sites(point)) is not None:
            solved = _solve(K, model.centre, sites)
            return parts, solved, observations.tilted(point, solved.cavities).log_mass
        shape, last = observations.y.shape, getattr(self._local, "last", None)
        if last is None:
            cavities = self.start or Cavities(np.broadcast_to(model.centre, shape), np.full(shape, model.spread**2))
            sites, shares = observations.sites(point, cavities), np.full(shape, _DAMPING)
        else:
            cavities, pulls, shares = last
            wanted = cavities.pulls(observations.sites(point, cavities))
            sites = cavities.pulled(pulls + (wanted - pulls) * shares / _DAMPING)
        last_change = np.zeros((2, *shape))
        for _ in range(_MOST_SWEEPS):
            solved = _solve(K, model.centre, sites)
            cavities = solved.cavities
            tilted, pulls = observations.tilted(point, cavities), cavities.pulls(sites)
            change = cavities.pulls(cavities.sites(tilted)) - pulls
            # Scaled so that its square is the divergence between a row's posteriors before and after, in nats.
            scaled = np.array([change[0] * np.sqrt(0.5 * np.exp(pulls[1]) / cavities.variance), 0.5 * change[1]])
            if not (gap := (scaled**2).sum()) > self.tolerance:
                break
            # Rows that contradict each other take turns to win, so a site that turns back takes shorter steps.
            turned = (scaled * last_change).sum(axis=0) < -0.3 * (last_change**2).sum(axis=0)
            shares = np.clip(shares * np.where(turned, 0.5, 1.2), 0.05, _DAMPING)
            sites, last_change = cavities.pulled(pulls + shares * change), scaled
        if np.isfinite(gap):
            self._local.last = cavities, pulls, shares
        # Unsettled sites can overstate the evidence, which a search must not be drawn to.
        doubt = 2.0 * max(gap - self.tolerance, 0.0)
        return parts, solved._replace(log_ratio=solved.log_ratio - doubt), tilted.log_mass

    def part_means(self, point: Point) -> Array:
        """Each part's posterior mean at the rows, (parts, n, L)."""
        parts, solved, _ = self._state(point)
        return np.array([part.times(solved.beta) for part in parts])

    def approximation(self, point: Point) -> Approximation:
        _, solved, log_mass = self._state(point)
        return Approximation(solved.sites, solved.cavities, log_mass, solved.log_ratio + float(log_mass.sum()))

    def __call__(self, point: Point) -> tuple[float, Point]:
        parts, solved, log_mass = self._state(point)
        copies = solved.beta.shape[1] / len(solved.inverse_factors)
        inverse = sum(lapack.dlauum(factor, lower=True)[0] for factor in solved.inverse_factors)
        G = blas.dsyrk(1.0, solved.beta, beta=-copies, c=inverse, lower=True, overwrite_c=True).T
        free = self._chained(point, (part.gradient(G) for part in parts))
        free["amplitude"] = free["amplitude"] + JITTER * point["amplitude"] ** 2 * G.trace()
        if self.groups is not None:
            shared = 2.0 * (np.triu(same_group(self.groups)) * G).sum() - G.trace()
            free["group_deviation"] = point["group_deviation"] ** 2 * shared
        own = self.model.parameters()
        gradient = {name: free[name] / (point[name] if own[name].is_positive else 1.0) for name in own if name in point}
        scores = self.observations.scores(point, solved.cavities, log_mass)
        gradient |= {name: score.sum() for name, score in scores.items()}
        return solved.log_ratio + float(log_mass.sum()), gradient

    def information(self, point: Point) -> Array:
        """An estimate of minus the Hessian in the free coordinates, at about the cost of a gradient.

        For the covariance it is the average information of Gilmour, Thompson and Cullis, ½(K′β)ᵀB⁻¹(K′β). For the
        likelihood it is the outer product of the rows' scores.
        """
        parts, solved, log_mass = self._state(point)
        own = [name for name in point if name not in self.observations.names]
        is_own = np.repeat([name in own for name in point], [value.size for value in point.values()])
        total = np.zeros((len(is_own), len(is_own)))
        for m, beta in enumerate(solved.beta.T):
            moves = self._chained(point, (part.moves(beta) for part in parts))
            moves["amplitude"] = moves["amplitude"] + 2.0 * JITTER * point["amplitude"] ** 2 * beta
            if self.groups is not None:
                moves["group_deviation"] = 2.0 * point["group_deviation"] ** 2 * same_group(self.groups) @ beta
            rows = np.vstack([moves[name].reshape(-1, len(beta)) for name in own])
            whitened = blas.dtrmm(1.0, solved.inverse_factors[m % len(solved.inverse_factors)], rows.T, lower=True)
            total[np.ix_(is_own, is_own)] += 0.5 * gram(whitened)
        if self.observations.names:
            scores = self.observations.scores(point, solved.cavities, log_mass)
            parameters = self.observations.likelihood.parameters(self.observations.y)
            columns = [
                scores[name] * (point[name] if parameters[name].is_positive else 1.0)
                for name in point
                if name in scores
            ]
            # Squared scores overstate the curvature far from the optimum, unless their mean and extremes are removed.
            tamed = np.clip(columns, *np.quantile(columns, [0.01, 0.99], axis=1, keepdims=True))
            total[np.ix_(~is_own, ~is_own)] = len(log_mass) * np.atleast_2d(np.cov(tamed, bias=True))
        return total


class _ScaledBlock(NamedTuple):
    shape: Array
    variance: float

    def add_to(self, K: Array) -> None:
        K += self.variance * self.shape

    def gradient(self, G: Array) -> tuple[float, None]:
        return self.variance * (2.0 * np.einsum("ij,ij->", G, self.shape) - G.diagonal() @ self.shape.diagonal()), None

    def moves(self, beta: Array) -> tuple[Array, None]:
        return 2.0 * self.variance * matmul(self.shape, beta[:, None])[:, 0], None


class FixedShape(LatentEvidence):
    """The evidence in the amplitude and the likelihood's parameters alone. In place of Z it takes K at amplitude 1."""

    def _parts(self, point: Point) -> list[Any]:
        return [_ScaledBlock(self.Z, float(point["amplitude"]) ** 2)]

    def _chained(self, point: Point, pieces: Iterable[tuple[Any, Array]]) -> Point:
        return {"amplitude": next(iter(pieces))[0]}

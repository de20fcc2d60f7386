"""The log evidence of a Gaussian process under any likelihood, by expectation propagation, with its gradient.

Given sites with pseudo-targets ỹ and variances S, let B = K + S and β = B⁻¹(ỹ − centre). Then

    log evidence = log N(ỹ | centre, B) + Σᵢ [log Zᵢ − log N(ỹᵢ | cavity mean, cavity variance + Sᵢ)],

where Zᵢ is the true likelihood of row i averaged over its cavity. Once the sites have settled, the derivative in K
is ½G with G = ββᵀ − B⁻¹, and that in a parameter of the likelihood is the derivative of Σ log Zᵢ at fixed
cavities. For a Gaussian on any scale the sites are known, and all of this is exact.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ..kernels.derivatives import EffectMatrix, PartMatrix
from ..likelihoods.observations import Cavities, Observations, Sites
from ..linalg.arrays import Array, row_norms
from ..priors import Point
from ..table.rows import EncodedRows
from .factors import DenseFactor, Factor, FeatureFactor, Sensitivity
from .process import JITTER, Process, latents_by_factor
from .propagation import Progress, propagate

Factorise = Callable[[float, float, Array], Factor]
"""From the amplitude, the level's deviation and the rows' variances."""


class Solution(NamedTuple):
    """The posterior of f, given some sites."""

    sites: Sites
    centred: Array
    beta: Array
    cavities: Cavities
    factors: list[Factor]
    log_ratio: float
    """The evidence of the pseudo-targets, less the density of each under its cavity."""


def _solve(factorise: Factorise, process: Process, mean: Array, sites: Sites) -> Solution:
    centred, factors, log_determinant = sites.targets - mean, [], 0.0
    beta, precisions = np.empty((2, *centred.shape))
    for g, latents in enumerate(latents_by_factor(process, sites.variances)):
        amplitude, level = process.scales(g)
        variances = sites.variances[:, g % sites.variances.shape[1]] + JITTER * amplitude**2
        factors.append(factor := factorise(amplitude, level, variances))
        beta[:, latents], precisions[:, latents] = factor.solve(centred[:, latents]), factor.precisions[:, None]
        log_determinant += factor.log_determinant * beta[:, latents].shape[1]
    residuals = beta / precisions
    cavities = Cavities(sites.targets - residuals, np.maximum(1.0 / precisions - sites.variances, 1e-12 / precisions))
    log_ratio = -0.5 * (log_determinant + ((centred - residuals) * beta + np.log(precisions)).sum())
    return Solution(sites, centred, beta, cavities, factors, float(log_ratio))


class State(NamedTuple):
    process: Process
    parts: list[PartMatrix | EffectMatrix]
    solution: Solution
    log_mass: Array
    """(n, L): the log density of each target, given all other rows."""
    log_evidence: float


class LatentEvidence:
    """Cost O(n³) for each sweep over the sites, and O(n²u) once. Sweeps start from those of the last call.

    `tolerance` is about the error that unsettled sites may leave, in nats.
    """

    def __init__(
        self,
        prior: Process,
        rows: EncodedRows,
        observations: Observations,
        tolerance: float = 0.02,
        start: Cavities | None = None,
    ) -> None:
        self.prior, self.rows, self.observations = prior, rows, observations
        self.tolerance, self.start, self._parameters = tolerance, start, prior.parameters()
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.prior, self.rows, self.observations, self.tolerance, self.start)

    def state(self, point: Point) -> State:
        """The last one is kept, for each thread, since the gradient and the information are asked for in turn."""
        key = np.concatenate([np.ravel(point[name]) for name in sorted(point)])
        last = getattr(self._local, "key", None)
        # A point may come back from its logarithm a bit off, and more sweeps would then move the sites far more.
        if last is None or not np.allclose(key, last, rtol=1e-12, atol=0.0):
            self._local.key = self._local.state = None
            self._local.state = self._propagated(point)
            self._local.key = key
        return self._local.state

    def cavities(self, points: Sequence[Point]) -> Iterator[Cavities]:
        return (self.state(point).solution.cavities for point in points)

    @cached_property
    def _effects(self) -> dict[str, EffectMatrix]:
        parts = self.prior.covariance.parts
        return {part.name: EffectMatrix.of(part, self.rows.inputs) for part in parts if part.is_effect}

    def _propagated(self, point: Point) -> State:
        prior, rows, observations, process = self.prior, self.rows, self.observations, self.prior.at(point)
        parts: list[Any] = [
            replace(self._effects[part.name], share=float(part.share))
            if part.is_effect
            else PartMatrix(part, rows.inputs, prior.reference)
            for part in process.covariance.parts
        ]
        factorise: Factorise
        if prior.covariance.is_linear and 2 * sum(each.leaves[0].X.shape[1] for each in parts) < len(rows):
            factorise = partial(FeatureFactor, np.hstack([each.features for each in parts]))
        else:
            factorise = partial(DenseFactor, K := np.zeros((len(rows), len(rows))))
            for each in parts:
                each.add_to(K)
        shape = observations.y.shape
        start = self.start or Cavities(np.broadcast_to(prior.centre, shape), np.full(shape, prior.spread**2))
        last: Progress | None = getattr(self._local, "last", None)
        solve = partial(_solve, factorise, process, process.mean(rows.Z))
        solution, log_mass, gap, self._local.last = propagate(solve, observations, point, last or start, self.tolerance)
        # Unsettled sites can overstate the evidence, which a search must not be drawn to.
        doubt = 2.0 * max(gap - self.tolerance, 0.0)
        return State(process, parts, solution, log_mass, solution.log_ratio + float(log_mass.sum()) - doubt)

    def part_variances(self, point: Point) -> Array:
        """Of each part's posterior mean over the rows, up to a factor."""
        _, parts, solution, *_ = self.state(point)
        return np.array(
            [each.times(solution.beta).var(axis=0).sum() for each in parts[: len(self.prior.covariance.weighted_parts)]]
        )

    def __call__(self, point: Point) -> tuple[float, Point]:
        state = self.state(point)
        process, solution = state.process, state.solution
        amplitudes = np.resize(process.amplitude, len(solution.factors))
        G = Sensitivity(solution.factors, amplitudes, solution.beta)
        free = self.prior.covariance.chained(point, [each.gradient(G) for each in state.parts])
        free["amplitude"] = _amplitude_gradient(process, solution).reshape(point["amplitude"].shape) - self._of_effects(
            free
        )
        if process.trend is not None:
            free["trend_weight"] = point["trend_weight"] * (solution.beta.sum(axis=1) @ process.steps(self.rows.Z))
        gradient = {
            name: free[name] / (point[name] if each.is_positive else 1.0)
            for name, each in self._parameters.items()
            if name in point
        }
        scores = self.observations.scores(point, solution.cavities, state.log_mass)
        return state.log_evidence, gradient | {name: score.sum(axis=-1) for name, score in scores.items()}

    def _of_effects(self, slopes: Point) -> Array | float:
        """An effect has a deviation of its own, so the amplitude does not move it."""
        return sum(slopes[name] for name in self.prior.covariance.deviations)

    def _products(self, point: Point, latent: int, trend_factor: float) -> Array:
        """How each free coordinate moves one latent function's fit at fixed β: ∂K·β, as (n, coordinates)."""
        process, parts, solution, *_ = self.state(point)
        (amplitude, level), beta = process.scales(latent), solution.beta[:, latent]
        found = self.prior.covariance.chained(point, [each.products(amplitude**2 * beta) for each in parts])
        noise = solution.sites.variances[:, latent % solution.sites.variances.shape[1]]
        fit = solution.centred[:, latent] - noise * beta - level**2 * beta.sum()
        is_own = np.arange(len(process.amplitude)) == latent % len(process.amplitude)
        found["amplitude"] = np.outer(is_own, 2.0 * fit - self._of_effects(found))
        if process.trend is not None:
            found["trend_weight"] = trend_factor * (process.steps(self.rows.Z) * point["trend_weight"]).T
        return np.vstack(
            [
                found[name].reshape(-1, len(beta)) if name in self._parameters else np.zeros((value.size, len(beta)))
                for name, value in point.items()
            ]
        ).T

    def information(self, point: Point) -> Array:
        """J with JᵀJ an estimate of minus the Hessian in the free coordinates, at about the cost of a gradient.

        For the covariance it is the average information of Gilmour, Thompson and Cullis, ½(K′β)ᵀB⁻¹(K′β). For the
        likelihood it is the outer product of the rows' scores.
        """
        _, _, solution, log_mass, _ = self.state(point)
        factors, own = solution.factors, self.observations.parameters
        found = [
            factors[m % len(factors)].whiten(self._products(point, m, np.sqrt(2.0))) / np.sqrt(2.0)
            for m in range(solution.beta.shape[1])
        ]
        if own:
            scores = self.observations.scores(point, solution.cavities, log_mass)
            free = [
                scores[name] * (point[name][..., None] if own[name].is_positive else 1.0)
                for name in point
                if name in own
            ]
            columns = np.vstack(free).T
            # Squared scores overstate the curvature far from the optimum, unless their mean and extremes are removed.
            tamed = np.clip(columns, *np.quantile(columns, [0.01, 0.99], axis=0))
            triangle = np.linalg.qr(tamed - tamed.mean(axis=0), mode="r")
            is_own = np.repeat([name in own for name in point], [value.size for value in point.values()])
            padded = np.zeros((len(triangle), len(is_own)))
            padded[:, is_own] = triangle
            found.append(padded)
        return np.vstack(found)

    def leverage(self, point: Point, root: LinearOperator) -> Array:
        """The share of each row's leave-one-out error that it hides by pulling on the hyperparameters, (n, L).

        This is the infinitesimal jackknife. `root` times its transpose is the hyperparameters' posterior covariance.
        """
        solution = self.state(point).solution
        factors = [solution.factors[m % len(solution.factors)] for m in range(solution.beta.shape[1])]
        slopes = (factor.solve(self._products(point, m, 1.0)) for m, factor in enumerate(factors))
        return np.column_stack(
            [row_norms((root.T @ each.T).T) / factor.precisions for each, factor in zip(slopes, factors, strict=True)]
        )


def _amplitude_gradient(process: Process, solution: Solution) -> Array:
    """In its logarithm, as ⟨G, B − V − level²·11ᵀ⟩, which needs no matrix."""
    beta, found = solution.beta, np.zeros(len(process.amplitude))
    noise = np.broadcast_to(solution.sites.variances, beta.shape)
    for g, latents in enumerate(latents_by_factor(process, solution.sites.variances)):
        factor, own, level = solution.factors[g], beta[:, latents], process.scales(g)[1]
        with_whole = own * solution.centred[:, latents] - 1.0
        with_noise = noise[:, latents] * (own**2 - factor.precisions[:, None])
        with_level = level**2 * (own.sum(axis=0) ** 2 - factor.solve(np.ones((len(own), 1))).sum())
        found[g % len(found)] += (with_whole - with_noise).sum() - with_level.sum()
    return found

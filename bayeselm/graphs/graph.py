"""A model's hyperparameters, their priors and their evidence. PyMC is imported only once a density is asked for."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator

from ..linalg.arrays import Array, Cached, Indices, Mask
from ..linalg.roots import inverse_root
from ..priors import Evidence, Parameter, Point, Prior, flatten, unflatten

_STEP, _LEAST_CURVATURE = 1e-3, 0.3


class Evaluation(NamedTuple):
    log_posterior: float
    """Without the Jacobian of the logarithms, as type-II MAP requires."""
    log_evidence: float
    gradient: Array


def evaluated(evidence: Evidence, vector: Array, like: Point) -> tuple[float, Array]:
    """At an impossible point this is minus infinity: an optimiser steps back, and a sampler records a divergence."""
    try:
        with np.errstate(all="ignore"):
            value, gradient = evidence(unflatten(vector, like))
    except (np.linalg.LinAlgError, ArithmeticError):
        return -np.inf, np.zeros_like(vector)
    slopes = flatten(gradient, like)
    return (value, slopes) if np.isfinite(value) and np.isfinite(slopes).all() else (-np.inf, np.zeros_like(vector))


@dataclass(frozen=True, eq=False)
class Graph(Cached):
    """Priors on the entries of `point`, and the evidence as their likelihood.

    Optimisers and samplers move a vector of free coordinates, in which a positive parameter is its logarithm.
    """

    evidence: Evidence
    parameters: dict[str, Parameter]
    point: Point
    """Names the free parameters, and gives their shapes and a start."""
    coords: dict[str, list[str]]

    @property
    def priors(self) -> dict[str, Prior]:
        return {name: self.parameters[name].prior for name in self.point}

    @cached_property
    def is_positive(self) -> Mask:
        """For each free coordinate."""
        flags = [self.parameters[name].is_positive for name in self.point]
        return np.repeat(flags, [value.size for value in self.point.values()])

    def free(self, point: Point | None = None) -> Array:
        vector = flatten(self.point if point is None else point, self.point)
        return np.log(vector, out=vector, where=self.is_positive)

    def point_at(self, free: Array) -> Point:
        return unflatten(np.exp(free, out=free.copy(), where=self.is_positive), self.point)

    @property
    def labels(self) -> list[str]:
        """A name for each free coordinate."""
        labels = []
        for name, value in self.point.items():
            for index in np.ndindex(value.shape):
                entry = ", ".join(self.coords[dim][i] for dim, i in zip(self.parameters[name].dims, index, strict=True))
                labels.append(f"{name}[{entry}]" if index else name)
        return labels

    @cached_property
    def _families(self) -> list[tuple[str, Indices, list[Array]]]:
        """For each family of priors: a parameter that has it, the coordinates of all that do, and their arguments."""
        members, start = defaultdict(list), 0
        for name, value in self.point.items():
            parameter = self.parameters[name]
            arguments = [each.ravel() for each in parameter.prior_arrays(name)]
            members[parameter.family].append((name, start + np.arange(value.size), *arguments))
            start += value.size
        found = []
        for own in members.values():
            names, places, *by_argument = zip(*own, strict=True)
            found.append((names[0], np.concatenate(places), list(map(np.concatenate, by_argument))))
        return found

    def log_prior(self, free: Array) -> tuple[float, Array]:
        """As PyMC gives it, with its gradient."""
        from .model import compiled_log_prior

        total, gradient = 0.0, np.empty_like(free)
        with np.errstate(all="ignore"):
            for name, places, arguments in self._families:
                terms, gradient[places] = compiled_log_prior(name, self.parameters[name])(free[places], *arguments)
                total += float(terms.sum())
        return total, gradient

    def density(self, free: Array) -> Evaluation:
        """The log density of its `pm.Model`, with the gradient."""
        log_prior, gradient = self.log_prior(free)
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.exp(free, out=free.copy(), where=self.is_positive)
            evidence, slopes = evaluated(self.evidence, values, self.point)
            gradient += slopes * np.where(self.is_positive, values, 1.0)
        return Evaluation(log_prior + evidence, evidence, gradient)

    def covariance_root(self, free: Array) -> LinearOperator | Array:
        """R with RRᵀ the inverse curvature.

        That comes from the evidence's own estimate of its information or else from differences of the gradient,
        at one evaluation a parameter. Flat or wrongly curved directions get a width of about one.
        """
        if (information := getattr(self.evidence, "information", None)) is not None:
            return self.root_given(free, information(self.point_at(free)))
        gradient = self.density(free).gradient
        moves = free + _STEP * np.eye(len(free))
        hessian = np.nan_to_num([(gradient - self.density(moved).gradient) / _STEP for moved in moves])
        curvatures, directions = linalg.eigh(0.5 * (hessian + hessian.T))
        return directions / np.sqrt(np.maximum(np.abs(curvatures), 0.5))

    def root_given(self, free: Array, information: Array) -> LinearOperator:
        """`covariance_root`, where the evidence's curvature is JᵀJ for this J."""
        curvature = (self.log_prior(free)[1] - self.log_prior(free + _STEP)[1]) / _STEP
        return inverse_root(np.fmax(curvature, _LEAST_CURVATURE), np.nan_to_num(information, posinf=0.0, neginf=0.0))

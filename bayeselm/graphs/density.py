"""The log density of a graph over its free coordinates.

It is the sum that `fast_model` defines, taken term by term. Each family of priors is compiled once from PyMC's own
density, for any shape, so that a search over many models does not compile each.
"""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import gammaln

from ..linalg.arrays import LOG_TWO_PI, Array
from ..linalg.roots import inverse_root
from ..priors import Parameter
from .backend import compile_graph, interpreted, pm, pt, pytensor
from .graph import Graph
from .model import add_prior, evaluated

_STEP = 1e-3
_LEAST_CURVATURE = 0.3


class Evaluation(NamedTuple):
    log_posterior: float
    """Without the Jacobian of the logarithms, as type-II MAP requires."""
    log_evidence: float
    gradient: Array


class _Cache(threading.local):
    """One for each thread, because a compiled function gives wrong values when threads share it."""

    def __init__(self) -> None:
        self.compiled: dict[Hashable, Callable[..., list[Array]]] = {}


_CACHE = _Cache()


def _normal(free: Array, mu: Array, sigma: Array) -> list[Array]:
    z = (free - mu) / sigma
    return [-(0.5 * (z**2 + LOG_TWO_PI) + np.log(sigma)).sum(), -z / sigma]


def _log_normal(free: Array, mu: Array, sigma: Array) -> list[Array]:
    total, gradient = _normal(free, mu, sigma)
    return [total - free.sum(), gradient - 1.0]


def _gamma(free: Array, alpha: Array, beta: Array) -> list[Array]:
    scaled = beta * np.exp(free)
    normaliser = alpha * np.log(beta) - gammaln(np.where(alpha > 0.0, alpha, np.nan))
    return [(normaliser + (alpha - 1.0) * free - scaled).sum(), alpha - 1.0 - scaled]


CLOSED_FORMS: dict[Hashable, Callable[..., list[Array]]] = {
    ("Normal", ("mu", "sigma"), False): _normal,
    ("LogNormal", ("mu", "sigma"), True): _log_normal,
    ("Gamma", ("alpha", "beta"), True): _gamma,
}
"""PyMC's densities of the default priors. Interpreting their graphs would take a fifth of a small table's search."""


def _family(name: str, parameter: Parameter) -> Callable[..., list[Array]]:
    """From free coordinates and the prior's own parameters, all vectors, to the log prior and its gradient."""
    prior = parameter.prior
    key = prior.distribution, tuple(prior.parameters), parameter.is_positive
    if key in CLOSED_FORMS:
        return CLOSED_FORMS[key]
    if key not in _CACHE.compiled:
        with interpreted(), pm.Model(model=None):
            given = {each: pt.dvector(each) for each in prior.parameters}
            free = pt.dvector("free")
            add_prior(name, parameter, None)
            distribution = getattr(pm, prior.distribution).dist(**given, shape=free.shape)
            total = pm.logp(distribution, pt.exp(free) if parameter.is_positive else free).sum()
            function = compile_graph([free, *given.values()], [total, pytensor.grad(total, free)])
        function.trust_input = True
        _CACHE.compiled[key] = function
    return _CACHE.compiled[key]


class Density:
    """The log density of `fast_model(graph)`, with its gradient."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        members: dict[Callable[..., list[Array]], list[list[np.ndarray]]] = {}
        start = 0
        for name, value in graph.point.items():
            parameter = graph.parameters[name]
            given = [each.ravel() for each in parameter.prior_arrays(name)]
            members.setdefault(_family(name, parameter), []).append([start + np.arange(value.size), *given])
            start += value.size
        self._terms: list[Any] = [
            (family, *map(np.concatenate, zip(*found, strict=True))) for family, found in members.items()
        ]

    def log_prior(self, free: Array) -> tuple[float, Array]:
        total, gradient = 0.0, np.empty_like(free)
        with np.errstate(all="ignore"):
            for family, places, *given in self._terms:
                value, gradient[places] = family(free[places], *given)
                total += float(value)
        return total, gradient

    def prior_curvature(self, free: Array) -> Array:
        return (self.log_prior(free)[1] - self.log_prior(free + _STEP)[1]) / _STEP

    def __call__(self, free: Array) -> Evaluation:
        log_prior, gradient = self.log_prior(free)
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.exp(free, out=free.copy(), where=self.graph.is_positive)
            evidence, slopes = evaluated(self.graph.evidence, values, self.graph.point)
            gradient += slopes * np.where(self.graph.is_positive, values, 1.0)
        return Evaluation(log_prior + evidence, evidence, gradient)

    def covariance_root(self, free: Array) -> Any:
        """R with RRᵀ the inverse curvature, as a matrix or a linear operator.

        That comes from the evidence's own estimate of its information or else from differences of the gradient,
        at one evaluation a parameter. Flat or wrongly curved directions get a width of about one.
        """
        if (information := getattr(self.graph.evidence, "information", None)) is not None:
            return self.root_given(free, information(self.graph.point_at(free)))
        gradient = self(free).gradient
        moves = free + _STEP * np.eye(len(free))
        hessian = np.nan_to_num([(gradient - self(moved).gradient) / _STEP for moved in moves])
        curvatures, directions = linalg.eigh(0.5 * (hessian + hessian.T))
        return directions / np.sqrt(np.maximum(np.abs(curvatures), 0.5))

    def root_given(self, free: Array, information: Array) -> Any:
        """`covariance_root`, where the evidence's curvature is JᵀJ for this J."""
        diagonal = np.fmax(self.prior_curvature(free), _LEAST_CURVATURE)
        return inverse_root(diagonal, np.nan_to_num(information, posinf=0.0, neginf=0.0))

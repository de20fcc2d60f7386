"""A graph's log density over the logarithms of its parameters, compiled once for each shape of graph."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..linalg.arrays import Array
from ..solvers.hyperparameters import unflatten
from .backend import compile_graph, interpreted, pt, pytensor
from .fast import fast_model
from .graph import Graph

_MOST_CACHED = 32


class Evaluation(NamedTuple):
    log_posterior: float
    """Without the Jacobian of the logarithms, as type-II MAP requires."""
    log_evidence: float
    gradient: Array


class _Compiled:
    def __init__(self, graph: Graph) -> None:
        with interpreted():
            self.parameters = {
                name: {
                    key: pytensor.shared(np.asarray(value), shape=np.shape(value))
                    for key, value in graph.priors[name].parameters.items()
                }
                for name in graph.point
            }
            model = fast_model(graph, self.parameters)
            self.op = model["evidence"].owner.op
            terms = model.logp(jacobian=False, sum=False)
            total = pt.add(*(term.sum() for term in terms))
            outputs = [total, terms[-1], *pytensor.grad(total, model.value_vars)]
            self.function = compile_graph(model.value_vars, outputs)
        self.function.trust_input = True

    def __call__(self, graph: Graph, logs: Array) -> Evaluation:
        for name, parameters in self.parameters.items():
            for key, shared in parameters.items():
                shared.set_value(np.asarray(graph.priors[name].parameters[key]))
        self.op.evidence = graph.evidence
        try:
            with np.errstate(all="ignore"):
                total, evidence, *gradients = self.function(*unflatten(logs, graph.point).values())
        finally:
            self.op.evidence = None  # The cache must not keep a data set alive.
        return Evaluation(float(total), float(evidence), np.concatenate([np.ravel(part) for part in gradients]))


class _Cache(threading.local):
    """One for each thread, because a compiled function gives wrong values when threads share it."""

    def __init__(self) -> None:
        self.compiled: dict[Hashable, _Compiled] = {}


_CACHE = _Cache()


class Density:
    """The log density of `fast_model(graph)`, with its gradient."""

    def __init__(self, graph: Graph) -> None:
        shape = tuple(
            (name, value.shape, prior.distribution, *((key, np.shape(v)) for key, v in prior.parameters.items()))
            for name, value in graph.point.items()
            for prior in [graph.priors[name]]
        )
        cached = _CACHE.compiled
        self.graph, self._compiled = graph, cached.pop(shape) if shape in cached else _Compiled(graph)
        cached[shape] = self._compiled
        if len(cached) > _MOST_CACHED:
            del cached[next(iter(cached))]

    def __call__(self, logs: Array) -> Evaluation:
        return self._compiled(self.graph, logs)

    def covariance_root(self, logs: Array) -> Array:
        """R with RRᵀ the inverse curvature, from differences of the gradient: one evaluation a parameter.

        Flat or wrongly curved directions get a width of about one, a factor of e in the parameter.
        """
        step, gradient = 1e-3, self(logs).gradient
        hessian = np.nan_to_num([(gradient - self(moved).gradient) / step for moved in logs + step * np.eye(len(logs))])
        curvatures, directions = linalg.eigh(0.5 * (hessian + hessian.T))
        return directions / np.sqrt(np.maximum(np.abs(curvatures), 0.5))

"""The fast PyMC graph: priors, and the evidence through one Op."""

from collections.abc import Mapping
from inspect import signature
from typing import Any, cast

import numpy as np

from ..errors import InputError
from ..priors import Prior
from ..solvers.hyperparameters import Evidence, Point, flatten, unflatten
from .backend import Apply, Op, pm, pt
from .graph import DIMENSIONS, Graph


class LogEvidence(Op):
    """From the flattened hyperparameters to the log evidence and its gradient, in one evaluation.

    It has no `__props__`, so PyTensor compares instances by identity and never merges two data sets.
    """

    def __init__(self, evidence: Evidence, like: Point) -> None:
        self.evidence, self.like = evidence, like

    def make_node(self, vector: Any) -> Apply:
        vector = pt.as_tensor_variable(vector)
        return Apply(self, [vector], [pt.dscalar(), vector.type()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        value, slope = -np.inf, np.zeros_like(inputs[0])
        try:
            with np.errstate(all="ignore"):
                found, gradient = self.evidence(unflatten(inputs[0], self.like))
        except (np.linalg.LinAlgError, ArithmeticError):
            pass  # An impossible point: an optimiser steps back, and a sampler records a divergence.
        else:
            if np.isfinite(found) and np.isfinite(flat := flatten(gradient, self.like)).all():
                value, slope = found, flat
        outputs[0][0], outputs[1][0] = np.asarray(value), slope

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [cotangents[0] * outputs[1]]

    L_op = pullback


def add_prior(name: str, prior: Prior, shape: tuple[int, ...], parameters: Mapping[str, Any] | None = None) -> Any:
    """Add one hyperparameter to the model in context."""
    distribution = getattr(pm, prior.distribution, None)
    if not (isinstance(distribution, type) and issubclass(distribution, pm.Distribution)):
        raise InputError(f"PyMC has no distribution named {prior.distribution!r}, given as the prior of {name}.")
    accepted = [
        each.name
        for each in signature(cast(Any, distribution).dist).parameters.values()
        if each.kind is each.POSITIONAL_OR_KEYWORD
    ]
    if unknown := [key for key in prior.parameters if key not in accepted]:
        raise InputError(
            f"{prior.distribution} has no parameter {unknown[0]!r}; it takes {', '.join(accepted) or 'none'}."
        )
    if any(np.shape(value) not in ((), shape) for value in prior.parameters.values()):
        raise InputError(f"{name} has shape {shape}, which the parameters of {prior} do not match.")
    try:
        variable = distribution(
            name, **(parameters or prior.parameters), shape=shape, dims=DIMENSIONS[name] if shape else None
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"PyMC refused {prior} as the prior of {name}: {error}") from error
    if getattr(pm.modelcontext(None).rvs_to_transforms[variable], "name", None) != "log":
        raise InputError(
            f"The prior of {name} must cover all positive numbers and no others, as HalfNormal, Gamma and "
            f"LogNormal do; got {prior}."
        )
    return variable


def prior_model(
    priors: dict[str, Prior], like: Point, coords: Mapping[str, Any], parameters: Mapping[str, Any] | None = None
) -> pm.Model:
    """The hyperparameters alone. `parameters` stands in for each prior's own, to make them swappable."""
    with pm.Model(coords=coords, model=None) as model:
        for name, value in like.items():
            add_prior(name, priors[name], value.shape, parameters and parameters[name])
    return model


def fast_model(graph: Graph, parameters: Mapping[str, Any] | None = None) -> pm.Model:
    with prior_model(graph.priors, graph.point, graph.coords, parameters) as model:
        vector = pt.concatenate([pt.atleast_1d(model[name]) for name in graph.point])
        pm.Potential("evidence", LogEvidence(graph.evidence, graph.point)(vector)[0])
    return model

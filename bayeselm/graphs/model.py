"""A graph as a `pm.Model`: its priors, and its evidence through one Op."""

import threading
from collections.abc import Callable, Hashable
from inspect import signature

import numpy as np

from ..errors import InputError
from ..linalg.arrays import Array, Tensor
from ..priors import Evidence, Parameter, Point
from .backend import Apply, Op, compile_graph, interpreted, pm, pt, pytensor
from .graph import Graph, evaluated


class LogEvidence(Op):
    """From the flattened hyperparameters to the log evidence and its gradient, in one evaluation.

    It has no `__props__`, so PyTensor compares instances by identity and never merges two data sets.
    """

    def __init__(self, evidence: Evidence, like: Point) -> None:
        self.evidence, self.like = evidence, like

    def make_node(self, vector: Tensor) -> Apply:
        vector = pt.as_tensor_variable(vector)
        return Apply(self, [vector], [pt.dscalar(), vector.type()])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        value, slopes = evaluated(self.evidence, inputs[0], self.like)
        outputs[0][0], outputs[1][0] = np.asarray(value), slopes

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return [cotangents[0] * outputs[1]]

    L_op = pullback


def add_prior(name: str, parameter: Parameter, dims: tuple[str, ...] | None) -> Tensor:
    """Add one hyperparameter to the model in context."""
    prior = parameter.prior
    distribution = getattr(pm, prior.distribution, None)
    # Some distributions, such as ChiSquared, are plain classes that build another.
    if not (isinstance(distribution, type) and hasattr(distribution, "dist")):
        raise InputError(f"PyMC has no distribution named {prior.distribution!r}, given as the prior of {name}.")
    accepted = [
        each.name
        for each in signature(distribution.dist).parameters.values()
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    ]
    if unknown := [key for key in prior.parameters if key not in accepted]:
        raise InputError(
            f"{prior.distribution} has no parameter {unknown[0]!r}; it takes {', '.join(accepted) or 'none'}."
        )
    given = dict(zip(prior.parameters, parameter.prior_arrays(name), strict=True))
    try:
        variable = distribution(name, **given, shape=parameter.start.shape, dims=dims or None)
    except (TypeError, ValueError) as error:
        raise InputError(f"PyMC refused {prior} as the prior of {name}: {error}") from error
    transform = getattr(pm.modelcontext(None).rvs_to_transforms[variable], "name", None)
    if parameter.is_positive and transform != "log":
        raise InputError(
            f"The prior of {name} must cover all positive numbers and no others, as HalfNormal, Gamma and "
            f"LogNormal do; got {prior}."
        )
    if not parameter.is_positive and transform is not None:
        raise InputError(f"The prior of {name} must cover all real numbers, as Normal does; got {prior}.")
    return variable


class _Compiled(threading.local):
    """One for each thread, because a compiled function gives wrong values when threads share it."""

    def __init__(self) -> None:
        self.by_family: dict[Hashable, Callable[..., list[Array]]] = {}


_COMPILED = _Compiled()


def compiled_log_prior(name: str, parameter: Parameter) -> Callable[..., list[Array]]:
    """From free coordinates and the prior's arguments, all vectors, to PyMC's log density of each and its slope.

    A model's priors are independent, so one function for each family of them serves every model and every shape.
    """
    if parameter.family not in _COMPILED.by_family:
        with interpreted(), pm.Model(model=None):
            add_prior(name, parameter, None)  # Refuses one that does not suit the parameter.
            free, arguments = pt.dvector("free"), {each: pt.dvector(each) for each in parameter.prior.parameters}
            distribution = getattr(pm, parameter.prior.distribution).dist(**arguments, shape=free.shape)
            terms = pm.logp(distribution, pt.exp(free) if parameter.is_positive else free)
            function = compile_graph([free, *arguments.values()], [terms, pytensor.grad(terms.sum(), free)])
        function.trust_input = True
        _COMPILED.by_family[parameter.family] = function
    return _COMPILED.by_family[parameter.family]


def add_priors(graph: Graph) -> dict[str, Tensor]:
    """Add the graph's hyperparameters to the model in context."""
    pm.modelcontext(None).add_coords(graph.coords)
    return {name: add_prior(name, graph.parameters[name], graph.parameters[name].dims) for name in graph.point}


def fast_model(graph: Graph, enclosing: pm.Model | None = None) -> pm.Model:
    with pm.Model(model=None) if enclosing is None else enclosing as model:
        vector = pt.concatenate([variable.ravel() for variable in add_priors(graph).values()])
        pm.Potential("evidence", LogEvidence(graph.evidence, graph.point)(vector)[0])
    return model


def draw_priors(graph: Graph, n_draws: int, rng: np.random.Generator) -> Point:
    """Each as (1, draws, ...)."""
    with interpreted():
        variables = [
            getattr(pm, prior.distribution).dist(**prior.parameters, shape=(1, n_draws, *graph.point[name].shape))
            for name, prior in graph.priors.items()
        ]
        return dict(zip(graph.priors, pm.draw(variables, random_seed=int(rng.integers(2**31))), strict=True))


def log_prior(name: str, parameter: Parameter, draws: Array) -> Array:
    """Of each entry of each draw."""
    free = np.log(draws) if parameter.is_positive else draws
    arguments = (np.broadcast_to(each, draws.shape).ravel() for each in parameter.prior_arrays(name))
    return compiled_log_prior(name, parameter)(free.ravel(), *arguments)[0].reshape(draws.shape)

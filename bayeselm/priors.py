"""Hyperparameters and their priors, as data."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .errors import InputError
from .linalg.arrays import Array
from .table.frames import listing

Point = dict[str, Array]
"""A value for each hyperparameter, by name."""
Evidence = Callable[[Point], tuple[float, Point]]
"""The log marginal likelihood at a point, and its gradient. It may raise `numpy.linalg.LinAlgError`."""


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Prior:
    """A PyMC distribution, by name, with its parameters.

    Priors on `amplitude` and `noise` are in the units of y, or of its logarithm under a named likelihood for counts.

    Parameters
    ----------
    distribution : str
        The name of a class in `pymc`, such as "LogNormal". It must cover every value that the hyperparameter can take.
    **parameters : float or array
        Its arguments, as PyMC names them.

    Examples
    --------
    >>> Prior("HalfNormal", sigma=2.0)
    Prior('HalfNormal', sigma=2.0)
    """

    distribution: str
    parameters: dict[str, Any]

    def __init__(self, distribution: str, **parameters: Any) -> None:
        try:
            numbers = {name: np.asarray(value, dtype=float).tolist() for name, value in parameters.items()}
        except (TypeError, ValueError) as error:
            raise InputError(f"The parameters of a Prior must be numbers; got {parameters!r}.") from error
        vars(self).update(distribution=distribution, parameters=numbers)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and vars(self) == vars(other)

    def __repr__(self) -> str:
        arguments = [repr(self.distribution), *(f"{name}={value}" for name, value in self.parameters.items())]
        return f"Prior({', '.join(arguments)})"


FLAT = Prior("HalfFlat")
_OPTIONAL = ("length_scale", "relevance")
"""One dict of priors may serve models with and without these."""
PAPER_PARAMETERS = ("amplitude", "noise", "length_scale", "relevance")

Priors = str | Mapping[str, Prior | str] | None


@dataclass(frozen=True, init=False, eq=False)
class Parameter:
    """A hyperparameter, as its owner declares it.

    Parameters
    ----------
    start : float or array
        Where the search begins. A likelihood's parameter may be a vector.
    prior : Prior
        What is believed of it before the data are seen.
    is_positive : bool, default=True
        Whether it must be above zero. Otherwise it may be any real number.
    dims : tuple of str, default=()
        The names of an array's axes.

    Examples
    --------
    >>> Parameter(1.0, Prior("HalfNormal", sigma=2.0)).is_positive
    True
    """

    start: Array
    prior: Prior
    is_positive: bool
    dims: tuple[str, ...]

    def __init__(self, start: Any, prior: Prior, is_positive: bool = True, dims: tuple[str, ...] = ()) -> None:
        vars(self).update(start=np.asarray(start, dtype=float), prior=prior, is_positive=is_positive, dims=dims)

    @classmethod
    def log_normal(cls, mode: Any, width: float, dims: tuple[str, ...] = ()) -> "Parameter":
        """A positive parameter with a log-normal prior, which starts at the prior's most probable value.

        Parameters
        ----------
        mode : float or array
            That value.
        width : float
            The prior's standard deviation, on a logarithmic scale.
        dims : tuple of str, default=()
            The names of an array's axes.
        """
        return cls(mode, Prior("LogNormal", mu=np.log(np.mean(mode)) + width**2, sigma=width), dims=dims)

    @classmethod
    def normal(cls, shape: int | tuple[int, ...], width: float, dims: tuple[str, ...] = ()) -> "Parameter":
        """Real numbers with a normal prior about zero, where they start.

        Parameters
        ----------
        shape : int or tuple of int
            Of the array. An empty tuple gives one number.
        width : float
            The prior's standard deviation.
        dims : tuple of str, default=()
            The names of its axes.
        """
        return cls(np.zeros(shape), Prior("Normal", mu=0.0, sigma=width), is_positive=False, dims=dims)

    @property
    def family(self) -> Hashable:
        """What its log prior has in common with others', apart from the values of the arguments."""
        return self.prior.distribution, tuple(self.prior.parameters), self.is_positive

    def takes(self, prior: Prior) -> bool:
        """Whether a prior's own parameters are single numbers, or have this one's shape.

        Parameters
        ----------
        prior : Prior
            Any prior.
        """
        return all(np.shape(value) in ((), self.start.shape) for value in prior.parameters.values())

    def prior_arrays(self, name: str) -> list[Array]:
        """The prior's own parameters, each in this one's shape.

        Parameters
        ----------
        name : str
            Of this parameter, for the error if the shapes do not match.
        """
        if not self.takes(self.prior):
            raise InputError(f"{name} has shape {self.start.shape}, which the parameters of {self.prior} do not match.")
        return [np.full(self.start.shape, value) for value in self.prior.parameters.values()]


def flatten(point: Point, like: Point) -> Array:
    """The entries of `point` as one vector, in the order of `like`."""
    return np.concatenate([np.ravel(point[name]) for name in like])


def unflatten(vector: Array, like: Point) -> Point:
    """The inverse of `flatten`."""
    point, start = {}, 0
    for name, value in like.items():
        point[name] = vector[start : start + value.size].reshape(value.shape)
        start += value.size
    return point


def chosen_priors(priors: Priors) -> dict[str, Prior]:
    """A user's `priors` argument, by the name of each hyperparameter."""
    if priors is None or (isinstance(priors, str) and priors in ("auto", "flat")):
        return dict.fromkeys(PAPER_PARAMETERS, FLAT) if priors == "flat" else {}
    if not isinstance(priors, Mapping):
        raise InputError(f'priors must be None, "flat" or a dict of Prior by name; got {priors!r}.')
    for name, prior in priors.items():
        if not isinstance(prior, Prior) and not (isinstance(prior, str) and prior == "flat"):
            raise InputError(f'priors[{name!r}] must be "flat" or a Prior, such as Prior("HalfNormal", sigma=1.0).')
    return {name: prior if isinstance(prior, Prior) else FLAT for name, prior in priors.items()}


def with_priors(parameters: dict[str, Parameter], priors: Mapping[str, Prior]) -> dict[str, Parameter]:
    """A prior with an entry for each of four parts is not for a model with two."""
    chosen = {name: prior for name, prior in priors.items() if name in parameters and parameters[name].takes(prior)}
    return {name: replace(each, prior=chosen.get(name, each.prior)) for name, each in parameters.items()}


def require_used(priors: Mapping[str, Prior], models: Sequence[dict[str, Parameter]]) -> None:
    """Each prior must apply to some model, unless it only says that one of the papers' parameters has none."""
    names = dict.fromkeys(name for parameters in models for name in parameters)
    for name, prior in priors.items():
        if name not in names and not (name in PAPER_PARAMETERS and (prior == FLAT or name in _OPTIONAL)):
            raise InputError(f"priors has no parameter {name!r}; the names are {listing(list(names), 20)}.")
        owners = [parameters[name] for parameters in models if name in parameters]
        if owners and not any(each.takes(prior) for each in owners):
            replace(owners[0], prior=prior).prior_arrays(name)

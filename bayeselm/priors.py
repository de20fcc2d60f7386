"""The priors on hyperparameters, as data. Each default is written here and nowhere else."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .data.frames import listing
from .errors import InputError
from .linalg.arrays import Array

NAMES = ("amplitude", "noise", "length_scale", "relevance")


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Prior:
    """A PyMC distribution over the positive numbers, by name, with its parameters.

    Priors on `amplitude` and `noise` are in the units of y.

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

Priors = str | Mapping[str, Prior | str] | None


def default_priors(
    spread: Array, distance: float, is_linear: bool, inputs_a_row: float, are_classes: bool
) -> dict[str, Prior]:
    """Weakly informative priors, relative to the targets' `spread` and the typical `distance` between states.

    Each relevance is pulled towards 1: the harder the more inputs there are for each row, and much harder for
    classes, whose Gaussian evidence overstates what labels say.
    """
    spread = spread.squeeze()
    shrinkage = 6.0 + 200.0 * inputs_a_row if are_classes else 1.0 + 15.0 * inputs_a_row
    priors = {
        # Weights grow large where nearly collinear units must cancel, so a linear readout needs more room.
        "amplitude": Prior("LogNormal", mu=np.log(20.0 * spread / distance), sigma=1.5)
        if is_linear
        else Prior("LogNormal", mu=np.log(2.0 * spread), sigma=1.0),
        "noise": Prior("Gamma", alpha=2.0, beta=2.0 / spread),
        "length_scale": Prior("LogNormal", mu=np.log(3.0 * distance), sigma=1.0),
        "relevance": Prior("Gamma", alpha=shrinkage + 1.0, beta=shrinkage),
    }
    if is_linear:
        del priors["length_scale"]
    return priors


def chosen_priors(priors: Priors) -> dict[str, Prior]:
    """The priors that a user's `priors` argument replaces."""
    if priors is None or (isinstance(priors, str) and priors in ("auto", "flat")):
        return dict.fromkeys(NAMES, FLAT) if priors == "flat" else {}
    if not isinstance(priors, Mapping):
        raise InputError(f'priors must be None, "flat" or a dict of Prior by name; got {priors!r}.')
    chosen = {}
    for name, prior in priors.items():
        if name not in NAMES:
            raise InputError(f"priors has no parameter {name!r}; the names are {listing(NAMES)}.")
        if not isinstance(prior, Prior) and not (isinstance(prior, str) and prior == "flat"):
            raise InputError(f'priors[{name!r}] must be "flat" or a Prior, such as Prior("HalfNormal", sigma=1.0).')
        chosen[name] = prior if isinstance(prior, Prior) else FLAT
    return chosen

"""Where experiments fail: the probability that a run gives a result."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr

from ..estimators.models import KernelMachineRegressor
from ..hidden.random import IdentityLayer
from ..linalg.arrays import Array
from ..priors import Prior

_LITTLE_NOISE = Prior("Gamma", mu=0.05, sigma=0.002)


def log_success(succeeded: Array, failed: Array) -> Callable[[Array], Array]:
    """The log probability, for encoded rows, that a Gaussian process through +1 and −1 is above zero.

    It has hardly any noise, since a classifier would take one failure for bad luck, and ask for it again.
    """
    if not len(failed):
        return lambda Z: np.zeros(len(Z))
    model = KernelMachineRegressor(
        IdentityLayer(),
        kernel="matern32",
        likelihood="gaussian",
        priors={"noise": _LITTLE_NOISE},
        progress=False,
        random_state=0,
    )
    # Its warnings would be about rows and columns that the user never saw.
    with warnings.catch_warnings(action="ignore"):
        model.fit(np.vstack([succeeded, failed]), np.repeat([1.0, -1.0], [len(succeeded), len(failed)]))

    def at(Z: Array) -> Array:
        with warnings.catch_warnings(action="ignore"):
            mean, deviation = model.predict(Z, return_std=True)
        return log_ndtr(mean / deviation)

    return at

"""PyMC, for the likelihoods' native forms. Only a native graph imports this."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..linalg.arrays import Tensor

__all__ = ["custom", "pm", "pt"]


def custom(likelihood: Any, f: Any, values: dict[str, Tensor]) -> Any:
    """An unnamed distribution, from a likelihood's `pymc_log_density`, `pymc_log_cdf` and `sample`."""

    def logp(y: Any, f: Any, *given: Any) -> Any:
        return likelihood.pymc_log_density(y, f, pt, **dict(zip(values, given, strict=True)))

    def logcdf(y: Any, f: Any, *given: Any, **_: Any) -> Any:
        return likelihood.pymc_log_cdf(y, f, pt, **dict(zip(values, given, strict=True)))

    def random(f: Any, *given: Any, rng: np.random.Generator, size: Any) -> Any:
        f = np.asarray(f) if size is None else np.broadcast_to(f, size)
        return likelihood.sample(f, rng, **dict(zip(values, given, strict=True)))

    return pm.CustomDist.dist(
        f, *values.values(), logp=logp, logcdf=logcdf, random=random, class_name=type(likelihood).__name__
    )

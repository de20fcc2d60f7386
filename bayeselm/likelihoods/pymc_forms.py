"""The built-in likelihoods as unnamed PyMC distributions. Only a native graph imports this."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .continuous import freedom


def counts(f: Any, exposure: Any, log_knee: float, dispersion: Any) -> Any:
    bent = pt.minimum(f, log_knee)
    rate = exposure * pt.exp(bent) * (1.0 + f - bent)
    return pm.Poisson.dist(rate) if dispersion is None else pm.NegativeBinomial.dist(mu=rate, alpha=dispersion**-2)


def probit(f: Any) -> Any:
    """Through the log odds, since the probability itself rounds to 1 beyond eight deviations."""
    below, above = (pm.logcdf(pm.Normal.dist(), side * f) for side in (1.0, -1.0))
    return pm.Bernoulli.dist(logit_p=below - above)


def ordered_probit(f: Any, cuts: list[Any]) -> Any:
    return pm.OrderedProbit.dist(eta=f, cutpoints=pt.stack(cuts))


def measurement(likelihood: Any, f: Any, values: dict[str, Any]) -> Any:
    """A `Continuous` likelihood: PyMC's normal or Student-t, with any transform, rounding and censoring around it."""
    floor, ceiling, step = likelihood.floor, likelihood.ceiling, likelihood.step

    def about(centre: Any, own: dict[str, Any], rounding: Any = 0.0) -> Any:
        sigma = pt.sqrt(own["noise"] ** 2 + likelihood.least_noise**2 + rounding)
        if likelihood.heavy_tails:
            return pm.StudentT.dist(nu=freedom(own), mu=centre, sigma=sigma)
        return pm.Normal.dist(centre, sigma)

    def logp(y: Any, f: Any, *given: Any) -> Any:
        own = dict(zip(values, given, strict=True))

        def warp(value: Any) -> tuple[Any, Any]:
            return likelihood.pymc_warp(pt.as_tensor(value, dtype="float64"), pt, **own)

        (middle, log_slope), rounding = warp(y), 0.0
        if step:
            # A rounded value stands for its bin, which stops short of any limit of the transform.
            least, most = likelihood.limits
            low = warp(pt.maximum(y - step / 2, (y + least) / 2))[0]
            high = warp(pt.minimum(y + step / 2, (y + most) / 2))[0]
            middle, rounding, log_slope = (low + high) / 2, (high - low) ** 2 / 12, pt.log((high - low) / step)
        terms = pm.logp(about(f, own, rounding), middle) + log_slope
        if np.isfinite(floor):
            terms = pt.switch(y <= floor, pm.logcdf(about(f, own), warp(floor + step / 2)[0]), terms)
        if np.isfinite(ceiling):
            terms = pt.switch(y >= ceiling, pm.logcdf(about(-f, own), -warp(ceiling - step / 2)[0]), terms)
        return terms

    def random(f: Any, *given: Any, rng: np.random.Generator, size: Any) -> Any:
        f = np.asarray(f) if size is None else np.broadcast_to(f, size)
        return likelihood.sample(f, rng, **dict(zip(values, given, strict=True)))

    if likelihood.is_plain and not step:
        return about(f, values)
    return pm.CustomDist.dist(f, *values.values(), logp=logp, random=random, class_name=type(likelihood).__name__)

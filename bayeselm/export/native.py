"""The same models in PyMC's own distributions: slower, but written to be read and extended.

Each function adds to the model in context. `dim` names that model's dimension for "row", "unit" and the like.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..gp.gp import BayesianModel
from ..graphs.backend import ifelse, pm, pt
from ..kernels.base import called
from ..kernels.covariance import JITTER, Process, Term
from ..table.rows import EncodedRows

Variables = dict[str, Any]
Dim = Callable[[str], str]
_JITTER = 1e-8
"""Times the largest prior variance."""


def add_data(values: dict[str, np.ndarray], dim: Dim) -> Variables:
    """A `pm.Data` for each, whose first axis, if it has any, is the rows."""
    second = {"inputs": "column", "targets": "output"}
    pm.modelcontext(None).add_coord(dim("column"), np.arange(values["inputs"].shape[1]))
    return {
        name: pm.Data(name, value, dims=(dim("row"), dim(second.get(name, "")))[: value.ndim] or None)
        for name, value in values.items()
    }


def _outputs(data: Variables, dim: Dim) -> tuple[str, ...]:
    return (dim("output"),) * (data["targets"].ndim - 1)


def _coord(name: str, labels: Any) -> str:
    pm.modelcontext(None).add_coord(name, labels)
    return name


def _by_row(values: Any, like: Any) -> Any:
    return values[(slice(None), *[None] * (like.ndim - 1))]


def _remainder(variance: Any, dims: tuple[str, ...]) -> Any:
    """What the training rows do not settle about a row. It only matters once the data are set to new rows.

    Its draws are used in turn, so that `pm.set_data` changes the shape of no free variable.
    """
    standard = pm.Normal("f_remainder", dims=dims)
    return standard[pt.arange(variance.shape[0]) % standard.shape[0]] * _by_row(pt.sqrt(variance), standard)


def _linear_readout(
    model: BayesianModel,
    process: Process,
    amplitude: Any,
    data: Variables,
    dim: Dim,
    latents: tuple[str, ...],
    is_papers: bool,
) -> Any:
    terms = process.covariance.shared.terms
    sizes = [term.hidden.units.size for term in terms]
    units = (_coord(dim("unit"), np.arange(sum(sizes))), *latents)
    if is_papers:
        weights = pm.Normal("weights", 0.0, amplitude, dims=units)
    else:
        by_part = pt.stack([pt.sqrt(term.share) / term.length_scale for term in terms])
        widths = by_part[np.repeat(np.arange(len(sizes)), sizes)]
        standard = pm.Normal("standard_weights", dims=units)
        weights = pm.Deterministic("weights", amplitude * standard * _by_row(widths, standard), dims=units)
    H = pt.concatenate([term.states(data["inputs"], pt) * term.length_scale for term in terms], axis=1)
    level = pm.Normal("intercept", process.centre.squeeze(), model.prior.spread, dims=latents)
    # The product keeps `mean` apart from `f`, or `pm.do` would drop one of the two names.
    return 1.0 * pm.Deterministic("mean", level + H @ weights, dims=(dim("row"), *latents))


def _group_effects(
    process: Process, rows: EncodedRows, data: Variables, dim: Dim, latents: tuple[str, ...]
) -> tuple[Any, Any]:
    """At unit amplitude, with the variance that they leave. A row of a new group has the code -1."""
    *curves, constant = (term for term in process.covariance.terms if term.is_within_groups)
    codes, is_new = np.unique(np.asarray(rows.groups), return_inverse=True)[1], data["groups"] < 0
    by_group = _coord(dim("group"), np.arange(codes.max() + 1)), *latents
    effects = pt.sqrt(constant.share) * pm.Normal("standard_group_effects", dims=by_group)
    f, left = effects[data["groups"]] * _by_row(~is_new, effects), constant.share * (is_new + JITTER)
    if not curves:
        return f, left
    known = matrix(curves, rows.Z, rows.Z) * (codes[:, None] == codes)
    cross = matrix(curves, rows.Z, data["inputs"]) * pt.eq(codes[:, None], data["groups"])
    anchors = _coord(dim("anchor"), rows.positions), *latents
    own, rest = whitened("groups_whitened", known, cross, diagonal(curves, data["inputs"]), anchors)
    return f + own, left + rest


def add_latent(
    model: BayesianModel, point: Variables, rows: EncodedRows, data: Variables, dim: Dim, is_papers: bool
) -> Any:
    """The latent function `f`."""
    prior, amplitude, inputs = model.prior, point["amplitude"], data["inputs"]
    process, latents, left = prior.process(point, pt), _outputs(data, dim), None
    if model.likelihood.latents_an_output > 1:
        latents = (_coord(dim("latent"), np.arange(len(prior.centre))),)
    if prior.is_linear:
        f = _linear_readout(model, process, amplitude, data, dim, latents, is_papers)
    else:
        terms, level = process.covariance.shared.terms, (prior.spread / amplitude) ** 2 if prior.has_level else 0.0
        known, cross = matrix(terms, rows.Z, rows.Z) + level, matrix(terms, rows.Z, inputs) + level
        anchors = _coord(dim("anchor"), rows.positions), *latents
        f, left = whitened("f_whitened", known, cross, diagonal(terms, inputs) + level, anchors)
        f = prior.centre.squeeze() + amplitude * f
    if process.trend is not None:
        f += _by_row(process.trend.states(inputs, pt) @ process.trend_weights, f)
    if prior.has_groups:
        effects, rest = _group_effects(process, rows, data, dim, latents)
        f, left = f + amplitude * effects, rest if left is None else left + rest
    if (hidden := model.likelihood.hidden_variance(**point)) is not None:
        left = (pt.zeros(inputs.shape[0]) if left is None else left) + hidden / amplitude**2
    if left is not None:
        f += amplitude * _remainder(left, (_coord(dim("anchor"), rows.positions), *latents))
    return pm.Deterministic("f", f, dims=(dim("row"), *latents))


def _likelihood_values(model: BayesianModel, point: Variables, data: Variables, is_papers: bool) -> Variables:
    likelihood: Any = model.likelihood
    values = {name: point[name] for name in model.likelihood_names}
    if is_papers:
        values["least_noise"] = pt.sqrt(likelihood.least_noise**2 + JITTER * point["amplitude"] ** 2)
    if "exposure" in data:
        values["exposure"] = data["exposure"]
    if model.columns is not None:
        columns = model.columns.values(data["inputs"], pt)
        values |= {str(name): columns[:, j] for j, name in enumerate(likelihood.columns)}
    return likelihood.weighted(values, _by_row(data["precisions"], data["targets"])) if "precisions" in data else values


def add_observations(
    model: BayesianModel, point: Variables, f: Any, data: Variables, dim: Dim, is_papers: bool
) -> None:
    """The observed variable `y`. A row's precision narrows its noise, or else is a power on its density."""
    likelihood, values, y = model.likelihood, _likelihood_values(model, point, data, is_papers), data["targets"]
    # `pm.Data` would hold whole numbers in 32 bits, so they are held as floats.
    y = pt.cast(y, "int64") if likelihood.is_discrete else y
    terms = pm.logp(likelihood.pymc_distribution(f, **values), y)
    side = _by_row(data["censored"], y) if "censored" in data else None
    if "precisions" in data and likelihood.scale is None:
        extra = (_by_row(data["precisions"], y) - 1.0) * terms
        pm.Potential("row_weights", extra if side is None else pt.switch(pt.eq(side, 0), extra, 0.0))
    if side is not None:
        # A censored row's density gives way to the probability of the side that it lies on.
        below = pm.logcdf(likelihood.pymc_distribution(f, **values), likelihood.edge(y, side))
        above = pt.log1mexp(pt.switch(side > 0, below, -1.0))
        pm.Potential("censoring", pt.switch(pt.eq(side, 0), 0.0, pt.switch(side > 0, above, below) - terms))
    # PyMC would also narrow an integer `observed`, but casts floats straight to the distribution's own type.
    dims = dim("row"), *_outputs(data, dim)
    pm.modelcontext(None).register_rv(
        likelihood.pymc_distribution(f, **values), "y", observed=data["targets"], dims=dims
    )


def add_marginal(model: BayesianModel, point: Variables, rows: EncodedRows, data: Variables, dim: Dim) -> None:
    """The papers' kernel machine with f integrated out, as in `pm.gp.Marginal`.

    Once `pm.set_data` has moved it to new rows, `y` is conditioned on the training targets, and so predicts.
    """
    likelihood: Any = model.likelihood
    terms, inputs = model.prior.process(point, pt).covariance.terms, data["inputs"]
    noises = likelihood.variance(**_likelihood_values(model, point, data, is_papers=True))
    for m, centre in enumerate(model.prior.centre):
        signal, noise = (each[m] if each.ndim else each for each in (point["amplitude"] ** 2, noises))
        prior = signal * matrix(terms, inputs, inputs) + noise * pt.eye(inputs.shape[0])
        factor = pt.linalg.cholesky(signal * matrix(terms, rows.Z, rows.Z) + noise * np.eye(len(rows)))
        loadings = pt.linalg.solve_triangular(factor, signal * matrix(terms, rows.Z, inputs), lower=True, b_ndim=2)
        shift = loadings.T @ pt.linalg.solve_triangular(factor, rows.Y[:, m] - centre, lower=True, b_ndim=1)
        mean = centre + ifelse(data["is_new"], shift, pt.zeros(inputs.shape[0]))
        covariance = ifelse(data["is_new"], prior - loadings.T @ loadings, prior)
        name, y = (f"y_{m}", data["targets"][:, m]) if _outputs(data, dim) else ("y", data["targets"])
        pm.MvNormal(name, mean, covariance, observed=y, dims=dim("row"))


def matrix(terms: Sequence[Term], left: Any, right: Any) -> Any:
    """The covariance between two sets of encoded rows, at unit amplitude."""
    total = 0.0
    for term in terms:
        first, second = term.states(left, pt), term.states(right, pt)
        block = first @ second.T
        if not term.kernel.is_linear:
            squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2.0 * block
            # Equal rows are set apart from the formula, whose square roots have no gradient at zero.
            apart = squares > 1e-12
            block = pt.switch(apart, called(term.kernel.correlation, pt.switch(apart, squares, 1.0), term.values), 1.0)
        total += term.share * block
    return total


def diagonal(terms: Sequence[Term], rows: Any) -> Any:
    return sum(
        term.share * ((term.states(rows, pt) ** 2).sum(axis=1) if term.kernel.is_linear else pt.ones(rows.shape[0]))
        for term in terms
    )


def whitened(name: str, known: Any, cross: Any, own: Any, dims: tuple[str, ...]) -> tuple[Any, Any]:
    """A Gaussian process at some rows, given its whitened values at the anchors; and the variance that these leave.

    `known` is the anchors' covariance, `cross` theirs with the rows, and `own` the rows' variance. At the anchors
    themselves nothing is left, and the process is the Cholesky factor times those values.
    """
    jitter = _JITTER * pt.diagonal(known).max()
    factor = pt.linalg.cholesky(known + jitter * pt.eye(known.shape[0]))
    loadings = pt.linalg.solve_triangular(factor, cross, lower=True, b_ndim=2)
    return loadings.T @ pm.Normal(name, dims=dims), pt.maximum(own - (loadings**2).sum(axis=0), jitter)

"""The same models in PyMC's own distributions: slower, but written to be read and extended.

Each function adds to the model in context. `dim` names that model's dimension for "row", "unit" and the like.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ..gp.gp import GP
from ..gp.process import JITTER, Process
from ..graphs.backend import ifelse, pm, pt
from ..kernels.base import Fixed
from ..kernels.covariance import Part
from ..kernels.leaves import Leaf
from ..likelihoods.base import Likelihood
from ..likelihoods.observations import product, with_scatter
from ..linalg.arrays import Tensor
from ..table.rows import CELL, EncodedRows, Inputs

Variables = dict[str, Tensor]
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


def _coord(name: str, labels: np.ndarray) -> str:
    pm.modelcontext(None).add_coord(name, labels)
    return name


def _by_row(values: Tensor, like: Tensor) -> Tensor:
    return values[(slice(None), *[None] * (like.ndim - 1))]


def _remainder(name: str, variance: Tensor, units: Tensor, dims: tuple[str, ...]) -> Tensor:
    """What the training rows do not settle about each row. It only matters once the data are set to new rows.

    Rows of one unit share a draw. The draws are used in turn, so `pm.set_data` changes the shape of no free variable.
    """
    standard = pm.Normal(name, dims=dims)
    return standard[units % standard.shape[0]] * _by_row(pt.sqrt(variance), standard)


def _linear_readout(
    gp: GP,
    process: Process,
    amplitude: Tensor,
    data: Variables,
    dim: Dim,
    latents: tuple[str, ...],
    is_papers: bool,
) -> Tensor:
    covariance = process.covariance.shared
    leaves = [part.leaves[0] for part in covariance.parts]
    units = (_coord(dim("unit"), np.arange(sum(leaf.hidden.units.size for leaf in leaves))), *latents)
    if is_papers:
        weights = pm.Normal("weights", 0.0, amplitude, dims=units)
    else:
        widths = covariance.weight_scales(pt)
        standard = pm.Normal("standard_weights", dims=units)
        weights = pm.Deterministic("weights", amplitude * standard * _by_row(widths, standard), dims=units)
    H = pt.concatenate([leaf.states(Inputs(data["inputs"]), pt) * leaf.length_scale for leaf in leaves], axis=1)
    level = pm.Normal("intercept", process.centre.squeeze(), gp.prior.spread, dims=latents)
    # The product keeps `mean` apart from `f`, or `pm.do` would drop one of the two names.
    return 1.0 * pm.Deterministic("mean", level + H @ weights, dims=(dim("row"), *latents))


def factor_suffix(factor: int) -> str:
    return {0: "", CELL: "_in_cells"}.get(factor, f"_{factor}")


def _group_effects(
    parts: Sequence[Part], rows: EncodedRows, data: Variables, dim: Dim, latents: tuple[str, ...]
) -> Tensor:
    """Of one factor's parts, at unit amplitude. Each new group has a negative code."""
    factor = parts[0].factor or 0
    suffix = factor_suffix(factor)
    codes, groups = np.unique(np.asarray(rows.inputs.labels(factor)), return_inverse=True)[1], data[f"groups{suffix}"]
    is_new, anchors = groups < 0, (_coord(dim("anchor"), rows.positions), *latents)
    # Here the codes stand in for the leaf of the groups.
    own = [replace(part, leaves=part.leaves_within_groups) for part in parts]
    f, left = 0.0, 0.0
    if shares := [part.share for part in own if not part.leaves]:
        by_group = _coord(dim(f"group{suffix}"), np.arange(codes.max() + 1)), *latents
        effects = pt.sqrt(sum(shares)) * pm.Normal(f"standard_group_effects{suffix}", dims=by_group)
        f, left = effects[groups * ~is_new] * _by_row(~is_new, effects), sum(shares) * (is_new + JITTER)
    if curves := [part for part in own if part.leaves]:
        known = matrix(curves, rows.Z, rows.Z) * (codes[:, None] == codes)
        cross = matrix(curves, rows.Z, data["inputs"]) * pt.eq(codes[:, None], groups)
        drawn, rest = whitened(f"groups_whitened{suffix}", known, cross, diagonal(curves, data["inputs"]), anchors)
        f, left = f + drawn, left + rest
    return f + _remainder(f"groups_remainder{suffix}", left, groups, anchors)


def add_latent(gp: GP, point: Variables, rows: EncodedRows, data: Variables, dim: Dim, is_papers: bool) -> Tensor:
    """The latent function `f`."""
    prior, amplitude, inputs = gp.prior, point["amplitude"], data["inputs"]
    process, latents, places = prior.at(point, pt), _outputs(data, dim), pt.arange(inputs.shape[0])
    if gp.likelihood.latents_an_output > 1:
        latents = (_coord(dim("latent"), np.arange(len(prior.centre))),)
    if prior.is_linear:
        f = _linear_readout(gp, process, amplitude, data, dim, latents, is_papers)
    else:
        parts, anchors = process.covariance.shared.parts, (_coord(dim("anchor"), rows.positions), *latents)
        level = (prior.level.max() / amplitude) ** 2 if prior.level.any() else 0.0
        known, cross = matrix(parts, rows.Z, rows.Z) + level, matrix(parts, rows.Z, inputs) + level
        f, left = whitened("f_whitened", known, cross, diagonal(parts, inputs) + level, anchors)
        f = prior.centre.squeeze() + amplitude * (f + _remainder("f_remainder", left, places, anchors))
    if process.trend is not None:
        f += _by_row(process.steps(inputs, pt) @ process.trend_weights, f)
    for own in process.covariance.by_factor.values():
        f += amplitude * _group_effects(own.parts, rows, data, dim, latents)
    if (variance := gp.likelihood.hidden_variance(**point)) is not None:
        standard = pm.Normal("standard_row_effects", dims=(_coord(dim("anchor"), rows.positions), *latents))
        f += (1 - data["is_new"]) * pt.sqrt(variance) * standard[places % len(rows)]
    return pm.Deterministic("f", f, dims=(dim("row"), *latents))


def _with_effects_of_new_rows(likelihood: Likelihood, f: Tensor, values: Variables, is_new: Tensor) -> Tensor:
    """A new row's own effect is drawn with its outcome, since PyMC would take a variable's draws from the trace."""

    def given(f: Tensor, *arguments: Tensor) -> Tensor:
        return likelihood.pymc_distribution(f, **dict(zip(values, arguments, strict=True)))

    def distribution(f: Tensor, deviation: Tensor, *arguments: Tensor) -> Tensor:
        return given(f + deviation * pm.Normal.dist(shape=f.shape), *arguments[:-1])  # PyMC adds the size.

    def logp(y: Tensor, f: Tensor, deviation: Tensor, *arguments: Tensor) -> Tensor:
        return pm.logp(given(f, *arguments), y)

    deviation = is_new * pt.sqrt(likelihood.hidden_variance(**values))
    return pm.CustomDist.dist(f, deviation, *values.values(), dist=distribution, logp=logp)


def _likelihood_values(gp: GP, point: Variables, data: Variables, is_papers: bool) -> Variables:
    likelihood: Any = gp.likelihood
    values = {name: point[name] for name in gp.likelihood_names}
    if is_papers:
        values["least_noise"] = pt.sqrt(likelihood.least_noise**2 + JITTER * point["amplitude"] ** 2)
    if "exposure" in data:
        values["exposure"] = data["exposure"]
    if gp.columns is not None:
        columns = gp.columns.values(data["inputs"], pt)
        values |= {str(name): columns[:, j] for j, name in enumerate(likelihood.columns)}
    precisions = product(data.get("precisions"), with_scatter(data.get("weights"), point, pt))
    return values if precisions is None else likelihood.weighted(values, _by_row(precisions, data["targets"]))


def add_observations(gp: GP, point: Variables, f: Tensor, data: Variables, dim: Dim, is_papers: bool) -> None:
    """The observed variable `y`. A row's precision narrows its noise, or else is a power on its density."""
    likelihood, values, y = gp.likelihood, _likelihood_values(gp, point, data, is_papers), data["targets"]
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
    if "entry" in data:
        is_late = data["entry"] > 0.0
        start = likelihood.edge(pt.switch(is_late, data["entry"], y), 1)
        before = pt.switch(is_late, pm.logcdf(likelihood.pymc_distribution(f, **values), start), -np.inf)
        pm.Potential("late_entry", -pt.log1mexp(before))
    # PyMC would also narrow an integer `observed`, but casts floats straight to the distribution's own type.
    dims = dim("row"), *_outputs(data, dim)
    if likelihood.hidden_variance(**values) is None:
        outcome = likelihood.pymc_distribution(f, **values)
    else:
        outcome = _with_effects_of_new_rows(likelihood, f, values, data["is_new"])
    pm.modelcontext(None).register_rv(outcome, "y", observed=data["targets"], dims=dims)


def add_marginal(gp: GP, point: Variables, rows: EncodedRows, data: Variables, dim: Dim) -> None:
    """The papers' kernel machine with f integrated out, as in `pm.gp.Marginal`.

    Once `pm.set_data` has moved it to new rows, `y` is conditioned on the training targets, and so predicts.
    """
    likelihood: Any = gp.likelihood
    parts, inputs = gp.prior.at(point, pt).covariance.parts, data["inputs"]
    noises = likelihood.variance(**_likelihood_values(gp, point, data, is_papers=True))
    for m, centre in enumerate(gp.prior.centre):
        signal, noise = (each[m] if each.ndim else each for each in (point["amplitude"] ** 2, noises))
        prior = signal * matrix(parts, inputs, inputs) + noise * pt.eye(inputs.shape[0])
        factor = pt.linalg.cholesky(signal * matrix(parts, rows.Z, rows.Z) + noise * np.eye(len(rows)))
        loadings = pt.linalg.solve_triangular(factor, signal * matrix(parts, rows.Z, inputs), lower=True, b_ndim=2)
        shift = loadings.T @ pt.linalg.solve_triangular(factor, rows.Y[:, m] - centre, lower=True, b_ndim=1)
        mean = centre + ifelse(data["is_new"], shift, pt.zeros(inputs.shape[0]))
        covariance = ifelse(data["is_new"], prior - loadings.T @ loadings, prior)
        name, y = (f"y_{m}", data["targets"][:, m]) if _outputs(data, dim) else ("y", data["targets"])
        pm.MvNormal(name, mean, covariance, observed=y, dims=dim("row"))


def matrix(parts: Sequence[Part], left: Tensor, right: Tensor) -> Tensor:
    """The covariance between two sets of encoded rows, at unit amplitude."""

    def of_leaf(leaf: Leaf) -> Tensor:
        return leaf.kernel.symbolic_matrix(
            leaf.states(Inputs(left), pt), leaf.states(Inputs(right), pt), leaf.values, pt
        )

    return sum(part.share * prod(map(of_leaf, part.leaves)) for part in parts)


def diagonal(parts: Sequence[Part], rows: Tensor) -> Tensor:
    def of_leaf(leaf: Leaf) -> Tensor:
        states = leaf.states(Inputs(rows), pt)
        if isinstance(leaf.kernel, Fixed):
            return leaf.kernel.between(states, states, pt)
        return (states**2).sum(axis=1) if leaf.kernel.is_linear else pt.ones(rows.shape[0])

    return sum(part.share * prod(map(of_leaf, part.leaves)) for part in parts)


def whitened(name: str, known: Tensor, cross: Tensor, own: Tensor, dims: tuple[str, ...]) -> tuple[Tensor, Tensor]:
    """A Gaussian process at some rows, given its whitened values at the anchors; and the variance that these leave.

    `known` is the anchors' covariance, `cross` theirs with the rows, and `own` the rows' variance. At the anchors
    themselves nothing is left, and the process is the Cholesky factor times those values.
    """
    jitter = _JITTER * pt.diagonal(known).max()
    factor = pt.linalg.cholesky(known + jitter * pt.eye(known.shape[0]))
    loadings = pt.linalg.solve_triangular(factor, cross, lower=True, b_ndim=2)
    return loadings.T @ pm.Normal(name, dims=dims), pt.maximum(own - (loadings**2).sum(axis=0), jitter)

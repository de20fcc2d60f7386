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
from ..kernels.covariance import Part
from ..kernels.leaves import GivenGroups, Leaf
from ..linalg.arrays import Indices, Tensor
from ..table.rows import EncodedRows, Inputs

Variables = dict[str, Tensor]
Dim = Callable[[str], str]
_JITTER = 1e-8
"""Times the largest prior variance."""


def add_data(values: dict[str, np.ndarray], dim: Dim) -> Variables:
    """A `pm.Data` for each. Its first axis is the rows, but `new_rows` has an axis of its own."""
    axes = {"inputs": ("row", "column"), "targets": ("row", "output"), "new_rows": ("new_row",)}
    pm.modelcontext(None).add_coord(dim("column"), np.arange(values["inputs"].shape[1]))
    pm.modelcontext(None).add_coord(dim("new_row"), np.arange(len(values["new_rows"])))
    return {
        name: pm.Data(name, value, dims=tuple(map(dim, axes.get(name, ("row",))[: value.ndim])))
        for name, value in values.items()
    }


def new_rows(n_rows: int) -> Indices:
    """The positions of so many new rows, after one to spare. The training rows have only the spare.

    PyMC takes from the trace any variable whose shape has not changed. One with this shape is always drawn afresh.
    """
    return np.r_[0, np.arange(n_rows)]


def _are_new(data: Variables) -> Tensor:
    return pt.gt(data["new_rows"].shape[0], 1)


def _outputs(data: Variables, dim: Dim) -> tuple[str, ...]:
    return (dim("output"),) * (data["targets"].ndim - 1)


def _coord(name: str, labels: np.ndarray) -> str:
    pm.modelcontext(None).add_coord(name, labels)
    return name


def _by_row(values: Tensor, like: Tensor) -> Tensor:
    return values[(slice(None), *[None] * (like.ndim - 1))]


def _remainder(covariance: Tensor, data: Variables, dims: tuple[str, ...]) -> Tensor:
    """What the training rows do not settle about new ones, given its covariance at `new_rows`. Otherwise zero."""
    jitter = _JITTER * (1.0 + pt.trace(covariance)) * pt.eye(covariance.shape[0])
    drawn = pt.linalg.cholesky(covariance + jitter) @ pm.Normal("f_remainder", dims=dims)
    return _are_new(data) * drawn[(1 + pt.arange(data["inputs"].shape[0])) * _are_new(data)]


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


def _group_effects(
    process: Process, rows: EncodedRows, data: Variables, dim: Dim, latents: tuple[str, ...]
) -> tuple[Tensor, Tensor]:
    """At unit amplitude, with the covariance that they leave at `new_rows`. A new group has a negative code."""
    codes, groups, new = np.unique(np.asarray(rows.groups), return_inverse=True)[1], data["groups"], data["new_rows"]
    is_known, are_mates = groups >= 0, pt.eq(groups[new][:, None], groups[new])
    # Here the codes stand in for the leaf of the groups.
    own = [
        replace(part, leaves=tuple(leaf for leaf in part.leaves if not isinstance(leaf, GivenGroups)))
        for part in process.covariance.parts
        if not part.is_shared
    ]
    f, left = 0.0, 0.0
    if share := [part.share for part in own if not part.leaves]:
        by_group = _coord(dim("group"), np.arange(codes.max() + 1)), *latents
        effects = pt.sqrt(sum(share)) * pm.Normal("standard_group_effects", dims=by_group)
        f, left = effects[groups * is_known] * _by_row(is_known, effects), sum(share) * are_mates * ~is_known[new]
    if curves := [part for part in own if part.leaves]:
        known = matrix(curves, rows.Z, rows.Z) * (codes[:, None] == codes)
        cross = matrix(curves, rows.Z, data["inputs"]) * pt.eq(codes[:, None], groups)
        drawn, settled = _whitened(
            "groups_whitened", known, cross, new, (_coord(dim("anchor"), rows.positions), *latents)
        )
        f, left = f + drawn, left + matrix(curves, data["inputs"][new], data["inputs"][new]) * are_mates - settled
    return f, left


def add_latent(gp: GP, point: Variables, rows: EncodedRows, data: Variables, dim: Dim, is_papers: bool) -> Tensor:
    """The latent function `f`."""
    prior, amplitude, inputs, new = gp.prior, point["amplitude"], data["inputs"], data["new_rows"]
    process, latents, left = prior.at(point, pt), _outputs(data, dim), []
    if gp.likelihood.latents_an_output > 1:
        latents = (_coord(dim("latent"), np.arange(len(prior.centre))),)
    if prior.is_linear:
        f = _linear_readout(gp, process, amplitude, data, dim, latents, is_papers)
    else:
        parts = process.covariance.shared.parts
        level = (prior.level.max() / amplitude) ** 2 if prior.level.any() else 0.0
        known, cross = matrix(parts, rows.Z, rows.Z) + level, matrix(parts, rows.Z, inputs) + level
        f, settled = _whitened("f_whitened", known, cross, new, (_coord(dim("anchor"), rows.positions), *latents))
        f = prior.centre.squeeze() + amplitude * f
        left.append(matrix(parts, inputs[new], inputs[new]) + level - settled)
    if process.trend is not None:
        f += _by_row(process.steps(inputs, pt) @ process.trend_weights, f)
    if rows.groups is not None:
        effects, rest = _group_effects(process, rows, data, dim, latents)
        f += amplitude * effects
        left.append(rest)
    if (variance := gp.likelihood.hidden_variance(**point)) is not None:
        own = pm.Normal("standard_row_effects", dims=(_coord(dim("anchor"), rows.positions), *latents))
        f += ~_are_new(data) * pt.sqrt(variance) * own[pt.arange(inputs.shape[0]) % len(rows)]
        left.append(variance / amplitude**2 * pt.eye(new.shape[0]))
    if left:
        f += amplitude * _remainder(sum(left), data, (dim("new_row"), *latents))
    return pm.Deterministic("f", f, dims=(dim("row"), *latents))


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
    return likelihood.weighted(values, _by_row(data["precisions"], data["targets"])) if "precisions" in data else values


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
    # PyMC would also narrow an integer `observed`, but casts floats straight to the distribution's own type.
    dims = dim("row"), *_outputs(data, dim)
    pm.modelcontext(None).register_rv(
        likelihood.pymc_distribution(f, **values), "y", observed=data["targets"], dims=dims
    )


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
        mean = centre + ifelse(_are_new(data), shift, pt.zeros(inputs.shape[0]))
        covariance = ifelse(_are_new(data), prior - loadings.T @ loadings, prior)
        name, y = (f"y_{m}", data["targets"][:, m]) if _outputs(data, dim) else ("y", data["targets"])
        pm.MvNormal(name, mean, covariance, observed=y, dims=dim("row"))


def matrix(parts: Sequence[Part], left: Tensor, right: Tensor) -> Tensor:
    """The covariance between two sets of encoded rows, at unit amplitude."""

    def of_leaf(leaf: Leaf) -> Tensor:
        return leaf.kernel.symbolic_matrix(
            leaf.states(Inputs(left), pt), leaf.states(Inputs(right), pt), leaf.values, pt
        )

    return sum(part.share * prod(map(of_leaf, part.leaves)) for part in parts)


def _whitened(name: str, known: Tensor, cross: Tensor, new: Tensor, dims: tuple[str, ...]) -> tuple[Tensor, Tensor]:
    """A Gaussian process at some rows, given its whitened values at the anchors; and the covariance that these settle.

    `known` is the anchors' covariance, and `cross` theirs with the rows, of which the second result covers the `new`.
    At the anchors themselves the process is the Cholesky factor times those values.
    """
    factor = pt.linalg.cholesky(known + _JITTER * pt.diagonal(known).max() * pt.eye(known.shape[0]))
    loadings = pt.linalg.solve_triangular(factor, cross, lower=True, b_ndim=2)
    return loadings.T @ pm.Normal(name, dims=dims), loadings[:, new].T @ loadings[:, new]

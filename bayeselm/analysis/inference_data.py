"""A fit as a DataTree in ArviZ's schema."""

from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.linalg import blas

from ..data.frames import as_frame
from ..data.rows import EncodedRows
from ..data.targets import ClassTargets
from ..errors import InputError
from ..estimators.base import Estimator
from ..estimators.fitted import Fitted
from ..kernels.stationary import kernel_matrix
from ..likelihoods.class_link import class_scores
from ..likelihoods.predictive import Components, draw_codes
from ..linalg.arrays import Array
from ..model.graph import DIMENSIONS
from ..solvers.hyperparameters import Point
from ..solvers.kernel_evidence import factorise
from ..solvers.posterior import KernelPrior
from ..solvers.weight_space import LinearPosterior
from ..stacks import to_user_format
from .leave_one_out import LeaveOneOut

_DRAWS = ("chain", "draw")
_PRIOR_DRAWS, _PRIOR_PREDICTIVE_DRAWS = 2_000, 100

Variables = dict[str, tuple[tuple[str, ...], Array]]


def to_arviz(model: Estimator, X: Any, y: Any) -> Any:
    if (X is None) != (y is None):
        raise InputError("to_arviz needs both X and y, or neither.")
    fitted = model._fitted
    if X is None:
        return to_user_format(build_tree(fitted))
    return to_user_format(build_tree(fitted, LeaveOneOut.of(fitted, fitted.training_rows(X, y)), as_frame(X).index))


def build_tree(
    fitted: Fitted, held_out: LeaveOneOut | None = None, index: pd.Index | None = None, weights: bool = True
) -> xr.DataTree:
    """`index` labels all training rows. BELM's `weights` can be left out, since they take a while to draw."""
    readout, chains = fitted.readout, fitted.readout.chains
    values = {name: value[None, None] for name, value in readout.point.items()} if chains is None else chains.values
    groups = {"posterior": _hyperparameters(values)}
    coords: dict[str, Any] = dict(fitted.coding.coords)
    if isinstance(fitted.targets, ClassTargets):
        coords["class"] = [str(label) for label in fitted.targets.classes]
    if chains is not None:
        groups["sample_stats"] = {name: (_DRAWS, statistic) for name, statistic in chains.statistics.items()}
        if weights and readout.kernel == "linear":
            groups["posterior"] |= _weights(fitted)
    notes = list(readout.notes)
    if held_out is not None and index is not None:
        coords["row"] = _row_labels(index)[held_out.rows.positions]
        groups |= _data_groups(held_out)
        notes += filter(None, [held_out.note])
        if chains is not None:
            groups |= _sampled_groups(held_out, np.random.default_rng(chains.seed + 1))
    attrs = {
        "inference_library": "bayeselm",
        "inference_library_version": version("bayeselm"),
        "inference": "nuts" if chains else "map" if readout.priors else "least squares",
        "approximation": readout.approximation,
        "notes": " ".join(notes),
    }
    return xr.DataTree.from_dict({name: _dataset(group, coords, attrs) for name, group in groups.items()})


def _dataset(variables: Variables, coords: dict[str, Any], attrs: dict[str, str]) -> xr.Dataset:
    dataset = xr.Dataset({name: (dims, np.array(values)) for name, (dims, values) in variables.items()}, attrs=attrs)
    return dataset.assign_coords({dim: coords.get(str(dim), np.arange(size)) for dim, size in dataset.sizes.items()})


def _hyperparameters(values: dict[str, Array]) -> Variables:
    return {name: ((*_DRAWS, DIMENSIONS.get(name, "output"))[: value.ndim], value) for name, value in values.items()}


def _row_labels(index: pd.Index) -> np.ndarray:
    """The user's own labels where they are unique, in a type that netCDF can hold."""
    if not index.is_unique:
        return np.arange(len(index))
    return index.to_numpy() if index.dtype.kind in "iu" else np.array([str(label) for label in index])


def _by_output(dims: tuple[str, ...], values: Array) -> tuple[tuple[str, ...], Array]:
    return (dims, values[..., 0]) if values.shape[-1] == 1 else ((*dims, "output"), values)


def _weights(fitted: Fitted) -> Variables:
    """Exact draws given each draw of the hyperparameters. The weights act on centred states."""
    readout, targets = fitted.readout, fitted.targets
    assert readout.chains is not None and isinstance(readout.posterior, LinearPosterior)
    rng = np.random.default_rng(readout.chains.seed)
    pairs = [readout.posterior.at(point, readout.spread).draw_weights(rng) for point in readout.chains.points()]
    weights, intercept = (
        np.reshape(part, (*readout.chains.shape, *part[0].shape)) for part in zip(*pairs, strict=True)
    )
    if isinstance(targets, ClassTargets):
        weights = class_scores(weights) - 1.0 / len(targets.classes)
        return {
            "weights": ((*_DRAWS, "unit", "class"), weights),
            "intercept": ((*_DRAWS, "class"), class_scores(intercept)),
        }
    return {"weights": _by_output((*_DRAWS, "unit"), weights), "intercept": _by_output(_DRAWS, intercept)}


def _data_groups(held_out: LeaveOneOut) -> dict[str, Variables]:
    fitted, chains = held_out.fitted, held_out.fitted.readout.chains
    terms = held_out.log_likelihood.reshape(*(chains.shape if chains else (1, 1)), -1)
    groups: dict[str, Variables] = {"log_likelihood": {"y": ((*_DRAWS, "row"), terms)}}
    if fitted.link is None:
        return groups | {"observed_data": {"y": _by_output(("row",), held_out.rows.Y)}}
    probability = np.exp(fitted.log_probabilities(held_out.mixture)).mean(axis=0)
    return groups | {
        "observed_data": {"y": (("row",), held_out.codes)},
        "constant_data": {"held_out_probability": (("row", "class"), probability)},
    }


def _sampled_groups(held_out: LeaveOneOut, rng: np.random.Generator) -> dict[str, Variables]:
    from ..model.prior_draws import draw_prior, log_prior

    fitted, readout = held_out.fitted, held_out.fitted.readout
    chains, priors = readout.chains, readout.priors
    assert chains is not None
    prior = {name: draw_prior(priors[name], (1, _PRIOR_DRAWS, *readout.point[name].shape), rng) for name in priors}
    points = [readout.point | {name: prior[name][0, s] for name in prior} for s in range(_PRIOR_PREDICTIVE_DRAWS)]
    replicas = np.array([_prior_replica(fitted, point, held_out.rows, rng) for point in points])
    if isinstance(fitted.targets, ClassTargets):
        imagined: Any = (*_DRAWS, "row"), class_scores(replicas).argmax(axis=-1)[None]
    else:
        imagined = _by_output((*_DRAWS, "row"), replicas[None])
    return {
        "prior": _hyperparameters(prior),
        "log_prior": _hyperparameters({name: log_prior(priors[name], chains.values[name]) for name in priors}),
        "prior_predictive": {"y": imagined},
        # From the leave-one-out conditionals, which is what makes LOO-PIT valid for a marginal model.
        "posterior_predictive": {"y": _replicas(fitted, held_out.mixture, chains.shape, rng)},
    }


def _replicas(fitted: Fitted, mixture: Components, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
    if fitted.link is not None:
        return (*_DRAWS, "row"), draw_codes(np.exp(fitted.log_probabilities(mixture)), rng).reshape(*shape, -1)
    draws = rng.normal(mixture.means, np.sqrt(mixture.variances))
    return _by_output((*_DRAWS, "row"), draws.reshape(*shape, *draws.shape[1:]))


def _prior_replica(fitted: Fitted, point: Point, rows: EncodedRows, rng: np.random.Generator) -> Array:
    """One data set (n, M) from the model at these hyperparameters."""
    readout, hidden, n_outputs = fitted.readout, fitted.layer._map, rows.Y.shape[1]
    if readout.kernel == "linear":
        H = hidden.states(rows.Z, point.get("relevance"))
        latent = (H - H.mean(axis=0)) @ rng.normal(size=(H.shape[1], n_outputs))
        level = rng.normal(rows.Y.mean(axis=0), readout.spread.deviation)
    else:
        H = KernelPrior.of(hidden, readout.kernel, point, readout.spread, rows).states(rows.Z)
        factor = factorise(kernel_matrix(readout.kernel, H, H), 1e-8)
        latent, level = blas.dtrmm(1.0, factor, rng.normal(size=rows.Y.shape), lower=True), rows.Y.mean(axis=0)
    return level + point["amplitude"] * latent + point["noise"] * rng.normal(size=rows.Y.shape)


def tree_for_psis(fitted: Fitted, terms: Array) -> xr.DataTree:
    """The hyperparameters' draws, beside any log likelihood (S, n)."""
    chains = fitted.readout.chains
    assert chains is not None
    groups: dict[str, Variables] = {
        "posterior": _hyperparameters(chains.values),
        "log_likelihood": {"y": ((*_DRAWS, "row"), terms.reshape(*chains.shape, -1))},
    }
    return xr.DataTree.from_dict({name: _dataset(group, fitted.coding.coords, {}) for name, group in groups.items()})

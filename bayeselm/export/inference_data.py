"""A fit as a DataTree in ArviZ's schema."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..distributions.forecast import AnyForecast
from ..errors import InputError
from ..fitted import Fitted
from ..linalg.arrays import Array, cholesky, lower_times
from ..members.bayesian import SETTLED, BayesianMember
from ..members.per_target import merged
from ..priors import Point
from ..table.frames import as_frame
from ..table.rows import EncodedRows
from ..table.targets import ClassTargets, class_codes, class_scores, draw_codes
from ..versions import to_user_format
from .leave_one_out import LeaveOneOut, by_target

_DRAWS = ("chain", "draw")
_PRIOR_DRAWS, _PRIOR_PREDICTIVE_DRAWS = 2_000, 100

Variables = dict[str, tuple[tuple[str, ...], Array]]


def to_arviz(whole: Fitted, X: Any, y: Any, progress: bool) -> Any:
    if (X is None) != (y is None):
        raise InputError("to_arviz needs both X and y, or neither.")
    fitted: Any = whole.lead
    if len(whole.readout.member_weights) > len(fitted.readout.member_weights):
        note = "This describes the stack's Bayesian member of greatest weight, and leaves out the others."
        fitted = replace(fitted, readout=replace(fitted.readout, notes=(*fitted.readout.notes, note)))
    if X is None:
        return to_user_format(build_tree(fitted))
    rows, index = fitted.training_rows(X, y), as_frame(X).index
    if fitted.readout.chains is not None or not fitted.readout.priors:
        return to_user_format(build_tree(fitted, LeaveOneOut.of(fitted, rows), index))
    from .map_draws import map_draws

    drawn = map_draws(fitted, rows, progress)
    tree = build_tree(drawn.held_out.fitted, drawn.held_out, index, weights=False, prior=drawn.pareto_k is not None)
    for group in tree.children.values():
        group.attrs |= {"inference": "laplace", "notes": f"{drawn.note} {group.attrs['notes']}".strip()}
        group.attrs |= {} if drawn.pareto_k is None else {"pareto_k": drawn.pareto_k}
    return to_user_format(tree)


def build_tree(
    fitted: Fitted,
    held_out: LeaveOneOut | None = None,
    index: pd.Index | None = None,
    weights: bool = True,
    prior: bool = True,
) -> xr.DataTree:
    """`index` labels the given rows. BELM's `weights` and the `prior` can be left out, since they take a while."""
    chains = (readout := fitted.readout.lead).chains
    values = {name: value[None, None] for name, value in readout.point.items()} if chains is None else chains.values
    groups = {"posterior": _hyperparameters(readout, readout.shown(values))}
    coords: dict[str, Any] = fitted.coding.coords | readout.coords
    if isinstance(fitted.targets, ClassTargets):
        coords["class"] = [str(label) for label in fitted.targets.classes]
    if chains is not None and chains.statistics:
        groups["sample_stats"] = {name: (_DRAWS, statistic) for name, statistic in chains.statistics.items()}
        if weights and readout.kernel == "linear":
            groups["posterior"] |= _weights(fitted)
    notes = list(readout.notes)
    if held_out is not None and index is not None:
        coords["row"] = _row_labels(index)[held_out.rows.places]
        groups |= _data_groups(held_out)
        notes += filter(None, [held_out.note])
        if chains is not None:
            rng = np.random.default_rng(chains.seed + 1)
            groups |= _prior_groups(held_out, rng) if prior else {}
            # From the leave-one-out conditionals, which is what makes LOO-PIT valid for a marginal model.
            groups["posterior_predictive"] = {"y": _replicas(fitted, held_out.forecast, chains.shape, rng)}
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


def _hyperparameters(readout: Any, values: Point) -> Variables:
    return {name: ((*_DRAWS, *readout.dims.get(name, ()))[: value.ndim], value) for name, value in values.items()}


def _row_labels(index: pd.Index) -> np.ndarray:
    """The user's own labels where they are unique, in a type that netCDF can hold."""
    if not index.is_unique:
        return np.arange(len(index))
    return index.to_numpy() if index.dtype.kind in "iu" else np.array([str(label) for label in index])


def _by_output(dims: tuple[str, ...], values: Array) -> tuple[tuple[str, ...], Array]:
    return (dims, values[..., 0]) if values.shape[-1] == 1 else ((*dims, "output"), values)


def _weights(fitted: Fitted) -> Variables:
    """Exact draws given each draw of the hyperparameters: each part's units in turn, which act on centred states."""
    readout = fitted.readout.lead
    if not all(each.gp.prior.covariance.is_linear and (each.is_whole or each.is_summed) for each in readout.by_target):
        return {}
    rng, found = np.random.default_rng(readout.chains.seed), []
    for each in readout.by_target:
        pairs = zip(*_draw_weights(each, [each.point | point for point in each.chains.points()], rng), strict=True)
        found.append([np.reshape(part, (*each.chains.shape, *part[0].shape)) for part in pairs])
    weights, intercept = (np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True))
    if fitted.link is not None and not readout.likelihood.is_for_classes:
        weights = class_scores(weights) - 1.0 / (weights.shape[-1] + 1)
        return {
            "weights": ((*_DRAWS, "unit", "class"), weights),
            "intercept": ((*_DRAWS, "class"), class_scores(intercept)),
        }
    if weights.shape[-1] != len(fitted.targets.outputs):
        return {"weights": ((*_DRAWS, "unit", "latent"), weights), "intercept": ((*_DRAWS, "latent"), intercept)}
    return {"weights": _by_output((*_DRAWS, "unit"), weights), "intercept": _by_output(_DRAWS, intercept)}


def _draw_weights(
    member: BayesianMember, points: Sequence[Point], rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """At each point, one draw of the weights on the centred states (u, L), and of the level."""
    evidence = member.gp.evidence_within(SETTLED)
    for point in points:
        if member.is_summed:
            process, drawn = member.posterior.process, member.spectral_evidence.draw_weights(point, rng)
        else:
            process, drawn = (posterior := member.posterior_at(point, evidence)).process, posterior.draw_weights(rng)
        yield drawn[:-1] * process.covariance.weight_scales()[:, None], process.centre + drawn[-1]


def _data_groups(held_out: LeaveOneOut) -> dict[str, Variables]:
    fitted, chains = held_out.fitted, held_out.fitted.readout.lead.chains
    is_several = fitted.link is None and held_out.rows.Y.shape[1] > 1
    terms = held_out.log_likelihood_by_output if is_several else held_out.log_likelihood[..., None]
    terms = terms.reshape(*(chains.shape if chains else (1, 1)), *terms.shape[1:])
    groups: dict[str, Variables] = {"log_likelihood": {"y": _by_output((*_DRAWS, "row"), terms)}}
    if fitted.link is None:
        return groups | {"observed_data": {"y": _by_output(("row",), held_out.rows.Y)}}
    probability = np.exp(fitted.log_probabilities(held_out.forecast)).mean(axis=0)
    return groups | {
        "observed_data": {"y": (("row",), held_out.codes)},
        "constant_data": {"held_out_probability": (("row", "class"), probability)},
    }


def _prior_groups(held_out: LeaveOneOut, rng: np.random.Generator) -> dict[str, Variables]:
    from ..graphs.model import draw_prior, log_prior

    fitted, readout = held_out.fitted, held_out.fitted.readout.lead
    assert readout.chains is not None
    priors, log_priors, replicas = [], [], []
    for each, rows in zip(readout.by_target, by_target(held_out.rows, len(readout.by_target)), strict=True):
        drawn = {
            name: draw_prior(prior, (1, _PRIOR_DRAWS, *each.point[name].shape), rng)
            for name, prior in each.priors.items()
        }
        points = (each.point | {name: drawn[name][0, s] for name in drawn} for s in range(_PRIOR_PREDICTIVE_DRAWS))
        replicas.append(np.array([prior_replica(each, point, rows, fitted.link is not None, rng) for point in points]))
        priors.append(each.shown(drawn))
        log_priors.append({name: log_prior(prior, each.chains.values[name]) for name, prior in each.priors.items()})
    log_terms: Variables
    if len(readout.by_target) > 1:
        totals = [
            sum(terms.reshape(*readout.chains.shape, -1).sum(axis=2) for terms in each.values()) for each in log_priors
        ]
        prior, log_terms = merged(priors), {"targets": ((*_DRAWS, "output"), np.stack(totals, axis=-1))}
    else:
        prior, log_terms = priors[0], _hyperparameters(readout, log_priors[0])
    imagined = np.concatenate(replicas, axis=-1)[None]
    return {
        "prior": _hyperparameters(readout, prior),
        "log_prior": log_terms,
        "prior_predictive": {
            "y": _by_output((*_DRAWS, "row"), imagined) if fitted.link is None else ((*_DRAWS, "row"), imagined)
        },
    }


def _replicas(fitted: Fitted, forecast: AnyForecast, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
    if fitted.link is not None:
        return (*_DRAWS, "row"), draw_codes(np.exp(fitted.log_probabilities(forecast)), rng).reshape(*shape, -1)
    parts = [
        each.draws(np.arange(each.shape[0]), rng.normal(size=each.lead.means.shape), rng) for each in forecast.forecasts
    ]
    draws = np.concatenate(parts, axis=-1)
    return _by_output((*_DRAWS, "row"), draws.reshape(*shape, *draws.shape[1:]))


def tree_for_psis(fitted: Fitted, terms: Array) -> xr.DataTree:
    """The hyperparameters' draws, beside any log likelihood (S, n)."""
    chains = (readout := fitted.readout.lead).chains
    groups: dict[str, Variables] = {
        "posterior": _hyperparameters(readout, readout.shown(chains.values)),
        "log_likelihood": {"y": ((*_DRAWS, "row"), terms.reshape(*chains.shape, -1))},
    }
    return xr.DataTree.from_dict(
        {name: _dataset(group, fitted.coding.coords | readout.coords, {}) for name, group in groups.items()}
    )


def prior_replica(
    readout: BayesianMember, point: Point, rows: EncodedRows, are_classes: bool, rng: np.random.Generator
) -> np.ndarray:
    """One data set from the model at these hyperparameters: targets (n, M), or class codes (n,)."""
    process = readout.gp.prior.at(point)
    states, n_latents = process.covariance.states(rows.inputs), len(process.centre)
    if process.covariance.is_linear:
        features = process.covariance.features(states)
        unit = features @ rng.normal(size=(features.shape[1], n_latents))
    else:
        K = process.covariance.matrix(states, states)
        unit = lower_times(cholesky(K, 1e-8 * K.diagonal().max()), rng.normal(size=(len(K), n_latents)))
    f = process.mean(rows.Z) + process.level * rng.normal(size=n_latents) + process.amplitude * unit
    level = np.zeros_like(f) if readout.gp.noise is None else readout.posterior.mean(rows.inputs)
    Y = readout.likelihood.sample(f, rng, **readout.observations(rows, level).values(point))
    return class_codes(Y) if are_classes else Y

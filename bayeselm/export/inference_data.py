"""A fit as a DataTree in ArviZ's schema."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from ..errors import InputError, SamplingWarning, warn
from ..fitted import Fitted
from ..gp.posterior import Posterior
from ..linalg.arrays import Array, cholesky, lower_times
from ..members.base import LatentMember
from ..members.bayesian import SETTLED, BayesianMember
from ..members.per_target import Leads, merged
from ..members.ridge import Ridge
from ..priors import Point
from ..stages import stage, stages
from ..table.frames import as_frame
from ..table.rows import EncodedRows
from ..table.support import Support, by_target
from ..table.targets import ClassTargets, class_codes, class_scores
from ..versions import to_user_format
from .draws import MOST_ROWS_TO_CHECK, N_DRAWS, Draws, draws_of, sampled_draws
from .leave_one_out import MOST_PARETO_K, LeaveOneOut, coverage_note, with_own_rows

_DRAWS = ("chain", "draw")
_PRIOR_DRAWS, _PRIOR_PREDICTIVE_DRAWS = 2_000, 100

Variables = dict[str, tuple[tuple[str, ...], Array]]
Groups = dict[str, Variables]


def to_arviz(fitted: Fitted, X: Any, y: Any, progress: bool) -> Any:
    if (X is None) != (y is None):
        raise InputError("to_arviz needs both X and y, or neither.")
    if X is None:
        return to_user_format(_without_rows(fitted))
    rows, index = fitted.training_rows(X, y), as_frame(X).index
    if getattr(fitted.readout.by_target[0].lead, "chains", None) is not None:
        return to_user_format(sampled_tree(LeaveOneOut.of(fitted, rows), index))
    with stages(progress), threadpool_limits(1 if len(rows) <= MOST_ROWS_TO_CHECK else None):
        stage("Drawing for ArviZ", 1.0)
        return to_user_format(_approximate_tree(fitted, rows, index))


def _without_rows(fitted: Fitted) -> xr.DataTree:
    if not all(isinstance(each.lead, LatentMember) for each in fitted.readout.by_target):
        raise InputError("Trees have no posterior; pass X and y for their leave-one-out terms.")
    model = fitted.readout.lead
    if model.chains is not None:
        return _tree(_posterior(fitted, model), fitted, model, "nuts", model.notes)
    point = model.shown({name: value[None, None] for name, value in model.point.items()})
    groups = {"posterior": _hyperparameters(model, point)}
    return _tree(groups, fitted, model, "map" if model.priors else "least squares", model.notes)


def sampled_tree(held_out: LeaveOneOut, index: pd.Index, has_weights: bool = True) -> xr.DataTree:
    """`index` labels the given rows. BELM's weights can be left out, since they take a while."""
    fitted, rows, model = held_out.fitted, held_out.rows, held_out.fitted.readout.lead
    rng = np.random.default_rng(model.chains.seed + 1)
    groups = _posterior(fitted, model, has_weights)
    groups |= _data_groups(fitted, [sampled_draws(held_out, rng)], rows, model.chains.shape)
    groups |= _prior_groups(fitted, model, rows, rng)
    return _tree(groups, fitted, model, "nuts", [*model.notes, held_out.note], row=_row_labels(index)[rows.places])


def _approximate_tree(fitted: Fitted, rows: EncodedRows, index: pd.Index) -> xr.DataTree:
    rng, readout = np.random.default_rng(0), fitted.readout.given_training(rows)
    rows = rows.with_every_target()
    drawn = [draws_of(fitted, *pair, rng) for pair in with_own_rows(readout, rows)]
    groups, model = _data_groups(fitted, drawn, rows, (1, N_DRAWS)), _as_one([each.model for each in drawn])
    # ArviZ reads the shape of the draws off the posterior, so even trees need one.
    groups["posterior"] = {"member_weight": (_DRAWS, np.ones((1, N_DRAWS)))}
    if model is not None:
        groups |= _posterior(fitted, model, has_weights=not model.priors)
    names = list(readout.member_weights) if model is not None else []
    if len(names) > 1:
        by_name = (each.weights or own.member_weights for each, own in zip(drawn, readout.by_target, strict=True))
        weights = np.transpose([[np.broadcast_to(each.get(name, 0.0), N_DRAWS) for name in names] for each in by_name])
        groups["posterior"]["member_weight"] = _by_output((*_DRAWS, "member"), weights[None])
    notes = [*dict.fromkeys(each.note for each in drawn), *readout.notes, coverage_note(rows, fitted)]
    checks = [each.pareto_k for each in drawn if each.pareto_k is not None]
    if model is not None and len(checks) == len(drawn):
        groups |= _prior_groups(fitted, model, rows, rng)
    inference = "trees" if model is None else "laplace" if model.priors else "least squares"
    tree = _tree(groups, fitted, model, inference, notes, row=_row_labels(index)[rows.places], member=names)
    if checks:
        _report_check(tree, max(checks))
    return tree


def _as_one(models: Sequence[Any]) -> Any:
    if None in models:
        return None
    return models[0] if len(models) == 1 else Leads(readouts=tuple(models))


def _report_check(tree: xr.DataTree, pareto_k: float) -> None:
    for group in tree.children.values():
        group.attrs["pareto_k"] = pareto_k
    if not pareto_k <= MOST_PARETO_K:
        warn(
            "These draws are doubtful for the hyperparameters: they are a Laplace approximation with a Pareto k of "
            f'{pareto_k:.2f}. Take az.summary as rough, or use inference="nuts". The predictive checks do not rest on '
            "them.",
            SamplingWarning,
        )


def _tree(
    groups: Groups, fitted: Fitted, model: Any, inference: str, notes: Iterable[str | None], **labels: Any
) -> xr.DataTree:
    coords: dict[str, Any] = fitted.coding.coords | ({} if model is None else model.coords) | labels
    if isinstance(fitted.targets, ClassTargets):
        coords["class"] = [str(label) for label in fitted.targets.classes]
    attrs = {
        "inference_library": "bayeselm",
        "inference_library_version": version("bayeselm"),
        "inference": inference,
        "approximation": "exact" if model is None else model.approximation,
        "notes": " ".join(filter(None, notes)),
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


# The posterior


def _posterior(fitted: Fitted, model: Any, has_weights: bool = True) -> Groups:
    groups = {"posterior": _hyperparameters(model, model.shown(model.chains.values))}
    if has_weights:
        groups["posterior"] |= _weights(fitted, model)
    if model.chains.statistics:
        groups["sample_stats"] = {name: (_DRAWS, each) for name, each in model.chains.statistics.items()}
    return groups


def _weights(fitted: Fitted, model: Any) -> Variables:
    """Of a linear readout, given each draw of the hyperparameters: each part's units in turn, on centred states."""
    rng, found = np.random.default_rng(model.chains.seed), []
    for each in model.by_target:
        if isinstance(each, Ridge) and each.chains is not None:
            drawn = each.draw_weights(each.chains.values["noise"].reshape(N_DRAWS, -1), rng)
        elif each.gp.prior.covariance.is_linear and (each.is_whole or each.is_summed):
            drawn = _draw_weights(each, rng)
        else:
            return {}
        found.append([part.reshape(*each.chains.shape, *part.shape[1:]) for part in drawn])
    weights, intercept = (np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True))
    if fitted.link is not None and model.likelihood_name == "gaussian":
        weights = class_scores(weights) - 1.0 / (weights.shape[-1] + 1)
        return {
            "weights": ((*_DRAWS, "unit", "class"), weights),
            "intercept": ((*_DRAWS, "class"), class_scores(intercept)),
        }
    if weights.shape[-1] != len(fitted.targets.outputs):
        return {"weights": ((*_DRAWS, "unit", "latent"), weights), "intercept": ((*_DRAWS, "latent"), intercept)}
    return {"weights": _by_output((*_DRAWS, "unit"), weights), "intercept": _by_output(_DRAWS, intercept)}


def _draw_weights(member: BayesianMember, rng: np.random.Generator) -> tuple[Array, Array]:
    """At each of its draws, one of the weights on the centred states (S, u, L), and of the level."""
    assert member.chains is not None
    evidence, weights, levels = member.gp.evidence_within(SETTLED), [], []
    for point in (member.point | each for each in member.chains.points()):
        if member.is_summed:
            process, drawn = member.posterior.process, member.spectral_evidence.draw_weights(point, rng)
        else:
            posterior = member.posterior_at(point, evidence)
            assert isinstance(posterior, Posterior)
            process, drawn = posterior.process, posterior.draw_weights(rng)
        weights.append(drawn[:-1] * process.covariance.weight_scales()[:, None])
        levels.append(process.centre + drawn[-1])
    return np.array(weights), np.array(levels)


# The rows


def _data_groups(fitted: Fitted, drawn: Sequence[Draws], rows: EncodedRows, shape: tuple[int, ...]) -> Groups:
    def by_draw(values: Array) -> tuple[tuple[str, ...], Array]:
        return _by_output((*_DRAWS, "row"), values.reshape(*shape, *values.shape[1:]))

    terms, replicas = np.dstack([each.terms for each in drawn]), np.dstack([each.replicas for each in drawn])
    observed = rows.Y if fitted.link is None else class_codes(rows.Y)[:, None]
    groups: Groups = {
        "log_likelihood": {"y": by_draw(_without_ties(terms))},
        "observed_data": {"y": _by_output(("row",), _typed(observed, fitted, rows))},
        # From the leave-one-out conditionals, which is what makes LOO-PIT valid for a marginal model.
        "posterior_predictive": {"y": by_draw(_as_recorded(replicas, fitted, rows))},
    }
    if (probabilities := drawn[0].probabilities) is not None:
        groups["constant_data"] = {"held_out_probability": (("row", "class"), probabilities)}
    elif rows.censored is not None and fitted.has_censoring:
        # ArviZ's plots of survival look for the events under the observed variable's own name.
        sides = rows.censored[:, 0].astype(int)
        groups["constant_data"] = {"y": (("row",), 1 - np.abs(sides)), "censored": (("row",), sides)}
    return groups


def _without_ties(terms: Array) -> Array:
    """ArviZ cannot fit a tail to equal values, so a term that no draw moves is varied in its ninth decimal."""
    offsets = np.linspace(0.0, 1e-9, len(terms))[:, None, None]
    return np.where(np.ptp(terms, axis=0) < 1e-9, terms - offsets, terms)


def _as_recorded(drawn: np.ndarray, fitted: Fitted, rows: EncodedRows) -> Array:
    if fitted.link is not None:
        return drawn
    return _typed(by_target(Support.recorded, [each.support for each in fitted.readout.by_target], drawn), fitted, rows)


def _typed(values: np.ndarray, fitted: Fitted, rows: EncodedRows) -> Array:
    """ArviZ takes outcomes for counts only if they are integers."""
    are_whole = all(each.support.is_whole or each.predicts_counts for each in fitted.readout.by_target)
    if not are_whole or (rows.Y % 1.0).any():
        return values
    return np.round(np.clip(values, -(2.0**62), 2.0**62)).astype(np.int64)


# The prior


def _prior_groups(fitted: Fitted, model: Any, rows: EncodedRows, rng: np.random.Generator) -> Groups:
    from ..graphs.model import draw_priors, log_prior

    priors, log_priors, replicas = [], [], []
    for each, own in with_own_rows(model, rows):
        drawn = draw_priors(each.graph(fitted.coding.coords), _PRIOR_DRAWS, rng)
        points = (each.point | {name: drawn[name][0, s] for name in drawn} for s in range(_PRIOR_PREDICTIVE_DRAWS))
        replicas.append(np.array([prior_replica(each, point, own, fitted.link is not None, rng) for point in points]))
        priors.append(each.shown(drawn))
        log_priors.append({name: log_prior(name, each.gp.parameters[name], each.chains.values[name]) for name in drawn})
    densities: Variables
    if len(model.by_target) > 1:
        totals = [
            sum(terms.reshape(*model.chains.shape, -1).sum(axis=2) for terms in each.values()) for each in log_priors
        ]
        prior, densities = merged(priors), {"targets": ((*_DRAWS, "output"), np.stack(totals, axis=-1))}
    else:
        prior, densities = priors[0], _hyperparameters(model, log_priors[0])
    imagined = _as_recorded(np.dstack(replicas), fitted, rows)[None]
    return {
        "prior": _hyperparameters(model, prior),
        "log_prior": densities,
        "prior_predictive": {"y": _by_output((*_DRAWS, "row"), imagined)},
    }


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

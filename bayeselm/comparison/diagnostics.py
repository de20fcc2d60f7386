"""The numbers by which a sampled fit is judged."""

import warnings
from dataclasses import dataclass

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

from ..estimators.base import Estimator
from ..export.inference_data import sampled_tree, tree_for_psis
from ..export.leave_one_out import LeaveOneOut, pareto_k_limit
from ..fitted import Fitted
from ..linalg.arrays import Array
from .psis import leave_one_out_scores
from .scores import Scores
from .task import Task


@dataclass(frozen=True, eq=False)
class Diagnostics:
    tree: xr.DataTree
    parameters: pd.DataFrame
    """For each scalar: mean, sd, r_hat, ess_bulk, ess_tail, and its sensitivity to the prior and the likelihood."""
    divergences: int
    bfmi: float
    """The worst chain's energy fraction of missing information."""
    prediction_shift: float
    """In predictive deviations: how far a typical prediction moves, to first order, if the priors count double."""
    scores: Scores
    pareto_k: pd.Series
    k_limit: float
    note: str | None


def diagnose(model: Estimator, task: Task) -> Diagnostics:
    fitted = model._fitted
    held_out = LeaveOneOut.of(fitted, fitted.training_rows(task.inputs(), task.outcomes()))
    tree = sampled_tree(held_out, task.inputs().index, has_weights=False)
    scores, pareto_k = leave_one_out_scores(held_out)
    log_prior = _summed(tree["log_prior"].to_dataset())
    energy = tree["sample_stats"]["energy"].to_numpy()
    return Diagnostics(
        tree,
        _parameters(tree, tree_for_psis(fitted, _log_evidence(fitted, log_prior)[:, None])),
        int(tree["sample_stats"]["diverging"].sum()),
        float(((np.diff(energy, axis=1) ** 2).mean(axis=1) / energy.var(axis=1)).min()),
        _prediction_shift(held_out, log_prior),
        scores,
        pd.Series(pareto_k, tree["log_likelihood"]["row"].to_numpy()),
        pareto_k_limit(len(held_out.log_likelihood)),
        held_out.note,
    )


def _summed(dataset: xr.Dataset) -> Array:
    """Over all variables and their entries, for each draw."""
    n_draws = dataset.sizes["chain"] * dataset.sizes["draw"]
    return np.sum([each.to_numpy().reshape(n_draws, -1).sum(axis=1) for each in dataset.values()], axis=0)


def _log_evidence(fitted: Fitted, log_prior: Array) -> Array:
    """The true joint likelihood, which leave-one-out terms do not sum to: the sampler's density less the rest."""
    total = -log_prior
    for each in fitted.readout.lead.by_target:
        assert each.chains is not None
        positive = [values for name, values in each.chains.values.items() if each.gp.parameters[name].is_positive]
        jacobian = sum(np.log(values).reshape(len(total), -1).sum(axis=1) for values in positive)
        total = total + each.chains.statistics["lp"].ravel() - jacobian
    return total


def scalars(dataset: xr.Dataset) -> dict[str, xr.DataArray]:
    """Each entry of each variable, under a label such as "relevance[weight]"."""
    found = {}
    for name, variable in dataset.items():
        extra = [dim for dim in variable.dims if dim not in ("chain", "draw")]
        for index in np.ndindex(*(variable.sizes[dim] for dim in extra)):
            labels = ", ".join(str(variable[dim].to_numpy()[i]) for dim, i in zip(extra, index, strict=True))
            found[f"{name}[{labels}]" if extra else str(name)] = variable.isel(
                dict(zip(extra, index, strict=True)), drop=True
            )
    return found


def _parameters(tree: xr.DataTree, with_evidence: xr.DataTree) -> pd.DataFrame:
    posterior = tree["posterior"].to_dataset()
    if "noise" not in tree["log_prior"] and "noise" in posterior and (posterior["noise"] == 1.0).all():
        posterior = posterior.drop_vars("noise")  # A probit's noise is fixed, and has no R-hat.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Too few draws give NaN, which fails the verdict.
        columns = {
            "mean": posterior.mean(("chain", "draw")),
            "sd": posterior.std(("chain", "draw")),
            "r_hat": arviz_stats.rhat(posterior),
            "ess_bulk": arviz_stats.ess(posterior, method="bulk"),
            "ess_tail": arviz_stats.ess(posterior, method="tail", prob=(0.05, 0.95)),
            "prior": _sensitivity(tree, "prior"),
            "likelihood": _sensitivity(with_evidence, "likelihood"),
        }
    table = {
        name: {label: float(value) for label, value in scalars(column).items()} for name, column in columns.items()
    }
    return pd.DataFrame(table).loc[list(table["mean"])]


def _sensitivity(tree: xr.DataTree, group: str) -> xr.Dataset:
    try:
        return arviz_stats.psense(tree, group=group)
    except ValueError:  # Too few distinct draws to smooth their weights.
        return tree["posterior"].to_dataset().mean(("chain", "draw")) * np.nan


def _prediction_shift(held_out: LeaveOneOut, log_prior: Array) -> float:
    link, forecast = held_out.fitted.link, held_out.forecast
    moments = forecast.each_moments() if link is None else link.indicators(forecast.forecasts[0].lead)
    slope = np.tensordot(log_prior - log_prior.mean(), moments.mean, axes=1) / len(log_prior)
    return float(np.sqrt((slope**2 / moments.variance.mean(axis=0)).mean()))

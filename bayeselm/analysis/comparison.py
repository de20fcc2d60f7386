"""Ranking models by their expected log predictive density (ELPD), through ArviZ."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone, is_classifier

from .. import stacks
from ..data.frames import as_frame, as_targets, listing
from ..data.task import infer_task
from ..errors import InputError, SamplingWarning, warn
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..linalg.arrays import Array
from ..selection.training import LEARNING_ROWS
from .folds import Fold, Task, cross_validate, make_folds
from .leave_one_out import LeaveOneOut
from .progress import Step, progress_bar
from .psis import leave_one_out_scores, pareto_k_limit
from .scores import Scores
from .suite import DEFAULT_SUITE, suite

_LEAST_TELLING_GAP = 4.0


@dataclass(frozen=True, eq=False)
class Entry:
    scores: Scores
    seconds: float
    kind: str
    pareto_k: Array | None = None
    k_limit: float = np.inf


@dataclass(frozen=True, eq=False)
class Comparison:
    table: pd.DataFrame
    scores: dict[str, Scores]
    """On the same rows for every model."""


def are_close_to_best(table: pd.DataFrame) -> pd.Series:
    """Which models of a `compare` table trail the best by no more than noise.

    A gap of a few nats counts as close whatever its standard error, which is unreliable between near-equal models.
    """
    return -table["elpd_diff"] <= np.maximum(2.0 * table["dse"], _LEAST_TELLING_GAP)


def compare(
    models: Mapping[str, Any] | None,
    X: Any,
    y: Any,
    *,
    method: str = "kfold",
    folds: int = 5,
    groups: Any = None,
    random_state: int | None = 0,
    progress: bool = False,
) -> pd.DataFrame:
    """Rank models by how well they predict rows that they have not seen.

    Parameters
    ----------
    models : dict or None
        Our estimators or any of scikit-learn's, by name. None is the default suite. They are not changed: each
        fold fits a clone, whose layer is refitted too unless it is wrapped in scikit-learn's `FrozenEstimator`.
    method : {"kfold", "loo"}
        "kfold" refits everything on common folds, which is fair to all. "loo" fits once: it is PSIS-LOO for a
        sampled fit, and a closed form that is optimistic for the others.
    groups : array or None
        Rows with equal values share a fold.
    random_state : int or None
        Seeds the folds, and the default suite.

    Returns
    -------
    DataFrame
        Best first: `rank`, `elpd` and its `se`, `elpd_diff` from the best (at most 0) and its `dse`, the stacking
        `weight`; `rmse` and the `coverage` of 90% intervals, or `error_rate` and `log_loss`; `fit_seconds`; and
        `score`, which says how each was scored. `attrs["notes"]` says what was approximated.

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> models = {"BELM": be.BayesianELMRegressor(100, random_state=0), "Ridge": Ridge()}
    >>> list(be.compare(models, *make_friedman1(200, 5, noise=1.0, random_state=0)).index)
    ['BELM', 'Ridge']
    """
    named, task = contest(models, X, y, random_state)
    plan = plan_folds(named, task, method, folds, groups, random_state)
    with progress_bar(count_fits(named, plan, method), progress) as step:
        return run_comparison(named, task, plan, method, step).table


def contest(models: Any, X: Any, y: Any, seed: int | None) -> tuple[dict[str, Any], Task]:
    """The models by name, whatever form they came in, and their common task."""
    if models is None:
        models = suite(DEFAULT_SUITE, infer_task(as_targets(y, len(as_frame(X))))[0] == "classification", seed)
    named = (
        {str(name): model for name, model in models.items()}
        if isinstance(models, Mapping)
        else {type(models).__name__: models}
    )
    if not named or not all(hasattr(model, "fit") and hasattr(model, "get_params") for model in named.values()):
        raise InputError('models must be a dict of estimators by name, such as {"ELM": ELMRegressor()}.')
    classifiers = [name for name, model in named.items() if is_classifier(model)]
    if 0 < len(classifiers) < len(named):
        raise InputError(f"Classifiers ({listing(classifiers)}) cannot be compared with regressors.")
    return named, Task.of(X, y, bool(classifiers))


def plan_folds(
    models: dict[str, Any], task: Task, method: str, n_folds: int, groups: Any, seed: int | None
) -> list[Fold]:
    if method not in ("kfold", "loo"):
        raise InputError(f'method must be "kfold" or "loo"; got {method!r}.')
    if method == "loo" and groups is not None:
        raise InputError('Leaving out one row cannot keep groups together; use method="kfold".')
    needs_folds = any(_is_refitted(model, method) for model in models.values())
    return make_folds(task, n_folds, groups, seed) if needs_folds else []


def _is_refitted(model: Any, method: str) -> bool:
    return method == "kfold" or not isinstance(model, Estimator)


def count_fits(models: dict[str, Any], folds: list[Fold], method: str) -> int:
    return sum(len(folds) if _is_refitted(model, method) else 1 for model in models.values())


def run_comparison(models: dict[str, Any], task: Task, folds: list[Fold], method: str, step: Step) -> Comparison:
    if any(isinstance(model, Bayesian) for model in models.values()):
        import_module("..model.backend", __package__)  # Or the first model's time would include importing PyMC.
    entries, notes = {}, []
    for name, model in models.items():
        step(name, 0)
        try:
            if _is_refitted(model, method):
                entries[name], remarks = _refitted(model, task, folds, partial(step, name, 1))
            else:
                entries[name], remarks = _left_out(model, task)
                step(name, 1)
            notes += [f"{name}: {remark}" for remark in remarks]
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(f"{name} could not be fitted and scored: {str(error).splitlines()[0]}") from error
    common = reduce(np.intersect1d, (entry.scores.positions for entry in entries.values()))
    scores = {name: entry.scores[np.isin(entry.scores.positions, common)] for name, entry in entries.items()}
    table = _ranking(scores).join(
        pd.DataFrame({name: _measures(scores[name], entries[name], task) for name in entries}).T.infer_objects()
    )
    if len(common) < len(task):
        why = "one fold is enough at this size" if len(folds) == 1 else "the rest could not be held out"
        notes.append(f"Scores cover {len(common):,} of the {len(task):,} rows: {why if folds else 'a random sample'}.")
    if (n_copies := task.count_copies()) > 0.02 * len(task):
        notes.append(
            f"{n_copies:,} rows are exact copies of others, which flatters flexible models unless copies are grouped."
        )
    table.attrs["notes"] = notes + _cautions(entries)
    return Comparison(table, scores)


def fitted_on(model: Estimator, task: Task) -> tuple[Estimator, float]:
    """The model itself if these are its training rows, or else a fitted copy and the seconds that it took."""
    if model._is_up_to_date:
        try:
            model._fitted.training_rows(task.inputs(), task.outcomes())
        except InputError:
            pass
        else:
            return model, np.nan
    began = time.perf_counter()
    return clone(model).fit(task.inputs(), task.outcomes()), time.perf_counter() - began


def _refitted(model: Any, task: Task, folds: list[Fold], step: Callable[[], None]) -> tuple[Entry, list[str]]:
    scores, seconds, last = cross_validate(model, task, folds, step)
    entry = Entry(scores, seconds, "k-fold" if isinstance(model, Bayesian) else "k-fold, from residuals")
    if not isinstance(last, Bayesian):
        return entry, []
    readout = last._fitted.readout
    is_approximate = last._fitted.count > LEARNING_ROWS or readout.approximation != "exact"
    return entry, [f"in a fold, {note[0].lower()}{note[1:]}" for note in readout.notes if is_approximate]


def _left_out(model: Estimator, task: Task) -> tuple[Entry, list[str]]:
    model, seconds = fitted_on(model, task)
    fitted = model._fitted
    held_out = LeaveOneOut.of(fitted, fitted.training_rows(task.inputs(), task.outcomes()))
    scores, pareto_k = leave_one_out_scores(held_out)
    closed_form = "loo, optimistic" if isinstance(model, Bayesian) else "loo, from residuals, optimistic"
    k_limit = pareto_k_limit(len(held_out.log_likelihood))
    entry = Entry(scores, seconds, closed_form if pareto_k is None else "psis-loo", pareto_k, k_limit)
    return entry, [*fitted.readout.notes, *filter(None, [held_out.note])]


def _ranking(scores: dict[str, Scores]) -> pd.DataFrame:
    pointwise = pd.DataFrame({name: each.log_density for name, each in scores.items()})
    # Stacking weights underflow on one extreme row, and are unchanged by a shift of any row.
    shifted = pointwise.sub(pointwise.max(axis=1), axis=0)
    if len(scores) > 1:
        table = stacks.compare({name: _elpd_data(shifted[name].to_numpy()) for name in scores})[
            ["rank", "dse", "weight"]
        ]
    else:
        table = pd.DataFrame({"rank": 0, "dse": 0.0, "weight": 1.0}, index=list(scores))
    table = table.astype({"rank": int, "dse": float, "weight": float})
    elpd = pointwise.sum()
    table = table.assign(elpd=elpd, se=pointwise.std(ddof=0) * np.sqrt(len(pointwise)), elpd_diff=elpd - elpd.max())
    return table[["rank", "elpd", "se", "elpd_diff", "dse", "weight"]]


def _elpd_data(pointwise: Array) -> Any:
    n = len(pointwise)
    return stacks.elpd_data(
        elpd=pointwise.sum(),
        se=pointwise.std() * np.sqrt(n),
        p=0.0,
        n_samples=1,
        n_data_points=n,
        scale="log",
        warning=False,
        good_k=0.7,
        elpd_i=xr.DataArray(pointwise, dims="row"),
        pareto_k=xr.DataArray(np.zeros(n), dims="row"),
    )


def _measures(scores: Scores, entry: Entry, task: Task) -> dict[str, Any]:
    measures: dict[str, Any]
    if scores.are_classes:
        measures = {"error_rate": scores.error_rate, "log_loss": -scores.log_density.mean()}
    else:
        names = ["rmse"] if len(scores.rmse) == 1 else [f"rmse[{name}]" for name in task.targets.outputs]
        measures = dict(zip(names, scores.rmse, strict=True)) | {"coverage": scores.coverage().mean()}
    measures |= {"fit_seconds": entry.seconds, "score": entry.kind}
    return measures if entry.pareto_k is None else measures | {"high_pareto_k": (entry.pareto_k > entry.k_limit).sum()}


def _cautions(entries: dict[str, Entry]) -> list[str]:
    cautions: list[tuple[str, type[Warning]]] = []
    kinds = sorted({entry.kind.split(",")[0] for entry in entries.values()})
    if len(kinds) > 1:
        message = (
            f"Kinds of score are mixed ({', '.join(kinds)}), and closed-form leave-one-out flatters a fit by about "
            'a nat for each hyperparameter; method="kfold" is fair to all.'
        )
        cautions.append((message, UserWarning))
    for name, entry in entries.items():
        if entry.pareto_k is not None and (n_high := (entry.pareto_k > entry.k_limit).sum()):
            message = f"{name}: Pareto k is above {entry.k_limit:.2g} for {n_high} rows, so its score is unreliable."
            cautions.append((message, SamplingWarning))
    for message, category in cautions:
        warn(message, category)
    return [message for message, _ in cautions]

"""Comparing models by how well they predict rows that they have not seen."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier

from ..errors import InputError, SamplingWarning, warn
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..export.leave_one_out import LeaveOneOut, pareto_k_limit
from ..linalg.arrays import Array
from ..stages import Step, steps
from ..table.censoring import split_survival
from ..table.frames import NO_INPUT, as_frame, as_targets, listing
from ..table.task import infer_task
from .cross_validation import CrossValidation, cross_validate, is_scored_as_bayesian
from .fitting import fitted_on, keyword_for, learner, likelihood_of, takes_censoring, takes_exposure
from .folds import FoldPlan, plan_folds
from .psis import leave_one_out_scores
from .ranking import least_scores, ranking
from .recalling import RECALLED, task_for
from .residuals import learn_warps
from .scores import Scores
from .separation import auc
from .suite import DEFAULT_SUITE, suite
from .task import TableLike, Task
from .warps import NoWarp, Warp


@dataclass(frozen=True, eq=False)
class Entry:
    scores: Scores
    seconds: float
    kind: str
    notes: list[str]
    pareto_k: Array | None = None
    k_limit: float = np.inf


@dataclass(frozen=True, eq=False)
class Comparison:
    table: pd.DataFrame
    scores: dict[str, Scores]
    """On the same rows for every model."""
    runs: dict[str, CrossValidation] = field(default_factory=dict)
    """Of the models that were refitted in folds."""


def compare(
    models: Mapping[str, BaseEstimator] | None,
    X: TableLike,
    y: ArrayLike,
    *,
    method: str = "kfold",
    folds: Any = 5,
    groups: ArrayLike | None = None,
    random_state: int | None = 0,
    progress: bool = False,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    entry: ArrayLike | None = None,
) -> pd.DataFrame:
    """Rank models by how well they predict rows that they have not seen.

    Parameters
    ----------
    models : dict or None
        Our estimators or any of scikit-learn's, by name. None is the default suite. They are not changed: each
        fold fits a clone, whose layer is refitted too unless it is wrapped in scikit-learn's `FrozenEstimator`.
    X : DataFrame or array
        The inputs, a row for each observation.
    y : Series, DataFrame or array
        The target: numbers, several columns of numbers, or labels.
    method : {"kfold", "loo"}
        "kfold" refits everything on common folds, which is fair to all. "loo" fits once: it is PSIS-LOO for a
        sampled fit, and a closed form that is optimistic for the others.
    folds : int, scikit-learn splitter, or list of (train, test) positions
        A number gives shuffled folds, or forward ones if `time` is given.
    groups : array, DataFrame or None
        Rows with equal values share a fold, and count as one unit in the standard errors. Of several factors, the
        first decides that. Models whose `fit` takes groups are given them.
    random_state : int or None
        Seeds the folds, and the default suite.
    progress : bool
        Whether to show a progress bar.
    time : array of numbers or dates, or None
        Each fold is predicted from earlier rows alone, and standard errors go by blocks of time.
    sample_weight : array or None
        Passed to the models that take it, and weights each row's score. Zero leaves a row out.
    exposure : array or None
        For counts and amounts: the time, area, number at risk or number of trials behind each row.
    censored : array or None
        1 or True where the true value is above y, -1 where it is below, and 0 or False where it is y; scikit-survival's
        (event, time) array can be y instead. Such a row is scored by the probability of lying beyond its bound. A model
        that takes no censoring is fitted to estimates in place of the bounds.
    entry : array or None
        When each row came under observation, as in `fit`. Its outcome is scored given that it lasted until then.

    Returns
    -------
    DataFrame
        Best first: `rank`, `elpd` (the log probability given to the held-out outcomes) and its `se`, `elpd_diff`
        from the best (at most 0) and its `dse`, the stacking `weight`; `rmse` and the `coverage` of 90% intervals,
        or `error_rate` and `log_loss`; `fit_seconds`; `score`, which says how each was scored; and for classes
        `auc`. With censoring, `rmse` is empty and `concordance` is added. `attrs["notes"]` says what was transformed or
        approximated.

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> models = {"BELM": be.BayesianELMRegressor(100, random_state=0), "Ridge": Ridge()}
    >>> list(be.compare(models, *make_friedman1(200, 5, noise=1.0, random_state=0)).index)
    ['BELM', 'Ridge']
    """
    named = models_by_name(models, X, y, random_state, censored)
    task = common_task(
        named,
        X,
        y,
        groups=groups,
        time=time,
        sample_weight=sample_weight,
        exposure=exposure,
        censored=censored,
        entry=entry,
    )
    plan = plan_for(named, task, method, folds, random_state)
    with steps(count_fits(named, task, plan, method), progress) as step:
        return run_comparison(named, task, plan, method, step).table


def models_by_name(
    models: Any, X: TableLike, y: ArrayLike, seed: int | None, censored: ArrayLike | None = None
) -> dict[str, BaseEstimator]:
    """From a dict of models, a single one, or None for the default suite."""
    if models is None:
        y, censored = split_survival(y, censored)
        has_classes = censored is None and infer_task(as_targets(y, len(as_frame(X))))[0] == "classification"
        models = suite(("1HNBKM",) if NO_INPUT in as_frame(X) else DEFAULT_SUITE, has_classes, seed)
    named = (
        {str(name): model for name, model in models.items()}
        if isinstance(models, Mapping)
        else {type(models).__name__: models}
    )
    if not named or not all(hasattr(model, "fit") and hasattr(model, "get_params") for model in named.values()):
        raise InputError('models must be a dict of estimators by name, such as {"ELM": ELMRegressor()}.')
    return named


def common_task(models: dict[str, BaseEstimator], X: TableLike, y: ArrayLike, **by_row: Any) -> Task:
    classifiers = [name for name, model in models.items() if is_classifier(model)]
    if 0 < len(classifiers) < len(models):
        raise InputError(f"Classifiers ({listing(classifiers)}) cannot be compared with regressors.")
    return task_for(models.values(), X, y, bool(classifiers), **by_row)


def plan_for(models: dict[str, BaseEstimator], task: Task, method: str, folds: Any, seed: int | None) -> FoldPlan:
    if method not in ("kfold", "loo"):
        raise InputError(f'method must be "kfold" or "loo"; got {method!r}.')
    if method == "loo":
        for is_given, what in (
            (task.groups is not None and "groups" not in task.recalled, "keep groups together"),
            (task.time is not None, "go forward in time"),
            (task.entry is not None, "be scored with late entry"),
            (hasattr(folds, "split") or hasattr(folds, "__iter__"), "follow a splitter"),
            (task.weights is not None and "weights" not in task.recalled, "be scored with weights"),
            (task.exposure is not None and "exposure" not in task.recalled, "be scored with exposures"),
        ):
            if is_given:
                raise InputError(f'Leaving out one row cannot {what}; use method="kfold".')
    needs_folds = any(_is_refitted(model, task, method) for model in models.values())
    return plan_folds(task, folds, seed) if needs_folds else FoldPlan(is_random=True)


def _is_refitted(model: BaseEstimator, task: Task, method: str) -> bool:
    if method == "kfold" or task.groups is not None:
        return True
    return not isinstance(model, Estimator if task.censored is None else Bayesian)


def count_fits(models: dict[str, BaseEstimator], task: Task, plan: FoldPlan, method: str) -> int:
    return sum(len(plan.folds) if _is_refitted(model, task, method) else 1 for model in models.values())


def run_comparison(
    models: dict[str, BaseEstimator], task: Task, plan: FoldPlan, method: str, step: Step, keep_fits: bool = False
) -> Comparison:
    if any(isinstance(learner(model), Bayesian) for model in models.values()):
        import_module("..graphs.backend", __package__)  # Or the first model's time would include importing PyMC.
    entries: dict[str, Entry] = {}
    runs: dict[str, CrossValidation] = {}
    likelihoods: list[list[str]] = []
    warps = None
    # The Bayesian models go first, since their choice of likelihood decides what the others are offered.
    for name, model in sorted(models.items(), key=lambda item: not is_scored_as_bayesian(item[1], task)):
        step(name, 0)
        try:
            if not _is_refitted(model, task, method):
                entries[name], chosen = _left_out(model, task)
                likelihoods += [[chosen] * len(plan.folds)] if chosen else []
                step(name, 1)
                continue
            if warps is None and not is_scored_as_bayesian(model, task) and not task.has_classes:
                warps = _offered_warps(task, plan, likelihoods)
            runs[name] = cross_validate(model, task, plan, partial(step, name, 1), warps, keep_fits)
            entries[name] = _refitted(model, task, runs[name])
            likelihoods += [runs[name].likelihoods] if runs[name].likelihoods else []
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            is_raw = not isinstance(model, Estimator) and any(kind.kind not in "biuf" for kind in task.table.X.dtypes)
            hint = " If it cannot take text or dates, pass make_pipeline(be.IdentityLayer(), model)." * is_raw
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(f"{name} could not be fitted and scored: {cause}.{hint}") from error
    return _tabulated({name: entries[name] for name in models}, runs, task, plan)


def _offered_warps(task: Task, plan: FoldPlan, likelihoods: list[list[str]]) -> list[Sequence[Warp]]:
    """A transform of the target, in each fold where a Bayesian model had more than a plain Gaussian to help it."""
    return [
        learn_warps(task, train)
        if any(chosen[k] != "gaussian" for chosen in likelihoods)
        else [NoWarp()] * len(task.targets.outputs)
        for k, (train, _) in enumerate(plan.folds)
    ]


def _refitted(model: BaseEstimator, task: Task, run: CrossValidation) -> Entry:
    notes = [f"in a fold, {note[0].lower()}{note[1:]}" for note in run.notes]
    if run.transforms:
        notes.append(
            f"fitted to a transform of the target (most often {Counter(run.transforms).most_common(1)[0][0]}), "
            "to match the Bayesian models' choice of likelihood."
        )
    if task.weights is not None and keyword_for(model, "sample_weight") is None:
        notes.append("its fit takes no weights, so they count only in its score.")
    if task.exposure is not None and isinstance(learner(model), Bayesian) and not takes_exposure(model):
        notes.append(
            "fitted to the rate, since an exposure needs a likelihood for counts and a search's default scoring."
        )
    if task.censored is not None and not takes_censoring(model):
        notes.append(
            "unable to take censoring, so each bound among the training rows was replaced by an estimate from a "
            "censored linear regression. The scoring is the same for all models."
        )
    kind = "k-fold" if is_scored_as_bayesian(model, task) else "k-fold, from residuals"
    return Entry(run.scores, float(np.median(run.seconds)), kind, notes)


def _left_out(model: Estimator, task: Task) -> tuple[Entry, str | None]:
    """The entry and, for a Bayesian model, its likelihood."""
    model, seconds = fitted_on(model, task)
    fitted = model._fitted
    held_out = LeaveOneOut.of(fitted, fitted.training_rows(task.inputs(), task.outcomes()))
    scores, pareto_k = leave_one_out_scores(held_out, task.bins if not task.has_classes else None)
    closed_form = "loo, optimistic" if isinstance(model, Bayesian) else "loo, from residuals, optimistic"
    notes = [note for note in [*model.notes_, held_out.note] if note and note not in model.hidden_._encoder.notes]
    k_limit = pareto_k_limit(len(held_out.log_likelihood))
    entry = Entry(scores, seconds, closed_form if pareto_k is None else "psis-loo", notes, pareto_k, k_limit)
    return entry, likelihood_of(model) if isinstance(model, Bayesian) else None


def _tabulated(entries: dict[str, Entry], runs: dict[str, CrossValidation], task: Task, plan: FoldPlan) -> Comparison:
    common = reduce(np.intersect1d, (entry.scores.positions for entry in entries.values()))
    scores = {name: entry.scores[np.isin(entry.scores.positions, common)] for name, entry in entries.items()}
    scores = {name: each.weighted(task.weights, plan.blocks(task, each.positions)) for name, each in scores.items()}
    notes = [f"{name}: {note}" for name, entry in entries.items() for note in entry.notes]
    for name, each in scores.items():
        least = least_scores(task, each.positions)
        scores[name] = replace(each, log_density=np.fmax(each.log_density, least))
        if len(strays := np.flatnonzero(scores[name].log_density <= least)):
            n_rows, first = len(np.unique(each.positions[strays])), strays[0]
            notes.append(
                f"{name}: the outcome was all but impossible in {n_rows:,} row{'s' * (n_rows > 1)} "
                f"(first: row {task.inputs().index[each.positions[first]]}); such a row counts as a stray value, "
                f"{least[first]:.1f} in any model's ELPD."
            )
    table = ranking(scores).join(
        pd.DataFrame({name: _measures(scores[name], entries[name], task) for name in entries}).T.infer_objects()
    )
    table.attrs["notes"] = notes + _notes_on_rows(task, plan, len(np.unique(common))) + _cautions(entries)
    return Comparison(table, scores, runs)


def _notes_on_rows(task: Task, plan: FoldPlan, n_scored: int) -> list[str]:
    notes = []
    if n_scored < len(task.counted):
        if not plan.folds:
            why = "a random sample"
        elif plan.is_cut_short:
            why = f"{'one fold is' if len(plan.folds) == 1 else f'{len(plan.folds)} folds are'} enough at this size"
        else:
            why = "the rest could not be held out" if plan.time is None else "the earliest have no past to learn from"
        notes.append(f"Scores cover {n_scored:,} of the {len(task.counted):,} rows: {why}.")
    if n_partial := int(task.table.y.isna().any(axis=1).sum()):
        notes.append(f"Rows that lack one of the targets ({n_partial:,}) were left out of the comparison.")
    if task.censored is not None:
        notes.append(
            f"Censored rows ({np.count_nonzero(task.censored[task.counted]):,}) are scored by the probability of lying "
            "beyond their bound. Their errors are unknown, so there is no RMSE, and in the coverage each takes a "
            "random place beyond its bound, by the model's own distribution."
        )
    units = ["by group"] * (task.groups is not None) + ["by block of time"] * (plan.time is not None)
    if task.group_labels is not None and task.group_labels.shape[1] > 1:
        notes.append(f"Rows were held out by {task.group_labels.columns[0]!r}, the first of the factors.")
    if units:
        notes.append(f"Standard errors are {' or '.join(units)}{', whichever is larger' * (len(units) > 1)}.")
    if task.copies is not None:
        n_copies = len(task) - len(np.unique(task.copies))
        notes.append(f"{n_copies:,} rows are exact copies of others, and were held out together with them.")
    if task.recalled:
        recalled = " and ".join(RECALLED[name] for name in task.recalled)
        notes.append(f"The rows have the {recalled} that a fitted model was given for them.")
    return notes


def _measures(scores: Scores, entry: Entry, task: Task) -> dict[str, Any]:
    measures: dict[str, Any]
    if scores.are_classes:
        measures = {"error_rate": scores.error_rate, "log_loss": -scores.average(scores.log_density)}
    else:
        names = ["rmse"] if len(scores.rmse) == 1 else [f"rmse[{name}]" for name in task.targets.outputs]
        measures = dict(zip(names, scores.rmse, strict=True)) | {"coverage": scores.coverage().mean()}
    measures |= {"fit_seconds": entry.seconds, "score": entry.kind}
    if entry.pareto_k is not None:
        measures["high_pareto_k"] = (entry.pareto_k > entry.k_limit).sum()
    if scores.censored is not None:
        measures["concordance"] = scores.concordance
    return measures | {"auc": auc(scores)} if scores.are_classes else measures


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

"""K-fold scores, with everything refitted in each fold."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from ..estimators.base import Estimator
from ..estimators.families import Bayesian, KernelMachine
from ..linalg.arrays import Indices
from .fitting import (
    as_given,
    expected,
    fit_clone,
    for_every_class,
    learner,
    learner_inputs,
    likelihood_of,
    quiet_repairs,
    takes_censoring,
    takes_exposure,
)
from .folds import Fold, FoldPlan
from .imputation import with_bounds_imputed
from .residuals import PointPredictions, rates, scored, unwarped, warped
from .scores import Scores
from .task import Task
from .warps import NoWarp, Warp, own_warp, transforms_target

_KEPT_TEST_ROWS = 2_000
"""Kernel machines are large, so those of the folds are kept only until they have this many held-out rows."""
_FEWEST_RESIDUALS = 5
_APPROXIMATED = ("were learned on", "was learned on", "nearest training rows", "inducing points")
_LOG_LINKS = ("poisson", "gamma", "tweedie")


@dataclass(eq=False)
class CrossValidation:
    """One model's run through the folds."""

    scores: Scores = field(init=False)
    seconds: list[float] = field(default_factory=list)
    likelihoods: list[str] = field(default_factory=list)
    """What each fold's model chose, if it is Bayesian."""
    transforms: list[str] = field(default_factory=list)
    """The transforms of the target that we fitted it to, in words."""
    notes: list[str] = field(default_factory=list)
    """Of the last fold's model, if it was approximated."""
    fits: list[tuple[BaseEstimator, Fold]] = field(default_factory=list)


def cross_validate(
    model: BaseEstimator,
    task: Task,
    plan: FoldPlan,
    step: Callable[[], None] = lambda: None,
    warps: Sequence[Sequence[Warp]] | None = None,
    keep_fits: bool = False,
) -> CrossValidation:
    """`warps` holds each fold's transform of each output, for a regressor with no distribution of its own."""
    run, has_own = CrossValidation(), has_own_distribution(model, task)
    parts: list[Any] = []
    for k, (train, test) in enumerate(plan.folds):
        if not takes_censoring(model):
            with_bounds_imputed(task, train)  # Or the first such model's time would include it.
        began = time.perf_counter()
        fitted = _fit(model, task, train, used := warps[k] if warps and not has_own else None)
        run.seconds.append(time.perf_counter() - began)
        parts.append(score_fitted(fitted, task, test) if has_own else _predict(fitted, task, (train, test), used))
        if has_own and isinstance(inner := learner(fitted), Bayesian):
            run.likelihoods.append(likelihood_of(inner))
            run.notes = _approximation_notes(inner)
        if not has_own and parts[-1].are_medians:
            run.transforms += [warp.name for warp in parts[-1].warps if warp.name]
        most_kept = _KEPT_TEST_ROWS * (1 if isinstance(model, KernelMachine) else 5)
        if keep_fits and sum(len(fold[1]) for _, fold in run.fits) < most_kept:
            run.fits.append((fitted, (train, test)))
        step()
    run.scores = Scores.joined(parts if has_own else _with_doubt(model, task, plan, parts))
    return run


def has_own_distribution(model: BaseEstimator, task: Task) -> bool:
    return isinstance(model, Estimator) if task.has_classes else is_scored_as_bayesian(model, task)


def is_scored_as_bayesian(model: BaseEstimator, task: Task) -> bool:
    """A pipeline or search is too, if it hands the exposure or the censoring to a Bayesian model."""
    if isinstance(model, Bayesian):
        return True
    if task.censored is not None:
        return takes_censoring(model) and (task.exposure is None or takes_exposure(model))
    return task.exposure is not None and takes_exposure(model)


def score_fitted(model: BaseEstimator, task: Task, rows: Indices) -> Scores:
    """One of our fitted models, by its own predictive distribution."""
    given: dict[str, Any] = (
        {} if task.exposure is None or not takes_exposure(model) else {"exposure": task.exposure[rows]}
    )
    if isinstance(model, Bayesian) and task.group_labels is not None and (others := list(model._fitted.factors[1:])):
        # A row that is new in the first factor may be of a known group in another.
        given["groups"] = task.group_labels.iloc[rows][others]
    with quiet_repairs():
        predictive = learner(model).predictive(learner_inputs(model, as_given(task.inputs(rows))), **given)
    if task.has_classes:
        proba = for_every_class(predictive.proba, model, task)
        return Scores.of_classes(rows, task.truth(rows), proba, predictive.extrapolated)
    # The task's bins say what each outcome stands for, the same for every model.
    smooth = predictive._unrounded()
    return Scores.of_values(
        rows, task.truth(rows), smooth, task.bins, smooth.extrapolated, task.censoring(rows), task.entries(rows)
    )


def _approximation_notes(model: Bayesian) -> list[str]:
    return [note for note in model._fitted.readout.notes if any(words in note for words in _APPROXIMATED)]


def _has_log_link(model: BaseEstimator) -> bool:
    """Such a model already suits a skewed target, and would refuse the negative values of a transformed one."""
    inner = [model, *model.get_params().values()]
    return any(
        any(link in each for link in _LOG_LINKS)
        if isinstance(each, str)
        else hasattr(each, "predict") and hasattr(each, "__sklearn_tags__") and get_tags(each).target_tags.positive_only
        for each in inner
    )


def _learns_warped(model: BaseEstimator, warps: Sequence[Warp] | None) -> bool:
    return any(warp.name for warp in warps or ()) and transforms_target(model) is None and not _has_log_link(model)


def _fit(model: BaseEstimator, task: Task, train: Indices, warps: Sequence[Warp] | None) -> BaseEstimator:
    if warps is None or not _learns_warped(model, warps):
        return fit_clone(model, task, train)
    task = with_bounds_imputed(task, train)
    y = task.table.y.iloc[train]
    y = pd.DataFrame(warped(warps, rates(task, train)), y.index, y.columns)
    return fit_clone(model, task, train, y.iloc[:, 0] if task.flat else y)


def _predict(fitted: BaseEstimator, task: Task, fold: Fold, warps: Sequence[Warp] | None) -> PointPredictions:
    train, test = fold
    values, far = expected(fitted, task.inputs(test)), np.zeros(len(test), dtype=bool)
    if task.has_classes:
        return PointPredictions(test, for_every_class(values, fitted, task), far)
    if isinstance(fitted, Estimator):
        with quiet_repairs():
            far = fitted.predictive(as_given(task.inputs(test))).extrapolated
    if warps is not None and _learns_warped(fitted, warps):
        return PointPredictions(test, unwarped(warps, values), far, warps, are_medians=True)
    if (regressor := transforms_target(fitted)) is not None:
        warps = [own_warp(regressor, rates(task, train), output) for output in range(values.shape[1])]
    return PointPredictions(test, values, far, warps or [NoWarp()] * values.shape[1])


def _with_doubt(model: BaseEstimator, task: Task, plan: FoldPlan, parts: list[PointPredictions]) -> list[Scores]:
    """A fold borrows the errors of its own training rows alone, so a forward fold learns nothing from later rows."""
    if len(parts) == 1 and plan.time is None and len(parts[0].positions) >= 2 * _FEWEST_RESIDUALS:
        halves = parts[0][::2], parts[0][1::2]
        return [scored(task, own, other) for own, other in (halves, halves[::-1])]
    joined = PointPredictions(
        np.concatenate([part.positions for part in parts]),
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.extrapolated for part in parts]),
    )
    found = []
    for own, (train, _) in zip(parts, plan.folds, strict=True):
        others = joined[np.isin(joined.positions, train)]
        if len(others.positions) < min(_FEWEST_RESIDUALS, len(train)):
            others = _inner_predictions(model, task, plan, train, own)
        found.append(scored(task, own, others))
    return found


def _inner_predictions(
    model: BaseEstimator, task: Task, plan: FoldPlan, train: Indices, own: PointPredictions
) -> PointPredictions:
    fold = plan.inner_fold(task, train)
    if len(fold[0]) < 2 or (task.has_classes and not np.ptp(task.truth(fold[0]))):
        fold = train, train  # Too few rows to spare any, so the errors are those of the training rows.
    return _predict(_fit(model, task, fold[0], own.warps), task, fold, own.warps)

"""Fitting and asking any model on some rows of a task: ours or scikit-learn's, alone or in a pipeline or a search."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..errors import DataWarning
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..linalg.arrays import Array
from ..stack.proposals import allows_exposure
from ..table.frames import is_named
from .imputation import with_bounds_imputed
from .recalling import is_fitted_on
from .task import Rows, TableLike, Task

_BY_ROW = ("sample_weight", "groups", "exposure", "censored", "entry")


def is_search(model: BaseEstimator) -> bool:
    return all(hasattr(model, name) for name in ("estimator", "cv", "refit"))


def nested(model: BaseEstimator) -> list[BaseEstimator]:
    """The model, what it ends in or searches over, and so on down to the estimator that does the learning."""
    if isinstance(model, Pipeline):
        return [model, *nested(model[-1])]
    if is_search(model):
        return [model, *nested(getattr(model, "best_estimator_", model.estimator))]
    return [model]


def learner(model: BaseEstimator) -> BaseEstimator:
    return nested(model)[-1]


def learner_inputs(fitted: BaseEstimator, X: TableLike) -> TableLike:
    """X as it reaches the `learner`."""
    for each in nested(fitted):
        if isinstance(each, Pipeline) and len(each) > 1:
            X = each[:-1].transform(X)
    return X


def clone_with_requests(model: BaseEstimator) -> BaseEstimator:
    """A clone for metadata routing, which refuses to guess who wants the weights, groups, exposures and censoring.

    Where the user has not said, they go to whatever predicts or scores, and to no transformer.
    """
    copied = deepcopy(clone(model))  # A clone shares its frozen estimators.
    for part in (copied, *copied.get_params().values()):
        if not isinstance(part, BaseEstimator):
            continue
        # A meta-estimator's own method would give the requests of its parts.
        own = BaseEstimator.get_metadata_routing(part)
        for method in ("fit", "score"):
            requests = getattr(own, method).requests
            if unstated := [name for name in _BY_ROW if requests.get(name, False) is None]:
                getattr(part, f"set_{method}_request")(**dict.fromkeys(unstated, hasattr(part, "predict")))
        if is_search(part) and isinstance(part.scoring, str):
            part.scoring = get_scorer(part.scoring).set_score_request(sample_weight=True)
    return copied


def as_given(X: pd.DataFrame) -> pd.DataFrame | np.ndarray:
    return X if is_named(X) else X.to_numpy()


def _is_routed(model: BaseEstimator) -> bool:
    return get_config()["enable_metadata_routing"] and not isinstance(model, Estimator)


def keyword_for(model: BaseEstimator, name: str) -> str | None:
    """The keyword by which `model.fit` hands `name` to the estimator that does the learning, if that takes it."""
    if _is_routed(model):
        routing = get_routing_for_object(clone_with_requests(model))
        return name if has_fit_parameter(model, name) or routing.consumes("fit", [name]) else None
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return (inner := keyword_for(last, name)) and f"{step}__{inner}"
    if isinstance(model, TransformedTargetRegressor):
        return keyword_for(model.regressor, name) if model.regressor is not None else None
    if is_search(model):
        # A search keeps the groups for its own splitter.
        return name if name == "groups" and hasattr(model.cv, "split") else keyword_for(model.estimator, name)
    return name if has_fit_parameter(model, name) else None


def takes_exposure(model: BaseEstimator) -> bool:
    """Every other model learns the count per unit of exposure."""
    *wrappers, inner = nested(model)
    if not wrappers or not isinstance(inner, Bayesian):
        return isinstance(inner, Bayesian)
    # scikit-learn's scorers call `predict` with X alone.
    return allows_exposure(inner.likelihood) and all(each.scoring is None for each in wrappers if is_search(each))


def takes_censoring(model: BaseEstimator) -> bool:
    """A search does not, since its scorer would take the bounds for values."""
    *wrappers, inner = nested(model)
    return isinstance(inner, Bayesian) and not any(map(is_search, wrappers))


def fit_clone(model: BaseEstimator, task: Task, rows: Rows = slice(None), y: ArrayLike | None = None) -> BaseEstimator:
    """A copy fitted on these rows, with whichever of their weights, groups, exposures and censoring it takes."""
    if not takes_censoring(model):
        task = with_bounds_imputed(task, rows)
    weights, exposure = (None if each is None else each[rows] for each in (task.weights, task.exposure))
    if exposure is not None and not takes_exposure(model):
        # A rate seen over a longer exposure is known more precisely.
        weights = exposure / exposure.mean() * (1.0 if weights is None else weights)
        y, exposure = task.outcomes(rows).div(exposure, axis=0) if y is None else y, None
    given = {"sample_weight": weights, "groups": _groups_for(model, task, rows)}
    if takes_censoring(model):
        given |= {"censored": task.censoring(rows), "entry": task.entries(rows)}
    # Only metadata routing takes an exposure to a search's scorer.
    is_routing = _is_routed(model) or (exposure is not None and any(map(is_search, nested(model))))
    with warnings.catch_warnings(), config_context(enable_metadata_routing=is_routing):
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        # Each fold would name the same row again.
        warnings.filterwarnings("ignore", "Row .* may be a slip", DataWarning)
        options = {key: each for name, each in given.items() if each is not None and (key := keyword_for(model, name))}
        if exposure is not None:
            options[keyword_for(model, "exposure") or "exposure"] = exposure
        fresh = clone_with_requests(model) if options and _is_routed(model) else clone(model)
        return fresh.fit(as_given(task.inputs(rows)), task.outcomes(rows) if y is None else y, **options)


def _groups_for(model: BaseEstimator, task: Task, rows: Rows) -> np.ndarray | pd.DataFrame | None:
    """Ours take every factor that varies among these rows, and other models only the first."""
    if task.groups is None or not np.ptp(task.groups[rows]):
        return None
    if task.group_labels is None or not isinstance(model, Estimator):
        return task.groups[rows]
    factors = task.group_labels.iloc[rows]
    return factors.loc[:, factors.nunique() > 1]


def fitted_on(model: BaseEstimator, task: Task) -> tuple[BaseEstimator, float]:
    """The model itself if these are its training rows, or else a fitted copy and the seconds that it took."""
    if is_fitted_on(model, task) and model._is_up_to_date:
        return model, np.nan
    began = time.perf_counter()
    return fit_clone(model, task), time.perf_counter() - began


@contextmanager
def quiet_repairs() -> Iterator[None]:
    """Held-out and shuffled rows hold rare categories and empty cells that the training rows lacked."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        yield


def unit_exposure(model: BaseEstimator) -> dict[str, float]:
    """The keyword that makes a model that was fitted with an exposure predict its rate."""
    return {"exposure": 1.0} if isinstance(model, Estimator) and model._fitted.readout.takes_exposure else {}


def horizon_of(model: BaseEstimator) -> float | None:
    inner = learner(model)
    return inner._fitted.horizon if isinstance(inner, Bayesian) and not unit_exposure(inner) else None


def expected(model: BaseEstimator, X: pd.DataFrame, is_restricted: bool = True) -> Array:
    """The mean of each output, per unit of any exposure, or the probability of each of the model's own classes.

    The mean of a censored time would rest on what no row showed, so it is restricted to the model's horizon.
    """
    with quiet_repairs():
        if per_unit := unit_exposure(inner := learner(model)):
            return inner.predict(learner_inputs(model, as_given(X)), **per_unit).reshape(len(X), -1)
        if is_restricted and (horizon := horizon_of(model)) is not None:
            return inner.predictive(learner_inputs(model, as_given(X))).restricted_mean(horizon).reshape(len(X), -1)
        if not hasattr(model, "classes_"):
            return np.asarray(model.predict(as_given(X)), dtype=float).reshape(len(X), -1)
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(as_given(X)))
        return (np.asarray(model.predict(as_given(X)))[:, None] == model.classes_).astype(float)


def for_every_class(proba: Array, model: BaseEstimator, task: Task) -> Array:
    """With a column of zeros for each class that the model's training rows lacked."""
    classes = pd.Index(task.targets.classes, dtype=object)  # type: ignore[union-attr]
    widened = np.zeros((len(proba), len(classes)))
    widened[:, classes.get_indexer(pd.Index(model.classes_, dtype=object))] = proba
    return widened


def likelihood_of(model: Bayesian) -> str:
    """Its name or, where several targets differ, their names."""
    return ", ".join(np.atleast_1d(model.likelihood_))

"""Reaching the estimator inside one of scikit-learn's pipelines or searches."""

from copy import deepcopy
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

_BY_ROW = ("sample_weight", "groups", "exposure", "censored")


def is_search(model: Any) -> bool:
    return all(hasattr(model, name) for name in ("estimator", "cv", "refit"))


def nested(model: Any) -> list[Any]:
    """The model, what it ends in or searches over, and so on down to the estimator that does the learning."""
    if isinstance(model, Pipeline):
        return [model, *nested(model[-1])]
    if is_search(model):
        return [model, *nested(getattr(model, "best_estimator_", model.estimator))]
    return [model]


def learner(model: Any) -> Any:
    return nested(model)[-1]


def learner_inputs(fitted: Any, X: Any) -> Any:
    """X as it reaches the `learner`."""
    for each in nested(fitted):
        if isinstance(each, Pipeline) and len(each) > 1:
            X = each[:-1].transform(X)
    return X


def clone_with_requests(model: Any) -> Any:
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

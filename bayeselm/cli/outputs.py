"""The columns that `predict` writes for each row."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from ..comparison.fitting import horizon_of
from ..errors import DataWarning
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..explanation.contributions import contributions, explained_outputs
from ..explanation.probing import output_names
from ..likelihoods.predictive import ClassPredictive, Predictive
from .files.dataset import beside
from .files.names import find_column, folded
from .files.reading import FileTable
from .new_rows import LABELS, Request, split_identifiers
from .roles import amounts


def predictive_for(model: Any, request: Request, frame: pd.DataFrame) -> tuple[Any, pd.DataFrame, dict[str, Any]]:
    """The distribution; and the inputs, and the other arguments, that gave it."""
    given: dict[str, Any] = {}
    roles = [*request.groups]
    if isinstance(request.exposure, str):
        given["exposure"] = amounts(frame[request.exposure], "--exposure")
        roles.append(request.exposure)
    elif request.exposure is not None:
        given["exposure"] = request.exposure
    if request.entry is not None:
        given["entry"] = amounts(frame[find_column(request.entry, frame.columns, "--entry")], "--entry")
        roles.append(request.entry)
    if request.groups:
        factors = {folded(name): name for name in model._fitted.factors}
        given["groups"] = pd.DataFrame(
            {factors.get(folded(name), name): frame[LABELS + name] for name in request.groups}
        )
    inputs = frame.drop(columns=[LABELS + name for name in request.label_flags])
    if not model.hidden_._encoder.named:
        inputs = inputs.drop(columns=[find_column(name, inputs.columns, "The column") for name in roles])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # The same words come back as notes.
        return model.predictive(inputs, **given), inputs, given


def predictions(model: Any, request: Request, table: FileTable) -> FileTable:
    carried, inputs = split_identifiers(table.frame, request.identifiers)
    predictive, inputs, given = predictive_for(model, request, inputs)
    columns = _of_classes(predictive) if is_classifier(model) else _of_numbers(model, request, predictive)
    results = pd.DataFrame(columns | {"extrapolated": predictive.extrapolated}, index=table.frame.index)
    if is_classifier(model) and isinstance(model, Bayesian):
        results = beside(results, credible_columns(predictive, request.prob, results.index))
    if request.explain:
        in_groups = _explained(model, predictive) if request.groups else None
        results = beside(results, contribution_columns(model, inputs, given.get("exposure", 1.0), in_groups))
    return table._replace(frame=beside(carried, results), notes=(*table.notes, *predictive.notes))


def _of_classes(predictive: ClassPredictive) -> dict[str, np.ndarray]:
    chances = {f"probability_{label}": predictive.proba[:, c] for c, label in enumerate(predictive.classes)}
    return {"prediction": predictive.classes[predictive.proba.argmax(axis=1)]} | chances


def _of_numbers(model: Estimator, request: Request, predictive: Predictive) -> dict[str, np.ndarray]:
    fitted, (lower, upper) = model._fitted, predictive.interval(request.prob)
    parts: dict[str, np.ndarray] = {
        "prediction": predictive.mean,
        "std": predictive.std,
        "lower": lower,
        "upper": upper,
    }
    if fitted.has_censoring:  # The mean then rests on a tail that was not observed.
        parts["median"] = predictive.quantile(0.5)
    if (horizon := horizon_of(model)) is not None:
        parts[f"mean_up_to_{horizon:g}"] = predictive.restricted_mean(horizon)
        for name in ("prediction", "median", "upper"):
            parts[f"{name}_beyond_follow_up"] = parts[name] > fitted.follow_up
    parts |= {f"probability_above_{value:.15g}": 1.0 - predictive.cdf(value) for value in request.above}
    prefixes = [""] if len(fitted.targets.outputs) == 1 else [f"{name}_" for name in fitted.targets.outputs]
    return {
        prefix + part: values.reshape(len(lower), -1)[:, m]
        for m, prefix in enumerate(prefixes)
        for part, values in parts.items()
    }


def _explained(model: Estimator, predictive: Any) -> np.ndarray:
    """What the contributions add up to."""
    if is_classifier(model):
        return predictive.proba
    return predictive.mean if (horizon := horizon_of(model)) is None else predictive.restricted_mean(horizon)


def contribution_columns(
    model: Estimator, inputs: pd.DataFrame, exposure: ArrayLike, in_groups: ArrayLike | None = None
) -> pd.DataFrame:
    """A baseline and each input's contribution: to every output, or to the probability of `explained_class`.

    `in_groups` are the predictions given each row's group. What that adds is a contribution too.
    """
    probe, parts = contributions(model, inputs)
    parts *= np.reshape(np.asarray(exposure, dtype=float), (-1, 1, 1))
    names = ["baseline", *(f"contribution_{name}" for name in probe.used)]
    parts, outputs = parts[:, [0, *(1 + j for j in probe.used.values())]], output_names(model, parts.shape[2])
    if in_groups is not None:
        own = np.reshape(in_groups, (len(parts), -1)) - parts.sum(axis=1)
        parts, names = np.concatenate([parts, own[:, None]], axis=1), [*names, "group_contribution"]
    if hasattr(model, "classes_"):
        picked = explained_outputs(model, parts)
        table = pd.DataFrame(parts[np.arange(len(parts)), :, picked], inputs.index, names)
        table.insert(0, "explained_class", model.classes_[picked])
        return table
    prefixes = [""] if len(outputs) == 1 else [f"{output}_" for output in outputs]
    return pd.DataFrame(
        np.hstack(list(parts.transpose(2, 0, 1))), inputs.index, [a + b for a in prefixes for b in names]
    )


def credible_columns(predictive: ClassPredictive, prob: float, index: pd.Index) -> pd.DataFrame:
    """The ends of each class's probability's credible interval."""
    ends = dict(zip(("lower", "upper"), predictive.proba_interval(prob), strict=True))
    columns = {f"{end}_{label}": ends[end][:, c] for c, label in enumerate(predictive.classes) for end in ends}
    return pd.DataFrame(columns, index=index)

"""Choosing the one model that a report recommends, and saying in plain words what each model is."""

import sys
from collections.abc import Collection
from itertools import accumulate, chain

import numpy as np
from sklearn.base import BaseEstimator

from ..comparison.comparison import Comparison
from ..comparison.fitting import keyword_for, takes_censoring, takes_exposure
from ..comparison.ranking import is_within_noise
from ..comparison.scores import Scores
from ..comparison.suite import BASELINES, YARDSTICKS
from ..comparison.task import Task
from ..comparison.trees import BoostedTrees
from ..estimators.base import Estimator
from ..estimators.families import Bayesian, KernelMachine
from ..hidden.context import ContextRBF
from ..hidden.radial import FuzzyRBF, RandomRBF
from ..hidden.random import IdentityLayer
from ..kernels.base import Kernel
from ..members.bayesian import BayesianMember
from .blocks import in_words

_MUCH_MORE_ERROR = 1.5
_FEATURES: dict[type, str] = {
    ContextRBF: "features found by clustering rows with similar targets",
    FuzzyRBF: "features found by clustering the inputs",
    RandomRBF: "bell-shaped features placed at random",
}
_LIKELIHOODS = {
    "gaussian": "errors follow a bell curve",
    "student-t": "most errors are small but a few are large, and those few are not allowed to drag the fit",
    "lognormal": "errors are proportional to the value, which is never negative",
    "box-cox": "errors grow with the value and lean upwards",
    "logit-normal": "the target is a share between 0 and 1",
    "poisson": "the target is a count that varies by chance alone",
    "negative-binomial": "the target is a count that varies more than chance alone would make it",
    "binomial": "the target is a number of successes out of a known number of trials",
    "gamma": "the target is a positive amount whose errors are proportional to its mean",
    "hurdle": "the target is either zero or a positive amount, and each has a model of its own",
    "flexible baseline": "the survival curve may take any shape, and may level off",
    "categorical": "each row falls in one of several classes",
    "ordinal": "the classes lie in an order",
}
_PARTS = {
    "linear": "straight-line trends",
    "smooth": "smooth curves",
    "additive": "steps in single inputs",
    "rough": "steps that depend on several inputs",
    "forest": "a forest of decision trees",
    "components": "straight-line trends along combinations of the inputs",
    "year": "a yearly cycle",
    "week": "a weekly cycle",
    "day": "a daily cycle",
    "level": "a level that drifts",
    "trend": "a trend that drifts",
    "group_slopes": "each group's own slopes",
    "group_curves": "each group's own curves",
}
_MEMBERS = {
    "linear": "A Bayesian linear model",
    "plain gaussian": "A Bayesian model with normal errors, and no allowance for rounded or piled values",
    "smooth": "A Gaussian process with one smooth kernel",
    "forest": "A forest of decision trees",
    "boosted trees": "Gradient-boosted decision trees",
    "shocks": "An allowance for rare, large departures, so that means and totals include them",
}


def recommended(
    models: dict[str, BaseEstimator], comparison: Comparison, task: Task, failed: Collection[str] = ()
) -> str:
    """The best of the models that can be had just as they were scored, unless one as good is easier to trust.

    The linear baseline is preferred within one standard error, and a Bayesian model within two. One that `failed` a
    check gives way to any within two that did not. Forward folds are too few to show that a line is enough, so there
    the default comes first. However wide the standard error, no model with much more error counts as a tie.
    """
    ranked = list(comparison.table.index)
    candidates = [name for name in ranked if not why_unavailable(name, models[name], comparison, task)] or ranked
    gaps = {name: gap_between(comparison, candidates[0], name) for name in candidates}
    tied = {name: _typical_error(comparison.scores[name]) for name, gap in gaps.items() if is_within_noise(*gap)}
    candidates = [name for name, error in tied.items() if not error > _MUCH_MORE_ERROR * min(tied.values())]
    gaps = {name: gaps[name] for name in candidates}
    if task.time is not None and (defaults := [name for name in candidates if _is_default(models[name])]):
        return defaults[0]
    if sound := {name: gap for name, gap in gaps.items() if name not in failed}:
        candidates, gaps = list(sound), sound
    simple = [name for name, (gap, error) in gaps.items() if name in BASELINES and is_within_noise(gap, error / 2)]
    bayesian = [name for name in candidates if isinstance(models[name], Bayesian)]
    return [*simple, *bayesian, *candidates][0]


def _typical_error(scores: Scores) -> float:
    """The geometric mean of the RMSEs. Classes and censored rows have none."""
    return np.nan if scores.are_classes else float(np.prod(scores.rmse) ** (1.0 / len(scores.rmse)))


def _is_default(model: BaseEstimator) -> bool:
    return isinstance(model, KernelMachine) and model._plan.is_stacked


def gap_between(comparison: Comparison, leader: str, follower: str) -> tuple[float, float]:
    """In ELPD, with its standard error."""
    first, second = comparison.scores[leader], comparison.scores[follower]
    return first.total(first.log_density - second.log_density)


def why_unavailable(name: str, model: BaseEstimator, comparison: Comparison, task: Task) -> str:
    """A clause on why fitting this model would not give a model file of what was scored, or nothing."""
    if name in YARDSTICKS and not isinstance(model, Estimator):
        return "is scikit-learn's and cannot be saved as a bayeselm model"
    if task.censored is not None and not takes_censoring(model):
        return "takes no censored rows, and was fitted to estimates of them instead"
    if name in comparison.runs and comparison.runs[name].transforms:
        return "did so only with a transformed target, which it does not apply by itself"
    if task.exposure is not None and not takes_exposure(model):
        return "takes no exposure, and was fitted to the rate instead"
    return ""


def description(model: BaseEstimator) -> str:
    """A noun phrase for a reader who has never heard of the model."""
    if isinstance(model, BoostedTrees):
        return "scikit-learn's gradient-boosted decision trees"
    if not isinstance(model, Estimator):
        last = type(model[-1] if hasattr(model, "steps") else model).__name__
        return "scikit-learn's logistic regression" if last == "LogisticRegression" else f"a model of type {last}"
    layer = getattr(model.hidden, "estimator", model.hidden)
    if _is_default(model):
        return "a blend of flexible Bayesian models (Gaussian processes) and, where they help, decision trees"
    if isinstance(model, KernelMachine) and model.kernel != "linear":
        over = "the inputs" if isinstance(layer, IdentityLayer) else "features made from the inputs"
        return f"a flexible Bayesian model (a Gaussian process over {over})"
    if isinstance(model, Bayesian) and layer is None and not isinstance(model, KernelMachine):
        return "a Bayesian fit to trends, steps and many random features of the inputs"
    kind = "Bayesian" if isinstance(model, Bayesian) else "least-squares"
    if isinstance(layer, IdentityLayer):
        return f"a {kind} linear model, which gives each input one weight"
    return f"a {kind} fit to {_FEATURES.get(type(layer), 'many random features of the inputs')}"


def member_description(name: str) -> str:
    """Of a stack's member. Those that have every part go by the name of their likelihood."""
    if name in _LIKELIHOODS:
        return f"A Bayesian model in which {_LIKELIHOODS[name]}"
    return _MEMBERS.get(name, "A Bayesian model")


def likelihood_sentence(model: BaseEstimator) -> str:
    """What a fitted model assumes about how outcomes scatter."""
    if not isinstance(model, Bayesian):
        return ""
    if not isinstance(name := model.likelihood_, str):
        return f"The targets' likelihoods are, in order, {in_words(name)}."
    meaning = "" if name == "gaussian" and hasattr(model, "classes_") else _LIKELIHOODS.get(name, "")
    who = "It chose" if model.likelihood == "auto" else "It uses"
    if len(model.members_) > 1:
        who = "Its Bayesian member of greatest weight uses"
    sentence = f"{who} the {name} likelihood{': ' * bool(meaning)}{meaning}."
    readout = model._fitted.readout.lead
    if name != "student-t" and "degrees_of_freedom" in model.hyperparameters_:
        sentence += " It expects a few large errors, and does not let them drag the fit."
    if isinstance(readout, BayesianMember) and readout.gp.noise is not None:
        sentence += " It also learned which rows are noisier than others."
    return sentence


def parts_sentence(model: BaseEstimator) -> str:
    """What kinds of pattern a fitted sum of kernels found."""
    shares = model._fitted.readout.lead.part_shares if isinstance(model, Estimator) else {}
    ranked = [name for name in sorted(shares, key=shares.__getitem__, reverse=True) if shares[name] >= 0.005]
    found = in_words([f"{_part_in_words(name)} ({shares[name]:.0%})" for name in ranked])
    if not ranked:
        return ""
    who = "its Bayesian member of greatest weight" if len(model.members_) > 1 else "it"
    return f"The pattern that {who} found is made of {found}."


def _part_in_words(name: str) -> str:
    factor, _, kind = name.rpartition("_")
    if name not in _PARTS and kind in ("slopes", "curves"):
        return f"the {kind} of each “{factor}”"
    return _PARTS.get(name, f"the part {name}")


def python_recipe(model: BaseEstimator, task: Task, y_holds_censoring: bool = False) -> str:
    """Code that fits this model as the report did, given the arguments that the report was given."""
    given = (value if isinstance(value, list | tuple) else [value] for value in model.get_params().values())
    parts = [model, *(part for each in chain(*given) for part in (each.leaves if isinstance(each, Kernel) else [each]))]
    kinds = {type(part) for part in parts if type(part).__module__.startswith(("bayeselm", "sklearn"))}
    imports = sorted(f"from {_public_module(kind)} import {kind.__name__}" for kind in kinds)
    extras = {
        "sample_weight": task.weights,
        "groups": task.groups,
        "exposure": task.exposure,
        "censored": task.censored,
        "entry": task.entry,
    }
    if y_holds_censoring:
        del extras["censored"]
    options = [
        f", {key}={name}" for name, each in extras.items() if each is not None and (key := keyword_for(model, name))
    ]
    lines = [*imports, f"model = {model.__repr__(N_CHAR_MAX=sys.maxsize)}", f"model.fit(X, y{''.join(options)})"]
    return "\n".join(lines + ['model.save("model.belm")'] * isinstance(model, Estimator))


def _public_module(kind: type) -> str:
    """The shortest name under which it can be imported."""
    packages = accumulate(kind.__module__.split("."), lambda package, name: f"{package}.{name}")
    return next(each for each in packages if hasattr(sys.modules[each], kind.__name__))

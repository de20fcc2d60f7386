"""The models that the command line knows by name, and the default suite."""

from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from ..errors import InputError
from ..estimators import models
from ..estimators.base import Estimator
from ..hidden.context import ContextRBF
from ..hidden.radial import FuzzyRBF, RandomRBF
from ..hidden.random import IdentityLayer
from ..table.frames import listing
from .trees import TreesClassifier, TreesRegressor

_KERNEL = (models.KernelMachineRegressor, models.KernelMachineClassifier)
_BAYESIAN = (models.BayesianELMRegressor, models.BayesianELMClassifier)
_LEAST_SQUARES = (models.ELMRegressor, models.ELMClassifier)

_RECIPES = {
    "1HNBKM": (_KERNEL, None),
    "BELM": (_BAYESIAN, None),
    "ELM": (_LEAST_SQUARES, None),
    "CGMM-ELM": (_LEAST_SQUARES, ContextRBF),
    "FCM-ELM": (_LEAST_SQUARES, FuzzyRBF),
    "ELM-RBFN": (_LEAST_SQUARES, RandomRBF),
    "GP": (_KERNEL, IdentityLayer),
    "Linear": (_BAYESIAN, IdentityLayer),
}
DEFAULT_SUITE = ("1HNBKM", "BELM", "ELM", "CGMM-ELM", "Linear", "Trees")
BASELINES = ("Linear", "Logistic")
YARDSTICKS = ("Trees", "Logistic")
"""scikit-learn's models, which are compared but cannot be saved as a model file."""


def named_model(name: str, has_classes: bool, seed: int | None) -> tuple[str, Estimator]:
    """A model's proper name, and the model."""
    if name.lower() == "trees":
        raise InputError("The boosted trees are scikit-learn's and cannot be saved; use them in compare or report.")
    proper = next((known for known in _RECIPES if known.lower() == name.lower()), None)
    if proper is None:
        known = [*(each.lower() for each in _RECIPES), "trees"]
        raise InputError(f"There is no model {name!r}; choose from {listing(known, 99)}.")
    family, layer = _RECIPES[proper]
    model = family[has_classes](layer and layer(), random_state=seed)
    return proper, model.set_params(relevance=False) if proper == "Linear" else model


def suite(names: tuple[str, ...] | list[str], has_classes: bool, seed: int | None) -> dict[str, BaseEstimator]:
    trees = (TreesClassifier if has_classes else TreesRegressor)(seed)
    chosen = dict(
        ("Trees", trees) if name.lower() == "trees" else named_model(name, has_classes, seed) for name in names
    )
    if has_classes and "Linear" in chosen:
        # The linear classifier that readers know stands beside ours, which is the one that can be saved.
        chosen["Logistic"] = make_pipeline(IdentityLayer(), LogisticRegression(max_iter=2_000))
    return chosen

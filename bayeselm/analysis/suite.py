"""The models that the command line knows by name, and the default suite."""

from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from ..data.frames import listing
from ..errors import InputError
from ..estimators import models
from ..hidden.context import ContextRBF
from ..hidden.radial import FuzzyRBF, RandomRBF
from ..hidden.random import IdentityLayer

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
DEFAULT_SUITE = ("1HNBKM", "BELM", "ELM", "CGMM-ELM", "Linear")
BASELINES = ("Linear", "Logistic")


def named_model(name: str, has_classes: bool, seed: int | None) -> tuple[str, Any]:
    """A model's proper name, and the model."""
    proper = next((known for known in _RECIPES if known.lower() == name.lower()), None)
    if proper is None:
        raise InputError(
            f"There is no model {name!r}; choose from {listing([known.lower() for known in _RECIPES], 99)}."
        )
    family, layer = _RECIPES[proper]
    model = family[has_classes](layer and layer(), random_state=seed)
    return proper, model.set_params(relevance=False) if proper == "Linear" else model


def suite(names: tuple[str, ...] | list[str], has_classes: bool, seed: int | None) -> dict[str, Any]:
    chosen = dict(named_model(name, has_classes, seed) for name in names)
    if has_classes and chosen.pop("Linear", None) is not None:
        # Least squares on indicators can mask a middle class, which would make too weak a baseline.
        chosen["Logistic"] = make_pipeline(IdentityLayer(), LogisticRegression(max_iter=2_000))
    return chosen

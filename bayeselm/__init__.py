"""Bayesian extreme learning machines on PyMC and ArviZ."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .active import ActiveLearner
    from .comparison.comparison import compare
    from .errors import DataWarning, InputError, SamplingWarning
    from .estimators.loading import load
    from .estimators.models import (
        BayesianELMClassifier,
        BayesianELMRegressor,
        ELMClassifier,
        ELMRegressor,
        KernelMachineClassifier,
        KernelMachineRegressor,
    )
    from .explanation.contrasts import contrast
    from .explanation.contributions import explain
    from .explanation.effects import effects
    from .explanation.importance import importance
    from .hidden.context import ContextRBF
    from .hidden.custom import Layer
    from .hidden.radial import FuzzyRBF, RandomRBF
    from .hidden.random import IdentityLayer, RandomLayer
    from .hidden.steps import StepLayer
    from .latent.function import Latent
    from .priors import Prior
    from .reporting.document import report

__version__ = version("bayeselm")

# Each name is imported on first use, so that the command line answers at once and predicting never loads PyMC.
_HOMES = {
    "ActiveLearner": "active",
    "BayesianELMClassifier": "estimators.models",
    "BayesianELMRegressor": "estimators.models",
    "ContextRBF": "hidden.context",
    "DataWarning": "errors",
    "ELMClassifier": "estimators.models",
    "ELMRegressor": "estimators.models",
    "FuzzyRBF": "hidden.radial",
    "IdentityLayer": "hidden.random",
    "InputError": "errors",
    "KernelMachineClassifier": "estimators.models",
    "KernelMachineRegressor": "estimators.models",
    "Latent": "latent.function",
    "Layer": "hidden.custom",
    "Prior": "priors",
    "RandomLayer": "hidden.random",
    "RandomRBF": "hidden.radial",
    "SamplingWarning": "errors",
    "StepLayer": "hidden.steps",
    "compare": "comparison.comparison",
    "contrast": "explanation.contrasts",
    "effects": "explanation.effects",
    "explain": "explanation.contributions",
    "importance": "explanation.importance",
    "load": "estimators.loading",
    "report": "reporting.document",
}
_SUBMODULES = ("audio", "kernels", "likelihoods", "plots")

__all__ = [
    "ActiveLearner",
    "BayesianELMClassifier",
    "BayesianELMRegressor",
    "ContextRBF",
    "DataWarning",
    "ELMClassifier",
    "ELMRegressor",
    "FuzzyRBF",
    "IdentityLayer",
    "InputError",
    "KernelMachineClassifier",
    "KernelMachineRegressor",
    "Latent",
    "Layer",
    "Prior",
    "RandomLayer",
    "RandomRBF",
    "SamplingWarning",
    "StepLayer",
    "compare",
    "contrast",
    "effects",
    "explain",
    "importance",
    "load",
    "report",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]

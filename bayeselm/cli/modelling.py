"""The choices that say which models to fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from sklearn.base import BaseEstimator

from ..comparison.suite import DEFAULT_SUITE, YARDSTICKS, named_model, suite
from ..errors import InputError
from ..estimators.base import Estimator
from .console import inform
from .files.dataset import Dataset


@dataclass(frozen=True)
class Choices:
    """Each setting goes to the models that have it. None leaves a model's own default."""

    seed: int = 0
    hidden: int | None = None
    kernel: str | None = None
    approximation: str | None = None
    relevance: bool | None = None
    inference: str | None = None
    draws: int | None = None
    target_accept: float | None = None
    progress: bool = True
    likelihood: str | None = None

    def model(self, name: str, task: str, directions: dict[str, int] | None = None) -> tuple[str, Estimator]:
        name, model = named_model(name, task == "classification", self.seed)
        return name, _directed(self._applied({name: model}), directions, are_named=True)[name]

    def suite(
        self, names: Sequence[str], task: str, directions: dict[str, int] | None = None
    ) -> dict[str, BaseEstimator]:
        models = self._applied(suite(list(names or DEFAULT_SUITE), task == "classification", self.seed))
        return _directed(models, directions, are_named=bool(names))

    def _applied(self, models: dict[str, BaseEstimator]) -> dict[str, BaseEstimator]:
        sampler = {name: value for name in ("draws", "target_accept") if (value := getattr(self, name)) is not None}
        if sampler and self.inference != "nuts":
            raise InputError("--draws and --target-accept need --inference nuts.")
        for setting in ("hidden", "kernel", "approximation", "relevance", "inference", "likelihood"):
            value = getattr(self, setting)
            # The linear baseline stays plain, but the comparison is fair only under one likelihood.
            takers = [
                model
                for name, model in models.items()
                if _takes(model, setting) and (name != "Linear" or len(models) == 1 or setting == "likelihood")
            ]
            if value is not None and not takers:
                raise InputError(
                    f"--{setting} does not apply to {' or '.join(models)}; leave it out, or choose another --model."
                )
            for model in takers if value is not None else ():
                model.set_params(**{setting: value})
        for model in models.values():
            if _takes(model, "sampler_kwargs"):
                model.set_params(sampler_kwargs=sampler or None, progress=self.progress)
        return models


def _directed(
    models: dict[str, BaseEstimator], directions: dict[str, int] | None, are_named: bool
) -> dict[str, BaseEstimator]:
    """No model that could be recommended may go against a known direction. The yardsticks stay, to show its cost."""
    if directions is None:
        return models
    free = [name for name, model in models.items() if not _takes(model, "monotonic_cst")]
    unable = [name for name in free if name not in YARDSTICKS]
    if (unable and are_named) or len(free) == len(models):
        raise InputError(
            f"--rising and --falling do not apply to {' or '.join(unable or free)}; choose a Bayesian --model."
        )
    if unable:
        inform(f"Left out, since they cannot keep to a direction: {', '.join(unable)}.")
    if yardsticks := [name for name in free if name in YARDSTICKS]:
        inform(f"Compared without the directions: {', '.join(yardsticks)}.")
    return {
        name: model if name in free else model.set_params(monotonic_cst=directions)
        for name, model in models.items()
        if name not in unable
    }


def _takes(model: BaseEstimator, setting: str) -> bool:
    """A number of units replaces only the default random layer."""
    own = model.get_params(deep=False)
    return setting in own and (setting != "hidden" or own[setting] is None)


def announce(data: Dataset, is_inferred: bool) -> str:
    """Say how the table was understood, and return the sentence on the task."""
    task = f"The task is {data.task}, because {data.task_reason}."
    inform(*data.notes, task + " --task overrides this." * is_inferred)
    return task

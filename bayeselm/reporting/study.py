"""What a report says of the model that it describes: its opening verdicts, and its sections in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from ..comparison.comparison import Comparison
from ..comparison.dependence import Dependence
from ..comparison.fitting import takes_censoring
from ..comparison.folds import FoldPlan
from ..comparison.leakage import Leak, find_leaks
from ..comparison.scores import Scores
from ..comparison.task import Task
from ..estimators.base import Estimator
from ..table.frames import NO_INPUT
from . import sections, summary
from .blocks import Section, Verdict
from .contrasts import contrast_section
from .forecasts import forecast_sections
from .inputs import importance_for, input_section
from .levels import level_sections
from .predictions import doubted_section, prediction_sections
from .recommendation import python_recipe

_MOST_SUSPECTS = 10
"""Of the most important inputs, which are tried for giving the answer away."""


@dataclass(frozen=True)
class Settings:
    title: str | None = None
    method: str = "kfold"
    folds: Any = 5
    by_row: dict[str, Any] = field(default_factory=dict)
    """Any of `groups`, `time`, `sample_weight`, `exposure`, `censored` and `entry`."""
    seed: int | None = 0
    progress: bool = False
    notes: Sequence[str] = ()
    """On how the table was read."""
    source: str = ""
    command: Callable[[str], str] | None = None
    """The shell command that fits and saves the model of this name, if the table came from a file."""
    contrast: Any = None
    horizon: float | None = None


@dataclass(frozen=True, eq=False)
class Study:
    settings: Settings
    task: Task
    plan: FoldPlan
    comparison: Comparison
    models: dict[str, BaseEstimator]
    name: str
    """Of the model that is described."""
    at_map: BaseEstimator
    """That model without any sampling, for refitting in folds."""
    fitted: BaseEstimator
    """That model on all the rows."""
    dependences: list[Dependence]
    has_failed: bool

    def recipe(self, has_survival_array: bool) -> str:
        """The command, or the Python, that fits the model."""
        # Without the estimates that stood in for the bounds, a recipe would fit those as values.
        if not self._beats_a_guess or (self.task.censored is not None and not takes_censoring(self.fitted)):
            return ""
        return self._command or python_recipe(self.fitted, self.task, has_survival_array)

    def opening(self) -> list[Verdict]:
        """Cautions and any contrast come first. The cautions qualify the verdicts after them."""
        record, *standing = self._recommendation
        is_best = self.name == self.comparison.table.index[0]
        verdicts = [
            record,
            *summary.all_checks(self._scores, self.task),
            *summary.drift(self._scores, self.plan),
            *_verdicts_of(self._on_design + self._on_doubted_rows),
            *standing,
            *(summary.closer_rival(self.name, self.comparison) if is_best else []),
        ]
        leaks, is_from_file = self._leaks(), self.settings.command is not None
        return [
            *summary.leakage(leaks, is_from_file),
            *(summary.dependence(each, is_from_file) for each in self.dependences),
            *_verdicts_of(self._on_contrast),
            *(summary.qualified(each, self.dependences, leaks) for each in verdicts),
        ]

    def body(self, recipe: str) -> list[Section]:
        name, fitted, comparison, task = self.name, self.fitted, self.comparison, self.task
        return [
            *self._on_contrast,
            *self._on_design,
            *([sections.recipe_section(name, fitted, recipe, bool(self._command), self.has_failed)] if recipe else []),
            *sections.stack_sections(name, fitted),
            *prediction_sections(name, comparison, task),
            *([] if NO_INPUT in task.inputs() else [input_section(name, fitted, self._importance, comparison, task)]),
            *self._on_doubted_rows,
            sections.comparison_section(comparison, self.models, _how(self.settings, self.plan)),
        ]

    @property
    def _scores(self) -> Scores:
        return self.comparison.scores[self.name]

    @property
    def _command(self) -> str | None:
        command = self.settings.command
        return command(self.name) if command and isinstance(self.fitted, Estimator) else None

    @cached_property
    def _recommendation(self) -> list[Verdict]:
        """The first is its record against a guess."""
        return summary.recommendation(self.name, self.models, self.comparison, self.task, self.plan, self.has_failed)

    @property
    def _beats_a_guess(self) -> bool:
        return self._recommendation[0].status != "fail"

    @cached_property
    def _importance(self) -> pd.DataFrame:
        return importance_for(self.name, self.at_map, self.comparison, self.task, self.plan, self.settings.seed)

    def _leaks(self) -> list[Leak]:
        """A time or a subject that tells the answer has its own caution."""
        if not self._beats_a_guess:
            return []
        cautioned = [each.column for each in self.dependences]
        leading = [each for each in self._importance.index[:_MOST_SUSPECTS] if each not in cautioned]
        return find_leaks(self.task, leading, [each.column for each in self.dependences if each.kind == "time"])

    @cached_property
    def _on_contrast(self) -> list[Section]:
        if self.settings.contrast is None:
            return []
        are_dependent = bool(self.dependences) or self.task.time is not None
        return [contrast_section(self.fitted, self.task, self.settings.contrast, self.settings.horizon, are_dependent)]

    @cached_property
    def _on_design(self) -> list[Section]:
        forecasts = forecast_sections(self.name, self._scores, self.task, self.plan)
        return [*forecasts, *level_sections(self.fitted, self.task)]

    @cached_property
    def _on_doubted_rows(self) -> list[Section]:
        return doubted_section(self.fitted, self._scores, self.task)


def _verdicts_of(found: list[Section]) -> list[Verdict]:
    return [section.verdict for section in found if section.verdict]


def _how(settings: Settings, plan: FoldPlan) -> str:
    if settings.method == "loo":
        return "Each row was predicted from the others after one fit, which is optimistic unless the fit was sampled."
    return f"{plan.description} Every model was refitted without the rows that it then predicted."

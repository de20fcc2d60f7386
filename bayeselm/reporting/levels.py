"""The section on how much varies between groups."""

import pandas as pd
from sklearn.base import BaseEstimator

from ..comparison.scores import LEVEL
from ..comparison.task import Task
from ..errors import InputError
from ..estimators.families import Bayesian
from ..explanation.group_effects import effects_of_factor
from ..explanation.variances import INPUTS, RESIDUAL, variance_components
from ..plots.groups import plot_group_effects
from .blocks import Picture, Section, Table, Verdict, in_words, number, percent

_MOST_GROUPS = 60
_DETAILS = {INPUTS: "What the inputs explain, in all groups alike", RESIDUAL: "What is left between single rows"}


def level_sections(model: BaseEstimator, task: Task) -> list[Section]:
    """`model` is fitted on all rows."""
    if not (isinstance(model, Bayesian) and model._fitted.takes_groups) or len(model._fitted.readout.by_target) > 1:
        return []
    try:
        table = variance_components(model, LEVEL)
    except InputError:  # There is a function for each of several classes.
        return []
    fitted = model._fitted
    rows = fitted.training_rows(task.inputs(), task.outcomes()).inputs
    effects = pd.concat([effects_of_factor(fitted, rows, k, LEVEL, _MOST_GROUPS) for k in range(len(fitted.factors))])
    shares = table["share"].drop([INPUTS, RESIDUAL])
    between = in_words([f"{percent(share)} between groups of “{name}”" for name, share in shares.items()])
    verdict = Verdict(
        "info",
        f"Groups account for {percent(shares.sum())} of the variation.",
        f"It splits into {between}. The inputs explain {percent(table['share'][INPUTS])}, "
        f"and {percent(table['share'][RESIDUAL])} is left between single rows.",
    )
    units = "on the probit scale" if task.has_classes else f"in the units of {task.targets.outputs[0]}"
    shown = Table(
        ["Source", "Standard deviation", "90% interval from", "to", "Share"],
        [[str(name), *map(number, row.iloc[:3]), percent(row["share"])] for name, row in table.iterrows()],
        f"Deviations are {units}, at a typical row. Each factor includes its groups' own slopes and curves.",
        details=[_DETAILS.get(name, "How much its groups differ") for name in table.index],
    )
    caption = f"Each group's own effect, with its 90% interval. At most {_MOST_GROUPS} are shown, at random."
    return [
        Section(
            "How much varies at each level", verdict, "", [shown], [Picture.of(plot_group_effects(effects), caption)]
        )
    ]

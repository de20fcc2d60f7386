"""The section on the difference that one input makes."""

from typing import Any

import pandas as pd
from matplotlib.ticker import PercentFormatter
from sklearn.base import BaseEstimator

from ..comparison.scores import LEVEL
from ..comparison.task import Task
from ..explanation.contrasts import estimate_contrast, refuse_censoring
from ..explanation.sides import named_column, sides_of
from ..plots.contrasts import contrast_labels, plot_contrast, shown_value
from .blocks import Picture, Section, Table, Verdict, number

_MOST_IN_WORDS = 3


def check_contrast(task: Task, column: Any) -> None:
    """Fail before the models are fitted, not after."""
    refuse_censoring(task)
    position, name = named_column(task.inputs(), column, "to contrast")
    sides_of(name, task.inputs().iloc[:, position])


def contrast_section(model: BaseEstimator, task: Task, column: Any, are_rows_dependent: bool) -> Section:
    table, cautions = estimate_contrast(model, task, column, prob=LEVEL)
    name = table["input"].iloc[0]
    if are_rows_dependent:
        cautions.append("The interval takes no account of how the rows depend on one another, so it may be too narrow.")
    n_clear = int(((table["lower"] > 0.0) | (table["upper"] < 0.0)).sum())
    headline = f"“{name}” goes with {'a clear' if n_clear else 'no clear'} difference in the outcome."
    if len(table) <= _MOST_IN_WORDS:
        detail = " ".join(_in_words(row, task) for _, row in table.iterrows())
    else:
        detail = f"{n_clear} of its {len(table)} differences have a 90% interval that excludes zero."
    cause = (
        f"That is a cause only if “{name}” was assigned at random, or the table holds everything that affects both it "
        "and the outcome. No other input may be a result of it."
    )
    verdict = Verdict("caution" if cautions else "info", headline, " ".join([detail, *cautions]), cause)
    ends = table[["difference", "lower", "upper"]].to_numpy()
    rows = [[label, *(_amount(x, task) for x in row)] for label, row in zip(contrast_labels(table), ends, strict=True)]
    text = (
        f"Each difference is the average over all the rows of changing “{name}” alone. It is corrected for the model's "
        "shrinkage, and for which rows had which value (the one-step or AIPW estimator). So it is often larger than "
        "the model's own curves suggest, and it can hold even if the model predicts single rows poorly."
    )
    figure = plot_contrast(table)
    if task.has_classes:
        figure.axes[0].xaxis.set_major_formatter(PercentFormatter(1.0, symbol=""))
        figure.axes[0].set_xlabel("average difference in probability, in percentage points")
    return Section(
        f"The difference that “{name}” makes",
        verdict,
        text,
        [Table([name, "Difference", "90% interval from", "to"], rows)],
        [Picture.of(figure, "Lines are 90% intervals; one in grey cannot be told from no difference.")],
    )


def _in_words(row: pd.Series, task: Task) -> str:
    outcome = f"{row['output']}{' per unit' * (task.exposure is not None)}"
    if task.has_classes:
        outcome = f"the chance that {getattr(task.targets, 'name', 'y')} is “{row['output']}”"
    difference, low, high = (_amount(row[key], task) for key in ("difference", "lower", "upper"))
    return (
        f"At {shown_value(row['value'])} rather than {shown_value(row['baseline'])}, {outcome} differs by {difference} "
        f"on average (90% interval: {low} to {high})."
    )


def _amount(value: float, task: Task) -> str:
    return "+" * bool(value > 0.0) + (f"{number(100 * value)} points" if task.has_classes else number(value))

"""The section on the difference that one input makes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter
from sklearn.base import BaseEstimator

from ..comparison.scores import LEVEL
from ..comparison.task import Task
from ..explanation.contrasts import Contrast, estimate_contrast
from ..explanation.counterfactuals import observed_outcomes
from ..explanation.horizons import MEASURES, Horizon, event_times
from ..explanation.sides import named_column, sides_of
from ..linalg.arrays import Array
from ..plots.contrasts import contrast_labels, draw_arms, plot_contrast, shown_value
from .blocks import Picture, Section, Table, Verdict, number, percent

_MOST_IN_WORDS, _MOST_BALANCED, _MOST_CURVES = 4, 10, 6
_TELLING_IMBALANCE = 0.1


def check_contrast(task: Task, column: Any, horizon: float | None) -> None:
    """Fail before the models are fitted, not after."""
    Horizon.of(task, horizon, MEASURES[0])
    position, name = named_column(task.inputs(), column, "to contrast")
    sides_of(name, task.inputs().iloc[:, position])


def contrast_section(
    model: BaseEstimator, task: Task, column: Any, horizon: float | None, are_rows_dependent: bool
) -> Section:
    """Times get both measures, and the first leads."""
    found = [estimate_contrast(model, task, column, prob=LEVEL, horizon=Horizon.of(task, horizon, MEASURES[0]))]
    if (first := found[0]).horizon is not None:
        found.append(
            estimate_contrast(model, task, column, prob=LEVEL, horizon=replace(first.horizon, measure=MEASURES[1]))
        )
    name = first.table["input"].iloc[0]
    text = (
        f"Each difference is the average over all the rows of changing “{name}” alone. It is corrected for the model's "
        "shrinkage, and for which rows had which value (the one-step or AIPW estimator). So it is often larger than "
        "the model's own curves suggest, and it can hold even if the model predicts single rows poorly."
    )
    if task.censored is not None:
        text += " Rows that were followed for longer also stand for like rows that were censored."
    figure = plot_contrast(first.table)
    if _is_a_chance(first):
        figure.axes[0].xaxis.set_major_formatter(PercentFormatter(1.0, symbol=""))
        figure.axes[0].set_xlabel(f"average difference in {_quantity(first)}, in percentage points")
    pictures = [Picture.of(figure, "Lines are 90% intervals; one in grey cannot be told from no difference.")]
    tables = [*(_differences(name, each) for each in found), _arms(name, first), *_balance(first)]
    verdict = _verdict(name, found, are_rows_dependent)
    return Section(f"The difference that “{name}” makes", verdict, text, tables, [*_curves(first), *pictures])


def _verdict(name: str, found: list[Contrast], are_rows_dependent: bool) -> Verdict:
    table, cautions = found[0].table, list(found[0].cautions)
    if are_rows_dependent:
        cautions.append("The interval takes no account of how the rows depend on one another, so it may be too narrow.")
    n_clear = int(((table["lower"] > 0.0) | (table["upper"] < 0.0)).sum())
    outcome = "the outcome" if found[0].horizon is None else _quantity(found[0])
    headline = f"“{name}” goes with {'a clear' if n_clear else 'no clear'} difference in {outcome}."
    if len(table) * len(found) <= _MOST_IN_WORDS:
        detail = " ".join(_in_words(row, each) for each in found for _, row in each.table.iterrows())
    else:
        detail = f"{n_clear} of its {len(table)} differences have a 90% interval that excludes zero."
    cause = (
        f"That is a cause only if “{name}” was assigned at random, or the table holds everything that affects both it "
        "and the outcome. No other input may be a result of it."
    )
    return Verdict("caution" if cautions else "info", headline, " ".join([detail, *cautions]), cause)


def _is_a_chance(found: Contrast) -> bool:
    return found.task.has_classes or (found.horizon is not None and found.horizon.measure == "survival")


def _quantity(found: Contrast) -> str:
    """What is compared, for all its rows."""
    if found.horizon is None:
        return "probability" if found.task.has_classes else "the mean"
    target, time = found.task.targets.outputs[0], f"{found.horizon.time:,g}"
    return f"survival to {target} = {time}" if _is_a_chance(found) else f"the mean of {target} up to {time}"


def _in_words(row: pd.Series, found: Contrast) -> str:
    task = found.task
    outcome = (
        f"{row['output']}{' per unit' * (task.exposure is not None)}" if found.horizon is None else _quantity(found)
    )
    if task.has_classes:
        outcome = f"the chance that {getattr(task.targets, 'name', 'y')} is “{row['output']}”"
    difference, low, high = (_amount(row[key], found) for key in ("difference", "lower", "upper"))
    return (
        f"At {shown_value(row['value'])} rather than {shown_value(row['baseline'])}, {outcome} differs by {difference} "
        f"on average (90% interval: {low} to {high})."
    )


def _amount(value: float, found: Contrast) -> str:
    return "+" * bool(value > 0.0) + (f"{number(100 * value)} points" if _is_a_chance(found) else number(value))


def _unadjusted(found: Contrast) -> Array:
    """Each side's own outcome, (sides, outputs), for the outputs of the contrast's table."""
    task = found.task
    if found.horizon is not None:
        times, is_censored = event_times(task)
        return np.array([[found.horizon.observed(times[side.rows], is_censored[side.rows])] for side in found.sides])
    weights = np.prod([np.ones(len(task)), *(each for each in (task.weights, task.exposure) if each is not None)], 0)
    outcomes = observed_outcomes(task)[:, -len(found.table) // (len(found.sides) - 1) :]
    return np.array([np.average(outcomes, axis=0, weights=weights * side.rows) for side in found.sides])


def _differences(name: str, found: Contrast) -> Table:
    own = _unadjusted(found)
    figures = np.column_stack([found.table[["difference", "lower", "upper"]], (own[1:] - own[0]).ravel()])
    labels = contrast_labels(found.table)
    rows = [[label, *(_amount(x, found) for x in row)] for label, row in zip(labels, figures, strict=True)]
    how = (
        "compares the rows of each side as they are" if found.horizon is None else "is that of the Kaplan-Meier curves"
    )
    caption = f"Differences in {_quantity(found)}. The unadjusted one {how}."
    return Table([name, "Difference", "90% interval from", "to", "Unadjusted"], rows, caption)


def _arms(name: str, found: Contrast) -> Table:
    columns = {"Rows": [f"{side.rows.sum():,}" for side in found.sides]}
    own = _unadjusted(found)
    if found.horizon is not None:
        columns["Events"] = [f"{(side.rows & ~event_times(found.task)[1]).sum():,}" for side in found.sides]
    if own.shape[1] == 1:
        label = "Observed" if found.horizon is None else f"Survival to {found.horizon.time:,g}"
        columns[label] = [(percent if _is_a_chance(found) else number)(each) for each in own[:, 0]]
    rows = [[shown_value(side.value), *cells] for side, *cells in zip(found.sides, *columns.values(), strict=True)]
    return Table([name, *columns], rows, "The rows on each side.")


def _balance(found: Contrast) -> list[Table]:
    worst = found.balance.dropna().nlargest(_MOST_BALANCED, "before")
    rows = [[str(name), f"{before:.2f}", f"{after:.2f}"] for name, before, after in worst.itertuples()]
    caption = (
        "How far the sides' means of the other inputs lie apart, in standard deviations; the least alike come first. "
        f"Below {_TELLING_IMBALANCE} is usually called balanced."
    )
    return [Table(["Input", "Before weighting", "After weighting"], rows, caption)] if rows else []


def _curves(found: Contrast) -> list[Picture]:
    if found.horizon is None:
        return []
    times, is_censored = event_times(found.task)
    arms = {shown_value(side.value): (times[side.rows], is_censored[side.rows]) for side in found.sides[:_MOST_CURVES]}
    caption = "Kaplan-Meier curves with 90% intervals, and the numbers at risk. The dotted line marks the horizon."
    return [Picture.of(draw_arms(arms, found.task.targets.outputs[0], found.horizon.time), caption)]

"""The section on which inputs matter to the recommended model, and how."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..budget import Budget
from ..comparison.comparison import Comparison
from ..comparison.fitting import fit_clone, horizon_of
from ..comparison.folds import FoldPlan, plan_folds
from ..comparison.separation import event_class, shares
from ..comparison.task import Task
from ..errors import InputError
from ..estimators.families import Bayesian, KernelMachine
from ..explanation.importance import held_out_importance
from ..explanation.probing import Probe, output_names
from ..hidden.context import ContextRBF
from ..plots import plot_contexts, plot_importance
from ..plots.inputs import MOST_BARS, MOST_EFFECTS, draw_effects, largest_classes
from .blocks import Picture, Section, called, in_words
from .recommendation import parts_sentence

_PREDICTIONS, _PREDICTIONS_OF_A_LARGE_MODEL, _POINTS_FOR_CURVE = 25_000, 10_000, 1_000
_FEWEST_EFFECTS, _MOST_NAMED = 3, 5


def importance_for(
    name: str, model: BaseEstimator, comparison: Comparison, task: Task, plan: FoldPlan, seed: int | None
) -> pd.DataFrame:
    """From the folds' own models. Without folds, or after a transformed target, one fold is fitted for the purpose."""
    run = comparison.runs.get(name)
    if run is not None and not run.transforms:
        fits = [(fitted, test) for fitted, (_, test) in run.fits]
    else:
        train, test = (plan.folds or plan_folds(task, min(4, len(task)), seed).folds)[0]
        fits = [(fit_clone(model, task, train), test)]
    is_large = isinstance(model, KernelMachine) and len(task) > Budget.learning_rows
    return held_out_importance(fits, task, plan, seed, _PREDICTIONS_OF_A_LARGE_MODEL if is_large else _PREDICTIONS)


def input_section(name: str, model: BaseEstimator, table: pd.DataFrame, comparison: Comparison, task: Task) -> Section:
    """`model` is fitted on all rows, and `table` is its importance."""
    helpful = list(table.index[table["importance"] > 2.0 * table["se"]])
    text = f"{_which_help(helpful, len(table))} These are associations, not causes. {parts_sentence(model)}".strip()
    caption = (
        "Measured on unseen rows. Lines are two standard errors; an input in grey cannot be told from a useless one."
    )
    pictures = [Picture.of(plot_importance(table), caption)]
    try:
        pictures += _effects(model, list(dict.fromkeys([*helpful, *table.index])), len(helpful), comparison, name, task)
    except (InputError, TypeError) as error:  # A user's own pipeline may take cells that ours cannot read.
        text += f" No curves could be drawn: {error}"
    if isinstance(getattr(model, "hidden_", None), ContextRBF):
        figure = plot_contexts(model, task.inputs(), task.outcomes())
        pictures.append(Picture.of(figure, "The contexts, and the clusters within them."))
    return Section(f"What {called(name)} relies on", None, text, pictures=pictures, notes=_alike_notes(table))


def _which_help(helpful: list[str], n_inputs: int) -> str:
    if not helpful:
        return "No single input clearly helps on unseen rows."
    count = f"{len(helpful)} of {n_inputs} input{'s' * (n_inputs > 1)} clearly help{'s' * (len(helpful) == 1)}"
    return f"{count}{', most of all' if len(helpful) > _MOST_NAMED else ':'} {in_words(helpful[:_MOST_NAMED])}."


def _effects(
    model: BaseEstimator, ranked: list[str], n_helpful: int, comparison: Comparison, name: str, task: Task
) -> list[Picture]:
    probe, scores = Probe.of(model, task.inputs(task.counted)), comparison.scores[name]
    names = [each for each in ranked if each in probe.used][: np.clip(n_helpful, _FEWEST_EFFECTS, MOST_EFFECTS)]
    if not names:
        return []
    if task.has_classes:
        sizes = shares(scores)
        columns, quantity = [event_class(scores)] if len(sizes) == 2 else largest_classes(sizes), None
    else:
        columns, quantity = (
            [0],
            output_names(model, len(task.targets.outputs), task.targets.outputs)[0]
            + " per unit" * (task.exposure is not None),
        )
    # A label that one row has may be a private remark.
    figure = draw_effects(probe, names, columns, quantity, _POINTS_FOR_CURVE, fewest_rows=2)
    caption = "How the average prediction changes with one input, while each row's other inputs stay as they are."
    caption += " Bands hold the curve with probability 90%." * isinstance(model, Bayesian)
    if (horizon := horizon_of(model)) is not None:
        caption += f" The prediction is the mean of the time, counted only up to {horizon:,g} (the restricted mean)."
    elif task.censored is not None:
        caption += " Where a curve lies beyond the outcomes on record, trust its direction but not its height."
    if unsure := names[n_helpful:]:
        caption += f" The unseen rows are too few or too noisy to show any gain from {in_words(unsure)}."
    return [Picture.of(figure, caption)]


def _alike_notes(table: pd.DataFrame) -> list[str]:
    notes: list[str] = []
    said: set[str] = set()
    for name, others in table["alike"].iloc[:MOST_BARS].items():
        if others and name not in said:
            said.update(alike := others.split(", "))
            if len(alike) > _MOST_NAMED:
                others = f"{', '.join(alike[:_MOST_NAMED])} and {len(alike) - _MOST_NAMED} more"
            notes.append(f"{name} is too like {others} to be told apart; how they share the credit means little.")
    return notes[:_MOST_NAMED]

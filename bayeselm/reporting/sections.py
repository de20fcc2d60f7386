"""The sections on the comparison, and on the recommended model as a whole."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from ..budget import Budget
from ..comparison.comparison import Comparison
from ..comparison.fitting import expected, fit_clone, for_every_class
from ..comparison.folds import Fold
from ..comparison.scores import Scores
from ..comparison.task import Task
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..estimators.summary import facts
from ..hidden.random import IdentityLayer
from ..linalg.arrays import Indices, subset
from ..plots import plot_comparison
from ..stack.stack import Stack
from ..table.rows import stratified
from . import verdicts
from .blocks import Picture, Section, Table, Verdict, called, in_words, number, percent, subject
from .recommendation import description, likelihood_sentence, member_description

_ROWS_FOR_SEEDS = 800
_HIDDEN_FACTS = ("Data", "Target", "Relevance")
_COLUMNS = {
    "elpd": ("ELPD", "{:,.1f}"),
    "se": ("± SE", "{:,.1f}"),
    "elpd_diff": ("From best", "{:,.1f}"),
    "dse": ("± SE", "{:,.1f}"),
    "weight": ("Stacking weight", "{:.2f}"),
    "error_rate": ("Error", "{:.1%}"),
    "log_loss": ("Log loss", "{:.3f}"),
    "auc": ("AUC", "{:.3f}"),
    "concordance": ("Concordance", "{:.3f}"),
    "coverage": ("90% coverage", "{:.1%}"),
    "fit_seconds": ("Fit, s", "{:.2f}"),
}


def comparison_table(table: pd.DataFrame) -> Table:
    """Models scored from their residuals are starred."""
    shown = [name for name in table.columns if name in _COLUMNS or name.startswith("rmse")]
    if "concordance" in shown:
        shown.remove("rmse")
    shown.sort(key=lambda name: name == "fit_seconds")
    header = [_COLUMNS[name][0] if name in _COLUMNS else "RMSE" + name[4:] for name in shown]
    rows = [
        [f"{model}{' *' * ('residuals' in row['score'])}"]
        + [
            _COLUMNS[name][1].format(row[name]).replace("-", "−").replace("nan", "–")
            if name in _COLUMNS
            else number(row[name])
            for name in shown
        ]
        for model, row in table.iterrows()
    ]
    starred = "* Not Bayesian: its predictive distribution is built from out-of-sample residuals."
    return Table(["Model", *header], rows, starred * bool(table["score"].str.contains("residuals").any()))


def comparison_section(comparison: Comparison, models: dict[str, BaseEstimator], how: str) -> Section:
    table = comparison.table
    text = (
        f"{how} ELPD is the log probability that a model gave to the outcomes it had not seen, so it rewards both "
        "accuracy and honest uncertainty; higher is better. Stacking weights are the best blend of the models."
    )
    caption = "Bars are one and two standard errors of the difference. Models in blue cannot be told from the best."
    pictures = [Picture.of(plot_comparison(table), caption)] if len(table) > 1 else []
    details = [description(models[name]) for name in table.index]
    described = replace(
        comparison_table(table),
        details=[each[0].upper() + each[1:] if each.startswith("a ") else each for each in details],
    )
    return Section("Comparison", None, text, [described], pictures, merged_notes(table))


def merged_notes(table: pd.DataFrame) -> list[str]:
    """A note that holds for several models is given once."""
    owners: dict[str, list[str]] = {}
    for note in table.attrs["notes"]:
        name = next((name for name in table.index if note.startswith(f"{name}: ")), None)
        owners.setdefault(note if name is None else note.removeprefix(f"{name}: "), []).extend(filter(None, [name]))
    return [f"{in_words(names)}: {note}" if names else note for note, names in owners.items()]


def recipe_section(name: str, model: BaseEstimator, recipe: str, is_command: bool, has_failed: bool) -> Section:
    if is_command:
        how = "This command fits it on all rows and saves it, ready for “bayeselm predict”:"
    else:
        how = "Given the same X and y, this code fits it on all rows:"
    title = f"Fitting {called(name)} despite the failed check" if has_failed else f"Using {called(name)}"
    return Section(title, text=f"{likelihood_sentence(model)} {how}".strip(), code=recipe)


def stack_sections(name: str, model: BaseEstimator) -> list[Section]:
    if not isinstance(model, Estimator) or len(weights := model.members_) < 2:
        return []
    text = (
        "Its prediction is a weighted blend (a stack) of these models. The weights are those that best predicted "
        "training rows which the members had not seen."
    )
    text += " They are averaged over the targets." * (len(model._fitted.readout.by_target) > 1)
    columns, stack = {"Weight": weights}, model._fitted.readout
    if isinstance(stack, Stack):
        for each in stack.regimes:
            shares = each.weights * (1.0 - each.shock_share)
            columns[each.where] = dict(zip(stack.members, shares, strict=True)) | {"shocks": each.shock_share}
    rows = [[member, *(percent(round(own.get(member, 0.0), 4)) for own in columns.values())] for member in weights]
    table = Table(["Member", *columns], rows, details=[member_description(member) for member in weights])
    return [Section(f"What {called(name)} is made of", text=text, tables=[table])]


def robustness_sections(name: str, model: BaseEstimator, comparison: Comparison, task: Task) -> list[Section]:
    if name not in comparison.runs:
        return []
    scores = comparison.scores[name]
    return [
        Section("Extrapolation", verdicts.extrapolation(scores, task.inputs().index)),
        Section(f"The seed of {called(name)}", seed_verdict(model, task, *comparison.runs[name].fits[0], scores)),
    ]


def seed_verdict(model: BaseEstimator, task: Task, first: BaseEstimator, fold: Fold, scores: Scores) -> Verdict:
    """Refit one fold under another seed. `first` is the comparison's own fit to that fold."""
    layer = model.hidden
    if isinstance(layer, FrozenEstimator):
        return Verdict("info", "The hidden layer was given already fitted.", "So no other seed was tried.")
    if isinstance(layer, IdentityLayer) or getattr(layer, "init", None) == "divisive":
        return Verdict(
            "pass", "The hidden layer needs no seed.", "It is built deterministically from the training rows."
        )
    train, test = fold
    held_out = scores[np.isin(scores.positions, test)]
    seeded = "hidden__random_state" if hasattr(layer, "random_state") else "random_state"
    own = model.get_params()[seeded]
    other = clone(model).set_params(**{seeded: own + 1 if isinstance(own, int) else 1})
    where = "one fold"
    if len(train) > Budget.learning_rows and isinstance(model, Bayesian):
        # Two fits to fewer rows are far quicker than one more to all of them.
        train = train[_some_rows(task, train)]
        first, where = fit_clone(model, task, train), f"{len(train):,} rows of one fold"
    # This fit is not the user's to mend, and a search that stopped short shows in the verdict.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = first, fit_clone(other, task, train)
    return verdicts.stability([replace(held_out, mean=_means(each, task, held_out)) for each in fits], where)


def _some_rows(task: Task, rows: Indices) -> Indices:
    return stratified(rows, task.truth(rows), _ROWS_FOR_SEEDS) if task.has_classes else subset(rows, _ROWS_FOR_SEEDS)


def _means(model: BaseEstimator, task: Task, scores: Scores) -> np.ndarray:
    values = expected(model, task.inputs(scores.positions))
    if task.has_classes:
        return for_every_class(values, model, task)
    return values if task.exposure is None else values * task.exposure[scores.positions, None]


def model_section(name: str, model: Estimator) -> Section:
    rows = [[label, text] for label, text in facts(model).items() if label not in _HIDDEN_FACTS]
    # Doubted rows have a section of their own.
    notes = [note for note in model._fitted.readout.notes if "`outliers_`" not in note]
    text = "The technical record, for whoever maintains the model."
    if len(model.members_) > 1:
        text += " The likelihood and the hyperparameters are those of the Bayesian member of greatest weight."
    return Section(
        f"{subject(name)}, fitted on all rows", text=text, tables=[Table([], rows, is_numeric=False)], notes=notes
    )


def data_section(notes: list[str], model: BaseEstimator) -> Section:
    if not isinstance(model, Estimator):
        return Section(
            "What was done to the data", text="Nothing beyond what each model does." * (not notes), notes=notes
        )
    text = "Numeric inputs were rescaled. Every rule was learned again within each fold, from its training rows alone."
    return Section("What was done to the data", None, text, notes=[*notes, *model.hidden_._encoder.notes])

"""The sections that every report has."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from ..analysis.comparison import Comparison
from ..analysis.effects import influence
from ..analysis.folds import Fold, Task, score_fitted
from ..analysis.scores import Scores
from ..data.targets import ClassTargets
from ..estimators.base import Estimator
from ..estimators.summary import facts
from ..hidden.context import ContextRBF
from ..hidden.random import IdentityLayer
from ..plots import plot_comparison, plot_contexts, plot_effects
from ..plots.inputs import MOST_EFFECTS, draw_influence
from ..plots.predictions import draw_calibration, draw_confusion, draw_predictions
from . import verdicts
from .blocks import Grid, Picture, Section, Verdict, number

_OTHER_SEEDS = 2
_MOST_OUTPUTS_SHOWN = 4
_COLUMNS = {
    "elpd": ("ELPD", "{:,.1f}"),
    "se": ("± SE", "{:,.1f}"),
    "elpd_diff": ("From best", "{:,.1f}"),
    "dse": ("± SE", "{:,.1f}"),
    "weight": ("Stacking weight", "{:.2f}"),
    "error_rate": ("Error", "{:.1%}"),
    "log_loss": ("Log loss", "{:.3f}"),
    "coverage": ("90% coverage", "{:.1%}"),
    "fit_seconds": ("Fit, s", "{:.2f}"),
}


def comparison_grid(table: pd.DataFrame) -> Grid:
    """Models scored from their residuals are starred."""
    shown = [name for name in table.columns if name in _COLUMNS or name.startswith("rmse")]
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
    return Grid(["Model", *header], rows, starred * bool(table["score"].str.contains("residuals").any()))


def comparison_section(comparison: Comparison, how: str) -> Section:
    table = comparison.table
    text = (
        f"{how} ELPD is the log probability that a model gave to the outcomes it had not seen, so it rewards both "
        "accuracy and honest uncertainty; higher is better. Stacking weights are the best blend of the models."
    )
    caption = "Bars are one and two standard errors of the difference. Models in blue cannot be told from the best."
    pictures = [Picture.of(plot_comparison(table), caption)] if len(table) > 1 else []
    return Section("Comparison", None, text, [comparison_grid(table)], pictures, table.attrs["notes"])


def prediction_section(name: str, comparison: Comparison, task: Task) -> Section:
    scores, targets = comparison.scores[name], task.targets
    if isinstance(targets, ClassTargets):
        outcomes = Picture.of(
            draw_confusion(scores, list(targets.classes)),
            f"{name}'s predictions, shaded by share of the observed class.",
        )
        second = f" The second class is {targets.classes[1]}." * (len(targets.classes) == 2)
    else:
        outcomes, second = (
            Picture.of(
                draw_predictions(scores, targets.outputs[:_MOST_OUTPUTS_SHOWN]),
                f"{name}'s predictions. About one outcome in ten should fall outside its interval.",
            ),
            "",
        )
    ranked = {model: comparison.scores[model] for model in comparison.table.index[:6]}
    calibration = Picture.of(
        draw_calibration(ranked), f"Calibration. A model on the diagonal is as sure as it should be.{second}"
    )
    return Section("Predictions on unseen rows", verdicts.calibration(scores), pictures=[outcomes, calibration])


def input_section(name: str, model: Estimator, task: Task, best: str) -> Section:
    X = task.inputs()
    moves = influence(model, X)
    leading = list(moves.index[:MOST_EFFECTS])
    learned = " Learned relevance is the scale that the model gives each input." * (
        "relevance" in model.hyperparameters_
    )
    bands = " Bands hold the curve with probability 90%, without the noise." * hasattr(model, "log_evidence_")
    pictures = [
        Picture.of(draw_influence(model, moves), f"How far predictions move when one input is shuffled.{learned}"),
        Picture.of(plot_effects(model, X, leading), f"One input varies, and the others stay at typical values.{bands}"),
    ]
    if isinstance(model.hidden_, ContextRBF):
        pictures.append(
            Picture.of(plot_contexts(model, X, task.outcomes()), "The contexts, and the clusters within them.")
        )
    text = f"What {name} learned from all rows. These are associations, not causes; related inputs share the credit."
    if name != best:
        reason = "gives no bands for its curves" if bands else "is not a bayeselm model"
        text += f" {name} stands in for {best}, which {reason}."
    return Section("Inputs", None, text, pictures=pictures)


def seed_verdict(model: Any, task: Task, fold: Fold, first: Scores) -> Verdict:
    """Refit one fold under other seeds. `first` holds the comparison's scores of the same model."""
    layer = model.hidden
    if isinstance(layer, FrozenEstimator):
        return Verdict("info", "The hidden layer was given already fitted.", "So no other seed was tried.")
    if isinstance(layer, IdentityLayer) or getattr(layer, "init", None) == "divisive":
        return Verdict(
            "pass", "The hidden layer needs no seed.", "It is built deterministically from the training rows."
        )
    train, test = fold
    runs = [first[np.isin(first.positions, test)]]
    seeded = "hidden__random_state" if hasattr(layer, "random_state") else "random_state"
    own = model.get_params()[seeded]
    for offset in range(1, _OTHER_SEEDS + 1):
        reseeded = clone(model).set_params(**{seeded: (own if isinstance(own, int) else 0) + offset})
        runs.append(score_fitted(reseeded.fit(task.inputs(train), task.outcomes(train)), task, runs[0].positions))
    return verdicts.stability(runs)


def model_section(name: str, model: Estimator) -> Section:
    rows = [[label, text] for label, text in facts(model).items() if label not in ("Data", "Target", "Relevance")]
    return Section(
        f"{name}, fitted on all rows", grids=[Grid([], rows, is_numeric=False)], notes=list(model._fitted.readout.notes)
    )


def data_section(notes: list[str], model: Estimator | None) -> Section:
    text = "Numeric inputs were rescaled. Every rule was learned again within each fold, from its training rows alone."
    if model is not None:
        notes = [*notes, *model._fitted.layer._encoder.notes]
    return Section("What was done to the data", None, text if model is not None else "", notes=notes)

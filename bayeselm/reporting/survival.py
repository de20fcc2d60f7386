"""The section on censored outcomes: concordance, and the survival curve against Kaplan-Meier's."""

import numpy as np

from ..comparison.scores import Scores
from ..comparison.survival import SurvivalCurves
from ..comparison.task import Task
from ..plots.risk import draw_survival
from .blocks import Picture, Section, Table, Verdict, called, number, percent

_LEVEL = 0.99
"""Of the pointwise intervals that the check uses, since it looks at many points of the curve."""
_SLIGHT_EXCESS, _GROSS_EXCESS = 0.02, 0.15
_MOST_LINES = 6


def survival_verdict(scores: Scores, task: Task) -> Verdict:
    """It takes the place of the check of the means, which censored rows do not show."""
    curves, name = SurvivalCurves.of(scores, task.bins.thresholds, _LEVEL), task.targets.outputs[0]
    if not np.isfinite(curves.low).any():
        return Verdict(
            "info",
            "Its survival curve could not be checked.",
            "Kaplan-Meier's estimate needs some exact outcomes, and censoring on one side only.",
        )
    excess = curves.excess.max()
    gaps = np.where(np.isfinite(curves.low), np.abs(curves.predicted - curves.observed), 0.0)
    k = (curves.excess if excess > _SLIGHT_EXCESS else gaps).argmax()
    detail = (
        f"It predicts that {percent(curves.predicted[k])} of the unseen rows have {name} above "
        f"{number(curves.thresholds[k])}, and Kaplan-Meier's estimate is {percent(curves.observed[k])}."
    )
    if excess <= _SLIGHT_EXCESS:
        return Verdict("pass", "Its survival curve agrees with Kaplan-Meier's.", f"{detail} That is the widest gap.")
    return Verdict(
        "fail" if excess > _GROSS_EXCESS else "caution",
        "Its survival curve departs from Kaplan-Meier's.",
        detail,
        "Another likelihood may help. Kaplan-Meier's can be wrong too, if the inputs affect which rows are censored.",
    )


def survival_section(name: str, scores: Scores, task: Task) -> Section:
    assert scores.censored is not None
    output, thresholds = task.targets.outputs[0], task.bins.thresholds
    curves = SurvivalCurves.of(scores, thresholds)
    text = (
        f"{np.count_nonzero(scores.censored):,} of the {len(scores):,} unseen outcomes are censored: only a bound on "
        f"each is known. Of the pairs of rows whose order is known, {called(name)} puts {percent(scores.concordance)} "
        "in the right order (the concordance). Its means, and any quantile beyond the outcomes on record, rest on the "
        "shape that it assumes there, so its probabilities at the values below are the safer figures."
    )
    columns = curves.predicted, curves.observed, curves.low, curves.high
    rows = [
        [number(curves.thresholds[k]), *(percent(column[k]) for column in columns)]
        for k in np.unique(np.linspace(0, len(curves.thresholds) - 1, _MOST_LINES + 1)[1:].round().astype(int)).tolist()
    ]
    header = [f"{output} above", "Predicted", "Kaplan-Meier", "Its 95% interval from", "to"]
    caption = "Lines are the average predicted curve. Dots are Kaplan-Meier's estimate, within its 95% interval."
    pictures = [Picture.of(draw_survival({"predicted": curves}, output), caption)]
    if len(scores) > 1:
        lower, upper = (scores[half] for half in np.array_split(np.argsort(scores.mean[:, 0], kind="stable"), 2))
        halves = {
            "lower half": SurvivalCurves.of(lower, thresholds),
            "upper half": SurvivalCurves.of(upper, thresholds),
        }
        pictures.append(Picture.of(draw_survival(halves, output), "The same, with the rows split by their prediction."))
    table = Table(header, rows, "The share of the unseen rows that lie above each value.")
    return Section("Survival on unseen rows", survival_verdict(scores, task), text, [table], pictures)

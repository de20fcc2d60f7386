"""The sections on how the recommended model predicted rows that it had not seen."""

import numpy as np
from sklearn.base import BaseEstimator

from ..comparison.comparison import Comparison
from ..comparison.fitting import as_given, quiet_repairs
from ..comparison.scores import LEVEL, Scores
from ..comparison.separation import class_auc, event_class, flagging, gain, shares
from ..comparison.survival import within_follow_up
from ..comparison.task import Task
from ..estimators.families import Bayesian
from ..plots.predictions import draw_calibration, draw_confusion, draw_predictions
from ..plots.risk import draw_risks, draw_separation
from ..table.targets import ClassTargets
from . import verdicts
from .blocks import Picture, Section, Table, Verdict, called, class_names, in_words, number, percent
from .survival import survival_section

_MOST_OUTPUTS, _MOST_CLASSES, _MOST_DOUBTED, _RISKS_SHOWN = 4, 20, 20, 50
_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_FEWEST_FLAGGED = 10
"""The precision of fewer rows is mostly chance."""
_QUARTERS = ("Lowest quarter", "Second quarter", "Third quarter", "Highest quarter")


def prediction_sections(name: str, comparison: Comparison, task: Task) -> list[Section]:
    scores, targets = comparison.scores[name], task.targets
    others = [other for other in comparison.table.index if other != name][:5]
    ranked = {model: comparison.scores[model] for model in (name, *others)}
    caption = "Calibration. A model on the diagonal is as sure as it should be."
    if not isinstance(targets, ClassTargets):
        shown, outputs = within_follow_up(scores, task)
        pictures = [
            Picture.of(
                draw_predictions(shown, outputs[:_MOST_OUTPUTS]),
                f"The predictions of {called(name)}. About one outcome in ten should fall outside its interval.",
            ),
            Picture.of(draw_calibration(ranked), caption),
        ]
        if scores.censored is not None:
            intervals = Section("Predictions on unseen rows", verdicts.calibration(scores), pictures=pictures)
            return [survival_section(name, scores, task), intervals]
        tables = [_quarters(scores, m, output, task) for m, output in enumerate(outputs[:_MOST_OUTPUTS])]
        worst = max(reversed(verdicts.checks(scores, targets.outputs)), key=verdicts.severity)
        return [Section("Predictions on unseen rows", worst, "", tables, pictures)]
    classes = class_names(targets)
    pictures = [Picture.of(draw_calibration(ranked, second=f"“{classes[-1]}”"), caption)]
    if len(classes) == 2:
        separation = _risk_section(scores, classes)
        pictures += _risk_intervals(name, comparison, task, classes)
    else:
        separation = _class_section(name, scores, classes)
    return [separation, Section("Its probabilities on unseen rows", verdicts.calibration(scores), pictures=pictures)]


def _quarters(scores: Scores, output: int, name: str, task: Task) -> Table:
    rows = []
    for label, part in zip(_QUARTERS, scores.quarters(output), strict=False):
        predicted, observed = part.average(part.mean)[output], part.average(part.truth)[output]
        rows.append([label, *map(number, (predicted, observed, part.rmse[output])), percent(part.coverage()[output])])
    caption = f"Unseen rows, grouped by the prediction of {name}. In each, the means should agree and 90% be inside."
    if task.bins.step[output] > 0.1 * scores.rmse[output] or np.isfinite([task.bins.floor, task.bins.ceiling]).any():
        caption += " An outcome tied with the end of its interval counts as inside only in part."
    return Table(["Prediction", "Mean predicted", "Mean observed", "RMSE", "Inside the 90% interval"], rows, caption)


def _risk_section(scores: Scores, classes: list[str]) -> Section:
    event = event_class(scores)
    curve, label = flagging(scores, event), f"“{classes[event]}”"
    rate, rows = curve.precision[-1], []
    for threshold in _THRESHOLDS:
        if threshold >= rate / 4 and np.count_nonzero(scores.mean[:, event] >= threshold) >= _FEWEST_FLAGGED:
            last = np.count_nonzero(curve.thresholds >= threshold) - 1
            outcome = curve.flagged[last], curve.precision[last], curve.recall[last]
            rows.append([f"{100 * threshold:g}%", *map(percent, outcome)])
    header = [
        "Flag from a probability of",
        "Rows flagged",
        "Flags that are right (precision)",
        f"{label} caught (recall)",
    ]
    caption = "Choose by what mistakes cost: if a miss costs nine times as much as a false alarm, flag from 10%."
    gains = in_words([f"the top {share:.0%} hold {gain(curve, share):.0%}" for share in (0.05, 0.1, 0.25, 0.5)])
    text = (
        f"{percent(rate)} of the rows are {label}. With unseen rows ranked by their risk, {gains} of them. "
        f"A row that is {label} ranks above one that is not {class_auc(scores, event):.0%} of the time (the AUC)."
    )
    picture = Picture.of(draw_separation(curve, label), "Flagging more rows catches more, with more false alarms.")
    return Section(
        f"Finding the rows that are {label}", None, text, [Table(header, rows, caption)] * bool(rows), [picture]
    )


def _risk_intervals(name: str, comparison: Comparison, task: Task, classes: list[str]) -> list[Picture]:
    if name not in comparison.runs or not isinstance(comparison.runs[name].fits[0][0], Bayesian):
        return []
    scores, (model, (_, test)) = comparison.scores[name], comparison.runs[name].fits[0]
    event = event_class(scores)
    risk = scores.mean[np.searchsorted(scores.positions, test), event]
    # Rows are picked along the risk as well as the rank, or a rare event would show nothing but zeros.
    order = np.argsort(risk)
    length = risk[order] + np.linspace(0.0, 0.3, len(test))
    rows = test[order[np.unique(np.searchsorted(length, np.linspace(length[0], length[-1], _RISKS_SHOWN)))]]
    with quiet_repairs():
        predictive = model.predictive(as_given(task.inputs(rows)))
    low, high = (ends[:, event] for ends in predictive.proba_interval(LEVEL))
    figure = draw_risks(predictive.proba[:, event], low, high, task.truth(rows) == event, f"“{classes[event]}”")
    return [Picture.of(figure, "How sure the model is of each probability, for rows picked across the range of risk.")]


def _class_section(name: str, scores: Scores, classes: list[str]) -> Section:
    named, sizes, rows = scores.mean.argmax(axis=1), shares(scores), []
    for code in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]):
        is_named, is_member = named == code, scores.truth == code
        right = float(scores.average(is_named & is_member))
        precision = right / float(scores.average(is_named)) if is_named.any() else np.nan
        recall = right / sizes[code] if sizes[code] else np.nan
        area = f"{class_auc(scores, code):.2f}".replace("nan", "–")
        rows.append([classes[code], percent(sizes[code]), area, percent(precision), percent(recall)])
    table = Table(
        ["Class", "Share of rows", "AUC", "Right when named (precision)", "Found (recall)"],
        rows,
        "AUC is how often a row of the class gets a higher probability of it than another row; chance gives 0.5.",
    )
    picture = Picture.of(
        draw_confusion(scores, classes), f"The predictions of {called(name)}, shaded by share of the observed class."
    )
    return Section("Telling the classes apart", tables=[table], pictures=[picture])


def doubted_section(model: BaseEstimator, scores: Scores, task: Task) -> list[Section]:
    """The training rows that the model, fitted on all of them, found hard to believe."""
    positions = np.asarray(getattr(model, "outliers_", ()), dtype=int)
    if not len(positions):
        return []
    labels, outcomes, rows = task.inputs().index, task.table.y, []
    for position in positions[:_MOST_DOUBTED]:
        held_out = scores[scores.positions == position]
        recorded = ", ".join(
            f"{cell:,.10g}" if isinstance(cell, float) else str(cell) for cell in outcomes.iloc[position]
        )
        if task.censored is not None and task.censored[position]:
            recorded = f"{'above' if task.censored[position] > 0 else 'below'} {recorded}"
        ends = (
            []
            if held_out.low is None or held_out.high is None
            else zip(held_out.low[:1].flat, held_out.high[:1].flat, strict=True)
        )
        rows.append([str(labels[position]), recorded, ", ".join(f"{number(a)} to {number(b)}" for a, b in ends) or "–"])
    detail = f"{verdicts.row_list(labels[positions])} far from what the rest suggest."
    if (omission := model._fitted.readout.omission) is not None:
        detail += f" It is left out of the means; if it is real, it adds {number(omission)} to these rows' total."
    verdict = Verdict(
        "info",
        f"It doubts {len(positions):,} of the {len(task):,} rows.",
        detail,
        "Check for typing errors, or for rows such as totals that do not belong.",
    )
    caption = f"The first {_MOST_DOUBTED}." * (len(positions) > _MOST_DOUBTED)
    return [
        Section("Doubted rows", verdict, tables=[Table(["Row", "Recorded", "Expected (90% interval)"], rows, caption)])
    ]

"""Plain words on whether a model's means and uncertainty hold, and on what it depends."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..comparison.scores import LEVEL, Scores
from ..comparison.separation import shares
from ..linalg.arrays import Array
from .blocks import Status, Verdict, in_words, number

_FEWEST_ROWS, _MOST_CENSORED = 30, 0.5
_MOST_ROWS_NAMED = 10
_QUARTER_SLACK = 0.07
_QUARTERS = ("lowest", "second", "third", "highest")
_SLIGHT_BIAS, _GROSS_BIAS = 0.1, 0.5
"""As shares of the outcomes' size."""


def row_list(labels: pd.Index) -> str:
    """Such as "Rows 3 and 17 lie"."""
    named = [*map(str, labels[:_MOST_ROWS_NAMED]), *["others"] * (len(labels) > _MOST_ROWS_NAMED)]
    return f"Rows {in_words(named)} lie" if len(labels) > 1 else f"Row {named[0]} lies"


def calibration(scores: Scores) -> Verdict:
    verdict = _probabilities(scores) if scores.are_classes else _intervals(scores)
    if verdict.status != "pass":
        return verdict
    if scores.effective_rows < _FEWEST_ROWS:
        return Verdict("caution", "There are too few rows to tell whether its uncertainty holds.", verdict.detail)
    if scores.censored is not None and np.mean(scores.censored != 0) > _MOST_CENSORED:
        remedy = "Rely on probabilities at values that were observed, rather than on means or on the intervals' ends."
        return Verdict("info", "Too many rows are censored to tell whether its intervals hold.", verdict.detail, remedy)
    return verdict


def checks(scores: Scores, outputs: Sequence[str]) -> list[Verdict]:
    """On the uncertainty always, and on the means if they are off. Intervals can hold while the means do not."""
    if scores.are_classes or scores.censored is not None:
        return [calibration(scores)]
    found = [
        verdict
        for m, name in enumerate(outputs)
        for where, part in [("", scores), *zip(_QUARTERS, scores.quarters(m), strict=False)]
        if (verdict := _bias(part, scores, m, name, where))
    ]
    return [calibration(scores), *sorted(found, key=severity, reverse=True)[:1]]


def severity(verdict: Verdict) -> int:
    return ("pass", "info", "caution", "fail").index(verdict.status)


def _bias(part: Scores, scores: Scores, output: int, name: str, quarter: str) -> Verdict | None:
    """`part` is all of `scores`, or one quarter of them."""
    truth, mean, everything = part.truth[:, output], part.mean[:, output], scores.truth[:, output]
    predicted, observed = float(part.average(mean)), float(part.average(truth))
    gap, size = abs(predicted - observed), max(float(scores.average(np.abs(everything))), abs(observed))
    # A few wild predictions swell the errors' own standard error, and must not excuse the gap that they cause.
    error = min(part.total(truth - mean)[1], part.total(truth)[1]) / part.counts.sum()
    is_clear = len(part) >= _FEWEST_ROWS / 4 and gap > max(3.0 * error, _SLIGHT_BIAS * min(size, everything.std()))
    is_gross = everything.min() >= 0.0 and gap > _GROSS_BIAS * max(min(predicted, observed), everything.mean() / 2)
    if not is_clear and not (is_gross and quarter in ("", "highest")):
        return None
    where = f" in the {quarter} quarter" * bool(quarter)
    return Verdict(
        "fail" if is_clear and is_gross else "caution",
        f"Its predictions {'run' if is_clear else 'may run'} too {'high' if predicted > observed else 'low'}{where}.",
        f"On unseen rows, its predictions of {name}{where} average {number(predicted)}, against {number(observed)} "
        f"observed.{' A few large outcomes could account for that.' * (not is_clear)}",
        "Do not rely on totals or averages of these predictions. Another likelihood may help.",
    )


def _intervals(scores: Scores) -> Verdict:
    coverage, holds = _worst_coverage(scores, LEVEL, slack=0.03)
    whose = " for the worst output" * (scores.truth.shape[1] > 1)
    detail = f"{coverage:.1%} of unseen outcomes fell inside their 90% interval{whose}."
    if scores.censored is not None:
        detail += " Censored rows were placed beyond their bounds by the model itself, which makes this check lenient."
    middle, middle_holds = _worst_coverage(scores, 0.5, slack=0.1)
    if holds and (uneven := _uneven_quarter(scores)):
        remedy = "The size of the errors changes with the prediction in a way that the model does not follow."
        return Verdict(
            "caution", "Its 90% intervals hold on average, but not throughout.", f"{detail} {uneven}", remedy
        )
    if holds and middle_holds:
        return Verdict("pass", "Its 90% intervals hold.", detail)
    if holds:
        return Verdict(
            "caution",
            f"Its 90% intervals hold, but its 50% intervals cover {middle:.0%}.",
            detail,
            "The errors do not have quite the shape that the model assumes, so rely on the 90% intervals.",
        )
    if coverage > LEVEL:
        return Verdict(
            "caution",
            "Its intervals are wider than they need be.",
            detail,
            "That errs on the safe side. A few large errors can cause it, so look for outliers.",
        )
    return Verdict(
        "fail",
        "Its intervals are too narrow.",
        detail,
        "Read them as optimistic. Another likelihood or more rows may help.",
    )


def _uneven_quarter(scores: Scores) -> str:
    """A sentence on the quarter of the predictions whose intervals fall shortest, if beyond chance."""
    coverage, rows, word = min(
        (part.coverage()[output], part.effective_rows, word)
        for output in range(scores.truth.shape[1])
        for word, part in zip(_QUARTERS, scores.quarters(output), strict=False)
    )
    is_short = LEVEL - coverage > max(3.0 * np.sqrt(LEVEL * (1.0 - LEVEL) / rows), _QUARTER_SLACK)
    return f"In the {word} quarter of the predictions only {coverage:.0%} did." * bool(is_short)


def _worst_coverage(scores: Scores, level: float, slack: float) -> tuple[float, bool]:
    """The outputs' coverage farthest from `level`, and whether chance or `slack` accounts for the gap."""
    coverages = scores.coverage(level)
    coverage = coverages[np.abs(coverages - level).argmax()]
    return coverage, abs(coverage - level) <= max(2.5 * np.sqrt(level * (1.0 - level) / scores.effective_rows), slack)


def _probabilities(scores: Scores) -> Verdict:
    stated, happened, rows = scores.reliability()
    gap = np.average(np.abs(stated - happened), weights=rows)
    errors = np.sqrt(stated * (1.0 - stated) / rows)
    # The mean and deviation of the same gap for perfect probabilities, whose errors are half-normal.
    by_chance = 0.8 * np.average(errors, weights=rows)
    # Two points would be most of a rare event's whole rate.
    slack = min(0.02, 0.2 * (1.0 - shares(scores).max()))
    allowed = by_chance + max(2.5 * 0.6 * np.linalg.norm(errors * rows) / rows.sum(), slack)
    detail = (
        f"Stated probabilities are on average {100 * gap:.1f} points from how often they came true; chance alone "
        f"would give {100 * by_chance:.1f}."
    )
    if gap <= allowed:
        return Verdict("pass", "Its probabilities hold.", detail)
    status: Status = "fail" if gap > allowed + 2.0 * slack else "caution"
    return Verdict(status, "Its probabilities are off.", detail, "Trust the ranking of rows more than the numbers.")


def extrapolation(scores: Scores, index: pd.Index) -> Verdict:
    far, n_rows = index[np.unique(scores.positions[scores.extrapolated])], len(np.unique(scores.positions))
    if not len(far):
        return Verdict(
            "pass", "No held-out row lay far from the training inputs.", "New rows that do are flagged when predicted."
        )
    return Verdict(
        "caution" if len(far) > 0.05 * n_rows else "info",
        f"{len(far):,} of {n_rows:,} held-out rows lay far from the training inputs.",
        f"{row_list(far)} where intervals cannot be trusted; new rows like them are flagged.",
    )


def _typical_error(scores: Scores) -> Array:
    """With censoring, the one that the model's own intervals imply."""
    if scores.censored is None or scores.low is None or scores.high is None:
        return scores.rmse
    return np.sqrt(scores.average((scores.high - scores.low) ** 2)) / (2.0 * ndtri(0.5 + LEVEL / 2))


def stability(runs: list[Scores], where: str = "one fold") -> Verdict:
    """`runs` score the same rows, under different seeds of the layer."""
    means = np.array([run.mean for run in runs])
    if runs[0].are_classes:
        labels = means.argmax(axis=2)
        changed = (labels[1:] != labels[0]).mean()
        is_steady = changed <= 0.05
        detail = f"Another seed changes the predicted class of {changed:.1%} of held-out rows."
    else:
        share = float((np.sqrt(means.var(axis=0, ddof=1).mean(axis=0)) / (_typical_error(runs[0]) + 1e-300)).max())
        is_steady = share <= 0.33
        detail = f"From seed to seed, predictions of held-out rows move by {share:.0%} of their typical error."
    detail += f" ({len(runs)} seeds, on {where}.)"
    if is_steady:
        return Verdict("pass", "The hidden layer's seed hardly matters.", detail)
    return Verdict(
        "caution", "The answer moves with the hidden layer's seed.", detail, "More hidden units would steady it."
    )

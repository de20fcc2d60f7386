"""Plain words for what the comparison found."""

import numpy as np
import pandas as pd

from ..analysis.comparison import are_close_to_best
from ..analysis.scores import LEVEL, Scores
from ..analysis.suite import BASELINES
from ..linalg.arrays import Array
from .blocks import Status, Verdict, number

_FEWEST_ROWS = 30
_SIGMAS = 2.0
"""A difference within this many standard errors is taken for noise."""


def accuracy(name: str, scores: Scores, outputs: list[str], is_alone: bool) -> Verdict:
    gain, record = _against_commonest(scores) if scores.are_classes else _against_mean(scores, outputs)
    if gain.sum() > _SIGMAS * gain.std() * np.sqrt(len(gain)):
        return Verdict("pass", f"{name} predicts {'better than a guess' if is_alone else 'best'}.", f"It {record}.")
    headline = f"{f'{name} does not predict' if is_alone else 'No model predicts'} clearly better than a guess."
    remedy = "The inputs say little about the target, or there are too few rows to tell."
    return Verdict("fail", headline, f"{name} {record}.", remedy)


def _against_commonest(scores: Scores) -> tuple[Array, str]:
    """Each row's gain over a guess, and the record in words."""
    shares = np.bincount(scores.truth) / len(scores)
    return scores.log_density - np.log(shares[scores.truth]), (
        f"gets {scores.error_rate:.1%} of unseen rows wrong, against {1.0 - shares.max():.1%} for always naming the "
        "commonest class"
    )


def _against_mean(scores: Scores, outputs: list[str]) -> tuple[Array, str]:
    spread = scores.truth.std(axis=0)
    saved = (scores.truth - scores.truth.mean(axis=0)) ** 2 - (scores.truth - scores.mean) ** 2
    errors = "; ".join(
        f"{number(rmse)}{f' for {output}' * (len(outputs) > 1)}, against {number(naive)}"
        for output, rmse, naive in zip(outputs, scores.rmse, spread, strict=True)
    )
    gain = (saved / np.where(spread > 0.0, spread, 1.0) ** 2).sum(axis=1)
    return gain, f"has a typical error (RMSE) on unseen rows of {errors} for always guessing the mean"


def lead(table: pd.DataFrame) -> Verdict:
    rest = table.iloc[1:]
    is_close = are_close_to_best(rest)
    runner_up = rest.iloc[0]
    gap, error = abs(runner_up["elpd_diff"]), runner_up["dse"]
    detail = f"{rest.index[0]} trails by {gap:,.1f} in ELPD, with a standard error of {error:,.1f}."
    for baseline in rest.index.intersection(BASELINES):
        if is_close[baseline]:
            detail += f" The {baseline.lower()} baseline does about as well, so the simpler model will do."
        else:
            detail += f" The {baseline.lower()} baseline is clearly behind."
    if not is_close.any():
        return Verdict("pass", "Its lead exceeds the noise.", detail)
    *others, last = rest.index[is_close]
    rivals = f"{', '.join(others)} and {last}" if others else last
    return Verdict("caution", f"Its lead over {rivals} is within the noise.", detail)


def calibration(scores: Scores) -> Verdict:
    verdict = _probabilities(scores) if scores.are_classes else _intervals(scores)
    if verdict.status == "pass" and len(scores) < _FEWEST_ROWS:
        return Verdict("caution", "There are too few rows to tell whether its uncertainty holds.", verdict.detail)
    return verdict


def _intervals(scores: Scores) -> Verdict:
    coverage, holds = _worst_coverage(scores, LEVEL, slack=0.03)
    whose = " for the worst output" * (scores.truth.shape[1] > 1)
    detail = f"{coverage:.1%} of unseen outcomes fell inside their 90% interval{whose}."
    middle, middle_holds = _worst_coverage(scores, 0.5, slack=0.1)
    if holds and middle_holds:
        return Verdict("pass", "Its 90% intervals hold.", detail)
    if holds:
        return Verdict(
            "caution",
            f"Its 90% intervals hold, but its 50% intervals cover {middle:.0%}.",
            detail,
            "The errors are not Gaussian with one width; transforming a skewed target often cures this.",
        )
    if coverage > LEVEL:
        return Verdict(
            "caution",
            "Its intervals are wider than they need be.",
            detail,
            "A few large errors usually cause this; look for outliers, or transform a skewed target.",
        )
    return Verdict(
        "fail",
        "Its intervals are too narrow.",
        detail,
        "Read them as optimistic. A transformed target or more rows may help.",
    )


def _worst_coverage(scores: Scores, level: float, slack: float) -> tuple[float, bool]:
    """The outputs' coverage farthest from `level`, and whether chance or `slack` accounts for the gap."""
    coverages = scores.coverage(level)
    coverage = coverages[np.abs(coverages - level).argmax()]
    return coverage, abs(coverage - level) <= max(2.5 * np.sqrt(level * (1.0 - level) / len(scores)), slack)


def _probabilities(scores: Scores) -> Verdict:
    stated, happened, rows = scores.reliability()
    gap = np.average(np.abs(stated - happened), weights=rows)
    errors = np.sqrt(stated * (1.0 - stated) / rows)
    # The mean and deviation of the same gap for perfect probabilities, whose errors are half-normal.
    by_chance = 0.8 * np.average(errors, weights=rows)
    allowed = by_chance + max(2.5 * 0.6 * np.linalg.norm(errors * rows) / rows.sum(), 0.02)
    detail = (
        f"Stated probabilities are on average {100 * gap:.1f} points from how often they came true; chance alone "
        f"would give {100 * by_chance:.1f}."
    )
    if gap <= allowed:
        return Verdict("pass", "Its probabilities hold.", detail)
    status: Status = "fail" if gap > allowed + 0.04 else "caution"
    return Verdict(status, "Its probabilities are off.", detail, "Trust the ranking of rows more than the numbers.")


def extrapolation(scores: Scores, index: pd.Index) -> Verdict:
    far = index[scores.positions[scores.extrapolated]]
    if not len(far):
        return Verdict(
            "pass", "No held-out row lay far from the training inputs.", "New rows that do are flagged when predicted."
        )
    rows = ", ".join(map(str, far[:10])) + (" and others" if len(far) > 10 else "")
    return Verdict(
        "caution" if len(far) > 0.05 * len(scores) else "info",
        f"{len(far):,} of {len(scores):,} held-out rows lay far from the training inputs.",
        f"Row{'s' * (len(far) > 1)} {rows}. Intervals cannot be trusted there; new rows like them are flagged.",
    )


def stability(runs: list[Scores]) -> Verdict:
    """`runs` score the same rows, under different seeds of the layer."""
    means = np.array([run.mean for run in runs])
    if runs[0].are_classes:
        labels = means.argmax(axis=2)
        changed = (labels[1:] != labels[0]).mean()
        is_steady = changed <= 0.05
        detail = f"Another seed changes the predicted class of {changed:.1%} of held-out rows."
    else:
        share = float((np.sqrt(means.var(axis=0, ddof=1).mean(axis=0)) / (runs[0].rmse + 1e-300)).max())
        is_steady = share <= 0.33
        detail = f"From seed to seed, predictions of held-out rows move by {share:.0%} of their typical error."
    detail += f" ({len(runs)} seeds, on one fold.)"
    if is_steady:
        return Verdict("pass", "The hidden layer's seed hardly matters.", detail)
    return Verdict(
        "caution", "The answer moves with the hidden layer's seed.", detail, "More hidden units would steady it."
    )

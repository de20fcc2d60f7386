"""The verdicts that open a report: whether to believe the folds, which model to use, and how good it is."""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..comparison.comparison import Comparison
from ..comparison.dependence import N_REGIONS, Dependence
from ..comparison.folds import FoldPlan
from ..comparison.leakage import Leak
from ..comparison.ranking import are_close_to_best, is_within_noise
from ..comparison.scores import Scores
from ..comparison.separation import auc, event_class, flagging, gain, shares
from ..comparison.suite import BASELINES
from ..comparison.task import Task
from ..linalg.arrays import Array, subset
from ..table.censoring import MOST_PAIRED_ROWS, concordance_terms
from ..table.targets import ClassTargets
from .blocks import Verdict, called, class_names, in_words, number, percent, subject
from .recommendation import description, gap_between, why_unavailable
from .survival import survival_verdict
from .verdicts import calibration, checks

_SCORE = "ELPD (a score for accuracy and honest uncertainty)"
_SIGMAS = 2.0
"""A difference within this many standard errors is taken for noise."""


def dependence(found: Dependence, is_command_line: bool) -> Verdict:
    column = found.column
    loose, strict = _error(found.shuffled), _error(found.respected)
    if found.kind == "time":
        headline = f"The rows follow one another in “{column}”, so the figures below are too good for a forecast."
        questions = "a row that lies between known ones", "later rows from earlier ones alone"
        wish, flag = "To judge forecasts", f"--time {shlex.quote(column)}"
        argument = f"pass time=X[{column!r}] (--time on the command line)"
    elif found.kind == "place":
        pair = [column, found.second_column]
        headline = f"“{pair[0]}” and “{pair[1]}” make a map, so the figures below are too good for a new area."
        questions = "a place among known ones", "whole regions that it has not seen"
        wish, flag = "To judge predictions for a new area", "--group and a column that names each row's region"
        argument = f"pass each row's region as groups=, such as KMeans({N_REGIONS}).fit_predict(X[{pair!r}])"
    else:
        headline = f"Rows repeat each “{column}”, so the figures below are too good for a new one."
        questions = f"another row of a known “{column}”", f"a new “{column}”"
        wish, flag = f"To judge predictions for a new “{column}”", f"--group {shlex.quote(column)}"
        argument = "take the column out of X and pass it as groups= (--group on the command line)"
    option = f"run again with {flag}" if is_command_line else argument
    detail = f"Predicting {questions[0]}, {called(found.model)} has {loose}. Predicting {questions[1]}, it has {strict}"
    if not found.respected.are_classes:
        detail += f", and its 90% intervals hold {found.respected.coverage().min():.0%} of the outcomes"
    return Verdict("caution", headline, f"{detail}.", f"{wish}, {option}.")


def leakage(leaks: list[Leak], is_command_line: bool) -> list[Verdict]:
    if not leaks:
        return []
    names, it = in_words([f"“{leak.column}”" for leak in leaks]), "it" if len(leaks) == 1 else "them"
    flags = " ".join(f"--drop {shlex.quote(leak.column)}" for leak in leaks)
    return [
        Verdict(
            "caution",
            f"{names} may give the answer away.",
            f"{'That column' if len(leaks) == 1 else 'Each of them'} alone removes "
            f"{percent(min(leak.skill for leak in leaks))} of the error of a guess. A column that is recorded after "
            "the outcome, or worked out from it, makes the figures below too good (target leakage).",
            f"Unless you will know {it} when you predict, "
            + (f"run again with {flags}." if is_command_line else f"take {it} out of X."),
        )
    ]


def qualified(verdict: Verdict, found: list[Dependence], leaks: list[Leak]) -> Verdict:
    """Good news that may answer the wrong question is not shown as good."""
    if not (found or leaks) or verdict.status != "pass":
        return verdict
    if leaks:
        scope = f"If “{leaks[0].column}” is known in time"
    else:
        scopes = {"time": "Between known times", "place": "Among known places"}
        scope = scopes.get(found[0].kind, f"For a known “{found[0].column}”")
    return replace(verdict, status="info", headline=f"{scope}: {verdict.headline}")


def _error(scores: Scores) -> str:
    if scores.are_classes:
        return f"an AUC of {auc(scores):.2f} and gets {percent(scores.error_rate)} wrong"
    if scores.censored is not None:
        return f"a concordance of {scores.concordance:.2f}"
    return f"a typical error (RMSE) of {in_words([number(each) for each in scores.rmse])}"


def all_checks(scores: Scores, task: Task) -> list[Verdict]:
    found = checks(scores, task.targets.outputs)
    return found if scores.censored is None else [*found, survival_verdict(scores, task)]


def failures(comparison: Comparison, task: Task, plan: FoldPlan) -> list[str]:
    """The models that do not beat a guess, or whose means or uncertainty are plainly wrong."""
    return [
        name
        for name, scores in comparison.scores.items()
        if not _record(scores, task, plan)[0] or any(v.status == "fail" for v in all_checks(scores, task))
    ]


def recommendation(
    name: str, models: dict[str, BaseEstimator], comparison: Comparison, task: Task, plan: FoldPlan, has_failed: bool
) -> list[Verdict]:
    """The model to use and its record, and then how it stands against the others."""
    table = comparison.table
    beats_a_guess, record = _record(comparison.scores[name], task, plan)
    what, best = f"It is {description(models[name])}.", table.index[0]
    if not beats_a_guess:
        if better := [other for other in table.index if _record(comparison.scores[other], task, plan)[0]]:
            headline = f"{subject(name)} does not predict clearly better than a guess."
            why = why_unavailable(better[0], models[better[0]], comparison, task)
            error_of_better = _error(comparison.scores[better[0]])
            remedy = f"{subject(better[0])} clearly beats one, with {error_of_better}{f', but {why}' * bool(why)}."
        else:
            who = f"{subject(name)} does not predict" if len(table) == 1 else "No model predicts"
            headline = f"{who} clearly better than a guess."
            what = what if len(table) == 1 else f"This page describes {called(name)}."
            remedy = "The inputs say little about the target, or there are too few independent rows to tell."
        return [Verdict("fail", headline, f"{what} It {record}.", remedy)]
    gap, error = gap_between(comparison, best, name)
    if has_failed:
        standing = "best" if name == best and len(table) > 1 else "better than a guess"
        headline = f"{subject(name)} predicts {standing}, but fails a check below."
    elif len(table) == 1:
        headline = f"{subject(name)} predicts better than a guess."
    elif name == best:
        headline = f"{subject(name)} predicts best, so use it."
    elif is_within_noise(gap, error):
        which = "the simplest" if name in BASELINES else "one"
        headline = f"Use {called(name)}: it is {which} of the group that predicts best."
    else:
        headline = f"Use {called(name)}: no model that can be saved predicts clearly better."
    found = [Verdict("caution" if has_failed else "pass", headline, f"{what} It {record}.")]
    if name == best:
        return [*found, lead(table)] if len(table) > 1 else found
    rival = subject(best)
    ahead = f"is ahead by {gap:,.1f} in {_SCORE}, with a standard error of {error:,.1f}."
    if is_within_noise(gap, error):
        return [*found, Verdict("info", "No other model is clearly better.", f"{rival} {ahead}")]
    why = why_unavailable(best, models[best], comparison, task)
    detail = f"{rival} {ahead} It has {_error(comparison.scores[best])}{f', but {why}' * bool(why)}."
    return [*found, Verdict("caution", f"{rival} predicts best on this table.", detail)]


def _record(scores: Scores, task: Task, plan: FoldPlan) -> tuple[bool, str]:
    """Whether it clearly beats a guess, and the record in words."""
    tested = "later rows" if plan.time is not None else "unseen rows" if task.groups is None else "unseen groups"
    if scores.are_classes:
        gains, words = _class_record(scores, task, tested)
    elif scores.censored is not None:
        scores = scores[subset(np.arange(len(scores)), MOST_PAIRED_ROWS)]
        gains, words = _censored_record(scores, task, tested)
    else:
        gains, words = _value_record(scores, task, plan, tested)
    total, error = scores.total(gains)
    return bool(total > _SIGMAS * error), words


def _class_record(scores: Scores, task: Task, tested: str) -> tuple[Array, str]:
    """Each row's gain over a guess, and the record in words."""
    assert isinstance(task.targets, ClassTargets)
    sizes = shares(scores)
    gains = scores.log_density - np.log(sizes[scores.truth])
    area = f"an AUC of {auc(scores):.2f} on {tested}, where chance gives 0.5 and a perfect model 1"
    if len(sizes) > 2:
        return gains, (
            f"tells the classes apart with {area}. It names the right class for {percent(1.0 - scores.error_rate)} of "
            f"them, against {percent(sizes.max())} for always naming the commonest"
        )
    event = event_class(scores)
    label, share = (
        f"“{class_names(task.targets)[event]}”",
        next((s for s in (0.1, 0.2, 0.3, 0.4) if s >= sizes[event]), 0.5),
    )
    return gains, (
        f"picks out {label} with {area}. The {share:.0%} of rows that it ranks highest hold "
        f"{gain(flagging(scores, event), share):.0%} of all that are {label}"
    )


def _censored_record(scores: Scores, task: Task, tested: str) -> tuple[Array, str]:
    assert scores.censored is not None
    terms = concordance_terms(scores.mean[:, 0], scores.truth[:, 0], scores.censored, scores.counts, scores.entry)
    return terms - 0.5, (
        f"orders {tested} by {task.targets.outputs[0]} with a concordance of {scores.average(terms):.2f}, where chance "
        "gives 0.5 and a perfect model 1"
    )


def _value_record(scores: Scores, task: Task, plan: FoldPlan, tested: str) -> tuple[Array, str]:
    outputs = task.targets.outputs
    exposure = np.ones((len(scores), 1)) if task.exposure is None else task.exposure[scores.positions, None]
    rate = scores.average(scores.truth) / scores.average(exposure)
    guessed = (
        scores.truth - exposure * (rate if plan.time is None else _past_rates(task, plan)[scores.positions])
    ) ** 2
    spread = np.sqrt(scores.average(guessed))
    errors = "; ".join(
        f"{number(rmse)}{f' for {output}' * (len(outputs) > 1)}, against {number(naive)}"
        for output, rmse, naive in zip(outputs, scores.rmse, spread, strict=True)
    )
    gains = ((guessed - (scores.truth - scores.mean) ** 2) / np.where(spread > 0.0, spread, 1.0) ** 2).sum(axis=1)
    guess = "mean" if task.exposure is None else "mean rate"
    guess += " so far" * (plan.time is not None)
    return gains, f"has a typical error (RMSE) on {tested} of {errors} for always guessing the {guess}"


def _past_rates(task: Task, plan: FoldPlan) -> Array:
    """For each tested row, the mean of its fold's training rows: a guess, too, must not see the future."""
    rates = np.zeros((len(task), len(task.targets.outputs)))
    for train, test in plan.folds:
        weights = None if task.weights is None else task.weights[train]
        exposure = 1.0 if task.exposure is None else np.average(task.exposure[train], weights=weights)
        rates[test] = np.average(task.truth(train), axis=0, weights=weights) / exposure
    return rates


def closer_rival(name: str, comparison: Comparison) -> list[Verdict]:
    """The ranking rewards honest uncertainty too, so another model can be the one that misses by less."""
    own = comparison.scores[name]
    if own.are_classes or own.censored is not None or not own.rmse.all():
        return []
    shared = {other: each for other, each in comparison.scores.items() if np.array_equal(each.positions, own.positions)}
    squares = {other: (((each.mean - each.truth) / own.rmse) ** 2).mean(axis=1) for other, each in shared.items()}
    rival = min(squares, key=lambda other: own.average(squares[other]))
    gain, error = own.total(squares[name] - squares[rival])
    if not gain > _SIGMAS * error:
        return []
    return [
        Verdict(
            "info",
            f"{subject(rival)} misses by less on average.",
            f"It has {_error(shared[rival])}. The ranking also counts how well a model knows its own uncertainty.",
            f"If you need only one number for each row, consider {called(rival)}.",
        )
    ]


def drift(scores: Scores, plan: FoldPlan) -> list[Verdict]:
    """Why forecasts may have failed."""
    if plan.time is None or (share := scores.extrapolated.mean()) < 0.25 or calibration(scores).status != "fail":
        return []
    return [
        Verdict(
            "info",
            f"{share:.0%} of the later rows lay outside the range of the earlier ones.",
            "Only an input that holds dates lets a Bayesian model follow a drift in time.",
            "Give the time as such a column, or predict the change since the last period.",
        )
    ]


def lead(table: pd.DataFrame) -> Verdict:
    rest = table.iloc[1:]
    is_close, runner_up = are_close_to_best(rest), rest.iloc[0]
    detail = (
        f"The runner-up is {called(rest.index[0])}. It trails by "
        f"{abs(runner_up['elpd_diff']):,.1f} in {_SCORE}, with a standard error of {runner_up['dse']:,.1f}."
    )
    for baseline in rest.index.intersection(BASELINES)[:1]:
        detail += f" The {baseline.lower()} baseline is {'not ' * bool(is_close[baseline])}clearly behind."
    if not is_close.any():
        return Verdict("pass", "Its lead exceeds the noise.", detail)
    return Verdict(
        "caution", f"Its lead over {in_words([*map(called, rest.index[is_close])])} is within the noise.", detail
    )

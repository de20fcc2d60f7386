"""How much each input helps to predict rows that a model has not seen."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats.contingency import association, crosstab
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from ..comparison.fitting import fit_clone, for_every_class
from ..comparison.folds import FoldPlan, plan_folds
from ..comparison.recalling import are_mostly_new, is_ours_and_fitted, task_for
from ..comparison.scores import row_weights, total_and_error, with_repeats
from ..comparison.task import TableLike, Task
from ..errors import InputError
from ..estimators.base import Estimator
from ..linalg.arrays import Array, Indices, subset
from ..table.censoring import concordance_terms
from ..table.columns import NumericColumn, TextColumn, labels
from .probing import Probe

_MOST_SHUFFLES, _FEWEST_ROWS, _MOST_PAIRED_ROWS = 5, 300, 600
MOST_PREDICTIONS = 100_000
ALIKE = 0.9
_MOST_ROWS, _MOST_TEXT_COLUMNS, _FEWEST_ROWS_A_LEVEL = 2_000, 60, 5


def importance(
    model: BaseEstimator,
    X: TableLike,
    y: ArrayLike,
    *,
    refit: bool | None = None,
    folds: Any = 5,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    random_state: int | None = 0,
    censored: ArrayLike | None = None,
    entry: ArrayLike | None = None,
) -> pd.DataFrame:
    """Measure how much worse predictions of unseen rows become when each input is shuffled.

    Parameters
    ----------
    model : estimator
        One of ours or of scikit-learn's, fitted or not. It is not changed.
    X : DataFrame or array
        The inputs.
    y : Series, DataFrame or array
        The target.
    refit : bool or None
        True fits a copy in each fold and shuffles the rows that the copy did not see. False uses the fitted model as
        it is, so X and y must be new to it. None refits, unless it is one of ours and most rows are new to it;
        only those are then used.
    folds : int, splitter or list of (train, test) positions
        How the rows are split for refitting.
    groups : array, optional
        A label shared by rows that belong together. Each group stays within one fold. One of our models remembers
        the groups, weights, exposure and censoring of its training rows.
    time : array, optional
        Each row's date or time, so that every fold is predicted from earlier rows.
    sample_weight : array, optional
        Each row's relative precision. Zero leaves a row out.
    exposure : array, optional
        For counts, the time, area or population behind each.
    random_state : int or None
        Seeds the folds and the shuffling.
    censored : array, optional
        Which outcomes are only bounds, as in `fit`. `importance` is then the fall in concordance. A model that was
        fitted with censoring remembers that of its training rows, and needs it for any others.
    entry : array, optional
        When each row came under observation, as in `fit`.

    Returns
    -------
    DataFrame
        A row for each input, the most important first. `importance` is the rise in squared error, of the values or
        of the classes' probabilities, as a share of the error of a constant guess: the fall in R². `se` is its
        standard error, and an input within two of zero has shown no use. `alike` names the inputs that carry nearly
        the same information, among which the credit is divided arbitrarily.

    Examples
    --------
    >>> import bayeselm as be
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, noise=0.5, random_state=0)
    >>> table = be.importance(be.ELMRegressor(random_state=0), X, y)
    >>> table.index[0], table.index[-1]
    ('x3', 'x5')
    """
    if not hasattr(model, "fit") or not hasattr(model, "get_params"):
        raise InputError(f"model must be an estimator, such as ELMRegressor(); got {type(model).__name__}.")
    task = task_for(
        [model],
        X,
        y,
        is_classifier(model),
        censored,
        groups=groups,
        entry=entry,
        time=time,
        sample_weight=sample_weight,
        exposure=exposure,
    )
    unseen = task.counted
    if refit is None and is_ours_and_fitted(model):
        entries = model._fitted.entries_of(task.table)
        refit, unseen = not are_mostly_new(model._fitted, entries), unseen[entries[unseen] < 0]
    if refit is None or refit:
        plan = plan_folds(task, folds, random_state)
        fits = [(fit_clone(model, task, train), test) for train, test in plan.folds]
    else:
        check_is_fitted(model)
        if isinstance(model, Estimator):
            task = replace(task, targets=model._fitted.targets)
        plan, fits = FoldPlan(time=task.time), [(model, unseen)]
    return held_out_importance(fits, task, plan, random_state)


def held_out_importance(
    fits: Sequence[tuple[BaseEstimator, Indices]],
    task: Task,
    plan: FoldPlan,
    seed: int | None,
    budget: int = MOST_PREDICTIONS,
) -> pd.DataFrame:
    """`fits` pairs each fitted model with rows that it has not seen. About `budget` rows are predicted in all."""
    rng, n_inputs = np.random.default_rng(seed), task.inputs().shape[1]
    most_rows = max(budget // n_inputs, _FEWEST_ROWS) // len(fits) + 1
    most_rows = most_rows if task.censored is None else min(most_rows, _MOST_PAIRED_ROWS)
    tested = [(model, test[subset(test, most_rows)]) for model, test in fits]
    positions = np.concatenate([test for _, test in tested])
    n_shuffles = int(np.clip(budget // (len(positions) * n_inputs), 1, _MOST_SHUFFLES))
    rises = pd.concat([_rises(model, task, test, n_shuffles, rng) for model, test in tested]).fillna(0.0)
    weights, blocks = row_weights(positions, task.weights), with_repeats(positions, plan.blocks(task, positions))
    totals = [total_and_error(column.to_numpy(), weights, blocks) for _, column in rises.items()]
    table = pd.DataFrame(np.array(totals) / weights.sum(), rises.columns.rename("input"), ["importance", "se"])
    if len(fits) > 1:
        # Each fold's test rows train the other folds, so a chance pattern counts both ways and doubles the variance.
        table["se"] *= np.sqrt(2.0)
    alike = alike_inputs(Probe.of(fits[0][0], task.inputs()))
    table["alike"] = [", ".join(alike.get(name, ())) for name in table.index]
    if task.censored is not None:
        table.attrs["measure"] = "fall in concordance"
    return table.sort_values("importance", ascending=False, kind="stable")


def _rises(model: BaseEstimator, task: Task, test: Indices, n_shuffles: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each row's rise in loss, with a column for each input."""
    probe, rows = Probe.of(model, task.inputs(test)), np.arange(len(test))
    used = list(probe.used.values() if isinstance(model, Estimator) else range(len(probe.columns)))
    sources = [probe.unchanged(len(rows))]
    sources += [probe.swapped(rows, j, rng.permutation(rows)) for j in used for _ in range(n_shuffles)]
    predicted = probe.expected(np.concatenate(sources))
    if task.has_classes:
        predicted = for_every_class(predicted, model, task)
    losses = _losses(predicted.reshape(len(sources), len(test), -1), task, test)
    rises = np.zeros((len(test), len(probe.columns)))
    rises[:, used] = (losses[1:].reshape(len(used), n_shuffles, -1).mean(axis=1) - losses[0]).T
    return pd.DataFrame(rises, columns=[column.name for column in probe.columns])


def _losses(predicted: Array, task: Task, test: Indices) -> Array:
    """Squared errors, scaled so that a constant guess averages 1; with censoring, the terms of the discordance."""
    everything, truth = task.truth(task.counted), task.truth(test)
    if task.has_classes:
        impurity = 1.0 - ((np.bincount(everything) / len(everything)) ** 2).sum()
        return ((predicted - (truth[:, None] == np.arange(predicted.shape[2]))) ** 2).sum(axis=2) / impurity
    if task.exposure is not None:
        predicted = predicted * task.exposure[test, None]
    if task.censored is not None:
        weights = None if task.weights is None else task.weights[test]
        return 1.0 - np.array(
            [
                concordance_terms(each[:, 0], truth[:, 0], task.censored[test], weights, task.entries(test))
                for each in predicted
            ]
        )
    # Shuffling makes rows that cannot exist, and one wild prediction among them must not decide the ranking.
    reach, variance = np.ptp(everything, axis=0), everything.var(axis=0)
    predicted = np.clip(predicted, everything.min(axis=0) - reach / 2, everything.max(axis=0) + reach / 2)
    return ((predicted - truth) ** 2 / np.where(variance > 0.0, variance, np.inf)).mean(axis=2)


def influence(probe: Probe) -> pd.Series:
    """How far predictions move when one input is shuffled, as a share of their spread; largest first.

    It needs no targets, and so cannot tell a useful input from one that the model has overfitted.
    """
    plain = probe.unchanged(int(np.clip(30_000 // len(probe.used), 30, 300)))
    rows, donors = plain[:, 0], np.random.default_rng(0).permutation(plain[:, 0])
    sources = np.concatenate([plain, *(probe.swapped(rows, j, donors) for j in probe.used.values())])
    predicted = probe.expected(sources).reshape(1 + len(probe.used), len(rows), -1)
    shifts = (predicted[1:] - predicted[0]) ** 2 / (predicted[0].var(axis=0) + 1e-300)
    return pd.Series(np.sqrt(0.5 * shifts.mean(axis=(1, 2))), list(probe.used)).sort_values(
        ascending=False, kind="stable"
    )


def alike_inputs(probe: Probe) -> dict[str, list[str]]:
    """For each input, those associated with it at `ALIKE` or more.

    The measure is the rank correlation for two numbers, Cramér's V for two categories, and the correlation ratio of
    the ranks for one of each.
    """
    frame = probe.frame.iloc[subset(np.arange(len(probe.frame)), _MOST_ROWS)]
    numbers: dict[str, Array] = {}
    texts: dict[str, Indices] = {}
    for column, (_, cells) in zip(probe.columns, frame.items(), strict=True):
        if isinstance(column, NumericColumn):
            numbers[column.name] = column.numbers(cells)
        elif isinstance(column, TextColumn) and len(texts) < _MOST_TEXT_COLUMNS:
            codes = pd.factorize(labels(cells))[0]
            # Levels of a row or two would seem to explain anything.
            if 0 < codes.max() < len(codes) / _FEWEST_ROWS_A_LEVEL:
                texts[column.name] = codes
    ranks = pd.DataFrame(numbers).rank()
    ranks = ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0.0)
    values = ranks.to_numpy(dtype=float)
    first, second = np.nonzero(np.triu(np.abs(values.T @ values) >= ALIKE * len(frame), 1))
    pairs = list(zip(ranks.columns[first], ranks.columns[second], strict=True))
    pairs += [(a, b) for a, b in combinations(texts, 2) if association(crosstab(texts[a], texts[b]).count) >= ALIKE]
    pairs += [(a, b) for a, b in product(texts, ranks) if _correlation_ratio(texts[a], ranks[b].to_numpy()) >= ALIKE]
    found: dict[str, list[str]] = {}
    for a, b in pairs:
        found.setdefault(a, []).append(b)
        found.setdefault(b, []).append(a)
    return found


def _correlation_ratio(codes: Indices, standardised: Array) -> float:
    return float(np.sqrt((np.bincount(codes, standardised) ** 2 / np.bincount(codes)).sum() / len(codes)))

"""The average difference that an input makes."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier

from ..comparison.fitting import takes_censoring
from ..comparison.recalling import is_ours_and_fitted, task_for
from ..comparison.task import TableLike, Task
from ..distributions.bins import just_below
from ..errors import DataWarning, InputError, warn
from ..linalg.arrays import Array, Mask
from ..table.censoring import kaplan_meier
from ..table.columns import UnusedColumn, learn_column
from ..table.frames import as_pandas, is_named, listing
from ..table.targets import ClassTargets
from .aipw import FEWEST_UNITS, Arm, Population, agreement_p_value, are_too_few
from .counterfactuals import Counterfactuals, observed_outcomes
from .horizons import Horizon, event_times
from .probing import Probe
from .sides import Side, named_column, sides_of, strata_of

_MOST_UNMATCHED = 0.1
"""The share of rows that may lack a counterpart on one side before the overlap is called poor."""
_LEAST_FOLLOWED = 0.1


def contrast(
    model: BaseEstimator,
    X: TableLike,
    y: ArrayLike,
    input: Any,
    values: Any = None,
    by: Any = None,
    prob: float = 0.9,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    horizon: float | None = None,
    measure: str = "survival",
    among: ArrayLike | None = None,
) -> pd.DataFrame:
    """Estimate the average difference in y between values of one input, with the other inputs as they are.

    A model shrinks every effect towards zero, so its own answer is corrected by its held-out errors, each weighted by
    the inverse of the row's propensity to have its value (the one-step or AIPW estimator). The difference is a cause
    only if the values were assigned at random, or X holds everything that affects both them and y; and in either case
    nothing that the input itself affects. A `DataWarning` says where the two sides hardly overlap.

    Parameters
    ----------
    model : estimator
        One of ours that was fitted on these rows, or on wholly different ones, is used as it is. Any other, such as
        one of scikit-learn's, is copied and fitted in five folds.
    X : DataFrame or array
        The rows to average over.
    y : Series, DataFrame or array
        Their outcomes.
    input : name or position
        The column of X whose values are compared.
    values : list or None
        The baseline, and then the values to compare with it. By default, every category in order, or every number if
        there are at most six, or else the lower and upper quartiles.
    by : name, array or None
        A column of X, or a label for each row, to give a difference for each of its values. More than twelve
        different numbers are cut into quarters.
    prob : float
        The share of such intervals that should hold the true difference.
    groups : array, optional
        A label shared by rows that belong together. Each group counts as one unit in the interval.
    sample_weight : array, optional
        How much each row counts in the average. Zero leaves a row out.
    exposure : array, optional
        For counts, the time, area or population behind each. The difference is then one of rates. One of our models
        remembers the groups, weights and exposure of its training rows.
    censored : array, optional
        Which times are only lower bounds, as in `fit`. The rows that were followed are then weighted to stand for the
        others, by a model of the censoring. For a model that was fitted with censoring, False says that these other
        rows are exact.
    horizon : float, optional
        For times: when survival is compared. With censoring, the default lies well within the follow-up.
    measure : {"survival", "restricted-mean"}
        For times: the chance of outlasting the horizon, or the mean time up to it.
    among : array of bool, optional
        The rows to average over, such as those that were treated. By default, all.

    Returns
    -------
    DataFrame
        A row for each `value` of the `input` but the `baseline`, and each `output` or class; of two classes, only the
        second. `difference` is the mean outcome, or the probability, at the value less that at the baseline, and
        `lower` and `upper` are the ends of its interval. With `by`, the index holds that column's values, and `p_same`
        is the p-value of the test that the difference is the same for them all.

    Examples
    --------
    >>> import bayeselm as be, numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.normal(size=400)})
    >>> X["treated"] = X["age"] + rng.logistic(size=400) > 0
    >>> y = 3 * X["age"] + 2 * X["treated"] + rng.normal(size=400)
    >>> model = be.ELMRegressor(random_state=0).fit(X, y)
    >>> be.contrast(model, X, y, "treated")[["baseline", "value", "difference"]].round()
       baseline  value  difference
    0     False   True         2.0
    """
    if not hasattr(model, "fit") or not hasattr(model, "get_params"):
        raise InputError(f"model must be an estimator, such as ELMRegressor(); got {type(model).__name__}.")
    if not isinstance(prob, Real) or not 0.0 < prob < 1.0:
        raise InputError(f"prob must lie between 0 and 1, such as 0.9; got {prob!r}.")
    task = task_for(
        [model], X, y, is_classifier(model), censored, groups=groups, sample_weight=sample_weight, exposure=exposure
    )
    found = estimate_contrast(model, task, input, values, by, prob, Horizon.of(task, horizon, measure), among)
    for caution in found.cautions:
        warn(caution, DataWarning)
    return found.table


@dataclass(frozen=True, eq=False)
class Contrast:
    table: pd.DataFrame
    cautions: list[str]
    """Sentences on why it may not be trusted."""
    horizon: Horizon | None
    sides: list[Side]
    task: Task
    """Of the rows that it rests on."""
    balance: pd.DataFrame
    """For each other input, the sides' greatest standardised difference, before and after weighting."""


def estimate_contrast(
    model: BaseEstimator,
    task: Task,
    input: Any,
    values: Any = None,
    by: Any = None,
    prob: float = 0.9,
    horizon: Horizon | None = None,
    among: Any = None,
) -> Contrast:
    given = task.inputs()
    probe = Probe.of(model, given) if is_ours_and_fitted(model) else None
    if probe is not None and not is_named(given):
        given = given.set_axis(probe.frame.columns, axis=1)
    (by_name, by_cells), is_wanted = _by_column(given, by), _mask(among, len(given))
    position, name = named_column(given, input, "to contrast")
    if probe is not None:
        # Columns that the model ignores, which may include the outcome, must not enter the propensities.
        task = replace(task, table=task.table._replace(X=probe.frame))
        position = probe.position(name if is_named(probe.frame) else f"x{position}")
    if by_name == name:
        raise InputError(f"by must be another column than {name!r}, whose values are being compared.")
    asked = Counterfactuals.of(model, task)
    task, is_wanted = asked.task, is_wanted[asked.positions]
    sides, cautions = _usable_sides(asked, name, position, values)

    strata = {None: np.ones(len(task), dtype=bool)}
    others = [(str(label), cells) for j, (label, cells) in enumerate(task.inputs().items()) if j != position]
    Z, owners = _encoded(others, len(task))
    if by_cells is not None:
        strata = strata_of(by_name, by_cells.iloc[asked.positions])
        Z = np.hstack([Z, _encoded([("", pd.Series(stratum)) for stratum in strata.values()], len(task))[0]])
    weights = np.prod([np.ones(len(task)), *(each for each in (task.weights, task.exposure) if each is not None)], 0)
    rows = Population(Z, weights, asked.units, is_wanted)
    baseline, *arms = rows.arms(sides, *_predictions_and_residuals(asked, position, sides, horizon, Z))

    tables = []
    for arm in arms:
        columns = {"input": name, "baseline": baseline.side.value, "value": arm.side.value}
        found = {level: rows.difference(baseline, arm, stratum) for level, stratum in strata.items()}
        agreement = {} if by_cells is None else {"p_same": agreement_p_value(list(found.values()))}
        for level, stratum in strata.items():
            estimates = dict(zip(("difference", "lower", "upper"), found[level].interval(prob), strict=True))
            tables.append(_table(columns, estimates | agreement, task, horizon, level))
            where = "" if by_cells is None else f" where {by_name} is {level}"
            cautions += _cautions(name, where, (baseline, arm), rows, stratum)
    table = pd.concat(
        [each for k in range(len(strata)) for each in tables[k :: len(strata)]], ignore_index=by_cells is None
    )
    cautions += _on_follow_up(name, sides, task, horizon)
    imbalances = pd.DataFrame(rows.imbalances(baseline, arms)[: len(owners)], owners, ["before", "after"])
    return Contrast(
        table if by_cells is None else table.rename_axis(by_name),
        list(dict.fromkeys(cautions)),
        horizon,
        sides,
        task,
        imbalances.groupby(level=0, sort=False).max(),
    )


def _usable_sides(asked: Counterfactuals, name: str, position: int, values: Any) -> tuple[list[Side], list[str]]:
    """And any cautions about them."""
    sides = sides_of(name, asked.task.inputs().iloc[:, position], values)
    cautions = [f"No row has {name} as far out as {s.value}, so that side is a guess." for s in sides if s.is_outside]
    if scarce := [side for side in sides if are_too_few(asked.units[side.rows])]:
        sides = [side for side in sides if side not in scarce]
        unit = "rows" if asked.task.groups is None else "groups"
        cause = f"Fewer than {FEWEST_UNITS} {unit} have {name} = {listing([side.value for side in scarce])}"
        if values is not None or len(sides) < 2:
            raise InputError(f"{cause}; contrast other values.")
        cautions.append(f"{cause}, so that was left out of the contrast.")
    return sides, cautions


def _predictions_and_residuals(
    asked: Counterfactuals, position: int, sides: list[Side], horizon: Horizon | None, Z: Array
) -> tuple[Array, Array]:
    """Each as (sides, rows, outputs). The censoring has a model on each side."""
    if horizon is None:
        held_out, predicted = asked.predicted(position, sides)
        return predicted, np.broadcast_to(observed_outcomes(asked.task) - held_out, predicted.shape)
    times, is_censored = event_times(asked.task)
    if not takes_censoring(asked.model):
        outcomes = horizon.pseudo_outcomes(times, is_censored, Z)
        for own in (side.rows for side in sides):
            outcomes[own] = horizon.pseudo_outcomes(times[own], is_censored[own], Z[own])
        return _predictions_and_residuals(asked.of_outcomes(outcomes), position, sides, None, Z)
    held_out, curves = asked.predicted(position, sides, horizon.grid)
    residuals = np.zeros((len(sides), len(times), 1))
    for found, own in zip(residuals, (side.rows for side in sides), strict=True):
        found[own] = horizon.residuals(held_out[own], times[own], is_censored[own], Z[own])
    return np.array([horizon.expected(each) for each in curves]), residuals


def _mask(among: Any, n_rows: int) -> Mask:
    if among is None:
        return np.ones(n_rows, dtype=bool)
    flags = np.asarray(as_pandas(among), dtype=object)
    if flags.shape != (n_rows,) or not pd.Series(flags).isin([0, 1]).all() or not flags.any():
        raise InputError(f"among must be True or False for each of the {n_rows:,} rows, and True for some.")
    return flags.astype(bool)


def _by_column(frame: pd.DataFrame, by: Any) -> tuple[str, pd.Series | None]:
    if by is None:
        return "", None
    if np.ndim(by) == 0:
        position, name = named_column(frame, by, "to go by")
        return name, frame.iloc[:, position]
    if np.shape(by) != (len(frame),):
        raise InputError(f"by must name one column of X, or hold a label for each of its {len(frame):,} rows.")
    cells = pd.Series(by)
    return "by" if cells.name is None else str(cells.name), cells


def _encoded(columns: list[tuple[str, pd.Series]], n_rows: int) -> tuple[Array, list[str]]:
    """The numbers, and the name of the column behind each."""
    learned = [(learn_column(name, cells, "robust"), cells) for name, cells in columns]
    used = [(column, cells) for column, cells in learned if not isinstance(column, UnusedColumn)]
    Z = np.hstack([np.empty((n_rows, 0)), *(column.encode(cells).values for column, cells in used)])
    return Z, [column.name for column, _ in used for _ in range(column.width)]


def _table(
    columns: dict[str, Any], found: dict[str, Array], task: Task, horizon: Horizon | None, level: Any
) -> pd.DataFrame:
    outputs = list(task.targets.outputs) if horizon is None else [horizon.name(task.targets.outputs[0])]
    if isinstance(task.targets, ClassTargets):
        first = int(len(task.targets.classes) == 2)
        outputs, found = list(task.targets.classes[first:]), {name: each[first:] for name, each in found.items()}
    if task.has_classes or (horizon is not None and horizon.measure == "survival"):
        found = {name: np.clip(each, -1.0, 1.0) for name, each in found.items()}
    return pd.DataFrame(columns | {"output": outputs} | found, index=[level] * len(outputs))


def _cautions(name: str, where: str, arms: tuple[Arm, Arm], rows: Population, stratum: Mask) -> list[str]:
    if scarce := rows.scarce(arms, stratum):
        return [
            f"Too few rows have {name} = {scarce[0].side.value}{where} to overlap, so that difference is left empty."
        ]
    is_unmatched, is_wanted = np.any([arm.is_unmatched for arm in arms], axis=0), stratum & rows.is_wanted
    if (share := np.average(is_unmatched[is_wanted], weights=rows.weights[is_wanted])) <= _MOST_UNMATCHED:
        return []
    return [
        f"The rows with {name} = {arms[0].side.value} and {arms[1].side.value} hardly overlap{where}: {share:.0%} of "
        "rows have almost no counterpart on one side, so the difference rests on the model's extrapolation. Keep to "
        "rows that could have had either value."
    ]


def _on_follow_up(name: str, sides: list[Side], task: Task, horizon: Horizon | None) -> list[str]:
    if horizon is None:
        return []
    times, is_censored = event_times(task)
    if not (times[~is_censored] <= horizon.time).any():
        return [f"No row ended by {horizon.time:g}, so the sides cannot differ; choose a later horizon."]
    followed = (
        kaplan_meier(times[side.rows], is_censored[side.rows], just_below(np.array([horizon.time])))[0]
        for side in sides
    )
    return [
        f"Hardly any row with {name} = {side.value} was followed until {horizon.time:g}; choose an earlier horizon."
        for side, share in zip(sides, followed, strict=True)
        if share < _LEAST_FOLLOWED
    ]

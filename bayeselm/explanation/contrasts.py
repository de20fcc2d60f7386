"""The average difference that an input makes, by the one-step (AIPW) estimator."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator, is_classifier

from ..comparison.recalling import is_ours_and_fitted, task_for
from ..comparison.task import TableLike, Task
from ..errors import DataWarning, InputError, warn
from ..linalg.arrays import Array, Indices, Mask
from ..table.columns import UnusedColumn, learn_column
from ..table.frames import is_named, listing
from ..table.targets import ClassTargets
from .balancing import RARE, calibrated, propensities
from .counterfactuals import Counterfactuals
from .probing import Probe
from .sides import Side, named_column, sides_of, strata_of

_MOST_UNMATCHED = 0.1
"""The share of rows that may lack a counterpart on one side before the overlap is called poor."""
_FEWEST_UNITS = 3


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
        Which outcomes are only bounds, as in `fit`. Any such row is refused, since its error is not known. For a model
        that was fitted with censoring, False says that these other rows are exact.

    Returns
    -------
    DataFrame
        A row for each `value` of the `input` but the `baseline`, and each `output` or class; of two classes, only the
        second. `difference` is the mean outcome, or the probability, at the value less that at the baseline, and
        `lower` and `upper` are the ends of its interval. With `by`, the index holds that column's values.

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
    table, cautions = estimate_contrast(model, task, input, values, by, prob)
    for caution in cautions:
        warn(caution, DataWarning)
    return table


@dataclass(frozen=True, eq=False)
class _Arm:
    """One side of a contrast. Arrays have a row for each row of the table."""

    side: Side
    predicted: Array
    propensity: Array

    @property
    def least_propensity(self) -> float:
        return RARE * self.side.rows.mean()


@dataclass(frozen=True, eq=False)
class _Rows:
    """What the estimator needs to know of each row, whichever side it is on."""

    Z: Array
    """The other inputs."""
    residuals: Array
    weights: Array
    units: Indices


@dataclass(frozen=True, eq=False)
class _Mean:
    """The mean of each output if every row had one value."""

    estimate: Array
    influence: Array
    """(rows, outputs): each row's part in the estimate's error."""
    balance: Array
    """The weight of each row's residual."""


def refuse_censoring(task: Task) -> None:
    if task.censored is not None:
        raise InputError(
            "A contrast corrects the model by its errors, and a censored row's error is not known. Contrast "
            "survival to a time that every row reached, or compare the model's own draws under each value."
        )


def estimate_contrast(
    model: BaseEstimator, task: Task, input: Any, values: Any = None, by: Any = None, prob: float = 0.9
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and sentences on why it may not be trusted."""
    refuse_censoring(task)
    given = task.inputs()
    probe = Probe.of(model, given) if is_ours_and_fitted(model) else None
    if probe is not None and not is_named(given):
        given = given.set_axis(probe.frame.columns, axis=1)
    by_name, by_cells = _by_column(given, by)
    position, name = named_column(given, input, "to contrast")
    if probe is not None:
        # Columns that the model ignores, which may include the outcome, must not enter the propensities.
        task = replace(task, table=task.table._replace(X=probe.frame))
        position = probe.position(name if is_named(probe.frame) else f"x{position}")
    if by_name == name:
        raise InputError(f"by must be another column than {name!r}, whose values are being compared.")
    asked = Counterfactuals.of(model, task)
    task, units = asked.task, asked.units
    sides = sides_of(name, task.inputs().iloc[:, position], values)
    cautions = [f"No row has {name} as far out as {s.value}, so that side is a guess." for s in sides if s.is_outside]
    if scarce := _scarce(sides, units, np.ones(len(task), dtype=bool)):
        sides = [side for side in sides if side not in scarce]
        unit = "rows" if task.groups is None else "groups"
        cause = f"Fewer than {_FEWEST_UNITS} {unit} have {name} = {listing([side.value for side in scarce])}"
        if values is not None or len(sides) < 2:
            raise InputError(f"{cause}; contrast other values.")
        cautions.append(f"{cause}, so that was left out of the contrast.")
    strata = {None: np.ones(len(task), dtype=bool)}
    others = [cells for j, (_, cells) in enumerate(task.inputs().items()) if j != position]
    if by_cells is not None:
        strata = strata_of(by_name, by_cells.iloc[asked.positions])
        others += [pd.Series(stratum) for stratum in strata.values()]

    residuals, predicted = asked.predicted(position, sides)
    weights = np.prod([np.ones(len(task)), *(each for each in (task.weights, task.exposure) if each is not None)], 0)
    rows = _Rows(_encoded(others, len(task)), residuals, weights, units)
    chances = [propensities(rows.Z, sides[0].rows, units)]
    for side in sides[1:]:
        is_the_rest = (side.rows != sides[0].rows).all()
        chances.append(1.0 - chances[0] if is_the_rest else propensities(rows.Z, side.rows, units))
    baseline, *arms = map(_Arm, sides, predicted, chances)

    tables = []
    for level, stratum in strata.items():
        where = "" if by_cells is None else f" where {by_name} is {level}"
        for arm in arms:
            columns = {"input": name, "baseline": baseline.side.value, "value": arm.side.value}
            found = _difference(baseline, arm, rows, stratum, prob)
            tables.append(_table(columns, found, task, level))
            cautions += _cautions(name, where, (baseline, arm), rows, stratum)
    table = pd.concat(tables, ignore_index=by_cells is None)
    return table if by_cells is None else table.rename_axis(by_name), list(dict.fromkeys(cautions))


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


def _encoded(columns: list[pd.Series], n_rows: int) -> Array:
    learned = [(learn_column(str(cells.name), cells, "robust"), cells) for cells in columns]
    parts = [column.encode(cells).values for column, cells in learned if not isinstance(column, UnusedColumn)]
    return np.hstack([np.empty((n_rows, 0)), *parts])


def _scarce(sides: list[Side], units: Indices, stratum: Mask) -> list[Side]:
    return [side for side in sides if len(np.unique(units[side.rows & stratum])) < _FEWEST_UNITS]


def _corrected_mean(arm: _Arm, rows: _Rows, stratum: Mask) -> _Mean:
    shares, own = rows.weights * stratum / (rows.weights @ stratum), arm.side.rows & stratum
    features, wanted = rows.Z[own], shares @ rows.Z
    if np.ptp(offsets := arm.side.offsets[own]):
        # The ridge must not hold this one back, or rows lying to one side of the value would bias the mean.
        features, wanted = np.column_stack([features, 100.0 * offsets / offsets.std()]), np.r_[wanted, 0.0]
    balance = np.zeros(len(shares))
    balance[own] = calibrated((shares / np.maximum(arm.propensity, arm.least_propensity))[own], features, wanted)
    plug_in, correction = shares @ arm.predicted, balance @ rows.residuals
    influence = shares[:, None] * (arm.predicted - plug_in) + balance[:, None] * (rows.residuals - correction)
    return _Mean(plug_in + correction, influence, balance)


def _difference(baseline: _Arm, arm: _Arm, rows: _Rows, stratum: Mask, prob: float) -> Array:
    """The estimate and its interval's ends, (3, outputs)."""
    if _scarce([baseline.side, arm.side], rows.units, stratum):
        return np.full((3, rows.residuals.shape[1]), np.nan)
    first, second = (_corrected_mean(each, rows, stratum) for each in (baseline, arm))
    by_unit = np.array([np.bincount(rows.units, column) for column in (second.influence - first.influence).T])
    # Satterthwaite's degrees of freedom: few where a few units carry most of the weight.
    loads = np.bincount(rows.units, (second.balance - first.balance) ** 2) + 1e-100
    freedom = max(loads.sum() ** 2 / (loads @ loads) - 1.0, 1.0)
    margin = stats.t.ppf(0.5 + prob / 2, freedom) * np.linalg.norm(by_unit, axis=1)
    return second.estimate - first.estimate + np.outer([0.0, -1.0, 1.0], margin)


def _table(columns: dict[str, Any], found: Array, task: Task, level: Any) -> pd.DataFrame:
    outputs = list(task.targets.outputs)
    if isinstance(task.targets, ClassTargets):
        first = int(len(task.targets.classes) == 2)
        outputs, found = list(task.targets.classes[first:]), np.clip(found[:, first:], -1.0, 1.0)
    estimates = dict(zip(("difference", "lower", "upper"), found, strict=True))
    return pd.DataFrame(columns | {"output": outputs} | estimates, index=[level] * len(outputs))


def _cautions(name: str, where: str, arms: tuple[_Arm, _Arm], rows: _Rows, stratum: Mask) -> list[str]:
    if scarce := _scarce([arm.side for arm in arms], rows.units, stratum):
        return [f"Too few rows have {name} = {scarce[0].value}{where} to overlap, so that difference is left empty."]
    is_unmatched = np.any([arm.propensity < arm.least_propensity for arm in arms], axis=0)
    if (share := np.average(is_unmatched[stratum], weights=rows.weights[stratum])) <= _MOST_UNMATCHED:
        return []
    return [
        f"The rows with {name} = {arms[0].side.value} and {arms[1].side.value} hardly overlap{where}: {share:.0%} of "
        "rows have almost no counterpart on one side, so the difference rests on the model's extrapolation. Keep to "
        "rows that could have had either value."
    ]

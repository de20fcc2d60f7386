"""Each input's part in one prediction."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..comparison.fitting import expected, horizon_of, learner
from ..comparison.task import TableLike
from ..errors import InputError
from ..estimators.base import Estimator
from ..hidden.base import positive_integer
from ..linalg.arrays import Array, Indices, blocks, subset
from ..table.columns import Column, NumericColumn, TextColumn
from ..table.frames import listing
from .probing import Probe, expected_at, output_names

_MOST_CELLS = 4_000_000


def explain(
    model: BaseEstimator,
    rows: TableLike,
    *,
    background: TableLike | None = None,
    output: Any = None,
    n_references: int = 16,
) -> pd.DataFrame:
    """Split each prediction into a baseline and a contribution from each input, which add up to it exactly.

    The contributions are Shapley values, estimated by sampling. A reference row is turned into the row to explain, one
    input at a time, in a random order and in its reverse, and each input is credited with the change that it makes.
    A row's result does not depend on which other rows are explained with it.

    Parameters
    ----------
    model : fitted estimator
        One of ours or, given `background`, of scikit-learn's.
    rows : DataFrame or array
        The rows to explain.
    background : DataFrame, array or None
        Rows to draw the references from, usually the training rows. By default the references have each number at its
        training median, and each category as often as in training.
    output : name, class or None
        The output, or the class whose probability is explained. By default it is the first output, the second of two
        classes, or among more classes the one predicted for each row.
    n_references : int
        More give steadier contributions. Each costs two predictions for every input of every row.

    Returns
    -------
    DataFrame
        With the index of `rows`: `baseline`, the mean prediction for the references, and then a column for each input,
        in the units of y or of probability. A count model is explained per unit of exposure.

    Examples
    --------
    >>> import bayeselm as be, numpy as np, pandas as pd
    >>> X = pd.DataFrame({"dose": np.linspace(0, 1, 80), "site": ["north", "south"] * 40})
    >>> model = be.ELMRegressor(random_state=0).fit(X, 2 * X["dose"] + (X["site"] == "north"))
    >>> be.explain(model, X.iloc[[60]]).round(1)
        baseline  dose  site
    60       1.5   0.5   0.5
    """
    probe, parts = contributions(model, rows, background, n_references)
    names = output_names(model, parts.shape[2])
    if output is None or (horizon_of(model) is not None and output in learner(model)._fitted.targets.outputs):
        picked = explained_outputs(model, parts)
    elif output in names:
        picked = np.full(len(parts), names.index(output))
    else:
        raise InputError(f"output must be one of {listing(names)}; got {output!r}.")
    inputs = [column.name for column in probe.columns]
    first = "baseline_" if "baseline" in inputs else "baseline"
    return pd.DataFrame(parts[np.arange(len(parts)), :, picked], probe.frame.index, [first, *inputs])


def explained_outputs(model: BaseEstimator, parts: Array) -> Indices:
    if not hasattr(model, "classes_"):
        return np.zeros(len(parts), dtype=int)
    return np.ones(len(parts), dtype=int) if parts.shape[2] == 2 else parts.sum(axis=1).argmax(axis=1)


def contributions(
    model: BaseEstimator, rows: TableLike, background: TableLike | None = None, n_references: int = 16
) -> tuple[Probe, Array]:
    """The rows as the model takes them, and their parts as (rows, baseline and inputs, outputs or classes)."""
    probe, rng = Probe.of(model, rows), np.random.default_rng(0)
    references = _references(probe, background, positive_integer("n_references", n_references), rng)
    frame = pd.concat([references, probe.frame], ignore_index=True)
    used = np.array(list(probe.used.values()) if isinstance(model, Estimator) else range(frame.shape[1]))
    orders = np.array([rng.permutation(len(used)) for _ in range(len(references))])
    # For each path, the step at which each input takes the row's own value, and the reference that it starts from.
    steps, starts = np.vstack([orders, len(used) - 1 - orders]), np.tile(np.arange(len(references)), 2)
    is_own = np.ones((len(steps), len(used) - 1, frame.shape[1]), dtype=bool)
    is_own[:, :, used] = steps[:, None, :] < np.arange(1, len(used))[:, None]
    ends = expected(model, frame)
    parts = np.zeros((len(probe.frame), 1 + frame.shape[1], ends.shape[1]))
    parts[:, 0] = ends[starts].mean(axis=0)
    for batch in blocks(len(probe.frame), max(_MOST_CELLS // max(is_own.size, 1), 1)):
        own = len(references) + np.arange(len(probe.frame))[batch]
        heights = np.empty((len(own), len(steps), len(used) + 1, ends.shape[1]))
        heights[:, :, 0], heights[:, :, -1] = ends[starts], ends[own, None]
        if len(used) > 1:
            sources = np.where(is_own, own[:, None, None, None], starts[:, None, None]).reshape(-1, frame.shape[1])
            heights[:, :, 1:-1] = expected_at(model, frame, sources).reshape(heights[:, :, 1:-1].shape)
        changes = np.take_along_axis(np.diff(heights, axis=2), steps[None, :, :, None], axis=2)
        parts[batch, 1 + used] = changes.mean(axis=1)
    return probe, parts


def _references(probe: Probe, background: TableLike | None, count: int, rng: np.random.Generator) -> pd.DataFrame:
    if background is None:
        if not isinstance(probe.model, Estimator):
            raise InputError(
                "A scikit-learn model keeps no record of its inputs; pass its training rows as background."
            )
        columns = [_typical_cells(*pair, count, rng) for pair in zip(probe.columns, probe.frame.dtypes, strict=True)]
        return pd.DataFrame(dict(zip(probe.frame.columns, columns, strict=True)))
    frame = Probe.of(probe.model, background).frame
    if len(frame) <= count:
        return frame
    # Rows spread evenly over the predictions keep the baseline near the mean prediction.
    frame = frame.iloc[subset(np.arange(len(frame)), 2_000)]
    ranked = np.argsort(expected(probe.model, frame)[:, -1], kind="stable")
    return frame.iloc[ranked[((np.arange(count) + 0.5) * len(frame) / count).astype(int)]]


def _typical_cells(column: Column, dtype: Any, count: int, rng: np.random.Generator) -> Any:
    if isinstance(column, TextColumn):
        shares = np.cumsum(column.shares)
        picked = np.searchsorted(shares / shares[-1], (np.arange(count) + 0.5) / count)
        return rng.permutation(np.array(column.levels, dtype=object)[picked])
    if not isinstance(column, NumericColumn):
        return np.zeros(count)
    median = np.full(count, column.median)
    if dtype.kind == "m":
        return pd.to_timedelta(median, unit="s")
    return column.dates(median) if column.is_date else median

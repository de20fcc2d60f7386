"""`bayeselm predict --total`: the sum of some rows' outcomes, with an interval from joint draws."""

import numpy as np
import pandas as pd

from ..errors import InputError
from ..likelihoods.predictive import ClassPredictive, Predictive, central_levels
from ..table.targets import draw_codes
from .files.dataset import beside

_MOST_CELLS, _FEWEST_DRAWS, _MOST_DRAWS = 20_000_000, 200, 2_000
_MOST_ROWS = 500_000


def totals(predictive: Predictive | ClassPredictive, by: pd.DataFrame, outputs: list[str], prob: float) -> pd.DataFrame:
    """A row for each combination of the columns of `by`, and each output. A class's total is its count."""
    n_rows, rng = len(by), np.random.default_rng(0)
    if n_rows > _MOST_ROWS:
        raise InputError(f"--total draws all the rows together, and takes at most {_MOST_ROWS:,}; got {n_rows:,}.")
    n_draws = int(np.clip(_MOST_CELLS // (n_rows * len(outputs)), _FEWEST_DRAWS, _MOST_DRAWS))
    if isinstance(predictive, ClassPredictive):
        outputs, means = list(predictive.classes), predictive.proba
        draws = draw_codes(predictive.sample_proba(n_draws, rng, joint=True), rng)[..., None] == np.arange(len(outputs))
    else:
        means, draws = predictive.mean.reshape(n_rows, -1), predictive.sample(n_draws, rng).reshape(n_draws, n_rows, -1)
    codes = by.groupby(list(by), sort=False, observed=True).ngroup().to_numpy() if by.shape[1] else np.zeros(n_rows)
    tables = []
    for rows in pd.Series(codes).groupby(codes).indices.values():
        lower, upper = np.quantile(draws[:, rows].sum(axis=1), central_levels(prob), axis=0)
        own = {"output": outputs, "rows": len(rows), "total": means[rows].sum(axis=0), "lower": lower, "upper": upper}
        labels = by.iloc[np.full(len(outputs), rows[0])].reset_index(drop=True)
        tables.append(beside(labels, pd.DataFrame(own)))
    return pd.concat(tables, ignore_index=True)

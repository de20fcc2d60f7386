"""Predictions keep to the floor and the ceiling that a target keeps to."""

import numpy as np
import pytest
from samples import each_bayesian_regressor

from bayeselm.table.rows import EncodedRows
from bayeselm.table.support import Support


def repeated(values, counts):
    return np.repeat(np.array(values, dtype=float), counts)


@pytest.mark.parametrize(
    ("y", "bounds"),
    [
        (np.linspace(-1, 1, 50), (-np.inf, np.inf)),
        (np.linspace(3, 9, 50), (0.0, np.inf)),
        (-np.linspace(3, 9, 50), (-np.inf, 0.0)),
        (np.r_[np.full(4, 3.0), np.geomspace(4, 9, 50)], (0.0, np.inf)),
        (np.r_[np.full(5, 3.0), np.geomspace(4, 9, 50)], (3.0, np.inf)),
        (repeated([1, 2, 3, 4, 5], [10, 20, 30, 20, 10]), (1.0, 5.0)),
        (repeated([1, 2, 3, 4, 5], [9, 20, 30, 20, 9]), (0.0, np.inf)),
        (repeated(range(20, 40), [13, 2, 5, *[3] * 17]), (20.0, np.inf)),
        (repeated(range(20, 40), [9, 2, 5, *[3] * 17]), (0.0, np.inf)),
        (np.full(20, 7.0), (-np.inf, np.inf)),
    ],
)
def test_a_bound_is_a_pile_or_a_sign(y, bounds):
    support = Support.of(EncodedRows(np.zeros((len(y), 1)), y[:, None], np.arange(len(y))))
    assert (support.floor, support.ceiling) == bounds


@each_bayesian_regressor
@pytest.mark.parametrize("decimals", [0, pytest.param(3, marks=pytest.mark.slow)])
def test_no_interval_or_draw_crosses_a_floor_or_a_ceiling(kind, decimals):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = np.clip(rng.normal(50.0 + 25.0 * X[:, 0], 12.0), 20.0, 80.0).round(decimals)
    predictive = kind(random_state=0).fit(X[:120], y[:120]).predictive(1.5 * X[120:])
    values = np.vstack([predictive.mean, *predictive.interval(0.998), predictive.sample(20, random_state=0)])
    assert values.min() == pytest.approx(20.0) and values.max() == pytest.approx(80.0)

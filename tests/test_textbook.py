"""Textbook tables, whose one or two categorical inputs make most rows repeat, against cell means and Kaplan-Meier."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayeselm as be

N_SEEDS = 20
MOST_ERRORS = 3.0
"""In a cell's own standard errors. Shrinking towards the other cells may move it, but not this far."""


def cells_and_effects(rng):
    """A table, each row's cell, and that cell's effect. Two inputs may interact, and cells may differ in size."""
    shape = [(2,), (3,), (6,), (2, 2), (2, 3), (3, 4)][rng.integers(6)]
    sizes = rng.choice([30, 50, 80]) * (rng.choice([1, 2], np.prod(shape)) if rng.random() < 0.5 else 1)
    cells = rng.permutation(np.repeat(np.arange(np.prod(shape)), sizes))
    levels = np.unravel_index(cells, shape)
    X = pd.DataFrame({f"factor {j}": np.array(list("abcdef"))[each] for j, each in enumerate(levels)})
    effects = sum(rng.normal(0.0, 0.6, size)[each] for size, each in zip(shape, levels, strict=True))
    return X, cells, effects + rng.choice([0.0, 0.4]) * rng.normal(size=cells.max() + 1)[cells]


def assert_near(predicted, observed, errors):
    distances = np.abs(predicted - observed) / errors
    assert distances.max() < MOST_ERRORS, f"{np.round(predicted, 3)} for {np.round(observed, 3)}"
    assert np.sqrt(np.mean(distances**2)) < 0.5 * MOST_ERRORS


def assert_shares_near(predicted, observed, sizes):
    """With Agresti and Coull's standard error, which a share of zero has too."""
    share = (observed * sizes + 2.0) / (sizes + 4.0)
    assert_near(predicted, observed, np.sqrt(share * (1.0 - share) / sizes))


def one_of_each(X, cells):
    return X.iloc[np.unique(cells, return_index=True)[1]]


def check_classes(y, X, cells, kind):
    proba = kind(random_state=0).fit(X, y).predict_proba(one_of_each(X, cells))
    assert_shares_near(proba, pd.crosstab(cells, y, normalize="index").to_numpy(), np.bincount(cells)[:, None])


def check_means(y, X, cells, kind):
    model, by_cell = kind(random_state=0).fit(X, y), pd.Series(y).groupby(cells)
    # A cell that happens to hold no large value would understate its own error.
    errors = np.sqrt((by_cell.var() + by_cell.var().mean()) / 2.0 / by_cell.size())
    assert_near(model.predict(one_of_each(X, cells)), by_cell.mean().to_numpy(), errors.to_numpy())
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=1.5 * y.std() / np.sqrt(len(y)))
    low, high = model.predict_interval(X)
    assert np.mean((low <= y) & (y <= high)) > 0.85 and low.min() >= 0.0


def check_survival(life, X, cells, kind, rng):
    """The study ends at one time for all, so that the survivors are tied, and in some studies others drop out."""
    end = np.minimum(np.quantile(life, 0.6), rng.exponential(rng.choice([3.0, 1e6]) * life.mean(), len(life)))
    times, is_alive = np.minimum(life, end).round(3) + 0.001, life > end
    predictive = kind(random_state=0).fit(X, times, censored=is_alive).predictive(one_of_each(X, cells))
    curves = [
        stats.ecdf(stats.CensoredData.right_censored(times[cells == cell], is_alive[cells == cell])).sf
        for cell in np.unique(cells)
    ]
    for time in times.max() * np.array([0.3, 0.95]):
        known = np.bincount(cells, (times > time) | ~is_alive)
        assert_shares_near(1.0 - predictive.cdf(time), np.array([each.evaluate(time) for each in curves]), known)


CLASSES = {
    "two classes": lambda f, rng: rng.random(len(f)) < expit(1.5 * f - 1.0),
    "three classes": lambda f, rng: rng.gumbel(np.outer(f, [1, 0, -1])).argmax(axis=1),
}
NUMBERS = {
    "counts": lambda f, rng: rng.poisson(np.exp(f)),
    "ratings": lambda f, rng: np.clip(np.round(rng.normal(3.3 + f)), 1, 5),
    "amounts with zeros": lambda f, rng: (rng.random(len(f)) < expit(f - 1.2)) * rng.gamma(3, 20, len(f)).round(2),
}
TARGETS = [*CLASSES, *NUMBERS, "censored times"]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, N_SEEDS))])
def test_each_cell_is_predicted_within_its_standard_error(target, seed):
    rng = np.random.default_rng([seed, TARGETS.index(target)])
    X, cells, f = cells_and_effects(rng)
    is_belm = seed % 4 == 3
    if target in CLASSES:
        kind = be.BayesianELMClassifier if is_belm else be.KernelMachineClassifier
        check_classes(CLASSES[target](f, rng), X, cells, kind)
        return
    kind = be.BayesianELMRegressor if is_belm else be.KernelMachineRegressor
    if target in NUMBERS:
        check_means(NUMBERS[target](f, rng), X, cells, kind)
    else:
        check_survival(np.exp(f) * rng.weibull(rng.choice([1.0, 1.5]), len(f)), X, cells, kind, rng)

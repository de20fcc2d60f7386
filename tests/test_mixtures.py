"""Suggestions keep to the linear relations that the experiments obey."""

import numpy as np
import pandas as pd
import pytest

import bayeselm as be

pytestmark = pytest.mark.filterwarnings("error::bayeselm.DataWarning")
PARTS = ["resin", "filler", "fibre", "binder"]


def recipes(n=25):
    rng = np.random.default_rng(0)
    return pd.DataFrame(100 * rng.dirichlet([2, 2, 0.5, 6], n), columns=PARTS), rng


def ask(X, **options):
    y = -((X["resin"] - 30) ** 2) / 100 + np.cos(np.arange(len(X)))
    return be.ActiveLearner(be.ELMRegressor(10, random_state=0), random_state=0).tell(X, y).ask(n=4, **options)


def test_two_relations_hold_beside_free_inputs_blanks_and_bounds():
    X, rng = recipes()
    X = X.assign(kiln=rng.choice(["A", "B"], 25), heat=rng.lognormal(5, 1, 25), cost=3 * X["resin"] + X["fibre"] + 7)
    X.loc[3, "filler"] = np.nan
    new = ask(X, bounds={"resin": (20, 25), "fibre": 5.0})
    np.testing.assert_allclose(new[PARTS].sum(axis=1), 100.0)
    np.testing.assert_allclose(new["cost"], 3 * new["resin"] + 12)
    assert new["resin"].between(20, 25).all() and (new["fibre"] == 5).all() and new["heat"].nunique() > 1


def test_whole_rounded_and_few_recipes():
    X, rng = recipes()
    whole = ask(pd.DataFrame(rng.multinomial(20, [0.25] * 4, 25), columns=PARTS))
    assert (whole.dtypes == np.int64).all() and (whole.sum(axis=1) == 20).all()
    np.testing.assert_allclose(ask(X.round(1)).sum(axis=1), 100.0, atol=0.3)
    np.testing.assert_allclose(ask(X[:3]).sum(axis=1), 100.0)


def test_few_experiments_are_not_taken_for_a_relation():
    X = pd.DataFrame(np.random.default_rng(0).random((3, 4)), columns=PARTS)
    assert np.linalg.matrix_rank(pd.concat([X, ask(X)]) - X.mean(), tol=1e-6) == 4


def test_bounds_that_rule_the_relation_out_are_obeyed_with_a_warning():
    with pytest.warns(be.DataWarning, match="relation among 'resin', 'filler', 'fibre', 'binder'"):
        new = ask(recipes()[0], bounds={"resin": (70, 80), "filler": (70, 80)})
    assert new["resin"].between(70, 80).all()

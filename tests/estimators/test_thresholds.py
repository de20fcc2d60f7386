"""Both sides of each size at which a fit changes route. One more row or column must never be a cliff."""

import numpy as np
import pandas as pd
import pytest
from limits import lower
from samples import waves
from scipy.special import softmax

import bayeselm as be
from bayeselm.gp import neighbours
from bayeselm.hidden.clustering import contexts, structure
from bayeselm.members.boosting import grow_boosted
from bayeselm.stack import fit
from bayeselm.table.rows import EncodedRows
from bayeselm.table.support import Support

slow = pytest.mark.slow
X_NEW, F_NEW = waves(400, seed=1, noise=0.0)
ROW_LIMITS = {"pilot_rows": 80, "learning_rows": 130, "exact_rows": 170, "sample_rows": 220}
ROW_LIMITS |= {"local_rows": 280}


@pytest.fixture
def small_limits(monkeypatch):
    lower(monkeypatch, **ROW_LIMITS, batch_rows=80, fewest_batches=6, block_rows=60, trees=32)
    lower(
        monkeypatch,
        points_beside_blocks=40,
        points_alone=80,
        rough_points=30,
        share_for_classes=0.9,
        class_batch_rows=80,
    )
    lower(monkeypatch, held_out_rows=170, rows_a_tree=130, tree_calibration_rows=130, noise_rows=170)


def error(found, truth):
    """As a share of a constant's."""
    return np.sqrt(np.mean((found - truth) ** 2) / np.var(truth, axis=0).mean())


def chances(f):
    return softmax(np.outer(f - 0.5, [-2.0, 0.0, 2.0]), axis=1)


def fitted(case, n, kind=be.KernelMachineRegressor):
    """A model on the first n rows of one table, and its error."""
    (X, f), rng = waves(400, noise=0.0), np.random.default_rng(2)
    y, extras, given, truth = rng.normal(f, 0.3), {}, {}, F_NEW
    if case == "weights and groups":
        extras = {"sample_weight": rng.uniform(0.5, 2.0, 400), "groups": np.arange(400) // 4}
        y += rng.normal(0.0, 0.2, 100)[extras["groups"]]
    elif case == "counts":
        extras, given, truth = {"exposure": rng.uniform(2.0, 9.0, 400)}, {"exposure": 1}, np.exp(F_NEW)
        y = rng.poisson(extras["exposure"] * np.exp(f))
    elif case == "censored":
        y, extras = np.minimum(y, 1.8), {"censored": y > 1.8}
    elif case == "classes":
        labels = (rng.random((400, 1)) > chances(f).cumsum(axis=1)).sum(axis=1)
        model = be.KernelMachineClassifier(random_state=0).fit(X[:n], labels[:n])
        return model, error(model.predict_proba(X_NEW), chances(F_NEW))
    model = kind(random_state=0).fit(X[:n], y[:n], **{name: each[:n] for name, each in extras.items()})
    predictive = model.predictive(X_NEW, **given)
    if case != "counts":
        (low, high), new = predictive.interval(0.9), rng.normal(F_NEW, 0.36 if "groups" in extras else 0.3)
        assert 0.8 < np.mean((low <= new) & (new <= high)) < 0.98
    return model, error(predictive.mean, truth)


def n_local(model):
    return len(model._fitted.readout.lead.posterior.positions)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(
    ("case", "n"),
    [
        ("plain", 130),
        *(pytest.param("plain", n, marks=slow) for n in (80, 104, 170, 220, 280)),
        *(pytest.param("weights and groups", n, marks=slow) for n in (104, 130, 170, 220, 280)),
        *(pytest.param(case, n, marks=slow) for case in ("counts", "censored") for n in (130, 170, 280)),
        # Three classes have three latent functions, which lowers the limits on learning and on an exact fit.
        *(pytest.param("classes", n, marks=slow) for n in (80, 88, 220, 280)),
    ],
)
def test_one_more_row_is_no_cliff(case, n):
    (below, first), (above, second) = fitted(case, n), fitted(case, n + 1)
    assert max(first, second) < (0.6 if case == "classes" else 0.35) and 1 / 1.5 < first / second < 1.5
    if n == ROW_LIMITS["learning_rows"]:
        assert below._fitted.readout.lead.is_whole and not above._fitted.readout.lead.is_whole
    if n == (88 if case == "classes" else ROW_LIMITS["exact_rows"]):
        assert below.approximation_ == "exact" and above.approximation_ in ("blocks", "inducing")
    if n == ROW_LIMITS["local_rows"] and case == "weights and groups":
        assert n_local(below) == n and n_local(above) == ROW_LIMITS["sample_rows"]


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("case", ["plain", pytest.param("weights and groups", marks=slow)])
def test_a_belm_has_no_cliff_where_its_rows_become_sums(case):
    (below, first), (above, second) = (fitted(case, n, be.BayesianELMRegressor) for n in (130, 131))
    assert below._fitted.readout.lead.is_whole and not above._fitted.readout.lead.is_whole
    assert max(first, second) < 0.35 and 1 / 1.5 < first / second < 1.5


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(
    ("kind", "n", "grown"),
    [
        (be.KernelMachineClassifier, 19, []),
        (be.KernelMachineClassifier, 20, ["forest", "boosted trees"]),
        (be.KernelMachineRegressor, 80, ["forest"]),
        (be.KernelMachineRegressor, 81, ["forest", "boosted trees"]),
    ],
)
def test_trees_are_grown_once_there_are_rows_enough(monkeypatch, kind, n, grown):
    seen, grow = [], fit._trees
    monkeypatch.setattr(fit, "_trees", lambda *given: seen.append(grow(*given)) or seen[-1])
    X = np.random.default_rng(0).normal(size=(n, 2))
    y, y_new = (Z[:, 0] > 0 if kind is be.KernelMachineClassifier else Z[:, 0] for Z in (X, X_NEW))
    assert kind(random_state=0).fit(X, y).score(X_NEW[:, :2], y_new) > 0.85
    assert list(seen[0]) == grown


@pytest.mark.parametrize("n_groups", [4, 5])
def test_fewer_groups_than_folds(n_groups):
    (X, y), groups, models = waves(100), np.arange(100) % n_groups, {"elm": be.ELMRegressor(20, random_state=0)}
    if n_groups < 5:
        with pytest.raises(be.InputError, match="5 folds need at least 5 groups, but there are 4"):
            be.compare(models, X, y, groups=groups)
    assert be.compare(models, X, y, groups=groups, folds=n_groups).loc["elm", "rmse"] < 0.6 * y.std()


@pytest.mark.parametrize("n_units", [5, 6])
def test_boosting_needs_more_units_than_folds(monkeypatch, n_units):
    lower(monkeypatch, boosting_rounds=5)
    (X, y), groups = waves(100), np.arange(100) % n_units
    boosted = grow_boosted(
        EncodedRows(X, y[:, None], np.arange(100), groups=groups), are_classes=False, support=Support(), seed=0
    )
    if n_units == 5:
        assert boosted is None
    else:
        assert set(boosted.row_folds) == set(range(5))
        assert (pd.Series(boosted.row_folds).groupby(groups).nunique() == 1).all()


@pytest.mark.parametrize(
    ("n", "n_strays", "is_allowed"),
    [(19, 1, False), (20, 1, True), (199, 2, False), (200, 2, True), (200, 3, False)],
)
def test_how_many_strays_rule_a_likelihood_out(n, n_strays, is_allowed):
    X, y = waves(n)
    y = np.r_[-1.0 - np.arange(n_strays), np.exp(y[n_strays:])]
    exposed = be.BayesianELMRegressor(5, relevance=False, random_state=0)
    if is_allowed:
        exposed.fit(X, y, exposure=np.ones(n))
        assert (list(exposed.outliers_), "shocks" in exposed.members_) == (
            ([0], False) if n_strays == 1 else ([], True)
        )
    else:
        with pytest.raises(be.InputError, match="row 0 holds -1"):
            exposed.fit(X, y, exposure=np.ones(n))


@slow
@pytest.mark.parametrize("width", [42, 60, 200], ids=["fewest steps", "most components", "most units"])
def test_one_more_column_is_no_cliff(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(380, width + 1))
    f = X[:, :3] @ [2.0, -2.0, 1.0]
    y = rng.normal(f, 0.5)
    errors = [
        error(be.KernelMachineRegressor(random_state=0).fit(X[:80, :d], y[:80]).predict(X[80:, :d]), f[80:])
        for d in (width, width + 1)
    ]
    assert max(errors) < 0.25 and max(errors) < 1.5 * min(errors)


@pytest.mark.parametrize(
    ("spacing", "n", "cycles"),
    [
        ("MS", 18, []),
        ("MS", 20, ["year"]),
        ("QS", 20, ["year"]),
        ("4MS", 20, []),
        ("D", 11, []),
        ("D", 12, ["week"]),
        ("7D", 30, []),
        ("6h", 20, ["day"]),
        ("8h", 20, []),
    ],
)
def test_a_date_brings_the_cycles_that_its_span_and_spacing_can_show(spacing, n, cycles):
    X = pd.DataFrame({"date": pd.date_range("2018-01-01", periods=n, freq=spacing)})
    model = be.KernelMachineRegressor(likelihood="gaussian", random_state=0).fit(X, waves(n)[1])
    assert [name for name in ("year", "week", "day") if f"{name}_deviation" in model.hyperparameters_] == cycles


def test_joint_draws_from_neighbours_on_either_side_of_their_limit(monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_ROWS_FOR_COVARIANCE", 60)
    for n in (60, 61):
        model = be.KernelMachineRegressor(10, kernel="rbf", likelihood="gaussian", relevance=False, random_state=0)
        model.set_params(approximation="neighbors", approximation_size=20).fit(*waves(n))
        predictive = model.predictive(X_NEW[[0, 0, *range(1, 30)]])
        draws = predictive.sample(2_000, random_state=0, noise=False)
        np.testing.assert_allclose(draws.std(axis=0), predictive.latent_std, rtol=0.1)
        assert np.corrcoef(draws[:, :2].T)[0, 1] > 0.99


@pytest.mark.parametrize("n", [150, 151])
def test_contexts_are_found_from_all_the_rows_or_from_a_sample(monkeypatch, n):
    monkeypatch.setattr(structure, "_MOST_ROWS", 150)
    monkeypatch.setattr(contexts, "_START_ROWS", 150)
    X, y = waves(n)
    assert be.ELMRegressor(be.ContextRBF(), random_state=0).fit(X[:, :2], y).score(X_NEW[:, :2], F_NEW) > 0.9


@pytest.mark.parametrize(("likelihood", "is_exact"), [("gaussian", True), ("categorical", False)])
def test_only_a_probit_has_a_smaller_limit_for_an_exact_fit(monkeypatch, likelihood, is_exact):
    lower(monkeypatch, pilot_rows=60, learning_rows=80, batch_rows=60, class_batch_rows=60, exact_rows=150)
    X, f = waves(150, noise=0.3)
    model = be.KernelMachineClassifier(10, kernel="rbf", likelihood=likelihood, random_state=0).fit(X, f > 0.5)
    assert (model.approximation_ == "exact") == is_exact

"""Sums of kernels, the search for their scales, and the trees in a classifier's stack."""

import numpy as np
import pytest
from samples import each_bayesian_regressor, waves
from sklearn.decomposition import PCA
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import bayeselm as be


def shares(model):
    return model._fitted.readout.lead.shares


def stepped(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 5))
    return X, (X > [-1.0, -0.5, 0.0, 0.5, 1.0]).sum(axis=1) - 2.5 + 0.1 * rng.normal(size=n)


@each_bayesian_regressor
def test_additive_steps_are_found_and_beat_the_single_part(kind):
    default, single = (kind(hidden, random_state=0).fit(*stepped(250, 0)) for hidden in (None, 200))
    X, y = stepped(500, 1)
    assert shares(default)["additive"] > 0.7 and sum(shares(default).values()) == pytest.approx(1.0)
    assert np.std(default.predict(X) - y) < 0.7 * np.std(single.predict(X) - y)
    assert "additive" in default._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_steps_do_not_take_over_a_smooth_function_with_little_noise(seed):
    (X, y), (X_new, f) = waves(150, seed, noise=0.02), waves(500, 9, noise=0.0)
    default, single = (be.KernelMachineRegressor(hidden, random_state=0).fit(X, y) for hidden in (None, 200))
    assert np.std(default.predict(X_new) - f) < 1.4 * np.std(single.predict(X_new) - f)
    assert len(shares(default)) < 4 and shares(default).get("smooth", 1.0) > 0.9


def test_targets_on_a_grid_are_not_taken_for_rounded_ones():
    X = np.random.default_rng(0).integers(0, 6, (200, 3)) + np.random.default_rng(1).normal(size=(200, 3)) * [0, 0, 1]
    low, high = be.KernelMachineRegressor(random_state=0).fit(X, X[:, 0] + X[:, 1] + 5).predict_interval(X[:20])
    assert (high - low).max() < 0.05


def test_a_user_composes_parts_and_kernels(tmp_path):
    model = be.KernelMachineRegressor([be.IdentityLayer(), be.StepLayer()], kernel=["rbf", "linear"])
    assert model.fit(*stepped(150, 0)).score(*stepped(300, 1)) > 0.9 and len(shares(model)) == 2
    with pytest.raises(be.InputError, match="2 layers but kernel lists 3"):
        model.set_params(kernel=["rbf"] * 3).fit(*stepped(30, 0))


@pytest.mark.slow
def test_many_cycles_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    X, X_new = rng.uniform(0, 20, (260, 1)), rng.uniform(0, 20, (200, 1))
    model = be.KernelMachineRegressor(random_state=0).fit(X, np.sin(2 * np.pi * X[:, 0]) + 0.2 * rng.normal(size=260))
    assert np.std(model.predict(X_new) - np.sin(2 * np.pi * X_new[:, 0])) < 0.2


@pytest.mark.slow
def test_each_target_is_fitted_as_if_alone_on_the_rows_that_have_it():
    X, y = waves(90)
    Y = np.column_stack([y, np.sin(5 * X[:, 2])])
    Y[::3, 0] = np.nan
    layer, known = be.RandomLayer(30, random_state=0).fit(X), ~np.isnan(Y[:, 0])
    together = be.KernelMachineRegressor(layer).fit(X, Y).predict(X)
    for m, rows in enumerate([known, slice(None)]):
        np.testing.assert_allclose(together[:, m], be.KernelMachineRegressor(layer).fit(X[rows], Y[rows, m]).predict(X))


@pytest.mark.slow
def test_trees_join_where_a_sharp_rule_decides():
    def rows(n, seed):
        X = np.random.default_rng(seed).normal(size=(n, 8))
        return X, ((X[:, 0] > 0.3) & (X[:, 1] < 0.5)) | (X[:, 2] > 1.2)

    default, single = (be.KernelMachineClassifier(hidden, random_state=0).fit(*rows(300, 0)) for hidden in (None, 200))
    X, y = rows(2_000, 1)
    assert sum(default.members_.get(name, 0.0) for name in ("forest", "boosted trees")) > 0.3
    assert log_loss(y, default.predict_proba(X)) < 0.5 * log_loss(y, single.predict_proba(X))


def test_the_default_reads_spectra_as_well_as_after_whitened_pca():
    """Overlapping bands under a baseline that is many times their height."""
    rng, place = np.random.default_rng(0), np.linspace(0.0, 1.0, 60)
    bands = np.exp(-0.5 * ((place - np.linspace(0.3, 0.7, 6)[:, None]) / 0.08) ** 2)
    amounts, baselines = rng.normal(size=(300, 6)), rng.normal(0.0, [30, 10, 5], (300, 3)) @ np.vander(place, 3).T
    X, y = amounts @ bands + baselines + rng.normal(0.0, 0.01, (300, 60)), amounts[:, 2] + rng.normal(0.0, 0.05, 300)
    ours, peer = be.KernelMachineRegressor(random_state=0), make_pipeline(PCA(12, whiten=True), BayesianRidge())
    errors = [np.std(each.fit(X[:100], y[:100]).predict(X[100:]) - y[100:]) for each in (ours, peer)]
    assert errors[0] < 1.2 * errors[1] < 0.15 * y.std()


def test_a_prior_applies_to_each_member_that_has_its_parameter():
    prior = be.Prior("Normal", mu=0.0, sigma=1e-3)
    model = be.KernelMachineRegressor(priors={"part_weight": prior}, random_state=0).fit(*waves(40))
    owners = [each for each in model._fitted.readout.bayesian if "part_weight" in each.point]
    assert owners and all(np.abs(each.point["part_weight"]).max() < 0.01 for each in owners)
    with pytest.raises(be.InputError, match="no parameter 'part_wait'"):
        be.BayesianELMRegressor(5, priors={"part_wait": prior}).fit(*waves(40))

"""Targets and tables on which a default that committed to one model went badly wrong."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LassoCV

import bayeselm as be
from bayeselm.stack import fit

slow = pytest.mark.slow


def default(**settings):
    return be.KernelMachineRegressor(random_state=0, **settings)


def inputs(n, width=2):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, width)), rng


def bills():
    """One in eight is a dozen times the others, whatever the inputs."""
    X, rng = inputs(700)
    return X, np.where(rng.random(700) < 0.125, 600.0, 50.0) * rng.normal(1.0, 0.1, 700)


@slow
def test_frequent_large_values_are_data():
    X, y = bills()
    model = default().fit(X[:200], y[:200])
    predictive = model.predictive(X[200:])
    assert predictive.mean.mean() == pytest.approx(y[:200].mean(), rel=0.15) and not len(model.outliers_)
    assert 1.0 - predictive.cdf(300.0).mean() == pytest.approx(np.mean(y[:200] > 300.0), abs=0.05)


def test_varying_noise_does_not_run_away_where_no_input_matters():
    X, y = bills()
    low, high = default(likelihood="gaussian").fit(X[:200], y[:200]).predict_interval(X[200:])
    assert np.median(high - low) < 1.3 * 3.29 * y.std() and (high - low).max() < 3.0 * np.ptp(y)


@pytest.mark.parametrize("share_paying", [pytest.param(1.0, marks=slow), 0.3])
def test_one_refund_is_named_and_changes_no_total(share_paying):
    X, rng = inputs(150)
    y = rng.lognormal(3.0 + 0.7 * X[:, 0], 0.9) * (rng.random(150) < share_paying)
    refunded = np.where(np.arange(150) == y.argmin(), -4.0, y)
    clean, model = default().fit(X, y), default().fit(X, refunded)
    assert model.predict(X).sum() == pytest.approx(clean.predict(X).sum(), rel=0.1)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.15) and y.argmin() in model.outliers_


@slow
def test_costs_whose_chance_and_size_follow_different_inputs():
    rng, errors = np.random.default_rng(0), []
    for X in rng.normal(size=(8, 1_400, 3)):
        chance, size = expit(X[:, 2] - 0.7), 300.0 * np.exp(0.5 * X[:, 0])
        y, truth = (rng.random(1_400) < chance) * rng.gamma(3.0, size / 3.0), (chance * size)[400:]
        model = default().fit(X[:400], y[:400])
        assert "hurdle" in model.members_ and model.predict(X[:400]).sum() == pytest.approx(y[:400].sum(), rel=0.15)
        errors.append(np.sqrt(np.mean((model.predict(X[400:]) - truth) ** 2)) / truth.std())
    assert np.mean(errors) < 0.4


@slow
def test_a_few_inputs_are_found_among_hundreds():
    X, rng = inputs(600, 300)
    y = X[:, [5, 120, 299]] @ [2.5, -3.0, 2.0] + rng.normal(size=600)
    ours, lasso = (np.std(each.fit(X[:100], y[:100]).predict(X[100:]) - y[100:]) for each in (default(), LassoCV()))
    assert ours < 1.6 * lasso


@slow
def test_one_zero_among_amounts_does_not_decide_a_comparison():
    X, rng = inputs(100, 3)
    y = rng.lognormal(1.0 + X[:, 1], 0.25) * (np.arange(100) != 40)
    assert be.compare({"elm": be.ELMRegressor(random_state=0), "default": default()}, X, y).index[0] == "default"


def test_a_stacks_total_is_as_doubtful_as_its_training_rows_allow():
    """Its members differ in how far their doubt reaches, so none may be drawn with another's correlation."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 3))
    model = be.KernelMachineRegressor(random_state=0).fit(X[:200], np.sin(X[:200, 0]) + rng.normal(size=200))
    means = model.predictive(X[200:]).sample(400, 0, noise=False).mean(axis=1)
    assert len(model.members_) > 1 and means.std() == pytest.approx(200**-0.5, rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("side", [1.0, -1.0])
def test_rare_shocks_to_one_side_are_in_the_total(side, tmp_path):
    X, rng = inputs(1_300)
    y = 3.0 * X[:, 0] + rng.normal(0.0, 0.1, 1_300) + side * (rng.random(1_300) < 0.1) * rng.gamma(8.0, 1.0, 1_300)
    model = default().fit(X[:300], y[:300])
    shocks = y[:300] - 3.0 * X[:300, 0]
    assert np.mean(model.predict(X[300:]) - 3.0 * X[300:, 0]) == pytest.approx(shocks.mean(), rel=0.15)
    predictive = model.predictive(X[300:])
    np.testing.assert_allclose(predictive.mean, model.predict(X[300:]), atol=1e-9)
    assert np.median(np.subtract(*predictive.interval(0.5))) > -0.3  # The usual rows are still sharp.
    assert predictive.sample(200, random_state=0).mean() == pytest.approx(predictive.mean.mean(), abs=0.05)
    model.save(tmp_path / "model.belm")
    np.testing.assert_array_equal(be.load(tmp_path / "model.belm").predict(X), model.predict(X))


def test_a_member_does_not_inherit_the_noise_of_a_guide_that_collapsed_on_ties(monkeypatch):
    """The Student-t takes the ties for the truth. Normal noise cannot, and must come out near the targets' spread."""
    rng, trials, propose = np.random.default_rng(2), {}, fit.propose
    X = rng.normal(size=(60, 3))
    y = np.where(rng.random(60) < 0.8, -3.0, rng.normal(X[:, 0]))

    def recorded(*arguments):
        members, doubted = propose(*arguments)
        trials.update({each.name: each.gp for each in members})
        return members, doubted

    monkeypatch.setattr(fit, "propose", recorded)
    default().fit(X, y)
    assert trials["student-t"].point["noise"] < 0.01 * y.std()
    assert trials["gaussian"].log_evidence > stats.norm.logpdf(y, y.mean(), y.std()).sum() - 5.0


@pytest.mark.slow
def test_a_total_allows_for_doubt_about_how_often_shocks_come():
    """The training rows give the shocks' mean no better than its standard error, however many rows are added up."""
    X, rng = inputs(2_200)
    shocks = (rng.random(300) < 0.1) * rng.gamma(8.0, 1.0, 300)
    model = default().fit(X[:300], 3.0 * X[:300, 0] + rng.normal(0.0, 0.1, 300) + shocks)
    means = model.predictive(X[300:]).sample(400, random_state=0).mean(axis=1)
    assert means.std() == pytest.approx(shocks.std() * np.sqrt(1 / 300 + 1 / 1_900), rel=0.15)

"""Rows that belong together: predictions are for a new group."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold

import bayeselm as be
from bayeselm.gp.posterior import Posterior


def linear(**options):
    return be.BayesianELMRegressor(be.IdentityLayer(), relevance=False, random_state=0, **options)


def subjects(n, drift, seed=0):
    """Eight readings of each. With `drift` they start alike and then fan out; without it each has its own level."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(n), 8)
    age = np.tile(np.linspace(0.1, 2.0, 8), n)
    y = 2 * age + rng.normal(size=n)[who] * (age if drift else 1.0) + 0.1 * rng.normal(size=8 * n)
    return pd.DataFrame({"age": age}), y, who


@pytest.fixture(scope="module")
def fanning():
    X, y, who = subjects(40, drift=True)
    return linear(likelihood="student-t").fit(X, y, groups=who)


def test_intervals_for_new_subjects_widen_as_subjects_drift_apart(fanning, tmp_path):
    fanning.save(tmp_path / "m.belm")
    model, (X, y, _) = be.load(tmp_path / "m.belm"), subjects(500, drift=True, seed=1)
    low, high = model.predict_interval(X)
    inside = pd.Series((low <= y) & (y <= high)).groupby(X["age"]).mean()
    assert inside.min() > 0.8 and (high - low)[7] > 2.5 * (high - low)[1]
    draws = model.predictive(X[:8]).sample(4_000, 0, noise=False)
    np.testing.assert_allclose(draws.std(axis=0), model.predictive(X[:8]).latent_std, rtol=0.05)


def test_a_subject_is_one_however_its_number_is_typed():
    X, y, who = subjects(12, drift=False)
    typed = [(number, float(number), f" {number}")[row % 3] for row, number in enumerate(who.tolist())]
    plain, mixed = (linear().fit(X, y, groups=groups).predictive(X[:8]).std for groups in (who, typed))
    np.testing.assert_array_equal(plain, mixed)
    plain, mixed = (be.compare(linear(), X, y, groups=groups, folds=2)["elpd"] for groups in (who, typed))
    np.testing.assert_array_equal(plain, mixed)


def test_subjects_that_differ_by_a_level_keep_one_spread():
    X, y, who = subjects(40, drift=False)
    model = linear().fit(X, y, groups=who)
    spread = pd.Series(y).groupby(who).mean().std()
    np.testing.assert_allclose(model.predictive(X[:8]).std, spread, rtol=0.1)
    assert not any("spread between groups" in note for note in model.notes_)


def test_leaving_out_a_group_in_closed_form_equals_conditioning_on_the_others(fanning):
    readout = fanning._fitted.readout
    own = readout.rows.groups == readout.rows.groups[20]
    others = Posterior.exact(readout.posterior.process, readout.rows[~own], readout.posterior.sites.take(~own))
    (mean, variance), found = (
        others.moments(readout.rows[own].inputs),
        readout.cavities(readout.rows, readout.rows.groups),
    )
    np.testing.assert_allclose(found.mean[own], mean, rtol=1e-5)
    np.testing.assert_allclose(found.variance[own], variance, rtol=1e-4)


def test_the_band_of_an_effect_is_for_the_average_subject():
    X, y, who = subjects(40, drift=False)
    model = linear().fit(X, y, groups=who)
    width = be.effects(model, X).eval("upper - lower")
    np.testing.assert_allclose(width, 3.29 * model.hyperparameters_["group_deviation"] / np.sqrt(40), rtol=0.15)


def test_equal_readings_of_different_subjects_are_not_copies():
    X, y, who = subjects(40, drift=False)
    y = y.round(1)
    assert X.assign(y=y).duplicated().sum() > 30
    assert not any("copies" in note for note in linear().fit(X, y * np.pi, groups=who).notes_)


@pytest.mark.parametrize("kind", [be.KernelMachineClassifier, be.BayesianELMClassifier])
def test_near_copies_of_a_subject_do_not_make_a_classifier_sure(kind):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(2_060, 3))
    ill = rng.random(2_060) < expit(X[:, 0])
    who = np.repeat(np.arange(60), 4)
    model = kind(random_state=0).fit(X[who] + 0.05 * rng.normal(size=(240, 3)), ill[who], groups=who)
    assert log_loss(ill[60:], model.predict_proba(X[60:])) < log_loss(ill[60:], expit(X[60:, 0])) + 0.08


@pytest.mark.slow
def test_new_chicks_get_honest_intervals_and_no_worse_a_mean(data_dir):
    chicks = pd.read_csv(data_dir / "extra" / "chick_weight.csv.gz")
    X, y, model = chicks[["Time", "Diet"]], chicks["weight"], be.KernelMachineRegressor(random_state=0)
    folds = list(GroupKFold(5, shuffle=True, random_state=0).split(X, groups=chicks["Chick"]))
    grouped, plain = (be.compare(model, X, y, folds=folds, groups=g).iloc[0] for g in (chicks["Chick"], None))
    assert grouped["coverage"] >= 0.82 and grouped["rmse"] < 1.1 * plain["rmse"]


def test_the_groups_own_labels_among_the_inputs_are_pointed_out():
    X, y, who = subjects(10, drift=False)
    linear().fit(X.assign(height=np.sqrt(who + 0.5)), y, groups=who)
    with pytest.warns(be.DataWarning, match="'subject' holds the groups' own labels"):
        linear().fit(X.assign(subject=who), y, groups=who)


def test_importance_keeps_to_the_groups_that_a_model_was_fitted_with():
    X, y, who = subjects(12, drift=False)
    X = X.assign(badge=np.random.default_rng(100).normal(size=12)[who])
    model = be.ELMRegressor(random_state=0).fit(X, y, groups=who)
    found = be.importance(model, X, y)
    pd.testing.assert_frame_equal(found, be.importance(model, X, y, groups=who))
    assert found.loc["badge", "importance"] < 2.0 * found.loc["badge", "se"]

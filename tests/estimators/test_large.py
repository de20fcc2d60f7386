"""Default models on more rows than an exact fit takes, with the limits made small so that the tests are quick."""

import numpy as np
import pytest
from samples import waves
from scipy.special import ndtr
from sklearn.metrics import log_loss

import bayeselm as be
from bayeselm.selection import approximations, conditioning, rehearsal, search

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(approximations, "MOST_EXACT_ROWS", 500)
    monkeypatch.setattr(search, "PILOT_ROWS", 200)
    monkeypatch.setattr(search, "LEARNING_ROWS", 300)
    monkeypatch.setattr(rehearsal, "_SIZES", {"neighbors": 12, "inducing": 100})
    monkeypatch.setattr(rehearsal, "_JUDGES", 500)
    monkeypatch.setattr(conditioning, "DEFAULT_SIZES", {"neighbors": 24, "inducing": 200})
    monkeypatch.setattr(conditioning, "_MOST_JUDGES", 600)


@pytest.mark.parametrize(
    "make",
    [
        lambda: be.KernelMachineRegressor(approximation="neighbors"),
        lambda: be.KernelMachineRegressor(approximation="inducing"),
        lambda: be.BayesianELMRegressor([60, be.StepLayer(40)]),
    ],
    ids=["neighbors", "inducing", "belm"],
)
def test_a_skewed_target_keeps_its_likelihood_and_its_wild_row_is_found(make):
    X, y = waves(3_500, noise=0.3)
    y = np.exp(y)
    y[1_234] *= 1_000
    model = make().set_params(random_state=0).fit(X[:2_500], y[:2_500])
    assert model.likelihood_ in ("lognormal", "box-cox") and list(model.outliers_) == [1_234]
    low, high = model.predict_interval(X[2_500:])
    assert np.mean((low <= y[2_500:]) & (y[2_500:] <= high)) == pytest.approx(0.9, abs=0.035)
    assert np.std(np.log(model.predict(X[2_500:]) / y[2_500:])) < 0.33


@pytest.mark.parametrize("kind", [be.KernelMachineClassifier, be.BayesianELMClassifier])
def test_classes_come_close_to_their_true_probabilities(kind):
    X, f = waves(4_500, noise=0.0)
    chances = ndtr(1.5 * f - 1.0)
    y = np.random.default_rng(0).random(len(f)) < chances
    found = kind(60, random_state=0).fit(X[:2_500], y[:2_500]).predict_proba(X[2_500:])
    assert log_loss(y[2_500:], found) < log_loss(y[2_500:], chances[2_500:]) + 0.015


@pytest.mark.parametrize(("cycles", "winner"), [(1.0, "inducing"), (6.0, "neighbors")])
def test_the_rehearsal_takes_neighbours_where_there_is_more_detail_than_inducing_points_hold(cycles, winner):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2_500, 2))
    y = np.sin(cycles * X[:, 0]) * np.cos(cycles * X[:, 1]) + 0.1 * rng.normal(size=len(X))
    model = be.KernelMachineRegressor(random_state=0).fit(X[:2_000], y[:2_000])
    loser = be.KernelMachineRegressor(approximation={"inducing": "neighbors"}.get(winner, "inducing"), random_state=0)
    assert model.approximation_ == winner
    assert model.score(X[2_000:], y[2_000:]) > loser.fit(X[:2_000], y[:2_000]).score(X[2_000:], y[2_000:])


def test_a_long_fit_says_how_far_it_has_come_unless_asked_not_to(monkeypatch, capsys):
    monkeypatch.setattr("bayeselm.stages.SECONDS_A_LINE", 0.0)
    model = be.KernelMachineRegressor(10, likelihood="student-t", approximation="inducing", random_state=0)
    model.fit(*waves(600))
    assert "Conditioning on all 600 rows" in capsys.readouterr().err
    model.set_params(progress=False).fit(*waves(600))
    assert capsys.readouterr() == ("", "")

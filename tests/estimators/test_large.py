"""Default models on more rows than an exact fit takes, with the limits made small so that the tests are quick."""

import numpy as np
import pytest
from limits import lower
from samples import waves
from scipy.special import ndtr
from sklearn.metrics import log_loss

import bayeselm as be

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    lower(monkeypatch, exact_rows=500, pilot_rows=200, learning_rows=300, batch_rows=200, class_batch_rows=200)
    lower(monkeypatch, block_rows=250, points_beside_blocks=100, points_alone=200, neighbours=24, share_for_classes=1.0)


@pytest.mark.slow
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
    assert model.likelihood_ in ("lognormal", "box-cox", "gamma") and list(model.outliers_) == [1_234]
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


@pytest.mark.slow
@pytest.mark.parametrize("cycles", [1.0, 6.0])
def test_auto_is_near_the_better_approximation_however_much_detail_there_is(cycles):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2_500, 2))
    y = np.sin(cycles * X[:, 0]) * np.cos(cycles * X[:, 1]) + 0.1 * rng.normal(size=len(X))
    auto, *others = (
        be.KernelMachineRegressor(likelihood="gaussian", approximation=name, random_state=0).fit(X[:2_000], y[:2_000])
        for name in ("auto", "inducing", "neighbors")
    )
    assert [each.approximation_ for each in others] == ["inducing", "neighbors"]
    ours, *theirs = (np.std(each.predict(X[2_000:]) - y[2_000:]) for each in (auto, *others))
    assert ours < 1.05 * min(theirs)
    low, high = auto.predict_interval(X[2_000:])
    assert np.mean((low <= y[2_000:]) & (y[2_000:] <= high)) == pytest.approx(0.9, abs=0.04)
    assert "rows" in auto.notes_[-1] and auto.notes_[-1] in auto.to_arviz().posterior.attrs["notes"]


@pytest.mark.slow
def test_a_long_fit_says_how_far_it_has_come_unless_asked_not_to(monkeypatch, capsys):
    monkeypatch.setattr("bayeselm.stages.SECONDS_A_LINE", 0.0)
    model = be.KernelMachineRegressor(10, likelihood="student-t", approximation="inducing", random_state=0)
    model.fit(*waves(600))
    assert "Conditioning on all 600 rows" in capsys.readouterr().err
    model.set_params(progress=False).fit(*waves(600))
    assert capsys.readouterr() == ("", "")

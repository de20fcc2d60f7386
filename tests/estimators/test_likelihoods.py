"""What "auto" chooses, and what each likelihood then promises, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from samples import CLASSIFIERS, answers, each_bayesian_regressor, each_estimator, each_regressor, sample_for, waves
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import bayeselm as be

TARGETS = {
    "gaussian": lambda f, rng: rng.normal(f, 0.3),
    "student-t": lambda f, rng: f + 0.2 * rng.standard_t(2.5, len(f)),
    "lognormal": lambda f, rng: np.exp(rng.normal(f, 0.4)),
    "box-cox": lambda f, rng: np.maximum(rng.normal(f, 0.3), 0.0) ** 2,
    "logit-normal": lambda f, rng: expit(rng.normal(2.0 * f - 1.0, 0.6)),
    "poisson": lambda f, rng: rng.poisson(np.exp(f)),
    "negative-binomial": lambda f, rng: rng.poisson(rng.gamma(1.5, np.exp(1.0 + f))),
}
# A learned power can imitate these so closely that either answer is right.
ALIKE = {"lognormal": "box-cox", "negative-binomial": "box-cox"}


def table(name, n, seed=0):
    X, f = waves(n, seed, noise=0.0)
    return X, TARGETS[name](f, np.random.default_rng(seed + 50))


def coverage(model, X, y, **given):
    low, high = model.predict_interval(X, **given)
    return np.mean((low <= y) & (y <= high))


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_auto_finds_the_likelihood_and_its_intervals_hold(name):
    (X, y), (X_new, y_new) = table(name, 250), table(name, 1_000, seed=1)
    model = be.KernelMachineRegressor(random_state=0).fit(X, y)
    assert model.likelihood_ in (name, ALIKE.get(name))
    assert (repr(model.likelihood_) in " ".join(model.notes_)) == (name != "gaussian")
    assert 0.86 <= coverage(model, X_new, y_new) <= (0.98 if (y % 1 == 0).mean() > 0.1 else 0.94)
    predictive = model.predictive(np.vstack([X_new[:50], 50 * X_new[:5]]))
    assert np.isfinite(predictive.std).all() and np.abs(predictive.mean).max() < 30 * np.abs(y).max()
    if y.min() >= 0:
        assert predictive.quantile(0.01).min() >= 0 and predictive.sample(20, random_state=0).min() >= 0


def test_intervals_of_a_normal_amount_stop_at_zero():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (200, 1))
    model = be.KernelMachineRegressor(random_state=0).fit(X, np.abs(2.2 + 8 * X[:, 0] + rng.normal(size=200)))
    assert model.predict_interval([[-0.3], [0.0]], prob=0.99)[0].min() >= 0


@pytest.mark.slow
@each_bayesian_regressor
def test_noise_that_varies_is_followed(kind):
    def rows(n, seed):
        X, f = waves(n, seed, noise=0.0)
        return X, np.random.default_rng(seed).normal(f, 0.2 * np.exp(0.7 * X[:, 2]))

    models, (X, y) = [kind(random_state=0).fit(*rows(300, seed)) for seed in range(3)], rows(3_000, 9)
    for part in (X[:, 2] < -1.2, X[:, 2] > 1.2):
        assert 0.82 <= np.mean([coverage(model, X[part], y[part]) for model in models]) <= 0.98
    assert coverage(kind(varying_noise=False, likelihood="gaussian").fit(*rows(300, 1)), X[part], y[part]) < 0.75


@pytest.mark.slow
@each_bayesian_regressor
@pytest.mark.parametrize("row", [37, 149], ids=["a typing error", "a totals row"])
def test_one_slip_is_resisted_and_named(kind, row):
    X, y = waves(150)
    y = pd.Series(y + 10, index=np.arange(150) + 1_000)
    y.iloc[row] = 10 * y.iloc[37] if row == 37 else y.iloc[:149].sum()
    with pytest.warns(be.DataWarning, match=f"Row {1_000 + row} .* may be a slip"):
        model = kind(random_state=0).fit(pd.DataFrame(X, index=y.index), y)
    X_new, y_new = waves(300, seed=1)
    assert list(model.outliers_) == [row] and np.sqrt(np.mean((model.predict(X_new) - y_new - 10) ** 2)) < 0.16


def test_an_exposure_scales_the_expected_count():
    (X, f), rng = waves(200, noise=0.0), np.random.default_rng(0)
    hours = rng.uniform(1, 30, 200)
    model = be.KernelMachineRegressor(random_state=0).fit(X, rng.poisson(hours * np.exp(f)), exposure=hours)
    assert model.likelihood_ == "poisson"
    assert np.median(np.abs(np.log(model.predict(X, exposure=7) / 7) - f)) < 0.06
    with pytest.raises(be.InputError, match="exposure"):
        model.predict(X)


@each_regressor
def test_weights_favour_the_precise_rows(kind):
    (X, f), weights = waves(300, noise=0.0), np.where(np.arange(300) % 3, 1.0, 200.0)
    y, (X_new, f_new) = np.random.default_rng(0).normal(f, weights**-0.5), waves(300, seed=1, noise=0.0)
    options = {} if kind is be.ELMRegressor else {"likelihood": "gaussian"}
    weighted, plain = (kind(40, random_state=0, **options).fit(X, y, sample_weight=each) for each in (weights, None))
    assert np.std(weighted.predict(X_new) - f_new) < 0.6 * np.std(plain.predict(X_new) - f_new)


@each_estimator
def test_a_weight_of_zero_leaves_a_row_out(kind):
    X, y = sample_for(kind, 60)
    spoiled = np.r_[y[:50], y[:10]] if kind in CLASSIFIERS else np.r_[y[:50], np.full(10, 1e6)]
    weighted = kind(15, random_state=0).fit(X, spoiled, sample_weight=3.0 * (np.arange(60) < 50))
    np.testing.assert_allclose(answers(weighted, X), answers(kind(15, random_state=0).fit(X[:50], y[:50]), X))


def test_classes_that_all_but_separate_are_called_as_surely_as_their_record_warrants():
    X, y = make_blobs(1_150, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
    model = be.KernelMachineClassifier(random_state=0).fit(X[:150], y[:150])
    assert log_loss(y[150:], model.predict_proba(X[150:])) < 0.008


def test_ordered_classes_gain_from_their_order():
    def rows(n, seed):
        X, y = waves(n, seed, noise=0.4)
        return X, np.digitize(y, [-0.3, 0.2, 0.7, 1.2, 1.7])

    (X, y), (X_new, y_new) = rows(150, 0), rows(1_000, 1)
    ordinal, categorical = (
        log_loss(y_new, be.KernelMachineClassifier(likelihood=name, random_state=0).fit(X, y).predict_proba(X_new))
        for name in ("ordinal", "categorical")
    )
    assert ordinal < 0.93 * categorical


@pytest.mark.parametrize(
    ("settings", "value", "words"),
    [
        ({"likelihood": "poisson"}, -1.0, "whole number.*row 7 holds -1"),
        ({"likelihood": "negative-binomial"}, 2.5, "whole number.*row 7 holds 2.5"),
        ({"likelihood": "lognormal"}, 0.0, "above zero.*row 7 holds 0"),
        ({"likelihood": "logit-normal"}, 2.0, "between 0 and 1.*row 7 holds 2"),
        ({"likelihood": "cauchy"}, 1.0, "likelihood must be one of"),
        ({"likelihood": "poisson", "varying_noise": True}, 1.0, "varying_noise=True needs"),
    ],
)
def test_an_impossible_request_names_its_cause(settings, value, words):
    with pytest.raises(be.InputError, match=words):
        be.KernelMachineRegressor(5, **settings).fit(waves(20)[0], np.where(np.arange(20) == 7, value, 1.0))


@pytest.mark.parametrize("kind", [be.KernelMachineRegressor, be.KernelMachineClassifier])
def test_a_default_fit_has_all_that_the_first_release_gave(kind):
    X, y = sample_for(kind, 100)
    model = kind(random_state=0).fit(X, y if kind in CLASSIFIERS else 1e3 * np.exp(y))
    assert (
        isinstance(model.hidden_, be.RandomLayer)
        and model.kernel_ in ("matern52", "rbf")
        and len(model.relevance_) == 3
    )
    assert model.widening_ >= 1.0 and np.isfinite(model.log_evidence_)
    found = model.hyperparameters_
    assert {"amplitude", "noise", "length_scale"} <= found.keys() & set(model.to_arviz().posterior.data_vars)
    if kind in CLASSIFIERS:
        assert list(model.classes_) == ["high", "low", "middle"]
    else:
        assert found["noise"] == pytest.approx(100 * np.exp(np.median(y)), rel=0.4) and 500 < found["amplitude"] < 2e4


def test_flat_priors_ask_for_the_papers_model():
    model = be.KernelMachineRegressor(priors="flat", random_state=0).fit(*table("lognormal", 60))
    assert model.likelihood_ == "gaussian" and "part_weight" not in model.hyperparameters_


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayeselm.DataWarning")
@pytest.mark.parametrize("halving", [2, 3])
def test_house_prices_are_no_counts_and_their_blanks_no_cause_for_doubt(data_dir, halving):
    """A rough part could pass for a Poisson's noise, and a mostly blank column has one great effect."""
    table = pd.read_csv(data_dir / "field" / "ames.csv.gz").drop(columns="fold")
    X, X_new, y, y_new = train_test_split(table.iloc[:, :-1], table.iloc[:, -1], test_size=0.5, random_state=halving)
    model = be.KernelMachineRegressor(random_state=0, progress=False).fit(X, y)
    assert model.likelihood_ in ("lognormal", "box-cox")
    assert 0.35 < y_new.between(*model.predict_interval(X_new, 0.5)).mean() < 0.6

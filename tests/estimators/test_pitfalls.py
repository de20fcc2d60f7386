"""Faults that users report in similar tools."""

import gc
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from samples import (
    CLASSIFIERS,
    SHORT_RUN,
    answers,
    each_bayesian_regressor,
    each_classifier,
    each_estimator,
    each_regressor,
    labelled,
    messy,
    sample_for,
    waves,
)
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeselm as be
from bayeselm.members import memory

pytestmark = pytest.mark.filterwarnings("error", "ignore:These draws are doubtful")


def messy_for(kind):
    X, y = messy()
    return X, labelled(y) if kind in CLASSIFIERS else y


@each_classifier
def test_two_classes_predict_the_most_probable(kind):
    X, y = waves(150, noise=0.8)
    model, rows = kind(30, random_state=0).fit(X, y > 1.2), waves(500, seed=1)[0]
    np.testing.assert_array_equal(model.predict(rows), model.classes_[model.predict_proba(rows).argmax(axis=1)])
    assert model.predict(rows).dtype == bool


@pytest.mark.slow
@each_classifier
def test_separated_classes_get_confident_probabilities(kind):
    X, y = load_wine(return_X_y=True)
    ours, logistic = (
        log_loss(y, cross_val_predict(model, X, y, cv=3, method="predict_proba"))
        for model in (kind(random_state=0), make_pipeline(StandardScaler(), LogisticRegression()))
    )
    assert ours < logistic + 0.05


@each_estimator
@pytest.mark.parametrize(("factor", "shift"), [([1e-6, 1.0, 1e9], 0.0), (1.0, 1e6)], ids=["scales", "shift"])
def test_units_and_offsets_of_inputs_do_not_matter(kind, factor, shift):
    (X, y), rows = sample_for(kind), waves(10, seed=1)[0]
    plain, moved = kind(30, random_state=0).fit(X, y), kind(30, random_state=0).fit(X * factor + shift, y)
    np.testing.assert_allclose(answers(moved, rows * factor + shift), answers(plain, rows), atol=1e-3)


@each_regressor
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_answers_are_in_the_units_of_y(kind, factor):
    X, y = waves()
    plain, scaled = (kind(30, random_state=0).fit(X, y * each) for each in (1.0, factor))
    np.testing.assert_allclose(answers(scaled, X) / factor, answers(plain, X), atol=2e-3)


@each_estimator
def test_messy_tables(kind):
    X, y = messy_for(kind)
    model = kind(30, random_state=0).fit(X, y)
    np.testing.assert_array_equal(answers(model, X[X.columns[::-1]]), answers(model, X))
    assert [note.split(":")[0] for note in model.notes_[:4]] == ["'flow'", "'site'", "'day'", "'code'"]

    new = X.iloc[:3].assign(site=["east", None, "north"], depth=[0.1, 0.2, np.nan])
    with pytest.warns(be.DataWarning, match=r"'depth'.*unknown.*'site'.*'east'"):
        predictive = model.predictive(new)
    assert np.isfinite(predictive.mean).all() and list(predictive.extrapolated) == [True, False, False]

    with pytest.raises(be.InputError, match=r"lacks columns.*'site'"):
        model.predict(X.drop(columns="site"))
    infinite = X.assign(depth=X["depth"].where(X.index != 17, np.inf))
    for call in (lambda: model.predict(infinite), lambda: kind().fit(infinite, y)):
        with pytest.raises(be.InputError, match="'depth' is infinite in row 17"):
            call()


@each_regressor
@pytest.mark.parametrize(("n", "copies", "units"), [(8, 6, 50), (10, 1, 2), (2, 1, 50)])
def test_variances_stay_positive_on_degenerate_rows(kind, n, copies, units):
    X, y = (part.repeat(copies, axis=0) for part in waves(n, noise=0.0))
    predictive = kind(units, random_state=0).fit(X, y).predictive(np.vstack([X, waves(5, seed=1)[0]]))
    assert np.isfinite(predictive.mean).all() and np.isfinite(predictive.std).all() and (predictive.std > 0).all()


@each_regressor
@pytest.mark.parametrize("shape", [(), (1,), (2,)])
def test_shapes_follow_y(kind, shape):
    X, y = waves(40)
    model = kind(10, random_state=0).fit(X, np.multiply.outer(y, np.ones(shape)))
    predictive = model.predictive(X[:7])
    parts = [
        model.predict(X[:7]),
        *model.predict(X[:7], return_std=True),
        *model.predict_interval(X[:7]),
        predictive.latent_std,
    ]
    assert {part.shape for part in [*parts, predictive.logpdf(predictive.mean)]} == {(7, *shape)}
    assert predictive.sample(3).shape == (3, 7, *shape)


@each_regressor
def test_each_output_has_its_own_scale_and_noise(kind):
    Y = np.column_stack([waves(250, noise=0.05)[1], 1000 * waves(250, noise=0.8)[1]])
    std = kind(random_state=0).fit(waves(250)[0], Y).predict(waves(50, seed=1)[0], return_std=True)[1]
    np.testing.assert_allclose(np.median(std, axis=0), [0.06, 800], rtol=0.3)


@each_regressor
@pytest.mark.parametrize("value", [0.0, 3.7])
def test_a_constant_target(kind, value):
    X = waves(30)[0]
    mean, std = kind(random_state=0).fit(X, np.full(30, value)).predict(X + 0.1, return_std=True)
    np.testing.assert_allclose(mean, value, atol=1e-9)
    assert (std > 0).all() and (std < 1e-4).all()


@each_estimator
def test_constant_and_empty_columns_are_left_out(kind):
    X, y = sample_for(kind)
    padded = np.column_stack([X, np.full(len(X), 5.0), np.full(len(X), np.nan)])
    np.testing.assert_array_equal(
        answers(kind(20, random_state=0).fit(padded, y), padded), answers(kind(20, random_state=0).fit(X, y), X)
    )
    with pytest.raises(be.InputError, match="No input column is usable"):
        kind().fit(padded[:, 3:], y)


@each_estimator
def test_one_row_and_one_class_are_named(kind):
    X, y = sample_for(kind)
    with pytest.raises(be.InputError, match=r"one row|one class"):
        kind().fit(X[:1], y[:1])
    if kind in CLASSIFIERS:
        with pytest.raises(be.InputError, match="only one class"):
            kind().fit(X, ["same"] * len(X))


@pytest.mark.parametrize("kind", [be.BayesianELMRegressor, be.KernelMachineRegressor, *CLASSIFIERS[1:]])
@pytest.mark.slow
def test_any_number_of_rows_after_map_and_after_nuts(kind):
    X, y = sample_for(kind, 70)
    rows = waves(71, seed=1)[0]
    at_map, sampled = (kind(30, relevance=True, random_state=0, **options).fit(X, y) for options in ({}, SHORT_RUN))
    for model in (at_map, sampled):
        for n in (1, 7):
            np.testing.assert_allclose(model.predictive(rows[:n]).mean, model.predictive(rows).mean[:n], atol=1e-9)
            assert len(model.predict(rows[:n])) == model.predictive(rows[:n]).sample(2).shape[1] == n
    assert 0 < np.abs(sampled.predictive(rows).mean - at_map.predictive(rows).mean).mean() < 0.15


@pytest.mark.slow
@each_regressor
def test_a_thousand_predictions_keep_no_memory(kind):
    X, y = waves(40)
    model = kind(10, random_state=0).fit(X, y)
    tracemalloc.start()
    used = []
    for calls in (300, 1_000):
        for _ in range(calls):
            model.predict(X[:3])
        gc.collect()
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < 100_000


def test_importing_and_least_squares_need_no_pymc():
    script = (
        "import sys, bayeselm as be; be.KernelMachineRegressor();"
        "be.ELMRegressor(3).fit([[0], [1], [2]], [0, 1, 4]).predict([[1]]);"
        "print({'pymc', 'pytensor', 'matplotlib', 'arviz'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )


@each_bayesian_regressor
def test_joint_draws_on_a_dense_repeated_grid(kind):
    X, y = waves(40)
    grid = np.tile(np.linspace(-2, 2, 200), 2)[:, None]
    draws = kind(random_state=0).fit(X[:, :1], y).predictive(grid).sample(5, random_state=0, noise=False)
    np.testing.assert_allclose(draws[:, :200], draws[:, 200:], atol=1e-4)
    assert draws.std(axis=0).min() > 0.005


def test_an_exact_fit_too_large_for_memory_is_refused_before_it_allocates():
    X, y = waves(400_000)
    tracemalloc.start()
    with pytest.raises(be.InputError, match=r"400,000 rows needs about 3,840.0 GB.*neighbors"):
        be.KernelMachineRegressor(approximation="exact").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 < memory.available_bytes()


@pytest.mark.slow
def test_fits_in_threads_equal_fits_in_turn():
    def fit(seed):
        X, y = waves(50, seed)
        kind = (be.BayesianELMRegressor, be.KernelMachineRegressor)[seed % 2]
        return answers(kind(15, random_state=seed).fit(X, y), X)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, range(8)))
    np.testing.assert_allclose(together, list(map(fit, range(8))), atol=1e-9)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("hidden", 0),
        ("hidden", "wide"),
        ("kernel", "cubic"),
        ("relevance", "yes"),
        ("inference", "vi"),
        ("approximation", "x"),
        ("approximation_size", 5),
        ("sampler_kwargs", 3),
    ],
)
def test_a_bad_setting_is_named(setting, value):
    with pytest.raises(be.InputError, match=setting):
        be.KernelMachineRegressor(**{setting: value}).fit(*waves(20))


def test_a_stray_word_among_numbers_is_an_error():
    X, y = waves()
    frame = pd.DataFrame(X, columns=list("abc")).astype(object)
    frame.loc[5, "b"] = "broken"
    with pytest.raises(be.InputError, match=r"'b'.*row 5.*'broken'"):
        be.ELMRegressor().fit(frame, y)


@pytest.mark.parametrize("trained", [[0, 1, 2], [2, 0, 1]])
def test_numbered_columns_are_matched_by_number(trained):
    X, y = waves()
    frame = pd.DataFrame(X)
    model = be.ELMRegressor(20, random_state=0).fit(frame[trained], y)
    for rows in (frame, frame[[1, 2, 0]], X[:, trained]):
        np.testing.assert_array_equal(model.predict(rows), model.predict(frame[trained]))


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["1.0", "1.50", "x"], [1, 1.5, "x"]),
        (pd.Categorical([True, False, False]), ["TRUE", "false", "false"]),
        ([True, False, False], ["TRUE", "false", "false"]),
        (["a", None, "b"], ["a", "NA", "b"]),
        (["2024-01-01", "2024-03-01", "2024-02-01"], pd.to_datetime(["2024-01-01", "2024-03-01", "2024-02-01"])),
    ],
)
def test_other_spellings_of_a_cell_mean_the_same(trained, given):
    X = pd.concat([pd.DataFrame({"c": trained})] * 6)
    model = be.ELMRegressor(20, random_state=0).fit(X, [1.0, 5.0, 9.0] * 6)
    np.testing.assert_array_equal(model.predict(pd.DataFrame({"c": given})), model.predict(X[:3]))


def test_a_warning_points_at_the_users_line():
    X, y = waves()
    with pytest.warns(be.DataWarning) as caught:
        be.ELMRegressor(5).fit(X, y).predict_interval([[np.nan, 0.0, 0.0]])
    assert caught[0].filename == __file__

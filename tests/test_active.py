"""Active learning, against the paper's formulas and against refitting."""

import numpy as np
import pytest
from samples import answers, each_estimator, labelled, sample_for, waves
from scipy.stats import entropy
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import bayeselm as be
from bayeselm.gp import posterior

(X, Y), (POOL, POOL_Y) = waves(50), waves(200, seed=1)


def test_each_criterion_picks_what_its_formula_says():
    model = be.KernelMachineClassifier(30, likelihood="gaussian", random_state=0).fit(X, labelled(Y))
    found = model.predictive(POOL)
    expected = {
        "margin": found.mean.max(axis=1).argmin(),
        "uncertainty": (found.mean.max(axis=1) / found.latent_std[:, 0]).argmin(),
        "entropy": entropy(found.proba, axis=1).argmax(),
        "variance": found.latent_std[:, 0].argmax(),
    }
    for size in (1, 5):
        assert {name: be.ActiveLearner(model, name).ask(POOL, size)[0] for name in expected} == expected
    first, again, other = (
        list(be.ActiveLearner(model, "random", random_state=seed).ask(POOL, 9)) for seed in (0, 0, 1)
    )
    assert first == again != other


@pytest.mark.parametrize("approximation", ["exact", "neighbors"])
def test_an_update_equals_a_refit_at_the_same_hyperparameters(approximation):
    model = be.KernelMachineRegressor(
        20, kernel="rbf", relevance=False, approximation=approximation, random_state=0
    ).fit(X, Y)
    learner, before = be.ActiveLearner(model, refit_every=None), answers(model, POOL)
    learner.tell(POOL[:1], POOL_Y[:1]).tell(POOL[1:9], POOL_Y[1:9])
    mean, std = learner.model.predict(POOL, return_std=True)

    found, states = model.hyperparameters_, model.hidden_.transform
    kernel = ConstantKernel(found["amplitude"] ** 2) * RBF(found["length_scale"]) + WhiteKernel(found["noise"] ** 2)
    gp = GaussianProcessRegressor(kernel, optimizer=None).fit(
        states(np.vstack([X, POOL[:9]])), np.r_[Y, POOL_Y[:9]] - Y.mean()
    )
    np.testing.assert_allclose(
        [mean - Y.mean(), std / np.sqrt(model.widening_)], gp.predict(states(POOL), return_std=True), atol=1e-5
    )
    np.testing.assert_array_equal(answers(model, POOL), before)


def test_an_update_factorises_only_the_new_rows(monkeypatch):
    model = be.KernelMachineRegressor(20, kernel="rbf", relevance=False, random_state=0).fit(X, Y)
    learner, sizes, factorise = be.ActiveLearner(model, refit_every=None), [], posterior.cholesky
    monkeypatch.setattr(
        posterior, "cholesky", lambda matrix, *ridge: sizes.append(len(matrix)) or factorise(matrix, *ridge)
    )
    learner.tell(POOL[:1], POOL_Y[:1]).tell(POOL[1:9], POOL_Y[1:9]).model.predict(POOL, return_std=True)
    assert max(sizes) <= 9


def test_a_linear_update_equals_a_refit():
    model = be.ELMRegressor(15, ridge=0.01, random_state=0).fit(X, Y)
    learner = be.ActiveLearner(model, refit_every=None).tell(POOL[:20], POOL_Y[:20])
    refit = be.ELMRegressor(model.hidden_, ridge=0.01).fit(np.vstack([X, POOL[:20]]), np.r_[Y, POOL_Y[:20]])
    np.testing.assert_allclose(learner.model.predict(POOL), refit.predict(POOL), atol=1e-8)


@pytest.mark.parametrize("starts_fitted", [True, False])
def test_hyperparameters_are_refitted_only_when_due(starts_fitted):
    model = be.KernelMachineRegressor(20, kernel="rbf", relevance=False, random_state=0)
    learner = (
        be.ActiveLearner(model.fit(X, Y), refit_every=3)
        if starts_fitted
        else be.ActiveLearner(model, refit_every=3).tell(X, Y)
    )
    noises = [learner.tell(POOL[[row]], POOL_Y[[row]]).model.hyperparameters_["noise"] for row in range(6)]
    assert list(np.diff(noises) != 0) == [False, True, False, False, True]


@each_estimator
def test_a_batch_holds_no_near_copies_and_nothing_already_labelled(kind):
    X, y = sample_for(kind, 50)
    copies = POOL[:40].repeat(10, axis=0) + 1e-3 * np.random.default_rng(0).normal(size=(400, 3))
    chosen = be.ActiveLearner(kind(40, random_state=0).fit(X, y)).ask(np.vstack([copies, X]), 8)
    assert chosen.max() < 400 and len(set(chosen // 10)) == 8


def test_variance_beats_random_choice_where_the_pool_is_lopsided():
    rng = np.random.default_rng(0)
    pool, grid = np.r_[rng.uniform(0, 1, 280), rng.uniform(1, 10, 20)][:, None], np.linspace(0, 10, 50)[:, None]
    errors = {}
    for criterion in ("variance", "random"):
        model = be.KernelMachineRegressor(be.IdentityLayer(), kernel="rbf", relevance=False)
        learner = be.ActiveLearner(model, criterion, random_state=0)
        for _ in range(4):
            rows = learner.ask(pool, 4)
            learner.tell(pool[rows], np.sin(pool[rows, 0]))
        errors[criterion] = np.abs(learner.model.predict(grid) - np.sin(grid[:, 0])).mean()
    assert errors["variance"] < 0.5 * errors["random"]


def test_labels_are_kept_until_there_are_enough_to_fit():
    learner, labels = be.ActiveLearner(be.ELMClassifier(10, random_state=0), random_state=0), labelled(Y)
    for row in np.argsort(labels):
        learner.tell(X[[row]], labels[[row]])
        assert len(learner.ask(POOL, 2)) == 2
    assert learner.model._fitted.count == 50 and list(learner.model.classes_) == ["high", "low", "middle"]


def test_a_cold_start_on_equal_rows_from_a_reused_buffer():
    learner, buffer = be.ActiveLearner(be.ELMRegressor(20, random_state=0), refit_every=1), np.empty((1, 3))
    for row in (0, 0, *range(1, 12)):
        buffer[:] = X[row]
        learner.tell(buffer, Y[[row]])
    rows = [0, *range(12)]
    np.testing.assert_allclose(
        learner.model.predict(POOL), be.ELMRegressor(20, random_state=0).fit(X[rows], Y[rows]).predict(POOL)
    )


def test_mistakes_are_named():
    model = be.ELMRegressor(5).fit(X, Y)
    with pytest.raises(be.InputError, match="needs classes"):
        be.ActiveLearner(model, "margin")
    with pytest.raises(be.InputError, match="pool has only 3"):
        be.ActiveLearner(model).ask(POOL[:3], 4)


@pytest.mark.filterwarnings("error", "ignore:Row 200 .*may be a slip")
@pytest.mark.parametrize("was_fitted", [False, True])
@pytest.mark.parametrize("value", [0.0, -0.5])
def test_a_target_that_the_chosen_likelihood_cannot_take_brings_a_refit(was_fitted, value):
    def model():
        return be.BayesianELMRegressor(be.IdentityLayer(), relevance=False, random_state=0)

    y = np.exp(POOL[:, 0] + 0.2 * np.random.default_rng(0).normal(size=200))
    learner = be.ActiveLearner(model().fit(POOL, y)) if was_fitted else be.ActiveLearner(model()).tell(POOL, y)
    assert (chosen := learner.model.likelihood_) == "box-cox"
    learner.tell(POOL[:1], [value])
    refitted = model().fit(np.vstack([POOL, POOL[:1]]), np.r_[y, value])
    assert learner.model.likelihood_ == refitted.likelihood_
    # One stray row is doubted, or else it changes the likelihood.
    assert list(learner.model.outliers_) == list(refitted.outliers_)
    assert 200 in refitted.outliers_ or refitted.likelihood_ != chosen
    np.testing.assert_allclose(learner.model.predict(X), refitted.predict(X), rtol=0.05, atol=0.05)


def test_a_target_that_a_named_likelihood_cannot_take_is_refused_and_nothing_is_lost():
    model = be.BayesianELMRegressor(be.IdentityLayer(), likelihood="lognormal", relevance=False).fit(X, np.exp(Y))
    learner = be.ActiveLearner(model)
    with pytest.raises(be.InputError, match="row 50 of all that the model has been given holds 0"):
        learner.tell(POOL[:1], [0.0])
    np.testing.assert_array_equal(learner.model.predict(POOL), model.predict(POOL))

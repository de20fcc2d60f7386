"""Blank cells and strange categories widen a prediction by what is not known."""

import numpy as np
import pandas as pd
import pytest
from samples import each_estimator, each_regressor, labelled, messy
from scipy.special import ndtr

import bayeselm as be

pytestmark = pytest.mark.filterwarnings("ignore::bayeselm.DataWarning")


def linear(kind=be.BayesianELMRegressor, **options):
    return kind(be.IdentityLayer(scaling="standard"), relevance=False, random_state=0, **options)


def related(n, seed=0):
    """`a` is 0.8 correlated with `b`, and unrelated to the others."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 8)), columns=list("abcdefgh"))
    X["a"] = 0.8 * X["b"] + 0.6 * X["a"]
    return X, 3 * X["a"] + X["c"] + 0.3 * rng.normal(size=n)


def sites(sizes, effects, seed=0):
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    X = pd.DataFrame({"x": rng.normal(size=len(site)), "site": [f"s{each}" for each in site]})
    return X, X["x"] + effects[site] + 0.3 * rng.normal(size=len(site))


def coverage(model, X, y):
    low, high = model.predict_interval(X)
    return np.mean((low <= y) & (y <= high))


def test_a_blank_gets_the_mean_and_spread_that_the_other_inputs_leave_it():
    model, (X, y) = linear().fit(*related(400)), related(500, seed=1)
    found = model.predictive(X.assign(a=np.nan))
    assert np.sqrt(np.mean((found.mean - 2.4 * X["b"] - X["c"]) ** 2)) < 0.6
    assert found.std.mean() == pytest.approx(np.hypot(1.8, 0.3), rel=0.1)
    assert 0.85 < coverage(model, X.assign(a=np.nan), y) < 0.95
    assert model.predictive(X.assign(h=np.nan)).std.mean() == pytest.approx(0.3, rel=0.1)
    draws = model.predictive(X[:2].assign(a=np.nan)).sample(4_000, 0)
    np.testing.assert_allclose(draws.std(axis=0), found.std[:2], rtol=0.05)
    assert abs(np.corrcoef(draws.T)[0, 1]) < 0.05


@pytest.mark.parametrize("varying_noise", [False, True])
def test_a_blank_that_training_had_keeps_its_meaning_and_is_counted_once(varying_noise):
    def gapped(n, seed):
        rng = np.random.default_rng(seed)
        X, is_blank = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"]), np.arange(n) % 5 == 0
        y = 3 * X["a"] + X["b"] + 10 * is_blank + 0.3 * rng.normal(size=n)
        return X.assign(a=X["a"].mask(is_blank)), y

    model, (X, y) = linear(likelihood="gaussian", varying_noise=varying_noise).fit(*gapped(400, 0)), gapped(2_000, 1)
    found = model.predictive(X[::5])
    assert abs((found.mean - y[::5]).mean()) < 1.0 and 2.6 < found.std.mean() < 3.9


@each_regressor
@pytest.mark.parametrize("as_text", [False, True])
def test_a_blank_that_means_none_is_no_reason_for_doubt(kind, as_text):
    def houses(n, seed):
        rng = np.random.default_rng(seed)
        size, pool = rng.normal(size=n), np.where(np.arange(n) % 4 == 0, rng.choice([2.0, 12.0], n), np.nan)
        column = pd.Series(pool).map({2.0: "plunge", 12.0: "lido"}) if as_text else pool
        return pd.DataFrame({"size": size, "pool": column}), size + np.nan_to_num(pool) + 0.3 * rng.normal(size=n)

    model, (X, y) = kind(random_state=0).fit(*houses(160, 0)), houses(800, 1)
    none = X["pool"].isna()
    assert model.predictive(X[none]).std.mean() == pytest.approx(0.3, rel=0.25)
    assert 0.83 < coverage(model, X[none], y[none]) < 0.96


def test_columns_that_are_blank_together_add_their_doubt_once_and_to_their_own_target():
    def gapped(n, seed):
        X, _ = related(n, seed)
        noise = 0.3 * np.random.default_rng(seed + 9).normal(size=(n, 2))
        Y = np.column_stack([2 * X["c"] + 2 * X["d"], X["e"]]) + noise
        X.loc[::10, ["c", "d"]] = np.nan
        return X, Y

    (X, Y), (X_new, _) = gapped(1_000, 0), gapped(1_000, 1)
    Y[1::7, 0] = np.nan
    found = linear(likelihood="student-t", varying_noise=False).fit(X, Y).predictive(X_new[::10])
    np.testing.assert_allclose(found.std.mean(axis=0), [np.sqrt(8.09), 0.3], rtol=0.2)


def test_a_blank_moves_a_probability_towards_a_guess():
    X, y = related(400)
    model = linear(be.BayesianELMClassifier).fit(X, y > 0)
    expected = ndtr((2.4 * X["b"] + X["c"]) / np.hypot(1.8, 0.3))
    assert np.abs(model.predict_proba(X.assign(a=np.nan))[:, 1] - expected).mean() < 0.05


def test_a_count_with_a_blank_keeps_its_expected_value():
    rng = np.random.default_rng(0)
    X, exposure = pd.DataFrame({"a": rng.normal(size=400), "b": rng.normal(size=400)}), rng.uniform(5, 20, 400)
    y = rng.poisson(exposure * np.exp(0.7 * X["a"]))
    for trained in (X, X.assign(a=X["a"].mask(np.arange(400) % 3 == 0))):
        model = linear().fit(trained, y, exposure=exposure)
        found = model.predictive(X.assign(a=np.nan), exposure)
        low, high = found.interval()
        assert found.mean.mean() == pytest.approx(y.mean(), rel=0.15) and np.mean((low <= y) & (y <= high)) > 0.86


@each_regressor
def test_a_new_category_carries_the_spread_between_categories(kind):
    effects = np.random.default_rng(1).normal(0, 2, 21)
    model = kind(random_state=0).fit(*sites([5] * 20 + [1], effects))
    with pytest.warns(be.DataWarning, match=r"unseen in training \('new'\)"):
        found = model.predictive(pd.DataFrame({"x": 0.0, "site": ["new", "s0", "s20"]}))
    assert list(found.extrapolated) == [True, False, False]
    assert found.mean[0] == pytest.approx(effects.mean(), abs=0.3)
    assert 0.9 * effects.std() < found.std[0] < 1.5 * effects.std() and found.std[1] < 0.4 * found.std[0]


def test_hundreds_of_small_categories_are_learned_and_the_pooled_ones_widened(tmp_path):
    effects = np.random.default_rng(1).normal(0, 2, 200)
    linear().fit(*sites([2] * 150 + [1] * 50, effects)).save(tmp_path / "m.belm")
    model, (X, y) = be.load(tmp_path / "m.belm"), sites([1] * 200, effects, seed=2)
    assert (model.predict(X[:150]) - y[:150]).std() < 0.6
    assert coverage(model, X[150:], y[150:]) > 0.8 and not model.predictive(X[150:].assign(x=0.0)).extrapolated.any()
    assert model.predictive(X[:3].assign(site="new")).extrapolated.all()


@each_estimator
def test_a_rows_answer_does_not_depend_on_the_rows_beside_it(kind):
    X, y = messy(60)
    is_classifier = "Classifier" in kind.__name__
    model = kind(20, random_state=0).fit(X, labelled(y) if is_classifier else np.column_stack([np.exp(y), y]))
    new = X[:6].assign(
        depth=[0.1, np.nan, np.nan, 0.2, 0.3, 0.4],
        flow=[1.0, 1.0, np.nan, np.nan, 1.0, 1.0],
        site=["west", "east", "west", "west", None, "east"],
    )
    together = model.predictive(new)
    for row in range(6):
        alone = model.predictive(new[row : row + 1])
        np.testing.assert_allclose([alone.mean[0], alone.std[0]], [together.mean[row], together.std[row]], rtol=1e-5)
    if not is_classifier:
        np.testing.assert_allclose(model.predict(new), together.mean)


@pytest.mark.slow
def test_intervals_on_concrete_hold_with_an_important_input_blanked(data_dir):
    table = pd.read_csv(data_dir / "uci" / "concrete.csv").sample(frac=1.0, random_state=0)
    X, y = table.drop(columns="strength"), table["strength"]
    model = be.KernelMachineRegressor(random_state=0).fit(X[:700], y[:700])
    found = {name: coverage(model, X[700:].assign(**{name: np.nan}), y[700:]) for name in ("age", "cement", "water")}
    assert min(found.values()) >= 0.82


def test_many_columns_of_categories_share_one_note_and_one_short_warning():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(["p", "q", "r"], (60, 8)), columns=list("abcdefgh")).assign(same=1.0)
    model = be.ELMRegressor(10, random_state=0).fit(X, rng.normal(size=60))
    assert len(model.notes_) == 2 and "'a' (3)" in model.notes_[1] and "'h' (3)" in model.notes_[1]
    with pytest.warns(be.DataWarning, match=r"'e': categories unseen.* in 3 more of the columns"):
        model.predict(X[:1].replace(["p", "q", "r"], "new"))

"""Seeking the best setting, from a pool or within bounds."""

import io

import numpy as np
import pandas as pd
import pytest
from samples import each_regressor, labelled, messy, waves
from scipy import integrate, stats

import bayeselm as be
from bayeselm.active.improvement import Improvement, log_improvement
from bayeselm.cli import main
from bayeselm.stack.stack import Stack

GRID = np.linspace(0.0, 1.0, 101)[:, None]
TRIED = np.linspace(0.02, 0.98, 24)[:, None]


def hill(X):
    """Highest at 0.3, and lowest at 0.8."""
    return np.cos(2 * np.pi * (X[:, 0] - 0.3))


def smooth(**options):
    return be.KernelMachineRegressor(be.IdentityLayer(), kernel="rbf", relevance=False, **options)


@pytest.mark.parametrize("z", [3.0, 0.0, -0.9, -1.1, -8.0, -300.0, -2e4])
def test_the_log_improvement_is_right_far_into_the_tail(z):
    reach = 40.0 / max(-z, 1.0)
    area = integrate.quad(lambda d: d * np.exp(d * z - d**2 / 2), 0.0, reach)[0]
    found = log_improvement(np.array([2.0 * z]), np.array([4.0]))[0]
    assert found - stats.norm.logpdf(z) == pytest.approx(np.log(2.0 * area), abs=1e-6)


def test_the_pick_has_the_greatest_improvement_in_posterior_draws():
    X, y = waves(25, noise=0.4)
    model, pool = smooth(likelihood="gaussian").fit(X, y), waves(30, seed=1)[0]
    for goal, sign in (("maximize", 1), ("minimize", -1)):
        best = X[[np.argmax(sign * model.predict(X))]]
        draws = sign * model.predictive(np.vstack([best, pool])).sample(20_000, 0, noise=False)
        gains = np.maximum(draws[:, 1:] - draws[:, :1], 0.0).mean(axis=0)
        assert gains[be.ActiveLearner(model, goal=goal).ask(pool)[0]] > 0.97 * gains.max()


def test_the_improvement_of_a_stack_adds_its_curved_members_in_the_units_of_the_target():
    X, y = waves(25, noise=0.4)
    y, pool, weights = 1_000.0 + 20.0 * y, waves(30, seed=1)[0], np.array([0.7, 0.2, 0.1])
    plane = be.KernelMachineRegressor(be.IdentityLayer(), kernel="linear", likelihood="gaussian")
    models = [each.fit(X, y) for each in (plane, smooth(likelihood="lognormal"), smooth(likelihood="gaussian"))]
    expected = 0.0
    for model, weight in zip(models[1:], weights[1:], strict=True):
        draws = model.predictive(np.vstack([X[[model.predict(X).argmax()]], pool])).sample(40_000, 0, noise=False)
        expected += weight * np.maximum(draws[:, 1:] - draws[:, :1], 0.0).mean(axis=0)
    members = {each.likelihood_ + each.kernel_: each._fitted.readout for each in models}
    stack = Stack(members=members, weights=weights)
    found = Improvement.over(stack, models[0]._encode(X).Z, True)(models[0]._encode(pool).Z)
    np.testing.assert_allclose(np.exp(found), expected, atol=0.05 * expected.max())


class Delay(be.likelihoods.Likelihood):
    """f is a log rate, so y falls as it rises."""

    def link(self, y):
        return -np.log(y)

    def distribution(self, f):
        return stats.gamma(50.0, scale=np.exp(-f) / 50.0)


@pytest.mark.parametrize(
    "likelihood",
    ["gaussian", "student-t", "lognormal", "box-cox", "logit-normal", "poisson", "negative-binomial", Delay()],
)
def test_both_goals_are_found_under_every_likelihood(likelihood):
    rng = np.random.default_rng(0)
    counts = rng.poisson(200 * np.exp(hill(TRIED)))
    model = smooth(likelihood=likelihood).fit(TRIED, counts / 1_000 if likelihood == "logit-normal" else counts)
    for goal, place in (("maximize", 0.3), ("minimize", 0.8)):
        assert GRID[be.ActiveLearner(model, goal=goal).ask(GRID)[0], 0] == pytest.approx(place, abs=0.06)


@each_regressor
def test_a_search_without_a_pool_reaches_the_top(kind):
    rng = np.random.default_rng(0)

    def result(rows):
        return -((rows["heat"] - 70) ** 2) / 900 + 0.5 * (rows["mould"] == "steel") + 0.01 * rng.normal(size=len(rows))

    learner = be.ActiveLearner(kind(30, random_state=0), goal="maximize", random_state=0)
    bounds = {"heat": (20.0, 100.0), "mould": ["clay", "steel", "wood"]}
    for n in (12, 3, 3):
        rows = learner.ask(n=n, bounds=bounds)
        learner.tell(rows, result(rows))
    assert ((rows["mould"] == "steel") & rows["heat"].between(65, 75)).any()


def test_a_batch_holds_no_near_copies():
    X, y = waves(15)
    copies = waves(60, seed=1)[0].repeat(10, axis=0) + 1e-3 * np.random.default_rng(0).normal(size=(600, 3))
    learner = be.ActiveLearner(smooth().fit(X, y), goal="maximize")
    chosen = learner.ask(copies, 6)
    assert len(set(chosen // 10)) == 6 and chosen[0] == learner.ask(copies)[0]


def test_a_goal_with_an_exposure_is_about_the_rate():
    exposure = 20 * np.exp(-2 * hill(TRIED))
    counts = np.random.default_rng(0).poisson(10 * exposure * np.exp(hill(TRIED)))
    learner = be.ActiveLearner(smooth(), goal="maximize").tell(TRIED, counts, exposure)
    assert GRID[learner.ask(GRID)[0], 0] == pytest.approx(0.3, abs=0.06)
    with pytest.raises(be.InputError, match="exposure must come with all"):
        learner.tell(TRIED, counts)


@pytest.fixture(scope="module")
def table():
    X, y = messy(60)
    return X.assign(passes=np.arange(60) % 4, lab="A", id=np.arange(60)), y


def test_proposals_keep_to_the_bounds_and_kinds_of_the_inputs_and_can_be_told(table):
    X, y = table
    learner = be.ActiveLearner(be.ELMRegressor(30, random_state=0), goal="minimize", random_state=0).tell(X, y)
    rows = learner.ask(n=5)
    assert list(rows) == ["depth", "flow", "site", "day", "passes"] and rows["passes"].dtype.kind == "i"
    assert all(rows[name].between(X[name].min(), X[name].max()).all() for name in rows)
    bounds = {"depth": (2.5, 3), "flow": 7, "site": ["west"], "day": ("2023-01-01", "2023-01-09"), "passes": (0.5, 1.0)}
    rows = learner.ask(n=5, bounds=bounds)
    assert rows["depth"].between(2.5, 3).all() and rows["passes"].between(0.5, 1).all()
    assert set(rows["flow"]) == {7} and set(rows["site"]) == {"west"} and set(rows["day"].dt.year) == {2023}
    assert list(learner.tell(rows, np.zeros(5)).ask()) == list(rows)


@pytest.mark.parametrize(
    ("bounds", "words"),
    [
        ({"depth": (3, 1)}, "put the lower first"),
        ({"depth": (0, np.inf)}, "one finite number, or a low and a high"),
        ({"depth": (0, 1, 2)}, "a low and a high"),
        ({"depth": ("shallow", "deep")}, "a low and a high"),
        ({"day": (1, "soon")}, "one date"),
        ({"site": ["west", "east"]}, "'east', a category that the model does not know"),
        ({"site": []}, "are empty"),
        ({"height": (0, 1)}, "the model's inputs are"),
        ({"lab": ["B"]}, "because it is constant"),
        ([(0, 1)], "must be a dict"),
        ({"depth": 1, "flow": 1, "day": "2020-01-01", "passes": 1}, "only 3 different ones"),
    ],
)
def test_bad_bounds_are_named(table, bounds, words):
    with pytest.raises(be.InputError, match=words):
        be.ActiveLearner(be.ELMRegressor(9).fit(*table), goal="maximize").ask(n=4, bounds=bounds)


def test_other_mistakes_are_named():
    X, y = waves()
    model = be.ELMRegressor(9).fit(X, y)
    for call, words in (
        (lambda: be.ActiveLearner(model, goal="best"), "goal must be"),
        (lambda: be.ActiveLearner(model, "variance", goal="maximize"), "leave out the criterion"),
        (lambda: be.ActiveLearner(be.ELMClassifier(9).fit(X, labelled(y)), goal="maximize"), "predicts classes"),
        (lambda: be.ActiveLearner(be.ELMRegressor(9).fit(X, X), goal="maximize").ask(X), "needs one target"),
        (lambda: be.ActiveLearner(model).ask(X, bounds={0: (0, 1)}), "not both"),
        (lambda: be.ActiveLearner(be.ELMRegressor()).ask(), "needs a pool, or bounds"),
    ):
        with pytest.raises(be.InputError, match=words):
            call()


def test_the_command_line_suggests_what_python_does(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (model := be.ELMRegressor(30, random_state=0).fit(*table)).save("m.belm")
    (pool := messy(40, seed=1)[0].assign(passes=1)).to_csv("pool.csv", index=False)

    def run(*words):
        status, output = main(["suggest", "m.belm", "-n", "3", *words]), capsys.readouterr()
        return output.err if status else pd.read_csv(io.StringIO(output.out))

    assert list(run("pool.csv", "--minimize")["row"] - 2) == list(be.ActiveLearner(model, goal="minimize").ask(pool, 3))
    found = run("--maximize", "--bounds", "Depth=-1.5:0", "--bounds", "site=north, south", "--bounds", "passes=1:2")
    bounds = {"depth": (-1.5, 0), "site": ["north", "south"], "passes": (1, 2)}
    expected = be.ActiveLearner(model, goal="maximize", random_state=0).ask(n=3, bounds=bounds)
    np.testing.assert_allclose(found[["depth", "passes"]], expected[["depth", "passes"]])
    np.testing.assert_allclose(found["prediction"], model.predict(expected))
    assert "contradict" in run("--maximize", "--minimize") and "COLUMN=LOW:HIGH" in run("--bounds", "depth")
    assert "not both" in run("pool.csv", "--bounds", "depth=0:1") and "lower first" in run("--bounds", "depth=2:1")

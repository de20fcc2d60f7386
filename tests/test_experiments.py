"""Experiments that fail or are still running, and settings that span decades."""

import io

import numpy as np
import pandas as pd
import pytest
from samples import labelled, waves

import bayeselm as be
from bayeselm.active.failures import log_success
from bayeselm.cli import main

SQUARE = {"heat": (0.0, 1.0), "time": (0.0, 1.0)}


def smooth():
    return be.KernelMachineRegressor(be.IdentityLayer(scaling="robust"), kernel="matern52", likelihood="gaussian")


def settings(n, top=1.0, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(0.0, top, (n, 2)), columns=list(SQUARE))


@pytest.mark.parametrize("goal", [None, "maximize"])
def test_pending_rows_count_as_the_first_of_the_batch(goal):
    (X, y), pool = waves(25, noise=0.4), waves(200, seed=1)[0]
    learner = be.ActiveLearner(smooth().fit(X, y), goal=goal)
    batch = learner.ask(pool, 4)
    assert list(learner.ask(pool, 2, pending=pool[batch[:2]])) == list(batch[2:])
    assert list(learner.ask(pool, 4, pending=pool[:0])) == list(batch)


def test_before_there_is_a_model_pending_and_failed_rows_come_last():
    pool = settings(6)
    learner = be.ActiveLearner(smooth(), random_state=0).tell(pool[:2], [None, np.nan])
    assert sorted(learner.ask(pool, 2, pending=pool[2:4])) == [4, 5]


def test_the_chance_of_success_follows_the_input_that_decides_it():
    Z, new = np.random.default_rng(0).normal(size=(2, 40, 4))
    fails = Z[:, 0] > 0.5
    chance = log_success(Z[~fails], Z[fails])
    assert np.exp(chance(Z[fails])).max() < 0.01 and np.exp(chance(Z[~fails])).min() > 0.99
    clear = new[np.abs(new[:, 0] - 0.5) > 0.4]
    assert np.mean((np.exp(chance(clear)) < 0.5) == (clear[:, 0] > 0.5)) > 0.9


def test_a_search_finds_the_best_setting_at_the_edge_of_those_that_fail():
    def result(rows):
        return rows.sum(axis=1).where(rows["heat"] < 0.7)

    learner, rows, found = be.ActiveLearner(smooth(), goal="maximize", random_state=0), settings(10, 0.6), []
    for _ in range(8):
        rows = learner.tell(rows, result(rows)).ask(bounds=SQUARE)
        found.append(result(rows)[0])
    assert np.nanmax(found) > 1.6  # The best is 1.7.


@pytest.mark.parametrize("classes", [False, True])
def test_a_failure_leaves_the_model_as_it_would_be_without_that_row(classes):
    X, y = waves(30)
    model, y = (be.ELMClassifier(9, random_state=0), labelled(y)) if classes else (smooth(), y)
    told = be.ActiveLearner(model).tell(X, [None, *y[1:]])
    np.testing.assert_array_equal(told.model.predict(X), be.ActiveLearner(model).tell(X[1:], y[1:]).model.predict(X))
    assert told.ask(np.vstack([X[:1], waves(3, seed=1)[0]]), 4)[-1] == 0


def test_a_failure_with_the_wrong_columns_is_refused_and_forgotten():
    X = settings(12)
    learner = be.ActiveLearner(smooth()).tell(X, X.sum(axis=1))
    before = learner.ask(pool := settings(50, seed=1), 3)
    with pytest.raises(be.InputError, match="time"):
        learner.tell(X[["heat"]][:1], [None])
    assert list(learner.ask(pool, 3)) == list(before)


@pytest.mark.parametrize(
    ("ends", "middle"), [((1e-6, 1.0), 1e-3), ((1.0, 101.0), 10.0), ((1.0, 100.0), 50.0), ((0.0, 1e3), 500.0)]
)
def test_only_a_positive_range_over_decades_is_spread_by_its_logarithm(ends, middle):
    learner = be.ActiveLearner(smooth(), random_state=0)
    rates = learner.ask(n=400, bounds={"rate": ends})["rate"]
    assert rates.between(*ends).all() and rates.median() == pytest.approx(middle, rel=0.05)
    assert bool(learner.notes) == (middle < np.mean(ends) / 2)


def test_a_search_over_decades_finds_the_right_one():
    def loss(rows):
        return (np.log10(rows["rate"]) + 4) ** 2 + 0.5 * (np.log10(rows["decay"]) + 3) ** 2

    learner, losses = be.ActiveLearner(smooth(), goal="minimize", random_state=0), []
    for size in (8, 4, 4, 4):
        rows = learner.ask(n=size, bounds=dict.fromkeys(["rate", "decay"], (1e-6, 1.0)))
        learner.tell(rows, loss(rows))
        losses += list(loss(rows))
    assert min(losses) < 0.2


def test_the_command_line_takes_its_own_output_as_pending_or_failed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X = settings(12, 0.6)
    (model := smooth().fit(X, X.sum(axis=1) + 0.05 * np.cos(np.arange(12)))).save("m.belm")

    def run(*words):
        limits = ["--bounds", "heat=0.001:1.0", "--bounds", "time=0.0:1.0"]
        assert main(["suggest", "m.belm", "--maximize", "-n", "1", *limits, *words]) == 0
        return capsys.readouterr()

    assert "logarithmic" in run("-o", "first.csv").err
    first, bounds = pd.read_csv("first.csv")[list(SQUARE)], SQUARE | {"heat": (0.001, 1.0)}
    learners = [be.ActiveLearner(model, goal="maximize", random_state=0) for _ in range(2)]
    expected = {
        "--pending": learners[0].ask(bounds=bounds, pending=first),
        "--failed": learners[1].tell(first, [None]).ask(bounds=bounds),
    }
    for flag, rows in expected.items():
        np.testing.assert_allclose(pd.read_csv(io.StringIO(run(flag, "first.csv").out))[list(SQUARE)], rows, atol=1e-6)
        assert np.abs(rows - first).max(axis=None) > 0.01

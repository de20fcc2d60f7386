"""Censoring, directions and known groups on the command line give what they give in Python."""

import io
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.cli import fitting, main
from bayeselm.cli.files import reading
from bayeselm.cli.modelling import Choices
from bayeselm.cli.roles import Roles

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": np.sort(RNG.normal(size=120))[::-1].round(4), "z": RNG.normal(size=120).round(4)})
LEVEL = np.exp(X["x"] - 0.5 * X["z"] + 0.3 * RNG.normal(size=120)).round(4)
Y, CODES = LEVEL.clip(lower=0.3), -1 * (LEVEL < 0.3)
WRITTEN = np.where(CODES, "<0.3", Y.astype(str))
LOGNORMAL = "-m linear --likelihood lognormal"


def linear(**options):
    return be.BayesianELMRegressor(
        be.IdentityLayer(), likelihood="lognormal", relevance=False, random_state=0, **options
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fitting, "read_chunks", partial(reading.read_chunks, chunk_rows=50))

    def run(command, status=0, **columns):
        X.assign(**columns).to_csv("t.csv", index=False)
        found = main(shlex.split(command))
        output = capsys.readouterr()
        assert found == status, output.err
        return output

    return run


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_bounds_in_a_column_or_in_the_cells(run, stream):
    expected = linear().fit(X, Y, censored=CODES).predict(X)
    for option, columns in ("--censored Below", {"y": Y, "below": CODES}), ("", {"y": WRITTEN}):
        run(f"fit t.csv -t y {LOGNORMAL} {stream} {option}", **columns)
        np.testing.assert_allclose(be.load("model.belm").predict(X), expected, rtol=1e-4)


@pytest.mark.parametrize("is_censored", [False, True])
def test_a_censored_model_predicts_the_median_too(run, is_censored):
    run(f"fit t.csv -t y {LOGNORMAL}", y=WRITTEN if is_censored else Y)
    found = pd.read_csv(io.StringIO(run("predict model.belm t.csv").out))
    assert ("median" in found) == is_censored
    if is_censored:
        np.testing.assert_allclose(found["median"], be.load("model.belm").predictive(X).quantile(0.5), rtol=1e-4)


def test_bounds_that_only_a_late_part_of_a_large_file_holds(run, monkeypatch):
    def in_parts(source, options):
        X.assign(y=WRITTEN)[:30].to_csv("first.csv", index=False)
        X.assign(y=WRITTEN)[30:].to_csv("rest.csv", index=False)
        return [reading.read_table(name, options) for name in ("first.csv", "rest.csv")]

    monkeypatch.setattr(fitting, "read_chunks", in_parts)
    assert not CODES[:30].any()
    run(f"fit t.csv -t y {LOGNORMAL} --stream", y=WRITTEN)
    np.testing.assert_allclose(be.load("model.belm").predict(X), linear().fit(X, Y, censored=CODES).predict(X), 1e-4)


@pytest.mark.parametrize(
    ("cells", "task", "y", "codes"),
    [
        (["0,25", "< 0,006", ">5", "1,5"], "regression", [0.25, 0.006, 5, 1.5], [0, -1, 1, 0]),
        (["2 mg", "3 mg", "<1 mg", "4 mg"], "regression", [2, 3, 1, 4], [0, 0, -1, 0]),
        (["1.5", "-2.5", "<-3", "4"], None, [1.5, -2.5, -3, 4], [0, 0, -1, 0]),
        (["1", "2", ">3", ">3"], "regression", [1, 2, 3, 3], [0, 0, 1, 1]),
        (["1", "2", ">3", ">3"], None, ["1", "2", ">3", ">3"], []),
        (["<30", ">30", "NO", "NO"], None, ["<30", ">30", "NO", "NO"], []),
        (["<=50K", ">50K"] * 2, None, ["<=50K", ">50K"] * 2, []),
    ],
)
def test_which_cells_are_bounds(tmp_path, cells, task, y, codes):
    Path(path := tmp_path / "t.csv").write_text("\n".join(["x;y", *(f"{k};{cell}" for k, cell in enumerate(cells))]))
    roles = Roles(["y"], task)
    data, by_row = roles.split(reading.read_table(path, roles.reading(reading.ReadOptions())))
    assert list(data.y) == y and list(by_row.get("censored", [])) == codes


def test_the_reports_command_fits_the_same_model(run):
    columns = {"y": Y, "below": CODES}
    shown = run(f"report t.csv -t y {LOGNORMAL} --censored below --rising X --falling z --folds 2", **columns).out
    command = shown.splitlines()[-1]
    assert "concordance" in shown and "--censored below --rising X --falling z" in command
    run(command.removeprefix("bayeselm "), **columns)
    expected = linear(monotonic_cst={"x": 1, "z": -1}).fit(X, Y, censored=CODES)
    np.testing.assert_allclose(be.load("model.belm").predict(X), expected.predict(X), rtol=1e-4)


def test_directions_keep_models_that_cannot_honour_them_out_of_the_suite(capsys):
    models = Choices().suite((), "regression", {"x": 1})
    assert {name: getattr(model, "monotonic_cst", None) for name, model in models.items()} == {
        "1HNBKM": {"x": 1},
        "BELM": {"x": 1},
        "Linear": {"x": 1},
        "Trees": None,
    }
    assert "ELM, CGMM-ELM" in capsys.readouterr().err


def test_a_known_group_is_used_in_predicting(run):
    sites = np.arange(120) % 8
    y = LEVEL * np.exp(sites / 3)
    run(f"fit t.csv -t y {LOGNORMAL} --group site", y=y, site=sites)
    typed = np.where(sites == 7, "new", np.char.add(sites.astype(str), ".00"))
    found = pd.read_csv(io.StringIO(run("predict model.belm t.csv --group Site --id site --explain", site=typed).out))
    expected = be.load("model.belm").predict(X, groups=np.where(sites == 7, 99, sites))
    np.testing.assert_allclose(found["prediction"], expected, rtol=1e-5)
    np.testing.assert_allclose(found.filter(regex="baseline|contribution").sum(axis=1), expected, rtol=1e-4)
    assert "lacks the --group column" in run("predict model.belm t.csv --group site", 2).err


@pytest.mark.parametrize(
    ("options", "columns", "cause"),
    [
        ("--censored c", {"y": Y, "c": 2}, "row 2 holds '2'"),
        ("--censored c", {"y": WRITTEN, "c": -CODES}, "opposite ways"),
        ("--censored y", {"y": Y}, "cannot be both --censored and the target"),
        ("-m elm", {"y": WRITTEN}, "an ELM lacks"),
        ("-t z", {"y": WRITTEN}, "single target"),
        ("--rising x --falling X", {"y": Y}, "both --rising and --falling"),
        ("--rising w", {"y": Y}, "--rising 'w' is not a column"),
        ("--rising x -m elm", {"y": Y}, "do not apply to ELM"),
    ],
)
def test_mistakes(run, options, columns, cause):
    assert cause in run(f"fit t.csv -t y {options}", 2, **columns).err


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_a_column_of_events_is_the_opposite_of_one_of_censoring(run, stream):
    y, died = LEVEL.clip(upper=2.0), LEVEL <= 2.0
    shown = run(f"fit t.csv -t y {LOGNORMAL} {stream} --event died", y=y, died=np.where(died, "Yes", "no")).out
    expected = linear().fit(X, y, censored=~died).predict(X)
    np.testing.assert_allclose(be.load("model.belm").predict(X), expected, rtol=1e-4)
    assert f"{(~died).mean():.0%} censored" in shown


def test_events_that_cannot_be_read_are_refused_and_the_reports_command_keeps_them(run):
    columns = {"y": LEVEL.clip(upper=2.0), "died": 1 * (LEVEL <= 2.0)}
    assert "--event died" in run(f"report t.csv -t y {LOGNORMAL} --event died --folds 2", **columns).out
    assert "choose one" in run("fit t.csv -t y --event died --censored died", 2, **columns).err
    for wrong in (2, -1):
        assert f"holds '{wrong}'" in run("fit t.csv -t y --event died", 2, y=Y, died=wrong * columns["died"]).err


def test_the_probability_above_each_value(run):
    run(f"fit t.csv -t y {LOGNORMAL}", y=Y)
    found = pd.read_csv(io.StringIO(run("predict model.belm t.csv --above 0.5 --above 2").out))
    predictive = be.load("model.belm").predictive(X)
    for value in (0.5, 2):
        np.testing.assert_allclose(found[f"probability_above_{value}"], 1.0 - predictive.cdf(value), atol=1e-5)
    assert "finite" in run("predict model.belm t.csv --above nan", 2).err
    run("fit t.csv -t y -m elm", y=np.where(Y > 1.0, "high", "low"))
    assert "predicts classes" in run("predict model.belm t.csv --above 1", 2).err

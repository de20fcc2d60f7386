"""The command line, as a user runs it."""

import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import labelled, messy

import bayeselm as be
from bayeselm.cli import main

X, Y = messy(90)
TABLE = X.assign(**{"yield": Y})


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)

    def run(*arguments, status=0):
        found = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert found == status, output.err
        return output

    return run


def test_fit_then_predict_matches_columns_and_carries_an_identifier(run):
    fitting = run("fit", "t.csv", "--target", "Yield", "-m", "belm", "--hidden", 30, "-o", "m.belm")
    assert "regression, because" in fitting.err and "Log evidence" in fitting.out
    new = X.iloc[::-1, ::-1].rename(columns=str.upper).assign(CODE=["007", "=1+1", *X["code"][2:]])
    new.iloc[3, new.columns.get_loc("DEPTH")] = 500.0
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    output = run("predict", "m.belm", "new.csv", "--id", "code", "--prob", 0.5)
    found = pd.read_csv(io.StringIO(output.out), dtype={"code": str})
    expected = be.load("m.belm").predictive(new.rename(columns=str.lower))
    assert list(found) == ["code", "prediction", "std", "lower", "upper", "extrapolated"]
    np.testing.assert_allclose(
        found[["prediction", "std", "lower", "upper"]].T, [expected.mean, expected.std, *expected.interval(0.5)]
    )
    assert list(found["code"][:2]) == ["007", "'=1+1"] and list(np.flatnonzero(found["extrapolated"])) == [3]
    assert "1 of 90 rows lie far" in output.err


@pytest.mark.parametrize("model", ["1hnbkm", "belm", "elm", "cgmm-elm", "fcm-elm", "elm-rbfn", "gp", "linear"])
def test_every_model_classifies_and_suggests(run, model):
    TABLE.assign(**{"yield": labelled(Y)}).to_excel("t.xlsx", index=False)
    run("fit", "t.xlsx", "-t", "yield", "--model", model)
    run("predict", "model.belm", "t.csv", "-o", "p.parquet")
    found = pd.read_parquet("p.parquet")
    assert list(found["prediction"]) == list(be.load("model.belm").predict(X))
    assert (found["prediction"] == labelled(Y)).mean() > pd.Series(labelled(Y)).value_counts(normalize=True).max() + 0.1
    np.testing.assert_allclose(found.filter(like="probability_").sum(axis=1), 1.0)
    pool = messy(50, seed=1)[0]
    pool.to_csv("pool.csv", index=False)
    suggested = pd.read_csv(io.StringIO(run("suggest", "model.belm", "pool.csv", "-n", 4, "--id", "code").out))
    chosen = be.ActiveLearner(be.load("model.belm")).ask(pool, 4)
    assert list(suggested["row"]) == list(chosen + 2) and list(suggested["code"]) == list(pool["code"][chosen])


def test_compare_and_report_are_seeded(run, tmp_path):
    arguments = ["t.csv", "-t", "yield", "-m", "elm", "-m", "linear", "--folds", 3, "--group", "day", "--drop", "site"]
    assert run("compare", *arguments, "-o", "table.csv").out.splitlines()[1].startswith("ELM *")
    first = pd.read_csv("table.csv")
    assert "(ELM) predicts best" in run("report", *arguments, "-o", "r.html").out
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"{abs(first['elpd'][0]):.1f}" in text and "keeping groups together" in text


def test_several_targets_and_a_model_without_column_names(run):
    run("fit", "t.csv", "-t", "yield", "-t", "depth", "-m", "elm")
    assert run("predict", "model.belm", "t.csv").out.startswith(
        "yield_prediction,yield_std,yield_lower,yield_upper,depth_prediction"
    )
    be.ELMRegressor(5).fit(X[["depth"]].to_numpy(), Y).save("bare.belm")
    X[["code", "depth"]].to_csv("bare.csv", index=False)
    assert len(run("predict", "bare.belm", "bare.csv", "--id", "code").out.splitlines()) == 91


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("report t.csv --target yeild", "did you mean 'yield'"),
        ("report absent.csv --target y", "absent.csv"),
        ("report t.csv", "Missing option"),
        ("report t.csv -t yield --bogus", "--bogus"),
        ("report t.csv -t yield -o t.csv", "t.csv"),
        ("report t.csv -t yield -o nowhere/r.html", "nowhere"),
        ("compare t.csv -t yield --folds 1", "--folds"),
        ("compare t.csv -t site --task regression", "needs numbers"),
        ("fit t.csv -t yield -m forest", "no model 'forest'"),
        ("fit t.csv -t yield -m elm --inference nuts", "does not apply to ELM"),
        ("fit t.csv -t yield --draws 50", "need --inference nuts"),
        ("fit t.csv -t yield --kernel cubic", "kernel must be"),
        ("fit - -t yield --stream", "needs a file"),
        ("predict t.csv t.csv", "not a bayeselm model"),
        ("reproduce nothing", "no experiment"),
        ("frobnicate", "No such command"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(run, tmp_path, arguments, words):
    before = (tmp_path / "t.csv").read_bytes()
    output = run(*arguments.split(), status=2)
    assert (
        output.out == "" and output.err.splitlines()[-1].startswith("Error: ") and words in output.err.splitlines()[-1]
    )
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"] and (tmp_path / "t.csv").read_bytes() == before


def test_an_input_as_identifier_and_a_category_named_na(run):
    region = np.resize(["NA", "EU", "AS"], 90)
    table = pd.DataFrame(
        {"code": [f"{row * 7 % 90:04}" for row in range(90)], "region": region, "y": 5.0 * (region == "NA")}
    )
    table.to_csv("na.csv", index=False)
    assert "'NA'" in run("fit", "na.csv", "-t", "region", "-m", "elm", "--not-missing", "NA").out
    be.ELMRegressor(20, random_state=0).fit(table[["code", "region"]], table["y"]).save("model.belm")
    found = pd.read_csv(io.StringIO(run("predict", "model.belm", "na.csv", "--id", "code").out), dtype={"code": str})
    assert list(found["code"]) == list(table["code"])
    np.testing.assert_allclose(found["prediction"], table["y"], atol=0.1)


def test_a_missing_column_is_named(run):
    run("fit", "t.csv", "-t", "yield", "-m", "elm")
    X.drop(columns="flow").to_csv("short.csv", index=False)
    assert (
        "lacks columns that the model was trained on: 'flow'" in run("predict", "model.belm", "short.csv", status=2).err
    )


@pytest.mark.slow
def test_the_installed_program_reads_standard_input_and_leaks_no_warning(tmp_path):
    command = [
        sys.executable,
        "-m",
        "bayeselm",
        "fit",
        "-",
        "-t",
        "y",
        "-m",
        "belm",
        "--hidden",
        "9",
        "-o",
        tmp_path / "m.belm",
    ]
    done = subprocess.run(command, input=X[["depth"]].assign(y=Y).to_csv(index=False), capture_output=True, text=True)
    # A slow machine adds lines of progress, which begin with the seconds so far.
    said = [line.split()[0] for line in done.stderr.splitlines() if not re.match(r" *\d+ s  ", line)]
    assert done.returncode == 0 and said == [
        "The",
        "Fitting",
        "Wrote",
    ]


@pytest.mark.slow
def test_audio_makes_a_table_and_names_a_bad_clip(run, tmp_path):
    soundfile = pytest.importorskip("soundfile")
    for label, pitch in (("low", 0.05), ("high", 0.5)):
        (tmp_path / "clips" / label).mkdir(parents=True)
        soundfile.write(tmp_path / "clips" / label / "a.wav", np.sin(pitch * np.arange(8_000)), 16_000)
    (tmp_path / "clips" / "low" / "broken.wav").write_text("no sound")
    output = run("audio", "clips")
    assert pd.read_csv(io.StringIO(output.out)).shape == (2, 14) and "broken.wav" in output.err


@pytest.mark.slow
def test_demo(run, tmp_path):
    assert run("demo").out.count("predicts best") == 2
    assert sorted(path.name for path in (tmp_path / "demo").iterdir()) == ["diabetes.html", "wine.html"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["penguins.csv", "ionosphere.csv", "german_credit.csv", pytest.param("hypothyroid.csv.gz", marks=pytest.mark.long)],
)
def test_real_tables_go_through_untouched(run, data_dir, name):
    path = data_dir / "extra" / name
    truth = pd.read_csv(path).iloc[:, -1]
    assert "predicts best" in run("report", path, "-t", truth.name, "--folds", 2).out
    run("fit", path, "-t", truth.name)
    assert (pd.read_csv(io.StringIO(run("predict", "model.belm", path).out))["prediction"] == truth).mean() > 0.8

"""Several factors, totals and late entry on the command line."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayeselm as be
from bayeselm.cli.app import main

QUICK = ["--model", "belm", "--hidden", "5", "--quiet"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, room = np.random.default_rng(0), np.arange(96) // 4
    rows = pd.DataFrame({"school": [f"s{each // 3}" for each in room], "class": room, "x": rng.normal(size=96)})
    rows["y"] = 10.0 + rows["x"] + rng.normal(size=8)[room // 3] + rng.normal(0.0, 0.3, 96)
    rows.assign(kind=np.where(rows["x"] > 0.0, "high", "low"), start=rows["y"] / 2).to_csv("rows.csv", index=False)
    return rows


def fit(*options, dropped=("kind", "start"), target="y"):
    assert main(["fit", "rows.csv", "-t", target, *(f"--drop={name}" for name in dropped), *QUICK, *options]) == 0
    return be.load("model.belm")


def predict(*options):
    assert main(["predict", "model.belm", "rows.csv", "-o", "out.csv", *options]) == 0
    return pd.read_csv("out.csv")


@pytest.mark.parametrize("dropped", [("kind", "start"), ("kind", "start", "x")])
def test_factors_are_matched_by_name_and_totals_are_those_of_joint_draws(table, dropped):
    model = fit("--group", "school", "--group", "class", "--likelihood", "gaussian", dropped=dropped)
    expected = model.predictive(table, groups=table[["school", "class"]])
    assert_allclose(predict("--group", "class", "--group", "School")["prediction"], expected.mean)
    found = predict("--total", "--by", "school")
    sums = model.predictive(table).sample(2_000, 1)
    assert list(found["school"]) == [f"s{k}" for k in range(8)] and (found["rows"] == 12).all()
    assert_allclose(found["total"], model.predict(table).reshape(8, 12).sum(axis=1))
    assert_allclose(found["upper"], np.quantile(sums.reshape(-1, 8, 12).sum(axis=2), 0.95, axis=0), rtol=0.02)


def test_the_total_of_a_class_is_its_count():
    fit(target="kind", dropped=("y", "start", "school", "class"))
    found = predict("--total").set_index("output")
    assert found["total"].sum() == pytest.approx(96.0) and found["total"].between(found["lower"], found["upper"]).all()


def test_entry_is_taken_in_fitting_and_in_predicting(table):
    model = fit("--entry", "start", "--likelihood", "lognormal", dropped=("kind", "school", "class"))
    assert_allclose(model._fitted.register.rows.entry[:, 0], table["y"] / 2)
    assert_allclose(predict("--entry", "y")["lower"], model.predictive(table, entry=table["y"]).interval()[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "school"], "add --total"),
        (["--total", "--explain"], "takes none of"),
        (["--total", "--by", "town"], "lacks the --by"),
    ],
)
def test_a_wrong_total_is_named(capsys, options, message):
    fit("--likelihood", "gaussian")
    assert main(["predict", "model.belm", "rows.csv", *options]) == 2
    assert message in capsys.readouterr().err

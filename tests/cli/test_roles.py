"""Likelihoods, weights, exposures and groups on the command line give what they give in Python."""

import io
import shlex
from functools import partial

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.cli import fitting, main
from bayeselm.cli.files import reading

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.normal(size=120), "years": RNG.uniform(0.5, 2, 120), "site": np.arange(120) // 6})
TABLE["claims"] = RNG.poisson(TABLE["years"] * np.exp(0.5 * TABLE["x"]))
TABLE["trust"] = np.resize([1.0, 4.0, 0.0], 120)
TABLE["size"] = np.exp(TABLE["x"] + RNG.normal(size=20)[TABLE["site"]] + 0.2 * RNG.normal(size=120))
TABLE["grade"] = np.array(["low", "middle", "high"])[np.digitize(TABLE["x"] + 0.3 * RNG.normal(size=120), [-0.5, 0.5])]
X = TABLE[["x"]]


def linear(kind=be.BayesianELMRegressor, **options):
    return kind(be.IdentityLayer(), relevance=False, random_state=0, **options)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fitting, "read_chunks", partial(reading.read_chunks, chunk_rows=50))

    def run(command, columns, status=0):
        TABLE[columns.split()].to_csv("t.csv", index=False)
        found = main(shlex.split(command))
        output = capsys.readouterr()
        assert found == status, output.err
        return output

    return run


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_weights_groups_and_a_likelihood_reach_the_fit(run, stream):
    options = f"--weight Trust --group site --likelihood lognormal {stream}"
    assert "Group deviation" in run(f"fit t.csv -t size -m linear {options}", "x site trust size").out
    expected = linear(likelihood="lognormal").fit(X, TABLE["size"], TABLE["trust"], TABLE["site"])
    np.testing.assert_allclose(be.load("model.belm").predict_interval(X), expected.predict_interval(X), rtol=1e-4)


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_an_exposure_makes_small_numbers_counts_and_is_remembered(run, stream):
    assert (
        "regression, because --exposure"
        in run(f"fit t.csv -t claims -m linear --exposure years {stream}", "x years claims").err
    )
    expected = linear().fit(X, TABLE["claims"], exposure=TABLE["years"])
    for flags, columns, exposure in (
        ("", "years x", TABLE["years"]),
        ("--exposure 3", "x", 3.0),
        ("--exposure SIZE --id size", "x size", TABLE["size"]),
    ):
        found = pd.read_csv(io.StringIO(run(f"predict model.belm t.csv --explain {flags}", columns).out))
        np.testing.assert_allclose(found["prediction"], expected.predict(X, exposure=exposure), rtol=1e-4)
        np.testing.assert_allclose(found["baseline"] + found["contribution_x"], found["prediction"], rtol=1e-4)
    assert "lacks the exposure column 'years'" in run("predict model.belm t.csv", "x", status=2).err
    assert "above zero, but row 4 holds" in run("predict model.belm t.csv --exposure trust", "x trust", status=2).err
    assert len(run("suggest model.belm t.csv -n 2", "x").out.splitlines()) == 3


def test_a_reports_command_keeps_the_likelihood_and_the_order_of_classes(run):
    options = "-t grade -m linear --likelihood ordinal"
    assert "with --order" in run(f"fit t.csv {options}", "x grade", status=2).err
    said = run(f"report t.csv {options} --order low --order middle --order high --folds 2", "x grade").out
    run(said.splitlines()[-1].removeprefix("bayeselm "), "x grade")
    y = pd.Series(pd.Categorical(TABLE["grade"], ["low", "middle", "high"], ordered=True))
    expected = linear(be.BayesianELMClassifier, likelihood="ordinal").fit(X, y)
    np.testing.assert_allclose(be.load("model.belm").predict_proba(X), expected.predict_proba(X), atol=1e-5)


def test_a_comparison_gives_its_likelihood_to_the_linear_baseline_too(run):
    run("compare t.csv -t claims -m linear -m elm --likelihood poisson --folds 2 -o c.csv", "x claims")
    expected = be.compare(linear(likelihood="poisson"), X, TABLE["claims"], folds=2)["elpd"].item()
    assert pd.read_csv("c.csv", index_col=0).loc["Linear", "elpd"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-t size --likelihood weibull", "likelihood must be one of"),
        ("-t x --likelihood lognormal", "but row 3 holds"),
        ("-t size -m elm --likelihood lognormal", "does not apply to ELM"),
        ("-t size --weight x", "numbers from zero, but row 3"),
        ("-t size --weight grade --stream", "row 2 holds 'high'"),
        ("-t grade --order low --order high", "lacks the class 'middle' of row 3"),
        ("-t size --weight trust --drop x --drop grade", "No column is left"),
    ],
)
def test_mistakes_are_named(run, options, words):
    assert words in run(f"fit t.csv {options}", "x trust size grade", status=2).err.splitlines()[-1]

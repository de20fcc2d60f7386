"""A declared order of classes, and a known direction, are honoured on every row."""

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.cli import main

SCALE = ["poor", "fair", "good"]
DOSES = pd.DataFrame({"dose": np.linspace(-2.0, 2.0, 9)})


def survey(scale):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=90)})
    codes = pd.qcut(rng.normal(X["dose"], 0.4), len(scale), labels=False)
    return X, pd.Series(pd.Categorical.from_codes(codes, scale, ordered=True), name="outcome")


@pytest.mark.parametrize("scale", [["poor", "good"], ["bad", "good"]])
@pytest.mark.parametrize("likelihood", ["auto", "categorical", "ordinal", "gaussian"])
def test_a_direction_is_towards_the_class_that_is_declared_higher(likelihood, scale):
    model = be.BayesianELMClassifier(8, likelihood=likelihood, monotonic_cst={"dose": 1}, random_state=0)
    chances = model.fit(*survey(scale)).predict_proba(DOSES)[:, list(model.classes_).index("good")]
    assert chances[0] < 0.2 and chances[-1] > 0.8 and np.diff(chances).min() > -1e-9


def test_a_direction_holds_where_a_related_input_is_blank():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.multivariate_normal([0, 0], [[1, -0.9], [-0.9, 1]], 100), columns=["dose", "weight"])
    y = rng.normal(0.3 * X["dose"] + 3.0 * X["weight"], 0.2)
    model = be.BayesianELMRegressor(10, monotonic_cst={"dose": 1}, random_state=0).fit(X, y)
    assert np.diff(model.predict(DOSES.assign(weight=np.nan))).min() > -1e-9


def test_an_ordinal_likelihood_refuses_text_without_an_order():
    X, y = survey(SCALE)
    with pytest.raises(be.InputError, match="order"):
        be.BayesianELMClassifier(8, likelihood="ordinal").fit(X, y.astype(str))


def test_an_ordinal_likelihood_takes_a_parquet_files_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = survey(SCALE)
    X.join(y).to_parquet("survey.parquet")
    assert main(["fit", "survey.parquet", "-t", "outcome", "-m", "belm", "--likelihood", "ordinal"]) == 0
    assert list(be.load("model.belm").predict(pd.DataFrame({"dose": [-1.5, 0.0, 1.5]}))) == SCALE


def test_a_direction_by_position_survives_saving(tmp_path):
    X, y = survey(["poor", "good"])
    be.BayesianELMClassifier(8, monotonic_cst={0: 1}).fit(X.to_numpy(), y).save(tmp_path / "model.belm")
    assert be.load(tmp_path / "model.belm").monotonic_cst == {0: 1}

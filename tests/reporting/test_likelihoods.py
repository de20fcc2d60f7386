"""Likelihoods other than the Gaussian, through the comparison, the report and the explanations."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import bayeselm as be
from bayeselm.cli import main
from bayeselm.reporting.document import build_report
from bayeselm.reporting.study import Settings

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)), 1000 + np.arange(200), ["a", "b"])
NOISE = RNG.normal(size=200)


def linear(kind=be.BayesianELMRegressor, **options):
    return kind(be.IdentityLayer(), relevance=False, random_state=0, **options)


def test_a_baseline_gets_a_transform_only_if_the_bayesian_model_does():
    y = np.exp(X["a"] + 0.3 * NOISE)
    fair, plain = (
        be.compare({"line": LinearRegression(), "ours": linear(likelihood=name)}, X, y, folds=2)
        for name in ("lognormal", "gaussian")
    )
    assert fair["elpd_diff"].min() > -10 and "most often the logarithm" in fair.attrs["notes"][0]
    assert plain["elpd"].max() < fair["elpd"].min() - 100
    assert [note for note in plain.attrs["notes"] if "counts as a stray value" not in note] == []


def test_counts_with_an_exposure_are_scored_and_explained_as_a_rate():
    exposure = np.geomspace(1, 20, 200)
    means = exposure * np.exp(0.5 * X["a"])
    counts = np.random.default_rng(1).poisson(means)
    model = linear(likelihood="poisson")
    report = build_report(model, X, counts, Settings(folds=2, by_row={"exposure": exposure}))
    assert report.comparison.table["elpd"].item() == pytest.approx(stats.poisson.logpmf(counts, means).sum(), abs=8)
    assert "poisson likelihood" in report.sections[0].text and "exposure=exposure" in report.recipe
    curve = be.effects(model.fit(X, counts, exposure=exposure), X, "a")
    np.testing.assert_allclose(curve["effect"], np.exp(0.5 * curve["value"]), atol=0.25)


def test_leave_one_out_scores_a_pile_of_zeros_on_one_scale():
    y = np.maximum(X["a"] + 0.5 * NOISE, 0.0)
    models = {"plain": linear(likelihood="gaussian"), "ELM": be.ELMRegressor(be.IdentityLayer()), "auto": linear()}
    gaps = [be.compare(models, X, unit * y, method="loo")["elpd_diff"][list(models)] for unit in (1.0, 1e-4)]
    np.testing.assert_allclose(*gaps, atol=1.0)


def test_a_doubted_row_is_named_by_its_label():
    y = X["a"] + 0.2 * NOISE + 30 * (X.index == 1077)
    report = build_report(linear(), X, y, Settings(folds=2))
    (section,) = (each for each in report.sections if each.title == "Doubted rows")
    assert section.tables[0].rows[0][0] == "1077" and section.verdict in report.verdicts


class Logistic(be.likelihoods.Likelihood):
    scale = "width"

    def parameters(self, y):
        return {"width": be.likelihoods.Parameter(0.3 * y.std(), be.Prior("HalfNormal", sigma=y.std()))}

    def distribution(self, f, width):
        return stats.logistic(f, width)


def test_a_users_own_likelihood_is_compared_and_reported(tmp_path):
    y = X["a"] + stats.logistic.rvs(0.0, 0.2, 200, random_state=0)
    page = be.report(linear(likelihood=Logistic()), X, y, tmp_path / "r.html", folds=2).read_text("utf-8")
    assert "uses the Logistic likelihood" in page and "Its 90% intervals hold." in page


def test_rows_that_lack_one_target_are_left_out_of_the_comparison():
    Y = X.assign(b=X["b"].where(np.arange(200) % 10 > 0)) + 0.1 * NOISE[:, None]
    table = be.compare(LinearRegression(), X, Y)
    assert table["rmse[b]"].item() < 0.12 and "lack one of the targets (20)" in table.attrs["notes"][0]


@pytest.mark.parametrize("edges", [[0.0], [-0.5, 0.5]])
def test_probabilities_get_credible_intervals_and_their_effects_bands(edges, tmp_path, capsys):
    model = linear(be.BayesianELMClassifier).fit(X, np.digitize(X["a"] + NOISE, edges))
    predictive = model.predictive(X[:20])
    low, high = predictive.proba_interval(0.8)
    np.testing.assert_allclose(
        [low, high], np.quantile(predictive.sample_proba(4_000, 0), [0.1, 0.9], axis=0), atol=0.02
    )
    twice = model.predictive(X.iloc[[0, 0]]).sample_proba(20, 0, joint=True)
    np.testing.assert_allclose(twice[:, 0], twice[:, 1], atol=1e-5)
    assert (be.effects(model, X, "a").eval("upper - lower").between(0.001, 0.4)).all()

    model.save(tmp_path / "m.belm")
    X[:20].to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(tmp_path / "m.belm"), str(tmp_path / "new.csv"), "--prob", "0.8"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(found[["lower_1", "upper_1"]].T, [low[:, 1], high[:, 1]], atol=1e-6)

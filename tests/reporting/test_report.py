"""The report's verdicts and its page, and the figures one by one."""

import re
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from samples import SHORT_RUN, labelled, messy, waves
from scipy.stats import norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

import bayeselm as be
from bayeselm import plots
from bayeselm.comparison.scores import Scores
from bayeselm.reporting import summary, verdicts

pytestmark = pytest.mark.filterwarnings("error", "ignore:These draws are doubtful")
AWKWARD = ["<script>alert(1)</script>", "cost $ in $^", "_温度 \"q\" & 'r'"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.prose, self.drawn = [], [], "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.prose += data
        if self.tags[-1:] == ["text"]:
            self.drawn.append(data)


def page(tmp_path, models, X, y, **options):
    return Page(be.report(models, X, y, tmp_path / "r.html", folds=3, **options))


@pytest.mark.slow
def test_a_regression_report_is_self_contained_and_keeps_text_as_typed(tmp_path):
    X, y = waves(120)
    models = {"<i>BELM</i>": be.BayesianELMRegressor(40, random_state=0), "Linear": LinearRegression()}
    found = page(tmp_path, models, pd.DataFrame(X, columns=AWKWARD), pd.Series(y, name="$y$ <b>"))
    assert not {"script", "i", "b"} & set(found.tags) and all(link.startswith(("#", "data:")) for link in found.links)
    assert {*AWKWARD, "<i>BELM</i>", "predicted $y$ <b>"} <= set(found.drawn)
    for words in (
        "<i>BELM</i> predicts best",
        "lead exceeds the noise",
        "baseline is clearly behind",
        "out-of-sample residuals",
        "seed",
    ):
        assert words in found.prose
    assert not plt.get_fignums()


def test_a_classification_report_with_the_context_layer(tmp_path):
    X, y = messy()
    labels = pd.Series(labelled(y)).map(dict(zip(("low", "middle", "high"), AWKWARD, strict=True)))
    found = page(tmp_path, be.ELMClassifier(be.ContextRBF(3, 4)), X, labels)
    assert set(AWKWARD) <= set(found.drawn) and "script" not in found.tags
    for words in ("predicts better than a guess", "needs no seed", "'code': left out"):
        assert words in found.prose


def test_noise_is_called_noise_for_several_outputs(tmp_path):
    y = np.random.default_rng(0).normal(size=(100, 2))
    found = page(tmp_path, {"a": be.ELMRegressor(10, random_state=0), "b": LinearRegression()}, waves(100)[0], y)
    assert "No model predicts clearly better than a guess" in found.prose and "RMSE[y1]" in found.prose


def test_a_frozen_layer_and_too_few_rows(tmp_path):
    X, y = waves(9)
    found = page(tmp_path, be.ELMRegressor(FrozenEstimator(be.RandomLayer(5, random_state=0).fit(X))), X, y)
    assert "given already fitted" in found.prose and "intervals hold" not in found.prose


def sampled(**run):
    return be.BayesianELMRegressor(
        30, relevance=False, random_state=0, **SHORT_RUN | {"sampler_kwargs": {"cores": 1, "tune": 150} | run}
    )


@pytest.mark.slow
def test_a_good_run_passes_every_check(tmp_path):
    found = page(tmp_path, sampled(draws=500), *waves(120))
    for words in ("The sampler converged", "do not depend on the priors", "model describes the data.", "No single row"):
        assert words in found.prose
    assert "Failed" not in found.prose and (tmp_path / "r.html").stat().st_size < 400_000


@pytest.mark.parametrize(("draws", "chains"), [(4, 4), (25, 1)])
@pytest.mark.slow
def test_too_few_draws_fail_with_a_remedy(tmp_path, draws, chains):
    assert re.search(
        r"has not converged.*more draws",
        page(tmp_path, sampled(draws=draws, chains=chains, tune=10), *waves()).prose,
        re.DOTALL,
    )


@pytest.mark.slow
def test_a_misspecified_model_fails_and_its_influential_row_is_named(tmp_path):
    X, y = waves(150)
    y = pd.Series(y + 40 * (np.arange(150) == 77), index=1000 + np.arange(150))
    found = page(tmp_path, sampled(draws=100).set_params(likelihood="gaussian"), pd.DataFrame(X, index=y.index), y)
    assert "misdescribes the data" in found.prose and "Student-t" in found.prose and "1077 (k = " in found.prose


@pytest.mark.parametrize(("sharpening", "status"), [(1.0, "pass"), (3.0, "fail")])
def test_overconfident_probabilities_fail(sharpening, status):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=2_000)
    codes, stated = rng.random(2_000) < 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(-sharpening * logits))
    scores = Scores.of_classes(
        np.arange(2_000), codes.astype(int), np.column_stack([1 - stated, stated]), np.zeros(2_000, bool)
    )
    assert verdicts.calibration(scores).status == status


@pytest.mark.parametrize(("factor", "status"), [(1.0, "pass"), (0.3, "fail")])
def test_a_rare_risk_stated_at_a_third_of_its_size_fails(factor, status):
    rng = np.random.default_rng(0)
    risk = rng.beta(0.5, 25, 20_000)
    codes, stated = (rng.random(20_000) < risk).astype(int), factor * risk
    scores = Scores.of_classes(np.arange(20_000), codes, np.column_stack([1 - stated, stated]), np.zeros(20_000, bool))
    assert verdicts.calibration(scores).status == status


@pytest.mark.parametrize(("skew", "status"), [(0.0, "pass"), (1.2, "caution")])
def test_intervals_that_hold_at_one_level_only_get_a_caution(skew, status):
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(2_000, 1)) * np.exp(skew * rng.normal(size=(2_000, 1)))
    errors *= norm.ppf(0.95) / np.quantile(np.abs(errors), 0.9)
    scores = Scores(
        np.arange(2_000), errors, 0 * errors, norm.logpdf(errors[:, 0]), np.zeros(2_000, bool), pit=norm.cdf(errors)
    )
    verdict = verdicts.calibration(scores)
    assert verdict.status == status and verdict.headline.startswith("Its 90% intervals hold")


@pytest.mark.parametrize(("gap", "error", "status"), [(1.7, 0.8, "caution"), (9, 5, "caution"), (9, 4, "pass")])
def test_a_lead_must_be_both_significant_and_of_some_size(gap, error, status):
    table = pd.DataFrame({"elpd_diff": [0, -gap], "dse": [0, error]}, index=["BELM", "Linear"])
    assert summary.lead(table).status == status


def test_an_input_over_many_decades_gets_a_logarithmic_axis():
    X, y = waves()
    frame = pd.DataFrame({"mass": 10 ** (2 * X[:, 0]), "other": X[:, 1]})
    model = be.ELMRegressor(30, random_state=0).fit(frame, y)
    mass, other = plots.plot_effects(model, frame, ["mass", "other"]).axes
    assert (mass.get_xscale(), other.get_xscale()) == ("log", "linear")
    grid, curve = mass.lines[0].get_data()
    np.testing.assert_allclose([grid, curve], be.effects(model, frame, "mass")[["value", "effect"]].T)
    assert mass.xaxis.get_major_formatter()(1000) == "1,000"


def test_figures_can_be_restyled_and_show_the_model():
    X, y = waves()
    model, ax = be.BayesianELMRegressor(30, random_state=0).fit(X[:, :1], y), Figure().subplots()
    assert plots.plot_predictions(model, X[:, :1], y, ax=ax) is ax.figure
    grid, curve = ax.lines[0].get_data()
    np.testing.assert_allclose(curve, model.predict(grid[:, None]))

    frame, y = messy()
    model.fit(frame, y)
    assert [bar.get_width() for bar in plots.plot_relevance(model).axes[0].patches] == sorted(
        model.relevance_, reverse=True
    )
    effects = plots.plot_effects(model, frame, ["depth", "site", "day"])
    assert [ax.get_xlabel() for ax in effects.axes] == ["depth", "site", "day"]
    depth, curve = effects.axes[0].lines[0].get_data()
    assert np.corrcoef(curve, np.sin(1.5 * depth))[0, 1] > 0.97
    assert (
        np.abs(np.subtract(*plots.plot_calibration(model, *messy(400, seed=1)).axes[0].lines[1].get_data())).max()
        < 0.15
    )
    learning = plots.plot_learning_curves({"mine": [[3, 2], [5, 2]]}, [10, 20])
    assert list(learning.axes[0].lines[0].get_ydata()) == [4, 2]

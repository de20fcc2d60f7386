"""What a report recommends, warns of and says about risk, and whether its recipe gives that model."""

import html
import io
import shlex

import numpy as np
import pandas as pd
import pytest
from samples import labelled, messy, waves
from sklearn.linear_model import LinearRegression
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import bayeselm as be
from bayeselm.cli import main
from bayeselm.comparison.suite import suite
from bayeselm.reporting.document import build_report
from bayeselm.reporting.study import Settings
from bayeselm.reporting.summary import closer_rival

ELM = be.ELMRegressor(40, random_state=0)


def titles(report):
    return [section.title for section in report.sections]


def test_the_printed_command_saves_exactly_the_model_that_was_explained(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = messy(240)
    X.assign(**{"the kind": labelled(y)}).to_csv("my table.csv", index=False, sep=";")
    options = ["-t", "the kind", "-m", "elm", "--hidden", "25", "--seed", "3", "--drop", "day", "--folds", "2"]
    assert main(["report", "my table.csv", *options]) == 0
    command = capsys.readouterr().out.splitlines()[-1]
    assert command in html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert main(shlex.split(command)[1:]) == 0
    X = X.drop(columns="day")
    expected = be.ELMClassifier(25, random_state=3).fit(X, labelled(y)).predict_proba(X)
    np.testing.assert_allclose(be.load("model.belm").predict_proba(X), expected, atol=1e-6)

    capsys.readouterr()
    assert main(["predict", "model.belm", "my table.csv", "--explain"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert found["explained_class"].equals(found["prediction"])
    np.testing.assert_allclose(
        found.filter(regex="^baseline|^contribution_").sum(axis=1), expected.max(axis=1), atol=1e-6
    )


def test_the_simple_model_is_recommended_explained_and_reproduced_when_it_will_do():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    y = X @ [1.0, -1.0] + rng.normal(size=120)
    report = build_report({"Line": LinearRegression(), "Linear": be.ELMRegressor(be.IdentityLayer())}, X, y, Settings())
    assert report.recommended == "Linear"
    assert {"Using the linear model", "What the linear model relies on"} <= set(titles(report))
    assert "linear model, which gives each input one weight" in report.verdicts[0].detail
    exec(report.recipe.rpartition("\n")[0], scope := {"X": X, "y": y})
    np.testing.assert_array_equal(scope["model"].predict(X), be.ELMRegressor(be.IdentityLayer()).fit(X, y).predict(X))


def test_trees_that_win_are_credited_but_a_model_that_can_be_saved_is_recommended():
    X = waves(300)[0]
    y = X[:, 0] + 2 * (X[:, 1] % 1.5 > 0.75)
    report = build_report({"ELM": ELM} | suite(["trees"], False, 0), X, y, Settings(folds=2))
    assert (
        report.recommended == "ELM" and report.verdicts[-1].headline == "The tree ensemble predicts best on this table."
    )


def test_a_rare_event_is_judged_by_what_the_model_separates():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_500, 2))
    y = np.where(rng.random(1_500) < 1 / (1 + np.exp(4.5 - 1.8 * X[:, 0])), "default", "paid")
    model = be.ELMClassifier(10, random_state=0)
    report = build_report(model, X, y, Settings(folds=3))
    risk = cross_val_predict(model, X, y, cv=StratifiedKFold(3, shuffle=True, random_state=0), method="predict_proba")
    happened, flagged = y == "default", risk[:, 0] >= 0.1
    assert f"picks out “default” with an AUC of {roc_auc_score(happened, risk[:, 0]):.2f}" in report.verdicts[0].detail
    row = next(row for row in report.sections[1].tables[0].rows if row[0] == "10%")
    expected = [flagged.mean(), precision_score(happened, flagged), recall_score(happened, flagged)]
    np.testing.assert_allclose([float(cell[:-1]) / 100 for cell in row[1:]], expected, atol=0.005)


def test_a_large_table_is_judged_on_fewer_folds_and_its_seeds_on_fewer_rows():
    model = be.BayesianELMRegressor(20, relevance=False, likelihood="gaussian", random_state=0)
    sections = {each.title: each for each in build_report({"BELM": model}, *waves(8_000), Settings()).sections}
    assert "Scores cover 1,600 of the 8,000 rows: one fold is enough at this size." in sections["Comparison"].notes
    assert "on 800 rows of one fold" in sections["The seed of the Bayesian neural network (BELM)"].verdict.detail


def test_a_bare_flag_is_shown_with_the_name_of_its_column():
    X, y = waves()
    report = build_report(be.ELMClassifier(10, random_state=0), X, pd.Series(y > 1, name="failed"), Settings(folds=2))
    assert "picks out “failed = True”" in report.verdicts[0].detail


def test_a_drifting_series_leads_with_both_figures_and_the_option():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=200), "x": rng.normal(size=200)})
    y = 5 * np.sin(np.arange(200) / 25) + X["x"] + 0.2 * rng.normal(size=200)
    first, *others = build_report(ELM, X, y, Settings()).verdicts
    assert all(each.status != "pass" for each in others) and others[0].headline.startswith("Between known times: ")
    assert first.status == "caution" and "time=X['when']" in first.remedy
    for options in ({}, {"time": X["when"]}):
        assert f"{be.compare(ELM, X, y, **options)['rmse'].item():#.3g}" in first.detail
    assert (
        "follow one another" not in build_report(ELM, X, y, Settings(by_row={"time": X["when"]})).verdicts[0].headline
    )


def test_a_forecast_is_set_against_the_mean_so_far_and_its_failure_explained():
    days = np.arange(120.0)
    y = (days / 20) ** 2 + 0.05 * np.random.default_rng(0).normal(size=120)
    model = be.BayesianELMRegressor(be.IdentityLayer(), relevance=False, likelihood="gaussian")
    report = build_report(model, days[:, None], y, Settings(by_row={"time": days}))
    record, intervals, means, drift, repeating = report.verdicts
    naive = np.sqrt(np.mean([(y[day] - y[: day // 20 * 20].mean()) ** 2 for day in range(20, 120)]))
    assert f"against {naive:.1f} for always guessing the mean so far" in record.detail
    assert "too low" in means.headline and "use it" not in record.headline
    assert intervals.status == "fail" and "later rows lay outside the range" in drift.headline
    assert repeating.headline == "Repeating the last value forecasts better."


def test_a_page_does_not_say_that_no_model_works_when_the_trees_do():
    X = waves(200)[0]
    models = {"Linear": be.ELMRegressor(be.IdentityLayer())} | suite(["trees"], False, 0)
    first = build_report(models, X, X[:, 1] ** 2, Settings(folds=2)).verdicts[0]
    assert first.headline.startswith("The linear model does not predict")
    assert first.remedy.startswith("The tree ensemble clearly beats one, with")


def test_intervals_that_fail_in_one_quarter_get_a_caution():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 1_000)
    report = build_report(LinearRegression(), x[:, None], 10 * x + x * rng.normal(size=1_000), Settings())
    assert "In the highest quarter" in report.verdicts[1].detail
    assert report.sections[1].tables[0].rows[0][-1] == "100%"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("compare t.csv -t yield --time flow", "--time column 'flow' is empty in row"),
        ("compare t.csv -t yield --time site", "numbers or dates"),
        ("compare t.csv -t yield --weight yield", "cannot be both --weight"),
        ("fit t.csv -t yield -m trees", "cannot be saved"),
    ],
)
def test_mistakes_on_the_command_line_are_named(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    X, y = messy()
    X.join(y).to_csv("t.csv", index=False)
    assert main(arguments.split()) == 2 and words in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.slow
def test_the_page_says_in_words_what_the_model_assumed_and_found():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (150, 2))
    y = np.exp(X[:, 0] + 2 * (X[:, 1] > 0) + 0.1 * rng.normal(size=150))
    models = suite(["1hnbkm", "elm", "trees"], False, 0)
    text = {each.title: each for each in build_report(models, X, y, Settings(folds=2)).sections}
    assert "errors are proportional to" in text["Using the flexible Bayesian model (1HNBKM)"].text
    shares = models["1HNBKM"].fit(X, y)._fitted.readout.lead.part_shares
    assert (
        f"straight-line trends ({shares['linear']:.0%})"
        in text["What the flexible Bayesian model (1HNBKM) relies on"].text
    )
    assert sum("ELM and Trees: fitted to a transform" in note for note in text["Comparison"].notes) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("name", "option"), [("economics", "--time date"), ("chick_weight", "--group Chick")])
def test_real_tables_whose_rows_belong_together_lead_with_the_caution(data_dir, tmp_path, capsys, name, option):
    path = data_dir / "extra" / f"{name}.csv.gz"
    target = pd.read_csv(path).columns[-1]
    assert main(["report", str(path), "-t", target, "-m", "1hnbkm", "--folds", "3", "-o", f"{tmp_path}/r.html"]) == 0
    assert capsys.readouterr().out.splitlines()[0].endswith(f"run again with {option}.")


def test_a_rival_that_misses_by_less_is_named():
    """The straight line under a varying noise wins on its intervals, and has the greater error."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0.0, 1.0, (400, 1))
    y = np.where(X[:, 0] < 0.7, 0.01 * rng.normal(size=400), np.sin(40 * X[:, 0]) + 0.3 * rng.normal(size=400))
    models = {
        "Line": be.BayesianELMRegressor(be.IdentityLayer(), relevance=False, varying_noise=True),
        "Neighbours": KNeighborsRegressor(),
    }
    report = build_report(models, X, y, Settings(folds=3))
    assert report.recommended == "Line"
    assert "Neighbours misses by less on average." in [verdict.headline for verdict in report.verdicts]
    assert closer_rival("Neighbours", report.comparison) == []

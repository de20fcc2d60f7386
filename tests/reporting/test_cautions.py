"""What a report catches: wrong means, leaked answers, maps and failed models; and its contrast."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import bayeselm as be
from bayeselm.cli import main
from bayeselm.comparison.scores import Scores
from bayeselm.reporting import verdicts
from bayeselm.reporting.document import build_report
from bayeselm.reporting.study import Settings


class Halved(LinearRegression):
    def predict(self, X):
        return 0.5 * super().predict(X)


@pytest.mark.parametrize(("wild", "factor", "statuses"), [(0, 1.0, []), (0, 1.7, ["fail"]), (1e5, 1.0, ["fail"])])
def test_means_are_checked_even_where_intervals_hold(wild, factor, statuses):
    rng = np.random.default_rng(0)
    mean = rng.uniform(50, 300, (800, 1))
    truth, predicted = rng.exponential(mean), factor * mean + wild * (np.arange(800) == 5)[:, None]
    scores = Scores(np.arange(800), truth, predicted, np.zeros(800), np.zeros(800, bool), pit=-np.expm1(-truth / mean))
    intervals, *means = verdicts.checks(scores, ["cost"])
    assert intervals.status == "pass" and [each.status for each in means] == statuses
    assert all(f"{predicted.mean():.0f}, against {truth.mean():.0f} observed" in each.detail for each in means)


def test_a_model_that_failed_is_not_recommended(tmp_path, capsys):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "y"])
    table.to_csv(path := tmp_path / "t.csv", index=False)
    assert main(["report", str(path), "-t", "y", "-m", "elm", "--folds", "2", "-o", str(tmp_path / "r.html")]) == 0
    assert "bayeselm fit" not in capsys.readouterr().out + (tmp_path / "r.html").read_text(encoding="utf-8")

    report = build_report(Halved(), table[["a"]] ** 2, table["a"] ** 2 + 0.1 * rng.random(300), Settings(folds=2))
    assert report.verdicts[0].status == "caution" and "fails a check" in report.verdicts[0].headline
    assert "despite" in report.sections[0].title and report.sections[1].verdict.status == "fail"


def test_a_column_that_gives_the_answer_away_is_named_and_a_strong_one_is_not():
    rng = np.random.default_rng(0)
    left, price = rng.random(150) < 0.3, rng.lognormal(size=150)
    X = pd.DataFrame({"age": rng.normal(size=150), "reason": np.where(left, "moved", None), "tax": 0.2 * price})
    classifier = be.ELMClassifier(20, random_state=0)
    for model, y, column in (classifier, left, "reason"), (be.ELMRegressor(20, random_state=0), np.log(price), "tax"):
        first, *others = build_report(model, X, y, Settings(folds=2)).verdicts
        assert first.headline == f"“{column}” may give the answer away." and all(v.status != "pass" for v in others)
    assert build_report(classifier, *load_iris(return_X_y=True), Settings(folds=2)).verdicts[0].status == "pass"


@pytest.mark.parametrize("is_patchy", [True, False])
def test_a_map_leads_with_the_error_for_a_new_area_if_that_differs(is_patchy):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 10, (400, 2)), columns=["site_lat", "site_lon"])
    y = np.sin(X["site_lat"]) * np.cos(1.5 * X["site_lon"]) if is_patchy else 0.05 * X["site_lat"]
    first = build_report(KNeighborsRegressor(), X, y + 0.1 * rng.normal(size=400), Settings()).verdicts[0]
    assert ("too good for a new area" in first.headline) == is_patchy


@pytest.mark.slow
def test_the_contrast_on_the_command_line_is_that_of_python(tmp_path, capsys):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=150).round(3), "arm": rng.choice(["<b>control", "drug"], 150)})
    y = (X["age"] + (X["arm"] == "drug") + rng.normal(size=150)).round(3)
    X.assign(y=y).to_csv(path := tmp_path / "t.csv", index=False)
    command = ["report", str(path), "-t", "y", "-m", "elm", "--folds", "2", "-o", str(tmp_path / "r.html")]
    assert main([*command, "--contrast", "arm"]) == 0
    expected = be.contrast(be.ELMRegressor(random_state=0).fit(X, y), X, y, "arm")["difference"].item()
    assert f"At drug rather than <b>control, y differs by +{expected:#.3g}" in capsys.readouterr().out
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "a cause only if" in page and "<b>" not in page
    report = build_report(be.ELMClassifier(10, random_state=0), X, y > 0.5, Settings(folds=2, contrast="arm"))
    assert (
        " points on average" in report.verdicts[0].detail and "percentage points" in report.sections[0].pictures[0].svg
    )
    assert main([*command, "--contrast", "leg"]) == 2 and "--contrast" in capsys.readouterr().err


def test_a_note_that_holds_for_a_whole_spectrum_is_said_once():
    X = np.random.default_rng(0).lognormal(sigma=2.0, size=(60, 100))
    notes = [note for note in be.ELMRegressor(5).fit(X, X[:, 0]).notes_ if "logarithmic" in note]
    assert len(notes) == 1 and notes[0].startswith("'x0', 'x1'") and "90 more" in notes[0]

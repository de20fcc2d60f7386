"""Explanations, plots, comparisons and the report work on a stack, and with all that a user can tell a model."""

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.reporting.sections import stack_sections

RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.uniform(-2, 2, 90), "treated": RNG.integers(0, 2, 90)})
SIGNAL = (X["dose"] + X["treated"]).to_numpy()
TRIALS, GROUPS = RNG.integers(5, 20, 90), np.arange(90) // 6
Y = SIGNAL + 0.3 * RNG.normal(size=90)
LINEAR = {"hidden": be.IdentityLayer(), "relevance": False}
CASES = {
    "stack": ({}, Y + 2.0 * (X["dose"] > 0), {}),
    "hurdle": (LINEAR | {"likelihood": "hurdle"}, np.exp(Y / 2) * (RNG.random(90) < 0.8), {}),
    "binomial": (
        LINEAR | {"likelihood": "binomial"},
        RNG.binomial(TRIALS, 1 / (1 + np.exp(-SIGNAL))),
        {"exposure": TRIALS},
    ),
    "direction": (LINEAR | {"likelihood": "gaussian", "monotonic_cst": {"dose": 1}}, Y, {}),
    "groups": (LINEAR | {"likelihood": "gaussian"}, Y + 0.5 * RNG.normal(size=15)[GROUPS], {"groups": GROUPS}),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    options, y, by_row = CASES[request.param]
    kind = be.BayesianELMRegressor if options else be.KernelMachineRegressor
    return kind(random_state=0, **options).fit(X, y, **by_row), y, by_row


def test_explanations_find_what_made_the_target(case):
    model, y, by_row = case
    unit = {"exposure": 1.0} if "exposure" in by_row else {}
    np.testing.assert_allclose(be.explain(model, X[:3]).sum(axis=1), model.predict(X[:3], **unit))
    curve = be.effects(model, X, "dose")
    assert (
        curve["lower"].iloc[-1] > curve["upper"].iloc[0]
        and curve["effect"].between(curve["lower"], curve["upper"]).all()
    )
    assert be.importance(model, X, y, refit=False, **by_row).index[0] == "dose"
    assert be.contrast(model, X, y, "treated")["lower"].item() > 0.0
    assert X["dose"][be.ActiveLearner(model, goal="maximize").ask(X + np.array([0.01, 0]), 2)].min() > 1.0


def test_predictions_are_drawn_and_scored(case):
    model, y, by_row = case
    drawn = be.plots.plot_predictions(model, X, y, exposure=by_row.get("exposure")).axes[0].collections
    assert next(len(each.get_offsets()) for each in drawn if each.get_label() == "outcome inside") >= 72
    table = be.compare(model, X, y, **({"folds": 2} | by_row if by_row else {"method": "loo"}))
    assert 0.75 < table["coverage"].item() <= 1.0 and table["rmse"].item() < np.std(y)


def test_the_report_lists_the_members_of_a_stack_alone(case):
    model = case[0]
    shown = [row for section in stack_sections("it", model) for row in section.tables[0].rows]
    weights = model.members_ if len(model.members_) > 1 else {}
    assert {name: float(cell[:-1]) / 100 for name, cell in shown} == pytest.approx(weights, abs=0.005)


def test_seasons_belong_to_their_date():
    dates = pd.DataFrame({"date": pd.date_range("2015-01-01", periods=72, freq="MS"), "other": RNG.normal(size=72)})
    y = 5.0 * np.cos(np.arange(72) * np.pi / 6) + np.random.default_rng(1).normal(size=72)
    model = be.KernelMachineRegressor(likelihood="gaussian", random_state=0).fit(dates, y)
    table, curves = be.importance(model, dates, y, refit=False), be.effects(model, dates)
    assert list(table.index) == ["date", "other"] and set(curves["input"]) == {"date", "other"}
    own = curves[curves["input"] == "date"]
    truth = 5.0 * np.cos((pd.to_datetime(own["value"]).dt.month - 1) * np.pi / 6)
    assert np.abs(own["effect"] - truth).mean() < 1.0

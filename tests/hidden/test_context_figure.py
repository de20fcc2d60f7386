from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from bayeselm import ContextRBF, ELMClassifier, ELMRegressor, InputError
from bayeselm.plots.contexts import plot_contexts


@pytest.fixture
def cars():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.normal(size=80), r"$\price$": rng.lognormal(8, 1, 80), "age": rng.uniform(0, 9, 80)})
    X["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 80), unit="D")
    X["colour"] = rng.choice(["red", "blue", "grey"], 80)
    return X, (np.log(X[r"$\price$"]) - X["age"] / 3).rename("$worth_$")


def test_names_show_as_typed_and_the_telling_inputs_are_chosen(cars):
    figure = plot_contexts(ELMRegressor(hidden=ContextRBF(3, 2, width=9)).fit(*cars), *cars)
    figure.savefig(BytesIO(), dpi=30)
    contexts, clusters = figure.axes
    assert (contexts.get_xlabel(), clusters.get_xlabel(), clusters.get_ylabel()) == ("$worth_$", r"$\price$", "age")
    np.testing.assert_allclose(sum(line.get_ydata() for line in contexts.lines), 1.0)
    np.testing.assert_allclose(
        clusters.collections[0].get_offsets(), cars[0][[r"$\price$", "age"]], rtol=1e-3, atol=1e-3
    )


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_ellipses_lie_one_deviation_out_in_the_users_units(cars, kind):
    X, y = cars[0].iloc[:, :3], cars[1]
    layer = ContextRBF(2, 2, covariance=kind, width=9, scaling="standard").fit(X, y)
    lines = plot_contexts(layer, X, y, inputs=["age", 0]).axes[1].lines
    shown = X.to_numpy()[:, [2, 0]]
    for line, place in zip(lines, np.ndindex(2, 2), strict=True):
        covariance = layer.covariances_[place] if kind == "full" else np.diag(layer.covariances_[place])
        gaps = (line.get_xydata() - shown.mean(axis=0)) / shown.std(axis=0) - layer.means_[place][[2, 0]]
        precision = np.linalg.inv(covariance[np.ix_([2, 0], [2, 0])])
        np.testing.assert_allclose(np.einsum("nd,de,ne->n", gaps, precision, gaps), 1.0)


def test_classes_dates_and_one_input(cars):
    X, y = cars[0], np.where(cars[1] > 6.5, "dear", "cheap")
    contexts, clusters = plot_contexts(ELMClassifier(hidden=ContextRBF(2, 2, width=9)).fit(X, y), X, y, ["sold"]).axes
    assert [label.get_text() for label in contexts.get_yticklabels()] == ["cheap", "dear"]
    assert clusters.lines[0].get_xdata()[40].astype("datetime64[Y]").item().year in (2020, 2021, 2022)


def test_several_outputs_and_no_numeric_input(cars):
    X, Y = cars[0][["colour"]], cars[0][["age", "noise"]]
    contexts, clusters = plot_contexts(ContextRBF(2, 2, width=9).fit(X, Y), X, Y).axes
    assert (contexts.get_xlabel(), contexts.get_ylabel()) == ("age", "noise")
    assert clusters.get_xlabel().startswith("colour = ")


@pytest.mark.parametrize("inputs", [["age", "colour"], ["age", "age"], [9], [], [0, 1, 2]], ids=repr)
def test_unusable_inputs_are_refused(cars, inputs):
    with pytest.raises(InputError, match="one or two different columns"):
        plot_contexts(ContextRBF(2, 1, width=9).fit(*cars), *cars, inputs=inputs)


def test_other_models_are_refused(cars):
    for model in (ContextRBF(), ELMRegressor(), ELMRegressor(hidden=5).fit(*cars)):
        with pytest.raises(InputError, match="needs a fitted ContextRBF"):
            plot_contexts(model, *cars)

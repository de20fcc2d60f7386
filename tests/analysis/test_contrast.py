"""Average differences, against known truths and textbook estimators."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import bayeselm as be

pytestmark = pytest.mark.filterwarnings("error::bayeselm.DataWarning")
ENDS = ["difference", "lower", "upper"]


def line(**options):
    return be.ELMRegressor(be.IdentityLayer(), **options)


def study(n=400, seed=0, confounding=0.8):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    X["treated"] = (rng.random(n) < expit(confounding * X["a"])).astype(int)
    return X, 2 * X["a"] + X["treated"] + rng.normal(size=n), rng


def is_near(table, truth):
    """Within about three standard errors."""
    return (np.abs(table["difference"] - truth) < table["upper"] - table["lower"]).all()


def test_with_no_other_input_it_is_welchs_interval():
    X, y, _ = study()
    found = be.contrast(line().fit(X[["treated"]], y), X, y, "treated", prob=0.8).iloc[0]
    treated, control = y[X["treated"] == 1], y[X["treated"] == 0]
    ends = stats.ttest_ind(treated, control, equal_var=False).confidence_interval(0.8)
    np.testing.assert_allclose(found[ENDS].astype(float), [treated.mean() - control.mean(), *ends], atol=0.01)


@pytest.mark.parametrize("model", [line(ridge=300.0), Ridge(300.0), DummyRegressor()])
def test_shrinkage_and_confounding_are_undone(model):
    X, y, _ = study(1_000)
    found = be.contrast(model.fit(X, y), X, y, "treated")
    assert found["difference"].item() == pytest.approx(LinearRegression().fit(X, y).coef_[-1], abs=0.08)


def test_curved_confounding_that_the_model_misses_is_caught_by_the_propensities():
    X, _, rng = study(3_000)
    X["treated"] = rng.random(len(X)) < expit(1.5 * np.cos(1.5 * X["a"]))
    y = 2 * np.cos(1.5 * X["a"]) + X["treated"] + 0.5 * rng.normal(size=len(X))
    assert LinearRegression().fit(X, y).coef_[-1] > 2.0
    assert be.contrast(line().fit(X, y), X, y, "treated")["difference"].item() == pytest.approx(1.0, abs=0.2)


def test_new_rows_part_of_the_training_rows_and_arrays():
    (X, y, _), (new, new_y, _) = study(), study(seed=1)
    model = line().fit(X, y)
    assert is_near(be.contrast(model, new, new_y, "treated"), 1.0)
    part, refitted = (be.contrast(each, X[:200], y[:200], "treated") for each in (model, line()))
    pd.testing.assert_frame_equal(part, refitted)
    bare = be.contrast(line().fit(X.to_numpy(), y), X.to_numpy(), y, 3)
    np.testing.assert_allclose(bare[ENDS], be.contrast(model, X.to_numpy(), y, "treated")[ENDS])
    np.testing.assert_allclose(bare[ENDS], be.contrast(model, X.assign(y=y), y, "treated")[ENDS])


def test_dates_blanks_ordered_categories_and_several_outputs():
    X, y, rng = study(200)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 100, 200), unit="D")
    X["size"] = pd.Categorical(rng.choice(["small", "large", None], 200), ["small", "large"])
    X.index = X.index[::-1]
    Y = pd.DataFrame({"up": y.to_numpy() + 0.1 * X["day"].dt.dayofyear, "down": -2.0 * (X["size"] == "large")})
    Y["down"] += rng.normal(size=200)
    model = line().fit(X, Y)
    assert is_near(be.contrast(model, X, Y, "day", ["2024-01-21", "2024-03-01"]), [4, 0])
    found = be.contrast(model, X, Y, "size")
    assert list(found["output"]) == ["up", "down"] and found["baseline"][0] == "small" and is_near(found, [0, -2])
    assert len(be.plots.plot_contrast(be.contrast(model, X, Y, "treated", by="day")).axes[0].get_yticks()) == 8


def test_categories_by_another_column_and_their_plot():
    X, y, rng = study(900)
    X["arm"], X["site"] = rng.choice(["placebo", "low", "$high$"], 900), rng.choice(["north", "south"], 900)
    y = y + (X["arm"] == "$high$") * np.where(X["site"] == "north", 3.0, 1.0)
    model = line().fit(X, y)
    found = be.contrast(model, X, y, "arm", ["placebo", "low", "$high$"], by="site")
    assert list(found.index) == ["north", "north", "south", "south"] and is_near(found, [0, 3, 0, 1])
    labels = be.plots.plot_contrast(found).axes[0].get_yticklabels()
    assert labels[1].get_text() == "site north: $high$ against placebo"
    assert is_near(quarters := be.contrast(model, X, y, "treated", by="b"), 1.0) and len(quarters) == 4


def test_a_continuous_input_is_corrected_where_the_model_is_wrong():
    X, _, rng = study(2_000)
    X["dose"] = 0.4 * X["a"] + rng.normal(size=2_000)
    y = X["a"] + X["dose"] ** 2 + 0.5 * rng.normal(size=2_000)
    model = line().fit(X, y)
    found = be.contrast(model, X, y, "dose", (0, 1))
    assert found["difference"].item() == pytest.approx(1.0, abs=0.15)
    default = be.contrast(model, X, y, "dose").iloc[0]
    np.testing.assert_allclose([default["baseline"], default["value"]], X["dose"].quantile([0.25, 0.75]), atol=0.01)
    with pytest.warns(be.DataWarning) as caught:
        be.contrast(model, X, y, "dose", (0, 9))
    assert "as far out as 9" in str(caught[0].message)


@pytest.mark.parametrize("model", [be.ELMClassifier(20, random_state=0), LogisticRegression()])
def test_classes_differ_in_probability(model):
    X, _, rng = study(1_500)
    y = np.where(rng.random(1_500) < expit(X["a"] + X["treated"]), "yes", "no")
    found = be.contrast(model.fit(X, y), X, y, "treated")
    assert found["output"].item() == "yes" and is_near(found, (expit(X["a"] + 1) - expit(X["a"])).mean())
    three = np.where(X["b"] > 1, "maybe", y)
    assert be.contrast(model.fit(X, three), X, three, "treated")["difference"].sum() == pytest.approx(0.0, abs=1e-6)


def test_groups_widen_the_interval_whether_remembered_or_given():
    X, _, rng = study(600)
    groups = np.repeat(np.arange(30), 20)
    X["treated"] = groups % 2
    y = X["treated"] + rng.normal(size=30)[groups] + 0.3 * rng.normal(size=600)
    means = y.groupby(groups).mean()
    low, high = stats.ttest_ind(means[1::2], means[::2]).confidence_interval(0.9)
    remembered = be.contrast(line().fit(X, y, groups=groups), X, y, "treated")
    for found in remembered, be.contrast(line().fit(X, y), X, y, "treated", groups=groups):
        assert (found["upper"] - found["lower"]).item() == pytest.approx(high - low, rel=0.2)


def test_weights_and_exposure_are_remembered():
    X, y, rng = study(800)
    weights = np.where(X["b"] > 0, 4.0, 1.0) * (X["c"] < 1.5)
    y = y + 4 * X["treated"] * (X["b"] > 0)
    found = be.contrast(line().fit(X, y, sample_weight=weights), X, y, "treated")
    assert is_near(found, 1 + 4 * np.average(X["b"] > 0, weights=weights))
    years = rng.uniform(1, 5, 800) * (1 + X["treated"])
    counts = rng.poisson(years * (2 + X["treated"]))
    model = be.BayesianELMRegressor(be.IdentityLayer(), relevance=False, likelihood="poisson")
    assert is_near(be.contrast(model.fit(X, counts, exposure=years), X, counts, "treated"), 1.0)
    assert is_near(be.contrast(LinearRegression(), X, counts, "treated", exposure=years), 1.0)
    assert is_near(be.contrast(model, X[:500][::-1], counts[:500][::-1], "treated"), 1.0)
    with pytest.raises(be.InputError, match="fitted with an exposure"):
        be.contrast(model, X[:99], counts[:99] + 1, "treated")


def test_a_stray_category_is_left_out_with_a_warning():
    X, y, _ = study(60)
    X["sex"] = ["?", *["female", "male"] * 29, "male"]
    with pytest.warns(be.DataWarning, match="left out"):
        assert be.contrast(line().fit(X, y), X, y, "sex")[["baseline", "value"]].values.tolist() == [["female", "male"]]


def test_sides_that_hardly_overlap_are_warned_of():
    X, y, _ = study(confounding=8.0)
    with pytest.warns(be.DataWarning, match="hardly overlap"):
        be.contrast(line().fit(X, y), X, y, "treated")
    X, y, _ = study()
    ward = np.where((X["treated"] == 1) & (X["b"] > 1), "acute", "general")
    with pytest.warns(be.DataWarning, match="where by is acute"):
        assert list(be.contrast(line(), X, y, "treated", by=ward)["difference"].isna()) == [True, False]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"input": "treat"}, "no input 'treat'"),
        ({"input": "same"}, "constant"),
        ({"input": "site", "values": ["x", "z"]}, "No row has 'z'"),
        ({"input": "rare"}, "Fewer than 3 rows"),
        ({"values": [1]}, "a baseline and"),
        ({"values": [1, 1]}, "different values"),
        ({"values": ["no", "maybe"]}, "finite numbers"),
        ({"by": "treated"}, "another column"),
        ({"by": ["a", "b"]}, "one column"),
        ({"prob": 90}, "between 0 and 1"),
    ],
)
def test_mistakes_are_named(options, words):
    X, y, _ = study(60)
    X = X.assign(same=1, site=["x", "y"] * 30, rare=np.arange(60) == 0)
    with pytest.raises(be.InputError, match=words):
        be.contrast(line(), X, y, **{"input": "treated"} | options)


def generated(kind, seed):
    """A table, its groups and the true average difference."""
    X, y, rng = study(300, seed, confounding=0.0 if kind == "randomised" else 0.8)
    if kind == "grouped":
        groups = np.repeat(np.arange(30), 10)
        X["treated"] = rng.permutation(30)[groups] % 2
        return X, X["a"] + X["treated"] + rng.normal(size=30)[groups] + rng.normal(size=300), groups, 1.0
    if kind == "skewed":
        y = np.exp(0.5 * X["a"] + 0.4 * X["treated"] + 0.8 * rng.normal(size=300))
        return X, y, None, np.exp((0.5**2 + 0.8**2) / 2) * np.expm1(0.4)
    return X, y + np.sin(2 * X["b"]) + X["treated"] * X["c"], None, 1.0


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.filterwarnings("ignore:.*hardly overlap")
@pytest.mark.parametrize("kind", ["randomised", "confounded", "grouped", "skewed"])
def test_ninety_percent_intervals_hold(kind):
    held = []
    for seed in range(200):
        X, y, groups, truth = generated(kind, seed)
        model = be.ELMRegressor(40, random_state=seed).fit(X, y, groups=groups)
        found = be.contrast(model, X, y, "treated").iloc[0]
        held.append(found["lower"] <= truth <= found["upper"])
    print(f"{kind}: {np.mean(held):.1%}")
    assert 0.85 <= np.mean(held) <= 0.95

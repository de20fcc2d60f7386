"""Exposures and weights reach `score`, and the models inside pipelines and searches."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LogisticRegressionCV, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import bayeselm as be

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=60), "b": RNG.normal(size=60)})
YEARS, WEIGHTS = RNG.uniform(0.5, 5.0, (2, 60))
COUNTS = RNG.poisson(YEARS * np.exp(X["a"]))
with_and_without_routing = pytest.mark.parametrize("routing", [False, True])


def counter():
    return be.BayesianELMRegressor(10, likelihood="poisson", relevance=False, random_state=0)


def compared(model, routing=False, **by_row):
    with config_context(enable_metadata_routing=routing):
        return be.compare({"model": model}, X, COUNTS, folds=2, **by_row)


@pytest.fixture(scope="module")
def fitted():
    return counter().fit(X, COUNTS, exposure=YEARS)


def test_score_takes_an_exposure(fitted):
    expected = r2_score(COUNTS, fitted.predict(X, exposure=YEARS), sample_weight=WEIGHTS)
    assert fitted.score(X, COUNTS, WEIGHTS, YEARS) == expected
    with pytest.raises(be.InputError, match="classifier cannot take"):
        be.ELMClassifier(5).fit(X, COUNTS > 2).score(X, COUNTS > 2, exposure=YEARS)


def test_score_takes_an_exposure_on_dask(fitted):
    dd = pytest.importorskip("dask.dataframe")
    table = dd.from_pandas(X.assign(y=COUNTS, years=YEARS, w=WEIGHTS), npartitions=3)
    expected, shuffled = fitted.score(X, COUNTS, WEIGHTS, YEARS), table.shuffle("y")
    assert fitted.score(shuffled[["a", "b"]], *(shuffled[name] for name in ("y", "w", "years"))) == pytest.approx(
        expected
    )
    assert fitted.score(table[["a", "b"]], table["y"], exposure=2) == pytest.approx(fitted.score(X, COUNTS, exposure=2))
    with pytest.raises(be.InputError, match="exposure must be one too"):
        fitted.score(table[["a", "b"]], table["y"], exposure=YEARS)


def test_a_search_scores_with_the_exposure():
    with config_context(enable_metadata_routing=True):
        model = counter().set_fit_request(exposure=True).set_score_request(exposure=True)
        search = GridSearchCV(model, {"hidden": [1, 20]}, cv=2).fit(X, COUNTS, exposure=YEARS)
    assert search.best_params_ == {"hidden": 20}


WRAPPERS = {
    "pipeline": lambda model: make_pipeline(FunctionTransformer(), model),
    "one step": make_pipeline,
    "search": lambda model: GridSearchCV(model, {"hidden": [10]}, cv=2),
    "both": lambda model: GridSearchCV(make_pipeline(FunctionTransformer(), model), {}, cv=2),
}


@with_and_without_routing
@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_wrapped_count_model_is_compared_as_the_bare_one_is(wrap, routing):
    by_row = {"exposure": YEARS, "sample_weight": WEIGHTS}
    found, expected = compared(wrap(counter()), routing, **by_row), compared(counter(), **by_row)
    pd.testing.assert_frame_equal(*(table.drop(columns="fit_seconds") for table in (found, expected)))


def test_a_wrapped_count_model_is_explained_by_its_rate(fitted):
    wrapped = make_pipeline(FunctionTransformer(), counter()).fit(X, COUNTS, bayesianelmregressor__exposure=YEARS)
    found, expected = (be.effects(model, X, "a")["effect"] for model in (wrapped, fitted))
    np.testing.assert_allclose(found, expected)


def test_a_search_whose_scorer_takes_no_exposure_learns_rates():
    model = be.BayesianELMRegressor(5, relevance=False, random_state=0)
    table = compared(GridSearchCV(model, {}, cv=2, scoring="r2"), exposure=YEARS)
    assert any("fitted to the rate" in note for note in table.attrs["notes"])


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), Ridge()),
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {}, cv=2),
        GridSearchCV(Ridge(), {"alpha": [1, 30]}, cv=GroupKFold(2), scoring="neg_mean_squared_error"),
    ],
)
def test_routing_changes_no_comparison(model):
    by_row = {"sample_weight": WEIGHTS, "groups": np.arange(60) // 5}
    before = repr(model.get_metadata_routing())
    found, expected = compared(model, True, **by_row), compared(model, **by_row)
    assert found["elpd"].item() == expected["elpd"].item() and found.attrs == expected.attrs
    assert repr(model.get_metadata_routing()) == before


def test_routing_reaches_the_members_of_an_ensemble():
    found = compared(VotingRegressor([("ridge", Ridge())]), True, sample_weight=WEIGHTS)
    assert found["elpd"].item() == compared(Ridge(), sample_weight=WEIGHTS)["elpd"].item()


def test_stated_requests_are_followed():
    with config_context(enable_metadata_routing=True):
        weighted, unweighted = (make_pipeline(Ridge().set_fit_request(sample_weight=wish)) for wish in (True, False))
    found = compared(weighted, True, sample_weight=WEIGHTS)
    assert found["elpd"].item() == compared(Ridge(), sample_weight=WEIGHTS)["elpd"].item()
    assert "takes no weights" in compared(unweighted, True, sample_weight=WEIGHTS).attrs["notes"][0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_model_that_tunes_itself_is_no_search():
    table = be.compare({"logistic": LogisticRegressionCV(Cs=2, cv=2)}, X, COUNTS > 2, sample_weight=WEIGHTS, folds=2)
    assert not table.attrs["notes"]

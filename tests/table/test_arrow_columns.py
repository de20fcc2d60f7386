"""An Arrow-backed column gives the same result as the pandas column that holds the same values."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bayeselm as be

N = 60
RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=N)}, index=np.arange(N)[::-1])
CODES = np.digitize(X["a"] + 0.3 * RNG.normal(size=N), [-0.5, 0.5])
Y = X["a"].to_numpy() + CODES % 2 + np.arange(N) / 20
GRADES = pd.Categorical.from_codes(CODES, ["low", "mid", "high"], ordered=True)
WORDS = list(GRADES)
DATES = pd.date_range("2019-06-01", periods=N, freq="10D")


def arrow(values, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, kind)), X.index)


def elm():
    return be.ELMRegressor(10, random_state=0)


def elpd(**by_row):
    return be.compare({"elm": elm()}, X, Y, folds=2, **by_row)["elpd"].item()


COLUMNS = {
    "string": ([None, *WORDS[1:]], pa.string()),
    "large_string": (WORDS, pa.large_string()),
    "string_view": ([None, *WORDS[1:]], pa.string_view()),
    "ordered dictionary": (GRADES, None),
    "integer dictionary": (pd.Categorical(10 * CODES), None),
    "date": ([None, *DATES.date[1:]], pa.date32()),
    "timestamp": (DATES.tz_localize("Asia/Tokyo"), None),
    "duration": (DATES - DATES[0], None),
    "period": (DATES.to_period("M"), None),
    "boolean": ([None, *(CODES[1:] == 1).tolist()], pa.bool_()),
    "integer": ([None, *CODES[1:].tolist()], pa.int8()),
    "null": ([None] * N, pa.null()),
}


@pytest.mark.parametrize(("values", "kind"), COLUMNS.values(), ids=COLUMNS)
def test_an_input(values, kind):
    plain, backed = X.assign(c=values), X.assign(c=arrow(values, kind))
    expected, found = elm().fit(plain, Y), elm().fit(backed, Y)
    assert found.notes_ == expected.notes_
    np.testing.assert_allclose(found.predict(backed), expected.predict(plain))
    assert isinstance(backed["c"].dtype, pd.ArrowDtype)


@pytest.mark.parametrize("y", [arrow(GRADES), arrow(GRADES).array, GRADES], ids=["series", "array", "categorical"])
def test_ordered_labels_keep_their_order(y):
    model = be.BayesianELMClassifier(5, likelihood="ordinal", relevance=False, random_state=0)
    expected = model.fit(X, pd.Series(GRADES)).predict_proba(X)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected)


def test_labels_as_views():
    model = be.ELMClassifier(10, random_state=0)
    expected = model.fit(X, WORDS).score(X, WORDS)
    y = arrow(WORDS, pa.string_view())
    assert model.fit(X, y).score(X, y) == expected


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view()])
def test_text_as_time_and_groups(kind):
    assert elpd(time=arrow(list(DATES.strftime("%d %b %Y")), kind)) == elpd(time=DATES)
    assert elpd(time=arrow([str(day) for day in range(N)], kind)) == elpd(time=DATES)
    assert elpd(groups=arrow(WORDS, kind)) == elpd(groups=WORDS)
    with pytest.raises(be.InputError, match="time must hold numbers or dates"):
        elpd(time=arrow(list(DATES.strftime("%m/%d/%Y")), kind))
    with pytest.raises(be.InputError, match="groups is empty in row 59"):
        elpd(groups=arrow([" ", *WORDS[1:]], kind))


def test_an_ordered_dictionary_as_time():
    polars = pytest.importorskip("polars")
    assert elpd(time=arrow(GRADES)) == elpd(time=CODES)
    assert elpd(time=polars.Series(WORDS, dtype=polars.Enum(["low", "mid", "high"]))) == elpd(time=CODES)


@pytest.mark.parametrize("name", ["sample_weight", "exposure"])
def test_amounts_in_a_dictionary(name):
    assert elpd(**{name: arrow(pd.Categorical(1.0 + CODES))}) == elpd(**{name: 1.0 + CODES})


def test_a_null_among_a_dictionarys_values_is_an_empty_cell():
    cells = [None, *WORDS[1:]]
    backed = X.assign(c=arrow(pa.array(cells).dictionary_encode(null_encoding="encode")))
    np.testing.assert_allclose(elm().fit(backed, Y).predict(backed), elm().fit(X.assign(c=cells), Y).predict(backed))

"""Columns of amounts as people write them: with K and M, stray words or missing codes."""

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.cli import main
from bayeselm.cli.files.options import ReadOptions
from bayeselm.cli.files.reading import read_table
from bayeselm.table.task import infer_task


@pytest.fixture
def read(tmp_path):
    def read(cells, **options):
        pd.DataFrame({"x": cells, "other": 1}).to_csv(tmp_path / "table.csv", index=False)
        return read_table(tmp_path / "table.csv", ReadOptions(**options)).frame["x"]

    return read


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$56.7M", "$312K", "$950", "-$1.5B"], [56.7e6, 312e3, 950, -1.5e9]),
        (["56.7M", "312k", "950", "2 bn"], [56.7e6, 312e3, 950, 2e9]),
        (["3 million €", "40 thousand €", "12 €"], [3e6, 4e4, 12]),
        (["12 m", "7 m", "130 m"], [12, 7, 130]),
        (["28 K", "310 K", "950"], [28e3, 310e3, 950]),
        (["29 K", "310 K", "950"], [29, 310, 950]),
    ],
)
def test_magnitudes_multiply_but_metres_do_not(read, cells, numbers):
    np.testing.assert_allclose(read(cells), numbers)


def test_millimolar_is_not_millions(read):
    with pytest.raises(be.InputError, match="holds numbers in 'M', but row 41 holds '500 mM'"):
        read([*(f"{k}.5 M" for k in range(1, 40)), "500 mM"])


@pytest.mark.parametrize("spelling", ["${}.5M", "$1,{}00", "1.{}00 €", "{}K"])
def test_a_frames_amounts_are_not_left_out_like_names(spelling):
    X = pd.DataFrame({"budget": [*map(spelling.format, range(1, 30)), "950"], "age": range(30)})
    with pytest.raises(be.InputError, match="'budget' holds amounts as text"):
        be.ELMRegressor(5).fit(X, X["age"])
    X["budget"] = [*(f"paid {each} late" for each in X["budget"][:-1]), "$5"]
    assert "'budget': left out" in be.ELMRegressor(5).fit(X, X["age"]).notes_[0]


@pytest.mark.parametrize(("n_words", "is_refused"), [(40, True), (41, False)])
def test_a_frames_numbers_are_not_left_out_for_many_remarks(n_words, is_refused):
    cells = [*np.arange(40) + 0.5, *("x" * k for k in range(1, n_words + 1))]
    X, model = pd.DataFrame({"dose": cells, "age": range(len(cells))}), be.ELMRegressor(5)
    if is_refused:
        with pytest.raises(be.InputError, match="first of 40 such cells"):
            model.fit(X, X["age"])
    else:
        assert "'dose': left out" in model.fit(X, X["age"]).notes_[0]


def test_amounts_as_text_are_not_taken_for_classes():
    with pytest.raises(be.InputError, match="holds amounts as text"):
        infer_task(pd.Series([f"USD {3 * k}.5 approx" for k in range(40)], name="price"))
    assert infer_task(pd.Series(["1 star", "2 stars", "3 stars"] * 20))[0] == "classification"


def test_one_refusal_settles_a_column_with_many_stray_words(read):
    cells = [*map(str, np.arange(200) + 0.5), "refused", "see notes", "lost", "tbc", "moved away"]
    with pytest.raises(be.InputError, match=r"first of 5 different such cells.*--coerce 'x'"):
        read(cells)
    np.testing.assert_array_equal(read(cells, coerce=["x"]), np.r_[np.arange(200) + 0.5, np.full(5, np.nan)])


def test_a_frames_numbers_do_not_become_categories_for_one_frequent_word():
    X = pd.DataFrame({"dose": [*np.arange(40) + 0.5, *["not given"] * 20]})
    with pytest.raises(be.InputError, match=r"first of 20 such cells.*errors=\"coerce\""):
        be.ELMRegressor(5).fit(X, np.arange(60.0))


@pytest.mark.parametrize("repeats", [4, 5])
def test_numbers_that_repeat_often_are_categories_beside_a_frequent_word(repeats):
    X, model = pd.DataFrame({"years": [*range(1, 21), *[">20"] * 4] * repeats}), be.ELMRegressor(5)
    if repeats < 5:
        with pytest.raises(be.InputError, match="train with the column as a category"):
            model.fit(X, np.arange(len(X)))
    else:
        assert "21 categories" in model.fit(X, np.arange(len(X))).notes_[0]


def test_predict_remembers_which_columns_were_coerced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"x": [*range(40), "lost", "tbc"], "y": np.arange(42) + 0.5}).to_csv("train.csv", index=False)
    pd.DataFrame({"x": [7, "refused"]}).to_csv("new.csv", index=False)
    assert main(["fit", "train.csv", "-t", "y", "-m", "elm", "--coerce", "x"]) == 0
    assert main(["predict", "model.belm", "new.csv", "-o", "out.csv"]) == 0
    expected = be.load("model.belm").predict(pd.DataFrame({"x": [7, np.nan]}))
    np.testing.assert_allclose(pd.read_csv("out.csv")["prediction"], expected, rtol=1e-5)


def test_a_missing_code_is_found_in_single_precision(tmp_path):
    pd.DataFrame({"x": np.float32([1.5, -999.9, 2.5])}).to_parquet(tmp_path / "table.parquet")
    table = read_table(tmp_path / "table.parquet", ReadOptions(missing=["-999.9"]))
    np.testing.assert_array_equal(table.frame["x"], [1.5, np.nan, 2.5])

"""`predict` reads a table as the training table was read, and keeps its rows in line."""

import io

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.cli import main, new_rows, predicting
from bayeselm.cli.files import reading

SIZES = np.arange(1, 41)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = main(line.split())
        output = capsys.readouterr()
        assert found == status, output.err
        return output

    return run


@pytest.fixture
def fit(run):
    def fit(cells, flags="", y=SIZES + 0.5, sep=","):
        pd.DataFrame({"x": cells, "y": y}).to_csv("train.csv", index=False, sep=sep)
        return run(f"fit train.csv -t y -m elm --hidden 8 {flags}")

    return fit


@pytest.fixture
def predict(run):
    def predict(cells, flags="", status=0, sep=","):
        pd.DataFrame({"x": cells, "other": "a"}).to_csv("new.csv", index=False, sep=sep)
        return run(f"predict model.belm new.csv {flags}", status)

    return predict


def predictions(output):
    return pd.read_csv(io.StringIO(output.out))["prediction"]


def in_python(*cells):
    return be.load("model.belm").predict(pd.DataFrame({"x": cells}))


@pytest.mark.parametrize("flags", ["", "--stream"])
def test_a_missing_code_is_named_and_then_remembered(fit, predict, flags):
    cells = np.where(SIZES % 8, SIZES, -200)
    assert "pass --missing -200" in fit(cells, flags).err
    assert "pass --missing" not in fit(cells, f"{flags} --missing -200").err
    output = predict([-200.0, 5])
    np.testing.assert_allclose(predictions(output), in_python(np.nan, 5))
    assert "As in training, '-200' counts as missing" in output.err
    np.testing.assert_allclose(predictions(predict([-200, 5], "--not-missing -200")), in_python(-200, 5))


def test_the_reading_outlives_a_save_but_not_a_new_fit(fit, predict):
    fit(SIZES, "--missing -200")
    be.load("model.belm").save("model.belm")
    assert "As in training" in predict([5]).err
    be.load("model.belm").fit(pd.DataFrame({"x": SIZES - 220}), SIZES).save("model.belm")
    np.testing.assert_allclose(predictions(predict([-200])), in_python(-200))


@pytest.mark.parametrize("cell", ["5 lb", "5lb", "5%", "$5", "5:00"])
def test_another_unit_is_refused(fit, predict, cell):
    fit([f"{size} kg" for size in SIZES])
    (line,) = predict([cell], status=2).err.splitlines()
    assert f"{cell!r} in row 2, but the model was trained on numbers in 'kg'" in line


def test_the_same_unit_or_none_is_read(fit, predict):
    fit([f"{size}kg" for size in SIZES])
    for cells in (["5 kg"] * 4, ["5kg"] * 4, ["5kg", 5, 5, 5], [5] * 4):
        np.testing.assert_allclose(predictions(predict(cells)), in_python(5, 5, 5, 5))
    assert "Training had 'kg' in 'x' and this table has no unit" in predict([5]).err


def test_a_unit_that_training_lacked_is_named(fit, predict):
    fit(SIZES)
    assert "Training had no unit in 'x' and this table has 'kg'" in predict(["5 kg"]).err


@pytest.mark.parametrize("cell", ["5%", "5K", "5:30"])
def test_a_unit_that_would_multiply_the_numbers_is_refused(fit, predict, cell):
    fit(SIZES)
    assert "trained on plain numbers" in predict([cell], status=2).err


def test_the_date_order_settles_what_a_new_table_leaves_open(fit, predict):
    fit(pd.date_range("2024-01-01", periods=40).strftime("%m/%d/%Y"))
    for cell, flags, day in (
        ("02/01/2024", "", "2024-02-01"),
        ("02/01/2024", "--date-order dmy", "2024-01-02"),
        ("31/01/2024", "", "2024-01-31"),
    ):
        np.testing.assert_allclose(predictions(predict([cell], flags)), in_python(day))


def test_the_decimal_mark_holds_for_tables_of_the_same_make(fit, predict):
    fit([f"{size}.000" for size in SIZES], "--decimal ,", y=SIZES, sep=";")
    np.testing.assert_allclose(predictions(predict(["5.770"], sep=";")), in_python(5770))
    np.testing.assert_allclose(predictions(predict(["5770.5"], sep=";")), in_python(5770.5))
    np.testing.assert_allclose(predictions(predict(["5.770"])), in_python(5.77))


def test_labels_come_back_as_they_were_typed(fit, predict):
    fit(SIZES, "--task classification", y=np.repeat(["1.1", "1.10", "02", "2"], 10))
    found = pd.read_csv(io.StringIO(predict([5, 15, 25, 35]).out), dtype=str)
    assert list(found["prediction"]) == ["1.1", "1.10", "02", "2"]
    assert "probability_1.10" in found


@pytest.mark.parametrize("is_large", [False, True])
def test_empty_rows_are_named_and_can_be_kept(fit, run, tmp_path, monkeypatch, is_large):
    fit(SIZES, y=SIZES // 21)
    monkeypatch.setattr(predicting, "is_large", lambda _: is_large)
    monkeypatch.setattr(new_rows, "read_chunks", lambda *given: reading.read_chunks(*given, chunk_rows=1))
    (tmp_path / "new.csv").write_text("id,x\n,\na,5\n\nb,35\n")
    skipping = run("predict model.belm new.csv --id id")
    assert "Skipped 2 empty rows: rows 2, 4." in skipping.err and skipping.err.count("--keep-empty-rows") == 1
    header, a, b = skipping.out.splitlines()
    assert run("predict model.belm new.csv --id id --keep-empty-rows").out.splitlines() == [
        header,
        ",,,,",
        a,
        ",,,,",
        b,
    ]
    for name, read in (("out.parquet", pd.read_parquet), ("out.xlsx", pd.read_excel)):
        run(f"predict model.belm new.csv --id id --keep-empty-rows -o {name}")
        assert list(read(name)["prediction"].fillna(-1)) == [-1, 0, -1, 1]

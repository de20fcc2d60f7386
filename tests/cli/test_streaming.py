"""`fit --stream` understands a file as `fit` does, whatever its first rows hold."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.cli import fitting, main
from bayeselm.cli.files import delimited, reading

N = 600
EARLY = N // 2


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(reading, "_BATCH_BYTES", 2000)
    monkeypatch.setattr(fitting, "read_chunks", partial(reading.read_chunks, chunk_rows=50))

    def fit(table, flags, status=0):
        table.to_csv("t.csv", index=False)
        found = main(f"fit t.csv -t y -m elm --hidden 8 {flags}".split())
        said = capsys.readouterr().err
        assert found == status, said
        return said

    return fit


def column(early, late):
    return [*np.resize(np.array(early, dtype=object), EARLY), *np.resize(np.array(late, dtype=object), N - EARLY)]


@pytest.mark.parametrize(
    ("early", "late", "classes"),
    [
        ([0, 1], range(41), None),
        ([0, 1], [0.5, 1], None),
        ([0], [1, 2], [0, 1, 2]),
        ([None], [0.5, 1.5, 4], None),
        ([None], ["cat", "dog"], ["cat", "dog"]),
        ([None], [True, False], [False, True]),
        (["1", "2"], ["03"], ["03", "1", "2"]),
    ],
)
def test_the_whole_file_settles_the_task(fit, early, late, classes):
    table = pd.DataFrame({"x": np.arange(N) % 41, "y": pd.Series(column(early, late), dtype=object)})
    whole, streamed = fit(table, "-o whole.belm"), fit(table, "--stream")
    model = be.load("model.belm")
    assert (list(model.classes_) if hasattr(model, "classes_") else None) == classes
    assert next(line for line in whole.splitlines() if line.startswith("The task")) in streamed
    expected = be.load("whole.belm").predictive(table)
    part = "proba" if classes else "mean"
    np.testing.assert_allclose(getattr(model.predictive(table), part), getattr(expected, part), atol=1e-5)
    assert (f"In all, {EARLY} rows with no target" in streamed) == (early == [None])


@pytest.mark.parametrize("late", [["a", "b"], ["2024-01-31", "2024-03-01"], ["true", "false"], ["2 kg", "3 kg"]])
def test_an_input_may_start_empty(fit, late):
    table = pd.DataFrame({"x": column([None], late), "n": np.arange(N) % 7, "y": column([0.5], [1.5, 4])})
    fit(table, "--stream")
    assert main(["predict", "model.belm", "t.csv", "-o", "p.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("p.csv")["prediction"], table["y"], atol=0.4)


def test_a_file_with_no_label_is_refused(fit):
    assert "No row has a value for 'y'" in fit(pd.DataFrame({"x": range(N), "y": None}), "--stream", status=2)

"""A table gives the same result however it was saved."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from bayeselm.cli.files.options import ReadOptions
from bayeselm.cli.files.reading import read_chunks, read_table


def text(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def grouped(frame, thousands, decimal):
    marks = str.maketrans({",": thousands, ".": decimal})
    numeric = frame.select_dtypes("number")
    spelled = numeric.map(lambda value: f"{value:,}".removesuffix(".0").translate(marks), na_action="ignore")
    return frame.assign(**spelled)


def workbook(frame, **options):
    file = io.BytesIO()
    frame.to_excel(file, **{"index": False, **options})
    return file.getvalue()


def with_totals(frame):
    sums = [frame[name].sum() if frame[name].dtype.kind in "if" else "" for name in frame.columns[1:]]
    return text(frame) + ",".join(map(str, ["Total", *sums])) + "\n"


FORMS = {
    "clean": text,
    "tabs": lambda frame: text(frame, sep="\t"),
    "pipes": lambda frame: text(frame, sep="|"),
    "semicolons": lambda frame: text(frame, sep=";"),
    "decimal commas": lambda frame: text(frame, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: text(frame, decimal=","),
    "thousands commas": lambda frame: text(grouped(frame, ",", ".")),
    "thousands points": lambda frame: text(grouped(frame, ".", ","), sep=";"),
    "thousands spaces": lambda frame: text(grouped(frame, "\u202f", ","), sep=";"),
    "thousands apostrophes": lambda frame: text(grouped(frame, "’", "."), sep=";"),
    "delimiter hint": lambda frame: "sep=;\n" + text(frame, sep=";"),
    "all quoted": lambda frame: text(frame, quoting=csv.QUOTE_ALL),
    "padded quotes": lambda frame: text(frame, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "padded cells": lambda frame: text(frame, sep=";").replace(";", " ; "),
    "byte-order mark": lambda frame: text(frame).encode("utf-8-sig"),
    "utf-16": lambda frame: text(frame, sep="\t").encode("utf-16"),
    "utf-16 unmarked": lambda frame: text(frame).encode("utf-16-be"),
    "windows-1252": lambda frame: text(frame).encode("cp1252"),
    "crlf": lambda frame: text(frame).replace("\n", "\r\n"),
    "cr": lambda frame: text(frame).replace("\n", "\r"),
    "no last line end": lambda frame: text(frame).rstrip("\n"),
    "title": lambda frame: "Survey, second wave\n\n" + text(frame),
    "padded title": lambda frame: "Survey,,,\nExported:,2024-01-31,,\n,,,\n" + text(frame),
    "group names": lambda frame: "First,,Second,,Third,Fourth\n" + text(frame),
    "blank lines": lambda frame: text(frame).replace("\n", "\n\n"),
    "bare delimiters": lambda frame: text(frame) + ("," * (frame.shape[1] - 1) + "\n") * 3,
    "trailing columns": lambda frame: text(frame).replace("\n", ",,\n"),
    "totals": with_totals,
    "index": lambda frame: frame.to_csv(),
    "index saved twice": lambda frame: frame.rename_axis("Unnamed: 0").reset_index().to_csv(),
    **{f"missing as {word}": lambda frame, word=word: text(frame, na_rep=word) for word in ("NA", "?", "#N/A", "NULL")},
    "gzip": lambda frame: gzip.compress(text(frame).encode()),
    "excel": workbook,
    "excel with index and margins": lambda frame: workbook(frame, index=True, startrow=3),
    "parquet": lambda frame: frame.to_parquet(),
    "parquet with index": lambda frame: frame.set_axis(np.arange(len(frame)) ** 2).to_parquet(),
}


@pytest.fixture(scope="module", params=["generated", "auto_mpg.csv", "extra/penguins.csv"])
def original(request):
    if request.param != "generated":
        return pd.read_csv(request.getfixturevalue("data_dir") / request.param)
    random, n = np.random.default_rng(0), 150
    return pd.DataFrame(
        {
            "town": random.choice(["Zürich", "São Paulo", "Paris, Texas", None], n),
            "length": np.where(random.random(n) < 0.1, np.nan, random.normal(0, 30, n).round(2)),
            "weight": random.integers(800, 5000, n),
            "price": random.uniform(0, 3e6, n).round(1),
            "sold": random.random(n) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 400, n), unit="D"),
        }
    )


def cells(frame):
    return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_original(original, form, tmp_path):
    content = FORMS[form](original)
    path = tmp_path / "table"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    whole = read_table(path).frame
    assert list(whole.columns) == list(original.columns)
    assert cells(whole) == cells(original)
    pd.testing.assert_frame_equal(pd.concat(table.frame for table in read_chunks(path, chunk_rows=64)), whole)


def test_wanted_columns_are_found_under_other_spellings(original, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(text(original.rename(columns=lambda name: f" {name.upper().replace('_', ' ')} ")), "utf-8")
    assert cells(read_table(path, ReadOptions(only=tuple(original.columns))).frame) == cells(original)


@pytest.mark.parametrize("name", ["german_credit.csv", "hypothyroid.csv.gz", "ionosphere.csv", "penguins.csv"])
def test_real_tables_agree_with_pandas(data_dir, name):
    table = read_table(data_dir / "extra" / name)
    assert cells(table.frame) == cells(pd.read_csv(data_dir / "extra" / name))
    assert table.notes == ()

"""Inputs past each limit are refused for that cause, in a process that may use 2 GB."""

import gzip
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bayeselm.cli.files.dataset import make_dataset
from bayeselm.cli.files.options import ReadOptions
from bayeselm.cli.files.reading import read_table
from bayeselm.table import limits

MEMORY_CAP = 2_000_000_000
# Address space is no measure of use, since Arrow reserves far more than it touches; so this reports the resident peak.
READER = """
import json, resource, sys
from bayeselm.errors import InputError
from bayeselm.cli.files.dataset import make_dataset
from bayeselm.cli.files.reading import ReadOptions, read_chunks, read_table

for path in sys.argv[1:]:
    try:
        if path.endswith("streamed"):
            outcome = sum(len(chunk.frame) for chunk in read_chunks(path))
        else:
            options = ReadOptions(categorical=("x",) * path.endswith("categories"))
            outcome = make_dataset(read_table(path, options), ["y"]).task
    except InputError as error:
        outcome = str(error)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps([outcome, peak]))
"""

linux = pytest.mark.skipif(sys.platform != "linux", reason="measures memory as Linux reports it")


def measure(paths):
    result = subprocess.run([sys.executable, "-c", READER, *paths], capture_output=True, text=True, check=True)
    return [json.loads(line) for line in result.stdout.splitlines()]


def wide(columns):
    return "y," + ",".join(f"x{column}" for column in range(columns - 1)) + "\n" + ",".join("1" * columns) + "\n"


def labelled(rows):
    return "x,y\n" + "".join(f"{row},class {row}\n" for row in range(rows))


def repeated(path, piece, megabytes):
    """Gzip members may follow one another, so a huge file is quick to make."""
    path.write_bytes(gzip.compress(b"x,y\n") + gzip.compress(piece * (1_000_000 // len(piece))) * megabytes)


def huge_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml", "")
        with archive.open("xl/sharedStrings.xml", "w") as member:
            for _ in range(limits.MAX_UNPACKED_WORKBOOK_BYTES // 1_000_000 + 1):
                member.write(bytes(1_000_000))


def sparse_workbook(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["B1"], book.active["XFD100000"] = "x", "y", 1
    book.save(path)


def long_parquet(path):
    nothing = pa.nulls(limits.MAX_CELLS // 100 + 1)
    pq.write_table(pa.table({f"x{column}": nothing for column in range(100)}), path)


def wordy_parquet(path):
    column = pa.DictionaryArray.from_arrays(np.zeros(100_000, "int32"), ["a" * 90_000])
    pq.write_table(pa.table({"y": column}), path, store_schema=False, write_statistics=False)


PAST_THE_LIMITS = {
    "columns": (lambda path: path.write_text(wide(limits.MAX_COLUMNS + 1)), "10,001 columns"),
    "many columns": (lambda path: path.write_text(wide(1_000_000)), "1,000,000 columns"),
    "classes": (lambda path: path.write_text(labelled(limits.MAX_CLASSES + 1)), "1,001 classes"),
    "categories": (lambda path: path.write_text(labelled(limits.MAX_CATEGORIES + 1)), "10,000 categories"),
    "cell": (lambda path: path.write_text(f"x,y\n{'a' * 100_001},1\n"), "100,000 characters in row 2"),
    "long cell": (lambda path: path.write_text(f"x,y\n{'a' * 5_000_000},1\n"), "100,000 characters"),
    "line streamed": (lambda path: repeated(path, b"a", 5000), "10,000,000 characters"),
    "gzip": (lambda path: repeated(path, b"1,2\n", 5000), "1,000 MB"),
    "workbook": (huge_workbook, "500 MB"),
    "sparse workbook": (sparse_workbook, "100,000,000 cells"),
    "parquet cells": (long_parquet, "100,000,000 cells"),
    "parquet text": (wordy_parquet, "1,000 MB"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (make, _) in PAST_THE_LIMITS.items():
        make(folder / name)
    return dict(zip(PAST_THE_LIMITS, measure(folder / name for name in PAST_THE_LIMITS), strict=True))


@linux
@pytest.mark.slow
@pytest.mark.parametrize("name", PAST_THE_LIMITS)
def test_refusal_names_the_limit_and_stays_small(refusals, name):
    message, peak = refusals[name]
    assert PAST_THE_LIMITS[name][1] in message
    assert peak < MEMORY_CAP


@linux
@pytest.mark.slow
def test_too_many_cells_are_refused_whole_but_stream_in_flat_memory(tmp_path):
    sizes = {"short streamed": 40, "long streamed": 240, "whole": 240}
    for name, megabytes in sizes.items():
        repeated(tmp_path / name, b"1,2\n", megabytes)
    short, long, whole = measure(tmp_path / name for name in sizes)
    assert long[0] == 60_000_000
    assert long[1] < 1.3 * short[1]
    assert "100,000,000 cells" in whole[0]
    assert whole[1] < MEMORY_CAP


@pytest.mark.slow
def test_inputs_at_the_limits_are_accepted(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(labelled(limits.MAX_CLASSES))
    assert make_dataset(read_table(path), ["y"]).y.nunique() == limits.MAX_CLASSES
    path.write_text(labelled(limits.MAX_CATEGORIES))
    assert read_table(path, ReadOptions(categorical=("x",))).frame["x"].nunique() == limits.MAX_CATEGORIES
    path.write_text(f"x,y\n{'é' * limits.MAX_CELL_LENGTH},1\n", "utf-8")
    assert len(read_table(path).frame["x"].iloc[0]) == limits.MAX_CELL_LENGTH
    path.write_text(wide(limits.MAX_COLUMNS))
    assert read_table(path).frame.shape == (1, limits.MAX_COLUMNS)

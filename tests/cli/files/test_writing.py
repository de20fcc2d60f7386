import csv
import errno
import io
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayeselm.atomic import atomic_write, check_output
from bayeselm.cli.files import writing
from bayeselm.cli.files.options import ReadOptions
from bayeselm.cli.files.reading import read_table
from bayeselm.cli.files.writing import write_table
from bayeselm.errors import InputError

posix = pytest.mark.skipif(os.name != "posix", reason="needs devices, links and permission bits")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.csv"
    path.write_bytes(b"old")
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def write(path, inputs=()):
    with atomic_write(path, inputs) as file:
        file.write(b"new")


def run(code, **options):
    return subprocess.run(
        [sys.executable, "-c", f"from bayeselm.atomic import *\nfrom bayeselm.cli.files.writing import *\n{code}"],
        **options,
    )


def test_the_old_file_stays_until_the_new_one_is_complete(old):
    with atomic_write(old) as file, io.TextIOWrapper(file) as text:
        text.write("new")
        text.flush()
        assert old.read_bytes() == b"old"
    assert contents(old.parent) == {"out.csv": b"new"}


def test_an_interruption_leaves_only_the_old_file(old):
    with pytest.raises(KeyboardInterrupt), atomic_write(old) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert contents(old.parent) == {"out.csv": b"old"}


def test_a_crash_leaves_only_the_old_file(old):
    crash = f"import os\nwith atomic_write({str(old)!r}) as file: file.write(b'half'); file.flush(); os._exit(9)"
    assert run(crash).returncode == 9
    assert contents(old.parent) == {"out.csv": b"old"}


def test_a_full_disk_leaves_only_the_old_file(old, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        write(old)
    assert contents(old.parent) == {"out.csv": b"old"}


@posix
def test_permissions_and_links_are_kept(old):
    usual = old.stat().st_mode
    old.chmod(0o640)
    link, fresh = old.with_name("link"), old.with_name("fresh")
    link.symlink_to(old)
    write(link)
    write(fresh)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
    assert fresh.stat().st_mode == usual


@posix
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_never_overwritten(old, link):
    other = old.with_name("other.csv")
    link(other, old)
    for output, source in ((old, old), (other, old), (old, other)):
        with pytest.raises(InputError, match="also an input"):
            write(output, ["absent.csv", source])
    assert old.read_bytes() == b"old"


@posix
def test_redirected_streams_count_as_files(old):
    with old.open() as source, old.open("a") as sink:
        from_input = run(f"check_output({str(old)!r}, ['-'])", stdin=source, stderr=subprocess.PIPE)
        onto_input = run(f"write_table([], None, [{str(old)!r}])", stdout=sink, stderr=subprocess.PIPE)
        run("with atomic_write('/dev/stdout') as file: file.write(b' and new')", stdout=sink, check=True)
    assert b"also an input" in from_input.stderr
    assert b"also an input" in onto_input.stderr
    assert old.read_bytes() == b"old and new"


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_an_impossible_output_is_refused_early(old):
    for path, message in ((old.parent, "is a folder"), (old.parent / "a" / "b", "does not exist"), (old / "a", "")):
        with pytest.raises(InputError, match=message or "cannot be written|does not exist"):
            check_output(path)
    with pytest.raises(InputError, match="format"):
        write_table([], old.with_suffix(".xls"))


def test_importing_is_light():
    assert run("import sys; sys.exit('pandas' in sys.modules or 'pyarrow' in sys.modules)").returncode == 0


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx"])
def test_chunks_come_back_as_one_table(tmp_path, suffix):
    chunks = [
        pd.DataFrame({"id": ["007"], "=mean": [-0.1], "label": pd.Categorical(["-"]), "note": [None], "far": [True]}),
        pd.DataFrame({"id": ["-5"], "=mean": [np.nan], "label": pd.Categorical(["漢"]), "note": ["a"], "far": [False]}),
    ]
    write_table(iter(chunks), path := tmp_path / f"out{suffix}")
    frame = read_table(path, ReadOptions(verbatim=("id",))).frame.astype(object)
    assert list(frame.columns) == list(chunks[0].columns)
    assert frame.where(frame.notna(), None).to_numpy().tolist() == [
        ["007", -0.1, "-", None, True],
        ["-5", None, "漢", "a", False],
    ]


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".xlsx"])
def test_a_failing_chunk_writes_nothing(tmp_path, suffix):
    def chunks():
        yield pd.DataFrame({"x": [1]})
        raise InputError("row 2 is wrong")

    with pytest.raises(InputError, match="row 2"):
        write_table(chunks(), tmp_path / f"out{suffix}")
    assert contents(tmp_path) == {}


def test_text_does_not_become_a_formula_and_numbers_stay_numbers(capsys):
    cells = ["=1+1", "+a", "-1+2", "@x", "\tx", " =1", "-5", "-1,5", "-1e-3", "a=b"]
    frame = pd.DataFrame({"@text": cells, "category": pd.Categorical(cells), "number": -1.5})
    write_table([frame], None)
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["'@text", "category", "number"]
    assert rows == [[cell, cell, "-1.5"] for cell in [f"'{cell}" for cell in cells[:6]] + cells[6:]]
    assert list(frame["@text"]) == cells


@given(st.lists(st.text('=+-@\t\r\n ,"a', max_size=5), min_size=1, max_size=5))
def test_no_text_adds_a_row_or_starts_a_formula(tmp_path_factory, cells):
    write_table([pd.DataFrame({"x": cells})], path := tmp_path_factory.getbasetemp() / "any.csv")
    with path.open(newline="") as file:
        _, *rows = csv.reader(file)
    assert [len(row) for row in rows] == [1] * len(cells)
    assert not any(cell.startswith(tuple("=+-@\t\r")) for (cell,) in rows)


def test_a_workbook_holds_text_as_text(tmp_path):
    write_table([pd.DataFrame({"=x": ["=1+1", "a\x07"], "y": [-1.5, np.inf]})], tmp_path / "out.xlsx")
    cells = [
        (cell.value, cell.data_type) for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row
    ]
    assert cells == [("=x", "s"), ("y", "s"), ("=1+1", "s"), (-1.5, "n"), ("a\ufffd", "s"), ("inf", "s")]


def test_what_a_sheet_cannot_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_SHEET_ROWS", 3)
    for cells, message in (([1, 2, 3], "rows"), (["a" * 40_000], "characters")):
        with pytest.raises(InputError, match=message):
            write_table([pd.DataFrame({"x": cells})], tmp_path / "out.xlsx")

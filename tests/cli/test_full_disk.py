"""Whichever disk is full, the error is one line, and names the place that had no room."""

import errno
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.cli import fitting, main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a limit on the size of files")

# One process runs every command, since starting it takes the most time.
PROGRAM = """
import gc, resource, sys
from bayeselm.cli import main

for line in sys.argv[1:]:
    if line == "no room":
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    else:
        assert main(line.split()) == 2
        gc.collect()
"""


@pytest.mark.slow
def test_each_full_place_gets_one_true_line(tmp_path):
    table = pd.DataFrame({"x": np.arange(500.0), "y": np.arange(500) / 3})
    table.to_csv(tmp_path / "t.csv", index=False)
    table[:20].to_csv(tmp_path / "short.csv", index=False)
    be.ELMRegressor(5).fit(table[["x"]], table["y"]).save(tmp_path / "m.belm")
    (tmp_path / "full.xlsx").symlink_to("/dev/full")
    (scratch := tmp_path / "scratch").mkdir()
    expected = {
        "predict m.belm t.csv -o full.xlsx": "'full.xlsx' cannot be written: No space left",
        "fit t.csv -t y -m elm --hidden 5": "Standard output cannot be written: No space left",
        "no room": None,
        "predict m.belm t.csv -o long.xlsx": f"draft in '{scratch}' cannot be written",
        "predict m.belm short.csv -o short.xlsx": f"draft in '{scratch}' cannot be written",
        "predict m.belm -": f"'{scratch}' has no room",
    }
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with (tmp_path / "full.xlsx").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM, *expected],
            input=table.to_csv(index=False),
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
            env=environment | {"TMPDIR": str(scratch)},
        )
    lines = [line for line in done.stderr.splitlines() if not line.startswith(("The task", "Fitting"))]
    assert done.returncode == 0, done.stderr
    for line, words in zip(lines, filter(None, expected.values()), strict=True):
        assert line.startswith("Error: ") and words in line
    assert not list(scratch.iterdir()) and not (tmp_path / "long.xlsx").exists()


def test_a_full_disk_under_a_library_gets_one_line(monkeypatch, capsys):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device", "cache/module.c")

    monkeypatch.setattr(fitting, "run_fit", fail)
    assert main(["fit", "t.csv", "-t", "y"]) == 2
    assert capsys.readouterr().err == "Error: a disk is full at 'cache/module.c'; free some space.\n"

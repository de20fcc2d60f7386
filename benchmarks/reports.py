"""The CPU time of `bayeselm report` with no options, against release 0.2 in the same run.

Usage: python benchmarks/reports.py FOLDER, where FOLDER holds the package `bayeselm` of release 0.2. In a clone:

    mkdir /tmp/old && git archive 5b0b876 bayeselm | tar -x -C /tmp/old && python benchmarks/reports.py /tmp/old
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from shared import data_folder, show

TABLES = {"Auto MPG": ("auto_mpg.csv", "mpg"), "kin8nm": ("uci/kin8nm.csv.gz", "y")}
"""Each with its target."""
MOST_ROWS = 8_000


def seconds(package_folder, table, target):
    """Of a fresh process on one BLAS thread, imports included."""
    settings = {"PYTHONPATH": str(package_folder), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "bayeselm", "report", table.name, "--target", target]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=table.parent, env=os.environ | settings, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(old):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (file, target) in TABLES.items():
            frame, table = pd.read_csv(data_folder() / file).head(MOST_ROWS), Path(folder) / "table.csv"
            frame.to_csv(table, index=False)
            then, now = (seconds(each, table, target) for each in (old, Path(__file__).resolve().parents[1]))
            rows.append([name, f"{len(frame):,}", f"{then:.1f}", f"{now:.1f}", f"{now / then:.2f}"])
    show("A default report, in CPU seconds", ["Table", "Rows", "Release 0.2", "Now", "Ratio"], rows)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not (Path(sys.argv[1]) / "bayeselm" / "__init__.py").exists():
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())

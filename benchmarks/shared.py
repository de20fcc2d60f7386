"""What the benchmarks have in common: the data, timing, and resumable results."""

import json
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from bayeselm.papers.journal import Journal
from bayeselm.papers.page import table


def data_folder():
    if not os.environ.get("BAYESELM_DATA"):
        sys.exit("Set BAYESELM_DATA to the folder of data sets; docs/benchmarks.md describes it.")
    return Path(os.environ["BAYESELM_DATA"])


def uci(name):
    """The inputs and the target, which is the last column."""
    values = pd.read_csv(next((data_folder() / "uci").glob(f"{name}.csv*"))).to_numpy(dtype=float)
    return values[:, :-1], values[:, -1]


def uci_split(X, y, name, number):
    """The published split, as X_train, X_test, y_train, y_test."""
    is_test = np.isin(
        np.arange(len(X)), json.loads((data_folder() / "uci" / f"{name}.splits.json").read_text())[number]
    )
    return X[~is_test], X[is_test], y[~is_test], y[is_test]


def journal(name):
    return Journal(Path(__file__).parent, name)


def timed(work, repeats=1):
    """The least seconds of some runs, and the last result."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return min(seconds), result


def peak_memory():
    """Of this process, in GB."""
    status = Path("/proc/self/status")
    if status.exists():  # Unlike ru_maxrss, this peak is not inherited from the parent.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def _with_peak(work, arguments):
    return work(*arguments), peak_memory()


def in_fresh_process(work, *arguments):
    """The result, and the process's peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, arguments).result()


def show(title, header, rows, text_columns=1):
    print(f"\n## {title}\n\n{table(header, rows, text_columns)}", flush=True)

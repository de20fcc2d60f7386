"""Large tables: the protein set, and growth from 100,000 to 1,000,000 rows. Run it on an otherwise idle machine."""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from shared import in_fresh_process, show, timed, uci, uci_split
from sklearn.datasets import make_friedman1

import bayeselm as be
from bayeselm.cli import main as command_line

SIZES = (100_000, 1_000_000)


def protein():
    X_train, X_test, y_train, y_test = uci_split(*uci("protein"), "protein", 0)
    model = be.KernelMachineRegressor(random_state=0)
    seconds, predictive = timed(lambda: model.fit(X_train, y_train).predictive(X_test))
    low, high = predictive.interval(0.9)
    rmse, coverage = np.sqrt(np.mean((predictive.mean - y_test) ** 2)), np.mean((low <= y_test) & (y_test <= high))
    chosen = f"{model.kernel_}, {model.approximation_}"
    return [chosen, f"{rmse:.2f}", f"{predictive.logpdf(y_test).mean():.2f}", f"{coverage:.0%}", f"{seconds:.0f}"]


def table(n_rows):
    return make_friedman1(n_rows, noise=1.0, random_state=0)


def in_memory(model, n_rows):
    model.fit(*table(4_000) if isinstance(model, be.BayesianELMRegressor) else table(100))  # Loads PyMC.
    X, y = table(n_rows)
    return timed(lambda: model.fit(X, y))[0]


def streamed(path):
    in_memory(be.BayesianELMRegressor(10, relevance=False), 100)
    arguments = [
        "fit",
        str(path),
        "-t",
        "y",
        "-m",
        "belm",
        "--no-relevance",
        "--stream",
        "-o",
        str(path.with_suffix(".belm")),
    ]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        seconds, status = timed(lambda: command_line(arguments))
    assert status == 0
    return seconds


def growth(name, runs):
    (first, small), (second, large) = runs
    return [name, f"{first:.1f} → {second:.1f}", f"{second / first:.1f}×", f"{small:.2f} → {large:.2f}"]


def main():
    results, peak = in_fresh_process(protein)
    show("Protein", ["Chosen", "RMSE", "Log density", "Coverage", "Seconds", "Peak GB"], [[*results, f"{peak:.1f}"]])
    rows = []
    for name, model in (
        ("BELM, `relevance=False`", be.BayesianELMRegressor(relevance=False, random_state=0)),
        ("1HNBKM, defaults", be.KernelMachineRegressor(random_state=0)),
    ):
        rows.append(growth(name, [in_fresh_process(in_memory, model, n_rows) for n_rows in SIZES]))
    with tempfile.TemporaryDirectory() as folder:
        runs = []
        for n_rows in SIZES:
            X, y = table(n_rows)
            pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path := Path(folder) / "table.csv", index=False)
            runs.append(in_fresh_process(streamed, path))
        rows.insert(1, growth("the same, streamed from CSV", runs))
    show("From 100,000 to 1,000,000 rows", ["Fit", "Seconds", "Growth", "Peak GB"], rows)


if __name__ == "__main__":
    main()

"""Default fits from 600 to 1,000,000 rows, against release 0.2 in the same run. Run it on an otherwise idle machine.

    python benchmarks/scaling.py FOLDER [small | protein | belm | million | dask ...]

FOLDER holds the package `bayeselm` of release 0.2; `make bench` unpacks it.
"""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from shared import data_folder, peak_memory, show, timed, uci, uci_split
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

import bayeselm as be

NOW = Path(__file__).resolve().parents[1]


def friedman(target, n_rows, n_inputs=10):
    """Training and test rows. The test rows are the same at every size."""
    X, y = make_friedman1(n_rows, n_inputs, noise=1.0, random_state=0)
    X_test, y_test = make_friedman1(5_000, n_inputs, noise=1.0, random_state=1)
    shape = {"normal": lambda y: y, "skewed": lambda y: np.exp(y / 5.0), "binary": lambda y: y > 15.0}[target]
    return X, X_test, shape(y), shape(y_test)


def one_fit(family, *table):
    """The seconds to fit, the test RMSE or log loss, and the seconds to predict."""
    X, X_test, y, y_test = friedman(*table) if table else uci_split(*uci("protein"), "protein", 0)
    kind = "Classifier" if y.dtype == bool else "Regressor"
    model = ExtraTreesRegressor(n_jobs=-1) if family == "trees" else getattr(be, family + kind)()
    model.set_params(random_state=0).fit(X[:60], y[:60])  # Loads the libraries.
    fitting, _ = timed(lambda: model.fit(X, y))
    predicting, found = timed(lambda: model.predict_proba(X_test) if y.dtype == bool else model.predict(X_test))
    return fitting, (log_loss if y.dtype == bool else root_mean_squared_error)(y_test, found), predicting


def dask_fit(family, *table):
    """The seconds and the test RMSE, from 20 partitions on Dask's threads."""
    import dask.array as da

    X, X_test, y, y_test = friedman(*table)
    model = getattr(be, f"{family}Regressor")(random_state=0).fit(X[:60], y[:60])
    partitions = [da.from_array(each, chunks={0: len(y) // 20}) for each in (X, y)]
    return timed(lambda: model.fit(*partitions))[0], root_mean_squared_error(y_test, model.predict(X_test)), None


def small_fits():
    """The seconds of a fit and its first prediction, on each field table that has 600 training rows."""
    folder, seconds = data_folder() / "field", {}
    be.KernelMachineRegressor().fit(*make_friedman1(60))
    for name, task in pd.read_csv(folder / "tables.csv", index_col="table")["task"].items():
        table = pd.read_csv(next(folder.glob(f"{name}.csv*"))).query("fold == fold.min()").drop(columns="fold")
        if len(table) == 600:
            X, y = table.iloc[:, :-1], table.iloc[:, -1]
            model = (be.KernelMachineRegressor if task == "regression" else be.KernelMachineClassifier)(random_state=0)
            seconds[name] = timed(lambda: model.fit(X, y).predict(X[:10]))[0]  # noqa: B023
    return seconds


def measured(package_folder, work, *arguments):
    """The result of some work in a fresh process under that package, and its peak memory in GB."""
    command = [sys.executable, __file__, "--work", json.dumps([work.__name__, *arguments])]
    run = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(package_folder)}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(run.stdout)


def small(old):
    then, now = (pd.Series(measured(each, small_fits)[0]) for each in (old, NOW))
    rows = [[name, f"{then[name]:.1f}", f"{now[name]:.1f}", f"{now[name] / then[name]:.2f}"] for name in now.index]
    rows.append(["geometric mean", "", "", f"{np.exp(np.log(now / then).mean()):.2f}"])
    show("Seconds on 600 rows", ["Table", "Release 0.2", "Now", "Ratio"], rows)


def protein(old):
    rows = []
    for family in ("trees", "KernelMachine"):
        (fitting, error, predicting), peak = measured(NOW, one_fit, family)
        rows.append([family, f"{fitting:.1f}", f"{predicting:.1f}", f"{error:.3f}", f"{peak:.2f}"])
    show("Protein", ["Model", "Seconds to fit", "To predict", "RMSE", "Peak GB"], rows)


def against_release(title, old, cases, work=one_fit):
    rows = []
    for family, *table, has_peer in cases:
        row = [" ".join(map(str, table))]
        for folder in (NOW, old) if has_peer else (NOW,):
            (seconds, error, _), peak = measured(folder, work, family, *table)
            row.append(f"{seconds:.1f} / {error:.4g} / {peak:.2f}")
        rows.append(row + [""] * (not has_peer))
    show(f"{title}: seconds / RMSE or log loss / peak GB", ["Target, rows, inputs", "Now", "Release 0.2"], rows)


def belm(old):
    against_release("BELM", old, [("BayesianELM", "normal", 10_000, inputs, True) for inputs in (10, 100)])


def million(old):
    cases = [("KernelMachine", target, n, 10, n > 10**5) for target in ("skewed", "binary") for n in (10**5, 10**6)]
    against_release("The kernel machine", old, cases)


def dask(old):
    against_release("The kernel machine on Dask", old, [("KernelMachine", "skewed", 10**6, 10, True)], dask_fit)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        warnings.simplefilter("ignore", be.DataWarning)
        name, *arguments = json.loads(sys.argv[2])
        print(json.dumps([globals()[name](*arguments), peak_memory()]))
    elif len(sys.argv) < 2 or not (Path(sys.argv[1]) / "bayeselm" / "__init__.py").exists():
        sys.exit(__doc__)
    else:
        for part in sys.argv[2:] or ("small", "protein", "belm", "million", "dask"):
            globals()[part](Path(sys.argv[1]).resolve())

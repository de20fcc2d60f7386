"""What the draws of a fit cost, and how good a MAP fit's are. Seconds are CPU time; set OMP_NUM_THREADS=1.

    python benchmarks/draws.py loo            az.loo of the default fit beside its score on new rows, on 30 wide tables
    python benchmarks/draws.py cost           to_arviz beside the fit, on 100 and on 1,000 rows
    python benchmarks/draws.py nuts           NUTS with ARD on 300 rows of Auto MPG: the papers' model
    python benchmarks/draws.py nuts default   the same for the default sum of parts

To compare with release 1, put its source first on PYTHONPATH and run `nuts default`.
"""

import sys
import time
import warnings
from functools import partial

import arviz as az
import arviz_stats
import numpy as np
import pandas as pd
import pymc  # noqa: F401  Imported here so that no fit is charged for it.
from shared import data_folder, show

import bayeselm as be
from bayeselm.distributions.bins import Bins
from bayeselm.table.rows import EncodedRows
from bayeselm.versions import as_tree

NUTS = {"inference": "nuts", "sampler_kwargs": {"cores": 1}}


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def score_on_new_rows(model, bins, X, y, member=None):
    """On the measure that `to_arviz` uses, which the training targets decide."""
    fitted = model._fitted.of_member(member)
    forecast = fitted.readout.forecast(fitted.inputs(model._encode(X)))
    return bins.log_scores(
        forecast, EncodedRows(np.empty((len(y), 0)), y.to_numpy(float)[:, None], np.arange(len(y)))
    ).mean()


def loo():
    sizes, rows = pd.read_csv(data_folder() / "wide" / "tables.csv", index_col="table")["train"], []
    for name, n in sizes[::5][:30].items():
        table = pd.read_csv(next((data_folder() / "wide").glob(f"{name}.csv*")))
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        model = be.KernelMachineRegressor(random_state=0, progress=False).fit(X[:n], y[:n])
        found, bins = az.loo(model.to_arviz(X[:n], y[:n])), Bins.of(y[:n].to_numpy(float)[:, None])
        lead = next(each for each in model.members_ if each not in ("forest", "boosted trees", "shocks"))
        on_new_rows = (score_on_new_rows(model, bins, X[n:], y[n:], member) for member in (None, lead))
        rows.append([name, (found.elpd if hasattr(found, "elpd") else found.elpd_loo) / n, *on_new_rows])
    scores = np.array([row[1:] for row in rows])
    shown = [[name, *(f"{each:.3f}" for each in own)] for name, *own in [*rows, ["Mean", *scores.mean(axis=0)]]]
    show("Log score a row", ["Table", "az.loo", "New rows", "New rows, leading member"], shown)
    print(f"Mean absolute gap between az.loo and new rows: {np.abs(scores[:, 0] - scores[:, 1]).mean():.3f}")


def cost():
    table, rows = pd.read_csv(data_folder() / "field" / "SaratogaHouses.csv.gz").drop(columns="fold"), []
    for n in (30, 100, 1_000):  # The first only loads the libraries.
        X, y = table.iloc[:n, :-1], table.iloc[:n, -1]
        model = be.KernelMachineRegressor(random_state=0, progress=False)
        fit, export = timed(partial(model.fit, X, y))[1], timed(partial(model.to_arviz, X, y))[1]
        rows.append([f"{n:,}", f"{export / fit:.1f}×"])
    show("CPU time of to_arviz(X, y), over the fit's", ["Rows", "Ratio"], rows[1:])


def nuts(which="paper"):
    table = pd.read_csv(data_folder() / "auto_mpg.csv").sample(300, random_state=0)
    # The kernel is the one that release 1 chooses for these rows.
    pinned = {"kernel": "matern32", "likelihood": "gaussian"} if which == "paper" else {}
    model = be.KernelMachineRegressor(relevance=True, random_state=0, progress=False, **NUTS, **pinned)
    seconds = timed(lambda: model.fit(table.drop(columns="mpg"), table["mpg"]))[1]
    posterior = as_tree(model.to_arviz())["posterior"].to_dataset()
    sizes = arviz_stats.ess(posterior), arviz_stats.ess(posterior, method="tail", prob=(0.05, 0.95))
    bulk, tail = (min(float(each.min()) for each in size.values()) for size in sizes)
    r_hat = max(float(each.max()) for each in arviz_stats.rhat(posterior).values())
    figures = f"{seconds:.0f}", str(posterior.sizes["draw"]), f"{bulk:.0f}", f"{tail:.0f}", f"{r_hat:.3f}"
    show("NUTS with ARD", ["Model", "CPU s", "Draws a chain", "Bulk ESS", "Tail ESS", "R-hat"], [[which, *figures]])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if len(sys.argv) < 2 or sys.argv[1] not in ("loo", "cost", "nuts"):
        sys.exit(__doc__)
    {"loo": loo, "cost": cost, "nuts": nuts}[sys.argv[1]](*sys.argv[2:])

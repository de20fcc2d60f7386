"""What the draws of a fit cost, and how good a MAP fit's are. Seconds are CPU time; set OMP_NUM_THREADS=1.

    python benchmarks/draws.py loo            az.loo of the default fit beside that of NUTS, on 100 rows of three tables
    python benchmarks/draws.py nuts           NUTS with ARD on 300 rows of Auto MPG: the papers' model
    python benchmarks/draws.py nuts default   the same for the default sum of parts

To compare with release 1, put its source first on PYTHONPATH and run `nuts default`.
"""

import sys
import time
import warnings

import arviz as az
import arviz_stats
import pandas as pd
import pymc  # noqa: F401  Imported here so that no fit is charged for it.
from shared import data_folder, show

import bayeselm as be
from bayeselm.versions import as_tree

NUTS = {"inference": "nuts", "sampler_kwargs": {"cores": 1}}


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def scored(model, X, y):
    result, seconds = timed(lambda: model.fit(X, y).to_arviz(X, y))
    found = az.loo(result)
    return found.elpd if hasattr(found, "elpd") else found.elpd_loo, seconds, result.posterior.attrs.get("pareto_k")


def loo(*names):
    rows = []
    for name in names or ("Carseats", "attenu", "biopsy"):
        table = pd.read_csv(data_folder() / "field" / f"{name}.csv.gz").drop(columns="fold").sample(100, random_state=0)
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        kind = be.KernelMachineRegressor if y.dtype.kind in "if" else be.KernelMachineClassifier
        model = kind(random_state=0, progress=False)
        (ours, seconds, k), (theirs, slow, _) = scored(model, X, y), scored(model.set_params(**NUTS), X, y)
        figures = f"{ours:.1f}", f"{theirs:.1f}", f"{k:.2f}", f"{seconds:.0f}", f"{slow:.0f}"
        rows.append([name, model.likelihood_, *figures])
        print(*rows[-1], sep="  ", flush=True)
    show("az.loo", ["Table", "Likelihood", "Default", "NUTS", "Pareto k", "Default, s", "NUTS, s"], rows, 2)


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
    if len(sys.argv) < 2 or sys.argv[1] not in ("loo", "nuts"):
        sys.exit(__doc__)
    {"loo": loo, "nuts": nuts}[sys.argv[1]](*sys.argv[2:])

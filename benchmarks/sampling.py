"""Effective samples a second, set-up included, beside NUTS on PyMC's own distributions.

The peers are this package's `native=True` graphs, which have the same posterior, under PyMC's NUTS on both cores.
They get a short run and every benefit of the doubt: no charge for compiling or tuning, and one effective sample for
every draw. The Gaussian process is too slow to tune fully, so its draws are capped at the 7 steps of a well-tuned run.
"""

import logging
import warnings

import arviz_stats
import numpy as np
from shared import show, timed, uci
from threadpoolctl import threadpool_limits

import bayeselm as be
from bayeselm.graphs.backend import pm
from bayeselm.versions import as_tree

CHAINS = 2
GP_RUN = {"tune": 8, "draws": 8, "max_treedepth": 3}
WEIGHTS_RUN = {"tune": 150, "draws": 20}


def least_ess(result, names):
    posterior = as_tree(result)["posterior"].to_dataset()[names]
    return float(min(each.min() for each in arviz_stats.ess(posterior).values()))


def ours(model, X, y):
    seconds, result = timed(lambda: model.fit(X, y).to_arviz())
    return least_ess(result, list(result.posterior.data_vars)), seconds


def peer(model, X, y, run):
    """The mean seconds and leapfrog steps of a draw after tuning."""
    start = {name: np.asarray(value) for name, value in model.hyperparameters_.items()}
    with model.pymc_model(X, y, native=True), threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = pm.sample(
            **run,
            chains=CHAINS,
            cores=CHAINS,
            initvals=start,
            init="adapt_diag",
            nuts_sampler="pymc",
            blas_cores=None,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
        )
    statistics = as_tree(result)["sample_stats"]
    return float(statistics["perf_counter_diff"].mean()), float(statistics["n_steps"].mean())


def main():
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    X, y = uci("kin8nm")
    settings = {"likelihood": "gaussian", "relevance": False, "inference": "nuts", "progress": False, "random_state": 0}
    rows = []
    for work, against, model, n_rows, run in (
        (
            "1HNBKM, 1,000 rows",
            "`pm.gp.Marginal`",
            be.KernelMachineRegressor(50, kernel="rbf", **settings),
            1_000,
            GP_RUN,
        ),
        (
            "BELM, 2,000 rows, 200 units",
            "explicit weights",
            be.BayesianELMRegressor(200, **settings),
            2_000,
            WEIGHTS_RUN,
        ),
    ):
        ess, seconds = ours(model, X[:n_rows], y[:n_rows])
        a_draw, steps = peer(model, X[:n_rows], y[:n_rows], run)
        print(
            f"{work}: ESS {ess:.0f} in {seconds:.1f} s; the peer takes {a_draw:.2f} s and {steps:.0f} steps a draw",
            flush=True,
        )
        ceiling = CHAINS / a_draw
        rows.append([work, against, f"{ess / seconds:.0f}", f"{ceiling:.2f}", f"{ess / seconds / ceiling:.0f}×"])
    show("Effective samples a second", ["Work", "NUTS on", "Ours", "The peer, at most", "Ratio"], rows, text_columns=2)


if __name__ == "__main__":
    main()

"""`be.Latent` beside pymc-bart on three ordinary tables, and beside `pm.gp.HSGP` on two inputs.

Each function sits in the same small PyMC model, is trained on fold 0 and scored on fold 1. Every run is `pm.sample`
with four chains of 1,000 tuning steps and 1,000 draws, one chain after another. Seconds are CPU time, child
processes included, from the raw table to the end of sampling. Set OMP_NUM_THREADS=1, or idle threads count too.

    python benchmarks/latent.py [--sampler nutpie] [--no-peers] [table ...]
"""

import argparse
import logging
import os
import warnings

import arviz_stats
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp
from shared import data_folder, show

import bayeselm as be
from bayeselm.graphs.backend import pm
from bayeselm.versions import as_tree

TABLES = {"SaratogaHouses": "bart", "NMES1988": "bart", "OJ": "bart", "attenu": "hsgp", "Franke": "hsgp"}
IS_NEW = int(pm.__version__.partition(".")[0]) >= 6
COUNTS, LOGGED = {"NMES1988", "RecreationDemand"}, {"SaratogaHouses", "attenu"}


def franke():
    """Franke's surface of two peaks and a dip, with noise."""
    rng = np.random.default_rng(0)
    a, b = 9.0 * rng.random((2, 1_000))
    y = 0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4) + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
    y += 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4) - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    return pd.DataFrame({"fold": np.arange(1_000) % 2, "a": a, "b": b, "y": y + 0.1 * rng.normal(size=1_000)})


def load(name):
    """The inputs, the target, which rows are for training, and the kind of likelihood."""
    table = franke() if name == "Franke" else pd.read_csv(next((data_folder() / "field").glob(f"{name}.csv*")))
    X, y, train = table.drop(columns="fold").iloc[:, :-1], table.iloc[:, -1].to_numpy(), (table["fold"] == 0).to_numpy()
    if name in COUNTS:
        return X, y, train, "counts"
    if y.dtype.kind not in "if":
        return X, (y == y[0]).astype(int), train, "classes"
    y = np.log(y) if name in LOGGED else y
    return X, (y - y[train].mean()) / y[train].std(), train, "normal"


def latent(X, X_new, guess):
    function = be.Latent(random_state=0)
    f = pm.Normal("intercept", guess.mean(), 2.0) + function.prior("g", X)
    return f, lambda result: drawn(
        result, pm.Deterministic("new", model_intercept() + function.conditional("h", X_new))
    )


def bart(X, X_new, guess):
    import pymc_bart

    Z, Z_new = encoded(X, X_new)
    f = pymc_bart.BART("g", pm.Data("Z", Z), guess)

    def predict(result):
        pm.set_data({"Z": Z_new})
        return drawn(result, f)

    return f, predict


def hsgp(X, X_new, guess):
    Z, Z_new = encoded(X, X_new)
    scales, amplitude = pm.LogNormal("scales", 0.0, 0.8, shape=2), pm.Gamma("amplitude", 2.0, 2.0)
    process = pm.gp.HSGP(m=[20, 20], c=2.0, cov_func=amplitude**2 * pm.gp.cov.Matern52(2, ls=scales))
    f = pm.Normal("intercept", guess.mean(), 2.0) + process.prior("g", Z)
    return f, lambda result: drawn(result, pm.Deterministic("new", model_intercept() + process.conditional("h", Z_new)))


def model_intercept():
    return pm.modelcontext(None)["intercept"]


def encoded(X, X_new):
    """The peers get the same numbers that Latent makes of a table."""
    layer = be.IdentityLayer(scaling="robust").fit(X)
    return layer.transform(X), layer.transform(X_new)


def drawn(result, variable):
    # PyMC 6 takes a variable from the posterior unless it is told to draw it again.
    again = {"sample_vars": [variable.name]} if variable in pm.modelcontext(None).free_RVs and IS_NEW else {}
    found = pm.sample_posterior_predictive(result, var_names=[variable.name], random_seed=0, progressbar=False, **again)
    return found.posterior_predictive[variable.name].to_numpy()


def observe(f, y, kind):
    if kind == "counts":
        pm.NegativeBinomial("y", mu=pm.math.exp(f), alpha=pm.Gamma("spread", 2.0, 1.0), observed=y, shape=f.shape)
    elif kind == "classes":
        pm.Bernoulli("y", logit_p=f, observed=y, shape=f.shape)
    else:
        pm.Normal("y", f, pm.HalfNormal("spread"), observed=y, shape=f.shape)


def log_densities(f, y, kind, posterior):
    if kind == "classes":
        return -np.logaddexp(0.0, (1 - 2 * y) * f)
    spread = posterior["spread"].to_numpy()[..., None]
    if kind == "counts":
        return stats.nbinom.logpmf(y, spread, spread / (spread + np.exp(f)))
    return stats.norm.logpdf(y, f, spread)


def cpu_seconds():
    return sum(os.times()[:4])


def measure(name, function, sampler):
    X, y, train, kind = load(name)
    # pymc-bart takes its level and its leaves' scale from the targets, so it gets them on the function's scale.
    guess = (np.log(y + 0.5) if kind == "counts" else 4.0 * y - 2.0 if kind == "classes" else y)[train]
    began = cpu_seconds()
    with pm.Model() as model:
        f, predict = function(X[train], X[~train], guess)
        observe(pm.Deterministic("f", f), y[train], kind)
        options = {"nuts_sampler": "pymc" if function is bart else sampler, "compute_convergence_checks": False}
        result = pm.sample(1_000, tune=1_000, chains=4, cores=1, random_seed=0, progressbar=False, **options)
        seconds = cpu_seconds() - began
        held_out = predict(result)
    tree = as_tree(result)
    posterior = tree["posterior"].to_dataset()[["f", *(each.name for each in model.free_RVs)]]
    terms = logsumexp(log_densities(held_out, y[~train], kind, posterior), axis=(0, 1)) - np.log(4_000)
    ess, statistics = arviz_stats.ess(posterior[["f"]])["f"], tree["sample_stats"].to_dataset()
    return {
        "terms": terms,
        "seconds": seconds,
        "ess": float(ess.median()),
        "least": float(ess.min()),
        "r_hat": max(float(each.max()) for each in arviz_stats.rhat(posterior).values()),
        "divergences": float(statistics["diverging"].mean()) if "diverging" in statistics else 0.0,
    }


def line(name, label, found, ours):
    gaps = found["terms"] - ours["terms"]
    return [
        name,
        label,
        f"{found['terms'].mean():.3f}",
        "" if found is ours else f"{gaps.mean():+.3f} ± {stats.sem(gaps):.3f}",
        f"{found['seconds']:.0f}",
        f"{found['ess'] / found['seconds']:.1f}",
        f"{found['least'] / found['seconds']:.2f}",
        f"{found['r_hat']:.3f}",
        f"{found['divergences']:.1%}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--sampler", default="pymc", choices=["pymc", "nutpie", "numpyro"])
    parser.add_argument("--no-peers", action="store_true")
    arguments, rows = parser.parse_args(), []
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    warnings.simplefilter("ignore")
    for name in arguments.tables:
        ours = measure(name, latent, arguments.sampler)
        rows.append(line(name, "`be.Latent`", ours, ours))
        print(*rows[-1], sep="  ", flush=True)
        if not arguments.no_peers:
            label, peer = ("`pm.gp.HSGP`", hsgp) if TABLES.get(name) == "hsgp" else ("pymc-bart", bart)
            rows.append(line(name, label, measure(name, peer, arguments.sampler), ours))
            print(*rows[-1], sep="  ", flush=True)
    header = [
        "Table",
        "Function",
        "Log density",
        "Less ours",
        "CPU s",
        "Median ESS/s",
        "Least ESS/s",
        "R-hat",
        "Divergent",
    ]
    show(f"PyMC {pm.__version__}, sampled by {arguments.sampler}", header, rows, text_columns=2)


if __name__ == "__main__":
    main()

"""Accuracy and calibration on the published UCI splits, with one set of defaults. An interrupted run resumes."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import norm
from shared import data_folder, journal, show, uci, uci_split
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeselm as be

SPLITS = {"yacht": 20, "energy": 20, "concrete": 20, "wine-quality-red": 20, "kin8nm": 3, "power-plant": 3, "naval": 3}
# scikit-learn's GP takes minutes a split on the wine, and cannot fit the large sets in reasonable time or memory.
GP_SPLITS = {"yacht": 20, "energy": 20, "concrete": 20, "wine-quality-red": 3}


def scikit_learn_gp(n_inputs):
    """Matérn 5/2, with a scale per input."""
    kernel = ConstantKernel() * Matern(np.full(n_inputs, np.sqrt(n_inputs)), nu=2.5) + WhiteKernel(0.1, (1e-8, 10.0))
    return make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))


MODELS = {
    "1HNBKM": lambda X, seed: be.KernelMachineRegressor(random_state=seed),
    "BELM": lambda X, seed: be.BayesianELMRegressor(random_state=seed),
    "ELM": lambda X, seed: be.ELMRegressor(random_state=seed),
    "GP": lambda X, seed: scikit_learn_gp(X.shape[1]),
    "Boosted trees": lambda X, seed: HistGradientBoostingRegressor(
        max_iter=500,
        min_samples_leaf=5 if len(X) < 2_000 else 20,
        max_features=0.5,
        learning_rate=0.05 if len(X) < 2_000 else 0.1,
        random_state=seed,
    ),
}


def measures(model_name, X, y, name, number):
    """RMSE, mean log density and coverage of 90% intervals on one split's test rows."""
    X_train, X_test, y_train, y_test = uci_split(X, y, name, number)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")
        model = MODELS[model_name](X, number).fit(X_train, y_train)
    if model_name == "Boosted trees":
        return [np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)), np.nan, np.nan]
    if model_name != "GP":
        predictive = model.predictive(X_test)
        (low, high), errors = predictive.interval(0.9), predictive.mean - y_test
        return [
            np.sqrt(np.mean(errors**2)),
            predictive.logpdf(y_test).mean(),
            np.mean((low <= y_test) & (y_test <= high)),
        ]
    mean, std = model.predict(X_test, return_std=True)
    inside = np.abs(y_test - mean) <= norm.ppf(0.95) * std
    return [np.sqrt(np.mean((mean - y_test) ** 2)), norm.logpdf(y_test, mean, std).mean(), inside.mean()]


def cell(results):
    rmse, density, coverage = np.mean(results, axis=0)
    return f"{rmse:.3g}" if np.isnan(density) else f"{rmse:.3g} / {density:.2f} / {coverage:.0%}"


def main(models):
    published = pd.read_csv(data_folder() / "uci" / "published_results.csv")
    published = published[published["method"].str.contains("grid search")].set_index("dataset")
    journals, rows = {model: journal(f"regression-{model}") for model in models}, []
    for name, n_splits in SPLITS.items():
        X, y = uci(name)
        row = [f"{name} ({n_splits})"]
        for model in models:
            count = GP_SPLITS.get(name, 0) if model == "GP" else n_splits
            runs = [
                journals[model].result(f"{name}/{k}", partial(measures, model, X, y, name, k)) for k in range(count)
            ]
            row.append(cell(runs) + f" ({count} splits)" * (count < n_splits) if runs else "")
        rows.append([*row, "{rmse:.2f} / {test_ll:.2f}".format(**published.loc[name])])
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    show("RMSE / test log density / coverage of 90% intervals", ["Set (splits)", *models, "MC dropout"], rows)

    X, y = uci("concrete")
    noisy = np.hstack([X, np.random.default_rng(0).normal(size=(len(X), 20))])
    if "1HNBKM" in models:
        plain, padded = (
            np.mean(
                [
                    journals["1HNBKM"].result(f"{label}/{k}", partial(measures, "1HNBKM", inputs, y, "concrete", k))[0]
                    for k in range(5)
                ]
            )
            for label, inputs in (("concrete", X), ("noisy", noisy))
        )
        print(f"\nConcrete with 20 columns of noise, on 5 splits: RMSE {plain:.2f} becomes {padded:.2f}.")
    for each in journals.values():
        each.close()


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))

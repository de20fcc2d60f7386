"""The default kernel machine against the best of four peers, on ordinary tables.

Each table has a `fold` column: a model is trained on one fold and tested on the other, both ways. The peers' scores
are read from scores.csv beside the tables, or measured again with --rerun-peers.

    python benchmarks/field.py [--rerun-peers] [--model belm] [table ...]
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from field_peers import CLASSIFIERS, LEVELS, REGRESSORS

import bayeselm as be

PEERS = ["catboost", "forest", "linear", "ngboost"]
METRICS = ["crps", "interval_score", "rmse", "log_loss"]
OURS = {
    "1hnbkm": (be.KernelMachineRegressor, be.KernelMachineClassifier),
    "belm": (be.BayesianELMRegressor, be.BayesianELMClassifier),
}


def regression_scores(y: np.ndarray, mean: np.ndarray, quantiles: np.ndarray | None) -> dict[str, float]:
    scores = {"rmse": float(np.sqrt(np.mean((y - mean) ** 2)))}
    if quantiles is None:
        return scores
    misses = y[:, None] - quantiles
    low, high = quantiles[:, LEVELS.searchsorted(0.0499)], quantiles[:, LEVELS.searchsorted(0.9499)]
    inside, order = (low <= y) & (y <= high), np.argsort(mean)
    return scores | {
        "crps": 2.0 * float(np.maximum(LEVELS * misses, (LEVELS - 1.0) * misses).mean()),
        "interval_score": float((high - low + 20.0 * (np.maximum(low - y, 0.0) + np.maximum(y - high, 0.0))).mean()),
        "cover_bottom": float(inside[order[: len(y) // 4]].mean()),
        "cover_top": float(inside[order[-len(y) // 4 :]].mean()),
        "negative": float((low < 0.0).mean()),
    }


def cross_scores(table: pd.DataFrame, is_regression: bool, predict: Callable[..., Any]) -> dict[str, float]:
    """`predict(X, y, X_test)` gives the mean and quantiles, or the probabilities of the sorted classes."""
    X, y = table.drop(columns="fold").iloc[:, :-1], table.iloc[:, -1]
    tests = [np.flatnonzero(table["fold"] == fold) for fold in table["fold"].unique()]
    found = [predict(X.drop(index=test), y.drop(index=test), X.iloc[test]) for test in tests]
    truth = y.to_numpy()[np.concatenate(tests)]
    if is_regression:
        means, quantiles = zip(*found, strict=True)
        return regression_scores(truth, np.concatenate(means), None if quantiles[0] is None else np.vstack(quantiles))
    chances = np.vstack(found)[np.arange(len(y)), np.unique(truth, return_inverse=True)[1]]
    return {"log_loss": float(-np.log(np.maximum(chances, 1e-6)).mean())}


def our_scores(table: pd.DataFrame, is_regression: bool, name: str) -> dict[str, Any]:
    seconds, chosen = [], []

    def predict(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Any:
        began = time.process_time()
        model = OURS[name][not is_regression](random_state=0).fit(X, y)
        seconds.append(time.process_time() - began)
        chosen.append(model.likelihood_)
        predictive = model.predictive(X_test)
        return (predictive.mean, predictive.quantile(LEVELS).T) if is_regression else predictive.proba

    scores = cross_scores(table, is_regression, predict)
    return scores | {"seconds": np.mean(seconds), "likelihood": "/".join(dict.fromkeys(chosen))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--model", choices=list(OURS), default="1hnbkm")
    parser.add_argument("--rerun-peers", action="store_true")
    arguments, folder = parser.parse_args(), Path(os.environ["BAYESELM_DATA"]) / "field"
    warnings.simplefilter("ignore", be.DataWarning)
    tasks = pd.read_csv(folder / "tables.csv", index_col="table")["task"]
    stored, rows = pd.read_csv(folder / "scores.csv").query("model in @PEERS"), {}
    for name in arguments.tables or tasks.index:
        table, is_regression = pd.read_csv(next(folder.glob(f"{name}.csv*"))), tasks[name] == "regression"
        peers = stored[stored["table"] == name]
        if arguments.rerun_peers:
            recipes = REGRESSORS if is_regression else CLASSIFIERS
            peers = pd.DataFrame([cross_scores(table, is_regression, recipe) for recipe in recipes.values()])
        ours = our_scores(table, is_regression, arguments.model)
        rows[name] = ours | {metric: ours[metric] / peers[metric].min() for metric in METRICS if metric in ours}
    results = pd.DataFrame(rows).T.infer_objects()
    ratios = [metric for metric in METRICS if metric in results]
    results.loc["mean"] = results.mean(numeric_only=True).to_dict() | np.exp(np.log(results[ratios]).mean()).to_dict()
    print("Scores are ratios to the best peer's on each table, and their mean is geometric.")
    print(results.to_string(float_format="{:.3f}".format, na_rep=""))


if __name__ == "__main__":
    main()

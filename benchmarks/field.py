"""The default kernel machine against the best of four peers, on ordinary tables.

Each table has a `fold` column: a model is trained on one fold and tested on the other, both ways. The peers' scores
are read from scores.csv beside the tables, or measured again with --rerun-peers.

    python benchmarks/field.py [--rerun-peers] [--model belm] [table ...]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from field_peers import CLASSIFIERS, LEVELS, REGRESSORS
from shared import data_folder, show

import bayeselm as be

PEERS = {"catboost": "CatBoost", "ngboost": "NGBoost", "forest": "forest", "linear": "linear"}
METRICS = {"crps": "CRPS", "interval_score": "Interval score", "rmse": "RMSE", "log_loss": "Log loss"}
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
        "cover": float(inside.mean()),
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
        model = OURS[name][not is_regression](progress=False, random_state=0).fit(X, y)
        seconds.append(time.process_time() - began)
        chosen.append(model.likelihood_)
        predictive = model.predictive(X_test)
        return (predictive.mean, predictive.quantile(LEVELS).T) if is_regression else predictive.proba

    scores = cross_scores(table, is_regression, predict)
    return scores | {"seconds": np.mean(seconds), "likelihood": "/".join(dict.fromkeys(chosen))}


def report(ours: pd.DataFrame, peers: pd.DataFrame) -> None:
    """`ours` is by table, and `peers` by table and model."""
    metrics = [metric for metric in METRICS if metric in ours]
    best = peers[metrics].groupby("table").min().loc[ours.index]
    ratios, columns = ours[metrics].astype(float) / best, [METRICS[metric] for metric in metrics]

    def cell(name: str, metric: str) -> str:
        if np.isnan(ratio := ratios.loc[name, metric]):
            return ""
        return f"{ratio:.2f}" if ratio < 1.005 else f"**{ratio:.2f}** ({PEERS[peers.loc[name, metric].idxmin()]})"

    rows = [[name, ours.loc[name, "likelihood"], *(cell(name, metric) for metric in metrics)] for name in ours.index]
    covers = ours["cover"].astype(float) if "cover" in ours else pd.Series(np.nan, ours.index)
    rows = [[*row, f"{cover:.0%}".replace("nan%", "")] for row, cover in zip(rows, covers, strict=True)]
    rows.append(["Geometric mean", "", *(f"{value:.3f}" for value in np.exp(np.log(ratios).mean())), ""])
    show("Ratios to the best peer on each table", ["Table", "Likelihood", *columns, "Coverage"], rows, text_columns=2)
    rows = []
    for peer, title in PEERS.items():
        means = np.exp(np.log(ours[metrics].astype(float) / peers.xs(peer, level="model")[metrics]).mean())
        rows.append([title, *(f"{value:.2f}".replace("nan", "") for value in means)])
    show("Geometric mean ratios to each peer", ["Peer", *columns], rows)
    print(ours.drop(columns=[*metrics, "likelihood"]).astype(float).mean().round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--model", choices=list(OURS), default="1hnbkm")
    parser.add_argument("--rerun-peers", action="store_true")
    arguments, folder = parser.parse_args(), data_folder() / "field"
    warnings.simplefilter("ignore", be.DataWarning)
    tasks = pd.read_csv(folder / "tables.csv", index_col="table")["task"]
    peers, ours = pd.read_csv(folder / "scores.csv").query(f"model in {list(PEERS)}").set_index(["table", "model"]), {}
    for name in arguments.tables or tasks.index:
        table, is_regression = pd.read_csv(next(folder.glob(f"{name}.csv*"))), tasks[name] == "regression"
        for peer, recipe in (REGRESSORS if is_regression else CLASSIFIERS).items() if arguments.rerun_peers else ():
            peers.loc[(name, peer)] = pd.Series(cross_scores(table, is_regression, recipe))
        ours[name] = our_scores(table, is_regression, arguments.model)
    report(pd.DataFrame(ours).T, peers)


if __name__ == "__main__":
    main()

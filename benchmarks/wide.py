"""The default kernel machine on many small regression tables, worst tables first.

Each table is trained on its first rows and tested on the rest. Scores are ratios to the best of three peers, which
are read from scores.csv beside the tables.

    python benchmarks/wide.py [--model belm] [--jobs 2] [--every 3] [--save FILE] [table ...]
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from field import METRICS, OURS, regression_scores
from field_peers import LEVELS
from joblib import Parallel, delayed
from shared import data_folder, show

SCORES = ["crps", "interval_score", "rmse"]


def measure(name: str, n_train: int, kind: str) -> dict[str, Any]:
    table = pd.read_csv(next((data_folder() / "wide").glob(f"{name}.csv*")))
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    make = OURS[kind][0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        make(5, likelihood="gaussian").fit(np.arange(9.0)[:, None], np.arange(9.0) % 4)  # Loads PyMC, off the clock.
        began = time.process_time()
        try:
            model = make(progress=False, random_state=0).fit(X[:n_train], y[:n_train])
        except np.linalg.LinAlgError:
            return {"table": name, "likelihood": "crashed"}
        seconds, predictive = time.process_time() - began, model.predictive(X[n_train:])
        scores = regression_scores(y[n_train:].to_numpy(), predictive.mean, predictive.quantile(LEVELS).T)
        total = model.predict(X[:n_train]).sum() / y[:n_train].sum() if y.min() >= 0 else np.nan
        low, high = np.quantile(predictive.sample(400, random_state=0).sum(axis=1), [0.05, 0.95])
    scores["total_is_held"] = float(low <= y[n_train:].sum() <= high)
    return scores | {"table": name, "likelihood": model.likelihood_, "seconds": seconds, "total": total}


def report(ours: pd.DataFrame, peers: pd.DataFrame, n_shown: int = 15) -> None:
    ratios = ours[SCORES] / peers.groupby("table")[SCORES].min().loc[ours.index]
    worst = ratios.max(axis=1).sort_values(ascending=False, na_position="first").index[:n_shown]
    rows = [
        [
            name,
            ours.loc[name, "likelihood"],
            *(f"{ratio:.2f}" for ratio in ratios.loc[name]),
            f"{ours.loc[name, 'cover']:.0%}",
        ]
        for name in worst
    ]
    means = np.exp(np.log(ratios).mean())
    rows.append(["Geometric mean", "", *(f"{mean:.3f}" for mean in means), f"{ours['cover'].mean():.0%}"])
    header = ["Table", "Likelihood", *(METRICS[score] for score in SCORES), "Coverage"]
    show(f"Ratios to the best peer, on {len(ours)} tables", header, rows, text_columns=2)
    print(f"Crashed: {ours['rmse'].isna().sum()}")
    print(f"Above 1.5 in any score: {(ratios > 1.5).any(axis=1).sum()}")
    print(f"Above 1.1 in RMSE: {(ratios['rmse'] > 1.1).sum()}")
    print(f"Covering under 85%: {(ours['cover'] < 0.85).sum()}")
    print(f"Predicted over actual training total: {ours['total'].min():.2f} to {ours['total'].max():.2f}")
    print(f"Test totals inside their 90% interval: {ours['total_is_held'].mean():.0%}")
    print(f"CPU seconds a fit, in the geometric mean: {np.exp(np.log(ours['seconds']).mean()):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--model", choices=list(OURS), default="1hnbkm")
    parser.add_argument("--jobs", type=int, default=1, help="tables fitted at once")
    parser.add_argument("--every", type=int, default=1, help="take only every nth table")
    parser.add_argument("--save", help="a CSV file for each table's scores")
    arguments, folder = parser.parse_args(), data_folder() / "wide"
    sizes = pd.read_csv(folder / "tables.csv", index_col="table")["train"]
    names = arguments.tables or sizes.index[:: arguments.every]
    found = Parallel(arguments.jobs)(delayed(measure)(name, sizes[name], arguments.model) for name in names)
    ours = pd.DataFrame(found).set_index("table")
    if arguments.save:
        ours.to_csv(arguments.save)
    report(ours, pd.read_csv(folder / "scores.csv").query("model in ['catboost', 'forest', 'linear']"))


if __name__ == "__main__":
    main()

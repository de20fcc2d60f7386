"""The default kernel machine on TabArena's tables, against untuned CatBoost on the same splits.

The error is the RMSE, 1 − AUC for two classes, or the log loss for more. CatBoost's errors and TabArena's
published figures are read from tables.csv beside the tables. `--timed` also fits CatBoost, to compare CPU times.

    python benchmarks/arena.py [--size small|large] [--timed] [--jobs 2] [--save FILE] [table ...]
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from shared import data_folder, peak_memory, show
from sklearn.metrics import log_loss, roc_auc_score

import bayeselm as be

LARGE_ROWS = 2_000


def measure(table: pd.DataFrame, task: str, fold: int) -> dict[str, Any]:
    X, y, test = table.iloc[:, 1:-1], table.iloc[:, -1], table["fold"] == fold
    make = be.KernelMachineRegressor if task == "regression" else be.KernelMachineClassifier
    began = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = make(progress=False, random_state=0).fit(X[~test], y[~test])
        found = {"cpu_seconds": time.process_time() - began}
        predictive, truth = model.predictive(X[test]), y[test].to_numpy()
    if task == "binary":
        return found | {"error": 1.0 - roc_auc_score(truth == model.classes_[1], predictive.proba[:, 1])}
    if task == "multiclass":
        return found | {"error": log_loss(truth, predictive.proba, labels=model.classes_)}
    low, high = predictive.interval(0.9)
    return found | {
        "error": np.sqrt(np.mean((predictive.mean - truth) ** 2)),
        "cover": np.mean((low <= truth) & (truth <= high)),
        "total": predictive.mean.sum() / truth.sum(),
    }


def catboost_seconds(table: pd.DataFrame, task: str) -> float:
    from catboost import CatBoostClassifier, CatBoostRegressor

    rows = table[table["fold"] != 0]
    X, y = rows.iloc[:, 1:-1], rows.iloc[:, -1]
    text = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    make = CatBoostRegressor if task == "regression" else CatBoostClassifier
    model, began = make(verbose=0, thread_count=1, allow_writing_files=False, cat_features=text), time.process_time()
    model.fit(X.fillna(dict.fromkeys(text, "")).astype(dict.fromkeys(text, str)), y)
    return time.process_time() - began


def measure_table(name: str, about: pd.Series, is_timed: bool) -> pd.Series:
    be.KernelMachineClassifier(progress=False).fit(np.arange(30.0)[:, None], np.arange(30) % 2)  # Loads the libraries.
    table = pd.read_csv(next((data_folder() / "arena").glob(f"{name}.csv*")))
    found = pd.DataFrame([measure(table, about["task"], fold) for fold in range(about["folds"])]).mean()
    found["memory"] = peak_memory()
    if is_timed:
        found["time_ratio"] = found["cpu_seconds"] / catboost_seconds(table, about["task"])
    print(f"{name}: {found['error'] / about['catboost']:.3f}, in {found['cpu_seconds']:.0f} CPU s", flush=True)
    return found.rename(name)


def report(tables: pd.DataFrame, title: str) -> None:
    ratios = pd.DataFrame(
        {
            "Ours": tables["error"] / tables["catboost"],
            "TabPFN-3, published": tables["published_tabpfn3"] / tables["published_catboost"],
            "CPU seconds": tables["cpu_seconds"],
            "Over CatBoost's": tables.get("time_ratio", np.nan),
        }
    )
    ratios = ratios.dropna(axis=1).sort_values("Ours", ascending=False)
    rows = [[name, f"{tables['train'][name]:,}", *(f"{x:.2f}" for x in row)] for name, row in ratios.iterrows()]
    rows.append(["Geometric mean", "", *(f"{x:.3f}" for x in np.exp(np.log(ratios).mean()))])
    show(title, ["Table", "Training rows", *ratios.columns], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--size", choices=["small", "large"])
    parser.add_argument("--timed", action="store_true")
    parser.add_argument("--jobs", type=int, default=1, help="tables fitted at once")
    parser.add_argument("--save", help="a CSV file for each table's figures")
    arguments, folder = parser.parse_args(), data_folder() / "arena"
    tables = pd.read_csv(folder / "tables.csv", index_col="table")
    tables["size"] = np.where(tables["train"] > LARGE_ROWS, "large", "small")
    tables = tables.loc[arguments.tables or tables.index].sort_values("train")
    tables = tables[tables["size"] == arguments.size] if arguments.size else tables
    found = Parallel(arguments.jobs)(delayed(measure_table)(*each, arguments.timed) for each in tables.iterrows())
    tables = tables.join(pd.DataFrame(found))
    if arguments.save:
        tables.to_csv(arguments.save)
    for size, some in tables.groupby("size"):
        report(some, f"Error over CatBoost's, on the {size} tables")
    if "cover" in tables:
        print(f"90% intervals cover {tables['cover'].mean():.1%} on the regression tables, on average.")
        print(f"Predicted over actual test total: {tables['total'].min():.3f} to {tables['total'].max():.3f}")
    print(f"Peak memory: {tables['memory'].max():.1f} GB")


if __name__ == "__main__":
    main()

"""The default kernel machine on five kinds of study, against the best peer on each table, worst tables first.

Each folder of studies/ holds tables, a tables.csv that describes them and a scores.csv with the peers' scores. A
table is trained on fold 0 and tested on each other fold.

    python benchmarks/studies.py [--jobs 2] [--save FOLDER] [ahead beyond classes grouped survival]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from field import METRICS, regression_scores
from field_peers import LEVELS
from joblib import Parallel, delayed
from scipy import stats
from shared import data_folder, show

import bayeselm as be

RATIOS = METRICS | {"brier": "Brier score"}
AVERAGES = {"cover": "Coverage", "gap": "Gap from Kaplan-Meier"}
N_SHOWN = 10
LOG_LOSS_OFFSET = 0.05
"""Added so that a table which every model all but solves does not decide a ratio."""
LEAST_SHARE_UNCENSORED = 0.05


def regressor():
    return be.KernelMachineRegressor(progress=False, random_state=0)


def scores_of_numbers(predictive, y):
    quantiles = predictive.quantile(LEVELS).T
    # An outcome that equals an end of its interval, but for rounding, lies inside it.
    quantiles += 1e-6 * np.abs(quantiles) * np.sign(LEVELS - 0.5)
    is_finite = np.isfinite(quantiles).all() and np.isfinite(predictive.mean).all()
    return regression_scores(y.to_numpy(), predictive.mean, quantiles) | {"is_finite": is_finite}


def numbers(X, y, tests, about):
    model = regressor().fit(X, y)
    return [scores_of_numbers(model.predictive(X_test), y_test) for X_test, y_test in tests]


def grouped(X, y, tests, about):
    factors = about["groups"].split()
    model = regressor().fit(X.drop(columns=factors), y, groups=X[factors])
    return [
        scores_of_numbers(model.predictive(X_test.drop(columns=factors), groups=X_test[factors]), y_test)
        for X_test, y_test in tests
    ]


def classes(X, y, tests, about):
    model = be.KernelMachineClassifier(progress=False, random_state=0).fit(X, y)
    chances = [np.exp(model.predictive(X_test).logpdf(y_test)) for X_test, y_test in tests]
    return [{"log_loss": LOG_LOSS_OFFSET - np.log(np.maximum(each, 1e-6)).mean()} for each in chances]


def kaplan_meier(times, is_censored):
    return stats.ecdf(stats.CensoredData.right_censored(times, is_censored)).sf.evaluate


def scores_of_survival(predictive, times, is_censored, horizons):
    """Brier's score, with each known outcome weighted by the inverse of its chance of being known."""
    curves = 1.0 - np.column_stack([predictive.cdf(horizon) for horizon in horizons])
    uncensored = kaplan_meier(times, ~is_censored)
    at_event, at_horizon = (
        np.maximum(uncensored(at), LEAST_SHARE_UNCENSORED) for at in (times - 1e-9 * times, horizons)
    )
    is_alive = times[:, None] > horizons
    has_died = ~is_alive & ~is_censored[:, None]
    errors = has_died * curves**2 / at_event[:, None] + is_alive * (1.0 - curves) ** 2 / at_horizon
    return {
        "brier": errors.mean(),
        "gap": np.abs(curves.mean(axis=0) - kaplan_meier(times, is_censored)(horizons)).max(),
    }


def survival(X, y, tests, about):
    is_censored = X["censored"].astype(bool)
    model = regressor().fit(X.drop(columns="censored"), y, censored=is_censored)
    # Just after the deciles of the training events, so that tied times fall on one side.
    horizons = np.unique(np.quantile(y[~is_censored], np.arange(1, 9) / 10, method="lower")) * (1.0 + 1e-6)
    return [
        scores_of_survival(model.predictive(X_test), y_test.to_numpy(), X_test["censored"].to_numpy(bool), horizons)
        for X_test, y_test in tests
    ]


STUDIES = {"ahead": numbers, "beyond": numbers, "classes": classes, "grouped": grouped, "survival": survival}


def measure(study, name, about):
    table = pd.read_csv(next((data_folder() / "studies" / study).glob(f"{name}.csv*")))
    train, *tests = ((rows.iloc[:, 1:-1], rows.iloc[:, -1]) for _, rows in table.groupby("fold"))
    with warnings.catch_warnings(action="ignore"):
        found = STUDIES[study](*train, tests, about)
    return [
        scores | {"table": name, "fold": fold} for fold, scores in zip(sorted({*table["fold"]})[1:], found, strict=True)
    ]


def report(title, ours, peers):
    ratios = ours.filter(RATIOS)
    best = peers.groupby("table")[ratios.columns].min().loc[ours.index]
    ratios /= best
    averages = ours.filter(AVERAGES)
    table = ratios.join(averages).loc[ratios.max(axis=1).sort_values(ascending=False, na_position="first").index]
    table = table.head(N_SHOWN)
    means = np.exp(np.log(ratios).where(best > 0.0, 0.0).sum(skipna=False) / (best > 0.0).sum())
    table.loc["All tables"] = pd.concat([means, averages.mean()])
    rows = [[name, *(f"{value:.3f}" for value in row)] for name, row in table.iterrows()]
    show(
        f"{title}: ratios to the best peer, on {len(ours)} tables",
        ["Table", *table.rename(columns=RATIOS | AVERAGES)],
        rows,
    )
    for name, score in best.stack().loc[lambda scores: scores == 0.0].index:
        print(f"Left out of the mean {RATIOS[score]}, since a peer's is exactly zero: {name}")
    if "is_finite" in ours:
        print(f"With an infinite mean or quantile: {(~ours['is_finite']).sum()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--jobs", type=int, default=1, help="tables fitted at once")
    parser.add_argument("--save", type=Path, help="a folder for each study's scores")
    arguments = parser.parse_args()
    for study in arguments.studies:
        folder = data_folder() / "studies" / study
        tables, peers = pd.read_csv(folder / "tables.csv", index_col="table"), pd.read_csv(folder / "scores.csv")
        found = Parallel(arguments.jobs)(delayed(measure)(study, name, about) for name, about in tables.iterrows())
        ours = pd.DataFrame([scores for each in found for scores in each]).set_index("table")
        if arguments.save:
            arguments.save.mkdir(parents=True, exist_ok=True)
            ours.to_csv(arguments.save / f"{study}.csv")
        for fold, own in ours.groupby("fold"):
            report(f"{study}, fold {fold}", own, peers[peers["fold"] == fold])


if __name__ == "__main__":
    main()

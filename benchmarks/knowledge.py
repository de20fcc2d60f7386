"""Censoring, trials, a known direction, subjects and seasons, each on a real table against the usual tool."""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from lifelines import CoxPHFitter, LogNormalAFTFitter
from lifelines.datasets import load_gbsg2
from lifelines.utils import concordance_index
from shared import data_folder, show
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import KFold

import bayeselm as be


def default(**options):
    return be.KernelMachineRegressor(progress=False, random_state=0, **options)


def over_folds(table, scores):
    """The mean of `scores(train, test)` over five folds."""
    folds = KFold(5, shuffle=True, random_state=0).split(table)
    return np.mean([scores(table.iloc[train], table.iloc[test]) for train, test in folds], axis=0)


def censoring():
    def scores(train, test):
        inputs, has_event = list(train.columns.drop(["time", "cens"])), test["cens"] == 1
        ours = default().fit(train[inputs], train["time"], censored=train["cens"] == 0).predictive(test[inputs])
        cox, aft = (kind().fit(train, "time", "cens") for kind in (CoxPHFitter, LogNormalAFTFitter))
        return (
            concordance_index(test["time"], ours.quantile(0.5), has_event),
            concordance_index(test["time"], -cox.predict_partial_hazard(test), has_event),
            np.where(has_event, ours.logpdf(test["time"]), np.log1p(-ours.cdf(test["time"]))).mean(),
            aft.score(test),
        )

    found = over_folds(pd.get_dummies(load_gbsg2(), drop_first=True, dtype=float), scores)
    yield "Censoring", "GBSG2", "Cox", "Concordance", *found[:2]
    yield "Censoring", "GBSG2", "Log-normal AFT", "Log score", *found[2:]


def trials():
    def scores(train, test):
        inputs, counts = list(train.columns[2:14]), ["NABOVE", "NBELOW"]
        tested, new = (each[counts].sum(axis=1) for each in (train, test))
        ours = default(likelihood="binomial").fit(train[inputs], train["NABOVE"], exposure=tested)
        glm = sm.GLM(train[counts], sm.add_constant(train[inputs]), sm.families.Binomial()).fit()
        shares = ours.predict(test[inputs], exposure=new) / new, glm.predict(sm.add_constant(test[inputs]))
        return [rmse(test["NABOVE"] / new, each) for each in shares]

    yield "Trials", "STAR 98", "Binomial GLM", "RMSE of the share", *over_folds(sm.datasets.star98.load().data, scores)


def direction():
    rising = dict.fromkeys(["livingArea", "landValue", "lotSize", "bathrooms"], 1)
    trees = HistGradientBoostingRegressor(
        learning_rate=0.03, max_iter=1_000, max_leaf_nodes=8, early_stopping=True, monotonic_cst=rising, random_state=0
    )

    def scores(train, test):
        X, new = (each.drop(columns=["fold", "price"]) for each in (train, test))
        models = default(monotonic_cst=rising), trees
        return [rmse(test["price"], each.fit(X, train["price"]).predict(new)) for each in models]

    table = pd.get_dummies(pd.read_csv(next((data_folder() / "field").glob("SaratogaHouses.csv*"))), drop_first=True)
    yield "Direction", "SaratogaHouses", "Monotone boosting", "RMSE", *over_folds(table, scores)


def subjects():
    """Every other chick's weights after day 12, from its earlier ones and the other chicks."""
    table = pd.read_csv(data_folder() / "extra" / "chick_weight.csv.gz").astype({"Diet": str})
    is_test = (table["Time"] > 12) & (table["Chick"] % 2 == 0)
    train, test, inputs = table[~is_test], table[is_test], ["Time", "Diet"]
    ours = default().fit(train[inputs], train["weight"], groups=train["Chick"])
    curve = "Time + I(Time ** 2 / 20)"
    mixed = smf.mixedlm(f"weight ~ ({curve}) * Diet", train, groups="Chick", re_formula=curve).fit()
    effects = np.array([mixed.random_effects[chick] for chick in test["Chick"]])
    theirs = mixed.predict(test) + (effects * np.vander(test["Time"], 3, increasing=True) / [1, 1, 20]).sum(axis=1)
    errors = (rmse(test["weight"], each) for each in (ours.predict(test[inputs], groups=test["Chick"]), theirs))
    yield "Subjects", "ChickWeight", "Mixed model, quadratic in time", "RMSE", *errors


def seasons():
    """The last two years, from the date alone."""
    table = pd.read_csv(data_folder() / "wide" / "mosaicData-Births.csv.gz")
    table["date"] = pd.to_datetime(table[["year", "month"]].assign(day=table["day_of_month"]))
    train, test = (table[(table["year"] > table["year"].max() - 2) == side] for side in (False, True))
    ours = default().fit(train[["date"]], train["births"]).predict(test[["date"]])
    formula = "births ~ cr(year, df=5, constraints='center') + wday + C(month)"
    theirs = smf.glm(formula, train, family=sm.families.Poisson()).fit().predict(test)
    errors = (rmse(test["births"], each) for each in (ours, theirs))
    yield "Seasons", "US births", "Poisson GLM: spline, weekday, month", "RMSE", *errors


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = [row for part in (censoring, trials, direction, subjects, seasons) for row in part()]
    rows = [[*row[:4], *(f"{value:,.5g}" for value in row[4:])] for row in found]
    show("What the user knows", ["Knowledge", "Table", "Peer", "Score", "Ours", "The peer's"], rows, text_columns=4)

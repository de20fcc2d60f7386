"""Generated tables, and the estimators to run on them."""

import numpy as np
import pandas as pd
import pytest

import bayeselm as be

REGRESSORS = [be.ELMRegressor, be.BayesianELMRegressor, be.KernelMachineRegressor]
CLASSIFIERS = [be.ELMClassifier, be.BayesianELMClassifier, be.KernelMachineClassifier]
BAYESIAN_REGRESSORS = REGRESSORS[1:]
SHORT_RUN = {
    "inference": "nuts",
    "progress": False,
    "sampler_kwargs": {"draws": 60, "tune": 60, "chains": 2, "cores": 1},
}

each_regressor = pytest.mark.parametrize("kind", REGRESSORS)
each_classifier = pytest.mark.parametrize("kind", CLASSIFIERS)
each_estimator = pytest.mark.parametrize("kind", REGRESSORS + CLASSIFIERS)
each_bayesian_regressor = pytest.mark.parametrize("kind", BAYESIAN_REGRESSORS)


def waves(n=80, seed=0, noise=0.1):
    """Two inputs that matter, and a third that does not."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 3))
    return X, np.sin(1.5 * X[:, 0]) + 0.4 * X[:, 1] ** 2 + noise * rng.normal(size=n)


def labelled(y):
    return np.where(y > 1.0, "high", np.where(y > 0.0, "middle", "low"))


def sample_for(kind, n=80, seed=0):
    X, y = waves(n, seed)
    return X, labelled(y) if kind in CLASSIFIERS else y


def messy(n=120, seed=0):
    """A table with a text column, empty cells, a date and an identifier."""
    X, y = waves(n, seed)
    rng = np.random.default_rng(seed + 100)
    site = rng.choice(["north", "south", "west"], n)
    frame = pd.DataFrame(
        {"depth": X[:, 0], "flow": np.where(rng.random(n) < 0.05, np.nan, 1e4 * X[:, 1]), "site": site}
    )
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, n), unit="D")
    frame["code"] = [f"s{seed}-{row:04}" for row in range(n)]
    return frame, pd.Series(y + (site == "west"), name="yield")


def answers(model, X):
    """Everything that a model says about X, as one array."""
    return model.predict_proba(X) if hasattr(model, "classes_") else np.array(model.predict(X, return_std=True))

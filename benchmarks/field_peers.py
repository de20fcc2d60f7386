"""The untuned peers of the field benchmark. Each takes (X, y, X_test), and imports its library when called."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

LEVELS = np.arange(0.01, 1.0, 0.02)


def _encoded(X: pd.DataFrame, X_test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=text).fit(X)
    return encoder.transform(X), encoder.transform(X_test)


def _catboost(kind: str, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    import catboost

    text = X.select_dtypes(exclude="number").columns.tolist()
    X, X_test = (part.fillna(dict.fromkeys(text, "")).astype(dict.fromkeys(text, str)) for part in (X, X_test))
    model = getattr(catboost, kind)(cat_features=text, random_seed=0, verbose=False, allow_writing_files=False)
    return model.fit(X, y), X_test


def _ngboost(model: Any, Z: np.ndarray, y: np.ndarray) -> Any:
    return model.set_params(n_estimators=2_000, early_stopping_rounds=50, random_state=0, verbose=False).fit(Z, y)


def catboost_values(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Any:
    model, X_test = _catboost("CatBoostRegressor", X, y, X_test)
    return model.predict(X_test), None


def forest_values(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Any:
    from quantile_forest import RandomForestQuantileRegressor

    Z, Z_test = _encoded(X, X_test)
    model = RandomForestQuantileRegressor(200, min_samples_leaf=3, max_samples_leaf=None, random_state=0).fit(Z, y)
    return model.predict(Z_test, quantiles="mean"), model.predict(Z_test, quantiles=list(LEVELS))


def linear_values(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Any:
    Z, Z_test = _encoded(X, X_test)
    mean, std = BayesianRidge().fit(Z, y).predict(Z_test, return_std=True)
    return mean, norm.ppf(LEVELS, mean[:, None], std[:, None])


def ngboost_values(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Any:
    from ngboost import NGBRegressor

    Z, Z_test = _encoded(X, X_test)
    normal = _ngboost(NGBRegressor(), Z, y.to_numpy()).pred_dist(Z_test).params
    return normal["loc"], norm.ppf(LEVELS, normal["loc"][:, None], normal["scale"][:, None])


def catboost_classes(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> np.ndarray:
    model, X_test = _catboost("CatBoostClassifier", X, y, X_test)
    return model.predict_proba(X_test)


def forest_classes(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> np.ndarray:
    Z, Z_test = _encoded(X, X_test)
    return RandomForestClassifier(300, min_samples_leaf=2, random_state=0).fit(Z, y).predict_proba(Z_test)


def linear_classes(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> np.ndarray:
    Z, Z_test = _encoded(X, X_test)
    return LogisticRegressionCV(scoring="neg_log_loss", max_iter=2_000).fit(Z, y).predict_proba(Z_test)


def ngboost_classes(X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> np.ndarray:
    from ngboost import NGBClassifier
    from ngboost.distns import k_categorical

    (Z, Z_test), (classes, codes) = _encoded(X, X_test), np.unique(y, return_inverse=True)
    return _ngboost(NGBClassifier(Dist=k_categorical(len(classes))), Z, codes).predict_proba(Z_test)


REGRESSORS = {"catboost": catboost_values, "forest": forest_values, "linear": linear_values, "ngboost": ngboost_values}
CLASSIFIERS = {
    "catboost": catboost_classes,
    "forest": forest_classes,
    "linear": linear_classes,
    "ngboost": ngboost_classes,
}

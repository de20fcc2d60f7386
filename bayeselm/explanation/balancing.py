"""Weights under which the rows that have one value of an input resemble all the rows."""

import warnings

import numpy as np
from scipy import linalg
from scipy.special import expit
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression

from ..linalg.arrays import Array, Indices, Mask

N_FOLDS = 5
RARE = 0.05
"""A propensity below this share of the average one means that hardly any such row has the value."""

_PENALTIES = (100.0, 10.0, 1.0, 0.1)
_N_CURVED_FEATURES = 50


def fold_numbers(units: Indices, labels: np.ndarray) -> Indices:
    """A fold for each row. Rows of one unit share a fold, and the labels are spread evenly over the folds."""
    means = np.bincount(units, labels) / np.bincount(units)
    order = np.lexsort((np.random.default_rng(0).random(len(means)), means))
    return (np.argsort(order) % N_FOLDS)[units]


def propensities(Z: Array, has_value: Mask, units: Indices) -> Array:
    """Each row's chance of having the value, given its other inputs Z, as learned from the other folds.

    It is the best of a constant, as in a randomised trial, and of straight and curved logistic regressions.
    """
    candidates = [np.full(len(Z), has_value.mean())]
    if Z.shape[1] and min(len(np.unique(units[side])) for side in (has_value, ~has_value)) >= N_FOLDS:
        bumps = Nystroem(gamma=0.5 / Z.shape[1], n_components=min(_N_CURVED_FEATURES, len(Z)), random_state=0)
        folds = fold_numbers(units, has_value)
        for features in (Z, np.hstack([Z, Z**2 / 2.0, 3.0 * bumps.fit_transform(Z)])):
            # On a small table, checking the arguments would take longer than the fits.
            with config_context(assume_finite=True, skip_parameter_validation=True):
                candidates += _logistic_path(features, has_value, folds)
    chances = np.clip(candidates, 1e-6, 1.0 - 1e-6)
    return chances[np.log(np.where(has_value, chances, 1.0 - chances)).sum(axis=1).argmax()]


def _logistic_path(features: Array, labels: Mask, folds: Indices) -> list[Array]:
    """Out-of-fold probabilities under each penalty."""
    found = np.full((len(_PENALTIES), len(labels)), labels.mean())
    for fold in np.unique(folds):
        test, model = folds == fold, LogisticRegression(tol=1e-3)
        if labels[~test].all() or not labels[~test].any():
            continue
        for chances, penalty in zip(found, _PENALTIES, strict=True):
            scaled = features / np.sqrt(penalty)  # The name of the penalty differs between versions of scikit-learn.
            # A fit that stops short is judged on the held-out rows like any other.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(scaled[~test], labels[~test])
            chances[test] = expit(scaled[test] @ model.coef_[0] + model.intercept_)
    return list(found)


def calibrated(weights: Array, features: Array, wanted: Array) -> Array:
    """The nearest weights that add up to one and bring the features' means close to `wanted`.

    This is a survey's regression (GREG) calibration. It removes the imbalance that estimated propensities leave. The
    ridge, of one row for each feature, makes it give way where the features are many and the rows few.
    """
    weights = weights / weights.sum()
    if not features.shape[1]:
        return weights
    means = weights @ features
    offsets = features - means
    ridge = features.shape[1] * (weights @ weights) * np.eye(features.shape[1])
    slopes = linalg.solve((offsets.T * weights) @ offsets + ridge, wanted - means, assume_a="pos")
    return weights * (1.0 + offsets @ slopes)

"""Calibrating a fit, once, on rows that are each predicted from the others."""

import numpy as np
from scipy.optimize import minimize_scalar

from ..data.rows import EncodedRows
from ..data.targets import class_codes, class_scores
from ..likelihoods.class_link import ClassLink, Link, ProbitLink
from ..likelihoods.forecast import Forecast
from ..linalg.arrays import Indices
from ..readouts.base import Readout
from .least_squares import validation_rows
from .training import LEARNING_ROWS, Training

_WIDENING_WIDTH = 0.5
"""Of a normal prior on its logarithm."""


def best_widening(forecast: Forecast, rows: EncodedRows, least: float = 1.0) -> float:
    """The factor on every variance that suits the held-out rows best."""
    is_exact = slice(None) if rows.censored is None else rows.censored[:, 0] == 0
    if forecast.likelihood.scale is None or (rows.censored is not None and rows.censored.any()):
        return 1.0

    def loss(log_factor: float) -> float:
        scores = np.fmax(forecast.widened(np.exp(log_factor)).log_densities(rows.Y)[0, is_exact], -1e3)
        return 0.5 * (log_factor / _WIDENING_WIDTH) ** 2 - scores.sum()

    return float(np.exp(minimize_scalar(loss, bounds=(np.log(least), 7.0), options={"xatol": 0.01}).x))


def fit_link(readout: Readout, training: Training, counts: Indices) -> Link:
    """From a classifier's forecasts to probabilities. For a probit this is temperature scaling."""
    lead, known = readout.lead, readout.known_rows()
    if known is not None:
        rows = known
    elif lead.likelihood_name == "gaussian":
        rows = validation_rows(training.sample, are_classes=True)
    else:
        rows = training.subset(3 * LEARNING_ROWS)
    held_out, codes = readout.held_out(rows), class_codes(rows.Y)
    weights = np.ones((len(rows), 1)) if rows.weights is None else rows.weights
    if not held_out.likelihood.is_for_classes:
        return ClassLink.fit(class_scores(held_out.means[0]), held_out.latent_variances[0], codes, counts, weights)
    if lead.chains and known:
        return ProbitLink(np.zeros(len(counts)))
    return ProbitLink.fit(held_out, codes, counts, known is None, weights)

"""Calibrating a classifier's probabilities on rows that are each predicted from the others."""

import numpy as np

from ..likelihoods.class_link import ClassLink, Link, ProbitLink, class_codes, class_scores
from ..likelihoods.classes import ClassLikelihood
from ..likelihoods.forecast import Forecast
from ..linalg.arrays import Indices
from ..readouts.base import Readout
from ..readouts.latent import LatentReadout
from .least_squares import judges
from .training import LEARNING_ROWS, Training


def fit_link(readout: Readout, training: Training, counts: Indices, is_linear: bool) -> Link:
    is_probit = isinstance(readout, LatentReadout) and isinstance(readout.likelihood, ClassLikelihood)
    known = readout.known_rows() if is_probit else None
    if is_probit and (training.sample.groups is not None or (readout.chains and known)):
        return ProbitLink(np.zeros(len(counts)))
    if known is not None:
        rows = known
    elif readout.log_evidence is None:
        rows = judges(training.sample, are_classes=True)
    else:
        rows = training.subset(LEARNING_ROWS if is_linear else 3 * LEARNING_ROWS)
    held_out = readout.held_out(rows)
    assert isinstance(held_out, Forecast)
    if is_probit:
        return ProbitLink.fit(held_out, class_codes(rows.Y), counts, has_offsets=known is None)
    return ClassLink.fit(class_scores(held_out.means[0]), held_out.latent_variances[0], class_codes(rows.Y), counts)

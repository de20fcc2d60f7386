"""Carrying the hyperparameters' uncertainty into predictions, by the Laplace approximation at their optimum."""

from dataclasses import replace

import numpy as np

from ..model.density import Density
from ..readouts.latent import LatentReadout
from .trial import Trial

N_AVERAGED, MOST_ROWS_TO_AVERAGE = 12, 1_000
"""Draws of the scales that predictions average over. More rows leave too little doubt to repay the time."""


def averaging(readout: LatentReadout, trial: Trial) -> LatentReadout:
    """The draws come in opposite pairs, whose first-order errors cancel, and are the same in every fit.

    The likelihood's own parameters stay at their best. The noise that goes with the best scales is too small, as
    the residuals of any fit are, so it gets back the degrees of freedom that the scales took: n/(n − p).
    """
    graph = trial.graph
    density, mode, is_scale = Density(graph), graph.free(), ~np.isin(graph.labels, list(trial.own))
    root = density.covariance_root(mode)
    steps = np.random.default_rng(0).normal(size=(N_AVERAGED // 2, len(mode))) @ root.T * is_scale
    points = [graph.point_at(mode + side * step) for step in steps for side in (1.0, -1.0)]
    readout = replace(readout, averaged={name: np.array([point[name] for point in points]) for name in graph.point})
    if trial.likelihood.scale is None:
        return readout
    learned = 1.0 - density.prior_curvature(mode) * (root**2).sum(axis=1)
    share = np.clip(learned[is_scale].sum() / len(trial.rows), 0.0, 0.5)
    return replace(readout, widening=np.array([1.0 / (1.0 - share)]))

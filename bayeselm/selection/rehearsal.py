"""A rehearsal on a few thousand rows, which shows how a large table is best conditioned on.

A pilot's rows lie far apart, so its evidence cannot tell how rough the function is between close ones, nor whether
a transform that suits the density also suits the predictions. Rows that the pilot never saw can tell both.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..data.rows import EncodedRows
from ..kernels.base import Kernel
from ..likelihoods.continuous import Continuous, Gaussian
from ..linalg.arrays import Array
from ..readouts.latent import LatentReadout
from ..solvers.covariance import Design
from ..stages import stage
from .approximations import MOST_EXACT_ROWS, methods
from .conditioning import Route, given_all
from .likelihood import stopping_at_zero, with_varying_noise
from .training import Options, Training
from .trial import Trial, as_readout
from .widening import Validation

_ROWS, _JUDGES = 8_000, 1_200
_SIZES = {"neighbors": 32, "inducing": 1_000}
_LEVELS = np.linspace(0.1, 0.9, 5)
_TOLERANCE = 1.0


def open_route(trial: Trial, training: Training, approximation: str) -> Route:
    """Every method that suits this model and this table."""
    has_groups = training.sample.groups is not None
    tried = methods(training, approximation, trial.approximation.sites.variances.shape[1])
    if trial.model.is_linear and not (has_groups and tried == ("exact",)):
        # Many rows pin the weights down, whatever their prior.
        return Route(("weights",), False, training.count <= MOST_EXACT_ROWS)
    if has_groups and len(tried) > 1:
        return Route(("inducing",), False)  # Rows of one group would vouch for each other in a validation.
    return Route(tried, len(tried) > 1)


def planned(trial: Trial, training: Training, design: Design, options: Options, is_auto: bool) -> tuple[Trial, Route]:
    """The pilot's model or a better one, and its route to the whole table."""
    route = open_route(trial, training, options.approximation)
    if not route.was_chosen:
        return trial, route
    stage("Trying approximations")
    trial, is_local = _rehearsed(trial, training, design.roughest_kernel, is_auto, options.varying_noise)
    # Neighbours hardly depend on the scales, so the pilot's will do.
    return trial, Route(("neighbors",), True, False) if is_local else route


def _rehearsed(
    trial: Trial, training: Training, roughest: Kernel | None, is_auto: bool, varying_noise: bool | str
) -> tuple[Trial, bool]:
    """The pilot's model or a clearly better one, and whether neighbours are sure to beat inducing points.

    More rows only favour neighbours, since inducing points can hold no more detail.
    """
    rows = training.subset(_ROWS)
    cut = Training.of_rows(training.layers, rows, training.are_classes, training.coords)
    judges = rows[~np.isin(rows.positions, trial.rows.positions)].at_most(_JUDGES)

    def losses(candidate: Trial, method: str) -> Array:
        return _losses(given_all(as_readout(candidate), cut, method, _SIZES[method]), judges, training.are_classes)

    least = losses(trial, "neighbors")
    if losses(trial, "inducing")[:, 0].mean() < least[:, 0].mean():
        return trial, False
    for rival in _rivals(trial, roughest, is_auto, varying_noise):
        gains = least - (found := losses(rival, "neighbors"))
        standard = gains.mean(axis=0) / (gains.std(axis=0) + 1e-300) * np.sqrt(len(gains))
        if standard.max() > 2.0 and standard.min() > -1.0:  # Clearly better in one way, and no worse in the other.
            trial, least = rival, found
    return trial, True


def _rivals(trial: Trial, roughest: Kernel | None, is_auto: bool, varying_noise: bool | str) -> Iterator[Trial]:
    if roughest is not None:
        yield (trial := trial.with_kernel(roughest).optimised(_TOLERANCE))
    if is_auto and isinstance(trial.likelihood, Continuous) and trial.likelihood.is_warped:
        plain = replace(trial, noise=None, precisions=None).under(Gaussian().for_targets(trial.rows.Y))
        yield stopping_at_zero(with_varying_noise(plain.optimised(_TOLERANCE), varying_noise is True))


def _losses(readout: LatentReadout, rows: EncodedRows, are_classes: bool) -> Array:
    """For each row: the log loss of a class, or the pinball loss and the squared error of a number.

    A log density would be decided by the few rows that have near-copies.
    """
    if are_classes:
        cavities = readout.cavities(rows)
        return -readout.observations(rows, cavities.mean).tilted(readout.point, cavities).log_mass.sum(axis=1)[:, None]
    validation = Validation(readout, rows)
    forecast = validation.calibrated.at_rows(rows, validation.cavities)
    misses = rows.Y - np.hstack([forecast.quantile(level) for level in _LEVELS])
    pinball = np.maximum(_LEVELS * misses, (_LEVELS - 1.0) * misses).mean(axis=1)
    return np.column_stack([pinball, (rows.Y - forecast.mean()) ** 2])

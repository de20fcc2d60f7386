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
from .conditioning import calibrated, given_all
from .likelihood import stopping_at_zero, with_varying_noise
from .training import Training
from .trial import Trial, as_readout

_ROWS, _JUDGES = 8_000, 1_200
_SIZES = {"neighbors": 32, "inducing": 1_000}
_LEVELS = np.linspace(0.1, 0.9, 5)
_TOLERANCE = 1.0


def rehearsed(
    trial: Trial, training: Training, roughest: Kernel | None, is_auto: bool, varying_noise: bool | str
) -> tuple[Trial, bool]:
    """The pilot's model or a clearly better one, and whether neighbours are sure to beat inducing points.

    More rows only favour neighbours, since inducing points can hold no more detail.
    """
    rows = training.subset(_ROWS)
    stage = Training.of_rows(training.layers, rows, training.are_classes, training.coords)
    judges = rows[~np.isin(rows.positions, trial.rows.positions)].at_most(_JUDGES)

    def losses(candidate: Trial, method: str) -> Array:
        return _losses(given_all(as_readout(candidate), stage, method, _SIZES[method]), judges, training.are_classes)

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
    cavities = readout.cavities(rows)
    if are_classes:
        return -readout.observations(rows, cavities.mean).tilted(readout.point, cavities).log_mass.sum(axis=1)[:, None]
    forecast = calibrated(readout, rows, cavities).at_rows(rows, cavities)
    misses = rows.Y - np.hstack([forecast.quantile(level) for level in _LEVELS])
    pinball = np.maximum(_LEVELS * misses, (_LEVELS - 1.0) * misses).mean(axis=1)
    return np.column_stack([pinball, (rows.Y - forecast.mean()) ** 2])

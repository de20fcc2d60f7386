"""Judging and calibrating a kernel readout by the leave-one-out predictions of some of its rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.rows import EncodedRows
from ..linalg.arrays import Array
from ..readouts.gaussian import GaussianReadout

_FLOOR_SHARES = (0.1, 0.2, 0.4)
_LEAST_GAIN = 0.01
"""In nats a row."""


class Validated(NamedTuple):
    readout: GaussianReadout
    score: float
    """The mean log density at the best widening, up to a constant."""
    widening: Array
    rmse: Array


def _validated(readout: GaussianReadout, rows: EncodedRows) -> Validated:
    held_out = readout.held_out(rows)
    variances = held_out.each_moments().variance[0]
    squares = (rows.Y - held_out.means[0]) ** 2
    standard = (squares / variances).mean(axis=0)
    widening = np.maximum(standard.mean(keepdims=True) if readout.spread.n_groups == 1 else standard, 1e-6)
    score = -0.5 * float(np.log(variances * widening).mean())
    return Validated(readout, score, widening, np.sqrt(squares.mean(axis=0)))


def best_validated(readouts: Iterable[GaussianReadout], rows: EncodedRows) -> Validated:
    return max((_validated(readout, rows) for readout in readouts), key=lambda found: found.score)


def better_noise_floor(found: Validated, rows: EncodedRows) -> Array | None:
    """A floor under the noise that clearly predicts `rows` better, if there is one.

    A subset holds few close pairs of rows, so its evidence can put the noise near zero. The whole table holds
    many, and the model would be far too sure of them.
    """
    readout = found.readout
    floors = [np.maximum(share * found.rmse, readout.spread.floor) for share in _FLOOR_SHARES]
    spreads = [
        replace(readout.spread, floor=floor) for floor in floors if (floor**2 > readout.posterior.noise_variance).any()
    ]
    if not spreads:
        return None
    raised = (
        replace(readout, spread=spread, posterior=readout.posterior.at(readout.point, spread)) for spread in spreads
    )
    best = best_validated(raised, rows)
    return best.readout.spread.floor if best.score > found.score + _LEAST_GAIN else None

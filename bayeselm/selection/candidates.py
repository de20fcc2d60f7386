"""The likelihoods that a table's targets allow, and the one that a user names."""

import numpy as np

from ..data.frames import listing
from ..data.rows import EncodedRows
from ..errors import InputError
from ..likelihoods.base import Likelihood
from ..likelihoods.classes import Categorical, ClassLikelihood, Ordinal
from ..likelihoods.continuous import Gaussian, StudentT
from ..likelihoods.counts import NegativeBinomial, Poisson
from ..likelihoods.warped import BoxCox, LogitNormal, LogNormal
from ..linalg.arrays import Array
from .training import Training

_FOR_NUMBERS = {
    kind.name: kind for kind in (Gaussian, StudentT, LogNormal, BoxCox, LogitNormal, Poisson, NegativeBinomial)
}
_FOR_CLASSES = {kind.name: kind for kind in (Categorical, Ordinal, Gaussian)}

MOST_CLASSES_FOR_EP = 12
"""Each class costs its own factorisations, where one-hot regression shares one among them all."""
_ONE_HOT_NOISE = 0.3


def named_likelihood(likelihood: object, are_classes: bool) -> Likelihood | None:
    """None for "auto"."""
    known = _FOR_CLASSES if are_classes else _FOR_NUMBERS
    if isinstance(likelihood, Likelihood) and isinstance(likelihood, ClassLikelihood) == are_classes:
        return likelihood
    if not isinstance(likelihood, str) or likelihood not in ("auto", *known):
        others = "" if are_classes else ", or an instance of a Likelihood"
        raise InputError(f"likelihood must be one of {listing(['auto', *known], 10)}{others}; got {likelihood!r}.")
    return None if likelihood == "auto" else known[likelihood]()


def rates(rows: EncodedRows) -> Array:
    return rows.Y if rows.exposure is None else rows.Y / rows.exposure


def evident_rows(training: Training) -> EncodedRows:
    """The sample, and the rows that show the whole table's range."""
    if training.extremes is None or len(training.sample) == training.count:
        return training.sample
    return training.sample.followed_by(training.extremes)


def prepared(likelihood: Likelihood, training: Training) -> Likelihood:
    """With the constants that it takes from the training targets."""
    rows = evident_rows(training)
    if isinstance(likelihood, Ordinal):
        ranks = training.class_ranks
        return likelihood.for_classes(np.arange(rows.Y.shape[1] + 1) if ranks is None else ranks)
    if isinstance(likelihood, ClassLikelihood):
        return likelihood
    learned = likelihood.for_targets(rates(rows))
    if training.are_classes and isinstance(learned, Gaussian):
        # The rows of a class have equal targets, so without this the evidence grows as they are squeezed together.
        learned.least_noise = _ONE_HOT_NOISE * float(rows.Y.std())
    return learned


class ImpossibleTarget(InputError):
    """The estimator, which knows the rows' labels, says which row it is."""

    def __init__(self, message: str, position: int = -1) -> None:
        super().__init__(message)
        self.position = position

    def naming(self, row: str) -> InputError:
        return InputError(str(self).replace("{row}", row))


def require_possible(likelihood: Likelihood, rows: EncodedRows) -> None:
    if rows.exposure is not None and not likelihood.takes_exposure:
        raise InputError(
            f'exposure needs a likelihood for counts, "poisson" or "negative-binomial", not {likelihood.name!r}.'
        )
    if not isinstance(likelihood, ClassLikelihood) and (bad := likelihood.is_impossible(rows.Y)).any():
        first = int(np.argmin(np.where(bad.any(axis=1), rows.positions, np.inf)))
        message = f"Under the likelihood {likelihood.name!r} y must be {likelihood.requirement}, but row {{row}} holds "
        raise ImpossibleTarget(message + f"{rows.Y[first][bad[first]][0]:g}.", int(rows.positions[first]))


def families(training: Training) -> list[Likelihood]:
    """What "auto" chooses among, the most forgiving first. Each can later lose its heavy tails or its dispersion."""
    if training.are_classes:
        n_classes = training.sample.Y.shape[1] + 1
        if n_classes > MOST_CLASSES_FOR_EP:
            return [Gaussian()]
        return [Categorical(), *[Ordinal()] * (training.class_ranks is not None and n_classes > 2)]
    rows = evident_rows(training)
    y = rows.Y
    if rows.exposure is not None:
        require_possible(NegativeBinomial(), rows)
        return [NegativeBinomial()]
    if y.min() < 0.0 or y.min() == y.max():
        return [StudentT(ties=True)] if y.min() < y.max() else [Gaussian()]
    found: list[Likelihood] = [BoxCox(heavy_tails=True), StudentT(ties=True)]
    found += [LogNormal(heavy_tails=True)] * bool(y.min() > 0.0)
    found += [LogitNormal(heavy_tails=True)] * bool(y.max() <= 1.0)
    return found + [NegativeBinomial()] * (not Poisson().is_impossible(y).any())

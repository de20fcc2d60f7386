"""The likelihoods that a table's targets allow, and the one that a user names."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..likelihoods.base import Likelihood
from ..likelihoods.binomial import Binomial
from ..likelihoods.classes import Categorical, Ordinal
from ..likelihoods.counts import NegativeBinomial, Poisson
from ..likelihoods.hurdle import Gamma, Hurdle
from ..likelihoods.measurement import Measurement
from ..likelihoods.noise import Gaussian, StudentT
from ..likelihoods.transforms import Spline
from ..likelihoods.warped import BoxCox, FlexibleBaseline, LogitNormal, LogNormal
from ..linalg.arrays import Mask
from ..table.frames import listing
from ..table.rows import EncodedRows
from ..table.support import most_strays
from ..training import Training

_FOR_NUMBERS: dict[str, Callable[[], Likelihood]] = {
    kind.name: kind
    for kind in (Gaussian, StudentT, LogNormal, BoxCox, LogitNormal, Poisson, NegativeBinomial, Binomial, Gamma, Hurdle)
}


def named_likelihood(likelihood: object, training: Training) -> Likelihood | None:
    """None for "auto"."""
    known = (
        {"categorical": Categorical, "ordinal": partial(_ordinal, training), "gaussian": Gaussian}
        if training.are_classes
        else _FOR_NUMBERS
    )
    if isinstance(likelihood, Likelihood) and likelihood.is_for_classes == training.are_classes:
        return likelihood
    if not isinstance(likelihood, str) or likelihood not in ("auto", *known):
        others = "" if training.are_classes else ", or an instance of a Likelihood"
        raise InputError(f"likelihood must be one of {listing(['auto', *known], 12)}{others}; got {likelihood!r}.")
    return None if likelihood == "auto" else known[likelihood]()  # type: ignore[operator]


def allows_exposure(likelihood: object) -> bool:
    """Of an estimator's `likelihood`: a name, "auto" or an instance."""
    kind = _FOR_NUMBERS.get(likelihood) if isinstance(likelihood, str) else likelihood
    return likelihood == "auto" or getattr(kind, "takes_exposure", False)


def _ordinal(training: Training) -> Ordinal:
    if training.class_ranks is None:
        raise InputError(
            'likelihood="ordinal" needs the order of the classes, and text has none; pass y as numbers, or as '
            "pd.Categorical(y, categories=[lowest, ..., highest], ordered=True), or list the classes with --order."
        )
    return Ordinal(training.class_ranks)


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
            'exposure needs a likelihood for counts or amounts, such as "poisson", "negative-binomial", "binomial" or '
            f'"hurdle", not {likelihood.name!r}.'
        )
    if rows.entry is not None and not isinstance(likelihood.for_rows(rows.Y, rows.exposure), Measurement):
        raise InputError(
            f'entry needs a likelihood for times, such as "lognormal" or "box-cox", not {likelihood.name!r}.'
        )
    if rows.censored is not None and likelihood.latents_an_output > 1:
        raise InputError(f'The likelihood {likelihood.name!r} cannot take censored rows; try "box-cox".')
    if (bad := likelihood.rejects(rows.Y, rows.exposure)).any():
        first = int(np.argmin(np.where(bad.any(axis=1), rows.positions, np.inf)))
        message = f"Under the likelihood {likelihood.name!r} y must be {likelihood.requirement}, but row {{row}} holds "
        trials = " with no exposure" * isinstance(likelihood, Binomial)
        trials = trials if rows.exposure is None else f" with an exposure of {rows.exposure[first, 0]:g}"
        raise ImpossibleTarget(message + f"{rows.Y[first][bad[first]][0]:g}{trials}.", int(rows.positions[first]))


class Proposal(NamedTuple):
    likelihood: Likelihood
    simpler: Likelihood | None = None
    """A special case of it, which takes its place unless it is clearly worse."""
    takes_zeros: bool = True

    def takes(self, rows: EncodedRows) -> Mask:
        is_stray = self.likelihood.rejects(rows.Y, rows.exposure) | ((rows.Y == 0.0) & (not self.takes_zeros))
        return ~is_stray.any(axis=1)

    def suited_to(self, training: Training) -> Likelihood:
        """With the constants that it takes from the targets."""
        rows = training.evident_rows[self.takes(training.evident_rows)].with_bounds_once()
        return self.likelihood.for_rows(rows.Y, rows.exposure)

    @property
    def simplified(self) -> "Proposal | None":
        return None if self.simpler is None else Proposal(self.simpler, None, self.takes_zeros)


def robust_proposal(training: Training) -> Proposal:
    """The most forgiving likelihood that all but a stray few of the targets allow."""
    if training.are_classes:
        return Proposal(Categorical())
    rows = training.evident_rows
    counts = Proposal(NegativeBinomial(), Poisson())
    if rows.entry is not None:
        if rows.exposure is not None:
            raise InputError("entry is for times, and exposure for counts; give only one of them.")
        # Each row then costs a quadrature, which heavy tails would make fifty times dearer.
        return next(iter(_allowed([Proposal(BoxCox())], rows)), Proposal(Gaussian(ties=True)))
    if rows.exposure is not None:
        if found := _allowed([counts, Proposal(Gamma()), *[Proposal(Hurdle())] * (rows.censored is None)], rows):
            return found[0]
        require_possible(Hurdle() if rows.censored is None else Gamma(), rows)
    if not np.ptp(rows.Y):
        return Proposal(Gaussian())
    # A lone zero among measured amounts is a stray. Among counts, or in a pile, zeros are data.
    amounts = Proposal(BoxCox(heavy_tails=True), BoxCox())
    choices = [amounts._replace(takes_zeros=False)] * (not _allowed([counts], rows)) + [amounts]
    return next(iter(_allowed(choices, rows)), Proposal(StudentT(ties=True), Gaussian(ties=True)))


def other_proposals(training: Training, first: Proposal) -> list[Proposal]:
    """Those that are worth trying beside it."""
    rows = training.evident_rows
    if training.are_classes:
        return [Proposal(_ordinal(training))] if training.is_ordered and rows.Y.shape[1] > 1 else []
    if not np.ptp(rows.Y) and rows.exposure is None:
        return []
    if rows.entry is not None:
        return _for_times(rows)
    has_zeros = (rows.Y == 0.0).sum() > most_strays(len(rows)) and rows.censored is None
    for_means = _allowed([Proposal(NegativeBinomial(), Poisson())], rows) or _allowed(
        [Proposal(Hurdle() if has_zeros else Gamma())], rows
    )
    if rows.exposure is not None:
        found = [*for_means, Proposal(Binomial())]
    else:
        # The likelihoods for means know no bound but zero. Yes or no, as 1 or 0, is one trial.
        is_bounded = (training.support.floor, training.support.ceiling) not in ((0.0, np.inf), (-np.inf, np.inf))
        shares = Proposal(LogitNormal(heavy_tails=True), LogitNormal())
        found = [Proposal(Gaussian()), *([Proposal(Binomial())] if is_bounded else for_means), shares]
        found += _for_times(rows)
    return [each for each in _allowed(found, rows) if each.likelihood.name != first.likelihood.name]


def _for_times(rows: EncodedRows) -> list[Proposal]:
    """A curve of any shape, where the targets are times to an event."""
    if rows.censored is None or (rows.censored < 0).any() or rows.are_exact or rows.Y.min() < 0.0:
        return []
    spline = Spline.through(rows.Y[rows.censored == 0], float(rows.Y.max()), has_zeros=not rows.Y.all())
    return [Proposal(FlexibleBaseline(spline))]


def _allowed(proposals: list[Proposal], rows: EncodedRows) -> list[Proposal]:
    """One stray row must not rule a likelihood out."""
    return [each for each in proposals if (~each.takes(rows)).sum() <= most_strays(len(rows))]

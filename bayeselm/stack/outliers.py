"""Rows whose targets stand well apart from what the rest of the table implies."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..distributions.forecast import Forecast
from ..linalg.arrays import Array, Indices, Mask
from ..members.bayesian import BayesianMember
from ..members.forest import grow_forest
from ..table.rows import EncodedRows, row_keys
from ..training import Training
from .proposals import Proposal

_INCREDIBLE, _UNLIKELY, _ISOLATION = 6.0, 3.5, 2.5
"""In deviations: for any row, and for one that the likelihood cannot take; and how many times the next row's."""
_ROWS_A_RARE_ONE, _VAST = 20, 20.0
_FEWEST_TO_FORESEE, _LEAST_SKILL = 3, 0.2
_USUAL_LEVELS = (0.05, 0.95)


class Outlying(NamedTuple):
    rare: EncodedRows
    """Data, which a stack's shocks account for."""
    lone: EncodedRows
    """At most one row, which cannot be told from a slip."""
    has_far_group: bool = False
    """Whether a whole group stands apart. Its rows are left to the members, as that group's effect."""

    @property
    def positions(self) -> Indices:
        return np.r_[self.rare.positions, self.lone.positions]


def _normal_scores(forecast: Forecast, member: BayesianMember, rows: EncodedRows) -> Array:
    # Without noise, the worst error is many times the typical one, and yet too small to be anyone's mistake.
    variances = forecast.latent_variances + (0.01 * member.deviation) ** 2
    with np.errstate(all="ignore"):
        scores = member.likelihood.normal_scores(rows.Y, forecast.means, variances, **forecast.values)[0, :, 0]
    return np.nan_to_num(scores, nan=np.inf, posinf=1e100) * _are_exact(rows)


def _scores_and_errors(member: BayesianMember, rows: EncodedRows) -> tuple[Array, Array]:
    """How far each row lies from its leave-one-out forecast: in normal deviations, and signed in the units of y."""
    forecast = member.leave_one_out(rows)
    errors = (rows.Y - forecast.quantiles(np.array([0.5]))[0])[:, 0]
    return _normal_scores(forecast, member, rows), errors * _are_exact(rows)


def _are_exact(rows: EncodedRows) -> Mask:
    return np.ones(len(rows), dtype=bool) if rows.censored is None else rows.censored[:, 0] == 0


def incredible_rows(member: BayesianMember, rows: EncodedRows) -> Indices:
    """A likelihood with normal tails takes every row at its word, and so doubts none."""
    if member.likelihood.takes_rows_at_their_word:
        return np.zeros(0, dtype=np.intp)
    scores = _normal_scores(member.leave_one_out(rows), member, rows)
    return np.sort(rows.positions[scores > _INCREDIBLE])


class ScoreGap(NamedTuple):
    """The least score, and the least error, of a row that lies beyond a clear gap. Either may be infinite."""

    score: float
    error: float

    @classmethod
    def of(cls, scores: Array, errors: Array) -> "ScoreGap":
        """A transform that was learned with the rare rows draws them in, so their errors are looked at as well."""
        most = max(len(scores) // _ROWS_A_RARE_ONE, 2)
        ranked = -np.sort(-scores)[: most + 1]
        order = np.argsort(-errors)[: most + 1]
        are_unlikely = np.minimum.accumulate(scores[order]) > _UNLIKELY
        # One row that only its error sets apart may be the end of a long tail.
        return cls(
            _last_gap(ranked, ranked > _INCREDIBLE), _last_gap(errors[order], are_unlikely & (order != order[0]))
        )

    @classmethod
    def beyond_all(cls, member: BayesianMember, rows: EncodedRows) -> "ScoreGap":
        """The gap that would part further rows from these."""
        scores, errors = _scores_and_errors(member, rows)
        return cls(max(_ISOLATION * scores.max(), _INCREDIBLE), _ISOLATION * np.abs(errors).max())

    def rows_beyond(self, member: BayesianMember, rows: EncodedRows) -> EncodedRows:
        return rows[self.has_beyond(*_scores_and_errors(member, rows))] if len(rows) else rows

    def has_beyond(self, scores: Array, errors: Array) -> Mask:
        return (scores >= self.score) | ((np.abs(errors) >= self.error) & (scores > _UNLIKELY))


def _last_gap(ranked: Array, may_be_last: Mask) -> float:
    """The middle of the lowest wide gap between values that are in falling order."""
    gaps = np.flatnonzero(may_be_last[:-1] & (ranked[:-1] > _ISOLATION * ranked[1:]))
    return float(ranked[gaps[-1]] / np.sqrt(_ISOLATION)) if len(gaps) else np.inf


def outlying_rows(member: BayesianMember, proposal: Proposal, training: Training) -> Outlying:
    """The few rows that a robust model finds incredible, if a clear gap parts them from all the others."""
    rows = training.evident_rows
    scores, errors = _scores_and_errors(member, rows)
    sides, errors = np.sign(errors), np.abs(errors)
    is_stray, is_vast = ~proposal.takes(rows), _is_vast(rows, errors)
    gap = ScoreGap.of(scores[~is_stray], errors[~is_stray])
    # Beyond a value at which many rows stop, any row is out of place.
    is_out_of_place = is_stray & (scores >= (0.0 if len(member.likelihood.atoms) else _UNLIKELY))
    found = rows[gap.has_beyond(scores, errors) | is_out_of_place | is_vast]
    if min(gap) < np.inf and len(rows) < training.count:
        # A sample's one such row stands for many, and those outside the sample must not be counted twice.
        beyond = partial(_beyond, member, gap, np.quantile(rows.Y, _USUAL_LEVELS))
        found = found.followed_by(training.reduce(beyond, EncodedRows.followed_by).without(rows.positions))
    is_confirmed = _are_confirmed(rows, sides * (scores > _UNLIKELY))
    found = found.without(rows.positions[is_confirmed])
    has_far_group = rows.groups is not None and bool(is_confirmed.any())
    is_lone = np.isin(found.positions, rows.positions[is_vast]) | (found.n_rows_each.sum() < 1.5)
    rare = found[~is_lone]
    if rows.censored is not None:
        # Bounds leave open what lies among them, so only a value above all the other rows is surely a shock.
        rare = rare[rare.Y[:, 0] > rows.without(found.positions).Y.max()]
    return Outlying(rare[:0] if _are_foreseeable(rare, training.sample) else rare, found[is_lone], has_far_group)


def _are_confirmed(rows: EncodedRows, sides: Array) -> Mask:
    """Chance would not put most of a group, or of some replicates, far out on one side. `sides` is 1, -1 or 0."""
    mates = pd.Series(sides).groupby(row_keys(rows.Z) if rows.groups is None else rows.groups)
    return np.asarray(sides * mates.transform("sum") > np.maximum(mates.transform("size") / 2, 1))


def are_shocks(rows: EncodedRows, training: Training) -> bool:
    """Whether some rows that stand apart are several, yet rare, and follow from no input."""
    return 1 < len(rows) <= training.count / _ROWS_A_RARE_ONE and not _are_foreseeable(rows, training.sample)


def _are_foreseeable(rare: EncodedRows, sample: EncodedRows) -> bool:
    """Rows that a forest can pick out by their inputs lie on a step of the function, which a smooth pilot missed."""
    is_rare = np.isin(sample.positions, rare.positions)[:, None]
    if is_rare.sum() < _FEWEST_TO_FORESEE:
        return False
    marked = replace(sample, Y=is_rare.astype(float))
    foreseen = grow_forest(marked, are_classes=False, seed=0).held_out(marked).mean()
    return bool(np.mean((foreseen - is_rare) ** 2) < (1.0 - _LEAST_SKILL) * is_rare.var())


def _beyond(member: BayesianMember, gap: ScoreGap, usual: Array, rows: EncodedRows) -> EncodedRows:
    """Only a target outside the usual range can move a total, and scoring every row would be slow."""
    return gap.rows_beyond(member, rows[(rows.Y[:, 0] < usual[0]) | (rows.Y[:, 0] > usual[1])])


def _is_vast(rows: EncodedRows, errors: Array) -> Mask:
    """A row that dwarfs all others and its own prediction. A transform that was learned with it bends to excuse it."""
    offsets = np.abs(rows.Y[:, 0] - np.median(rows.Y))
    return (offsets > _VAST * (np.sort(offsets)[-2:][0] or np.inf)) & (errors > (1.0 - 1.0 / _VAST) * offsets)

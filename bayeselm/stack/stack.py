"""A stack: several members of one target, whose predictive distributions are mixed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..distributions.forecast import Forecast
from ..distributions.joint import JointCovariance
from ..distributions.mixture import Mixture
from ..errors import InputError
from ..linalg.arrays import Array, Mask
from ..members.base import LatentMember, Member
from ..members.bayesian import BayesianMember
from ..members.shocks import Shocks
from ..table.encoding import TableEncoder
from ..table.frames import listing
from ..table.rows import EncodedRows, Inputs
from .regimes import Regime

LEAST_LOG_PROBABILITY = -15.0
"""In a logarithmic pool, one member that is certain could otherwise overrule all the others."""


LEAST_WEIGHT = 1e-12
"""Of a member that counts only in some regime."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Stack(Member):
    members: dict[str, Member]
    """By name. The Bayesian ones come first, in order of their weight."""
    weights: Array
    """Of the members, and then of any shocks."""
    shocks: tuple[Shocks, ...] = ()
    rare_rows: EncodedRows | None = None
    """Those of its shocks, if the members keep all of theirs."""
    regimes: tuple[Regime, ...] = ()
    """A row takes the last that includes it."""

    @property
    def bayesian(self) -> list[BayesianMember]:
        return [each for each in self.members.values() if isinstance(each, BayesianMember)]

    def unwrapped(self) -> Member:
        """Its only member, if that is named for its likelihood and so needs no stack to describe it."""
        is_plain = list(self.member_weights) == [self.lead.likelihood.name] and not self.regimes
        return self.lead if is_plain else self

    def _changed(self, change: Callable[[str, Member], Member]) -> Self:
        return replace(self, members={name: change(name, each) for name, each in self.members.items()})

    @property
    def lead(self) -> BayesianMember:
        return replace(self.bayesian[0], notes=self.notes, outliers=self.outliers)

    @property
    def advisers(self) -> Sequence[tuple[LatentMember, float]]:
        """A plane can only point to a corner, however well it fits the first few experiments."""
        members = [(each.with_doubt(), weight) for each, weight in zip(self.bayesian, self.weights, strict=False)]
        return [(each, weight) for each, weight in members if not each.gp.prior.is_linear] or members

    @property
    def member_weights(self) -> dict[str, float]:
        totals = {name: float(weight) for name, weight in self.by_name(self.weights).items()}
        return dict(sorted(totals.items(), key=lambda pair: -pair[1]))

    def by_name(self, weights: Array) -> dict[str, Array]:
        """Weights that lie along the first axis, with those of all the shocks as one."""
        of_shocks = {"shocks": weights[len(self.members) :].sum(axis=0)} if self.shocks else {}
        return dict(zip(self.members, weights, strict=False)) | of_shocks

    def named(self, name: str) -> Member:
        if name == "shocks" and self.shocks:
            raise InputError("Shocks are added to another member's mean, and are no model by themselves.")
        if name not in self.members:
            raise InputError(f"member must be one of {listing(list(self.members), 9)}; got {name!r}.")
        return replace(self.members[name], support=self.support)

    @property
    def takes_exposure(self) -> bool:
        return self.bayesian[0].takes_exposure

    @property
    def predicts_counts(self) -> bool:
        return any(each.predicts_counts for each in self.members.values())

    def with_regime(self, offered: dict[str, Member], weights: dict[str, float], regime: Callable[..., Regime]) -> Self:
        """Those `offered` that have one of the `weights` join it. `regime` makes the new one from those."""
        widening, shares = self.bayesian[0].widening, self.by_name(self.weights)
        members = self.members | {
            name: replace(each, widening=widening) if isinstance(each, BayesianMember) else each
            for name, each in offered.items()
            if weights.get(name) and name not in self.members
        }
        names = sorted(members, key=lambda name: not isinstance(members[name], BayesianMember))

        def in_order(by_name: Mapping[str, Any], default: float = 0.0) -> Array:
            return np.array([by_name.get(name, default) for name in names])

        own, shock_share = in_order(weights), weights.get("shocks", 0.0)
        earlier = (
            replace(each, weights=in_order(dict(zip(self.members, each.weights, strict=True)))) for each in self.regimes
        )
        return replace(
            self,
            members={name: members[name] for name in names},
            weights=np.r_[in_order(shares, LEAST_WEIGHT), self.weights[len(self.members) :]],
            regimes=(*earlier, regime(weights=own / own.sum(), shock_share=shock_share)),
        )

    def _regimes_of(self, rows: Inputs | EncodedRows) -> list[tuple[Regime, Mask]]:
        """Those that include any of the rows, and which ones, (n, 1)."""
        found = ((each, each.includes(rows)[:, None]) for each in self.regimes)
        return [(each, is_included) for each, is_included in found if is_included.any()]

    def _row_weights(self, rows: Inputs | EncodedRows) -> Array | None:
        """(members and shocks, rows, 1). Where a row is more prone to shocks, the members give way in proportion."""
        if not (any(each.rate for each in self.shocks) or self._regimes_of(rows)):
            return None
        own, of_shocks = np.split(self.weights[:, None, None], [len(self.members)])
        own = own / own.sum()
        frequent = np.full((len(rows), 1), np.nan)
        for regime, is_included in self._regimes_of(rows):
            own, frequent[is_included] = np.where(is_included, regime.weights[:, None, None], own), regime.shock_share
        # Shocks with no rate are the frequent ones, which a regime weighs anew.
        each_chance = [
            weight * each.rate(rows) if each.rate else np.where(np.isnan(frequent), weight, frequent)
            for each, weight in zip(self.shocks, of_shocks, strict=True)
        ]
        chances = np.reshape(each_chance, (len(self.shocks), len(rows), 1))
        chances /= np.maximum(chances.sum(axis=0), 1.0)
        return np.concatenate([own * np.maximum(1.0 - chances.sum(axis=0), 0.0), chances])

    def mixed(self, forecasts: Sequence[Any], rows: Inputs | EncodedRows) -> Forecast | Mixture:
        """For classes, a logarithmic pool: the first member's with a `tilt`, so that draws keep their spread."""
        first = forecasts[0]
        if not first.likelihood.is_for_classes:
            forecasts = self._widened(forecasts, rows)
            by_name = dict(zip(self.members, forecasts, strict=True))
            means = {name: by_name[name].mean() for name in {each.member for each in self.shocks}}
            members = *forecasts, *(each.about(means[each.member], first.shape[0]) for each in self.shocks)
            weights, n_rows, by_row = self.weights, len(self.bayesian[0].posterior.positions), self._row_weights(rows)
            if by_row is not None and (regimes := self._regimes_of(rows)):
                weights, n_rows = by_row.mean(axis=(1, 2)) + LEAST_WEIGHT, regimes[-1][0].rows_behind(n_rows)
            return Mixture(members, weights, len(self.bayesian), n_rows, by_row)
        each = np.array([forecast.class_log_probabilities() for forecast in forecasts])
        return replace(first, values=first.values | {"tilt": self.pooled(each) - each[0]})

    def _widened(self, forecasts: Sequence[Any], rows: Inputs | EncodedRows) -> Sequence[Any]:
        factors, n_bayesian = np.ones((1, len(rows), 1)), len(self.bayesian)
        for regime, is_included in self._regimes_of(rows):
            factors[:, is_included] = regime.widening
        if (factors == 1.0).all():
            return forecasts
        return [*(each.widened(factors) for each in forecasts[:n_bayesian]), *forecasts[n_bayesian:]]

    def pooled(self, log_probabilities: Array) -> Array:
        return np.tensordot(self.weights, np.fmax(log_probabilities, LEAST_LOG_PROBABILITY), axes=1)

    def forecast(self, rows: Inputs) -> Forecast | Mixture:
        first, others = self.bayesian[0], [each.forecast(rows) for each in list(self.members.values())[1:]]
        if not first.likelihood.is_for_classes:
            return self.mixed([first.forecast(rows), *others], rows)
        return first.with_unknowns(self.mixed([first.plain_forecast(rows), *others], rows).lead, rows)

    def mean(self, rows: Inputs) -> Array:
        if self._regimes_of(rows):
            return self.forecast(rows).mean()
        by_name = {name: each.mean(rows) for name, each in self.members.items()}
        means = [*by_name.values(), *(each.about(by_name[each.member]).mean() for each in self.shocks)]
        if (weights := self._row_weights(rows)) is None:
            return np.tensordot(self.weights, means, axes=1)
        return (weights * means).sum(axis=0)

    def covariance(self, rows: Inputs) -> JointCovariance:
        return self.bayesian[0].covariance(rows)

    def covariances(self, rows: Inputs) -> list[JointCovariance]:
        return [each.covariance(rows) for each in self.bayesian]

    def is_far(self, Z: Array, forecasts: Sequence[Forecast]) -> Mask:
        """To any member: a plane doubts a broken relation that a curve hardly sees. Classes have one forecast."""
        is_far = np.any([each.is_far(Z, [own]) for each, own in zip(self.bayesian, forecasts, strict=False)], axis=0)
        for _, is_later in self._regimes_of(Inputs(Z)):
            is_far &= ~is_later[:, 0]  # A forecast's doubt grows with its horizon by design.
        return is_far

    def held_out(self, rows: EncodedRows) -> Forecast | Mixture:
        return self.mixed([each.held_out(rows) for each in self.members.values()], rows.inputs.in_new_groups())

    def leave_one_out(self, rows: EncodedRows) -> Forecast | Mixture:
        return self.mixed([each.leave_one_out(rows) for each in self.members.values()], rows)

    def with_gap_variances(self, rows: EncodedRows, encoder: TableEncoder, are_classes: bool) -> Self:
        rows = rows.without(np.concatenate([self.outliers, *(each.positions for each in self.shocks)]))
        return self._changed(lambda _, each: each.with_gap_variances(rows, encoder, are_classes))

    def can_take(self, rows: EncodedRows) -> bool:
        return all(each.can_take(rows) for each in self.members.values())

    def extended(self, rows: EncodedRows, first: "Stack | None" = None) -> Self:
        """The trees and the members' shares stay as they are."""
        stack, rows = self._taking_shocks(rows, first) if first and self.rare_shocks else (self, rows)
        if not len(rows):
            return stack
        stack = replace(stack, regimes=tuple(each.extended(rows) for each in self.regimes))
        return stack._changed(lambda name, each: each.extended(rows, first and first.members[name]))

    @property
    def rare_shocks(self) -> tuple[Shocks, ...]:
        """The shocks that account for rows of their own. They come last."""
        return tuple(each for each in self.shocks if each.count)

    def _taking_shocks(self, rows: EncodedRows, first: "Stack") -> tuple[Self, EncodedRows]:
        """Each of a stream's rows joins the shock that is nearest to its error, or is returned as a usual row."""
        errors, n_rare = (rows.Y - first.bayesian[0].mean(rows.inputs))[:, 0], len(self.rare_shocks)
        nearest = np.abs(errors[:, None] - [*(each.shift for each in first.rare_shocks), 0.0]).argmin(axis=1)
        rare = [each.including(errors[nearest == k]) for k, each in enumerate(self.rare_shocks)]
        n_rows = self.rare_shocks[0].count / self.weights[-n_rare] + len(rows)
        usual, shares = self.weights[:-n_rare], np.array([each.count for each in rare]) / n_rows
        weights = np.r_[usual / usual.sum() * (1.0 - shares.sum()), shares]
        return replace(self, shocks=(*self.shocks[:-n_rare], *rare), weights=weights), rows[nearest == n_rare]

    def known_rows(self) -> EncodedRows | None:
        usual = max((each.known_rows() for each in self.bayesian), key=lambda rows: len(rows or ()))
        return usual.followed_by(self.rare_rows).as_in_training() if usual and self.rare_rows else usual

    def check(self, Z: Array) -> None:
        if {len(self.weights) - len(self.shocks), *(len(each.weights) for each in self.regimes)} != {len(self.members)}:
            raise ValueError("The weights do not match the members.")
        self._row_weights(Inputs(Z))
        for each in self.members.values():
            each.check(Z)

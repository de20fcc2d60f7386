"""The interface of every fitted model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..distributions.forecast import Forecast
from ..distributions.joint import JointCovariance
from ..errors import InputError
from ..graphs.chains import Chains
from ..linalg.arrays import Array, Cached, Indices, Mask
from ..priors import Point, Prior
from ..table.encoding import TableEncoder
from ..table.frames import listing
from ..table.rows import EncodedRows, Inputs
from ..table.support import Support
from . import unknowns


@dataclass(frozen=True, eq=False, kw_only=True)
class Member(Cached):
    """From encoded rows to the distribution of their targets. A new kind states `forecast` and `leave_one_out`.

    A stack of members is itself a member, as is one member for each of several targets.
    """

    notes: tuple[str, ...] = ()
    outliers: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    """The positions of the training rows whose targets it doubts."""
    omission: float | None = None
    """What a lone doubted row would add to the training total, if it was left out."""
    support: Support = field(default_factory=Support)

    @property
    def lead(self) -> Any:
        """What the hyperparameters, the graph and the draws describe: a stack's Bayesian member of most weight."""
        return self

    @property
    def by_target(self) -> Sequence["Member"]:
        """The members that were fitted apart."""
        return (self,)

    @property
    def advisers(self) -> Sequence[tuple["LatentMember", float]]:
        """The members that guide a search for the best row, with their weights."""
        return [(self.lead.with_doubt(), 1.0)]

    @property
    def member_weights(self) -> dict[str, float]:
        raise NotImplementedError

    def named(self, name: str) -> "Member":
        """One of those in `member_weights`."""
        if name not in self.member_weights:
            raise InputError(
                f"This is a single model, whose only member is {listing(list(self.member_weights))}; got {name!r}."
            )
        return self

    @property
    def takes_exposure(self) -> bool:
        return False

    @property
    def predicts_counts(self) -> bool:
        return False

    def forecast(self, rows: Inputs) -> Any:
        raise NotImplementedError

    def mean(self, rows: Inputs) -> Array:
        return self.forecast(rows).mean()

    def covariance(self, rows: Inputs) -> JointCovariance:
        """Of the latent function at these rows, computed on demand."""
        raise NotImplementedError

    def covariances(self, rows: Inputs) -> list[JointCovariance]:
        """That of each Bayesian member."""
        return [self.covariance(rows)]

    def is_far(self, Z: Array, forecasts: Sequence[Forecast]) -> Mask:
        """Which of these rows are far from the training rows, in the terms of the model and its forecasts of them."""
        return np.zeros(len(Z), dtype=bool)

    def held_out(self, rows: EncodedRows) -> Any:
        """Some training rows, as if each had been new: without it or its group, even in the hyperparameters."""
        return self.leave_one_out(rows)

    def leave_one_out(self, rows: EncodedRows) -> Any:
        """Some training rows, each predicted from the rest in closed form, at the hyperparameters that all gave."""
        raise NotImplementedError

    def given_training(self, rows: EncodedRows) -> Self:
        """Reminded of its training rows, for a model that was saved without those of its graph."""
        return self

    def with_gap_variances(self, rows: EncodedRows, encoder: TableEncoder, are_classes: bool) -> Self:
        """Knowing how much doubt a blank cell adds."""
        return self

    def with_doubt(self) -> Self:
        """With a latent variance to rank rows by, even if it claims none."""
        return self

    def can_take(self, rows: EncodedRows) -> bool:
        """Whether its likelihood allows the targets of further rows."""
        return True

    def extended(self, rows: EncodedRows, first: Any = None) -> Self:
        """Given further rows, at the same hyperparameters.

        A stream passes its `first` member. The result then does not depend on how the rows are cut into chunks, and
        does not grow with them.
        """
        return self

    def known_rows(self) -> EncodedRows | None:
        """The training rows, if it keeps them all."""
        return None

    def check(self, Z: Array) -> None:
        """Fail if the parts of a loaded member do not fit together."""
        self.forecast(Inputs(Z))


@dataclass(frozen=True, eq=False, kw_only=True)
class LatentMember(Member):
    """One model with a latent function: its best hyperparameters and, if they were sampled, their draws."""

    gap_variances: Array | None = None
    """See `unknowns.fit_gap_variances`."""
    approximation: str = "exact"
    log_evidence: float | None = None
    widening: Array = field(default_factory=lambda: np.ones(1))
    """Multiplies every predictive variance: one factor, or one for each output."""
    chains: Chains | None = None

    @property
    def point(self) -> Point:
        """The best hyperparameters."""
        raise NotImplementedError

    @property
    def likelihood_name(self) -> str:
        return "gaussian"

    @property
    def kernel(self) -> str:
        return "linear"

    @property
    def kernel_expression(self) -> str:
        return "Linear(hidden)"

    @property
    def priors(self) -> dict[str, Prior]:
        """Of the hyperparameters in its graph."""
        return {}

    @property
    def part_shares(self) -> dict[str, float]:
        """The share of the fitted function's variance that each part gives, if there are several."""
        return {}

    @property
    def deviation(self) -> Array:
        """The rough size of the latent function, for each output or for all."""
        raise NotImplementedError

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The names of the axes of those hyperparameters that are arrays."""
        return {"amplitude": ("output",), "noise": ("output",), "ridge": ("output",), "relevance": ("input",)}

    @property
    def coords(self) -> dict[str, list[str]]:
        """The labels of any axes beyond the inputs and outputs."""
        return {}

    @property
    def left_out(self) -> Indices:
        """The doubted rows that it was fitted without."""
        return self.outliers

    @property
    def is_additive(self) -> bool:
        return True

    @property
    def directed(self) -> Sequence[int]:
        """The encoded inputs that have a known direction."""
        return ()

    def shown(self, values: Point) -> Point:
        """Hyperparameters as users see them. They may have leading axes of draws."""
        return values

    def plain_forecast(self, rows: Inputs) -> Forecast:
        """As if every cell held what it was encoded as."""
        raise NotImplementedError

    def plain_mean(self, rows: Inputs) -> Array:
        return self.plain_forecast(rows).mean()

    def with_unknowns(self, forecast: Forecast, rows: Inputs) -> Forecast:
        return unknowns.widened(forecast, self.plain_forecast, rows, self.gap_variances, self.directed)

    def forecast(self, rows: Inputs) -> Forecast:
        return self.with_unknowns(self.plain_forecast(rows), rows)

    def mean(self, rows: Inputs) -> Array:
        mean = self.plain_mean(rows)
        if (moved := unknowns.rows_whose_mean_moves(rows, self.gap_variances, self.is_additive)).any():
            mean[moved] = self.forecast(rows[moved]).mean()
        return mean

    def with_gap_variances(self, rows: EncodedRows, encoder: TableEncoder, are_classes: bool) -> Self:
        held_out: Callable[[EncodedRows], Forecast] | None = None if are_classes else self.held_out
        return replace(self, gap_variances=unknowns.fit_gap_variances(held_out, rows.without(self.left_out), encoder))

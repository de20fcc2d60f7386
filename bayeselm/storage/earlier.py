"""What models from files of formats 1 to 3 do differently, so that they predict exactly as they did."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from ..distributions.forecast import Forecast
from ..distributions.joint import JointCovariance
from ..gp.basis import Basis
from ..gp.posterior import Posterior
from ..gp.process import JITTER
from ..hidden.units import Units
from ..kernels.covariance import States
from ..kernels.stationary import Periodic
from ..likelihoods.heteroscedastic import NoiseFunction
from ..likelihoods.observations import Cavities, Sites
from ..linalg.arrays import Array, Indices, Math, Tensor
from ..members.bayesian import BayesianMember
from ..members.forest import Forest
from ..priors import Parameter, Point
from ..stack.stack import Stack
from ..table.copies import Copies
from ..table.register import Register
from ..table.rows import EncodedRows, Inputs

_ROOM_ABOVE, _ROWS_IN_A_FINGERPRINT = 0.5, 2_000


@dataclass(frozen=True, eq=False, kw_only=True)
class EarlierGeneral(BayesianMember):
    averaged: Point | None = None
    """Draws from the Laplace approximation, on a first axis, that the latent mean is averaged over."""
    highest: float = np.inf
    """Under an exponential, a rise beyond this latent value is discounted by its uncertainty."""
    group_spread: NoiseFunction | None = None
    """Scales a new group's effect from row to row."""

    @cached_property
    def _drawn(self) -> list[Posterior]:
        if self.averaged is None or not self.is_whole:
            return []
        points = (
            dict(zip(self.averaged, map(np.asarray, values), strict=True))
            for values in zip(*self.averaged.values(), strict=True)
        )
        return [
            Posterior.exact(self.gp.prior.at(point), self.rows, self.posterior.sites).without_factors()
            for point in points
        ]

    def _group_excess(self, posterior: Any, rows: Inputs) -> Array:
        if self.group_spread is None or rows.is_average_group or rows.groups is not None:
            return np.zeros((len(rows), 1))
        between = posterior.process.covariance.parts[-1].share * posterior.process.amplitude**2
        return between * (1.0 / self.group_spread.precisions(rows.Z, posterior.mean(rows)) - 1.0)

    def latent(self, posterior: Any, rows: Inputs) -> Cavities:
        mean, variance = posterior.moments(rows)
        variance = variance + self._group_excess(posterior, rows)
        if self._drawn:
            means = np.array([each.mean(rows) for each in self._drawn])
            between = means.var(axis=0)
            if posterior.sites.variances.shape[1] == 1:
                between = between.mean(axis=1, keepdims=True)
            mean, variance = means.mean(axis=0), variance + between
        room = (_ROOM_ABOVE * self.gp.prior.spread) ** 2
        return Cavities(mean - np.maximum(mean - self.highest, 0.0) * variance / (variance + room), variance)

    def component(self, *arguments: Any, **more: Any) -> Forecast:
        """Weights and widening left the floor under the noise alone."""
        found = super().component(*arguments, **more)
        return replace(found, values={name: value for name, value in found.values.items() if name != "least_noise"})

    def plain_mean(self, rows: Inputs) -> Array:
        if self.is_additive and self._drawn:
            return np.mean([each.mean(rows) for each in self._drawn], axis=0)
        return super().plain_mean(rows)

    def covariance(self, rows: Inputs) -> JointCovariance:
        plain = super().covariance(rows)

        def among(some: Any, component: int, latent: int) -> tuple[Array, Array]:
            matrix, root = plain(some, component, latent)
            return matrix + np.diag(self._group_excess(self.posterior, rows[some])[:, 0]) * self.widening[0], root

        return among


@dataclass(frozen=True, eq=False, kw_only=True)
class EarlierPapers(BayesianMember):
    """One part and normal noise. Its file may lack the rows of its graph, and it averages over draws at any size."""

    graph_rows: int
    graph_names: tuple[str, ...]

    @property
    def graph_point(self) -> Point:
        return {name: self.point[name] for name in self.graph_names}

    @property
    def _is_linear(self) -> bool:
        return self.gp.prior.is_linear

    def given_training(self, rows: EncodedRows) -> Self:
        rows = rows.as_in_training()
        sites = Sites(rows.Y, np.tile(self.posterior.sites.variances[0], (len(rows), 1)))
        posterior = (
            self.posterior
            if getattr(self.posterior, "sums", None) is None
            else replace(self.posterior, positions=rows.positions, sites=sites)
        )
        own = rows.at_most(min(self.graph_rows, 2_000 if self.is_summed else self.graph_rows))
        own = own if self.is_summed or self.is_whole else _without_copies(own)
        return replace(self.with_gp(rows=own), posterior=posterior)

    @cached_property
    def _points(self) -> list[Point]:
        if self.chains is None:
            return []
        chains = self.chains
        if self.approximation == "inducing":
            # The features were summed at the best scales, and a longer scale would have gone with a larger amplitude.
            held = {name: self.point[name] for name in chains.values if name not in ("amplitude", "noise")}
            chains = replace(chains, values=_as_if_held(chains.values, held))
        return [self.point | each for each in chains.points(self.n_components)]

    def posterior_at(self, point: Point, evidence: Any = None) -> Any:
        old = self.posterior
        if self.is_summed or self.approximation == "inducing":
            return BayesianMember.posterior_at(replace(self, is_summed=True), point)
        process = self.gp.prior.at(point)
        variances = self._noise_variance(point) - JITTER * point["amplitude"] ** 2
        if self._is_linear:
            return Posterior.exact(process, self.rows, Sites(self.rows.Y, np.tile(variances, (len(self.rows), 1))))
        moved = replace(
            old, process=process, sites=Sites(old.sites.targets, np.tile(variances, (len(old.positions), 1)))
        )
        if self.approximation == "neighbors":
            moved.__dict__["_index"] = old._index  # The neighbours stay those found at the best hyperparameters.
        return moved

    def component(
        self, point: Point, latent: Cavities, data: dict[str, Array], precisions: Array | None, widening: Array
    ) -> Forecast:
        """The noise took in the jitter, and whatever it had to be raised by."""
        found = super().component(point, latent, data, precisions, widening)
        best = self.posterior.sites.variances[0] + JITTER * self.posterior.process.amplitude**2
        noise = (best if point is self.point else self._noise_variance(point)) * widening
        noise = noise / (np.ones((1, 1)) if precisions is None else precisions)
        return replace(found, values={"noise": np.sqrt(noise)[None], "least_noise": np.zeros((1, 1, 1))})


def _without_copies(rows: EncodedRows) -> EncodedRows:
    copies = Copies.among(rows)
    return rows if copies is None else replace(copies.units_of(rows), counts=None)


def _as_if_held(values: Point, held: Point) -> Point:
    """Draws as if some parameters had been held at these values, by regression on the logarithms."""
    logs = {name: np.log(each).reshape(each.shape[0] * each.shape[1], -1) for name, each in values.items()}
    offsets = np.hstack([logs[name] - np.log(value).ravel() for name, value in held.items()])
    slopes = np.linalg.pinv(offsets - offsets.mean(axis=0))
    return {name: np.exp(each - offsets @ (slopes @ each)).reshape(values[name].shape) for name, each in logs.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class EarlierForest(Forest):
    """It kept its out-of-bag votes in place of its bags, and took every cell as it was encoded."""

    out_of_bag: Array

    def _values(self, Z: Array, places: Indices | None) -> Array:
        votes = super()._values(Z, None)
        return votes if places is None else np.where(places[:, None] >= 0, self.out_of_bag[places], votes)

    def forecast(self, rows: Inputs) -> Any:
        return super().forecast(Inputs(rows.Z))


class EarlierStack(Stack):
    """It averaged the probabilities of the classes, and not their logarithms."""

    def pooled(self, log_probabilities: Array) -> Array:
        return logsumexp(log_probabilities, axis=0, b=self.weights[:, None, None, None])


class EarlierBasis(Basis):
    """It kept its inducing points as hidden states, and not as rows."""

    def _inducing_states(self) -> States:
        assert self.covariance is not None and self.inducing is not None
        return States(len(self.inducing), {self.covariance.parts[0].name: [self.inducing]})


@dataclass(frozen=True, eq=False, kw_only=True)
class EarlierRegister(Register):
    """It may lack keys, and so knows its table by a few weighted sums of the first `n_summed` entries."""

    fingerprint: Array
    n_summed: int

    def holds_in_order(self, rows: EncodedRows) -> bool:
        rows = rows[: self.n_summed].at_most(_ROWS_IN_A_FINGERPRINT)
        table = np.nan_to_num(np.column_stack([rows.Z, rows.Y]))
        waves = np.cos(np.outer(np.arange(1, 4), 1.0 + rows.positions))
        found = np.vstack([np.sqrt((table**2).mean(axis=0)), waves @ table])
        return bool((np.abs(found - self.fingerprint) <= 1e-8 * self.fingerprint[0]).all())


class ConstantUnit(Units):
    """One unit that is 1 at every row."""

    takes_relevance = False

    @property
    def size(self) -> int:
        return 1

    def states(self, Z: Array, scales: Array) -> Array:
        return np.ones((len(Z), 1))

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return math.ones_like(Z[:, :1])


class Season(Periodic):
    """A cycle of the calendar, whose period was known and whose length scale was learned."""

    def parameters(self) -> dict[str, Parameter]:
        return {}

    def embed(self, x: Any) -> list[Any]:  # type: ignore[override]
        return super().embed(x, self.period)

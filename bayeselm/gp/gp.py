"""A Gaussian process under a likelihood, on some training rows, at one value of its hyperparameters."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..graphs.graph import Graph
from ..graphs.optimise import maximise
from ..hidden.linear import RawUnits
from ..likelihoods.base import Likelihood
from ..likelihoods.heteroscedastic import NoiseFit, NoiseFunction, fit_noise
from ..likelihoods.observations import SCATTER, Cavities, Observations
from ..linalg.arrays import Array, Cached
from ..priors import Parameter, Point
from ..table.rows import EncodedRows, Inputs
from .evidence import LatentEvidence, State
from .posterior import Posterior
from .process import Process

_UNSETTLED_A_ROW = 2e-4
"""In nats: what the sites may have left to gain during a search."""
_MOST_LEVERAGE = 0.5

Coords = dict[str, list[str]]
"""The labels along each named axis."""


@dataclass(frozen=True, eq=False)
class GP(Cached):
    prior: Process
    likelihood: Likelihood
    parameters: dict[str, Parameter]
    """Every hyperparameter, with the prior in use."""
    likelihood_names: tuple[str, ...]
    """Those among them that are the likelihood's."""
    rows: EncodedRows
    point: Point
    columns: RawUnits | None = None
    """Reads the columns that the likelihood asks for."""
    labels: Coords = field(default_factory=dict)
    """Of the inputs and the outputs."""
    noise: NoiseFunction | None = None
    precisions: Array | None = None
    """(n, 1): those of the rows under that noise, each as fitted to the others."""
    cavities: Cavities | None = None
    """A guess at the rows', from which expectation propagation starts."""
    complaint: str | None = None
    """Why the point may not be an optimum."""

    @property
    def start(self) -> Point:
        return {name: each.start for name, each in self.parameters.items()}

    @property
    def coords(self) -> Coords:
        numbered = {
            dim: [str(k) for k in range(size)]
            for name in self.likelihood_names
            for dim, size in zip(self.parameters[name].dims, self.point[name].shape, strict=True)
            if dim != "output"
        }
        return numbered | self.prior.coords

    @property
    def has_plain_noise(self) -> bool:
        """Whether y is f plus normal noise of one width, with no groups or trend, as the spectral shortcuts need."""
        is_plain = self.noise is None and self.rows.censored is None and self.rows.groups is None
        return self.likelihood.is_gaussian and is_plain and self.prior.trend is None and SCATTER not in self.point

    @property
    def can_be_summed(self) -> bool:
        """Whether sums of the rows hold all that the amplitude and the noise need."""
        return self.has_plain_noise and self.rows.counts is None and self.prior.is_linear

    # The likelihood's view of some rows

    def row_data(self, rows: Inputs | EncodedRows) -> dict[str, Array]:
        """What the likelihood reads of each row, as (n, 1)."""
        data = {} if rows.exposure is None else {"exposure": rows.exposure}
        if self.columns is None:
            return data
        values = np.hsplit(self.columns.values(rows.Z), self.columns.size)
        return data | dict(zip(map(str, self.likelihood.columns), values, strict=True))

    def observations(self, rows: EncodedRows) -> Observations:
        """With noise of one width."""
        own = {name: each for name, each in self.parameters.items() if name in (*self.likelihood_names, SCATTER)}
        y = self.likelihood.coded(rows.Y)
        return Observations(self.likelihood, own, y, rows.weights, self.row_data(rows), rows.censored, rows.entry)

    def noise_precisions(self, Z: Array, latent: Array) -> Array | None:
        """Under any varying noise, at these latent means."""
        return None if self.noise is None else self.noise.precisions(*self._prior_at_point.as_noise_sees(Z, latent))

    def noise_fitted_to(self, rows: EncodedRows, cavities: Cavities) -> NoiseFit:
        Z, latent = self._prior_at_point.as_noise_sees(rows.Z, cavities.mean)
        return fit_noise(Z, latent, self.observations(rows), self.point, cavities)

    def shown(self, values: Point) -> Point:
        """Hyperparameters as users see them. They may have leading axes of draws."""
        typical = {name: np.median(each) for name, each in self.row_data(self.rows).items()}
        # A vector's own axis goes first, as the likelihood takes it.
        own = {
            name: np.moveaxis(values[name], -1, 0) if self.point[name].ndim else values[name]
            for name in self.likelihood_names
        }
        centre, spread = float(self.prior.centre[0]), float(self.prior.spread.mean())
        return self.likelihood.shown(values, centre, spread, own | typical)

    # The evidence

    def evidence_within(self, tolerance: float) -> LatentEvidence:
        """Whose sites settle to about this many nats."""
        observations = self.observations(self.rows).with_precisions(self.precisions)
        return LatentEvidence(self.prior, self.rows, observations, tolerance, self.cavities)

    @cached_property
    def _evidence(self) -> LatentEvidence:
        return self.evidence_within(_UNSETTLED_A_ROW * len(self.rows))

    @cached_property
    def _prior_at_point(self) -> Process:
        return self.prior.at(self.point)

    @property
    def state(self) -> State:
        return self._evidence.state(self.point)

    @property
    def graph(self) -> Graph:
        return Graph(self._evidence, self.parameters, self.point, self.labels | self.coords)

    @property
    def log_evidence(self) -> float:
        try:
            return float(np.nan_to_num(self.state.log_evidence, nan=-np.inf))
        except np.linalg.LinAlgError:
            return -np.inf

    @cached_property
    def log_posterior(self) -> float:
        graph = self.graph
        return self.log_evidence + graph.log_prior(graph.free())[0]

    def information(self) -> Array:
        return self._evidence.information(self.point)

    def leverage(self) -> Array:
        """(n, L): of each row on the hyperparameters."""
        graph = self.graph
        return np.minimum(self._evidence.leverage(self.point, graph.covariance_root(graph.free())), _MOST_LEVERAGE)

    def part_shares(self) -> dict[str, float]:
        """The share of the fitted function's variance that each part gives, if there are several."""
        variances = self._evidence.part_variances(self.point) + 1e-300
        shares = dict(zip(self.coords["part"], map(float, variances / variances.sum()), strict=True))
        return shares if len(shares) > 1 else {}

    # Fitting

    def optimised(self, tolerance: float, is_brief: bool = False) -> "GP":
        """At the nearest optimum, to about `tolerance` nats (type-II MAP). A brief search may stop short."""
        optimum = maximise(self.graph, tolerance, is_brief)
        cavities = self._evidence.state(optimum.point).solution.cavities
        moved = replace(self, point=optimum.point, cavities=cavities, complaint=optimum.complaint)
        return moved.primed(_evidence=self._evidence)

    def with_noise_fitted(self) -> "GP":
        found = self.noise_fitted_to(self.rows, self.state.solution.cavities)
        return replace(self, noise=found.function, precisions=found.precisions)

    def posterior(self) -> Posterior:
        return Posterior.exact(self.state.process, self.rows, self.state.solution.sites)

    def moved_to(self, rows: EncodedRows, cavities: Cavities) -> "GP":
        """On other rows, given a guess at the latent function there."""
        return replace(self, rows=rows, precisions=self.noise_precisions(rows.Z, cavities.mean), cavities=cavities)

    def starting_from(self, other: "GP") -> "GP":
        """With the shape of function that another found, as far as the two share their hyperparameters.

        Under the same likelihood it takes the other's noise too.
        """
        ratio, point = self.prior.spread / other.prior.spread, dict(self.point)
        in_units_of_f = {"amplitude", "noise", "trend_weight", *self.prior.covariance.deviations}
        has_same_likelihood = self.likelihood.name == other.likelihood.name
        for name, value in other.point.items():
            if name not in point or value.shape != point[name].shape:
                continue
            if name in in_units_of_f:
                point[name] = np.asarray(value * ratio)
            elif name in self.prior.covariance.minor_length_scales and not has_same_likelihood:
                # A part that is rough enough stands in for noise, which another likelihood may have no need of.
                point[name] = np.asarray(np.maximum(value, point[name]))
            elif has_same_likelihood or name not in self.likelihood_names:
                point[name] = value
        if has_same_likelihood and len(self.rows) == len(other.rows):
            return replace(self, point=point, noise=other.noise, precisions=other.precisions)
        return replace(self, point=point)

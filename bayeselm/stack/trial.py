"""One model on some rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..gp.evidence import LatentEvidence, State
from ..gp.gp import BayesianModel
from ..gp.posterior import Posterior
from ..graphs.density import Density
from ..graphs.graph import Graph
from ..graphs.optimise import maximise
from ..likelihoods.heteroscedastic import NoiseFit, NoiseFunction, fit_noise
from ..likelihoods.observations import Cavities
from ..linalg.arrays import Array, Cached
from ..members.bayesian import BayesianMember
from ..priors import Point
from ..table.rows import EncodedRows

_UNSETTLED_A_ROW = 2e-4
"""In nats: what the sites may have left to gain during a search."""


_MOST_LEVERAGE = 0.5


_IN_UNITS_OF_F = ("amplitude", "noise", "group_deviation", "trend_weight")


@dataclass(frozen=True, eq=False)
class Trial(Cached):
    model: BayesianModel
    rows: EncodedRows
    point: Point
    coords: dict[str, list[str]]
    noise: NoiseFunction | None = None
    precisions: Array | None = None
    """Each row's, under that noise."""
    start: Cavities | None = None
    """For expectation propagation."""
    complaint: str | None = None
    is_brief: bool = False
    """Whether its searches may stop short."""

    def starting_from(self, other: "Trial") -> "Trial":
        """With the shape of function that another trial found, as far as the two share their hyperparameters.

        Under the same likelihood it takes that trial's noise too.
        """
        ratio, point = self.model.prior.spread / other.model.prior.spread, dict(self.point)
        for name, value in other.point.items():
            is_shared = name in point and value.shape == point[name].shape
            if is_shared and name in _IN_UNITS_OF_F:
                point[name] = np.asarray(value * ratio)
            elif is_shared and (
                name not in self.model.likelihood_names or self.model.likelihood.name == other.model.likelihood.name
            ):
                point[name] = value
        if self.model.likelihood.name != other.model.likelihood.name:
            # A part that is rough enough stands in for noise, which another likelihood may have no need of.
            for name in filter(lambda name: name.endswith("_length_scale"), self.point):
                point[name] = np.asarray(np.maximum(point[name], self.point[name]))
        if self.model.likelihood.name != other.model.likelihood.name or len(self.rows) != len(other.rows):
            return replace(self, point=point)
        return replace(self, point=point, noise=other.noise, precisions=other.precisions)

    @cached_property
    def evidence(self) -> LatentEvidence:
        observations = self.model.observations(self.rows).with_precisions(self.precisions)
        return LatentEvidence(self.model.prior, self.rows, observations, _UNSETTLED_A_ROW * len(self.rows), self.start)

    @property
    def state(self) -> State:
        return self.evidence.state(self.point)

    @property
    def graph(self) -> Graph:
        return self.model.graph(self.evidence, self.point, self.coords)

    @cached_property
    def log_evidence(self) -> float:
        try:
            return float(np.nan_to_num(self.state.log_evidence, nan=-np.inf))
        except np.linalg.LinAlgError:
            return -np.inf

    @property
    def log_posterior(self) -> float:
        return self.log_evidence + Density(graph := self.graph).log_prior(graph.free())[0]

    def optimised(self, tolerance: float) -> "Trial":
        optimum = maximise(self.graph, tolerance, self.is_brief)
        cavities = self.evidence.state(optimum.point).solution.cavities
        moved = replace(self, point=optimum.point, start=cavities, complaint=optimum.complaint)
        return moved.primed(evidence=self.evidence)

    def fit_noise(self) -> NoiseFit:
        cavities = self.state.solution.cavities
        Z, level = self.model.prior.without_trend(self.state.process, self.rows.Z, cavities.mean)
        return fit_noise(Z, level, self.model.observations(self.rows), self.point, cavities)

    def readout(self) -> BayesianMember:
        """Conditioned on these rows."""
        process, _, solution, _, log_evidence = self.state
        variances = self.evidence.part_variances(self.point) + 1e-300
        shares = dict(zip(self.model.coords["part"], map(float, variances / variances.sum()), strict=True))
        return BayesianMember(
            model=self.model,
            point=self.point,
            posterior=Posterior.exact(process, self.rows, solution.sites),
            rows=self.rows,
            noise=self.noise,
            precisions=self.precisions,
            log_evidence=log_evidence,
            shares=shares if len(shares) > 1 else {},
        )

    def leverage(self) -> Array:
        root = Density(graph := self.graph).covariance_root(graph.free())
        return np.minimum(self.evidence.leverage(self.point, root), _MOST_LEVERAGE)

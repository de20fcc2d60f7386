"""One candidate model on some rows, and the moves that a search makes from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data.rows import EncodedRows
from ..inference.optimise import maximise
from ..kernels.base import Kernel
from ..likelihoods.base import Likelihood
from ..likelihoods.classes import ClassLikelihood
from ..likelihoods.observations import Cavities, Observations
from ..likelihoods.ties import robust_deviation
from ..likelihoods.varying_noise import NoiseFunction, weighted
from ..linalg.arrays import Array, Mask
from ..model.density import Density
from ..model.graph import Graph
from ..priors import Parameter, Point, Prior, with_priors
from ..readouts.latent import LatentReadout, observed, small_posterior
from ..solvers.covariance import Part, SumOfParts
from ..solvers.latent_evidence import Approximation, FixedShape, LatentEvidence
from .candidates import rates

_UNSETTLED_A_ROW = 2e-4
"""In nats: what the sites may have left to gain during a search."""


@dataclass(frozen=True, eq=False)
class Trial:
    model: SumOfParts
    likelihood: Likelihood
    own: dict[str, Parameter]
    """The likelihood's parameters."""
    rows: EncodedRows
    point: Point
    priors: dict[str, Prior]
    """The user's."""
    coords: dict[str, list[str]]
    noise: NoiseFunction | None = None
    precisions: Array | None = None
    """Each row's, under that noise."""
    start: Cavities | None = None
    complaint: str | None = None

    @classmethod
    def first(
        cls,
        parts: tuple[Part, ...],
        likelihood: Likelihood,
        rows: EncodedRows,
        relevance: bool,
        priors: dict[str, Prior],
        coords: dict[str, list[str]],
    ) -> "Trial":
        parts = tuple(part.measured(rows.Z) for part in parts)
        model = SumOfParts(parts, np.zeros(1), 1.0, relevance, rows.at_most(200).Z, rows.groups is not None)
        return cls(model, likelihood, {}, rows, {}, priors, coords).under(likelihood)

    def under(self, likelihood: Likelihood) -> "Trial":
        """The same shape of function, under another likelihood."""
        y = observed(likelihood, (), self.rows).y if isinstance(likelihood, ClassLikelihood) else rates(self.rows)
        guess, own = likelihood.link(y), likelihood.parameters(y)
        centre = np.clip(guess, *np.quantile(guess, [0.02, 0.98], axis=0)).mean(axis=0)
        model = replace(self.model, centre=centre, spread=robust_deviation(guess - centre, float(np.abs(centre).max())))
        carried = {
            name: value
            for name, value in self.point.items()
            if name != "shift" or type(likelihood) is type(self.likelihood)
        }
        for name in carried.keys() & {"amplitude", "noise", "group_deviation"}:
            carried[name] = carried[name] * (model.spread / self.model.spread)
        point = {name: np.asarray(carried.get(name, each.start)) for name, each in (model.parameters() | own).items()}
        start = self.start if type(likelihood) is type(self.likelihood) else None
        return replace(self, model=model, likelihood=likelihood, own=own, point=point, start=start)

    def on(self, rows: EncodedRows, cavities: Cavities) -> "Trial":
        """On other rows, given a guess at the latent function there."""
        precisions = None if self.noise is None else self.noise.precisions(rows.Z, cavities.mean)
        return replace(self, rows=rows, precisions=precisions, start=cavities)

    def keeping(self, kept: Mask) -> "Trial":
        model, point = self.model.keeping(kept, self.point)
        return replace(self, model=model, point=point)

    def with_kernel(self, kernel: Kernel) -> "Trial":
        """For the main part."""
        main, *others = self.model.parts
        return replace(self, model=replace(self.model, parts=(replace(main, kernel=kernel), *others)))

    @property
    def part_shares(self) -> Array:
        """Each part's share in the variance of the posterior means, over the rows."""
        variances = self.evidence.part_means(self.point).var(axis=1).sum(axis=1) + 1e-300
        return variances / variances.sum()

    @property
    def unweighted(self) -> Observations:
        """Without the varying noise."""
        return observed(self.likelihood, tuple(self.own), self.rows)

    @cached_property
    def evidence(self) -> LatentEvidence:
        observations = self.unweighted if self.precisions is None else weighted(self.unweighted, self.precisions)
        tolerance = _UNSETTLED_A_ROW * len(self.rows)
        return LatentEvidence(self.model, self.rows.Z, observations, self.rows.groups, tolerance, self.start)

    @cached_property
    def approximation(self) -> Approximation:
        return self.evidence.approximation(self.point)

    @property
    def graph(self) -> Graph:
        parameters = with_priors(self.model.parameters() | self.own, self.priors)
        return Graph(self.evidence, parameters, self.point, self.coords | {"part": self.model.names})

    @property
    def log_posterior(self) -> float:
        graph = self.graph
        try:
            return self.approximation.log_evidence + Density(graph).log_prior(graph.free())[0]
        except np.linalg.LinAlgError:
            return -np.inf

    @property
    def log_posterior_ratio(self) -> float:
        """With the priors taken relative to their starts, so that models with more parameters can be compared."""
        graph = self.graph
        starts = graph.free({name: np.asarray(graph.parameters[name].start) for name in self.point})
        return self.log_posterior - Density(graph).log_prior(starts)[0]

    def optimised(self, tolerance: float) -> "Trial":
        optimum = maximise(self.graph, tolerance)
        found = self.evidence.approximation(optimum.point)
        moved = replace(self, point=optimum.point, start=found.cavities, complaint=optimum.complaint)
        vars(moved).update(evidence=self.evidence, approximation=found)
        return moved

    def rescaled(self, shape: Array, tolerance: float) -> "Trial":
        """With only the amplitude and the likelihood's parameters optimised, for a covariance of this `shape`."""
        free = {
            name: value for name, value in self.point.items() if name in ("amplitude", "group_deviation", *self.own)
        }
        evidence = FixedShape(
            self.model, shape, self.evidence.observations, self.rows.groups, self.evidence.tolerance, self.start
        )
        optimum = maximise(replace(self.graph, evidence=evidence, point=free), tolerance)
        found = evidence.approximation(optimum.point)
        moved = replace(self, point=self.point | optimum.point, start=found.cavities)
        vars(moved)["approximation"] = found
        return moved

    def shape(self) -> Array:
        """The covariance of the rows at unit amplitude, without the level."""
        covariance = replace(self.model.covariance(self.point), constant=0.0)
        states = covariance.states(self.rows.Z)
        return covariance.matrix(states, states)


def as_readout(trial: Trial) -> LatentReadout:
    found, model = trial.approximation, trial.model
    shares = dict(zip(model.names, map(float, trial.part_shares), strict=True)) if len(model.parts) > 1 else {}
    return LatentReadout(
        model=model,
        likelihood=trial.likelihood,
        names=tuple(trial.own),
        point=trial.point,
        kernel=model.parts[0].kernel.name,
        priors=trial.graph.priors,
        log_evidence=found.log_evidence,
        posterior=small_posterior(model, trial.point, trial.rows, found.sites),
        sites=found.sites,
        positions=trial.rows.positions,
        rows=replace(trial.rows, weights=trial.evidence.observations.weights),
        given_weights=trial.rows.weights,
        noise=trial.noise,
        shares=shares,
        highest=float((found.cavities.mean + found.cavities.pulls(found.sites)[0]).max()),
    )

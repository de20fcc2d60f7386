"""The type-II MAP of one kernel's hyperparameters on some rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ..data.rows import EncodedRows
from ..hidden.units import HiddenMap
from ..inference.optimise import Optimum, best_start, maximise
from ..kernels.base import Kernel
from ..linalg.arrays import Array
from ..linalg.sums import RowSums, Spectrum
from ..model.graph import Graph
from ..priors import Parameter, Prior
from ..solvers.covariance import Features
from ..solvers.exact import ExactPosterior
from ..solvers.hyperparameters import Evidence, Point, Spread
from ..solvers.kernel_evidence import KernelEvidence
from ..solvers.linear_evidence import RelevanceEvidence, SpectralEvidence
from ..solvers.posterior import KernelPrior
from ..solvers.weight_space import LinearPosterior

_FEWEST_ROWS_FOR_A_PILOT = 320


@dataclass(frozen=True, eq=False)
class Problem:
    hidden: HiddenMap
    rows: EncodedRows
    spread: Spread
    coords: dict[str, list[str]]
    kernel: Kernel
    priors: dict[str, Prior]
    are_classes: bool = False

    @cached_property
    def distance(self) -> float:
        """The root mean square distance between two rows' states."""
        return float(np.sqrt(2.0 * self.hidden.states(self.rows.Z).var(axis=0).sum())) or 1.0

    def evidence(self, point: Point, relevance: Array | None = None) -> Evidence:
        """As a function of the entries of `point`. `relevance` applies if that is not among them."""
        Z, Y = self.rows.Z, self.rows.Y
        if not self.kernel.is_linear:
            return KernelEvidence(self.hidden, Z, Y - Y.mean(axis=0), self.spread, self.kernel, relevance)
        if "relevance" in point:
            return RelevanceEvidence(self.hidden, Z, Y, self.spread)
        return SpectralEvidence(Spectrum.of(RowSums.of(self.hidden.states(Z, relevance), Y), Y.shape[1]), self.spread)

    def graph(self, point: Point, relevance: Array | None = None) -> Graph:
        return Graph(self.evidence(point, relevance), self.parameters(point), point, self.coords)

    def parameters(self, point: Point) -> dict[str, Parameter]:
        axes = {name: ("input" if name == "relevance" else "output",) * value.ndim for name, value in point.items()}
        return {name: Parameter(value, self.priors[name], dims=axes[name]) for name, value in point.items()}

    def posterior(self, point: Point) -> ExactPosterior | LinearPosterior:
        if not self.kernel.is_linear:
            prior = KernelPrior.of(self.hidden, self.kernel, point, self.spread, self.rows)
            return ExactPosterior.of(prior, self.rows.Z, self.rows.Y)
        features = Features(self.hidden, point.get("relevance"))
        spectrum = Spectrum.of(RowSums.of(features(self.rows.Z), self.rows.Y), self.rows.Y.shape[1])
        return LinearPosterior.of(features, spectrum, point, self.spread)

    def leave_one_out(self, point: Point) -> tuple[Array, Array]:
        """Each row's mean and latent variance, given the others."""
        return self.posterior(point).leave_one_out(replace(self.rows, positions=np.arange(len(self.rows))))

    def starts(self) -> list[Point]:
        """Smooth and wiggly, quiet and noisy: the evidence can have an optimum near each."""
        spread = self.spread.deviation.squeeze()
        if self.kernel.is_linear:
            return [
                {"amplitude": np.asarray(size * spread / self.distance), "noise": np.asarray(share * spread)}
                for size, share in product((0.3, 3.0, 30.0, 300.0, 3000.0), (0.01, 0.1, 0.4, 0.8))
            ]
        return [
            {
                "amplitude": spread,
                "noise": np.asarray(share * spread),
                "length_scale": np.asarray(reach * self.distance),
            }
            for reach, share in ((0.05, 0.2), (0.2, 0.2), (0.6, 0.15), (0.6, 0.6), (2.0, 0.15), (2.0, 0.6))
        ]

    def solve(
        self, starts: list[Point], relevance: Array | None = None, *, is_close: bool = False, tolerance: float = 1e-3
    ) -> Optimum:
        """The optimum from the best of `starts`.

        Where evaluations are dear, a pilot on a quarter of the rows gives the curvature and, unless the start
        `is_close` already, a far better start.
        """
        graph = self.graph(starts[0], relevance)
        if len(self.rows) < _FEWEST_ROWS_FOR_A_PILOT or isinstance(graph.evidence, SpectralEvidence):
            graph = best_start(graph, starts)
            return maximise(graph, 1e-3 * tolerance)
        pilot = replace(self, rows=self.rows.at_most(max(len(self.rows) // 4, _FEWEST_ROWS_FOR_A_PILOT // 2)))
        guide = best_start(pilot.graph(starts[0], relevance), starts)
        start = guide.point if is_close else maximise(guide, 1e-2).point
        guide = replace(guide, evidence=_scaled(guide.evidence, len(self.rows) / len(pilot.rows)))
        return maximise(replace(graph, point=start), tolerance, guide)


def _scaled(evidence: Evidence, factor: float) -> Evidence:
    def scaled(point: Point) -> tuple[float, Point]:
        value, gradient = evidence(point)
        return factor * value, {name: factor * slope for name, slope in gradient.items()}

    return scaled

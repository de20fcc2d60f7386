"""A Bayesian model before it has seen its targets: a sum of parts, under a likelihood, with priors."""

from dataclasses import dataclass

import numpy as np

from ..graphs.graph import Graph
from ..hidden.linear import RawUnits
from ..likelihoods.base import Likelihood
from ..likelihoods.observations import Observations
from ..linalg.arrays import Array
from ..priors import Evidence, Parameter, Point
from ..table.rows import EncodedRows, Inputs
from .process import SumOfParts


@dataclass(frozen=True, eq=False)
class BayesianModel:
    prior: SumOfParts
    likelihood: Likelihood
    parameters: dict[str, Parameter]
    """Every hyperparameter, with the prior in use."""
    likelihood_names: tuple[str, ...]
    """Those among them that are the likelihood's."""
    columns: RawUnits | None = None
    """Reads the columns that the likelihood asks for."""

    @property
    def start(self) -> Point:
        return {name: each.start for name, each in self.parameters.items()}

    @property
    def coords(self) -> dict[str, list[str]]:
        """The labels of the hyperparameters' axes, apart from the inputs and the outputs."""
        own = [self.parameters[name] for name in self.likelihood_names]
        numbered = {
            dim: [str(k) for k in range(size)]
            for each in own
            for dim, size in zip(each.dims, each.start.shape, strict=True)
            if dim != "output"
        }
        return numbered | self.prior.coords

    @property
    def has_plain_noise(self) -> bool:
        """Whether y is f plus normal noise, with neither groups nor a trend, as the spectral shortcuts need."""
        return self.likelihood.is_gaussian and not self.prior.has_groups and self.prior.trend is None

    def row_data(self, rows: Inputs | EncodedRows) -> dict[str, Array]:
        """What the likelihood reads of each row, as (n, 1)."""
        data = {} if rows.exposure is None else {"exposure": rows.exposure}
        if self.columns is None:
            return data
        values = np.hsplit(self.columns.values(rows.Z), self.columns.size)
        return data | dict(zip(map(str, self.likelihood.columns), values, strict=True))

    def observations(self, rows: EncodedRows) -> Observations:
        own = {name: self.parameters[name] for name in self.likelihood_names}
        y = self.likelihood.coded(rows.Y)
        return Observations(self.likelihood, own, y, rows.weights, self.row_data(rows), rows.censored)

    def graph(self, evidence: Evidence, point: Point, coords: dict[str, list[str]]) -> Graph:
        return Graph(evidence, self.parameters, point, coords | self.coords)

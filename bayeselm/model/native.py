"""The same models in PyMC's own distributions: slower, but written to be read and extended."""

from typing import Any

import numpy as np

from ..data.rows import EncodedRows
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel
from ..linalg.arrays import Array
from ..solvers.hyperparameters import JITTER, Spread
from .backend import pm, pt
from .fast import add_priors
from .graph import Graph


class _Correlation(pm.gp.cov.Stationary):
    """One of our kernels, as a covariance function of `pm.gp`."""

    def __init__(self, kernel: Kernel, width: int, length_scale: Any) -> None:
        super().__init__(width, ls=length_scale)
        self.kernel = kernel

    def full(self, X: Any, Xs: Any = None) -> Any:
        # Equal rows are set apart from the formula, whose square roots have no gradient at zero.
        squares = self.square_dist(X, Xs)
        apart = squares > 1e-12
        return pt.switch(apart, self.kernel.correlation(pt.switch(apart, squares, 1.0)), 1.0)


def native_model(
    graph: Graph, hidden: HiddenMap, rows: EncodedRows, spread: Spread, kernel: Kernel, relevance: Array | None
) -> pm.Model:
    """The papers' model. `relevance` is used where the graph does not learn it."""
    with pm.Model(coords={"row": rows.positions, "unit": np.arange(hidden.units.size)}, model=None) as model:
        point = add_priors(graph)
        if "relevance" in point:
            H = hidden.units.symbolic_states(pt.as_tensor(rows.Z), point["relevance"][hidden.owners], pt)
        else:
            H = pt.as_tensor(hidden.states(rows.Z, relevance))
        H = H - H.mean(axis=0)
        amplitude = point["amplitude"]
        sigma = pt.sqrt(point["noise"] ** 2 + spread.floor.squeeze() ** 2 + JITTER * amplitude**2)
        if kernel.is_linear:
            _linear_readout(H, rows.Y, amplitude, sigma, spread)
        else:
            _kernel_readout(H, rows.Y, amplitude, sigma, _Correlation(kernel, hidden.units.size, point["length_scale"]))
    return model


def _linear_readout(H: Any, Y: Array, amplitude: Any, sigma: Any, spread: Spread) -> None:
    outputs = ("output",) if Y.shape[1] > 1 else ()
    y = Y if outputs else Y[:, 0]
    weights = pm.Normal("weights", 0.0, amplitude, dims=("unit", *outputs))
    intercept = pm.Normal("intercept", y.mean(axis=0), spread.deviation.squeeze(), dims=outputs)
    mean = pm.Deterministic("mean", intercept + H @ weights, dims=("row", *outputs))
    pm.Normal("y", mean, sigma, observed=y, dims=("row", *outputs))


def _kernel_readout(H: Any, Y: Array, amplitude: Any, sigma: Any, correlation: Any) -> None:
    for m, y in enumerate(Y.T):
        own_amplitude, own_sigma = (value[m] if value.ndim else value for value in (amplitude, sigma))
        gp = pm.gp.Marginal(mean_func=pm.gp.mean.Constant(y.mean()), cov_func=own_amplitude**2 * correlation)
        gp.marginal_likelihood("y" if Y.shape[1] == 1 else f"y_{m}", X=H, y=y, sigma=own_sigma, jitter=0.0, dims="row")

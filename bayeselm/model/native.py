"""The same models in PyMC's own distributions: slower, but written to be read and extended."""

from typing import Any

import numpy as np

from ..data.rows import EncodedRows
from ..hidden.units import EllipsoidUnits, HiddenMap, IdentityUnits, ProjectionUnits, RadialUnits
from ..linalg.arrays import Array
from ..solvers.hyperparameters import JITTER, Spread
from .backend import pm, pt
from .fast import prior_model
from .graph import Graph

_ACTIVATIONS = {"sigmoid": pt.sigmoid, "tanh": pt.tanh, "relu": lambda z: pt.maximum(z, 0.0), "cosine": pt.cos}


def _states(hidden: HiddenMap, Z: Array, relevance: Any) -> Any:
    scales = relevance[hidden.owners]
    match hidden.units:
        case ProjectionUnits(weights, biases, activation):
            return _ACTIVATIONS[activation]((Z * scales) @ weights + biases)
        case RadialUnits(centres, precisions):
            return pt.exp(-0.5 * (((Z[:, None] - centres) ** 2 * precisions) * scales**2).sum(axis=-1))
        case EllipsoidUnits(centres, whiteners):
            return pt.exp(-0.5 * ((((Z - centres[:, None]) * scales) @ whiteners) ** 2).sum(axis=-1)).T
        case IdentityUnits():
            return Z * scales


class _Matern12(pm.gp.cov.Matern12):
    def full(self, X: Any, Xs: Any = None) -> Any:
        # PyMC puts equal rows 1e-6 apart, which under this kernel alone acts as extra noise.
        squares = self.square_dist(X, Xs)
        apart = squares > 1e-12
        return pt.switch(apart, pt.exp(-pt.sqrt(pt.switch(apart, squares, 1.0))), 1.0)


_KERNELS = {
    "rbf": pm.gp.cov.ExpQuad,
    "matern52": pm.gp.cov.Matern52,
    "matern32": pm.gp.cov.Matern32,
    "matern12": _Matern12,
}


def native_model(
    graph: Graph, hidden: HiddenMap, rows: EncodedRows, spread: Spread, kernel: str, relevance: Array | None
) -> pm.Model:
    """`relevance` is used where the graph does not learn it."""
    coords = graph.coords | {"row": rows.positions, "unit": np.arange(hidden.units.size)}
    with prior_model(graph.priors, graph.point, coords) as model:
        if "relevance" in graph.point:
            H = _states(hidden, rows.Z, model["relevance"])
        else:
            H = pt.as_tensor(hidden.states(rows.Z, relevance))
        H = H - H.mean(axis=0)
        amplitude = model["amplitude"]
        sigma = pt.sqrt(model["noise"] ** 2 + spread.floor.squeeze() ** 2 + JITTER * amplitude**2)
        if kernel == "linear":
            _linear_readout(H, rows.Y, amplitude, sigma, spread)
        else:
            correlation = _KERNELS[kernel](hidden.units.size, ls=model["length_scale"])
            _kernel_readout(H, rows.Y, amplitude, sigma, correlation)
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

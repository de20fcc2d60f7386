"""The same models in PyMC's own distributions: slower, but written to be read and extended.

Each function adds to the model in context. `dim` names that model's dimension for "row", "unit" and the like.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..data.rows import EncodedRows
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel
from ..likelihoods.base import Likelihood
from ..linalg.arrays import Array
from ..solvers.covariance import SumOfParts
from ..solvers.hyperparameters import JITTER, Spread
from .backend import pm, pt
from .native_process import SymbolicTerm, correlation, process

Variables = dict[str, Any]
Dim = Callable[[str], str]


def add_data(values: dict[str, np.ndarray], dim: Dim) -> Variables:
    """A `pm.Data` for each, whose first axis is the rows."""
    second = {"inputs": "column", "targets": "output"}
    pm.modelcontext(None).add_coord(dim("column"), np.arange(values["inputs"].shape[1]))
    return {
        name: pm.Data(name, value, dims=(dim("row"), dim(second.get(name, "")))[: value.ndim])
        for name, value in values.items()
    }


def _states(hidden: HiddenMap, relevance: Any, reference: Array, length: Any, Z: Any) -> Any:
    scales = np.ones(len(hidden.owners)) if relevance is None else relevance[hidden.owners]
    H, centred_on = (hidden.units.symbolic_states(pt.as_tensor(rows), scales, pt) for rows in (Z, reference))
    return (H - centred_on.mean(axis=0)) / length


def _outputs(data: Variables, dim: Dim) -> tuple[str, ...]:
    return (dim("output"),) * (data["targets"].ndim - 1)


def _coord(name: str, labels: Any) -> str:
    pm.modelcontext(None).add_coord(name, labels)
    return name


def _remainder(variance: Any, dims: tuple[str, ...]) -> Any:
    """What the training rows do not settle about a row. It only matters once the data are set to new rows.

    Its draws are used in turn, so that `pm.set_data` changes the shape of no free variable.
    """
    standard = pm.Normal("f_remainder", dims=dims)
    return (standard[pt.arange(variance.shape[0]) % standard.shape[0]].T * pt.sqrt(variance)).T


def _named_mean(value: Any, dims: tuple[str, ...]) -> Any:
    """A linear readout's `mean`. The product keeps it apart from `f`, or `pm.do` would drop one of the two names."""
    return 1.0 * pm.Deterministic("mean", value, dims=dims)


def add_sum_of_parts(model: SumOfParts, point: Variables, rows: EncodedRows, data: Variables, dim: Dim) -> Any:
    """The latent function `f`."""
    shares = pt.special.softmax(2.0 * point["part_weight"], axis=0) if len(model.parts) > 1 else np.ones(1)
    terms, lengths = [], []
    for index, part in enumerate(model.parts):
        relevance = point.get("relevance")
        if "part_relevance" in point:
            relevance = relevance * pt.exp(point["part_relevance"][index])
        length = point[name] if (name := model.length_name(index)) else model.length({}, index)
        lengths.append(length)
        states = partial(_states, part.hidden, relevance, model.reference, length)
        terms.append(SymbolicTerm(states, part.kernel, point["amplitude"] ** 2 * shares[index]))
    outputs, centre, left = _outputs(data, dim), model.centre.squeeze(), None
    if model.is_linear:
        sizes = [part.hidden.units.size for part in model.parts]
        units = (_coord(dim("unit"), np.arange(sum(sizes))), *outputs)
        widths = pt.sqrt(pt.stack([term.variance for term in terms])) / np.array(lengths)
        widths = widths[np.repeat(np.arange(len(sizes)), sizes)]
        weights = pm.Deterministic("weights", (pm.Normal("standard_weights", dims=units).T * widths).T, dims=units)
        H = pt.concatenate([term.states(data["inputs"]) * each for term, each in zip(terms, lengths, strict=True)], 1)
        level = pm.Normal("intercept", centre, model.spread, dims=outputs)
        f = _named_mean(level + H @ weights, (dim("row"), *outputs))
    else:
        anchors = _coord(dim("anchor"), rows.positions)
        f, left = process(terms, model.spread**2, rows.Z, data["inputs"], (anchors, *outputs))
        f += centre
    if "groups" in data:
        # A row of a new group has the code -1, and an effect of its own.
        deviation, is_new = point["group_deviation"], data["groups"] < 0
        labels = _coord(dim("group"), np.arange(data["groups"].get_value().max() + 1))
        effects = deviation * pm.Normal("standard_group_effects", dims=(labels, *outputs))
        f += (effects[data["groups"]].T * ~is_new).T
        left = (0.0 if left is None else left) + deviation**2 * (is_new + JITTER)
    if left is not None:
        f += _remainder(left, (_coord(dim("anchor"), rows.positions), *outputs))
    return pm.Deterministic("f", f, dims=(dim("row"), *outputs))


def add_observations(likelihood: Likelihood, values: Variables, f: Any, data: Variables, dim: Dim) -> None:
    """The observed variable `y`. A row's precision narrows its noise, or else is a power on its density."""
    by_row = (slice(None), *[None] * (f.ndim - 1))
    if "exposure" in data:
        values = values | {"exposure": data["exposure"][by_row]}
    if "precisions" in data and likelihood.scale is not None:
        values = values | {likelihood.scale: values[likelihood.scale] / pt.sqrt(data["precisions"][by_row])}
    distribution = likelihood.pymc_distribution(f, **values)
    if "precisions" in data and likelihood.scale is None:
        terms = pm.logp(likelihood.pymc_distribution(f, **values), data["targets"])
        pm.Potential("row_weights", (data["precisions"][by_row] - 1.0) * terms)
    pm.modelcontext(None).register_rv(
        distribution, "y", observed=data["targets"], dims=(dim("row"), *_outputs(data, dim))
    )


class _Correlation(pm.gp.cov.Stationary):
    """One of our kernels, as a covariance function of `pm.gp`."""

    def __init__(self, kernel: Kernel, width: int) -> None:
        super().__init__(width, ls=1.0)
        self.kernel = kernel

    def full(self, X: Any, Xs: Any = None) -> Any:
        return correlation(self.kernel, self.square_dist(X, Xs))


def add_papers_model(
    hidden: HiddenMap,
    kernel: Kernel,
    spread: Spread,
    point: Variables,
    rows: EncodedRows,
    data: Variables,
    dim: Dim,
    is_marginal: bool,
) -> None:
    """One part under Gaussian noise. A kernel's latent function is integrated out if `is_marginal`."""
    states = partial(_states, hidden, point.get("relevance"), rows.Z, point.get("length_scale", 1.0))
    amplitude, centre, outputs = point["amplitude"], rows.Y.mean(axis=0), _outputs(data, dim)
    sigma = pt.sqrt(point["noise"] ** 2 + spread.floor.squeeze() ** 2 + JITTER * amplitude**2)
    dims, units = (dim("row"), *outputs), _coord(dim("unit"), np.arange(hidden.units.size))
    if kernel.is_linear:
        weights = pm.Normal("weights", 0.0, amplitude, dims=(units, *outputs))
        intercept = pm.Normal("intercept", centre.squeeze(), spread.deviation.squeeze(), dims=outputs)
        f = _named_mean(intercept + states(data["inputs"]) @ weights, dims)
    elif not is_marginal:
        anchors = _coord(dim("anchor"), rows.positions)
        f, left = process([SymbolicTerm(states, kernel, 1.0)], 0.0, rows.Z, data["inputs"], (anchors, *outputs))
        f = centre.squeeze() + amplitude * (f + _remainder(left, (anchors, *outputs)))
    else:
        for m, level in enumerate(centre):
            own_amplitude, own_sigma = (value[m] if value.ndim else value for value in (amplitude, sigma))
            covariance = own_amplitude**2 * _Correlation(kernel, hidden.units.size)
            gp = pm.gp.Marginal(mean_func=pm.gp.mean.Constant(level), cov_func=covariance)
            name, y = (f"y_{m}", data["targets"][:, m]) if outputs else ("y", data["targets"])
            gp.marginal_likelihood(name, X=states(data["inputs"]), y=y, sigma=own_sigma, jitter=0.0, dims=dim("row"))
        return
    pm.Normal("y", pm.Deterministic("f", f, dims=dims), sigma, observed=data["targets"], shape=f.shape, dims=dims)

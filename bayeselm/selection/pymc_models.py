"""A fitted readout's last graph, rebuilt on demand: a `pm.Model` cannot be kept or pickled."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.rows import EncodedRows
from ..errors import InputError
from ..hidden.units import HiddenMap
from ..likelihoods.classes import ClassLikelihood
from ..model import native as natively
from ..model.backend import pm
from ..model.fast import add_priors, fast_model
from ..model.graph import Graph
from ..readouts.base import Readout
from ..readouts.gaussian import GaussianReadout
from ..readouts.latent import LatentReadout, observed
from ..readouts.per_target import PerTarget
from .candidates import ImpossibleTarget, require_possible
from .linear import distinct_rows
from .problem import Problem

Coords = dict[str, list[str]]


def pymc_model(
    readout: Readout, hidden: HiddenMap, rows: EncodedRows, coords: Coords, native: bool | str, is_training: bool
) -> Any:
    """The model in context, or a new one, with the graph added. Several targets each get a named model inside it."""
    if not isinstance(native, bool | np.bool_) and native != "latent":
        raise InputError(f'native must be True, False or "latent"; got {native!r}.')
    model = pm.Model.get_context(error_if_none=False) or pm.Model()
    for m, (name, member) in enumerate(_named(readout, coords)):
        own = rows.of_output(m) if name else rows
        with model, pm.Model(name) if name else model as inner:
            if inner.name_for("amplitude") in inner.named_vars:
                raise InputError('The enclosing model has an "amplitude" already; add this inside pm.Model("a name").')
            _add(member, hidden, own, coords, native, is_training, inner.prefix)
    return model


def _named(readout: Readout, coords: Coords) -> Iterator[tuple[str, Readout]]:
    if not isinstance(readout, PerTarget):
        yield "", readout
        return
    # netCDF forbids a slash, and PyMC parts nested names by colons.
    names = [name.replace("/", "_").replace(":", "_") or "y" for name in coords["output"]]
    for m, (name, member) in enumerate(zip(names, readout.members, strict=True)):
        yield f"{name}_{m}" if names.count(name) > 1 else name, member


def _add(
    readout: Readout,
    hidden: HiddenMap,
    rows: EncodedRows,
    coords: Coords,
    native: bool | str,
    is_training: bool,
    prefix: str,
) -> None:
    def dim(name: str) -> str:
        """PyMC prefixes a named model's variables, but not its dimensions."""
        return f"{prefix}::{name}" if prefix else name

    if isinstance(readout, LatentReadout):
        readout = readout if is_training else _on(readout, rows)
        graph, rows = readout.graph(coords), readout.rows
    else:
        assert isinstance(readout, GaussianReadout)
        graph, rows = papers_graph(readout, hidden, rows, coords)
    values = _values(readout, rows)
    labels = graph.coords
    if values["targets"].ndim == 2 and values["targets"].shape[1] != len(labels["output"]):
        labels = labels | {"output": [f"class {m}" for m in range(values["targets"].shape[1])]}
    parameters = {name: replace(each, dims=tuple(map(dim, each.dims))) for name, each in graph.parameters.items()}
    graph = replace(graph, parameters=parameters, coords={dim(name): each for name, each in labels.items()})
    model = pm.modelcontext(None)
    if not native:
        fast_model(graph, model)
        return
    model.add_coord(dim("row"), rows.positions)
    point = readout.point | add_priors(graph)
    data = natively.add_data(values, dim)
    if isinstance(readout, LatentReadout):
        f = natively.add_sum_of_parts(readout.model, point, rows, data, dim)
        natively.add_observations(readout.likelihood, {name: point[name] for name in readout.names}, f, data, dim)
    else:
        kernel, spread = readout.kernel_object, readout.spread
        natively.add_papers_model(hidden, kernel, spread, point, rows, data, dim, is_marginal=native != "latent")


def papers_graph(
    readout: GaussianReadout, hidden: HiddenMap, rows: EncodedRows, coords: Coords
) -> tuple[Graph, EncodedRows]:
    """The graph, and those of the rows that it counts."""
    if rows.weights is not None or rows.groups is not None or rows.exposure is not None:
        raise InputError("This model was fitted without sample_weight, groups or exposure, so its graph takes none.")
    kernel = readout.kernel_object
    rows = distinct_rows(rows, hidden.units.size) if kernel.is_linear else rows.without_copies()
    problem = Problem(hidden, rows, readout.spread, coords, kernel, readout.priors)
    return problem.graph({name: readout.point[name] for name in readout.priors}, readout.point.get("relevance")), rows


def _on(readout: LatentReadout, rows: EncodedRows) -> LatentReadout:
    """The same priors and likelihood, for the graph on other rows."""
    for name in ("exposure", "groups"):
        if (getattr(readout.rows, name) is None) != (getattr(rows, name) is None):
            had = "with" if getattr(rows, name) is None else "without"
            raise InputError(f"This model was fitted {had} {name}, so its graph for other rows must be too.")
    try:
        require_possible(readout.likelihood, rows)
    except ImpossibleTarget as error:
        raise error.naming(str(error.position)) from None
    return replace(readout, rows=_with_noise(readout, rows))


def _with_noise(readout: LatentReadout, rows: EncodedRows) -> EncodedRows:
    """With any varying noise in their weights."""
    if readout.noise is None:
        return rows
    precisions = readout.noise.precisions(rows.Z, readout.posterior.mean(rows.Z))
    return replace(rows, weights=precisions if rows.weights is None else precisions * rows.weights)


def _values(readout: Readout, rows: EncodedRows) -> dict[str, np.ndarray]:
    """What a native graph holds in `pm.Data`."""
    y = rows.Y
    if isinstance(readout, LatentReadout):
        y = observed(readout.likelihood, readout.names, rows).y
        if not isinstance(readout.likelihood, ClassLikelihood):
            y = np.clip(y, *readout.likelihood.support)
        y = y.astype(np.int64) if readout.likelihood.is_discrete else y
    values: dict[str, np.ndarray] = {"inputs": rows.Z, "targets": y[:, 0] if y.shape[1] == 1 else y}
    if rows.weights is not None:
        values["precisions"] = rows.weights[:, 0]
    if rows.exposure is not None:
        values["exposure"] = rows.exposure[:, 0]
    if rows.groups is not None:
        values["groups"] = np.unique(rows.groups, return_inverse=True)[1]
    return values


def new_data(readout: Readout, rows: EncodedRows, coords: Coords) -> dict[str, dict[str, Any]]:
    """The arguments of `pm.set_data` that move a native graph to rows of average weight and of new groups."""
    data: dict[str, Any] = {}
    labels = {}
    for m, (name, member) in enumerate(_named(readout, coords)):
        own, prefix = (replace(rows, Y=rows.Y[:, m : m + 1]), f"{name}::") if name else (rows, "")
        if isinstance(member, LatentReadout):
            weights = None if member.rows.weights is None else np.ones((len(own), 1))
            own = _with_noise(member, replace(own, weights=weights))
        values = _values(member, own)
        if isinstance(member, LatentReadout) and member.rows.groups is not None:
            values["groups"] = np.full(len(own), -1)
        data |= {prefix + key: value for key, value in values.items()}
        labels[f"{prefix}row"] = rows.positions
    return {"new_data": data, "coords": labels}

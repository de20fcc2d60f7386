"""A fitted readout's last graph, rebuilt on demand: a `pm.Model` cannot be kept or pickled."""

from typing import Any

from ..data.rows import EncodedRows
from ..errors import InputError
from ..hidden.units import HiddenMap
from ..model.fast import fast_model
from ..model.native import native_model
from ..readouts.base import Readout
from ..readouts.gaussian import GaussianReadout
from ..readouts.latent import LatentReadout
from ..readouts.per_target import PerTarget
from .linear import distinct_rows
from .problem import Problem


def pymc_model(
    readout: Readout, hidden: HiddenMap, rows: EncodedRows, coords: dict[str, list[str]], native: bool
) -> Any:
    if isinstance(readout, PerTarget):
        raise InputError(
            'Each target has a graph of its own; fit one at a time, or name a kernel and likelihood="gaussian".'
        )
    if isinstance(readout, LatentReadout):
        return fast_model(readout.graph(coords))
    assert isinstance(readout, GaussianReadout)
    kernel = readout.kernel_object
    rows = distinct_rows(rows, hidden.units.size) if kernel.is_linear else rows.without_copies()
    problem = Problem(hidden, rows, readout.spread, coords, kernel, readout.priors)
    relevance = readout.point.get("relevance")
    graph = problem.graph({name: readout.point[name] for name in readout.priors}, relevance)
    if native:
        return native_model(graph, hidden, rows, readout.spread, kernel, relevance)
    return fast_model(graph)

"""A fitted readout's last graph, rebuilt on demand: a `pm.Model` cannot be kept or pickled."""

from typing import Any

from ..data.rows import EncodedRows
from ..hidden.units import HiddenMap
from ..model.fast import fast_model
from ..model.native import native_model
from .linear import distinct_rows
from .problem import Problem
from .training import Readout


def pymc_model(
    readout: Readout, hidden: HiddenMap, rows: EncodedRows, coords: dict[str, list[str]], native: bool
) -> Any:
    rows = distinct_rows(rows, hidden.units.size) if readout.kernel == "linear" else rows.without_copies()
    problem = Problem(hidden, rows, readout.spread, coords, readout.kernel, readout.priors)
    relevance = readout.point.get("relevance")
    graph = problem.graph({name: readout.point[name] for name in readout.priors}, relevance)
    if native:
        return native_model(graph, hidden, rows, readout.spread, readout.kernel, relevance)
    return fast_model(graph)

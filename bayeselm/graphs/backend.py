"""PyMC, imported without its start-up notices and run without a compiler."""

import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ..linalg.arrays import Array, Tensor
from ..versions import without_import_notices

with without_import_notices():
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt
    from pymc.pytensorf import compile as compile_graph
    from pymc.step_methods.hmc.quadpotential import QuadPotentialFullAdapt
    from pytensor.graph import Apply, Op
    from pytensor.ifelse import ifelse

__all__ = [
    "Apply",
    "Op",
    "QuadPotentialFullAdapt",
    "ifelse",
    "interpreted",
    "numpy_function",
    "pm",
    "pt",
    "pytensor",
    "quiet_sampler",
]

_SETTINGS_LOCK = threading.RLock()


@contextmanager
def interpreted() -> Iterator[None]:
    """Run graphs in Python, since all the real work is inside the Op: no C compiler, and no wait for one.

    PyTensor's settings are global, so one thread enters at a time.
    """
    with _SETTINGS_LOCK, pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


@contextmanager
def quiet_sampler() -> Iterator[None]:
    """Silence PyMC's running commentary, and send its progress bar to standard error."""
    logger = logging.getLogger("pymc")
    with _SETTINGS_LOCK, warnings.catch_warnings(), np.errstate(all="ignore"), redirect_stdout(sys.stderr):
        warnings.filterwarnings("ignore", "QuadPotentialFullAdapt is an experimental feature")
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            logger.setLevel(level)


def numpy_function(inputs: list[Tensor], outputs: list[Tensor]) -> Callable[..., list[Array]]:
    """A small graph as a plain function, which threads may share.

    PyTensor's interpreter spends 30 µs on each operation, which for a prior would be a third of a small table's fit.
    """
    graph = compile_graph(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore").maker.fgraph
    steps = [(_numpy_operation(node), node.inputs, node.outputs) for node in graph.toposort()]
    constants = {each: each.data for each in graph.variables if hasattr(each, "data")}

    def function(*arguments: Array) -> list[Array]:
        values = constants | dict(zip(graph.inputs, arguments, strict=True))
        for operation, sources, results in steps:
            values.update(zip(results, operation(*[values[each] for each in sources]), strict=True))
        return [values[each] for each in graph.outputs]

    return function


def _numpy_operation(node: Apply) -> Callable[..., list[Array]]:
    """The NumPy or SciPy function that an elementwise Op names, or else the Op's own Python."""
    if isinstance(node.op, pt.elemwise.Elemwise) and (named := getattr(node.op.scalar_op, "nfunc_spec", None)):
        name, n_inputs, n_outputs = named
        function = resolve_name(name if "." in name else f"numpy.{name}")
        if n_outputs == 1:
            return lambda *values: [function(*values) if len(values) == n_inputs else reduce(function, values)]

    def perform(*values: Array) -> list[Array]:
        results: list[list[Any]] = [[None] for _ in node.outputs]
        node.op.perform(node, list(values), results)
        return [result for (result,) in results]

    return perform

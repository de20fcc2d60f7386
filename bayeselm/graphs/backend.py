"""PyMC, imported without its start-up notices and run without a compiler."""

import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from pkgutil import resolve_name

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
    from pytensor.graph.rewriting.basic import in2out, node_rewriter
    from pytensor.ifelse import ifelse

__all__ = [
    "Apply",
    "Op",
    "QuadPotentialFullAdapt",
    "compile_graph",
    "ifelse",
    "interpreted",
    "pm",
    "pt",
    "pytensor",
    "quiet_sampler",
]

_SETTINGS_LOCK = threading.RLock()


class _Ufunc(Op):
    """An elementwise Op as one call of the NumPy or SciPy function that it names.

    PyTensor's own Python spends 30 µs on each, which would be half of a sampler's time on a small table.
    """

    def __init__(self, name: str, n_inputs: int) -> None:
        self.function, self.n_inputs = resolve_name(name if "." in name else f"numpy.{name}"), n_inputs

    def make_node(self, output: Tensor, *inputs: Tensor) -> Apply:
        """`output` is the variable that it replaces."""
        return Apply(self, list(inputs), [output.type()])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        value = self.function(*inputs) if len(inputs) == self.n_inputs else reduce(self.function, inputs)
        outputs[0][0] = np.asarray(value, dtype=node.outputs[0].type.dtype)


@node_rewriter([pt.elemwise.Elemwise])
def _as_ufunc(graph: object, node: Apply) -> list[Tensor] | None:
    name, n_inputs, n_outputs = getattr(node.op.scalar_op, "nfunc_spec", None) or ("", 0, 0)
    if n_outputs != 1 or len(node.inputs) < n_inputs:
        return None
    return _Ufunc(name, n_inputs).make_node(node.outputs[0], *node.inputs).outputs


_LEAN = pytensor.compile.Mode("py", "fast_compile").register((in2out(_as_ufunc), 1_000))


@contextmanager
def interpreted() -> Iterator[None]:
    """Run graphs in Python, since all the real work is inside the Op: no C compiler, and no wait for one.

    PyTensor's settings are global, so one thread enters at a time.
    """
    with _SETTINGS_LOCK, pytensor.config.change_flags(mode=_LEAN, cxx=""):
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

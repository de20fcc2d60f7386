"""PyMC, imported without its start-up notices and run without a compiler."""

import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import numpy as np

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
    "compile_graph",
    "ifelse",
    "interpreted",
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

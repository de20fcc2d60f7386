"""Bayesian extreme learning machines on PyMC and ArviZ."""

from importlib.metadata import version

import lazy_loader

__version__ = version("bayeselm")

# Each name in __init__.pyi is imported on first use, so the command line answers at once and predicting needs no PyMC.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# A star import should neither load these modules nor overwrite a user's `audio` or `plots`.
__all__ = sorted(set(_names) - {"audio", "kernels", "likelihoods", "plots"})

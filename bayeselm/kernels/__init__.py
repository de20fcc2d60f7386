"""Kernels: how alike two rows are, given their hidden states. Subclass `Kernel` to write your own."""

from ..priors import Parameter
from .base import Kernel, Linear
from .stationary import RBF, Matern12, Matern32, Matern52, Periodic

__all__ = ["RBF", "Kernel", "Linear", "Matern12", "Matern32", "Matern52", "Parameter", "Periodic"]

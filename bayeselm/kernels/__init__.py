"""Kernels: how alike two rows are. They add and multiply. Subclass `Kernel` to write your own."""

from ..priors import Parameter
from .base import Kernel
from .linear import Group, Linear
from .stationary import RBF, Matern12, Matern32, Matern52, Periodic

__all__ = ["RBF", "Group", "Kernel", "Linear", "Matern12", "Matern32", "Matern52", "Parameter", "Periodic"]

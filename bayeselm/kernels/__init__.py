"""Kernels: how alike two rows are, given their hidden states. Subclass `Kernel` to write your own."""

from .base import Kernel

__all__ = ["Kernel"]

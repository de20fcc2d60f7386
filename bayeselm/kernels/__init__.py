"""Kernels: how alike two rows are, given their hidden states."""

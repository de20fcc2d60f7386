"""Judging fitted models with ArviZ: inference data, comparison, diagnostics and effects."""

"""Bayesian extreme learning machines on PyMC and ArviZ."""

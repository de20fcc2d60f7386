"""The PyMC graphs, and the optimiser and sampler that run on them.

Only `priors` and `graph` may be imported at start-up: the other modules import PyMC.
"""

"""The PyMC graphs, and the optimiser and sampler that run on them."""

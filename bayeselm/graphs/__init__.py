"""Hyperparameters as a PyMC model, and the ways to climb or sample it. `graph` and `optimise` load without PyMC."""

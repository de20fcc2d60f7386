"""A flexible function of a table, for the user's own PyMC model."""

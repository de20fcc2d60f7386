"""The PyMC graphs. Only `graph` may be imported at start-up: the other modules import PyMC."""

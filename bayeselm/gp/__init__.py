"""One Gaussian process: its evidence, the search for its hyperparameters, and its posterior."""

"""Fitted readouts: posteriors and hyperparameters, as plain arrays that predict."""
